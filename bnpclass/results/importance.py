"""Which covariates and pairs of them matter, by what f does when they take another row's values."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.results.dependence import N_DRAWS, background_rows, find_covariates

N_ROWS = 600
N_PAIRED = 8  # pairs are sought among so many covariates, the most important
MIN_PROBABILITY = 0.975
_MIN_SHARE = 0.1  # of the largest importance
_ROUNDING = 1e-9


class Term(NamedTuple):
    """A covariate or a pair."""

    covariates: tuple[int, ...]
    sizes: np.ndarray  # the importance, by draw
    probability: float  # that the changes agree with their posterior mean


def importance(posterior: Posterior, ci_prob: float) -> pd.DataFrame:
    """Return a row per covariate and then per pair, each from the most important."""
    return tabulate(posterior, find_terms(posterior), ci_prob)


def tabulate(posterior: Posterior, terms: list[Term], ci_prob: float) -> pd.DataFrame:
    names, ends = posterior.observations.covariates.names, interval_probabilities(ci_prob)
    lower, upper = np.quantile([term.sizes for term in terms], ends, axis=1)
    table = pd.DataFrame(
        {
            "order": [len(term.covariates) for term in terms],
            "mean": [term.sizes.mean() for term in terms],
            "lower": lower,
            "upper": upper,
            "probability": [term.probability for term in terms],
        },
        pd.Index([" & ".join(names[j] for j in term.covariates) for term in terms], name="term"),
    )
    table.attrs["ci_prob"] = ci_prob
    return table


def find_terms(posterior: Posterior, n_paired: int = N_PAIRED) -> list[Term]:
    """Measure every covariate, and the pairs among the most important."""
    data, draws = posterior.observations, posterior.thinned(N_DRAWS)
    covariates = find_covariates(posterior, data.covariates.names, "covariates")
    rows = data.x[background_rows(posterior, N_ROWS)]
    donors, sources = np.random.default_rng(0).permutation(rows), data.covariates.sources
    likelihood = posterior.likelihood

    def swapped(*chosen: int) -> np.ndarray:
        x = np.where(np.isin(sources, chosen), donors, rows)
        return likelihood.inside(posterior.family.outputs(draws, x))

    own = swapped()
    singles = _ranked([_term((j,), swapped(j), own) for j in covariates])
    leading = [term.covariates[0] for term in singles[:n_paired] if term.sizes.any()]
    alone, pairs = {j: likelihood.link(swapped(j)) for j in leading}, []
    for first, second in combinations(leading, 2):
        additive = alone[first] + alone[second] - likelihood.link(swapped(first, second))
        pairs.append(_term((first, second), likelihood.mean(additive), own))
    return singles + _ranked(pairs)


def notable(terms: list[Term]) -> list[Term]:
    """Return the terms whose effect is both established and more than a sliver of the largest."""
    least = _MIN_SHARE * max(term.sizes.mean() for term in terms)
    return [
        term for term in terms if term.probability >= MIN_PROBABILITY and term.sizes.mean() > least
    ]


def _term(covariates: tuple[int, ...], changed: np.ndarray, own: np.ndarray) -> Term:
    """Summarize changes by draw, row and output. Probability that one class gains, others lose."""
    changes = changed - own
    changes[abs(changes) < _ROUNDING * np.maximum(abs(own), 1)] = 0.0
    sizes = abs(changes).sum(axis=2).mean(axis=1) / min(changes.shape[2], 2)
    # A draw is compared with the other half of the draws, since it would agree with its own chain.
    first, second = np.array_split(changes.reshape(len(changes), -1), 2)
    agreements = np.concatenate([first @ second.sum(axis=0), second @ first.sum(axis=0)])
    return Term(covariates, sizes, float(np.mean(agreements > 0)))


def _ranked(terms: list[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: -term.sizes.mean())
