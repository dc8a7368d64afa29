import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bnpclass as bnp
from tests.data.make_saved_fits import POINTS, make_fits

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
    curve = fit.curve(POINTS[fit.observations.x.shape[1]])
    np.testing.assert_allclose(curve.to_dataarray(), expected, rtol=1e-5)
    assert fit.summary()["mean"].notna().all()
    assert "heights" in fit.model.named_vars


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
    def fail(self, path, **options):
        Path(path).write_bytes(b"half")
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
    with pytest.raises(KeyboardInterrupt):
        thornton_fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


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


def test_only_our_own_records_are_built(saved):
    with h5py.File(saved, "r+") as file:
        file["bnpclass"].attrs["record"] = json.dumps({"record": "Popen", "fields": {}})
    with pytest.raises(ValueError, match="not a bnpclass fit"):
        bnp.load(saved)
