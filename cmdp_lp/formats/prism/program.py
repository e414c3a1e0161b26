"""A PRISM program, with its constants and formulas substituted and the copies of its modules written out."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from cmdp_lp.errors import InputError, argument, shown
from cmdp_lp.formats.prism.expressions import ONE, Expression, Parser, Symbol, is_boolean, written
from cmdp_lp.progress import checkpoint

_TYPES = {"mdp": "MDP", "nondeterministic": "MDP", "dtmc": "DTMC", "probabilistic": "DTMC", "stochastic": "CTMC"}
_TYPES |= {name: name.upper() for name in ("ctmc", "ctmdp", "ma", "pta", "pomdp", "popta", "smg")}
_KINDS = dict.fromkeys(("CTMC", "CTMDP", "MA"), "continuous-time")
_KINDS |= {"PTA": "timed", "POMDP": "partially observable", "SMG": "a game"}
_ENDS = dict.fromkeys(("const", "formula", "label", "global", "observable"), ";")
_ENDS |= {name: f"end{name}" for name in ("module", "rewards", "init", "system", "observables")}
_COMMANDS = re.compile(r" \[ (\w+ )?\] .*")
_INT = -(2**31), 2**31 - 1  # the range of a variable declared `int`
_WHOLE = 2**52  # doubles hold every whole number of this size


class Variable(NamedTuple):
    symbol: Symbol
    low: int
    high: int
    start: int
    module: str  # which alone may set it; "" for a global one

    @property
    def kind(self) -> str:
        return "bool" if self.symbol.is_boolean else f"[{self.low}..{self.high}]"


class Update(NamedTuple):
    probability: Expression
    assignments: dict[str, Expression]


class Command(NamedTuple):
    module: str
    action: str
    guard: Expression
    updates: list[Update]
    position: int  # of its first token


class Reward(NamedTuple):
    action: str | None  # None for a reward on states
    guard: Expression
    value: Expression


@dataclass
class Program:
    parser: Parser
    is_dtmc: bool = False
    variables: dict[str, Variable] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)
    copies: set[str] = field(default_factory=set)  # the modules that are copies of others
    labels: dict[str, Expression] = field(default_factory=dict)
    rewards: dict[str, list[Reward]] = field(default_factory=dict)
    initial: Expression | None = None  # or else each variable has its `start`
    given: Mapping[str, bool | Fraction] = field(default_factory=dict)  # the values of the open constants
    definitions: dict[str, Expression] = field(default_factory=dict)  # of the constants and formulas
    sources: dict[str, str] = field(default_factory=dict)  # the texts that define them
    declarations: list[str] = field(default_factory=list)  # the text without commands, labels and rewards

    @property
    def declared_states(self) -> int:
        return math.prod(variable.high - variable.low + 1 for variable in self.variables.values())


def require_mdp(kind: str) -> None:
    if kind not in ("MDP", "DTMC"):
        what = _KINDS.get(kind, "of another kind")
        raise InputError(f"The model is {what} ({kind}). Only an MDP or a DTMC can be read.")


def require_constants(open_constants: Collection[str], given: Collection[str]) -> None:
    for name in given:
        if name not in open_constants:
            listed = ", ".join(open_constants) or "it has none"
            raise InputError(f"{shown(name)} is not one of the model's open constants: {listed}.")
    if missing := [name for name in open_constants if name not in given]:
        choices = " and ".join(argument("options", f"{name}=VALUE") for name in missing)
        raise InputError(f"The model is parametric: it leaves constants open. Give {choices}.")


def read_program(text: str, constants: Mapping[str, bool | Fraction]) -> Program:
    return _Reader(text, constants).read()


class _Definition(NamedTuple):
    kind: str  # formula, or a constant's type
    position: int  # of the token after its name


@dataclass
class _Scope:
    """The original names, or those of a copy of a module, in which a formula speaks of the copy's variables."""

    renaming: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, Expression | None] = field(default_factory=dict)  # None while it is being read
    is_in_formula: bool = False  # where, as in Storm, nothing is renamed from or to a formula

    def renamed(self, name: str) -> str:
        return self.renaming.get(name, name)


