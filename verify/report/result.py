"""What every result offers, given its document."""

import sys
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cmdp_lp import Infeasible, Mixture, Optimum
from cmdp_lp.inputs.files import JsonObject, Location
from verify.report.document import Document, Outcome, Plot, Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Reported(ABC):
    """A result that can be printed, read as tables, saved as report files, and shown in a notebook.

    A subclass gives `to_json` and `_document`, and may vary that document for a page, a folder or a terminal.
    """

    @abstractmethod
    def _document(self) -> Document: ...

    @abstractmethod
    def to_json(self) -> JsonObject:
        """What the command prints with --json."""

    @property
    def outcome(self) -> Outcome:
        """What decides the command's exit status."""
        return self._document().outcome

    def _illustrated(self) -> Document:
        """For a page: with the plots whose numbers take time to work out."""
        return self._document()

    def _in_folder(self, folder: Path) -> Document:
        """For a result that names its own files."""
        return self._illustrated()

    def _summary(self) -> Document:
        """For a terminal, where less fits."""
        return self._document()

    @property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        document = self._document()
        parts = [*document.sections, *document.data]
        return {part.name: part.frame() for part in parts if isinstance(part, Table)}

    @property
    def figures(self) -> dict[str, "Figure"]:
        """Each plot as a new Matplotlib figure, one column of a paper wide."""
        from verify.report.figure import column_figure

        return {part.name: column_figure(part) for part in self._illustrated().sections if isinstance(part, Plot)}

    def show(self, file: TextIO | None = None) -> None:
        """Print what the command prints."""
        from verify.report.terminal import show

        show(self._summary(), file or sys.stdout)

    def save(self, folder: Location, *, command: str = "") -> None:
        """Write the report files, in place of any earlier report's. They record the `command` that repeats it.

        It refuses to replace an input, or a file that an earlier report did not write. Where the result has a
        proof and the model is small, the proof files are written too.
        """
        from verify.report.folder import write_folder

        document = self._in_folder(Path(folder))
        write_folder(replace(document, command=command or document.command), folder, self._to_prove)

    def _to_prove(self) -> tuple[Optimum | Infeasible, Mixture | None] | None:
        """For a result that has a proof: the optimum, and any policy whose gap and violation it should bound."""
        return None

    def _repr_html_(self) -> str:
        from verify.report.html import fragment

        return fragment(self._illustrated())

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self._document().verdict}"
