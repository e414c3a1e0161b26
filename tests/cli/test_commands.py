"""The command as a user runs it: its JSON, its exit status and its messages."""

import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cmdp_lp
from verify.cli import main

COMMANDS = "solve check exam certify conditions learn verify prove falsify claims compare frontier study convert"
PROOF_FILES = {"model.json", "proof.json", "check_proof.py", "proof.txt"}
HOME = {
    "format": "cmdp/1",
    "discount": 0.5,
    "initial": {"home": 1},
    "transitions": [["home", "work", "home", 1], ["home", "rest", "home", 1]],
    "signals": {"pay": [["home", "work", 1]], "health": [["home", "rest", 1]]},
    "objective": {"maximize": "pay"},
    "constraints": [{"signal": "health", "at_least": 1}],
}


@pytest.fixture
def cmdp(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CMDP_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "80")
    Path("home.json").write_text(json.dumps(HOME))

    def run(line, status=0):
        found = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert found == status, err
        if status == 2:
            assert not out and err.count("\n") == 1
            return err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in line else out

    return run


def test_solve(cmdp):
    result = cmdp("solve home.json --exact --ranges --json")
    assert [result[key] for key in ("status", "value", "multipliers", "slater")] == ["optimal", 1, [1], 1]
    assert result["policy"] == [["home", "work", 0.5], ["home", "rest", 0.5]]
    assert (result["exact"]["value"], result["multiplier_ranges"]) == ("1", [[1, 1]])
    assert "does nothing" in cmdp("solve home.json --constraint 'pay<=5'")
    assert "1 or more" in cmdp("solve home.json --constraint 'health>=2' --ranges --exact")


def test_an_infeasible_model(cmdp):
    result = cmdp("solve home.json --constraint 'health>=2.5' --json", 1)
    assert (result["status"], result["value"], result["slater"]) == ("infeasible", None, pytest.approx(-0.5))
    assert "Easing them all by 0.5" in cmdp("solve home.json --constraint 'health>=2.5'", 1)


def test_a_time_limit_gives_bounds_and_no_value(cmdp):
    result = cmdp("solve example:garnet,states=400 --time-limit 1e-9 --json", 3)
    assert (result["status"], result["value"], len(result["bounds"])) == ("undecided", None, 2)


def test_the_terminal_shows_those_bounds_too(capsys):
    assert main(["solve", "example:stay-or-leave", "--time-limit", "1e-9"]) == 3
    assert "The optimum, if there is one, lies in [0, 10.0" in capsys.readouterr().err


def test_the_main_job(cmdp):
    result = cmdp("verify example:rover --epsilon 0.1 --json")
    assert result["run"]["iterations"] == result["parameters"]["T"] == 32768 * 4 * 100**4
    assert result["run"]["accounting"] == "exact"
    low, high = result["run"]["true"]["value"]
    assert low == high >= result["optimum"]["value"] - 0.1
    assert {row["verdict"] for row in result["claims"] if row["id"] == "buckley/theorem-3"} == {"holds"}


def test_frozen_lake(cmdp):
    pytest.importorskip("gymnasium")
    text = cmdp("verify gym:FrozenLake-v1 --discount 0.95 --constraint 'hole<=0.01' --epsilon 0.01")
    assert "The run meets the guarantee of buckley/theorem-3" in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_exit_status_of_verify(cmdp):
    Path("frail.json").write_text(json.dumps(HOME).replace('"rest", 1]', '"rest", 0.01]'))
    thesis = "verify frail.json --setting strict --recipe thesis --known-model --constraint 'health>=0.001' --json"
    assert cmdp(f"{thesis} --epsilon 1", 1)["outcome"] == "no"
    assert cmdp(f"{thesis} --epsilon 1 --set max_steps=1", 3)["outcome"] == "undecided"
    assert cmdp("verify home.json --setting strict --constraint 'health>=2' --json")["run"] is None


def test_what_solve_and_learn_write_is_read_by_check(cmdp):
    Path("answer.json").write_text(json.dumps(cmdp("solve example:rover --json")))
    assert cmdp("check example:rover answer.json --setting strict --json")["passed"]
    run = cmdp("learn example:rover --known-model --out run --json")
    assert run["parameters"]["N"] is None
    result = cmdp("check example:rover run/policy.json --json", 1)
    assert result["value"] == pytest.approx(run["run"]["true"]["value"][0])
    assert "Passes" in cmdp("check example:rover run/policy.json --epsilon 0.1")


def test_check_a_trace(cmdp):
    np.savez("trace.npz", policies=np.array([[[1, 0]], [[0, 1]]] * 20), multipliers=np.ones((40, 1)))
    result = cmdp("check home.json trace.npz --json")
    assert result["trace"][-1]["t"] == 40 and result["claims"]
    assert "dual regret" in cmdp("check home.json trace.npz")


def test_a_counterexample_is_saved_and_replayed(cmdp):
    result = cmdp("falsify buckley/lemma-9 --time-limit 100 --json")
    replayed = cmdp(result["command"].removeprefix("cmdp ") + " --json")["claims"][0]
    assert (replayed["verdict"], replayed["measured"]) == ("violated", pytest.approx(result["measured"]))
    assert not cmdp("falsify buckley/lemma-9 --variant corrected --time-limit 0.3 --json", 1)["found"]


