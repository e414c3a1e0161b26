"""The update rules of the field's ten learners hold of honest runs, and catch faults planted in them."""

import itertools

import numpy as np
import pytest
from faults import impostor, misusing, scaled, seam
from models import random_model

import cmdp_lp
import verify
from primal_dual import Simulator, Task
from primal_dual.learners import cspda, opg_pd, opt_primal_dual, rpg_pd, triple_q
from primal_dual.toolkit import Experience, OptimisticPlanner

ONLINE = ("opt-cmdp", "opt-dual", "opt-primal-dual", "conrl", "triple-q")


def binding(model):
    """The limits lie halfway between what the unconstrained optimum gets and the most that can be asked."""

    def limited(limits):
        return model.with_problem(constraints=[f"c{i + 1}>={limits[i]:.6f}" for i in (0, 1)])

    free = cmdp_lp.solve(limited([0, 0])).constraint_values
    return limited(free + cmdp_lp.slater(limited(free)).value / 2)


DISCOUNTED = binding(random_model(np.random.default_rng(5), 2, states=3))
EPISODIC = binding(DISCOUNTED.with_problem(discount=1, horizon=3))
AWKWARD = random_model(np.random.default_rng(4), 2, twist="missing").with_problem(minimize="reward")
PARAMETERS = {
    "gm-crl": {"N": 20_000},
    "cspda": {"T": 1000},
    "rpg-pd": {"T": 30, "m": 20},
    "opg-pd": {"T": 30, "m": 2},
    "pid-lagrangian": {"T": 30, "m": 2},
    "opt-cmdp": {"T": 60},
    "opt-dual": {"T": 60},
    "opt-primal-dual": {"T": 60},
    "conrl": {"T": 60},
    "triple-q": {"T": 200},
}

GIVEN = {"opt-dual": {"eta": 20 / (3 * 60**0.5)}, "conrl": {"bonus": 0.005}}  # the defaults, for `misusing`


def radii_times(factor, method="constrained"):
    def plan(honest, self, kernel, radii, payoffs):
        return honest(self, kernel, factor * radii, payoffs)

    return seam(OptimisticPlanner, method, plan)


def after_each_step(change):
    """CSPDA's loop runs as Python, and `change` then moves its variables."""

    def steps(honest, length, constants, knowns, variables, next_states, left, draws, rng):
        for t in range(length):
            earlier_u = variables.u.copy()
            yield from honest.__wrapped__(1, constants, knowns, variables, next_states, left, draws[t:], rng)
            change(constants, knowns, variables, earlier_u, draws[t])

    return seam(cspda, "_steps", steps)


def unweighted_multipliers(constants, knowns, variables, earlier_u, drawn):
    (g,) = knowns.g[(knowns.state == drawn[0]) & (knowns.action == drawn[1])]
    variables.u[:] = np.maximum(earlier_u - constants.alpha * (g - constants.kappa), 0)


def undiscounted_start(constants, knowns, variables, earlier_u, drawn):
    variables.v[drawn[3]] -= constants.alpha * knowns.gamma


class LopsidedPairs:
    """Each step of CSPDA draws its pair, and then its start."""

    def __init__(self, rng):
        self.spawn = rng.spawn
        self._rng = rng
        self._powers = itertools.cycle([3, 1])

    def random(self):
        return self._rng.random() ** next(self._powers)


def lopsided_pairs(monkeypatch):
    monkeypatch.setattr(cspda, "_steps", cspda._steps.__wrapped__)
    impostor("cspda", lambda honest, simulator, rng, **named: honest(simulator, LopsidedPairs(rng), **named))(
        monkeypatch
    )


def entropy_of_one_step(honest, self, policy, extra):
    return np.array([*honest(self, policy, extra)[:-1], extra])


def entropy_negated_later(honest, self, policy, extra):
    return honest(self, policy, -extra if self.queries else extra)


def policy_at_its_anchor(honest, anchor, step, project):
    moved, played = honest(anchor, step, project)
    return moved, moved if anchor.ndim == 2 else played


def multipliers_without_an_anchor(monkeypatch):
    played = [0.0]

    def change(honest, anchor, step, project):
        if anchor.ndim == 2:
            return honest(anchor, step, project)
        played.append(project(played[-1] + step))
        return project(anchor + step), played[-1]

    seam(opg_pd, "_optimistic_step", change)(monkeypatch)


def values_capped_at_the_horizon(honest, experience, payoffs, policy):
    H, S, _ = policy.shape
    q_values = payoffs + np.where(experience.visits > 0, H * experience.radii.sum(axis=-1), H)
    values = np.zeros((len(payoffs), S))
    for h in reversed(range(H)):
        q_values[:, h] = np.minimum(q_values[:, h] + np.einsum("sat,xt->xsa", experience.kernel[h], values), H)
        values = (policy[h] * q_values[:, h]).sum(axis=-1)
    return q_values


