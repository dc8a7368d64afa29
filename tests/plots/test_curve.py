import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bnpclass as bnp
from bnpclass.results.checks.calibration import calibration

KINDS = [
    "draws",
    "decomposition",
    "jumps",
    "sensitivity",
    "count",
    "evidence",
    "evidence_surface",
    "calibration",
]


def test_the_main_figure_shows_the_fit_in_the_users_terms(thornton_fit):
    _, ax = plt.subplots()
    assert thornton_fit.plot(ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("incentive", "P(collected)")
    x, mean = ax.lines[0].get_data()
    np.testing.assert_allclose(mean, thornton_fit.predict(x))
    np.testing.assert_allclose(ax.collections[1].get_offsets()[0], [0, 211 / 623])


def test_a_stretch_without_data_is_shaded_and_has_no_dot():
    data = bnp.datasets.simulate("steps", 400, random_seed=0).query("x < 0.5 or x > 0.7")
    ax = bnp.fit("x", "y", data=data, method="exact", draws=20).plot()
    [shade] = ax.patches
    assert (shade.get_x(), shade.get_width()) == pytest.approx((0.5, 0.2), abs=0.02)
    assert not any(0.5 < x < 0.7 for x, _ in ax.collections[1].get_offsets())


@pytest.mark.parametrize("kind", ["curve", *KINDS])
def test_every_kind_draws_dates_and_dollar_signs(kind):
    name = r"$\day$"
    data = {name: pd.date_range("2024-01-01", periods=30, tz="Asia/Tokyo"), "y": np.arange(30) > 9}
    ax = bnp.fit(name, "y", data=data, method="exact", draws=20, random_seed=0).plot(kind=kind)
    ax.figure.canvas.draw()
    assert ax.has_data()


def test_the_calibration_check_can_fail():
    x, prior = np.arange(10), bnp.StepFunction(alpha=5000, beta=5000)
    fit = bnp.fit(x, np.full(10, 90), trials=100, prior=prior, method="exact", draws=50)
    table = calibration(fit._posterior)
    assert (table["observed"] > table["upper"]).all()
