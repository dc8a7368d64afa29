"""The Student-t prior of a table's fixed coefficients, whose scales are learned by group."""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel


class Scales(NamedTuple):
    groups: np.ndarray  # from `Design.groups`
    ranges: np.ndarray  # a group's scale is log-uniform between the two numbers in its row
    intercept: float  # its scale is fixed
    degrees: float  # of freedom

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the groups' scales from their prior."""
        return np.exp(rng.uniform(*np.log(self.ranges).T))

    def by_coefficient(self, scales: np.ndarray) -> np.ndarray:
        return np.append(scales, self.intercept)[self.groups]


@kernel
def draw_precisions(
    rng: np.random.Generator, prior: Scales, coefficients: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Draw the precisions that make the coefficients Normal, given the coefficients."""
    precisions = np.empty(len(coefficients))
    for j, group in enumerate(prior.groups):
        scale = scales[group] if group >= 0 else prior.intercept
        spread = prior.degrees * scale**2 + coefficients[j] ** 2
        precisions[j] = 2.0 * rng.standard_gamma((prior.degrees + 1.0) / 2.0) / spread
    return precisions


@kernel
def draw_fixed_scales(
    rng: np.random.Generator, prior: Scales, coefficients: np.ndarray, scales: np.ndarray
) -> None:
    """Update the scales in place, given coefficients with a row per function.

    Given the precisions, a squared scale is a Gamma draw, which is kept if it is within range.
    """
    counts, totals = np.zeros(len(scales)), np.zeros(len(scales))
    for row in coefficients:
        precisions = draw_precisions(rng, prior, row, scales)
        for j, group in enumerate(prior.groups):
            if group >= 0:
                counts[group] += 1.0
                totals[group] += precisions[j] * scales[group] ** 2 * row[j] ** 2
    for group in range(len(scales)):
        lower, upper = prior.ranges[group, 0], prior.ranges[group, 1]
        if counts[group]:
            new = math.sqrt(totals[group] / (2.0 * rng.standard_gamma(counts[group] / 2.0)))
        else:
            new = lower * (upper / lower) ** rng.random()
        if lower <= new <= upper:
            scales[group] = new
