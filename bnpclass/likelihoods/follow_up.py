"""The axis of time: its steps for each cause's baseline hazard, its ties, and the horizon."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import counted, listing
from bnpclass.inputs.follow_up import CENSORED, COMPETING, EVENT, read_times
from bnpclass.inputs.labels import label_text
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading, class_codes, meaning

_MOST_STEPS, _LEAST_EVENTS = 80, 4  # in all, and in a step
_UNITS = ("hours", "days", "weeks", "months", "years")


@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """A hazard that is constant between `edges`. There it is the step's share times its `rate`.

    Shares sum to one, and each rate is all events over the step's time at risk. So the expected
    number of events does not depend on the shares, and the intercept alone sets the level.
    """

    edges: np.ndarray
    rates: np.ndarray

    def step_of(self, times: np.ndarray) -> np.ndarray:
        """Return the index of the step that holds each time, its end included."""
        return (self.edges.searchsorted(times) - 1).clip(0, len(self.rates) - 1)

    def cumulative(self, shares: Any, times: np.ndarray) -> Any:
        """Return the cumulative hazard along the last axis, from arrays or PyTensor variables."""
        step, hazards = self.step_of(times), shares * self.rates
        at_ends = (hazards * np.diff(self.edges)).cumsum(axis=-1)
        return at_ends[..., step] - hazards[..., step] * (self.edges[step + 1] - times)


class AtRisk:
    """The time at risk of each set of rows in each step, held in two numbers for each time."""

    def __init__(
        self, edges: np.ndarray, spans: tuple[np.ndarray, np.ndarray], weights: Any, index: Any
    ) -> None:
        self.widths, size = np.diff(edges), len(edges) - 1
        times, signs = np.concatenate(spans), np.r_[-weights, weights]
        rows, is_used = np.tile(index, 2), times > edges[0]
        times, signs, rows = times[is_used], signs[is_used], rows[is_used]
        step = (edges.searchsorted(times) - 1).clip(0, size - 1)
        entries = np.r_[signs, signs * (times - edges[step])]
        places, shape = (np.tile(rows, 2), np.r_[step, size + step]), (index.max() + 1, 2 * size)
        self.matrix = sparse.csr_array((entries, places), shape, dtype=float)
        self.transposed = self.matrix.T

    def by_row(self, hazards: np.ndarray) -> np.ndarray:
        """Return each row's sum over the steps of its time at risk times the hazard."""
        whole = hazards * self.widths
        return (self.matrix @ np.concatenate([whole.cumsum() - whole, hazards])).clip(0)

    def by_step(self, factors: np.ndarray) -> np.ndarray:
        """Return each step's sum over the rows of their time at risk times a factor."""
        ended, partial = (self.transposed @ factors).reshape(2, -1)
        return (self.widths * (ended[::-1].cumsum()[::-1] - ended) + partial).clip(0)


