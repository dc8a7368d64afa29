"""Dataclasses that a saved fit can hold: JSON plus named arrays, and no code."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn

import numpy as np


class Record:
    """Base of every saved dataclass. Class and field names are part of the file format."""

    _classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        Record._classes.setdefault(cls.__name__, cls)

    @classmethod
    def upgraded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Complete an older file's fields, where a default does not mean the old behavior."""
        return fields


@dataclasses.dataclass(frozen=True)
class LostCallable(Record):
    """Stands where a loaded fit had a Python function, and says so when it is needed."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            f"This needs the Python function {self.name!r}, and a saved fit holds no code. "
            "Fit again with the function, or fit from a matrix with metric='precomputed'."
        )


def pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Turn a value into JSON data, moving its arrays into `arrays`."""
    if isinstance(value, Record):
        fields = dataclasses.fields(value)  # type: ignore[arg-type]
        packed = {field.name: pack(getattr(value, field.name), arrays) for field in fields}
        return {"record": type(value).__name__, "fields": packed}
    if isinstance(value, np.ndarray):
        name = next((key for key, kept in arrays.items() if kept is value), f"array_{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, Mapping):
        return {"mapping": {key: pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    if callable(value):
        return pack(LostCallable(getattr(value, "__name__", repr(value))), arrays)
    return value.item() if isinstance(value, np.generic) else value


def unpack(data: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Invert `pack`. Only subclasses of `Record` are built, and lists come back as tuples."""
    if isinstance(data, list):
        return tuple(unpack(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return arrays[data["array"]]
    if "mapping" in data:
        return {key: unpack(item, arrays) for key, item in data["mapping"].items()}
    fields = {key: unpack(item, arrays) for key, item in data["fields"].items()}
    kind: Any = Record._classes[data["record"]]
    return kind(**kind.upgraded(fields))
