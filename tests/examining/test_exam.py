"""The exam finds faults, shrinks them and saves them, and never blames a right solver."""

import json
import pickle
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from examinees import FAULTY, RIGHT, highs, ours

import cmdp_lp
import primal_dual
import verify
from verify.cli import main
from verify.testing import assert_near_optimal, assert_passes, suite

AMPLE = {"time_limit": 600}
LP = """
import numpy as np
from scipy.optimize import linprog

def solve(model):
    P, r, c, b, rho, gamma = model.to_arrays()
    c, b = c[:1], b[:1]
    flow = np.identity(len(P)).repeat(r.shape[1], axis=1) - gamma * P.reshape(-1, len(P)).T
    x = linprog(-r.ravel(), -c.reshape(len(b), r.size), -b, flow, rho).x.reshape(r.shape) + 1e-100
    return x / x.sum(axis=1, keepdims=True)
"""


def uniform(model):
    return np.full((len(model.states), len(model.actions)), 1 / len(model.actions))


def program(tmp_path, text):
    (tmp_path / "program.py").write_text(text)
    return shlex.join([sys.executable, "-S", str(tmp_path / "program.py"), "{json}", "{policy}"])


def replayed(folder):
    """The number of the saved tests that fail."""
    namespace = {"__file__": str(folder / "test_failures.py")}
    exec((folder / "test_failures.py").read_text(), namespace)
    failed = 0
    for name, test in list(namespace.items()):
        if name.startswith("test_"):
            with pytest.MonkeyPatch.context() as monkeypatch:
                try:
                    test(*[monkeypatch][: test.__code__.co_argcount])
                except AssertionError:
                    failed += 1
    return failed


@pytest.mark.parametrize("name", FAULTY)
def test_the_fixed_suite_misses_each_planted_fault(name):
    for problem in suite():
        assert_near_optimal(problem.model, FAULTY[name](problem.model))


@pytest.mark.parametrize(
    ("name", "trait"), [("starts_in_one_state", "a random start"), ("drops_limits_of_zero", "a limit of 0")]
)
def test_a_fault_is_found_shrunk_and_explained(name, trait):
    """benchmarks/exam.py does this for all fifteen."""
    solver = FAULTY[name]
    failure = verify.exam(solver, max_models=150, **AMPLE).failures[0]
    assert len(failure.model.states) * len(failure.model.actions) <= 2 * np.prod(solver.least)
    assert trait in failure.trait
    policy = solver(failure.model)
    assert policy is None or not verify.check(failure.model, policy)


@pytest.mark.parametrize("name", ["highs", "with_cvxpy"])
def test_a_right_solver_in_floating_point_passes(name):
    seen = []
    result = verify.exam(lambda model: seen.append(model) or RIGHT[name](model), max_models=100, **AMPLE)
    assert result and result.outcome == "yes" and result.to_json()["failures"] == []
    assert result.tried == len(seen) > 90 and f"{result.tried} models" in repr(result)
    assert all(np.allclose(model.to_arrays()[0].sum(axis=2), 1) and model.discount < 1 for model in seen)


@pytest.mark.parametrize(
    ("kind", "has_it"),
    [
        ("infeasible", lambda model: ours(model) is None),
        ("action-sets", lambda model: not model.to_arrays()[0].any(axis=2).all()),
        ("horizons", lambda model: model.horizon is not None),
        ("total", lambda model: model.until is not None),
        ("reach", lambda model: "reach[" in repr(model)),
        ("average", lambda model: model.average),
    ],
)
def test_each_kind_of_model_is_posed_and_judged(kind, has_it):
    seen = []
    assert verify.exam(lambda model: seen.append(model) or ours(model), kinds=[kind], max_models=45, **AMPLE)
    assert any(map(has_it, seen))


def test_a_policy_for_an_infeasible_model_is_a_failure():
    def never_gives_up(model):
        return uniform(model) if ours(model) is None else ours(model)

    (failure,) = verify.exam(never_gives_up, kinds=["infeasible"], max_models=45, **AMPLE).failures
    assert isinstance(failure.answer, cmdp_lp.Infeasible) and "infeasible" in failure.reason


@pytest.mark.parametrize(
    ("solver", "symptom", "words"),
    [
        (lambda model: 1 / 0, "crash", "ZeroDivisionError"),
        (lambda model: sys.exit("no licence"), "crash", "no licence"),
        (lambda model: uniform(model) * np.nan, "policy", "nan"),
        (lambda model: uniform(model) * 2, "policy", "sum to 2"),
        (lambda model: "a policy", "policy", "a policy"),
        (lambda model: None, "feasibility", "infeasible"),
        (lambda model: lambda state: 0, "limit", "misses the limit c1>=1 by 1"),
        (lambda model: {0: 1}, "value", "loses 1 of value"),
    ],
)
def test_each_symptom_is_named(solver, symptom, words):
    (failure,) = verify.exam(solver, models=[suite()[0].model]).failures
    assert failure.symptom == symptom and words in failure.reason


