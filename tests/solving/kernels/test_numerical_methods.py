"""Linear solvers, the boxed simplex, peeling and policy iteration, each against a plain reference."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.optimize import linprog
from shapes import shaped_model
from structured import line

import cmdp_lp
from cmdp_lp import CMDP
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.linalg.dense import BandChain
from cmdp_lp.linalg.sweeps import LANES, evaluation_sweep, parts
from cmdp_lp.planning.planner import Planner
from cmdp_lp.solvers.decomposition.mixtures import decompose
from cmdp_lp.solvers.iteration.boxed import solve_boxed

SIZE = 512


@pytest.mark.parametrize(
    ("graph", "size", "first", "method"),
    [
        ("scattered", 50, None, "dense"),
        ("scattered", SIZE, None, "sweeps"),
        ("ring", SIZE, None, "components"),
        ("reset", SIZE, None, "components"),
        ("square", 900, None, "narrow"),
        ("sink", 700, "krylov", "krylov"),
        ("sink", 700, "lu", "lu"),
        ("grids in a row", 6, "lu", "lu"),
        ("full", SIZE, "components", "dense"),
    ],
)
def test_each_linear_solver_matches_a_dense_solve(monkeypatch, graph, size, first, method):
    rng = np.random.default_rng(0)
    if graph == "full":
        kernel = rng.dirichlet(np.ones(size), (size, 3))
        problem = cmdp_lp.CMDP.from_arrays(
            kernel, kernel[..., 0], None, None, kernel[0, 0], 0.99
        ).posed.form.problem
    elif graph == "grids in a row":
        grid = shaped_model(rng, "square", 144).posed.form.problem.kernel
        onwards = 0.9 * np.identity(size) + 0.1 * np.identity(size)[np.minimum(np.arange(size) + 1, size - 1)]
        kernel, start = sparse.kron(sparse.csr_array(onwards), grid, "csr"), rng.dirichlet(np.ones(144 * size))
        problem = cmdp_lp.CMDP.from_arrays(
            kernel, np.ones((len(start), 3)), None, None, start, 0.99
        ).posed.form.problem
    else:
        problem = shaped_model(rng, graph, size, discount="0.99", d=4).posed.form.problem
    policy = rng.dirichlet(np.ones(3), problem.size)
    moves = np.einsum("sa,sat->st", policy, problem.kernel.toarray().reshape(problem.size, 3, -1))
    system, paid = np.identity(problem.size) - 0.99 * moves, rng.normal(size=(problem.size, 5)) + 1
    monkeypatch.setattr("cmdp_lp.linalg.chains._HOPELESS_WORK", 0)  # so that Krylov does not give way
    chains = Chains(problem, first)
    chains.too_large = 100 if first in ("krylov", "lu") else chains.too_large
    chain = chains.of(policy.ravel())
    np.testing.assert_allclose(chain.values(paid), np.linalg.solve(system, paid), rtol=1e-10)
    np.testing.assert_allclose(chain.visits(), np.linalg.solve(system.T, problem.start), rtol=1e-9)
    assert chains.method == method


@pytest.mark.parametrize(("behind", "ahead"), [(0, 1), (1, 0), (2, 9), (9, 2)])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_banded_chain_matches_a_dense_solve(behind, ahead, deterministic):
    rng = np.random.default_rng(0)
    offsets = np.arange(80) - np.arange(80)[:, None, None]
    kernel = rng.random((80, 3, 80)) * ((offsets >= -behind) & (offsets <= ahead))
    kernel /= kernel.sum(axis=2, keepdims=True)
    problem = cmdp_lp.CMDP.from_arrays(
        kernel, np.ones((80, 3)), None, None, np.eye(80)[40] / 2 + 1 / 160, 0.9
    ).posed.form.problem
    policy = np.eye(3)[rng.integers(3, size=80)] if deterministic else rng.dirichlet(np.ones(3), 80)
    system = np.identity(80) - 0.9 * np.einsum("sa,sat->st", policy, kernel)
    paid = rng.normal(size=(80, 2))
    chain = Chains(problem).of(policy.ravel())
    assert isinstance(chain, BandChain)
    np.testing.assert_allclose(chain.values(paid), np.linalg.solve(system, paid), rtol=1e-10)
    np.testing.assert_allclose(chain.visits(), np.linalg.solve(system.T, problem.start), rtol=1e-10)


def test_a_banded_chain_reaches_only_what_its_policy_leads_to():
    kernel = np.stack([np.eye(80)[np.clip(np.arange(80) + move, 0, 79)] for move in (-1, 2)], axis=1)
    problem = cmdp_lp.CMDP.from_arrays(
        kernel, np.ones((80, 2)), None, None, np.eye(80)[40], 0.9
    ).posed.form.problem
    backwards = Chains(problem).of_choice(problem.first_pair[:-1])
    assert isinstance(backwards, BandChain)
    assert np.flatnonzero(backwards.reached()).tolist() == list(range(41))


def test_an_iterative_solve_keeps_the_digits_of_a_rare_failure():
    problem = shaped_model(np.random.default_rng(0), "rare sink", 700, "last state").posed.form.problem
    choice = problem.first_pair[:-1]
    chains, system = Chains(problem), np.identity(700) - 0.95 * problem.kernel[choice].toarray()
    values = chains.of_choice(choice).values(problem.payoffs[choice])
    assert chains.method in ("sweeps", "krylov")
    np.testing.assert_allclose(values, np.linalg.solve(system, problem.payoffs[choice]), rtol=1e-11)


def test_a_sweep_follows_the_mean_when_each_state_moves_it_by_less_than_a_bit():
    """Otherwise the constant mode returns near convergence, and a million states look like a slow chain."""
    size, rise = 100_000, 1e-12
    ring = sparse.csr_array((np.ones(size), np.arange(1, size + 1) % size, np.arange(size + 1)))
    w, mean = np.ones(size * LANES), np.ones(LANES)
    evaluation_sweep(*parts(ring), 0.5, np.full(size * LANES, 1 + rise), w, mean, 1 / size)
    assert w.mean() - 1 > rise / 2
    assert mean - 1 == approx(np.full(LANES, (w - 1).mean()), rel=1e-3, abs=0)


def test_an_average_on_a_random_graph_is_never_factorised(monkeypatch):
    monkeypatch.setattr("cmdp_lp.linalg.components.pattern_of", lambda *_: pytest.fail("LU would fill in"))
    model = shaped_model(np.random.default_rng(0), "scattered", 5000)
    found = cmdp_lp.solve(
        model.with_limits([each.limit / 20 for each in model.constraints]).with_problem(average=True)
    )
    assert isinstance(found.policy, cmdp_lp.Policy) and found.multipliers.all()


@pytest.mark.parametrize("seed", range(8))
def test_the_boxed_simplex_matches_linprog(seed):
    rng = np.random.default_rng(seed)
    d, width = 1 + seed % 4, 6000 if seed == 7 else 60
    rows = np.c_[rng.normal(size=(d, width)) / width, -np.identity(d)]
    cost, caps = np.r_[rng.normal(size=width), np.zeros(d)], np.r_[rng.random(width), np.full(d, np.inf)]
    right = np.full(d, 0.03)
    vertex = solve_boxed(cost, rows, right, caps, width + np.arange(d), 0)
    plain = linprog(-cost, A_eq=rows, b_eq=right, bounds=np.c_[np.zeros(len(caps)), caps])
    assert cost[vertex.capped] @ caps[vertex.capped] + cost[vertex.basis] @ vertex.levels == approx(-plain.fun)
    assert vertex.duals == approx(-plain.eqlin.marginals)
    assert solve_boxed(cost, rows, right + 1, caps, width + np.arange(d), 0) is None


@pytest.mark.parametrize("chance", [3e-13, 7e-11])
def test_a_mixture_keeps_the_totals_of_a_policy_that_rarely_pays_a_fortune(chance):
    problem = cmdp_lp.CMDP.from_arrays([[[1], [1]]], [[0, 1]], [[[0, -1e11]]], [-1], [1], 0.9).posed.form.problem
    mixture = decompose(Planner(problem), np.array([1 - chance, chance]))
    assert sum(weight * column.totals[1] for weight, column in mixture) == pytest.approx(-1e12 * chance, rel=1e-12)


def test_a_mixture_is_not_bent_towards_a_policy_that_it_leaves_out():
    problem = cmdp_lp.CMDP.from_arrays(
        [[[1], [1], [1]]], [[0, 1, 0]], [[[0, -1, -1e30]]], [-9], [1], 0.9
    ).posed.form.problem
    mixture = decompose(Planner(problem), np.array([0.75, 0.25, 1e-32]))
    assert [weight for weight, _ in mixture] == pytest.approx([0.75, 0.25], rel=1e-12)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_far_reward_upstream_is_found_in_a_few_rounds(monkeypatch, shuffled):
    size, gamma = 5000, 1 - 0.3 / 5000
    kernel = line(size, np.tile([0, 0.35], (size, 1)), [1, 0.05])
    reward = np.zeros((size, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1
    swimming = sparse.linalg.spsolve((sparse.eye_array(size) - gamma * kernel[1::2]).tocsc(), reward[:, 1])[0]
    order = np.random.default_rng(0).permutation(size) if shuffled else np.arange(size)
    kernel = kernel[(2 * order[:, None] + np.arange(2)).ravel()][:, order]
    rounds, honest = [], Planner.evaluate
    monkeypatch.setattr(Planner, "evaluate", lambda *args: rounds.append(1) or honest(*args))
    found = cmdp_lp.solve(CMDP.from_arrays(kernel, reward[order], None, None, 1.0 * (order == 0), gamma))
    assert found.value == approx(swimming) and len(rounds) < 15


def test_a_shuffled_acyclic_model_takes_one_sweep(monkeypatch):
    size, rng = 3000, np.random.default_rng(0)
    name = rng.permutation(size)
    targets = np.minimum(np.arange(size)[:, None] + np.arange(1, 4), size - 1)
    reward = rng.normal(size=(size, 3)) * (np.arange(size) < size - 1)[:, None]
    best = np.zeros(size)
    for state in reversed(range(size - 1)):
        best[state] = (reward[state] + best[targets[state]]).max()
    place = name.argsort()
    kernel = sparse.csr_array((np.ones(3 * size), name[targets[place]].ravel(), np.arange(3 * size + 1)))
    model = CMDP.from_arrays(kernel, reward[place], None, None, 1.0 * (place == 0), 1)
    assert model.posed.form.problem.duration >= size - 1
    rounds, honest = [], Planner.evaluate
    monkeypatch.setattr(Planner, "evaluate", lambda *args: rounds.append(1) or honest(*args))
    assert cmdp_lp.solve(model).value == approx(best[0]) and len(rounds) <= 4
