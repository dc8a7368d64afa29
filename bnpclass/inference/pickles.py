"""What a pickle of a fit holds: the saved file, and beside it what a file would lose."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from typing import Any

import cloudpickle
import pymc as pm
import xarray as xr

from bnpclass.base.records import LostCallable, Record
from bnpclass.inference.posterior import Posterior
from bnpclass.inference.storage import file_content, read_file


def to_state(posterior: Posterior, model: pm.Model | bytes | None) -> dict[str, Any]:
    """Return objects for pickle to write. None of them names an inner module."""
    content, idata = _exact_file(posterior), None
    if content is None:
        content, idata = file_content(posterior, xr.DataTree()), posterior.idata
    if posterior.can_rebuild_model:
        model = None  # it is rebuilt on use
    slots = list(_slots(posterior))
    kinds = dict.fromkeys(type(record) for record, _, _ in slots)
    return {
        "file": content,
        "idata": idata,
        "functions": {name: f for _, name, f in slots if callable(f) and not isinstance(f, Record)},
        # Loading these imports the modules that define a user's own records.
        "classes": [kind for kind in kinds if not kind.__module__.startswith("bnpclass.")],
        # Plain pickle cannot write a model. As bytes that are read only on use, it also cannot
        # keep the rest from loading under another PyMC or bnpclass.
        "model": cloudpickle.dumps(model) if isinstance(model, pm.Model) else model,
    }


def from_state(state: dict[str, Any]) -> tuple[Posterior, bytes | None]:
    """Invert `to_state`, but leave the model as bytes."""
    posterior = read_file(state["file"], state["idata"])
    for record, name, value in _slots(posterior):
        if isinstance(value, LostCallable):
            vars(record)[name] = state["functions"].get(name, value)
    return posterior, state["model"]


def _exact_file(posterior: Posterior) -> bytes | None:
    """Return the saved file, unless it would fail to hold `idata` or would change it."""
    with suppress(Exception):  # users may have put any object there
        content = file_content(posterior, posterior.idata)
        if read_file(content).idata.identical(posterior.idata):
            return content
    return None


def _slots(record: Any) -> Iterator[tuple[Record, str, Any]]:
    """Yield each field of a record and of the records in it, with its owner and its value."""
    for field in fields(record):
        value = getattr(record, field.name)
        yield record, field.name, value
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Record):
                yield from _slots(item)
