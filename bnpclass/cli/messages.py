"""Errors and warnings as single lines that speak of flags, not of Python keywords."""

import re
import sys
from typing import Any

from bnpclass.cli.arguments import PRIOR_OPTIONS, PRIORS

_KEYWORDS = [*PRIOR_OPTIONS, "chains", "draws", "method", "missing", "positive", "trials", "tune"]
_PRIOR_FLAGS = {name: flag for flag, name in PRIORS.items()}
# Quoted text is matched first and left alone, since it holds the user's own names and labels.
_PYTHON_TERMS = re.compile(
    r"(?<!\w)'[^']*'"
    rf"|\b(?P<keyword>{'|'.join(_KEYWORDS)})=(?P<value>'[^']*'|\w+(?:\.\d+)?)?"
    r"|\b(?P<name>max_jumps|max_cells|base_rate)\b"
    rf"|(?<!\S)(?:prior=)?(?:bnp\.)?(?P<prior>{'|'.join(_PRIOR_FLAGS)})\b(?![./]\w)(?:\(\))?"
)


def in_flags(message: str) -> str:
    """Rewrite a message of the library's for the command line, on one line."""
    return " ".join(_PYTHON_TERMS.sub(_flag, message).split())


def describe_error(error: Exception) -> str:
    """Say what went wrong, without a traceback."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Reduce the table to counts per value of x, and pass --trials."
    if isinstance(error, OSError | TypeError | ValueError):
        return in_flags(str(error))
    return in_flags(f"{type(error).__name__}: {error} (--traceback shows where.)")


def show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    """Stand in for `warnings.showwarning`."""
    print(f"bnpclass: warning: {in_flags(str(message))}", file=sys.stderr)


def _flag(match: re.Match[str]) -> str:
    if match["prior"]:
        return f"--prior {_PRIOR_FLAGS[match['prior']]}"
    keyword, value = match["keyword"] or match["name"], match["value"]
    if keyword is None:
        return match[0]
    flag = keyword.replace("_", "-")
    if value == "False":
        return f"--no-{flag}"
    if value in (None, "True"):
        return f"--{flag}"
    return f"--{flag} " + re.sub(r"^'(\w+)'$", r"\1", value)
