"""Files that a careless reader would take for another model. Each gives the right value, or names the cause."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from formats.samples import HOME, MACHINE, meaning, put, refusal, rows_of, workbook

import cmdp_lp

FILES = Path(__file__).parents[1] / "data" / "files"
SHORT = "state,action,next,probability,reward\n"
TITLES = SHORT.strip().split(",")
REPAIRED = (10 - 0.9 * 0.25 * 5) / (1 - 0.9 * 0.75 - 0.81 * 0.25)  # run when new, and repair when worn


def solved(path, start=1, discount=0.9, **options):
    model = cmdp_lp.load(path, discount=discount, start=start, options=options)
    return cmdp_lp.solve(model).value, " ".join(model.notes)


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [
        ("commented.csv", 10, r"Ignored 1 row\(s\) that are comments, from line 3: '#1'"),
        ("merged-reward.xlsx", REPAIRED, "merged cell"),
        ("missing-as-NA.csv", REPAIRED, r"3 empty cell\(s\) of column 'cost'"),
        ("savetxt.csv", REPAIRED, "as whole numbers"),
        ("two-sheets.xlsx", REPAIRED, "Joined 'reward', 'cost' from sheet 'rewards', by state and action"),
    ],
)
def test_a_file_gives_its_value_and_says_how(name, value, note):
    found, notes = solved(FILES / name)
    assert found == pytest.approx(value)
    assert re.search(note, notes)


@pytest.mark.parametrize("mark", ["#", "# ", "//", "%"])
def test_a_row_that_is_commented_out_is_no_state(tmp_path, mark):
    path = put(tmp_path, "m.csv", f"{SHORT}1,a,1,1,1\n{mark}1,b,1,1,1000\n")
    assert cmdp_lp.load(path, discount=0.9, start=1).states == ("1",)


def test_a_marked_name_that_is_entered_or_is_the_start_is_a_state(tmp_path):
    path = put(tmp_path, "m.csv", f"{SHORT}#1,a,#2,1,1\n#2,a,3,1,2\n3,a,3,1,0\n#3,b,3,1,9\n")
    model = cmdp_lp.load(path, discount=0.5, start="#1")
    assert model.states == ("3", "#1", "#2")
    assert cmdp_lp.solve(model).value == pytest.approx(2)


def test_a_failed_lookup_is_no_comment(tmp_path):
    assert "Line 3: the state is #N/A" in refusal(put(tmp_path, "m.csv", f"{SHORT}1,a,1,1,1\n#N/A,b,1,1,9\n"))


@pytest.mark.parametrize("spelling", ["{:.1f}", "{:.18e}", "{:.3f}", '"{},0"'])
def test_ids_saved_as_floats_are_the_whole_numbers(tmp_path, spelling):
    rows = [(0, 1, 10), (0, 0, 0), (10, 0, 2), (10, 1, 10)]
    text = "".join(",".join(map(spelling.format, row)) + ",1,1\n" for row in rows)
    model = cmdp_lp.load(put(tmp_path, "m.csv", SHORT + text), discount=0.9, start=spelling.format(10).strip('"'))
    assert model.states == ("0", "2", "10")
    assert model.actions == ("0", "1")
    assert model.initial.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("names", "states"),
    [
        (["99999", "1e+05"], ("99999", "100000")),
        (["1.0", "1.5"], ("1.0", "1.5")),
        (["999", "1.000"], ("999", "1.000")),
    ],
)
def test_only_names_that_must_be_whole_numbers_are_respelled(tmp_path, names, states):
    text = SHORT + "{0},a,{1},1,1\n{1},a,{0},1,1\n".format(*names)
    assert cmdp_lp.load(put(tmp_path, "m.csv", text), discount=0.9, start=names[0]).states == states


def test_next_states_that_lost_their_zeros(tmp_path):
    path = put(tmp_path, "m.csv", SHORT + "01,a,2,1,1\n02,a,1,1,1\n")
    assert cmdp_lp.load(path, discount=0.9, start="01").states == ("01", "02")


@pytest.mark.parametrize(
    "text",
    [
        (FILES / "wide.csv").read_text(),
        "state,action,to_new,to_worn,reward\nnew,run,0.75,0.25,10\nworn,run,0,1,6\n",
        "new,run,0,1,10\nworn,run,0,1,6\n",
        "Zustand;Aktion;neu;alt;kaputt;Ertrag\nneu;an;0%;100%;0%;10\nalt;an;0%;100%;0%;6\n",
    ],
)
def test_a_column_for_each_next_state_is_not_read_by_position(tmp_path, text):
    assert "next state and its probability, or else a column" in refusal(put(tmp_path, "m.csv", text))


def test_numbered_columns_are_not_a_row_of_data(tmp_path):
    text = "state,action,0,1,reward\n0,run,0,1,10\n1,run,0,1,6\n"
    assert "no next state or probability column" in refusal(put(tmp_path, "m.csv", text))


def test_one_state_without_a_header_is_still_read(tmp_path):
    assert solved(put(tmp_path, "m.csv", "0,0,0,1,1\n0,1,0,1,2\n"), start=0)[0] == pytest.approx(20)


def test_a_formula_that_was_never_computed_is_refused():
    assert "Cell E2: the formula '=2+3' was never computed" in refusal(FILES / "uncalculated.xlsx")


@pytest.mark.parametrize(
    ("old", "new", "value"), [(b"</f><v>0", b"</f><v>5", 50), (b' fullCalcOnLoad="1"', b"", 10)]
)
def test_a_formula_that_was_computed_is_read(tmp_path, old, new, value):
    with (
        zipfile.ZipFile(FILES / "uncalculated.xlsx") as source,
        zipfile.ZipFile(tmp_path / "m.xlsx", "w") as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    assert solved(tmp_path / "m.xlsx")[0] == pytest.approx(value)


def test_a_formula_among_the_totals_does_no_harm(tmp_path):
    book = workbook(a=[TITLES, [1, "a", 1, 1, 2], ["Total", None, None, "=SUM(D2:D2)", "=SUM(E2:E2)"]])
    assert solved(put(tmp_path, "m.xlsx", book))[0] == pytest.approx(20)


def test_merged_names_and_a_merged_title(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Machine"], TITLES, [1, "a", 1, 0.5, 2], [None, None, 2, 0.5, 4], [None, "b", 1, 1, 0]]:
        book.active.append(row)
    for area in ("A1:E1", "A3:A5", "B3:B4"):
        book.active.merge_cells(area)
    book.save(tmp_path / "m.xlsx")
    assert solved(tmp_path / "m.xlsx")[0] == pytest.approx(3 / 0.55)


def test_titles_merged_over_a_row_of_units_and_a_number_merged_sideways(tmp_path):
    book = openpyxl.Workbook()
    for row in [[*TITLES, "cost"], [None, None, None, None, "EUR", "h"], [1, "a", 1, 1, 2]]:
        book.active.append(row)
    for area in ("A1:A2", "B1:B2", "C1:C2", "D1:D2", "E3:F3"):
        book.active.merge_cells(area)
    book.save(tmp_path / "m.xlsx")
    model = cmdp_lp.load(tmp_path / "m.xlsx", discount=0.5, start=1)
    assert meaning(model) == {(0, "1", "a"): ({"1": 1}, {"reward": 2, "cost": 2})}


def test_a_terminal_state_as_r_writes_it(tmp_path):
    assert solved(put(tmp_path, "m.csv", f"{SHORT}1,a,2,1,3\n2,NA,NA,NA,NA\n"))[0] == pytest.approx(3)


def test_a_column_of_dates_is_no_signal(tmp_path):
    path = put(tmp_path, "m.csv", SHORT.strip() + ",day,Tag\n1,a,1,1,3,2024-01-02,02.01.2024\n")
    assert cmdp_lp.load(path, discount=0.9, start=1).signals == ("reward",)


def test_json_in_another_code_page_says_so_and_takes_the_option(tmp_path):
    path = put(tmp_path, "m.json", str(HOME).replace("'", '"').replace("home", "дом").encode("cp1251"))
    assert "Windows-1252" in cmdp_lp.load(path).notes[0]
    assert cmdp_lp.load(path, options={"encoding": "cp1251"}).states == ("дом",)


def test_repeated_rows_of_a_json_signal_are_noted(tmp_path):
    twice = HOME | {"signals": HOME["signals"] | {"pay": [["home", "work", 1]] * 2}}
    assert "repeated rows of signals['pay']" in cmdp_lp.load(put(tmp_path, "m.json", twice)).notes[0]


def test_a_data_frame_means_what_its_file_does(tmp_path):
    frame = pd.read_csv(io.StringIO(MACHINE)).set_index(["state", "action"])
    of_file = cmdp_lp.load(put(tmp_path, "m.csv", MACHINE), discount=0.9, start="new")
    assert meaning(cmdp_lp.load(frame, discount=0.9, start="new")) == meaning(of_file)
    with pytest.raises(cmdp_lp.InputError, match="Row 0, state 'new', action 'run', column 'cost'"):
        cmdp_lp.load(frame.assign(cost=np.inf), discount=0.9, start="new")


@pytest.mark.parametrize("kind", [float, np.float32, "Float64", "Sparse[float]", object])
@pytest.mark.parametrize("options", [{}, {"decimal": "comma"}])
def test_a_data_frames_floats_are_no_text(kind, options):
    """Beside a decimal comma, the text 1.125 would be above a thousand."""
    frame = pd.DataFrame([["s", "a", "s", 1, 1.125, "0,5"]], columns=[*TITLES, "cost"]).astype({"reward": kind})
    model = cmdp_lp.load(frame, discount=0.5, start="s", options=options)
    assert meaning(model) == {(0, "s", "a"): ({"s": 1}, {"reward": 1.125, "cost": 0.5})}


# Signals in a second table

MOVES = "".join(",".join(row[:4]) + "\n" for row in rows_of(MACHINE))
BY_TRANSITION = [[*row[:3], *row[4:]] for row in rows_of(MACHINE)]


def test_a_file_of_signals_is_found_beside_the_model():
    found, notes = solved(FILES / "split-transitions.csv", start=0, discount=0.5, signals="split-rewards.csv")
    assert found == pytest.approx(3)
    assert "Joined 'reward' from 'split-rewards.csv', by state and action." in notes


def test_signals_by_transition_in_any_order_give_the_whole_table(tmp_path):
    rows = [BY_TRANSITION[0], ["new", "rest", "usé", "7", "7"], *BY_TRANSITION[:0:-1]]
    signals = put(tmp_path, "s.csv", "".join(";".join(row).replace(".", ",") + "\n" for row in rows))
    joined = cmdp_lp.load(put(tmp_path, "m.csv", MOVES), discount=0.9, start="new", options={"signals": signals})
    assert meaning(joined) == meaning(cmdp_lp.load(put(tmp_path, "whole.csv", MACHINE), discount=0.9, start="new"))
    assert "Ignored 1 row(s)" in joined.notes[-1]


def test_a_pair_without_a_row_pays_nothing_and_is_counted(tmp_path):
    signals = put(tmp_path, "s.csv", "s,a,r\nnew,rest,1\n")
    found, notes = solved(put(tmp_path, "m.csv", MOVES), start="new", signals=signals)
    assert found == pytest.approx(10)
    assert "7 transition(s) have no row" in notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s,a,wear\nnew,run,1\nnew,run,2\n", "Line 3, state 'new', action 'run': it repeats line 2"),
        ("s,a,wear\nnwe,run,1\n", "s.csv: Line 2: Unknown state 'nwe'"),
        ("s,a,wear\nnew,repair,1\n", "this pair has no transition"),
        ("s,a,cost\nnew,run,1\n", "Two tables give the signal 'cost'"),
        ("s,a\nnew,run\n", "no column of numbers"),
        ("s,wear\nnew,1\n", "no action column"),
    ],
)
def test_signals_that_do_not_fit_are_refused(tmp_path, text, cause):
    assert cause in refusal(put(tmp_path, "m.csv", MACHINE), options={"signals": put(tmp_path, "s.csv", text)})


def test_rival_sheets_of_signals_need_a_choice(tmp_path):
    moves = [TITLES[:4], [1, "a", 1, 1]]
    old, new = ([["state", "action", "reward"], [1, "a", reward]] for reward in (1, 2))
    path = put(tmp_path, "m.xlsx", workbook(moves=moves, old=old, new=new))
    assert "options={'signals': 'SHEET'}" in refusal(path)
    assert solved(path, signals="new")[0] == pytest.approx(20)
    whole = put(tmp_path, "whole.xlsx", workbook(model=[TITLES, [1, "a", 1, 1, 3]], old=old))
    assert solved(whole)[0] == pytest.approx(30)


# Rounded probabilities

THIRDS = [[state, "go", target, 0.33] for state in range(3) for target in range(3)]


def rounded(folder, name):
    if name == "m.npz":
        np.savez(folder / name, P=np.full((3, 1, 3), 0.33), r=[[3], [0], [0]], rho=[0.33] * 3)
        return folder / name
    table = SHORT + "".join(f"{state},go,{target},0.33,{3 * (state == 0)}\n" for state, _, target, _ in THIRDS)
    document = {
        "transitions": THIRDS,
        "signals": {"reward": [[0, "go", 3]]},
        "initial": dict.fromkeys("012", 0.33),
    }
    return put(folder, name, table if name == "m.csv" else document)


@pytest.mark.parametrize("name", ["m.csv", "m.json", "m.npz"])
def test_rounded_probabilities_are_accepted_when_asked(tmp_path, name):
    path = rounded(tmp_path, name)
    assert "renormalise" in refusal(path)
    assert "sum to 0.99" in refusal(path, options={"renormalise": 0.009})
    model = cmdp_lp.load(path, discount=0.5, start=0, options={"renormalise": 0.01})
    assert cmdp_lp.solve(model, exact=True).value == pytest.approx(4, rel=1e-12)
    assert "largest correction was 0.01" in " ".join(model.notes)


@pytest.mark.parametrize("name", ["saved.json", "saved.npz"])
def test_a_renormalised_model_is_saved_so_that_it_needs_no_option(tmp_path, name):
    cmdp_lp.save(
        cmdp_lp.load(rounded(tmp_path, "m.json"), discount=0.5, options={"renormalise": "1%"}), tmp_path / name
    )
    assert cmdp_lp.solve(cmdp_lp.load(tmp_path / name)).value == pytest.approx(2, rel=1e-12)


@pytest.mark.parametrize("given", ["-0.1", "1", "true"])
def test_a_senseless_tolerance_is_refused(tmp_path, given):
    assert "Option renormalise" in refusal(rounded(tmp_path, "m.csv"), options={"renormalise": given})


def test_a_nan_signal_in_a_data_frame_is_refused_until_it_is_filled():
    frame = pd.DataFrame([["s", "a", "s", 1, 1.0], ["s", "b", "s", 1, np.nan]], columns=TITLES)
    with pytest.raises(cmdp_lp.InputError, match=r"Row 1.*'reward'.*fillna\(0\)"):
        solved(frame, start="s")
    assert solved(frame.fillna(0), start="s")[0] == pytest.approx(10)
