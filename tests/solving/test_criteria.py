"""Totals with loops, totals until a target, chances and long-run averages."""

import json
import math
import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from awkward import as_if_large
from brute_force import KINDS, check_against_brute_force
from pytest import approx
from scipy import sparse
from structured import CASES, QUESTIONS, case, lake_with_a_goal_to_stay_at, slippery_lake

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import CMDP, InputError, Mixture, Policy
from verify.testing import assert_near_optimal


def table(tmp_path, rows, **problem):
    path = tmp_path / "model.csv"
    path.write_text("state,action,next state,probability,reward,cost\n" + "\n".join(rows.split()))
    return cmdp_lp.load(path, **{"start": rows.split()[0].split(",")[0], **problem})


ALARMS = """
    first,push,bell,.5,1,0  first,push,second,.5,1,0  first,ease,second,1,0,0  bell,on,second,1,0,0
    second,push,bell2,.5,1,0  second,push,end,.5,1,0  second,ease,end,1,0,0  bell2,on,end,1,0,0
"""


def alarms(tmp_path, **problem):
    """Push twice if the first push rang the bell, and once otherwise."""
    return table(tmp_path, ALARMS, **(problem or {"discount": 1}), constraints=["reach[bell,bell2]<=0.5"])


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_method_gives_the_value_worked_out_on_paper(name):
    model = case(name)
    value = QUESTIONS[name][0]
    assert cmdp_lp.solve(model, exact=True).exact.value == Fraction(str(value))
    for method in ("auto", "lp"):
        optimum = cmdp_lp.solve(model, method)
        assert optimum.value == approx(value)
        assert cmdp_lp.evaluate(model, optimum.policy).value == approx(value)


@pytest.mark.parametrize("ending", [".json", ".npz"])
@pytest.mark.parametrize("name", QUESTIONS)
def test_a_converted_model_takes_the_saved_policy(name, ending, tmp_path):
    model = case(name)
    cmdp_lp.save(model, tmp_path / f"model{ending}")
    cmdp_lp.solve(model).policy.save(tmp_path / "policy.json")
    again = cmdp_lp.load(tmp_path / f"model{ending}")
    assert cmdp_lp.solve(again).value == approx(QUESTIONS[name][0])
    assert_near_optimal(again, cmdp_lp.load_policy(again, tmp_path / "policy.json"))


@pytest.mark.parametrize("kind", KINDS)
def test_random_models_with_loops_agree_with_a_search_over_deterministic_policies(kind):
    outcomes = Counter(check_against_brute_force(kind, np.random.default_rng(seed)) for seed in range(12))
    assert outcomes["optimal"] >= 3


def test_an_optimum_that_may_wait_for_ever_is_a_mixture_and_says_so(tmp_path):
    model = case("free-loop.csv")
    optimum = pickle.loads(pickle.dumps(cmdp_lp.solve(model)))
    assert isinstance(optimum.policy, Mixture) and sorted(optimum.policy.weights) == approx([0.25, 0.75])
    assert any("stationary" in note for note in optimum.notes)
    (tmp_path / "result.json").write_text(json.dumps(optimum.to_json()))
    assert cmdp_lp.evaluate(model, cmdp_lp.load_policy(model, tmp_path / "result.json")).value == approx(2.5)
    assert not verify.check(model, [[0.75, 0.25], [1, 0]]).passed  # at every step, and so it sells in the end


def test_a_stationary_optimum_is_given_where_there_is_one():
    optimum = cmdp_lp.solve(case("kiln.csv"), exact=True)
    assert optimum.exact.policy[:2] == [["kiln", "hot", Fraction(1, 3)], ["kiln", "low", Fraction(2, 3)]]
    assert isinstance(cmdp_lp.solve(case("kiln.csv")).policy, Policy)


def test_an_average_may_need_two_recurrent_classes(tmp_path):
    rooms = "a,stay,a,1,4,2  a,move,b,1,0,0  b,stay,b,1,1,0  b,move,a,1,0,0"
    optimum = cmdp_lp.solve(table(tmp_path, rooms, average=True, constraints=["cost<=0.5"]))
    assert (optimum.value, *optimum.multipliers, optimum.slater.value) == approx((1.75, 1.5, 0.5))
    assert isinstance(optimum.policy, Mixture)


