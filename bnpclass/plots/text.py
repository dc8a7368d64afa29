"""Users' names in figures."""

from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of


def plain(text: str) -> str:
    """Keep Matplotlib from reading text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def mean_label(data: Observations) -> str:
    """Return the axis label for f, which names any label that was counted as 1."""
    likelihood = likelihood_of(data)
    if not likelihood.is_probability:
        return plain(f"{likelihood.mean_name} of " * likelihood.has_outcome + data.outcome)
    if data.coding is not None:
        return plain(f"P({likelihood.event(data, is_spelled=True)})")
    is_one_label = data.has_labels and likelihood.n_outputs(data) == 1
    return plain(f"P({data.outcome}" + f" = {data.positive}" * is_one_label + ")")


def link_label(data: Observations) -> str:
    """Return the axis label for f on the link scale."""
    likelihood = likelihood_of(data)
    if not likelihood.has_outcome:
        return plain(data.outcome)
    if likelihood.name == "ordinal":
        return plain(f"{likelihood.link_name} of {likelihood.event(data)}")
    is_one_label = likelihood.is_probability and data.has_labels and data.labels is None
    return plain(f"{likelihood.link_name} of {data.outcome}" + f" = {data.positive}" * is_one_label)
