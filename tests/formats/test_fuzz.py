"""Any input gives a valid model or policy, or an InputError. CMDP_FUZZ multiplies the number of inputs."""

import contextlib
import io
import json
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from formats.samples import DRN, JANI, MACHINE, PRISM, needs_storm, put, rows_of, workbook

import cmdp_lp

STORED = Path(__file__).parents[1] / "data" / "stored"
EFFORT = int(os.environ.get("CMDP_FUZZ", "1"))
TOKENS = [
    *(
        "",
        " ",
        "\n",
        "\r",
        "\t",
        ",",
        ";",
        '"',
        "'",
        "#",
        "%",
        "/",
        "-",
        ".",
        "[",
        "]",
        "{",
        "}",
        "\0",
        "\x01",
        "²",
    ),
    *("0", "-1", "1", "100", "0.5", "1,000", "1/0", "1/3", "1e400", "1e-400", "1e99", "9" * 30, "9" * 5000, "nan"),
    *(
        "NaN",
        "Infinity",
        "null",
        "true",
        "yes",
        "$",
        "½",
        "٣",
        "é",
        "\\ud800",
        "state",
        "action",
        "Total",
        "enter[0]",
    ),
]
VALUES = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    1e308,
    10**40,
    float("nan"),
    "",
    "1/0",
    "\ud800",
    "state[]",
    [],
    [[]],
    {},
    {"a": 1},
]
ARRAYS = [
    *(np.array(value) for value in (0, -1, 0.5, np.nan, np.inf, True, "text", b"x", 1j, [], [[]], "{}", "[]")),
    *(np.zeros(2, "i4,f8"), np.zeros(2, "M8[s]"), np.full((2, 2), 1e308), np.full(3, 2**63, np.uint64)),
]
POLICY = "state,action,probability\nnew,run,0.75\nnew,rest,0.25\nworn,run,0.5\nworn,repair,0.5\n"


def mutated_bytes(rng, data):
    at = rng.randrange(len(data))
    return data[:at] + rng.choice([b"", rng.randbytes(1) + data[at + 1 :], data[at + rng.randrange(9) :]])


def mutated_text(rng, data):
    pieces = re.split(r"([\w.]+)", data.decode())
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, token = rng.randrange(len(pieces)), rng.choice([rng.choice(TOKENS), rng.choice(pieces)])
        pieces[at] = rng.choice([token, token, pieces[at] + token])
    return "".join(pieces).encode()


def mutated_value(rng, value):
    if not isinstance(value, list | dict) or not value or rng.random() < 0.15:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = mutated_value(rng, value[key])
    return value


def mutated_json(rng, data):
    return json.dumps(mutated_value(rng, json.loads(data))).encode()


def mutated_array(rng, array):
    if array.dtype.kind == "U" and str(array).startswith("{"):
        return np.array(mutated_json(rng, str(array)).decode())
    if array.dtype.kind in "fi" and array.size and rng.random() < 0.5:
        array.flat[rng.randrange(array.size)] = rng.choice(
            [-1, 0, 7, *[np.nan, np.inf, 1e308] * (array.dtype == float)]
        )
        return array
    return rng.choice([rng.choice(ARRAYS), array.T, array[None], array.ravel()[1:], array.astype(str)])


def mutated_arrays(rng, data):
    loaded, stream = np.load(io.BytesIO(data)), io.BytesIO()
    if isinstance(loaded, np.ndarray):
        np.save(stream, mutated_array(rng, loaded))
    else:
        key = rng.choice([*loaded, "horizon", "axes", "available"])
        changed = {key: mutated_array(rng, loaded.get(key, np.array(1)))} if rng.random() < 0.9 else {}
        np.savez(stream, **{name: array for name, array in loaded.items() if name != key}, **changed)
    return stream.getvalue()


def mutated_member(rng, data):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(stream, "w") as target:
        chosen = rng.choice([name for name in source.namelist() if re.search("sheet1|workbook|Strings|npy", name)])
        change = mutated_bytes if chosen.endswith(".npy") else mutated_text
        for name in source.namelist():
            target.writestr(name, change(rng, source.read(name)) if name == chosen else source.read(name))
    return stream.getvalue()


def mutated_cells(rng, _):
    rows = rows_of(MACHINE)
    for _ in range(2):
        rng.choice(rows)[rng.randrange(6)] = rng.choice(
            [None, True, 1.234, 1e308, "=A1", *filter(str.isprintable, TOKENS)]
        )
    return workbook(a=rows)


MUTATIONS = {
    ".json": [mutated_json, mutated_json, mutated_text],
    ".jani": [mutated_json],
    ".npz": [mutated_arrays, mutated_arrays, mutated_member],
    ".npy": [mutated_arrays],
    ".xlsx": [mutated_member, mutated_cells],
}


def inputs(folder, name, seed, count):
    data = seed.encode() if isinstance(seed, str) else seed or (STORED / name).read_bytes()
    mutations = [*MUTATIONS.get(Path(name).suffix, [mutated_text]) * 3, mutated_bytes]
    for index in range(count * EFFORT):
        rng = random.Random(f"{name} {index}")
        yield put(folder, name, rng.choice(mutations)(rng, data))


@pytest.mark.parametrize(
    ("name", "seed", "count", "problem"),
    [
        *((name, None, 150, {}) for name in ("model.json", "steps.json", "dense.npz", "sparse.npz", "named.npz")),
        *((name, None, 300, {}) for name in ("endings.json", "endings.npz")),
        ("m.csv", MACHINE, 300, {"start": "new"}),
        ("m.tsv", MACHINE.replace(",", "\t").replace(".", ","), 150, {"start": "new"}),
        ("m.xlsx", workbook(a=rows_of(MACHINE)), 40, {"start": "new"}),
        pytest.param("m.drn", DRN, 4, {}, marks=needs_storm),
        ("m.prism", PRISM, 100, {"options": {"wear": 0.1}}),
        pytest.param("m.jani", JANI, 3, {"options": {"wear": 0.1}}, marks=needs_storm),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_any_file_gives_a_model_or_our_error(tmp_path, name, seed, count, problem):
    for path in inputs(tmp_path, name, seed, count):
        try:
            model = cmdp_lp.load(path, **problem, discount=0.9 if seed else None)
        except cmdp_lp.InputError as error:
            assert len(str(error)) < 1500
            continue
        for stage in model.dynamics.stages:
            assert (stage.kernel.data > 0).all()
            np.testing.assert_allclose(stage.kernel.sum(axis=1), 1, rtol=1e-12)
            assert np.isfinite(model.posed.payoffs(stage)).all()


@pytest.mark.parametrize("name", ["policy.json", "result.json", "trace.npz", "p.csv", "p.npy"])
def test_any_file_gives_a_policy_or_our_error(tmp_path, name):
    model, array = cmdp_lp.load(STORED / "model.json"), io.BytesIO()
    np.save(array, [[0.5, 0.5, 0], [0, 0, 1]])
    for path in inputs(tmp_path, name, {"p.csv": POLICY, "p.npy": array.getvalue()}.get(name), 120):
        with contextlib.suppress(cmdp_lp.InputError):
            mixture = cmdp_lp.load_policy(model, path)
            assert mixture.weights.sum() == pytest.approx(1)
            assert (mixture.by_row >= 0).all()
            np.testing.assert_allclose([np.asarray(policy).sum(axis=-1) for _, policy in mixture], 1)
