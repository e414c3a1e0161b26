"""Gets cells run: first the trials of those that are tuned, and then each with its best trial's parameters."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Protocol, TypeAlias

from cmdp_lp.progress import Listener, Progress
from verify.experiments.cells import Cell, Subject
from verify.experiments.runs.trial import Result
from verify.experiments.tuning import Tuning, trials_of

RunKey: TypeAlias = tuple[str, int]  # a cell's key, and a seed


class Store(Protocol):
    """A dict, or a journal."""

    def __contains__(self, run: RunKey, /) -> bool: ...
    def __getitem__(self, run: RunKey, /) -> Result: ...
    def __setitem__(self, run: RunKey, result: Result, /) -> None: ...


class Stage:
    """Hands out the runs of some cells that a store lacks, and takes their results."""

    def __init__(self, name: str, cells: Callable[[], Iterable[Cell]], store: Store, progress: Listener) -> None:
        self._name = name
        self._cells = cells
        self._store = store
        self._progress = progress
        self._under_way: set[RunKey] = set()
        self._saved = 0
        self._total = sum(len(cell.seeds) for cell in cells())
        self.missing = 0
        self.subjects: dict[str, Subject] = {}  # of the missing runs, by key
        for cell, _ in self._lacking():
            self.missing += 1
            self.subjects[cell.subject.key] = cell.subject
        self._began = time.monotonic()

    def runs(self) -> Iterator[tuple[Cell, int]]:
        """A run that two cells ask for comes once."""
        for cell, seed in self._lacking():
            if (cell.key, seed) not in self._under_way:
                self._under_way.add((cell.key, seed))
                yield cell, seed

    def save(self, run: RunKey, result: Result) -> None:
        self._store[run] = result
        self._under_way.remove(run)
        self._saved += 1
        self.report_progress()

    def report_progress(self) -> None:
        left = self.missing - self._saved
        done = self._total - left
        detail = f"{done:,} of {self._total:,} runs"
        if self._saved:
            detail += f", about {_duration((time.monotonic() - self._began) * left / self._saved)} left"
        self._progress(Progress(self._name, done / self._total, detail))

    def _lacking(self) -> Iterator[tuple[Cell, int]]:
        return (
            (cell, seed) for cell in self._cells() for seed in cell.seeds if (cell.key, seed) not in self._store
        )


class Experiment:
    """Neither the cells nor their results need fit in memory: `cells` makes them afresh for each pass."""

    def __init__(self, cells: Callable[[], Iterable[Cell]], store: Store) -> None:
        self._untuned = cells
        self._store = store
        self.tunings: dict[tuple[str, str, str, str], Tuning] = {}

    def run(self, complete: Callable[[Stage], None], progress: Listener) -> int:
        """`complete` makes and saves the runs of a stage. Gives the number of reported runs that were missing."""
        trials = Stage("tuning", lambda: chain.from_iterable(map(trials_of, self._tuned())), self._store, progress)
        if trials.missing:
            complete(trials)
        self.tunings = {_place(cell): Tuning.of(cell, self.results) for cell in self._tuned()}
        reported = Stage("running", self.cells, self._store, progress)
        if reported.missing:
            complete(reported)
        return reported.missing

    def cells(self) -> Iterator[Cell]:
        for cell in self._untuned():
            yield cell.with_parameters(self.tunings[_place(cell)].best.given) if cell.tune else cell

    def results(self, cell: Cell) -> Iterator[Result]:
        """One for each seed."""
        return (self._store[cell.key, seed] for seed in cell.seeds)

    def _tuned(self) -> Iterator[Cell]:
        return (cell for cell in self._untuned() if cell.tune)


def _place(cell: Cell) -> tuple[str, str, str, str]:
    """Two cells that ask for the same runs share a key, but they may differ in their names and their trials."""
    return cell.part, cell.subject.label, cell.algorithm, cell.key


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
