"""Other reasonable priors, to see how much an answer owes to the one that was chosen."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

from bnpclass.graph.counts import CountTable
from bnpclass.priors.heights import HeightOptions
from bnpclass.priors.metric import MetricOptions
from bnpclass.priors.prior import Prior


@singledispatch
def alternatives(prior: Any) -> dict[str, Prior]:
    """Return priors by label, each with one option changed. A prior may register its own."""
    name, start = prior.family_class.count_name, prior.family_class.min_count
    changes: dict[str, dict[str, Any]] = {
        f"{name}: geometric, mean {start + (1 - p) / p:g}": {name: CountTable.geometric(start, p)}
        for p in (0.8, 0.1)
    }
    if isinstance(prior, HeightOptions):
        if prior.base_rate is None:
            changes["heights: centered"] = {"base_rate": "auto", "alpha": 1.0, "beta": 1.0}
        else:
            changes["heights: uniform"] = {"base_rate": None}
    if scale := getattr(prior, "scale", None):
        other = "linear" if scale == "rank" else "rank"
        changes[f"scale: {other}"] = {"scale": other}
    if getattr(prior, "monotone", None):
        changes["monotone: None"] = {"monotone": None}
    if isinstance(prior, MetricOptions):
        label = "cells: unweighted" if prior.weighted else "cells: weighted"
        changes[label] = {"weighted": not prior.weighted}
    return {label: replace(prior, **options) for label, options in changes.items()}
