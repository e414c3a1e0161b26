"""The checker against false proofs. Those written out here are of one-state models, whose optima are plain."""

import ast
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from proving import attack, random_model

import cmdp_lp
from cmdp_lp.proofs import check_proof as checker
from cmdp_lp.proofs import writer
from verify import write_proof
from verify.cli import main

STORED = Path(__file__).parents[1] / "data" / "stored"

# Working pays 1 and costs 1, over 2 steps' worth of discount. Half the time is affordable, so V* = 1 and λ* = 1.
MODEL = {
    "format": "cmdp/2",
    "discount": 0.5,
    "objective": {"maximize": "pay"},
    "constraints": [{"signal": "cost", "at_most": 1}],
    "initial": {"s": 1},
    "state_order": ["s"],
    "action_order": ["work", "rest"],
    "transitions": [["s", "work", "s", 1], ["s", "rest", "s", 1]],
    "signals": {"pay": [["s", "work", 1]], "cost": [["s", "work", 1]]},
}
# Resting for ever is free, and is best. Working loses 1, and ends the episode.
TOTAL = MODEL | {
    "discount": 1,
    "constraints": [],
    "state_order": ["s", "end"],
    "transitions": [["s", "work", "end", 1], ["s", "rest", "s", 1], ["end", "rest", "end", 1]],
    "signals": {"pay": [["s", "work", -1]]},
}


def policy(work, *lows, rest_at=()):
    """`lows` are the values that it claims for each signed signal, by node."""
    rows = [[0, 0, "s", "work", work], [0, 0, "s", "rest", 1 - work], *([0, 0, at, "rest", 1] for at in rest_at)]
    return {"rows": rows, "low": [{"values": [-each for each in low]} for low in lows], "high": []}


def proof(lower, upper, played, multipliers, values):
    optimum = {"mixture": [[0, 1]], "multipliers": multipliers, "witness": {"values": values}}
    heading = {"format": "cmdp-proof/1", "status": "optimal", "lower": lower, "upper": upper, "claims": {}}
    return heading | {"optimum": optimum, "policies": [played]}


HALF = policy(0.5, [1], [-1])
PROOF = proof(1, 1, HALF, [1], [0])


def infeasible(multipliers, values, bounds):
    slater = {"mixture": [[0, 1]], "multipliers": multipliers, "witness": {"values": values}}
    heading = {"format": "cmdp-proof/1", "status": "infeasible", "lower": None, "upper": None}
    return heading | {"claims": {"slater": bounds}, "slater": slater, "policies": [HALF]}


def check(model, claimed):
    texts = (each if isinstance(each, str) else json.dumps(each) for each in (model, claimed))
    document, parsed = (checker.parse(text.encode()) for text in texts)
    read = checker.Model(document)
    return checker.statement(read, parsed, checker.derived(checker.Process(read, read.graph), parsed))


def with_moves(*rows):
    return MODEL | {"transitions": [*rows, ["s", "rest", "s", 1]]}


STEP = {key: MODEL[key] for key in ("transitions", "signals")}
WITHOUT_TABLES = {key: value for key, value in MODEL.items() if key not in STEP}
COMMAS = {  # reach[a,b] is the chance of the state "a,b", which is 1, and not that of a or b, which is 0
    "discount": 1,
    "horizon": 1,
    "objective": {"maximize": "reach[a,b]"},
    "constraints": [],
    "state_order": ["s", "a", "b", "a,b"],
    "transitions": [["s", act, "a,b", 1] for act in ("work", "rest")]
    + [[x, "rest", x, 1] for x in ("a", "b", "a,b")],
}

