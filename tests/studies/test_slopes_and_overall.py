"""Measured rates and the summary across models, on learners whose errors are known."""

import io

import numpy as np
import pytest
from models import bandit
from scipy import stats

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import InputError

MODEL = bandit([1, 0], [[0, 1]], [0.5])


def falling(power, sign=1, **declared):
    """Its t-th iterate has the gap sign · 0.4 t^power, and the opposite violation."""

    @primal_dual.learner(**declared)
    def fall(simulator, rng):
        for t in range(1, 10**6):
            share = 0.5 - sign * 0.4 * t**power
            yield np.broadcast_to([share, 1 - share], simulator.task.shape), None

    return fall


def slopes(learner, model=MODEL, iterations=200):
    return verify.compare(model, [learner], iterations=iterations, seeds=2).tables["slopes"].set_index("measure")


@pytest.mark.parametrize("power", [-0.25, -0.5, -1, 0])
@pytest.mark.parametrize(("sign", "positive", "negative"), [(1, "gap", "violation"), (-1, "violation", "gap")])
def test_a_known_power_is_found(power, sign, positive, negative):
    table = slopes(falling(power, sign, output="last", rates={positive: -0.5}))
    row = table.loc[positive]
    assert [row.slope, row.interval_low, row.interval_high] == pytest.approx([power] * 3, abs=1e-6)
    assert row.stated == -0.5
    assert np.isnan(table.slope[negative]) and table.remark[negative] == "reaches 0"


def test_regret_grows_as_the_sum_of_the_gaps():
    model = bandit([1, 0], [[0, 1]], [0.5]).with_problem(horizon=1, discount=1)
    table = slopes(falling(-0.2, access="online", rates={"regret": 0.8}), model, 1000)
    assert table.slope[["gap", "regret", "strong regret"]].tolist() == pytest.approx([-0.2, 0.8, 0.8], abs=0.01)
    assert table.stated[["gap", "regret"]].tolist() == [-0.2, 0.8]


def test_a_study_fits_across_budgets(inline):
    text = 'models = ["example:tradeoff"]\nalgorithms = ["gm-crl"]\nseeds = 3\ngrid = {N = [1e4, 1e5, 1e6, 1e7]}'
    row = inline(text).tables["slopes"].set_index("measure").loc["violation"]
    assert (row.against, row.stated) == ("N", -0.5) and row.slope == pytest.approx(-0.5, abs=0.1)


def test_overall_is_the_stratified_bootstrap_of_errors_in_each_models_own_scale():
    def noisy(simulator, rng):
        share = 0.5 - 0.4 * rng.random() ** (3 if simulator.task.payoffs.max() > 1 else 1)
        yield np.array([[share, 1 - share]]), None

    models = {"small": MODEL, "large": bandit([1000, 0], [[0, 1]], [0.5])}
    tables = verify.compare(models, [noisy], iterations=1, seeds=20).tables
    (row,) = tables["overall"].to_dict("records")
    strata = tables["runs"].gap.to_numpy().reshape(2, 20) / [[1], [1000]]

    def iqm(*strata, axis=-1):
        return stats.trim_mean(np.concatenate(strata, axis), 0.25, axis)

    expected = stats.bootstrap(tuple(strata), iqm, method="percentile", random_state=1).confidence_interval
    assert [row["iqm"], row["mean"]] == pytest.approx([iqm(*strata), strata.mean()])
    assert [row["iqm interval_low"], row["iqm interval_high"]] == pytest.approx(list(expected), abs=0.006)
    assert (row["models"], row["runs"], row["met"]) == (2, 40, (tables["runs"].gap <= 0.1).sum())


def test_errors_are_drawn_on_a_logarithmic_axis_with_a_floor():
    gap, violation = verify.compare(MODEL, [falling(-1)], iterations=50, seeds=1).figures["curves"].axes
    assert gap.get_yscale() == violation.get_yscale() == "log" and "log" in gap.get_ylabel()
    assert violation.get_yticklabels()[0].get_text().startswith("≤")
    assert set(violation.lines[-1].get_ydata()) == {violation.get_yticks()[0]}


@pytest.mark.parametrize("width", [40, 60, 80])
def test_names_for_print_stay_whole_in_a_terminal(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    names = {"npg-pd": "Natural policy gradient, primal-dual", "rover": "A rover"}
    variant = "pid-lagrangian[kp=0.25,ki=0.125]"
    result = verify.compare(cmdp_lp.load("example:rover"), ["npg-pd", variant], iterations=3, names=names, seeds=2)
    result.show(stream := io.StringIO())
    lines = stream.getvalue().splitlines()
    for start, name in (("Natural", names["npg-pd"]), ("pid-", variant)):
        rows = [line for line in lines[:-3] if line.startswith(start)]
        assert len(rows) >= 4 and all(name in line for line in rows)
    assert set(result.tables["runs"].model) == {"A rover"} and names["npg-pd"] in result.latex()


@pytest.mark.parametrize(
    ("names", "message"),
    [({"crp": "A"}, "Did you mean 'crpo'"), ({"crpo": "npg-pd"}, "npg-pd"), ({"crpo": ""}, "text")],
)
def test_bad_names(names, message):
    with pytest.raises(InputError, match=message):
        verify.compare(MODEL, ["crpo", "npg-pd"], names=names)
