"""Policies and traces from files."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from formats.samples import HOME, MACHINE, put, rows_of, workbook

import cmdp_lp
import verify
from verify.cli import main

FILES = Path(__file__).parents[1] / "data" / "files"

TABLE = """\
state,action,probability
new,run,0.75
new,rest,0.25
usé,run,0.125
usé,repair,0.875
broken down,repair,1
"""
ROWS = [[state, action, float(chance)] for state, action, chance in rows_of(TABLE)[1:]]
EXPECTED = [[0.75, 0.25, 0], [0.125, 0, 0.875], [0, 0, 1]]
STORED = {"format": "cmdp-policy/1", "components": [{"weight": 1, "rows": ROWS}]}
SAME = {
    "plain.csv": TABLE,
    "headless.csv": TABLE.split("\n", 1)[1],
    "european.csv": ("Policy\r\n\r\n" + TABLE.replace(",", ";").replace(".", ",")).encode("cp1252"),
    "mac.tsv": unicodedata.normalize("NFD", TABLE).replace(",", "\t"),
    "percent.csv": "Action,State,pi\n" + "".join(f"{a},{s},{100 * p}\n" for s, a, p in ROWS),
    "zeros.csv": TABLE + "broken down,run,0\n",
    "book.xlsx": workbook(a=[["State", "Action", "Prob"], *ROWS]),
    "stored.json": STORED,
    "mac.json": unicodedata.normalize("NFD", json.dumps(STORED, ensure_ascii=False)),
    "result.json": {"status": "optimal", "policy": ROWS},
}


@pytest.fixture
def machine(tmp_path):
    return cmdp_lp.load(put(tmp_path, "machine.csv", MACHINE), discount=0.9, start="new")


@pytest.fixture
def home(tmp_path):
    return cmdp_lp.load(put(tmp_path, "home.json", HOME))


def only_policy(model, path):
    ((weight, policy),) = cmdp_lp.load_policy(model, path)
    assert weight == 1
    return np.asarray(policy).tolist()


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_policy(tmp_path, machine, name):
    assert only_policy(machine, put(tmp_path, name, SAME[name])) == EXPECTED


def test_an_array_and_a_list_of_actions(tmp_path, machine):
    np.save(tmp_path / "p.npy", EXPECTED)
    assert only_policy(machine, tmp_path / "p.npy") == EXPECTED
    listed = put(tmp_path, "p.csv", "state,action\nnew,run\nusé,repair\n")  # it never breaks down
    assert only_policy(machine, listed)[:2] == [[1, 0, 0], [0, 0, 1]]


def test_three_decimals_between_semicolons_are_not_thousands(tmp_path, home):
    assert only_policy(home, put(tmp_path, "p.csv", "state;action;p\nhome;rest;1,000\n")) == [[0, 1]]


@pytest.mark.parametrize("first", [0, 1])
def test_steps_are_counted_from_zero_or_from_one(tmp_path, home, first):
    path = put(tmp_path, "p.csv", f"step,state,action,p\n{first},home,work,1\n{first + 1},home,rest,1\n")
    assert only_policy(home.with_problem(horizon=2), path) == [[[1, 0]], [[0, 1]]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.csv", TABLE.replace("new,rest", "nwe,rest"), "Line 3: Unknown state 'nwe'. Did you mean 'new'"),
        ("p.csv", TABLE.replace("down,repair", "down,run"), "'broken down': the policy plays action 'run'"),
        ("p.csv", TABLE.replace("0.25", "0.5"), "State 'new': probabilities sum to 1.25"),
        ("p.csv", TABLE.replace("0.25", "-0.25"), "Line 3: found the probability -0.25"),
        ("p.csv", TABLE[: TABLE.index("broken")], "State 'broken down': probabilities sum to 0"),
        ("p.csv", TABLE.replace("probability", "q"), "call it 'probability'"),
        ("p.xlsx", workbook(a=rows_of(TABLE), b=rows_of(TABLE)), "Keep only one"),
        ("p.json", {"status": "infeasible", "policy": None}, "its status is 'infeasible'"),
        ("p.json", STORED | {"format": "cmdp-policy/3"}, "this version reads 'cmdp-policy/1'"),
        ("p.json", {"format": "cmdp-result/2", "policy": ROWS}, "this version reads 'cmdp-result/1'"),
        ("p.json", STORED | {"components": [{"weight": 0.4, "rows": ROWS}] * 2}, "weights .* sum to 0.8"),
        ("p.json", STORED | {"components": []}, "weights .* sum to 0"),
        ("p.pkl", "anything", "ends in one of"),
    ],
    ids=range(13),
)
def test_a_bad_policy_is_refused_with_its_cause(tmp_path, machine, name, content, cause):
    with pytest.raises(cmdp_lp.InputError, match=cause):
        cmdp_lp.load_policy(machine, put(tmp_path, name, content))


def test_a_trace_keeps_its_order_and_mixes_evenly(tmp_path, home):
    np.savez(tmp_path / "t.npz", policies=[[[1, 0]], [[1, 0]], [[1, 0]], [[0, 1]]], multipliers=[0, 0.5, 1, 1.5])
    regrets = verify.check(home, tmp_path / "t.npz").tables["trace"]["dual regret"]
    assert list(regrets) == pytest.approx(np.cumsum([1, 0.5, 0, 0.5]))  # (λ − 1) × margin
    assert cmdp_lp.evaluate(home, cmdp_lp.load_policy(home, tmp_path / "t.npz")).value == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"pi": [[[1, 0]]]}, "needs the array 'policies'"),
        ({"policies": [[1, 0]]}, r"shape \(T, 1, 2\)"),
        ({"policies": [[[1, 0]], [[0.5, 0]]]}, "Policy 1. State 'home'"),
        ({"policies": [[[1, 0]]], "multipliers": [[1, 2]]}, "a column per constraint"),
        ({"policies": [[[1, 0]]], "multipliers": [-1]}, "Multipliers are 0 or more"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, home, arrays, cause):
    np.savez(tmp_path / "t.npz", **arrays)
    with pytest.raises(cmdp_lp.InputError, match=cause):
        cmdp_lp.load_policy(home, tmp_path / "t.npz")


@pytest.mark.parametrize(
    "text",
    [
        "state,rest,run,repair\nnew,0.25,0.75,0\nusé,,0.125,0.875\nbroken down,NA,0,1\n",
        ",run,rest,repair\nnew,75%,25%,0\nusé,1/8,0,7/8\nbroken down,0,0,1\n",
    ],
)
def test_a_column_for_each_action_is_read_by_its_title(tmp_path, machine, text):
    assert only_policy(machine, put(tmp_path, "p.csv", text)) == EXPECTED


@pytest.mark.parametrize("titles", ["state,0,1\n", ",0,1\n"])
def test_a_matrix_under_numbered_actions(tmp_path, titles):
    path = put(tmp_path, "p.csv", titles + "0,0,1\n1,0,1\n2,0,1\n")
    assert verify.check(cmdp_lp.load(FILES / "forest.npz"), path).gap == pytest.approx(26.244)


@pytest.mark.parametrize("text", [(FILES / "matrix-policy.csv").read_text(), "0,0,1\n1,0,1\n2,0,1\n"])
def test_a_matrix_that_could_be_a_list_is_refused(tmp_path, text):
    with pytest.raises(cmdp_lp.InputError, match="state, action, probability, or else a column of probabilities"):
        cmdp_lp.load_policy(cmdp_lp.load(FILES / "forest.npz"), put(tmp_path, "p.csv", text))


@pytest.mark.parametrize(
    ("name", "note"),
    [("headless.csv", "no header"), ("european.csv", "Windows-1252"), ("percent.csv", "as percentages")],
)
def test_check_shows_what_was_inferred(tmp_path, capsys, machine, name, note):
    path = put(tmp_path, name, SAME[name])
    assert any(note in text for text in verify.check(machine, path).to_json()["notes"])
    main(["check", str(tmp_path / "machine.csv"), str(path), "--discount", "0.9", "--start", "new"])
    assert note in " ".join(capsys.readouterr().out.split())


def test_a_rounded_policy_follows_the_models_tolerance(tmp_path):
    model = cmdp_lp.load(put(tmp_path, "home.json", HOME), options={"renormalise": 0.02})
    policy = cmdp_lp.load_policy(model, put(tmp_path, "p.csv", "s,a,p\nhome,work,0.33\nhome,rest,0.66\n"))
    assert policy.by_row[0] == pytest.approx([1 / 3, 2 / 3])
    assert "Renormalised" in policy.notes[0]


def test_a_reports_own_policy_passes_whatever_the_names(tmp_path):
    text = "s,a,next,p,r\n=1+1,@go,-x,1,1\n-x,+,'=2,1,1\n'=2,-1,=1+1,1,1\n"
    model = put(tmp_path, "m.csv", text)
    flags = ["--discount", "0.5", "--start", "=1+1"]
    assert main(["solve", str(model), *flags, "--out", str(tmp_path / "out")]) == 0
    assert main(["check", str(model), str(tmp_path / "out" / "policy.csv"), *flags]) == 0


def test_a_reports_own_mixture_is_read(tmp_path):
    path = put(tmp_path, "m.csv", "s,a,next,p,reward,spend\ns,wait,s,1,0,0\ns,sell,end,1,10,4\n")
    flags = ["--discount", "1", "--start", "s", "--constraint", "spend<=1"]
    assert main(["solve", str(path), *flags, "--out", str(tmp_path / "out")]) == 0
    model = cmdp_lp.load(path, discount=1, start="s", constraints=["spend<=1"])
    mixture = cmdp_lp.load_policy(model, tmp_path / "out" / "policy.csv")
    assert cmdp_lp.evaluate(model, mixture).value == pytest.approx(2.5)


def test_a_mixture_as_a_table(tmp_path, home):
    text = "policy,weight,state,action,p\nA,1/4,home,work,1\nB,3/4,home,work,0.5\nB,3/4,home,rest,0.5\n"
    mixture = cmdp_lp.load_policy(home, put(tmp_path, "p.csv", text))
    assert mixture.weights.tolist() == [0.25, 0.75]
    assert mixture.by_row.tolist() == [[1, 0], [0.5, 0.5]]
    with pytest.raises(cmdp_lp.InputError, match="Line 4: policy 'B' has another weight"):
        cmdp_lp.load_policy(home, put(tmp_path, "p.csv", text.replace("3/4", "1/2", 1)))


def _fork():
    """From state 0, action 0 stays and action 1 leads to state 1, which lacks action 1."""
    kernel = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    return cmdp_lp.CMDP.from_arrays(kernel, [[1, 0], [0.5, -np.inf]], None, None, [1, 0], 0.9)


@pytest.mark.parametrize("timing", [{}, {"horizon": 3}, {"average": True}], ids=str)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("policy.csv", "state,action,probability\n0,{},1\n1,0,nan\n1,1,nan\n"),
        ("policy.csv", "state,action,probability\n1,0,\n0,{},1\n"),
        ("policy.csv", "state,action\n0,{}\n1,NaN\n"),
        ("policy.csv", "state,action\n0,{}.0\n1,\n"),
        ("policy.csv", "state,0,1\n0,{1},{0}\n1,nan,nan\n"),
        ("policy.json", '{{"format": "cmdp-policy/1", "components": [{{"rows": [[0, {}, 1], [1, 0, NaN]]}}]}}'),
        ("policy.npy", None),
    ],
)
def test_a_row_may_be_nan_only_if_the_policy_never_gets_there(name, text, timing, tmp_path):
    model = _fork().with_problem(**timing)

    def saved(action):
        if text is None:
            np.save(tmp_path / name, [np.identity(2)[action], [np.nan, np.nan]])
        else:
            (tmp_path / name).write_text(text.format(action, 1 - action))
        return tmp_path / name

    assert verify.check(model, saved(0)).passed
    with pytest.raises(cmdp_lp.InputError, match=r"[Ss]tate 1: (found the probability nan|.* sum to 0)"):
        verify.check(model, saved(1))


def test_probabilities_that_were_rounded_are_read():
    model = cmdp_lp.CMDP.from_arrays(np.ones((1, 3, 1)), [[3, 0, 0]], None, None, [1], 0)
    assert cmdp_lp.evaluate(model, [[0.333] * 3]).value == pytest.approx(1)
