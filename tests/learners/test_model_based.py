from collections import Counter

import numpy as np
import pytest
from models import bandit, random_model
from plain_loop import algorithm_1

import cmdp_lp
import verify
from primal_dual import learn

TWISTS = [None, "unreachable", "ties", "duplicate", "missing", "slack"]


def ends(intervals):
    return np.array([(each.low, each.high) for each in intervals]).T


def counts_of(run):
    policies = ((tuple(np.asarray(policy).argmax(axis=1).tolist()), weight) for weight, policy in run.policy)
    return Counter({policy: round(weight * run.iterations) for policy, weight in policies})


def plain(run):
    used = run.details.parameters
    return algorithm_1(*run.empirical_model.to_arrays(), used.T, used.U, used.eta, used.eps1)


@pytest.mark.parametrize("seed", range(36))
def test_the_walk_plays_each_policy_as_often_as_the_plain_loop(seed):
    rng = np.random.default_rng(seed)
    twist = TWISTS[seed % 6]
    model = random_model(rng, d=1 + seed // 6 % 3, twist=twist)
    parameters = {
        "T": int(rng.integers(300, 900)),
        "U": rng.choice(["0.0517", "0.333", "1", "7.77"]),  # most are off the net, and the small ones are met
        "eps1": rng.choice(["0.02", "0.001", "1e-6"]),
        "eta": rng.choice([0.002, 0.03, 0.5]),
        "N": 50,
        "shift": rng.choice([0, 0.2]),
    }
    run = learn(model, seed=seed, parameters=parameters | ({"omega": 0} if twist == "ties" else {}))
    counts, means, priced = plain(run)
    assert run.accounting == "exact"
    assert counts_of(run) == counts
    assert ends(run.empirical)[0] == pytest.approx(means, abs=1e-10)
    regions = run.details.walk.regions
    gradients = regions.totals.array[:, 1:] - regions.problem.limits
    assert (run.details.walk.sums * gradients).sum() == pytest.approx(priced, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("T", range(2000, 2007))
def test_T_may_end_in_the_middle_of_a_skipped_cycle(T):
    parameters = {"T": T, "U": 3, "eps1": "0.01", "eta": 0.1, "omega": 0, "shift": 0}
    run = learn(bandit([1, 0], [[0, 0.7]], [0.3]), known_model=True, parameters=parameters)
    assert run.executed < 200 and run.details.walk.period == 7
    assert counts_of(run) == plain(run)[0]


def test_jumps_and_cycles_reach_the_closed_form_at_any_T():
    # λ climbs to λ* = 1 by 1e-9 a step, on the first action. From then on the two actions alternate.
    parameters = {"T": 10**30, "U": 4, "eps1": "1e-9", "eta": 2e-9, "omega": 0, "shift": 0}
    run = learn(bandit([1, 0], [[0, 1]], [0.5]), known_model=True, parameters=parameters)
    first, second = run.details.walk.counts
    assert run.executed < 1000 and first + second == 10**30
    assert abs(first - second - 10**9) <= 2


def test_a_net_of_more_than_2_to_the_63_points():
    parameters = {"T": 3000, "U": 40, "eps1": "1e-19", "eta": 0.01, "omega": 0, "shift": 0}
    run = learn(bandit([1, 0], [[0, 0.5]], [0.203125]), known_model=True, parameters=parameters)
    assert run.details.walk.point[0] > 2**63
    assert counts_of(run) == plain(run)[0]


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_the_relaxed_paper_recipe_is_counted_out_on_garnet(d):
    run = learn(cmdp_lp.load(f"example:garnet,states=10,actions=3,constraints={d},seed={d}"), epsilon=0.2)
    assert run.accounting == "exact" and run.iterations == 32768 * d**2 * 50**4
    assert sum(run.details.walk.counts) == run.iterations


@pytest.mark.parametrize("seed", range(48))
def test_the_enclosure_contains_the_counted_result(seed):
    rng = np.random.default_rng(100 + seed)
    twist = TWISTS[seed % 6]
    model = random_model(rng, d=1 + seed // 6 % 3, twist=twist)
    parameters = {"T": 60_000, "U": rng.choice([2, 10, 50]), "eps1": 10 ** rng.uniform(-9, -4.5), "N": 10**6}
    parameters |= {"omega": 0} if twist == "ties" else {}
    claims = ["buckley/dual-regret"]
    counted, enclosed = (
        verify.verify(model, parameters=parameters | more, claims=claims) for more in ({}, {"max_steps": 3 + seed})
    )
    assert counted.run.accounting == "exact"
    if enclosed.run.accounting == "exact":  # a short cycle
        assert counts_of(enclosed.run) == counts_of(counted.run)
        return
    assert enclosed.run.accounting == "enclosed"
    for side in ("empirical", "true"):
        point, interval = (
            np.array([each["value"], *each["constraint_values"]])
            for each in (counted.to_json()["run"][side], enclosed.to_json()["run"][side])
        )
        assert (interval[:, 0] <= point[:, 0] + 1e-10).all() and (point[:, 0] <= interval[:, 1] + 1e-10).all()
    regret, bounds = counted.rows[0].measured, enclosed.rows[0].measured
    assert bounds.low - 1e-9 <= regret.low <= bounds.high + 1e-9


@pytest.mark.parametrize("limit", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("eps1", ["1e-8", "3e-4"])
@pytest.mark.parametrize("U", ["1.2", "0.7", "6"])
def test_the_enclosure_holds_where_it_is_nearly_tight(limit, eps1, U):
    """On a bandit, gradients are as large as they can be, rounding biases them, and a small U is met."""
    model = bandit([1, 0], [[0, 1]], [limit])
    parameters = {"T": 40_001, "U": U, "eps1": eps1, "omega": 0, "shift": 0}
    counted, enclosed = (
        learn(model, known_model=True, parameters=parameters | {"max_steps": n}) for n in (10**6, 1)
    )
    assert (counted.accounting, enclosed.accounting) == ("exact", "enclosed")
    assert (ends(enclosed.empirical)[0] <= ends(counted.empirical)[0] + 1e-12).all()
    assert (ends(counted.empirical)[0] <= ends(enclosed.empirical)[1] + 1e-12).all()


@pytest.mark.parametrize("setting", ["relaxed", "strict"])
def test_the_enclosure_is_narrow_at_the_corrected_constants(setting):
    model = cmdp_lp.load("example:garnet,states=30,actions=3,constraints=3,seed=0")
    run = learn(model, setting=setting, recipe="corrected")
    assert run.accounting == "enclosed" and run.executed < 2_000_000  # no cycle can close, so none is waited for
    assert ends(run.empirical)[1][0] - ends(run.empirical)[0][0] < run.parameters["eps_opt"]


def test_an_infeasible_empirical_model_that_is_cut_short_is_truncated():
    parameters = {"shift": 0.6, "max_steps": 2, "eps1": "1e-12"}
    run = learn(bandit([1, 0], [[0, 1], [1, 0]], [0.3, 0.3]), known_model=True, parameters=parameters)
    assert run.accounting == "truncated"
    assert ends(run.empirical)[1][0] - ends(run.empirical)[0][0] > 0.9


def test_a_long_walk_reports_often_and_can_be_interrupted():
    reports = []

    def listener(progress):
        reports.append(progress.fraction)
        if progress.fraction and progress.fraction > 0.05:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(cmdp_lp.load("example:rover"), parameters={"T": 10**7, "eps1": "1e-13"}, progress=listener)
    assert len(reports) > 3 and reports[-1] < 0.08


def test_the_same_seed_gives_the_same_run_and_the_plug_in_the_same_samples():
    model, parameters = cmdp_lp.load("example:rover"), {"N": 100}
    runs = [
        learn(model, name, seed=seed, parameters=parameters)
        for name, seed in [("model-based", 3), ("plug-in", 3), ("plug-in", 4)]
    ]
    kernels = [run.empirical_model.to_arrays()[0] for run in runs]
    assert (kernels[0] == kernels[1]).all() and (kernels[0] != kernels[2]).any()
    assert runs[0].queries == 100 * 12
    assert ends(runs[0].empirical)[0][0] == pytest.approx(ends(runs[1].empirical)[0][0], abs=0.025)


@pytest.mark.parametrize("limit", [0.37, 0.61, 0.83])
def test_leaving_a_cap_that_is_off_the_grid(limit):
    parameters = {"T": 500, "U": "1.0415", "eps1": "0.013", "eta": 0.3, "omega": 0, "shift": 0}
    run = learn(bandit([1, 0], [[0, 1]], [limit]), known_model=True, parameters=parameters)
    counts, _, priced = plain(run)
    assert counts_of(run) == counts
    assert run.details.walk.sums[:, 0] @ [-limit, 1 - limit] == pytest.approx(priced)
