"""The variables of a sum of pieces, with their true densities."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import CountTable, hyperpriors
from bnpclass.graph.distributions import mark, role_of
from bnpclass.graph.ops import Call
from bnpclass.terms.pieces import slots
from bnpclass.terms.pieces.prior import PiecePrior, deviations, draw_pieces
from bnpclass.terms.pieces.values import N_FIELDS

_N_SEEDS = 2.0**53


def piece_variables(table: PiecePrior, count: TensorVariable | None) -> dict[str, TensorVariable]:
    """Return `n_pieces`, `pieces`, `scales` and `coefficients`, each as a `.dist()`.

    `count` is the prior of the first block's count, and takes the place of its row in `table`
    unless it is None. `n_pieces` counts the pieces of all blocks.
    """
    capacity = table.log_counts.shape[1] - 1
    if count is not None and len(table.log_counts) > 1:
        if hyperpriors(count):
            raise ValueError(
                "This model has several sums of pieces, and n_pieces can have a hyperprior only "
                "where there is one. Give n_pieces a distribution with fixed parameters."
            )
        first = CountTable.from_dist(count).head(capacity + 1)
        table = table._replace(log_counts=np.vstack([first, table.log_counts[1:]]))
    if count is None or len(table.log_counts) > 1:
        count = pm.Categorical.dist(logit_p=slots.log_total_counts(table))
    shape = capacity, table.orders.shape[1], N_FIELDS
    draw = Call(partial(_draw, table), shape)
    density = Call(partial(_density, table, slots.log_total_counts(table)), ())
    pieces = pm.CustomDist.dist(
        count,
        dist=partial(_pieces_graph, draw),
        logp=partial(_pieces_logp, density),
        support_point=partial(_pieces_start, draw),
        signature="()->(slot,factor,field)",
        class_name="Pieces",
    )
    scales = log_uniform(*table.scales.T)
    sigma = Call(partial(_deviations, table), (capacity,))(count, pieces, scales)
    return {
        "n_pieces": count,
        "pieces": mark(pieces, table),
        "scales": scales,
        "coefficients": pm.Normal.dist(0.0, sigma),
    }


def table_of(variables: dict[str, TensorVariable]) -> PiecePrior | None:
    """Return the prior behind variables that came from `piece_variables` just now."""
    return role_of(variables["pieces"]) if "pieces" in variables else None


def log_uniform(lower: Any, upper: Any) -> TensorVariable:
    """Return the `.dist()` whose logarithm is uniform."""
    return pm.CustomDist.dist(lower, upper, dist=_log_uniform_graph, class_name="LogUniform")


def _log_uniform_graph(lower: Any, upper: Any, size: Any) -> TensorVariable:
    return pt.exp(pm.Uniform.dist(pt.log(lower), pt.log(upper), size=size))


def _pieces_graph(draw: Call, count: TensorVariable, size: Any) -> TensorVariable:
    # The urns are compiled code, so PyTensor draws only their seed.
    return draw(count, pm.Uniform.dist(0.0, _N_SEEDS))


def _pieces_logp(density: Call, value: TensorVariable, count: TensorVariable) -> TensorVariable:
    return density(count, value)


def _pieces_start(draw: Call, rv: TensorVariable, size: Any, count: Any) -> TensorVariable:
    return draw(count, np.float64(0))


def _held(table: PiecePrior, count: np.ndarray) -> int:
    return min(max(int(count), 0), table.log_counts.shape[1] - 1)


def _draw(table: PiecePrior, count: np.ndarray, seed: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(int(seed))
    counts = slots.draw_block_counts(rng, table, _held(table, count))
    pieces = np.zeros((table.log_counts.shape[1] - 1, table.orders.shape[1], N_FIELDS))
    pieces[: sum(counts)] = rng.permutation(draw_pieces(rng, table, counts))
    return slots.encode(rng, pieces)


def _density(table: PiecePrior, log_totals: np.ndarray, count: np.ndarray, value: Any) -> float:
    return slots.log_variable_density(table, log_totals, value, _held(table, count))


def _deviations(table: PiecePrior, count: np.ndarray, value: Any, scales: Any) -> np.ndarray:
    result, used = np.ones(len(value)), slice(_held(table, count))
    pieces = slots.read_pieces(table, value, used.stop)[used]
    result[used] = deviations(pieces, np.array(scales, dtype=float))
    return result
