"""Compute the answers in step_function.json from its inputs, without bnpclass.

Run ``python tests/data/make_step_function.py`` to write the file again.
"""

import json
from pathlib import Path

import numpy as np
from scipy import special, stats

PATH = Path(__file__).with_name("step_function.json")
COUNTS = np.arange(61)  # both priors leave less than 1e-18 past these
PRIORS = {"geometric(1/2)": 0.5 ** (COUNTS + 1), "poisson(3)": stats.poisson.pmf(COUNTS, 3)}


def evidence_by_count(rows, alpha, beta):
    """Return p(y | M = m) for rows of (x in [0, 1], successes, failures).

    The m uniform jumps fall r_0, r_1, ... to the gaps with the multinomial probability
    m! prod(length^r / r!). Going from the left, `opened[i][m]` sums that product, times the
    probability of the finished cells, over all ways for m jumps to start a cell at row i.
    """
    x, successes, failures = np.array(sorted(rows)).T
    lengths = np.diff([0, *x, 1])
    gaps = [length**COUNTS / special.factorial(COUNTS) for length in lengths]
    opened = [gaps[0]]
    for stop in range(1, len(x) + 1):
        closed = 0
        for start in range(stop):
            ones, zeros = successes[start:stop].sum(), failures[start:stop].sum()
            cell = special.beta(alpha + ones, beta + zeros) / special.beta(alpha, beta)
            closed = closed + opened[start] * cell
        # A cell ends inside the data only at a gap with at least one jump.
        gap = gaps[stop] if stop == len(x) else gaps[stop] * (COUNTS > 0)
        opened.append(np.convolve(closed, gap)[: len(COUNTS)])
    return opened[-1] * special.factorial(COUNTS)


def solve(case):
    """Return a case's answers. The mean of f at a point is the chance of one more event there."""
    lower, upper = case["domain"]
    trials = case["trials"] or [1] * len(case["x"])
    rows = [
        ((x - lower) / (upper - lower), y, n - y)
        for x, y, n in zip(case["x"], case["y"], trials, strict=True)
    ]

    def joint(*more):
        evidence = evidence_by_count([*rows, *more], case["alpha"], case["beta"])
        return PRIORS[case["n_jumps"]] * evidence

    by_count = joint()
    total = by_count.sum()
    means = [joint(((at - lower) / (upper - lower), 1, 0)).sum() / total for at in case["at"]]
    return {
        "log_evidence": np.log(total).round(9).item(),
        "count_probabilities": (by_count[:12] / total).round(9).tolist(),
        "mean": np.round(means, 9).tolist(),
    }


if __name__ == "__main__":
    lines = [json.dumps(case | solve(case)) for case in json.loads(PATH.read_text())]
    PATH.write_text("[\n" + ",\n".join(lines) + "\n]\n")
