"""Small files that ask for huge amounts of work, and files that ask for code to be run."""

import io
import json
import os
import zipfile

import numpy as np
import pytest
from formats.samples import DRN, HOME, MACHINE, PRISM, put, refusal, rows_of, workbook

import cmdp_lp

SHORT = "state,action,next,probability,reward\n"


def with_discount(text):
    return json.dumps(HOME).replace("0.5", text)


def packed(**arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def declaring(shape):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive, archive.open("P.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return stream.getvalue()


def edited_sheet(old, new):
    stream = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(workbook(a=rows_of(MACHINE))))
    with source, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if "sheet1" in name else source.read(name))
    return stream.getvalue()


def after_the_rows(xml):
    return edited_sheet(b"</sheetData>", xml + b"</sheetData>")


EXCESSES = {
    "lists.json": (lambda: "[" * 100_000 + "]" * 100_000, "nested too deeply"),
    "objects.json": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "nested too deeply"),
    "huge.json": (lambda: with_discount("1e999999999"), "exponent"),
    "tiny.json": (lambda: with_discount("1e-999999999"), "exponent"),
    "long.json": (lambda: with_discount("1" * 100_000), "longer than the limit"),
    "horizon.json": (lambda: HOME | {"horizon": 10**12}, "steps in the horizon"),
    "constraints.json": (lambda: HOME | {"constraints": HOME["constraints"] * 1001}, "1,001 constraints"),
    "quotes.json": (lambda: '"' + '\\"' * 200_000, "not valid JSON"),
    "signals.json": (lambda: HOME | {"signals": {str(index): [] for index in range(3000)}}, "3,000 signals"),
    "huge.csv": (lambda: SHORT + "0,0,0,1,1e999999999", "exponent"),
    "tiny.csv": (lambda: SHORT + "0,0,0,1,1e-999999999", "exponent"),
    "wide.csv": (lambda: SHORT.strip() + ",x" * 5000 + "\n0,0,0,1,1", "columns"),
    "blank.csv": (lambda: SHORT.strip() + ",x" * 1500 + "\n" * 100_000, "cells"),
    "states.npz": (lambda: declaring((10**12, 1)), "more than the file holds"),
    "zeros.npz": (lambda: packed(P=np.zeros(9_000_000)), "unpacks to"),
    "booleans.npz": (lambda: packed(P=np.ones(9_000_000, bool)), "unpacks to"),
    "spaces.xlsx": (lambda: after_the_rows(b" " * 10_000_000), "unpacks to"),
    "shared.xlsx": (lambda: workbook(a=[SHORT.split(","), *[["x" * 30_000] * 3 + [1, 1]] * 800]), "unpacks to"),
    "rows.xlsx": (lambda: after_the_rows(b'<row r="999999999999"/>'), "rows in a sheet"),
    "entities.xlsx": (
        lambda: edited_sheet(b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'),
        "entities",
    ),
    "states.drn": (lambda: DRN.replace("states\n2", f"states\n{10**12}"), "1,000,000,000,000 states"),
    "huge.prism": (lambda: PRISM.replace(": 4", ": 1e999999999").replace("wear;", "wear = 0.1;", 1), "exponent"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused(tmp_path, name):
    content, cause = EXCESSES[name]
    assert cause in refusal(put(tmp_path, name, content()))


@pytest.mark.parametrize("source", [f"garnet,states={10**12}", "slippery,size=1e6", "selfloop,constraints=1e9"])
def test_a_huge_example_is_refused(source):
    assert "Too large" in refusal(f"example:{source}")


def test_a_large_file_is_refused_unread(tmp_path):
    os.truncate(put(tmp_path, "m.csv", MACHINE), 500_000_001)
    assert "500,000,001 bytes" in refusal(tmp_path / "m.csv")


def test_a_trace_is_not_repeated_over_a_long_horizon(tmp_path):
    model = cmdp_lp.load(put(tmp_path, "m.json", HOME), horizon=100_000)
    with pytest.raises(cmdp_lp.InputError, match="Too large"):
        cmdp_lp.load_policy(model, put(tmp_path, "t.npz", packed(policies=np.full((2000, 1, 2), 0.5))))


def test_a_large_id_is_only_a_name(tmp_path):
    assert len(cmdp_lp.load(put(tmp_path, "m.csv", f"{SHORT}0,0,{10**12},1,1"), discount=0.5, start=0).states) == 2


def test_a_program_with_endless_states_is_refused(tmp_path):
    text = f"mdp module m s:[0..{10**12}]; [] true -> (s'=s+1); endmodule"
    assert "more than 1,000,000 states" in refusal(put(tmp_path, "m.prism", text))


def test_a_huge_power_is_refused(tmp_path):
    text = PRISM.replace(": 4", ": pow(10.0, 999999999)")
    assert "a finite number" in refusal(put(tmp_path, "m.prism", text), options={"wear": 0.1})


class Marker:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickles_are_refused_and_never_loaded(tmp_path):
    pickled = np.array([Marker(tmp_path / "loaded")])
    np.savez(tmp_path / "a.npz", P=pickled, policies=pickled)
    np.save(tmp_path / "a.npy", pickled)
    assert "pickled" in refusal(tmp_path / "a.npz")
    for name in ("a.npz", "a.npy"):
        with pytest.raises(cmdp_lp.InputError, match="pickled"):
            cmdp_lp.load_policy(cmdp_lp.load("example:rover"), tmp_path / name)
    assert not (tmp_path / "loaded").exists()
    np.load(tmp_path / "a.npy", allow_pickle=True)
    assert (tmp_path / "loaded").exists()
