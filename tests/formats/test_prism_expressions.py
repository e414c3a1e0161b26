"""PRISM's expressions, wherever they may stand, against an evaluator in Python's fractions."""

import itertools
import json
import math
import operator
import random
from collections import namedtuple
from fractions import Fraction as F

import pytest
from formats.samples import JANI, meaning, needs_storm, put, refusal

import cmdp_lp
from cmdp_lp.formats.prism import exploration

pytestmark = needs_storm


@pytest.fixture(params=[False, True], ids=["plain", "compiled"])
def either_search(request, monkeypatch):
    monkeypatch.setattr(exploration, "_is_worth_compiling", lambda _: request.param)


STATES = [{"x": x, "y": y, "b": b} for x, y, b in itertools.product(range(-3, 4), range(4), (False, True))]
VARIABLES = "x : [-3..3]; y : [0..3]; b : bool;"
DECLARATIONS = """const int k = -2; const double low = -1/2; const double open; const bool yes = k < 0;
formula gap = x - y; formula tenths = y * 0.1; formula minus = -3; formula far = gap > 1 | b;"""
NAMES = {
    "int": {"x": "x", "y": "y", "k": "-2", "gap": "x - y", "minus": "-3", "0": "0", "1": "1", "2": "2", "3": "3"},
    "real": {"low": "F(-1, 2)", "open": "F(3, 10)", "tenths": "F(y, 10)", "0.1": "F(1, 10)", "1e-1": "F(1, 10)"},
    "bool": {"b": "b", "yes": "True", "far": "x - y > 1 or b", "false": "False"},
}
# Each level binds more tightly than the one before, as in PRISM's manual.
LEVELS = ["?", "=>", "<=>", "|", "&", "!", "= !=", "< <= > >=", "+ -", "* /", "^", "minus", "atom"]
LEVEL = {mark: level for level, marks in enumerate(LEVELS) for mark in marks.split()}
INFIX = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": lambda a, b: F(a) / b, "^": operator.pow}
INFIX |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
INFIX |= {"!=": operator.ne, "&": operator.and_, "|": operator.or_, "<=>": operator.eq, "=>": operator.le}
FUNCTIONS = {"min": min, "max": max, "floor": math.floor, "ceil": math.ceil, "mod": operator.mod}
FUNCTIONS |= {"round": lambda a: math.floor(a + F(1, 2)), "pow": lambda a, b: F(a) ** b}
FORMS = {
    "int": "+ int int,- int int,* int int,minus int,min int int int,max int int,floor real,ceil real,round real,"
    "mod int divisor,pow int exponent,^ int exponent,? bool int int",
    "real": "+ real real,- real real,* real real,/ real real,/ int int,minus real,min real real,max real int,"
    "pow real exponent,pow real -2,? bool real real",
    "bool": "! bool,& bool bool,| bool bool,=> bool bool,<=> bool bool,= bool bool,!= bool bool,? bool bool bool,"
    "= real real,!= real int,< real real,<= real real,> int real,>= real real,= int int",
}
Expression = namedtuple("Expression", "text level values")  # a value for each of STATES


def named(text, code, level="atom"):
    return Expression(text, LEVEL[level], [eval(code, {"F": F, **state}) for state in STATES])


SPECIAL = {
    "divisor": [named("3", "3"), named("y+1", "y + 1", "+")],
    "exponent": [named("2", "2"), named("3", "3")],
    "-2": [named("-2", "-2", "minus")],
}


def within(operand, level):
    """With no more brackets than the precedence needs."""
    return operand.text if operand.level >= level else f"({operand.text})"


def combined(mark, operands, rng):
    columns = [operand.values for operand in operands]
    if mark in FUNCTIONS:
        listed = ", ".join(operand.text for operand in operands)
        text = f"func({mark}, {listed})" if rng.random() < 0.1 else f"{mark}({listed})"
        return Expression(text, LEVEL["atom"], list(map(FUNCTIONS[mark], *columns)))
    level = LEVEL[mark]
    if mark == "?":
        text = f"{within(operands[0], 1)} ? {within(operands[1], 1)} : {operands[2].text}"
        return Expression(text, level, [then if holds else other for holds, then, other in zip(*columns)])
    if mark in ("!", "minus"):
        sign, function = ("!", operator.not_) if mark == "!" else ("-", operator.neg)
        return Expression(sign + within(operands[0], level), level, list(map(function, *columns)))
    text = f"{within(operands[0], level)} {mark} {within(operands[1], level + 1)}"
    return Expression(text, level, list(map(INFIX[mark], *columns)))


def drawn(rng, kind, depth):
    if kind in SPECIAL:
        return rng.choice(SPECIAL[kind])
    if depth == 0:
        return named(*rng.choice(list(NAMES[rng.choice([kind, "int"]) if kind == "real" else kind].items())))
    while True:
        mark, *kinds = rng.choice(FORMS[kind].split(",")).split()
        operands = [drawn(rng, each, rng.randrange(depth) if rng.random() < 0.4 else depth - 1) for each in kinds]
        try:
            expression = combined(mark, operands, rng)
        except ZeroDivisionError:
            continue
        if max(map(abs, expression.values)) < 1000:
            return expression


