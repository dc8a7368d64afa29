"""Shapley values of the predictor, in which an absent covariate comes from a training row.

Covariates that cannot interact play separate games. A game is solved exactly, over every subset
and every training row, where that takes at most `MAX_HYBRIDS` evaluations of f for a row. A larger
one gives each sampled training row a random order of the covariates and its reverse, which is
still exact for that row in all effects of one or two covariates. Products of up to three factors
have no shortcut, since a factor that reads a landmark depends on every measurement.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import comb

from bnpclass.additive.family import AdditiveFamily, merge_rows
from bnpclass.base.limits import check_array_size
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inputs.roles import Roles
from bnpclass.partitions.family import Draws, blocks
from bnpclass.results.dependence import value_labels

MAX_HYBRIDS = 2**15
MAX_BACKGROUND = 2**12
_WORK = 2**25  # values of f for one row, past which the draws are thinned
_LEAST_DRAWS = 200


class Game(NamedTuple):
    """Some covariates' values, as weighted sums of f at a row, at training rows and at hybrids."""

    players: np.ndarray
    columns: np.ndarray  # of x
    background: np.ndarray  # training rows, in those columns
    masses: np.ndarray
    donors: np.ndarray  # by hybrid, its row of the background
    coalitions: np.ndarray  # by hybrid and player, whether the value is the explained row's
    of_hybrids: Any  # weights by player and hybrid
    of_background: np.ndarray  # by player and background row; their sums weigh the row itself
    is_exact: bool


