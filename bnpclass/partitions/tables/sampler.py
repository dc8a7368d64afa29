"""A table's outcomes arranged for the Polya-Gamma sweeps, and one chain of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bnpclass.base.kernels import ACCEPTED, PROPOSED
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.piecewise.bins import NO_BINS
from bnpclass.partitions.piecewise.clusters import NO_CLUSTERS
from bnpclass.partitions.piecewise.kernel import draw_pieces
from bnpclass.partitions.piecewise.moves import BAND_BIRTH, MOVES
from bnpclass.partitions.piecewise.piece_prior import PiecePrior
from bnpclass.partitions.piecewise.rows import Rows
from bnpclass.partitions.tables import moves
from bnpclass.partitions.tables.chain import Chain, Table
from bnpclass.partitions.tables.design import Design
from bnpclass.partitions.tables.scales import Scales
from bnpclass.partitions.transition import draw_count

_MAX_SINGLE = 200_000  # trials up to which single precision resolves the prior beside the data
_SCHEDULE = [8, 8, 4, 1, 1, 6]  # how often each of the kernel's moves is tried
_NAMES = (*MOVES, *moves.MORE_MOVES)
_REPORTED = [*range(BAND_BIRTH), moves.RUN, moves.STRETCH]


class Tallies(NamedTuple):
    """The distinct rows in sorted order, with their counts by class."""

    x: np.ndarray
    counts: np.ndarray  # classes by rows


def merge_rows(x: np.ndarray, labels: np.ndarray, counts: np.ndarray, n_classes: int) -> Tallies:
    """Add up `counts`, whose columns follow the rows of x, in the classes that `labels` gives.

    A fit then depends neither on the rows' order, nor on whether they are repeated or weighted.
    """
    is_used = counts.any(axis=0) | (not counts.any())
    rows = np.nan_to_num(x[is_used], copy=False, nan=np.inf)
    rows += 0.0  # -0.0 has other bytes than 0.0
    keys = rows.view(np.dtype((np.void, rows.itemsize * x.shape[1])))[:, 0]
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    merged = np.zeros((n_classes, len(first)))
    np.add.at(
        merged, (np.broadcast_to(labels, counts.shape)[:, is_used], index), counts[:, is_used]
    )
    return Tallies(x[np.flatnonzero(is_used)[first]], merged)


class TableSampler:
    """A `Walker` for two or more classes."""

    def __init__(self, design: Design, prior: PiecePrior, scales: Scales, data: Tallies) -> None:
        trials, values = data.counts.sum(axis=0), design.values(data.x)
        # Classes are sampled in an order that their labels do not affect.
        self.order = np.lexsort(data.counts.T[:1000]) if len(data.counts) > 2 else np.array([1])
        real = np.float32 if trials.sum() <= _MAX_SINGLE else np.float64
        masses = trials + (not trials.any())
        rows = Rows(
            design.positions(values, real),
            design.columns(values).astype(real),
            np.empty((0, 0), real),
            (masses / masses.sum()).astype(real),
            1 / max(len(trials), 100),
            NO_BINS,
        )
        schedule = np.repeat(range(BAND_BIRTH), _SCHEDULE)
        schedule = schedule if prior.orders.shape[1] > 1 else schedule[: -_SCHEDULE[-1]]
        self.table = Table(
            rows,
            design.levels(values),
            data.counts[self.order],
            trials,
            prior,
            scales,
            schedule,
            NO_CLUSTERS,
        )

    def walk(self, rng: np.random.Generator, parameters: Parameters) -> "TableWalk":
        totals, n_functions = np.arange(len(parameters.log_prior)), len(self.order)
        # All ways to allot a total to the functions are equally likely.
        log_ways = gammaln(totals + n_functions) - gammaln(totals + 1)
        prior = self.table.prior._replace(log_counts=(parameters.log_prior - log_ways)[None])
        table = self.table._replace(prior=prior)
        return TableWalk(rng, table, _start(rng, table, parameters.log_prior), self.order)


@dataclass
class TableWalk:
    """A `Walk`. Its state has the functions in the order of the classes."""

    rng: np.random.Generator
    table: Table
    chain: Chain
    order: np.ndarray
    n_tuned: int = 0
    typical_count: float = 0.0

    stat_names = ("observed_logp", *(f"{_NAMES[move]}_acceptance_rate" for move in _REPORTED))

    def __post_init__(self) -> None:
        self.state = self._state()

    def step(self, tune: bool) -> list[float]:
        self.n_tuned += tune
        if tune:
            self.typical_count += (self.chain.counts.mean() - self.typical_count) / 5
        n_sweeps = _n_sweeps(self.table)
        n_proposals, rate = int(40 + 2 * self.typical_count), tune / (5 + self.n_tuned)
        logp, tally = moves.advance(self.rng, self.table, self.chain, n_sweeps, n_proposals, rate)
        if not tune:
            self.state = self._state()
        rates = tally[_REPORTED, ACCEPTED] / np.maximum(tally[_REPORTED, PROPOSED], 1)
        return [logp, *rates.tolist()]

    def _state(self) -> State:
        chain, by_class = self.chain, np.argsort(self.order)
        slots = np.argsort(np.repeat(self.order, chain.counts), kind="stable")
        state: State = {"n_pieces": len(slots), "scales": chain.scales.copy()}
        for name in ("pieces", "coefficients", "centers"):
            state[name] = np.zeros(getattr(chain, name).shape)
            state[name][: len(slots)] = getattr(chain, name)[slots]
        state["fixed_scales"], fixed = chain.fixed_scales.copy(), chain.fixed_coefficients[by_class]
        if len(self.order) == 1:
            return state | {"fixed_coefficients": fixed[0]}
        return state | {"fixed_coefficients": fixed, "class_pieces": chain.counts[by_class]}


def _n_sweeps(table: Table) -> int:
    """Return the sweeps between draws."""
    # Small tables pin f down least, so they need the most sweeps, and can afford them.
    (n_functions, n_rows), n_covariates = table.successes.shape, len(table.prior.shapes)
    # Births come from the prior, so among many covariates they take longer to find a useful piece.
    # Several classes cost a run each, so they get less.
    effort = max(min(n_covariates / 4, 7 / max(n_functions, 2)), 1)
    return min(max(round(120 * effort / max(n_rows, 1) ** 0.5), 1), round(8 * effort**0.5))


def _start(rng: np.random.Generator, table: Table, log_prior: np.ndarray) -> Chain:
    """Draw pieces and scales from the prior, so that chains start apart, and begin at f = 0."""
    (n_functions, n_rows), prior = table.successes.shape, table.prior
    total = draw_count(rng, log_prior)
    start, ranges = draw_pieces(rng, prior, [total]), table.scales.ranges
    # The first sweep centers the pieces and draws all coefficients.
    return Chain(
        counts=rng.multinomial(total, np.full(n_functions, 1 / n_functions)),
        pieces=start["pieces"],
        coefficients=0 * start["coefficients"],
        centers=0 * start["coefficients"],
        scales=start["scales"],
        fixed_coefficients=np.zeros((n_functions, len(table.scales.groups))),
        fixed_scales=table.scales.draw(rng),
        parts=np.zeros((n_functions, 1 + len(ranges), n_rows)),
        f=np.zeros((n_functions, n_rows)),
        doubts=np.full((n_functions, n_rows), 0.5),
        thresholds=np.full(n_functions, 1e-3),
        prior=PiecePrior(*(array.copy() for array in prior)),
    )
