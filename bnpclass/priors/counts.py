"""The options for the number of jumps or cells, and the capacity that they imply."""

import warnings
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import pymc as pm
from pymc.util import check_dist_not_registered
from pytensor.tensor import TensorVariable

from bnpclass.base.limits import MAX_COUNT, check_whole
from bnpclass.graph.counts import CountTable, check_count_dist, fresh_copy, support
from bnpclass.inputs.observations import Observations
from bnpclass.priors.prior import Prior


def count_option(prior: Prior) -> Any:
    """Return the prior on the count as it was given."""
    return getattr(prior, prior.family_class.count_name)


def given_capacity(prior: Prior) -> int | None:
    """Return the user's bound on the count, if there is one."""
    return getattr(prior, prior.family_class.capacity_option, None)


def check_count(prior: Prior) -> None:
    """Require a whole number or a discrete distribution, and a whole capacity."""
    count, family_class = count_option(prior), prior.family_class
    name, min_count = family_class.count_name, family_class.min_count
    if isinstance(count, Integral):
        check_whole(name, count, min_count)
    elif not isinstance(count, CountTable | None):
        check_count_dist(name, count)
        if count.owner.op.name == "geometric" and min_count == 0:
            warnings.warn(
                f"pm.Geometric starts at 1, which rules out {name} = 0, a flat curve. "
                "pm.NegativeBinomial.dist(n=1, p=p) is the geometric that starts at 0.",
                stacklevel=4,
            )
    if given_capacity(prior) is not None:
        check_whole(family_class.capacity_option, given_capacity(prior), 1)


@singledispatch
def default_count(prior: Prior) -> tuple[CountTable, TensorVariable]:
    """Return the geometric prior as a table and a `.dist()`. A prior may register another."""
    start = prior.family_class.min_count
    dist = pm.Geometric.dist(p=0.5) if start == 1 else pm.NegativeBinomial.dist(n=1, p=0.5)
    return CountTable.geometric(start), dist


def count_dist(prior: Prior) -> TensorVariable:
    """Return the prior on the count as a `.dist()` that a model may register."""
    count: Any = count_option(prior)
    if count is None:
        return default_count(prior)[1]
    if isinstance(count, CountTable):
        return count.dist()
    if isinstance(count, Integral):
        return pm.DiscreteUniform.dist(count, count)
    check_dist_not_registered(count)
    return fresh_copy(count)


def count_table(prior: Prior) -> CountTable:
    """Return the prior on the count as numbers."""
    count = count_option(prior)
    if count is None:
        return default_count(prior)[0]
    return count if isinstance(count, CountTable) else CountTable.from_dist(count_dist(prior))


def choose_capacity(prior: Prior, headroom: int) -> int:
    """Return the user's capacity, or the prior's reach plus what the data could add to it."""
    table, capacity = count_table(prior), given_capacity(prior)
    if capacity is None:
        if table.reach() > MAX_COUNT:
            raise ValueError(
                f"The prior on {prior.family_class.count_name} has mass past the limit of "
                f"{MAX_COUNT:,} or below zero. Use a narrower prior."
            )
        largest = np.flatnonzero(table.log_probabilities > -np.inf)[-1]
        capacity = max(int(min(table.reach() + headroom, largest, MAX_COUNT)), 1)
    support(prior.family_class, table.head(capacity + 1))
    return int(capacity)


def usual_headroom(observations: Observations) -> int:
    """Return how far past the prior's reach these data could push a count of jumps."""
    return int(min(3 * len(observations.x), 2 * observations.trials.sum() ** (1 / 3)))
