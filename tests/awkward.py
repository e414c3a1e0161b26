"""Random models built to trouble a solver, and the check of a floating-point answer against the exact one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from unittest import mock

import numpy as np
from flint import fmpq

import cmdp_lp
from cmdp_lp import CMDP, Infeasible, Optimum, UndecidedError
from cmdp_lp.formats.native import from_document
from cmdp_lp.linalg import methods
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.solvers import rules
from cmdp_lp.solvers.exact.planner import RationalPlanner, fraction
from cmdp_lp.solvers.exact.tables import rationals
from cmdp_lp.solvers.lp import simplex

Rng = np.random.Generator


@dataclass
class Tables:
    kernel: Floats  # (S, A, S): weights, of which the rows are normalised exactly
    signals: Floats  # (1 + d, S, A)
    start: Floats  # weights too


def _deterministic(tables: Tables, rng: Rng) -> None:
    size, actions, _ = tables.kernel.shape
    tables.kernel = np.identity(size)[rng.integers(size, size=(size, actions))]


def _absorbing(tables: Tables, rng: Rng) -> None:
    tables.kernel[-1] = np.identity(len(tables.start))[-1]


def _rare_failure(tables: Tables, rng: Rng) -> None:
    tables.kernel[:, :, -1] = 10.0 ** -rng.integers(5, 14) * rng.integers(3, size=tables.kernel.shape[:2])
    tables.kernel[:, :, 0] += 1
    _absorbing(tables, rng)
    tables.signals[-1] = 0
    tables.signals[-1, -1] = -1


def _unreachable_jackpot(tables: Tables, rng: Rng) -> None:
    tables.kernel[:, :, -1] = tables.start[-1] = 0
    tables.kernel[:, :, 0] += 1
    tables.start[0] += 1
    tables.signals[:, -1] *= 1e9


def _tied_actions(tables: Tables, rng: Rng) -> None:
    tables.kernel[:, -1], tables.signals[:, :, -1] = tables.kernel[:, 0], tables.signals[:, :, 0]
    tables.signals[0, :, -1] *= 1 + rng.choice([0, 2e-16, 1e-12, 1e-8])


def _whole_numbers(tables: Tables, rng: Rng) -> None:
    tables.signals = rng.integers(-1, 2, tables.signals.shape).astype(float)


def _hazard(tables: Tables, rng: Rng) -> None:
    tables.signals[-1] = -1.0 * (rng.random(tables.signals.shape[1:]) < 0.25)


def _zero_signal(tables: Tables, rng: Rng) -> None:
    tables.signals[rng.integers(len(tables.signals))] = 0


def _repeated_signal(tables: Tables, rng: Rng) -> None:
    tables.signals[-1] = tables.signals[rng.integers(len(tables.signals))] * rng.choice([1, 2, -1])


def _scales(tables: Tables, rng: Rng) -> None:
    tables.signals *= 10.0 ** rng.integers(-12, 13, (len(tables.signals), 1, 1))


def _big_penalty(tables: Tables, rng: Rng) -> None:
    signal = tables.signals[rng.integers(len(tables.signals))]
    signal[rng.random(signal.shape) < 0.2] = -(10.0 ** rng.choice([6, 9, 12, 30]))


def _offset(tables: Tables, rng: Rng) -> None:
    tables.signals[rng.integers(len(tables.signals))] += rng.choice([-0.5, 1e3, 1e6])


TWISTS: list[Callable[[Tables, Rng], None]] = [
    _deterministic,
    _absorbing,
    _rare_failure,
    _unreachable_jackpot,
    _tied_actions,
    _whole_numbers,
    _hazard,
    _zero_signal,
    _repeated_signal,
    _scales,
    _big_penalty,
    _offset,
]
DISCOUNTS = ["0", "1e-9", "0.5", "0.9", "0.9", "0.99", "0.9999", "0.999999", "0.999999999"]
CLOCKS = ["discounted", "horizon", "ending"]


def _tables(rng: Rng, size: int, actions: int, d: int) -> Tables:
    kernel = rng.integers(1, 10, (size, actions, size)) * (rng.random((size, actions, size)) < rng.uniform(0.1, 1))
    kernel += np.identity(size, int)[rng.integers(size, size=(size, actions))]
    start = np.eye(1, size)[0] if rng.random() < 0.5 else rng.integers(1, 5, size)
    return Tables(kernel * 1.0, rng.random((1 + d, size, actions)).round(6), start * 1.0)


def _distribution(weights: Floats) -> dict[int, Fraction]:
    exact = {index: Fraction(repr(weight)) for index, weight in enumerate(weights.tolist()) if weight}
    total = sum(exact.values())
    return {index: weight / total for index, weight in exact.items()}


def _posed(tables: Tables, rng: Rng, clock: str, discount: str, ragged: bool) -> CMDP:
    """With limits of 0. Each signal is stored negated half of the time, to be minimised or bounded above."""
    size, actions, _ = tables.kernel.shape
    kernel, timing = tables.kernel, {"discount": discount}
    if clock == "horizon":
        timing = {"discount": str(rng.choice(["1", discount])), "horizon": int(rng.integers(1, 5))}
    if clock == "ending":
        exits = rng.choice([0.1, 1, 10], (size, actions, 1)) * (1 - float(discount))
        kernel, timing = np.concatenate([kernel, exits * kernel.sum(axis=2, keepdims=True)], 2), {"discount": "1"}
    pairs = [(s, a) for s in range(size) for a in range(actions) if not (a and ragged and rng.random() < 0.3)]
    signs = rng.choice([1, -1], len(tables.signals))
    document = {
        **timing,
        "initial": {str(state): chance for state, chance in _distribution(tables.start).items()},
        "transitions": [[*pair, *move] for pair in pairs for move in _distribution(kernel[pair]).items()],
        "signals": {
            f"x{index}": [[*pair, float(sign * signal[pair])] for pair in pairs]
            for index, (sign, signal) in enumerate(zip(signs, tables.signals))
        },
        "objective": {"maximize" if signs[0] > 0 else "minimize": "x0"},
        "constraints": [
            {"signal": f"x{index}", "at_least" if signs[index] > 0 else "at_most": 0}
            for index in range(1, len(signs))
        ],
    }
    return from_document(document).pose()


def best_plan(planner: RationalPlanner, weights: np.ndarray) -> np.ndarray:
    """The exact totals of a policy that maximises the weighted sum of the signed signals."""
    plan = planner.evaluate(planner.problem.first_pair[:-1])
    while ((choice := planner.improve(plan, weights)[0]) != plan.choice).any():
        plan = planner.evaluate(choice)
    return plan.totals


def _with_signed_limits(model: CMDP, limits: np.ndarray) -> CMDP:
    return model.with_limits([fraction(limit) * int(sign) for limit, sign in zip(limits, model.posed.signs[1:])])


def _landmarks(model: CMDP, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The constraint values of the unconstrained optimum, and of a policy on the edge of what is feasible."""
    planner, d = RationalPlanner(model, model.posed.form.tabulated().origins), len(model.constraints)
    towards = rationals([0, *rng.integers(1, 4, d).tolist()])
    return best_plan(planner, rationals([1] + [0] * d))[1:], best_plan(planner, towards)[1:]


