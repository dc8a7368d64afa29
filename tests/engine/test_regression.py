import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnpclass.engine import regression as algebra
from bnpclass.engine.regression import NONE, Column


@numba.njit
def change(regression, column, index, is_removal):
    """Return a change's price, and the evidence after it. Python cannot call these itself."""
    if is_removal:
        price = algebra.price_removal(regression, index)
        algebra.remove(regression, index)
    else:
        price = algebra.price(regression, column, index)
        algebra.add(regression, column, index)
    return price, algebra.log_evidence(regression)


def evidence(columns, precisions, y):
    """Return the log evidence by orthogonal factoring, which never squares the condition number."""
    stacked = np.vstack([np.reshape(columns, (-1, len(y))).T, np.diag(np.sqrt(precisions))])
    q, r = np.linalg.qr(stacked)
    fitted = q[: len(y)].T @ y
    return (np.log(precisions).sum() + fitted @ fitted) / 2 - np.log(abs(np.diag(r))).sum()


@pytest.mark.parametrize(("scale", "tolerance"), [(1.0, 1e-10), (1e4, 1e-4)])
def test_prices_are_changes_in_the_evidence_even_where_columns_coincide(scale, tolerance):
    rng = np.random.default_rng(0)
    pool, y = scale * rng.normal(size=(4, 6)), scale * rng.normal(size=6)
    regression, columns, precisions = algebra.empty(9), [], []
    for _ in range(200):
        before, size = evidence(columns, precisions, y), len(columns)
        index = int(rng.integers(size)) if size else NONE
        if size == 8 or (size and rng.random() < 0.3):
            price, found = change(regression, Column(y, 0.0, 0.0, 0.0), index, True)
            for values in (columns, precisions):
                values[index] = values[-1]
                values.pop()
        else:
            new, precision = pool[rng.integers(4)], rng.uniform(0.1, 2)
            index = index if rng.random() < 0.5 else NONE
            column = Column(np.reshape(columns, (-1, 6)) @ new, new @ new, new @ y, precision)
            price, found = change(regression, column, index, False)
            slot = slice(size, None) if index == NONE else slice(index, index + 1)
            columns[slot], precisions[slot] = [new], [precision]
        after = evidence(columns, precisions, y)
        assert_allclose(price, after - before, atol=tolerance)
        assert_allclose(found, after, atol=tolerance)
