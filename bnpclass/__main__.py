"""Run the command line as `python -m bnpclass`."""

import sys

from bnpclass.cli import main

if __name__ == "__main__":
    sys.exit(main())
