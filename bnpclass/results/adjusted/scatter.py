"""Overdispersion that an adjusted fit hides by following it."""

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior

_MIN_PIECES = 8
_ROWS_PER_PIECE = 4


def absorbed_scatter(posterior: Posterior) -> list[str]:
    """Warn of counts that took a piece for every few rows, which leaves no misfit to be seen."""
    n_pieces, n_rows = posterior.counts.mean(), len(posterior.observations.x)
    if posterior.observations.has_labels or n_pieces < max(_MIN_PIECES, n_rows / _ROWS_PER_PIECE):
        return []
    return [
        mention(
            "The fit needs about {:.0f} pieces for {:,} rows, as it does when counts vary more "
            "than binomial counts. Intervals are then too narrow, and a jump can be chance. Fit "
            "again with a label for each row among the {groups=}.",
            n_pieces,
            n_rows,
        )
    ]
