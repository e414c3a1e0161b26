"""Tables as people save them. A `Schema` says which columns to expect, and `table_in` finds them.

    source → a `Grid` (delimited, workbooks, frames) → a header (headers) → rows of data (rows) → `Columns`

What is inferred on the way is put in the notes, and what can be read in two ways is refused.
This file has what callers need without loading PyArrow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from cmdp_lp.inputs.files import Location
from cmdp_lp.model.names import Name
from cmdp_lp.numbers.arrays import Floats

if TYPE_CHECKING:
    from pandas import DataFrame

TableSource: TypeAlias = "Location | DataFrame"

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
POLICY_FIELDS = ("step", "state", "action", "probability")


@dataclass(frozen=True, eq=False)
class ListedPolicy:
    """One component of a mixture, with an entry for each of its rows."""

    steps: Sequence[Name] | None
    states: Sequence[Name]
    actions: Sequence[Name]
    chances: Floats  # NaN where the policy is not defined
    place: Callable[[int], str]
    weight: float = 1.0
