"""Faults planted in the learners. `cmdp verify` must answer no to each, and yes to the honest run."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from faults import (
    changing_the_run,
    choosing,
    given_other,
    impostor,
    scaled,
    seam,
    together,
    with_argument,
    with_noise,
    with_result,
)

from cmdp_lp import evaluate, solve
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.planning.planner import Planner
from primal_dual import GenerativeModel, Simulator, Task
from primal_dual.descent import accounting, output, steps
from primal_dual.descent.net import Net
from primal_dual.descent.regions import Regions
from primal_dual.descent.walk import Walk
from primal_dual.features.design import LeastSquares
from primal_dual.learners import coin_betting, crpo, model_based, opdop, plug_in
from primal_dual.learners.coin_betting.bettors import PolicyBettor, Repaired
from primal_dual.learners.opdop.lstd import Lstd
from primal_dual.learners.opdop.regression import OneHotKernel
from primal_dual.simulators.estimation import Estimator
from primal_dual.simulators.sources import KernelSource
from primal_dual.toolkit import SampledBounds, sampled_bounds
from verify.cli import main

GARNET = "example:garnet,states=6,actions=3,constraints=2"
RUNS = {
    "counted": f"{GARNET} --epsilon 2 --set max_steps=500",
    "enclosed": f"{GARNET} --setting strict --recipe corrected --set max_steps=30",
    "slack": "example:rover --set shift=-9 --set T=300 --set U=0.2 --set eps1=0.0003 --set max_steps=300",
    "plug-in": f"{GARNET} --algorithm plug-in",
    "npg-pd": f"{GARNET} --algorithm npg-pd --known-model --set T=30",
    "npg-pd, capped": f"{GARNET} --algorithm npg-pd --known-model --set T=30 --set U=0.01",
    "rollouts": f"{GARNET} --algorithm npg-pd --set T=60 --set m=40",
    "features": f"{GARNET} --algorithm crpo --set T=20 --set m=20 --set features=tiles",
    "crpo": f"{GARNET} --algorithm crpo --known-model --set T=60",
    "coin-betting": f"{GARNET} --algorithm coin-betting --known-model --set T=30",
    "estimated ζ": f"{GARNET} --algorithm coin-betting --set T=3 --set m=5 --constraint c1>=3 --constraint c2>=1",
    "opdop": f"{GARNET} --algorithm opdop --horizon 10 --known-model --set T=20",
    "episodes": f"{GARNET} --algorithm opdop --horizon 10 --set T=60",
    "both violated": f"{GARNET} --constraint c1>=99 --constraint c2>=99 --algorithm crpo --known-model "
    "--set T=100 --set step=0.01",
    "adaptive": f"{GARNET} --algorithm adaptive --epsilon 2",
}

CHECKS = ("/update-rule", "/one-step")
BOTH = ("counted", "enclosed")
ALL_THREE = (*BOTH, "plug-in")


def of_both(name, value):
    return together(*(given_other(algorithm, name, value) for algorithm in ("model-based", "plug-in")))


def shifting_the_wrong_way(honest, simulator, rng, parameters):
    return honest(simulator, rng, replace(parameters, shift=-parameters.shift))


def the_true_kernel(honest, source, step, draws, *_):
    return source._steps[step].kernel * draws[0]


def a_hundredth_of_the_draws(honest, source, step, draws, *others):
    return honest(source, step, draws // 100, *others) * (draws[0] / (draws[0] // 100))


def rounding_down(honest, net, gradient):
    return honest(net, gradient + float(net.resolution) / (2 * net.eta))


def planning_for_the_least_reward(monkeypatch):
    def start(honest, regions, problem):
        honest(regions, problem)
        regions.planner = Planner(replace(problem, paid=problem.payoffs * [-1, 1, 1]))

    def number(honest, regions, choice, best):
        known = len(regions.choices)
        policy = honest(regions, choice, best)
        regions.totals.array[known:, 0] *= -1  # so that the values on record are the true ones
        return policy

    together(seam(Regions, "__init__", start), seam(Regions, "_number", number))(monkeypatch)


def jumping_too_far(monkeypatch):
    monkeypatch.setattr(steps, "advance", steps.advance.py_func)
    with_result(steps, "_staying", lambda length: length + 99)(monkeypatch)


def one_period_more(honest, walk, first, iterations):
    period, _ = walk._since(first)
    honest(walk, first, iterations)
    walk.counts += period


def evenly(returned):
    return replace(returned, weights=np.full(len(returned.weights), 1 / len(returned.weights)))


def heaviest_alone(returned):
    return replace(returned, weights=np.identity(len(returned.weights))[returned.weights.argmax()])


def without_lower_ends(tail):
    return replace(tail, values=[Interval(each.high, each.high) for each in tail.values])


def without_regret(tail):
    reward, *constraints = tail.values
    return replace(
        tail,
        values=[Interval(*(max(end, tail.feasible_value) for end in (reward.low, reward.high))), *constraints],
    )


def one_more_on_the_empirical_model(run):
    found = evaluate(run.empirical_model, run.policy)
    return replace(run, empirical=[Interval.of(each) for each in (found.value + 1, *found.constraint_values)])


def larger_eta2(honest, simulator, rng, **named):
    return honest(simulator, rng, **named | {"eta2": 2.01 / (simulator.task.mass * named["T"] ** 0.5)})


def starting_at_one(honest, simulator, rng, **named):
    iterates = honest(simulator, rng, **named)
    policy, multipliers = next(iterates)
    multipliers += 1  # in place, so that the learner goes on from there
    yield policy, multipliers
    yield from iterates


def stopping_one_short(honest, simulator, rng, **named):
    return itertools.islice(honest(simulator, rng, **named), named["T"] - 1)


def halved_cap(honest, simulator, name, given, zeta):
    return honest(simulator, name, honest(simulator, name, given, zeta) / 2, zeta)


def of_the_uniform_policy(honest, simulator, policy, *others):
    return honest(simulator, simulator.task.uniform_policy(), *others)


def forgetting_wealth(honest, bettor, q_values):
    bettor._wealth[:] = 1
    honest(bettor, q_values)


def value_of_the_state_left(honest, regression, pair, targets):
    honest(regression, pair, regression._values[:, pair // 3])


def improving_the_reward_alone(honest, simulator, rng, **named):
    """Once an iterate is judged and recorded, every constraint's values are overwritten by the reward's."""
    tables = []
    action_values = simulator.action_values
    simulator.action_values = lambda policy: tables.append(action_values(policy)) or tables[-1]
    for iterate in honest(simulator, rng, **named):
        yield iterate
        tables[-1][1:] = tables[-1][0]


def first_violation(honest, margins, tolerance, rng):
    return honest(margins, tolerance, rng) and 1 + int(np.argmax(margins < -tolerance))


def worst_violation(honest, margins, tolerance, rng):
    return honest(margins, tolerance, rng) and 1 + int(margins.argmin())


def counting_twice(honest, bounds, more):
    bounds.draws = bounds.draws + more
    honest(bounds, more)


def empirical_optimum(honest, bounds):
    return solve(bounds.evidence().model).policy


FAULTS = {  # each with the runs in which it is tried
    "too few samples": (ALL_THREE, with_argument(Simulator, "empirical_model", 1, lambda draws: 1000)),
    "too few samples, all counted": (BOTH, seam(KernelSource, "tallies", a_hundredth_of_the_draws)),
    "the true kernel for samples": (ALL_THREE, seam(KernelSource, "tallies", the_true_kernel)),
    "h for h³": (ALL_THREE, of_both("N", lambda usual, h: int(usual.N / h**2))),
    "too few iterations": (["counted"], given_other("model-based", "T", lambda usual, h: usual.T // 2)),
    "a wrong formula for the shift": (["counted", "plug-in"], of_both("shift", lambda usual, h: -usual.shift)),
    "a wrong formula for η": (BOTH, given_other("model-based", "eta", lambda usual, h: usual.eta * h)),
    "a shift the wrong way": (
        ALL_THREE,
        together(*(seam(module, "empirical_cmdp", shifting_the_wrong_way) for module in (model_based, plug_in))),
    ),
    "no perturbation": (ALL_THREE, with_noise(np.zeros_like)),
    "one perturbation for all pairs": (["counted"], with_noise(lambda noise: np.full_like(noise, noise.flat[0]))),
    "a perturbation of either sign": (["counted"], with_noise(lambda noise: 2 * noise - noise.max())),
    "a doubled step": (BOTH, with_argument(Net, "move", 1, lambda gradient: 2 * gradient)),
    "a step the wrong way": (BOTH, with_argument(Net, "move", 1, np.negative)),
    "rounding down": (["counted"], seam(Net, "move", rounding_down)),
    "a frozen last multiplier": (BOTH, with_argument(steps, "advance", 1, lambda moves: moves * [1, 0])),
    "no projection on 0": (
        ["slack"],
        with_argument(steps, "advance", 2, lambda marks: marks - [[2**60], [0], [0]]),
    ),
    "a start away from 0": (
        BOTH,
        seam(
            Walk,
            "__init__",
            lambda honest, walk, regions, net, start=None: honest(walk, regions, net, start or [1000, 1000]),
        ),
    ),
    "a policy that ignores λ": (BOTH, with_argument(Regions, "enter", 1, np.zeros_like)),
    "a policy that minimises": (BOTH, planning_for_the_least_reward),
    "a jump too far": (["counted"], jumping_too_far),
    "a cycle counted once too often": (["counted"], seam(Walk, "_skip_periods", one_period_more)),
    "equal weights for all policies met": (["counted"], with_result(output, "output", evenly)),
    "an enclosure of too many iterations": (
        ["enclosed"],
        with_argument(accounting, "enclose", 4, lambda left: 100 * left),
    ),
    "an enclosure without its lower end": (["enclosed"], with_result(accounting, "enclose", without_lower_ends)),
    "an enclosure without the regret": (["enclosed"], with_result(accounting, "enclose", without_regret)),
    "one policy of the stand-in": (["enclosed"], with_result(output, "output", heaviest_alone)),
    "equal weights in the stand-in": (["enclosed"], with_result(output, "output", evenly)),
    "a plug-in that ignores the limits": (
        ["plug-in"],
        with_argument(plug_in, "solve", 0, lambda model: model.with_limits([0, 0])),
    ),
    "plug-in: a wrong empirical value": (
        ["plug-in"],
        changing_the_run("plug-in", one_more_on_the_empirical_model),
    ),
    "NPG-PD: a doubled step": (["npg-pd", "rollouts"], scaled(Task, "lagrangian", 2)),
    "NPG-PD: it minimises": (["npg-pd"], scaled(Task, "lagrangian", -1)),
    "NPG-PD: it never moves": (["npg-pd"], scaled(Task, "lagrangian", 0)),
    "NPG-PD: a frozen multiplier": (["npg-pd", "rollouts"], scaled(Task, "bounded_margins", 0)),
    "NPG-PD: a wrong η₂": (["npg-pd"], impostor("npg-pd", larger_eta2)),
    "NPG-PD: λ₀ = 1": (["npg-pd"], impostor("npg-pd", starting_at_one)),
    "no cap": (["npg-pd, capped"], scaled(Simulator, "multiplier_cap", np.inf)),
    "a halved cap": (["npg-pd", "opdop"], seam(Simulator, "multiplier_cap", halved_cap)),
    "the last iterate for the mixture": (
        ["npg-pd", "coin-betting", "opdop"],
        together(*(choosing(algorithm, lambda t: [t]) for algorithm in ("npg-pd", "coin-betting", "opdop"))),
    ),
    "one iteration too few": (["npg-pd"], impostor("npg-pd", stopping_one_short)),
    "half as many rollouts": (
        ["rollouts"],
        with_result(Estimator, "_plan_rollouts", lambda planned: replace(planned, count=planned.count // 2)),
    ),
    "half as many rollouts, each counted twice": (
        ["rollouts"],
        with_result(KernelSource, "discounted_sums", lambda sums: sums[::2].repeat(2, 0)),
    ),
    "rollouts of half the length": (
        ["rollouts"],
        with_argument(KernelSource, "discounted_sums", 3, lambda length: length // 2),
    ),
    "rollouts of half the value": (["rollouts", "features"], scaled(GenerativeModel, "_rollout_sums", 0.5)),
    "rollouts of the uniform policy": (
        ["rollouts"],
        with_argument(KernelSource, "discounted_sums", 1, lambda policy: np.full_like(policy, 1 / 3)),
    ),
    "a fit that is 1% too small": (["features"], scaled(LeastSquares, "fit", 0.99)),
    "CRPO: it improves the reward alone": (["crpo", "features"], impostor("crpo", improving_the_reward_alone)),
    "CRPO: the test the wrong way": (["crpo"], with_argument(crpo, "_signal_to_improve", 0, np.negative)),
    "CRPO: it returns every iterate": (["crpo"], choosing("crpo", lambda t: range(t + 1))),
    "CRPO: values of the uniform policy": (
        ["crpo", "features"],
        seam(Simulator, "action_values", of_the_uniform_policy),
    ),
    "CRPO: always the first violation": (["both violated"], seam(crpo, "_signal_to_improve", first_violation)),
    "CRPO: always the worst violation": (["both violated"], seam(crpo, "_signal_to_improve", worst_violation)),
    "coin betting: it minimises": (["coin-betting"], scaled(Task, "lagrangian", -1)),
    "coin betting: advantages out of scale": (["coin-betting"], scaled(Task, "lagrangian", 5)),
    "coin betting: a frozen multiplier": (["coin-betting"], scaled(Task, "bounded_margins", 0)),
    "coin betting: no wealth": (["coin-betting"], seam(PolicyBettor, "update", forgetting_wealth)),
    "coin betting: losses always count": (
        ["coin-betting"],
        seam(PolicyBettor, "_coin", lambda honest, bettor, advantage: advantage),
    ),
    "coin betting: tanh(x) for tanh(x/2)": (["coin-betting"], scaled(Repaired, "_tally", 2)),
    "coin betting: ζ without its radius": (
        ["estimated ζ"],
        with_result(coin_betting, "slater_lower_bound", lambda zeta: zeta + 0.1),
    ),
    "coin betting: half of ζ": (["estimated ζ"], scaled(coin_betting, "slater_lower_bound", 0.5)),
    "coin betting: ζ is never estimated": (
        ["estimated ζ"],
        with_result(coin_betting, "slater_lower_bound", lambda zeta: None),
    ),
    "coin betting: ζ of another policy": (
        ["estimated ζ"],
        seam(Simulator, "summed_returns", of_the_uniform_policy),
    ),
    "OPDOP: no mixing": (["opdop", "episodes"], with_argument(opdop, "_mixed", 1, np.zeros_like)),
    "OPDOP: a multiplier the wrong way": (["opdop"], scaled(Task, "bounded_margins", -1)),
    "OPDOP: a flipped bonus": (["episodes"], with_argument(Lstd, "__init__", 4, np.negative)),
    "OPDOP: a dropped next value": (
        ["episodes"],
        with_result(OneHotKernel, "predict", lambda found: (0 * found[0], found[1])),
    ),
    "OPDOP: the value of the wrong state": (["episodes"], seam(OneHotKernel, "observe", value_of_the_state_left)),
    "OPDOP: episodes of the uniform policy": (["episodes"], seam(Simulator, "episode", of_the_uniform_policy)),
    "adaptive: no union bound": (
        ["adaptive"],
        with_result(SampledBounds, "evidence", lambda evidence: replace(evidence, pair_risk=0.05)),
    ),
    "adaptive: draws counted twice": (["adaptive"], seam(SampledBounds, "sample", counting_twice)),
    "adaptive: one stream for every round": (
        ["adaptive"],
        with_argument(Simulator, "_tallies", 3, lambda rng: np.random.default_rng(0)),
    ),
    "adaptive: a looser goal": (["adaptive"], with_argument(sampled_bounds, "Goal", 0, lambda gap: 2 * gap)),
    "adaptive: an early stop": (
        ["adaptive"],
        seam(SampledBounds, "is_settled", lambda honest, bounds: bounds.draws.max() > 8),
    ),
    "adaptive: the bounds of another policy": (["adaptive"], seam(SampledBounds, "policy", empirical_optimum)),
}


@pytest.fixture(autouse=True)
def short_probe(monkeypatch):
    """With some faults every step has to plan, or runs as Python."""
    monkeypatch.setattr(accounting, "_PROBE_STEPS", 50)


def verified(run, capsys):
    """The exit status, the accounting, and the violated checks of the implementation."""
    status = main(["verify", *RUNS[run].split(), "--json"])
    captured = capsys.readouterr()
    assert status in (0, 1), captured.err
    report = json.loads(captured.out)
    departures = [row for row in report["claims"] if row["verdict"] == "violated" and row["id"].endswith(CHECKS)]
    return status, report["run"]["accounting"], departures


@pytest.mark.parametrize("run", RUNS)
def test_the_honest_run_passes(run, capsys):
    assert verified(run, capsys) == (0, "enclosed" if run == "enclosed" else "exact", [])


@pytest.mark.parametrize(("fault", "run"), [(name, run) for name, (runs, _) in FAULTS.items() for run in runs])
def test_a_planted_fault_is_caught(fault, run, monkeypatch, capsys):
    _, plant = FAULTS[fault]
    plant(monkeypatch)
    status, _, departures = verified(run, capsys)
    assert status == 1 and departures


def test_a_learner_that_returns_a_broken_mixture_is_blamed(monkeypatch, capsys):
    with_result(output, "output", lambda returned: replace(returned, choices=returned.choices[1:]))(monkeypatch)
    assert main(["verify", *RUNS["counted"].split()]) == 2
    assert "one whole policy for each weight" in capsys.readouterr().err
    assert main(["exam", "--algorithm", "model-based", "--model", "example:rover", "--epsilon", "2"]) == 1


def test_an_enclosure_is_refused_to_a_walk_that_does_not_move(monkeypatch, capsys):
    _, plant = FAULTS["a frozen last multiplier"]
    plant(monkeypatch)
    assert verified("enclosed", capsys)[1] != "enclosed"
