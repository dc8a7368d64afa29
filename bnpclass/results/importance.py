"""Which covariates and pairs of them matter, by what f does when they take another row's values."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.priors.designs import matched_on
from bnpclass.results.dependence import N_DRAWS, background_rows, find_covariates
from bnpclass.results.noise import beyond_noise
from bnpclass.results.stand_ins import find_stand_ins

N_ROWS = 600
N_PAIRED = 8  # pairs are sought among so many covariates, the most important
MIN_PROBABILITY = 0.975
_MIN_SHARE = 0.1  # of the largest importance
_MOST = 0.8  # of the joint importance of stand-ins: one that has so much needs no others
_WORTH_A_TEST = 0.8
_ROUNDING = 1e-9


class Term(NamedTuple):
    """A covariate or a pair."""

    covariates: tuple[int, ...]
    sizes: np.ndarray  # the importance, by draw
    probability: float  # that the changes agree with their posterior mean
    stand_ins: tuple[int, ...] = ()  # the other covariates that were changed with a single one


def importance(posterior: Posterior, ci_prob: float, output: int | None = None) -> pd.DataFrame:
    """Return a row per covariate and then per pair, each from the most important."""
    return tabulate(posterior, find_terms(posterior, output=output), ci_prob)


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
    if any(term.stand_ins for term in terms):
        table["judged_with"] = [", ".join(names[j] for j in term.stand_ins) for term in terms]
    table.attrs["ci_prob"] = ci_prob
    return table


def find_terms(
    posterior: Posterior, n_paired: int = N_PAIRED, output: int | None = None
) -> list[Term]:
    """Measure every covariate, and the pairs among the most important, in one class or all."""
    data, draws = posterior.observations, posterior.thinned(N_DRAWS)
    covariates = find_covariates(posterior, data.covariates.names, "covariates")
    rows = data.x[background_rows(posterior, N_ROWS)]
    donors, sources = np.random.default_rng(0).permutation(rows), data.covariates.sources
    likelihood = posterior.likelihood

    def swapped(*chosen: int) -> np.ndarray:
        x = np.where(np.isin(sources, chosen), donors, rows)
        return likelihood.inside(posterior.family.outputs(draws, x))

    own, kept = swapped(), slice(None) if output is None else [output]

    def measure(chosen: tuple[int, ...], changed: np.ndarray) -> Term:
        return _term(chosen, changed[..., kept], own[..., kept])

    found = {j: measure((j,), swapped(j)) for j in covariates}
    for members in find_stand_ins(posterior):
        joint, best = measure(members, swapped(*members)), _ranked([found[j] for j in members])[0]
        if best.probability < MIN_PROBABILITY or best.sizes.mean() < _MOST * joint.sizes.mean():
            for j in members:
                others = tuple(k for k in members if k != j)
                found[j] = joint._replace(covariates=(j,), stand_ins=others)
    for j, term in found.items():
        if term.probability > _WORTH_A_TEST and not term.stand_ins:
            found[j] = term._replace(probability=min(term.probability, beyond_noise(posterior, j)))
    for j in matched_on(data):
        found[j] = Term((j,), 0 * found[j].sizes, 0.0)
    singles, pairs = _ranked(list(found.values())), []
    leading = {t.covariates[0]: t.stand_ins for t in distinct(singles)[:n_paired] if t.sizes.any()}
    alone = {j: likelihood.link(swapped(j, *leading[j])) for j in leading}
    for a, b in combinations(leading, 2):
        both = likelihood.link(swapped(a, b, *leading[a], *leading[b]))
        pairs.append(measure((a, b), likelihood.mean(alone[a] + alone[b] - both)))
    return singles + _ranked(pairs)


def distinct(terms: list[Term]) -> list[Term]:
    """Keep only the first of the covariates that were judged together."""
    return [term for term in terms if all(term.covariates[0] < j for j in term.stand_ins)]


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
