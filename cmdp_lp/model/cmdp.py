"""The constrained Markov decision process (Altman 1999).

    maximise or minimise  V_objective   subject to   V_signal ≥ limit  or  ≤ limit,  for each constraint,

where V_x = E Σ_t γ^t x(s_t, a_t) from t = 0, unnormalised, with H terms if there is a horizon H;
or V_x is the long-run average of x. A signal may stop on reaching some states: see signals.py.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cmdp_lp.errors import (
    InputError,
    MissingFlagError,
    argument,
    counted,
    import_extra,
    shown,
)
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals, exact, whole
from cmdp_lp.inputs.validators import boolean
from cmdp_lp.model import matrices, rules
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.endings import as_given, retargeted, with_terminal_paid
from cmdp_lp.model.goals import Constraint, Objective, Timing, chosen_constraints, chosen_objective, chosen_start
from cmdp_lp.model.matrices import ArrayInput, Axes
from cmdp_lp.model.notebooks import html_table, some_of
from cmdp_lp.model.posed import Posed
from cmdp_lp.model.probabilities import require_probabilities
from cmdp_lp.model.signals import signal_values
from cmdp_lp.numbers.arrays import Floats, Sparse, freeze
from cmdp_lp.progress import Listener, ignore


@dataclass(frozen=True, eq=False, repr=False)
class CMDP:
    """An immutable, validated model. Make one with `cmdp_lp.load`, `CMDP.from_arrays` or `CMDP.from_rules`.

    The project's own code reads two parts: `dynamics` is what can happen, and `posed` is what is asked of it.
    """

    dynamics: Dynamics
    start: Numerals
    exact_discount: Fraction
    horizon: int | None
    objective: Objective
    constraints: tuple[Constraint, ...]
    name: str = ""
    until: str | None = None  # the states or labels at which totals stop, and which a policy must reach
    average: bool = False

    def __post_init__(self) -> None:
        require_probabilities(self.start.floats, lambda state: f"Initial state {shown(self.states[state])}")
        self.posed.validate()

    @cached_property
    def posed(self) -> Posed:
        timing = Timing(self.exact_discount, self.horizon, self.until, self.average)
        return Posed(self.dynamics, self.start, timing, self.objective, self.constraints)

    @classmethod
    def from_arrays(
        cls,
        P: ArrayInput,
        r: ArrayInput,
        c: ArrayInput | None,
        b: ArrayLike | None,
        rho: ArrayLike,
        gamma: float | str | Fraction,
        *,
        axes: Axes | None = None,
        available: ArrayLike | None = None,
        horizon: int | None = None,
        terminal: ArrayLike | None = None,
    ) -> "CMDP":
        """Maximise `r` (S, A) subject to V_c ≥ `b`, for `c` (d, S, A) or (S, A), from the start `rho` (S,).

        `P` is (S, A, S), or sparse (S·A, S) with row s·A + a; `axes="ASS"` reads (A, S, S) or a list of sparse
        matrices, and `axes="SSA"` (S, S, A). A signal may also be (S,), or have the shape of `P`. `available`
        (S, A) marks the actions that exist, and a reward of −inf one that does not. `c` and `b` may be None.
        `terminal` (S,) is the reward in the state that a `horizon` ends in.

        >>> two_arms = cmdp_lp.CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], [[0, 1]], b=[1], rho=[1], gamma=0.5)
        >>> cmdp_lp.solve(two_arms).value
        1.0
        """
        dynamics, start, constraints = matrices.read(P, r, c, b, rho, axes, available, terminal=terminal)
        discount = exact(matrices.scalar(gamma, "gamma"), "gamma")
        return Draft(dynamics, start, discount, None, Objective("reward"), constraints).pose(discount, horizon)

    @classmethod
    def from_rules(
        cls,
        start: Hashable | Mapping[Any, Any],
        actions: rules.Actions,
        step: rules.Step,
        *,
        discount: float | str | Fraction | None = None,
        horizon: int | None = None,
        maximize: str | None = None,
        minimize: str | None = None,
        constraints: Iterable[str] = (),
        until: Hashable = None,
        average: bool = False,
        drop: Iterable[str] = (),
        terminal: rules.Terminal | None = None,
        options: Mapping[str, object] | None = None,
        progress: Listener = ignore,
    ) -> "CMDP":
        """The model of all that can follow `start`, which is a state or a dict of their probabilities.

        `actions(state)` lists a state's actions, and `step(state, action)` yields (probability, next state,
        {signal: value}). States and actions are any hashable values. `terminal(state)` pays as a horizon ends.
        The other keywords are those of `load`, and the `options` are `max_states` and `renormalise`.

        >>> def step(heads, action):
        ...     yield 0.5, heads, {}
        ...     yield 0.5, min(heads + 1, 2), {"reward": heads < 2}
        >>> cmdp_lp.solve(cmdp_lp.CMDP.from_rules(0, ["toss"], step, horizon=3)).value
        1.375
        """
        settings = {key: str(value) for key, value in (options or {}).items()}
        draft = Draft(*rules.explore(start, actions, step, terminal, settings, progress))
        return draft.pose(discount, horizon, None, maximize, minimize, constraints, until, average, drop)

    def to_arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:
        """(P, r, c, b, rho, gamma), dense and signed so that they mean: maximise r subject to V_c ≥ b.

        An action that a state lacks has a row of zeros in P.

        >>> P, r, c, b, rho, gamma = cmdp_lp.load("example:stay-or-leave").to_arrays()
        >>> P.shape, c.shape
        ((2, 2, 2), (1, 2, 2))
        """
        if self.horizon is not None:
            raise InputError("A model with a horizon has no (P, r, c, b, rho, gamma) form.")
        if self.average or self.posed.has_stops:
            raise InputError("A model with averages, chances or a target has no (P, r, c, b, rho, gamma) form.")
        size = len(self.states)
        limits.require_within("entries in a dense P", size * size * len(self.actions), limits.DENSE_ENTRIES)
        posed = self.posed
        (stage,) = posed.steps
        signed = np.moveaxis(posed.decisions.spread(posed.payoffs(stage)), -1, 0)
        kernel = posed.decisions.spread(stage.kernel.toarray())
        return kernel, signed[0], signed[1:], posed.signed_limits, self.initial.copy(), self.discount

    def to_gymnasium(
        self, observation: Literal["discrete", "one-hot"] = "discrete", *, six_values: bool = False
    ) -> Any:
        """An environment in which an episode's plain sums have the model's values as their means.

        More reward is better, and `info["costs"]` has each limit as a cost to keep low. With `six_values`, `step`
        gives the first cost after the reward, as Safety-Gymnasium's does.
        """
        import_extra("gymnasium", "gym", "A Gymnasium environment")
        from cmdp_lp.model.environment import Environment, SixValues

        environment = Environment(self.posed, observation)
        return SixValues(environment) if six_values else environment

    def with_problem(
        self,
        *,
        discount: float | str | None = None,
        horizon: int | None = None,
        start: Hashable = None,
        maximize: str | None = None,
        minimize: str | None = None,
        constraints: Iterable[str] = (),
        until: Hashable = None,
        average: bool = False,
        drop: Iterable[str] = (),
    ) -> "CMDP":
        """The same dynamics under another question. A constraint replaces one on the same signal and side.

        `drop` removes every limit on the signals that it names.

        >>> model = cmdp_lp.load("example:rover").with_problem(constraints=["wear<=2"])
        >>> str(model.constraints[0])
        'wear<=2'
        """
        return Draft.of(self).pose(discount, horizon, start, maximize, minimize, constraints, until, average, drop)

    def with_limits(self, limits: Iterable[float | Fraction]) -> "CMDP":
        """The same question with a new limit for each constraint, in their order."""
        given = [exact(limit, "A limit") for limit in limits]
        if len(given) != len(self.constraints):
            raise InputError(f"The model has {counted(len(self.constraints), 'limit')}; found {len(given)}.")
        moved = (replace(old, exact_limit=limit) for old, limit in zip(self.constraints, given))
        return replace(self, constraints=tuple(moved))

    @property
    def states(self) -> Sequence[Any]:
        return self.dynamics.own_states

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """Each state as reports show it: by its variables, as in `stock=2`, if it has any."""
        return tuple(self.dynamics.state_texts(self.dynamics.states))

    @property
    def actions(self) -> Sequence[Any]:
        return self.dynamics.own_actions

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(self.dynamics.stages[0].signals)

    @property
    def discount(self) -> float:
        return float(self.exact_discount)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was inferred or corrected while the model was read."""
        error = abs(float(self.start.floats.sum()) - 1)
        corrected = (f"Renormalised the initial distribution, by {error:.2g}.",) if error > 1e-12 else ()
        return self.dynamics.notes + corrected + self.posed.notes

    @cached_property
    def initial(self) -> Floats:
        distribution: Floats = self.start.floats / self.start.floats.sum()
        freeze(distribution)
        return distribution

    def _repr_html_(self) -> str:
        dynamics = self.dynamics
        variables = dynamics.valuations.variables if dynamics.valuations else ()
        rows = [
            (counted(len(dynamics.states), "state"), some_of(dynamics.state_texts(dynamics.states[:4]), 3)),
            ("variables", some_of([variable.name for variable in variables], 12)),
            (counted(len(dynamics.actions), "action"), some_of(dynamics.actions, 8)),
            ("signals", some_of(self.signals, 12)),
            ("question", str(self.posed)),
        ]
        return html_table(self.name or "A CMDP", [row for row in rows if row[1]], has_header=False)

    def __repr__(self) -> str:
        return f"{counted(len(self.states), 'state')}, {counted(len(self.actions), 'action')}, {self.posed}"


