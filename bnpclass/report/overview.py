"""What a fit shows of itself in a terminal or a notebook."""

from html import escape

import pandas as pd

from bnpclass.inference.posterior import CI_PROB, Posterior
from bnpclass.results.diagnostics import summary


def method_line(posterior: Posterior) -> str:
    """Say how the posterior was computed."""
    if posterior.solution is not None:
        evidence = posterior.solution.log_evidence
        return f"Exact, with {posterior.n_draws:,} independent draws. Log evidence {evidence:.2f}."
    return f"MCMC, {posterior.shape[0]} chains of {posterior.shape[1]:,} draws."


def summary_table(posterior: Posterior, ci_prob: float = CI_PROB) -> pd.DataFrame:
    """Return the summary's main columns as text."""
    table = summary(posterior, ci_prob).iloc[:, :7]
    tail = 50 * (1 - ci_prob)
    table.columns = ["mean", "sd", f"{tail:g}%", f"{100 - tail:g}%", *table.columns[4:]]
    for name, values in table.items():
        pattern = "{:,.0f}" if str(name).startswith("ess") else "{:.3f}"
        table[name] = values.map(pattern.format, na_action="ignore").astype(object).fillna("")
    return table


def overview_text(posterior: Posterior, warnings: list[str]) -> str:
    return "\n".join([*_lines(posterior, warnings), "", summary_table(posterior).to_string()])


def overview_html(posterior: Posterior, warnings: list[str]) -> str:
    title, *lines = map(escape, _lines(posterior, warnings))
    body = f"<p><b>{title}</b><br>{'<br>'.join(lines)}</p>{summary_table(posterior).to_html()}"
    # The classes keep Jupyter from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _lines(posterior: Posterior, warnings: list[str]) -> list[str]:
    return [
        f"Fit of {posterior.description}",
        posterior.observations.describe(),
        method_line(posterior),
        *(f"Warning: {message}" for message in warnings),
    ]
