"""Users' names in figures."""

from bnpclass.inputs.observations import Observations


def plain(text: str) -> str:
    """Keep Matplotlib from reading text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def probability_label(observations: Observations) -> str:
    """Return the axis label for f, which names the label that was counted as 1."""
    if observations.is_latent:
        return plain(observations.outcome)
    if not observations.has_labels:
        return plain(f"P({observations.outcome})")
    return plain(f"P({observations.outcome} = {observations.positive})")
