"""Whether a term that is added to an outcome's mean has a prior in that outcome's units."""

from typing import Any

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.graph.data import current_value
from bnpclass.graph.latent_terms import LatentTerm

_LARGEST_RATIO = 50.0
# Distributions whose parameter at this place is in the units of their values.
_LOCATIONS = {"normal": 0, "truncated_normal": 0, "skewnormal": 0, "laplace": 0, "cauchy": 0}
_LOCATIONS |= {"logistic": 0, "gumbel": 0, "multivariate_normal": 0, "t": 1, "studentt": 1}
_KEEPING_UNITS = {"Add", "Sub", "Identity", "ViewOp", "DimShuffle", "AdvancedSubtensor"}
_KEEPING_UNITS |= {"AdvancedSubtensor1", "XTensorFromTensor", "TensorFromXTensor"}


def check_units(term: LatentTerm) -> None:
    """Refuse the default `sigma` where an outcome varies on quite another scale."""
    if term.family.sigma != 1:
        return
    for outcome in term.model.observed_RVs:
        if _keeps_units(outcome, term.op):
            spread = np.std(current_value(term.model.rvs_to_values[outcome]))
            if spread > _LARGEST_RATIO or 0 < spread < 1 / _LARGEST_RATIO:
                raise ValueError(
                    f"{outcome.name!r} has a standard deviation of {spread:.3g}, but the prior of "
                    f"{term.name!r} expects changes of about 1, and would miss its shape. "
                    + mention("Give the prior {sigma}.", sigma=float(f"{spread:.2g}"))
                )


def _keeps_units(value: Any, target: Any) -> bool:
    """Whether a value follows from the Op `target` by sums, indexing and noise alone."""
    if (node := value.owner) is None or node.op is target:
        return node is not None
    op = getattr(node.op, "core_op", node.op)
    if (place := _LOCATIONS.get(getattr(op, "name", ""))) is not None:
        return _keeps_units(node.inputs[place + (2 if op is node.op else 1)], target)
    is_kept = type(getattr(op, "scalar_op", op)).__name__ in _KEEPING_UNITS
    return is_kept and any(_keeps_units(parent, target) for parent in node.inputs)
