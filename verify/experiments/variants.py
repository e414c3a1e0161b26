"""A learner with some of its parameters fixed, written `npg-pd[eta1=2,eta2=0.1]`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from cmdp_lp import InputError
from cmdp_lp.errors import shown, within
from cmdp_lp.inputs.validators import require_distinct, require_known
from cmdp_lp.sources import parse_settings
from primal_dual.engine.interface import Algorithm, Learner, require_fit
from primal_dual.registry import find_learner
from verify.experiments.cells import Subject

_BRACKETED = re.compile(r"([^\[\]]+)\[([^\[\]]*)\]")


@dataclass(frozen=True, eq=False)
class Variant:
    label: str  # its name in tables and figures
    learner: Learner
    parameters: Mapping[str, str]

    @classmethod
    def of(cls, algorithm: Algorithm) -> "Variant":
        """A function is varied by `functools.partial`, whose keywords then stand in the label."""
        if isinstance(algorithm, str) and set(algorithm) & set("[]"):
            return cls._parsed(algorithm)
        learner = find_learner(algorithm)
        if isinstance(algorithm, partial) and algorithm.keywords:
            fixed = ",".join(f"{name}={value}" for name, value in algorithm.keywords.items())
            return cls(f"{learner.name}[{fixed}]", learner, {})
        return cls(learner.name, learner, {})

    @classmethod
    def _parsed(cls, text: str) -> "Variant":
        label = text.strip()
        if not (match := _BRACKETED.fullmatch(label)):
            raise InputError(f"A variant is written NAME[KEY=VALUE,…], as in crpo[step=0.5]; found {shown(text)}.")
        learner = find_learner(match[1].strip())
        with within(shown(label)):
            settings = match[2].split(",")
            parameters = parse_settings(settings, "A parameter")
            if len(parameters) < len(settings):
                raise InputError("It sets a parameter twice.")
            require_known(parameters, learner.parameters, "parameter")
        return cls(label, learner, parameters)


def pairings(
    subjects: Sequence[Subject], variants: Sequence[Variant]
) -> tuple[list[tuple[Subject, Variant]], list[str]]:
    """Each model with each variant that can take it, and a note for each variant that was left out somewhere.

    It is an error if a model's name or a variant is left with nothing to run.
    """
    pairs = []
    misfits: dict[str, dict[str, InputError]] = {}  # by the variant's label, and then the model's name
    for subject, variant in product(subjects, variants):
        try:
            with within(subject.name):
                require_fit(subject.model, variant.learner)
            pairs.append((subject, variant))
        except InputError as error:
            misfits.setdefault(variant.label, {})[subject.name] = error
    names = {subject.name for subject, _ in pairs}
    labels = {variant.label for _, variant in pairs}
    notes = []
    for label, errors in misfits.items():
        for name, misfit in errors.items():
            if name not in names or label not in labels:
                raise misfit
        notes.append(f"{label} is for another kind of model, and was not run on: {'; '.join(errors)}.")
    return pairs, notes


def names_for_print(known: Sequence[str], names: Mapping[str, object]) -> dict[str, str]:
    """What each learner and model is called in tables and figures: as in `names`, or else as it is known."""
    printed = {name: name for name in known}
    require_known(names, printed, "learner or model to name:")
    for name, text in names.items():
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"The name for {shown(name)} must be some text; found {shown(text)}.")
        printed[name] = text
    require_distinct(printed.values(), "The names of the learners and models")
    return printed
