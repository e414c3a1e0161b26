"""A table's header, below any title, and which column plays which role."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.formats.table.figures import is_number
from cmdp_lp.model.names import composed

Row: TypeAlias = tuple[int, list[str]]  # the line's number, and its cells

STATE = (
    "state s from fromstate statefrom source sourcestate src current currentstate origin start startstate st s0"
)
ACTION = "action a act choice decision control actions at"
NEXT_STATE = (
    "nextstate next to tostate stateto statenext target targetstate destination destinationstate resultingstate "
    "dest dst successor successorstate newstate endstate sprime stateprime sp snext nexts ns s2 st1 state2"
)
PROBABILITY = "probability p prob pr proba probabilities probs chance likelihood percent percentage"
REWARD = ("reward", "rewards", "r", "rt", "rew", "immediatereward", "expectedreward", "payoff")
NO_COLUMN = "none"

_UNIT = re.compile(r"(?<=\w)\s*(\([^()]*\)|\[[^\[\]]*\])\s*$")
_PRIME = re.compile(r"['′’]\s*$")
_INDEX = ("", "index", "idx", "id", "row", "no", "nr", "unnamed0", "x")
_AFFIX = re.compile(r"^id(?=..)|(?<=...)(id|idx|index|name|number)$")


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table."""

    aliases: Mapping[str, str]  # for each role, its usual titles as `key_of` gives them, with spaces between
    required: tuple[str, ...]
    orders: Sequence[tuple[str, ...]] = ()  # of the columns where no title tells; each ends in one of numbers
    actions: Collection[str] = ()  # if the table may have a column for each of them, after the state
    choosable: Collection[str] = ()  # the roles whose column an option may name

    def with_titles(self, chosen: Mapping[str, str]) -> "Schema":
        """For a user who has said which column plays each of these roles, or that none does."""
        own = {role: "" if title == NO_COLUMN else key_of(title) for role, title in chosen.items()}
        if chosen.get("terminated") == NO_COLUMN:
            own["done"] = ""
        usual = {role: titles for role, titles in self.aliases.items() if role not in own}
        return replace(self, aliases=own | usual)  # a title goes to the first role that lists it

    def candidates(self, titles: Sequence[str]) -> dict[str, list[int]]:
        """The columns whose titles name each role."""
        candidates: dict[str, list[int]] = {}
        for column, key in enumerate(map(key_of, titles)):
            keys = {key, _AFFIX.sub("", key)}
            if role := next((role for role, names in self.aliases.items() if keys & set(names.split())), None):
                candidates.setdefault(role, []).append(column)
        return candidates


@dataclass(frozen=True, eq=False)
class Header:
    line: int  # where the table begins
    titles: list[str]
    roles: dict[str, int]
    by_position: bool = False
    is_data: bool = False  # that line is already a row of data, and the titles are ours

    @property
    def first_line(self) -> int:
        return self.line if self.is_data else self.line + 1

    @property
    def action(self) -> int:
        """The column of actions, or else that of the first action."""
        return self.roles.get("action", self.roles["state"] + 1)

    def is_index(self, column: int) -> bool:
        """Whether a column is where data frames put their row numbers, and has such a title."""
        return not any(self.titles[:column]) and key_of(self.titles[column]) in _INDEX


def option(setting: str) -> str:
    """A reader's option NAME=VALUE, as the caller would write it."""
    return argument("options", setting)


def key_of(title: str) -> str:
    """A title without its case, unit and punctuation."""
    bare = _UNIT.sub("", title[:200].strip("'") if title.startswith("'") else title[:200])
    return re.sub(r"[\W_]", "", _PRIME.sub("prime", bare).casefold())


def named_header(head: Sequence[Row], schema: Schema) -> Header | None:
    """The first row that names every required role."""
    for index, (line, cells) in enumerate(head):
        titles = _titles(cells, head[index + 1 :])
        if roles := _before_actions(titles, schema):
            return Header(line, titles, roles)
        candidates = schema.candidates(titles)
        if all(role in candidates for role in schema.required):
            return Header(line, titles, {role: _choose(role, candidates[role], titles) for role in candidates})
    return None


