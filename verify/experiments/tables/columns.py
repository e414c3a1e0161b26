"""The first columns of a table, which say what each row is about."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from verify.experiments.cells import Coordinates, Value
from verify.report.document import Table
from verify.report.layout import Given
from verify.report.numbers import Cell as Entry

NAMES = ("model", "algorithm")

LabelledRow = tuple[Coordinates, Sequence[Entry]]


def labelled(
    name: str,
    title: str,
    columns: Sequence[str],
    rows: Sequence[LabelledRow],
    note: str = "",
    always: Collection[str] = NAMES,
    digits: int = 3,
) -> Table:
    """Before `columns` come the coordinates in which the rows vary. The report's record has the rest."""
    keys = varying((here for here, _ in rows), always)
    lines = [[*labels(here, keys), *entries] for here, entries in rows]
    return Table(name, title, [*keys, *columns], lines, note, digits)


def varying(places: Iterable[Coordinates], always: Collection[str] = NAMES) -> list[str]:
    first = None
    varies = dict.fromkeys(("part", *NAMES), False)
    for here in places:
        first = first or here
        for key in (*here, *first):
            varies[key] = varies.get(key, False) or here.get(key) != first.get(key)
    return [key for key in varies if varies[key] or key in always]


def telling_apart(places: Sequence[Mapping[str, Entry]], keys: Sequence[str], others: Iterable[str]) -> list[str]:
    """Each of the `others` that tells some places apart which `keys` and the others before it do not."""

    def distinct(*more: str) -> int:
        return len({tuple(map(here.get, [*keys, *more])) for here in places})

    needed: list[str] = []
    for key in others:
        if distinct(*needed, key) > distinct(*needed):
            needed.append(key)
    return needed


def labels(here: Coordinates, keys: Sequence[str]) -> list[Value | None]:
    """A key that does not apply is left blank."""
    return [Given(value) if isinstance(value, float) else value for value in map(here.get, keys)]


def described(here: Coordinates, keys: Iterable[str]) -> str:
    named = ("part", *NAMES, "setting", "recipe")
    return ", ".join(str(here[key]) if key in named else f"{key} = {here[key]}" for key in keys if key in here)
