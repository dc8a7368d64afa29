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
