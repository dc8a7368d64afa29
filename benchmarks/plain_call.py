"""The call with no options: false thresholds, error, coverage and extra variation.

    python -m benchmarks.plain_call smooth --runs 5
    python -m benchmarks.plain_call awkward control scatter widths trials --runs 20

`smooth` needs Rscript with mgcv. It prints Markdown.
"""

import argparse
import subprocess
import warnings
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curves import markdown
from benchmarks.piecewise import FIRST_SEED
from bnpclass.results.statements.finding import finding

# Risks as functions of u, which is x scaled so that nearly all rows lie between 0 and 1.
TRUTHS = {
    "U": lambda u: expit(-1.6 + 3.5 * np.tanh(2 * (u - 0.5) ** 2)),
    "J": lambda u: expit(-2 + 1.2 * np.exp(-6 * u) + 2.5 * np.tanh(u**2)),
    "saturating": lambda u: 0.1 + 0.6 * u / (u + 0.25),
    "logarithmic": lambda u: expit(-0.3 + 0.8 * np.log(u + 0.05)),
    "sigmoid": lambda u: 0.1 + 0.55 * expit(9 * (u - 0.45)),
    "hump": lambda u: 0.15 + 0.4 * np.exp(-(((u - 0.4) / 0.25) ** 2)),
    "accelerating": lambda u: 0.9 - 0.82 * np.exp(-(u**3)),
    "line": lambda u: expit(-1.5 + 2 * u),
}
DESIGNS = {
    "even": lambda rng, n: rng.random(n),
    "bell": lambda rng, n: rng.beta(5, 5, n) * 1.3,
    "skewed": lambda rng, n: rng.lognormal(-1.4, 0.8, n),
}
SHARES = (np.arange(100) + 0.5) / 100  # errors and coverage are means over these quantiles of x
SPLINES = """
    for (data in split(all <- read.csv(file("stdin")), all$case)) {
        fit <- mgcv::gam(y ~ s(x), binomial, na.omit(data), method = "REML")
        cat(predict(fit, data[is.na(data$y), ], type = "response"), "\n")
    }
"""


def short_fit(*data, **options) -> bnp.Fit:
    """Fit with an eighth of the default draws, which only adds error."""
    return bnp.fit(
        *data,
        chains=1,
        draws=500,
        random_seed=0,
        progressbar=False,
        prior=bnp.Piecewise(),
        **options,
    )


