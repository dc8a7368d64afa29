"""Run code in a new process, for its start-up time and its peak memory."""

import os
import subprocess
import sys
import textwrap


def in_new_process(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )


def peak_gigabytes(code):
    """Read Linux's high-water mark, which unlike `ru_maxrss` is not inherited from this process."""
    code = "import numpy as np, bnpclass as bnp\n" + textwrap.dedent(code)
    code += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(in_new_process(code).stdout.split()[-1]) * 1024 / 1e9
