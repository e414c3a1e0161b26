"""Models from rules, against the same models as arrays."""

import itertools
import json
import pickle
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

import cmdp_lp
from cmdp_lp import CMDP, InputError


class Mode(Enum):
    ON = 1
    OFF = 2


@dataclass(frozen=True)
class Machine:
    wear: float
    mode: Mode
    site: str
    insured: bool


class Shop(NamedTuple):
    stock: int
    open: bool


NEW = Machine(0.0, Mode.ON, "north, east", False)


def machine(**problem):
    def step(state, action):
        if action is Mode.OFF:
            yield 1, Machine(0.0, Mode.OFF, "yard", True), {"cost": 1}
        else:
            yield Fraction(1, 3), Machine(min(state.wear + 0.5, 1), action, state.site, state.insured), 3
            yield Fraction(2, 3), "scrapped" if state.wear == 1 else state, {"reward": 1, "cost": False}

    return CMDP.from_rules(NEW, lambda state: [] if state == "scrapped" else list(Mode), step, **problem)


@pytest.mark.parametrize("seed", range(5))
def test_rules_give_the_model_that_arrays_do(seed):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.ones(6), (6, 3))
    r, c = rng.normal(size=(6, 3, 6)), rng.random((6, 3))
    terminal = rng.normal(size=6)

    def step(s, a):
        return [(P[s, a, t], t, {"c1": c[s, a], "reward": r[s, a, t]}) for t in rng.permutation(6)]

    ruled = CMDP.from_rules(4, [2, 0, 1], step, discount=0.9, constraints=["c1>=5"])
    arrays = CMDP.from_arrays(P, r, c, [5], np.eye(6)[4], 0.9)
    for ours, theirs in zip(ruled.to_arrays(), arrays.to_arrays()):
        assert ours == pytest.approx(theirs)
    ruled = CMDP.from_rules(4, range(3), step, discount=0.9, horizon=3, terminal=terminal.__getitem__)
    arrays = CMDP.from_arrays(P, r, None, None, np.eye(6)[4], 0.9, horizon=3, terminal=terminal)
    assert cmdp_lp.solve(ruled).value == pytest.approx(cmdp_lp.solve(arrays).value)


def test_states_and_actions_are_the_users_own():
    model = machine(discount=0.9, constraints=["action[OFF]<=1/2"])
    optimum = cmdp_lp.solve(model, exact=True)
    assert model.states[0] == NEW
    assert list(model.actions) == list(Mode)
    assert optimum.policy.act(NEW, np.random.default_rng(0)) is Mode.ON
    assert optimum.policy.rows()[0] == optimum.exact.policy[0] == [NEW, Mode.ON, 1]
    written = json.loads(json.dumps(optimum.to_json(exact=True)))
    assert written["policy"][0] == ["wear=0.0 & mode=ON & site=north, east & insured=false", "ON", 1]
    assert cmdp_lp.solve(model.with_problem(start="scrapped")).value == 0
    assert model.with_problem(start=model.states[2]).initial[2] == 1


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_fields_are_variables_that_survive_saving(suffix, tmp_path):
    model = machine(discount=0.9)
    cmdp_lp.save(model, tmp_path / f"model{suffix}")
    saved = cmdp_lp.load(tmp_path / f"model{suffix}")
    optimum = cmdp_lp.solve(model, exact=True)
    assert cmdp_lp.solve(saved, exact=True).exact.value == optimum.exact.value
    optimum.policy.save(tmp_path / "policy.json")
    policy = cmdp_lp.load_policy(saved, tmp_path / "policy.json")
    assert cmdp_lp.evaluate(saved, policy).value == pytest.approx(optimum.value)
    assert cmdp_lp.solve(saved).policy.act(NEW, np.random.default_rng(0)) == "ON"
    for each in (model, saved):
        for text, holds in [
            ("wear=0.5", lambda state: state.wear == 0.5),
            ("wear=1 & !insured", lambda state: state.wear == 1 and not state.insured),
            ("mode=OFF", lambda state: state.mode is Mode.OFF),
            ("site='yard' & insured=True", lambda state: state.site == "yard"),
        ]:
            members = [state != "scrapped" and holds(state) for state in model.states]
            assert (each.with_problem(maximize=f"state[{text}]").to_arrays()[1][:, 0] == members).all()
        assert cmdp_lp.solve(each.with_problem(horizon=2, maximize="reach[wear=1]")).value == pytest.approx(1 / 9)
        steps = cmdp_lp.solve(each.with_problem(until="wear=1", minimize="action[ON]"))
        assert steps.value == pytest.approx(6)


def test_a_policy_with_memory_takes_the_users_states():
    def step(state, move):
        yield 1, Shop((state.stock + move) % 3, True), {"reward": state.stock == 0}

    start = Shop(0, True)
    model = CMDP.from_rules(start, [0, 1], step, horizon=6, constraints=["reach[stock=2]>=1"])
    policy = cmdp_lp.solve(model).policy
    seen = [start]
    for time in range(6):
        move = policy.act(seen[-1], np.random.default_rng(0), time, seen[:-1])
        seen.append(Shop((seen[-1].stock + move) % 3, True))
    assert Shop(2, True) in seen


