"""Time limits, progress and Ctrl-C."""

import _thread
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

import cmdp_lp
from cmdp_lp import UndecidedError


def stopped_bounds(monkeypatch, model, method):
    """The bounds after each look at the clock, which is made to tick once a look."""
    bounds = []
    for ticks in itertools.count(1):
        monkeypatch.setattr("time.monotonic", itertools.count().__next__)
        try:
            cmdp_lp.solve(model, method, time_limit=ticks**1.5)
        except UndecidedError as error:
            assert "time limit" in str(error)
            bounds.append((error.lower, error.upper))
        else:
            return bounds


@pytest.mark.parametrize("sense", ["maximize", "minimize"])
@pytest.mark.parametrize(("example", "method"), [("garnet,states=400", "auto"), ("slippery", "decomposition")])
def test_a_time_limit_gives_true_bounds_that_close(monkeypatch, example, method, sense):
    model = cmdp_lp.load(f"example:{example}", **{sense: "reward"})
    value, bounds = cmdp_lp.solve(model).value, stopped_bounds(monkeypatch, model, method)
    assert all(lower <= value <= upper for lower, upper in bounds)
    widths = [upper - lower for lower, upper in bounds]
    assert widths[0] > 0.1 * value and widths[-1] < 1e-6 * value


@pytest.mark.parametrize("options", [{}, {"method": "lp"}, {"method": "cvxpy"}, {"exact": True}])
def test_every_method_heeds_the_limit(options):
    with pytest.raises(UndecidedError, match="time limit"):
        cmdp_lp.solve(cmdp_lp.load("example:garnet,states=60"), time_limit=1e-9, **options)


def test_what_is_read_later_is_not_held_to_the_limit(monkeypatch):
    found = cmdp_lp.solve(cmdp_lp.load("example:tradeoff,constraints=2"), time_limit=1000)
    monkeypatch.setattr("time.monotonic", lambda: 1e18)
    assert found.multiplier_ranges[0][1] > 0


@pytest.mark.parametrize("method", ["auto", "decomposition"])
def test_progress_shows_the_gap_closing(method):
    heard = []
    cmdp_lp.solve(cmdp_lp.load("example:garnet,states=400"), method, progress=heard.append)
    fractions = [step.fraction for step in heard if step.task == "optimum"]
    assert 0 <= fractions[0] < 0.3 and 0.9 < fractions[-1] <= 1 and "gap" in heard[-1].detail


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("options", [{}, {"method": "decomposition"}, {"exact": True}])
def test_ctrl_c_is_not_swallowed(options, interruptible):
    with pytest.raises(KeyboardInterrupt):
        cmdp_lp.solve(
            cmdp_lp.load("example:garnet,states=150"), progress=lambda _: _thread.interrupt_main(), **options
        )


def test_ctrl_c_stops_highs(interruptible):
    model, timer = cmdp_lp.load("example:slippery,size=100"), threading.Timer(0.5, _thread.interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            cmdp_lp.solve(model, "lp", progress=lambda _: timer.start())
    finally:
        timer.cancel()


def test_two_threads_can_run_highs_at_once():
    model = cmdp_lp.load("example:garnet,states=150,successors=50")  # enough for HiGHS's interior-point method
    both = threading.Barrier(2)

    def solve(_):
        both.wait(30)
        return cmdp_lp.solve(model, "lp")

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(solve, range(2)))
    assert [(each.method, each.value) for each in found] == [("lp", approx(cmdp_lp.solve(model).value))] * 2


def test_each_long_phase_reports_under_its_own_name(monkeypatch):
    model, heard = cmdp_lp.load("example:slippery,size=24"), []
    monkeypatch.setattr("time.monotonic", itertools.count().__next__)  # so that every phase is long
    assert cmdp_lp.solve(model, progress=heard.append).slater.value > 0
    assert {"optimum", "certificate", "Slater constant"} <= {step.task for step in heard}
    assert {"factorising", "improving a policy"} <= {step.detail for step in heard}
    assert all(step.fraction is None or 0 <= step.fraction <= 1 for step in heard)
