"""Converting never changes an answer, loses a question, or overwrites its input."""

import itertools
import random

import numpy as np
import pytest
from formats.samples import HOME, PRISM, put

import cmdp_lp
from verify.cli import main

HEADER = "state,action,next state,probability,reward,cost\n"
ROUTES = list(itertools.product([".json", ".npz"], repeat=2))


def converted(model, folder, route):
    for index, suffix in enumerate(route):
        cmdp_lp.save(model, folder / f"copy{index}{suffix}")
        model = cmdp_lp.load(folder / f"copy{index}{suffix}")
    return model


def answer(model):
    found = cmdp_lp.solve(model, exact=True)
    return found.exact.value if found.status == "optimal" else found.status


def random_table(rng):
    """Every action may end in `goal`, so that each criterion has an answer. Some rows are rounded."""
    lines = []
    for state, action in itertools.product("abc", "xy"):
        weights = [rng.randint(1, 9) for _ in range(3)]
        chances = rng.choice([[f"{weight}/{sum(weights)}" for weight in weights], ["0.333"] * 3, [0.1, 0.2, 0.7]])
        for target, chance in zip(["goal", *rng.choices("abc", k=2)], chances):
            lines.append(f"{state},{action},{target},{chance},{rng.randint(-9, 9)}/7,{rng.random()!r}\n")
    return HEADER + "".join(lines)


QUESTIONS = [
    {"discount": "2/3", "constraints": ["cost<=5/6", "action[x]>=1/7"]},
    {"horizon": 3, "discount": "6/7", "minimize": "enter[b]"},
    {"until": "goal", "constraints": ["reach[c]<=2/3"]},
    {"discount": 1, "maximize": "reward before[b]"},
    {"average": True, "maximize": "state[goal]"},
]


@pytest.mark.parametrize("route", ROUTES, ids="".join)
@pytest.mark.parametrize("seed", range(10))
def test_exact_answers_survive_any_route(tmp_path, route, seed):
    path = put(tmp_path, "m.csv", random_table(random.Random(seed)))
    model = cmdp_lp.load(path, start="a", **QUESTIONS[seed % 5])
    copy = converted(model, tmp_path, route)
    assert (repr(copy), copy.signals, answer(copy)) == (repr(model), model.signals, answer(model))
    other = {"discount": "1/3", "horizon": 2, "maximize": "cost", "drop": [x.signal for x in model.constraints]}
    assert answer(copy.with_problem(**other)) == answer(model.with_problem(**other))


@pytest.mark.parametrize("route", ROUTES, ids="".join)
def test_a_limit_that_is_met_exactly_stays_met(tmp_path, route):
    path = put(tmp_path, "m.csv", f"{HEADER}a,go,a,1,1,1/3\n")
    assert (
        answer(converted(cmdp_lp.load(path, start="a", horizon=3, constraints=["cost>=1"]), tmp_path, route)) == 3
    )


def test_an_array_that_was_edited_means_what_it_now_says(tmp_path):
    path = put(tmp_path, "m.csv", f"{HEADER}a,go,a,1,1/3,0\n")
    cmdp_lp.save(cmdp_lp.load(path, start="a", discount="1/3"), tmp_path / "m.npz")
    np.savez(tmp_path / "edited.npz", **dict(np.load(tmp_path / "m.npz")) | {"r": [[2.0]]})
    assert answer(cmdp_lp.load(tmp_path / "edited.npz")) == 3


@pytest.mark.parametrize("route", ROUTES[1:3], ids="".join)
def test_a_prism_model_keeps_its_variables_and_its_property(tmp_path, route):
    text = PRISM.replace("init 0;", "init 0;\n  b : bool init true;\n  k : [-3..-2] init -3;")
    query = 'multi(R{"reward"}max=? [C<=4], P<=0.5 [F<=4 s=1 & b])'
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), options={"wear": "1/3"}, property=query)
    copy = converted(model, tmp_path, route)
    assert copy.state_names == model.state_names == ("s=0 & b=true & k=-3", "s=1 & b=true & k=-3")
    assert (repr(copy), answer(copy)) == (repr(model), answer(model))
    other = {"start": "s=1 & b", "maximize": "state[worn]", "constraints": ["state[s=0]>=1"]}
    assert answer(copy.with_problem(**other)) == answer(model.with_problem(**other))


@pytest.mark.parametrize("route", ROUTES[1:3], ids="".join)
def test_a_bound_on_every_policy_stays_one(tmp_path, route):
    bound = {"signal": "health", "at_most": 1, "on_every_policy": "strictly"}
    model = cmdp_lp.load(put(tmp_path, "m.json", HOME | {"constraints": [bound]}))
    assert converted(model, tmp_path, route).constraints[0].on_every_policy == "strictly"


@pytest.mark.parametrize("target", ["m.json", "./folder/../m.json", "link.json", "hard.json"])
def test_convert_spares_its_input(tmp_path, monkeypatch, capsys, target):
    monkeypatch.chdir(tmp_path)
    path = put(tmp_path, "m.json", HOME)
    before = path.read_bytes()
    (tmp_path / "folder").mkdir()
    (tmp_path / "link.json").symlink_to(path)
    (tmp_path / "hard.json").hardlink_to(path)
    assert main(["convert", "m.json", target, "--discount", "0.9"]) == 2
    assert "is an input" in capsys.readouterr().err
    assert path.read_bytes() == before
