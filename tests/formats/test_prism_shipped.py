"""Published models that come with stormpy, held to Storm's own answers in exact arithmetic."""

import importlib.util
from fractions import Fraction
from pathlib import Path

import pytest
from formats.samples import needs_storm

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
