"""Small random models with loops, and their optima by trying every deterministic policy.

Nothing here uses the package: a policy is evaluated by powers of its matrix, and SciPy mixes the policies.
"""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from awkward import as_if_large
from scipy.optimize import linprog

import cmdp_lp
from cmdp_lp.model.cmdp import with_signals

KINDS = ("total", "until", "reach", "average", "average-reach", "horizon-reach", "stops")


@dataclass
class Goal:
    name: str
    sign: int
    paid: np.ndarray | None = None  # (S, A); None for a chance
    target: frozenset = frozenset()
    stop: frozenset = frozenset()
    required: frozenset | None = None
    avoids: bool = False


@dataclass
class Question:
    P: np.ndarray
    start: np.ndarray
    goals: list
    limits: list = field(default_factory=list)
    until: frozenset | None = None
    average: bool = False
    horizon: int | None = None


def listed(states):
    return ",".join(map(str, sorted(states)))


def question(kind, rng):
    size = int(rng.integers(2, 4 if kind in ("horizon-reach", "stops") else 6))
    P = np.zeros((size, 2, size))
    for state, action in np.ndindex(size, 2):
        np.add.at(P[state, action], rng.choice(size, rng.choice([1, 1, 2, 4])), 1)
    if kind in ("total", "reach") or rng.random() < 0.3:
        P[-1] = np.eye(size)[-1]
    P /= P.sum(axis=2, keepdims=True)
    start = np.eye(size)[0] if rng.random() < 0.7 else np.eye(size)[[0, 1]].mean(axis=0)

    def some_states():
        return frozenset(rng.choice(size, rng.integers(1, 3)).tolist())

    def goal(index):
        sign = int(rng.choice([-1, 1]))
        if ("reach" in kind and index < 2 and rng.random() < 0.7) or (kind == "stops" and rng.random() < 0.4):
            target = some_states()
            avoids = bool(rng.random() < 0.3)
            name = f"{'avoid' if avoids else 'reach'}[{listed(target)}]"
            before = some_states() if kind == "stops" else frozenset()
            name += f" before[{listed(before)}]" * bool(before)
            return Goal(name, sign, None, target, target | before, avoids=avoids)
        paid = rng.integers(0, 4, (size, 2)) * (rng.random((size, 2)) < 0.6)
        if "average" not in kind and "horizon" not in kind:
            # Mostly harm, with gains where the episode is likely to end, and now and then anywhere.
            gains = (P[:, :, -1] > 0) | (rng.random((size, 2)) < 0.1)
            paid = sign * paid * np.where(gains & (rng.random((size, 2)) < 0.7), 1, -1)
            paid[-1] *= not (P[-1, :, -1] == 1).all()
        if kind != "stops":
            return Goal(f"x{index}", sign, paid)
        stop = some_states()
        word = rng.choice(["before", "until"])
        return Goal(
            f"x{index} {word}[{listed(stop)}]", sign, paid, stop=stop, required=stop if word == "until" else None
        )

    goals = list(
        {each.name: each for each in map(goal, range(rng.integers(1, 3 if kind == "stops" else 4)))}.values()
    )
    asked = Question(P, start, goals, average="average" in kind, horizon=2 if "horizon" in kind else None)
    if kind == "until":
        asked.until = frozenset([size - 1])
        for each in goals:
            each.stop = each.required = asked.until
    return asked


def model_of(asked):
    size = len(asked.P)
    plain = cmdp_lp.CMDP.from_arrays(asked.P, np.zeros((size, 2)), None, None, asked.start, 0.5)
    signals = {goal.name.split()[0]: goal.paid.ravel() * 1.0 for goal in asked.goals if goal.paid is not None}
    objective, *bounded = asked.goals
    return with_signals(plain, lambda _: signals).with_problem(
        discount=1,
        horizon=asked.horizon,
        **{"maximize" if objective.sign > 0 else "minimize": objective.name},
        constraints=[
            f"{goal.name}{'>=' if goal.sign > 0 else '<='}{limit * goal.sign}"
            for goal, limit in zip(bounded, asked.limits)
        ],
        until=asked.until and listed(asked.until),
        average=asked.average,
    )


def histories(asked):
    """Each (state, what each goal has come to, step) that can occur, and where each action leads from it."""

    def arrive(state, outcomes, step):
        outcomes = tuple(
            outcome or ("hit" if state in goal.target else "stopped" if state in goal.stop else "")
            for goal, outcome in zip(asked.goals, outcomes)
        )
        return state, outcomes, step

    nodes = [arrive(state, [""] * len(asked.goals), 0) for state in np.flatnonzero(asked.start)]
    moves = []
    for state, outcomes, step in nodes:
        moves.append([{}, {}])
        for action, following in zip(*np.nonzero(asked.P[state])):
            node = arrive(following, outcomes, step + (asked.horizon is not None))
            if step == asked.horizon or all(outcomes):
                node = state, outcomes, step
            if node not in nodes:
                nodes.append(node)
            row = moves[-1][action]
            row[nodes.index(node)] = row.get(nodes.index(node), 0) + asked.P[state, action, following]
    kernel = np.zeros((len(nodes), 2, len(nodes)))
    for index, action in np.ndindex(len(nodes), 2):
        kernel[index, action, list(moves[index][action])] = list(moves[index][action].values())
    return nodes, kernel


