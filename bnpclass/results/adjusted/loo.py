"""Cross-validation where what is left out has an effect of its own, which is integrated out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from arviz_stats import utils
from scipy import sparse
from scipy.special import logsumexp, roots_hermitenorm

from bnpclass.additive.family import rival_draws
from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.columns import listing
from bnpclass.likelihoods.likelihood import RIVAL, Target
from bnpclass.partitions.family import Draws, blocks
from bnpclass.results.adjusted.standardized import Standardized, require_adjusted
from bnpclass.results.extra import extra_of, extra_sd, with_own_effects
from bnpclass.results.loo import log_mean_exp, loo, loo_in_blocks
from bnpclass.results.views import Views
from bnpclass.terms.levels import find_parents

ROWS = "rows"
_N_NODES = 11
_N_NEWTON = 4
_NO_SD = 1e-6  # stands for zero, by which the quadrature cannot divide
Effects = Callable[[Draws], tuple[np.ndarray, np.ndarray]]  # by draw and unit, with their prior sd
_Result: Any = getattr(utils, "ELPDDataLOO", utils.ELPDData)  # ArviZ 1.3 split the class


class _Inner(NamedTuple):
    """Effects that lie within the units which are left out."""

    effects: Effects
    codes: np.ndarray  # each row's


@dataclass(kw_only=True, repr=False)
class ClusteredELPDData(_Result):
    """ArviZ's result, with what was left out: "rows", or the name of a grouping."""

    leave_out: str
    meaning: str

    def __str__(self) -> str:
        return f"{self.meaning}\n{super().__str__()}"


def cross_validate(views: Views, leave_out: str | None) -> Any:
    """Leave out rows, or the clusters of one grouping with their effects integrated out."""
    data = views.posterior.observations
    if data.sets is not None or data.design is not None:
        if leave_out not in (None, ROWS):
            raise ValueError(
                mention("With {matched=} or {survey=}, loo() cannot leave out the clusters of ")
                + mention("{groups=}. Leave out leave_out=.")
            )
        return loo(views.posterior)
    if leave_out in (None, ROWS) and not isinstance(views, Standardized):
        return _leave_out_rows(views.posterior)
    curves = require_adjusted(views, f"leave_out={leave_out!r} names clusters, so it")
    posterior, names = curves.posterior, [c.name for c in curves.recipe.groupings]
    if leave_out not in (None, ROWS, *names):
        raise ValueError(f"leave_out must be one of {listing([ROWS, *names])}, not {leave_out!r}.")
    clusters = [term.index(posterior.observations.x) for term in curves.recipe.clusters]
    if leave_out in names:
        k = names.index(leave_out)
        held = [j for j, own in enumerate(clusters) if find_parents(own, clusters[k]) is not None]
        held.remove(k)
        if len(held) + (_lone_effects(posterior) is not None) > 1:
            name = names[held[-1]]
            raise ValueError(
                f"Each cluster of {leave_out!r} holds whole clusters of {name!r} and others, whose "
                f"effects would give its outcomes away. Use leave_out={name!r}, or fit with "
                "fewer groupings."
            )
        inner = [_Inner(_effects(curves, j, clusters[j]), clusters[j]) for j in held]
        labels = list(curves.recipe.groupings[k].categories)
        units = xr.DataArray(np.zeros(len(labels)), {"cluster": labels}, name="y")
        result = _leave_out_clusters(curves, k, clusters[k], units, *inner)
        meaning = f"Leaves out one cluster of {leave_out} at a time: it scores new clusters."
        return ClusteredELPDData(**vars(result), leave_out=leave_out, meaning=meaning)
    singles = [k for k, index in enumerate(clusters) if index.max() + 1 == len(index)]
    if singles:  # a row's own effect would give its outcome away
        units = posterior.idata["observed_data"].to_dataset()[posterior.outcome_name]
        result = _leave_out_clusters(curves, singles[0], np.arange(units.size), units)
    else:
        result = _leave_out_rows(posterior)
    meaning = "Leaves out one row at a time."
    if shared := [name for k, name in enumerate(names) if k not in singles]:
        meaning = (
            "Leaves out one row at a time: it scores new rows of the same clusters. For new "
            f"clusters, use loo(leave_out={shared[0]!r})."
        )
    return ClusteredELPDData(**vars(result), leave_out=ROWS, meaning=meaning)


