"""The piecewise prior."""

import sys
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable

from bnpclass.additive.donors import Donors
from bnpclass.additive.family import AdditiveFamily, merge_rows
from bnpclass.additive.line import SHAPES, Line, find_anchors
from bnpclass.additive.table import Table
from bnpclass.base.limits import check_whole
from bnpclass.base.messages import mention
from bnpclass.graph.variables import term_variables
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.inputs.typical import typical_point
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.axis import Axis, rounding_error
from bnpclass.partitions.family import cutoff_gaps
from bnpclass.priors.adjusted import freeze_adjusted
from bnpclass.priors.alternatives import alternatives
from bnpclass.priors.automatic_axis import control_gap
from bnpclass.priors.counts import check_count, choose_capacity, count_dist, usual_headroom
from bnpclass.priors.extra import find_extra
from bnpclass.priors.line import LineOptions, check_line, freeze_axis
from bnpclass.priors.prior import Prior
from bnpclass.priors.tables import freeze_table, is_table, settled
from bnpclass.priors.term import TermPrior
from bnpclass.terms.columns import typical_change

MAX_ORDER = 3
_MAX_CUTOFFS = 20
_MAX_HEADROOM = 60


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Piecewise(LineOptions, TermPrior):
    r"""A straight line, a smooth curve, and a random number of jumps, ramps and kinks.

    .. math:: f(x) = b u + s(u) + \sum_{k=1}^M c_k S_k(u)

    Here u is x on the prior's axis, and s is a smooth term that may be absent. Each piece
    :math:`S_k` has a uniform location. It is a jump from 0 to 1, a smooth ramp that does the same
    over a random width, or a kink, which is a change of slope. In `fit`, the log odds of an event
    are an intercept plus f. Without s and with M = 0, that is logistic regression.
    docs/piecewise.md gives the priors.

    On a table, which has several covariates, missing values or several classes, each covariate has
    a slope and a piece is a product of up to three such factors. See docs/tables.md.

    Parameters
    ----------
    n_pieces : int or unnamed discrete distribution, optional
        The prior on M, such as ``pm.Poisson.dist(3)``. By default P(M = m) is 2^-(m + 1).
        On a table it is negative binomial, with a mean of 22.
    shapes : str or sequence of str, default ("jump", "ramp", "kink")
        The shapes that a piece may take. Their shares are learned.
    trend : bool, default True
        Whether f has the straight line and the smooth term. Without them, and with jumps alone, f
        is a step function.
    smooth : bool, default True
        Whether the curve, and each numeric adjuster, has a smooth term that competes with pieces.
    max_order : {1, 2, 3}, default 3
        With several covariates, the most that one piece multiplies together. With 1, f is additive.
    sigma : float, default 1
        The size of a sizeable change in f. The default suits the logit and log links. For a term
        under an identity link, give the outcome's standard deviation. `fit` multiplies by that
        itself.
    cutoffs : value or sequence of values of x, optional
        Known places at which f has a jump and a kink, as in a regression discontinuity design.
    cutoff_side : {"above", "below"}, default "above"
        The side to which a value exactly at a cutoff belongs: "above" suits a rule such as "60 or
        older", and "below" one such as "over 60".
    domain
        As for `StepFunction`.
    scale : {"auto", "linear", "log", "rank"}, default "auto"
        The axis, on which the line is straight. "auto" takes x itself unless it is skewed. It then
        takes an arcsinh, such as a logarithm, and the line may be straight in either.
    max_pieces : int, optional
        The most pieces that a draw can hold.

    Examples
    --------
    >>> fit = bnp.fit("dose", "cured", data=frame)
    >>> fit.thresholds()
    """

    n_pieces: Any = None
    shapes: Any = tuple(SHAPES)
    trend: bool = True
    max_order: int = MAX_ORDER
    sigma: float = 1.0
    cutoffs: Any = None
    scale: str = "auto"
    max_pieces: int | None = None
    smooth: bool = True
    cutoff_side: str = "above"

    family_class = AdditiveFamily

    def __post_init__(self) -> None:
        check_count(self)
        check_line(self, self.scale, ("auto",))
        check_whole("max_order", self.max_order, 1)
        if self.max_order > MAX_ORDER:
            raise ValueError(f"max_order must be 1, 2 or 3, not {self.max_order}.")
        for name in ("trend", "smooth"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}.")
        if not (isinstance(self.sigma, Real) and 1e-100 < self.sigma < 1e100):
            raise ValueError(f"sigma must be a positive number, not {self.sigma!r}.")
        if self.cutoff_side not in ("above", "below"):
            raise ValueError(f"cutoff_side must be 'above' or 'below', not {self.cutoff_side!r}.")
        object.__setattr__(self, "shapes", _read_shapes(self.shapes))
        if self.cutoffs is not None:
            object.__setattr__(self, "cutoffs", _read_cutoffs(self.cutoffs, self.scale))

    @classmethod
    def upgraded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"smooth": False} | fields

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(self.upgraded(state))

    def freeze(self, observations: Observations) -> AdditiveFamily:
        recipe: Any
        center, unit = (likelihood := likelihood_of(observations)).units(observations)
        prior = self if unit == 1 else replace(self, sigma=self.sigma * unit)
        if isinstance(roles := observations.covariates, Roles):
            capacity, recipe = freeze_adjusted(prior, observations, roles, freeze_line)
            recipe = replace(recipe, sigma=unit)
        else:
            freeze = freeze_table if is_table(observations) else freeze_line
            capacity, recipe = freeze(prior, observations)
        cells = [one.codes(roles, observations.x) for one in getattr(recipe, "cells", ())]
        extra = find_extra(observations, cells, has_exposure=not isinstance(recipe, Table))
        recipe = replace(recipe, extra=extra)
        if roles.keeps_missing and not isinstance(recipe, Line):
            x, index = merge_rows(recipe.anchors)  # so that the order of the rows plays no part
            donors = Donors.learn(x, np.bincount(index, recipe.masses), roles.sources)
            recipe = replace(recipe, donors=donors)
        return AdditiveFamily(
            capacity=capacity,
            recipe=replace(recipe, center=center),
            likelihood_name=likelihood.name,
            coding=observations.coding,
            reference=typical_point(observations) if likelihood.is_relative else None,
        )

    freeze_term = freeze

    def declare(self, family: Any) -> dict[str, TensorVariable]:
        return term_variables(family, count_dist(settled(self, family)))


