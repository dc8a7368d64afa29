"""Curves against one covariate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from bnpclass.inference.posterior import Posterior, evenly_spaced, percent
from bnpclass.inference.settings import CI_PROB
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis
from bnpclass.plots.axes import new_axes
from bnpclass.plots.text import mean_label, plain
from bnpclass.results.statements import counts
from bnpclass.results.statements.sensitivity import Sensitivity

EMPTY_SHARE = 0.05  # of the domain: a shorter stretch without data is not shaded
RARE = 0.005  # of the trials, at either end
N_BINS = 30
_MAX_DOTS = 300
_TICK_GAP = 0.08


def plot_curve(
    posterior: Posterior, ax: Axes | None = None, *, ci_prob: float = CI_PROB, bins: int = N_BINS
) -> Axes:
    """Draw the mean, its band, observed rates and a rug."""
    x = _line(posterior)
    ax, decode = frame(posterior, ax), posterior.observations.covariates.decode
    label, ends = f"{percent(ci_prob)} pointwise band", np.unique(x[[0, -1]], axis=0)
    observed = posterior.observations.x
    if len(observed) and np.isin(observed, ends).all():  # a line would run where no x can be
        x = ends
        at, mean, band = decode(x[:, 0]), posterior.mean(x), posterior.band(x, ci_prob)
        ax.plot(at, mean, "_", ms=30, mew=2, label="posterior mean")
        ax.vlines(at, *band, color="C0", alpha=0.25, lw=20, label=label)
        ax.set_xticks(at, posterior.observations.covariates.format(ends))
        ax.margins(x=0.4)
    else:
        at, mean, band = decode(x[:, 0]), posterior.mean(x), posterior.band(x, ci_prob)
        ax.plot(at, mean, color="C0", lw=2, label="posterior mean")
        ax.fill_between(at, *band, color="C0", alpha=0.25, lw=0, label=label)
    rug(posterior, ax)
    if posterior.likelihood.has_outcome:
        observed_rates(posterior, ax, bins)
    else:
        _outcome_beside(posterior, ax, bins)
    is_common = is_within(posterior.observations, x, RARE)
    rate_limits(posterior, ax, *shown_range(np.array([[mean, *band]]), is_common[None]))
    return legend(ax)


def plot_draws(posterior: Posterior, ax: Axes | None = None, *, n_draws: int = 30) -> Axes:
    """Draw sampled curves behind their mean."""
    x = _line(posterior)
    ax, at = frame(posterior, ax), posterior.observations.covariates.decode(x[:, 0])
    f = posterior.family.evaluate(posterior.thinned(n_draws), x)
    ax.plot(at, f.T, color="C0", lw=0.7, alpha=0.4)[0].set_label("sampled curves")
    ax.plot(at, posterior.mean(x), color="black", lw=2, label="posterior mean")
    return legend(ax)


def plot_decomposition(posterior: Posterior, ax: Axes | None = None, *, n_counts: int = 5) -> Axes:
    """Draw the mean curve given each of the most probable counts."""
    parts, name = counts.decomposition(posterior, _line(posterior)), posterior.family.count_name
    ax = frame(posterior, ax)
    for index in np.sort(np.argsort(-parts["probability"].to_numpy())[:n_counts]):
        part = parts.isel({name: index})
        label = f"{name} = {int(part[name])} ({float(part['probability']):.0%})"
        ax.plot(part["x"].to_numpy(), part["mean"], lw=1.3, label=label)
    return legend(ax)


def plot_jumps(posterior: Posterior, ax: Axes | None = None, *, bins: int = 100) -> Axes:
    """Draw the probability of a jump in each bin, beside its prior."""
    table = counts.jump_probabilities(posterior, bins)
    ax, edges = frame(posterior, ax), np.append(table["lower"], table["upper"][-1:])
    heights = {name: np.append(values, values[-1]) for name, values in table.items()}
    ax.fill_between(edges, heights["probability"], step="post", lw=0, label="posterior")
    ax.step(edges, heights["prior_probability"], where="post", color="C1", label="prior")
    thing = "piece" if posterior.family.count_name == "n_pieces" else "jump"
    ax.set(ylabel=f"P(a {thing} in the bin), {bins} bins", ylim=(0, None))
    return legend(ax)


def plot_sensitivity(posterior: Posterior, ax: Axes | None = None, *, result: Sensitivity) -> Axes:
    """Draw the mean under other priors: along the covariate, or else against the fitted mean."""
    _, x, means = result
    (_, fitted), *others = ((label, mean.ravel()) for label, mean in means.items())
    if posterior.family.is_line:
        ax, at = frame(posterior, ax), posterior.observations.covariates.decode(x[:, 0])
        ax.plot(at, fitted, color="black", lw=2.5, label="as fitted")
        for label, mean in others:
            ax.plot(at, mean, lw=1.2, label=plain(label))
    else:
        ax = new_axes(ax)
        ax.axline((fitted[0], fitted[0]), slope=1, color="black", lw=1)
        for label, mean in others:
            ax.plot(fitted, mean, ".", ms=3, label=plain(label))
        ax.set(xlabel="mean as fitted", ylabel="mean under another prior")
    return legend(ax)


def _line(posterior: Posterior) -> np.ndarray:
    posterior.family.require_axis("This plot")
    return posterior.grid()


def _empty_stretches(posterior: Posterior) -> np.ndarray:
    """Return the two ends of each long stretch of the domain without data."""
    data, axis = posterior.observations, posterior.family.require_axis("This plot")
    edges = np.append(data.x[data.trials > 0, 0], [axis.lower, axis.upper])
    edges.sort()
    is_curved = axis.log_from is not None or axis.bend or axis.tame
    gaps = np.diff(axis.to_unit(edges) if is_curved else edges)
    if np.count_nonzero(gaps) < 2:  # a binary covariate
        return np.empty((0, 2))
    # On an even grid, such as five doses, the spacing itself is no hole in the data.
    typical = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    is_long = gaps > max(EMPTY_SHARE * gaps.sum(), 1.5 * typical)
    if is_curved:  # nor is the step from 1 to 2, however wide it is drawn
        steps = np.diff(edges)
        is_long &= steps > 1.5 * steps[steps > 0].min()
    long = np.flatnonzero(is_long)
    return np.column_stack([edges[long], edges[long + 1]])


def frame(posterior: Posterior, ax: Axes | None) -> Axes:
    """Label the axes, and shade long stretches without data, where f rests on the prior."""
    ax, data = new_axes(ax), posterior.observations
    ax.set(xlabel=plain(data.covariates.feature_names[0]), ylabel=mean_label(data))
    is_line = posterior.family.is_line
    if is_line and not data.covariates.is_date:
        scale_axis(posterior.family.require_axis(""), ax)
    stretches = _empty_stretches(posterior) if is_line else np.empty((0, 2))
    for number, ends in enumerate(data.covariates.decode(stretches)):
        ax.axvspan(*ends, color="0.92", lw=0, zorder=0, label=None if number else "no data")
    if data.covariates.is_date:
        zone = data.covariates.columns[0].time_zone
        ax.xaxis.set_major_locator(locator := AutoDateLocator(tz=zone))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=zone))
    return ax


def scale_axis(axis: Axis, ax: Axes, tick_gap: float = _TICK_GAP) -> None:
    """Space x as the prior does: with its place for zero, and with wild values at the margin."""
    if axis.bend or axis.tame:
        maps = (lambda x: axis.extended(np.ravel(x)).reshape(np.shape(x))), axis.from_unit
        ax.set_xscale("function", functions=maps)
        ax.set_xticks(ticks := _ticks(axis, tick_gap), [f"{tick:.12g}" for tick in ticks])
        ax.set_xlim(*axis.from_unit(np.array([-0.01, 1.01])))
    elif axis.log_from is not None and axis.zero_gap:
        # Matplotlib's linear part is `linscale` / 0.9 decades long.
        ax.set_xscale("symlog", linthresh=axis.log_from, linscale=0.9 * axis.zero_gap / np.log(10))
    elif axis.log_from is not None:
        ax.set_xscale("log")


def _ticks(axis: Axis, gap: float) -> list[float]:
    """Return the roundest value in each stretch of the axis, and any wild end."""
    first, last = axis.tame or (axis.lower, axis.upper)
    ticks = [end for end in (axis.lower, axis.upper) if not first <= end <= last or end == 0]
    if not axis.bend:
        candidates = list(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(first, last))
    else:
        rounded = (float(f"{x:.{digits}g}") for digits in (1, 2, 4, 8) for x in axis.spaced(200))
        candidates = sorted(rounded, key=_roughness)
    for tick in candidates:
        gaps = abs(axis.extended(np.array(ticks)) - axis.extended(np.array([tick])))
        is_wanted = not axis.bend or len(ticks) < 4 or _roughness(tick)[0] == 1
        if is_wanted and first <= tick <= last and (gaps > gap).all():
            ticks.append(tick)
    return sorted(ticks)


def _roughness(value: float) -> tuple[int, bool, bool]:
    digits = f"{abs(value):.8e}"[:10].replace(".", "").rstrip("0") or "0"
    return len(digits), digits not in "0125", digits != "1"


def _binned(posterior: Posterior, bins: int, y: Any = None) -> tuple[np.ndarray, ...]:
    """Return the place, mean and trials of each distinct x or of bins of about equal trials."""
    data = posterior.observations
    x = data.x[:, 0]
    edges = np.unique(x[evenly_spaced(len(x), 100_000)])
    if data.entry is not None:  # a risk under censoring needs more rows
        bins = int(np.clip(data.successes.sum() // 15, 3, bins))
    is_thin = len(edges) > 6 and data.trials.sum() < 10 * len(edges)
    if len(edges) > 2 * bins or (is_thin and posterior.likelihood.name != "normal"):
        n_bins = int(np.clip(data.trials.sum() // 20, min(4, bins), bins))
        quantiles = np.quantile(edges, np.arange(n_bins) / n_bins)
        edges = np.union1d(quantiles, _empty_stretches(posterior).mean(axis=1))
        if tame := posterior.family.require_axis("This plot").tame:  # wild values get their own
            edges = np.union1d(edges, [tame[0], np.nextafter(tame[1], np.inf)])
    index = np.searchsorted(edges[1:], x, side="right")
    trials = np.bincount(index, data.trials)
    used = trials > 0
    centers = edges[0] + np.bincount(index, (x - edges[0]) * data.trials)[used] / trials[used]
    means = (
        posterior.likelihood.observed(data, index)
        if y is None
        else np.bincount(index, y) / trials.clip(1)
    )[used]
    is_known = ~np.isnan(means)
    return data.covariates.decode(centers[is_known]), means[is_known], trials[used][is_known]


def observed_rates(
    posterior: Posterior, ax: Axes, bins: int, color: Any = "0.2", is_named: bool = True
) -> None:
    """Draw the rate at each distinct x or, if there are many, in bins."""
    if not posterior.observations.trials.any():
        return
    at, rates, trials = _binned(posterior, bins)
    if not len(at):
        return
    label = f"observed {posterior.likelihood.mean_name}"
    if trials.max() >= 2 * trials.min():
        label += f" (area: {posterior.likelihood.unit_name})"
    sizes = 4 + 36 * trials / trials.max()
    ax.scatter(at, rates, sizes, color=color, lw=0, zorder=3, label=label * is_named)


def _outcome_beside(posterior: Posterior, ax: Axes, bins: int) -> None:
    """Draw the outcome of a user's model on an axis of its own, as its link to f is unknown."""
    data = posterior.observations
    observed: Any = posterior.idata.children.get("observed_data", {})
    outcomes = [values for values in observed.values() if values.shape == (len(data.x),)]
    if len(outcomes) != 1:
        return
    name, y = str(outcomes[0].name), outcomes[0].to_numpy().astype(float)
    at = data.covariates.decode(data.x[:, 0])
    if len(y) > _MAX_DOTS or len(np.unique(y)) <= 2:
        (at, y, _), name = _binned(posterior, bins, y), f"mean of {name}"
    style: dict[str, Any] = {"color": "0.35", "ms": 3.5, "mew": 0}
    beside = ax.twinx()
    beside.plot(at, y, "o", **style)
    beside.set_ylabel(plain(f"observed {name}"), color="0.35")
    ax.plot([], [], "o", label=plain(f"observed {name} (right axis)"), **style)
    ax.figure.sca(ax)


