"""How a posterior is computed and summarized."""

import os
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from bnpclass.base.records import Record
from bnpclass.partitions.family import Family

CI_PROB = 0.9


@dataclass(frozen=True, kw_only=True)
class Settings(Record):
    """The arguments of `fit` beside the data and the prior. None is the family's default."""

    method: str = "mcmc"
    draws: Any = None
    tune: Any = None
    chains: int = 4
    cores: Any = None
    random_seed: Any = None
    progressbar: bool = False
    ci_prob: float = CI_PROB

    def __post_init__(self) -> None:
        check_ci_prob(self.ci_prob)
        if self.method not in ("mcmc", "exact"):
            raise ValueError(f"method must be 'mcmc' or 'exact', not {self.method!r}.")
        for name, least in [("draws", 1), ("tune", 0), ("chains", 1), ("cores", 1)]:
            value = getattr(self, name)
            if value is None and name != "chains":
                continue
            if not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"{name} must be a whole number from {least}, not {value!r}.")

    def completed(self, family: Family, x: np.ndarray) -> "Settings":
        """Fill in the defaults, and settle on a seed that can be reported and used again."""
        seed = self.random_seed
        if not isinstance(seed, Integral):
            seed = np.random.default_rng(seed).integers(2**31)
        if int(seed) < 0:
            raise ValueError(f"random_seed must not be negative, but it is {seed}.")
        return replace(
            self,
            draws=self.draws or family.effort(x).draws,
            tune=family.default_tune if self.tune is None else self.tune,
            cores=min(self.cores or os.cpu_count() or 1, self.chains),
            random_seed=int(seed),
        )


def check_ci_prob(ci_prob: Any) -> None:
    """Refuse what cannot be the probability of an interval."""
    if not (isinstance(ci_prob, Real) and 0 < float(ci_prob) < 1):
        raise ValueError(f"ci_prob must be between 0 and 1, such as 0.9, not {ci_prob!r}.")
