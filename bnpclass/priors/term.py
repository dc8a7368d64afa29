"""Priors that can be a term in a model of the user's own."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from bnpclass.graph.building import add_predictor
from bnpclass.graph.data import current_value, with_column_names
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.family import Family
from bnpclass.priors.metric import is_pairwise
from bnpclass.priors.prior import Prior


class TermPrior(Prior):
    """A prior on a function with real values, to which other terms can be added."""

    @abstractmethod
    def freeze_term(self, observations: Observations) -> Family:
        """Return a family with a `kernel` and a `sigma`, whose f has no intercept and no link."""

    def prior(self, name: str, x: Any, dims: Any = None) -> TensorVariable:
        r"""Add the prior's variables to the open PyMC model, and return f at each row of x.

        f may go anywhere in the model, and plain `pm.sample()` samples it beside NUTS. It is
        centered on the rows that x has now, so the intercept is yours to add:

        .. math:: \sum_i f(x_i) = 0

        The domain, scaling, centering and capacity are frozen here.

        Parameters
        ----------
        name : str
            Name of f, which is recorded as a deterministic. Its variables are prefixed by it.
        x : array_like, DataFrame or pm.Data
            Covariates, a row per value of f. Use `pm.Data` to predict with `pm.set_data`.
        dims : str, optional
            The dimension of the rows.

        Returns
        -------
        TensorVariable
            f, with one value per row.

        Examples
        --------
        >>> with pm.Model() as model:
        ...     f = bnp.Piecewise().prior("f", pm.Data("year", year))
        ...     pm.Poisson("y", pm.math.exp(pm.Normal("intercept") + f), observed=counts)
        ...     idata = pm.sample()
        >>> bnp.Fit.from_model(model, idata, name="f").thresholds()
        """
        if not isinstance(name, str):
            raise TypeError('The first argument is the name, as in prior("f", x).')
        values = current_value(x)
        if np.ndim(values) == 0 or len(values) == 0:
            raise ValueError("x needs at least one row, on which f is centered.")
        data = read_observations(
            values if is_pairwise(self) else with_column_names(x, values),
            np.zeros(len(values), dtype=np.int64),
            trials=1,
            pairwise=is_pairwise(self),
            can_drop=False,
        )
        data = replace(data, outcome=name, is_latent=True)
        family = self.freeze_term(data)
        f = add_predictor(name, self, family, data, self.declare(family), x, is_latent=True)
        return pm.Deterministic(name, f, dims=dims)
