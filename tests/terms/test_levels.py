import numpy as np
import pytest
from scipy.special import softmax

from bnpclass.engine import surrogate
from bnpclass.engine.kernel import Gaussian
from bnpclass.likelihoods.binomial import LogOdds
from bnpclass.terms import levels
from bnpclass.terms.linear import Linear, ones
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import JUMP
from bnpclass.terms.sum import Sum
from tests.additive.problems import PROBLEMS, fails, hurry
from tests.engine.forcing import only_runs
from tests.monte_carlo import assert_mean


def test_redrawn_effects_have_their_posterior_under_a_poor_gaussian():
    rng, n, grid = np.random.default_rng(0), 10_000, np.linspace(-10, 10, 2001)
    index, known = np.append(np.arange(2 * n) // 2, n), np.append(np.tile([0.5, -1.0], n), 3)
    target = LogOdds(np.append(np.tile([3.0, 1], n), 0), np.full(2 * n + 1, 3.0))
    gaussian, effects, f = Gaussian(np.full(2 * n + 1, 0.2), -known / 4), np.zeros(n), known
    for _ in range(40):
        effects, f = levels.redraw(rng, index, effects, np.full(n, 0.5), f, target, gaussian)
    np.testing.assert_allclose(f, known + np.append(effects, 0)[index], atol=1e-12)
    at = grid[:, None] + known[:2]
    weights = softmax(at @ [3, 1] - 3 * np.logaddexp(0, at).sum(axis=1) - grid**2 / 4)
    assert_mean(np.c_[effects, effects**2], weights @ np.c_[grid, grid**2])


def test_a_trade_between_nested_effects_keeps_their_prior():
    rng, parents = np.random.default_rng(0), np.arange(30_000) // 3
    children, elders = rng.normal(0, 0.5, 30_000), rng.normal(0, 2, 10_000)
    sides = (children, np.full(30_000, 4.0)), (elders, np.full(10_000, 0.25))
    amounts = levels.draw_trades(rng, parents, *sides)
    assert amounts.all()
    assert_mean((children - amounts[parents]) ** 2, 0.25)
    assert_mean((elders + amounts) ** 2, 4.0)


def test_rows_without_a_level_allow_a_trade_only_if_it_leaves_them_alone():
    def nesting(children, parents):
        return levels.find_nesting((np.array(children), range(3)), (np.array(parents), range(2)))

    assert nesting([0, 1, 2, 3], [0, 0, 1, 2]).tolist() == [0, 0, 1]
    assert nesting([0, 1, 2, 2], [0, 1, 2, 2]).tolist() == [0, 1, 2]
    assert nesting([0, 1, 2, 3], [0, 0, 1, 1]) is None
    assert nesting([0, 1, 2, 2], [0, 0, 1, 0]) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nested and crossed", "coded exposure"])
def test_many_moves_of_the_levels_keep_the_posterior_and_f(name, monkeypatch):
    def repeated(self, rng, state, output, f, *options):
        for _ in range(3):
            state, f = move(self, rng, state, output, f, *options)
        assert self.nestings
        assert abs(self.predictor(state)[0] - f).max() < 1e-9
        return state, f

    hurry(monkeypatch)
    move = Sum.move_levels
    monkeypatch.setattr(Sum, "move_levels", repeated)
    PROBLEMS[name].check(1500)


@pytest.mark.slow
def test_a_trade_without_its_noise_fails(monkeypatch):
    def quiet(rng, *arguments):
        return np.mean([draw(rng, *arguments) for _ in range(8)], axis=0)

    hurry(monkeypatch)
    draw = levels.draw_trades
    monkeypatch.setattr(levels, "draw_trades", quiet)
    with fails():
        PROBLEMS["nested and crossed"].check(2500)


@pytest.mark.slow
def test_carried_effects_keep_their_prior_only_if_it_is_in_the_ratio(monkeypatch):
    """With no data, a Gaussian that is all wrong carries the effects far in every run."""

    def changes():
        rng, x = np.random.default_rng(0), np.array([[0.0], [1.0]])
        terms = [
            Linear(columns=ones, slots=np.arange(1)),
            levels.Levels(codes=lambda x: x[:, 0], slots=1 + np.arange(2)),
            Pieces(
                positions=lambda x: x.T.copy(),
                blocks=(Block(np.zeros(1), {0: 1.0}),),
                covariates=(Covariate({JUMP: 1.0}),),
                anchors=x,
                masses=np.ones(2),
            ),
        ]
        kernel, gaussian = (
            Sum(terms, x, 1, masses=np.ones(2)),
            Gaussian(np.full(2, 2.0), np.ones(2)),
        )
        given = surrogate.Conditional(kernel, 0, LogOdds(np.zeros(2), np.zeros(2)), None)
        tuned = surrogate.Surrogate(np.zeros((3, 2)), gaussian=gaussian)
        for start in rng.standard_normal((3000, 1, 3)):
            state = kernel.refresh(rng, kernel.start(rng) | {"values": start})
            point = given.locate(state, kernel.predictor(state)[0])
            end = surrogate.step(rng, given, point, tuned, 0, False)[0].state["values"]
            yield (end**2 - start**2)[0]

    def wrong(self, rng, state, *options):
        ended = run(self, rng, state, *options)
        squares = (ended.state["values"] ** 2 - state["values"] ** 2)[0, 1:].sum()
        return ended._replace(log_ratio=ended.log_ratio - squares / 2)

    only_runs(monkeypatch, 0)
    assert_mean(list(changes()), 0.0)
    run = Sum.run
    monkeypatch.setattr(Sum, "run", wrong)
    with fails():
        assert_mean(list(changes()), 0.0)
