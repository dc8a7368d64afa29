"""The smoothed Voronoi prior, written from its definition in plain NumPy."""

import numpy as np
from scipy.special import expit, logit, softmax

from bnpclass.partitions.smooth_voronoi import target


def draw_prior(rng, family, log_prior, size):
    """Return independent states."""
    slots, geometry = (size, family.capacity), family.geometry
    draws = {
        "n_cells": rng.choice(len(log_prior), size, p=softmax(log_prior)),
        "tessellations": rng.integers(family.n_tessellations, size=slots),
        "heights": rng.normal(size=slots),
        "baseline": rng.beta(family.alpha, family.beta, size),
        "amplitude": rng.lognormal(target.AMPLITUDE_MU, target.AMPLITUDE_SIGMA, size),
        "temperatures": rng.lognormal(
            target.TEMPERATURE_MU, target.TEMPERATURE_SIGMA, (size, family.n_tessellations)
        ),
    }
    if geometry.box is None:
        draws["centers"] = rng.integers(len(geometry.candidates), size=slots)
    else:
        draws["centers"] = rng.uniform(*geometry.open_box, (*slots, geometry.n_features))
    if family.weighted:
        draws["log_weights"] = rng.normal(0, target.WEIGHT_SIGMA, slots)
    if family.relevance:
        shape = target.RELEVANCE_SHAPE
        draws["relevance"] = rng.gamma(shape, 1 / shape, (size, geometry.n_features))
        draws["feature_weights"] = rng.poisson(draws["relevance"][:, None] * family.rates)
    return draws


def squared_distances(family, draws, x, label):
    """Return one tessellation's squared distances, by draw, slot and point."""
    geometry = family.geometry
    if not family.relevance and geometry.box is None:
        return geometry.squared_distances(geometry.candidates, x)[draws["centers"]] / family.unit
    squares = ((geometry.locate(draws["centers"])[:, :, None] - x) * geometry.scale) ** 2
    if not family.relevance:
        return squares.sum(axis=-1) / family.unit
    weights = draws["feature_weights"][:, label]
    weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    return np.einsum("skpj,sj->skp", squares, weights) * (geometry.scale > 0).sum() / family.unit


def evaluate(family, draws, x):
    """Return f by draw and point."""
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
    return expit(logit(draws["baseline"])[:, None] + gain[:, None] * total)
