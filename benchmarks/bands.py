"""Whether the step-function samplers find narrow bands, and cope with very many trials.

Each case is fitted with default settings and compared with the exact solver, at every observed x
and halfway between neighbors. `SmoothStepFunction(sharp_probability=1)` is the same model.

    python -m benchmarks.bands [--doses] [--seeds N]
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

import bnpclass as bnp

PRIORS = {"step": bnp.StepFunction(), "smooth-step": bnp.SmoothStepFunction(sharp_probability=1)}
TOLERANCE = 0.05

Case = tuple[dict[str, object], np.ndarray, np.ndarray, int]  # labels, x, the true rates, trials


def band_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield bands at random places on a rate of 0.2, from doubtful to overwhelming."""
    for trials, n, width, strength in itertools.product(
        (1, 100), (300, 2000), (1, 3, 10, 25, 50), (5, 7, 12)
    ):
        # `strength` is in standard errors, so that the doubtful bands, which mix worst, are there.
        rate = min(0.2 + strength * 0.4 / np.sqrt(width * trials), 1.0)
        if rate == 1 and strength > 5 and 0.2 + 5 * 0.4 / np.sqrt(width * trials) >= 1:
            continue  # the same case again
        x = np.sort(rng.random(n)) if trials == 1 else np.arange(n, dtype=float)
        rates, start = np.full(n, 0.2), rng.integers(n - width + 1)
        rates[start : start + width] = rate
        labels = {"data": "0/1 rows" if trials == 1 else "counts", "width": width}
        yield labels, x, rates, trials


def dose_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield a few doses with very many trials each."""
    for trials, n in itertools.product((10**4, 10**5, 10**6), (5, 12)):
        x = np.linspace(0, 1, n)
        truths = {
            "logistic": expit(rng.uniform(3, 10) * (x - 0.5)),
            "step": np.where(x < rng.uniform(0.2, 0.8), 0.2, 0.6),
            "hump": 0.1 + 0.6 * np.sin(np.pi * x ** rng.uniform(0.7, 1.4)),
        }
        for name, rates in truths.items():
            yield {"data": name, "trials": trials}, x, rates, trials


def run(case: Case, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    labels, x, rates, trials = case
    options = {"trials": trials, "random_seed": rng, "progressbar": False, "cores": 1}
    events, at = rng.binomial(trials, rates), np.union1d(x, (x[1:] + x[:-1]) / 2)
    exact = bnp.fit(x, events, method="exact", draws=1, **options).predict(at)
    for name, prior in PRIORS.items():
        fit = bnp.fit(x, events, prior=prior, **options)
        error = np.abs(fit.predict(at) - exact).max()
        yield labels | {
            "prior": name,
            "error": error,
            "agrees": error <= TOLERANCE,
            "warns": bool(fit.warnings),
            "silently wrong": error > TOLERANCE and not fit.warnings,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--doses", action="store_true", help="over 10,000 trials per dose")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cases, rows = dose_cases if arguments.doses else band_cases, []
    for rng in map(np.random.default_rng, range(arguments.seeds)):
        rows += [row for case in cases(rng) for row in run(case, rng)]
    groups = pd.DataFrame(rows).groupby(["prior", "data"])
    table = groups[["agrees", "warns", "silently wrong"]].sum()
    print(table.assign(cases=groups.size(), largest_error=groups["error"].max().round(3)))


if __name__ == "__main__":
    main()
