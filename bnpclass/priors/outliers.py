"""Finding values so far from the rest of a covariate that a prior's scale misses the rest."""

import numpy as np

_GAP = 15  # a skewed column thins out by smaller steps than this
_SHRINKAGE = 3


def crowded_share(positions: np.ndarray) -> float | None:
    """Return the share of [0, 1] that most positions fill, if it is so small that it matters."""
    values = np.sort(positions[:: max(1, len(positions) // 100_000)])
    distinct = np.unique(values)
    lower, upper = np.quantile(values, [0.1, 0.9], method="nearest")
    if 0 < upper - lower < 0.05:
        return float(upper - lower)
    if len(distinct) < 2:
        return None
    # A wild value can itself be a tenth of the rows, as in a short table of counts.
    half = len(distinct) // 2
    narrowest = np.min(distinct[half:] - distinct[:-half])
    return float(narrowest) if narrowest < 0.01 else None


def wild_values(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the values that stand far apart from the rest and make up most of the spread."""
    if not np.ptp(x):
        return x[:0]
    offsets = (x - np.median(x)) / np.ptp(x)
    sizes = np.unique(np.abs(offsets[offsets != 0]))
    outer = sizes[max(len(sizes) // 2 - 1, 0) :]
    gaps = outer[:-1][outer[1:] > _GAP * outer[:-1]]
    is_tame = np.abs(offsets) <= gaps.min(initial=np.inf)
    whole, tame = (
        np.cov(offsets[rows], aweights=weights[rows], ddof=0) for rows in (slice(None), is_tame)
    )
    # More would be a second cluster, unless they are all one code for "unknown".
    is_few = is_tame.mean() >= 0.75 or (len(sizes) > 10 and not np.ptp(x[~is_tame]))
    return x[~is_tame] if is_few and whole > _SHRINKAGE**2 * tame else x[:0]
