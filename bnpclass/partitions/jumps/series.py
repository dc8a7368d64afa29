"""Compiled recursions for the exact posterior of a step function.

With D distinct positions there are D + 1 gaps. An inner gap of length g contributes the power
series exp(t g) - 1 if it holds a jump, an outer gap contributes exp(t g), and the sum over
segmentations is Z(t), with p(y | M = m) = m! [t^m] Z(t). Tables hold log(m! [t^m]), a row per gap.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import beta_prior, log_gamma, log_marginal
from bnpclass.base.sums import dots

# Sums over cells run on scaled numbers, dropping factors below exp(_FLUSH). A sum that comes out
# too small for that to be harmless is done again in logs.
_FLUSH = -340.0
_SAFE = 1e-125
_NEGLIGIBLE = -45.0
PER_CALL = 100  # gaps or draws


@kernel
def scaled(log_value: float) -> float:
    return math.exp(log_value) if log_value > _FLUSH else 0.0


@kernel
def cell_logs(counts: np.ndarray, stop: int, alpha: float, beta: float, out: np.ndarray) -> None:
    """Write the log marginal likelihood of the cell from each earlier gap to gap `stop`."""
    prior = beta_prior(alpha, beta)
    for start in range(stop):
        successes, failures = counts[0, stop] - counts[0, start], counts[1, stop] - counts[1, start]
        out[start] = log_marginal(successes, failures, prior)


@kernel
def largest_sum(first: np.ndarray, second: np.ndarray, n: int) -> float:
    top = -np.inf
    for index in range(n):
        top = max(top, first[index] + second[index])
    return top


@kernel
def log_dot(
    logs: np.ndarray, others: np.ndarray, values: np.ndarray, n: int
) -> tuple[float, float]:
    """Return log sum exp(logs + others) over the first n, and the weighted mean of `values`."""
    top = largest_sum(logs, others, n)
    if top == -np.inf:
        return -np.inf, 0.0
    total, weighted = 0.0, 0.0
    for index in range(n):
        term = logs[index] + others[index] - top
        if term > _NEGLIGIBLE:
            weight = math.exp(term)
            total += weight
            weighted += weight * values[index]
    return top + math.log(total), weighted / total


@kernel
def gap_series(length: float, is_outer: bool, size: int) -> np.ndarray:
    """Return log(g^r / r!), the weight of r jumps in a gap."""
    series = np.empty(size)
    series[0] = 0.0 if is_outer else -np.inf
    for jumps in range(1, size):
        series[jumps] = jumps * np.log(length) - log_gamma(jumps + 1.0)
    return series


@kernel
def log_factorials(size: int) -> np.ndarray:
    result = np.empty(size)
    for m in range(size):
        result[m] = log_gamma(m + 1.0)
    return result


@kernel
def close_cell(
    opened: np.ndarray,
    linear: np.ndarray,
    scales: np.ndarray,
    cells: np.ndarray,
    means: np.ndarray,
    gap: int,
    closed: np.ndarray,
    closed_means: np.ndarray,
) -> None:
    """Sum over where the cell that ends at `gap` starts, in every lane of `opened`."""
    weights, weighted = np.empty(gap), np.empty(gap)
    top = largest_sum(cells, scales, gap)
    for start in range(gap):
        weights[start] = scaled(cells[start] + scales[start] - top)
        weighted[start] = weights[start] * means[start]
    for lane in range(len(opened)):
        total, moment = dots((weights, weighted), linear[lane][:gap])  # type: ignore[call-arg]
        if total > _SAFE:
            closed[lane], closed_means[lane] = top + math.log(total), moment / total
        else:
            closed[lane], closed_means[lane] = log_dot(opened[lane], cells, means, gap)


def sweep(
    lengths: np.ndarray,
    counts: np.ndarray,
    alpha: float,
    beta: float,
    first: np.ndarray,
    is_backward: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run over the gaps from the series `first`.

    Returns the series before each gap's own jumps (`closed`), the mean height of the cell that
    ends there, and the series after them (`opened`, a column per gap). Going forward, a lane is the
    number of jumps so far. Going backward, on mirrored data, it is the number still to come, and
    `first` is the prior.
    """
    n_gaps, size = len(lengths), len(first)
    closed, closed_means = np.empty((n_gaps, size)), np.empty((n_gaps, size))
    opened, linear = np.empty((size, n_gaps)), np.empty((size, n_gaps))
    tables = closed, closed_means, opened, linear, np.empty(n_gaps)
    for part in _parts(n_gaps):
        _sweep(lengths, counts, alpha, beta, first, is_backward, tables, *part)
    return closed, closed_means, opened