@pytest.mark.parametrize("name", ["copy.json", "copy.npz"])
def test_convert(cmdp, name):
    cmdp(f"convert example:gridworld {name}")
    assert cmdp(f"solve {name} --json")["value"] == pytest.approx(1.652721843)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("solve example:gridworld", "policy.json policy.csv constraints.tex policy-grid.svg"),
        ("verify example:gridworld", "claims.csv multipliers.svg progress.svg samples.svg looseness.svg"),
        ("verify home.json --algorithm crpo --set T=20", "claims.csv progress.svg"),
        ("frontier home.json --vary pay", "breakpoints.csv frontier.svg"),
        (
            "compare home.json --algorithms plug-in,crpo --queries 30000 --seeds 2",
            "curves.csv curves.svg curves.pdf",
        ),
        ("falsify buckley/lemma-9 --time-limit 100", "model.json"),
        ("prove buckley/lemma-9 --constraints 2 --time-limit 100", "model.json"),
        ("claims", "claims.tex"),
    ],
)
def test_out(cmdp, line, files):
    text = cmdp(f"{line} --out page", status=int(line.startswith("prove")))
    assert {"report.html", "report.md", *files.split()} <= {path.name for path in Path("page").iterdir()}
    for index, name in enumerate({path.name for path in Path("page").glob("[!.]*")} - PROOF_FILES):
        Path(str(index)).mkdir()
        Path(str(index), name).write_text("A user's own file, which is noticed before the plug-in and the work.")
        assert name in cmdp(f"{line} --out {index} --plugin absent.py", 2)
    assert f"cmdp {line} --out page" in Path("page/report.md").read_text(encoding="utf-8")
    assert all(
        len(each) <= 80 + each.count("\u0302") + each.count("\u0304") + each.count("\u0303")
        for each in text.splitlines()
        if "cmdp verify " not in each
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve nowhere.json", "nowhere.json"),
        ("solve home.json --discount 1.5", "discount"),
        ("solve home.json --discount high", "--discount"),
        ("solve home.json --constraint 'helth>=1'", "Did you mean 'health'"),
        ("solve home.json --constraint health=1", "SIGNAL<=NUMBER"),
        ("solve home.json --start work", "--start"),
        ("solve home.json --method simplx", "method"),
        ("solve home.json --time-limit -1", "--time-limit"),
        ("solve home.json --out home.json/page", "--out"),
        ("solve home.json --exat", "did you mean --exact"),
        ("solve", "MODEL"),
        ("slove home.json", "invalid choice"),
        ("verify home.json --epsilon 0", "--epsilon"),
        ("verify home.json --epsilon nan --json", "--epsilon"),
        ("verify home.json --seed -1", "--seed"),
        ("verify home.json --set T", "NAME=VALUE"),
        ("verify home.json --set Eta=1", "Did you mean 'eta'"),
        ("verify home.json --horizon 3", "no horizon"),
        ("verify home.json --repeats 1e9", "repeats is at most"),
        ("learn home.json --algorithm plugin", "Did you mean 'plug-in'"),
        ("learn home.json --setting strict --constraint 'health>=2'", "Slater constant is 0"),
        ("check home.json home.json", "home.json"),
        ("falsify lemma-9", "buckley/lemma-9"),
        ("falsify buckley/lemma-3 --variant corrected", "no corrected variant"),
        ("frontier home.json --vary wealth", "Did you mean 'health'"),
        ("compare home.json --algorithms opdop", "--horizon"),
        ("convert home.json home.txt", ".json or .npz"),
    ],
)
def test_bad_input_gets_one_message(cmdp, line, message):
    assert message in cmdp(line, 2)


def test_a_fault_of_our_own_is_no_traceback_and_no_answer(cmdp, monkeypatch):
    monkeypatch.delenv("CMDP_DEBUG")
    monkeypatch.setattr(cmdp_lp, "solve", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in cmdp("solve home.json --json", 3)["reason"]


def test_names_stay_text_on_a_terminal(cmdp):
    Path("odd.json").write_text(json.dumps(HOME).replace("home", "[red]:smile:\\u001b[2J\\u0001"))
    assert "[red]:smile:\\x1b[2J\\x01" in cmdp("solve odd.json")


@pytest.mark.parametrize(
    "line", ["solve example:rover --exact", "verify example:gridworld --setting strict", "claims"]
)
def test_a_terminal_with_only_ascii(line, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(line.split()) == 0
    text = stream.buffer.getvalue().decode()
    assert "\\u" not in text and "\\x" not in text and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("command", COMMANDS.split())
def test_each_help_has_an_example_that_parses(command, cmdp, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    text = capsys.readouterr().out
    assert text.isascii()
    example = text.split("example:\n")[1].strip().removeprefix("cmdp ")
    assert example.startswith(command) and "absent.py" in cmdp(f"{example} --plugin absent.py", 2)


@pytest.mark.parametrize(
    ("line", "unwanted"), [("--version", "numpy rich"), ("solve example:rover", "numba pandas matplotlib cvxpy")]
)
def test_heavy_libraries_load_only_where_needed(line, unwanted):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from verify.cli import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *line.split()], capture_output=True, text=True, check=True
    )
    assert not set(unwanted.split()) & set(done.stdout.split())
