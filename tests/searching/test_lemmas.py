"""`falsify` on statements about every CMDP. benchmarks/lemmas.py runs all of them, on more seeds."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from searching import broken_lemmas
from searching import sample_lemmas as samples
from searching.counting import after_models

import cmdp_lp
import verify
from cmdp_lp import InputError
from verify import Finding
from verify.cli import main


def lemma(function, **options):
    return verify.claim("mine/lemma", "A statement.", unit_scale=True, **options)(function)


@pytest.mark.parametrize("claim", samples.FALSE, ids=lambda claim: claim.id)
def test_a_false_sample_is_refuted_small_and_exactly_and_replays(claim):
    search = after_models(10_000, claim)
    result = search.to_json()
    assert search.found and result["exact"] and result["searched"]["algorithm"] is None
    assert len(search.model.states) <= (12 if claim is samples.random_play_finds_the_reward else 4)
    (row,) = verify.verify(search.model, **search.arguments, claims=[claim]).rows
    assert row.verdict == "violated" and row.measured.to_json() == pytest.approx(result["measured"])


@pytest.mark.parametrize("claim", samples.TRUE + broken_lemmas.TRUE[::4], ids=lambda claim: claim.id)
def test_a_true_lemma_is_not_accused(claim):
    search = after_models(100, claim)
    assert not search.found and search.tightest is not None
    assert tuple(search.to_json()["searched"]["states"]) == (1, 12)


def test_a_tight_bound_gives_a_model_on_which_it_is_nearly_met():
    search = after_models(600, samples.multiplier_bound, states=(1, 3), constraints=(1, 2))
    optimum = cmdp_lp.solve(search.tightest)
    ratio = optimum.multipliers.sum() * optimum.slater.value / search.tightest.posed.criterion.mass
    assert search.tightest_ratio == pytest.approx(ratio) and 0.95 < ratio < 1 + 1e-9


def test_the_search_and_the_shrinker_keep_to_the_sizes_that_were_asked():
    seen = []

    def small_optimum(case):
        seen.append((len(case.model.states), len(case.model.actions), len(case.limits), case.model.discount))
        return Finding(case.optimum.value, "<=", 0.99 * case.mass)

    search = after_models(
        1000, lemma(small_optimum), states=(3, 4), actions=(7, 8), constraints=(2, 2), discount=(0.6, 0.7)
    )
    assert search.found and (len(search.model.states), len(search.model.actions)) == (3, 7)
    assert (np.min(seen, axis=0) >= (3, 7, 2, 0.6)).all() and (np.max(seen, axis=0) <= (4, 8, 2, 0.7)).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"states": (0, 3)},
        {"actions": (3, 2)},
        {"constraints": (1.5, 2)},
        {"discount": (0, 1)},
        {"states": (1, 10**6)},
        {"states": 3},
    ],
)
def test_sizes_that_make_no_sense_are_refused(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))}|S²A"):
        verify.falsify(samples.relaxing, **wrong)


def test_a_lemma_that_fails_only_with_a_horizon_is_refuted_there():
    def asks_for_it(case):
        return Finding(case.optimum.value if case.model.horizon else 0, "<=", case.mass / 2)

    assert after_models(1000, lemma(asks_for_it)).model.horizon


@pytest.mark.parametrize(
    "for_discounts",
    [
        lambda case: Finding(case.optimum.value, "<=", 1 / (1 - case.model.discount)),
        lambda case: Finding(case.mass * (1 - case.model.discount), "==", 1),
        lambda case: Finding(case.evaluate(case.any_policy("π")).occupancy.sum(axis=0).ndim, "<=", 1),
        lambda case: Finding(case.model.to_arrays()[1].max(), "<=", 1),
    ],
)
def test_a_lemma_for_discounted_models_is_neither_accused_nor_blamed_on_a_horizon(for_discounts):
    result = after_models(100, lemma(for_discounts)).to_json()
    assert not result["found"] and result["searched"]["horizons"] == []
    assert "Horizons were left out" in result["notes"][0]


def test_a_search_starts_at_the_users_model_and_climbs_from_it():
    model = cmdp_lp.load("example:garnet,states=20,actions=3")

    def of_many_states(case):
        case.assume(verify.Premise("S > 15", len(case.model.states) > 15))
        return Finding(case.evaluate(case.any_policy("π")).value, "<=", 0.97 * case.mass)

    assert after_models(0.5, lemma(of_many_states), start_from=model).tightest is model
    assert len(after_models(3000, lemma(of_many_states), start_from=model).model.states) == 16


def test_a_start_with_names_costs_and_missing_actions_can_be_searched():
    def within_the_mass(case):
        return Finding(case.any_model("P′").evaluate(case.any_policy("π")).value, "<=", case.mass)

    available = [[True, True], [True, False]]
    P = np.array([[[1, 0], [0, 1]], [[1, 0], [0, 0]]])
    partial = cmdp_lp.CMDP.from_arrays(
        P, [[5, -3], [2, 0]], [[0, 1], [1, 0]], [1], [1, 0], 0.9, available=available
    )
    for model in (partial, cmdp_lp.load("example:rover"), cmdp_lp.load("example:rover", horizon=4)):
        search = after_models(120, lemma(within_the_mass), start_from=model)
        assert not search.found and search.to_json()["searched"]["start_from"] == repr(model)
    with pytest.raises(InputError, match="a discount or a horizon"):
        verify.falsify(samples.relaxing, start_from=partial.with_problem(average=True))


def test_the_command_saves_a_counterexample_that_replays_with_its_choices(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "import verify\n"
        "@verify.claim('mine/moved', 'Another model keeps the value.', unit_scale=True)\n"
        "def moved(case):\n"
        "    other, policy = case.any_model('Q'), case.any_policy('pi')\n"
        "    slack = case.any_number('slack', 0.1, 1)\n"
        "    return verify.Finding(other.evaluate(policy).value, '<=', case.evaluate(policy).value + slack)\n"
    )
    for out in ("", "--out found"):
        line = f"falsify mine/moved --plugin mine.py --states 2:3 --discount 0.5:0.9 --time-limit 300 --json {out}"
        assert main(line.split()) == 0
        result = json.loads(capsys.readouterr().out)
        assert set(result["choices"]) == {"Q", "pi", "slack"} and result["tightest"] == result["model"]
        assert main([*shlex.split(result["command"])[1:], "--json"]) == 1
        assert json.loads(capsys.readouterr().out)["claims"][0]["measured"] == pytest.approx(result["measured"])
