"""A prior holds options, freezes them to data, and declares its variables."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from pytensor.tensor import TensorVariable

from bnpclass.base.pickling import PickledByName
from bnpclass.base.records import Record
from bnpclass.graph.building import add_likelihood
from bnpclass.graph.data import current_value, with_column_names
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.family import Family
from bnpclass.priors.heights import heights_prior
from bnpclass.priors.metric import is_pairwise
from bnpclass.priors.printing import describe_options


class Prior(Record, PickledByName, ABC):
    """Base of the priors, which are frozen dataclasses of options.

    One option is named after the family's `count_name`, and usually one after its
    `capacity_option`. Options that several priors share come from `HeightOptions`, `LineOptions`
    and `MetricOptions`.
    """

    family_class: ClassVar[type[Family]]

    @abstractmethod
    def freeze(self, observations: Observations) -> Family:
        """Return the family for these data: a domain, a scaling and a capacity in plain numbers."""

    @abstractmethod
    def declare(self, family: Any) -> dict[str, TensorVariable]:
        """Return a `.dist()` for each variable, the count first, except marginalized heights."""

    def __repr__(self) -> str:
        return describe_options(self)

    def likelihood(
        self, name: str, x: Any, y: Any, trials: Any = None, dims: Any = None
    ) -> TensorVariable:
        r"""Add the prior's variables and the observed outcome to the open PyMC model.

        .. math:: y_i \sim \operatorname{Binomial}(n_i, f(x_i))

        The domain, scaling and capacity are frozen here. A second term goes in a named submodel.

        Parameters
        ----------
        name : str
            Name of the observed variable.
        x : array_like or pm.Data
            Covariates, a row per observation. Use `pm.Data` to predict with `pm.set_data`.
        y : array_like or pm.Data
            Outcomes as 0 and 1, or numbers of successes.
        trials : array_like or pm.Data, optional
            Numbers of trials. By default each row is one trial.
        dims : str, optional
            The dimension of the rows.

        Returns
        -------
        TensorVariable
            The observed variable.

        Examples
        --------
        >>> with pm.Model():
        ...     bnp.StepFunction().likelihood("y", pm.Data("x", x), y)
        ...     idata = pm.sample()
        """
        x_now, y_now, trials_now = map(current_value, (x, y, trials))
        data = read_observations(
            x_now if is_pairwise(self) else with_column_names(x, x_now),
            y_now,
            trials=trials_now,
            pairwise=is_pairwise(self),
            allow_empty=True,
            can_drop=False,
        )
        if data.outcome == "y":
            data = replace(data, outcome=name)
        family = self.freeze(data)
        variables, shapes = self.declare(family), heights_prior(self, data)
        return add_likelihood(name, self, family, data, variables, shapes, (x, y, trials), dims)
