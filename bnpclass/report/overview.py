"""What a fit shows of itself in a terminal or a notebook."""

from html import escape
from textwrap import fill

import pandas as pd

from bnpclass.inference.posterior import Posterior
from bnpclass.report.blocks import Text
from bnpclass.report.findings import stated
from bnpclass.report.subject import Subject
from bnpclass.results.diagnostics import summary
from bnpclass.results.views import Views


def method_line(posterior: Posterior) -> str:
    """Say how the posterior was computed."""
    if posterior.solution is not None:
        evidence = posterior.solution.log_evidence
        return f"Exact, with {posterior.n_draws:,} independent draws. Log evidence {evidence:.2f}."
    return f"MCMC, {posterior.shape[0]} chains of {posterior.shape[1]:,} draws."


def summary_table(posterior: Posterior, ci_prob: float | None = None) -> pd.DataFrame:
    """Return the summary's main columns as text."""
    ci_prob = posterior.ci_prob(ci_prob)
    table = summary(posterior, ci_prob).iloc[:, :7]
    tail = 50 * (1 - ci_prob)
    table.columns = ["mean", "sd", f"{tail:g}%", f"{100 - tail:g}%", *table.columns[4:]]
    for name, values in table.items():
        pattern = "{:,.0f}" if str(name).startswith("ess") else "{:.3f}"
        table[name] = values.map(pattern.format, na_action="ignore").astype(object).fillna("")
    return table


def overview_text(views: Views, warnings: list[str]) -> str:
    table, found = summary_table(views.posterior).to_string(), _finding(views)
    parts = ["\n".join(_lines(views.posterior, warnings)), "\n".join(fill(s, 100) for s in found)]
    return "\n\n".join(filter(None, [*parts, table]))


def overview_html(views: Views, warnings: list[str]) -> str:
    title, *lines = map(escape, _lines(views.posterior, warnings))
    body = f"<p><b>{title}</b><br>{'<br>'.join(lines)}</p>"
    body += "".join(f"<p>{escape(sentence)}</p>" for sentence in _finding(views))
    body += summary_table(views.posterior).to_html()
    # The classes keep Jupyter from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _finding(views: Views) -> list[str]:
    """Return the report's finding. That of a table takes too long to work out for a printout."""
    subject = Subject(views, [], views.posterior.ci_prob(), sensitivity=False)
    blocks = stated(subject) if views.is_curved or subject.adjusted else []
    return [block.text for block in blocks if isinstance(block, Text)]


def _lines(posterior: Posterior, warnings: list[str]) -> list[str]:
    return [
        f"Fit of {posterior.description}",
        posterior.observations.describe(),
        method_line(posterior),
        *(f"Warning: {message}" for message in warnings),
    ]