def test_any_hashable_values_get_distinct_names(tmp_path):
    ring = [1, "1", "1#2", (0, 1), frozenset("ab"), None, Shop(1, False), 2.5]

    def step(state, action):
        yield 1, ring[(ring.index(state) + 1) % len(ring)], 1
        yield 0, "never met", 0

    model = CMDP.from_rules({1: 0.5, "1": 0.5}, [None, (1, 2)], step, until=(0, 1))
    assert list(model.states) == ring
    cmdp_lp.save(model, tmp_path / "ring.json")
    assert cmdp_lp.solve(cmdp_lp.load(tmp_path / "ring.json")).value == cmdp_lp.solve(model).value == 2.5


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (lambda: [(0.5, Shop(1, True), {})], "sum to 0.5"),
        (list, "sum to 0"),
        (lambda: [(1.5, Shop(1, True), {}), (-0.5, Shop(0, True), {})], "-0.5"),
        (lambda: [(1, [1, 2], {})], r"\[1, 2\] cannot be hashed"),
        (lambda: [(1, Shop(1, True))], "must yield"),
        (lambda: [(Shop(1, True), 1, {})], "must yield"),
        (lambda: [(1, Shop(1, True), {"cost": None})], "signal 'cost'.*not a number"),
        (lambda: [(1, Shop(1, True), {"cost": np.nan})], "signal 'cost'.*finite"),
        (lambda: [(1, Shop(1, True), {3: 1})], "must be text"),
        (lambda: 1 / 0, "step failed with ZeroDivisionError"),
    ],
)
def test_an_error_names_the_state_and_the_action(outcomes, cause):
    def step(state, action):
        return outcomes() if (state.stock, action) == (1, "sell") else [(1, Shop(1, True), {"reward": 1})]

    with pytest.raises(InputError, match=rf"State Shop\(stock=1, open=True\), action 'sell'.*{cause}"):
        CMDP.from_rules(Shop(0, True), ["wait", "sell"], step, discount=0.5)


def test_a_reused_dict_is_read_each_time():
    paid = {}

    def step(state, action):
        paid["reward"] = action
        yield 1, state, paid

    assert CMDP.from_rules(0, [1, 2], step, discount=0.5).to_arrays()[1].tolist() == [[1, 2]]


def test_the_limit_on_states_is_stated_and_can_be_raised():
    def step(state, action):
        yield 1, min(state + 1, 99), 1

    with pytest.raises(InputError, match=r"never end.*limit of 99 states.*max_states"):
        CMDP.from_rules(0, ["go"], step, discount=0.5, options={"max_states": 99})
    reports = []
    CMDP.from_rules(0, ["go"], step, discount=0.5, options={"max_states": 100}, progress=reports.append)
    assert reports[-1].detail == "100 states and 100 transitions"


@pytest.mark.parametrize(
    ("actions", "step"),
    [
        (["go"], lambda state, _: [(1, state + 1, 0)]),
        (["go"], lambda state, _: ((0.5**k, state, 0) for k in itertools.count(1))),
        (lambda _: itertools.count(), lambda state, _: [(1, state, 0)]),
    ],
)
def test_endless_rules_meet_the_limit_on_time(actions, step, monkeypatch):
    monkeypatch.setattr("time.monotonic", itertools.count(step=0.01).__next__)
    with pytest.raises(InputError, match=r"never end.*limit of 25 s"):
        CMDP.from_rules(0, actions, step, discount=0.5)


def test_signals_that_few_states_pay_are_kept_sparse_and_exact(tmp_path):
    size, arcs = 4_000, 200

    def step(state, move):
        paid = {"reward": move, f"arc{state * arcs // size}": Fraction(1, 3)}
        yield 0.75, (state + move) % size, paid
        yield 0.25, state, {}

    model = CMDP.from_rules(0, [1, -1], step, discount=0.9, constraints=[f"arc{k}>=0" for k in range(arcs)])
    assert len(pickle.dumps(model)) < 2 * size * arcs * 8 / 4  # a quarter of the dense tables
    expected = np.repeat(np.identity(arcs), size // arcs, axis=1) / 4
    cmdp_lp.save(model, tmp_path / "ring.json")
    for each in (pickle.loads(pickle.dumps(model)), cmdp_lp.load(tmp_path / "ring.json")):
        found = cmdp_lp.evaluate(each, np.full((size, 2), 0.5))
        assert found.constraint_values == pytest.approx(expected @ found.occupancy.sum(axis=1))
    assert json.loads((tmp_path / "ring.json").read_text())["signals"]["arc0"][0] == [0, -1, 0.25]


def test_states_that_only_their_identity_tells_apart_get_distinct_names():
    @dataclass(eq=False)
    class Token:
        colour: int

    first, second = Token(-300), Token(-300)
    model = CMDP.from_rules(first, ["go"], lambda *_: [(1, second, 1)], discount=0.5)
    assert model.state_names == ("colour=-300", "colour=-300#2")


def test_a_failure_of_actions_names_no_action():
    with pytest.raises(InputError, match=r"State 1: actions failed with ZeroDivisionError"):
        CMDP.from_rules(0, lambda state: [1 / (1 - state)], lambda *_: [(1, 1, 1)], discount=0.5)
