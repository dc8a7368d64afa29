"""A DataTree as netCDF bytes and back: coordinates that the format lacks, and checksums."""

import io
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5netcdf
import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.inputs.dates import zone_name

_CHECKSUMS, _ZONE, _DATES = "bnpclass_checksums", "bnpclass_time_zone", "bnpclass_dates"


def to_bytes(tree: xr.DataTree) -> bytes:
    """Return the file's content. It is built in memory, since HDF5 crashes on a failed write."""
    tree = tree.map_over_datasets(_storable)
    tree.attrs = tree.attrs | {_CHECKSUMS: json.dumps(_checksums(tree))}
    # On the main thread, h5py's callbacks would swallow a Ctrl-C.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_write, tree).result()


def _write(tree: xr.DataTree) -> bytes:
    """`to_netcdf` would ask any Dask cluster for a lock, and hang a worker that pickles a fit."""
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            node.to_dataset(inherit=False).dump_to_store(xr.backends.H5NetCDFStore(group, mode="w"))
    return buffer.getvalue()


def restored(tree: xr.DataTree, is_checked: bool) -> xr.DataTree:
    """Return a loaded tree as it was before `to_bytes`, or raise if its numbers have changed."""
    if is_checked:
        expected, found = json.loads(tree.attrs.pop(_CHECKSUMS)), _checksums(tree)
        if damaged := [name for name in expected if found.get(name) != expected[name]]:
            raise ValueError(f"the checksum of {damaged[0]} is wrong")
    return tree.map_over_datasets(_with_dates)


def _checksums(tree: xr.DataTree) -> dict[str, int]:
    """Sum each variable. HDF5's own Fletcher sum would pass a chunk that is all zeros."""
    sums = {}
    for node in tree.subtree:
        for name, variable in node.to_dataset(inherit=False).variables.items():
            values = variable.to_numpy()
            if values.dtype.kind in "mM":
                values = values.astype(f"{values.dtype.kind}8[us]").view(np.int64)
            if values.dtype.kind in "biuf":  # as doubles, since the file may hold another width
                content = np.ascontiguousarray(values, dtype="<f8").reshape(-1).view(np.uint8).data
            else:
                content = memoryview(str(list(map(str, values.flat))).encode())
            sums[f"{node.path}/{name}"] = zlib.crc32(content)
    return sums


def _storable(group: xr.Dataset) -> xr.Dataset:
    """Turn dates into `datetime64`, in UTC if they have a zone, and other objects into text."""
    group = group.reset_index(
        [d for d in group.dims if isinstance(group.indexes.get(d), pd.MultiIndex)]
    )
    for name, coordinate in group.coords.items():
        is_plain = isinstance(coordinate.dtype, np.dtype) and coordinate.dtype != object
        if is_plain or coordinate.ndim != 1:
            continue
        labels, attrs = pd.Index(list(coordinate.to_index()), tupleize_cols=False), coordinate.attrs
        if labels.inferred_type == "date":
            labels, attrs = pd.Index(np.array(labels, "datetime64[s]")), attrs | {_DATES: 1}
        elif isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
            zone = zone_name(labels.to_series(), str(name))
            labels, attrs = labels.tz_convert(None), attrs | {_ZONE: zone}
        elif labels.dtype.kind not in "biufmM" or not isinstance(labels.dtype, np.dtype):
            labels = pd.Index([str(label) for label in labels], dtype=object)
        group = group.assign_coords({name: (coordinate.dims, labels.to_numpy(), attrs)})
    return group


def _with_dates(group: xr.Dataset) -> xr.Dataset:
    for name, coordinate in group.coords.items():
        attrs = dict(coordinate.attrs)
        if attrs.pop(_DATES, None):
            labels = pd.Index(pd.DatetimeIndex(coordinate).date)
        elif zone := attrs.pop(_ZONE, None):
            labels = pd.DatetimeIndex(coordinate, tz="UTC").tz_convert(zone)
        else:
            continue
        group = group.assign_coords({name: (coordinate.dims, labels, attrs)})
    return group
