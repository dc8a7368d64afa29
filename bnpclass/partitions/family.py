"""What the step method and `Fit` need to know about a family of partitions.

A `Family` is a prior frozen to one data set: its domain, scaling and capacity are plain numbers.
Covariates `x` are always a float matrix with a row per point, in the user's units.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bnpclass.base.messages import option
from bnpclass.base.records import Record
from bnpclass.engine.kernel import Kernel
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis

# One value of each model variable, by unprefixed name: the count, `heights` and the family's own.
State = dict[str, Any]
# States stacked along a first axis, with `alpha`, `beta` and, from a fit, `mean_heights`.
Draws = dict[str, np.ndarray]

_BLOCK_SIZE = 2**22


class Parameters(NamedTuple):
    """What another step may change between sweeps."""

    log_prior: np.ndarray  # log P(count = k) for k = 0, ..., capacity; -inf off the support
    alpha: float
    beta: float


class Effort(NamedTuple):
    """Chains go on until they reach an aim, or have spent their budget."""

    draws: int  # that each keeps, which is also its first length
    budget: int = 1  # its greatest length, as a multiple of that
    aim: tuple[float, float] = (1.01, 400)  # of R-hat and the effective sample size
    patience: float = np.inf  # they give up if the aim seems to need more than so many budgets


class Jumps(NamedTuple):
    """Each draw's jumps from the left, in arrays of draws by slots."""

    locations: np.ndarray  # on the axis's unit scale; infinite in unused slots
    sizes: np.ndarray  # the signed change in f; zero in unused slots
    widths: np.ndarray  # zero for a sharp jump, and infinite for a kink
    sharp_probability: float  # the prior probability of a zero width
    min_width: float = 0.0  # of a ramp
    direction: int = 0  # 1 or -1 if the prior allows only rises or only falls


class Outline(NamedTuple):
    """Each draw's curve along one covariate as a line plus pieces, in arrays of draws by slots."""

    kinds: np.ndarray  # "jump", "ramp" or "kink"; empty in unused slots
    locations: np.ndarray  # on the axis's unit scale
    sizes: np.ndarray  # on the link scale: the change in level or, for a kink, in slope
    widths: np.ndarray  # zero except for a ramp
    shapes: tuple[str, ...]  # the kinds that the prior allows, all equally likely
    width_range: tuple[float, float]  # a ramp's width is log-uniform over it
    cutoffs: tuple[float, ...]  # encoded like x
    cutoff_sizes: (
        np.ndarray
    )  # draws by cutoffs by 2: the jump and the kink, over their prior scales
    slopes: np.ndarray | None  # of the line, across the domain; None if there is no line
    flat_density: float  # the prior density of that slope at zero
    is_smooth: np.ndarray | None = None  # by draw, whether it has a smooth term, if it may
    is_raw: np.ndarray | None = None  # and whether its line is in x itself, and not on the axis
    control_share: float = 0.0  # of the pieces, which are jumps just above a zero control
    cutoff_side: str = "above"

    @property
    def cutoff_gaps(self) -> np.ndarray:
        return cutoff_gaps(self.cutoffs, self.cutoff_side)


def cutoff_gaps(cutoffs: tuple[float, ...], side: str) -> np.ndarray:
    """Return a row per cutoff, with the last value of x before it and the first after it."""
    at = np.array(cutoffs, dtype=float)
    beside = np.nextafter(at, -np.inf if side == "above" else np.inf)
    return np.sort(np.column_stack([at, beside]))


class Chain(Protocol):
    """A state with its working caches. It lives for one draw, so nothing hides between draws."""

    tally: np.ndarray  # int64, a row of (proposed, accepted) per move

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        """Make proposals that keep prior * likelihood**power invariant.

        Tempering needs the whole call to be reversible, so choose the moves at random.
        Returns the untempered log likelihood, without binomial coefficients.
        """

    def draw(self, rng: np.random.Generator) -> State:
        """Return the state in new arrays, with `mean_heights`, and prior draws in unused slots."""


class Sampler(Protocol):
    """The data, arranged for a family's moves. It is read-only: chains on threads share it."""

    def chain(self, state: State, parameters: Parameters) -> Chain:
        """Start from a state, without changing it. Marginalized families ignore its heights."""

    def n_proposals(self, typical_count: float) -> int:
        """Return the default number of proposals per draw."""


class Walk(Protocol):
    """One of the chains that `fit` runs, with all that it adapts."""

    @property
    def stat_names(self) -> Sequence[str]:
        """The statistics of a step, `observed_logp` among them."""

    @property
    def state(self) -> State: ...

    def step(self, tune: bool) -> list[float]:
        """Make one draw, and return its statistics."""