@dataclass(frozen=True, eq=False)
class Draft:
    """What a source says. The caller's choices complete it, or override it."""

    dynamics: Dynamics
    start: Numerals | None = None
    discount: Fraction | None = None
    horizon: int | None = None
    objective: Objective | None = None
    constraints: tuple[Constraint, ...] = ()
    name: str = ""
    until: str | None = None
    average: bool = False

    @classmethod
    def of(cls, model: CMDP) -> "Draft":
        """The way back from `pose`."""
        question = model.exact_discount, model.horizon, model.objective, model.constraints
        return cls(as_given(model.dynamics), model.start, *question, model.name, model.until, model.average)

    def pose(
        self,
        discount: float | str | Fraction | None = None,
        horizon: int | None = None,
        start: Hashable = None,
        maximize: str | None = None,
        minimize: str | None = None,
        constraints: Iterable[str] = (),
        until: Hashable = None,
        average: bool = False,
        drop: Iterable[str] = (),
    ) -> CMDP:
        target = None if until is None else str(self.dynamics.state_name(until))
        timing = self._timing(discount, horizon, target, average)
        timing.require_steps(self.dynamics)
        dynamics = retargeted(self.dynamics, self.until, timing.until)
        return CMDP(
            dynamics=with_terminal_paid(dynamics, timing.horizon, timing.discount),
            objective=chosen_objective(self.dynamics, self.objective, maximize, minimize),
            constraints=chosen_constraints(self.dynamics, self.constraints, constraints, drop),
            start=chosen_start(self.dynamics, self.start, start),
            exact_discount=timing.discount,
            horizon=timing.horizon,
            name=self.name,
            until=timing.until,
            average=timing.average,
        )

    def _timing(
        self, discount: float | str | Fraction | None, horizon: int | None, until: str | None, average: bool
    ) -> Timing:
        """The caller's criterion, if there is one, takes the place of the source's."""
        factor = None if discount is None else exact(discount, f"The discount ({argument('discount')})")
        steps = None if horizon is None else whole(horizon, f"The horizon ({argument('horizon')})", 1)
        average = boolean(average, f"The choice {argument('average')}")
        if factor is None and steps is not None and self.horizon is not None:
            factor = self.discount  # it belongs to the horizon, and is not a criterion of its own
        if steps is not None or until is not None or average:
            return Timing(Fraction(1) if factor is None else factor, steps, until, average)
        if factor is not None:
            return Timing(factor, self.horizon, self.until if factor == 1 else None, False)
        if self.discount is None and self.horizon is None and self.until is None and not self.average:
            choices = argument("discount", "G"), argument("horizon", "H"), argument("average", True)
            raise MissingFlagError("The model has no discount: give {}, {} or {}.".format(*choices))
        factor = Fraction(1) if self.discount is None else self.discount
        return Timing(factor, self.horizon, self.until, self.average)


def with_signals(model: CMDP, more: Callable[[Stage], Mapping[str, Floats]]) -> CMDP:
    stages = tuple(replace(stage, signals={**stage.signals, **more(stage)}) for stage in model.dynamics.stages)
    return replace(model, dynamics=replace(model.dynamics, stages=stages, notes=()))


def with_kernels(model: CMDP, kernels: Sequence[Sparse]) -> CMDP:
    """One for each stage. The signals keep their values, even those such as enter[…] that came from the kernel."""
    stages = []
    for stage, kernel in zip(model.dynamics.stages, kernels):
        used = {name: signal_values(model.dynamics, stage, name) for name in model.posed.used_signals}
        stages.append(replace(stage, kernel=kernel, signals={**stage.signals, **used}, typed=None, closing=None))
    return replace(model, dynamics=replace(model.dynamics, stages=tuple(stages), notes=()))


def require_model(model: object) -> None:
    if not isinstance(model, CMDP):
        raise InputError(f"Expected a CMDP, from cmdp_lp.load or CMDP.from_arrays; found {type(model).__name__}.")
