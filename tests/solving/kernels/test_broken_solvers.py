"""A solver's word is never the answer: wrong proposals are refused, and the next method takes over."""

import math
from dataclasses import replace

import numpy as np
import pytest
from awkward import as_if_large
from pytest import approx
from shapes import shaped_model
from structured import case, ring, with_pits, zoned

import cmdp_lp
import verify
from cmdp_lp import UndecidedError
from cmdp_lp.linalg import patterns
from cmdp_lp.linalg.dense import DenseChain
from cmdp_lp.planning.loops import LoopPlanner
from cmdp_lp.planning.planner import Planner
from cmdp_lp.solvers import accepted
from cmdp_lp.solvers import frontier as tracing
from cmdp_lp.solvers import methods as methods_module
from cmdp_lp.solvers.decomposition import Decomposition
from cmdp_lp.solvers.decomposition.master import Master
from cmdp_lp.solvers.frontier.parametric import vertices
from cmdp_lp.solvers.interior import method as interior
from cmdp_lp.solvers.interior.method import InteriorPoint
from cmdp_lp.solvers.iteration import ConstrainedIteration
from cmdp_lp.solvers.lp.occupancy import OccupancyLP

MODEL = cmdp_lp.load("example:garnet")
TRUTH = cmdp_lp.solve(MODEL, exact=True)
UNIFORM = 1 / np.diff(MODEL.posed.form.problem.first_pair)[MODEL.posed.form.problem.pair_state]

BREAKAGES = {
    "a slightly random policy": lambda found: replace(found, policy=found.policy * (1 - 1e-6) + 1e-6 * UNIFORM),
    "probabilities above 1": lambda found: replace(found, policy=found.policy * 1.01),
    "NaN in the policy": lambda found: replace(found, policy=found.policy * np.nan),
    "one price too high": lambda found: replace(found, weights=found.weights * [1, 1, 1.001]),
    "negative prices": lambda found: replace(found, weights=found.weights * [1, -1, -1]),
    "no prices": lambda found: replace(found, weights=found.weights * 0, potential=found.potential * 0),
    "infinite values": lambda found: replace(found, potential=found.potential - np.inf),
}


def break_method(monkeypatch, method, question, breakage):
    honest = getattr(method, question)
    monkeypatch.setattr(method, question, lambda *args, **options: breakage(honest(*args, **options)))


@pytest.mark.parametrize(
    "breakage", [*BREAKAGES.values(), lambda _: None], ids=[*BREAKAGES, "false infeasibility"]
)
def test_a_wrong_optimum_is_replaced_or_else_withheld(monkeypatch, breakage):
    for method in (OccupancyLP, Decomposition, ConstrainedIteration, InteriorPoint):
        break_method(monkeypatch, method, "optimum", breakage)
    found = cmdp_lp.solve(MODEL, "lp")
    assert (found.method, found.value) == ("exact", TRUTH.value)
    with as_if_large(), pytest.raises(UndecidedError, match="the optimum") as refusal:
        cmdp_lp.solve(MODEL)
    assert (refusal.value.lower or 0) <= TRUTH.value <= refusal.value.upper


@pytest.mark.parametrize("breakage", BREAKAGES.values(), ids=BREAKAGES)
def test_a_wrong_slater_constant_is_replaced_or_else_withheld(monkeypatch, breakage):
    for method in (OccupancyLP, Decomposition, ConstrainedIteration, InteriorPoint):
        break_method(monkeypatch, method, "max_margin", breakage)
    assert cmdp_lp.slater(MODEL, "lp").exact == TRUTH.slater.exact
    with as_if_large(), pytest.raises(UndecidedError, match="the Slater constant"):
        cmdp_lp.slater(MODEL)


def test_an_optimum_stands_without_its_slater_constant(monkeypatch):
    for method in (OccupancyLP, Decomposition, ConstrainedIteration, InteriorPoint):
        break_method(monkeypatch, method, "max_margin", BREAKAGES["no prices"])
    with as_if_large():
        printed = cmdp_lp.solve(cmdp_lp.load("example:garnet,states=200"), time_limit=1000).to_json()
    assert printed["status"] == "optimal" and printed["slater"] is None
    assert "Slater constant" in printed["notes"][-1]


def test_a_broken_linear_solver_does_not_reach_the_answer(monkeypatch):
    honest = DenseChain.values
    monkeypatch.setattr(DenseChain, "values", lambda *args: honest(*args) * (1 + 1e-6))
    found = cmdp_lp.solve(MODEL)
    assert (found.method, found.value) == ("exact", TRUTH.value)


@pytest.mark.parametrize("ask", [cmdp_lp.solve, cmdp_lp.slater])
def test_the_exact_mode_checks_its_own_simplex(monkeypatch, ask):
    honest = Master.weights.fget
    monkeypatch.setattr(Master, "weights", property(lambda master: honest(master)[[0, 2, 1]]))
    with pytest.raises(UndecidedError, match="failed its own proof"):
        ask(MODEL, exact=True)


