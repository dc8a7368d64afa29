"""Run every notebook, every file in models/, and the Python blocks of each page of the docs.

Arguments narrow the run to the paths that contain one of them.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "BNPCLASS_QUICK": "1", "OMP_NUM_THREADS": "1"}


def command(path, folder):
    if path.suffix == ".py":
        return [sys.executable, path]
    if path.suffix == ".ipynb":
        copy = folder / path.name
        copy.write_bytes(path.read_bytes())
        return [sys.executable, "-m", "jupyter", "execute", copy]
    script = folder / "example.py"
    script.write_text("\n".join(BLOCK.findall(path.read_text(encoding="utf-8"))), encoding="utf-8")
    return [sys.executable, script]


def run(path):
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        arguments = command(path, Path(folder))
        done = subprocess.run(
            arguments, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
        )
    outcome = f"FAILED\n{done.stderr[-4000:]}" if done.returncode else "ok"
    print(f"{path.relative_to(ROOT)} ({time.perf_counter() - start:.0f} s) {outcome}", flush=True)
    return done.returncode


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
