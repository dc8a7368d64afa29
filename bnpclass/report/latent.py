"""The report's findings for a term in a user's model, on the scale of that term."""

from functools import partial

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.plots.kinds import KINDS, main_kind
from bnpclass.report import sections
from bnpclass.report.blocks import Block, Picture, Text


def content(posterior: Posterior, ci_prob: float) -> dict[str, list[Block]]:
    """Return the sections that say what was found."""
    name, kind = posterior.outcome_name, main_kind(posterior)
    caveat = (
        f"{name} is one term of a larger model. Its units, what it is adjusted for and whether "
        "that model fits the data all depend on the rest, which this report does not check."
    )
    options = {} if kind == "embedding" else {"ci_prob": ci_prob}
    caption = (
        f"The posterior mean of {name}. Any band is a pointwise {percent(ci_prob)} interval. Every "
        "draw averages zero over the rows, so a band leaves out the uncertainty of the intercept."
    )
    return {
        "Finding": [*sections.sentences(posterior, ci_prob), Text(caveat, "note")],
        "Curve" if posterior.family.is_line else "Surface": [
            Picture.draw(f"The estimate of {name}", partial(KINDS[kind], posterior, **options)),
            Text(caption, "note"),
        ],
        "Thresholds": sections.thresholds(posterior, ci_prob),
    }