@pytest.mark.parametrize("problem", [{"discount": 1}, {"horizon": 3}])
def test_a_policy_with_memory_is_saved_loaded_and_played(problem, tmp_path):
    model = alarms(tmp_path, **problem)
    optimum = cmdp_lp.solve(model)
    assert optimum.value == approx(1.5)
    optimum.policy.save(tmp_path / "policy.json")
    assert json.loads((tmp_path / "policy.json").read_text())["format"] == "cmdp-policy/2"
    rng = np.random.default_rng(0)
    policy = cmdp_lp.load_policy(model, tmp_path / "policy.json").draw(rng)
    assert policy.act("second", rng, 1, seen=["first"]) == "ease"
    assert policy.act("second", rng, 2, seen=["first", "bell"]) == "push"
    with pytest.raises(InputError, match="has memory"):
        policy.act("second", rng, 1)


def test_a_policy_without_memory_is_judged_on_a_model_that_has_it(tmp_path):
    model = alarms(tmp_path)
    (tmp_path / "policy.csv").write_text("state,action\nfirst,push\nbell,on\nsecond,push\nbell2,on\n")
    plain = cmdp_lp.solve(table(tmp_path, ALARMS, discount=1)).policy
    for policy in (cmdp_lp.load_policy(model, tmp_path / "policy.csv"), plain, np.asarray(plain)):
        found = cmdp_lp.evaluate(model, policy)
        assert (found.value, *found.constraint_values) == approx((2, 0.75))


def test_a_count_of_entries_points_to_the_chance(tmp_path):
    twice = table(tmp_path, ALARMS, discount=1, constraints=["enter[bell,bell2]<=0.5"])
    assert any("reach[bell,bell2]" in note for note in twice.notes)
    assert not any("reach" in note for note in twice.with_problem(start="second").notes)


