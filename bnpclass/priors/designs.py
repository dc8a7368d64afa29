"""What matched sets or a survey's PSUs cannot show."""

import numpy as np

from bnpclass.inputs.columns import counted, listing
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.inputs.sets import varies_within

_LEAST_PSUS = 5


def matched_on(data: Observations) -> list[int]:
    """Return the covariates that never differ within a set."""
    if data.sets is None:
        return []
    indices = range(len(data.covariates.columns))
    return [j for j in indices if not varies_within(data.column(j), data.sets)]


def advise_design(data: Observations) -> list[str]:
    """Warn of a table's matched columns, and of a studied level that lies in few PSUs."""
    covariates = data.covariates
    roles = covariates.roles if isinstance(covariates, Roles) else ("x",) * len(covariates.names)
    if fixed := [covariates.names[j] for j in matched_on(data) if roles[j] == "x"]:
        return [
            f"The sets are matched on {listing(fixed)}, so the data cannot show its effect, "
            "except in changing the effects of others. Its importance is given as zero."
        ]
    if data.design is None or not data.design.has_psus or roles.count("x") > 1:
        return []
    for j in (j for j, role in enumerate(roles) if role in ("x", "by")):
        values, codes = np.unique(data.column(j), return_inverse=True)
        counts = np.bincount(np.unique(np.c_[codes, np.asarray(data.psus)], axis=0)[:, 0])
        least = int(counts.min())
        if (covariates.columns[j].categories or len(values) == 2) and least < _LEAST_PSUS:
            return [
                f"A level of {covariates.names[j]!r} lies in only {counted(least, 'PSU')}. "
                "So few cannot show how PSUs differ, and its intervals may be far too narrow. "
                "Merge it with another level."
            ]
    return []