@pytest.mark.parametrize("name", ["shortest-path.csv", "kiln.csv"])
def test_a_planner_that_never_improves_is_not_believed(name, monkeypatch):
    model = case(name)
    monkeypatch.setattr(LoopPlanner, "improve", lambda self, plan, weights: (plan.choice, math.inf))
    monkeypatch.setattr("cmdp_lp.solvers.rules.LAST", [])
    with as_if_large(), pytest.raises(cmdp_lp.UndecidedError):
        cmdp_lp.solve(replace(model))


def test_a_wrong_restriction_is_not_believed(monkeypatch):
    model = with_pits(1, 8)
    best = cmdp_lp.solve(model).value

    def too_eager(incoming, owner, usable, is_safe):
        usable[np.arange(len(usable)) % 8 < 4] = False

    monkeypatch.setattr("cmdp_lp.solvers.prohibitions.withdraw", too_eager)
    assert cmdp_lp.solve(model).value == approx(best, rel=2e-9)


def test_the_interior_point_keeps_its_own_prices_where_polishing_spoils_them(monkeypatch):
    honest = interior.polish

    def spoiled(*arguments):
        polished = honest(*arguments)
        return replace(polished, weights=polished.weights**1.01)

    monkeypatch.setattr(interior, "polish", spoiled)
    assert cmdp_lp.solve(zoned()).method == "interior"


@pytest.mark.parametrize("failure", [MemoryError(), RuntimeError("SUPERLU_MALLOC fails"), SystemError("gstrf")])
def test_running_out_of_memory_in_superlu_is_said_plainly(monkeypatch, failure):
    def exhausted(*_, **__):
        raise failure

    model = shaped_model(np.random.default_rng(0), "square", 900, discount="0.99")
    patterns._remembered_places.cache_clear()
    monkeypatch.setattr("scipy.sparse.linalg.spilu", exhausted)
    with pytest.raises(UndecidedError, match="not enough memory") as refusal:
        cmdp_lp.solve(model)
    assert 0 <= refusal.value.lower < refusal.value.upper <= 100


def breakpoints(model, signal):
    return verify.frontier(model, signal).tables["breakpoints"][["limit", "value"]].to_numpy()


@pytest.mark.parametrize("fault", ["skips", "stops", "ignores the limits", "misprices"])
def test_a_broken_walk_changes_nothing(monkeypatch, fault):
    model = cmdp_lp.load("example:rover")
    right = breakpoints(model, "wear")

    def broken(planner, multipliers):
        if fault == "ignores the limits":
            planner = Planner(replace(planner.problem, limits=planner.problem.limits - 1))
        walk = list(vertices(planner, multipliers))
        if fault == "misprices":
            walk = [replace(vertex, weights=vertex.weights * [1, 1, 0.5]) for vertex in walk]
        return iter({"skips": walk[::3], "stops": walk[:2]}.get(fault, walk))

    monkeypatch.setattr(tracing, "vertices", broken)
    assert breakpoints(model, "wear") == approx(right, abs=1e-7)


def test_a_sound_walk_leaves_no_breakpoint_to_a_solve(monkeypatch):
    monkeypatch.setattr(tracing, "solve", lambda _: pytest.fail("a solve was needed"))
    assert len(breakpoints(cmdp_lp.load("example:slippery,size=9,constraints=3,discount=0.95"), "c2")) > 30


def test_a_mixture_that_falls_short_of_an_averages_policy_is_not_given(monkeypatch):
    honest = methods_module.mixture_with_flows
    monkeypatch.setattr(methods_module, "mixture_with_flows", lambda *given: [(1.0, honest(*given)[0][1])])
    model, value = ring(90, 30)
    optimum = cmdp_lp.solve(model)
    assert optimum.value == pytest.approx(value, rel=1e-5)
    with pytest.raises(cmdp_lp.UndecidedError, match="no mixture of deterministic policies"):
        _ = optimum.mixture


def test_a_split_with_the_wrong_weights_is_not_given(monkeypatch):
    """One can stay in the first state, or move on to the second for good. The best is to stay half of the time."""
    honest = accepted.split_at_merged
    splits = []

    def lopsided(*given):
        splits.append(honest(*given))
        return [(weight * (1 + index), part) for index, (weight, part) in enumerate(splits[-1])]

    monkeypatch.setattr(accepted, "split_at_merged", lopsided)
    P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], float)
    reward = np.array([[0, 0], [1, 1]], float)
    model = cmdp_lp.CMDP.from_arrays(P, reward, [1 - reward], [0.5], [1, 0], 0).with_problem(average=True)
    optimum = cmdp_lp.solve(model, "interior")
    played = cmdp_lp.evaluate(model, optimum.policy)
    assert splits and played.value == pytest.approx(0.5) and played.violation < 1e-9