@dataclass(frozen=True, kw_only=True, eq=False)
class FollowUp(Record):
    """What a survival fit has learned of time. There is a baseline for any competing events too.

    Events that share a time happened at some point since the recorded time before it. In a large
    tie they have the exact probability of that. In a small one they count as halfway, which is
    right to the third order in the hazard of such a gap, and quicker.
    """

    name: str  # of the time
    censored: str
    competing: tuple[str, ...]
    ties: np.ndarray
    before_ties: np.ndarray
    large_ties: np.ndarray = field(default_factory=lambda: np.empty(0))
    baselines: tuple[Baseline, ...] = ()
    horizon: float = np.nan

    @classmethod
    def learn(cls, data: Observations, **labels: Any) -> "FollowUp":
        entry, time, has_ended = data.entry, data.time, data.outcomes != CENSORED
        assert entry is not None and time is not None
        recorded = np.unique(np.r_[entry, time])
        if len(recorded) < 2:
            raise ValueError(f"No time passes between entry and {labels['name']!r} in any row.")
        index = recorded.searchsorted(time)
        counts = np.bincount(index, has_ended * (data.trials + (entry == time)), len(recorded))
        before = np.r_[2 * recorded[0] - recorded[1], recorded[:-1]]
        is_tie, is_large = counts > 1, counts >= counts.sum() / _n_steps(counts.sum())
        result = cls(
            ties=recorded[is_tie],
            before_ties=before[is_tie],
            large_ties=recorded[is_tie & is_large],
            **labels,
        )
        causes = (EVENT, COMPETING)[: 1 + bool(result.competing)]
        baselines = tuple(result._baseline(data, cause) for cause in causes)
        last = np.quantile(time, 0.75, weights=data.trials, method="inverted_cdf")
        first = max(entry.min(), time[data.outcomes == EVENT].min())
        horizon = _round_time(entry.min(), last if last > first else time.max())
        return replace(result, baselines=baselines, horizon=horizon)

    @property
    def limits(self) -> tuple[float, float]:
        """The earliest entry, and the latest exit."""
        edges = self.baselines[0].edges
        is_tied = len(self.ties) and self.before_ties[0] == edges[0] < 0
        return (0.0 if is_tied else float(edges[0])), float(edges[-1])

    def until(self, horizon: Any) -> "FollowUp":
        """Return the same, with risks meant by another time."""
        first, last = self.limits
        if not (isinstance(horizon, Real) and first < float(horizon) <= last):
            raise ValueError(
                mention("{horizon} is not a time within follow-up: ", horizon=horizon)
                + f"give a number above {first:g} and at most {last:g}, in the units of "
                f"{self.name!r}. The data say nothing of later risks."
            )
        return replace(self, horizon=float(horizon))

    def read(self, rows: Observations, reading: Reading) -> Observations:
        """Add the outcome to new rows."""
        (entry, time), y = read_times(reading), reading.outcome
        labels = tuple(map(meaning, (self.censored, rows.positive, *self.competing)))
        texts = y.values.map(lambda label: meaning(label_text(label)))
        causes = class_codes(replace(y, values=texts), labels).clip(max=COMPETING)
        successes = rows.trials * (causes == EVENT)
        return replace(rows, entry=entry, time=time, values=causes, successes=successes)

    def spans(self, data: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Return from when to when each row counts as at risk."""
        start, stop = np.array(data.entry), np.array(data.time)
        if len(self.ties):
            tie = self.ties.searchsorted(stop).clip(max=len(self.ties) - 1)
            is_tied = (self.ties[tie] == stop) & (data.outcomes != CENSORED)
            start[is_tied] = np.minimum(start, self.before_ties[tie])[is_tied]
            stop[is_tied] = (stop + self.before_ties[tie])[is_tied] / 2
            if self.ties[0] == 0:  # all who enter at zero are at risk of the events there
                start[start == 0] = self.before_ties[0]
        return start, stop

    def spans_and_gaps(self, data: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return spans that stop before a large tie's gap, and the width of that gap, or zero."""
        (start, stop), time = self.spans(data), np.asarray(data.time)
        rows, gaps = np.isin(time, self.large_ties) & (data.outcomes != CENSORED), 0.0 * stop
        stop[rows] = self.before_ties[self.ties.searchsorted(time[rows])]
        gaps[rows] = (time - stop)[rows]
        return start, stop, gaps

    def describe(self, data: Observations) -> str:
        censored, events, others = np.bincount(data.outcomes, data.trials, 3).astype(int).tolist()
        text = f"{counted(events, 'event')} ({data.outcome} = {data.positive!r}), "
        text += f"{counted(others, 'competing event')} ({listing(self.competing)}), " * (others > 0)
        since = f"from {self.limits[0]:g} " * (self.limits[0] > 0)
        return f"{text}{censored:,} censored; risks are {since}{self.by_horizon}"

    @property
    def by_horizon(self) -> str:
        """Such as "by day 300", or "by futime 300" if the column's name is no unit."""
        name = self.name[:-1] if self.name.lower() in _UNITS else self.name
        return f"by {name} {self.horizon:g}"

    def _baseline(self, data: Observations, cause: int) -> Baseline:
        """Give the steps equal numbers of events, and a large tie a step of its own."""
        is_event, spans = data.outcomes == cause, self.spans(data)
        times, index = np.unique(np.asarray(data.time)[is_event], return_inverse=True)
        counts = np.bincount(index, data.trials[is_event])
        total, ends = counts.sum(), (spans[0].min(), np.asarray(data.time).max())
        n_steps = _n_steps(total)
        inner = times[counts.cumsum().searchsorted(total * np.arange(1, n_steps + 1) // n_steps)]
        is_large = np.isin(self.ties, times[counts >= total / n_steps])
        edges = np.unique(np.r_[ends, inner, self.before_ties[is_large]])
        if len(edges) == 2:  # shares need two steps, but a gap must lie within one
            share = 1e-6 if len(self.large_ties) else 0.5
            edges = np.insert(edges, 1, ends[0] + share * (spans[1].max() - ends[0]))
        at_risk = AtRisk(edges, spans, data.trials, np.zeros(len(data.x), int)).by_step(np.ones(1))
        is_kept = at_risk > 1e-9 * np.diff(edges)  # an empty step joins the next
        return Baseline(
            np.r_[edges[0], edges[1:][is_kept][:-1], edges[-1]], total / at_risk[is_kept]
        )


def _n_steps(n_events: float) -> int:
    return int(np.clip(min(2 * n_events**0.5, n_events / _LEAST_EVENTS), 1, _MOST_STEPS))


def _round_time(first: float, last: float) -> float:
    """Return the roundest time in the later half of a stretch."""
    power = int(np.floor(np.log10(last)))
    steps = (factor * 10.0 ** (power - k) for k in range(17) for factor in (5, 1))
    rounded = (float(f"{np.floor(last / step + 1e-9) * step:.15g}") for step in steps)
    return next((time for time in rounded if (first + last) / 2 < time <= last), float(last))
