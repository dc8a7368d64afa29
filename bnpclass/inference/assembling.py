"""The one place where a trace becomes a `Posterior`, whoever sampled it."""

from importlib.metadata import version
from typing import Any

import xarray as xr

from bnpclass import __version__
from bnpclass.graph.counts import CountTable
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Draws
from bnpclass.priors.hyperpriors import detach
from bnpclass.priors.prior import Prior

_LIBRARIES = ("pymc", "pytensor", "arviz", "numba", "numpy")


def assemble(
    idata: xr.DataTree,
    *,
    prior: Prior,
    observations: Observations,
    count_prior: CountTable,
    derived: Draws,
    **fields: Any,
) -> Posterior:
    """Return a posterior that holds no PyMC variable, with the versions that it depends on."""
    # A constant comes back exactly, which the mean of its copies need not.
    alpha, beta = (
        float(values[0] + (values - values[0]).mean())
        for values in (derived["alpha"], derived["beta"])
    )
    return Posterior(
        idata=idata,
        prior=detach(prior, observations, count_prior, alpha, beta),
        description=fields.pop("description", None) or repr(prior),
        observations=observations,
        count_prior=count_prior,
        derived=derived,
        versions={"bnpclass": __version__} | {name: version(name) for name in _LIBRARIES},
        **fields,
    )
