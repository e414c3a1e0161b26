"""What a search covers: the claim's own models and runs, with the caller's choices over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument, shown
from cmdp_lp.evaluation import has_mass
from cmdp_lp.inputs.numerals import exact, whole
from cmdp_lp.inputs.validators import count
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.engine.parameters import validated
from primal_dual.registry import find_learner
from primal_dual.settings import Setting, Settings
from primal_dual.simulators.scaling import UnitScale
from verify.claims.claim import Claim, SearchSpace, expected_of, misfit
from verify.commands.falsify.points import Point
from verify.commands.falsify.settings import draw_settings
from verify.search.drawing import draw
from verify.search.instance import Space, significant

_FOR_LEMMAS = Space(horizons=(1, 2, 3, 5, 10, 20))
_FOR_RUNS = Space((1, 3), (2, 3), (1, 2), (0.0, 0.9), horizons=(1, 2, 3))  # runs grow with 1/(1 − γ)
_MOST_ENTRIES = 2_000_000  # of a dense kernel
_MOST_CONSTRAINTS = 100
_LEAST_LIMIT = 1e-4  # per step: the learners' theorems ask for b > 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Scope:
    """The arguments of `falsify`, and what follows from them. None leaves a choice to the claim."""

    claim: Claim
    states: tuple[int, int] | None
    actions: tuple[int, int] | None
    constraints: tuple[int, int] | None
    discount: tuple[float, float] | None
    horizons: Sequence[int] | None
    start_from: CMDP | None
    algorithm: Algorithm | None
    known_model: bool | None
    parameters: Mapping[str, object]
    ranges: Mapping[str, tuple[float, float]]
    setting: Setting | None
    epsilon: float | None
    reads_the_run: bool = False  # as the search has found, though the claim does not declare it
    needs_a_discount: bool = False  # likewise

    @cached_property
    def has_runs(self) -> bool:
        """Whether the claim is about a learner. Any other is a lemma."""
        claim = self.claim
        declared = claim.needs_a_run or claim.prescribes or claim.search.ranges or claim.search.fixed
        return bool(self.reads_the_run or declared or self.algorithm or self.parameters or self.ranges)

    @cached_property
    def tries_horizons(self) -> bool:
        """Nobody asked for them, so the claim may not be written for them."""
        is_settled = self.has_runs or self._asked_horizons or self.discount or self.horizons is not None
        return not (is_settled or self.needs_a_discount)

    @property
    def starts_with_a_horizon(self) -> bool:
        return self.start_from is not None and self.start_from.horizon is not None

    @cached_property
    def _asked_horizons(self) -> tuple[int, ...]:
        own = self.claim.search.horizons if self.discount is None else ()
        return tuple(count(each, "A horizon") for each in (own if self.horizons is None else self.horizons))

    @cached_property
    def learner(self) -> Learner:
        """By default the one learner of the claim's plug-in, or else one of ours that has what the claim needs."""
        claim = self.claim
        if named := self.algorithm or claim.search.algorithm:
            return find_learner(named)
        plugin = plugins.plugin_of(claim.module)
        own = [find_learner(each.name) for each in plugin.declared if each.kind == "learner"] if plugin else []
        if len(own) == 1 and set(claim.needs) <= expected_of(own[0]):
            return own[0]
        if self.has_runs and (self._asked_horizons or self.starts_with_a_horizon):
            return find_learner("opdop")
        return find_learner("npg-pd" if {"iterates", "estimates"} & set(claim.needs) else "model-based")

    @cached_property
    def space(self) -> Space:
        default = _FOR_RUNS if self.has_runs else _FOR_LEMMAS
        if own := self.claim.search.constraints:
            default = replace(default, constraints=(min(own), max(own)))
        horizons = self._asked_horizons
        name = self.learner.name
        if self.has_runs and self.learner.criterion == "discounted":
            if self.horizons or self.starts_with_a_horizon:
                raise InputError(f"{name} is for discounted models, so it cannot be searched with a horizon.")
            horizons = ()
        if self.has_runs and self.learner.criterion == "horizon":
            if self.discount:
                raise InputError(f"{name} is for models with a horizon: leave {argument('discount')} out.")
            horizons = horizons or tuple(default.horizons)
        space = Space(
            states=_sizes(self.states, "states", 1) or default.states,
            actions=_sizes(self.actions, "actions", 1) or default.actions,
            constraints=_sizes(self.constraints, "constraints", 0) or default.constraints,
            discount=_discounts(self.discount) or (None if horizons else default.discount),
            horizons=default.horizons if self.tries_horizons else horizons,
        )
        _require_small(space.states[1], space.actions[1], space.constraints[1])
        return space

    @cached_property
    def runs(self) -> SearchSpace:
        claim, own, learner = self.claim, self.claim.search, self.learner
        if not (set(claim.needs) <= expected_of(learner) and learner.name in (claim.algorithms or [learner.name])):
            raise misfit(claim, learner.name, expected_of(learner))
        asked = Settings(self.setting or "relaxed", 0.1 if self.epsilon is None else self.epsilon)
        if claim.setting and self.setting not in (None, claim.setting):
            raise InputError(f"{claim.id} is about the {claim.setting} setting.")
        dropped = {*self.parameters, *self.ranges}
        if self.algorithm and own.algorithm:  # the claim's own parameters may be another learner's
            dropped |= {*own.fixed, *own.ranges} - set(learner.parameters)
        fixed = {name: value for name, value in own.fixed.items() if name not in dropped} | dict(self.parameters)
        ranges = {name: ends for name, ends in own.ranges.items() if name not in dropped} | dict(self.ranges)
        validated(fixed, learner.parameters, learner.name)
        return replace(
            own,
            settings=(asked.setting,) if self.setting else own.settings,
            epsilons=own.epsilons if self.epsilon is None else (asked.epsilon, asked.epsilon),
            known_model=own.known_model if self.known_model is None else self.known_model,
            fixed=fixed,
            ranges={name: _range(name, ends, learner) for name, ends in ranges.items() if name not in fixed},
        )

    @cached_property
    def start(self) -> Point | None:
        """`start_from` in unit scale, for the climb to change."""
        return None if self.start_from is None else _in_unit_scale(self.start_from)

    def draw(self, rng: Generator) -> Point:
        return Point(**vars(draw(self.space, rng)), settings=draw_settings(self.runs, rng))

    def first(self, rng: Generator) -> Point:
        """The bandit that the claim names, if its runs are too long to try many models."""
        if self.runs.first is None or self.states or self.actions or self.constraints or self.discount:
            return self.draw(rng)
        r, c, b = self.runs.first
        signals = np.array([[r], [c]], float)
        settings = draw_settings(self.runs, rng)
        return Point(np.ones((1, len(r), 1)), signals, np.array([b]), np.ones(1), 0.0, settings=settings)

    def posed(self, point: Point) -> tuple[Point, CMDP]:
        """The point with any limit raised that is too low for a run, and its model."""
        if self.start_from and self.start and point.same_model(self.start):
            return point, self.start_from
        least = significant(_LEAST_LIMIT * point.mass, 1)
        if self.has_runs and (point.limits < least).any():
            point = replace(point, limits=point.limits.clip(least))
        return point, point.model()


