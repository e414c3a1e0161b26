"""Coin-Betting Politex: Algorithm 2 of Liu's thesis, with eqs (3.5) to (3.7).

Every bet depends on all the coins before it, so each sum is carried with a bound on its error.
"""

import math
from collections.abc import Iterator

import numpy as np

from cmdp_lp import evaluate
from cmdp_lp.model.policy_arrays import rows_of_arrays
from cmdp_lp.numbers.arrays import Floats
from primal_dual.features.maps import Choice
from primal_dual.learners.coin_betting.margin import SlaterSample
from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.chance import LEVEL
from verify.papers.rules.rollouts import rollout_rule
from verify.papers.rules.steps import after_first, policies_between, softmax_bounds

_LEAST_ROLLOUTS = 10_000  # behind an estimate of ζ


@rollout_rule("coin-betting")
def coin_betting(trace: Trace) -> Iterator[Expected]:
    r"""From $π_0$ and $λ_0$, the policy follows eqs (3.5) and (3.6) on the advantages of
    $\frac{\hat{Q}_r + λ_t⋅\hat{Q}_c}{h(1 + dU)}$, and each multiplier follows the chosen form of eq. (3.7) on
    $\hat{V}_c - b$. Unless set, $π_0$ is uniform, $λ_0 = 0$ and $U = \frac{2h}{ζ}$.
    """
    if estimated := _estimated_slater(trace):
        radius = trace.h * math.sqrt(-math.log(LEVEL) / (2 * _LEAST_ROLLOUTS))
        yield Expected("estimate of ζ", estimated, trace.slater(), radius, relation="<=")
    if not trace.is_foreign and isinstance(sample := trace.case.run.details, SlaterSample):
        yield from _slater_sample(trace, sample, estimated)
    cap = trace.parameter("U", 2 * trace.h / estimated) if estimated else trace.multiplier_cap("U")
    yield _policies(trace, _prior(trace), 1 / (trace.h * (1 + trace.d * cap)))
    start = trace.parameter("lambda0", 0.0)
    bets, errors = _DUAL_RULES[trace.parameter("dual", "repaired")](trace, start, cap)
    low = after_first(start, (bets - errors).clip(0, cap)[:-1])
    high = after_first(start, (bets + errors).clip(0, cap)[:-1])
    yield trace.multipliers_are((low + high) / 2, (high - low) / 2)


def _estimated_slater(trace: Trace) -> float | None:
    """Line 2, where a run of ours has made it."""
    if trace.is_foreign or trace.case.known_model or {"U", "zeta"} & set(trace.given) or not trace.d:
        return None
    reported = trace.case.run.parameters.get("zeta")
    return reported and float(reported / trace.scale.spans[1:].max())


def _slater_sample(trace: Trace, sample: SlaterSample, used: float | None) -> Iterator[Expected]:
    """ζ is the least mean margin less Hoeffding's radius at δ/d, if that leaves more than half of it."""
    draws = sum(sample.rollouts)
    model = trace.case.in_unit_scale.model
    parts = [(rollouts / draws, policy) for rollouts, policy in zip(sample.rollouts, sample.policies) if rollouts]
    values = evaluate(model, parts).constraint_values
    scatter = trace.h * math.sqrt(math.log(2 * trace.d / LEVEL) / (2 * draws))
    cut_off = trace.h * model.discount**sample.length
    slack = scatter + cut_off
    yield Expected("mean of the rollouts behind ζ", sample.means[None], values[None], slack, first=None)
    margin = float((sample.means - trace.problem.limits.clip(0, trace.h)).min())
    radius = trace.h * math.sqrt(math.log(trace.d / trace.case.delta) / (2 * draws))
    if margin > 2 * radius:
        yield Expected("ζ from those rollouts", used or 0.0, margin - radius, 1e-9 * trace.h)
    elif used:
        yield Expected("ζ that the rollouts do not confirm", used, trace.slater(), 1e-6 * trace.h)


def _prior(trace: Trace) -> Floats:
    chosen = trace.parameter("policy0", Choice("uniform"))
    if chosen.array is not None:
        return np.asarray(rows_of_arrays(trace.case.model, chosen.array[None])[0])
    return trace.problem.playing(trace.problem.first_pair[:-1]) if chosen.label == "first" else trace.uniform


def _policies(trace: Trace, prior: Floats, normaliser: float) -> Expected:
    """w_{t+1} = Σ coins/(t + 1 + T/2) · Π(1 + coin·w/wealth), and π_{t+1} ∝ π₀·[w_{t+1}]₊, or π₀ if that is 0."""
    advantages = normaliser * (trace.lagrangian - trace.state_sums(trace.policies * trace.lagrangian))
    error = 2 * normaliser * trace.lagrangian_error
    coins, errors = _coins(trace, prior, advantages, error)
    sums = coins.cumsum(axis=0)
    sum_errors = errors.cumsum(axis=0)
    clock = trace.T / 2 + np.arange(len(trace))[:, None]
    fractions = (sums - coins) / clock
    growth = np.maximum(1 + coins * fractions, 1e-9)  # at least 1/3, unless the trace has already departed
    log_wealth = np.log(growth).cumsum(axis=0)
    drift = 3 * (errors * np.abs(fractions) + (np.abs(coins) + errors) * sum_errors / clock).cumsum(axis=0)
    with np.errstate(divide="ignore"):
        least = np.log(prior * np.maximum(sums - sum_errors, 0.0)) + log_wealth - drift
        most = np.log(prior * np.maximum(sums + sum_errors, 1e-300)) + log_wealth + drift
    low, high = softmax_bounds(trace, least, most)
    may_be_idle = np.isinf(trace.state_maxima(least))
    low = np.where(may_be_idle, 0.0, low)
    high = np.where(may_be_idle, prior > 0, high)
    return policies_between(trace, prior, low[:-1], high[:-1])


