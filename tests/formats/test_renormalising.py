"""Probabilities are renormalised only as far as rounding to their digits explains, in every reader."""

import numpy as np
import pytest
from formats.samples import put

import cmdp_lp
from cmdp_lp import CMDP, InputError


def from_table(folder, row, **options):
    lines = "".join(f"0,go,{state},{chance!r},1\n" for state, chance in enumerate(row))
    path = put(folder, "m.csv", f"state,action,next state,probability,reward\n{lines}")
    return cmdp_lp.load(path, discount=0.5, start=0, options=options)


def from_json(folder, row, **options):
    document = {"transitions": [[0, "go", *move] for move in enumerate(row)], "signals": {"reward": []}}
    return cmdp_lp.load(put(folder, "m.json", document), discount=0.5, start=0, options=options)


def from_npz(folder, row, **options):
    size = len(row)
    np.savez(folder / "m.npz", P=np.tile(row, (size, 1, 1)), r=np.ones((size, 1)), rho=np.eye(size)[0], gamma=0.5)
    return cmdp_lp.load(folder / "m.npz", options=options)


def as_start(folder, row, **options):
    moves = [[state, "go", state, 1] for state in range(len(row))]
    document = {"transitions": moves, "signals": {"reward": []}, "initial": dict(enumerate(row))}
    return cmdp_lp.load(put(folder, "m.json", document), discount=0.5, options=options)


def from_rows(P):
    size = len(P)
    return CMDP.from_arrays(P[:, None], np.ones((size, 1)), None, None, np.eye(size)[0], 0.5)


READERS = [from_table, from_json, from_npz, as_start]
ROUNDED = [
    [0.333] * 3,
    [0.1667] * 6,
    [0.5, 0.1667, 0.1667, 0.1667],
    [0.25, 0.3333, 0.4166],
    [0.063, 0.938],
    [0.9877, 0.01235],  # four significant digits
    [1.0, 1.23457e-07],
    [0.33333334] * 3,  # singles, printed
]
SHORT = [
    [0.9998],
    [0.9999],
    [0.999999999999],
    [0.5, 0.4],
    [0.33] * 3,
    [0.9, 0.0998],
    [0.9, 0.09998],
    [0.6, 0.3, 0.099],
    [0.9999, 0.00008],
    [0.9997, 0.0002],
    [0.5, 0.4999999],
    [0.333333, 0.333333, 0.333234],
    [1 / 3, 2 / 3 - 1e-9],
    [1.0, 0.0001],
]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("row", ROUNDED, ids=str)
def test_rounded_probabilities_are_renormalised(tmp_path, read, row):
    model = read(tmp_path, row)
    found = model.initial if read is as_start else model.to_arrays()[0][0, 0]
    assert found == pytest.approx(np.array(row) / sum(row), rel=1e-14)
    assert any("Renormalised" in note for note in model.notes)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("row", SHORT, ids=str)
def test_any_other_sum_is_refused_unless_asked_for(tmp_path, read, row):
    with pytest.raises(InputError, match="probabilities sum to"):
        read(tmp_path, row)
    assert read(tmp_path, row, renormalise=0.1).to_arrays()[0].sum(axis=2).max() == pytest.approx(1, abs=1e-15)


def printed(form):
    return np.vectorize(lambda value: float(form % value))


@pytest.mark.parametrize(
    "rounded",
    [
        *map(printed, ["%.3f", "%.4f", "%.6f", "%.10f", "%.4g", "%g", "%.7g", "%.12g", "%.15g"]),
        np.float32,
        lambda P: P.astype(np.float32).astype(str).astype(float),
        lambda P: np.round(P, 4).astype(np.float32),
    ],
)
@pytest.mark.parametrize("outcomes", [2, 3, 8])
def test_a_rounded_table_is_read_until_it_loses_an_outcome(rounded, outcomes):
    rng = np.random.default_rng(outcomes)
    P = np.zeros((200, 200))
    P[:, :outcomes] = rng.dirichlet(np.ones(outcomes), 200)
    assert from_rows(rounded(P)).to_arrays()[0][:, 0] == pytest.approx(P, abs=5e-3)
    P[7] = np.eye(200)[0] * 0.999
    with pytest.raises(InputError, match=r"State 7, action 0: probabilities sum to 0\.999"):
        from_rows(rounded(P))


def test_a_prism_command_that_lost_an_outcome_is_refused(tmp_path):
    text = "mdp module m s : [0..1]; [fly] true -> 0.9998:(s'=0); endmodule"
    with pytest.raises(InputError, match="sum to"):
        cmdp_lp.load(put(tmp_path, "m.prism", text), discount=0.5, maximize="action[fly]")


def test_a_policy_is_held_to_the_same_rule():
    arms = CMDP.from_arrays(np.ones((1, 3, 1)), [[3, 0, 0]], None, None, [1], 0)
    assert cmdp_lp.evaluate(arms, [[0.333] * 3]).value == pytest.approx(1)
    with pytest.raises(InputError, match=r"sum to 0\.9998"):
        cmdp_lp.evaluate(arms, [[0.9998, 0, 0]])


CONVERTED = """{"format": "cmdp/1",
 "name": "lost",
 "discount": 0.9,
 "initial": {"up": 0.9999},
 "transitions": [["up", "fly", "up", 0.9998], ["up", "park", "up", 1], ["crash", "wait", "crash", 1]],
 "signals": {"reward": [["up", "fly", 1]]},
 "objective": {"maximize": "reward"},
 "constraints": []}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_converted_file_that_kept_a_short_row_opens_as_it_was_meant(tmp_path, line_end):
    (tmp_path / "m.json").write_text(CONVERTED, newline=line_end)
    model = cmdp_lp.load(tmp_path / "m.json")
    assert cmdp_lp.solve(model).value == pytest.approx(10)
    assert "Renormalised 1 row" in model.notes[0]


@pytest.mark.parametrize(
    ("old", "new"), [(",\n ", ", "), ("], [", "],["), ("[]}", "[]} // mine"), ("0.9998", "0.9997")]
)
def test_any_other_file_with_a_short_row_is_refused(tmp_path, old, new):
    with pytest.raises(InputError, match="probabilities sum to"):
        cmdp_lp.load(put(tmp_path, "m.json", CONVERTED.replace(old, new)))


def test_a_short_row_that_is_edited_into_a_saved_file_is_refused(tmp_path):
    cmdp_lp.save(cmdp_lp.load(put(tmp_path, "m.json", CONVERTED)), tmp_path / "saved.json")
    edited = (tmp_path / "saved.json").read_text().replace('"fly", "up", 1]', '"fly", "up", 0.9998]')
    with pytest.raises(InputError, match="An outcome may be missing"):
        cmdp_lp.load(put(tmp_path, "edited.json", edited))