def _lone_effects(posterior: Posterior) -> Effects | None:
    """Return the extra effects that belong to one row alone. Shared ones are conditioned on."""
    if extra_of(posterior) is None or posterior.observations.weights is not None:
        return None
    codes = with_own_effects(posterior).observations.x[:, -1].astype(np.int64)
    is_alone = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] == 1)

    def own(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        sd = extra_sd(draws)[:, None] * is_alone
        return draws["extra_effects"][:, codes] * (sd > 0), np.maximum(sd, _NO_SD)

    return own if is_alone.any() else None


def _leave_out_rows(posterior: Posterior) -> Any:
    if (own := _lone_effects(posterior)) is None:
        return loo(with_own_effects(posterior))
    units = posterior.idata["observed_data"].to_dataset()[posterior.outcome_name]
    return _leave_out(posterior, np.arange(units.size), units, own)


def _leave_out_clusters(
    curves: Standardized,
    grouping: int,
    index: np.ndarray,
    units: xr.DataArray,
    inner: _Inner | None = None,
) -> Any:
    if lone := _lone_effects(curves.posterior):
        inner = _Inner(lone, np.arange(len(index)))
    return _leave_out(curves.posterior, index, units, _effects(curves, grouping, index), inner)


def _effects(curves: Standardized, grouping: int, index: np.ndarray) -> Effects:
    """Return a grouping's effects, in the order in which `index` numbers its clusters."""
    term, slots = curves.recipe.clusters[grouping], np.empty(index.max() + 1, dtype=np.int64)
    slots[index] = term.slots[term.index(curves.posterior.observations.x)]

    def own(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        return draws["cluster_effects"][:, slots], draws["cluster_sd"][:, [grouping]]

    return own


def _leave_out(
    posterior: Posterior,
    index: np.ndarray,
    units: xr.DataArray,
    own: Effects,
    inner: _Inner | None = None,
) -> Any:
    """`index` gives each row's place among `units`, which have the effects `own`."""
    family: Any = posterior.family
    data, x = posterior.observations, with_own_effects(posterior).observations.x
    members = _members(index)
    values, likelihood = np.zeros((posterior.n_draws, units.size)), posterior.likelihood
    causes = [data, *([likelihood.rival(data)] if likelihood.has_rival else [])]
    targets = [
        type(likelihood)(one.coding).targets(one, np.arange(len(index)))[0] for one in causes
    ]
    f, copies = (
        np.full(len(index), likelihood.units(data)[0]),
        1 if data.weights is None else data.weights,
    )
    for block in blocks(posterior.n_draws, 4 * len(index)):
        whole = {name: array[block] for name, array in posterior.draws.items()}
        for target, draws in zip(targets, (whole, rival_draws(whole)), strict=False):
            by_draw = [target] * len(whole["n_pieces"])
            if names := list(target.parameters):
                rows = zip(*(draws[name] for name in names), strict=True)
                by_draw = [target.at(dict(zip(names, row, strict=True))) for row in rows]
            effects, sd = own(draws)
            rest = family.predictors(draws, x)[:, :, 0] - effects[:, index]
            within = (_members(inner.codes), *inner.effects(draws)) if inner else None
            values[block] += _integrate(by_draw, members, rest, effects, sd, within)
            # A target leaves out each row's constant, which any one value of f reveals.
            values[block] -= (
                np.array([one.pointwise(f) for one in by_draw[: None if names else 1]]) @ members
            )
        at = f[None, :, None] if likelihood.variables else likelihood.mean(f[None, :, None])
        given = likelihood.given(whole | {RIVAL + "f": f[None]})
        values[block] += copies * given.log_densities(data.unweighted(), at) @ members
    parts = (values[:, block] for block in blocks(units.size, posterior.n_draws))
    return loo_in_blocks(posterior, ((part, log_mean_exp(part)) for part in parts), units)


def _members(index: np.ndarray) -> Any:
    """Return the matrix that sums over the members of each unit."""
    return sparse.csr_array((np.ones(len(index)), (np.arange(len(index)), index)))


def _integrate(
    targets: list[Target],
    members: Any,
    rest: np.ndarray,
    effects: np.ndarray,
    sd: np.ndarray,
    inner: tuple[Any, np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return each cluster's log likelihood by adaptive Gauss-Hermite, starting from its draw.

    `inner` gives the members, effects and sd of smaller units. Those effects are within `rest`, and
    are integrated out at each node.
    """
    small, own, own_sd = inner or (members, 0 * effects, np.zeros(1))
    rows, index = small.indices, np.empty(small.shape[1], np.int64)
    index[rows] = members.indices
    members, rest = _members(index), rest - own[:, rows]
    longest = 1.5 * targets[0].scale
    for _ in range(_N_NEWTON):
        f = np.ascontiguousarray(rest + (effects[:, index] + own)[:, rows])
        by_row = zip(
            *(one.derivatives(own) for one, own in zip(targets, f, strict=True)), strict=True
        )
        gradients, curvatures = (np.array(values) @ small for values in by_row)
        shrinkage = 1 / (1 + curvatures * own_sd**2)
        gradients, curvatures = (gradients + curvatures * own) * shrinkage, curvatures * shrinkage
        precisions = curvatures @ members + sd**-2
        step = ((gradients @ members - effects / sd**2) / precisions).clip(-longest, longest)
        effects, own = effects + step, own_sd**2 * (gradients - curvatures * step[:, index])
    terms = []
    for node, weight in zip(*roots_hermitenorm(_N_NODES), strict=True):
        at = effects + node / np.sqrt(precisions)
        f = np.ascontiguousarray(rest + at[:, index[rows]])
        if inner:
            start = own - own_sd**2 * curvatures * (at - effects)[:, index]
            logp = _integrate(targets, small, f, start, own_sd)
        else:
            logp = (
                np.array([one.pointwise(own) for one, own in zip(targets, f, strict=True)]) @ small
            )
        terms.append(logp @ members - 0.5 * (at / sd) ** 2 + 0.5 * node**2 + np.log(weight))
    return logsumexp(terms, axis=0) - np.log(sd * np.sqrt(2 * np.pi * precisions))
