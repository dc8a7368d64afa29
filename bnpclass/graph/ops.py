"""PyTensor Ops: the Beta-marginalized likelihood, and a family's own functions as graph nodes."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch import basic as numba_dispatch

from bnpclass.base.compiling import kernel, source_digest
from bnpclass.base.kernels import log_gamma, total_log_marginal
from bnpclass.base.records import Record
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Family


@kernel
def count_by_cell(
    cells: np.ndarray, successes: np.ndarray, trials: np.ndarray, n_cells: int
) -> np.ndarray:
    """Return a row of successes and a row of failures. A single `trials` value serves all rows."""
    if len(successes) != len(cells) or (len(trials) != 1 and len(trials) != len(cells)):
        raise ValueError("x, y and trials differ in length. Set them together in pm.set_data.")
    for cell in cells:  # a dyadic depth that no draw reaches has more cells than heights
        n_cells = max(n_cells, cell + 1)
    counts = np.zeros((2, n_cells))
    for row in range(len(cells)):
        counts[0, cells[row]] += successes[row]
        counts[1, cells[row]] += trials[row if len(trials) > 1 else 0] - successes[row]
    return counts


@kernel
def log_binomial_coefficients(successes: np.ndarray, trials: np.ndarray) -> float:
    total = 0.0
    for row in range(len(successes)):
        ones, n = successes[row], trials[row if len(trials) > 1 else 0]
        if ones < 0 or ones > n:
            return -np.inf
        if 0 < ones < n:
            total += log_gamma(n + 1.0) - log_gamma(ones + 1.0) - log_gamma(n - ones + 1.0)
    return total


@kernel
def beta_marginal(
    cells: np.ndarray,
    successes: np.ndarray,
    trials: np.ndarray,
    alpha: float,
    beta: float,
    n_cells: int,
) -> float:
    counts = count_by_cell(cells, successes, trials, n_cells)
    constant = log_binomial_coefficients(successes, trials)
    if not (alpha > 0 and beta > 0 and constant > -np.inf):
        return -np.inf
    return constant + total_log_marginal(counts, alpha, beta)


class BetaMarginal(Op):
    r"""The log probability of all outcomes given their cells, with the heights integrated out.

    .. math:: \sum_i \log \binom{n_i}{y_i}
              + \sum_c \log \frac{B(\alpha + s_c, \beta + t_c)}{B(\alpha, \beta)}

    Only the length of `heights` is read. PyMC requires logp to be connected to them.
    """

    __props__ = ()

    def make_node(
        self, cells: Any, successes: Any, trials: Any, alpha: Any, beta: Any, heights: Any
    ) -> Apply:
        integers = [pt.atleast_1d(pt.cast(value, "int64")) for value in (cells, successes, trials)]
        reals = [pt.cast(value, "float64") for value in (alpha, beta, heights)]
        return Apply(self, [*integers, *reals], [pt.dscalar()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        cells, successes, trials, alpha, beta, heights = inputs
        value = beta_marginal(cells, successes, trials, float(alpha), float(beta), len(heights))
        outputs[0][0] = np.asarray(value)

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        cells, successes, trials, alpha, beta, _ = inputs
        empty = pt.zeros((pt.max(pt.concatenate([cells, [0]])) + 1,))
        ones, totals = empty[cells].inc(successes), empty[cells].inc(trials)
        shared = pt.psi(alpha + beta) - pt.psi(alpha + beta + totals)
        d_alpha = pt.sum(pt.psi(alpha + ones) - pt.psi(alpha) + shared)
        d_beta = pt.sum(pt.psi(beta + totals - ones) - pt.psi(beta) + shared)
        gradients = [grad_undefined(self, index, value) for index, value in enumerate(inputs)]
        gradients[3:5] = cotangents[0] * d_alpha, cotangents[0] * d_beta
        return gradients

    L_op = pullback  # its name in PyTensor 2


@numba_dispatch.register_funcify_default_op_cache_key(BetaMarginal)
def _numba_beta_marginal(op: BetaMarginal, node: Apply, **kwargs: Any) -> tuple[Callable, int]:
    @numba_dispatch.numba_njit(fastmath=False)
    def adapter(
        cells: Any, successes: Any, trials: Any, alpha: Any, beta: Any, heights: Any
    ) -> Any:
        value = beta_marginal(cells, successes, trials, alpha.item(), beta.item(), len(heights))
        return np.asarray(value)

    return adapter, int(source_digest(__name__), 16)  # PyTensor's cache cannot see the kernels


class NumpyOp(Op):
    """Runs our own NumPy code, and has no gradient."""

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        return [grad_undefined(self, index, value) for index, value in enumerate(inputs)]

    L_op = pullback


class Remembering(NumpyOp):
    """Keeps its last result. NUTS asks for it at every leapfrog step, with the same inputs."""

    last: tuple[list[bytes], np.ndarray] | None = None

    def compute(self, *inputs: np.ndarray) -> Any:
        raise NotImplementedError

    def recall(self, *inputs: np.ndarray) -> np.ndarray:
        """Return the result, which the caller must not change."""
        key, last = [value.tobytes() for value in inputs], self.last
        if last is None or key != last[0]:
            self.last = last = key, np.asarray(self.compute(*inputs), dtype=float)
        return last[1]

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        outputs[0][0] = self.recall(*inputs).copy()


class Call(Remembering):
    """Calls a function whose result is a float array of a known shape."""

    def __init__(self, function: Callable[..., Any], shape: tuple[int, ...]) -> None:
        self.function, self.shape = function, shape

    def make_node(self, *inputs: Any) -> Apply:
        result = pt.tensor(dtype="float64", shape=self.shape)
        return Apply(self, [pt.as_tensor(value) for value in inputs], [result])

    def compute(self, *inputs: np.ndarray) -> Any:
        return self.function(*inputs)


class FamilyOp(NumpyOp):
    """Calls a family's NumPy code on `x` and named values, and gives one result per row.

    It holds what its term was built from, which so survives `pm.do` and pickling.
    """

    dtype: str

    def __init__(
        self,
        prior: Record,
        family: Family,
        observations: Observations,
        names: tuple[str, ...],
        earlier: frozenset[str] = frozenset(),
    ) -> None:
        self.prior, self.family, self.observations = prior, family, observations
        self.names = names  # of the term's variables, unprefixed: the count first, `heights` last
        self.earlier = earlier  # the variables defined before the term; `pm.do` reorders them

    @property
    def outputs(self) -> tuple[int, ...]:
        """The shape of the result for one row."""
        return ()

    def make_node(self, *inputs: Any) -> Apply:
        result = pt.tensor(dtype=self.dtype, shape=(None, *self.outputs))
        return Apply(self, [pt.as_tensor(value) for value in inputs], [result])

    def infer_shape(self, *arguments: Any) -> list[tuple[Any, ...]]:
        x_shape = arguments[-1][0]  # the shapes come last in PyTensor 2 and 3
        return [(x_shape[0], *self.outputs)]

    def held_count(self, count: Any) -> np.ndarray:
        """Cut a count that the prior drew to what the padded variables hold."""
        family = self.family
        if np.max(count) > family.capacity and family.can_grow:
            warnings.warn(
                f"Some draws of {family.count_name} pass the capacity of {family.capacity} and "
                f"were cut to it. Raise {family.capacity_option} to keep them whole.",
                stacklevel=1,
            )
        return np.clip(count, family.min_count, family.capacity).astype(np.int64)

    def matrix(self, x: np.ndarray) -> np.ndarray:
        """Return `x` with a row per point, after the checks that `pm.set_data` skips."""
        x = np.asarray(x if x.ndim == 2 else x[:, None], dtype=float)
        width = self.observations.x.shape[1]
        if x.shape[1] != width:
            raise ValueError(f"x has {x.shape[1]} columns, but the model was built on {width}.")
        # Where the training rows had missing values, the family is one that reads them.
        if np.isinf(x).any() or (np.isnan(x).any() and not np.isnan(self.observations.x).any()):
            raise ValueError("x has missing or infinite values. Remove those rows.")
        return np.ascontiguousarray(x)


class Cells(FamilyOp):
    """Each row's cell, from `x` and the term's variables other than `heights`."""

    dtype = "int64"

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        family = self.family
        state = dict(zip(self.names[:-1], inputs[1:], strict=True))
        state[family.count_name] = np.clip(inputs[1], family.min_count, family.capacity)
        outputs[0][0] = family.cells(state, self.matrix(inputs[0])).astype(np.int64, copy=False)


class Probability(FamilyOp):
    """f at each row, from `x`, alpha, beta and the term's variables."""

    dtype = "float64"

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        family, names = self.family, ("alpha", "beta", *self.names)
        draws = {name: np.array([value]) for name, value in zip(names, inputs[1:], strict=True)}
        if family.marginalized and not ((draws["heights"] >= 0) & (draws["heights"] <= 1)).all():
            raise ValueError(FOREIGN_HEIGHTS)
        draws[family.count_name] = self.held_count(draws[family.count_name])
        outputs[0][0] = family.evaluate(draws, self.matrix(inputs[0]))[0].astype(float, copy=False)


FOREIGN_HEIGHTS = (
    "These heights were not drawn by BirthDeathMove, so they know nothing of the data and cannot "
    "predict. Sample again with plain pm.sample(), or with step=bnpclass.BirthDeathMove()."
)


@numba_dispatch.numba_funcify.register(NumpyOp)
def _numba_numpy_op(op: NumpyOp, node: Apply, **kwargs: Any) -> Callable:
    # Object mode is intended: a family may call the user's own metric, and its work is vectorized.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Numba will use object mode")
        return numba_dispatch.generate_fallback_impl(op, node)
