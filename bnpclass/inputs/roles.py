"""The parts that columns play in an adjusted fit: exposure, `by`, adjusters, offset and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column, counted, listing
from bnpclass.inputs.covariates import UNSEEN, Covariate, Covariates, learn_covariates
from bnpclass.inputs.labels import distinct_texts, in_order

ROLES = ("x", "by", "adjust", "offset", "groups")  # in the order of the columns
NEW_CLUSTER = UNSEEN
MAX_CURVES = 12
_FEW_LEVELS = 200  # up to here, a category with a row per level may be meant


@dataclass(frozen=True)
class Grouping(Covariate):
    """Labels of clusters. A new one is expected, and with a warning becomes `NEW_CLUSTER`."""

    is_coded: bool = True

    _unseen = "a new cluster, by the average over clusters"

    def write(self, values: pd.Series, out: np.ndarray, admits_unseen: bool = False) -> None:
        super().write(values, out, admits_unseen=True)


@dataclass(frozen=True, eq=False)
class Roles(Covariates):
    """The encoding of every column of an adjusted fit, the exposure first."""

    roles: tuple[str, ...] = ()  # one of `ROLES` for each column

    def playing(self, role: str) -> list[Covariate]:
        """Return the columns that have a role."""
        return [column for column, own in zip(self.columns, self.roles, strict=True) if own == role]

    def features(self, role: str) -> np.ndarray:
        """Return the indices of the encoded columns that have a role."""
        return np.flatnonzero(np.array(self.roles)[self.sources] == role)

    def features_of(self, column: Covariate) -> np.ndarray:
        """Return the indices of the encoded columns that one of the user's became."""
        return np.flatnonzero(self.sources == self.columns.index(column))

    @property
    def exposure(self) -> Covariates:
        """The encoding of the exposure alone."""
        return Covariates(self.columns[:1], self.is_named)

    @property
    def levels(self) -> tuple[str, ...]:
        """The labels of `by`, if there is one."""
        return tuple(label for column in self.playing("by") for label in column.categories)

    def check_complete(self, columns: Sequence[Column]) -> None:
        for name, role, column in zip(self.names, self.roles, columns, strict=True):
            if role != "adjust" and (n_missing := int(column.values.isna().sum())):
                remedy = "give them any new label" if role == "groups" else "fill them in"
                raise ValueError(
                    f"{name!r} has {counted(n_missing, 'missing value')}. Remove those rows, or "
                    f"{remedy}."
                )
        super().check_complete(columns)

    def matrix(self, columns: Sequence[Column]) -> np.ndarray:
        for name, role, column in zip(self.names, self.roles, columns, strict=True):
            if role != "adjust" and (n_missing := int(column.values.isna().sum())):
                raise ValueError(
                    f"{name!r} has {counted(n_missing, 'missing value')}, and only adjusters can "
                    + mention("be kept with those. Remove the rows, or use {missing='drop'}.")
                )
        return super().matrix(columns)

    def describe(self) -> str:
        """Say what was taken into account, as in "adjusted for age; in 60 clusters of ward"."""
        parts = [f"by {column.name}" for column in self.playing("by")]
        if adjusters := self.playing("adjust"):
            parts.append(f"adjusted for {', '.join(column.name for column in adjusters)}")
        parts += [f"with the offset {column.name}" for column in self.playing("offset")]
        parts += [f"in {len(c.categories):,} clusters of {c.name}" for c in self.playing("groups")]
        return "; ".join(parts)


def cast_roles(given: Mapping[str, Sequence[Column]], outputs: Sequence[Column]) -> list[str]:
    """Return the role of each column, given them in the order of `ROLES`."""
    if len(given["x"]) > 1:
        raise ValueError(
            f"An adjusted fit has one exposure, but x has {len(given['x'])} columns. "
            + mention("Keep one in x, and list the others in {adjust=}.")
        )
    for role in ("by", "offset"):
        if len(given.get(role, ())) > 1:
            remedy = "Join them into one label." if role == "by" else "Add them up."
            raise ValueError(mention("{" + role + "=} takes one column, not several. ") + remedy)
    seen = {column.name: "the outcome or its counts" for column in outputs if column.is_named}
    for role, columns in given.items():
        for column in columns:
            # A day or a dose may have both a trend and an intercept of its own.
            is_measured = column.values.dtype.kind in "iufmM"
            is_trend = role == "groups" and is_measured and seen.get(column.name) in ("x", "adjust")
            if column.name in seen and not is_trend:
                hint = (
                    " Each level of by has its own baseline."
                    if "by" in (role, seen[column.name])
                    else ""
                )
                raise ValueError(
                    f"{column.name!r} is given twice: as {seen[column.name]} and as {role}. "
                    f"A column can have one role.{hint}"
                )
            seen[column.name] = role
    return [role for role, columns in given.items() for _ in columns]


def learn_roles(
    columns: Sequence[Column], roles: Sequence[str], is_counts: bool
) -> tuple[Roles, np.ndarray]:
    """Freeze the encoding of complete columns, and return it with the encoded matrix."""
    learned = tuple(_learn(c, role, is_counts) for c, role in zip(columns, roles, strict=True))
    is_named = all(column.is_named for column in columns)
    encoding = Roles(learned, is_named, roles=tuple(roles))
    return encoding, encoding.matrix(columns)


def _learn(column: Column, role: str, is_counts: bool) -> Covariate:
    name, n_values = column.name, column.values.nunique()
    if n_values < 2 and role != "offset":
        consequence = {
            "x": "the data cannot show its effect",
            "groups": "there is one cluster. Leave it out of groups",
        }.get(role, f"it cannot explain anything. Leave it out of {role}")
        raise ValueError(f"{name!r} is the same in every row, so {consequence}.")
    if role == "groups":
        return Grouping(name, "category", distinct_texts(in_order(column.values)))
    if role == "by":
        if n_values > MAX_CURVES:
            raise ValueError(
                f"{name!r} has {n_values:,} values, and the limit is {MAX_CURVES} curves. "
                + mention("Cut it into a few levels for {by=}, or move it to {adjust=}.")
            )
        return Covariate(name, "category", distinct_texts(in_order(column.values)))
    is_ranked = role == "x" and n_values > 2 and getattr(column.values.dtype, "ordered", False)
    covariate = learn_covariates([column], keeps_order=is_ranked, may_code=True)[0].columns[0]
    if is_ranked:  # its codes are the places along which the curve runs
        return replace(covariate, is_coded=True)
    if role == "offset" and covariate.kind != "number":
        raise ValueError(
            f"The offset must be numbers on the scale of log odds, but {name!r} has values such "
            f"as {listing(column.values.iloc[:3])}."
        )
    n_levels, n_rows = len(covariate.categories), column.values.count()
    if n_levels > max(_FEW_LEVELS, 0.8 * n_rows) and not is_counts:
        raise ValueError(
            f"{name!r} has {n_levels:,} categories in {n_rows:,} rows, so it identifies rows and "
            + mention(
                "can show nothing. Leave it out, or give it in {groups=} if it labels clusters."
            )
        )
    return covariate
