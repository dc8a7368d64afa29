"""The tables of `validate` and `decide`, with intervals for the sampling of the judged rows."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.results.prediction import metrics
from bnpclass.results.prediction.cases import Cases
from bnpclass.results.prediction.metrics import Estimate
from bnpclass.results.prediction.trial import Trial
from bnpclass.results.statements.crossing import crossing

OVERALL = "all classes"
_COLUMNS = pd.Index(["value", "lower", "upper"])
_ENDS = ("", "_lower", "_upper")
Interval = tuple[float, float, float]


def validate(trial: Trial, ci_prob: float) -> pd.DataFrame:
    """Return the five measures, for each class against the rest and then for all together."""
    cases, top = trial.cases, interval_probabilities(ci_prob)[1]

    def of_output(k: int) -> pd.DataFrame:
        rows = trial.scored(k)
        return _table(
            auc=auc(trial, k, ci_prob),
            brier=_positive(cases, metrics.brier(rows), top),
            log_loss=_positive(cases, metrics.log_loss(rows), top),
            calibration_intercept=_plain(cases, metrics.calibration_intercept(rows), top),
            calibration_slope=_plain(cases, metrics.calibration_slope(rows), top),
        )

    table = trial.each(of_output)
    if trial.classes:
        parts = [metrics.auc(trial.scored(k), trial.placements(k)) for k in trial.outputs.values()]
        values, effects = zip(*parts, strict=True)
        mean = Estimate(float(np.mean(values)), np.mean(effects, axis=0))
        seen = np.take_along_axis(trial.risks, cases.labels[:, None], axis=1)[:, 0]
        losses = (
            (trial.risks**2).sum(axis=1) - 2 * seen + 1,
            -np.log(seen.clip(np.finfo(float).eps)),
        )
        brier, log_loss = (metrics.ratio(cases.weights * loss, cases.weights) for loss in losses)
        overall = _table(
            auc=_share(cases, mean, top, cases.copies.sum() / len(parts)),
            brier=_positive(cases, brier, top),
            log_loss=_positive(cases, log_loss, top),
        )
        table = pd.concat([table, pd.concat({OVERALL: overall}, names=["class"])])
    table.attrs = {"ci_prob": ci_prob, "basis": trial.basis}
    return table


def auc(trial: Trial, output: int, ci_prob: float) -> Interval:
    """Return one output's AUC with its interval."""
    cases, rows, top = trial.cases, trial.scored(output), interval_probabilities(ci_prob)[1]
    n_rarer = min(cases.copies @ (each > 0) for each in (rows.events, rows.others))
    return _share(cases, metrics.auc(rows, trial.placements(output)), top, n_rarer)


def read_risks(risk: Any) -> np.ndarray:
    """Check the risks at which one would act."""
    risks = np.ravel(risk) if np.ndim(risk) < 2 else np.empty(0)
    if not len(risks) or not all(isinstance(each, Real) and 0 < float(each) < 1 for each in risks):
        shown = repr(risk) if np.ndim(risk) < 2 else "a table"
        raise ValueError(f"risk must hold probabilities between 0 and 1, such as 0.2, not {shown}.")
    return risks.astype(float)


def decide(trial: Trial, risks: np.ndarray, ci_prob: float) -> pd.DataFrame:
    """Return what acting from each of `risks` up would do."""
    table = trial.each(lambda output: decide_one(trial, output, risks, ci_prob))
    table.attrs = {"ci_prob": ci_prob, "basis": trial.basis}
    return table


def decide_one(trial: Trial, output: int, risks: np.ndarray, ci_prob: float) -> pd.DataFrame:
    """Return one output's part of `decide`."""
    whole, top = trial.scored(output), interval_probabilities(ci_prob)[1]

    def at(risk: float) -> dict[str, float]:
        cases = trial.cases.split(whole.risks >= risk)
        rows = cases.scored(trial.risks, output)
        found = {
            name: _share(cases, metrics.ratio(part, base), top, cases.copies @ (base > 0))
            for name, (part, base) in metrics.shares_at(rows, risk).items()
        }
        benefit = metrics.net_benefit(rows, risk, rows.risks >= risk)
        found["net_benefit"] = _plain(cases, benefit, top)
        row = {name + end: found[name][i] for name in found for i, end in enumerate(_ENDS)}
        return row | {"net_benefit_all": metrics.net_benefit(whole, risk, True).value}

    return pd.DataFrame(list(map(at, risks)), pd.Index(risks, name="risk"))


def with_cutoffs(posterior: Posterior, table: pd.DataFrame) -> pd.DataFrame:
    """For one covariate, add where the curve reaches each risk, if it probably does so once."""
    if not posterior.family.is_line or table.index.nlevels > 1:
        return table
    found = crossing(posterior, table.index.to_numpy(), None, table.attrs["ci_prob"])
    doubt = found[["probability_none", "probability_several"]].sum(axis=1)
    found["side"] = found["direction"].map({"increasing": "above", "decreasing": "below"})
    names = {"median": "cutoff", "lower": "cutoff_lower", "upper": "cutoff_upper"}
    names["side"] = "cutoff_side"
    return table.assign(**{new: found[old].where(doubt < 0.5).array for old, new in names.items()})


def reliability(trial: Trial, output: int, ci_prob: float, bins: int) -> pd.DataFrame:
    """Return the mean risk and the observed rate in groups of about equal weight."""
    cases, rows, top = trial.cases, trial.scored(output), interval_probabilities(ci_prob)[1]
    index = np.unique(trial.ranks[:, output], return_inverse=True)[1]
    weights = np.bincount(index, rows.weights)
    groups = (bins * (weights.cumsum() - weights / 2) / weights.sum()).astype(int)[index]
    table = []
    for group in np.unique(groups[rows.weights > 0]):
        weights = rows.weights * (groups == group)
        rate = metrics.ratio(rows.events * (groups == group), weights)
        observed = _share(cases, rate, top, cases.copies @ (weights > 0))
        table.append([np.average(rows.risks, weights=weights), *observed])
    return pd.DataFrame(table, columns=["predicted", "observed", "lower", "upper"])


def _table(**rows: Interval) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="measure"), _COLUMNS)


def _plain(cases: Cases, estimate: Estimate, top: float) -> Interval:
    error = cases.error(estimate.effects)
    reach = error.size * error.quantile(top)
    return estimate.value, estimate.value - reach, estimate.value + reach


def _positive(cases: Cases, estimate: Estimate, top: float) -> Interval:
    """Return an interval that is symmetric on the log scale."""
    value, _, upper = _plain(cases, estimate, top)
    factor = np.exp(upper / value - 1) if value else 1.0
    return value, value / factor, value * factor


def _share(cases: Cases, estimate: Estimate, top: float, n_seen: float) -> Interval:
    """Return Wilson's interval at the effective sample size, or at `n_seen` where there is none."""
    p, error = estimate.value, cases.error(estimate.effects)
    if np.isnan(p):
        return p, p, p
    size = p * (1 - p) / error.size**2 if min(error.size, p, 1 - p) > 1e-12 else n_seen
    pull = error.quantile(top) ** 2 / size
    center, reach = p + pull / 2, np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    return p, max((center - reach) / (1 + pull), 0.0), min((center + reach) / (1 + pull), 1.0)
