"""The adjusted model as a `Family`, whose `evaluate` gives each row's own risk.

    logit p = intercept + f(exposure) + g_level(exposure) + adjusters + offset + cluster effects

Fixed columns are the exposure's with the intercept first, the same again within each level of
`by`, and the adjusters'. Blocks of pieces follow the same order. All coefficients of fixed columns
are Student-t, and none is shrunk by a learned scale.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, roots_hermitenorm

from bnpclass.inputs.roles import NEW_CLUSTER, Roles
from bnpclass.partitions.adjusted.adjusters import WIDE, Adjusters, is_binary, typical_change
from bnpclass.partitions.adjusted.baselines import average_risk, condense
from bnpclass.partitions.adjusted.effects import spans_of
from bnpclass.partitions.adjusted.walk import AdjustedSampler
from bnpclass.partitions.family import Draws, Family, State, blocks
from bnpclass.partitions.piecewise import moves
from bnpclass.partitions.piecewise.family import PiecewiseFamily
from bnpclass.partitions.piecewise.kernel import by_covariate, draw_pieces
from bnpclass.partitions.piecewise.latent import LatentPieces
from bnpclass.partitions.piecewise.line import DEGREES, LineKernel
from bnpclass.partitions.piecewise.piece_prior import Block, Covariate, PiecePrior, tabulate
from bnpclass.partitions.piecewise.pieces import (
    BLOCK,
    JUMP,
    KINK,
    NO_MASK,
    RAMP,
    find_centers,
    sum_pieces,
)

LEVEL_RATIO = 0.25  # P(M + 1) / P(M) for the pieces that one level of `by` adds to the shared ones
_INTERCEPT = 5.0
_LEVEL_SHARE = 0.4  # of the exposure's prior scales, for a level's departure from the shared curve
# A wider ramp would only repeat the adjuster's slope. Such idle pieces pile up and mix slowly.
_ADJUSTER = Covariate({JUMP: 1.0, RAMP: 1.0, KINK: 1.0}, widths=(0.1, 0.8))
_ADJUSTER_SCALES = (0.6, 3.0)
_ADJUSTER_RATIO = 0.65
_NO_PIECES = np.zeros(1)
_N_NODES = 41  # of the Gauss-Hermite rule that averages over a new cluster


@dataclass(frozen=True, kw_only=True, eq=False)
class AdjustedFamily(Family):
    """The state is that of `piecewise/kernel.py`, with the clusters' as in `effects.py`."""

    roles: Roles
    line: PiecewiseFamily | None  # the exposure's own family, unless it is a category
    adjusters: Adjusters
    anchors: np.ndarray  # the training rows, over which risks are standardized
    masses: np.ndarray  # and their weights, with a sum of one

    count_name = "n_pieces"
    capacity_option = "max_pieces"
    moves = moves.MOVES
    marginalized = False
    learns_baseline = True
    sigma = 1.0  # the size of a large change in the log odds
    derived_names = ("centers", "baselines", "baseline_shares")

    @property
    def n_heights(self) -> int:
        return self.capacity

    @cached_property
    def is_curved(self) -> bool:
        """Whether the exposure has pieces. A category or a pair of values needs none."""
        return self.line is not None and not is_binary(self.anchors[:, 0])

    @cached_property
    def exposure_scales(self) -> np.ndarray:
        """The prior scales of the intercept and the exposure's fixed columns."""
        if self.line is None:
            return np.append(_INTERCEPT, np.full(len(self.roles.features("x")), WIDE))
        scales = self.line.fixed_scales
        if self.line.trend:
            positions = self.line.positions(self.anchors[:, :1])[:, 0]
            scales[1] = self.line.sigma * WIDE / typical_change(positions, self.masses)
        return scales

    @property
    def level_scales(self) -> np.ndarray:
        """The same for a level's departure from the shared curve."""
        return np.append(WIDE, _LEVEL_SHARE * self.exposure_scales[1:])

    @property
    def fixed_scales(self) -> np.ndarray:
        levels = [self.level_scales] * len(self.roles.levels)
        return np.concatenate([self.exposure_scales, *levels, self.adjusters.fixed_scales])

    @property
    def n_curves(self) -> int:
        """The number of the exposure's blocks, which is also the index of the adjusters'."""
        return 1 + len(self.roles.levels)

    @cached_property
    def cluster_spans(self) -> list[slice]:
        return spans_of([len(column.categories) for column in self.roles.playing("groups")])

    def exposure_columns(self, x: np.ndarray) -> np.ndarray:
        """Return the intercept and the exposure's fixed columns, given the exposure alone."""
        return np.insert(x, 0, 1.0, axis=1) if self.line is None else self.line.fixed(x)

    def fixed(self, x: np.ndarray) -> np.ndarray:
        """Return the fixed columns, with a row per point."""
        shared = self.exposure_columns(x[:, self.roles.features("x")])
        levels = [shared * x[:, [flag]] for flag in self.roles.features("by")]
        return np.hstack([shared, *levels, self.adjusters.fixed(x)])

    def positions(self, x: np.ndarray) -> np.ndarray:
        """Return what pieces read: the exposure, a mask per level, and the curved adjusters."""
        exposure = np.zeros((len(x), 1)) if self.line is None else self.line.positions(x[:, :1])
        return np.hstack([exposure, x[:, self.roles.features("by")], self.adjusters.positions(x)])

    def offset(self, x: np.ndarray) -> np.ndarray:
        """Return the offset less its mean, which the intercept takes."""
        features = self.roles.features("offset")
        return (x[:, features] - self.masses @ self.anchors[:, features]).sum(axis=1)

    def clusters(self, x: np.ndarray) -> list[np.ndarray]:
        """Return each point's cluster in each grouping."""
        return [x[:, feature].astype(np.int64) for feature in self.roles.features("groups")]

    def piece_prior(self, log_counts: np.ndarray) -> PiecePrior:
        """Return the prior of all pieces, given the log prior of the exposure's count."""
        n_curved, counts = len(self.adjusters.curved), np.arange(self.capacity + 1)
        exposure, shared = _ADJUSTER, Block(_NO_PIECES, {0: 1.0})
        level = shared
        if self.line is not None and self.is_curved:
            own = self.line.piece_prior(_NO_PIECES)
            exposure = Covariate(dict(enumerate(own.shapes[0])), tuple(own.widths[0]))
            shared = shared._replace(log_counts=log_counts, scales=tuple(own.scales[0]))
            level = shared._replace(log_counts=_geometric(counts, LEVEL_RATIO))
        adjusters = Block(
            _geometric(counts, _ADJUSTER_RATIO) if n_curved else _NO_PIECES,
            {self.n_curves + j: 1.0 for j in range(n_curved)} or {0: 1.0},
            scales=_ADJUSTER_SCALES,
        )
        levels = [level._replace(mask=mask) for mask in range(1, self.n_curves)]
        covariates = [exposure, *[_ADJUSTER] * (len(levels) + n_curved)]
        return tabulate([shared, *levels, adjusters], covariates, self.capacity)

    def kernel(self, x: np.ndarray, log_counts: np.ndarray) -> LineKernel:
        """Return the kernel whose rows are `x`, without the clusters."""
        return LineKernel(
            self.piece_prior(log_counts),
            self.positions(x),
            self.fixed(x),
            self.fixed_scales,
            anchors=None if x is self.anchors else self.positions(self.anchors),
            masses=self.masses,
            offset=self.offset(x) if self.roles.playing("offset") else None,
        )

    def latent_kernel(self, x: np.ndarray) -> LatentPieces:
        """Return the kernel for the rows of a PyMC model, whose clusters NUTS samples."""
        return LatentPieces(self.kernel(x, _NO_PIECES))

    def start(self, rng: np.random.Generator, count: Any) -> State:
        """Draw everything but the clusters from the prior, given each block's count."""
        state, scales = draw_pieces(rng, self.piece_prior(_NO_PIECES), count), self.fixed_scales
        return state | {"fixed_coefficients": scales * rng.standard_t(DEGREES, len(scales))}

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Any:
        return AdjustedSampler(
            lambda log_counts: self.kernel(x, log_counts),
            self.clusters(x),
            successes,
            trials,
            self._baselines,
        )

    def sum_pieces(self, draws: Draws, positions: np.ndarray, kept: Any = True) -> np.ndarray:
        """Return the sum of the pieces flagged in `kept`, given positions by covariate."""
        masks = np.array([NO_MASK, *range(1, self.n_curves), NO_MASK])
        counts, pieces = draws["n_pieces"].astype(np.int64), np.ascontiguousarray(draws["pieces"])
        if (centers := draws.get("centers")) is None:  # a PyMC model's variables lack them
            centers = find_centers(counts, pieces, masks, self._anchor_positions, self.masses)
        return sum_pieces(counts, pieces, draws["coefficients"] * kept, centers, masks, positions)

    def predictor(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the log odds without the clusters' effects, with shape (draws, points)."""
        f = self.sum_pieces(draws, by_covariate(self.positions(x)))
        f += draws["fixed_coefficients"] @ self.fixed(x).T
        return f + self.offset(x)

    def log_odds(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the whole log odds. A new cluster adds nothing."""
        f = self.predictor(draws, x)
        for span, index in zip(self.cluster_spans, self.clusters(x), strict=True):
            f += draws["cluster_effects"][:, span][:, index] * (index != NEW_CLUSTER)
        return f

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        f, is_new = self.log_odds(draws, x), x[:, self.roles.features("groups")] == NEW_CLUSTER
        if not is_new.any():
            return expit(f, out=f)
        nodes, weights = roots_hermitenorm(_N_NODES)
        shares = np.tile(weights / weights.sum(), (len(f), 1))
        for pattern in np.unique(is_new, axis=0):
            points = (is_new == pattern).all(axis=1)
            sd = np.sqrt(draws["cluster_sd"] ** 2 @ pattern)
            f[:, points] = average_risk(f[:, points], np.outer(sd, nodes).clip(-100, 100), shares)
        return f

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["n_pieces"])):
            result[block] = self.evaluate(draws, x[block]).mean(axis=0)
        return result

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return super().probes(x, n_points // 3)  # `label_free` has the standardized curve

    def curve_draws(self, draws: Draws, level: int | None) -> Draws:
        """Return the exposure's part in one level of `by`, laid out as in an unadjusted fit."""
        blocks_of, slots = draws["pieces"][:, :, 0, BLOCK], np.arange(self.capacity)
        own = 0 if level is None else level + 1
        is_kept = np.isin(blocks_of, [0, own]) & (slots < draws["n_pieces"][:, None])
        counts, order = is_kept.sum(axis=1), np.argsort(~is_kept, axis=1, kind="stable")
        size = max(counts.max(), 1)
        kept = np.arange(len(counts))[:, None], order[:, :size]
        is_used, width = slots[:size] < counts[:, None], len(self.exposure_scales)
        pieces = draws["pieces"][kept] * is_used[..., None, None]
        pieces[..., BLOCK] = 0
        fixed = draws["fixed_coefficients"]
        return {
            "n_pieces": counts,
            "pieces": pieces,
            **{name: draws[name][kept] * is_used for name in ("coefficients", "centers")},
            "fixed_coefficients": fixed[:, :width] + bool(own) * fixed[:, own * width :][:, :width],
            **{name: draws[name] for name in ("baselines", "baseline_shares")},
        }

    def exposure_log_odds(self, curve: Draws, x: np.ndarray) -> np.ndarray:
        """Return the exposure's part of the log odds, given `curve_draws` and the exposure."""
        if self.line is None:
            return curve["fixed_coefficients"] @ self.exposure_columns(x).T
        return self.line.predictor(curve, x)

    def standardized(self, curve: Draws, x: np.ndarray) -> np.ndarray:
        """Return the mean risk if every training row had each value of the exposure."""
        log_odds = self.exposure_log_odds(curve, x)
        return average_risk(log_odds, curve["baselines"], curve["baseline_shares"])

    def label_free(self, draws: Draws) -> Draws:
        quantities, levels = {}, self.roles.levels
        if self.line is None:
            labels = list(self.roles.columns[0].categories[:5])
            points = np.eye(len(labels), len(self.roles.features("x")))
        else:
            points = self.line.probes(self.anchors[:, :1], 3 if levels else 5)
            labels = self.roles.format(points)
        for level, prefix in enumerate(levels) if levels else [(None, "")]:
            risks = self.standardized(self.curve_draws(draws, level), points)
            for label, values in zip(labels, risks.T, strict=True):
                quantities[f"standardized f({label}{', ' * bool(prefix)}{prefix})"] = values
        for k, column in enumerate(self.roles.playing("groups")):
            quantities[f"sd({column.name})"] = draws["cluster_sd"][:, k]
        return quantities

    @cached_property
    def _anchor_positions(self) -> np.ndarray:
        return by_covariate(self.positions(self.anchors))

    def _baselines(self, kernel: LineKernel, state: State, f: np.ndarray) -> State:
        """Condense the rows' log odds less the exposure's part."""
        draws = {name: np.asarray(value)[None] for name, value in state.items()}
        width = self.n_curves * len(self.exposure_scales)
        is_own = draws["pieces"][:, :, 0, BLOCK] < self.n_curves
        own = self.sum_pieces(draws, kernel.rows.x, is_own)[0]
        own += state["fixed_coefficients"][:width] @ kernel.rows.fixed[:width]
        nodes, shares = condense(f - own, self.masses)
        return {"baselines": nodes, "baseline_shares": shares}


def _geometric(counts: np.ndarray, ratio: float) -> np.ndarray:
    return np.log1p(-ratio) + counts * np.log(ratio)
