"""A question is called infeasible or unbounded only when it is so, and each digit of an answer is true."""

import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog

import cmdp_lp
from cmdp_lp import CMDP, InputError


def table(tmp_path, signals, rows, **problem):
    path = tmp_path / "model.csv"
    path.write_text(f"state,action,next state,probability,{signals}\n" + "\n".join(rows.split()))
    return cmdp_lp.load(path, start=rows.split()[0].split(",")[0], **problem)


def test_a_model_is_not_refused_before_its_question_is_asked():
    P = [[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3]
    model = CMDP.from_arrays(P, [[0, 0], [0, 1], [4, 2]], None, None, [1, 0, 0], 1, axes="ASS")
    for name in dir(model):
        getattr(model, name)
    assert cmdp_lp.solve(model.with_problem(average=True)).value == approx(3.24)
    assert cmdp_lp.solve(model.with_problem(horizon=3)).value == approx(3.33)
    with pytest.raises(InputError, match="unbounded"):
        cmdp_lp.solve(model)
    with pytest.raises(InputError, match="unbounded"):
        cmdp_lp.evaluate(model, [[1, 0]] * 3)


WAIT = "a,wait,a,1,1,0  a,go,goal,0.5,1,0  a,go,crash,0.5,1,0"


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        ({"constraints": ["reach[crash]<=0.1"]}, "only by going on for ever.*'time' is infinite"),
        ({"constraints": ["reach[crash]<=0"]}, "only by going on for ever"),
        ({"constraints": ["reach[crash]<=0.1", "reach[goal]>=0.2"]}, "^No policy meets every limit"),
        ({"constraints": ["fee>=1"]}, "^No policy meets every limit"),
        ({"constraints": ["reach[crash]<=0.1"], "until": "goal,crash"}, "^No policy that reaches the target"),
    ],
)
def test_limits_that_only_an_endless_policy_meets_are_not_called_out_of_reach(problem, reason, exact, tmp_path):
    model = table(tmp_path, "time,fee", WAIT, discount=1, minimize="time", **problem)
    answer = pickle.loads(pickle.dumps(cmdp_lp.solve(model, exact=exact)))
    assert re.search(reason, answer.reason)
    assert (answer.reason in answer.to_json()["notes"]) == ("for ever" in reason)
    with pytest.raises(AttributeError, match="Test `status` first"):
        _ = answer.value


@pytest.mark.parametrize("problem", [{"until": "top"}, {"discount": 1}])
def test_a_loop_whose_gains_and_losses_cancel_is_no_obstacle(problem, tmp_path):
    rows = "low,up,mid,.8,1  low,up,low,.2,0  mid,down,low,.8,-1  mid,down,mid,.2,0  mid,up,top,1,4"
    model = table(tmp_path, "reward", rows, **problem)
    optimum = cmdp_lp.solve(model)
    assert optimum.value == 5 and cmdp_lp.evaluate(model, optimum.policy).value == approx(5)


def test_a_loop_that_loses_a_little_is_not_called_unbounded(tmp_path):
    rows = "a,go,b,1,2  b,back,a,1,-2.000000001  b,quit,z,1,-7"
    assert cmdp_lp.solve(table(tmp_path, "reward", rows, discount=1)).value == -5


@pytest.mark.parametrize("seed", range(12))
def test_shaping_by_a_potential_moves_the_optimum_by_a_constant(seed):
    """The plain model's loops are mostly free, so that the shaped model's cancel. The last state is the target."""
    rng = np.random.default_rng(seed)
    size = 7
    P = rng.multinomial(2, [1 / (size - 1)] * (size - 1) + [0], (size, 3)) / 2
    P[:, 0] = np.roll(np.eye(size), 1, axis=1)
    P[-1] = np.eye(size)[-1]
    reward, cost = -rng.choice([0, 0, 0, 1, 2], (2, size, 3)).astype(float)
    potentials = rng.integers(-5, 6, (2, size)) * (np.arange(size) < size - 1)
    shaped = [x + P @ v - v[:, None] for x, v in zip((reward, cost), potentials)]
    start = np.eye(size)[0]
    limit = cost[:-1, 0].sum() / 2
    model = CMDP.from_arrays(P, shaped[0], shaped[1], [limit - potentials[1, 0]], start, 1)
    answer = cmdp_lp.solve(model.with_problem(until=size - 1))

    flow = (np.eye(size)[:, None] - P)[:-1, :, :-1].reshape(-1, size - 1).T
    plain = linprog(-reward[:-1].ravel(), -cost[:-1].reshape(1, -1), [-limit], flow, start[:-1])
    assert answer.status == ("optimal" if plain.success else "infeasible")
    if plain.success:
        assert answer.value == approx(-plain.fun - potentials[0, 0])
        assert cmdp_lp.evaluate(answer.model, answer.policy).value == approx(answer.value)


