"""What the engine and the results need to know about a kind of outcome."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from bnpclass.inputs.columns import Column
from bnpclass.inputs.observations import Observations

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Target:
    """A log likelihood, up to a constant, as a function of one predictor f at fixed rows."""

    scale = 1.0  # of a large change in f
    is_changing = False  # whether it differs from step to step, as other variables are sampled
    # The rows that `augment` can serve, or None if there is no such method.
    augmentable: np.ndarray | None = None

    def given(self, state: dict[str, Any]) -> "Target":
        """Return the target at a chain's state, which holds any parameters of its own."""
        return self

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        """Return each row's share of `logp`. Only the many levels of a category need this."""
        raise NotImplementedError

    def logp(self, f: np.ndarray) -> float:
        return float(self.pointwise(f).sum())

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, and minus the diagonal of the Hessian."""
        raise NotImplementedError

    def augment(
        self, rng: np.random.Generator, f: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, "Target"]:
        """Draw variables given which some rows' log likelihood is scores f - weights f**2 / 2.

        Returns those rows' weights and scores, and the target of the other rows.
        """
        raise NotImplementedError


class Likelihood:
    """A kind of outcome. A `mean` is what curves show, by draw, row and output."""

    name: ClassVar[str]
    link_name: ClassVar[str]  # the scale of the predictor, as in "log odds"
    regression_name: ClassVar[str]  # as in "logistic regression"
    adjective: ClassVar[str]  # as in "binomial counts"
    mean_name: ClassVar[str] = "rate"  # as in "the rate of y"
    # How `contrast` compares two means, and which of these is exp of a difference in f.
    measures: ClassVar[dict[str, Measure]] = {"difference": np.subtract}
    ratio_name: ClassVar[str | None] = None
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    can_scatter: ClassVar[bool] = False  # whether outcomes can vary more than their mean allows
    has_outcome: ClassVar[bool] = True  # if not, the outcome is in a model that we do not know

    @property
    def is_probability(self) -> bool:
        """Whether a mean is a probability, which is then written in percent."""
        return self.mean_range == (0.0, 1.0)

    @property
    def risk_name(self) -> str:
        """The word for a mean in "the standardized risk"."""
        return "risk" if self.is_probability else self.mean_name

    @property
    def value_name(self) -> str:
        """The word for a mean in "a row's probability"."""
        return "probability" if self.is_probability else self.mean_name

    @property
    def ratio_words(self) -> str:
        """`ratio_name` as it stands in a sentence."""
        return (self.ratio_name or "ratio").replace("_", " ")

    @property
    def unit_name(self) -> str:
        """What `Observations.trials` counts."""
        return "trials" if self.is_probability else "rows"

    def inside(self, mean: np.ndarray) -> np.ndarray:
        """Move means off the ends of their range, where the link is infinite."""
        lower, upper = self.mean_range
        return np.clip(mean, lower + np.finfo(float).tiny, np.nextafter(upper, 0))

    def read(self, column: Column) -> np.ndarray | None:
        """Return a complete column's outcomes, or None if they are labels or events in trials."""
        return None

    def n_outputs(self, data: Observations) -> int:
        """Return the number of predictors, and so of means, that a row has."""
        return 1

    def mean(self, f: np.ndarray) -> np.ndarray:
        """Apply the inverse link."""
        raise NotImplementedError

    def link(self, mean: np.ndarray) -> np.ndarray:
        """Invert `mean`, up to a constant for each row if there are several outputs."""
        raise NotImplementedError

    def compared(self, f: np.ndarray) -> np.ndarray:
        """Turn predictors into the values whose differences between points are effects."""
        return f

    def average(self, f: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Average the mean at f + node, given f by draw and point, and each draw's nodes."""
        rule = zip(nodes.T[..., None], shares.T[..., None], strict=True)
        return sum((share * self.mean(f + node) for node, share in rule), start=0 * f)

    def log_densities(self, data: Observations, mean: np.ndarray) -> np.ndarray:
        """Return the log probability of each row's outcome, by draw and row."""
        raise NotImplementedError

    def simulate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        """Draw outcomes by draw and row."""
        raise NotImplementedError

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """Return the variance of one trial. Only a likelihood that `can_scatter` needs this."""
        raise NotImplementedError

    def stabilize(self, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rates on a scale where the trials alone fix their precisions, and those."""
        raise NotImplementedError

    def distribution(self, pm: Any, f: Any, trials: Any) -> Any:
        """Return the outcome's `.dist()`, given PyMC itself, which this folder does not import."""
        raise NotImplementedError

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        """Return a target for each predictor, with the rows of equal `index` merged."""
        raise NotImplementedError

    def offset(self, f: np.ndarray, output: int) -> np.ndarray | None:
        """Return what to add to one row of f before its target reads it, given the others."""
        return None

    def logp(self, targets: Sequence[Target], f: np.ndarray) -> float:
        """Return the log likelihood of all predictors, less `constant`."""
        return sum(target.logp(own) for target, own in zip(targets, f, strict=True))

    def constant(self, data: Observations) -> float:
        """Return the part of the log likelihood that does not depend on f."""
        return 0.0