def load(folder, module, rest="", kind="mdp", **problem):
    text = f"{kind} {DECLARATIONS}\nmodule m {VARIABLES}\n{module} endmodule\n{rest}"
    problem = problem or {"discount": 0.5, "maximize": "state[init]"}
    return cmdp_lp.load(put(folder, "m.prism", text), options={"open": 0.3}, **problem)


def name_of(state):
    return f"x={state['x']} & y={state['y']} & b={str(state['b']).lower()}"


def by_name(model):
    names = model.state_names
    return {
        (names[state], action): ({names[target]: chance for target, chance in moves.items()}, signals)
        for (_, state, action), (moves, signals) in meaning(model).items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_guards_labels_and_updates(tmp_path, seed, either_search):
    rng = random.Random(seed)
    guards = [drawn(rng, "bool", 3) for _ in range(40)]
    numbers = [drawn(rng, "int", 3) for _ in guards]
    commands = [
        f"[a{i}] {guard.text} -> (x'=mod({number.text}, 7) - 3) & (b'={guards[i - 1].text});"
        for i, (guard, number) in enumerate(zip(guards, numbers))
    ]
    labels = [f'formula f{i} = {guard.text}; label "l{i}" = f{i};' for i, guard in enumerate(guards)]
    rest = "\n".join([*labels, "init true endinit"])
    model = load(tmp_path, "\n".join([*commands, "[stay] true -> true;"]), rest)
    found = by_name(model)
    for i, (guard, number) in enumerate(zip(guards, numbers)):
        labelled = {model.state_names[state] for state in model.dynamics.labels[f"l{i}"]}
        for at, state in enumerate(STATES):
            name = name_of(state)
            assert ((name, f"a{i}") in found) == (name in labelled) == guard.values[at], (guard.text, state)
            if guard.values[at]:
                target = name_of(state | {"x": number.values[at] % 7 - 3, "b": guards[i - 1].values[at]})
                assert found[name, f"a{i}"][0] == {target: 1}, (commands[i], state)


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_and_rewards(tmp_path, seed):
    rng = random.Random(seed)
    numbers = [drawn(rng, rng.choice(["int", "real"]), 3) for _ in range(40)]
    chances = [f"min(max({number.text}, 0.1), 0.9)" for number in numbers]
    commands = [f"[a{i}] true -> {chance} : (b'=!b) + 1 - {chance} : true;" for i, chance in enumerate(chances)]
    rewards = [f"[a{i}] true : {number.text};" for i, number in enumerate(numbers)]
    found = by_name(
        load(tmp_path, "\n".join(commands), f"init true endinit rewards {' '.join(rewards)} endrewards")
    )
    for i, number in enumerate(numbers):
        for state, value in zip(STATES, number.values):
            moves, signals = found[name_of(state), f"a{i}"]
            assert signals == {"reward": value}, (number.text, state)
            assert moves[name_of(state)] == 1 - min(max(value, F(1, 10)), F(9, 10)), (number.text, state)


@pytest.mark.parametrize("seed", range(2))
def test_constants(tmp_path, seed):
    rng = random.Random(seed)
    numbers = [drawn(rng, "real", 3) for _ in range(40)]
    text = f"mdp const x = -3; const int y = 0; const bool b = false; {DECLARATIONS}"
    text += "module m s : bool; [] true -> true; endmodule"
    for i, number in enumerate(numbers):
        text += f'\nconst double c{i} = {number.text}; rewards "r{i}" true : c{i}; endrewards'
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), options={"open": 0.3}, discount=0.5, maximize="r0")
    assert meaning(model)[0, 0, "unnamed"][1] == {f"r{i}": number.values[0] for i, number in enumerate(numbers)}


@pytest.mark.parametrize("seed", range(3))
def test_conditions_in_a_property(tmp_path, seed):
    """The label "b" is not the variable b."""
    rng = random.Random(seed)
    label = named('"b"', "y == 1")
    conditions = [named("b", "b"), label, *(drawn(rng, "bool", 3) for _ in range(12))]
    for mark in ("=>", "<=>", "!=", "&", "|"):
        conditions.append(combined(mark, rng.sample([label, drawn(rng, "bool", 2)], 2), rng))
    conditions.append(combined("?", [label, conditions[0], conditions[2]], rng))
    query = f"multi({', '.join(f'P>=0 [F<=0 {condition.text}]' for condition in conditions)})"
    model = load(tmp_path, "[a] true -> true;", 'label "b" = y=1; init true endinit', property=query, start="init")
    for condition, limit in zip(conditions, model.constraints, strict=True):
        labelled = model.dynamics.labels[limit.signal.removeprefix("state[")[:-1]]
        expected = {name_of(state) for state, holds in zip(STATES, condition.values) if holds}
        assert {model.state_names[state] for state in labelled} == expected, condition.text