def test_only_policies_of_finite_value_count():
    model = cmdp_lp.load(CASES / "endless-leak.csv", discount=1, start="pipe", minimize="leak")
    answer = cmdp_lp.solve(model.with_problem(constraints=["repairs<=0.5"]))
    assert answer.status == "infeasible" and "finite value" in " ".join(answer.to_json()["notes"])
    ignoring = [[1, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert cmdp_lp.evaluate(model, ignoring).value == math.inf
    assert not verify.check(model, ignoring).passed


@pytest.mark.parametrize(
    ("rows", "problem", "cause"),
    [
        ("a,go,b,1,3,0 b,back,a,1,-2,0 b,quit,z,1,0,0", {}, "'reward' is unbounded.*'a' → 'b' → 'a'.*'go'"),
        ("a,go,b,1,2,0 b,back,a,1,-2,0 b,quit,z,1,-1,0", {}, "Staying.*cancel.*no total.*until="),
        ("a,go,b,1,2,0 a,quit,z,1,-1,0 b,on,c,1,1,0 c,back,b,1,-1,0", {}, "Staying.*cancel.*no total"),
        ("a,go,b,1,2.000000001,0 b,back,a,1,-2,0 b,quit,z,1,0,0", {"until": "z"}, "each round gains a little"),
        ("a,spin,a,1,1,1 a,spa,a,1,0,-2 a,quit,z,1,0,0", {"constraints": ["cost<=5"]}, "loop gains 'reward'"),
        ("a,go,b,1,2,0 b,back,a,1,-1,0 b,quit,z,1,0,0 a,crash,a,1,-1e12,0", {}, "'reward' is unbounded"),
        ("a,go,a,.999999999999,0,0 a,go,b,1e-12,0,0 b,on,c,1,2,0 c,on,a,1,-1,0 c,quit,z,1,0,0", {}, "unbounded"),
        ("a,wait,a,1,-1,0 a,go,z,.5,0,0 a,go,hole,.5,0,0", {"until": "z"}, "No policy reaches.*'hole'"),
        ("a,go,b,.5,0,0 a,go,z,.5,0,0 b,drip,b,1,-1,0", {}, "No policy has a finite value.*state 'b'.*'reward'"),
        ("a,go,b,.5,0,0 a,go,z,.5,0,0", {"until": "z"}, "No policy reaches 'z' with probability 1.*state 'b'"),
        ("a,go,z,1,0,0", {"until": "y"}, r"until.*Unknown state 'y'"),
        ("a,go,z,1,0,0", {"until": "z", "horizon": 3}, "no horizon"),
        ("a,go,z,1,0,0", {"maximize": "reach[z]", "discount": 0.9}, "is a probability"),
        ("a,go,z,1,0,0", {"average": True, "discount": 0.9}, "no discount"),
    ],
)
def test_a_question_without_an_answer_is_refused_with_its_cause(rows, problem, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        cmdp_lp.solve(table(tmp_path, rows, **{"discount": 1, **problem}))


def test_a_loop_that_loses_more_than_it_gains_is_no_obstacle(tmp_path):
    assert cmdp_lp.solve(
        table(tmp_path, "a,go,b,1,2,0 b,back,a,1,-3,0 b,quit,z,1,0,0", discount=1)
    ).value == approx(2)


def test_a_learner_that_does_not_fit_says_so(tmp_path):
    for model, algorithm in [(case("kiln.csv"), "npg-pd"), (alarms(tmp_path, horizon=3), "opdop")]:
        with pytest.raises(InputError, match=f"{algorithm} learns sums"):
            primal_dual.learn(model, algorithm)


def test_the_textbook_maze():
    """Russell and Norvig's 4 × 3 world, whose start is worth 0.705."""
    cells = [(x, y) for y in range(3) for x in range(4) if (x, y) != (1, 1)]
    exits = {(3, 2): 1, (3, 1): -1}
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    P = np.zeros((12, 4, 12))
    P[11, :, 11] = 1
    for state, (x, y) in enumerate(cells):
        for action in range(4):
            for turn, chance in [(0, 0.8), (1, 0.1), (3, 0.1)]:
                to = x + steps[(action + turn) % 4][0], y + steps[(action + turn) % 4][1]
                P[state, action, 11 if (x, y) in exits else cells.index(to) if to in cells else state] += chance
    reward = [[exits.get(cell, -0.04)] * 4 for cell in cells] + [[0] * 4]
    assert cmdp_lp.solve(CMDP.from_arrays(P, reward, None, None, np.eye(12)[0], 1)).value == approx(
        0.7053, abs=1e-4
    )


def test_gymnasiums_tasks_at_discount_one():
    pytest.importorskip("gymnasium")
    lake = cmdp_lp.load("gym:FrozenLake-v1", discount=1, maximize="reach[15]")
    assert cmdp_lp.solve(lake, exact=True).exact.value == Fraction(14, 17)
    assert cmdp_lp.solve(lake.with_problem(constraints=["reach[5,7,11,12]<=0.01"])).value == approx(0.14 / 3)
    assert cmdp_lp.solve(cmdp_lp.load("gym:CliffWalking-v1", until=47)).value == approx(-13)


def ring(size, **problem):
    """Stepping on earns 1 and costs 1; resting is free. The last state is the way out."""
    P = np.zeros((size, 2, size))
    P[:, 0] = np.roll(np.eye(size), 1, axis=1)
    P[:, 1] = np.eye(size)
    stepping = np.tile([1.0, 0.0], (size, 1))
    return CMDP.from_arrays(P, stepping, -stepping, [-0.25], np.eye(size)[0], 0.5).with_problem(**problem)


def test_an_average_of_zero_is_proved_although_the_way_there_costs(tmp_path):
    rows = "a,go,a,.3,-1,0 a,go,b,.7,-1,0 b,stay,b,1,0,0 b,back,a,1,-1,0"
    with as_if_large():
        assert cmdp_lp.solve(table(tmp_path, rows, average=True)).value == 0


def test_a_long_periodic_chain():
    optimum = cmdp_lp.solve(ring(700, average=True))
    assert (optimum.value, *optimum.multipliers) == approx((0.25, 1))


def test_the_wrong_kind_of_object_is_named():
    for call in (cmdp_lp.evaluate, verify.describe):
        with pytest.raises(InputError, match=r"Expected a CMDP.*found str"):
            call("example:rover", cmdp_lp.solve(case("kiln.csv")))


def test_a_chance_is_certified_although_policies_can_dawdle_for_ages():
    P = slippery_lake(30, 0.12, np.random.default_rng(0))
    model = CMDP.from_arrays(P, np.zeros((900, 4)), None, None, np.eye(900)[0], 0.5)
    optimum = cmdp_lp.solve(model.with_problem(discount=1, maximize="reach[899]"))
    kernel = sparse.csr_array(P.reshape(-1, 900))
    chances = np.eye(900)[-1]
    for _ in range(20_000):
        chances = (kernel @ chances).reshape(-1, 4).max(axis=1)
    assert optimum.value == approx(chances[0], abs=1e-7)


def test_an_average_is_certified_although_policies_can_dawdle_before_they_settle():
    model, chance = lake_with_a_goal_to_stay_at(20)
    with as_if_large():
        assert cmdp_lp.solve(model).value == approx(chance, abs=1e-9)
