import gc

import matplotlib
import matplotlib.pyplot as plt
import pytest

import bnpclass as bnp

matplotlib.use("agg")
gc.set_threshold(100_000)  # the compilers make many objects, and searching them for cycles is slow

# These folders' samplers share most of their compiled code.
KERNELS = {"adjusted": "piecewise", "smooth_jumps": "jumps", "dyadic": "jumps"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put each family's proofs first and on one worker, so that no sampler is compiled twice."""
    seen = set()
    for item in items:
        folder = item.path.parent
        name = folder.name if folder.parent.name == "partitions" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(KERNELS.get(name, name)))
        if item.get_closest_marker("slow_after_first") and item.function in seen:
            item.add_marker(pytest.mark.slow)
        seen.add(item.function)
    items.sort(key=lambda item: item.path.parent.parent.name != "partitions")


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
