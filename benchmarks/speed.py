"""Speed and memory against their targets: python -m benchmarks.speed [GROUP ...]

Times are ratios within one run, so use an otherwise idle machine. Memory is the peak resident size
of a new process, imports included.
"""

import logging
import subprocess
import sys
import tempfile
import time
from statistics import median

from arviz_stats.base import array_stats

import bnpclass as bnp
from benchmarks import curve_peers, trans_dimensional_peers, voronoi
from benchmarks.processes import in_new_process, peak_gigabytes


def data(truth, n, seed=0):
    table = bnp.datasets.simulate(truth, n, random_seed=seed)
    return table["x"].to_numpy(copy=True), table["y"].to_numpy(copy=True)  # writable, for stochtree


def fit(x, y, **options):
    return bnp.fit(x, y, prior=bnp.StepFunction(), random_seed=0, progressbar=False, **options)


def timed(function, repeats=3, clock=time.perf_counter):
    """Return the median seconds and the last result."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = function()
        seconds.append(clock() - start)
    return median(seconds), result


def quality(result, name="n_jumps"):
    row = result.summary().loc[name]
    return f"R-hat {row['r_hat']:.3f}, ESS {row['ess_bulk']:,.0f}"


def against_bart():
    x, y = data("steps", 1024)
    fit(x, y)
    ours, result = timed(lambda: fit(x, y), 5)
    theirs, _ = timed(lambda: curve_peers.stochtree(x, y, x[:1]), 5)
    note = f"{ours:.2f} s, {quality(result)}"
    yield "`StepFunction`, `steps`, n = 1024: time over stochtree's", "<= 1", ours / theirs, note
    curve_peers.pymc_bart(x[:50], y[:50], x[:1])  # so that its compiling is not counted either
    theirs, _ = timed(lambda: curve_peers.pymc_bart(x, y, x[:1]), 1)
    yield "The same: pymc-bart's time over ours", ">= 20", theirs / ours, f"{theirs:.0f} s"
    fit(x, y, method="exact")
    exact, _ = timed(lambda: fit(x, y, method="exact"), 5)
    yield "Exact fit over MCMC fit, same data", "<= 1", exact / ours, f"{exact:.2f} s"


def effective_samples():
    x, y = data("steps", 1024)

    def per_second(run, repeats):
        seconds, counts = timed(run, repeats, time.process_time)
        ess = float(array_stats.ess(counts, chain_axis=0, draw_axis=1))
        r_hat = float(array_stats.rhat(counts, chain_axis=0, draw_axis=1))
        return ess / seconds, f"{ess / seconds:,.1f} per s, R-hat {r_hat:.2f}"

    ours, note = per_second(lambda: fit(x, y, cores=1).idata["posterior"]["n_jumps"].values, 5)
    trans_dimensional_peers.metropolis(x, y, draws=10)()  # compiles
    for name in ("metropolis", "bayesbay"):
        theirs, other = per_second(getattr(trans_dimensional_peers, name)(x, y), 1)
        label = f"ESS of the count per CPU second, over {name}'s"
        yield label, ">= 1000", ours / theirs, f"{note}; peer {other}"


def start_up():
    script = """
        import bnpclass as bnp
        data = bnp.datasets.simulate("steps", {}, random_seed=0)
        print(bnp.fit("x", "y", data=data, prior=bnp.StepFunction()).predict(0.5))
    """
    in_new_process(script.format(1024))
    base, _ = timed(lambda: in_new_process("import pymc, arviz"), 5)
    warm, _ = timed(lambda: in_new_process(script.format(777)), 5)
    label, note = "New process to first prediction", f"{warm:.1f} s; import {base:.1f} s"
    yield f"{label}, over `import pymc, arviz`", "<= 2", warm / base, note

    def without_caches():
        with tempfile.TemporaryDirectory() as folder:
            caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
            return in_new_process(script.format(777), **caches)

    cold, output = timed(without_caches)
    note = f"{cold:.1f} s; {'says' if 'Compiling' in output.stderr else 'does not say'} why"
    yield "The same with empty caches", "<= 6", cold / base, note
    command = [sys.executable, "-X", "importtime", "-m", "bnpclass", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    heavy = sum(f" {name}\n" in imports for name in ("pymc", "numba"))
    yield "Of PyMC and Numba, imported by `bnpclass --help`", "<= 0", heavy, ""


def scale():
    small, large = data("smooth", 1024), data("smooth", 1_000_000)
    fit(*small)
    base, _ = timed(lambda: fit(*small), 5)
    seconds, result = timed(lambda: fit(*large))
    note = f"{seconds:.1f} s, {quality(result)}"
    yield "`smooth`: time at n = 1,000,000 over n = 1024", "<= 10", seconds / base, note
    x, y = data("steps", 1024)
    fitting, result = timed(lambda: fit(x, y))
    predicting, _ = timed(lambda: result.predict(large[0]))
    yield "Predicting 1,000,000 points, over the fit at n = 1024", "<= 1", predicting / fitting, ""


def memory():
    start = time.perf_counter()
    peak = peak_gigabytes("""
        import tempfile
        data = bnp.datasets.simulate("smooth", 10_000_000, random_seed=0)
        fit = bnp.fit("x", "y", data=data, prior=bnp.StepFunction())
        fit.curve(), fit.plot()
        with tempfile.TemporaryDirectory() as folder:
            fit.report(folder + "/report.html")
    """)
    note = f"{time.perf_counter() - start:.0f} s"
    yield "n = 10,000,000: fit, curve, plot and report, GB", "<= 2", peak, note
    start = time.perf_counter()
    peak = peak_gigabytes("""
        data = bnp.datasets.simulate("steps", 20_000, random_seed=0)
        bnp.fit("x", "y", data=data, method="exact")
    """)
    yield "Exact fit at D = 20,000, GB", "<= 1", peak, f"{time.perf_counter() - start:.0f} s"
    peak = peak_gigabytes("""
        data = bnp.datasets.simulate("steps", random_seed=0)
        fit = bnp.fit("x", "y", data=data, prior=bnp.StepFunction())
        fit.predict(np.linspace(0, 1, 1_000_000))
    """)
    yield "Predicting 1,000,000 points in one dimension, GB", "<= 1", peak, ""


LINE_GROUPS = against_bart, effective_samples, start_up, scale, memory
GROUPS = {group.__name__: group for group in (*LINE_GROUPS, *voronoi.SPEED_GROUPS)}

if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print("| What | Target | Measured | Met | Detail |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or GROUPS:
        for label, target, value, note in GROUPS[name]():
            sign, bound = target.split()
            is_met = value <= float(bound) if sign == "<=" else value >= float(bound)
            number = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
            cells = label, target, number, "yes" if is_met else "no", note
            print("| " + " | ".join(cells) + " |", flush=True)