class Solution(Protocol):
    """An exactly computed posterior, as a `Record`."""

    @property
    def log_evidence(self) -> float: ...

    @property
    def count_probabilities(self) -> np.ndarray: ...

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Return the posterior mean of f."""


class Solved(NamedTuple):
    """What an exact solver returns."""

    family: "Family"  # its capacity may have grown
    solution: Solution
    states: list[State]  # independent partitions, without heights


@dataclass(frozen=True, kw_only=True, eq=False)
class Family(Record, ABC):
    """A family of partitions, frozen to a data set."""

    capacity: int  # the largest count that the padded variables can hold

    count_name: ClassVar[str]
    capacity_option: ClassVar[str]  # the prior's option that raises the capacity
    moves: ClassVar[tuple[str, ...]]
    derived_names: ClassVar[tuple[str, ...]] = ("mean_heights",)  # in a state, but not the model
    min_count: ClassVar[int] = 0
    marginalized: ClassVar[bool] = True  # whether the heights integrate out
    learns_baseline: ClassVar[bool] = False  # if so, a rare outcome needs no centered heights
    models_rows: ClassVar[bool] = True  # whether f is each row's own rate, and not an average
    is_solvable: ClassVar[bool] = False  # whether it has `solve`
    tempering: ClassVar[bool] = False  # whether `BirthDeathMove` tempers by default
    default_draws: ClassVar[int] = 1000
    default_tune: ClassVar[int] = 200
    max_r_hat: ClassVar[float] = 1.01  # `fit` warns above this
    min_ess: ClassVar[float] = 400  # and below this

    @property
    @abstractmethod
    def n_heights(self) -> int:
        """The length of `heights`."""

    @property
    def is_line(self) -> bool:
        """Whether it has an axis."""
        return False

    @property
    def checks_count(self) -> bool:
        """Whether the count must converge too."""
        return True

    @property
    def can_grow(self) -> bool:
        """Whether a larger capacity is possible, so that reaching this one merits a warning."""
        return True

    @property
    def capacity_warning(self) -> str:
        return (
            f"The posterior of {self.count_name} reaches the capacity of {self.capacity}, so it is "
            "cut off there. Fit again with "
            + option(self.capacity_option, 2 * self.capacity + 1)
            + " or more."
        )

    def effort(self, x: np.ndarray) -> Effort:
        """Return the effort of a default fit, given the training data."""
        return Effort(self.default_draws)

    def start(self, rng: np.random.Generator, count: int) -> State:
        """Return a random valid state with the given count."""
        raise NotImplementedError

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Sampler:
        """Check the data against what was frozen, and arrange it for the moves."""
        raise NotImplementedError

    def kernel(self, x: np.ndarray) -> Kernel:
        """Do the same for the engine, which samples any family that is a term on a link scale."""
        raise NotImplementedError

    @abstractmethod
    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return f with shape (draws, points)."""

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the likelihood's means by draw, point and output: one, or one for each class."""
        return self.evaluate(draws, x)[:, :, None]

    def cells(self, state: State, x: np.ndarray) -> np.ndarray:
        """Return each point's index into `heights`. Only marginalized families have cells."""
        raise NotImplementedError

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Average f over draws, with conditional means in place of the noisier drawn heights."""
        averaged = {**draws, "heights": draws["mean_heights"]}
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["heights"])):
            result[block] = self.evaluate(averaged, x[block]).mean(axis=0)
        return result

    def solve(
        self,
        rng: np.random.Generator,
        data: Observations,
        parameters: Parameters,
        n_draws: int,
    ) -> Solved:
        """Compute the posterior exactly. The count's table may run past the capacity."""
        raise NotImplementedError

    def log_evidence_by_count(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray, alpha: float, beta: float
    ) -> np.ndarray:
        """Return log p(y | count) up to the capacity, where that can be computed exactly."""
        raise ValueError(
            "p(y | count) is available for StepFunction and Dyadic only. Fit again with "
            "prior=bnp.StepFunction()."
        )

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        """Return the default points for a curve, given the training data: here, those data."""
        return x

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        """Return a few fixed points, spread over the training data, at which to diagnose f."""
        return x[np.random.default_rng(0).choice(len(x), min(n_points, len(x)), replace=False)]

    def list_jumps(self, draws: Draws) -> Jumps | None:
        """Return the jumps, or None unless they can fall anywhere along one covariate."""
        return None

    def outline(self, draws: Draws) -> Outline | None:
        """Return the pieces, or None unless the curve is a sum of them along one covariate."""
        return None

    def label_free(self, draws: Draws) -> Draws:
        """Return further quantities to diagnose, each with one value per draw."""
        return {}

    def require_axis(self, purpose: str) -> Axis:
        """Return the axis of a one-dimensional family, or refuse `purpose`."""
        raise ValueError(
            f"{purpose} needs a prior for one covariate, such as StepFunction or "
            "SmoothStepFunction. Piecewise is one only with two classes, one covariate of numbers "
            "or dates, and no missing='keep'. For this fit, compare points with contrast() or "
            "curve()."
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class LineFamily(Family):
    """A family for one covariate. Its locations are on the unit scale of `axis`."""

    axis: Axis

    @property
    def is_line(self) -> bool:
        return True

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.axis.grid(n_points)

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.axis.probes(x, n_points)

    def require_axis(self, purpose: str) -> Axis:
        return self.axis


def blocks(n_points: int, n_draws: int) -> Iterator[slice]:
    """Split points so that no array of draws by points passes 32 MB."""
    size = max(1, _BLOCK_SIZE // max(n_draws, 1))
    return (slice(start, start + size) for start in range(0, n_points, size))
