"""Compiling with Numba, and a disk cache that follows the package's source."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (bnpclass\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(**options: Any) -> Callable[[Callable], Any]:
    """Return `numba.njit` with these options, cached on disk wherever a folder is writable."""

    def decorate(function: Callable) -> Any:
        # Numba names its files after the function and watches that function's file alone, so
        # without this a caller would keep the old code of a kernel from another file.
        function.__qualname__ += f"_{source_digest(function.__module__)}"
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no writable folder
            return numba.njit(**options)(function)

    return decorate


# Kernels release the GIL, so that `fit` can run its chains on threads.
kernel = compiled(nogil=True, error_model="numpy")


@functools.cache
def source_digest(module: str) -> str:
    """Return a hash of a module's source and of all that it imports from this package."""
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        path = _ROOT.joinpath(*name.split(".")).with_suffix(".py")
        if name in sources or not path.is_file():
            continue
        sources[name] = path.read_bytes()
        for parent, members in _IMPORT.findall(sources[name]):
            children = (parent + b"." + member for member in re.findall(rb"\w+", members))
            pending += map(bytes.decode, (parent, *children))
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:10]


def is_first_use(family_class: type) -> bool:
    """Return whether the disk cache has nothing yet for the moves beside a family."""
    name = family_class.__module__.rpartition(".")[0] + ".moves"
    for value in vars(sys.modules[name]).values() if name in sys.modules else ():
        is_cached = numba.extending.is_jitted(value) and value.stats.cache_path
        if is_cached and value.__module__ == name:
            return not any(Path(value.stats.cache_path).glob(f"moves.*_{source_digest(name)}-*"))
    return False
