import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bnpclass as bnp
from tests.data.make_saved_fits import POINTS, make_fits, numbers_of

DATA = Path(__file__).parents[1] / "data"
READER = """
import json, sys
import bnpclass as bnp
results = {}
for path, points in json.loads(sys.argv[1]).items():
    fit = bnp.load(path)
    fit.report(path + ".html")
    results[path] = fit.curve(points).to_dataarray().values.tolist()
print(json.dumps(results))
"""


@pytest.fixture
def saved(thornton_fit, tmp_path):
    thornton_fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.slow
def test_every_prior_predicts_and_reports_in_another_process(tmp_path):
    fits = {str(tmp_path / f"{name}.nc"): fit for name, fit in make_fits().items()}
    points = {path: POINTS[fit.observations.x.shape[1]] for path, fit in fits.items()}
    for path, fit in fits.items():
        fit.save(path)
    command = [sys.executable, "-c", READER, json.dumps(points)]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for path, fit in fits.items():
        np.testing.assert_array_equal(results[path], fit.curve(points[path]).to_dataarray())
        assert "Sensitivity" in Path(path + ".html").read_text(encoding="utf-8")
        assert "could not be fitted" not in Path(path + ".html").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(DATA.glob("format_*/*.nc")), ids=lambda path: path.name)
def test_files_of_every_format_and_pymc_version_open(path):
    fit, expected = bnp.load(path), json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(numbers_of(fit), expected, rtol=1e-5)
    assert fit.summary()["mean"].notna().all()
    assert {"heights", "coefficients"} & set(fit.model.named_vars)


def test_a_loaded_fit_is_whole(thornton_fit, saved):
    loaded = bnp.load(saved)
    assert loaded.idata.equals(thornton_fit.idata)
    pd.testing.assert_frame_equal(loaded.thresholds(), thornton_fit.thresholds())
    loaded.save(saved)
    assert repr(bnp.load(saved)) == repr(thornton_fit)


def test_dates_and_a_custom_count_survive(tmp_path):
    dates = pd.date_range("2024-01-01", periods=20)
    prior = bnp.StepFunction(n_jumps=pm.Poisson.dist(2), domain=(dates[0], dates[-1]))
    fit = bnp.fit(dates, np.arange(20) > 9, prior=prior, method="exact", draws=10)
    fit.save(tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    assert loaded.log_evidence == fit.log_evidence
    assert loaded.curve().identical(fit.curve())
    pd.testing.assert_frame_equal(loaded.sensitivity(), fit.sensitivity())


def test_a_failed_save_leaves_the_earlier_file(thornton_fit, saved, monkeypatch):
    def fail(self, content):
        self.write_text("half")
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(KeyboardInterrupt):
        thornton_fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_full_disk_is_an_os_error(thornton_fit, saved):
    resource = pytest.importorskip("resource")
    before, limits = saved.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            thornton_fit.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.read_bytes() == before


def test_ctrl_c_is_not_lost_in_a_callback_of_the_writer(
    thornton_fit, tmp_path, monkeypatch, request
):
    class Handle:
        def __del__(self):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.1)

    def write(*args, **options):
        monkeypatch.undo()
        Handle()
        return xr.Dataset.dump_to_store(*args, **options)

    monkeypatch.setattr(xr.Dataset, "dump_to_store", write)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    with pytest.raises(KeyboardInterrupt):
        thornton_fit.save(tmp_path / "fit.nc")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["posterior/heights", "bnpclass/array_0", "observed_data/y"])
def test_a_zeroed_block_is_an_error(saved, name):
    with h5py.File(saved) as file:
        start, size = file[name].id.get_offset(), file[name].id.get_storage_size()
    with saved.open("r+b") as file:
        file.seek(start + size // 2)
        file.write(bytes(min(4096, size // 2)))
    with pytest.raises(ValueError, match=r"damaged.*checksum"):
        bnp.load(saved)


def test_coordinates_that_netcdf_lacks_survive(thornton_fit, saved):
    days = pd.date_range("2024-03-30", periods=3)
    coords = {
        "day": list(days.date),
        "instant": days.tz_localize("Europe/Paris"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "site": pd.CategoricalIndex(["b", "a", "c"]),
    }
    fit = bnp.load(saved)
    fit.idata["extra"] = xr.Dataset({f"by_{dim}": (dim, [1.0, 2.0, 3.0]) for dim in coords}, coords)
    fit.save(saved)
    extra = bnp.load(saved).idata["extra"]
    assert list(extra.indexes["day"]) == coords["day"]
    assert list(map(str, extra.indexes["instant"])) == list(map(str, coords["instant"]))
    assert list(extra.indexes["month"]) == ["2024-01", "2024-02", "2024-03"]
    assert list(extra.indexes["site"]) == ["b", "a", "c"]
    assert list(fit.idata["extra"].indexes["day"]) == coords["day"]


@pytest.mark.parametrize("has_hyperprior", [False, True])
@pytest.mark.slow_after_first
def test_a_fit_with_its_model_can_be_pickled(has_hyperprior):
    with pm.Model():
        count = pm.Poisson.dist(pm.Gamma("rate", 2, 2) if has_hyperprior else 1.0)
    options = {"draws": 5, "tune": 5, "chains": 1, "progressbar": False, "random_seed": 0}
    with pytest.warns(UserWarning, match="too few"):
        fit = bnp.fit([0, 1, 2], [0, 1, 1], prior=bnp.StepFunction(n_jumps=count), **options)
    names = set(fit.model.named_vars)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.curve().identical(fit.curve())
    assert set(copy.model.named_vars) == names


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        bnp.load(saved)


def test_a_foreign_file(thornton_fit, saved):
    thornton_fit.idata.to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a bnpclass fit"):
        bnp.load(saved)


def test_a_newer_format(saved):
    with h5py.File(saved, "r+") as file:
        file["bnpclass"].attrs["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade bnpclass"):
        bnp.load(saved)


def test_only_our_own_records_are_built(tmp_path):
    path, witness = Path(shutil.copy(DATA / "format_1/step_pymc6.nc", tmp_path)), tmp_path / "made"
    for name in ("FileIO", "io.FileIO"):  # a class that would be built from these fields, and act
        with h5py.File(path, "r+") as file:
            record = json.loads(file["bnpclass"].attrs["record"])
            record["fields"]["description"] = {
                "record": name,
                "fields": {"file": str(witness), "mode": "w"},
            }
            file["bnpclass"].attrs["record"] = json.dumps(record)
        with pytest.raises(ValueError, match=f"not a bnpclass fit.*KeyError: '{name}'"):
            bnp.load(path)
        assert not witness.exists()