def rare_exit(tmp_path, chance, length, **problem):
    """A ring of states that wear by 1 a step. Only the last has the exit."""
    rows = [f"s{state},run,s{state + 1},1,5,1" for state in range(length - 1)]
    rows += [
        f"s{length - 1},run,s0,{1 - chance},5,1",
        f"s{length - 1},run,down,{chance},5,1",
        "s0,stop,down,1,0,0",
    ]
    return table(tmp_path, "reward,wear", " ".join(rows), **problem)


@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize("digits", [9, 12, 15, 17, 30])
@pytest.mark.parametrize("objective", ["reward", "action[run]", "reach[down]"])
def test_a_rare_exit_keeps_its_digits(objective, digits, length, tmp_path):
    limits = ["action[stop]<=0", "wear<=1e40"]
    model = rare_exit(
        tmp_path, Fraction(1, 10**digits), length, discount=1, maximize=objective, constraints=limits
    )
    optimum = cmdp_lp.solve(model)
    wear = length * 10**digits
    assert optimum.value == approx(
        {"reward": 5 * wear, "action[run]": wear, "reach[down]": 1}[objective], rel=1e-9
    )
    assert abs(Fraction(optimum.constraint_values[1]) - wear) <= optimum.errors[2] <= 1e-9 * wear
    played = cmdp_lp.evaluate(model, optimum.policy)
    assert abs(Fraction(played.constraint_values[1]) - wear) <= played.errors[2] <= 1e-9 * wear


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(50))
def test_random_models_with_rare_exits_get_the_exact_answer(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = []
    for state, action in np.ndindex(3, 2):
        leaves = Fraction(1, 10 ** int(rng.choice([1, 3, 12, 16, 17, 20])))
        paid = ",".join(map(str, rng.integers(0, 3, 2)))
        rows.append(
            f"s{state},{action},s{rng.integers(3)},{1 - leaves},{paid} s{state},{action},z,{leaves},{paid}"
        )
    model = table(tmp_path, "reward,cost", " ".join(rows), discount=1, constraints=[f"cost<=1e{seed % 25}"])
    answer, truth = cmdp_lp.solve(model), cmdp_lp.solve(model, exact=True)
    assert answer.status == truth.status
    if answer.status == "optimal":
        assert answer.value == approx(truth.value, rel=2e-9)


@pytest.mark.parametrize("method", ["simplex", "iteration", "decomposition", "interior", "lp", "cvxpy", "exact"])
def test_the_method_of_a_result_can_be_asked_for(method):
    if method == "cvxpy":
        pytest.importorskip("cvxpy")
    model = cmdp_lp.load("example:rover")
    optimum = cmdp_lp.solve(model, method, tolerance=1e-6)
    assert optimum.method == method and optimum.value == approx(cmdp_lp.solve(model).value)


def test_a_method_that_cannot_take_loops_says_so(tmp_path):
    with pytest.raises(InputError, match=r"method='iteration'.*go on for ever"):
        cmdp_lp.solve(table(tmp_path, "time,fee", WAIT, discount=1, minimize="time"), "iteration")


@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize("digits", [12, 17])
def test_each_states_value_keeps_the_digits_of_a_rare_exit(digits, length, tmp_path):
    model = rare_exit(tmp_path, Fraction(1, 10**digits), length, discount=1)
    assert cmdp_lp.solve(model).state_values[0, 0] == approx(5 * length * 10**digits, rel=1e-12)


@pytest.mark.parametrize("digits", [12, 17])
def test_the_visits_keep_the_digits_of_a_rare_exit(tmp_path, digits):
    model = rare_exit(tmp_path, Fraction(1, 10**digits), 3, discount=1)
    assert cmdp_lp.solve(model).occupancy.sum() == approx(3 * 10**digits, rel=1e-12)


def test_each_states_average_keeps_the_digits_of_rare_moves(tmp_path):
    rare = Fraction(1, 10**17)
    rows = f"a,go,a,{1 - rare},0 a,go,b,{rare},0 b,go,b,{1 - 3 * rare},1 b,go,a,{3 * rare},1"
    assert cmdp_lp.solve(table(tmp_path, "reward", rows, average=True)).state_values[0] == approx([0.25, 0.25])


def test_a_move_that_is_too_rare_for_a_float_is_still_made_in_the_long_run(tmp_path):
    model = table(tmp_path, "reward", "a,go,a,1,1 a,go,b,1e-400,1 b,go,b,1,0", average=True)
    assert cmdp_lp.solve(model).value == 0
