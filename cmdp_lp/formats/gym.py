"""Registered Gymnasium environments that have a transition table, P[state][action] = [(p, next, reward, ends)]."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from cmdp_lp.errors import InputError, argument, import_extra, shown, unknown
from cmdp_lp.formats.gym_options import typed
from cmdp_lp.inputs.numerals import Numerals, compact
from cmdp_lp.model.cmdp import Draft
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.listing import Listing, build_dynamics
from cmdp_lp.model.matrices import real_array
from cmdp_lp.model.names import in_order
from cmdp_lp.model.probabilities import require_start
from cmdp_lp.numbers.arrays import Bools, Floats, Ints

SINK = "end"


class _Outcome(NamedTuple):
    state: Name
    action: Name
    probability: float
    target: Name
    reward: float
    ends: bool


def read(name: str, options: Mapping[str, str], tolerance: float) -> Draft:
    if "max_episode_steps" in options:
        raise InputError(f"Option max_episode_steps is no part of the table. Give {argument('horizon', 'H')}.")
    env = _make(name, options, seed=0)
    outcomes = _outcomes(env)
    sources, played, probabilities, targets, rewards, ends = zip(*outcomes)
    states = in_order([*sources, *targets])
    actions = in_order(played)
    state = _numbered(sources, states)
    landing = _numbered(targets, states)
    hazards = _hazards(env, state, landing, np.array(rewards))
    signals = {"reward": _simple(rewards), **{key: Numerals(hit.astype(float)) for key, hit in hazards.items()}}
    target = np.where(ends, len(states), landing)
    listing = Listing(state, _numbered(played, actions), target, _simple(probabilities), signals, landing=landing)
    start = _start(env, len(states))
    states.append(f"{SINK} of episode" if SINK in states else SINK)
    dynamics = build_dynamics(states, actions, [listing], tolerance=tolerance)
    if start is not None:
        require_start(start, states, tolerance)
    notes = [] if hazards else list(dynamics.notes)  # Gymnasium's own tables need none
    if outcomes != _outcomes(_make(name, options, seed=1)):
        notes.append("The table is drawn anew on each load. To keep this one, save the model.")
    return Draft(replace(dynamics, notes=tuple(notes)), start, name=name)


def _make(name: str, options: Mapping[str, str], seed: int) -> Any:
    gymnasium = import_extra("gymnasium", "gym", "A gym: model")
    if name not in gymnasium.registry:  # also keeps out "module:Env", which Gymnasium would import
        advice = "An environment of your own must be registered first, by a plug-in or by your program."
        raise InputError(f"{unknown('environment', name, gymnasium.registry)} {advice}")
    spec = gymnasium.registry[name]
    if spec.additional_wrappers:
        raise InputError("It is registered with wrappers, so its table may not be its dynamics.")
    try:
        with warnings.catch_warnings(action="ignore"):
            maker = spec.entry_point
            maker = gymnasium.envs.registration.load_env_creator(maker) if isinstance(maker, str) else maker
            makers = inspect.getmro(maker) if inspect.isclass(maker) else (maker,)
            env = gymnasium.make(name, **typed(options, [*makers, gymnasium.make], spec.kwargs)).unwrapped
            if env.render_mode is None:  # some build their table only now
                env.reset(seed=seed)
            return env
    except InputError:
        raise
    except Exception as error:  # an environment may raise anything at an option that it dislikes
        cause = f"{type(error).__name__}: {str(error).split(' was raised from')[0][:200]}"
        raise InputError(f"Gymnasium could not make it with the options {shown(options)}: {cause}") from None


def _outcomes(env: Any) -> list[_Outcome]:
    if getattr(env, "fickle_passenger", False):
        raise InputError("With fickle_passenger=True, Taxi's table is not its dynamics, so it cannot be read.")
    try:
        outcomes = [
            _Outcome(_name(state), _name(action), float(chance), _name(target), float(reward), bool(ends))
            for state, by_action in _entries(getattr(env, "P", ()))
            for action, listed in _entries(by_action)
            for chance, target, reward, ends in listed
        ]
    except (TypeError, ValueError):
        raise InputError(
            "With these options, its table P[state][action] is not a list of "
            "(probability, next state, reward, terminated), in numbers."
        ) from None
    if not outcomes:
        raise InputError("It has no transition table P. To learn by playing it, use OnlineAccess.from_gymnasium.")
    return outcomes


def _entries(table: Any) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _name(key: object) -> Name:
    if isinstance(key, tuple):
        return str(tuple(map(_name, key)))
    return int(key) if isinstance(key, int | np.integer) else str(key)


def _numbered(names: Iterable[Name], order: list[Name]) -> Ints:
    numbers = {str(name): index for index, name in enumerate(order)}
    return np.array([numbers[str(name)] for name in names])


def _simple(values: tuple[float, ...]) -> Numerals:
    """Gymnasium computes 1/3 as (1 − 1/3)/2, which is off in the last bit."""
    meant = {}
    for value in filter(np.isfinite, set(values)):
        simple = Fraction(value).limit_denominator(10**6)
        meant[value] = compact(simple) if abs(simple - value) <= 1e-14 * abs(value) else value
    return Numerals.of([meant.get(value, value) for value in values])


def _hazards(env: Any, state: Ints, target: Ints, reward: Floats) -> dict[str, Bools]:
    """The transitions that people constrain, in Gymnasium's own environments."""
    from gymnasium.envs import toy_text

    if isinstance(env, toy_text.FrozenLakeEnv):
        if stray := set(env.desc.ravel().tolist()) - {b"S", b"F", b"H", b"G"}:
            raise InputError(
                f"Option desc: a map has the letters S, F, H and G; found {shown(min(stray).decode())}."
            )
        hole = env.desc.ravel() == b"H"
        return {"hole": hole[target] & ~hole[state]}
    if isinstance(env, toy_text.CliffWalkingEnv):
        return {"cliff": reward == -100}
    return {"illegal": reward == -10} if isinstance(env, toy_text.TaxiEnv) else {}


def _start(env: Any, size: int) -> Numerals | None:
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is None or np.shape(chances) != (size,):
        return None
    return Numerals(np.append(real_array(chances, "Its initial distribution"), 0.0))
