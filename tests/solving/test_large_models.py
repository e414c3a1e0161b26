"""Models past the reach of dense and exact arithmetic."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from shapes import GRAPHS, TWISTS, shaped_model
from structured import by_linprog

import cmdp_lp

SIZE = 512


@pytest.mark.parametrize("graph", GRAPHS)
def test_every_shape_agrees_with_a_plain_lp(graph):
    model = shaped_model(np.random.default_rng(0), graph, SIZE)
    found, plain = cmdp_lp.solve(model), by_linprog(model, "highs-ipm")
    assert found.method in ("iteration", "decomposition")
    assert (found.value, *found.multipliers) == approx((-plain.fun, *-plain.ineqlin.marginals), rel=1e-6)
    assert len(found.mixture) <= 3
    assert cmdp_lp.evaluate(model, found.mixture).value == approx(found.value, rel=1e-9)


@pytest.mark.parametrize("twist", TWISTS)
@pytest.mark.parametrize("graph", ["scattered", "square"])
def test_every_twist_is_proved_and_the_two_large_methods_agree(graph, twist):
    model = shaped_model(np.random.default_rng(0), graph, SIZE, twist)
    found, other = cmdp_lp.solve(model), cmdp_lp.solve(model, "decomposition")
    assert found.status == other.status == ("infeasible" if twist == "beyond" else "optimal")
    assert found.slater.value == approx(other.slater.value, rel=1e-7)
    if found.status == "optimal":
        assert found.certificate.feasibility_proved
        assert found.value == approx(other.value, rel=2e-9)
        assert found.multipliers == approx(other.multipliers, rel=1e-5)
        assert np.array(found.multiplier_ranges)[:, 0] == approx(found.multipliers, rel=1e-5)


@pytest.mark.parametrize("options", ["states=200", "states=2000", "states=400,constraints=12,discount=0.999"])
def test_random_models_take_a_handful_of_steps(monkeypatch, options):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)  # so that no report is made for time alone
    heard = []
    found = cmdp_lp.solve(cmdp_lp.load(f"example:garnet,{options}"), progress=heard.append)
    assert found.method == "iteration" and len(heard) <= 12
    assert found.certificate.violation < 0 < found.slater.value
    assert {progress.task for progress in heard} >= {"optimum", "Slater constant"} and len(heard) <= 24


def test_a_long_ring_needs_memory_in_proportion():
    cmdp_lp.solve(shaped_model(np.random.default_rng(0), "ring", SIZE))  # compiles outside the measurement
    model = shaped_model(np.random.default_rng(0), "ring", 10_000, d=1)
    transitions = 10_000 * 3 * 3
    tracemalloc.start()
    found = cmdp_lp.solve(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.status == "optimal" and peak < 400 * transitions


@pytest.mark.parametrize("size", [2, 80], ids=["dense", "banded"])
def test_lapack_keeps_the_digits_of_a_rare_exit(size):
    """Each state but the last moves on once in 10¹² steps, and 1 − 10⁻¹² has only four digits of that."""
    kernel = (1 - 1e-12) * np.identity(size) + 1e-12 * np.eye(size, k=1)
    kernel[-1, -1] = 1.0
    steps = (np.arange(size) < size - 1)[:, None] * 1.0
    model = cmdp_lp.CMDP.from_arrays(kernel[:, None], steps, None, None, np.eye(size)[0], 1)
    assert cmdp_lp.solve(model).value == approx((size - 1) * 1e12, rel=1e-9)
