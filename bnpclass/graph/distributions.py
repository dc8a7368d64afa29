"""The two random variables that let PyMC's own calls treat a partition model correctly."""

from copy import copy
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BetaRV, BinomialRV

from bnpclass.graph.ops import BetaMarginal, Cells


class HeightsRV(BetaRV):
    """Marginalized heights: Beta going forward, nothing in logp, and drawn by our step."""

    _print_name = ("Heights", "\\operatorname{Heights}")


class PartitionBinomialRV(BinomialRV):
    """Outcomes whose probability comes from a `Probability` Op, with one logp for all rows."""

    _print_name = ("PartitionBinomial", "\\operatorname{PartitionBinomial}")


def mark(dist: TensorVariable, role: Any) -> TensorVariable:
    """Say what a fresh `.dist()` is to us, so that the right step claims it.

    The mark is on a copy of its Op, which transformed models keep. They drop a variable's tags.
    """
    dist.owner.op = copy(dist.owner.op)
    dist.owner.op.bnpclass_role = role
    return dist


def role_of(variable: TensorVariable) -> Any:
    """Return what `mark` said of a variable."""
    return getattr(variable.owner.op, "bnpclass_role", None)


def heights_dist(alpha: Any, beta: Any, size: int) -> TensorVariable:
    """Return unregistered marginalized heights."""
    return HeightsRV().make_node(*pm.Beta.dist(alpha, beta, size=size).owner.inputs).outputs[1]


def outcome_dist(trials: Any, f: TensorVariable) -> TensorVariable:
    """Return an unregistered outcome. It has no size, so it follows x through `pm.set_data`."""
    binomial = pm.Binomial.dist(whole_trials(trials), f)
    return PartitionBinomialRV().make_node(*binomial.owner.inputs).outputs[1]


def whole_trials(trials: Any) -> TensorVariable:
    """Return trials as integers. `pm.Data` turns a Python integer into a float."""
    trials = pt.as_tensor(trials)
    if trials.dtype.startswith("float"):
        check = CheckAndRaise(ValueError, "trials must be whole numbers, and none missing.")
        trials = check(trials, pt.all(pt.eq(trials, pt.floor(trials))))
    return trials.astype("int64")


@_logprob.register(HeightsRV)
def _heights_logp(op: HeightsRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    return pt.zeros_like(values[0])


@_support_point.register(HeightsRV)
def _heights_start(op: HeightsRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    # Far outside [0, 1]. Only our step brings them in, so heights that another step took
    # are recognized and refused, where they would otherwise predict a flat curve.
    return pt.full(rv.shape, -1e6, dtype=rv.dtype)


@_logprob.register(PartitionBinomialRV)
def _outcome_logp(
    op: PartitionBinomialRV, values: Any, rng: Any, size: Any, trials: Any, f: Any, **kwargs: Any
) -> TensorVariable:
    [successes] = values
    term = f.owner.op
    if not term.family.marginalized:
        return pm.logp(pm.Binomial.dist(n=trials, p=f), successes)
    x, alpha, beta, *partition, heights = f.owner.inputs
    cells = Cells(term.prior, term.family, term.observations, term.names)(x, *partition)
    return BetaMarginal()(cells, successes, trials, alpha, beta, heights)
