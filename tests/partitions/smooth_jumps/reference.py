"""The smoothed prior, written from its definition with NumPy alone."""

import numpy as np


def smoothstep(x, location, width, resolution=0):
    knots = np.round(x * resolution) / resolution if resolution else x
    t = np.clip((knots - location) / np.where(width > 0, width, 1) + 0.5, 0, 1)
    return np.where(width > 0, 3 * t**2 - 2 * t**3, x >= location)


def draw_prior(rng, family, count_probabilities, size):
    """Return draws in the layout of a trace, with the jumps in use in order."""
    shape = size, family.capacity
    counts = rng.choice(family.capacity + 1, size, p=count_probabilities)
    used = np.arange(family.capacity + 1) <= counts[:, None]
    sharp = rng.random((size, 1)) if family.sharp_probability is None else family.sharp_probability
    ramps = np.exp(rng.uniform(*np.log(family.width_range), shape))
    heights = rng.beta(family.alpha, family.beta, used.shape)
    if family.direction:
        heights = family.direction * np.sort(np.where(used, family.direction * heights, 1))
    return {
        "n_jumps": counts,
        "jumps": np.sort(np.where(used[:, 1:], rng.random(shape), 1)),
        "widths": np.where(rng.random(shape) < sharp, 0, ramps),
        "heights": heights,
    }


def evaluate(draws, x, resolution=0):
    """Blend from the left. The jumps must be in order."""
    f = draws["heights"][:, :1] + 0 * x
    for j in range(draws["jumps"].shape[1]):
        share = smoothstep(x, draws["jumps"][:, [j]], draws["widths"][:, [j]], resolution)
        f = f + (j < draws["n_jumps"][:, None]) * share * (draws["heights"][:, [j + 1]] - f)
    return f


def features(draws, f):
    """Return quantities that together are sensitive to every move, as draws by features."""
    used = np.arange(draws["jumps"].shape[1]) < draws["n_jumps"][:, None]
    ramps = used & (draws["widths"] > 0)
    sums = [
        used,
        ramps,
        ramps * np.log(np.where(ramps, draws["widths"], 1)),
        ramps * draws["widths"],
        used * draws["jumps"],
        ramps * abs(draws["jumps"] - 0.5),
    ]
    columns = [values.sum(axis=1) for values in sums]
    return np.column_stack([*columns, columns[1] ** 2, draws["n_jumps"] == 1, f, f**2])
