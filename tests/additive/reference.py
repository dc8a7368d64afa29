"""The documented priors of a curve and of an adjusted model, in plain NumPy.

Shares are drawn outright, with no urn. Each `draw_` function returns f by draw and row.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import eval_legendre

import bnpclass as bnp


def piecewise(**options):
    """Return a prior without the parts that a proof does not ask for."""
    return bnp.Piecewise(**{"smooth": False, "scale": "linear"} | options)


def log_uniform(rng, limits, size):
    return np.exp(rng.uniform(*np.moveaxis(np.log(limits), -1, 0), size))


def geometric(rng, ratio, size):
    return rng.geometric(1 - ratio, size) - 1


def centered(values, masses):
    return values - (values @ masses / masses.sum())[..., None]


def draw_pieces(rng, counts, x, masses, scales=(0.7, 6), widths=(0.1, 2), only_jumps=False):
    """Return a centered sum of so many pieces, how many of them are jumps, and their scale."""
    size, scale = len(counts), log_uniform(rng, scales, len(counts))
    edges = rng.dirichlet(np.ones(3), size).cumsum(axis=1)
    f, n_jumps = np.zeros((size, len(x))), np.zeros(size)
    for k in range(counts.max()):
        alive = np.flatnonzero(counts > k)
        column = len(alive), 1
        shape = (rng.random(column) > edges[alive]).sum(axis=1, keepdims=True) * (not only_jumps)
        past = rng.choice([-1, 1], column) * (x - rng.random(column))
        width = log_uniform(rng, widths, column)
        t = np.clip(past / width + 0.5, 0, 1)
        ramp, kink = t * t * (3 - 2 * t) * np.maximum(1, 2 * width), 4 * past.clip(0)
        f[alive] += rng.normal(0, scale[alive])[:, None] * np.choose(shape, [past > 0, ramp, kink])
        n_jumps[alive] += shape[:, 0] == 0
    return centered(f, masses), n_jumps, scale


def draw_smooth(rng, size, x, masses, presence=0.5):
    """Return a centered smooth term, and its decay, which is 0 where it is absent."""
    degrees = np.arange(2, 10)[:, None]
    columns = centered(eval_legendre(degrees, 2 * x - 1) * np.sqrt(2 * degrees + 1), masses)
    decays = rng.choice([0.2, 0.35, 0.5, 0.65], size) * (rng.random(size) < presence)
    deviations = log_uniform(rng, (0.12, 1.5), size) * (decays > 0) * decays ** (degrees - 2)
    return rng.normal(0, deviations).T @ columns, decays


def draw_extra(rng, size, index):
    """Return the rows' extra effects and their sd, which is 0 where they are absent."""
    sds = log_uniform(rng, (0.03, 1), size) * (rng.random(size) < 0.25)
    return sds[:, None] * rng.standard_normal((size, index.max() + 1))[:, index], sds


def draw_line(rng, counts, x, masses, sigma=1.0, cutoffs=(), is_steps=False, widths=(0.1, 2)):
    """Return the same with the line and the cutoffs, for x in [0, 1] and with no intercept."""
    scales = 0.7 * sigma, 6 * sigma
    f, n_jumps, scale = draw_pieces(rng, counts, x, masses, scales, widths, is_steps)
    columns = [4 * x * (not is_steps)]
    for cutoff in cutoffs:
        columns += [3.0 * (x >= cutoff), 6 * (x - cutoff).clip(0)]
    f += sigma * rng.standard_t(7, (len(f), len(columns))) @ centered(np.array(columns), masses)
    return f, n_jumps, scale


def draw_means(rng, size, labels, blocks, masses, is_adjuster=False):
    """Return the part of f from the clusters' means of the exposure, its shape and adjusters."""
    index, f = pd.factorize(labels, use_na_sentinel=False)[0], 0.0
    shares = (index[:, None] == index) * masses
    priors = [(1.0 if is_adjuster else 0.65, (0.25, 2)), (0.3, (0.1, 1)), (0.5, (0.05, 1))]
    for columns, (presence, limits) in zip(blocks, priors, strict=True):
        scale = log_uniform(rng, limits, (size, 1)) * (rng.random((size, 1)) < presence)
        for column in columns:
            means = shares @ column / shares.sum(axis=1)
            if np.ptp(means) > 1e-9 and abs(means - column).max() > 1e-9:
                means = centered(means, masses)
                f = f + rng.normal(0, scale) * means / np.sqrt(masses @ means**2)
    return f


def draw_shrunk(rng, size, flags, exposure, masses):
    """Return the part of f from many binary adjusters, with the exposure as they predict it."""
    flags, exposure, roots = centered(flags, masses), centered(exposure, masses), np.sqrt(masses)
    fitted = np.linalg.lstsq((flags * roots).T, exposure * roots)[0] @ flags
    slopes = log_uniform(rng, (0.02, 2.5), (size, 1)) * rng.standard_t(3, (size, len(flags)))
    free = 2.5 * rng.standard_t(7, (size, 1))
    return slopes @ flags + free * fitted / np.sqrt(masses @ exposure**2)


