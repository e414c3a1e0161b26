"""One run of a claim on symbols: what is known so far, and which way each comparison went."""

from collections.abc import Sequence
from typing import NoReturn

from verify.claims.numbers import PREMISE
from verify.prover.identity import Fact, Sign
from verify.prover.polynomials import Polynomial


class UnreadableError(BaseException):
    """The claim does something that symbols cannot follow. A claim's `except Exception` must not hide that."""


class Branch:
    def __init__(self, script: Sequence[bool]) -> None:
        """`script` has the first decisions. Each later one is True."""
        self._script = script
        self.decisions: list[bool] = []
        self.facts: dict[Fact, None] = {}
        self.meanings: dict[str, str] = {}  # of each symbol
        self.unreadable = ""

    def refuse(self, what: str) -> NoReturn:
        self.unreadable = self.unreadable or what  # kept, in case the claim catches every exception
        raise UnreadableError

    def new_name(self, name: str, meaning: str) -> str:
        """Two objects never share a name."""
        while name in self.meanings:
            name += "′"
        self.meanings[name] = meaning
        return name

    def know(self, name: str, polynomial: Polynomial, sign: Sign = ">=", is_branch: bool = False) -> None:
        self.facts.setdefault(Fact(polynomial, sign, name, is_branch))

    def decide(self) -> bool:
        """Both answers will be followed, each in a run of its own."""
        done = len(self.decisions)
        self.decisions.append(self._script[done] if done < len(self._script) else True)
        return self.decisions[-1]

    def is_nonnegative(self, polynomial: Polynomial) -> bool:
        if polynomial.degree == 0:
            return polynomial.constant_term >= 0
        if any(Fact(polynomial, sign, "") in self.facts for sign in (">=", ">", "==")):
            return True
        if Fact(-polynomial, ">", "") in self.facts:
            return False
        answer = self.decide()
        name = f"the premise {PREMISE.get()}" if PREMISE.get() else "this case"
        if answer:
            self.know(name, polynomial, ">=", is_branch=not PREMISE.get())
        else:
            self.know(name, -polynomial, ">", is_branch=not PREMISE.get())
        return answer
