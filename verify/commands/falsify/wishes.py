"""From the arguments of `falsify` to a scope: the claim's own models and runs, with the caller's over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument, shown
from cmdp_lp.evaluation import has_mass
from cmdp_lp.inputs.numerals import exact, whole
from cmdp_lp.inputs.validators import count
from cmdp_lp.model.cmdp import require_model
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.engine.parameters import validated
from primal_dual.registry import find_learner
from primal_dual.settings import Setting, Settings
from primal_dual.simulators.scaling import UnitScale
from verify.claims.claim import Claim, SearchSpace, expected_of, misfit
from verify.commands.falsify.points import Point
from verify.commands.falsify.scope import Scope, Start
from verify.commands.plain_limits import with_plain_limits
from verify.search.instance import Space

_FOR_LEMMAS = Space(horizons=(1, 2, 3, 5, 10, 20))
_FOR_RUNS = Space(
    states=(1, 3), actions=(2, 3), constraints=(1, 2), discount=(0.0, 0.9)
)  # runs grow with 1/(1 − γ)
_HORIZONS = (1, 2, 3)  # for a learner that needs one
_MOST_ENTRIES = 2_000_000  # of a dense kernel
_MOST_CONSTRAINTS = 100


@dataclass(frozen=True)
class Wishes:
    """The arguments of `falsify`. None leaves a choice to the claim."""

    algorithm: Algorithm | None
    known_model: bool | None
    parameters: Mapping[str, Any]
    ranges: Mapping[str, tuple[float, float]]
    horizons: Sequence[int] | None
    setting: Setting | None
    epsilon: float | None
    states: tuple[int, int] | None
    actions: tuple[int, int] | None
    constraints: tuple[int, int] | None
    discount: tuple[float, float] | None
    start_from: CMDP | None


def declares_a_run(claim: Claim, wishes: Wishes) -> bool:
    """Any other claim is taken for a lemma, until it reads the run."""
    own = claim.needs_a_run or claim.prescribes or claim.search.ranges or claim.search.fixed
    return bool(own or wishes.algorithm or wishes.parameters or wishes.ranges)


def scope_of(claim: Claim, wishes: Wishes, has_runs: bool) -> Scope:
    start = None if wishes.start_from is None else _start(wishes.start_from)
    own = claim.search.horizons if wishes.discount is None else ()
    horizons = [count(each, "A horizon") for each in (own if wishes.horizons is None else wishes.horizons)]
    needs_horizon = bool(horizons or (start and start.model.horizon))
    chosen = wishes.algorithm or claim.search.algorithm or _default_algorithm(claim, needs_horizon and has_runs)
    learner = find_learner(chosen)
    if has_runs and learner.criterion == "discounted":
        if wishes.horizons or (start and start.model.horizon):
            raise InputError(f"{learner.name} is for discounted models, so it cannot be searched with a horizon.")
        horizons = []
    if has_runs and learner.criterion == "horizon":
        if wishes.discount:
            raise InputError(f"{learner.name} is for models with a horizon: leave {argument('discount')} out.")
        horizons = horizons or list(_HORIZONS)
    default = _FOR_RUNS if has_runs else _FOR_LEMMAS
    if claim.search.constraints:
        default = replace(default, constraints=(min(claim.search.constraints), max(claim.search.constraints)))
    tries_horizons = not (has_runs or horizons or wishes.discount or wishes.horizons is not None)
    space = Space(
        states=_sizes(wishes.states, "states", 1) or default.states,
        actions=_sizes(wishes.actions, "actions", 1) or default.actions,
        constraints=_sizes(wishes.constraints, "constraints", 0) or default.constraints,
        discount=_discounts(wishes.discount) or (None if horizons else default.discount),
        horizons=default.horizons if tries_horizons else tuple(horizons),
    )
    _require_small(space.states[1], space.actions[1], space.constraints[1])
    return Scope(space, _runs(claim, wishes, learner), has_runs, start, tries_horizons)


def _runs(claim: Claim, wishes: Wishes, learner: Learner) -> SearchSpace:
    own = claim.search
    if not (set(claim.needs) <= expected_of(learner) and learner.name in (claim.algorithms or [learner.name])):
        raise misfit(claim, learner.name, expected_of(learner))
    fixed = dict(own.fixed)
    ranges = dict(own.ranges)
    if wishes.algorithm and own.algorithm:  # the claim's own parameters may be another learner's
        fixed = {name: value for name, value in fixed.items() if name in learner.parameters}
        ranges = {name: ends for name, ends in ranges.items() if name in learner.parameters}
    fixed = {name: value for name, value in fixed.items() if name not in wishes.ranges} | dict(wishes.parameters)
    ranges = {name: ends for name, ends in {**ranges, **wishes.ranges}.items() if name not in wishes.parameters}
    validated(fixed, learner.parameters, learner.name)
    asked = Settings(wishes.setting or "relaxed", 0.1 if wishes.epsilon is None else wishes.epsilon)
    if claim.setting and wishes.setting not in (None, claim.setting):
        raise InputError(f"{claim.id} is about the {claim.setting} setting.")
    return replace(
        own,
        algorithm=learner,
        settings=(asked.setting,) if wishes.setting else own.settings,
        epsilons=own.epsilons if wishes.epsilon is None else (asked.epsilon, asked.epsilon),
        known_model=own.known_model if wishes.known_model is None else wishes.known_model,
        fixed=fixed,
        ranges={name: _checked_range(name, ends, learner) for name, ends in ranges.items()},
        first=None if wishes.states or wishes.actions or wishes.constraints or wishes.discount else own.first,
    )


def _default_algorithm(claim: Claim, with_horizon: bool) -> str:
    """The one learner of the claim's plug-in, or else one of ours that has what the claim needs."""
    plugin = plugins.plugin_of(claim.module)
    own = [each.name for each in plugin.declared if each.kind == "learner"] if plugin else []
    if len(own) == 1 and set(claim.needs) <= expected_of(find_learner(own[0])):
        return own[0]
    if with_horizon:
        return "opdop"
    return "npg-pd" if {"iterates", "estimates"} & set(claim.needs) else "model-based"


