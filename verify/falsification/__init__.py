"""`falsify`: search for a counterexample to a claim."""

import hashlib
import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cmdp_lp import CMDP, InputError, save
from cmdp_lp.formats.files import Location
from cmdp_lp.formats.native import to_document
from cmdp_lp.numerals import whole
from cmdp_lp.progress import Listener, ignore
from verify.claims.claim import Claim
from verify.claims.registry import find_claims, registry
from verify.describing import settings_text
from verify.falsification.search import Counterexample, Searcher
from verify.report.claims import label
from verify.report.document import Document, Reported, Table
from verify.report.numbers import cell_text, number


def falsify(
    claim: str | Claim,
    variant: str | None = None,
    *,
    seed: int = 0,
    time_limit: float = 15.0,
    progress: Listener = ignore,
) -> "Falsification":
    """`claim` is an id, or a claim of your own. The variant is the printed one unless you say otherwise."""
    chosen = claim if isinstance(claim, Claim) else find_claims(claim, variant)[0]
    if not 0 < time_limit < 1e7:
        raise InputError(
            f"The time limit (--time-limit) must be a positive number of seconds; found {time_limit}."
        )
    searcher = Searcher(chosen, whole(seed, "The seed (--seed)"), progress)
    counterexample = searcher.search(time_limit)
    if searcher.refusal and not searcher.applicable:
        raise searcher.refusal
    return Falsification(searcher, counterexample)


@dataclass(frozen=True, eq=False, repr=False)
class Falsification(Reported):
    """If `found`, then `verify(model, **arguments, claims=[claim])` shows the violation again."""

    _searcher: Searcher
    _counterexample: Counterexample | None
    _path: str = "model.json"
    _notes: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        return self._counterexample is not None

    @property
    def model(self) -> CMDP | None:
        return self._counterexample.case.model if self._counterexample else None

    @property
    def arguments(self) -> dict[str, Any]:
        if not self._counterexample:
            return {}
        case = self._counterexample.case
        run = {"known_model": case.known_model, "repeats": self._counterexample.repeats}
        return {"algorithm": case.algorithm, **vars(case.goal), **run, "parameters": dict(case.parameters)}

    @property
    def tightest_ratio(self) -> float | None:
        """The greatest measured/bound that the search met; None for an equality, or a bound of 0."""
        return self._searcher.tightest

    def _command(self) -> str | None:
        if not self.found or self._searcher.claim not in registry():
            return None
        given, words = self.arguments, ["cmdp", "verify", self._path, "--claim", self._searcher.claim.id]
        defaults = {
            "algorithm": "model-based",
            "setting": "relaxed",
            "epsilon": 0.1,
            "recipe": "paper",
            "repeats": 1,
        }
        for name, default in defaults.items():
            words += [f"--{name}", str(given[name])] * (given[name] != default)
        words += ["--known-model"] * given["known_model"]
        return shlex.join(
            words + [word for pair in given["parameters"].items() for word in ("--set", "{}={}".format(*pair))]
        )

    def _stored(self, folder: Location | None) -> "Falsification":
        """With the model saved: in `folder`, or else here, under a name that only the same model can have."""
        if self.model is None:
            return self
        digest = hashlib.sha256(json.dumps(to_document(self.model)).encode()).hexdigest()[:8]
        path = Path(folder) / "model.json" if folder else Path(f"counterexample-{digest}.json")
        try:
            save(self.model, path)
        except InputError as error:
            return replace(self, _notes=(f"The model was not saved: {error}",))
        return replace(self, _path=str(path))

    def save(self, folder: Location) -> None:
        """Write the report files, and the counterexample as model.json."""
        Reported.save(self._stored(folder), folder)

    def to_json(self) -> dict[str, Any]:
        claim, found = self._searcher.claim, self._counterexample
        row = found.row.to_json() if found else {}
        settings = self.arguments
        return {
            "format": "cmdp-result/1",
            "found": self.found,
            "id": claim.id,
            "variant": claim.variant,
            "model": to_document(found.case.model) if found else None,
            "parameters": {**settings.pop("parameters"), **settings} if found else None,
            **{key: row.get(key) for key in ("part", "measured", "relation", "bound")},
            "command": self._command(),
            "tightest_ratio": self.tightest_ratio,
            "tried": self._searcher.tried,
            "notes": self._notes,
        }

    def _document(self) -> Document:
        searcher, claim, found = self._searcher, self._searcher.claim, self._counterexample
        facts = {"claim": f"{claim.id}, {claim.variant}", "statement": claim.statement}
        facts["search"] = f"{searcher.tried:,} models, of which {searcher.applicable:,} met the premises"
        if found is None:
            tightest = (
                f" The tightest measured/bound was {number(searcher.tightest, 6)}." if searcher.tightest else ""
            )
            return Document(
                "falsify", f"No counterexample was found, which proves nothing.{tightest}", "no", [], facts
            )
        model, row, settings = found.case.model, found.row, self.arguments
        facts |= {"model": repr(model), "settings": settings_text(settings | settings["parameters"])}
        sides = f"{cell_text(row.measured, 6)}, which should be {row.relation} {cell_text(row.bound, 6)}"
        verdict = f"Refuted: {label(row)}: measured {sides}."
        notes = [*self._notes, *([f"To replay it: {command}"] if (command := self._command()) else [])]
        return Document("falsify", verdict, "yes", [_model_table(model)], facts, notes, [model])


def _model_table(model: CMDP) -> Table:
    stage = model.steps[0]
    rows = [
        (
            str(state),
            str(action),
            ", ".join(f"{target}: {number(chance)}" for target, chance in enumerate(moves) if chance),
            *paid,
        )
        for state, action, moves, paid in zip(
            stage.pair_state, stage.pair_action, stage.kernel.toarray(), model.payoffs(stage).tolist()
        )
    ]
    return Table(
        "counterexample",
        "The model, which starts in state 0",
        ["state", "action", "leads to", *model.used_signals],
        rows,
    )
