"""Tuning, on a bandit whose gap is 0.5 − share and whose violation is share − 0.5."""

import math
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
from models import bandit

import cmdp_lp
import primal_dual
import verify
from cmdp_lp import InputError
from primal_dual.registry import all_learners

MODEL = bandit([1, 0], [[0, 1]], [0.5])
STUDY = """
models = ["example:queue"]
algorithms = ["npg-pd", "opg-pd"]
seeds = 2
grid = {known_model = true, T = 20}
"""


def aiming(best, seen=None, breaks_above=math.inf, ranges=None):
    """A learner whose gap is 0.04 for each decade between its step and the best."""

    @primal_dual.learner(ranges=ranges or {"step": (1e-3, 10)})
    def aim(simulator, rng, *, step=0.01):
        if seen is not None:
            seen[simulator.settings.seed].add(step)
        share = 0.5 - 0.04 * abs(math.log10(step / best))
        while True:
            yield np.array([[share, 1 - share]]) * (np.nan if step > breaks_above else 1), None

    return aim


def race(*learners, **options):
    return verify.compare(MODEL, learners, **{"iterations": 3, "seeds": 2} | options)


def test_the_best_of_n_trials_on_other_seeds_is_reported():
    seen = defaultdict(set)
    result = race(aiming(0.3, seen), tune=16, seed=10**9 - 1)
    (row,) = result.tables["tuning"].itertuples()
    tried = [steps for seed, steps in seen.items() if seed not in result.seeds]
    assert [len(steps) for steps in tried] == [16, 16] and row.trials == 16
    assert [seen[seed] for seed in result.seeds] == [{row.chosen}] * 2
    assert row.chosen == min(tried[0], key=lambda step: abs(math.log(step / 0.3)))
    assert 0.15 < row.chosen < 0.6 and not row.edge and not result.notes
    assert result.tables["runs"].gap.tolist() == pytest.approx([row.error] * 2)
    assert row.untuned == pytest.approx(0.04 * math.log10(30))


@pytest.mark.parametrize("trials", [4, 7, 20])
@pytest.mark.parametrize(("best", "edge"), [(1e3, "high"), (1e-5, "low")])
def test_a_choice_at_the_edge_is_warned_of(best, edge, trials):
    result = race(aiming(best), tune=trials)
    assert result.tables["tuning"].edge.tolist() == [edge]
    assert "edge" in result.notes[0] and f"step ({edge})" in result.notes[0]


def test_a_default_outside_the_range_is_not_tried():
    assert race(aiming(0.01, ranges={"step": (1, 10.0)}), tune=5).tables["tuning"].chosen.tolist() == [1]


def test_a_trial_that_diverges_is_counted_and_never_chosen():
    result = race(aiming(5, breaks_above=0.1), tune=12)
    (row,) = result.tables["tuning"].itertuples()
    assert 0.02 < row.chosen <= 0.1 and 4 <= row.failed <= 7 and result.outcome == "yes"


@pytest.mark.parametrize("tune", [0, 3])
def test_a_learner_that_fails_stays_in_every_table(tune):
    def crash(simulator, rng, *, T=1):
        yield np.array([[0.5, 0.5]]), None
        raise ZeroDivisionError("oops")

    def flaky(simulator, rng):
        while True:
            yield np.array([[0.5, 0.5]]), np.inf if simulator.settings.seed else 1.0

    result = race(aiming(1), crash, flaky, tune=tune)
    tables = result.tables
    assert tables["returned"].failed.tolist() == tables["overall"].failed.tolist() == [0, 2, 1]
    assert tables["overall"]["mean"][1:].tolist() == pytest.approx([1, 0.5])
    assert "ZeroDivisionError: oops" in tables["failures"].error[0]
    assert r"crash & failed & failed \\" in result.latex()
    assert result.outcome == "no" and "least for aim" in repr(result)
    assert len(race(crash).tables["runs"].error.dropna()) == 2


def test_what_the_user_fixes_is_not_tuned():
    learners = ["npg-pd[eta1=1]", "crpo", partial(aiming(1), step=2)]
    table = race(*learners, tune=2, known_model=True, parameters={"tolerance": 0}).tables["tuning"]
    assert table.parameter.dropna().tolist() == ["eta2", "step"] and table.trials.tolist() == [2, 2, 0]


def test_counts_stay_whole_and_a_range_through_zero_is_linear():
    seen = []

    @primal_dual.learner(ranges={"width": (1, 100), "offset": (-1, 1)})
    def spy(simulator, rng, *, width=4, offset=0.0):
        seen.append((width, offset))
        yield np.array([[0.5, 0.5]]), None

    race(spy, tune=33)
    widths, offsets = zip(*set(seen))
    assert all(type(width) is int and 1 <= width <= 100 for width in widths) and 6 < np.median(widths) < 15
    assert np.histogram(offsets, 4, (-1, 1))[0].min() >= 7


def test_the_strict_setting_prefers_a_policy_that_meets_its_limit():
    @primal_dual.learner(ranges={"share": (0.4, 0.6)})
    def steady(simulator, rng, *, share=0.501):
        yield np.array([[share, 1 - share]]), None

    violations = [race(steady, tune=8, setting=each).tables["runs"].violation[0] for each in ("relaxed", "strict")]
    assert violations[0] > 0 > violations[1]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"ranges": {"stpe": (1, 2)}}, "Did you mean 'step'"),
        ({"ranges": {"T": (1, 20)}}, "can be tuned"),
        ({"ranges": {"step": (2, 1)}}, "lower one first"),
        ({"ranges": {"step": (0, math.inf)}}, "finite"),
        ({"ranges": {"step": 3}}, "two finite numbers"),
        ({"ranges": [(1, 2)]}, "dict"),
        ({"rates": {"gaps": -0.5}}, "Did you mean 'gap'"),
        ({"rates": {"gap": "fast"}}, "power"),
    ],
)
def test_bad_declarations(declared, message):
    with pytest.raises(InputError, match=message):
        primal_dual.learner(**declared)(lambda simulator, rng, *, step=1.0: iter(()))


@pytest.mark.parametrize("name", all_learners())
def test_each_of_our_learners_takes_its_ranges(name):
    model = cmdp_lp.load("example:stock" if all_learners()[name].criterion == "horizon" else "example:queue")
    table = verify.compare(model, [name], iterations=4, seeds=1, tune=3, known_model=True).tables["tuning"]
    assert (table.trials == 3).all() and not table.failed.any() and (table.error <= table.untuned).all()


def test_a_study_tunes_as_compare_does_and_keeps_its_trials(inline):
    def study(trials):
        heard = []
        tables = inline(f"{STUDY}tune = {trials}", progress=heard.append).tables
        return tables, sum(each.task == "tuning" for each in heard)

    tables, trial_runs = study(4)
    assert trial_runs == 2 * 4 * 2
    asked = {"iterations": 20, "seeds": 2, "known_model": True, "tune": 4}
    compared = verify.compare(cmdp_lp.load("example:queue"), ["npg-pd", "opg-pd"], **asked).tables
    assert tables["tuning"].chosen.tolist() == compared["tuning"].chosen.tolist()
    assert tables["runs"].gap.tolist() == pytest.approx(compared["runs"].gap.tolist())
    again, trial_runs = study(4)
    assert again["tuning"].equals(tables["tuning"]) and trial_runs == 0
    assert study(5)[1] == 2 * 2
