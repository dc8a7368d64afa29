"""What `Piecewise` does with a table: several covariates, missing values or several classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from bnpclass.additive.design import learn_design
from bnpclass.additive.family import AdditiveFamily, merge_rows
from bnpclass.additive.table import Table
from bnpclass.base.limits import MAX_COUNT, MAX_FIXED_COLUMNS
from bnpclass.base.messages import mention, option
from bnpclass.graph.counts import CountTable
from bnpclass.inputs.columns import listing
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import Family
from bnpclass.priors.counts import choose_capacity, count_table
from bnpclass.priors.prior import Prior

_MEAN_COUNT, _MEAN_PER_CLASS, _COUNT_SHAPE = 22, 10, 3
_FEW_ROWS = 3


def is_table(data: Observations) -> bool:
    """Return whether the data are more than one ordered covariate against a binary outcome."""
    covariates = data.covariates
    is_line = data.x.shape[1] == 1 and not covariates.is_indicator.any()
    return not is_line or bool(np.isnan(data.x).any()) or data.labels is not None


def freeze_table(prior: Any, data: Observations) -> tuple[int, Table]:
    """Return the capacity and the recipe for a table. A user's term has no intercept."""
    for name, is_given in [
        ("cutoffs", bool(prior.cutoffs)),
        ("domain", prior.domain is not None),
        ("scale", prior.scale == "log"),
    ]:
        if is_given:
            raise ValueError(
                option(name, getattr(prior, name))
                + " applies to one complete covariate and two classes. On a table, pieces read "
                + mention("ranks. To study one covariate given others, put those in {adjust=}.")
            )
    n_classes = 2 if data.labels is None else len(data.classes)
    masses = data.trials + (not data.trials.any())
    (x, index), is_centered = merge_rows(data.x[masses > 0]), not likelihood_of(data).has_outcome
    design = learn_design(
        data.covariates,
        x,
        np.bincount(index, masses[masses > 0]),
        has_intercept=not is_centered,
        trend=bool(prior.trend),
        has_landmarks=prior.max_order > 1,
    )
    n_columns = design.n_slopes + is_centered * sum(
        design.features[j].n_levels for j in design.wide
    )
    if n_columns > MAX_FIXED_COLUMNS:  # every run takes the cube of this number
        raise ValueError(
            f"The covariates and their levels need {n_columns:,} slopes, and the limit is "
            f"{MAX_FIXED_COLUMNS:,}. "
            + mention("Use fewer covariates, or {trend=False} to do without slopes.")
        )
    return _capacity(_with_count(prior, n_classes), int(masses.sum()), n_classes), Table(
        design=design,
        shapes=prior.shapes,
        max_order=int(prior.max_order),
        sigma=float(prior.sigma),
        anchors=data.x,
        masses=masses / masses.sum(),
        n_classes=n_classes,
        is_centered=is_centered,
    )


def settled(prior: Prior, family: Family) -> Prior:
    """Return the prior with a table's default for its number of pieces, in all classes together."""
    if isinstance(family, AdditiveFamily) and isinstance(family.recipe, Table):
        return _with_count(prior, family.recipe.n_classes)
    return prior


def _with_count(prior: Any, n_classes: int) -> Prior:
    if prior.n_pieces is not None:
        return prior
    return replace(prior, n_pieces=_count(_MEAN_COUNT + _MEAN_PER_CLASS * (n_classes - 2)))


def table_alternatives(prior: Any) -> dict[str, Prior]:
    """Return the priors that `sensitivity` tries."""
    return {
        "n_pieces: mean 5": replace(prior, n_pieces=_count(5)),
        "sigma: doubled": replace(prior, sigma=2 * prior.sigma),
    }


def advise_classes(data: Observations) -> list[str]:
    """Warn of classes so small that they may be typing errors or codes for an unknown outcome."""
    if data.labels is None:
        return []
    sizes = np.bincount(data.labels, data.trials, len(data.classes))
    rare = [label for label, size in zip(data.classes, sizes, strict=True) if size < _FEW_ROWS]
    if not rare:
        return []
    return [
        f"These classes of {data.outcome!r} have fewer than {_FEW_ROWS} rows: {listing(rare)}. If "
        "one is misspelled or stands for an unknown outcome, correct it or mark it as missing."
    ]


def _count(mean: int) -> CountTable:
    p = _COUNT_SHAPE / (_COUNT_SHAPE + mean)
    table = stats.nbinom.logpmf(np.arange(MAX_COUNT + 2), _COUNT_SHAPE, p)
    return CountTable(table, f"NegativeBinomial(mu={mean}, alpha={_COUNT_SHAPE})")


def _capacity(prior: Prior, n_trials: int, n_classes: int) -> int:
    """Leave less room than `choose_capacity` would, since each slot takes 200 bytes per draw."""
    headroom = int(min(n_trials, 100_000) ** 0.5 * n_classes / 2)
    table = count_table(prior)
    return choose_capacity(prior, headroom + table.quantile(1e-4) - table.reach())
