"""Errors and warnings as single lines that speak of flags, not of Python keywords."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from typing import Any

from bnpclass.base.messages import Mention, Message
from bnpclass.cli.arguments import PRIORS

_PRIOR_FLAGS = {name: flag for flag, name in PRIORS.items()}
_RENAMED = {"cutoffs": "cutoff", "random_seed": "seed", "survey": "survey-weights"}
WITHOUT_FLAGS = {"sigma", "trend"}


def in_flags(message: Exception | str) -> str:
    """Spell a message of the library's for the command line, on one line."""
    carried = message.args[0] if isinstance(message, Exception) and message.args else message
    parts = carried.parts if isinstance(carried, Message) else [str(message)]
    text = "".join(_flag(part) if isinstance(part, Mention) else part for part in parts)
    return " ".join(line.strip() for line in text.splitlines() if line.strip())


def describe_error(error: Exception) -> str:
    """Say what went wrong, without a traceback."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Reduce the table to counts per value of x, and pass --trials."
    if isinstance(error, OSError | TypeError | ValueError):
        return in_flags(error)
    return f"{type(error).__name__}: {in_flags(error)} (--traceback shows where.)"


def show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    """Stand in for `warnings.showwarning`."""
    print(f"bnpclass: warning: {in_flags(message)}", file=sys.stderr)


def quote(text: str) -> str:
    """Quote an argument for the user's shell. cmd.exe knows only double quotes."""
    if shlex.quote(text) == text or (os.name != "nt" and re.search(r'["$`!\\]', text)):
        return shlex.quote(text)
    return '"' + text.replace('"', '""') + '"'


def flag_for(name: str) -> str:
    """Return the flag that sets an option of the library's."""
    return "--" + _RENAMED.get(name, name).replace("_", "-")


def with_flags_in_warnings(text: str, warnings: Iterable[str]) -> str:
    """Respell the warnings that a printed fit repeats."""
    for warning in warnings:
        text = text.replace(warning, in_flags(warning))
    return text


def _flag(mention: Mention) -> str:
    flag, value = flag_for(mention.name), mention.value
    if mention.name in WITHOUT_FLAGS:
        return f"{mention.text} (in Python)"
    if mention.name == "prior":
        return f"--prior {_PRIOR_FLAGS.get(value, value)}"
    if value is None or isinstance(value, bool):
        return flag.replace("--", "--no-") if value is False else flag
    values = value if isinstance(value, tuple) else [value]
    return f"{flag} {' '.join(quote(str(value)) for value in values)}"
