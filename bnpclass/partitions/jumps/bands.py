"""Proposals of jumps where the data point: at the two edges of a narrow band of unusual rates.

Neither edge is accepted alone, and a blind pair finds one band in D^2 tries. So the data are
scanned once for windows that stand out from both sides, and each gives a few boxes about its edges.
The boxes depend on the data alone, and their density enters the acceptance ratio, so a poor scan
costs speed and never accuracy.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.axis import Tallies

# Columns of `boxes`. A box places one jump or two, each uniformly between a lower and an upper end.
SIZE, WEIGHT, FIRST_LOWER, FIRST_UPPER, SECOND_LOWER, SECOND_UPPER = range(6)

_MAX_BANDS = 64
_N_STRETCHES = 256  # the scan keeps the best window of each length in each stretch of the data
_LEAST_LOG_ODDS = -6.0
_LEAST_CHI_SQUARE = 9.0  # a screen that spares most windows their logarithms
_BLURS = (0.0, 1 / 6, 1 / 2)  # how far a box lets an edge stray, as a share of the band's length


def find_boxes(tallies: Tallies) -> np.ndarray:
    """Return a row per box, with weights that sum to 1. Data with no band give no rows."""
    ends = np.concatenate([[0.0], tallies.positions, [1.0]])
    n_values, rows = len(tallies.positions), []
    for log_odds, start, stop in find_bands(tallies):
        weight = math.exp(min(log_odds, 0.0) / 2)
        for blur in np.ceil((stop - start) * np.array(_BLURS)).astype(int):
            sides = [
                (ends[max(gap - blur, 0)], ends[min(gap + blur, n_values) + 1])
                for gap in (start, stop)
                if 0 < gap < n_values
            ]
            # One jump is enough at an end of the data, or beside a jump that is there already.
            rows += [(1, weight / len(sides) ** 2, *side, *side) for side in sides]
            if len(sides) == 2:
                rows.append((2, weight, *sides[0], *sides[1]))
    boxes = np.array(rows, dtype=float).reshape(-1, 6)
    boxes[:, WEIGHT] /= boxes[:, WEIGHT].sum()
    return boxes


def window_lengths(n_values: int) -> np.ndarray:
    """Return 1, 2, 3, 4, 6, 8, 11, ..., up to half of the values."""
    powers = 2 ** np.arange(0, np.log2(max(n_values / 2, 1)) + 0.01, 0.5)
    return np.unique(powers.round().astype(np.int64))


def find_bands(tallies: Tallies) -> list[tuple[float, int, int]]:
    """Return the log odds, start and stop of the best windows, without near repeats."""
    ends = np.concatenate([[0.0], tallies.positions, [1.0]])
    lengths = window_lengths(len(tallies.positions))
    scores = np.full((len(lengths), _N_STRETCHES), _LEAST_LOG_ODDS)
    starts = np.zeros(scores.shape, dtype=np.int64)
    _scan(ends, tallies.successes, tallies.failures, lengths, scores, starts)
    rows, stretches = np.nonzero(scores > _LEAST_LOG_ODDS)
    scores, starts, lengths = scores[rows, stretches], starts[rows, stretches], lengths[rows]
    stops = starts + lengths
    bands: list[tuple] = []
    is_open = np.ones(len(scores), dtype=bool)
    while is_open.any() and len(bands) < _MAX_BANDS:
        best = np.where(is_open, scores, -np.inf).argmax()
        bands.append((scores[best], starts[best], stops[best]))
        is_open &= (stops <= starts[best]) | (starts >= stops[best]) | (4 * lengths < lengths[best])
    return bands


@kernel
def _best_log_likelihood(successes: float, failures: float) -> float:
    total = 0.0
    for count in (successes, failures):
        if count > 0.0:
            total += count * math.log(count / (successes + failures))
    return total


@kernel
def _contrast(successes: np.ndarray, failures: np.ndarray, one: int, cut: int, two: int) -> float:
    """Return the log likelihood ratio for a change at `cut`, signed as the rate changes."""
    a, b = successes[cut] - successes[one], failures[cut] - failures[one]
    c, d = successes[two] - successes[cut], failures[two] - failures[cut]
    cross = b * c - a * d
    if cross**2 * (a + b + c + d) <= _LEAST_CHI_SQUARE * (a + b) * (c + d) * (a + c) * (b + d):
        return 0.0
    apart = _best_log_likelihood(a, b) + _best_log_likelihood(c, d)
    return math.copysign(apart - _best_log_likelihood(a + c, b + d), cross)


@kernel
def _scan(
    ends: np.ndarray,
    successes: np.ndarray,
    failures: np.ndarray,
    lengths: np.ndarray,
    scores: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Keep the windows with the best rough log posterior odds of a cell of their own."""
    n_values = len(successes) - 1
    for row in range(len(lengths)):
        length = lengths[row]
        stride, flank = max(length // 4, 1), 16 * length + 64
        for step in range(0, n_values - length + stride, stride):
            start = min(step, n_values - length)
            stop = start + length
            into = _contrast(successes, failures, max(start - flank, 0), start, stop)
            if start > 0 and into == 0.0:
                continue
            out = -_contrast(successes, failures, start, stop, min(stop + flank, n_values))
            into, out = (into if start > 0 else out), (out if stop < n_values else into)
            if into * out <= 0.0:
                continue
            score = min(abs(into), abs(out))
            for gap in (start, stop):
                if 0 < gap < n_values:
                    score += math.log(ends[min(gap + stride, n_values + 1)] - ends[gap])
            stretch = start * scores.shape[1] // n_values
            if score > scores[row, stretch]:
                scores[row, stretch], starts[row, stretch] = score, start


@kernel
def draw_band(rng: np.random.Generator, boxes: np.ndarray) -> tuple[int, float, float]:
    """Return how many jumps to add, the first and the last. There must be a box."""
    row, mass = 0, rng.random() - boxes[0, WEIGHT]
    while mass > 0.0 and row + 1 < len(boxes):
        row += 1
        mass -= boxes[row, WEIGHT]
    box = boxes[row]
    first = box[FIRST_LOWER] + rng.random() * (box[FIRST_UPPER] - box[FIRST_LOWER])
    if box[SIZE] == 1:
        return 1, first, first
    return 2, first, box[SECOND_LOWER] + rng.random() * (box[SECOND_UPPER] - box[SECOND_LOWER])


@kernel
def log_band_ratio(boxes: np.ndarray, size: int, first: float, last: float, count: int) -> float:
    """Return the location terms for the birth of `size` neighbors that makes `count` jumps.

    Its reverse picks a size with even odds, and then one of the count - size + 1 runs of jumps.
    That cancels the ordered jumps' prior, count! / (count - size)!, but for a pair's factor count.
    """
    density = 0.0
    for row in range(len(boxes)):
        box = boxes[row]
        is_inside = box[FIRST_LOWER] <= first <= box[FIRST_UPPER]
        if is_inside and box[SIZE] == size and box[SECOND_LOWER] <= last <= box[SECOND_UPPER]:
            volume = box[FIRST_UPPER] - box[FIRST_LOWER]
            volume *= box[SECOND_UPPER] - box[SECOND_LOWER] if size == 2 else 1.0
            density += box[WEIGHT] / volume
    return math.log(0.5 * (count if size == 2 else 1) / density)