def _ends(ends: object, place: str) -> tuple[float, float]:
    """From a pair, or from LOW:HIGH. Ends that are written as whole numbers stay whole."""
    pair = ends.split(":") if isinstance(ends, str) else ends
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{place} must be two numbers, LOW:HIGH; found {shown(ends)}.")
    low, high = (exact(end, place) for end in pair)
    if low > high:
        raise InputError(f"{place} must be two numbers, the lesser first; found {shown(ends)}.")
    is_whole = low.denominator == high.denominator == 1 and not any("." in str(end) for end in pair)
    return (int(low), int(high)) if is_whole else (float(low), float(high))


def _range(name: str, ends: object, learner: Learner) -> tuple[float, float]:
    ends = _ends(ends, f"The range of parameter {name}")
    low, high = (validated({name: end}, learner.parameters, learner.name)[name] for end in ends)
    default = learner.arguments[name].default if name in learner.arguments else None
    is_count = isinstance(low, int) and isinstance(high, int) and not isinstance(default, float)
    return (int(low), int(high)) if is_count else (float(low), float(high))


def _sizes(ends: object, keyword: str, least: int) -> tuple[int, int] | None:
    if ends is None:
        return None
    low, high = (whole(end, f"Each end of {argument(keyword)}", least) for end in _ends(ends, argument(keyword)))
    return low, high


def _discounts(ends: object) -> tuple[float, float] | None:
    if ends is None:
        return None
    low, high = map(float, _ends(ends, argument("discount")))
    if not (low >= 0 and high <= 1 - 1e-6):
        raise InputError(f"{argument('discount')} must lie between 0 and 0.999999; found {shown(ends)}.")
    return low, high


def _require_small(states: int, actions: int, constraints: int) -> None:
    if states**2 * actions > _MOST_ENTRIES or constraints > _MOST_CONSTRAINTS:
        raise InputError(
            f"A search takes models with S²A up to {_MOST_ENTRIES:,}, and up to {_MOST_CONSTRAINTS} constraints; "
            f"found S = {states:,}, A = {actions:,} and {constraints:,}."
        )


def _in_unit_scale(model: CMDP) -> Point:
    if not has_mass(model) or model.posed.has_stops or len(model.dynamics.stages) > 1:
        raise InputError(
            "A search can start only from a model with a discount or a horizon, whose tables are the same at "
            "every step and whose signals do not stop. Any other can be given to `verify`."
        )
    states, actions = len(model.states), len(model.actions)
    _require_small(states, actions, len(model.constraints))
    stage = model.dynamics.stages[0]
    scale = UnitScale.of(model)
    available = np.zeros((states, actions), bool)
    kernel = np.repeat(np.eye(states)[:, None], actions, axis=1)
    signals = np.zeros((1 + len(model.constraints), states, actions))
    available[stage.pair_state, stage.pair_action] = True
    kernel[available] = stage.kernel.toarray()
    signals[:, available] = scale.signals(model.posed.payoffs(stage)).T.clip(0, 1)
    point = Point(kernel, signals, scale.limits(model), model.initial, model.discount, model.horizon)
    return point if available.all() else replace(point, available=available)