def freeze_line(prior: Piecewise, data: Observations) -> tuple[int, Line]:
    """Return the capacity and the recipe for one covariate. A user's term has no intercept."""
    axis = freeze_axis(prior, data, prior.scale)
    cutoffs, is_centered = freeze_cutoffs(prior, data, axis), not likelihood_of(data).has_outcome
    if is_centered:
        values, masses = np.unique(data.x[:, 0], return_counts=True)
        anchors = values[:, None]
    else:
        starts = tuple(cutoff_gaps(cutoffs, prior.cutoff_side)[:, 1])
        anchors, masses = find_anchors(axis, starts, data.x, data.trials)
    return choose_capacity(prior, min(usual_headroom(data), _MAX_HEADROOM)), Line(
        axis=axis,
        shapes=prior.shapes,
        trend=bool(prior.trend),
        sigma=float(prior.sigma),
        cutoffs=cutoffs,
        cutoff_side=prior.cutoff_side,
        width_range=width_range(data.trials.sum()),
        anchors=anchors,
        masses=masses / masses.sum(),
        is_centered=is_centered,
        smooth=bool(prior.smooth and prior.trend and len(anchors) > 2),
        raw=_raw_line(axis, anchors[:, 0], masses) if axis.bend and prior.trend else (),
        extends=axis.log_from is None and axis.ranks is None and axis.lower < axis.upper,
        control_gap=control_gap(data) if prior.scale == "auto" and "jump" in prior.shapes else 0.0,
    )


