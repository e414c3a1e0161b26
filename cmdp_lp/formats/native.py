"""The native JSON format, cmdp/1 to cmdp/3. docs/formats.md describes it."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats.documents import (
    a_fraction,
    a_name,
    a_numeral,
    an_object,
    columns_of,
    parse_document,
    require_format,
    required,
)
from cmdp_lp.formats.saved import (
    by_state,
    by_state_document,
    on_every_policy,
    terminal_document,
    terminal_of,
    variables_document,
    with_variables,
)
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import JsonObject, Location, decode, json_text
from cmdp_lp.inputs.numerals import Numerals, whole, written
from cmdp_lp.inputs.validators import of_type, require_known
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.dynamics import Dynamics, Name
from cmdp_lp.model.endings import as_given
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.listing import Entries, Listing, build_dynamics
from cmdp_lp.model.names import in_order, lookalike_notes, loosely
from cmdp_lp.model.probabilities import require_start
from cmdp_lp.model.relisting import exact_listing, exact_start
from cmdp_lp.numbers.arrays import Ints

VERSIONS = (
    "cmdp/1",
    "cmdp/2",  # adds `until`, `average` and signals that stop
    "cmdp/3",  # adds `endings`, `on_every_policy`, and the keys below
)
_SINCE_VERSION_3 = ("sink", "variables", "terminal")
_STEP_KEYS = ("transitions", "endings", "signals")
_KEYS = (
    *("format", "name", "discount", "horizon", "initial", "objective", "constraints", "steps", *_STEP_KEYS),
    *("state_order", "action_order", "labels", "until", "average", *_SINCE_VERSION_3),
)
_TRANSITION = ("state", "action", "next state", "probability")

# Writers of versions 1 and 2 stored rows as they were typed, and counted on the reader to renormalise this much.
_STORED_TOLERANCE = 0.00025 + 1e-14
_STORED_KEYS = re.compile(
    "format( name)? discount( until)?( average)?( horizon)? initial (transitions signals|steps) "
    "objective constraints( state_order)?( action_order)?( labels)?"
)


class _Moves(NamedTuple):
    """The columns of a step's transitions, followed by its endings."""

    state: list[Name]
    action: list[Name]
    landing: list[Name]
    probability: Numerals
    first_ending: int


class _Order(NamedTuple):
    """The states, or the actions."""

    names: list[Name]
    numbers: dict[str, int]
    kind: str

    def of(self, names: list[Name], place: str) -> Ints:
        try:
            return np.array([self.numbers[str(name)] for name in names], dtype=np.int64)
        except KeyError as error:
            raise InputError(f"{place}: {unknown(self.kind, error.args[0], self.numbers)}") from None


def read(path: Location, options: Mapping[str, str], tolerance: float) -> Draft:
    require_known(options, ("encoding", "renormalise"), "option")
    utf8, notes = decode(path, options.get("encoding"))
    text = utf8.decode()
    document = parse_document(text)
    if _may_hold_typed_rows(document, text):
        tolerance = max(tolerance, _STORED_TOLERANCE)
    draft = from_document(document, tolerance)
    dynamics = replace(draft.dynamics, notes=(*notes, *draft.dynamics.notes))
    return replace(draft, dynamics=dynamics)


def _may_hold_typed_rows(document: JsonObject, text: str) -> bool:
    """Such a file has no mark but its layout, to the last space. `to_document` orders the keys in another way."""
    if document.get("format") not in VERSIONS[:2] or not _STORED_KEYS.fullmatch(" ".join(document)):
        return False
    try:
        return json_text(json.loads(text)).splitlines() == text.splitlines()
    except ValueError:  # a comment or a NaN, which no writer left
        return False


def from_document(document: JsonObject, tolerance: float = 0.0) -> Draft:
    require_format(document, *VERSIONS)
    document = an_object(document, "The model", _KEYS)
    dynamics = _dynamics(document, tolerance)
    horizon = len(document["steps"]) if "steps" in document else None
    if "horizon" in document:
        horizon = whole(a_numeral(document["horizon"], "'horizon'"), "'horizon'", 1)
    if "steps" in document and horizon != len(document["steps"]):
        raise InputError(f"'horizon' is {horizon}, but 'steps' lists {len(document['steps'])}.")
    bounds = of_type(document.get("constraints", []), list, "'constraints'")
    return Draft(
        dynamics=dynamics,
        start=_start(document["initial"], dynamics, tolerance) if "initial" in document else None,
        discount=a_fraction(document["discount"], "'discount'") if "discount" in document else None,
        horizon=horizon,
        objective=_objective(document["objective"]) if "objective" in document else None,
        constraints=tuple(_constraint(bound, f"constraints[{index}]") for index, bound in enumerate(bounds)),
        name=str(a_name(document.get("name", ""), "'name'")),
        until=str(a_name(document["until"], "'until'")) if "until" in document else None,
        average=of_type(document.get("average", False), bool, "'average'"),
    )


