"""The cost of default adjusted fits, beside mgcv and lme4 in the same run.

    python -m benchmarks.cohort small large clusters compiling

It needs Rscript with mgcv and lme4, and prints Markdown. Times are CPU seconds on one thread.
"""

import argparse
import json
import os
import subprocess
import time
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curves import markdown
from benchmarks.processes import in_new_process

NUMBERS = ["x", *(f"z{j}" for j in range(8))]
SMOOTHS = " + ".join(f"s({name})" for name in NUMBERS) + " + region"
SPLINES = " + ".join(f"splines::ns({name}, 4)" for name in NUMBERS) + " + region"
PEERS = {
    "gam": f'mgcv::gam(y ~ {SMOOTHS}, binomial, d, method = "REML")',
    "gam, clusters": (
        f'mgcv::gam(y ~ {SMOOTHS} + s(cluster, bs = "re"), binomial, d, method = "REML")'
    ),
    "bam": f"mgcv::bam(y ~ {SMOOTHS}, binomial, d, discrete = TRUE)",
    "glmer": f"lme4::glmer(y ~ {SPLINES} + (1 | cluster), d, binomial)",
}
GLMER_LIMIT = 300  # seconds, after which it is stopped


def study(seed, n, n_clusters=0):
    """Draw a U-shaped exposure, eight adjusters of which three matter and two bend, and regions."""
    rng = np.random.default_rng(seed)
    z, region = rng.standard_normal((n, 8)), rng.integers(5, size=n)
    x = 0.4 * z[:, 0] + rng.standard_normal(n)
    f = 0.35 * x**2 - 1.5 + 0.5 * z[:, 0] + 0.3 * z[:, 1] ** 2 + 0.8 * np.tanh(1.5 * z[:, 2])
    f += np.array([0, 0.3, -0.3, 0.5, -0.2])[region]
    table = pd.DataFrame(z).add_prefix("z").assign(x=x, region=np.array(list("abcde"))[region])
    if n_clusters:
        table["cluster"] = rng.integers(n_clusters, size=n)
        f += rng.normal(0, 0.7, n_clusters)[table["cluster"]]
    return table.assign(y=(rng.random(n) < expit(f)).astype(int))


def measure(seed, n, n_clusters=0):
    """Return the time and diagnostics of a default fit, after compiling."""
    options = {"adjust": [*NUMBERS[1:], "region"], "groups": "cluster" if n_clusters else None}
    options |= {"cores": 1, "random_seed": seed, "progressbar": False}
    table = study(seed, n, n_clusters)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        bnp.fit("x", "y", data=table[:5000], draws=20, tune=20, chains=2, **options)
        start = time.process_time()
        fit = bnp.fit("x", "y", data=table, **options)
        seconds, summary = time.process_time() - start, fit.summary()
    with open("/proc/self/status") as status:
        peak = int(status.read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    curve = summary[summary.index.str.contains(r"\(")]
    return {
        "seconds": seconds,
        "least ESS": curve["ess_bulk"].min(),
        "R-hat": curve["r_hat"].max(),
        "warns": float(any("Fit again" in message for message in fit.warnings)),
        "peak GB": peak,
    }


def ours(*arguments):
    code = f"import json, benchmarks.cohort as c; print(json.dumps(c.measure(*{arguments})))"
    return json.loads(in_new_process(code).stdout)


def peer(name, *arguments):
    with TemporaryDirectory() as folder:
        study(*arguments).to_csv(f"{folder}/d.csv", index=False)
        code = f"""suppressMessages({{library(mgcv); library(lme4)}})
            d <- read.csv("{folder}/d.csv", stringsAsFactors = TRUE)
            if (!is.null(d$cluster)) d$cluster <- factor(d$cluster)
            setTimeLimit(cpu = {GLMER_LIMIT})
            cat(sum(system.time(try({PEERS[name]}))[1:2]))"""
        threads = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        done = subprocess.run(["Rscript", "-e", code], env=threads, capture_output=True, check=True)
    return float(done.stdout)


def against(name, seeds, *size):
    rows = [ours(seed, *size) | {"peer": peer(name, seed, *size)} for seed in seeds]
    row = pd.DataFrame(rows).agg({key: "mean" for key in rows[0]} | WORST)
    return row.to_dict() | {"ratio": row["seconds"] / row["peer"]}


WORST = {"least ESS": "min", "R-hat": "max", "warns": "sum", "peak GB": "max"}


def small(seeds):
    return {
        "2,000 rows, gam": against("gam", seeds, 2000),
        "and 100 clusters": against("gam, clusters", seeds, 2000, 100),
    }


def medium(seeds):
    return {"50,000 rows, bam": against("bam", seeds, 50_000)}


def large(seeds):
    rows, largest = medium(seeds), ours(seeds[0], 500_000)
    base = rows["50,000 rows, bam"]["seconds"]
    return rows | {"500,000 rows": largest | {"peer": base, "ratio": largest["seconds"] / base}}


def clusters(seeds):
    return {"100,000 rows in 2,000 clusters, glmer": against("glmer", seeds[:1], 100_000, 2000)}


def compiling(seeds):
    """Time first fits with an empty cache, less the same fits made again."""
    code = """
        import time, warnings, numpy as np, bnpclass as bnp
        warnings.simplefilter("ignore")
        x = np.random.default_rng(0).random((200, 3))
        y = np.random.default_rng(1).random(200) < x[:, 0]
        def seconds(x, prior):
            start = time.process_time()
            bnp.fit(x, y, prior=prior, draws=50, tune=50, cores=1, progressbar=False)
            return time.process_time() - start
        bnp.fit
        for x, prior in {}:
            print(seconds(x, prior) - seconds(x, prior))
    """
    found = []
    for cases in ("[(x[:, 0], bnp.StepFunction())]", "zip([x[:, 0], x], [bnp.Piecewise()] * 2)"):
        with TemporaryDirectory() as folder:
            done = in_new_process(code.format(cases), NUMBA_CACHE_DIR=folder)
        found += map(float, done.stdout.split())
    steps, curve, table = found
    times = {"compiling a first curve": curve, "and a first table": curve + table}
    return {name: {"seconds": t, "peer": steps, "ratio": t / steps} for name, t in times.items()}


def main():
    parts = {part.__name__: part for part in (small, medium, large, clusters, compiling)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for name in options.parts:
        table = pd.DataFrame(parts[name](seeds)).T
        print(markdown(table.map("{:.4g}".format)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
