import arviz_base
import arviz_stats
import numpy as np
import pytest

import bnpclass as bnp
from bnpclass.partitions import family
from bnpclass.results import loo

X = np.arange(60.0)
Y = np.random.default_rng(0).random(60) < 0.2 + 0.5 * (X > 30)
OPTIONS = {"random_seed": 0, "progressbar": False, "method": "exact", "draws": 500}


@pytest.mark.parametrize("prior", [bnp.StepFunction(n_jumps=0), bnp.StepFunction(), bnp.Dyadic()])
def test_the_effective_number_of_parameters_counts_the_heights(prior):
    fit = bnp.fit(X, Y, prior=prior, **OPTIONS)
    ours, theirs = fit.loo(), arviz_stats.loo(fit.posterior_predictive(), pointwise=True)
    assert ours.p == pytest.approx(theirs.p, rel=0.15)  # theirs has the noise of drawn heights
    assert ours.se == pytest.approx(theirs.se, rel=0.05)
    assert (ours.n_samples, ours.n_data_points) == (theirs.n_samples, theirs.n_data_points)


def test_blocks_change_nothing_and_keep_no_array_of_draws_by_rows(monkeypatch):
    fit = bnp.fit(X, Y, prior=bnp.StepFunction(n_jumps=1), **OPTIONS)
    whole = fit.loo()
    monkeypatch.setattr(family, "_BLOCK_SIZE", 7 * 2000)
    monkeypatch.setattr(loo, "MAX_KEPT_WEIGHTS", 7 * 2000)
    pieces = fit.loo()
    np.testing.assert_allclose(pieces.elpd_i, whole.elpd_i, atol=1e-3)
    assert pieces.p == pytest.approx(whole.p, abs=0.01)
    assert pieces.log_weights is None
    np.testing.assert_allclose(np.exp(whole.log_weights).sum(["chain", "draw"]), 1)


@pytest.mark.slow
def test_a_users_setting_of_arviz_changes_nothing(tmp_path):
    def results():
        fit = bnp.fit(X, Y, random_seed=0, progressbar=False)
        fit.report(tmp_path / "report.html", sensitivity=False)
        return fit.loo().elpd, fit.summary().to_csv()

    with arviz_base.rc_context({"data.sample_dims": ["sample"], "data.index_origin": 1}):
        found = results()
    assert found == results()
