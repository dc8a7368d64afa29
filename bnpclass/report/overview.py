"""What a fit shows of itself in a terminal or a notebook."""

from html import escape
from textwrap import fill

import pandas as pd

from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.columns import counted
from bnpclass.report.blocks import Text
from bnpclass.report.findings import stated
from bnpclass.report.subject import Subject
from bnpclass.results.diagnostics import problems, summary
from bnpclass.results.statements.method import mixing
from bnpclass.results.views import Views


def method_line(posterior: Posterior) -> str:
    """Say how the posterior was computed."""
    if posterior.solution is not None:
        evidence = posterior.solution.log_evidence
        return f"Exact, with {posterior.n_draws:,} independent draws. Log evidence {evidence:.2f}."
    chains, draws = posterior.shape
    return f"MCMC, {counted(chains, 'chain')} of {counted(draws, 'draw')}."


def summary_table(posterior: Posterior, ci_prob: float) -> pd.DataFrame:
    """Return the summary's main columns as text."""
    table = summary(posterior, ci_prob).iloc[:, :7]
    tail = 50 * (1 - ci_prob)
    table.columns = ["mean", "sd", f"{tail:g}%", f"{100 - tail:g}%", *table.columns[4:]]
    for name, values in table.items():
        pattern = "{:,.0f}" if str(name).startswith("ess") else "{:.3f}"
        table[name] = values.map(pattern.format, na_action="ignore").astype(object).fillna("")
    return table


def overview_text(views: Views, warnings: list[str]) -> str:
    found = (fill(block.text, 100) for block in _finding(views))
    return "\n".join(found) + "\n\n" + "\n".join(_lines(views.posterior, warnings))


def overview_html(views: Views, warnings: list[str]) -> str:
    body = ""
    for block in _finding(views):
        text = escape(block.text)
        body += f"<p><b>{text}</b></p>" if block.style == "lead" else f"<p>{text}</p>"
    body += f"<p>{'<br>'.join(map(escape, _lines(views.posterior, warnings)))}</p>"
    # The classes keep Jupyter from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _finding(views: Views) -> list[Text]:
    subject = Subject(views, [], views.posterior.ci_prob(), sensitivity=False)
    return [block for block in stated(subject) if isinstance(block, Text)]


def _lines(posterior: Posterior, warnings: list[str]) -> list[str]:
    line = method_line(posterior)
    if posterior.solution is None and (found := mixing(posterior)):
        verdict = "See the warnings" if problems(posterior) else "Converged"
        line = f"{verdict}: {line[:-1]}, {found}."
    return [
        line,
        *(f"Warning: {message}" for message in warnings),
        f"Fit of {posterior.description} to {posterior.observations.describe()}",
    ]
