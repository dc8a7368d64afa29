"""Figures of predictions: the ROC curve, calibration, net benefit and one row's contributions."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.columns import listing
from bnpclass.inputs.labels import find_labels
from bnpclass.plots.axes import new_panels
from bnpclass.plots.text import plain
from bnpclass.results.prediction import metrics, tables
from bnpclass.results.prediction.explanation import explain
from bnpclass.results.prediction.trial import Trial, make_trial
from bnpclass.results.views import Views

PREDICTION_KINDS = ("roc", "reliability", "decision", "explanation")
N_TERMS = 15
_GUIDE: dict[str, Any] = {"color": "0.5", "lw": 1, "ls": ":", "zorder": 0}
_SQUARE, _WIDE = (4.8, 4.6), (6.0, 4.2)


def is_of_predictions(kind: str | None, options: dict[str, Any]) -> bool:
    """Without new data, "calibration" is the check of the model against replicated data."""
    return kind in PREDICTION_KINDS or (kind == "calibration" and "data" in options)


def plot_predictions(
    views: Views, kind: Any, ax: Any, label: Any, ci_prob: float | None = None, **options: Any
) -> Any:
    """Draw one of `PREDICTION_KINDS`, with a panel for each class unless `label` picks one."""
    posterior = views.posterior
    ci_prob = posterior.ci_prob(ci_prob)
    if kind == "explanation":
        return _plot_explanation(views, ax, label, ci_prob, **options)
    draw: Any = {"roc": _draw_roc, "decision": _draw_decision}.get(kind, _draw_reliability)
    own = {name: options.pop(name) for name in ("bins", "risk") if name in options}
    trial = make_trial(posterior, f"kind={kind!r}", **options)
    panels = {key: partial(draw, trial, k, ci_prob, **own) for key, k in trial.outputs.items()}
    return _in_panels(panels, ax, label, _WIDE if kind == "decision" else _SQUARE, trial.basis)


def _in_panels(
    panels: Mapping[Any, Callable[[Axes], None]],
    ax: Any,
    label: Any,
    size: tuple[float, float],
    title: str,
) -> Any:
    has_classes = list(panels) != [""]
    if label is not None:
        if not has_classes:
            raise ValueError("In this figure, label= picks a class. This fit has none to pick.")
        if (place := find_labels([label], panels)[0]) < 0:
            raise ValueError(f"Say which class with label=, one of {listing(panels, 20)}.")
        panels = dict([list(panels.items())[place]])
    axes = new_panels(ax, -(-len(panels) // 3), min(len(panels), 3), size)
    for (key, draw), panel in zip(panels.items(), axes.flat, strict=False):
        draw(panel)
        panel.set_title(plain(f"class {key}: " * has_classes + title), fontsize="medium")
    for panel in axes.flat[len(panels) :] if ax is None else ():
        panel.set_visible(False)
    return axes.flat[0] if len(panels) == 1 else axes


def _draw_roc(trial: Trial, output: int, ci_prob: float, ax: Axes) -> None:
    value, lower, upper = tables.auc(trial, output, ci_prob)
    label = f"AUC {value:.3f} ({percent(ci_prob)}: {lower:.3f} to {upper:.3f})"
    ax.plot(*metrics.roc(trial.scored(output), trial.placements(output)), label=label)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlabel="1 - specificity", ylabel="sensitivity", aspect="equal")
    ax.legend(frameon=False, loc="lower right")


def _draw_reliability(trial: Trial, output: int, ci_prob: float, ax: Axes, bins: int = 10) -> None:
    if not (isinstance(bins, Integral) and 1 <= bins <= 100):
        raise ValueError(f"bins must be a whole number from 1 to 100, not {bins!r}.")
    table, rows = tables.reliability(trial, output, ci_prob, bins), trial.scored(output)
    top = min(1.05 * table[["predicted", "upper"]].to_numpy().max(), 1.0)
    ax.vlines(table["predicted"], table["lower"], table["upper"])
    label = f"observed, with {percent(ci_prob)} interval"
    ax.plot(table["predicted"], table["observed"], "o", ms=5, label=label)
    ax.plot([0, top], [0, top], label="perfect calibration", **_GUIDE)
    heights, edges = np.histogram(rows.risks, 50, (0, top), weights=rows.weights)
    floor = -0.12 * top
    heights = floor * (1 - 0.8 * heights / heights.max())
    ax.stairs(heights, edges, baseline=floor, fill=True, color="0.75", label="predicted risks")
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    ax.set(xlabel="predicted risk", ylabel="observed rate", ylim=(floor, 1.02 * top))
    ax.legend(frameon=False, loc="upper left")


def _draw_decision(trial: Trial, output: int, ci_prob: float, ax: Axes, risk: Any = None) -> None:
    rows = trial.scored(output)
    rate = rows.events.sum() / rows.weights.sum()
    if risk is None:
        top = np.quantile(rows.risks, 0.99, weights=rows.weights, method="inverted_cdf")
        risk = np.linspace(0, min(max(top, 1.5 * rate), 0.95), 81)[1:]
    table = tables.decide_one(trial, output, np.sort(tables.read_risks(risk)), ci_prob)
    ax.plot(table["net_benefit"], label=f"act on the fit's risks, with {percent(ci_prob)} interval")
    ax.fill_between(table.index, table["net_benefit_lower"], table["net_benefit_upper"], alpha=0.2)
    ax.plot(table["net_benefit_all"], color="0.3", lw=1, ls="--", label="act on everyone")
    ax.axhline(0, label="act on no one", **_GUIDE)
    top = max(1.25 * rate, table["net_benefit_upper"].max())
    ax.set(xlabel="risk at which one acts", ylabel="net benefit", ylim=(-0.2 * top, top))
    ax.legend(frameon=False, loc="upper right")


def _plot_explanation(views: Views, ax: Any, label: Any, ci_prob: float, row: Any = None) -> Any:
    if row is None or len(x := views.of_rows(row).points(row)) != 1:
        raise ValueError("kind='explanation' draws one row. Give it as in row=frame.iloc[[0]].")
    table = explain(views.posterior, x, ci_prob).loc[0]
    parts = (
        {"": table}
        if table.index.nlevels == 1
        else {k: table.loc[k] for k in table.index.unique(0)}
    )
    panels = {
        k: partial(_draw_explanation, views.posterior, part, ci_prob) for k, part in parts.items()
    }
    height = 1.8 + 0.28 * min(len(views.posterior.observations.covariates.names), N_TERMS + 1)
    return _in_panels(panels, ax, label, (6.0, height), "one row's contributions")


def _draw_explanation(posterior: Posterior, table: pd.DataFrame, ci_prob: float, ax: Axes) -> None:
    baseline, total = table["mean"].iloc[0], table["mean"].sum()
    terms = table.iloc[1:].sort_values("mean", key=abs, ascending=False)
    shown, rest = terms.iloc[:N_TERMS], terms.iloc[N_TERMS:]
    labels = [plain(f"{name} = {value}") for name, value in shown["value"].items()]
    means = list(shown["mean"])
    if len(rest):
        labels, means = [*labels, f"{len(rest)} more"], [*means, rest["mean"].sum()]
    ax.barh(
        range(len(means)), means, 0.7, color=["C1" if m > 0 else "C0" for m in means], alpha=0.6
    )
    ax.hlines(range(len(shown)), shown["lower"], shown["upper"], color="0.2")
    ax.axvline(0, **_GUIDE)
    ax.set_yticks(range(len(means)), labels)
    ax.use_sticky_edges = False
    ax.set(
        xlabel=f"contribution to the {posterior.likelihood.link_name}, with {percent(ci_prob)} "
        f"interval\nbaseline {baseline:.3g}, this row {total:.3g}",
        ylim=(len(means) - 0.4, -0.6),
    )
