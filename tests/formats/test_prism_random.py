"""Random programs, held to the models that Storm builds: the same states in the same order, and the same choices.

They keep to what Storm reads as PRISM does. test_prism_expressions.py has the rest, and the precedence.
"""

import random
from fractions import Fraction

import pytest
from formats.samples import meaning, needs_storm, put

import cmdp_lp

pytestmark = needs_storm

FORMS = {
    "whole": "({whole} + {whole})|({whole} - {whole})|{whole} * {whole}|(-{atom})|min({whole}, {whole}, {whole})|"
    "max({whole}, {whole})|floor({whole} / 2)|ceil({whole} / 4)|round({whole} / 4 + 0.125)|pow({size}, 2)|"
    "mod({size}, 3)|({truth} ? {whole} : {whole})",
    "truth": "({whole} < {whole})|({whole} <= {whole})|({whole} > {whole})|({whole} >= {whole})|"
    "({whole} = {whole})|({whole} != {whole})|{truth} & {truth}|({truth} \\ {truth})|(!({truth}))|"
    "({truth} => ({truth}))|(({truth}) = ({truth}))|({truth} ? {truth} : {truth})",
    "chance": "p|1/3|0.1|0.12345678901234567|{own}/2|1/({own} + 2)|p * {own} / 2|pow(p, {own})|({truth} ? p : 0)",
}


class Drawn:
    """As a format's mapping, it gives a new random expression of each kind that is asked for."""

    def __init__(self, rng, own, depth=2, names=("f", "h")):
        self.rng, self.own, self.depth, self.names = rng, own, depth, names

    def __getitem__(self, kind):
        rng = self.rng
        if kind == "own":
            return self.own
        if kind == "size":
            return rng.choice([self.own, "K", "(x + z)"])
        if kind == "atom" or (kind == "whole" and self.depth <= 0):
            return rng.choice([self.own, *"xyzwKN012", *self.names[:1]])
        if kind == "truth" and self.depth <= 0:
            return rng.choice(["true", "g", "yes", f"({self.own} < 2)", *self.names[1:]])
        inner = Drawn(rng, self.own, rng.randrange(self.depth) if self.depth else 0, self.names)
        return rng.choice(FORMS[kind].split("|")).replace("\\", "|").format_map(inner)


def command(rng, own, flag):
    drawn = Drawn(rng, own)
    action = rng.choice(["", "", *"abcd"])
    moves = ["true", *[f"({own}'=max(0, min(2, {drawn['whole']})))" for _ in range(3)], f"({own}'=({own} + 1)/2)"]
    moves.append(f"({own}'=mod({own} + 1, 3)) & ({flag}'={drawn['truth']})")
    if not action:
        moves += [f"(g'={drawn['truth']})", f"(w'=-w) & ({own}'=1)"]
    first, second = drawn["chance"], drawn["chance"]
    chances = [f"{first}", f"(1 - {first}) * {second}", f"(1 - {first}) * (1 - {second})"]
    updates = " + ".join(f"{chance} : {rng.choice(moves)}" for chance in chances)
    guard = rng.choice(["true", f"{own} < 2 & {drawn['truth']}", drawn["truth"], f"{flag} | {drawn['truth']}"])
    return f"[{action}] {guard} -> {rng.choice([updates, rng.choice(moves)])}; // endmodule\n"


def random_program(rng):
    has_init = rng.random() < 0.1

    def start(*values):
        return "" if has_init else rng.choice(["", *(f" init {value}" for value in values)])

    def module(own, flag):
        declarations = [f"{own} : [0..N]{start(1, 'K')};", f"{flag} : bool{start('yes', 'false')};"]
        commands = [command(rng, own, flag) for _ in range(rng.randrange(2, 6))]
        return f"module m{own} {' '.join([*rng.sample(declarations, 2), *commands])} endmodule"

    actions = "".join(f", {old}={new}" for old, new in zip("ab", rng.sample("abcde", 2)) if old != new)
    copy = f"module my = mx [x=y, y=z, on=up, K=L, p=q{actions}] endmodule"
    modules = [module("x", "on"), *rng.sample([copy, module("z", "off")], 2)]
    plain, drawn = Drawn(rng, "x", names=()), Drawn(rng, "z")
    used = [action for action in "cd" if any(f"[{action}]" in each for each in modules)]
    items = [f"{head} {drawn['truth']} : {drawn['chance']} * {drawn['atom']};" for head in ("", "", "[]")]
    items += [f"[{action}] {drawn['truth']} : {drawn['chance']};" for action in used]
    parts = [
        rng.choice(["mdp", "mdp", "dtmc"]),
        "const K; const int N = K + 1; const L = 2; const double p; const double q = 1 - p/2; const bool yes;",
        f"global g : bool; global w : [-1..1]{start(1)};",
        f"formula f = ({plain['whole']}); formula h = ({plain['truth']});",
        *modules,
        f'label "l" = {drawn["truth"]}; rewards "r" {" ".join(items)} endrewards',
        "init x + y <= K & z = 1 & (on => up) & !off & g & w = 1 endinit" if has_init else "",
    ]
    return "\n".join(parts)


def storms_choices(model):
    """Each as its state, its action, its moves and its reward."""
    matrix, rewards = model.transition_matrix, model.reward_models["r"]
    for state in range(model.nr_states):
        for row in matrix.get_rows_for_group(state):
            action = "+".join(sorted(model.choice_labeling.get_labels_of_choice(row))) or "unnamed"
            moves = [(entry.column, Fraction(str(entry.value))) for entry in matrix.get_row(row)]
            paid = rewards.state_rewards[state] + rewards.state_action_rewards[row]
            yield state, action, moves, Fraction(str(paid))


@pytest.mark.parametrize("seed", range(25))
def test_the_model_is_storms(tmp_path, seed):
    import stormpy

    path = put(tmp_path, "m.prism", random_program(random.Random(seed)))
    ours = cmdp_lp.load(path, options={"K": 1, "p": 0.25, "yes": "true"}, discount=0.5, maximize="r")
    program = stormpy.parse_prism_program(path, simplify=False)
    program = stormpy.instantiate_constants(program, "K=1,p=1/4,yes=true")[0]
    theirs = stormpy.build_model[stormpy.Rational](program, options=stormpy.BuilderOptions(build_full=True))

    choices = [(*key[1:], sorted(moves.items()), paid["r"]) for key, (moves, paid) in meaning(ours).items()]
    # Choices with one name are numbered in Storm's order, which a stable sort keeps.
    choices.sort(key=lambda choice: int(choice[1].partition("#")[2] or 0))
    found = [(state, action.partition("#")[0], *rest) for state, action, *rest in choices]
    assert sorted(found, key=lambda each: each[:2]) == sorted(storms_choices(theirs), key=lambda each: each[:2])
    for label in ("init", "deadlock", "l"):
        assert list(ours.dynamics.labels[label]) == list(theirs.labeling.get_states(label))