@kernel
def _sweep(
    lengths: np.ndarray,
    counts: np.ndarray,
    alpha: float,
    beta: float,
    first: np.ndarray,
    is_backward: bool,
    tables: tuple,
    begin: int,
    end: int,
) -> None:
    n_gaps, size = len(lengths), len(first)
    closed, closed_means, opened, linear, scales = tables
    cells, means = np.empty(n_gaps), np.empty(n_gaps)
    factorials, plain = log_factorials(size), np.empty(size)
    sign = 1.0 if is_backward else -1.0
    for gap in range(begin, end):
        cell_logs(counts, gap, alpha, beta, cells)
        for start in range(gap):
            a = alpha + counts[0, gap] - counts[0, start]
            means[start] = a / (a + beta + counts[1, gap] - counts[1, start])
        if gap:
            close_cell(opened, linear, scales, cells, means, gap, closed[gap], closed_means[gap])
        for lane in range(size):
            if gap == 0:
                closed[0, lane], closed_means[0, lane] = first[lane], alpha / (alpha + beta)
            # Forward lanes are reversed, so that both directions sum over later entries.
            plain[lane if is_backward else size - 1 - lane] = (
                closed[gap, lane] + sign * factorials[lane]
            )
        series = gap_series(lengths[gap], gap in (0, n_gaps - 1), size)
        scales[gap] = -1e300
        for lane in range(size):
            offset = lane if is_backward else size - 1 - lane
            total, _ = log_dot(plain[offset:], series, series, size - offset)
            opened[lane, gap] = total - sign * factorials[lane]
            scales[gap] = max(scales[gap], opened[lane, gap])
        for lane in range(size):
            linear[lane, gap] = scaled(opened[lane, gap] - scales[gap])


def poisson_sums(
    lengths: np.ndarray, counts: np.ndarray, alpha: float, beta: float, rates: np.ndarray
) -> np.ndarray:
    """Return log Z(t) at each of `rates`. It bounds every coefficient, however far out."""
    opened, linear = np.empty((2, len(rates), len(lengths)))
    tables = opened, linear, np.empty(len(lengths))
    for part in _parts(len(lengths)):
        _poisson_sums(lengths, counts, alpha, beta, rates, tables, *part)
    return opened[:, -1].copy()


@kernel
def _poisson_sums(
    lengths: np.ndarray,
    counts: np.ndarray,
    alpha: float,
    beta: float,
    rates: np.ndarray,
    tables: tuple,
    begin: int,
    end: int,
) -> None:
    n_gaps, size, (opened, linear, scales) = len(lengths), len(rates), tables
    cells, unused, closed = np.zeros(n_gaps), np.empty(size), np.zeros(size)
    for gap in range(begin, end):
        if gap:
            cell_logs(counts, gap, alpha, beta, cells)
            close_cell(opened, linear, scales, cells, cells, gap, closed, unused)
        scales[gap] = -1e300
        for lane in range(size):
            expected = rates[lane] * lengths[gap]
            factor = 0.0 if gap in (0, n_gaps - 1) else np.log(-math.expm1(-expected))
            opened[lane, gap] = closed[lane] + expected + factor
            scales[gap] = max(scales[gap], opened[lane, gap])
        for lane in range(size):
            linear[lane, gap] = scaled(opened[lane, gap] - scales[gap])


