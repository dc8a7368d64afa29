"""From a file to a checked table, and what a saved fit remembers of how its file was written."""

import dataclasses
import json
import warnings
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from bnpclass.cli.dates import warn_of_dates
from bnpclass.cli.messages import quote
from bnpclass.cli.tables import Layout, Table, read_table
from bnpclass.cli.totals import rows_to_drop
from bnpclass.cli.values import Spelling, check_missing, read_values
from bnpclass.inputs.columns import Column
from bnpclass.inputs.text import check_labels, warn_of_twins

_ATTRIBUTE = "bnpclass_spelling"


def read_frame(
    options: Namespace, kinds: Mapping[str, str | None], *, keep_all: bool = False
) -> pd.DataFrame:
    """Read the named columns as the given kinds. With `keep_all`, the others stay as they are."""
    layout, spelling = _from_flags(Layout, options), _from_flags(Spelling, options)
    table = read_table(options.file, list(kinds), layout, keep_all=keep_all)
    counts = [name for name, kind in kinds.items() if kind == "count"]
    if counts:
        table = _without_totals(table, counts, layout, spelling)
    frame = read_values(table, kinds, spelling)
    flags = vars(options)
    labels = {flags.get("by"), *(flags.get("groups") or ())} - {*flags.get("categorical", ())}
    for name, kind in kinds.items():
        declare = f"pass --categorical {quote(name)}"
        if name in labels and kind == "category":
            warn_of_twins(Column(name, frame[name]), declare)
        elif kind is None and frame[name].dtype == "category" != table.cells[name].dtype:
            check_labels(Column(name, frame[name]), bool(counts), declare)
        elif kind is None and name in frame.attrs["units"]:
            warn_of_dates(frame[name], name)
    check_missing(table, frame, list(kinds), spelling, options.missing)
    return frame


def remember(idata: xr.DataTree, options: Namespace, frame: pd.DataFrame) -> None:
    """Keep the codes for missing values, and the units, with a fit."""
    spelling = {"missing_value": options.missing_value, "units": frame.attrs["units"]}
    idata.attrs[_ATTRIBUTE] = json.dumps(spelling)


def read_like_fit(
    idata: xr.DataTree, options: Namespace, kinds: Mapping[str, str | None]
) -> pd.DataFrame:
    """Read a whole table of new points, with the codes and in the units that the fit remembers."""
    remembered = json.loads(idata.attrs.get(_ATTRIBUTE, "{}"))
    codes = [
        code for code in remembered.get("missing_value", []) if code not in options.not_missing
    ]
    options.missing_value = [*options.missing_value, *codes]
    frame = read_frame(options, kinds, keep_all=True)
    for name, unit in frame.attrs["units"].items():
        fitted = remembered.get("units", {}).get(name, "")
        if unit and fitted and unit != fitted:
            raise ValueError(
                f"{name!r} is in {unit}, but in the fit it was in {fitted}. Convert it."
            )
        if {unit, fitted} == {"%", ""}:
            warnings.warn(
                f"{name!r} has percent signs in only one of this table and the fit's. 15% is read "
                "as 15, so check that the other does not hold proportions such as 0.15.",
                stacklevel=1,
            )
    return frame


def _without_totals(table: Table, counts: list[str], layout: Layout, spelling: Spelling) -> Table:
    values = read_values(table, dict.fromkeys(counts, "count"), spelling)
    keys, keep_last = values.drop(columns=counts), layout.skip_footer == 0
    rows = rows_to_drop(values[counts], keys, layout.summary_rows, keep_last)
    return table._replace(cells=table.cells.drop(index=rows))


def _from_flags(dataclass: Any, options: Namespace) -> Any:
    return dataclass(**{f.name: getattr(options, f.name) for f in dataclasses.fields(dataclass)})
