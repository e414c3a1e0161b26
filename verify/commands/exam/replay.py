"""A pytest file that puts the saved models to the solver again."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cmdp_lp import Optimum
from verify.commands.exam.examiner import Failure

_HEAD = '''\
"""Written by `cmdp exam`. Each test fails until the solver is right on its model."""

from pathlib import Path

import verify
import verify.testing

HERE = Path(__file__).resolve().parent
'''


@dataclass(frozen=True)
class Replay:
    """How to call the exam again. It is plain data, so that a result can be pickled."""

    keywords: Mapping[str, object]  # with `command` or `algorithm`, unless the solver is a function
    source: str | Path | None = None  # the module or the file that has that function
    name: str = ""

    @classmethod
    def of(cls, function: object, keywords: Mapping[str, object]) -> "Replay":
        module = inspect.getmodule(function)
        if module and (file := getattr(module, "__file__", None)):
            for name, value in vars(module).items():
                if value is function:
                    return cls(keywords, module.__name__ if module.__package__ else Path(file).resolve(), name)
        return cls(keywords)

    def text(self, failures: Sequence[Failure], folder: Path) -> str:
        """Paths are relative to the `folder` that the file will be in, so that it can be committed."""
        fixture, setup, solver = "", [], ["solver"]
        if "command" in self.keywords:
            fixture, setup, solver = "monkeypatch", [f"monkeypatch.chdir({_relative(Path.cwd(), folder)})"], []
        elif "algorithm" in self.keywords:
            solver = []
        elif self.source is None:
            fixture = "solver"
            setup = ["# No file names the solver: give it as the fixture `solver`, in a conftest.py."]
        else:
            source = _relative(self.source, folder) if isinstance(self.source, Path) else repr(self.source)
            setup = [f"solver = verify.load_plugin({source}).{self.name}"]
        tests = []
        for index, failure in enumerate(failures, 1):
            answer = failure.answer
            right = f"the optimum is {answer.value!r}" if isinstance(answer, Optimum) else "infeasible"
            keywords = {**self.keywords, "seed": failure.seed} if "delta" in self.keywords else self.keywords
            arguments = [*solver, f'models=[HERE / "failure-{index}.json"]']
            arguments += [f"{name}={value!r}" for name, value in keywords.items()]
            call = f"verify.testing.assert_passes({', '.join(arguments)})"
            lines = [f"def test_failure_{index}({fixture}):", f"# The right answer: {right}.", *setup, call]
            tests.append("\n    ".join(lines) + "\n")
        return "\n\n".join([_HEAD, *tests])


def _relative(path: Path, folder: Path) -> str:
    return f"HERE / {Path(os.path.relpath(path, folder.resolve())).as_posix()!r}"