def score(fit: bnp.Fit, grid: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    curve = fit.curve(grid, 0.9)
    return {
        "error": np.sqrt(np.mean((curve["mean"].values - truth) ** 2)),
        "coverage": np.mean((curve["lower"].values <= truth) & (truth <= curve["upper"].values)),
        "kink or jump listed": fit.thresholds()["kind"].isin(["kink", "jump"]).any(),
    }


def claims_change(fit: bnp.Fit) -> bool:
    return not finding(fit._views.first).sentences[0].startswith("The data")


def smooth(seeds: range) -> pd.DataFrame:
    """Return, on smooth truths, the error over that of mgcv's default spline."""
    rows, inputs, truths = [], [], []
    for case, (truth, design, n, seed) in enumerate(
        product(TRUTHS, DESIGNS, (500, 2000, 20_000), seeds)
    ):
        rng = np.random.default_rng([seed, case])
        x = DESIGNS[design](rng, n)
        y, grid = 1.0 * (rng.random(n) < TRUTHS[truth](x)), np.quantile(x, SHARES)
        truths.append(TRUTHS[truth](grid))
        rows.append(
            {"truth": truth, "x": design, "n": n} | score(short_fit(x, y), grid, truths[-1])
        )
        inputs.append(
            pd.DataFrame({"x": np.r_[x, grid], "y": np.r_[y, grid * np.nan], "case": case})
        )
    options = {"input": pd.concat(inputs).to_csv(index=False), "text": True, "check": True}
    output = subprocess.run(["Rscript", "-e", SPLINES], capture_output=True, **options).stdout
    splines = np.array(output.split(), dtype=float).reshape(len(rows), -1)
    runs = pd.DataFrame(rows).assign(mgcv=np.sqrt(np.mean((splines - truths) ** 2, axis=1)))
    cells = runs.groupby(["truth", "x", "n"], sort=False).mean()
    cells["log ratio"] = np.log(cells.pop("error") / cells.pop("mgcv"))
    table = pd.concat([cells.groupby(name, sort=False).mean() for name in cells.index.names])
    table.loc["all"] = cells.mean()
    table["error over mgcv's"] = np.exp(table.pop("log ratio"))
    return table.map("{:.3f}".format)


def awkward(seeds: range) -> pd.DataFrame:
    """Return the same without mgcv, for 2,000 rows of an x that is hard to put on an axis."""
    logarithmic, saturating, line = (TRUTHS[name] for name in ("logarithmic", "saturating", "line"))
    cases = {
        "strong skew, logarithmic": (lambda rng: rng.lognormal(-1.5, 1.5, 2000), logarithmic),
        "strong skew, linear": (lambda rng: rng.lognormal(-1.8, 1.2, 2000), line),
        "60% zeros": (
            lambda rng: rng.lognormal(-1, 1, 2000) * (rng.random(2000) < 0.4),
            saturating,
        ),
        "one wild value": (lambda rng: np.append(rng.random(1999), 999), TRUTHS["sigmoid"]),
        "heavy tails": (lambda rng: 0.45 + 0.1 * rng.standard_t(2, 2000), TRUTHS["sigmoid"]),
    }
    rows = []
    for (name, (draw, truth)), seed in product(cases.items(), seeds):
        x = draw(rng := np.random.default_rng(seed))
        fit, grid = short_fit(x, rng.random(2000) < truth(x)), np.quantile(x, SHARES)
        rows.append({"case": name} | score(fit, grid, truth(grid)))
    for n_values, seed in product((12, 60), seeds):
        rng, x = np.random.default_rng(seed), np.linspace(0, 1, n_values)
        f = -1.5 + 2 * np.sqrt(x + 0.1)
        y = rng.binomial(200, expit(f + 0.35 * rng.standard_normal(n_values)))
        truth = expit(f + 0.35 * np.random.default_rng(0).standard_normal((20_000, 1))).mean(axis=0)
        name = f"overdispersed, {n_values} values"
        rows.append(
            {"case": name} | score(short_fit(x, y, trials=np.full(n_values, 200)), x, truth)
        )
    return pd.DataFrame(rows).groupby("case", sort=False).mean().map("{:.3f}".format)


def control(seeds: range) -> pd.DataFrame:
    """Return the same where zero is a control: among the demo's doses, or in 30% of 2,000 rows."""
    demo, rows = bnp.datasets.thornton(), []
    designs = {
        "doses": lambda rng: (demo["incentive"].to_numpy() / 3, demo["offered"].to_numpy()),
        "rows": lambda rng: (rng.random(2000) * (rng.random(2000) < 0.7), np.ones(2000, int)),
    }
    truths = {name: TRUTHS[name] for name in ("saturating", "logarithmic")}
    truths["jump at zero"] = lambda u: expit(u - 1 + (u > 0))
    for name, design, seed in product(truths, designs, seeds):
        x, sizes = designs[design](rng := np.random.default_rng(seed))
        fit = short_fit(x, rng.binomial(sizes, truths[name](x)), trials=sizes)
        grid = np.quantile(x.repeat(sizes), SHARES, method="lower")
        rows.append({"case": f"{name}, {design}"} | score(fit, grid, truths[name](grid)))
    return pd.DataFrame(rows).groupby("case", sort=False).mean().map("{:.3f}".format)


def scatter(seeds: range) -> pd.DataFrame:
    """Return the false claims on counts with no trend, whose log odds have an sd of 0.4."""
    rows = []
    for n_values, is_adjusted, seed in product((8, 30, 365), (False, True), seeds):
        rng, x = np.random.default_rng([seed, n_values]), np.arange(n_values).repeat(2)
        f = (
            -1
            + 0.4 * rng.standard_normal(n_values)[x]
            + 0.5 * is_adjusted * (np.arange(len(x)) % 2)
        )
        table = pd.DataFrame({"x": x, "sex": ["f", "m"] * n_values, "n": 100})
        table["y"] = rng.binomial(100, expit(f))
        if is_adjusted:
            fit = short_fit("x", "y", trials="n", data=table, adjust="sex")
        else:
            fit = short_fit("x", "y", trials="n", data=table.groupby("x").sum().reset_index())
        case = f"{n_values} values{', adjusted' * is_adjusted}"
        claims = {
            "a change is claimed": claims_change(fit),
            "a threshold": len(fit.thresholds()) > 0,
        }
        rows.append({"case": case} | claims)
    return pd.DataFrame(rows).groupby("case", sort=False).mean().map("{:.0%}".format)


def widths(seeds: range) -> pd.DataFrame:
    """Return what the extra term costs on counts that are truly binomial."""
    rows = []
    for n_values, size, seed in product((12, 24, 100), (30, 1000), seeds):
        x, trials = np.linspace(0, 1, n_values), np.full(n_values, size)
        y = np.random.default_rng(seed).binomial(trials, TRUTHS["saturating"](x))
        curves = [short_fit(x, y, trials=trials).curve(x)]
        with patch("bnpclass.priors.piecewise.find_extra", return_value=None):
            curves.append(short_fit(x, y, trials=trials).curve(x))
        ours, without = (float((curve["upper"] - curve["lower"]).mean()) for curve in curves)
        rows.append({"case": f"{n_values} values of {size:,} trials", "ratio": ours / without})
    return pd.DataFrame(rows).groupby("case", sort=False).mean().map("{:.2f}".format)


def trials(seeds: range) -> pd.DataFrame:
    """Compare each arm of a trial with the first, beside Wald's 90% interval."""
    rows = []
    for n_arms, size, seed in product((2, 3, 4), (20, 500, 10**6), seeds):
        rng, arms = np.random.default_rng([seed, size]), np.arange(n_arms)
        risks = expit(rng.normal(-0.5, 0.4, n_arms))
        y = rng.binomial(size, risks)
        fit, variances = short_fit(arms, y, trials=np.full(n_arms, size)), y * (size - y) / size**3
        for arm in arms[1:]:
            row = fit.contrast(arm, 0, kind="difference", ci_prob=0.9).iloc[0]
            textbook = 2 * 1.645 * np.sqrt(variances[0] + variances[arm])
            rows.append(
                {
                    "case": f"{n_arms} arms of {size:,}",
                    "coverage": row["lower"] <= risks[arm] - risks[0] <= row["upper"],
                    "width over Wald's": (row["upper"] - row["lower"]) / textbook,
                }
            )
    return pd.DataFrame(rows).groupby("case", sort=False).mean().map("{:.2f}".format)


def main() -> None:
    parts = {part.__name__: part for part in (smooth, awkward, control, scatter, widths, trials)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        for name in options.parts:
            print(markdown(parts[name](range(FIRST_SEED, FIRST_SEED + options.runs))), flush=True)


if __name__ == "__main__":
    main()
