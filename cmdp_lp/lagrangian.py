"""The dual function, D(λ) = max_π V_r + λ·margins + τ·E Σ_t γ^t H(π(·|s_t)), with H the entropy in nats."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.errors import InputError, UndecidedError, shown
from cmdp_lp.evaluation import evaluate, has_mass
from cmdp_lp.linalg.chains import Chains
from cmdp_lp.model.cmdp import CMDP, require_model
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.policy import Policy
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.planning.planner import Planner, improvements
from cmdp_lp.problems.problem import Problem
from cmdp_lp.solvers.rules import can_tabulate

_MOST_ROUNDS = 1000  # of soft policy iteration, which is Newton's method and seldom takes 20
_SETTLED = 1e-11  # a relative Bellman residual, which one more round squares


@dataclass(frozen=True, eq=False)
class Dual:
    value: float
    policy: Policy  # it attains `value`
    margins: Floats  # of that policy: a subgradient of D


def dual(model: CMDP, multipliers: ArrayLike, entropy: float = 0) -> Dual:
    """The best Lagrangian value at those multipliers, in the model's units, with `entropy` as the weight τ.

    Where the objective is minimised, it is min_π V − λ·margins − τ·entropy, so that D(λ*) = V* there too.

    >>> round(cmdp_lp.dual(cmdp_lp.load("example:stay-or-leave"), [10 / 9]).value, 6)
    5.0
    """
    require_model(model)
    weights = checked_weights(model, multipliers, entropy)
    sign = model.objective.sign
    policy = _best_response(model, weights)
    found = evaluate(model, policy)
    priced = weights[1:] > 0  # an unpriced margin may be infinite
    value = found.value + sign * float(weights[1:][priced] @ found.margins[priced])
    if not entropy:
        return Dual(value, policy, found.margins)
    planner = Planner(model.posed.form.original)
    advantages = planner.advantages(planner.evaluate(np.flatnonzero(policy.by_row))) @ weights
    rows, gain = softened(planner.problem, advantages, float(entropy), policy.by_row)
    policy = Policy(model.posed.decisions, rows)
    return Dual(value + sign * gain, policy, evaluate(model, policy).margins)


def checked_weights(model: CMDP, multipliers: ArrayLike, entropy: float) -> Floats:
    """(1, λ)."""
    if not (isinstance(entropy, Real) and 0 <= entropy < math.inf):
        raise InputError(f"The weight of the entropy must be a number, 0 or more; found {shown(entropy)}.")
    if entropy and not has_mass(model):
        raise InputError("A dual with entropy needs a discount below 1, or a horizon.")
    prices = np.atleast_1d(real_array(multipliers, "The multipliers"))
    expected = (len(model.constraints),)
    if prices.shape != expected:
        raise InputError(f"The multipliers must have shape {expected}, one for each limit; found {prices.shape}.")
    if not ((prices >= 0) & (prices < math.inf)).all():
        found = shown(prices.tolist())
        raise InputError(f"Multipliers are finite and 0 or more, for <= and >= alike; found {found}.")
    return np.append(1.0, prices)


def _best_response(model: CMDP, weights: Floats) -> Policy:
    """With a discount or a horizon it is the best from every state, even one that is never reached."""
    form, decisions = model.posed.form, model.posed.decisions
    if has_mass(model) and can_tabulate(form):
        return Policy(decisions, form.original.playing(Planner(form.original).optimise(weights).choice))
    planner, _ = form.planning()
    plan = planner.evaluate(planner.first_choice(weights))
    for better, _ in improvements(planner, plan, weights):
        plan = better
    return Policy(decisions, form.lift(planner.problem.playing(plan.choice)))


def softened(problem: Problem, advantages: Floats, entropy: float, policy: Floats) -> tuple[Floats, float]:
    """Soft policy iteration from the best `policy` without entropy: the best one with it, and what that gains.

    The reward is that policy's `advantages`, which changes each value by a constant. In units of τ all values then
    lie between 0 and h·log A, however small τ is, or however large the multipliers are.
    """
    chains = Chains(problem)
    with np.errstate(over="ignore"):
        reward = np.clip(advantages / entropy, -1e100, 0.0)
    surprise = np.zeros(len(policy))  # −log π
    was_settled = False
    for _ in range(_MOST_ROUNDS):
        values = chains.of(policy).values(problem.per_state(policy * (reward + surprise))[:, None])[:, 0]
        if was_settled:
            return policy, entropy * float(problem.start @ values)
        q_values = reward + problem.discount * (problem.kernel @ values)
        best = problem.best_per_state(q_values)
        logits = q_values - problem.per_pair(best)
        with np.errstate(under="ignore"):
            log_sums = np.log(problem.per_state(np.exp(logits)))
            surprise = problem.per_pair(log_sums) - logits
            policy = np.exp(-surprise)
        was_settled = (best + log_sums - values).max() <= _SETTLED * (1 + values.max())
    raise UndecidedError("Soft policy iteration did not settle.")
