"""The names of states and actions: when two spellings are one name, and when they only look it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse
from typing import TypeAlias

from cmdp_lp.errors import shown

Name: TypeAlias = str | int

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_PADDED_WHOLE = re.compile(r"\x00(?![1-9][0-9]*+\x00)([-+]?[0-9]{1,18})(?:[.,]0+)?(?=\x00)")
_ODD_SPACE = re.compile(r"[^\S ]|  ")
_FLOAT = re.compile(r"-?[0-9]{1,15}(?:[.,][0-9]{0,30}(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})")
_ROUND_THOUSAND = re.compile(r"-?[1-9][0-9]{0,2}[.,]000")


def composed(text: str) -> str:
    """macOS may store é as e and an accent. Nobody means two names by the two forms."""
    return unicodedata.normalize("NFC", text)


def in_order(names: Iterable[Name]) -> list[Name]:
    """Distinct names: whole numbers by size, so that they match array indices, then the rest as met."""
    met = list(names)
    texts = list(map(str, met))
    if texts != met:  # 1 and "1" are one name, which keeps the form that came first
        first = dict(zip(reversed(texts), reversed(met)))
        return [first[str(text)] for text in in_order(texts)]
    distinct = list(dict.fromkeys(texts))
    return [*sorted(filter(_INTEGER.fullmatch, distinct), key=int), *filterfalse(_INTEGER.fullmatch, distinct)]


def index_of(name: object, numbers: Mapping[str, int]) -> int | None:
    """Where a name stands among a model's. A table of floats writes the name 3 as 3.0."""
    text = str(name)
    if (number := numbers.get(text)) is not None:
        return number
    whole = _as_integer(text) if _FLOAT.fullmatch(text) else None
    spellings = (whole,) if whole else (composed(text), f"{text}.0")
    return next((numbers[spelling] for spelling in spellings if spelling in numbers), None)


def _as_integer(text: str) -> str | None:
    number = Decimal(text.replace(",", "."))
    return str(int(number)) if number == int(number) else None


def as_integers(names: list[str]) -> list[str]:
    """Ids that were saved as floats, such as 3.0 or 1e+05, as the whole numbers that they were.

    The names stay as they are if one has a fraction, or if 1.000 stands among whole numbers as a thousand might.
    """
    wholes = {name: _as_integer(name) for name in filter(_FLOAT.fullmatch, names)}
    may_be_grouped = any(map(_ROUND_THOUSAND.fullmatch, wholes)) and any(map(str.isdigit, names))
    if not wholes or None in wholes.values() or may_be_grouped:
        return names
    return [wholes.get(name) or name for name in names]


def unpadded(names: list[str], count: int) -> list[str]:
    """Later names respelled as those among the first `count` that are the same whole number, as 007 is 7."""
    keys = loosely(names)
    spelling = {key: name for key, name in zip(keys[:count], names) if key.removeprefix("-").isdigit()}
    if len(set(keys[:count])) < count or len(set(keys[count:])) < len(keys) - count:
        return names
    return [spelling.get(key, name) for key, name in zip(keys, names)]


def loosely(names: Sequence[str]) -> list[str]:
    """Keys that are equal for names that differ only by a slip: case, spaces, a full stop, or 007 and 7.0 for 7.

    The names are worked on as one text, since there may be a million.
    """
    text = unicodedata.normalize("NFKC", "\0".join(["", *(name.replace("\0", " ") for name in names), ""]))
    text = " ".join(text.casefold().split()) if _ODD_SPACE.search(text) else text.casefold()
    text = text.replace("\0 ", "\0").replace(" \0", "\0").replace(".\0", "\0")
    return _PADDED_WHOLE.sub(lambda match: f"\0{int(match[1])}", text).split("\0")[1:-1]


def lookalike_notes(kind: str, names: Sequence[object]) -> list[str]:
    """On the first two names that may be one, mistyped. Single letters, such as a and A, are let be."""
    texts = list(map(str, names))
    keys = loosely(texts)
    if keys == texts or len(set(keys)) == len(keys):
        return []
    first: dict[str, str] = {}
    for key, text in zip(keys, texts):
        earlier = first.setdefault(key, text)
        if earlier != text and len(earlier + text) > 2:
            return [
                f"The {kind} {shown(earlier)} and {shown(text)} look alike, and were read as two different ones."
            ]
    return []
