import matplotlib
import matplotlib.pyplot as plt
import pytest

import bnpclass as bnp

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def steps_fit():
    data = bnp.datasets.simulate("steps", random_seed=0)
    return bnp.fit("x", "y", data=data, random_seed=0, progressbar=False)


@pytest.fixture(scope="session")
def thornton_fit():
    data = bnp.datasets.thornton()
    return bnp.fit(
        "incentive", "collected", trials="offered", data=data, random_seed=0, progressbar=False
    )
