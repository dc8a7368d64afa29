"""The `bnpclass` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from bnpclass.cli.arguments import build_parser
from bnpclass.cli.messages import describe_error, show_warning

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    options = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's default may lack the user's letters
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            # Imported late, so that help and usage errors need no numerical library.
            from bnpclass.cli import commands

            getattr(commands, options.command)(options)
    except KeyboardInterrupt:
        print("bnpclass: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if options.traceback:
            raise
        print(f"bnpclass: error: {describe_error(error)}", file=sys.stderr)
        return 1
    return 0