def draw_adjusted(rng, size, table, masses, exposure, roles, is_smooth=False, cells=()):
    """Return f with no intercept, the exposure's and the others' counts, and the clusters' sds."""

    def slope(name, scale):
        values = centered(table[name].to_numpy(), masses)
        return scale * rng.standard_t(7, (size, 1)) * values / np.sqrt(masses @ values**2)

    def levels(values, scale):
        index = pd.factorize(values)[0]
        effects = scale * rng.standard_t(7, (size, index.max() + 1))
        return np.where(index < 0, 0, effects[:, index])

    def curve(ratio, share, rows):
        if is_category(exposure):
            return 0, levels(table[exposure], 2.5 * share) * rows
        counts = geometric(rng, ratio, size)
        f = draw_pieces(rng, counts, table[exposure].to_numpy(), masses * rows)[0]
        if is_smooth:
            f += draw_smooth(rng, size, table[exposure].to_numpy(), masses, ratio)[0]
        return counts, (f + slope(exposure, 2.5 * share)) * rows

    def is_category(name):
        return not pd.api.types.is_numeric_dtype(table[name])

    masses, others, sds = masses / masses.sum(), np.zeros(size, int), []
    count, f = curve(0.5, 1.0, 1.0)
    for label in table[roles["by"]].unique() if "by" in roles else ():
        rows = (table[roles["by"]] == label).to_numpy()
        own, departure = curve(0.25, 0.4, rows)
        f, others = f + departure + 2.5 * rng.standard_t(7, (size, 1)) * rows, others + own
    adjusters = list(np.atleast_1d(roles.get("adjust", [])))
    if not is_category(exposure):
        x, flags = table[exposure].to_numpy(), []
        if "by" in roles:
            flags = list(pd.get_dummies(table[roles["by"]], dtype=float).to_numpy().T)
        shape = [*(flag * x for flag in flags), *eval_legendre([[2], [3]], 2 * x - 1)]
        rest = [1.0 * table[z].isna() if is_category(z) else table[z] for z in adjusters]
        blocks = [[x], shape, np.array(flags + rest)]
    if len(adjusters) > 8:
        f, adjusters = f + draw_shrunk(rng, size, blocks[2], x, masses), []
    for name in adjusters:
        if is_category(name):  # of many small levels
            f += levels(table[name], abs(rng.normal(0, 2, (size, 1))))
            f += draw_means(rng, size, table[name], blocks, masses, is_adjuster=True)
            f += 2.5 * rng.standard_t(7, (size, 1)) * table[name].isna().to_numpy()
            continue
        own, places = geometric(rng, 0.65, size), adjuster_places(table[name].to_numpy(), masses)
        f += slope(name, 2.5) + draw_pieces(rng, own, places, masses, (0.6, 3), (0.1, 0.8))[0]
        f += draw_smooth(rng, size, places, masses)[0] if is_smooth else 0
        others += own
    if "offset" in roles:
        f += centered(table[roles["offset"]].to_numpy(), masses)
    for names in [*np.reshape(roles.get("groups", []), (-1, 1)), *cells]:
        sds.append(abs(rng.normal(0, 2, size)))
        index = table.groupby(list(names)).ngroup().to_numpy()
        f += draw_means(rng, size, index, blocks, masses)
        f += sds[-1][:, None] * rng.standard_normal((size, index.max() + 1))[:, index]
    return f, count + 0 * others, others, np.reshape(sds, (-1, size)).T


def adjuster_places(values, masses):
    """Return the mean of each value's rank among the percentiles and its place in the range."""
    knots = np.quantile(values, np.linspace(0, 1, 101), weights=masses, method="inverted_cdf")
    ranks = np.array([stats.percentileofscore(knots, value, "mean") for value in values])
    return np.mean([(each - each.min()) / np.ptp(each) for each in (ranks, values)], axis=0)


def add_intercept(rng, f, is_informed):
    """Return f with an intercept, and the log of its prior over the density that it came from.

    Where there are data, the prior itself would waste most draws.
    """
    prior = stats.t(7, scale=5)
    proposal = stats.t(7, -f.mean(axis=1) - 0.2, 1.3) if is_informed else prior
    intercepts = proposal.rvs(len(f), rng)
    return f + intercepts[:, None], prior.logpdf(intercepts) - proposal.logpdf(intercepts)


def log_likelihood(name, f, y, trials):
    if name == "poisson":
        return f @ y - np.exp(np.minimum(f, 50)) @ trials
    return f @ y - np.logaddexp(0, f) @ trials
