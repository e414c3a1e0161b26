"""The choices on which `verify` tries a quantified claim: corners, the optimum's, the run's and random ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy import sparse

from cmdp_lp import CMDP, Infeasible, Optimum, Policy
from cmdp_lp.model.cmdp import with_kernels
from cmdp_lp.model.dynamics import Stage
from cmdp_lp.numbers.arrays import Floats, Sparse
from primal_dual import Run
from verify.claims.choices import Choice, Chooser, Quantifier
from verify.claims.findings import PremiseFailedError
from verify.report.numbers import number

Source = Literal["optimum", "run", "low", "high", "corner", "near", "random"]
_SOURCES: tuple[Source, ...] = ("random", "run", "optimum", "corner", "low", "high", "near")
_FEW = 4  # for our own claims, which every report judges
_LARGE = 50_000  # transitions, from which they get only one
_MIXED_DRAWS = 9


class Asking(Protocol):
    """The `Case` that asks, in the scale in which its claim sees it."""

    @property
    def seed(self) -> int: ...
    @property
    def model(self) -> CMDP: ...
    @property
    def answer(self) -> Optimum | Infeasible: ...
    @property
    def finished_run(self) -> Run | None: ...


def handful(case: Asking, thorough: bool = True) -> Iterator[Chooser]:
    """All objects from one source, for each in turn, and then from mixed sources."""
    few = _FEW if case.model.posed.form.nonzeros < _LARGE else 1
    sources = [*_SOURCES, *[None] * _MIXED_DRAWS] if thorough else _SOURCES[:few]
    for index, source in enumerate(sources):
        yield Sampler(source, (case.seed, index))


@dataclass(frozen=True)
class Sampler:
    source: Source | None = "random"
    seed: tuple[int, ...] = (0,)

    def __call__(self, quantifier: Quantifier, case: Asking) -> Choice:
        rng = np.random.default_rng([*self.seed, *quantifier.name.encode()])
        source = self.source or _SOURCES[rng.integers(len(_SOURCES))]
        if quantifier.kind == "model":
            return _nearby_model(case.model, source, rng)
        if quantifier.kind == "policy":
            return _stationary(case.model, _policy(case, source, rng))
        if quantifier.kind == "multipliers" and (own := _multipliers(case, source)) is not None:
            return own
        shares = rng.random(len(case.model.constraints) if quantifier.kind == "multipliers" else ())
        shaped = {"low": 0 * shares, "high": 0 * shares + 1, "corner": shares.round(), "near": 1e-3**shares}
        return quantifier.low + (quantifier.high - quantifier.low) * shaped.get(source, shares)


def _multipliers(case: Asking, source: Source) -> Floats | None:
    if source == "optimum" and isinstance(case.answer, Optimum):
        return case.answer.multipliers
    iterates = case.finished_run.iterates if source == "run" and case.finished_run else None
    return None if iterates is None or iterates.multipliers is None else iterates.multipliers[-1]


def _policy(case: Asking, source: Source, rng: np.random.Generator) -> Floats:
    """By row. "low" is the uniform policy, and "near" lies near the optimum's."""
    decisions = case.model.posed.decisions
    if source == "run" and case.finished_run:
        return np.asarray(case.finished_run.policy.by_row[-1])
    weights = np.ones(decisions.rows) if source == "low" else rng.exponential(size=decisions.rows)
    if source in ("high", "corner"):
        weights = 1.0 * (weights == np.maximum.reduceat(weights, decisions.first_row[:-1])[decisions.point])
    policy: Floats = weights / np.add.reduceat(weights, decisions.first_row[:-1])[decisions.point]
    if source in ("optimum", "near") and isinstance(case.answer, Optimum):
        share = 0.01 if source == "near" else 0.0
        if isinstance(best := case.answer.policy, Policy):
            return (1 - share) * best.by_row + share * policy
    return policy


def _stationary(model: CMDP, policy: Floats) -> Floats:
    """(S, A). With a horizon it is the policy's first step, kept to the actions that every step has."""
    decisions = model.posed.decisions
    if not decisions.timed:
        return decisions.spread(policy)
    lasting = decisions.spread(np.ones(decisions.rows)).min(axis=0)
    if not lasting.any(axis=1).all():
        raise PremiseFailedError("each state has an action that it keeps at every step")
    table = decisions.spread(policy)[0] * lasting
    table = np.where(table.any(axis=1, keepdims=True), table, lasting)
    return np.asarray(table / table.sum(axis=1, keepdims=True))


def _nearby_model(model: CMDP, source: Source, rng: np.random.Generator) -> CMDP:
    """A share of each row goes to one state: the same for all rows, or each row's own."""
    share = {"low": 0.0, "near": 1e-3, "high": 1.0}.get(source, 1e-2 ** rng.random())

    def moved(stage: Stage) -> Sparse:
        pairs, size = stage.kernel.shape
        targets = np.broadcast_to(rng.integers(size, size=1 if source in ("near", "corner") else pairs), pairs)
        jumps = sparse.csr_array((np.ones(pairs), (np.arange(pairs), targets)), shape=(pairs, size))
        return sparse.csr_array((1 - share) * stage.kernel + share * jumps)

    return with_kernels(model, [moved(stage) for stage in model.dynamics.stages])


def described(choices: Mapping[str, Choice], case: Asking) -> str:
    return "; ".join(f"{name} {_description(choice, case)}" for name, choice in choices.items())


def _description(choice: Choice, case: Asking) -> str:
    if isinstance(choice, CMDP):
        stages = zip(choice.dynamics.stages, case.model.dynamics.stages)
        distance = max(abs(one.kernel - other.kernel).sum(axis=1).max() for one, other in stages)
        return f"has ‖P′ − P‖₁ up to {number(distance, 3)}"
    array = np.asarray(choice)
    if array.ndim < 2:
        listed = ", ".join(number(each, 4) for each in array.flat)
        return f"= [{listed}]" if array.ndim else f"= {listed}"
    known: dict[Source, str] = {"optimum": "the optimum's policy", "run": "the run's policy", "low": "uniform"}
    for source, text in known.items():
        if np.allclose(array, _stationary(case.model, _policy(case, source, np.random.default_rng(0)))):
            return f"is {text}"
    return "is a deterministic policy" if np.isin(array, (0, 1)).all() else "is a randomised policy"
