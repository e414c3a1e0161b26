"""Models that other people published. They are not in this project: CMDP_EXTERNAL_MODELS names their folder."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from formats.samples import needs_storm, refusal
from scipy import sparse

import cmdp_lp

FOLDER = Path(os.environ.get("CMDP_EXTERNAL_MODELS", ""))
pytestmark = pytest.mark.skipif(
    not (FOLDER.name and FOLDER.is_dir()), reason="CMDP_EXTERNAL_MODELS names no folder"
)

DRAQLA = {
    "cliff": 37,
    "inventory1": 10,
    "inventory2": 20,
    "machine": 1,
    "population": 44,
    "riverswim": 9,
    "ruin": 5,
}
STARTS = {f"draqla_{name}": start for name, start in DRAQLA.items()}
STARTS |= {"craam_machine_replacement": 0, "craam_riverswim": 0, "mdpsjl_riverswim": 0}

SUITE = FOLDER / "suite"
QUERIES = json.loads((SUITE / "queries.json").read_text()) if FOLDER.name and SUITE.is_dir() else []


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query["file"])
def test_a_published_query_gives_its_published_answer(query):
    model = cmdp_lp.load(SUITE / query["file"], options=query["constants"], property=query["property"])
    result = cmdp_lp.solve(model)
    if isinstance(query["answer"], bool):
        assert result.status == ("optimal" if query["answer"] else "infeasible")
    else:
        assert result.value == pytest.approx(query["answer"], rel=1e-6)


def test_half_a_million_states_load_without_an_option():
    constants = {"delay": 36, "deadline": 800}
    model = cmdp_lp.load(SUITE / "qvbs/firewire_dl.prism", options=constants, property="Pmin=? [F s=9]")
    assert len(model.states) == 530_965


@needs_storm
def test_power_management_matches_storms_own_test_suite():
    model = cmdp_lp.load(FOLDER / "dpm100.drn", horizon=100, minimize="power", constraints=["queue<=70"])
    assert cmdp_lp.solve(model).value == pytest.approx(121.6128842094743, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "limit", "value", "price"),
    [
        ("draqla_machine", "action[2]<=1", -6.073384113, 16.1711348),
        ("draqla_population", "action[2,3,4,5]<=2", -13467.339022, 403.186735),
    ],
)
def test_tables_with_a_limit_on_actions(name, limit, value, price):
    model = cmdp_lp.load(FOLDER / f"{name}.csv", discount=0.9, start=STARTS[name], constraints=[limit])
    optimum = cmdp_lp.solve(model)
    assert (optimum.value, *optimum.multipliers) == pytest.approx((value, price), rel=1e-8)


@pytest.mark.parametrize("name", STARTS)
def test_each_table_agrees_with_value_iteration_on_its_rows(name):
    with open(FOLDER / f"{name}.csv", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row.get("idoutcome", "7") == "7"]
    state, action, target = (np.array([int(row[key]) for row in rows]) for key in list(rows[0])[:3])
    chance, reward = (np.array([float(row[key]) for row in rows]) for key in ("probability", "reward"))
    values, width = np.zeros(max(state.max(), target.max()) + 1), action.max() + 1
    mass = np.bincount(state * width + action, chance, len(values) * width)
    for _ in range(300):
        worth = np.bincount(state * width + action, chance * (reward + 0.9 * values[target]), len(mass))
        best = np.where(mass > 0, worth / np.maximum(mass, 0.5), -np.inf).reshape(-1, width).max(axis=1)
        values = np.where(np.isfinite(best), best, 0)
    options = {"outcome": 7} if "idoutcome" in rows[0] else {}
    model = cmdp_lp.load(FOLDER / f"{name}.csv", discount=0.9, start=STARTS[name], options=options)
    assert cmdp_lp.solve(model).value == pytest.approx(values[STARTS[name]], rel=1e-9)


def test_a_file_of_many_outcomes_is_refused():
    assert "100 models in one file" in refusal(FOLDER / "mdpsjl_riverswim.csv", discount=0.9, start=0)


def icu_sepsis(limit):
    """A stay's steps are those before 713 (death) or 714 (survival), which both lead to the terminal 715."""
    with np.load(FOLDER / "icu_sepsis_admissible.npz") as file:
        listed = sparse.csr_array((file["P_data"], file["P_indices"], file["P_indptr"])).tocoo()
        pairs, reward, start = file["state"] * 25 + file["action"], file["reward"], file["d_0"]
    P = sparse.coo_array((listed.data, (pairs[listed.row], listed.col)), shape=(716 * 25, 716))
    r, available = (np.bincount(pairs, weights, 716 * 25).reshape(716, 25) for weights in (reward, None))
    steps = np.ones((716, 25)) * (np.arange(716) < 713)[:, None]
    c, b = (-steps, [-limit]) if limit else (None, None)
    return cmdp_lp.CMDP.from_arrays(P, r, c, b, start, 1, available=available)


@pytest.mark.parametrize(("limit", "value"), [(None, 0.8751416996), (9.22, 0.8689123731)])
def test_icu_sepsis_with_discount_one(limit, value):
    assert cmdp_lp.solve(icu_sepsis(limit)).value == pytest.approx(value, abs=1e-9)