def explain(posterior: Posterior, x: np.ndarray, ci_prob: float) -> pd.DataFrame:
    """Return the baseline and each covariate's contribution, for each row and output."""
    ends, data = interval_probabilities(ci_prob), posterior.observations
    if data.covariates.is_pairwise:
        raise ValueError("Precomputed distances have no covariates to which f could be credited.")
    names, games = data.covariates.names, [_game(posterior, each) for each in _teams(posterior)]
    n_outputs = _predictors(posterior, posterior.thinned(1), data.x[:1]).shape[2]
    shape = len(x), n_outputs, 1 + len(names)
    check_array_size("The explanations", 8 * int(np.prod(shape)), "Explain fewer rows.")
    n_hybrids = max(sum(len(game.donors) for game in games), 1)
    draws = posterior.thinned(max(_WORK // (n_hybrids * n_outputs), _LEAST_DRAWS))
    evaluate = _Evaluator(posterior, draws, data.x[0])
    starts = [
        evaluate.total(game.columns, game.background, np.vstack([game.of_background, game.masses]))
        for game in games
    ]
    baseline = sum(start[-1] for start in starts) - (len(games) - 1) * evaluate.at_reference
    summary = np.empty((3, *shape))
    for block in blocks(len(x), baseline.size * shape[2]):
        parts = np.empty((len(baseline), *x[block].shape[:1], *shape[1:]))
        parts[..., 0] = baseline[:, None]
        for game, start in zip(games, starts, strict=True):
            values = _play(evaluate, game, x[block][:, game.columns], start[:-1], baseline)
            parts[..., 1 + game.players] = values
        summary[:, block] = parts.mean(axis=0), *np.quantile(parts, ends, axis=0)
    table = _tabulate(posterior, x, summary)
    table.attrs = {"ci_prob": ci_prob, "is_exact": all(game.is_exact for game in games)}
    return table


class _Evaluator:
    """Evaluates f with some columns set, and the others as in one reference row."""

    def __init__(self, posterior: Posterior, draws: Draws, reference: np.ndarray) -> None:
        self.posterior, self.draws, self.reference = posterior, draws, reference
        self.at_reference = _predictors(posterior, draws, reference[None])[:, 0]

    def at(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.tile(self.reference, (len(values), 1))
        x[:, columns] = values
        return _predictors(self.posterior, self.draws, x)

    def total(self, columns: np.ndarray, values: np.ndarray, weights: Any) -> np.ndarray:
        """Return weighted sums over points, by row of `weights`, draw and output."""
        result = np.zeros((weights.shape[0], *self.at_reference.shape))
        for block in blocks(len(values), max(self.at_reference.size, len(self.reference))):
            share = weights[:, block]
            share = share.toarray() if sparse.issparse(share) else share
            result += (share @ self.at(columns, values[block]).transpose(2, 1, 0)).transpose(
                1, 2, 0
            )
        return result


def _play(
    evaluate: _Evaluator, game: Game, rows: np.ndarray, start: np.ndarray, baseline: np.ndarray
) -> np.ndarray:
    """Return the players' values by draw, row, output and player."""
    own = evaluate.at(game.columns, rows)
    own = np.where(np.isnan(own), baseline[:, None], own)  # a curve knows nothing without its x
    values = own[..., None] * game.of_background.sum(axis=1) - start.transpose(1, 2, 0)[:, None]
    if len(game.donors):
        sources = evaluate.posterior.observations.covariates.sources[game.columns]
        is_own = game.coalitions[:, game.players.searchsorted(sources)]
        for i, row in enumerate(rows):
            hybrids = np.where(is_own, row, game.background[game.donors])
            values[:, i] += evaluate.total(game.columns, hybrids, game.of_hybrids).transpose(
                1, 2, 0
            )
    return values


def _predictors(posterior: Posterior, draws: Draws, x: np.ndarray) -> np.ndarray:
    """Return f on the link scale. Classes' predictors have no common level, so that is removed."""
    family, likelihood = posterior.family, posterior.likelihood
    if isinstance(family, AdditiveFamily):
        f = family.predictors(draws, x)
    else:
        f = likelihood.link(likelihood.inside(family.outputs(draws, x)))
    return f - f.mean(axis=2, keepdims=True) if likelihood.name == "categorical" else f


def _teams(posterior: Posterior) -> list[np.ndarray]:
    """Return the sets of covariates across which f is a sum."""
    covariates = posterior.observations.covariates
    everyone = np.arange(len(covariates.names))
    if isinstance(covariates, Roles):
        is_joint = np.isin(covariates.roles, ["x", "by"])
        return [everyone[is_joint], *everyone[~is_joint, None]]
    return list(everyone[:, None]) if getattr(posterior.prior, "max_order", 0) == 1 else [everyone]


def _game(posterior: Posterior, players: np.ndarray) -> Game:
    data, size = posterior.observations, len(players)
    columns = np.flatnonzero(np.isin(data.covariates.sources, players))
    weights = data.trials if data.trials.any() else np.ones(len(data.x))
    background, index = merge_rows(data.x[:, columns])
    masses = np.bincount(index, weights) / weights.sum()
    background, masses = background[masses > 0], masses[masses > 0]
    is_exact = len(masses) <= MAX_BACKGROUND and len(masses) * (2**size - 2) <= MAX_HYBRIDS
    if is_exact:
        return Game(players, columns, background, masses, *_every_subset(masses, size), True)
    # Rows spread evenly over the fitted values have nearly the right mean.
    evaluate = _Evaluator(posterior, posterior.thinned(10), data.x[0])
    parts = (background[block] for block in blocks(len(masses), 10 * data.x.shape[1]))
    order = np.concatenate([evaluate.at(columns, part)[..., 0].mean(axis=0) for part in parts])
    order, n_rows = order.argsort(), min(MAX_BACKGROUND, MAX_HYBRIDS // (2 * size))
    chosen = order[masses[order].cumsum().searchsorted((np.arange(n_rows) + 0.5) / n_rows)]
    masses = np.full(n_rows, 1 / n_rows)
    return Game(players, columns, background[chosen], masses, *_orders(n_rows, size), False)


def _every_subset(masses: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, Any, np.ndarray]:
    subsets = (np.arange(1, 2**size - 1)[:, None] >> np.arange(size)) & 1
    others = subsets.sum(axis=1, keepdims=True) - subsets  # the members beside each player
    weights = (2 * subsets - 1) / (size * comb(size - 1, others))
    donors = np.repeat(np.arange(len(masses)), len(subsets))
    coalitions = np.tile(subsets > 0, (len(masses), 1))
    return donors, coalitions, np.kron(masses, weights.T), np.tile(masses / size, (size, 1))


def _orders(n_rows: int, size: int) -> tuple[np.ndarray, np.ndarray, Any, np.ndarray]:
    """Credit each player with the change in f as it joins, in two opposite orders for each row."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(size), (n_rows, 1)), axis=1)
    orders = np.stack([orders, orders[:, ::-1]], axis=1).reshape(-1, size)
    coalitions = orders.argsort(axis=1)[:, None] < np.arange(1, size)[:, None]
    hybrids, share = np.arange(len(orders) * (size - 1)), 1 / len(orders)
    joined, following = (
        sparse.csc_array(
            (np.full(len(hybrids), share), (each.ravel(), hybrids)), (size, len(hybrids))
        )
        for each in (orders[:, :-1], orders[:, 1:])
    )
    firsts = (orders[:, 0] == np.arange(size)[:, None]).reshape(size, n_rows, 2).sum(axis=2)
    donors = np.repeat(np.arange(n_rows), 2 * (size - 1))
    return donors, coalitions.reshape(-1, size), joined - following, share * firsts


def _tabulate(posterior: Posterior, x: np.ndarray, summary: np.ndarray) -> pd.DataFrame:
    data, names = posterior.observations, posterior.observations.covariates.names
    baseline = "(baseline)" if "baseline" in names else "baseline"
    levels = {"row": range(len(x)), "class": data.classes, "term": [baseline, *names]}
    if summary.shape[2] == 1:
        del levels["class"]
    index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    sources = data.covariates.sources
    shown = [value_labels(posterior, j, x[:, sources == j]) for j in range(len(names))]
    values = np.array([[""] * len(x), *shown], dtype=object).T.repeat(summary.shape[2], axis=0)
    columns = dict(zip(("mean", "lower", "upper"), summary.reshape(3, -1), strict=True))
    return pd.DataFrame({"value": values.ravel(), **columns}, index)
