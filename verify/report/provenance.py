"""What a report records so that it can be repeated: each model's hash, and the versions in use."""

import contextlib
import hashlib
import json
import platform
from functools import cache
from importlib import metadata

import numpy as np

from cmdp_lp import CMDP
from verify.report.document import Document

_PACKAGES = ("cmdp-verify", "numpy", "scipy", "highspy", "numba", "python-flint")


def model_hash(model: CMDP) -> str:
    """SHA-256 of the problem as it is solved in floats. Its file, its name and unused signals play no part."""
    digest = hashlib.sha256()
    limits = [(bound.signal, bound.side, bound.limit) for bound in model.constraints]
    problem = [model.discount, model.horizon, model.objective.sense, model.objective.signal, limits]
    if model.average:
        problem.append("average")
    names = [list(map(str, each)) for each in (model.dynamics.states, model.dynamics.actions)]
    digest.update(json.dumps([*names, problem]).encode())
    digest.update(model.initial.astype("<f8").tobytes())
    for stage in model.posed.product.dynamics.stages[: model.horizon]:
        kernel = stage.kernel.sorted_indices()
        for counts in (stage.first_pair, stage.pair_action, kernel.indptr, kernel.indices):
            digest.update(np.asarray(counts, "<i8").tobytes())
        for reals in (kernel.data, model.posed.payoffs(stage)):
            digest.update(np.asarray(reals + 0.0, "<f8").tobytes())
    return digest.hexdigest()


@cache
def library_versions() -> str:
    found = []
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    return ", ".join(found)


def record(document: Document) -> list[tuple[str, str]]:
    """The facts, hashes and versions, each with its label."""
    hashes = [(f"SHA-256 of {model.name or 'the model'}", model_hash(model)) for model in document.models]
    versions = f"Python {platform.python_version()}, {library_versions()}"
    return [*document.facts.items(), *dict.fromkeys(hashes), ("versions", versions)]
