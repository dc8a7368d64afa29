"""What a family adds in order to be a term f in any model, where it knows nothing of the outcome.

Such a `Family` has no intercept, and its `evaluate` returns f itself, centered on the training
rows. Its `start`, `evaluate` and `label_free` deal in the model's variables.

A family with an intercept and a logit link may add the same members, and `predictor(draws, x)` for
its log odds. It is then sampled as a latent term under a binomial likelihood.
"""

from typing import Protocol

import numpy as np

from bnpclass.partitions.family import State
from bnpclass.partitions.surrogate import Kernel


class LatentKernel(Kernel, Protocol):
    """A kernel for fixed rows, with the passage between its states and the model's variables."""

    def given(self, log_prior: np.ndarray) -> "LatentKernel":
        """Return the kernel for log P(count = k). A hyperprior calls this in every draw."""

    def enter(self, values: State) -> State:
        """Return the state that the model's variables stand for."""

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        """Make the updates that leave f as it is, such as those of prior scales."""

    def leave(self, rng: np.random.Generator, state: State) -> State:
        """Return the model's variables in new arrays, with prior draws in unused slots."""

    def n_proposals(self, typical_count: float) -> int:
        """Return the number of proposals in a full run."""


class LatentFamily(Protocol):
    """The members that a latent term needs beyond those of `Family`."""

    @property
    def sigma(self) -> float:
        """The size of a large change in f: 1 on the scale of log odds."""

    def latent_kernel(self, x: np.ndarray) -> LatentKernel:
        """Check the rows against what was frozen, and arrange them for the moves."""