def rug(posterior: Posterior, ax: Axes) -> None:
    """Mark rows along the bottom or, if they hold a yes, along the top."""
    data = posterior.observations.take(evenly_spaced(len(posterior.observations.x), 3000))
    marks = {0.015: data.trials > 0}
    if posterior.likelihood.is_probability:
        marks = {0.985: data.successes > 0, 0.015: data.successes < data.trials}
    style: dict[str, Any] = {"color": "0.2", "ms": 6, "mew": 0.7, "scaley": False}
    for height, rows in marks.items():
        at = data.covariates.decode(data.x[rows, 0])
        style["alpha"] = float(np.clip(100 / max(len(at), 1), 0.1, 0.7))
        ax.plot(at, np.full(len(at), height), "|", transform=ax.get_xaxis_transform(), **style)


def is_within(data: Observations, x: np.ndarray, tail: float) -> np.ndarray:
    """Return which points lie among the data, less a share of the trials at either end."""
    is_used = (data.trials > 0) & ~np.isnan(data.x[:, 0])
    if not is_used.any():
        return np.ones(len(x), bool)
    values, trials = data.x[is_used, 0], data.trials[is_used]
    ends = np.quantile(values, [tail, 1 - tail], weights=trials, method="inverted_cdf")
    return x[:, 0] == x[:, 0].clip(*ends)