def _parts(n_gaps: int) -> list[tuple[int, int]]:
    """Split the gaps among calls, since compiled code does not notice Ctrl-C."""
    return [(begin, min(begin + PER_CALL, n_gaps)) for begin in range(0, n_gaps, PER_CALL)]


@kernel
def gap_polynomials(
    lengths: np.ndarray,
    left: np.ndarray,
    left_means: np.ndarray,
    right: np.ndarray,
    right_means: np.ndarray,
    log_evidence: float,
    prior_mean: float,
) -> np.ndarray:
    """Return E[(mean height - prior mean); r jumps in the gap] for the cells on its two sides."""
    n_gaps, size = left.shape
    result, factorials = np.zeros((2, n_gaps, size)), log_factorials(size)
    for gap in range(n_gaps):
        series = gap_series(lengths[gap], gap in (0, n_gaps - 1), size)
        for jumps in range(size):
            for before in range(size - jumps):
                upto = before + jumps
                term = left[gap, before] + right[gap, upto] - log_evidence
                term += series[jumps] + factorials[upto] - factorials[before]
                if term > _NEGLIGIBLE:
                    weight = math.exp(term)
                    result[0, gap, jumps] += weight * (left_means[gap, before] - prior_mean)
                    result[1, gap, jumps] += weight * (right_means[gap, upto] - prior_mean)
    return result


@kernel
def curve_in_gaps(
    polynomials: np.ndarray, levels: np.ndarray, gaps: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the mean at a share of the way through each gap, from the level at its left end.

    A point leaves the left cell unless all r jumps are to its right, and is in the right cell if
    all are to its left. Otherwise its cell is empty and has the prior mean.
    """
    result = np.empty(len(gaps))
    for point, gap in enumerate(gaps):
        value, all_right, all_left = levels[gap], 1.0, 1.0
        for jumps in range(polynomials.shape[2]):
            value -= polynomials[0, gap, jumps] * (1.0 - all_right)
            value += polynomials[1, gap, jumps] * all_left
            all_right *= 1.0 - shares[point]
            all_left *= shares[point]
        result[point] = value
    return result


@kernel
def draw_jumps(
    rng: np.random.Generator,
    ends: np.ndarray,
    counts: np.ndarray,
    alpha: float,
    beta: float,
    closed: np.ndarray,
    opened: np.ndarray,
    n_jumps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Draw the jumps given their number, from the right, by undoing the forward sums."""
    factorials, prior = log_factorials(len(opened)), beta_prior(alpha, beta)
    last = len(ends) - 2
    for draw in range(len(n_jumps)):
        remaining, gap = n_jumps[draw], last
        while True:
            length = ends[gap + 1] - ends[gap]
            series = gap_series(length, gap in (0, last), remaining + 1)
            # Each scan keeps its last possible choice, in case rounding leaves some mass over.
            mass, chosen = rng.random(), 0
            for jumps in range(remaining + 1):
                term = closed[gap, remaining - jumps] + series[jumps] - opened[remaining, gap]
                weight = math.exp(term + factorials[remaining] - factorials[remaining - jumps])
                chosen, mass = (jumps if weight > 1e-30 else chosen), mass - weight
                if mass < 0:
                    break
            for _ in range(chosen):
                remaining -= 1
                position = ends[gap + 1] - rng.random() * length
                out[draw, remaining] = max(position, np.nextafter(ends[gap], 2.0))
            if remaining == 0:
                break
            mass, chosen = rng.random(), 0
            for start in range(gap - 1, -1, -1):
                successes = counts[0, gap] - counts[0, start]
                cell = log_marginal(successes, counts[1, gap] - counts[1, start], prior)
                term = opened[remaining, start] + cell - closed[gap, remaining]
                if term > _NEGLIGIBLE:
                    chosen, mass = start, mass - math.exp(term)
                    if mass < 0:
                        break
            gap = chosen
