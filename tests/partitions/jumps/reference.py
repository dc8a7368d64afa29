"""Exact values from tests/data/make_step_function.py, and slow, obvious twins of the kernels."""

import itertools
import json
from pathlib import Path

import numpy as np
import pymc as pm
from scipy.special import betaln, gammaln, logsumexp

import bnpclass as bnp

CASES = json.loads((Path(__file__).parents[2] / "data" / "step_function.json").read_text())


def fit_case(case, **options):
    prior = bnp.StepFunction(
        n_jumps=pm.Poisson.dist(3) if case["n_jumps"] == "poisson(3)" else None,
        alpha=case["alpha"],
        beta=case["beta"],
        domain=case["domain"],
    )
    options = {"random_seed": 1, "progressbar": False, **options}
    return bnp.fit(case["x"], case["y"], trials=case["trials"], prior=prior, **options)


def log_marginal(cells, successes, trials, alpha=1.0, beta=1.0):
    ones, totals = np.bincount(cells, successes), np.bincount(cells, trials)
    return np.sum(betaln(alpha + ones, beta + totals - ones) - betaln(alpha, beta))


def enumerate_evidence(x, successes, trials, m, alpha=1.0, beta=1.0):
    """Return log p(y | M = m) for increasing x in (0, 1), over all ways to put jumps in gaps."""
    lengths, terms = np.diff([0, *x, 1]), []
    for gaps in itertools.combinations_with_replacement(range(len(lengths)), m):
        per_gap = np.bincount(np.array(gaps, dtype=int), minlength=len(lengths))
        log_probability = gammaln(m + 1) + np.sum(per_gap * np.log(lengths) - gammaln(per_gap + 1))
        cells = np.cumsum(per_gap)[:-1]
        terms.append(log_probability + log_marginal(cells, successes, trials, alpha, beta))
    return logsumexp(terms)
