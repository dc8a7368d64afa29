"""Least squares on numbers and categories, at a cost near linear in rows plus levels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bnpclass.inputs.covariates import Covariate

_RIDGE = 1e-10  # a combination with less variance than this is an exact relation
_LEAST_PART = 1e-4  # rounding over the ridge leaks about 1e-6 of one relation into another


class Span:
    """The centered linear functions of columns of numbers or codes, with NaN for missing.

    There is a coefficient for each number and then for each level, and each has a feature of unit
    length. A missing value stands at the mean.
    """

    def __init__(self, columns: Sequence[Covariate], values: Sequence[np.ndarray]) -> None:
        n_rows, widths = len(values[0]), np.array([len(column.categories) for column in columns])
        numeric, coded = np.flatnonzero(widths == 0), np.flatnonzero(widths)
        self._owners = np.concatenate([numeric, np.repeat(coded, widths[coded])])
        self._numbers = np.zeros((len(numeric), n_rows))
        for row, j in zip(self._numbers, numeric.tolist(), strict=True):
            if (is_present := ~np.isnan(values[j])).any():
                np.subtract(values[j], values[j].mean(where=is_present), out=row, where=is_present)
                row /= np.linalg.norm(row) or 1.0
        blocks, constants = [sparse.csr_array((0, n_rows))], [np.zeros(len(numeric))]
        for j in coded.tolist():
            rows = np.flatnonzero(~np.isnan(values[j]))
            codes = values[j][rows].astype(np.int64)
            sizes = np.bincount(codes, minlength=widths[j])
            blocks.append(
                sparse.csr_array((np.ones(len(rows)), (codes, rows)), (widths[j], n_rows))
            )
            constants.append(np.sqrt(sizes / max(len(rows), 1)))
        self._flags, self._constants = sparse.vstack(blocks, "csr"), np.concatenate(constants)
        sizes = np.append(np.ones(len(numeric)), np.diff(self._flags.indptr))
        self._scales = 1 / np.sqrt(np.maximum(sizes, 1))
        mixed = sparse.csr_array(self._flags @ self._numbers.T)
        products = [
            [self._numbers @ self._numbers.T, mixed.T],
            [mixed, self._flags @ self._flags.T],
        ]
        self._gram = sparse.block_array(products, format="csr")

    def fitted(self, target: np.ndarray) -> np.ndarray:
        """Return the least-squares fit of a value per row, less its mean."""
        target = target - target.mean()
        products = self._scales * np.append(self._numbers @ target, self._flags @ target)
        slopes = self._scales * self._solve(self._centered(products))
        return (
            slopes[: len(self._numbers)] @ self._numbers
            + slopes[len(self._numbers) :] @ self._flags
        )

    def relations(self) -> np.ndarray:
        """Return, for each pair of columns, whether an exact linear relation involves both."""
        is_related = np.zeros((self._owners.max() + 1,) * 2, dtype=bool)
        probe = self._centered(np.random.default_rng(0).normal(size=len(self._owners)))
        for j in self._reached(probe):
            is_related[j, self._reached(probe * (self._owners == j))] = True
        return is_related

    def _reached(self, probe: np.ndarray) -> np.ndarray:
        """Return the columns on which a probe's projection onto the null space does not vanish."""
        # Each pass keeps what is in the null space, and more than halves all else.
        once = _RIDGE * self._solve(probe)
        twice = _RIDGE * self._solve(once)
        return np.unique(self._owners[abs(twice) > np.maximum(abs(once) / 2, _LEAST_PART)])

    def _centered(self, slopes: np.ndarray) -> np.ndarray:
        """Take from each category's coefficients what is the same at all its levels."""
        means = np.bincount(self._owners, self._constants * slopes)
        return slopes - self._constants * means[self._owners]

    def _solve(self, products: np.ndarray) -> np.ndarray:
        """Solve the ridge equations by iteration, since a factor of crossed levels is dense."""

        def multiply(slopes: np.ndarray) -> np.ndarray:
            centered = self._centered(slopes)
            image = self._centered(self._scales * (self._gram @ (self._scales * centered)))
            return image + (slopes - centered) + _RIDGE * slopes

        return cg(LinearOperator(self._gram.shape, multiply, dtype=float), products, rtol=1e-9)[0]