# For each check, a model and a proof that only that check refuses. The comment says what is false.
FORGERIES = {
    "known keys": (MODEL | {"horizn": 1}, PROOF),  # with the horizon that was meant, it is another problem
    "no repeats": (json.dumps(MODEL).replace('"discount"', '"discount": 0.9, "discount"'), PROOF),
    "no negative chance": (  # the limit is 3, and V* = 2: working 150% of the time is no policy
        MODEL | {"constraints": [{"signal": "cost", "at_most": 3}]},
        proof(3, 3, policy(1.5, [3], [-3]), [1], [0]),
    ),
    "sum of 1": (with_moves(["s", "work", "s", 0.1]), PROOF),  # an outcome is missing
    "a criterion": (  # with a discount of −1/2, working at every other step would give 4/3
        MODEL | {"discount": -0.5, "constraints": []},
        proof(0, "2/3", policy(0, [0]), [], ["2/3"]),
    ),
    "steps": (  # step 1 is not given
        WITHOUT_TABLES | {"steps": [STEP], "horizon": 2, "discount": 1},
        proof(
            1,
            1,
            policy(1, [1, 0], [-1, 0]) | {"rows": [[0, 0, "s", "work", 1], [1, 0, "s", "rest", 1]]},
            [1],
            [0, 0],
        ),
    ),
    "commas": (MODEL | COMMAS, proof(0, 0, policy(1, [0]), [], [0])),
    "every state": (  # V* = 1, by working once; with no rows, the last state can be given any value
        with_moves(["s", "work", "t", 1]) | {"state_order": ["s", "t"], "constraints": []},
        proof(0, 0, policy(0, [0]), [], [0, -2]),
    ),
    "finite totals": (TOTAL | {"until": "end"}, proof(0, 0, policy(0, [0]), [], [0, 0])),  # V* = −1
    "no excess": (
        TOTAL | {"signals": {"pay": [["s", "work", 1]]}},
        proof(0, 0, policy(0, [0]), [], [0, 0]),
    ),  # V* = 1
    "idling": (TOTAL, proof(-1, -1, policy(1, [-1, 0], rest_at=["end"]), [], [-1, 0])),  # V* = 0
    "every signal": (MODEL, proof(2, 2, policy(1, [2]), [0], [2])),  # the cost is not looked at
    "every limit": (
        MODEL,
        infeasible([1, 3], [0], [0, 0.25]) | PROOF | {"claims": {"slater": [0, 0.25]}},
    ),  # ζ* = 1
    "no negative multiplier": (  # the limit is 4, and V* = 2
        MODEL | {"constraints": [{"signal": "cost", "at_most": 4}]},
        proof(0, 0, policy(0, [0], [0]), [-1], [4]),
    ),
    "feasible": (MODEL, proof(2, 2, policy(1, [2], [-2]), [0], [2])),
    "infeasible": (MODEL, infeasible([1], [0], [0, 1])),
    "status": (MODEL, PROOF | {"status": "infeasible"}),
    "lower claim": (MODEL, PROOF | {"lower": 1.5, "upper": 2}),
    "upper claim": (MODEL, PROOF | {"lower": 0, "upper": 0.5}),
}


def test_a_proof_written_from_the_manual_holds():
    assert "the optimum V* lies in [1, 1]" in check(MODEL, PROOF)


def test_every_check_has_a_forgery(monkeypatch):
    made = set()
    monkeypatch.setattr(checker, "require", lambda name, *_: made.add(name))
    for model, claimed in FORGERIES.values():
        try:
            check(model, claimed)
        except (ValueError, LookupError):
            continue
    assert made == set(FORGERIES)


@pytest.mark.parametrize("name", FORGERIES)
def test_without_any_one_check_a_false_proof_passes(name, monkeypatch):
    with pytest.raises(ValueError, match=rf"\[{name}\]"):
        check(*FORGERIES[name])
    require = checker.require
    monkeypatch.setattr(checker, "require", lambda other, *rest: other == name or require(other, *rest))
    assert "Proved" in check(*FORGERIES[name])


