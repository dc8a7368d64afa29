"""What `Piecewise` does with a table: several covariates, missing values or several classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import stats

from bnpclass.base.limits import MAX_COUNT
from bnpclass.base.messages import mention, option
from bnpclass.graph.counts import CountTable
from bnpclass.graph.pieces import log_uniform
from bnpclass.inputs.columns import listing
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Family
from bnpclass.partitions.tables.design import learn_design
from bnpclass.partitions.tables.family import TableFamily, check_columns
from bnpclass.partitions.tables.sampler import merge_rows
from bnpclass.priors.counts import choose_capacity, count_table
from bnpclass.priors.prior import Prior

_MEAN_COUNT, _MEAN_PER_CLASS, _COUNT_SHAPE = 22, 10, 3
_FEW_ROWS = 3


def is_table(data: Observations) -> bool:
    """Return whether the data are more than one ordered covariate against a binary outcome."""
    covariates = data.covariates
    is_line = data.x.shape[1] == 1 and not covariates.is_indicator.any()
    return not is_line or covariates.keeps_missing or data.labels is not None


def freeze_table(prior: Any, data: Observations, is_latent: bool = False) -> TableFamily:
    """Return the family for a table. A latent term has no intercept and no link."""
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
    rows = merge_rows(data.x, np.zeros(1, np.int64), masses[None], 1)
    design = learn_design(
        data.covariates,
        rows.x,
        rows.counts[0],
        has_intercept=not is_latent,
        trend=bool(prior.trend),
        has_landmarks=prior.max_order > 1,
    )
    check_columns(design.n_columns)
    return TableFamily(
        capacity=_capacity(_with_count(prior, n_classes), int(masses.sum()), n_classes),
        design=design,
        shapes=prior.shapes,
        max_order=int(prior.max_order),
        sigma=float(prior.sigma),
        anchors=data.x,
        masses=masses / masses.sum(),
        n_classes=n_classes,
        is_latent=is_latent,
    )


def settled(prior: Prior, family: Family) -> Prior:
    """Return the prior with a table's default for its number of pieces, in all classes together."""
    return _with_count(prior, family.n_classes) if isinstance(family, TableFamily) else prior


def _with_count(prior: Any, n_classes: int) -> Prior:
    if prior.n_pieces is not None:
        return prior
    return replace(prior, n_pieces=_count(_MEAN_COUNT + _MEAN_PER_CLASS * (n_classes - 2)))


def fixed_variables(family: TableFamily) -> dict[str, TensorVariable]:
    """Return the `.dist()` of the fixed coefficients' scales, and then theirs."""
    if family.n_classes > 2:
        raise ValueError(
            "A fit of several classes has no PyMC model behind it, and takes no hyperprior. For a "
            "model of your own, give pm.Categorical one Piecewise().prior() per class."
        )
    prior = family.scales
    variables = {"fixed_scales": log_uniform(*prior.ranges.T)}
    if len(prior.groups):
        sigma = pt.concatenate([variables["fixed_scales"], [prior.intercept]])[prior.groups]
        variables["fixed_coefficients"] = pm.StudentT.dist(prior.degrees, sigma=sigma)
    return variables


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
