"""The keyword `horizon`, which every method of `Fit` that speaks of risks takes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")
_KEYWORD = inspect.Parameter(
    "horizon", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=float | None
)


def with_horizon(method: Callable[..., Result]) -> Callable[..., Result]:
    """Let a method run on the same survival fit, with its risks meant by another time."""

    @functools.wraps(method)
    def wrapped(self: Any, *arguments: Any, horizon: float | None = None, **options: Any) -> Result:
        if horizon is not None:
            posterior, self = self._posterior, object.__new__(type(self))
            self._posterior, self._model = posterior.until(horizon), None
        return method(self, *arguments, **options)

    signature = inspect.signature(method)
    parameters = sorted([*signature.parameters.values(), _KEYWORD], key=lambda one: one.kind)
    wrapped.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return wrapped
