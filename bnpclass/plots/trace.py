"""ArviZ's trace plot of quantities that do not depend on slot labels."""

from typing import Any

import arviz_plots
import xarray as xr

from bnpclass.inference.posterior import Posterior
from bnpclass.results.diagnostics import label_free


def plot_trace(posterior: Posterior) -> Any:
    """Draw the traces of the count and the log likelihood."""
    names = [posterior.family.count_name, "observed_logp"]
    tree = xr.DataTree.from_dict({"posterior": label_free(posterior)[names]})
    return arviz_plots.plot_trace(
        tree,
        sample_dims=["chain", "draw"],
        backend="matplotlib",
        visuals={"trace": {"linewidth": 0.5, "alpha": 0.6}},
        figure_kwargs={"figsize": (8, 2.6), "layout": "constrained"},
    )