def _ends(ends: object, place: str) -> tuple[float, float]:
    """From a pair, or from LOW:HIGH. Ends that are written as whole numbers stay whole."""
    pair = ends.split(":") if isinstance(ends, str) else ends
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{place} must be two numbers, LOW:HIGH; found {shown(ends)}.")
    low, high = (exact(end, place) for end in pair)
    if low > high:
        raise InputError(f"{place} must be two numbers, the lesser first; found {shown(ends)}.")
    is_whole = low.denominator == high.denominator == 1 and "." not in str(ends)
    return (int(low), int(high)) if is_whole else (float(low), float(high))


def _checked_range(name: str, ends: Any, learner: Learner) -> tuple[float, float]:
    ends = _ends(ends, f"The range of parameter {name}")
    low, high = (validated({name: end}, learner.parameters, learner.name)[name] for end in ends)
    default = learner.arguments[name].default if name in learner.arguments else None
    is_count = isinstance(low, int) and isinstance(high, int) and not isinstance(default, float)
    return (int(low), int(high)) if is_count else (float(low), float(high))


def _sizes(ends: Any, keyword: str, least: int) -> tuple[int, int] | None:
    if ends is None:
        return None
    low, high = (whole(end, f"Each end of {argument(keyword)}", least) for end in _ends(ends, argument(keyword)))
    return low, high


def _discounts(ends: Any) -> tuple[float, float] | None:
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


def _start(model: CMDP) -> Start:
    require_model(model)
    model = with_plain_limits(model)
    if not has_mass(model) or model.has_stops or len(model.dynamics.stages) > 1:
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
    signals[:, available] = scale.signals(model.payoffs(stage)).T.clip(0, 1)
    point = Point(kernel, signals, scale.limits(model), model.initial, model.discount, model.horizon)
    return Start(model, point if available.all() else replace(point, available=available))
