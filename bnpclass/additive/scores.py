"""A survey's scores by PSU, and the effective sample size that they imply."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import stats

from bnpclass.additive.family import merge_rows
from bnpclass.base.limits import check_array_size
from bnpclass.base.strata import centered_totals, degrees_of_freedom
from bnpclass.engine.surrogate import expand, pseudo_data
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.likelihood import Target
from bnpclass.likelihoods.table import likelihood_of

_DEGREE = 4  # of the polynomials along which a lone exposure's design effect is measured
_N_NEWTON, _LONGEST_STEP = 12, 2.0
_MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class SampledUnits:
    """Rows that each lie within one PSU, with their likelihood's targets."""

    targets: list[Target]
    index: np.ndarray  # into the merged rows
    psus: np.ndarray
    strata: np.ndarray  # by PSU
    degrees: int

    @classmethod
    def of(cls, data: Observations) -> "SampledUnits":
        data = data.with_trials()
        assert data.design is not None and data.psus is not None
        index, psus, strata = merge_rows(data.x)[1], data.psus, data.design.strata
        if data.is_counts and not data.design.has_psus:  # each of a row's outcomes is a PSU
            rows, data = _single_outcomes(data)
            is_first = np.diff(rows, prepend=-1) > 0
            index, psus = index[rows], psus[rows]
            strata = np.append(strata, strata[psus[~is_first]])
            psus[~is_first] = np.arange(len(strata) - (~is_first).sum(), len(strata))
        targets = likelihood_of(data).targets(data, np.arange(len(index)))
        return cls(targets, index, psus, strata, degrees_of_freedom(psus, strata))


def _single_outcomes(data: Observations) -> tuple[np.ndarray, Observations]:
    """Return a row for each trial, and the rows that they came from."""
    plain = data.unsampled()
    check_array_size("A row for each trial", 20 * int(plain.trials.sum()), "Give the PSUs.")
    rows = np.repeat(np.arange(len(plain.x)), plain.trials)
    places = np.arange(len(rows)) - np.repeat(plain.trials.cumsum() - plain.trials, plain.trials)
    each, rest = np.divmod(plain.successes[rows], plain.trials[rows])
    single = data.take(rows)
    weights = np.asarray(single.sampling_weights)
    return rows, replace(single, successes=weights * (each + (places < rest)), trials=weights)


def with_effective_size(data: Observations) -> Observations:
    """Scale any sampling weights so that the weighted likelihood is no surer than the design.

    A quick regression gives the scores. The design effect is the mean of the eigenvalues of their
    design variance over their information, with the larger ones counting more.
    """
    if data.sampling_weights is None:
        return data
    rows = data.with_trials()
    units, (columns, n_own) = SampledUnits.of(rows), _columns(rows, merge_rows(rows.x)[0])
    columns, effects = columns[units.index], []
    for target in units.targets:
        gradient, weights = _pilot(target, columns, likelihood_of(data).units(data)[0])
        own, others = columns[:, columns.shape[1] - n_own :], columns[:, : columns.shape[1] - n_own]
        own = (
            own - others @ np.linalg.lstsq(others.T * weights @ others, others.T * weights @ own)[0]
        )
        sizes, directions = np.linalg.eigh(own.T * weights @ own)
        is_kept = sizes > 1e-8 * weights.sum()
        if is_kept.any():
            scores = gradient[:, None] * (own @ (directions[:, is_kept] / np.sqrt(sizes[is_kept])))
            totals = [np.bincount(units.psus, column, len(units.strata)) for column in scores.T]
            centered = centered_totals(np.transpose(totals), units.strata)
            variance = centered.T @ centered
            total = max(np.trace(variance), 1e-300)
            # Few PSUs spread the eigenvalues apart by chance.
            effects.append(
                max(total / len(variance), (variance**2).sum() / total - total / units.degrees)
            )
    size = data.trials.sum() / max(float(np.mean(effects or [1.0])), 1.0)
    return data.sampled(data.sampling_weights, data.psus, data.design, size)


def _columns(data: Observations, x: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a constant and the others' columns, then those that are studied, and their number."""
    covariates, blocks = data.covariates, []
    roles = covariates.roles if isinstance(covariates, Roles) else ("x",) * len(covariates.columns)
    degree = _DEGREE if roles.count("x") == 1 else 1
    for j, (column, role) in enumerate(zip(covariates.columns, roles, strict=True)):
        block = x[:, covariates.sources == j]
        if column.kind != "category" or column.is_coded:
            ranks = stats.rankdata(np.nan_to_num(block[:, 0], nan=np.inf)) / len(x)
            block = legvander(2 * ranks - 1, degree if role == "x" else 2)[:, 1:]
        blocks.append((role, np.nan_to_num(block)))
    own, others = (
        np.hstack([x[:, :0], *(block for role, block in blocks if role in kinds)])[
            :, :_MOST_COLUMNS
        ]
        for kinds in (("x",), ("by", "adjust", "offset"))
    )
    return np.column_stack([np.ones(len(x)), others, own]), own.shape[1]


def _pilot(target: Target, columns: np.ndarray, center: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' gradients and curvatures after a slightly shrunk regression."""
    rng, coefficients = np.random.default_rng(0), np.zeros(columns.shape[1])
    ridge, f = np.eye(columns.shape[1]) / (3 * target.scale) ** 2, np.full(len(columns), center)
    for _ in range(_N_NEWTON):
        target = target.updated(rng, f)
        _, gradient, curvature = expand(target, f)
        weights = pseudo_data(target, f, gradient, curvature).weights
        step = np.linalg.solve(
            columns.T * weights @ columns + ridge, gradient @ columns - ridge @ coefficients
        )
        coefficients += step / max(abs(columns @ step).max() / (_LONGEST_STEP * target.scale), 1)
        f = center + columns @ coefficients
    return target.derivatives(f)
