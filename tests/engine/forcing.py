"""Making one kind of move do the work that the others would."""

import numpy as np

from bnpclass.engine import chain, surrogate
from tests.additive.problems import hurry


def only_runs(monkeypatch, kind, augmented_share=1.0):
    """Leave one of the kinds of run under a Gaussian, and no direct runs."""

    def step(rng, given, point, tuned, *options):
        if kind == surrogate.AUGMENTED:
            tuned.least_doubt = np.quantile(tuned.doubts, 1 - augmented_share)
        tuned.acceptance = np.where(np.arange(len(tuned.acceptance)) == kind, 1e30, 0.0)
        return surrogate.step(rng, given, point, tuned, *options)

    hurry(monkeypatch, n_direct=0)
    monkeypatch.setattr(surrogate, "_WORTH", 1.0)
    monkeypatch.setattr(chain, "step", step)


def only_direct_runs(monkeypatch):
    """Discard the end of every run under a Gaussian after tuning."""

    def step(rng, given, point, tuned, length, tune):
        reached, tally, rate = surrogate.step(rng, given, point, tuned, length * tune, tune)
        return reached if tune else point, tally, rate

    hurry(monkeypatch, n_direct=150)
    monkeypatch.setattr(chain, "step", step)
