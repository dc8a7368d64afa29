"""One netCDF file per fit: ArviZ's groups, and a group of our own with no code in it."""

import io
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

import bnpclass.inference.migrations
from bnpclass.base.files import replacing
from bnpclass.base.records import pack, unpack
from bnpclass.inference.netcdf import restored, to_bytes
from bnpclass.inference.posterior import Posterior

FORMAT_VERSION = 3
GROUP = "bnpclass"
# Nanoseconds reach only from 1678 to 2262. Times that need them still get them.
_DATES = xr.coders.CFDatetimeCoder(time_unit="us")


def save_posterior(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    """Write a posterior. An earlier file stays whole until the new one is complete."""
    with replacing(path) as temporary:
        temporary.write_bytes(file_content(posterior, posterior.idata))


def file_content(posterior: Posterior, idata: xr.DataTree) -> bytes:
    """Return the bytes of a file with a posterior's records and the groups of `idata`."""
    arrays: dict[str, np.ndarray] = {}
    record = json.dumps(pack(replace(posterior, idata=None), arrays))  # type: ignore[arg-type]
    own = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    # As a variable, the record is covered by the checksums.
    own["record"] = (["record_0"], np.frombuffer(record.encode(), dtype=np.uint8))
    tree = idata.copy()
    tree[GROUP] = xr.Dataset(own, attrs={"format_version": FORMAT_VERSION})
    return to_bytes(tree)


def load_posterior(path: str | os.PathLike[str]) -> Posterior:
    """Read a whole posterior into memory, and close the file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    return read_file(path)


def read_file(source: Path | bytes, idata: xr.DataTree | None = None) -> Posterior:
    """Return the posterior in a file or its bytes. `idata` stands in for the file's own groups."""
    for name, _ in bnpclass.PRIORS.values():
        getattr(bnpclass, name)  # a family's records are known once it has been imported
    file, path = (
        (source, str(source)) if isinstance(source, Path) else (io.BytesIO(source), "The pickle")
    )
    try:
        with xr.open_datatree(
            file, engine="h5netcdf", phony_dims="access", decode_times=_DATES
        ) as opened:
            _check_format(path, opened)
            tree = restored(opened.load(), is_checked=opened[GROUP].attrs["format_version"] > 1)
        own = tree[GROUP]
        arrays = {str(name): values.to_numpy() for name, values in own.data_vars.items()}
        # Version 1 kept the record in an attribute, and called the posterior "Estimate".
        packed = json.loads(own.attrs.get("record") or arrays["record"].tobytes())["fields"]
        fields = {name: unpack(value, arrays) for name, value in packed.items()}
        fields["idata"] = tree.drop_nodes(GROUP) if idata is None else idata
        posterior = Posterior(**fields)
        if len(posterior.counts) != posterior.n_draws:
            raise ValueError("its draws are incomplete")
        return posterior
    except (FormatError, PermissionError):
        raise
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            f"{path} is damaged, truncated or not a bnpclass fit. Copy it again, or fit and save "
            f"anew. ({type(error).__name__}: {error})"
        ) from error


class FormatError(ValueError):
    """A readable netCDF file that this version cannot take as a fit."""


def _check_format(path: str, tree: xr.DataTree) -> None:
    if GROUP not in tree.children or "format_version" not in tree[GROUP].attrs:
        raise FormatError(f"{path} is a netCDF file, but not a bnpclass fit from Fit.save().")
    if (found := tree[GROUP].attrs["format_version"]) > FORMAT_VERSION:
        raise FormatError(
            f"{path} has the newer format version {found}, and this bnpclass reads up to "
            f"{FORMAT_VERSION}. Upgrade bnpclass."
        )
