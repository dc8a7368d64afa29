import numpy as np
import pymc as pm
import pytest
from scipy import stats

from bnpclass.graph.counts import CountTable


@pytest.mark.parametrize(
    ("dist", "expected"),
    [
        (pm.Poisson.dist(3), stats.poisson(3)),
        (pm.NegativeBinomial.dist(n=1, p=0.5), stats.nbinom(1, 0.5)),
        (pm.BetaBinomial.dist(n=127, alpha=100, beta=100), stats.betabinom(127, 100, 100)),
        (pm.DiscreteUniform.dist(0, 127), stats.randint(0, 128)),
        (pm.ZeroInflatedPoisson.dist(1.0, 3), stats.poisson(3)),
    ],
)
@pytest.mark.slow_after_first
def test_tables_keep_double_precision_with_narrow_parameters(dist, expected):
    table = CountTable.from_dist(dist).head(200)
    np.testing.assert_allclose(table, expected.logpmf(np.arange(200)), rtol=1e-12)


def test_descriptions_show_parameters_that_pymc_derives():
    assert CountTable.from_dist(pm.DiscreteUniform.dist(0, 6)).description.endswith("(0, 6)")
