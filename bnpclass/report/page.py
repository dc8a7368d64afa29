"""Putting the sections on one page that needs no network."""

import os
from importlib.resources import files

import jinja2

from bnpclass.base.files import replacing
from bnpclass.inference.posterior import interval_probabilities
from bnpclass.report import checks, covariates, effects, findings, thresholds
from bnpclass.report.subject import Subject

SECTIONS = (
    checks.data,
    findings.conclusion,
    findings.estimate,
    findings.over_time,
    effects.effect,
    effects.extremes,
    findings.differences,
    covariates.importance,
    covariates.shapes,
    thresholds.listed,
    covariates.adjusters,
    covariates.clusters,
    findings.method,
    checks.sensitivity,
    checks.predictive_check,
    checks.diagnostics,
    checks.settings,
)


def write_report(subject: Subject, path: str | os.PathLike[str]) -> None:
    """Write the report. An earlier file stays whole until the new one is complete."""
    interval_probabilities(subject.ci_prob)
    data = subject.views.first.observations
    names = data.covariates.names
    against = ", ".join(names) if len(names) <= 4 else f"{len(names)} covariates"
    with replacing(path) as temporary:
        source = files(__package__).joinpath("template.html").read_text(encoding="utf-8")
        page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            title=f"{data.outcome} against {against}",
            sections=[section(subject) for section in SECTIONS],
        )
        temporary.write_text(page, encoding="utf-8")
