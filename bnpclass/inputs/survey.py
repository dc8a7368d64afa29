"""Sampling weights, strata and primary sampling units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import Column, counted, listing
from bnpclass.inputs.labels import distinct_texts
from bnpclass.inputs.outcomes import real_numbers

DESIGN_COLUMNS = ("survey_weights", "strata", "psu")


@dataclass(frozen=True, eq=False)
class Survey:
    r"""How rows were sampled. Each argument is a column, or the name of one in `data`.

    A fit weights each row's log likelihood. Its intervals rest on how the scores vary between the
    primary sampling units (PSUs) of each stratum, which are taken as drawn with replacement:

    .. math:: V = \sum_h \frac{n_h}{n_h - 1} \sum_k (s_{hk} - \bar s_h)(s_{hk} - \bar s_h)^T

    Parameters
    ----------
    weights : array_like, float or str
        Inverse probabilities of sampling, or of treatment, in any unit. A row of weight zero is
        left out, but its PSU still counts, so that is the way to study a subpopulation.
    strata : array_like or str, optional
    psu : array_like or str, optional
        Labels of the PSUs, which may repeat between strata. By default each row is one.

    Examples
    --------
    >>> design = bnp.Survey("weight", strata="stratum", psu="psu")
    >>> fit = bnp.fit("bmi", "diabetes", survey=design, data=frame)
    """

    weights: Any
    strata: Any = None
    psu: Any = None


def design_columns(survey: Any) -> dict[str, Any]:
    """Return the parts of a `Survey`, or of weights alone, by the names in `DESIGN_COLUMNS`."""
    if survey is None:
        return {}
    survey = survey if isinstance(survey, Survey) else Survey(survey)
    parts = 1 if survey.weights is None else survey.weights, survey.strata, survey.psu
    return {
        name: part for name, part in zip(DESIGN_COLUMNS, parts, strict=True) if part is not None
    }


@dataclass(frozen=True, eq=False)
class SurveyDesign(Record):
    """The PSUs of the whole sample, with those whose rows were all left out."""

    strata: np.ndarray  # each PSU's
    has_psus: bool  # if not, each outcome is one

    def describe(self, psus: np.ndarray, size: float) -> str:
        """Say how some rows were sampled, given their effective number."""
        n_strata, text = len(np.unique(self.strata[psus])), "with sampling weights"
        text += f", in {len(np.unique(psus)):,} PSUs" * self.has_psus
        text += f", in {n_strata:,} strata" * (n_strata > 1)
        return f"{text} (effective size {size:,.0f})"


def read_design(columns: Mapping[str, Column]) -> tuple[np.ndarray, np.ndarray, SurveyDesign]:
    """Return each row's weight and PSU, and the design. Rows with missing values mean nothing."""
    given = columns["survey_weights"]
    is_known = given.values.notna().to_numpy()
    weights, known = np.ones(len(is_known)), Column(given.name, given.values[is_known])
    weights[is_known] = real_numbers(known, mention("{survey=}"))
    if (weights < 0).any():
        raise ValueError(
            f"{given.name!r} is below zero in {counted(int((weights < 0).sum()), 'row')}, as at "
            f"{weights.min():g}, but a sampling weight cannot be. Correct those rows, or give them "
            "a weight of zero."
        )
    if len(weights) and not weights.any():
        raise ValueError(f"{given.name!r} is zero in every row, so there is nothing to fit.")
    rows, labels = np.arange(len(weights)), pd.Index([""])
    strata, units = 0 * rows, pd.factorize(columns["psu"].values)[0] if "psu" in columns else rows
    if "strata" in columns:
        strata, labels = pd.factorize(columns["strata"].values)
    is_placed, psus = (strata >= 0) & (units >= 0), 0 * rows
    psus[is_placed], keys = pd.factorize((strata * len(rows) + units)[is_placed])
    design = SurveyDesign(keys // max(len(rows), 1), "psu" in columns)
    if len(lonely := labels[np.bincount(design.strata, minlength=len(labels)) == 1]):
        unit, where, remedy = "PSU" if design.has_psus else "row", "The sample has", "Check it."
        if "strata" in columns:
            where = f"In {columns['strata'].name!r}, each of {listing(distinct_texts(lonely))} has"
            remedy = "Merge each such stratum with a similar one."
        raise ValueError(
            f"{where} only one {unit}, which cannot show the sampling error. {remedy} To study a "
            "subpopulation, keep all rows, and give the others a weight of zero."
        )
    return weights, psus, design
