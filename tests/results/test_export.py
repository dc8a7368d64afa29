"""ArviZ reads `to_arviz` with no further arguments."""

import arviz_plots
import arviz_stats
import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnpclass as bnp
from bnpclass.results import replicates
from tests.results.test_views import load
from tests.test_designs import matched_fit
from tests.test_outcomes import COHORT, QUICK, fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
FITS = {
    "groups": lambda: load("groups"),
    **{kind: lambda kind=kind: load(kind) for kind in ("by", "holes", "classes", "cutoffs")},
    **{kind: lambda kind=kind: fitted(kind) for kind in ("competing", "ordinal", "normal")},
    "matched": matched_fit,
}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("kind", FITS)
def test_arviz_summarizes_draws_and_scores_the_tree(kind):
    tree = FITS[kind]().to_arviz()
    summary = arviz_stats.summary(tree)
    assert 1 < len(summary) <= 40 and np.isfinite(summary["mean"].astype(float)).all()
    assert not {"pieces", "coefficients", "centers"} & set(tree["posterior"])
    for plot in (arviz_plots.plot_trace, arviz_plots.plot_forest):
        plot(tree)
    assert arviz_stats.loo(tree).elpd < 0


def test_the_curve_is_at_labelled_points_under_the_users_names(thornton_fit):
    tree = thornton_fit.to_arviz([0.5, 2])
    risks = tree["posterior"]["risk"]
    assert list(risks["point"].values) == ["incentive 0.5", "incentive 2"]
    assert_allclose(risks, thornton_fit.draws([0.5, 2]))
    assert list(tree["observed_data"]) == ["collected"]
    arviz_plots.plot_rank(tree)
    assert len(arviz_stats.compare({"one": tree, "other": tree})) == 2


@pytest.mark.slow
def test_a_row_that_no_draw_affects_is_scored():
    table = COHORT[:200].assign(time=COHORT["time"].where(COHORT["dead"] | (COHORT.index > 9), 0))
    fit = bnp.fit("x", "dead", time="time", data=table, **QUICK)
    assert arviz_stats.loo(fit.to_arviz()).elpd == pytest.approx(fit.loo().elpd, abs=1)


def test_large_fits_get_thinned_replicates(steps_fit, monkeypatch):
    monkeypatch.setattr(replicates, "MAX_VALUES", 1000)
    tree = steps_fit.to_arviz()
    assert tree["log_likelihood"].sizes["draw"] == 100 < tree["posterior"].sizes["draw"]
    arviz_plots.plot_ppc_pava(tree)
    assert arviz_stats.loo(tree).elpd == pytest.approx(steps_fit.loo().elpd, abs=8)
