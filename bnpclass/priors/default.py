"""The prior that `fit`, the estimator and the command line use when the user names none."""

from collections.abc import Collection
from dataclasses import fields

from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.prior import Prior
from bnpclass.priors.smooth_step_function import SmoothStepFunction
from bnpclass.priors.step_function import StepFunction
from bnpclass.priors.voronoi import Voronoi


def default_prior(
    method: str | None,
    *,
    is_additive: bool = False,
    options: Collection[str] = (),
    is_line: bool = True,
) -> type[Prior]:
    """Return `Piecewise`, unless the method or some options of a prior ask for another.

    `is_additive` says that no other prior takes the data. An option that step functions and cells
    share, such as `alpha`, selects the one that suits x: `is_line` is for one ordered covariate.
    If no prior has all the `options`, the result is the first that has the most.
    """
    if is_additive:
        return Piecewise
    if method == "exact":
        return StepFunction
    steps = [StepFunction, SmoothStepFunction]
    priors = [Piecewise, *steps, Voronoi] if is_line else [Piecewise, Voronoi, *steps]
    return max(priors, key=lambda prior: sum(field.name in options for field in fields(prior)))
