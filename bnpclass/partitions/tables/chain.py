"""The arrays of the Polya-Gamma sweeps."""

from typing import NamedTuple

import numpy as np

from bnpclass.partitions.piecewise.clusters import Clusters
from bnpclass.partitions.piecewise.piece_prior import PiecePrior
from bnpclass.partitions.piecewise.rows import Rows
from bnpclass.partitions.tables.scales import Scales


class Table(NamedTuple):
    """The data and the prior, which chains share."""

    rows: Rows
    levels: np.ndarray  # from `Design.levels`
    successes: np.ndarray  # functions by rows
    trials: np.ndarray
    prior: PiecePrior  # its log counts are of one way to allot that total to the functions
    scales: Scales
    moves: np.ndarray
    clusters: Clusters  # none


class Chain(NamedTuple):
    """One chain's state, changed in place. The pieces are in the order of their functions."""

    counts: np.ndarray
    pieces: np.ndarray
    coefficients: np.ndarray
    centers: np.ndarray
    scales: np.ndarray
    fixed_coefficients: np.ndarray  # a row per function
    fixed_scales: np.ndarray
    parts: np.ndarray  # by function, what the pieces and then each group add to f at each row
    f: np.ndarray
    doubts: np.ndarray  # the recent probability of a wrong class, by function and row
    thresholds: np.ndarray  # the doubt below which a row is easy
    prior: PiecePrior  # room for one function's prior given the others
