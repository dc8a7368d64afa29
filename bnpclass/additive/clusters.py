"""What random intercepts alone would miss: labels that repeat, and the clusters' own means.

A random intercept assumes that a cluster's effect has nothing to do with its exposures. With the
cluster's mean exposure as one more adjuster, the effect is that within clusters (Mundlak, 1978).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bnpclass.base.records import Record
from bnpclass.inputs.roles import NEW_CLUSTER, Grouping, Roles
from bnpclass.terms.linear import Linear
from bnpclass.terms.term import Choice, Draws, LearnedScale

Columns = Callable[[np.ndarray], np.ndarray]


class _Prior(NamedTuple):
    presence: float
    scales: tuple[float, float]  # per standard deviation of a mean


# For the means of the exposure, of its curvature and its products with `by`, and of the adjusters.
# Less presence would narrow intervals further, but would cover less under slight confounding.
_PRIORS = _Prior(0.65, (0.25, 2.0)), _Prior(0.3, (0.1, 1.0)), _Prior(0.5, (0.05, 1.0))
EXPOSURE = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Cells(Record):
    """A grouping by the labels of several columns together, such as class 1 of each school."""

    members: tuple[int, ...]  # among the columns of the roles
    keys: np.ndarray  # of the cells that occur, in order

    def codes(self, roles: Roles, x: np.ndarray) -> np.ndarray:
        keys = cell_keys(roles, self.members, x)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, NEW_CLUSTER)

    def grouping(self, roles: Roles) -> Grouping:
        columns = [roles.columns[j] for j in self.members]
        codes = np.unravel_index(self.keys, [len(column.categories) for column in columns])
        labels = (np.array(c.categories, object)[k] for c, k in zip(columns, codes, strict=True))
        name = ":".join(column.name for column in columns)
        return Grouping(name, "category", tuple(map(":".join, zip(*labels, strict=True))))


def level_codes(roles: Roles, index: int, x: np.ndarray) -> np.ndarray:
    """Return the levels of one of the roles' categories, with -1 for the missing and the unseen."""
    codes = roles.columns[index].codes(x[:, roles.sources == index])
    return np.nan_to_num(codes, nan=NEW_CLUSTER).astype(np.int64)


def cell_keys(roles: Roles, members: tuple[int, ...], x: np.ndarray) -> np.ndarray:
    """Return a number for each row's labels together, or -1 if one of them is unknown."""
    codes = np.array([level_codes(roles, j, x) for j in members])
    sizes = [len(roles.columns[j].categories) for j in members]
    keys = np.ravel_multi_index(tuple(codes), sizes, mode="clip")
    return np.where((codes < 0).any(axis=0), NEW_CLUSTER, keys)


@dataclass(frozen=True, kw_only=True, eq=False)
class Means(Record):
    """The means of some columns in each cluster of one grouping, or each level of one adjuster.

    They are looked up by label, so changing a row's exposure leaves them as they are. A new
    cluster's means are unknown, and its row is all the evidence there is about them.
    """

    owner: int  # among the recipe's groupings or, if `is_adjuster`, the columns of the roles
    is_adjuster: bool
    kept: np.ndarray  # which of the recipe's `varying` columns
    kinds: np.ndarray  # each one's index into the priors
    table: np.ndarray  # standardized, by cluster. The last row is for rows without a label.
    slopes: np.ndarray  # of the means on a row's own columns, and last their intercepts
    scatter: np.ndarray  # the covariance of the means about that regression
    first: int  # slot in its variable

    @property
    def variable(self) -> str:
        return "level_mean_slopes" if self.is_adjuster else "mean_slopes"

    def terms(self, codes: Columns, varying: Columns) -> list[Linear]:
        """Return a term for each kind of column. An adjuster was asked for, so it always counts."""
        terms = []
        for kind in np.unique(self.kinds):
            (presence, scales), own = _PRIORS[kind], np.flatnonzero(self.kinds == kind)
            is_sure = self.is_adjuster and kind == EXPOSURE
            choice = None if is_sure else Choice("has_means", np.array([1 - presence, presence]))
            terms.append(
                Linear(
                    columns=partial(self._columns, codes, varying, own),
                    slots=self.first + own,
                    learned=LearnedScale("mean_scales", *scales),
                    choice=choice,
                    factors=np.c_[[0.0, 1.0]],
                    variable=self.variable,
                )
            )
        return terms

    def coefficients(self, draws: Draws) -> np.ndarray:
        """Return them by draw and column."""
        if not len(self.kept):
            return np.empty((len(draws["n_pieces"]), 0))
        return draws[self.variable][:, self.first : self.first + len(self.kept)]

    def variance(self, draws: Draws, is_new: bool) -> np.ndarray:
        """Return the variance of their part of f: over all clusters, or given one new row."""
        table, slopes = self.table[:-1] - self.table[:-1].mean(axis=0), self.coefficients(draws)
        covariance = self.scatter if is_new else table.T @ table / len(table)
        return np.maximum((slopes @ covariance * slopes).sum(axis=1), 0)

    def _columns(
        self, codes: Columns, varying: Columns, own: np.ndarray, x: np.ndarray
    ) -> np.ndarray:
        index = codes(x)
        columns = self.table[:, own][index]
        if not self.is_adjuster and (is_new := index < 0).any():
            slopes = self.slopes[:, own]
            columns[is_new] = varying(x[is_new])[:, self.kept] @ slopes[:-1] + slopes[-1]
        return columns
