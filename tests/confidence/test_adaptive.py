"""The adaptive learner: its bounds hold the truth, it stops as promised, and `verify` catches it if it lies."""

import numpy as np
import pytest

import cmdp_lp
import primal_dual
import verify

ROVER = cmdp_lp.load("example:rover")
OWN = ["adaptive/guarantee", "adaptive/bounds"]


def holds(interval, truth):
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


@pytest.mark.parametrize("setting", ["relaxed", "strict"])
@pytest.mark.parametrize("source", ["rover", "queue", "inventory"])
def test_it_stops_with_bounds_that_meet_the_goal_and_hold_the_truth(source, setting):
    model = cmdp_lp.load(f"example:{source}")
    run = primal_dual.learn(model, "adaptive", setting=setting, epsilon=0.2)
    truth = cmdp_lp.evaluate(model, run.policy)
    optimum = cmdp_lp.solve(model).value
    assert run.bounds.met
    assert all(map(holds, run.bounds.values, [truth.value, *truth.constraint_values]))
    assert holds(run.bounds.optimum, optimum)
    assert (optimum - truth.value) * model.objective.sign <= run.bounds.gap.high <= 0.2
    assert truth.violation <= run.bounds.violation.high <= (0.2 if setting == "relaxed" else 0)


@pytest.mark.parametrize("horizon", [None, 4])
def test_with_many_limits_it_meets_the_goal_or_proves_that_nothing_can(horizon):
    model = cmdp_lp.load("example:garnet,states=8,constraints=12")
    if horizon:
        model = model.with_problem(horizon=horizon)
        uniform = np.full((len(model.states), len(model.actions)), 1 / len(model.actions))
        model = model.with_limits(cmdp_lp.evaluate(model, uniform).constraint_values)
    report = verify.verify(model, "adaptive", epsilon=0.3, claims=[*OWN, "adaptive/update-rule"])
    assert set(report.claims["verdict"]) == {"holds"}
    beyond = cmdp_lp.slater(model).value + 0.05
    infeasible = model.with_limits([each.limit + beyond for each in model.constraints])
    assert primal_dual.learn(infeasible, "adaptive", setting="strict").bounds.optimum is None


def test_verify_sets_its_samples_beside_the_theorems():
    report = verify.verify(ROVER, "adaptive", claims=[*OWN, "adaptive/samples"])
    assert report.outcome == "yes"
    assert set(report.claims["verdict"]) == {"holds"}
    paper = primal_dual.learn(ROVER, "plug-in").queries
    assert report.claims["ratio"].iloc[-1] == pytest.approx(report.run.queries / paper)
    assert report.run.queries * 10_000 < paper


@pytest.mark.parametrize("budget", [1, 11, 5000])
def test_a_budget_that_ends_first_leaves_the_bounds_reached(budget):
    report = verify.verify(ROVER, "adaptive", parameters={"budget": budget}, claims=OWN)
    assert report.run.queries == budget
    assert "budget ended" in report.run.notes[0]
    assert report.outcome == "undecided"
    assert report.to_json()["bounds"]["gap"] > 0.1
    assert set(report.claims[report.claims["id"] == "adaptive/bounds"]["verdict"]) == {"holds"}


def test_an_infeasible_model_is_called_so():
    run = primal_dual.learn(ROVER.with_problem(constraints=["contact>=11"]), "adaptive")
    assert run.bounds.optimum is None
    assert "looks infeasible" in run.notes[0]


def test_a_model_without_margin_needs_no_slater_constant():
    two_arms = cmdp_lp.CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], [[0, 1]], b=[2], rho=[1], gamma=0.5)
    assert primal_dual.learn(two_arms, "adaptive").bounds.met
    strict = primal_dual.learn(two_arms, "adaptive", setting="strict", parameters={"budget": 10_000})
    assert strict.bounds.violation.high < 1e-9
    assert strict.bounds.optimum is not None


def test_a_known_model_needs_no_samples():
    run = primal_dual.learn(ROVER, "adaptive", setting="strict", epsilon=1e-4, known_model=True)
    assert run.queries == 0
    assert run.bounds.met


def test_a_function_is_called_for_every_query_and_within_its_limit():
    calls = []

    def sample(state, action, rng):
        calls.append(state)
        return action if rng.random() < 0.9 else 1 - action

    task = {"r": [[1, 1], [0, 0]], "c": [[0, 0], [1, 1]], "b": [0.4], "rho": [1, 0], "gamma": 0.5}
    run = primal_dual.learn(primal_dual.GenerativeModel.from_function(sample, **task), "adaptive")
    assert run.bounds.met
    assert run.queries == len(calls)
    assert holds(run.bounds.optimum, 1.6)
    short = primal_dual.GenerativeModel.from_function(sample, **task, max_queries=50)
    assert primal_dual.learn(short, "adaptive").queries == 50
