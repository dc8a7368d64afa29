"""The main effect of a fit of one covariate, in a sentence."""

import numpy as np

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.typical import typical_point
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.effects import effect, point_label
from bnpclass.results.levels import common_levels
from bnpclass.results.statements.wording import joined
from bnpclass.results.views import Views

_TAIL = 0.1
_MAX_LEVELS = 4


def main_effect(views: Views, view: Posterior, ci_prob: float) -> list[str]:
    """Set a low and a high value against the median, which suits any shape, or compare levels."""
    data, words = view.observations, view.likelihood
    if not data.trials.any() or (views.is_curved and overdispersion(view)):
        return []
    column, points = data.covariates.columns[0], _points(views.pooled().observations)
    if column.kind != "category" and (points != points.clip(data.x.min(), data.x.max())).any():
        points = _points(data)  # a level of `by` is not quoted where it has no data
    if len(points) < 2:
        return []
    x, reference = points[:-1], points[-1:]
    labels = [point_label(data, point[None]).removeprefix(f"{column.name} ") for point in points]
    *labels, base = labels if column.kind == "category" else data.covariates.format(points)
    table = effect(view, x, reference, ci_prob).to_dataarray().to_numpy().T
    phrases, word = list[str](), "for" if column.kind == "category" else "at"
    for label, numbers in zip(labels, table, strict=True):
        median, lower, upper = _texts(numbers, bool(words.ratio_name))
        interval = f"{percent(ci_prob)} interval " * (not phrases)
        phrases.append(f"{median} ({interval}{lower} to {upper}) {word} {label}")
    measure = words.ratio_words if words.ratio_name else f"difference in {data.outcome}"
    is_adjusted = len(views.posterior.observations.covariates.names) > 1
    return [
        f"Against {column.name} {base}{', other things equal' * is_adjusted}, the {measure} is "
        f"{joined(phrases)}."
    ]


def _points(data: Observations) -> np.ndarray:
    """Return the points to quote, and last the reference."""
    column, reference = data.covariates.columns[0], typical_point(data)
    if column.kind == "category":
        x = column.from_codes(common_levels(data, 0, _MAX_LEVELS))
    else:
        values, trials = data.x[data.trials > 0, 0], data.trials[data.trials > 0]
        x = np.quantile(values, [_TAIL, 1 - _TAIL], weights=trials, method="inverted_cdf")
        x = np.unique([values.min(), values.max()] if (x == reference).all() else x)[:, None]
    return np.vstack([x[(x != reference).any(axis=1)], reference])


def _texts(numbers: np.ndarray, is_ratio: bool) -> list[str]:
    """Write a median and the ends of its interval, with digits enough to tell them apart."""
    size = abs(numbers).max()
    width = np.ptp(numbers) / size if 0 < size < np.inf else 1.0
    digits = int(np.clip(2 - np.floor(np.log10(width or 1.0)) - (width < 0.1), 3, 9))
    pattern = f"{{:{'' if is_ratio else '+'}#.{digits}g}}"
    return [pattern.format(value).rstrip(".") for value in numbers]
