import numpy as np
import pytest
from scipy import stats

import bnpclass as bnp


def exact(x, successes, trials, **options):
    prior = bnp.StepFunction(**options)
    return bnp.fit(x, successes, trials=trials, prior=prior, method="exact", random_seed=0)


def test_a_contrast_of_two_cells_matches_their_beta_posteriors():
    table = exact([0, 1], [12, 8], 20, n_jumps=1).contrast(0, 1)
    a, b = (stats.beta(1 + s, 21 - s).rvs(400_000, random_state=s) for s in (12, 8))
    samples = {"difference": a - b, "ratio": a / b, "odds_ratio": a / (1 - a) / (b / (1 - b))}
    for kind, values in samples.items():
        for column, level in [("lower", 0.05), ("median", 0.5), ("upper", 0.95)]:
            error = np.sqrt(level * (1 - level) / 4000)
            assert np.mean(values < table.loc[kind, column]) == pytest.approx(
                level, abs=4.5 * error
            )
    assert table["probability_greater"].iloc[0] == pytest.approx(np.mean(a > b), abs=0.025)


def test_sets_are_averaged_and_ties_are_not_wins(steps_fit):
    row = steps_fit.contrast([0.3, 0.9], 0.1, kind="difference").iloc[0]
    f = steps_fit.draws([0.3, 0.9, 0.1]).mean(("chain", "draw"))
    assert row["mean"] == pytest.approx(float(f[:2].mean() - f[2]))
    flat = exact([0, 1], [12, 8], 20, n_jumps=0).contrast([0, 0.2, 0.3], 1).iloc[0]
    assert (flat["probability_greater"], flat["probability_equal"]) == (0, 1)


def test_a_crossing_is_stated_in_observed_values(thornton_fit):
    table = thornton_fit.crossing([0.5, 0.05])
    assert table.loc[0.5, ["lower", "upper", "direction"]].tolist() == [0, 0.09456, "increasing"]
    assert table.loc[0.05, "probability_none"] == 1
    assert np.isnan(table.loc[0.05, "median"])


@pytest.mark.parametrize("direction", ["increasing", "decreasing"])
def test_an_early_excursion_is_not_the_crossing(direction):
    x = np.arange(30)
    rates = np.where((x == 2) | (x >= 20), 0.9, 0.1)
    rates = rates if direction == "increasing" else 1 - rates
    row = exact(x, np.round(100 * rates), 100).crossing(0.5).iloc[0]
    assert row[["lower", "upper", "direction"]].tolist() == [19, 20, direction]
    assert row["probability_several"] > 0.99


def test_a_crossing_needs_a_probability(thornton_fit):
    with pytest.raises(ValueError, match="between 0 and 1"):
        thornton_fit.crossing(50)


def test_a_contrast_beyond_the_data_warns(thornton_fit):
    with pytest.warns(UserWarning, match="outside the domain"):
        thornton_fit.contrast(10, 5)


def test_a_crossing_on_ranks_is_interpolated_between_doses():
    fit = exact([1, 10, 100], [100, 4000, 9000], 10_000, scale="rank")
    medians = fit.crossing([0.5, 0.8])["median"]
    np.testing.assert_allclose(medians, [10 + 90 * 0.2, 10 + 90 * 0.8], atol=0.5)


def monotone(x, successes, trials, **options):
    prior = bnp.SmoothStepFunction(monotone="increasing", **options)
    settings = {"draws": 300, "tune": 50, "chains": 2, "random_seed": 0, "progressbar": False}
    return bnp.fit(x, successes, trials=trials, prior=prior, **settings)


@pytest.mark.filterwarnings("ignore:The (chains|effective)")
def test_a_smooth_curve_locates_a_crossing_between_doses():
    doses = [1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839]  # Bliss (1935)
    fit = monotone(doses, [6, 13, 18, 28, 52, 53, 61, 60], [59, 60, 62, 56, 63, 59, 62, 60])
    x = np.linspace(doses[0], doses[-1], 3000)
    places = x[(fit.draws(x).to_numpy() >= 0.5).argmax(axis=2)]
    for ci_prob in (0.5, 0.9):
        ends = fit.crossing(0.5, ci_prob=ci_prob).loc[0.5, ["lower", "upper"]].tolist()
        expected = np.quantile(places, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
        np.testing.assert_allclose(ends, expected, atol=3e-4)
    np.testing.assert_allclose(ends, [1.768, 1.795], atol=0.008)


@pytest.mark.filterwarnings("ignore:The (chains|effective)")
def test_tenfold_doses_give_their_ed50_on_the_log_scale():
    doses = np.append(0, 10.0 ** np.arange(-2, 4))
    share = doses / (doses + 0.3)
    whole = monotone(doses, np.round(200 * share), 200, scale="log").crossing(0.5)
    partial = monotone(doses, np.round(400 * (0.1 + 0.35 * share)), 400, scale="log")
    assert partial.crossing(0.5)["probability_none"].item() > 0.9
    for table in (whole, partial.crossing(0.5, relative=True)):
        assert table["median"].item() == pytest.approx(0.3, rel=0.25)
        assert table["lower"].item() < 0.3 < table["upper"].item()


def test_a_relative_level_runs_from_the_first_end_to_the_last():
    fit = exact([0, 1, 2, 3], [9000, 8000, 6000, 5000], 10_000)
    table = fit.crossing([0.1, 0.9], relative=True)
    assert table[["lower", "upper"]].to_numpy().tolist() == [[0, 1], [2, 3]]
    assert (table["direction"] == "decreasing").all()
