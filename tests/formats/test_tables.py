"""Transition tables as people save them: each gives the clean file's model, or a message with the cause."""

import datetime
import io
import pickle
import re
import subprocess
import sys
import unicodedata
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from formats.samples import MACHINE, meaning, put, refusal, rows_of, workbook

import cmdp_lp
import verify

HEADER, BODY = MACHINE.split("\n", 1)
ROWS = rows_of(MACHINE)
TYPED = [ROWS[0], *([*row[:3], *map(float, row[3:])] for row in ROWS[1:])]
EUROPEAN = MACHINE.replace(",", ";").replace(".", ",")
SHORT = "state,action,next,probability,reward\n"


def joined(rows, mark=","):
    return "".join(mark.join(row) + "\n" for row in rows)


def with_column(column, spell, mark=","):
    rows = ([*row[:column], spell(Fraction(row[column])), *row[column + 1 :]] for row in ROWS[1:])
    return joined([ROWS[0], *rows], mark)


SAME = {
    "windows line ends": MACHINE.replace("\n", "\r\n"),
    "old mac line ends": MACHINE.replace("\n", "\r"),
    **{name: MACHINE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "one accent stored apart": MACHINE.replace("usé", unicodedata.normalize("NFD", "usé"), 1),
    "tabs": MACHINE.replace(",", "\t"),
    "tabs and quotes": joined(([f'"{cell}"' for cell in row] for row in ROWS), "\t"),
    "a wide title": "Run, rest, repair, or not\n" + EUROPEAN,
    "semicolons": MACHINE.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": joined([f'"{cell.replace(".", ",")}"' for cell in row] for row in ROWS),
    "points between thousands": EUROPEAN.replace("1250", "1.250").replace("1500", "1.500"),
    "spaces between thousands": EUROPEAN.replace("1250", "1\xa0250"),
    "separator line": "sep=;\n" + EUROPEAN,
    "spaces after commas": MACHINE.replace(",", ", "),
    "trailing commas": MACHINE.replace("\n", ",,\n"),
    "whole lines quoted": "".join(f'"{line}"\r\n' for line in MACHINE.splitlines()),
    "title": "Machine model, version 2\n\nExported:,2024-01-02\n" + MACHINE,
    "spaces before quotes": joined(([f'"{cell}"' for cell in row] for row in ROWS), ", "),
    "aligned by spaces": joined(([f'"{cell}"'.rjust(15) for cell in row] for row in ROWS), " "),
    "last zeros left out": MACHINE.replace(",0\n", "\n"),
    "blank rows": MACHINE.replace("\nusé", "\n\n,,,,,\n  \nusé"),
    "comments": MACHINE.replace("\nusé,repair", "\n# the costly part\nusé,repair"),
    "units": f"{HEADER}\n,,,-,(EUR),[h]\n{BODY}",
    "totals": MACHINE + "Total,,,5,1,2\nSource: the workshop\n",
    "two files joined": "\ufeff" + MACHINE.replace("\nusé,repair", f"\n\ufeff{HEADER}\nusé,repair"),
    "code fence": f"```csv\n{MACHINE}```\n",
    "markdown": joined((["", *row, ""] for row in [ROWS[0], ["---"] * 6, *ROWS[1:]]), "|"),
    "columns reversed": joined(row[::-1] for row in ROWS),
    "capitals": "STATE,Action,Next State,Prob.,Reward ($),cost\n" + BODY,
    "craam titles": '"idstatefrom","idaction","idstateto","probability","reward","cost"\n' + BODY,
    "symbols": "s,a,s',\"P(s'|s,a)\",r,cost\n" + BODY,
    "unknown titles": "Zustand,Aktion,Folge,Anteil,reward,cost\n" + BODY,
    "data frame index": joined([str(index - 1) if index else "", *row] for index, row in enumerate(ROWS)),
    "remarks": joined([*row, "2019" if index else "Notes"] for index, row in enumerate(ROWS)),
    "fractions": with_column(3, str),
    "percent signs": with_column(3, lambda chance: f"{float(100 * chance)}%"),
    "bare percentages": with_column(3, lambda chance: f"{float(100 * chance)}"),
    "fraction characters": MACHINE.replace("0.75", "¾").replace(",0.25", ",¼"),
    "full-width digits": MACHINE.replace("0.75", "０．７５"),
    "exponents": with_column(4, lambda value: f"{float(value):.6E}"),
    "money": with_column(4, lambda value: f'"{"-" * (value < 0)}${abs(float(value)):,.2f}"'),
    "accounts": with_column(4, lambda v: f"({float(-v)})" if v < 0 else f"$ {float(v) or '-'}"),
    "minus signs": MACHINE.replace("-", "−"),
}
SAME_WORKBOOKS = {
    "numbers": {"a": TYPED},
    "numbers as text": {"a": ROWS},
    "decimal commas as text": {"a": [row.split(";") for row in EUROPEAN.splitlines()]},
    "offset": {"a": [["Machine"], [], *([None, None, *row] for row in TYPED)]},
    "second sheet": {"about": [["Made in the workshop"]], "model": TYPED},
}


def read(folder, content, name="model.csv", start="new", **options):
    return cmdp_lp.load(put(folder, name, content), discount=0.9, start=start, options=options)


def test_the_clean_file_means_what_is_typed(tmp_path):
    model = read(tmp_path, MACHINE)
    moves, paid = meaning(model)[0, "usé", "run"]
    assert moves == {"usé": Fraction(7, 8), "broken down": Fraction(1, 8)}
    assert paid == {"reward": 700 - Fraction("2000.25") / 8, "cost": Fraction(45, 16)}
    assert model.notes == ()


def assert_same(model, clean):
    assert meaning(model) == meaning(clean)
    assert cmdp_lp.solve(model).value == pytest.approx(cmdp_lp.solve(clean).value, rel=1e-12)


@pytest.mark.parametrize("variant", SAME)
def test_a_text_variant_gives_the_clean_model(tmp_path, variant):
    assert_same(read(tmp_path, SAME[variant]), read(tmp_path, MACHINE))


@pytest.mark.parametrize("variant", SAME_WORKBOOKS)
def test_a_workbook_gives_the_clean_model(tmp_path, variant):
    assert_same(read(tmp_path, workbook(**SAME_WORKBOOKS[variant]), "model.XLSX"), read(tmp_path, MACHINE))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (SAME["cp1252"], "Windows-1252"),
        (EUROPEAN, "commas in numbers as decimal marks"),
        (SAME["bare percentages"], "as percentages"),
        (SAME["unknown titles"], "by their order"),
        (SAME["totals"], r"Ignored 2 row\(s\) below the table, from line 10"),
        (SAME["units"], "hold no data, from line 2"),
        (BODY, "no header"),
        (SHORT + "new,go,new,0.5,1\nnew,go,new,0.5,3\n", "Merged 1 repeated"),
        (SHORT + "new,go,new,0.3333,1\n" * 3, "largest correction was 0.0001"),
        (SHORT + "new,go,end,1,1\nend,,,,\n", "absorbing, with every signal 0: 'end'"),
        (SHORT + "new,go,new,1,\n", r"1 empty cell\(s\) of column 'reward' as 0"),
        (SHORT + "new,go,old,1,1\nold,Go,new,1,1\n", "'go' and 'Go' look alike"),
    ],
)
def test_what_was_inferred_is_said(tmp_path, content, note):
    assert re.search(note, " ".join(read(tmp_path, content).notes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (SHORT, "a header and no rows"),
        ("state,action,next,reward\nnew,go,new,1\n", "no probability column"),
        (SHORT + "new,go,new,n/a,1\n", "Line 2, state 'new', action 'go', column 'probability': 'n/a'"),
        (SHORT + "new,go,new,1,NaN\n", "state 'new', action 'go', column 'reward': 'NaN'"),
        (SHORT + "new,go,new,0,5,1\n", "Line 2: '1' stands beyond the last"),
        (SHORT + "new,go,new,0.5,1\n,go,old,0.5,1\n", "Line 3: the state is empty"),
        (SHORT + 'new,go,new,1,1\nnew,"stay,new,1,1\n', "Line 3: a quote is opened"),
        (SHORT + "new,go,new,0.33,1\n" * 3, "sum to 0.99.*rounded"),
        (SHORT + "new,go,New,1,1\n", "Line 2: the next state 'New' has no rows, but 'new' has"),
        (MACHINE.replace("new,rest", "New,rest"), "Line 4: the state 'New' looks like 'new'"),
        (MACHINE.replace("run", "RUN", 1), "sum to 0.75.*'RUN' and 'run' look alike"),
        (f"step,{SHORT}0,new,go,new,1,1\n1,new,go,new,1,2\n", "sum to 2.*changes with time"),
        ("state;action;next;p;reward\nnew;go;new;1;1.250\n", "'1.250' could be 1.250 or 1250.*'decimal': 'point'"),
        ("s,from,action,next,p\nnew,new,go,new,1\n", "both 's' and 'from' could be the state"),
        (SHORT.strip() + ",x,x\nnew,go,new,1,1,1,1\n", "Two columns are called 'x'"),
        (MACHINE * 9 + "\0", "NUL"),
        (MACHINE.replace("0.125", "0\x03125"), "Line 6: it holds the control character"),
        (workbook(a=TYPED), "a workbook or an archive"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, cause):
    assert re.search(cause, refusal(put(tmp_path, "model.csv", content), discount=0.9, start="new"))


def test_a_column_that_was_ignored_is_named_when_it_is_asked_for(tmp_path):
    path = put(tmp_path, "m.csv", "s,a,next,p,reward,mass\nnew,go,new,1,1,3 kg\n")
    assert "Ignored column 'mass'" in refusal(path, discount=0.5, start="new", constraints=["mass<=1"])


@pytest.mark.parametrize(
    ("cells", "options", "reward"),
    [
        ("1;1.250", {"decimal": "point"}, 1.25),
        ("1;1.250", {"decimal": "comma"}, 1250),
        ("1,0;1.250", {}, 1250),
        ("1,000;1,250", {}, 1.25),
        ("1,0;00.125", {}, 0.125),
        ("1;yes", {}, 1),
        ("1;FALSE", {}, 0),
        ("1;-1 1/2", {}, -1.5),
    ],
)
def test_a_number_is_read_by_the_option_or_by_its_neighbours(tmp_path, cells, options, reward):
    model = read(tmp_path, f"state;action;next;p;reward\nnew;go;new;{cells}\n", **options)
    assert model.to_arrays()[1].item() == reward


def test_another_encoding_is_an_option(tmp_path):
    content = (SHORT + "старт,go,старт,1,1\n").encode("cp1251")
    assert read(tmp_path, content, start="старт", encoding="cp1251").states == ("старт",)
    assert "Option encoding" in refusal(tmp_path / "model.csv", options={"encoding": "hex"})


def test_ids_from_one_with_missing_actions_and_repeated_rows(tmp_path):
    header = '"idstatefrom","idaction","idstateto","probability","reward"\n'
    model = read(tmp_path, header + "1,1,2,0.5,4\n1,1,2,0.5,0\n1,2,1,1,0\n2,2,2,1,1\n", start=1)
    assert model.states == ("1", "2")
    optimum = cmdp_lp.solve(model)
    assert optimum.value == pytest.approx(2 + 0.9 * 10)
    assert optimum.policy.rows() == [["1", "1", 1], ["2", "2", 1]]


def test_ids_keep_their_spelling(tmp_path):
    assert read(tmp_path, SHORT + "007,NA,1e3,1,1\n1e3,NA,007,1,1\n", start="007").states == ("007", "1e3")


def test_next_states_that_a_data_frame_made_floats(tmp_path):
    assert read(tmp_path, SHORT + "0,go,10.0,1,1\n10,go,0.0,1,1\n", start=0).states == ("0", "10")


def test_rows_that_end_in_a_comma_are_not_numbered_as_r_does(tmp_path):
    assert cmdp_lp.solve(read(tmp_path, SHORT + "1,a,2,1,1,\n2,a,1,1,1,\n", start=1)).value == pytest.approx(10)


@pytest.mark.parametrize(
    "twins", [("Bay 10", "bay 10"), ("a 0", "a  0"), ("x0", "x0."), ("7", "007"), ("7", "+7"), ("s10", "s1０")]
)
def test_names_that_differ_by_a_slip_are_pointed_out(tmp_path, twins):
    text = SHORT + "new,a,{0},1,1\n{0},a,{1},1,1\n{1},a,new,1,1\n".format(*twins)
    assert read(tmp_path, text).notes == (
        "The states {!r} and {!r} look alike, and were read as two different ones.".format(*twins),
    )


def test_a_csv_is_read_without_loading_pandas(tmp_path):
    path = put(tmp_path, "m.csv", SAME["money"] + "# the end\n")
    program = f"import cmdp_lp, sys; cmdp_lp.load({str(path)!r}, discount=0.9, start='new'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "pandas" not in done.stdout.split()


def test_what_savetxt_writes(tmp_path):
    np.savetxt(tmp_path / "m.csv", [[0, 0, 1, 1, 2], [1, 0, 0, 1, 0]], "%.1f", header="s a next p reward")
    assert cmdp_lp.solve(cmdp_lp.load(tmp_path / "m.csv", discount=0.5, start=0)).value == pytest.approx(8 / 3)


def test_outcomes_are_refused_unless_one_is_chosen(tmp_path):
    text = "idstatefrom,idaction,idstateto,idoutcome,probability,reward\n0,0,0,0,1,1\n0,0,0,1,1,5\n"
    assert "'idoutcome' puts 2 models in one file" in refusal(put(tmp_path, "m.csv", text))
    assert cmdp_lp.solve(read(tmp_path, text, start=0, outcome=1)).value == pytest.approx(50)
    assert "Unknown outcome '7'" in refusal(tmp_path / "m.csv", options={"outcome": 7})
    assert "Did you mean 'outcome'" in refusal(tmp_path / "m.csv", options={"outcomes": 1})


def test_a_sheet_or_a_data_frame_with_no_rows_says_so(tmp_path):
    assert "a header and no rows" in refusal(put(tmp_path, "m.xlsx", workbook(a=ROWS[:1])))
    assert "a header and no rows" in refusal(pd.read_csv(io.StringIO(MACHINE))[:0])
    assert "Found no table" in refusal(put(tmp_path, "m.xlsx", workbook(a=[])))


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_a_file_that_is_not_packed_as_its_name_says_is_refused(tmp_path, packing):
    assert "damaged" in refusal(put(tmp_path, f"m.csv.{packing}", MACHINE))


def test_two_sheets_need_a_choice(tmp_path):
    book = workbook(old=[ROWS[0], ["new", "go", "new", 1, 1, 0]], latest=TYPED)
    assert "'old', 'latest'. Choose one" in refusal(put(tmp_path, "m.xlsx", book))
    assert len(read(tmp_path, book, "m.xlsx", sheet="Latest").states) == 3


@pytest.mark.parametrize(
    ("cell", "cause"), [(datetime.date(2024, 1, 3), "the date 2024-01-03"), ("=1/1", "D2: the formula '=1/1'")]
)
def test_a_cell_that_excel_changed_is_refused(tmp_path, cell, cause):
    assert cause in refusal(put(tmp_path, "m.xlsx", workbook(a=[ROWS[0], ["new", "go", "new", cell, 1, 0]])))


def test_a_stored_number_is_never_taken_for_thousands(tmp_path):
    rows = [ROWS[0], ["new", "go", "new", 1, 1.234, "1,5"], ["new", "stay", "new", 1, "2,5", 0]]
    assert read(tmp_path, workbook(a=rows), "m.xlsx").to_arrays()[1].tolist() == [[1.234, 2.5]]


def test_rewards_that_cancel_give_exactly_zero(tmp_path):
    model = read(tmp_path, SHORT + "new,go,a,0.1,3\nnew,go,b,0.3,-1\nnew,go,c,0.6,0\n")
    assert model.to_arrays()[1][0, 0] == 0


STYLES = {
    "{:.3f}": ".",
    "{:,.2f}": ".",
    "${:,.4f}": ".",
    "{:.6e}": ".",
    "{:_.2f}": ",",
    "{:_.1f} €": ",",
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", STYLES)
def test_random_numbers_mean_what_was_typed(tmp_path, style, seed):
    rng = np.random.default_rng(seed)
    typed = [style.format(value) for value in rng.normal(size=40) * 10.0 ** rng.integers(-1, 9, 40)]
    expected = [Fraction(re.sub("[,_$ €]", "", text)) for text in typed]
    if STYLES[style] == ",":
        typed = [text.replace(".", ",").replace("_", ". '"[seed]) for text in typed]
    model = read(tmp_path, "s;a;next;p;r\n" + "".join(f"new;{a};new;1;{text}\n" for a, text in enumerate(typed)))
    assert [paid["reward"] for _, paid in meaning(model).values()] == expected
    assert model.to_arrays()[1].ravel().tolist() == list(map(float, expected))


# Long tables


def long_table(rows=40_000):
    rng = np.random.default_rng(0)
    row = np.arange(rows)
    table = pd.DataFrame({"state": row // 4, "action": row // 2 % 2, "next": rng.integers(rows // 4, size=rows)})
    table["probability"] = rng.dirichlet([1, 1], rows // 2).ravel()
    table["reward"], table["cost"] = rng.normal(size=(2, rows))
    return table


@pytest.fixture(scope="module")
def long_lines():
    return long_table().to_csv(index=False).splitlines()


def test_a_long_untidy_table_gives_the_model_of_its_data_frame(tmp_path, long_lines):
    rng = np.random.default_rng(0)
    lines = [line.replace(",", ";").replace(".", ",") for line in long_lines]
    for row in sorted(rng.integers(1, len(lines), 300), reverse=True):
        untidy = ["", "# a remark", ";;;;;", lines[0]]
        lines[row] = rng.choice(untidy) + "\n" + lines[row] + rng.choice(["", " €", ";;"])
    model = read(tmp_path, "\r\n".join(lines), start=0)
    clean = cmdp_lp.load(long_table(), discount=0.9, start=0)
    for saved, name in [(model, "untidy.npz"), (clean, "clean.npz")]:
        cmdp_lp.save(saved, tmp_path / name)
    with np.load(tmp_path / "untidy.npz") as found, np.load(tmp_path / "clean.npz") as expected:
        assert all(np.array_equal(found[key], expected[key]) for key in ("P_data", "P_indices", "r", "others"))


def test_a_long_table_keeps_the_digits_that_no_float_holds(tmp_path, long_lines):
    text = "\n".join([*long_lines, "x,go,x,1,0.10000000000000000001,0.5\n"])
    model = pickle.loads(pickle.dumps(read(tmp_path, text, start="x")))
    assert cmdp_lp.solve(model).value == pytest.approx(1)
    assert meaning(model)[0, "x", "go"][1]["reward"] == Fraction(1, 10) + Fraction(1, 10**20)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("7,5,7,1,oops,0", "Line 30002, state '7', action '5', column 'reward': 'oops'"),
        ("7,5,7,1,inf,0", "Line 30002.*'inf'"),
        ("7,5,7,1,1e-999,0", "Line 30002.*exponent"),
        ("7,5,,1,0,0", "Line 30002: the next state is empty"),
        ("7,5,7,1,0,0,9", "Line 30002: '9' stands beyond"),
        ('7,5,7,1,0,"0', "Line 30002: a quote is opened"),
        ('"7\n",5,7,1,0,0\n7,6,7,1,oops,0', "Line 30004.*'oops'"),
    ],
)
def test_an_error_in_a_long_table_names_its_line(tmp_path, long_lines, line, cause):
    text = "\n".join(["A title", *long_lines[:30_000], line, *long_lines[30_000:]])
    assert re.search(cause, refusal(put(tmp_path, "m.csv", text), discount=0.9, start=0))


def test_a_quote_that_swallows_megabytes_names_its_line(tmp_path):
    text = SHORT + 'new,"go,new,1,1\n' + "new,stay,new,1,1\n" * 400_000
    assert "Line 2: a quote is opened" in refusal(put(tmp_path, "m.csv", text))


def test_the_delimiter_can_be_named(tmp_path):
    model = read(tmp_path, "s a next p r\nnew;1 go;2 new;1 1 2\n", start="new;1", delimiter="space")
    assert model.states == ("new;1",)
    assert "Unknown delimiter 'colon'" in refusal(tmp_path / "model.csv", options={"delimiter": "colon"})


def test_parquet_serves_for_a_model_a_policy_and_a_log(tmp_path):
    frame = pd.read_csv(io.StringIO(MACHINE))
    frame.to_parquet(tmp_path / "m.parquet")
    model = cmdp_lp.load(tmp_path / "m.parquet", discount=0.9, start="new")
    assert meaning(model) == meaning(read(tmp_path, MACHINE))
    optimum = cmdp_lp.solve(model)
    pd.DataFrame(optimum.policy.rows(), columns=["state", "action", "probability"]).to_parquet(
        tmp_path / "p.parquet"
    )
    assert verify.check(model, tmp_path / "p.parquet").value == pytest.approx(optimum.value)
    frame["count"] = 1e9 * frame.pop("probability")
    frame.to_parquet(tmp_path / "log.parquet")
    low, high = verify.certify(tmp_path / "log.parquet", discount=0.9, start="new").optimum
    assert low < optimum.value < high < low + 0.01 * optimum.value
    assert "not the Parquet file" in refusal(put(tmp_path, "text.parquet", MACHINE))
