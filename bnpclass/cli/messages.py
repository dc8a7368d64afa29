"""Errors and warnings as single lines that speak of flags, not of Python keywords."""

import shlex
import sys
from typing import Any

from bnpclass.base.messages import Mention, Message
from bnpclass.cli.arguments import PRIORS

_PRIOR_FLAGS = {name: flag for flag, name in PRIORS.items()}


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


def _flag(mention: Mention) -> str:
    flag, value = mention.name.replace("_", "-"), mention.value
    if flag == "prior":
        return f"--prior {_PRIOR_FLAGS.get(value, value)}"
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    values = value if isinstance(value, tuple) else [value]
    return f"--{flag} {shlex.join(map(str, values))}"
