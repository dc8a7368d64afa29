"""What the engine and the results need to know about a kind of outcome."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]
RIVAL = "competing_"  # begins the names of the variables of a second, independent predictor


class Target:
    """A log likelihood, up to a constant, as a function of one predictor f at fixed rows."""

    scale = 1.0  # of a large change in f
    is_changing = False  # whether it differs from step to step, as other variables are sampled
    # The rows that `augment` can serve, or None if there is no such method.
    augmentable: np.ndarray | None = None

    has_flat_tails = True
    # Each row's set, if a shift of f that a whole set shares changes nothing.
    sets: np.ndarray | None = None
    parameters: Mapping[str, Any] = MappingProxyType({})  # the values of the likelihood's variables

    def given(self, state: dict[str, Any]) -> "Target":
        """Return the target at a chain's state, if that holds more than f."""
        return self

    def at(self, parameters: dict[str, Any]) -> Self:
        """Return the target at other `parameters`. Chains share targets, so none is changed."""
        result = copy(self)
        result.take(parameters)
        return result

    def take(self, parameters: dict[str, Any]) -> None:
        """Set the parameters of a new target, and all that follows from them."""
        self.parameters = parameters

    def updated(self, rng: np.random.Generator, f: np.ndarray) -> "Target":
        """Return the target after a move that keeps the posterior of `parameters` given f."""
        return self

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        """Return each row's share of `logp`, less any part that does not depend on f."""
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
    has_events: ClassVar[bool] = True  # whether `Observations.successes` counts anything
    is_relative: ClassVar[bool] = False  # whether the data show only differences in f
    # Its own parameters. If it has some, `log_densities` and `simulate` take f and not the mean.
    variables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, coding: Any = None) -> None:
        self.coding = coding  # a record of what `read` has learned
        self.draws: Mapping[str, Any] = {}

    def given(self, draws: Mapping[str, Any]) -> Self:
        """Return the likelihood at draws of its `variables`, for arrays with the same draws."""
        result = copy(self)
        result.draws = draws
        return result

    @property
    def has_rival(self) -> bool:
        """Whether a mean also needs a second predictor.

        `given` then takes its values as `competing_f`. For `average`, `competing_spread` has the
        mean and sd of what is added to them at each node.
        """
        return False

    def rival(self, data: Observations) -> Observations:
        """Return the data as the second predictor's targets read them."""
        raise NotImplementedError

    def event(self, data: Observations, is_spelled: bool = False) -> str:
        """Name what a mean is of, with the label that counts as 1 unless that is plain."""
        is_plain = data.positive in ("1", "True") and not is_spelled
        return data.outcome if is_plain else f"{data.outcome} = {data.positive}"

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
        return (self.ratio_name or "difference").replace("_", " ")

    @property
    def unit_name(self) -> str:
        """What `Observations.trials` counts."""
        return "trials" if self.is_probability else "rows"

    def inside(self, mean: np.ndarray) -> np.ndarray:
        """Move means off the ends of their range, where the link is infinite."""
        lower, upper = self.mean_range
        return np.clip(mean, lower + np.finfo(float).tiny, np.nextafter(upper, 0))

    def read(self, data: Observations, reading: Reading) -> Observations:
        """Add the outcome to rows whose `trials` are their weights. Labels are read elsewhere."""
        raise NotImplementedError

    def units(self, data: Observations) -> tuple[float, float]:
        """Return the center of the intercept's prior, and the factor on all prior scales."""
        return 0.0, 1.0

    def totals(self, data: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Return two columns, the ratio of whose sums over some rows is their observed mean."""
        return data.successes, data.exposures

    def observed(self, data: Observations, index: np.ndarray) -> np.ndarray:
        """Return the observed mean of each set of rows, or NaN where they do not show one."""
        sums, sizes = (np.bincount(index, column) for column in self.totals(data))
        return sums / np.where(sizes > 0, sizes, np.nan)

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

    def replicate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        """Draw the first column of `totals`."""
        return self.simulate(rng, data, mean)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """Return the variance of one trial. Only a likelihood that `can_scatter` needs this."""
        raise NotImplementedError

    def curvature(self, mean: np.ndarray) -> np.ndarray | float:
        """Return about how much information on f one trial holds."""
        return self.variance(mean) if self.can_scatter else 1.0

    def stabilize(self, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rates on a scale where the trials alone fix their precisions, and those."""
        raise NotImplementedError

    def declare(self, pm: Any) -> dict[str, Any]:
        """Return a `.dist()` for each variable, given PyMC, which this folder does not import."""
        return {}

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        """Return the outcome's `.dist()`."""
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


def weighted(
    pm: Any, dist: Callable[..., Any], arguments: tuple, trials: Any, shapes: str, dtype: str
) -> Any:
    """Return a `.dist()` in which a row with a weight counts as so many identical rows."""
    if np.isscalar(trials):
        return dist(*arguments)
    return pm.CustomDist.dist(
        *arguments,
        trials,
        dist=lambda *given: dist(*given[:-2], size=given[-1]),
        logp=lambda y, *given: given[-1] * pm.logp(dist(*given[:-1]), y),
        signature=f"{shapes},()->()",
        dtype=dtype,
    )
