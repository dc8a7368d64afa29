import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnpclass.terms.pieces import values as p
from bnpclass.terms.pieces.prior import draw_pieces
from tests.terms.pieces import reference


@pytest.mark.parametrize("n", [2, p._CHUNK - 1, p._CHUNK, p._CHUNK + 1, 2 * p._CHUNK + 7])
def test_sums_of_pieces_across_the_edges_of_chunks(n):
    rng = np.random.default_rng(n)
    anchors, x = reference.table(rng, n), reference.table(rng, n + 1)
    term, counts = reference.term(anchors), np.array([12, 0, 7])
    prior = term.prior(np.zeros(13))
    pieces = np.array([rng.permutation(draw_pieces(rng, prior, [8, 4])) for _ in counts])
    coefficients, centers = rng.normal(size=(3, 12)), np.full((3, 12), 9.0)
    coefficients[:, 3] = 0.0
    masses = term.at_anchors[1]
    for rows, given in [(anchors, masses), (x, masses[:0])]:  # the first pass writes the centers
        found = np.ones((3, len(rows)))
        p.sum_pieces(counts, pieces, coefficients, centers, term.masks, rows.T.copy(), given, found)
        for f, count, own, sizes in zip(found, counts, pieces, coefficients, strict=True):
            columns = np.array([reference.column(one, rows, anchors, term.masks) for one in own])
            assert_allclose(f, 1 + sizes[:count] @ columns[:count], atol=1e-12)
