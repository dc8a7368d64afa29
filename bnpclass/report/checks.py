"""The sections on how far to trust the finding, and on how to repeat it."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior
from bnpclass.plots.calibration import plot_calibration
from bnpclass.plots.counts import plot_count
from bnpclass.plots.curve import plot_sensitivity
from bnpclass.plots.survival import observed_name, plot_risk_groups
from bnpclass.plots.trace import plot_trace
from bnpclass.report.blocks import Block, Picture, Section, Table, Text
from bnpclass.report.overview import method_line, summary_table
from bnpclass.report.subject import Subject
from bnpclass.results import diagnostics as convergence
from bnpclass.results.checks.calibration import MAX_ROWS, calibration, checked_name
from bnpclass.results.curves import n_outputs
from bnpclass.results.statements.sensitivity import Sensitivity


def data(subject: Subject) -> Section:
    warnings = (Text(text, "warning") for text in subject.warnings)
    return "Data", [Text(subject.posterior.observations.describe()), *warnings]


def sensitivity(subject: Subject) -> Section:
    heading, views = "Sensitivity to the prior", subject.views
    has_others = views.likelihood.has_outcome and (views.is_curved or not subject.adjusted)
    if not (subject.sensitivity and has_others):
        return heading, []
    try:
        results = views.sensitivity(None)
    except ValueError as error:  # as for a loaded fit that lacks its metric: the rest still holds
        return heading, [Text(f"The data could not be fitted again. {error}", "warning")]
    return heading, subject.for_each_view(lambda label, view: _changes(view, results[label]))


def _changes(posterior: Posterior, result: Sensitivity) -> list[Block]:
    table, words = result.table, posterior.likelihood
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
    place = _most_sensitive(posterior, result, str(table["max_change"].idxmax()))
    text = (
        f"Under the other priors below, the estimated {words.mean_name} moves by up to "
        f"{table['max_change'].max():.3f}{place}. Averaged "
        f"over all {words.unit_name}, it moves by at most {table['mean_change'].max():.3f}."
    )
    picture = Picture.draw(
        "The mean under other priors", partial(plot_sensitivity, posterior, result=result)
    )
    return [Text(text), Table(shown), picture]


def _most_sensitive(posterior: Posterior, result: Sensitivity, label: str) -> str:
    if not posterior.family.is_line:
        return ", at the most sensitive row"
    covariates = posterior.observations.covariates
    point = result.x[np.abs(result.means[label] - result.means["as fitted"]).argmax()]
    return f", at {covariates.names[0]} {covariates.format(point[:1])[0]}"


def predictive_check(subject: Subject) -> Section:
    heading, posterior = "Posterior predictive check", subject.posterior
    mean = checked_name(posterior)
    if not posterior.likelihood.has_outcome:
        return heading, []
    if not posterior.observations.trials.any():
        return heading, [Text("There are no trials to check against.")]
    text = "For each class, rows are grouped by its predicted probability."
    if n_outputs(posterior) == 1:
        table = calibration(posterior, subject.ci_prob)
        n_inside = table["observed"].between(table["lower"], table["upper"]).sum()
        text = (
            f"Rows are grouped by predicted {mean}. In {n_inside} of {len(table)} groups, the "
            f"observed {mean} lies within the middle {subject.level} of data replicated from the "
            "fit."
        )
    text += (
        " The same data were fitted, so this can reveal misfit, but does not measure accuracy on "
        "new data."
    )
    if len(posterior.observations.x) > MAX_ROWS:
        text += f" The check uses {MAX_ROWS:,} rows chosen at random."
    plot = partial(plot_calibration, posterior, ci_prob=subject.ci_prob)
    blocks: list[Block] = [
        Text(text),
        Picture.draw(f"The observed against the predicted {mean}", plot),
    ]
    if posterior.observations.entry is not None:
        plot = partial(plot_risk_groups, posterior, ci_prob=subject.ci_prob)
        text = (
            f"Observed risks are {observed_name(posterior)} estimates. Below, they are drawn "
            "against time. Steps that leave their bands in a pattern show hazards that are not "
            "proportional."
        )
        blocks += [Text(text), Picture.draw("Fitted and observed risks against time", plot)]
    return heading, blocks


def diagnostics(subject: Subject) -> Section:
    posterior, ci_prob = subject.posterior, subject.ci_prob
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
    blocks.append(Table(summary_table(posterior, ci_prob).reset_index(names="quantity")))
    blocks.append(Picture.draw("Traces of the chains", partial(plot_trace, posterior)))
    if subject.adjusted and not subject.adjusted.recipe.is_curved:  # any pieces are the adjusters'
        return "Diagnostics", blocks
    return "Diagnostics", [
        *blocks,
        Picture.draw(f"The posterior of {family.count_name}", partial(plot_count, posterior)),
        Text(
            f"The posterior of {family.count_name} describes the model, not the world: on a smooth "
            "truth it grows with the amount of data.",
            "note",
        ),
    ]


def settings(subject: Subject) -> Section:
    posterior = subject.posterior
    rows: dict[str, object] = {
        "prior": posterior.description,
        posterior.family.count_name: posterior.count_prior.description,
    }
    if posterior.likelihood.has_outcome and "heights" in posterior.draws:
        alpha, beta = posterior.derived["alpha"], posterior.derived["beta"]
        note = ", as posterior means of random parameters" * bool(np.ptp(alpha) or np.ptp(beta))
        rows["alpha, beta"] = f"Beta({alpha.mean():.3g}, {beta.mean():.3g}){note}"
    rows["capacity"] = posterior.family.capacity
    if posterior.settings is None:
        rows["sampling"] = "by the user, with pm.sample()"
    else:
        rows |= asdict(posterior.settings)
        for name in ("cores", "progressbar", "ci_prob", *(["tune"] if posterior.solution else [])):
            del rows[name]  # these do not affect the result
    rows |= posterior.versions
    table = pd.DataFrame(list(rows.items()), columns=["setting", "value"])
    return "Versions, seed and settings", [Table(table, "settings")]
