"""Writing and then reading loses nothing, and a write that fails leaves the old file."""

import os
import tempfile
import unicodedata
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from formats.samples import HOME, meaning, put
from hypothesis import given, settings
from hypothesis import strategies as st

import cmdp_lp

TEXTS = st.text(max_size=4).map(lambda text: unicodedata.normalize("NFC", text))
NAMES = st.lists(st.integers(-3, 12) | TEXTS, min_size=1, max_size=4, unique_by=str)
NUMBERS = st.floats(-1e9, 1e9) | st.fractions(-9, 9, max_denominator=30).map(str)


def loaded(document):
    with tempfile.TemporaryDirectory() as folder:
        return cmdp_lp.load(put(Path(folder), "model.json", document))


@st.composite
def chances(draw, over):
    weights = draw(st.dictionaries(st.sampled_from(over), st.integers(1, 9), min_size=1))
    return {key: str(Fraction(weight, sum(weights.values()))) for key, weight in weights.items()}


@st.composite
def models(draw, most_steps):
    states, actions = draw(NAMES), draw(NAMES)
    signals = draw(st.lists(TEXTS, min_size=1, max_size=3, unique=True))
    steps = []
    for _ in range(draw(st.integers(1, most_steps))):
        pairs = draw(
            st.lists(st.tuples(*map(st.sampled_from, (states, actions))), min_size=1, max_size=6, unique=True)
        )
        moves = [[*pair, *move] for pair in pairs for move in draw(chances(states)).items()]
        steps.append({"transitions": moves, "signals": {x: [[*p, draw(NUMBERS)] for p in pairs] for x in signals}})
    used = st.sampled_from([*signals, "enter[ends]", "state[ends]"])
    bound = st.builds(
        lambda signal, side, limit: {"signal": signal, side: limit},
        used,
        st.sampled_from(["at_least", "at_most"]),
        NUMBERS,
    )
    document = {
        "name": draw(TEXTS),
        "state_order": states,
        "action_order": actions,
        "labels": {"ends": states[-1:]},
        "discount": draw(st.sampled_from([0, 0.9, "1/3"])),
        "initial": draw(chances(list(map(str, states)))),
        "objective": {draw(st.sampled_from(["maximize", "minimize"])): draw(used)},
        "constraints": draw(st.lists(bound, max_size=3)),
    }
    timing = {"steps": steps} if len(steps) > 1 else steps[0] | {"horizon": draw(st.sampled_from([None, 1, 3]))}
    return loaded(document | timing)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


def again(model, path):
    cmdp_lp.save(model, path)
    copy = cmdp_lp.load(path)
    assert (list(copy.states), list(copy.actions)) == (list(model.states), list(model.actions))
    assert (copy.name, copy.horizon, copy.objective) == (model.name, model.horizon, model.objective)
    assert copy.dynamics.labels.keys() == model.dynamics.labels.keys()
    assert copy.posed.decisions.same_as(model.posed.decisions)
    assert np.array_equal(copy.posed.decisions.added, model.posed.decisions.added)
    for stage, original in zip(copy.posed.steps, model.posed.steps, strict=True):
        np.testing.assert_allclose(copy.posed.payoffs(stage), model.posed.payoffs(original), rtol=1e-14, atol=0)
    return copy


@pytest.mark.parametrize(("suffix", "most_steps"), [(".json", 3), (".npz", 1)])
@settings(max_examples=40)
@given(st.data())
def test_every_number_is_kept_exactly(folder, suffix, most_steps, data):
    model = data.draw(models(most_steps))
    copy = again(model, folder / f"model{suffix}")
    assert meaning(copy) == meaning(model)
    assert (copy.exact_discount, copy.constraints) == (model.exact_discount, model.constraints)
    assert copy.start.fractions() == model.start.fractions()


@settings(max_examples=40)
@given(models(most_steps=2), st.integers(1, 3), st.integers(0, 99))
def test_a_mixture_is_read_as_it_was_written(folder, model, components, seed):
    rng, decisions = np.random.default_rng(seed), model.posed.decisions
    tables = [decisions.spread(rng.random(len(decisions.action))) for _ in range(components)]
    parts = [table / table.sum(axis=-1, keepdims=True) for table in tables]
    mixture = cmdp_lp.evaluate(model, list(zip(rng.dirichlet(np.ones(components)), parts))).policy.as_mixture()
    mixture.save(folder / "policy.json")
    copy = cmdp_lp.load_policy(model, folder / "policy.json")
    assert len(copy) == components
    np.testing.assert_allclose(copy.weights, mixture.weights, rtol=1e-14)
    np.testing.assert_allclose(copy.by_row, mixture.by_row, rtol=1e-14)


def test_a_large_model_is_written_sparse(tmp_path):
    model = cmdp_lp.load("example:slippery,size=25,constraints=1")
    copy = again(model, tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        assert "P" not in arrays
    assert (copy.posed.steps[0].kernel != model.posed.steps[0].kernel).nnz == 0


def test_a_large_model_without_constraints_is_read_again(tmp_path):
    model = cmdp_lp.load("example:slippery,size=80,constraints=1")
    assert again(model.with_problem(drop=[model.constraints[0].signal]), tmp_path / "model.npz").constraints == ()


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    path = put(tmp_path, "model.json", "old")
    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cmdp_lp.save(loaded(HOME), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["model.json"])


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, name):
    def full(_):
        raise OSError(28, "No space left on device")

    path = put(tmp_path, name, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(cmdp_lp.InputError, match="cannot write it: No space"):
        cmdp_lp.save(loaded(HOME), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", [name])
