"""CSV output that a spreadsheet opens without running any of it."""

import codecs
import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bnpclass.base.files import check_writable, replacing

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"\s*[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_RESULTS = ("mean", "median", "lower", "upper")


def with_curve(inputs: pd.DataFrame, curve: xr.Dataset) -> pd.DataFrame:
    """Append the mean and the interval, renaming any input column that has one of their names."""
    results = {name: curve[name].to_numpy() for name in _RESULTS if name in curve}
    if "class" in curve.dims:
        results = {
            f"{name}_{label}": values[:, index]
            for index, label in enumerate(curve["class"].to_numpy())
            for name, values in results.items()
        }
    return inputs.rename(columns={name: f"{name}_input" for name in results}).assign(**results)


def make_folder(path: Path) -> None:
    """Create the folder for a fit's files, and find out before the fit if it cannot take them."""
    try:
        check_writable(path)
    except OSError as error:
        raise OSError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from error


def write_csv(frame: pd.DataFrame, path: Path | None) -> None:
    """Replace a file with the table, or print the table if there is no path."""
    columns = [
        column if column.dtype.kind in "biufmM" else column.astype(object).map(_as_text)
        for _, column in frame.items()
    ]
    safe = pd.concat(columns, axis="columns").rename(columns=_as_text)
    if path is None:
        safe.to_csv(sys.stdout, index=False, lineterminator="\n")
        sys.stdout.flush()
        return
    with replacing(path) as temporary:
        safe.to_csv(temporary, index=False, compression=None)
        # Excel needs a byte order mark for letters beyond ASCII, but some programs trip over one.
        if not (content := temporary.read_bytes()).isascii():
            temporary.write_bytes(codecs.BOM_UTF8 + content)


def _as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value