def _steps(document: JsonObject) -> list[tuple[str, JsonObject]]:
    if "steps" not in document:
        return [("", document)]
    if any(key in document for key in _STEP_KEYS):
        raise InputError("Give either 'steps', or 'transitions' and 'signals', and not both.")
    steps = of_type(document["steps"], list, "'steps'")
    if not steps:
        raise InputError("'steps' is empty.")
    limits.require_within("steps in the horizon", len(steps), limits.HORIZON)
    return [
        (f"steps[{index}].", an_object(step, f"steps[{index}]", _STEP_KEYS)) for index, step in enumerate(steps)
    ]


def _order(document: JsonObject, key: str, met: list[Name]) -> _Order:
    listed = [a_name(name, repr(key)) for name in of_type(document.get(key, []), list, repr(key))]
    names = list({str(name): name for name in listed}.values()) or in_order(dict.fromkeys(met))
    return _Order(names, {str(name): index for index, name in enumerate(names)}, key.removesuffix("_order"))


def _moves(at: str, step: JsonObject) -> _Moves:
    rows = required(step, "transitions", at[:-1] or "The model")
    names, chances = columns_of(rows, f"{at}transitions", _TRANSITION)
    last_names, last_chances = columns_of(step.get("endings", []), f"{at}endings", _TRANSITION)
    state, action, landing = (first + last for first, last in zip(names, last_names))
    return _Moves(state, action, landing, chances.followed_by(last_chances), first_ending=len(rows))


def _dynamics(document: JsonObject, tolerance: float) -> Dynamics:
    steps = _steps(document)
    tables = [_moves(at, step) for at, step in steps]
    sources = [name for moves in tables for name in moves.state]
    landings = [name for moves in tables for name in moves.landing]
    has_endings = any("endings" in step for _, step in steps)
    sink = [a_name(required(document, "sink", "A model with 'endings'"), "'sink'")] if has_endings else []
    if "sink" in document and not has_endings:
        raise InputError("'sink' is where 'endings' go, and there are none.")
    if sink and str(sink[0]) in map(str, sources):
        raise InputError(f"The sink {shown(sink[0])} has rows. Give it a name of its own.")
    states = _order(document, "state_order", sources + landings + sink)
    actions = _order(document, "action_order", [name for moves in tables for name in moves.action])
    if "state_order" not in document:
        _require_one_spelling(states.names, sources)
    listings = []
    notes: list[str] = []
    for (at, step), moves in zip(steps, tables):
        place = f"{at}transitions"
        state = states.of(moves.state, place)
        action = actions.of(moves.action, place)
        landing = states.of(moves.landing, place)
        signals = _signals(at, step, states, actions, notes)
        listing = Listing(state, action, landing, moves.probability, by_pair=signals)
        if sink:
            ends = np.arange(len(landing)) >= moves.first_ending
            listing = replace(listing, target=np.where(ends, states.of(sink, "'sink'"), landing), landing=landing)
        listings.append(listing)
    labels = _labels(document.get("labels", {}), states)
    alike = lookalike_notes("states", states.names) + lookalike_notes("actions", actions.names)
    dynamics = build_dynamics(states.names, actions.names, listings, labels, notes, alike, tolerance)
    dynamics = replace(dynamics, terminal=terminal_of(document.get("terminal", {}), dynamics))
    if (
        "variables" in document
        and "state_order" not in document
        and states.names != list(range(len(states.names)))
    ):
        raise InputError("A model with 'variables' must number its states from 0, or list them in 'state_order'.")
    return with_variables(dynamics, document.get("variables", {}))


def _require_one_spelling(states: list[Name], sources: list[Name]) -> None:
    """A mistyped next state would be absorbing."""
    has_rows = set(map(str, sources))
    if len(has_rows) == len(states):
        return
    texts = list(map(str, states))
    keys = loosely(texts)
    usual = {key: text for key, text in zip(keys, texts) if text in has_rows and len(key) > 1}
    for key, text in zip(keys, texts):
        if text not in has_rows and key in usual:
            raise InputError(
                f"The next state {shown(text)} has no rows, but {shown(usual[key])} has. Spell them alike, or "
                "list both in 'state_order' if they are two states."
            )


def _signals(at: str, step: JsonObject, states: _Order, actions: _Order, notes: list[str]) -> dict[str, Entries]:
    signals = {}
    for name, rows in an_object(step.get("signals", {}), f"{at}signals").items():
        place = f"{at}signals[{shown(name)}]"
        (state, action), values = columns_of(rows, place, ("state", "action", "value"))
        signals[name] = Entries(states.of(state, place), actions.of(action, place), values)
        if len(set(zip(state, action))) < len(rows):
            notes.append(f"Merged repeated rows of {place}: their values add.")
    return signals


