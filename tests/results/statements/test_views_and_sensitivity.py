import numpy as np
import pymc as pm
import pytest

import bnpclass as bnp
from tests.partitions.jumps.reference import CASES, fit_case


def test_the_decomposition_adds_up_to_the_mean(steps_fit):
    parts = steps_fit.decomposition([0.1, 0.26, 0.5])
    total = (parts["mean"] * parts["probability"]).sum("n_jumps")
    np.testing.assert_allclose(total, steps_fit.predict([0.1, 0.26, 0.5]))


def test_the_evidence_surface_uses_the_first_rows():
    case = CASES[1]
    surface = fit_case(case).log_evidence_by_count(max_count=11, sizes=[1, 7])
    np.testing.assert_allclose(surface.sel(n=1), np.log(0.5))
    posterior = np.exp(surface.sel(n=7) - case["log_evidence"]) * 0.5 ** np.arange(1, 13)
    np.testing.assert_allclose(posterior, case["count_probabilities"], atol=1e-8)


def test_one_observation_leaves_the_jumps_at_their_prior():
    table = fit_case(CASES[0], method="exact").jump_probabilities(bins=4)
    np.testing.assert_allclose(table["prior_probability"], 0.2)
    np.testing.assert_allclose(table["probability"], 0.2, atol=4.5 * np.sqrt(0.16 / 4000))


def test_sensitivity_matches_separate_fits(thornton_fit):
    data, table = bnp.datasets.thornton(), thornton_fit.sensitivity()
    priors = {
        "as fitted": bnp.StepFunction(),
        "scale: rank": bnp.StepFunction(scale="rank"),
        "heights: centered": bnp.StepFunction(base_rate="auto"),
        "n_jumps: geometric, mean 9": bnp.StepFunction(
            n_jumps=pm.NegativeBinomial.dist(n=1, p=0.1)
        ),
    }
    curves = {}
    for label, prior in priors.items():
        options = {"trials": "offered", "data": data, "method": "exact", "draws": 1}
        other = bnp.fit("incentive", "collected", prior=prior, **options)
        curves[label] = other.predict(data["incentive"])
        change = np.abs(curves[label] - curves["as fitted"]).max()
        assert table.loc[label, "log_evidence"] == pytest.approx(other.log_evidence)
        assert table.loc[label, "max_change"] == pytest.approx(change, abs=1e-9)