def deterministic_values(asked, most=4096):
    """(policies, goals), signed, with ±inf for a total that has no end; or None if there are too many policies."""
    nodes, kernel = histories(asked)
    decides = [not (step == asked.horizon or all(outcomes)) for _, outcomes, step in nodes]
    if 2 ** sum(decides) > most:
        return None
    choices = np.array(list(itertools.product(*[range(1 + free) for free in decides])))
    every = np.arange(len(nodes))
    start = np.zeros(len(nodes))
    start[: np.count_nonzero(asked.start)] = asked.start[asked.start > 0]
    chains = kernel[every, choices]
    limit = (chains + np.eye(len(nodes))) / 2  # lazy, so that a periodic chain converges too
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=2, keepdims=True)
    lasting = start @ limit
    passing = start @ (np.linalg.inv(np.eye(len(nodes)) - chains + limit) - limit)
    states = np.array([state for state, _, _ in nodes])
    values = []
    for index, goal in enumerate(asked.goals):
        outcome = np.array([outcomes[index] for _, outcomes, _ in nodes])
        if goal.paid is None:
            chance = lasting @ (outcome == "hit")
            values.append(goal.sign * (1 - chance if goal.avoids else chance))
            continue
        paid = goal.sign * goal.paid[states, choices] * ((outcome == "") & decides)
        gain = (lasting * paid).sum(axis=1)
        if asked.average:
            values.append(gain)
            continue
        total = (passing * paid).sum(axis=1)
        total[(lasting * np.abs(paid)).sum(axis=1) > 1e-9] = -np.inf
        if goal.required is not None:
            total[lasting @ (outcome == "") > 1e-9] = -np.inf
        values.append(total)
    return np.array(values).T


def best_mixture(values, limits):
    """V* (None if infeasible) and ζ*, over the mixtures of those policies."""
    count = len(values)
    simplex = {"A_eq": np.ones((1, count)), "b_eq": [1]}
    if not limits:
        return values[:, 0].max(), None
    limits = np.array(limits, float)
    best = linprog(-values[:, 0], -values[:, 1:].T, -limits, **simplex)
    widest = linprog(
        np.append(np.zeros(count), -1),
        np.column_stack([-values[:, 1:].T, np.ones(len(limits))]),
        -limits,
        np.append(np.ones(count), 0)[None],
        [1],
        bounds=[(0, None)] * count + [(None, None)],
    )
    return (-best.fun if best.status == 0 else None), -widest.fun


def has_gaining_loop(asked):
    """Whether some policy pays a signal for ever without losing by it."""
    nodes, kernel = histories(asked)
    states = np.array([state for state, _, _ in nodes])
    flow = (np.eye(len(nodes))[:, None] - kernel).reshape(-1, len(nodes)).T
    for index, goal in enumerate(asked.goals):
        if goal.paid is not None:
            counts = np.array([outcomes[index] == "" for _, outcomes, _ in nodes])
            paid = (goal.sign * goal.paid[states] * counts[:, None]).ravel()
            found = linprog(-np.maximum(paid, 0), -paid[None], [0], flow, np.zeros(len(nodes)), bounds=(0, 1))
            if found.fun < -1e-9:
                return True
    return False


def check_against_brute_force(kind, rng):
    """Returns what came of the question, or raises AssertionError."""
    asked = question(kind, rng)
    values = deterministic_values(asked)
    if values is None:
        return "too large"
    values = values[np.isfinite(values).all(axis=1)]
    some = values[rng.integers(len(values), size=3)].mean(axis=0) if len(values) else np.zeros(len(asked.goals))
    asked.limits = [Fraction(round(8 * each + rng.choice([-1, 0, 0, 1])), 8) for each in some[1:]]
    model = model_of(asked)
    try:
        exactly = cmdp_lp.solve(model, exact=True)
    except cmdp_lp.InputError as error:
        assert not len(values) if str(error).startswith("No policy") else has_gaining_loop(asked), error
        return "refused"
    value, slater = best_mixture(values, asked.limits)
    answers = [exactly, cmdp_lp.solve(model), cmdp_lp.solve(model, "lp")]
    with as_if_large(), suppress(cmdp_lp.UndecidedError):  # so that exact arithmetic cannot come to the rescue
        unaided = cmdp_lp.solve(model)
        _ = unaided.slater
        answers.append(unaided)
    for answer in answers:
        assert slater is None or abs(answer.slater.value - slater) < 1e-7, (answer.slater.value, slater)
        if slater is not None:
            assert abs(cmdp_lp.evaluate(model, answer.slater.policy).margins.min() - slater) < 1e-7
        assert answer.status == ("infeasible" if value is None else "optimal")
        if value is not None:
            _check_optimum(answer, answers[0], value * model.objective.sign, values, asked.limits)
    return answers[0].status if len(answers) == 4 else "undecided in floating point"


def _check_optimum(optimum, exact, value, values, limits):
    assert abs(optimum.value - value) < 1e-7, (optimum.value, value)
    assert optimum.certificate.lower - 1e-12 <= exact.value <= optimum.certificate.upper + 1e-12
    if not any("may not have the least sum" in note for note in optimum.notes):
        assert abs(optimum.multipliers.sum() - exact.multipliers.sum()) < 1e-6 * (1 + exact.multipliers.sum())
    dual = (values[:, 0] + (values[:, 1:] - np.array(limits, float)) @ optimum.multipliers).max()
    assert abs(dual - value * optimum.model.objective.sign) < 1e-6
    for policy in (optimum.policy, optimum.mixture):
        played = cmdp_lp.evaluate(optimum.model, policy)
        assert abs(played.value - value) < 1e-7 and played.violation < 1e-7
