"""Algorithm 1 of Buckley et al.: eqs (7) and (8), for a trace that lists its iterates or for our own walk."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.arrays import EPS, Floats, Ints, Scalars
from cmdp_lp.numbers.intervals import ends
from cmdp_lp.planning.planner import Plan, Planner
from cmdp_lp.problems.problem import Problem
from primal_dual.descent.accounting import Account
from primal_dual.descent.enclosure import Tail
from primal_dual.descent.log import Passes
from primal_dual.descent.walk import Walk
from verify.claims.expectations import Expected
from verify.claims.rules import update_rule
from verify.claims.trace import Trace
from verify.papers.rules.empirical import empirical_cmdp, prescribed
from verify.papers.rules.steps import after_first

_GAIN = "gain of a better action over the policy"
_BATCH_ENTRIES = 4_000_000


@update_rule("model-based", output=None, ranges={"T": (10, 100_000), "U": (0.05, 100), "eps1": (1e-6, 0.05)})
def model_based(trace: Trace) -> Iterator[Expected]:
    r"""$\hat{P}$ comes from $N$ draws for each pair, $r_p = r + U[0, ω]$, and $b'$ is $b$ shifted. From $λ_0 = 0$,
    $π_t$ is greedy at every state for $r_p + λ_t⋅c$ under $\hat{P}$, and $λ_{t+1}$ is the point of the net nearest
    to $\mathrm{clip}(λ_t - η(\hat{V}_c - b'), 0, U)$. The output mixes all $T$ policies evenly. Parameters that
    are not set are the recipe's.
    """
    if trace.is_foreign:
        yield from _listed_steps(trace)
        return
    run = trace.case.run
    account = trace.case.details(Account)
    iterations, cap, eta, eps1, eps_opt = prescribed(trace, "T", "U", "eta", "eps1", "eps_opt")
    yield from empirical_cmdp(trace)
    walk = account.walk
    yield Expected("top of the net", float(walk.net.cap), cap, 1e-9 * cap)
    yield Expected("spacing of the net", float(walk.net.resolution), eps1, 1e-9 * eps1)
    yield Expected("step size", walk.net.eta, eta, 1e-9 * eta)
    problem = trace.scale.problem(trace.case.empirical_model)
    passes = Passes(walk.segments, walk.net)
    yield trace.multipliers_equal("first multiplier", passes.multipliers[0][:1], 0.0)
    yield from _passes(trace, problem, walk, passes)
    yield Expected("iterations", run.iterations, iterations, 1e-9 * iterations)
    counts = _counts(walk)
    wrong = abs(counts - walk.counts).sum() + (run.accounting == "exact") * abs(counts.sum() - run.iterations)
    yield Expected("iterations that are miscounted", wrong, 0)
    if run.accounting == "exact":
        yield _output(trace, walk)
    elif account.reference:
        yield _stand_in(trace, problem, account.reference.totals[0], eps_opt)
    if account.tail is not None:
        yield from _enclosed(trace, account, account.tail)
        yield _least_reward(trace, problem, account.tail, eta)


def _stand_in(trace: Trace, problem: Problem, reward: float, eps_opt: float) -> Expected:
    """In place of a mixture that was not counted, the policy must be within ε_opt of that reward and b′ on P̂."""
    returned = trace.case.run.policy
    evaluator = Evaluator(problem)
    totals = returned.weights @ np.array([problem.start @ evaluator.state_values(row) for row in returned.by_row])
    shortfall = float((np.append(reward, problem.limits) - totals).max())
    return Expected("shortfall of the returned policy on P̂", shortfall, eps_opt, 1e-9 * trace.h**2, relation="<=")


def _enclosed(trace: Trace, account: Account, tail: Tail) -> Iterator[Expected]:
    """The enclosure is of just the iterations that are left, and the run's values weigh it by their share."""
    walk = account.walk
    total = trace.case.run.iterations
    yield Expected("iterations that are neither made nor enclosed", total - walk.time - tail.iterations, 0)
    stopped = walk.net.multipliers(walk.point)[None]
    yield Expected("first multiplier of the enclosure", tail.start[None], stopped, first=None)
    played = np.flatnonzero(walk.counts)
    made = (walk.counts[played] / total).astype(float) @ walk.regions.totals.array[played]
    expected = made + tail.iterations / total * np.array(ends(tail.values))
    found = np.array(ends(account.values))
    yield Expected("end of the enclosed values", found, expected, 1e-12 * trace.h, first=None)


def _least_reward(trace: Trace, problem: Problem, tail: Tail, eta: float) -> Expected:
    """The enclosure may promise V° − R(0), as in docs/algorithm-1.md, or what even the worst policy earns."""
    distance = float(tail.start @ tail.start)
    regret = distance / (2 * eta * tail.iterations) + eta * float(tail.gradient_bound @ tail.gradient_bound) / 2
    worst = Planner(problem).optimise(-np.identity(1 + trace.d)[0], None).totals[0]
    proved = max(tail.feasible_value - regret, float(worst))
    return Expected("least enclosed reward", tail.values[0].low, proved, 1e-9 * (trace.h + regret), relation="<=")


def _listed_steps(trace: Trace) -> Iterator[Expected]:
    """Without estimates, the perturbation is unknown, and may cost a policy up to ωh at any state."""
    cap, eta, eps1, omega, shift = prescribed(trace, "U", "eta", "eps1", "omega", "shift")
    if "N" in trace.given and not trace.has_estimates:
        trace.may_rest_on("the estimates")
    gains = trace.lagrangian - trace.state_sums(trace.policies * trace.lagrangian)
    allowed = 2 * trace.lagrangian_error + (0.0 if trace.has_estimates else omega * trace.h)
    yield Expected(_GAIN, gains, 0.0, allowed, relation="<=", place=trace.row_name)
    before = trace.multipliers[:-1]
    target = before - eta * (trace.values[:-1, 1:] - trace.problem.limits - shift)
    rounding = eta * trace.value_error + trace.precision * (1 + before) + trace.multiplier_rounding
    low, high = (after_first(0.0, _nearest(side, cap, eps1)) for side in (target - rounding, target + rounding))
    found = _nearest(trace.multipliers, cap, eps1)
    yield trace.multipliers_are(found.clip(low, high))


def _nearest(multipliers: Floats, cap: float, spacing: float) -> Floats:
    """On the net {kε₁ ≤ U} ∪ {U}."""
    inside = multipliers.clip(0, cap)
    below = np.floor(inside / spacing) * spacing
    above = np.minimum(below + spacing, cap)
    return np.asarray(np.where(above - inside <= inside - below, above, below))


def _passes(trace: Trace, problem: Problem, walk: Walk, passes: Passes) -> Iterator[Expected]:
    """Each policy is evaluated afresh. In a pass of many steps λ moves on a line, so its two ends decide."""
    h = trace.h
    planner = Planner(problem)
    times = passes.times
    gradients = np.zeros(passes.multipliers[0].shape)
    errors = np.zeros((len(times), 1))
    gains = np.zeros((2, len(times)))
    order = passes.policies.argsort(kind="stable")
    plan = None
    for own in np.split(order, np.flatnonzero(np.diff(passes.policies[order])) + 1):
        plan = planner.evaluate(walk.regions.choices[passes.policies[own[0]]], plan)
        advantages, error = _advantages(problem, plan)
        gradients[own] = plan.totals[1:] - problem.limits
        errors[own] = error
        for end, multipliers in enumerate(passes.multipliers):
            gains[end, own] = _greatest_gains(advantages, multipliers[own])
    ties = 64 * EPS * h**3 * max(1.0, float(np.abs(problem.payoffs).max())) + 2 * errors[:, 0]
    allowed = ties * (1 + np.abs(passes.multipliers).sum(axis=2))
    end = ((gains[0] <= allowed[0]) & (gains[1] > gains[0])).astype(int)  # the first that is wrong
    each = np.arange(len(times))
    when = np.where(end, passes.last_times, times)
    yield Expected(_GAIN, gains[end, each], 0.0, allowed[end, each], relation="<=", times=when)
    eps1 = float(walk.net.resolution)
    made, projected, rounding = passes.steps(-walk.net.eta * gradients)
    slack = (0.5 + rounding) * eps1 + 2 * walk.net.eta * errors
    yield trace.multipliers_equal("step of the multiplier", made * eps1, projected * eps1, slack, times + 1)
    yield trace.multipliers_equal("gap between two steps", passes.gaps() * eps1, 0.0, times=passes.last_times + 1)


def _advantages(problem: Problem, plan: Plan) -> tuple[Floats, float]:
    """(pairs, 1 + d): Q − V. And a bound on the values' error, from the Bellman residual."""
    q_values = problem.payoffs + problem.discount * (problem.kernel @ plan.values)
    advantages = q_values - plan.values[problem.pair_state]
    residual = np.abs(advantages[plan.choice]).max() + 16 * EPS * np.abs(plan.values).max()
    return advantages, float(problem.duration * residual + 4 * EPS * np.abs(problem.limits).max(initial=0.0))


def _greatest_gains(advantages: Floats, multipliers: Floats) -> Floats:
    """For each λ, the greatest A_r + λ·A_c over the pairs, or 0. Only pairs that gain in the box around count."""
    corners = np.maximum(advantages[:, 1:] * multipliers.min(axis=0), advantages[:, 1:] * multipliers.max(axis=0))
    rivals = advantages[advantages[:, 0] + corners.sum(axis=1) > 64 * EPS * (1 + multipliers.sum(axis=1).min())]
    batches = np.array_split(multipliers, 1 + len(rivals) * len(multipliers) // _BATCH_ENTRIES)
    gains = [(rivals[:, :1] + rivals[:, 1:] @ batch.T).max(axis=0, initial=0.0) for batch in batches]
    return np.concatenate(gains)


def _counts(walk: Walk) -> Scalars:
    """How often each policy was played: in the passes, and in any cycle that the walk repeated without passes."""
    policies = len(walk.counts)
    counts = np.zeros(policies, object)
    segments = walk.segments
    for index, (time, later) in enumerate(pairwise([*(each.time for each in segments), walk.time])):
        tally = segments[index].tally(policies)
        played = np.flatnonzero(tally)
        counts[played] += tally[played].astype(object)
        reached = time + int(tally.sum())
        if later != reached:
            counts += _repeats(walk, index, reached, later - reached)
    return counts


def _repeats(walk: Walk, last: int, time: int, skipped: int) -> Scalars:
    """The counts of `skipped` iterations from `time` on. They are 0 unless those are whole turns of a cycle."""
    segments = walk.segments[: last + 1]
    for first, segment in enumerate(segments):
        if segment.time < time and segment.start == segments[-1].end and not skipped % (time - segment.time):
            turn: Scalars = np.sum([each.tally(len(walk.counts)) for each in segments[first:]], 0, object)
            return turn * (skipped // (time - segment.time))
    return np.zeros(len(walk.counts), object)


def _output(trace: Trace, walk: Walk) -> Expected:
    shares = np.zeros(trace.problem.pair_count)
    for policy in np.flatnonzero(walk.counts):
        choice: Ints = walk.regions.choices[policy]
        shares[choice] += walk.counts[policy] / walk.time
    return trace.output_has(shares, shares)
