"""Draws for a survey, whose weighted likelihood has the right center and the wrong spread.

The chain chooses the pieces and the prior scales. Given those, let m be the coefficients' mode, P
their prior precision and H their posterior precision. A kept draw has the coefficients

    m + H^-1 (sum over PSUs of z_k s_k + P b),

where s_k is a PSU's score, z is from `draw_multipliers`, and b is drawn from the prior. That has
the sandwich variance H^-1 (V + P) H^-1. Scores are taken at the chain's draw and not at the mode,
which makes up for what fitting takes from the residuals.
"""

from dataclasses import dataclass

import numpy as np

from bnpclass.additive.scores import SampledUnits
from bnpclass.additive.walk import AdditiveWalk
from bnpclass.base.strata import draw_multipliers
from bnpclass.engine.kernel import Gaussian, State

_MOVED = ("values", "coefficients")
_NO_NOISE = 1e-100  # at zero, a run would also set the prior precisions to their means
_N_PASSES = 3  # for each class and each term of levels, if a run cannot solve for all at once


@dataclass
class SurveyWalk(AdditiveWalk):
    """A `Walk` that shows adjusted draws, and goes on from its chain's own."""

    units: SampledUnits
    shown: tuple[State, np.ndarray] | None = None

    def step(self, tune: bool) -> list[float]:
        self.shown = None
        return super().step(tune)

    def latest(self) -> tuple[State, np.ndarray]:
        if self.shown is None:
            is_started = bool(self.chain.tuning.surrogates)
            self.shown = self._adjust() if is_started else super().latest()
        return self.shown

    def _adjust(self) -> tuple[State, np.ndarray]:
        """Solve for the coefficients less b, whose prior is centered, and then add b back."""
        chain, kernel, units = self.chain, self.kernel, self.units
        likelihood, targets = chain.outcome
        noise, offset = kernel.drawn_from_prior(self.rng, chain.state), kernel.parts.offset
        f, shifts = chain.f.copy(), kernel.predictor(noise) - (0.0 if offset is None else offset)
        state = chain.state | {name: chain.state[name] - noise[name] for name in _MOVED}
        factors, tilts = draw_multipliers(self.rng, units.strata, units.degrees)[units.psus], []

        def read(output: int) -> np.ndarray:
            others = likelihood.offset(f, output)
            return f[output] if others is None else f[output] + others

        for output, target in enumerate(targets):
            own = units.targets[self.order[output]]
            own = own.at(dict(target.parameters)) if target.parameters else own
            scores = own.derivatives(read(output)[units.index])[0]
            tilts.append(np.bincount(units.index, factors * scores, f.shape[1]))
        n_levels = max(len(kernel.parts.levels), 1)
        for _ in range(1 if n_levels == len(f) == 1 else _N_PASSES * n_levels):
            for output, surrogate in enumerate(chain.tuning.surrogates):
                weights, gradient = (
                    surrogate.gaussian.weights,
                    targets[output].derivatives(read(output))[0],
                )
                gaussian = Gaussian(
                    weights, gradient + tilts[output] + weights * (f[output] - shifts[output])
                )
                run = kernel.run(self.rng, state, output, gaussian, 0, surrogate.guide, _NO_NOISE)
                state, f[output] = run.state, run.f + shifts[output]
        return state | {name: state[name] + noise[name] for name in _MOVED}, f
