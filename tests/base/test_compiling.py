import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import bnpclass
from bnpclass.additive.walk import AdditiveWalk
from bnpclass.base.compiling import kernel
from tests.additive.problems import ADJUSTED

KERNEL = "from bnpclass.base.compiling import kernel\n{}\n\n@kernel\ndef {}():\n    return {}\n"


@pytest.mark.slow
def test_a_caller_follows_a_change_in_another_file(tmp_path):
    source, package = Path(bnpclass.__file__).parent, tmp_path / "bnpclass"
    (package / "base").mkdir(parents=True)
    for name in ("compiling.py", "files.py"):
        shutil.copy(source / "base" / name, package / "base")
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        KERNEL.format("from bnpclass.inner import one", "two", "one()")
    )
    program = "from bnpclass.outer import two; print(two(), sum(two.stats.cache_hits.values()))"
    results = []
    for value in (1, 1, 200):
        (package / "inner.py").write_text(KERNEL.format("", "one", value))
        os.utime(package / "inner.py", (value, value))
        command = [sys.executable, "-c", program]
        results.append(subprocess.check_output(command, cwd=tmp_path, text=True).strip())
    assert results == ["1 0", "1 1", "200 0"]


def test_kernels_run_uncached_where_nothing_is_writable(monkeypatch):
    def refuse(self):
        raise PermissionError

    def three():
        return 3

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(three)
    assert kernel(three)() == 3


def test_a_fit_announces_compiling_only_if_the_cache_is_cold(tmp_path, monkeypatch, capsys):
    def n_notices():
        sys.modules.pop("tiny_kernel", None)  # as in a new process
        tiny, step = importlib.import_module("tiny_kernel"), AdditiveWalk.step
        with monkeypatch.context() as patch:
            patch.setattr(AdditiveWalk, "step", lambda *args: tiny.one() * step(*args))
            problem.fit(2, tune=2, chains=2, progressbar=True)
        return capsys.readouterr().err.count("Compiling the sampler")

    problem = ADJUSTED["one grouping"]
    problem.fit(2, tune=2, chains=2)  # compiles the real kernels
    (tmp_path / "tiny_kernel.py").write_text(KERNEL.format("", "one", 1))
    monkeypatch.syspath_prepend(tmp_path)
    assert [n_notices(), n_notices()] == [1, 0]


@pytest.mark.parametrize("cause", ["unwritable", "long"])
def test_numba_never_tries_a_folder_that_would_fail_on_windows(monkeypatch, tmp_path, cause):
    def four():
        return 4

    (tmp_path / "file").touch()
    folder = tmp_path / ("file/cache" if cause == "unwritable" else "a" * 200)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder))
    monkeypatch.setattr("bnpclass.base.compiling._LONGEST_FOLDER", 200)
    assert kernel(four).stats.cache_path == str(Path(__file__).parent / "__pycache__")
