"""`compare`: learners on models, over seeds, at equal iterations or equal simulator queries."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cmdp_lp import CMDP, InputError, Optimum, UndecidedError, load
from cmdp_lp.errors import argument, shown, unknown, within
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.inputs.validators import require_distinct
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine.interface import Algorithm
from primal_dual.settings import Recipe, Setting, Settings
from primal_dual.simulators.task import LearnerError
from verify.commands.compare.result import FIELDS, Comparison
from verify.commands.flags import take_problem
from verify.commands.plain_limits import with_plain_limits
from verify.experiments.cells import Cell, Subject
from verify.experiments.experiment import Experiment, Stage
from verify.experiments.runs.budgets import Budget
from verify.experiments.runs.trial import Question, failure, optimum_of, run_once
from verify.experiments.tables.columns import NAMES
from verify.experiments.tables.means import table_writer
from verify.experiments.tuning import trial_count, trials_of
from verify.experiments.variants import Variant, names_for_print, pairings

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[\]]*\])")


def compare(
    model: CMDP | Iterable[CMDP] | Mapping[str, CMDP],
    algorithms: Iterable[Algorithm],
    *,
    seeds: int = 5,
    iterations: int | None = None,
    queries: int | None = None,
    tune: int = 0,
    names: Mapping[str, str] | None = None,
    setting: Setting = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: Recipe = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, object] | None = None,
    progress: Listener = ignore,
) -> Comparison:
    """`model` is one model, a list of them, or a dict of them by name.

    An algorithm is a name, a variant such as "npg-pd[eta2=0.1]", or a generator function of your own.
    A parameter goes to every algorithm that has it, or to one if it is written "crpo.step".
    With `tune`, each learner first gets that many trials on each model.
    `names` renames learners and models for print, as in {"crpo": "CRPO"}.

    >>> models = [cmdp_lp.load("example:rover"), cmdp_lp.load("example:queue")]
    >>> result = verify.compare(models, ["crpo", "crpo[step=2]"], seeds=1, iterations=20, known_model=True)
    >>> list(result.tables["runs"]["model"])
    ['rover', 'rover', 'queue', 'queue']
    """
    models = _by_name(model)
    settings = Settings(setting, epsilon, delta, recipe, seed, known_model)
    budget = Budget.of(iterations, queries, known_model)
    variants = _variants(algorithms)
    printed = names_for_print([*models, *(variant.label for variant in variants)], names or {})
    models = {printed[name]: each for name, each in models.items()}
    variants = [replace(variant, label=printed[variant.label]) for variant in variants]
    reported = range(settings.seed, settings.seed + whole(seeds, argument("seeds"), 1))
    trials = trial_count(tune, argument("tune"))
    own = _distributed(parameters or {}, variants)
    pairs, notes = pairings([Subject(name, each, name, name) for name, each in models.items()], variants)
    cells = []
    for place, (subject, variant) in enumerate(pairs):
        asked = replace(settings, parameters=own[variant.label])
        question = Question(variant.learner, asked, budget=budget, curve_unit=budget.unit)
        cells.append(Cell(str(place), subject, variant.label, question, reported, trials))
    for name, each_model in models.items():
        notes += [f"{name}: {note}" if len(models) > 1 else note for note in each_model.notes]
    return Comparison.of(_run_here(cells, progress), budget, notes)


def from_flags(sources: Sequence[str], algorithms: str, name: Sequence[str] = (), **flags: Any) -> Comparison:
    """The models have their own names, or are named as they were typed where that does not tell them apart."""
    write_table = table_writer(flags, [*NAMES, "seed", *FIELDS])
    require_distinct(sources, "MODEL")
    problem = take_problem(flags)
    loaded = {source: load(source, **problem) for source in sources}
    taken = Counter([*sources, *(model.name for model in loaded.values())])
    models = {
        each.name if each.name and taken[each.name] == 1 else source: each for source, each in loaded.items()
    }
    labels = [label.strip() for label in _COMMA_OUTSIDE_BRACKETS.split(algorithms)]
    result = compare(models, labels, names=dict(_renaming(text, [*models, *labels]) for text in name), **flags)
    write_table(result)
    return result


def _renaming(text: str, known: list[str]) -> tuple[str, str]:
    """Either name may hold an =, as crpo[step=2] does."""
    old = max((name for name in known if text.startswith(f"{name}=")), key=len, default=text.partition("=")[0])
    return old, text[len(old) + 1 :]


def _run_here(cells: Sequence[Cell], progress: Listener) -> Experiment:
    """A user's mistake is an error, which is raised before any run. A learner's failure is a result."""
    several = len({cell.subject for cell in cells}) > 1
    optima: dict[Subject, Optimum] = {}
    questions: dict[str, Question] = {}

    def fitted(cell: Cell) -> Question:
        if cell.key not in questions:
            questions[cell.key] = cell.question.fitted(cell.subject.model)
        return questions[cell.key]

    def complete(stage: Stage) -> None:
        for cell, seed in stage.runs():
            # A learner may refuse the values of a trial, which is no mistake of the user's.
            failures = UndecidedError, InputError if cell.is_trial else LearnerError
            with within(cell.subject.name if several else ""):
                try:
                    result = run_once(fitted(cell), optima[cell.subject], seed)
                except failures as error:
                    result = failure(str(error), lasting=True)
            stage.save((cell.key, seed), result)

    for cell in cells:
        with within(cell.subject.name if several else ""):
            if cell.subject not in optima:
                optima[cell.subject] = optimum_of(cell.subject.model, progress)
            with contextlib.suppress(LearnerError, UndecidedError):  # its runs will record that
                fitted(next(iter(trials_of(cell)), cell))
    experiment = Experiment(lambda: cells, {})
    experiment.run(complete, progress)
    return experiment


def _by_name(models: CMDP | Iterable[CMDP] | Mapping[str, CMDP]) -> dict[str, CMDP]:
    """Models that share a name, or have none, are numbered by their place."""
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    elif isinstance(models, Iterable) and not isinstance(models, str):
        named = [("", model) for model in models]
    else:
        named = [("", models)]
    if not named:
        raise InputError("Give at least one model to compare the algorithms on.")
    named = [(name, with_plain_limits(model)) for name, model in named]
    names = [name or model.name or "model" for name, model in named]
    counts = Counter(names)
    distinct = [name if counts[name] == 1 else f"{name} #{place}" for place, name in enumerate(names, 1)]
    require_distinct(distinct, "The models' names")
    return {name: model for name, (_, model) in zip(distinct, named)}


def _variants(algorithms: Iterable[Algorithm]) -> list[Variant]:
    listed = [algorithms] if isinstance(algorithms, str) or callable(algorithms) else list(algorithms)
    variants = [Variant.of(each) for each in listed]
    labels = [variant.label for variant in variants]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"Name each algorithm once, or with settings as in crpo[step=2]; found {shown(labels)}.")
    return variants


def _distributed(parameters: Mapping[str, object], variants: Sequence[Variant]) -> dict[str, dict[str, object]]:
    """By label. What a variant fixes wins over what is set for its learner, and that over what is set for all."""
    known = {variant.learner.name: variant.learner.parameters for variant in variants}
    own: dict[str, dict[str, object]] = {name: {} for name in known}
    for key, value in sorted(parameters.items(), key=lambda item: "." in item[0]):
        owner, _, parameter = key.rpartition(".")
        if owner and owner not in own:
            raise unknown("algorithm of this comparison:", owner, known)
        takers = [owner] if owner else [name for name in known if parameter in known[name]]
        if not takers:
            raise unknown("parameter", key, dict.fromkeys(each for taken in known.values() for each in taken))
        for name in takers:
            own[name][parameter] = value
    return {variant.label: {**own[variant.learner.name], **variant.parameters} for variant in variants}
