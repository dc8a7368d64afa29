"""Run every notebook, every file in models/, and the Python blocks of each page of the docs.

Arguments narrow the run to the paths that contain one of them.
"""

import multiprocessing
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
os.environ |= {"PYTHONPATH": str(ROOT), "BNPCLASS_QUICK": "1", "OMP_NUM_THREADS": "1"}
sys.path.insert(0, str(ROOT))
# Each script is forked from one process that has imported the package, which saves many seconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["bnpclass.fitting"])


def shorten_chains():
    """Make `pm.sample` brief. The notebooks do that themselves, given BNPCLASS_QUICK."""
    import pymc as pm

    def sample(draws=1000, *, tune=1000, **options):
        return original(min(draws, 100), tune=min(tune, 100), **options | {"chains": 2})

    original, pm.sample = pm.sample, sample


def execute(path, folder):
    """Run one example in `folder`, with its output in a file there."""
    multiprocessing.set_start_method(None, force=True)  # PyMC's workers start as a user's would
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    if path.suffix == ".ipynb":
        Path(path.name).write_bytes(path.read_bytes())
        shutil.copytree(path.parent / "data", "data")
        sys.exit(subprocess.call([sys.executable, "-m", "jupyter", "execute", path.name]))
    if path.suffix == ".md":
        code, path = "\n".join(BLOCK.findall(path.read_text(encoding="utf-8"))), Path("example.py")
        path.write_text(code, encoding="utf-8")
    shorten_chains()
    runpy.run_path(str(path), run_name="__main__")


def run(path):
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        process = PROCESSES.Process(target=execute, args=(path, folder))
        process.start()
        process.join()
        log = Path(folder, "log").read_text(encoding="utf-8")
    outcome = f"FAILED\n{log[-4000:]}" if process.exitcode else "ok"
    print(f"{path.relative_to(ROOT)} ({time.perf_counter() - start:.0f} s) {outcome}", flush=True)
    return process.exitcode


if __name__ == "__main__":
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    paths = [
        *sorted(ROOT.glob("notebooks/*.ipynb"), reverse=True),
        *sorted(ROOT.glob("models/*.py")),
        *(page for page in pages if BLOCK.search(page.read_text(encoding="utf-8"))),
    ]
    paths = [path for path in paths if any(part in str(path) for part in sys.argv[1:] or [""])]
    with ThreadPoolExecutor(2) as pool:
        sys.exit(any(list(pool.map(run, paths))))
