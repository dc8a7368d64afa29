"""What every section of a report is written from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.report.blocks import Block, Text
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.curves import n_outputs
from bnpclass.results.importance import Term, find_terms
from bnpclass.results.views import Views


@dataclass(frozen=True)
class Subject:
    """A fit, with the options of its report."""

    views: Views
    warnings: list[str]
    ci_prob: float
    sensitivity: bool

    @property
    def posterior(self) -> Posterior:
        return self.views.posterior

    @property
    def level(self) -> str:
        return percent(self.ci_prob)

    @property
    def adjusted(self) -> Standardized | None:
        return self.views if isinstance(self.views, Standardized) else None

    @property
    def has_one_curve(self) -> bool:
        """Whether each view is one mean against one covariate."""
        view = self.views.first
        covariates = view.observations.covariates
        is_single = len(covariates.names) == 1 and not covariates.is_pairwise
        return is_single and n_outputs(view) == 1 and not np.isnan(view.observations.x).any()

    @cached_property
    def terms(self) -> list[Term]:
        """The covariates and pairs, if there are several to compare or classes to follow."""
        view = self.views.first
        is_several = len(view.observations.covariates.names) > 1 or n_outputs(view) > 1
        has_data = view.likelihood.has_outcome and view.observations.trials.any()
        return find_terms(view) if is_several and has_data else []

    def for_each_view(self, write: Callable[[Any, Posterior], list[Block]]) -> list[Block]:
        """Join the blocks of all views, and begin each one's with its label."""
        blocks: list[Block] = []
        for label, view in self.views.views.items():
            own = write(label, view)
            if own and self.views.name is not None:
                where, first = f"Where {self.views.name} is {label}:", own[0]
                if isinstance(first, Text):
                    own[0] = Text(f"{where} {first.text[0].lower()}{first.text[1:]}", first.style)
                else:
                    own.insert(0, Text(where))
            blocks += own
        return blocks