def bonus_for_the_reward_alone(honest, self, kernel, radii, payoffs):
    return honest(self, kernel, radii, np.array([payoffs[0], *self._task.payoffs[1:]]))


FAULTS = {  # each name starts with its learner's
    "gm-crl: no intervals": radii_times(0),
    "gm-crl: intervals too wide": radii_times(1.2),
    "cspda: no importance weight": after_each_step(unweighted_multipliers),
    "cspda: a start without 1 − γ": after_each_step(undiscounted_start),
    "cspda: pairs from another distribution": lopsided_pairs,
    "rpg-pd: multipliers not regularised": seam(
        rpg_pd, "_dual_step", lambda honest, now, margins, eta, tau, U: honest(now, margins, eta, 0, U)
    ),
    "rpg-pd: the entropy of one step": seam(Simulator, "action_values", entropy_of_one_step),
    "rpg-pd: the entropy negated": seam(Simulator, "action_values", entropy_negated_later),
    "opg-pd: no optimism in the policy": seam(opg_pd, "_optimistic_step", policy_at_its_anchor),
    "opg-pd: no anchor for the multipliers": multipliers_without_an_anchor,
    "pid-lagrangian: a negative gain": misusing("pid-lagrangian", "kp", lambda kp: -kp),
    "pid-lagrangian: a longer delay": misusing("pid-lagrangian", "delay", lambda delay: delay + 1),
    "opt-cmdp: no intervals": radii_times(0),
    "opt-cmdp: the 1/n term doubled": seam(
        Experience, "_radius", lambda honest, self, P, n: honest(self, P, n) + honest(self, 0 * P, n)
    ),
    "opt-dual: half the step": misusing("opt-dual", "eta", lambda eta: eta / 2),
    "opt-dual: no intervals": radii_times(0, "unconstrained"),
    "opt-primal-dual: a loose ceiling": seam(opt_primal_dual, "_optimistic_values", values_capped_at_the_horizon),
    "opt-primal-dual: a bonus without H": scaled(Experience, "_radius", 1 / 3),
    "conrl: no bonus for the limits": seam(OptimisticPlanner, "constrained", bonus_for_the_reward_alone),
    "conrl: a bonus too large": misusing("conrl", "bonus", lambda bonus: bonus * 10**0.5),
    "triple-q: visits never forgotten": seam(
        triple_q, "_start_frame", lambda honest, tables, visits, bonus: honest(tables, visits.copy(), bonus)
    ),
    "triple-q: queues not divided by η": seam(
        Task, "lagrangian", lambda honest, self, tables, weights: honest(self, tables, weights * 0.9 * 200**0.2)
    ),
}


def verdicts(algorithm, model=None, known_model=False, **parameters):
    model = model or (EPISODIC if algorithm in ONLINE else DISCOUNTED)
    report = verify.verify(
        model,
        algorithm,
        known_model=known_model,
        parameters=parameters or PARAMETERS[algorithm],
        claims=[f"{algorithm}/update-rule"],
    )
    return {row.verdict for row in report.rows}


@pytest.mark.parametrize("algorithm", PARAMETERS)
def test_an_honest_run_follows_its_rule(algorithm):
    assert verdicts(algorithm) == {"holds"}


@pytest.mark.parametrize("algorithm", PARAMETERS)
def test_so_it_does_with_costs_missing_actions_and_the_theorys_constants(algorithm):
    model = binding(AWKWARD.with_problem(discount=1, horizon=3) if algorithm in ONLINE else AWKWARD)
    model = model.with_problem(constraints=["c1<=2.95"])
    if algorithm in (*ONLINE, "cspda"):
        assert verdicts(algorithm, model, T=8, constants="theory") == {"holds"}
    length = {"bonus": 1} if algorithm == "gm-crl" else {"T": 4}
    assert verdicts(algorithm, model, known_model=True, **length) == {"holds"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(monkeypatch, fault):
    algorithm = fault.partition(":")[0]
    parameters = PARAMETERS[algorithm] | GIVEN.get(algorithm, {})
    if algorithm in GIVEN:
        assert verdicts(algorithm, **parameters) == {"holds"}
    FAULTS[fault](monkeypatch)
    assert "violated" in verdicts(algorithm, **parameters)


def test_a_rate_gives_the_least_constant_and_no_verdict():
    report = verify.verify(EPISODIC, "conrl", parameters={"T": 20}, claims=["conrl/rate"])
    regret = report.to_json()["regret"]
    sums = np.maximum([regret["regret"], regret["violation"]], 0)
    assert {row.verdict for row in report.rows} == {"not-applicable"}
    fitted = [row["measured"][1] for row in report.to_json()["claims"]]
    assert fitted == pytest.approx(sums / (3 * np.sqrt(3 * 3**3 * 20)))
