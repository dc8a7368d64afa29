"""One draw of a partition: the part that `BirthDeathMove` and `fit` share."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bnpclass.base.kernels import ACCEPTED, PROPOSED
from bnpclass.partitions.family import Family, Parameters, Sampler, State
from bnpclass.partitions.tempering import Excursion, Ladder, excursion
from bnpclass.terms.pieces.prior import draw_count


@dataclass
class Adaptation:
    """What a chain learns during warm-up. It is fixed afterwards."""

    n_draws: int = 0
    typical_count: float = 0.0
    ladder: Ladder = field(default_factory=Ladder)

    def observe(self, count: int) -> None:
        self.n_draws += 1
        self.typical_count += (count - self.typical_count) / min(self.n_draws, 20)


@dataclass(frozen=True)
class Transition:
    """A sweep of compiled proposals, followed by a draw of the heights."""

    family: Family
    n_proposals: int | None = None
    tempering: bool | None = None

    @property
    def is_tempered(self) -> bool:
        return self.family.tempering if self.tempering is None else self.tempering

    @property
    def stat_names(self) -> list[str]:
        rates = [f"{move}_acceptance_rate" for move in self.family.moves]
        return ["observed_logp", *rates, *(Excursion._fields if self.is_tempered else ())]

    def __call__(
        self,
        rng: np.random.Generator,
        sampler: Sampler,
        state: State,
        parameters: Parameters,
        adaptation: Adaptation,
        tune: bool,
    ) -> tuple[State, list[float]]:
        """Return the next state, and its statistics in the order of `stat_names`."""
        start = partial(sampler.chain, state, parameters)
        n_proposals = self.n_proposals or sampler.n_proposals(adaptation.typical_count)
        walked: tuple[float, ...] = ()
        if self.is_tempered:
            # A sampler may allow several excursions, unless the user has set the work per draw.
            most = 1 if self.n_proposals else getattr(sampler, "max_excursions", 1)
            ladder = adaptation.ladder
            chain, log_likelihood, walked = excursion(rng, start, ladder, n_proposals, tune, most)
        else:
            chain = start()
            log_likelihood = chain.advance(rng, n_proposals, 1.0)
        state = chain.draw(rng)
        if tune:
            adaptation.observe(state[self.family.count_name])
        rates = chain.tally[:, ACCEPTED] / np.maximum(chain.tally[:, PROPOSED], 1)
        return state, [log_likelihood, *rates.tolist(), *map(float, walked)]


def draw_start(
    family: Family, sampler: Sampler, parameters: Parameters, rng: np.random.Generator
) -> State:
    """Draw from the prior, so that chains start far apart."""
    count = draw_count(rng, parameters.log_prior)
    chain = sampler.chain(family.start(rng, count), parameters)
    chain.advance(rng, 0, 0.0)
    return chain.draw(rng)


class TransitionWalk:
    """A `Walk` of transitions."""

    def __init__(
        self, family: Family, sampler: Sampler, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.rng, self.sampler, self.parameters = rng, sampler, parameters
        self.transition, self.adaptation = Transition(family), Adaptation()
        self.stat_names = self.transition.stat_names
        self.state = draw_start(family, sampler, parameters, rng)

    def step(self, tune: bool) -> list[float]:
        self.state, values = self.transition(
            self.rng, self.sampler, self.state, self.parameters, self.adaptation, tune
        )
        return values