def _labels(value: Any, states: _Order) -> dict[str, Ints]:
    labels = {}
    for label, members in an_object(value, "'labels'").items():
        place = f"labels[{shown(label)}]"
        labels[label] = states.of([a_name(name, place) for name in of_type(members, list, place)], place)
    return labels


def _start(initial: Any, dynamics: Dynamics, tolerance: float) -> Numerals:
    start = by_state(initial, dynamics, "'initial'")
    require_start(start, dynamics.states, tolerance)
    return start


def _objective(value: Any) -> Objective:
    given = an_object(value, "'objective'", ("maximize", "minimize"))
    if len(given) != 1:
        raise InputError("'objective' needs exactly one of 'maximize' and 'minimize'.")
    ((sense, signal),) = given.items()
    return Objective(str(a_name(signal, "'objective'")), "maximize" if sense == "maximize" else "minimize")


def _constraint(value: Any, place: str) -> Constraint:
    given = an_object(value, place, ("signal", "at_least", "at_most", "on_every_policy"))
    signal = str(a_name(required(given, "signal", place), place))
    if ("at_least" in given) == ("at_most" in given):
        raise InputError(f"{place} needs exactly one of 'at_least' and 'at_most'.")
    side: Literal["at_least", "at_most"] = "at_least" if "at_least" in given else "at_most"
    limit = a_fraction(given[side], f"{place}.{side}")
    scope = on_every_policy(given.get("on_every_policy", "no"), f"{place}.on_every_policy")
    return Constraint(signal, side, limit, scope)


def to_document(model: CMDP) -> JsonObject:
    """Reading the result gives the same model, to the last digit."""
    dynamics = as_given(model.dynamics)
    listings = [exact_listing(stage) for stage in dynamics.stages[: model.horizon]]
    sink = next((listing.sink for listing in listings if listing.sink is not None), None)
    steps = [_step_document(dynamics, listing, sink) for listing in listings]
    labels = {label: [dynamics.states[state] for state in members] for label, members in dynamics.labels.items()}
    document = {
        "name": model.name or None,
        "discount": written(model.exact_discount),
        "horizon": model.horizon,
        "until": model.until,
        "average": model.average or None,
        "objective": {model.objective.sense: model.objective.signal},
        "constraints": list(map(_constraint_document, model.constraints)),
        "initial": by_state_document(exact_start(model.start), dynamics),
        **(steps[0] if len(steps) == 1 else {"steps": steps}),
        "terminal": terminal_document(dynamics) or None,
        "sink": None if sink is None else dynamics.states[sink],
        **_orders(dynamics, steps, has_sink=sink is not None),
        "labels": labels or None,
        "variables": variables_document(dynamics) or None,
    }
    document = {key: value for key, value in document.items() if value is not None}
    return {"format": _least_version(model, document), **document}


def _least_version(model: CMDP, document: JsonObject) -> str:
    is_universal = any(bound.on_every_policy != "no" for bound in model.constraints)
    if is_universal or any(key in document for key in _SINCE_VERSION_3):
        return VERSIONS[2]
    return VERSIONS[1] if model.posed.has_stops or model.average else VERSIONS[0]


def _constraint_document(bound: Constraint) -> JsonObject:
    document = {"signal": bound.signal, bound.side: written(bound.exact_limit)}
    return document if bound.on_every_policy == "no" else {**document, "on_every_policy": bound.on_every_policy}


def _step_document(dynamics: Dynamics, listing: Listing, sink: int | None) -> JsonObject:
    states = np.array(dynamics.states, object)
    actions = np.array(dynamics.actions, object)
    landing = listing.target if listing.landing is None else listing.landing
    rows = zip(states[listing.state], actions[listing.action], states[landing], listing.probability.written())
    document: JsonObject = {"transitions": []}
    for row, target in zip(rows, listing.target.tolist()):
        document.setdefault("endings" if target == sink else "transitions", []).append(list(row))
    document["signals"] = {}
    for name, entries in listing.by_pair.items():
        paid = zip(states[entries.state], actions[entries.action], entries.values.written())
        document["signals"][name] = [[state, action, value] for state, action, value in paid if value]
    return document


def _orders(dynamics: Dynamics, steps: list[JsonObject], has_sink: bool) -> JsonObject:
    """The lists of names that a reader could not infer from the rows."""
    rows = [row for step in steps for row in step["transitions"]]
    states, actions, targets = ([row[column] for row in rows] for column in range(3))
    orders: JsonObject = {}
    is_implied = set(targets) <= set(states) and in_order(dict.fromkeys(states)) == list(dynamics.states)
    if has_sink or not is_implied or (dynamics.valuations and not dynamics.is_numbered):
        orders["state_order"] = list(dynamics.states)
    if has_sink or in_order(dict.fromkeys(actions)) != list(dynamics.actions):
        orders["action_order"] = list(dynamics.actions)
    return orders
