"""The names of states and actions: when two spellings are one name, and when they only look it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_WHOLE = re.compile(r"\+?(-?)0*([0-9]{1,18}?)(?:[.,]0+)?")
_WITH_POINT = re.compile(r"(-?[0-9]{1,18})[.,]0+")


def composed(text: str) -> str:
    """macOS may store é as e and an accent. Nobody means two names by the two forms."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def index_of(name: object, numbers: Mapping[str, int]) -> int | None:
    """Where a name stands among a model's. A table of floats writes the name 3 as 3.0."""
    text = str(name)
    if text in numbers:
        return numbers[text]
    whole = _WITH_POINT.fullmatch(text)
    spellings = (whole[1],) if whole else (composed(text), f"{text}.0")
    return next((numbers[spelling] for spelling in spellings if spelling in numbers), None)


def as_whole(text: str) -> str | None:
    """7 for 007, +7 and 7.0."""
    number = _WHOLE.fullmatch(text) if len(text) < 30 else None
    return number[1] + number[2] if number else None


def loosely(text: str) -> str:
    """Equal for names that differ only by a slip: letter case, spaces, a full stop, or leading zeros."""
    if text.isdigit() and text.isascii():
        return text.lstrip("0") or "0"
    return as_whole(text) or " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def lookalikes(names: Iterable[object]) -> list[tuple[str, str]]:
    """Pairs of distinct names that may be one name, mistyped. Single letters, such as a and A, are let be."""
    first: dict[str, str] = {}
    met = ((first.setdefault(loosely(text), text), text) for text in map(str, names))
    return [(one, other) for one, other in met if one != other and len(one + other) > 2]
