"""Putting the sections on one page that needs no network."""

import os
from importlib.resources import files

import jinja2

from bnpclass.base.files import replacing
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inputs.roles import Roles
from bnpclass.report import adjusted, latent, sections, tables
from bnpclass.report.blocks import Block, Text
from bnpclass.results.adjusted.standardized import Standardized


def write_report(
    posterior: Posterior,
    warnings: list[str],
    path: str | os.PathLike[str],
    ci_prob: float,
    sensitivity: bool,
) -> None:
    """Write the report. An earlier file stays whole until the new one is complete."""
    interval_probabilities(ci_prob)
    data = posterior.observations
    names = data.covariates.names[: 1 if isinstance(data.covariates, Roles) else None]
    covariates = ", ".join(names) if len(names) <= 4 else f"{len(names)} covariates"
    with replacing(path) as temporary:
        content = {
            "Data": [Text(data.describe()), *(Text(text, "warning") for text in warnings)],
            **_found(posterior, ci_prob, sensitivity),
            "Posterior predictive check": _checked(posterior, ci_prob),
            "Diagnostics": sections.diagnostics(posterior, ci_prob),
            "Versions, seed and settings": sections.settings(posterior),
        }
        source = files(__package__).joinpath("template.html").read_text(encoding="utf-8")
        page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            title=f"{data.outcome} against {covariates}",
            sections=[
                {"heading": name, "blocks": blocks} for name, blocks in content.items() if blocks
            ],
        )
        temporary.write_text(page, encoding="utf-8")


def _checked(posterior: Posterior, ci_prob: float) -> list[Block]:
    if posterior.observations.labels is not None:
        return tables.calibration(posterior, ci_prob)
    return [] if posterior.is_latent else sections.calibration(posterior, ci_prob)


def _found(posterior: Posterior, ci_prob: float, sensitivity: bool) -> dict[str, list[Block]]:
    if isinstance(posterior.observations.covariates, Roles):
        return adjusted.content(Standardized(posterior), ci_prob, sensitivity)
    if posterior.is_latent:
        return latent.content(posterior, ci_prob)
    if tables.applies(posterior):
        found = tables.content(posterior, ci_prob)
    else:
        heading = "Curve" if posterior.family.is_line else "Surface"
        found = {
            "Finding": sections.finding(posterior, ci_prob),
            heading: sections.estimate(posterior, ci_prob),
            "Thresholds": sections.thresholds(posterior, ci_prob),
        }
    refits = sections.sensitivity(posterior) if sensitivity else []
    return found | {"Sensitivity to the prior": refits}