def _before_actions(titles: list[str], schema: Schema) -> dict[str, int]:
    """The roles in a header that ends in a column for each action. A data frame gives its states no title."""
    first = next((column for column, title in enumerate(titles) if title in schema.actions), 0)
    if not 0 < first < len(titles) - 1 or not all(title in schema.actions for title in titles[first:]):
        return {}
    candidates = schema.candidates([*titles[: first - 1], titles[first - 1] or "state"])
    if first - 1 not in candidates.get("state", ()):
        return {}
    return {role: columns[-1] for role, columns in candidates.items()}


def _titles(cells: list[str], below: Sequence[Row]) -> list[str]:
    titles = [composed(" ".join(cell.split())) for cell in cells]
    while titles and not titles[-1]:
        titles.pop()
    if titles[:1] == ["#"] and below and len(below[0][1]) == len(cells) - 1:  # as np.savetxt writes a header
        return titles[1:]
    numbered = all(row[0] == str(count) and len(row) == len(cells) + 1 for count, (_, row) in enumerate(below, 1))
    is_shifted = len(below) > 1 and numbered and any(row[-1] for _, row in below)
    return ["", *titles] if is_shifted else titles  # R gives its row numbers no cell above


def _choose(role: str, columns: list[int], titles: list[str]) -> int:
    """Of `action` and `a`, the first is the action and the second a signal."""
    key = role.replace(" ", "")
    exact = [column for column in columns if key_of(titles[column]) == key]
    likeliest = exact or [column for column in columns if key in key_of(titles[column])] or columns
    if len(likeliest) > 1:
        both = " and ".join(shown(titles[column]) for column in likeliest[:2])
        raise InputError(f"In the header, both {both} could be the {role} column. Rename one.")
    return likeliest[0]


def positional_header(head: Sequence[Row], schema: Schema, order: tuple[str, ...]) -> Header | None:
    """Columns in the documented order, under titles that we do not know, or under none."""
    full = [(line, cells) for line, cells in head if sum(map(bool, cells)) >= len(order)]
    if not full:
        return None
    line, cells = full[0]
    titles = _titles(cells, [])
    skipped = next(column for column, title in enumerate(titles) if title)
    last = skipped + len(order) - 1
    roles = {role: skipped + column for column, role in enumerate(order) if role in schema.aliases}
    if is_number(titles[last]):
        is_titled = [key_of(title) for title in titles[skipped : skipped + 2]] == ["state", "action"]
        if is_titled or any(len(above) > 1 and schema.candidates(above) for at, above in head if at < line):
            return None  # a header that lacks a column
        width = len(titles) - skipped
        names = list(dict.fromkeys([*order, "reward", *(f"c{index + 1}" for index in range(width))]))[:width]
        is_data = titles[skipped:] != list(map(str, range(width)))  # and not a data frame's default titles
        return Header(line, [""] * skipped + names, roles, by_position=True, is_data=is_data)
    if len(full) == 1 or not is_number("".join(full[1][1][last : last + 1])):
        return None
    candidates = schema.candidates(titles)
    roles |= {role: columns[0] for role, columns in candidates.items() if role not in roles and columns[0] > last}
    misplaced = any(columns != [roles.get(role)] for role, columns in candidates.items())
    if misplaced or any(key_of(titles[column]) in ("reward", "rewards", "cost") for column in roles.values()):
        return None
    return Header(line, titles, roles, by_position=True)


def no_header(rows: Iterable[Row], schema: Schema) -> InputError:
    """The error that names what the likeliest row lacks."""
    line, cells = max(rows, key=lambda row: len(schema.candidates(row[1])), default=(0, []))
    advice = f"The header should name the columns {', '.join(schema.required)}, with one of each in a row."
    if not (candidates := schema.candidates(cells)):
        remedy = f"If it does, name its delimiter, as in {option('delimiter=tab')}."
        return InputError(f"Found no table. {advice} {remedy}")
    missing = " or ".join(role for role in schema.required if role not in candidates)
    return InputError(f"Line {line}: no {missing} column among {', '.join(map(shown, cells[:12]))}. {advice}")
