"""Compiling with Numba, and a disk cache that follows the package's source."""

import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.misc.appdirs import user_cache_dir

from bnpclass.base.files import check_writable

_ROOT = Path(__file__).parents[2]
# Windows allows a path 259 characters, of which the names of Numba's files take up to 110.
_LONGEST_FOLDER = 149 if os.name == "nt" else 4096
_IMPORT = re.compile(rb"^from (bnpclass\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(**options: Any) -> Callable[[Callable], Any]:
    """Return `numba.njit` with these options, cached on disk wherever a folder is writable."""
    options.setdefault("fastmath", False)  # or it is inherited from whichever caller comes first

    def decorate(function: Callable) -> Any:
        # Numba names its files after the function and watches that function's file alone, so
        # without this a caller would keep the old code of a kernel from another file.
        function.__qualname__ += f"_{source_digest(function.__module__)}"
        chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        folder = _cache_folder(chosen, Path(inspect.getfile(function)).parent)
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
        try:
            return numba.njit(cache=folder is not None, **options)(function)
        except RuntimeError:  # no writable folder
            return numba.njit(**options)(function)
        finally:
            numba.config.CACHE_DIR = chosen  # type: ignore[attr-defined]

    return decorate


@functools.cache
def _cache_folder(chosen: str, source: Path) -> str | None:
    """Return the first of Numba's folders that can serve, which is "" for that beside the source.

    Numba's own search hangs on Windows at a folder that it may not write to.
    """
    for folder in dict.fromkeys([chosen, "", user_cache_dir("numba", False)]):
        path = Path(folder or source / "__pycache__")
        subfolder = len(source.name) + 42 if folder else 0  # Numba adds a name and a hash
        if len(str(path)) + subfolder <= _LONGEST_FOLDER:
            with suppress(OSError):
                check_writable(path)
                return folder
    return None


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


@contextmanager
def announcing(announce: Callable[[], None]) -> Iterator[None]:
    """Call a function once, as soon as any kernel is not in the disk cache and must be compiled."""

    class Listener(event.Listener):
        is_said = False

        def on_start(self, _: Any) -> None:
            if not self.is_said:
                self.is_said = True
                announce()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