def _raw_line(axis: Axis, values: np.ndarray, masses: np.ndarray) -> tuple[float, ...]:
    """Return `Line.raw`. The line reads a wild value as the nearest of the others."""
    first, last = axis.tame or (axis.lower, axis.upper)
    limits = (
        first if axis.lower < first else -sys.float_info.max,
        last if last < axis.upper else sys.float_info.max,
    )
    values = values.clip(*limits)
    return (
        float(np.average(values, weights=masses)),
        12**0.5 * typical_change(values, masses),
        *limits,
    )


def width_range(n_trials: float) -> tuple[float, float]:
    """Return the ramps' widths, from about the narrowest that so many trials tell from a jump."""
    return float(np.clip(np.sqrt(30 / max(n_trials, 1)), 0.01, 0.1)), 2.0


def freeze_cutoffs(prior: Piecewise, data: Observations, axis: Axis) -> tuple[float, ...]:
    """Return the cutoffs encoded and in order, each with data on both sides."""
    if not prior.cutoffs:
        return ()
    covariates, observed = data.covariates, data.x[data.trials > 0, 0]
    cutoffs = np.unique(covariates.encode(list(prior.cutoffs))[:, 0])
    ends = [observed.min(), observed.max()] if len(observed) else [axis.lower, axis.upper]
    before, after = cutoff_gaps(tuple(cutoffs), prior.cutoff_side).T
    if len(outside := cutoffs[(before < ends[0]) | (after > ends[1])]):
        cutoff, first, last = covariates.format([outside[0], *ends])
        raise ValueError(
            f"The cutoff {cutoff} needs data on both sides, but {covariates.names[0]!r} runs from "
            f"{first} to {last}. Give it in the units of x."
        )
    if covariates.is_date:
        return tuple(cutoffs.tolist())
    # A row meant to be at a cutoff stays on its side, even if rounding left it just across.
    sign = 1 if prior.cutoff_side == "above" else -1
    x, margins = sign * data.x[:, 0], rounding_error(cutoffs, 1e-3 * (ends[1] - ends[0]))
    return tuple(
        sign * float(x[x >= cutoff - margin].min(initial=cutoff))
        for cutoff, margin in zip(sign * cutoffs, margins, strict=True)
    )


def _read_shapes(shapes: Any) -> tuple[str, ...]:
    names = list(shapes) if np.iterable(shapes) and not isinstance(shapes, str) else [shapes]
    if not names or not all(isinstance(name, str) and name in SHAPES for name in names):
        raise ValueError(f"shapes must be some of 'jump', 'ramp' and 'kink', not {shapes!r}.")
    return tuple(name for name in SHAPES if name in names)


def _read_cutoffs(cutoffs: Any, scale: str) -> tuple:
    values = tuple(cutoffs) if np.ndim(cutoffs) else (cutoffs,)
    if np.ndim(cutoffs) > 1 or len(values) > _MAX_CUTOFFS:
        raise ValueError(f"cutoffs must be a value of x, or a list of at most {_MAX_CUTOFFS}.")
    if values and scale == "rank":
        raise ValueError(
            mention(
                "cutoffs need a curve that is continuous in x on each side, which one on ranks is "
                "not. Use {scale='linear'}."
            )
        )
    return tuple(float(value) if isinstance(value, Real) else value for value in values)


@alternatives.register
def _alternatives(prior: Piecewise) -> dict[str, Prior]:
    counts_only: Any = replace(prior, cutoffs=None)
    priors: dict[str, Any] = alternatives.dispatch(object)(counts_only)
    kept = {
        label: replace(other, cutoffs=prior.cutoffs)
        for label, other in priors.items()
        if not (prior.cutoffs and other.scale == "rank")
    }
    return kept | {"sigma: doubled": replace(prior, sigma=2 * prior.sigma)}