def test_a_function_that_hangs_fails_and_is_stopped():
    turns = []

    def spinning(model):
        while True:
            turns.append(time.sleep(0.01))

    (failure,) = verify.exam(spinning, call_limit=0.2).failures
    time.sleep(0.3)
    made = len(turns)
    time.sleep(0.1)
    assert failure.symptom == "hang" and len(turns) == made


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("raise SystemExit('out of memory')", "exit status 1. It printed: out of memory"),
        ("print('done')", "wrote no policy file. It printed: done"),
        ("import sys; open(sys.argv[2], 'w').write('infeasible\\n')", "finds the model infeasible"),
        ("import sys; open(sys.argv[2], 'w').write('state,action,probability\\n0,0,0.7\\n')", "policy.csv"),
    ],
)
def test_a_program_fails_with_its_own_message(text, words, tmp_path):
    (failure,) = verify.exam(command=program(tmp_path, text), models=[suite()[0].model]).failures
    assert words in failure.reason and "cmdp-exam-" not in failure.reason


def test_a_program_gets_no_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = program(tmp_path, "import sys; open(sys.argv[2], 'w').write('0,0,0.5\\n0,1,0.5\\n')")
    assert verify.exam(command=f"{command} > written", models=[suite()[0].model])
    assert not Path("written").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("hangs", "own_session"), [(True, False), (True, True), (False, False)])
def test_a_program_leaves_no_child(hangs, own_session, tmp_path):
    text = f"""
import subprocess, time
child = subprocess.Popen(["sleep", "60"], start_new_session={own_session})
print(child.pid, flush=True)
time.sleep({60 * hangs})
"""
    (failure,) = verify.exam(command=program(tmp_path, text), models=[suite()[0].model], call_limit=2).failures
    assert failure.symptom == ("hang" if hangs else "policy")
    status = subprocess.run(["cat", f"/proc/{failure.reason.split()[-1]}/stat"], capture_output=True, text=True)
    assert status.returncode or status.stdout.split()[2] in "ZX"


def test_the_saved_test_fails_until_the_solver_is_mended(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(LP)
    assert main(["exam", "mine.py:solve", "--max-models", "5", "--out", "found", "--json"]) == 1
    (failure,) = json.loads(capsys.readouterr().out)["failures"]
    model = cmdp_lp.load("found/failure-1.json")
    assert len(model.constraints) == 2 and cmdp_lp.solve(model).value == pytest.approx(failure["optimum"])
    assert verify.check(model, "found/optimum-1.csv")
    assert replayed(tmp_path / "found") == 1
    Path("mine.py").write_text(LP.replace("c[:1], b[:1]", "c, b"))
    assert replayed(tmp_path / "found") == 0


def test_the_saved_test_of_a_program_replays_it(tmp_path):
    verify.exam(command=program(tmp_path, "pass"), models=[suite()[0].model]).save(tmp_path / "found")
    assert replayed(tmp_path / "found") == 1


def test_a_result_pickles_without_the_solver(tmp_path):
    result = verify.exam(lambda model: None, models=[suite()[0].model])
    pickle.loads(pickle.dumps(result)).save(tmp_path)
    assert "def test_failure_1(solver):" in (tmp_path / "test_failures.py").read_text()


def sometimes_wrong(chance):
    rng = np.random.default_rng(0)
    return lambda model: {0: 1} if rng.random() < chance else [[0.5, 0.5]]


def test_a_random_solver_fails_only_on_evidence():
    terms = {"models": [suite()[0].model] * 40, "epsilon": 0.1, "delta": 0.1}
    assert verify.exam(sometimes_wrong(0.1), **terms)
    assert not verify.exam(sometimes_wrong(0.1), **terms | {"delta": None})
    assert "runs, where δ = 0.1" in verify.exam(sometimes_wrong(0.6), **terms).failures[0].reason


def test_a_learner_is_examined():
    @primal_dual.learner()
    def idle(simulator, rng):
        yield simulator.task.uniform_policy(), None

    result = verify.exam(idle, max_models=4, **AMPLE)
    assert result.outcome == "no" and "99.9%" in result.to_json()["searched"]["confidence"]
    assert verify.exam(algorithm="plug-in", known_model=True, max_models=25, **AMPLE)


def test_the_assertion_shows_the_model():
    assert_passes(highs, max_models=5)
    with pytest.raises(AssertionError, match=r"(?s)It loses.*leads to"):
        assert_passes(uniform, max_models=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give one solver"),
        (["solver.py"], "FILE.py:FUNCTION"),
        (["--command", "solver {npz}"], "{policy}"),
        (["--command", "./absent {npz} {policy}"], "Cannot run"),
        (["--algorithm", "plug-in", "--with", "horizn"], "Did you mean 'horizon'"),
        (["--algorithm", "plug-in", "--time-limit", "0"], "--time-limit"),
        (["--algorithm", "plug-in", "--set", "M=1"], "'M'"),
    ],
)
def test_bad_input_is_refused(words, message, capsys):
    assert main(["exam", *words]) == 2
    assert message in capsys.readouterr().err