# Each guard, and the same in Python.
DELICATE = {
    "pow(-1, y) = 1": "y % 2 == 0",
    "pow(k, y) < 0 & pow(minus, y) < 0": "y % 2 == 1",
    "pow(-x, y) > 0": "(-x) ** y > 0",
    "pow(low, x) > 1": "x == -2",
    "y * 0.1 = 0.3": "y == 3",
    "y * 0.123456789 + y * 0.000000002 = 0.370370373": "y == 3",
    "floor((97 + y) * 0.29) = 29": "y == 3",
    "floor(log(240 + y, 3)) = 5": "y == 3",
    "ceil(log(122 + y, 5)) = 3": "True",
    "log(y, 2) < 0.5 & pow(y, -1) > 2": "y == 0",
    "log(x, 2) >= 0": "x > 0",
    "pow(y + 1, 0.5) = 2": "y == 3",
    "y > 0 ? x / y > 0.5 : b": "2 * x > y if y else b",
    "(y > 0 ? x / y : 1 / 3) * 3 = 1": "y == 0 or 3 * x == y",
    "x / y >= 1": "x >= y and x > 0",  # 1/0 is infinite, and 0/0 compares with nothing
    "y > 0 & mod(x, y) = 0": "y > 0 and x % y == 0",
    "exactlyOneOf(b, x > 0, y > 0)": "b + (x > 0) + (y > 0) == 1",
}


def test_what_doubles_would_miss(tmp_path, either_search):
    commands = [f"[a{i}] {guard} -> true;" for i, guard in enumerate(DELICATE)]
    labels = [f'label "l{i}" = {guard};' for i, guard in enumerate(DELICATE)]
    model = load(tmp_path, " ".join(commands), f"init true endinit {' '.join(labels)}")
    found = by_name(model)
    for i, (guard, code) in enumerate(DELICATE.items()):
        labelled = {model.state_names[state] for state in model.dynamics.labels[f"l{i}"]}
        assert [(name_of(state), f"a{i}") in found for state in STATES] == named(guard, code).values, guard
        assert [name_of(state) in labelled for state in STATES] == named(guard, code).values, guard


@pytest.mark.parametrize(
    ("module", "rest"),
    [
        ("[] mod(x, y) = 0 -> true;", ""),
        ("[] true -> (x'=mod(x, y));", ""),
        ("[] true -> mod(1, y)/2:true + 1-mod(1, y)/2:true;", ""),
        ("[] true -> true;", "rewards true : mod(x, y); endrewards"),
        ("[] true -> true;", 'label "l" = mod(x, y) = 0;'),
        ("[] mod(1, 0) = 0 -> true;", ""),
    ],
)
def test_mod_by_0_is_refused(tmp_path, module, rest, either_search):
    with pytest.raises(cmdp_lp.InputError, match=r"In state x=-3 & y=0 & b=false, .* takes mod by 0"):
        load(tmp_path, module, rest)


def test_a_copy_of_a_module_has_its_renamed_constants(tmp_path):
    text = """mdp const double p = 0.25; const double q = 0.5; const n = -1; const m = -2;
        formula done = x * 0.1 > 0;
        module a x : [0..4]; [] !done -> p : (x'=pow(n, 2)) + 1 - p : true; endmodule
        module b = a [x=y, p=q, n=m] endmodule"""
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), property="Pmax=? [F<=2 x=1 & y=4]")
    assert cmdp_lp.solve(model).value == pytest.approx(1 / 8)


def test_a_negative_base_in_jani(tmp_path):
    model = json.loads(JANI)
    square = {"op": "pow", "left": -0.5, "right": {"op": "+", "left": "s", "right": 2}}
    for edge in model["automata"][0]["edges"]:
        if edge["action"] == "rest":
            edge["guard"]["exp"] = {
                "op": "∧",
                "left": edge["guard"]["exp"],
                "right": {"op": ">", "left": square, "right": 0},
            }
    found = meaning(cmdp_lp.load(put(tmp_path, "m.jani", json.dumps(model)), options={"wear": 0.1}, discount=0.5))
    assert [state for _, state, action in found if action == "rest"] == [0]


def test_a_guard_of_thousands_of_terms(tmp_path):
    guard = " | ".join(f"x={value}" for value in range(2, 1500))
    assert len(by_name(load(tmp_path, f"[a] {guard} -> true; [stay] true -> true;", "init !b & y=0 endinit"))) == 9


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ("\n\nconst n = 1 +;", "line 3: expected an expression, and found ';'"),
        ("const n = m; const m = n;", "in terms of itself"),
        ("const n = floor(1, 2);", "no function floor of 2"),
        ("const n = 7 > 2;", "'n' is true, so it must be a `const bool`"),
        ("const n = true + 1;", "'+' has a number where a condition belongs, or the reverse"),
    ],
)
def test_a_bad_expression_is_refused(tmp_path, declaration, cause):
    text = f"mdp {declaration} module m x : [0..n]; [] true -> true; endmodule\n"
    assert cause in refusal(put(tmp_path, "m.prism", text), discount=0.5)


def test_a_guard_that_is_always_false_still_blocks_its_action(tmp_path):
    other = "module other z : bool; [a] k > 0 -> true; endmodule"
    assert {action for _, action in by_name(load(tmp_path, "[a] true -> true; [stay] true -> true;", other))} == {
        "stay"
    }
