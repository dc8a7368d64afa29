"""A table's prior in plain NumPy, with the shares drawn outright and no urn."""

import numpy as np
from scipy import stats
from scipy.special import log_softmax

from bnpclass.terms.pieces import values as p
from tests.additive.reference import log_uniform


def choose(rng, weights, shape):
    """Draw indices into the last axis."""
    edges = weights.cumsum(axis=-1)
    return (rng.random((*shape, 1)) * edges[..., -1:] >= edges).sum(axis=-1)


def describe_factors(design):
    """Return for each covariate its share, its shapes' shares, its widths and its choices."""
    rows = []
    for feature in design.features:
        if feature.is_nominal:  # one more level stands for those never seen
            rows.append((1, {p.SUBSET: 1}, (1, 1), 2 ** (feature.n_levels + 1)))
        else:
            rows.append((1, {p.JUMP: 1, p.STRAIGHT: 3 * (len(feature.knots) > 2)}, (0.1, 1.5), 1))
    if len(design.landmarks):
        rows.append((5, {p.STRAIGHT: 1}, (0.05, 0.7), 2 * len(design.landmarks)))
    shares, shapes, widths, choices = zip(*rows, strict=True)
    shapes = [[own.get(shape, 0) for shape in range(p.N_SHAPES)] for own in shapes]
    return map(np.array, (shares, shapes, widths, choices))


def draw_prior(rng, recipe, count_probabilities, size):
    """Return draws in the layout of a fit's, but without `centers`."""
    design, sigma, capacity = recipe.design, recipe.sigma, len(count_probabilities) - 1
    shares, forms, widths, choices = describe_factors(design)
    n_functions = 1 if recipe.n_classes == 2 else recipe.n_classes
    shape, each = (size, capacity, recipe.max_order), np.arange(size)[:, None, None]
    counts = rng.choice(capacity + 1, size, p=count_probabilities)
    covariates = choose(rng, rng.gamma(shares, size=(size, 1, 1, len(shares))), shape)
    shapes = choose(rng, rng.gamma(forms, size=(size, *forms.shape))[each, covariates], shape)
    pieces = np.zeros((*shape, p.N_FIELDS))
    pieces[..., p.SHAPE], pieces[..., p.COVARIATE] = shapes, covariates
    pieces[..., p.LOCATION] = rng.random(shape)
    pieces[..., p.WIDTH] = log_uniform(rng, widths[covariates], shape) * (shapes == p.STRAIGHT)
    pieces[..., p.DIRECTION] = rng.choice([-1, 1], shape)
    pieces[..., p.MISSING] = rng.integers(2, size=shape)
    pieces[..., p.LEVELS] = np.floor(choices[covariates] * rng.random(shape))
    orders = 1 + choose(rng, np.array([0.4, 0.4, 0.2][: recipe.max_order]), shape[:2])
    is_used = np.arange(capacity) < counts[:, None]
    pieces[np.arange(recipe.max_order) >= (orders * is_used)[..., None]] = 0

    scales = sigma * log_uniform(rng, (0.5, 6), (size, 1))
    spreads = np.maximum(1, 1.5 * pieces[..., p.WIDTH]).prod(axis=2)
    sizes = [1, design.n_slopes, *(design.features[j].n_levels for j in design.wide)]
    limits = [(0.02, 2)] + [(0.03, 2)] * len(design.wide)
    fixed_scales = sigma * log_uniform(rng, limits, (size, len(limits)))
    deviations = np.c_[np.full(size, 5 * sigma), fixed_scales].repeat(sizes, axis=1)[:, None]
    tails = rng.standard_t(2, (size, n_functions, sum(sizes)))
    return {
        "n_pieces": counts,
        "class_pieces": rng.multinomial(counts, rng.dirichlet(np.ones(n_functions), size)),
        "pieces": pieces,
        "scales": scales,
        "coefficients": rng.normal(0, scales * spreads) * is_used,
        "fixed_scales": fixed_scales,
        "fixed_coefficients": (deviations * tails)[:, 0 if n_functions == 1 else slice(None)],
    }


def narrow_intercepts(rng, draws, sigma):
    """Draw them anew, since data rule out most of their prior. Return the log weights for that."""
    intercepts = draws["fixed_coefficients"][..., 0].T
    intercepts = intercepts if intercepts.ndim == 2 else intercepts[None]
    scales = np.array([[3.2], [3.0], [3.0]]) if len(intercepts) > 1 else 2.0
    proposal = stats.t(2, scale=sigma * scales)
    intercepts[:] = steps = proposal.rvs(intercepts.shape, rng)
    intercepts[1:] += steps[0]  # the data show only the classes' differences
    return (stats.t.logpdf(intercepts, 2, scale=5 * sigma) - proposal.logpdf(steps)).sum(axis=0)


def piece_values(recipe, pieces, x):
    """Return uncentered pieces by draw, slot and point."""
    field = {name: pieces[..., [getattr(p, name)]] for name in ("SHAPE", "WIDTH", "DIRECTION")}
    levels, shape = pieces[..., p.LEVELS].astype(int), field["SHAPE"]
    rows = pieces[..., p.COVARIATE].astype(int) + levels * (shape[..., 0] != p.SUBSET)
    at = recipe.design.positions(x)[rows]
    distance = field["DIRECTION"] * (at - pieces[..., [p.LOCATION]])
    ramp = np.clip(distance / np.maximum(field["WIDTH"], 1e-9) + 0.5, 0, 1)
    member = levels[..., None] >> np.nan_to_num(at).clip(0).astype(int) & 1
    values = np.select([shape == p.JUMP, shape == p.STRAIGHT], [distance > 0, ramp], member)
    values = np.where(np.isnan(at), pieces[..., [p.MISSING]], values)
    return np.where(shape == p.UNUSED, 1, values).prod(axis=2)


def log_probabilities(recipe, draws, x):
    """Return the classes' log probabilities by draw, point and class."""
    design, size = recipe.design, len(draws["n_pieces"])
    centers = piece_values(recipe, draws["pieces"], recipe.anchors) @ recipe.masses
    terms = piece_values(recipe, draws["pieces"], x) - centers[..., None]
    terms *= draws["coefficients"][..., None]
    wide = (design.features[j] for j in design.wide)
    flags = (np.arange(one.n_levels)[:, None] == one.values(x) for one in wide)
    columns = np.vstack([np.ones(len(x)), design.slopes(x).T, *flags])
    f = draws["fixed_coefficients"].reshape(size, -1, len(columns)) @ columns
    if recipe.n_classes == 2:
        f = np.concatenate([0 * f, f + terms.sum(axis=1, keepdims=True)], axis=1)
    else:
        ends, slots = draws["class_pieces"].cumsum(axis=1)[..., None], np.arange(terms.shape[1])
        f += ((ends - draws["class_pieces"][..., None] <= slots) & (slots < ends)) @ terms
    return log_softmax(f, axis=1).swapaxes(1, 2)