class _Reader:
    """A name may be used before it is declared, so the parts of the text are found first and read afterwards."""

    def __init__(self, text: str, given: Mapping[str, bool | Fraction]) -> None:
        self._parser = parser = Parser(text, self._meaning)
        self._program = Program(parser, given=given)
        self._scope = self._original = _Scope()
        self._definitions: dict[str, _Definition] = {}
        self._parts: dict[str, list[int]] = defaultdict(list)
        while parser.next:
            if parser.next in _TYPES:
                kind = _TYPES[parser.take()]
                require_mdp(kind)
                self._program.is_dtmc = kind == "DTMC"
                continue
            if parser.next not in _ENDS:
                raise parser.expected("a declaration, such as const, formula, module, label or rewards")
            keyword = parser.take()
            self._parts[keyword].append(begin := parser.position)
            while parser.next not in (_ENDS[keyword], ""):
                parser.take()
            parser.expect(_ENDS[keyword])
            if keyword in ("const", "formula", "global", "module", "init"):
                part = parser.source(begin - 1, parser.position)
                self._program.declarations.append(_COMMANDS.sub(" endmodule", part))

    def _each(self, keyword: str) -> Iterator[Parser]:
        for position in self._parts[keyword]:
            self._parser.move_to(position)
            yield self._parser

    @contextmanager
    def _at(self, position: int, scope: _Scope) -> Iterator[None]:
        before = self._parser.position, self._scope
        self._parser.move_to(position)
        self._scope = scope
        yield
        self._parser.move_to(before[0])
        self._scope = before[1]

    def read(self) -> Program:
        program = self._program
        if self._parts["system"]:
            raise InputError("system … endsystem cannot be read. Modules synchronise on the actions they share.")
        self._find_definitions()
        for _ in self._each("global"):
            self._variable("")
        self._modules()
        for parser in self._each("label"):
            name = self._new(self._title(), [*program.labels, "init"])
            parser.expect("=")
            program.labels[name] = self._before(";", boolean=True)
        self._rewards()
        for parser in self._each("init"):
            if program.initial is not None:
                raise parser.error("there is a second init … endinit")
            program.initial = self._before("endinit", boolean=True)
        program.definitions = {name: self._defined(name) for name in self._definitions}
        return program

    def _before(self, mark: str, boolean: bool) -> Expression:
        expression = self._parser.typed(boolean)
        self._parser.expect(mark)
        return expression

    def _new(self, name: str, *taken: Collection[str]) -> str:
        if any(name in names for names in taken):
            raise self._parser.error(f"the name {shown(name)} is taken")
        return name

    def _title(self) -> str:
        """Of a label or a reward structure. Storm does not insist on a label's quotes."""
        parser = self._parser
        return parser.take()[1:-1].strip() if parser.next[1:].endswith('"') else parser.name()

    def _find_definitions(self) -> None:
        open_constants = []
        for keyword, default in (("const", "int"), ("formula", "formula")):
            for parser in self._each(keyword):
                kind = parser.accept("int", "double", "bool") or default
                name = self._new(parser.name(), self._definitions)
                self._definitions[name] = _Definition(kind, parser.position)
                if parser.next == ";" and keyword == "const":
                    open_constants.append(name)
        require_constants(open_constants, self._program.given)
        for name, definition in self._definitions.items():
            if definition.kind != "formula":
                self._defined(name)  # while there is no variable on which it could depend

    def _meaning(self, name: str) -> Expression | None:
        new = self._scope.renamed(name)
        if not self._scope.is_in_formula or not (self._is_formula(name) or self._is_formula(new)):
            name = new
        if name in self._program.variables:
            return self._program.variables[name].symbol
        return self._defined(name) if name in self._definitions else None

    def _is_formula(self, name: str) -> bool:
        return name in self._definitions and self._definitions[name].kind == "formula"

    def _defined(self, name: str) -> Expression:
        kind, position = self._definitions[name]
        scope = self._scope if kind == "formula" else self._original
        if name not in scope.definitions:
            scope.definitions[name] = None
            with self._at(position, replace(scope, is_in_formula=True)):
                scope.definitions[name] = self._definition(name, kind)
        if (definition := scope.definitions[name]) is None:
            raise InputError(f"{shown(name)} is defined in terms of itself.")
        return definition

    def _definition(self, name: str, kind: str) -> Expression:
        parser = self._parser
        value: Expression
        if name in self._program.given:
            value = self._program.given[name]
        else:
            parser.expect("=")
            begin = parser.position
            value = parser.expression()
            self._program.sources[name] = parser.source(begin, parser.position)
        parser.expect(";")
        if kind == "formula":
            return value
        is_given_a_fraction = self._program.given.get(name, 0) % 1 != 0  # though as in Storm, an int may be N/2
        if is_boolean(value) != (kind == "bool") or (kind == "int" and is_given_a_fraction):
            needed = "bool" if is_boolean(value) else "double"
            raise InputError(f"The constant {shown(name)} is {written(value)}, so it must be a `const {needed}`.")
        return Fraction(value) if kind == "int" and isinstance(value, float) else value

    def _constant(self, boolean: bool = False) -> Fraction:
        value = self._parser.typed(boolean)
        if not isinstance(value, bool | Fraction | float) or not -_WHOLE <= value <= _WHOLE:
            raise self._parser.error(f"expected a constant, at most {_WHOLE:.2g} in size")
        return Fraction(value)

    def _variable(self, module: str) -> None:
        parser = self._parser
        name = self._new(self._scope.renamed(parser.name()), self._program.variables, self._definitions)
        parser.expect(":")
        kind = parser.expect("[", "bool", "int")
        low, high = (0, 1) if kind == "bool" else _INT
        if kind == "[":
            low = int(self._constant())
            parser.expect("..")
            high = int(self._constant())
            parser.expect("]")
        start = Fraction(0 if kind == "int" else low)
        if parser.accept("init"):
            start = self._constant(kind == "bool")
            if self._parts["init"]:
                raise parser.error(f"{name} has an initial value, and there is also init … endinit")
        if start % 1 or not low <= start <= high:
            raise parser.error(f"{name} starts at {start}, which is out of its range")
        parser.expect(";")
        self._program.variables[name] = Variable(Symbol(name, kind == "bool"), low, high, int(start), module)

    def _modules(self) -> None:
        """All variables are declared before any command is read."""
        positions: dict[str, int] = {}
        for parser in self._each("module"):
            name = self._new(parser.name(), positions)
            positions[name] = parser.position
        if not positions:
            raise InputError("There is no module.")
        parser = self._parser
        bodies = {}
        for name, position in positions.items():
            parser.move_to(position)
            scope = _Scope()
            if parser.accept("="):
                self._program.copies.add(name)
                original = parser.expect(*(other for other, at in positions.items() if parser.tokens[at] != "="))
                scope = _Scope(self._renaming())
                parser.move_to(positions[original])
            with self._at(parser.position, scope):
                while parser.next not in ("[", "endmodule"):
                    self._variable(name)
                bodies[name] = parser.position, scope
        for name, body in bodies.items():
            with self._at(*body):
                while not parser.accept("endmodule"):
                    self._program.commands.append(self._command(name))

    def _renaming(self) -> dict[str, str]:
        parser = self._parser
        renaming: dict[str, str] = {}
        parser.expect("[")
        while not renaming or parser.expect(",", "]") == ",":
            old = parser.name()
            parser.expect("=")
            new = parser.name()
            if renaming.setdefault(old, new) != new:
                raise parser.error(f"{shown(old)} is renamed twice")
        parser.expect("endmodule")
        return renaming

    def _action(self) -> str:
        self._parser.expect("[")
        action = "" if self._parser.next == "]" else self._scope.renamed(self._parser.name())
        self._parser.expect("]")
        return action

    def _command(self, module: str) -> Command:
        checkpoint("reading the commands")
        position = self._parser.position
        action = self._action()
        guard = self._before("->", boolean=True)
        updates = [self._update(module)]
        while self._parser.expect("+", ";") == "+":
            updates.append(self._update(module))
        return Command(module, action, guard, updates, position)

    def _update(self, module: str) -> Update:
        parser = self._parser
        if parser.next == "[":
            raise InputError("The model has intervals for probabilities, and only single numbers can be read.")
        is_sure = parser.ahead(2) == "'" or (parser.next == "true" and parser.ahead(1) != "?")
        update = Update(ONE if is_sure else self._before(":", boolean=False), {})
        if parser.accept("true"):
            return update
        while not update.assignments or parser.accept("&"):
            parser.expect("(")
            name = self._scope.renamed(parser.name())
            variable = self._program.variables.get(name)
            if variable is None or variable.module not in ("", module) or name in update.assignments:
                raise parser.error(f"{shown(name)} is set twice, or is no variable of the module {module}")
            parser.expect("'")
            parser.expect("=")
            update.assignments[name] = self._before(")", variable.symbol.is_boolean)
        return update

    def _rewards(self) -> None:
        names = [self._title() if parser.next.startswith('"') else "" for parser in self._each("rewards")]
        numbered = (f"reward{rank}" for rank in itertools.count(2))
        free = itertools.chain([unnamed_reward(names)], (name for name in numbered if name not in names))
        actions = {None, "", *(command.action for command in self._program.commands)}
        for name, parser in zip(names, self._each("rewards")):
            if parser.next.startswith('"'):
                parser.take()
            items = self._program.rewards[self._new(name or next(free), self._program.rewards)] = []
            while not parser.accept("endrewards"):
                action = self._action() if parser.next == "[" else None
                if action not in actions:
                    raise parser.error(f"no command has the action {shown(action)}")
                guard = self._before(":", boolean=True)
                items.append(Reward(action, guard, self._before(";", boolean=False)))


def unnamed_reward(names: Collection[str]) -> str:
    return "unnamed" if "reward" in names else "reward"
