"""Learners are broken on purpose, on models that hide nothing, and the papers' own theorems must say so."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from faults import changing_the_run, scaled, seam, with_argument, with_noise, with_result, wrapped
from models import bandit, random_model

import cmdp_lp
import verify
from cmdp_lp import Mixture
from primal_dual import GenerativeModel, Task, learn
from primal_dual.descent import accounting, recipes
from primal_dual.descent.net import Net
from primal_dual.descent.regions import Regions
from primal_dual.engine import driver
from primal_dual.features import design
from primal_dual.learners import opdop
from primal_dual.learners.coin_betting import bettors
from primal_dual.learners.opdop import lstd, regression
from primal_dual.simulators import simulator, sources
from primal_dual.toolkit import Softmax

MODEL = cmdp_lp.load("example:stay-or-leave")
ENCLOSED = {"setting": "strict", "recipe": "corrected", "parameters": {"max_steps": 50}}


def violated(report):
    return {row.id for row in report.rows if row.verdict == "violated" and not row.known_false}


def returning(monkeypatch, change):
    changing_the_run("model-based", lambda run: replace(run, policy=change(run)))(monkeypatch)


def last_iterate(run):
    walk = run.details.walk
    played = walk.regions.problem.playing(walk.regions.choices[walk.history[-1].last])
    return Mixture(run.policy.decisions, np.ones(1), played[None])


def averaged_probabilities(run):
    return Mixture(run.policy.decisions, np.ones(1), (run.policy.weights @ run.policy.by_row)[None])


@pytest.mark.parametrize(("settings", "kind"), [({}, "exact"), (ENCLOSED, "enclosed")])
def test_the_honest_learner_passes(settings, kind):
    report = verify.verify(MODEL, **settings)
    assert (report.run.accounting, report.outcome, violated(report)) == (kind, "yes", set())
    assert report.optimum.value == pytest.approx(5)


def test_the_dual_step_with_the_wrong_sign(monkeypatch):
    move = Net.move
    monkeypatch.setattr(Net, "move", lambda net, gradient: move(net, -gradient))
    report = verify.verify(MODEL)
    assert report.outcome == "no"
    assert {"buckley/dual-regret", "buckley/rounding-error", "buckley/theorem-1"} <= violated(report)
    assert "buckley/theorem-3" in violated(verify.verify(MODEL, known_model=True))


@pytest.mark.parametrize("change", [last_iterate, averaged_probabilities])
def test_the_wrong_output(monkeypatch, change):
    returning(monkeypatch, change)
    report = verify.verify(MODEL, known_model=True)
    assert report.outcome == "no" and {"buckley/theorem-3", "buckley/mixture"} <= violated(report)


@pytest.mark.parametrize("change", [last_iterate, averaged_probabilities])
def test_the_wrong_output_of_an_enclosed_run(monkeypatch, change):
    returning(monkeypatch, change)
    report = verify.verify(MODEL, **ENCLOSED)
    assert report.run.accounting == "enclosed"
    assert report.outcome == "no" and "buckley/mixture" in violated(report)


@pytest.mark.parametrize("factor", [0.5, 1.001, 2])
def test_a_wrong_dual_step_cannot_hide_in_the_enclosure(monkeypatch, factor):
    move = Net.move
    monkeypatch.setattr(Net, "move", lambda net, gradient: move(net, factor * gradient))
    report = verify.verify(MODEL, **ENCLOSED | {"parameters": {"max_steps": 1}})
    assert report.outcome == "no" and "buckley/one-step" in violated(report)


def test_nor_can_a_primal_step_at_the_wrong_multiplier(monkeypatch):
    enter = Regions.enter
    monkeypatch.setattr(Regions, "enter", lambda regions, prices, stride: enter(regions, prices / 2, stride))
    monkeypatch.setattr(accounting, "_PROBE_PLANS", 100)  # every step now has to plan
    report = verify.verify(MODEL, **ENCLOSED, claims=["buckley/one-step"])
    assert report.outcome == "no" and "buckley/one-step" in violated(report)


def test_a_biased_simulator_breaks_the_concentration_claims_over_repeats(monkeypatch):
    def three_draws(honest, source, step, draws, *others):
        return honest(source, step, np.full_like(draws, 3), *others) * (draws[0] / 3)

    wrapped(monkeypatch, sources.KernelSource, "tallies", three_draws)
    claims = ["buckley/lemma-2", "buckley/lemma-4", "buckley/theorem-2"]
    settings = {"claims": claims, "parameters": {"T": 1000}}
    once = verify.verify(cmdp_lp.load("example:rover"), **settings)
    assert {row.verdict for row in once.rows if row.misses} == {"undecided"}  # one miss may be chance
    assert violated(verify.verify(cmdp_lp.load("example:rover"), repeats=6, **settings)) == set(claims)


def test_too_large_a_perturbation(monkeypatch):
    with_noise(lambda noise: 50 * noise)(monkeypatch)
    assert "buckley/lemma-3" in violated(verify.verify(MODEL))


@pytest.mark.parametrize(
    ("factor", "caught"),
    [(1.01, {"buckley/strong-duality"}), (1e4, {"buckley/lemma-7"}), (0.5, {"buckley/lemma-9"})],
)
def test_a_solver_with_wrong_multipliers(monkeypatch, factor, caught):
    solve = verify.Case.solve

    def wrong(case, model):
        return replace(found := solve(case, model), multipliers=factor * found.multipliers)

    monkeypatch.setattr(verify.Case, "solve", wrong)
    assert caught <= violated(verify.verify(MODEL, "plug-in"))


def test_a_solver_whose_policy_leaves_a_priced_limit_slack(monkeypatch):
    solve = verify.Case.solve

    def wrong(case, model):
        return replace(found := solve(case, model), policy=found.slater.policy)

    monkeypatch.setattr(verify.Case, "solve", wrong)
    assert "buckley/complementary-slackness" in violated(verify.verify(MODEL, "plug-in"))


def test_the_returned_policy_is_good_even_if_the_walk_met_no_good_mixture(monkeypatch):
    monkeypatch.setattr(accounting, "_PROBE_STEPS", 1)
    settings = {"setting": "strict", "recipe": "corrected", "parameters": {"max_steps": 1}}
    report = verify.verify(cmdp_lp.load("example:rover"), **settings, claims=["buckley/returned-policy"])
    assert [each.verdict for each in report.rows] == ["holds", "holds"]
    assert "the empirical CMDP's optimum" in report.run.notes[1]


def test_theorem_1_runs_at_its_own_constants(monkeypatch):
    runs, account = [], accounting.Account.rerun

    def recorded(earlier, parameters, *rest, **named):
        runs.append(parameters)
        return account(earlier, parameters, *rest, **named)

    monkeypatch.setattr(accounting.Account, "rerun", recorded)
    parameters = {"U": 4, "eps_opt": 0.1, "omega": 0, "shift": 0}
    model = bandit([1, 0], [[0, 0.5], [1, 1]], [0.4, 0.1], 0.5)  # λ* = (2, 0), so that κ = 2
    verify.verify(model, known_model=True, parameters=parameters, claims=["buckley/theorem-1"])
    printed, corrected = runs
    assert printed.T == corrected.T == 4 * 16 * 4 * 4 * 125 == 128_000
    assert printed.eta == corrected.eta == pytest.approx(2 / math.sqrt(128_000))
    assert (printed.eps1, corrected.eps1) == (Fraction(2, 100 * 6 * 2 * 4 * 4), Fraction(2, 128_000))


def test_the_conditions_have_formulas_of_their_own(monkeypatch):
    with_argument(recipes, "_relaxed", 3, lambda given: {"T": 1000})(monkeypatch)
    found = verify.conditions(cmdp_lp.load("example:rover")).to_json()["conditions"]
    failing = [each for each in found if each["claim"] == "buckley/theorem-3" and each["met"] is False]
    assert [each["condition"][:4] for each in failing] == ["T is", "η is"]


ARMS = bandit([1, 0], [[0, 1]], [0.7])
FREE = bandit([1, 0], [], [])
EPISODIC = random_model(np.random.default_rng(0), 1, 2, 2).with_problem(horizon=2, constraints=["c1>=0.5"])


def unprojected(honest, bettor, margins):
    honest(bettor, margins)
    bettor.multipliers = bettor._free


BREAKAGES = {  # the fault, the run (model, learner, known model, parameters), and the claims that it must break
    "a policy that bets against its advantages": (
        with_argument(bettors.PolicyBettor, "update", 1, lambda worth: 1 - worth),
        (FREE, "coin-betting", True, {"T": 300}),
        {"liu/primal-regret", "liu/theorem-3.2.2"},
    ),
    "a multiplier that never moves": (
        seam(bettors.Repaired, "update", lambda *_: None),
        (ARMS, "coin-betting", True, {"T": 3000}),
        {"liu/dual-regret", "liu/theorem-3.2.2"},
    ),
    "a multiplier that is not projected": (
        seam(bettors.Repaired, "update", unprojected),
        (ARMS, "coin-betting", True, {"T": 3, "U": 0.01}),
        {"liu/dual-range"},
    ),
    "rollouts that sum from γ¹": (
        scaled(GenerativeModel, "_rollout_sums", 0.5),
        (bandit([1, 1], [], [], 0.5), "coin-betting", False, {"T": 1, "m": 2000, "H": 20}),
        {"liu/lemma-3.2.1"},
    ),
    "a design with lopsided weights": (
        scaled(design, "_thinned", np.arange(1, 4)),
        (bandit([1, 0, 0], [], []), "crpo", True, {"T": 1, "features": np.eye(3)}),
        {"liu/theorem-3.2.1"},
    ),
    "the last iterate in place of the mixture": (
        with_result(driver, "recorded_run", lambda run: replace(run, policy=last(run))),
        (ARMS, "npg-pd", True, {"T": 20}),
        {"liu/uniform-mixture"},
    ),
    "NPG-PD with the dual step reversed": (
        scaled(Task, "bounded_margins", -1),
        (ARMS, "npg-pd", True, {"T": 400}),
        {"ding/theorem-10"},
    ),
    "NPG-PD that descends": (
        with_argument(Softmax, "step", 1, np.negative),
        (FREE, "npg-pd", True, {"T": 100}),
        {"ding/theorem-10"},
    ),
    "CRPO that returns every iterate": (
        with_result(driver, "recorded_run", lambda run: replace(run, policy=run.iterates.policies)),
        (ARMS, "crpo", True, {"T": 5, "step": 0.3}),
        {"crpo/feasibility"},
    ),
    "CRPO that descends": (
        with_argument(Softmax, "step", 1, np.negative),
        (ARMS, "crpo", True, {"T": 5}),
        {"crpo/improvement"},
    ),
    "OPDOP with a step that is slightly too long": (
        seam(opdop, "_reweighted", lambda honest, policy, gain: honest(policy**1.001, 1.001 * gain)),
        (EPISODIC, "opdop", False, {"T": 20}),
        {"liu/lemma-4.2.7"},
    ),
    "OPDOP that descends": (
        with_argument(opdop, "_reweighted", 1, lambda gain: gain - [5, 0]),
        (FREE.with_problem(horizon=1), "opdop", True, {"T": 200}),
        {"liu/lemma-4.2.3", "liu/lemma-4.2.4", "liu/theorem-4.2.1"},
    ),
    "OPDOP with the dual step reversed": (
        scaled(Task, "bounded_margins", -1),
        (ARMS.with_problem(horizon=1), "opdop", True, {"T": 500}),
        {"liu/episodic-dual-regret"},
    ),
    "OPDOP with its bonus subtracted": (
        with_argument(lstd.Lstd, "__init__", 4, np.negative),
        (EPISODIC, "opdop", False, {"T": 5, "constants": "theory"}),
        {"liu/optimism"},
    ),
    "OPDOP that forgets its transitions": (
        seam(regression.OneHotKernel, "observe", lambda *_: None),
        (EPISODIC, "opdop", False, {"T": 20}),
        {"liu/lemma-4.2.9"},
    ),
    "OPDOP that plays another policy than it reports": (
        seam(simulator, "draw", lambda *_: 0),
        (FREE.with_problem(horizon=1), "opdop", False, {"T": 600, "constants": "theory", "alpha": 1e-9}),
        {"liu/lemma-4.2.6"},
    ),
}


def last(run):
    return Mixture(run.policy.decisions, np.ones(1), run.policy.by_row[-1:])


@pytest.mark.parametrize("name", BREAKAGES)
def test_a_broken_iterative_learner_breaks_its_theorems(name, monkeypatch):
    plant, (model, algorithm, known, parameters), claims = BREAKAGES[name]
    options = {"known_model": known, "parameters": parameters, "claims": sorted(claims)}
    honest = verify.verify(model, algorithm, **options)
    assert not {row.verdict for row in honest.rows if not row.known_false} & {"violated", "undecided"}
    plant(monkeypatch)
    assert violated(verify.verify(model, algorithm, repeats=1 if known else 4, **options)) == claims


def test_a_clipped_bet_gives_the_figures_of_an_independent_implementation(monkeypatch):
    class Clipped(bettors.DualBettor):
        def update(self, margins):
            self.multipliers = self._stake(np.tanh(self._tally(margins, self.multipliers) / 2)).clip(0, self._cap)

    monkeypatch.setitem(bettors.DUAL_RULES, "repaired", Clipped)
    model = cmdp_lp.load("example:gridworld")
    run = learn(model, "coin-betting", known_model=True, parameters={"T": 1500, "lambda0": 1})
    found = cmdp_lp.evaluate(model, run.policy)
    assert (cmdp_lp.solve(model).value - found.value, -found.margins[0]) == pytest.approx(
        (0.012, -0.037), abs=0.001
    )