def ordinary_model(rng: Rng, clock: str = "discounted", size: int = 6, actions: int = 3, d: int = 2) -> CMDP:
    """Well scaled, with room under every limit and no ties: any method should certify it unaided."""
    tables = _tables(rng, size, actions, d)
    tables.signals += 0.1
    model = _posed(tables, rng, clock, "0.9", ragged=False)
    free, edge = _landmarks(model, rng)
    return _with_signed_limits(model, (free + 2 * edge) / 3 * rationals(1 - rng.uniform(0.01, 0.03, d).round(6)))


def awkward_model(rng: Rng, most_states: int = 8) -> CMDP:
    """Degenerate or badly scaled in up to three ways, with limits on, near or beyond the edge of feasibility."""
    size, actions, d = int(rng.integers(1, most_states + 1)), int(rng.integers(1, 4)), int(rng.integers(5))
    tables = _tables(rng, size, actions + (rng.random() < 0.8 and actions == 1), d)
    for index in rng.choice(len(TWISTS), rng.integers(4), replace=False):
        TWISTS[index](tables, rng)
    clock = str(rng.choice(CLOCKS, p=[0.6, 0.2, 0.2]))
    model = _posed(tables, rng, clock, str(rng.choice(DISCOUNTS)), ragged=rng.random() < 0.3)
    if d == 0:
        return model
    free, edge = _landmarks(model, rng)
    share = fmpq(int(rng.choice([0, 3, 5, 5, 9, 10, 10, 12])), 10)
    limits = free + (edge - free) * share
    nudge = rng.choice([0, 0, 0, -0.1, -0.01, -1e-8, 1e-8, -1e-12, 1e-12])
    limits = limits + abs(limits) * rationals([nudge])[0]
    if rng.random() < 0.2:
        limits[-1] = fmpq(0)
    if rng.random() < 0.5:  # as a user would type them
        limits = rationals(Fraction(f"{float(fraction(limit)):.12g}") for limit in limits)
    return _with_signed_limits(model, limits)