@pytest.mark.parametrize(
    ("kind", "seed"), [("awkward", 0), ("total", 1), ("until", 1), ("average-reach", 2), ("horizon-reach", 1)]
)
def test_whatever_it_accepts_after_a_change_to_any_field_is_true(kind, seed):
    tried, accepted = attack(random_model(kind, np.random.default_rng(seed), most_states=2))
    assert 0 < accepted < tried / 2


def test_the_same_with_endings_memory_and_a_terminal_payment():
    salvage = cmdp_lp.CMDP.from_arrays(
        [[[1, 0], [0.5, 0.5]], [[0, 1], [1, 0]]],
        [[1, 0], [0, 0]],
        None,
        None,
        [1, 0],
        0.5,
        horizon=2,
        terminal=[0, 30],
    )
    for model in (salvage, cmdp_lp.load(STORED / "until.json"), cmdp_lp.load(STORED / "endings.json")):
        assert attack(model)[1] > 0


@pytest.mark.parametrize(
    ("model", "claimed", "cause"),
    [
        (MODEL, json.dumps(PROOF).replace('"multipliers": [1]', '"multipliers": [NaN]'), "no finite number"),
        (MODEL, PROOF | {"upper": "1e999999999"}, "exponent"),
        (MODEL, PROOF | {"upper": "9" * 60_000}, "too long"),
        (MODEL, proof(1, 1, HALF, [1], []), "0 values stand for 1 nodes"),
        (MODEL, proof(1, 1, HALF | {"rows": []}, [1], [0]), "at state 's' .* has no action"),
        (MODEL | {"horizon": 10**9}, PROOF, "more than 5,000,000 transitions"),
        (with_moves(["s", "work", "nowhere", 1]), PROOF, "'nowhere' is not in state_order"),
        (with_moves([True, "work", "s", 1]), PROOF, "no name"),
    ],
    ids=lambda value: "",
)
def test_a_refusal_names_its_cause(model, claimed, cause):
    with pytest.raises(ValueError, match=cause):
        check(model, claimed)


def run_alone(model, claimed):
    command = [sys.executable, "-I", "-S", checker.__file__, model, claimed]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_stored_proof_holds_for_its_own_model_alone(tmp_path):
    """The machine of stored/model.json, with the policy of stored/policy.json."""
    sample = STORED / "proof"
    done = run_alone(sample / "model.json", sample / "proof.json")
    claimed = json.loads((sample / "proof.json").read_text())
    assert done.returncode == 0 and "the given policy's gap lies in [0.0833333333" in done.stdout
    assert Fraction(claimed["lower"]) <= Fraction(17, 6) <= Fraction(claimed["upper"])
    (tmp_path / "other.json").write_text((sample / "model.json").read_text().replace("0.5}", "0.6}"))
    (tmp_path / "deep.json").write_text("[" * 100_000)
    for other in ("other.json", "deep.json", "missing.json"):
        done = run_alone(tmp_path / other, sample / "proof.json")
        assert (done.returncode, done.stdout, done.stderr[:8], done.stderr.count("\n")) == (1, "", "Refused:", 1)


def test_a_broken_writer_is_caught_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "witness", lambda tables, *_: {"values": ["-9"] * tables.rows.size})
    with pytest.raises(cmdp_lp.UndecidedError, match="No proof could be made"):
        write_proof(cmdp_lp.load(STORED / "until.json"), tmp_path / "p")
    assert not (tmp_path / "p").exists()


def test_a_fault_in_the_writer_does_not_cost_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "witness", None)
    assert main(["solve", "example:rover", "--out", str(tmp_path)]) == 0
    assert "No proof could be made, for a fault" in (tmp_path / "report.md").read_text()


def test_the_checker_is_short_and_has_no_floating_point():
    source = Path(checker.__file__).read_text("utf-8")
    parts = list(ast.walk(ast.parse(source)))
    assert len(source.splitlines()) <= 600
    assert not [part for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, float)]
    assert not [part for part in parts if isinstance(part, ast.Name) and part.id == "float"]
