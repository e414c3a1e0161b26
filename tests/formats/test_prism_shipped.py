"""Published and random programs, held to the models that Storm builds and to its answers in exact arithmetic."""

import importlib.util
import random
from fractions import Fraction
from pathlib import Path

import pytest
from formats.samples import meaning, needs_storm, put

import cmdp_lp

pytestmark = needs_storm


def shipped(name):
    return Path(importlib.util.find_spec("stormpy").origin).parent / "examples/files/mdp" / name


def storms_answer(path, text):
    import stormpy

    program = stormpy.parse_prism_program(path)
    query = stormpy.parse_property(text, program)
    model = stormpy.build_model[stormpy.Rational](program, [query])
    result = stormpy.model_checking(model, query, only_initial_states=True)
    return Fraction(str(result.get_value(model.initial_states[0])))


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("coin2-2.nm", 'Pmin=? [F "finished" & "all_coins_equal_1"]'),
        ("coin2-2.nm", 'R{"steps"}max=? [F "finished"]'),
        ("coin2-2.nm", 'Pmax=? [G "agree"]'),
        ("csma2-2.nm", 'Pmax=? [!"collision_max_backoff" U "all_delivered"]'),
        ("csma2-2.nm", 'R{"time"}min=? [F "all_delivered"]'),
        ("firewire3-0.5.nm", 'R{"time"}max=? [F "elected"]'),
        ("leader3.nm", 'Pmin=? [F<=25 "elected"]'),
        ("two_dice.nm", 'R{"coinflips"}max=? [C]'),
        ("two_dice.nm", 'R{"coinflips"}min=? [C<=7]'),
        ("wlan0-2-2.nm", "Pmax=? [F col=2]"),
        ("leader3.nm", "LRAmin=? [s1=4]"),
    ],
)
def test_the_answer_is_storms(name, query):
    optimum = cmdp_lp.solve(cmdp_lp.load(shipped(name), property=query))
    assert optimum.value == pytest.approx(float(storms_answer(shipped(name), query)), rel=1e-9)


def test_with_a_limit_storm_comes_within_its_precision():
    path = shipped("multiobjective1.nm")
    query = 'multi(R{"rew"}max=? [C], P<=0.5 [F s=1])'
    optimum = cmdp_lp.solve(cmdp_lp.load(path, property=query))
    assert optimum.value == pytest.approx(float(storms_answer(path, query)), abs=1e-4)


def random_program(rng):
    """Modules and their copies, which share some actions and some of whose updates have probability 0."""

    def command(own, other):
        guard = rng.choice(["true", f"{own}<2", f"{own}>={other}", f"{own}!=1 | g"])
        moves = [f"({own}'=mod({own}+{other}+1,3))", f"({own}'={rng.randrange(3)})", f"({own}'={other})", "true"]
        chances = rng.choice([["1"], ["0.3", "0.7"], [f"{own}/2", f"1-{own}/2"], ["1/3", "1/3", "1/3"]])
        updates = " + ".join(f"{chance}:{rng.choice(moves)}" for chance in chances)
        return f"[{rng.choice(['', *'abcde'])}] {guard} -> {updates};"

    def module(own, other):
        commands = " ".join(command(own, other) for _ in range(4))
        return f"module m{own} {own}:[0..2]; {commands} [] {own}=2 -> (g'=!g); endmodule"

    actions = ",".join(f"{old}={new}" for old, new in zip("abc", rng.sample("abcdef", 3)))
    parts = [module("x", "y"), f"module my = mx [x=y,y=z,{actions}] endmodule", module("z", "x")]
    rewards = 'rewards "r" x>0 : y/3; [] g : 0.1; endrewards'
    return f"{rng.choice(['mdp', 'mdp', 'dtmc'])} global g:bool; {' '.join(parts)} {rewards}"


@pytest.mark.parametrize("seed", range(30))
def test_states_have_storms_numbers_and_choices(tmp_path, seed):
    import stormpy

    path = put(tmp_path, "m.prism", random_program(random.Random(seed)))
    theirs = stormpy.build_model[stormpy.Rational](stormpy.parse_prism_program(path, simplify=False))
    matrix, rewards = theirs.transition_matrix, theirs.reward_models["r"]
    expected = []
    for state in range(theirs.nr_states):
        for row in matrix.get_rows_for_group(state):
            moves = [(entry.column, Fraction(str(entry.value))) for entry in matrix.get_row(row)]
            paid = rewards.state_rewards[state] + rewards.state_action_rewards[row]
            expected.append((state, moves, Fraction(str(paid))))
    ours = meaning(cmdp_lp.load(path, discount=0.5, maximize="r"))
    found = [(state, sorted(moves.items()), paid["r"]) for (_, state, _), (moves, paid) in ours.items()]
    assert sorted(found) == sorted(expected)
