"""Models from arrays and from .npz files."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from formats.samples import refusal
from scipy import sparse

import cmdp_lp
from cmdp_lp import CMDP, InputError


def random_arrays(states=4, actions=3):
    rng = np.random.default_rng(0)
    r, c = rng.random((2, states, actions))
    P, rho = rng.dirichlet(np.ones(states), (states, actions)), np.full(states, 1 / states)
    return {"P": P, "r": r, "c": c, "b": [c.mean() * 10], "rho": rho, "gamma": 0.9}


def value(**arrays):
    return cmdp_lp.solve(CMDP.from_arrays(**arrays)).value


@pytest.mark.parametrize(
    ("row", "correction"),
    [(np.full(10, 0.1), None), (np.full(3, 1 / 3, np.float32), "3e-08"), (np.full(3, 0.333333), "1e-06")],
)
def test_rounded_rows_are_renormalised_and_reported(row, correction):
    size = len(row)
    model = CMDP.from_arrays(np.tile(row, (size, 1, 1)), np.ones((size, 1)), None, None, row, 0.999)
    assert cmdp_lp.solve(model).value == pytest.approx(1000, rel=1e-10)
    assert f"largest correction was {correction}" in model.notes[0] if correction else model.notes == ()


@pytest.mark.parametrize(
    ("name", "index", "found", "message"),
    [
        ("P", (2, 1), [0.9, 0.9, 0, 0], "State 2, action 1: probabilities sum to 1.8"),
        ("P", (2, 1), [1.5, -0.5, 0, 0], "State 2, action 1: found the probability -0.5"),
        ("P", (2, 1, 0), np.nan, "State 2, action 1: found the probability nan"),
        ("P", (2, 1, 0), np.inf, "State 2, action 1: probabilities sum to inf"),
        ("r", (3, 0), np.nan, "State 3, action 0: signal 'reward' is nan"),
        ("c", (1, 2), np.inf, "State 1, action 2: signal 'c1' is inf"),
        ("rho", 1, np.nan, "Initial state 1: found the probability nan"),
        ("b", 0, np.nan, "b[0]: nan"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(name, index, found, message):
    arrays = random_arrays()
    arrays[name][index] = found
    with pytest.raises(InputError, match=re.escape(message)):
        CMDP.from_arrays(**arrays)


@pytest.mark.parametrize("gamma", [np.nan, -0.1, 1.5, "high", [0.9, 0.9], None])
def test_a_bad_discount_is_refused(gamma):
    with pytest.raises(InputError, match=r"gamma|discount"):
        CMDP.from_arrays(**random_arrays() | {"gamma": gamma})


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array, sparse.coo_array, sparse.csc_matrix])
def test_sparse_and_dense_give_the_same_answer(kind):
    arrays = random_arrays()
    assert value(**arrays | {"P": kind(arrays["P"].reshape(12, 4))}) == value(**arrays)


def test_the_model_does_not_share_the_callers_arrays():
    arrays = random_arrays()
    arrays["P"] = sparse.csr_array(arrays["P"].reshape(12, 4))
    expected, model = value(**arrays), CMDP.from_arrays(**arrays)
    arrays["P"].data[:] = arrays["r"][:] = arrays["rho"][:] = 0
    assert cmdp_lp.solve(model).value == expected


def test_a_ring_takes_memory_in_proportion_to_its_transitions():
    size = 100_000
    ring = sparse.csr_array((np.ones(size), (np.arange(size), (np.arange(size) + 1) % size)))
    tracemalloc.start()
    model = CMDP.from_arrays(ring, np.ones((size, 1)), None, None, np.full(size, 1 / size), 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * size
    assert len(model.states) == size


def test_the_other_order_of_axes_is_suggested_and_named():
    arrays = random_arrays()
    swapped = arrays | {"P": arrays["P"].swapaxes(0, 1)}
    with pytest.raises(InputError, match="pymdptoolbox, pass axes='ASS'"):
        CMDP.from_arrays(**swapped)
    assert value(**swapped, axes="ASS") == value(**arrays)


def test_square_axes_are_never_guessed():
    arrays = random_arrays(3, 3)
    swapped = arrays | {"P": arrays["P"].swapaxes(0, 1)}
    assert np.array_equal(CMDP.from_arrays(**swapped).to_arrays()[0], swapped["P"])
    assert value(**swapped, axes="ASS") == value(**arrays)
    with pytest.raises(InputError, match="next state must come last"):
        CMDP.from_arrays(**arrays | {"P": arrays["P"].swapaxes(1, 2)})


def test_an_action_that_is_not_available_does_not_exist():
    P = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 1]]])
    given = P, [[-1, 0], [0, 0]], None, None, [1, 0], 0.5
    assert cmdp_lp.solve(CMDP.from_arrays(*given, available=P.any(axis=2))).value == pytest.approx(-2)
    with pytest.raises(InputError, match=r"State 0, action 1: .*`available`"):
        CMDP.from_arrays(*given)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_means_what_its_arrays_do(tmp_path, save):
    arrays = random_arrays()
    rows = sparse.csr_array(arrays["P"].reshape(12, 4))
    rest = {key: array for key, array in arrays.items() if key != "P"}
    save(tmp_path / "dense.npz", **arrays)
    save(tmp_path / "sparse.npz", P_data=rows.data, P_indices=rows.indices, P_indptr=rows.indptr, **rest)
    for name in ("dense.npz", "sparse.npz"):
        model = cmdp_lp.load(tmp_path / name)
        assert model.signals == ("reward", "c1")
        assert cmdp_lp.solve(model).value == value(**arrays)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rho": None}, "'rho' is missing"),
        ({"gamma": None}, "no discount"),
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"b": [1, 2]}, "a limit per constraint"),
        ({"r": np.ones((4, 3), complex)}, "real numbers"),
        ({"format": "cmdp-npz/9"}, "this version reads 'cmdp-npz/1'"),
        (
            {"P": None, "P_data": np.ones(12), "P_indices": np.full(12, 4), "P_indptr": np.arange(13)},
            "from 0 to 3",
        ),
        ({"P_data": np.ones(12), "P_indices": np.zeros(12, int), "P_indptr": np.arange(13)}, "not both"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, change, cause):
    np.savez(
        tmp_path / "m.npz", **{key: item for key, item in (random_arrays() | change).items() if item is not None}
    )
    assert cause in refusal(tmp_path / "m.npz")


def as_a_toolbox_has_it():
    arrays = random_arrays()
    by_action = arrays["P"].swapaxes(0, 1)
    noise = np.random.default_rng(1).normal(size=by_action.shape)
    noise -= (noise * by_action).sum(axis=2, keepdims=True)  # so that its expectation is 0
    r, c = (arrays[name].T[:, :, None] + noise for name in "rc")
    matrices = [sparse.csr_matrix(matrix) for matrix in by_action]
    boxed = np.empty(3, object)
    boxed[:] = matrices
    return {
        "a sparse P per action": {"P": matrices, "axes": "ASS"},
        "an array of sparse matrices": {"P": boxed, "axes": "ASS"},
        "sparse signals": {"r": sparse.csr_array(arrays["r"]), "c": [sparse.csr_array(arrays["c"])]},
        "by transition": {"P": by_action, "r": r, "c": c, "axes": "ASS"},
        "sparse by transition": {"P": matrices, "r": list(map(sparse.csr_array, r)), "c": [c], "axes": "ASS"},
        "by transition, in our order": {"r": r.swapaxes(0, 1)},
        "matlab": {"P": by_action.transpose(1, 2, 0), "r": r.transpose(1, 2, 0), "axes": "SSA"},
    }


@pytest.mark.parametrize("shape", as_a_toolbox_has_it())
def test_a_toolboxs_shapes_give_the_same_model(shape):
    found = CMDP.from_arrays(**random_arrays() | as_a_toolbox_has_it()[shape]).to_arrays()
    for array, expected in zip(found, CMDP.from_arrays(**random_arrays()).to_arrays()):
        np.testing.assert_allclose(array, expected, rtol=1e-12)


def test_a_reward_by_state_and_a_reward_that_bars_an_action():
    hold_or_swap = np.array([np.eye(2), 1 - np.eye(2)])
    given = {"P": hold_or_swap, "c": None, "b": None, "rho": [1, 0], "gamma": 0.5, "axes": "ASS"}
    assert value(**given, r=[1, 3]) == pytest.approx(4)
    barred = CMDP.from_arrays(**given, r=[[1, -np.inf], [3, 0]])
    assert cmdp_lp.solve(barred).value == pytest.approx(2)
    assert "does not exist" in barred.notes[0]


def test_square_axes_that_fit_both_ways_get_a_note(tmp_path):
    square = Path(__file__).parents[1] / "data" / "files" / "square.npz"
    assert "axes='ASS'" in cmdp_lp.load(square).notes[0]
    assert "axes='ASS'" in CMDP.from_arrays(**random_arrays(3, 3)).notes[0]
    np.savez(tmp_path / "stated.npz", **np.load(square), axes="ASS")
    stated = cmdp_lp.load(tmp_path / "stated.npz")
    assert cmdp_lp.solve(stated).value == pytest.approx(3)
    cmdp_lp.save(stated, tmp_path / "saved.npz")
    assert stated.notes == cmdp_lp.load(tmp_path / "saved.npz").notes == ()


def test_the_callers_arrays_are_neither_kept_nor_changed():
    P, r, c = np.full((3, 1, 3), 0.333), np.ones((3, 1)), np.ones((1, 3, 1))
    model = CMDP.from_arrays(P, r, c, [1], [1, 0, 0], 0.5)
    assert (P == 0.333).all()
    P[:], r[:], c[:] = 0, 0, 0
    assert cmdp_lp.evaluate(model, np.ones((3, 1))).margins == pytest.approx([1])


def test_limits_can_be_moved_by_number():
    model = CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], [[0, 1]], [1], [1], 0.5)
    assert cmdp_lp.solve(model.with_limits([0.5])).value == pytest.approx(1.5)
    with pytest.raises(InputError, match="has 1 limit; found 2"):
        model.with_limits([1, 2])
