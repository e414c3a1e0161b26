"""Models as tables, with a row per transition: state, action, next state, probability, then the signals."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from cmdp_lp.arrays import Ints
from cmdp_lp.errors import InputError, shown, unknown
from cmdp_lp.formats import headers
from cmdp_lp.formats.files import Location
from cmdp_lp.formats.headers import Layout, key_of
from cmdp_lp.formats.tables import Table, read_table
from cmdp_lp.listing import Listing, build_dynamics, in_order
from cmdp_lp.model import Draft
from cmdp_lp.numerals import Numerals

_OPTIONS = ("sheet", "outcome", "decimal")
_ORDER = ("state", "action", "next state", "probability")
_LAYOUT = Layout(
    {
        "next state": "nextstate next to tostate stateto statenext target targetstate destination "
        "destinationstate resultingstate "
        "dest dst successor successorstate newstate endstate sprime stateprime sp snext nexts ns s1 s2 st1 state2",
        "state": headers.STATE,
        "action": headers.ACTION,
        "probability": f"{headers.PROBABILITY} transitionprobability transitionprob transprob",
        "outcome": "idoutcome outcomeid",
    },
    _ORDER,
    _ORDER,
)
_REWARD = ("reward", "rewards", "r", "rew", "immediatereward", "expectedreward", "payoff")
_ENDINGS = ("done", "terminated", "terminal")
_NUMBER = re.compile(r"\+?(-?)0*([0-9]+?)(?:[.,]0+)?")


def read(path: Location, options: Mapping[str, str]) -> Draft:
    for key in options:
        if key not in _OPTIONS:
            raise unknown("option", key, _OPTIONS)
    table = _one_outcome(read_table(path, [_LAYOUT], options), options.get("outcome"))
    (sources, source), (played, action), (targets, target) = map(table.names, _ORDER[:3])

    def place(row: int) -> str:
        return f"{table.line(row)}, state {shown(sources[source[row]])}, action {shown(played[action[row]])}"

    chances, signals = table.probabilities(place), _signals(table, place)
    targets = _spelled_as_states(table, targets, target, sources)
    states, actions = in_order([*sources, *targets]), in_order(played)
    state_numbers, action_numbers = ({name: index for index, name in enumerate(of)} for of in (states, actions))
    listing = Listing(
        np.array([state_numbers[name] for name in sources])[source],
        np.array([action_numbers[name] for name in played])[action],
        np.array([state_numbers[name] for name in targets])[target],
        chances,
        signals,
    )
    return Draft(build_dynamics(states, actions, [listing], notes=table.notes), name=Path(path).stem)


def _one_outcome(table: Table, chosen: str | None) -> Table:
    if "outcome" not in table.header.roles:
        if chosen is not None:
            raise InputError("Option outcome needs a column 'idoutcome', and there is none.")
        return table
    outcomes, outcome = table.names("outcome")
    if chosen is None and len(outcomes) > 1:
        raise InputError(
            f"Column {shown(table.header.titles[table.header.roles['outcome']])} puts {len(outcomes):,} models in "
            f"one file. Choose one, as in --option outcome={outcomes[0][:40]}."
        )
    if chosen is not None and chosen not in outcomes:
        raise unknown("outcome", chosen, outcomes)
    return table if chosen is None else table.keeping(np.flatnonzero(outcome == outcomes.index(chosen)))


def _signals(table: Table, place: Callable[[int], str]) -> dict[str, Numerals]:
    header, signals = table.header, {}
    others = [column for column in range(len(header.titles)) if column not in header.roles.values()]
    keys = {column: key_of(header.titles[column]) for column in others}
    rewards = [column for column in others if keys[column] == "reward"] or [
        column for column in others if keys[column] in _REWARD
    ]
    for column in others:
        name, blank = header.titles[column], table.columns[column] == ""
        if not name and blank.all():
            continue
        if header.is_index(column) and (not name or _counts_rows(table, column)):
            table.notes.append("Ignored the first column, which numbers the rows.")
            continue
        if column not in rewards and not blank.all() and not table.holds_numbers(column):
            table.notes.append(f"Ignored column {shown(name or column + 1)}, which holds no numbers.")
            continue
        if not name:
            raise InputError(
                f"Column {column + 1} holds numbers and has no title. Give it the name of its signal."
            )
        if rewards == [column] and name != "reward":
            table.notes.append(f"Read column {shown(name)} as the signal 'reward'.")
            name = "reward"
        if name in signals:
            raise InputError(f"Two columns are called {shown(name)}. Rename one.")
        signals[name] = table.numbers(column, place)
        if blank.any():
            table.notes.append(f"Read {int(blank.sum()):,} empty cell(s) of column {shown(name)} as 0.")
        if keys[column] in _ENDINGS:
            table.notes.append(f"Column {shown(name)} is a signal like any other: it does not end the episode.")
    return signals


def _counts_rows(table: Table, column: int) -> bool:
    cells = table.columns[column].tolist()
    return len(cells) > 1 and len(set(cells)) == len(cells) and all(map(str.isdigit, cells))


def _spelled_as_states(table: Table, targets: list[str], target: Ints, sources: list[str]) -> list[str]:
    """A next state without rows would be absorbing, so one that looks like another state is not let through."""
    known = set(sources)
    rowless = [name for name in targets if name not in known]
    if not rowless:
        return targets
    lookalikes = {_loosely(name): name for name in sources}
    twins = {name: lookalikes[_loosely(name)] for name in rowless if _loosely(name) in lookalikes}
    if not twins:
        return targets
    name, twin = next(iter(twins.items()))
    one_to_one = len(lookalikes) == len(sources) and len(set(twins.values())) == len(twins)
    if len(rowless) == len(targets) and one_to_one and all(map(_NUMBER.fullmatch, twins)):
        table.notes.append(f"Read next states such as {shown(name)} as the states such as {shown(twin)}.")
        return [twins.get(name, name) for name in targets]
    raise InputError(
        f"{table.line(int(np.argmax(target == targets.index(name))))}: the next state {shown(name)} has no rows, "
        f"but {shown(twin)} has. Spell them alike, or give {shown(name)} a row if it is another state."
    )


def _loosely(name: str) -> str:
    number = _NUMBER.fullmatch(name) if len(name) < 30 else None
    return number[1] + number[2] if number else " ".join(name.casefold().split())