@contextmanager
def as_if_large() -> Iterator[None]:
    """Solve small models as large ones are solved: sparsely, and with no exact arithmetic to fall back on."""
    with (
        mock.patch.object(rules, "exact_suits", lambda *_: False),
        mock.patch.object(simplex, "suits", lambda _: False),
        mock.patch.object(methods, "DENSE_STATES", 0),
    ):
        yield


def faults(
    model: CMDP, found: Optimum | Infeasible, truth: Optimum | Infeasible, large: bool = False
) -> list[str]:
    """What is wrong with an answer, given the exact one. Its parts are judged in exact arithmetic.

    The answer for a `large` model may be feasible only within tolerance, if it says so.
    """
    excused = large and isinstance(found, Optimum) and not found.certificate.feasibility_proved
    if found.status != truth.status and not excused:
        return [f"{found.status}, but the model is {truth.status}"]
    planner, checks = RationalPlanner(model, model.posed.form.tabulated().origins), {}
    if (zeta := truth.slater.exact) is not None:
        with suppress(*[UndecidedError] * large):
            slater = found.slater
            checks["Slater constant"] = large or abs(slater.value - zeta) <= 3e-8 * abs(zeta)
            checks["Slater bounds"] = slater.lower <= float(zeta) <= slater.upper
            checks["Slater sign"] = slater.value * zeta >= 0
    if isinstance(found, Infeasible):
        checks["weights"] = found.slater.exact is not None or _dual_value(planner, 0.0, found.weights) < 0
    elif found.exact is not None:
        checks["exact value"] = found.exact.value == truth.exact.value
    else:
        checks |= _policy_checks(planner, found, truth, excused)
    return [name for name, passed in checks.items() if not passed]


def _dual_value(planner: RationalPlanner, objective_weight: float, multipliers: Floats) -> Fraction:
    prices = rationals([objective_weight, *multipliers.tolist()])
    return fraction(best_plan(planner, prices) @ prices - (prices[1:] * planner.limits).sum())


def _policy_checks(
    planner: RationalPlanner, found: Optimum, truth: Optimum | Infeasible, excused: bool
) -> dict[str, bool]:
    model, problem, certificate = found.model, planner.problem, found.certificate
    policy = rationals(found.model.posed.form.reduced().project(found.policy.by_row).tolist())
    policy = policy / problem.per_state(policy)[problem.pair_state]
    totals = planner.totals(policy)
    with mock.patch.object(planner, "payoffs", abs(planner.payoffs)):
        sizes = np.array([float(fraction(size)) for size in planner.totals(policy)])
    allowed, earned = 1e-9 * sizes[0] + 1e-100, fraction(totals[0])
    margins = np.array([float(fraction(margin)) for margin in totals[1:] - planner.limits])
    spans = sizes[1:] + np.abs(problem.limits)
    mixed = cmdp_lp.evaluate(model, found.mixture)
    checks = {
        "own value": abs(Fraction(found.value) * model.objective.sign - earned) <= allowed,
        "violation": (-margins <= np.minimum(certificate.violation, 1e-9 * spans + 1e-100)).all(),
        "multipliers": _dual_value(planner, 1.0, found.multipliers) - earned <= 2 * allowed,
        "mixture size": len(found.mixture) <= len(margins) + 1,
        "mixture value": abs(mixed.value - found.value) <= 10 * allowed + mixed.errors[0],
        "mixture margins": (mixed.margins >= -1e-8 * spans - mixed.errors[1:]).all(),
    }
    if isinstance(truth, Optimum):
        checks["gap"] = model.objective.sign * truth.exact.value - earned <= certificate.gap <= allowed
    if isinstance(truth, Optimum) and not excused:
        least = np.abs(found.multipliers - truth.multipliers) @ spans <= allowed
        least = least or found.multipliers.sum() <= truth.multipliers.sum() * 1.0001
        checks |= {
            "value": abs(Fraction(found.value) - truth.exact.value) <= allowed,
            "bounds": certificate.lower <= truth.exact.value <= certificate.upper,
            "least multipliers": least or "may not have the least sum" in "".join(found.notes),
        }
    return checks
