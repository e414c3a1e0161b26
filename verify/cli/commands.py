"""Each command is one call of the library."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cmdp_lp
import verify
from cmdp_lp.formats.sources import parse_settings
from cmdp_lp.numerals import exact, whole
from cmdp_lp.progress import Listener
from verify.report.document import Document, Reported


def _model(options: Namespace) -> cmdp_lp.CMDP:
    problem = {name: getattr(options, name) for name in ("discount", "horizon", "start", "maximize", "minimize")}
    settings = parse_settings(options.option, "--option")
    return cmdp_lp.load(options.model, **problem, constraints=options.constraint, options=settings)


def _run(options: Namespace) -> dict[str, Any]:
    settings = {name: getattr(options, name) for name in ("setting", "epsilon", "delta", "recipe", "known_model")}
    return settings | {"seed": whole(options.seed, "--seed"), "parameters": parse_settings(options.set, "--set")}


def _real(text: str, flag: str) -> float:
    return float(exact(text, flag))


def _solve(options: Namespace, progress: Listener) -> Reported:
    from verify.describing import Solved

    seconds = None if options.time_limit is None else _real(options.time_limit, "--time-limit")
    tolerance = _real(options.tolerance, "--tolerance")
    answer = cmdp_lp.solve(
        _model(options),
        options.method,
        exact=options.exact,
        tolerance=tolerance,
        time_limit=seconds,
        progress=progress,
    )
    return Solved(answer, options.exact, options.ranges)


def _learn(options: Namespace, progress: Listener) -> Reported:
    from primal_dual import learn

    model = _model(options)
    return verify.describe(model, learn(model, options.algorithm, **_run(options), progress=progress))


def _verify(options: Namespace, progress: Listener) -> Reported:
    return verify.verify(
        _model(options),
        options.algorithm,
        **_run(options),
        repeats=options.repeats,
        claims=options.claim,
        progress=progress,
    )


def _check(options: Namespace, progress: Listener) -> Reported:
    return verify.check(
        _model(options), options.policy, setting=options.setting, epsilon=options.epsilon, progress=progress
    )


def _falsify(options: Namespace, progress: Listener) -> Reported:
    seconds = _real(options.time_limit, "--time-limit")
    search = verify.falsify(
        options.claim, options.variant, seed=options.seed, time_limit=seconds, progress=progress
    )
    return search._stored(options.out)


def _compare(options: Namespace, progress: Listener) -> Reported:
    names = [name.strip() for name in options.algorithms.split(",")]
    budget = {"seeds": options.seeds, "iterations": options.iterations, "queries": options.queries}
    return verify.compare(_model(options), names, **budget, **_run(options), progress=progress)


def _frontier(options: Namespace, progress: Listener) -> Reported:
    tolerance = _real(options.tolerance, "--tolerance")
    return verify.frontier(_model(options), options.vary, tolerance=tolerance, progress=progress)


def _study(options: Namespace, progress: Listener) -> Reported:
    jobs = None if options.jobs is None else whole(options.jobs, "--jobs", 1)
    return verify.study(options.file, options.out, jobs=jobs, scheduler=options.scheduler, progress=progress)


@dataclass(frozen=True)
class _Converted(Reported):
    model: cmdp_lp.CMDP
    path: str

    def to_json(self) -> dict[str, Any]:
        return {"format": "cmdp-result/1", "path": self.path, "notes": self.model.notes}

    def _document(self) -> Document:
        return Document("convert", f"Wrote {self.path}.", "yes", [], {"model": repr(self.model)}, self.model.notes)


def _convert(options: Namespace, _: Listener) -> Reported:
    cmdp_lp.save(model := _model(options), options.target)
    return _Converted(model, options.target)


COMMANDS: dict[str, Callable[[Namespace, Listener], Reported]] = {
    "solve": _solve,
    "learn": _learn,
    "verify": _verify,
    "check": _check,
    "falsify": _falsify,
    "claims": lambda options, _: verify.list_claims(options.claim),
    "compare": _compare,
    "frontier": _frontier,
    "study": _study,
    "convert": _convert,
}
