"""Choosing what an adjusted fit needs beside plain adjusters and random intercepts."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
from scipy import sparse

from bnpclass.additive.adjusted import Adjusted
from bnpclass.additive.clusters import EXPOSURE, Cells, Means, cell_keys, level_codes
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.terms.levels import find_parents

# Free coefficients inflate a log odds ratio, in standard errors, by their number over the root of
# the events. Up to this ratio, that is about a third of a standard error for an odds ratio of 3.
_CROWDED, _LEAST_CROWD = 1.5, 8
_MAX_CELLS = 4
_LEAST_IN_CELL = 1.5  # trials, on average
# An exposure varies within clusters if so much of its variance does, or as much as so many rows'.
_LEAST_SHARE, _LEAST_ROWS = 0.05, 100
_NO_SHARE = 1e-6
_MAX_PROPENSITIES = 8


def with_pooling(recipe: Adjusted, data: Observations) -> Adjusted:
    """Shrink the adjusters' effects, if the events are too few to leave them free."""
    roles, adjusters, most = recipe.roles, recipe.adjusters, max(_most_free(data), _LEAST_CROWD)
    columns = {j: roles.columns[j] for j, role in enumerate(roles.roles) if role == "adjust"}
    sizes = {j: len(column.categories) for j, column in columns.items() if column.is_coded}
    n_slopes = len(adjusters.fixed_scales)
    n_slopes -= sum(bool(column.categories) and not column.is_coded for column in columns.values())
    pooled = []
    while sizes and n_slopes + sum(sizes.values()) > most:
        pooled.append(max(sizes, key=sizes.__getitem__))
        del sizes[pooled[-1]]
    adjusters = replace(adjusters, pooled=tuple(sorted(pooled)))
    if n_slopes > most:
        x, fixed = recipe.anchors, adjusters.fixed(recipe.anchors)
        exposure = recipe.varying_by_kind(x)[EXPOSURE]
        exposure = exposure[:, : 0 if exposure.shape[1] > _MAX_PROPENSITIES else None]
        slopes = _regress(np.hstack([fixed, x[:, roles.features("by")]]), exposure, recipe.masses)
        units = np.sqrt(_variances(exposure, recipe.masses)).clip(1e-12)
        # Smooth terms that are too slight to rule out would add up. Pieces can still bend.
        adjusters = replace(adjusters, propensities=slopes[: fixed.shape[1]] / units, smooth=False)
    return replace(recipe, adjusters=adjusters)


def with_cells(recipe: Adjusted, data: Observations) -> Adjusted:
    """Allow for labels that mean another cluster within each label of another column.

    Groupings that seem crossed may be nested, as classes that are numbered within each school. So
    may a grouping and a category of another role, if the exposure belongs to their cells.
    """
    roles, x, likelihood = recipe.roles, recipe.anchors, likelihood_of(data)
    groups = [j for j, role in enumerate(roles.roles) if role == "groups"]
    others = [j for j, c in enumerate(roles.columns) if j and c.categories and j not in groups]
    if not groups:
        return recipe
    # One count can show an effect of its own, but one yes or no cannot.
    is_count = likelihood.can_scatter and not likelihood.is_probability
    most_cells = data.unweighted().trials.sum() / (1 if is_count else _LEAST_IN_CELL)
    exposure = np.unique(x[:, roles.features("x")], axis=0, return_inverse=True)[1]
    known, found = [level_codes(roles, j, x) for j in groups], list[Cells]()
    for members in [*combinations(groups, 2), *product(others, groups), *combinations(groups, 3)]:
        keys, index = np.unique(cell_keys(roles, members, x), return_inverse=True)
        is_new = not any(_is_same(index, codes) for codes in known)
        if members[0] in others:
            own, grouping = (level_codes(roles, j, x) + 1 for j in members)
            is_new = is_new and not _is_same(index, own) and _holds(index, exposure)
            is_new = is_new and not any(_holds(codes, exposure) for codes in [grouping, *known])
        if is_new and keys[0] >= 0 and len(keys) <= most_cells and len(found) < _MAX_CELLS:
            known.append(index)
            found.append(Cells(members=members, keys=keys))
    return replace(recipe, cells=tuple(found))


def with_means(recipe: Adjusted, data: Observations) -> Adjusted:
    """Add the means in each grouping, and each pooled adjuster, in which the exposure varies."""
    x, masses = recipe.anchors, recipe.masses
    owners = [(k, False) for k in range(len(recipe.groupings))]
    owners += [(j, True) for j in recipe.adjusters.pooled]
    if not owners:
        return recipe
    blocks = recipe.varying_by_kind(x)
    kinds = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    columns, found = np.hstack(blocks), list[Means]()
    centered, variances = columns - masses @ columns, _variances(columns, masses)
    least = min(_LEAST_SHARE, _LEAST_ROWS / data.trials.sum())
    for owner, is_adjuster in owners:
        size = len((recipe.roles.columns if is_adjuster else recipe.groupings)[owner].categories)
        index = recipe.owner_codes(owner, is_adjuster, x) % (size + 1)
        members = sparse.csr_array((masses, (index, np.arange(len(x)))), (size + 1, len(x)))
        table = members @ centered / members.sum(axis=1).clip(1e-300)[:, None]
        within = _variances(centered - table[index], masses)
        own = kinds == EXPOSURE
        if within[own].sum() <= (_NO_SHARE if is_adjuster else least) * variances[own].sum():
            continue
        kept = np.flatnonzero(np.minimum(within, variances - within) > _NO_SHARE * variances)
        kept = kept[np.ptp(columns[:, kept], axis=0) > 0]
        table = table[:, kept] / np.sqrt(variances[kept] - within[kept])
        slopes = _regress(columns[:, kept], table[index], masses)
        residuals = table[index] - columns[:, kept] @ slopes[:-1] - slopes[-1]
        found.append(
            Means(
                owner=owner,
                is_adjuster=is_adjuster,
                kept=kept,
                kinds=kinds[kept],
                table=table,
                slopes=slopes,
                scatter=residuals.T * masses @ residuals,
                first=sum(len(one.kept) for one in found if one.is_adjuster == is_adjuster),
            )
        )
    return replace(recipe, means=tuple(found))


def _most_free(data: Observations) -> float:
    """Return how many coefficients the data can leave unshrunk."""
    likelihood, total = likelihood_of(data), data.trials.sum()
    if not likelihood.has_events:  # least squares inflates nothing, but needs rows to spare
        return total / 2
    events = data.successes.sum()
    if likelihood.name == "ordinal":
        events = total - np.bincount(data.outcomes, data.trials).max()
    elif likelihood.ratio_name == "odds_ratio":
        events = min(events, total - events)
    return _CROWDED * np.sqrt(events)


def _holds(clusters: np.ndarray, values: np.ndarray) -> bool:
    """Return whether each cluster has one value."""
    return find_parents(clusters, values) is not None


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    return _holds(first, second) and _holds(second, first)


def _variances(columns: np.ndarray, masses: np.ndarray) -> np.ndarray:
    return masses @ (columns - masses @ columns) ** 2


def _regress(columns: np.ndarray, targets: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return the least-squares slopes by column and target, and last the intercepts."""
    centers = masses @ columns
    weighted = (columns - centers).T * masses
    slopes = np.linalg.pinv(weighted @ (columns - centers), 1e-10, True) @ (weighted @ targets)
    return np.vstack([slopes, masses @ targets - centers @ slopes])
