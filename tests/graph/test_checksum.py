"""The checksum is in every saved trace, so its values are part of the file format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytest

import bnpclass as bnp
from bnpclass.graph.terms import checksum, find_terms
from bnpclass.inputs.reading import read_observations

X = np.array([[0.0, 1], [1, 3], [2, 2], [4, 0]])
Y = [0, 1, 0, 1]
SAVED = sorted((Path(__file__).parents[1] / "data").glob("format_1/*.nc"))


@pytest.mark.parametrize(
    ("prior", "n_features", "released"),
    [
        (bnp.StepFunction(), 1, 157339114),
        (bnp.StepFunction(scale="rank"), 1, 2903058159),
        (bnp.Dyadic(), 1, 3824563102),
        (bnp.SmoothStepFunction(), 1, 533246210),
        (bnp.Voronoi(), 2, 2606516442),
        (bnp.SmoothVoronoi(), 2, 3713937887),
    ],
)
def test_the_values_of_the_first_release_hold(prior, n_features, released):
    with pm.Model() as model:
        prior.likelihood("y", X[:, :n_features].squeeze(), Y)
    [term] = find_terms(model)
    assert checksum(term.op.observations, term.family) == released


@pytest.mark.filterwarnings("ignore::UserWarning")  # of such short runs
@pytest.mark.parametrize("path", [p for p in SAVED if "pymc6" in p.name], ids=lambda p: p.name)
@pytest.mark.slow_after_first
def test_a_saved_trace_belongs_to_its_model(path):
    fit = bnp.load(path)
    again = bnp.Fit.from_model(fit.model, fit.idata)
    np.testing.assert_allclose(again.draws(), fit.draws())


def test_a_new_field_counts_only_away_from_its_default():
    @dataclass
    class Old:
        lower: float

    @dataclass
    class New:
        scale: str = "linear"
        lower: float = field(kw_only=True)
        nested: Any = field(default_factory=tuple)

    data = read_observations(X, Y)
    assert checksum(data, New(lower=1.0)) == checksum(data, Old(1.0))
    nested = [(np.zeros(2), {"a": np.full(3, k)}, Old(2.0), ("jump", None)) for k in (1, 2)]
    others = [New(lower=1.0), New("log", lower=1.0), *(New(lower=1.0, nested=n) for n in nested)]
    assert len({checksum(data, family) for family in others}) == 4
