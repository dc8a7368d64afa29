"""The smoothed Voronoi prior, written from its definition in plain NumPy.

It imports nothing from the package, and reads only the options and the scaling off a family.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, softmax


def feature_rates(family):
    """Return each tessellation's mean weight on each feature, from 8 apiece down to 4 in all."""
    varies = family.geometry.scale > 0
    falling = np.linspace(0, 1, family.n_tessellations)[:, None]
    return varies * 8.0 ** (1 - falling) * (4 / varies.sum()) ** falling


def mean_square(family):
    """Return the mean squared distance between two independent centers."""
    geometry = family.geometry
    if geometry.box is not None:
        return np.sum(((geometry.box[1] - geometry.box[0]) * geometry.scale) ** 2) / 6
    sites = geometry.candidates * geometry.scale
    return np.mean(cdist(sites, sites, geometry.metric) ** 2)


def draw_prior(rng, family, log_prior, size):
    """Return independent states."""
    slots, geometry = (size, family.capacity), family.geometry
    draws = {
        "n_cells": rng.choice(len(log_prior), size, p=softmax(log_prior)),
        "tessellations": rng.integers(family.n_tessellations, size=slots),
        "heights": rng.normal(size=slots),
        "baseline": rng.beta(family.alpha, family.beta, size),
        "amplitude": rng.lognormal(1.0, 1.0, size),
        "temperatures": rng.lognormal(-0.5, 1.5, (size, family.n_tessellations)),
    }
    if geometry.box is None:
        draws["centers"] = rng.integers(len(geometry.candidates), size=slots)
    else:
        draws["centers"] = rng.uniform(*geometry.box, (*slots, geometry.n_features))
    if family.weighted:
        draws["log_weights"] = rng.normal(0, 0.5, slots)
    if family.relevance:
        draws["relevance"] = rng.exponential(1.0, (size, geometry.n_features))
        draws["feature_weights"] = rng.poisson(draws["relevance"][:, None] * feature_rates(family))
    return draws


def squared_distances(family, draws, x, label):
    """Return one tessellation's squared distances, by draw, slot and point."""
    geometry, unit = family.geometry, mean_square(family) / 2
    if not family.relevance and geometry.box is None:
        table = cdist(geometry.candidates * geometry.scale, x * geometry.scale, geometry.metric)
        return table[draws["centers"]] ** 2 / unit
    centers = (
        draws["centers"] if geometry.box is not None else geometry.candidates[draws["centers"]]
    )
    squares = ((centers[:, :, None] - x) * geometry.scale) ** 2
    if not family.relevance:
        return squares.sum(axis=-1) / unit
    weights = draws["feature_weights"][:, label]
    weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    return np.einsum("skpj,sj->skp", squares, weights) * (geometry.scale > 0).sum() / unit


def add_up(family, draws, x):
    """Return the scaled sum of the tessellations, by draw and point."""
    in_use = np.arange(family.capacity) < draws["n_cells"][:, None]
    weights = np.exp(draws["log_weights"]) if family.weighted else np.ones(in_use.shape)
    total = 0.0
    for label in range(family.n_tessellations):
        own = (in_use & (draws["tessellations"] == label))[..., None]
        sharpness = weights / draws["temperatures"][:, label, None]
        scores = -sharpness[..., None] * squared_distances(family, draws, x, label)
        shares = own * softmax(np.where(own, scores, -1e300), axis=1)
        total += (shares * draws["heights"][..., None]).sum(axis=1)
    gain = draws["amplitude"] / np.sqrt(family.n_tessellations)
    return gain[:, None] * total


def evaluate(family, draws, x):
    """Return f by draw and point."""
    return expit(logit(draws["baseline"])[:, None] + add_up(family, draws, x))
