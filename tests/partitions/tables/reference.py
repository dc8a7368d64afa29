"""A table's prior in plain NumPy, with the shares drawn outright and no urn."""

import numpy as np
from scipy.special import log_softmax

from bnpclass.terms.pieces import values as p


def log_uniform(rng, ranges, size):
    return np.exp(rng.uniform(*np.moveaxis(np.log(ranges), -1, 0), size))


def choose(rng, weights):
    """Draw an index into the last axis."""
    return np.argmax(np.log(weights + 1e-300) + rng.gumbel(size=weights.shape), axis=-1)


def draw_prior(rng, family, count_probabilities, size):
    """Return draws in the layout of a fit's, but without `centers`."""
    prior, fixed = family.piece_prior(np.zeros(1)), family.scales
    n_functions = 1 if family.n_classes == 2 else family.n_classes
    shape, each = (size, family.capacity, family.max_order), np.arange(size)[:, None, None]
    counts = rng.choice(len(count_probabilities), size, p=count_probabilities)
    shares = rng.gamma(prior.shares[0], size=(size, len(prior.shapes)))
    covariates = choose(rng, np.broadcast_to(shares[:, None, None], (*shape, len(prior.shapes))))
    shapes = choose(
        rng, rng.gamma(prior.shapes, size=(size, *prior.shapes.shape))[each, covariates]
    )
    n_levels = prior.n_levels[covariates]
    choices = np.where(shapes == p.SUBSET, 2.0 ** np.minimum(n_levels, 52), np.maximum(n_levels, 1))
    pieces = np.zeros((*shape, p.N_FIELDS))
    pieces[..., p.SHAPE], pieces[..., p.COVARIATE] = shapes, covariates
    pieces[..., p.LOCATION] = rng.random(shape)
    pieces[..., p.WIDTH] = log_uniform(rng, prior.widths[covariates], shape) * (
        shapes == p.STRAIGHT
    )
    pieces[..., p.DIRECTION] = rng.choice([-1, 1], shape)
    pieces[..., p.MISSING] = rng.integers(2, size=shape)
    pieces[..., p.LEVELS] = np.floor(choices * rng.random(shape))
    orders = 1 + rng.choice(family.max_order, shape[:2], p=prior.orders[0])
    is_used = np.arange(family.capacity) < counts[:, None]
    pieces[np.arange(family.max_order) >= (orders * is_used)[..., None]] = 0

    scales = log_uniform(rng, prior.scales, (size, 1))
    spreads = np.maximum(1, 1.5 * pieces[..., p.WIDTH]).prod(axis=2)
    fixed_scales = log_uniform(rng, fixed.ranges, (size, len(fixed.ranges)))
    deviations = np.c_[fixed_scales, np.full(size, fixed.intercept)][:, None, fixed.groups]
    tails = rng.standard_t(fixed.degrees, (size, n_functions, len(fixed.groups)))
    return {
        "n_pieces": counts,
        "class_pieces": rng.multinomial(counts, rng.dirichlet(np.ones(n_functions), size)),
        "pieces": pieces,
        "scales": scales,
        "coefficients": rng.normal(0, scales * spreads) * is_used,
        "fixed_scales": fixed_scales,
        "fixed_coefficients": (deviations * tails)[:, 0 if n_functions == 1 else slice(None)],
    }


def piece_values(family, pieces, x):
    """Return uncentered pieces by draw, slot and point."""
    field = {name: pieces[..., [getattr(p, name)]] for name in ("SHAPE", "WIDTH", "DIRECTION")}
    levels, shape = pieces[..., p.LEVELS].astype(int), field["SHAPE"]
    rows = pieces[..., p.COVARIATE].astype(int) + levels * (shape[..., 0] != p.SUBSET)
    at = family.design.positions(family.design.values(x))[rows]
    distance = field["DIRECTION"] * (at - pieces[..., [p.LOCATION]])
    ramp = np.clip(distance / np.maximum(field["WIDTH"], 1e-9) + 0.5, 0, 1)
    member = levels[..., None] >> np.nan_to_num(at).clip(0).astype(int) & 1
    values = np.select([shape == p.JUMP, shape == p.STRAIGHT], [distance > 0, ramp], member)
    values = np.where(np.isnan(at), pieces[..., [p.MISSING]], values)
    return np.where(shape == p.UNUSED, 1, values).prod(axis=2)


def log_probabilities(family, draws, x):
    """Return the classes' log probabilities by draw, point and class."""
    design, size = family.design, len(draws["n_pieces"])
    centers = piece_values(family, draws["pieces"], family.anchors) @ family.masses
    terms = piece_values(family, draws["pieces"], x) - centers[..., None]
    terms *= draws["coefficients"][..., None]
    values = design.values(x)
    columns = [design.columns(values)]
    columns += [np.arange(design.features[j].n_levels)[:, None] == values[j] for j in design.wide]
    f = draws["fixed_coefficients"].reshape(size, -1, len(design.groups)) @ np.vstack(columns)
    if family.n_classes == 2:
        f = np.concatenate([0 * f, f + terms.sum(axis=1, keepdims=True)], axis=1)
    else:
        ends, slots = draws["class_pieces"].cumsum(axis=1)[..., None], np.arange(family.capacity)
        f += ((ends - draws["class_pieces"][..., None] <= slots) & (slots < ends)) @ terms
    return log_softmax(f, axis=1).swapaxes(1, 2)