def shown_range(tables: np.ndarray, is_common: np.ndarray) -> tuple[float, float]:
    """Return the range of curves, given their centers and bands by curve, part and point.

    Where data are rare, a band may be cut off, so that it does not flatten the rest.
    """
    is_common = is_common | ~is_common.any(axis=1, keepdims=True)
    needed = np.append(tables.swapaxes(0, 1)[:, is_common], tables[:, 0])
    low, high = needed.min(), needed.max()
    return max(tables.min(), low - (high - low) / 4), min(tables.max(), high + (high - low) / 4)


def rate_limits(posterior: Posterior, ax: Axes, low: float, high: float) -> None:
    """Show a range and the observed rates, and any end of the mean's range that is near them."""
    for dots in (one for one in ax.collections if isinstance(one, PathCollection)):
        rates = np.asarray(dots.get_offsets())[:, 1]
        low, high = rates.min(initial=low), rates.max(initial=high)
    least, most = posterior.likelihood.mean_range
    if low - least < 2 * (high - low) and low - least < most - low:
        low = least
    if most - high < 0.2 * (high - low):
        high = most
    if low < high:
        ax.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))


def legend(ax: Axes) -> Axes:
    n_entries = len(ax.get_legend_handles_labels()[0])
    is_wide = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi > 4.5
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.5,
        ncols=min(n_entries, 2 if n_entries == 4 or not is_wide else 3),
        frameon=False,
        fontsize="small",
    )
    return ax
