import gc

import matplotlib
import matplotlib.pyplot as plt
import pytest

import bnpclass as bnp

matplotlib.use("agg")
gc.set_threshold(100_000)  # the compilers make many objects, and searching them for cycles is slow

# These folders' samplers share most of their compiled code.
KERNELS = {"smooth_jumps": "jumps", "dyadic": "jumps"}
KERNELS |= dict.fromkeys(["additive", "engine", "terms", "pieces"], "engine")


def sampler_of(item):
    """Return the name of the sampler that a test proves, if it is such a test."""
    folder = item.path.parent
    return KERNELS.get(folder.name, folder.name if folder.parent.name == "partitions" else None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put each sampler's proofs first and on one worker, so that none is compiled twice.

    The engine's slow proofs take far longer than compiling does, so they go by file.
    """
    seen = set()
    for item in items:
        if item.get_closest_marker("slow_after_first") and item.function in seen:
            item.add_marker(pytest.mark.slow)
        seen.add(item.function)
        name = sampler_of(item)
        if name is None or (name == "engine" and item.get_closest_marker("slow")):
            name = item.path.stem
        item.add_marker(pytest.mark.xdist_group(name))
    items.sort(key=lambda item: sampler_of(item) is None)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def steps_fit():
    data = bnp.datasets.simulate("steps", random_seed=0)
    return bnp.fit("x", "y", data=data, prior=bnp.StepFunction(), random_seed=0, progressbar=False)


@pytest.fixture(scope="session")
def thornton_fit():
    data = bnp.datasets.thornton()
    return bnp.fit(
        "incentive",
        "collected",
        trials="offered",
        data=data,
        prior=bnp.StepFunction(),
        random_seed=0,
        progressbar=False,
    )
