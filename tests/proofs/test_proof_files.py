"""Proofs as a user asks for them, checked by the copy of the checker that comes with each."""

import json
import shlex
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from awkward import as_if_large
from proving import ALL_KINDS, loaded, one_proof

import cmdp_lp
import verify
from verify import write_proof
from verify.cli import main

DATA = Path(__file__).parents[1] / "data"
STORED = DATA / "stored"
ANSWERS = json.loads((DATA / "hard-cases" / "answers.json").read_text())


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cmdp(line):
    return main(shlex.split(line))


def checked(folder):
    """The proof, once the folder's own checker has accepted it."""
    files = [f"{folder}/{name}" for name in ("check_proof.py", "model.json", "proof.json")]
    done = subprocess.run([sys.executable, "-I", "-S", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(Path(files[2]).read_text())


def holds(ends, value, width=1e-12):
    lower, upper = map(Fraction, ends)
    return lower <= value <= upper <= lower + Fraction(width)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_random_models_of_every_criterion(kind, large):
    count = 30 if kind == "awkward" else 6
    outcomes = [one_proof(kind, np.random.default_rng([7, index]), large) for index in range(count)]
    assert outcomes.count("optimal") >= count / 2


@pytest.mark.parametrize(
    "source",
    [
        f"{STORED}/steps.json",
        f"{STORED}/until.json",
        f"{STORED}/endings.json",
        f"{STORED}/average.npz",
        "example:rover --minimize wear --drop wear --constraint 'action[drill]>=1' --horizon 9",
        "gym:FrozenLake-v1 --discount 1 --constraint 'reach[5,7,11,12]<=0.01'",
        "gym:FrozenLake-v1 --discount 0.9 --constraint 'hole<=0' --constraint 'state[end]<=5'",
        "gym:CliffWalking-v1 --until 47",
    ],
    ids=lambda source: source.rsplit("/")[-1],
)
def test_the_model_file_has_the_optimum_that_solve_gave(source, capsys):
    assert cmdp(f"solve {source} --exact --json --proof p") == 0
    value = Fraction(json.loads(capsys.readouterr().out)["exact"]["value"])
    proof = checked("p")
    assert proof["format"] == "cmdp-proof/1" and holds([proof["lower"], proof["upper"]], value)
    assert cmdp_lp.solve(cmdp_lp.load("p/model.json"), exact=True).exact.value == value


def test_an_infeasible_model():
    assert cmdp("solve example:rover --constraint 'contact>=100' --proof p") == 1
    proof = checked("p")
    assert (proof["status"], proof["lower"], proof["upper"]) == ("infeasible", None, None)
    assert Fraction(proof["claims"]["slater"][1]) < 0


@pytest.mark.parametrize("name", ANSWERS)
def test_the_hard_cases(name):
    proof = write_proof(cmdp_lp.load(DATA / "hard-cases" / f"{name}.json"), "p")
    assert proof.status == ANSWERS[name]["status"]
    if proof.status == "optimal":
        value = Fraction(ANSWERS[name]["value"])
        assert holds([proof.lower, proof.upper], value, width=abs(value) / 10**8)


def test_a_deterministic_policy_is_held_to_the_true_optimum():
    assert cmdp(f"solve {STORED}/model.json --deterministic --proof p") == 0
    proof = checked("p")  # running and repairing earns 8/3
    assert holds([proof["lower"], proof["upper"]], Fraction(17, 6))
    assert holds(proof["claims"]["value"], Fraction(8, 3)) and holds(proof["claims"]["gap"], Fraction(1, 6))


def test_check_proves_a_mixtures_gap_and_violation():
    assert cmdp(f"check {STORED}/model.json {STORED}/policy.json --proof p") == 1
    claims = checked("p")["claims"]  # the mixture earns 11/4 of 17/6, and spends 1/4 of 1/2
    assert holds(claims["gap"], Fraction(1, 12)) and holds(claims["violation"], Fraction(-1, 4))
    assert holds(claims["slater"], Fraction(1, 2))


def test_a_policy_with_memory():
    model = cmdp_lp.load(STORED / "until.json")
    write_proof(model, "p", cmdp_lp.load_policy(model, STORED / "memory-policy.json"))
    claims = checked("p")["claims"]
    assert holds(claims["gap"], 0) and holds(claims["violation"], 0)


def test_verify_proves_what_the_learner_returned():
    model = cmdp_lp.load("example:stay-or-leave")
    report = verify.verify(model, "npg-pd", known_model=True, parameters={"T": 20}, claims=[])
    write_proof(report, "p")
    gap = 5 - cmdp_lp.evaluate(model, report.run.policy).value
    assert [float(Fraction(end)) for end in checked("p")["claims"]["gap"]] == pytest.approx([gap, gap])


def test_a_large_model_with_a_limit_of_0_beside_one_that_binds():
    """The Slater constant is 0, and no exact arithmetic helps."""
    P = np.ones((1, 3, 1))
    model = cmdp_lp.CMDP.from_arrays(P, [[9, 1, 0]], [[[-1, 0, 0]], [[0, -0.7, 0]]], [0, -1], [1], 0.7)
    with as_if_large():
        proof = write_proof(model, "p")
    assert holds([proof.lower, proof.upper], Fraction(10, 7), width=1e-9)


def test_a_loop_that_gains_until_a_limit_stops_it():
    """The budget buys 50/7 rounds at 3 each, and leaving pays 1. The states are any values."""

    def step(state, action):
        if action == "loop":
            yield 1, state, {"reward": 3, "cost": 0.7}
        else:
            yield 1, (1, None), {"reward": 1, "cost": 0}

    def actions(state):
        return ["loop", "leave"] if state[0] == 0 else []

    proof = write_proof(
        cmdp_lp.CMDP.from_rules((0, None), actions, step, discount=1, constraints=["cost<=5"]), "p"
    )
    assert holds([proof.lower, proof.upper], Fraction(157, 7), width=1e-7)


def test_names_that_a_list_of_states_could_misread():
    moves = [["a", "go", "a,b", 0.25], ["a", "go", "b", 0.75]]
    asked = {"discount": 1, "initial": {"a": 1}, "transitions": moves, "objective": {"maximize": "reach[a,b]"}}
    proof = write_proof(loaded(json.dumps(asked)), "p")
    assert holds([proof.lower, proof.upper], Fraction(1, 4))
    assert "stands for a,b" in Path("p/proof.txt").read_text()


def test_the_folder_says_where_rows_were_normalised():
    Path("thirds.csv").write_text(
        "state,action,next state,probability,reward\n" + "".join(f"a,x,{to},0.333,1\n" for to in "abc")
    )
    assert cmdp("solve thirds.csv --start a --discount 0.5 --proof p") == 0
    assert "Renormalised 1 row" in Path("p/proof.txt").read_text()
    assert holds([checked("p")[key] for key in ("lower", "upper")], Fraction(6, 5))


def test_a_small_models_report_has_the_proof_and_a_proof_leaves_a_report_alone():
    assert cmdp("solve example:rover --out r") == 0
    assert checked("r")["status"] == "optimal"
    assert cmdp("solve example:rover --out r --proof r") == 0 and Path("r/report.md").exists()
    assert cmdp("solve example:garnet,states=2000,actions=10 --out r") == 0
    assert not Path("r/proof.json").exists() and "no proof files" in Path("r/report.md").read_text()


def test_a_users_own_model_json_is_never_replaced():
    own = (STORED / "model.json").read_text()
    Path("model.json").write_text(own)
    assert cmdp("solve model.json --proof .") == cmdp("solve example:rover --proof .") == 2
    assert cmdp("solve model.json --out .") == 0
    assert Path("model.json").read_text() == own and not Path("proof.json").exists()
    assert "No proof files were written" in Path("report.md").read_text()


def test_no_proof_gives_the_reason_and_no_folder(capsys):
    Path("loop.csv").write_text("state,action,next state,probability,reward\na,stay,a,1,-1\na,go,b,1,-1\n")
    Path("stay.csv").write_text("state,action,probability\na,stay,1\n")
    assert cmdp("check loop.csv stay.csv --start a --discount 1 --proof p --out r") == 3
    assert "no finite value" in capsys.readouterr().err and not Path("p").exists()
    assert "No proof could be made" in Path("r/report.md").read_text()
    assert not {"model.json", "proof.json", "check_proof.py", "proof.txt"} & {x.name for x in Path("r").iterdir()}
