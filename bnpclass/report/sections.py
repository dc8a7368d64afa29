"""What each section of the report says."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.plots import calibration as calibration_check
from bnpclass.plots.counts import plot_count
from bnpclass.plots.curve import plot_sensitivity
from bnpclass.plots.kinds import KINDS, main_kind
from bnpclass.plots.trace import plot_trace
from bnpclass.report.blocks import Block, Picture, Table, Text
from bnpclass.report.overview import method_line, summary_table
from bnpclass.report.pieces import piece_table
from bnpclass.results import diagnostics as convergence
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.checks.smoothness import is_smooth
from bnpclass.results.statements import finding as findings
from bnpclass.results.statements import sensitivity as refits
from bnpclass.results.statements import thresholds as windows
from bnpclass.results.statements.spread import spread

_CAPTIONS = {
    "curve": "The posterior mean with a pointwise {level} band. Dots are observed rates. "
    "Ticks mark rows with events (top) and without (bottom). Any shaded stretch has no data, and "
    "there the curve falls back toward the prior.",
    "surface": "The posterior mean and its uncertainty. Far from any data, both reflect the prior.",
    "partial_dependence": "The mean rate if one covariate were set to each value in every row, "
    "estimated from a sample of the rows, with a pointwise {level} band.",
    "embedding": "The rows, placed so as to keep their distances as well as two dimensions can.",
}


def finding(posterior: Posterior, ci_prob: float) -> list[Block]:
    return [*sentences(posterior, ci_prob), Text(caveat(posterior), "note")]


def caveat(posterior: Posterior) -> str:
    others = "other variables" if posterior.family.is_line else "variables outside the fit"
    return (
        f"This is an unadjusted association: it takes no account of {others}, and by itself it "
        "shows no cause. The rows are assumed independent: repeated measures or clusters would "
        "make the intervals too narrow."
    )


def caption(kind: str, ci_prob: float) -> Text:
    return Text(_CAPTIONS[kind].format(level=percent(ci_prob)), "note")


def sentences(posterior: Posterior, ci_prob: float) -> list[Block]:
    """Return the finding without its caveat."""
    is_line = posterior.family.is_line
    lead, *rest = findings.finding(posterior, ci_prob).sentences if is_line else spread(posterior)
    return [Text(lead, "lead"), *map(Text, rest)]


def estimate(posterior: Posterior, ci_prob: float) -> list[Block]:
    kind = main_kind(posterior)
    options = {} if kind == "embedding" else {"ci_prob": ci_prob}
    picture = Picture.draw("The estimated rate", partial(KINDS[kind], posterior, **options))
    return [picture, caption(kind, ci_prob)]


def thresholds(posterior: Posterior, ci_prob: float) -> list[Block]:
    if posterior.family.list_jumps(posterior.thinned(1)) is None:
        return []
    if overdispersion(posterior):
        return [Text("None is listed, since overdispersed counts give jumps by chance.")]
    if is_smooth(posterior):
        return [Text("None is listed, since a smooth curve explains the data as well.")]
    table = windows.thresholds(posterior, ci_prob=ci_prob)
    covariates = posterior.observations.covariates
    if "kind" in table:
        return piece_table(table, covariates, ci_prob)
    if table.empty:
        return [Text("No narrow window probably holds a jump.")]
    ends = covariates.format(covariates.encode([*table["lower"], *table["upper"]])[:, 0])
    rows = [
        {
            covariates.names[0]: f"between {lower} and {upper}",
            "P(jump)": _probability(row["probability"]),
            "prior P(jump)": _probability(row["prior_probability"]),
            "events / trials before": f"{row['events_left']:,} / {row['trials_left']:,}",
            "events / trials after": f"{row['events_right']:,} / {row['trials_right']:,}",
            f"change in rate ({percent(ci_prob)} interval)": (
                f"{row['change']:+.2g} ({row['change_lower']:+.2g} to {row['change_upper']:+.2g})"
            ),
            **(
                {"P(abrupt)": _probability(row["probability_abrupt"])}
                if "probability_abrupt" in row
                else {}
            ),
        }
        for row, lower, upper in zip(
            table.to_dict("records"), ends[: len(table)], ends[len(table) :], strict=True
        )
    ]
    note = (
        "P(jump) and the change refer to a window that holds the stated interval. A jump may be a "
        "step in a trend: "
    )
    if "probability_abrupt" in table:
        note += "P(abrupt) is the probability that it is not, given that there is one."
        if (table["note"] == windows.CROWDED).any():
            note += " Here the values are so crowded about a jump that a slope can look abrupt."
    else:
        note += "under this prior a smooth slope also gives near-certain jumps."
    return [Table(pd.DataFrame(rows)), Text(note, "note")]


def sensitivity(posterior: Posterior, result: refits.Sensitivity | None = None) -> list[Block]:
    try:
        result = result or refits.sensitivity(posterior)
    except ValueError as error:  # as for a loaded fit that lacks its metric: the rest still holds
        return [Text(f"The data could not be fitted again. {error}", "warning")]
    table = result.table
    shown = pd.DataFrame(
        {
            "prior": table.index + np.where(table["converged"], "", " (not converged)"),
            "mean change": table["mean_change"].map("{:.3f}".format),
            "largest change": table["max_change"].map("{:.3f}".format),
            f"mean {posterior.family.count_name}": table["mean_count"].map("{:.1f}".format),
        }
    )
    if table["log_evidence"].notna().all():
        shown["log evidence"] = table["log_evidence"].map("{:,.1f}".format)
    label = table["max_change"].idxmax()
    text = (
        f"Under the other priors below, the estimated rate moves by up to "
        f"{table['max_change'].max():.3f}{_most_sensitive(posterior, result, str(label))}. "
        f"Averaged over all trials, it moves by at most {table['mean_change'].max():.3f}."
    )
    picture = Picture.draw(
        "The mean under other priors", partial(plot_sensitivity, posterior, result=result)
    )
    return [Text(text), Table(shown), picture]


def _most_sensitive(posterior: Posterior, result: refits.Sensitivity, label: str) -> str:
    if not posterior.family.is_line:
        return ", at the most sensitive row"
    covariates = posterior.observations.covariates
    point = result.x[np.abs(result.means[label] - result.means["as fitted"]).argmax()]
    return f", at {covariates.names[0]} {covariates.format(point[:1])[0]}"


def calibration(posterior: Posterior, ci_prob: float) -> list[Block]:
    data = posterior.observations
    if not data.trials.any():
        return [Text("There are no trials to check against.")]
    table = calibration_check.calibration(posterior, ci_prob)
    n_inside = table["observed"].between(table["lower"], table["upper"]).sum()
    text = (
        f"Rows are grouped by predicted rate. In {n_inside} of {len(table)} groups, the observed "
        f"rate lies within the middle {percent(ci_prob)} of data replicated from the fit. The "
        "same data were fitted, so this can reveal misfit, but does not measure accuracy on new "
        "data."
    )
    if len(data.x) > calibration_check.MAX_ROWS:
        text += f" The check uses {calibration_check.MAX_ROWS:,} rows chosen at random."
    plot = partial(calibration_check.plot_calibration, posterior, ci_prob=ci_prob)
    return [Text(text), Picture.draw("Observed against predicted rates", plot)]


def diagnostics(posterior: Posterior, ci_prob: float) -> list[Block]:
    family, problems = posterior.family, convergence.problems(posterior)
    blocks: list[Block] = [
        Text(method_line(posterior)),
        *(Text(text, "warning") for text in problems),
    ]
    if not problems and posterior.solution is None:
        blocks.append(
            Text(
                f"R-hat is at most {family.max_r_hat} and the bulk effective sample size at least "
                f"{family.min_ess:.0f} for every quantity below that varies"
                + ("." if family.checks_count else f", except perhaps {family.count_name}.")
            )
        )
    return [
        *blocks,
        Table(summary_table(posterior, ci_prob).reset_index(names="quantity")),
        Picture.draw("Traces of the chains", partial(plot_trace, posterior)),
        Picture.draw(f"The posterior of {family.count_name}", partial(plot_count, posterior)),
        Text(
            f"The posterior of {family.count_name} describes the model, not the world: on a smooth "
            "truth it grows with the amount of data.",
            "note",
        ),
    ]


def settings(posterior: Posterior) -> list[Block]:
    heights = (
        f"Beta({posterior.derived['alpha'].mean():.3g}, {posterior.derived['beta'].mean():.3g})"
    )
    if np.ptp(posterior.derived["alpha"]) or np.ptp(posterior.derived["beta"]):
        heights += ", as posterior means of random parameters"
    rows = {
        "prior": posterior.description,
        posterior.family.count_name: posterior.count_prior.description,
        "alpha, beta": heights,
        "capacity": posterior.family.capacity,
    }
    if posterior.is_latent or "heights" not in posterior.draws:
        del rows["alpha, beta"]
    if posterior.settings is None:
        rows["sampling"] = "by the user, with pm.sample()"
    else:
        rows |= asdict(posterior.settings)
        for name in ("cores", "progressbar", *(["tune"] if posterior.solution else [])):
            del rows[name]  # these do not affect the result
    rows |= posterior.versions
    return [Table(pd.DataFrame(list(rows.items()), columns=["setting", "value"]), "settings")]


def _probability(value: float) -> str:
    """Draws cannot show a probability of exactly 0 or 1."""
    return "< 0.01" if value < 0.01 else "> 0.99" if value > 0.99 else f"{value:.2f}"