def _coins(trace: Trace, prior: Floats, advantages: Floats, error: Floats) -> tuple[Floats, Floats]:
    """The advantage where w_t > 0, and elsewhere its positive part; with their errors.

    Where rounding could decide the sign of w_t, the recorded policy shows it, unless that is π₀, or is a 0 that a
    foreign trace may have rounded to.
    """
    played = trace.policies > 0
    like_prior = trace.state_maxima(np.abs(trace.policies - prior)) <= 4 * trace.precision
    uninformative = np.where(played, like_prior, trace.is_foreign)
    gains = np.maximum(advantages, 0.0)
    losses = advantages - gains
    may_gain = advantages > -error
    coins = np.empty_like(advantages)
    errors = np.empty_like(advantages)
    total = np.zeros(len(prior))
    total_error = np.zeros(len(prior))
    for t in range(len(trace)):
        unsure = np.abs(total) < total_error
        betting = np.where(unsure, played[t], total > 0)
        unknown = unsure & uninformative[t]
        coins[t] = gains[t] + losses[t] * betting
        errors[t] = error[t] * (betting | unknown | may_gain[t]) - losses[t] * unknown
        total += coins[t]
        total_error += errors[t]
    return coins, errors


def _printed(trace: Trace, start: float, cap: float) -> tuple[Floats, Floats]:
    """(T, d): the bet after each iteration and its error. Eq. (3.7) has β = (1 − γ)·2σ(x − 1)."""
    h = trace.h
    margins = trace.margins
    error = _margin_errors(trace)
    sizes = h + np.abs(margins).cumsum(axis=0)
    fractions = 2 / (1 + np.exp(1 - 2 * margins.cumsum(axis=0) / sizes))
    wealth = 1 - ((trace.multipliers - start) * margins).cumsum(axis=0) / h
    wealth_errors = _winnings_errors(trace, start) / h
    return start - fractions * wealth, 2 * error / sizes * np.abs(wealth) + 2 * wealth_errors


def _repaired(trace: Trace, start: float, cap: float) -> tuple[Floats, Floats]:
    """β = (1 − γ)·tanh(x/2), on a free bet. A margin that would push it further out of [0, U] counts as 0."""
    bets = np.zeros(trace.margins.shape)
    errors = np.full(bets.shape, np.inf)
    for index in range(trace.d):
        followed = list(_free_bets(trace, index, start, cap))
        bets[: len(followed), index], errors[: len(followed), index] = np.reshape(followed, (-1, 2)).T
    return bets, errors


def _free_bets(trace: Trace, index: int, start: float, cap: float) -> Iterator[tuple[float, float]]:
    """One constraint's, with their errors. They end if rounding alone decides whether a margin counts."""
    h = trace.h
    total = size = total_error = stake = stake_error = wealth_error = 0.0
    wealth = 1.0
    for margin, played in zip(trace.margins[:, index].tolist(), trace.multipliers[:, index].tolist()):
        outside = (stake - start if margin > 0 else start - stake - cap) if not 0 < played < cap else -math.inf
        if abs(outside) < stake_error and abs(margin) > trace.value_error:
            return
        counted = 0.0 if outside > 0 else margin
        error = 0.0 if outside > stake_error and abs(margin) > trace.value_error else 2 * trace.value_error
        total += counted
        size += abs(counted)
        total_error += error
        wealth += stake * counted / h
        wealth_error += (abs(stake) * error + stake_error * abs(counted)) / h
        fraction = math.tanh(total / (h + size))
        stake = fraction * wealth
        stake_error = 2 * total_error / (h + size) * abs(wealth) + abs(fraction) * wealth_error
        yield start - stake, stake_error


def _practical(trace: Trace, start: float, cap: float) -> tuple[Floats, Floats]:
    """Jain et al.'s experiments: λ = λ₀ − Σg·(L + R)/(L·max(Σ|g| + L, 8L)), with L = max |g| and winnings R."""
    margins = trace.margins
    error = _margin_errors(trace)
    largest = np.maximum(np.maximum.accumulate(np.abs(margins), axis=0), 1e-100)
    sizes = np.maximum(np.abs(margins).cumsum(axis=0) + largest, 8 * largest)
    wealth = 1 + np.maximum((start - trace.multipliers) * margins, 0.0).cumsum(axis=0) / largest
    errors = 20 * error / sizes * wealth + (_winnings_errors(trace, start) + trace.value_error * wealth) / largest
    return start - margins.cumsum(axis=0) / sizes * wealth, errors


def _margin_errors(trace: Trace) -> Floats:
    """(T, 1): of the sum of the margins so far."""
    return trace.value_error * np.arange(1.0, len(trace) + 1)[:, None]


def _winnings_errors(trace: Trace, start: float) -> Floats:
    """(T, d): of Σ (λ_t − λ₀)·g_t."""
    rounding = trace.precision * (1 + np.abs(trace.multipliers)) + trace.multiplier_rounding
    of_multipliers = rounding * np.abs(trace.margins)
    return np.asarray((np.abs(trace.multipliers - start) * trace.value_error + of_multipliers).cumsum(axis=0))


_DUAL_RULES = {"printed": _printed, "repaired": _repaired, "practical": _practical}
