"""What a stored policy of a PRISM model relies on: the names of conditions, and the numbers of states."""

import json

import pytest
from formats.samples import JANI, needs_storm, put

import cmdp_lp

PROGRAM = """mdp
const K = 2; const N = K + 1; const M = -1; const double p = 0.5; const double q = 1 - p/2; const double r;
const bool yes = true; const bool no = K > 3;
formula f = x + y; formula u = -x; formula nb = !b; formula sure = yes & b;
module m x : [-3..3]; y : [0..3]; b : bool; c : bool; [a] true -> true; endmodule
label "l" = x = 1; label "k" = y = 1;
"""
# Policy files hold these names, so no row may change.
NAMES = [
    ("x=-y", "x=-y"),
    ("x=+1", "x=1"),
    ("x=-M", "x=-(-1)"),
    ("x=N", "x=(2 + 1)"),
    ("x<q", "x<(1 - (1/2 / 2))"),
    ("x<r", "x<3/10"),
    ("x<-0.5", "x<-(1/2)"),
    ("u=1", "-x=1"),
    ("sure", "true & b"),
    ("no", "2>3"),
    ("nb", "b=false"),
    ("!x=1", "!(x=1)"),
    ("!b=c", "!(b)=c"),
    ("!(x=1) & b", "!(x=1) & b"),
    ("x=1 => y=1 | b", "(x=1 => y=1) | b"),
    ("(b ? 1 : 2) = x", "(b ? 1 : 2)=x"),
    ("ceil(x/2)=1", "ceil((x / 2))=1"),
    ("round(x/2)=1", "floor(((x / 2) + 1/2))=1"),
    ("pow(x,2)=1", "(x ^ 2)=1"),
    ("mod(x,2)=1", "(x>=0 ? (x % 2) : ((x % 2) + 2))=1"),
    ("max(x,y,1)=1", "condition 1"),
    ("atLeastOneOf(b)", "atLeastOneOf(b)"),
    ('!"l"', '!"l"'),
    ('!"l" & !b', '!"l" & !(b)'),
    ('"l" & x=1 & y=1', '"l" & (x=1 & y=1)'),
    ('("l" & x=1) & y=1', '("l" & x=1) & y=1'),
    ('"l" & !x=1', '"l" & (!(x=1))'),
    ('"l" & !("k" | b)', '"l" & (!("k" | b))'),
    ('"l" & !!"k"', '"l" & (!!"k")'),
    ("f+f+f+f+f+f+f>0", "condition 1"),
]


def signals(folder, query):
    model = cmdp_lp.load(put(folder, "m.prism", PROGRAM), options={"r": 0.3}, property=query)
    return [limit.signal for limit in model.constraints]


@pytest.mark.parametrize(("condition", "name"), NAMES)
def test_the_name_of_a_condition(tmp_path, condition, name):
    assert signals(tmp_path, f"multi(P>=0 [F {condition}])") == [f"reach[{name}]"]


def test_conditions_without_a_name_are_counted_among_all(tmp_path):
    found = signals(tmp_path, "multi(P>=0 [true U min(x,y)=1], P>=0 [!b U max(x,y)=1])")
    assert found == ["reach[condition 1]", "reach[condition 3] before[b=true]"]


def test_a_name_shows_how_a_condition_is_grouped(tmp_path):
    found = signals(tmp_path, 'multi(P>=0 [F x=1 | y=1 & "l"], P>=0 [F (x=1 | y=1) & "l"])')
    assert found == ['reach[x=1 | (y=1 & "l")]', 'reach[(x=1 | y=1) & "l"]']


@needs_storm
def test_a_constant_of_a_jani_model_is_written_out(tmp_path):
    model = json.loads(JANI)
    model["constants"] += [
        {"name": "N", "type": "int", "value": {"op": "-", "left": 2, "right": 1}},
        {"name": "yes", "type": "bool", "value": True},
    ]
    path = put(tmp_path, "m.jani", json.dumps(model))
    found = cmdp_lp.load(path, options={"wear": 0.1}, property="multi(P>=0 [F s=N & yes])")
    assert found.constraints[0].signal == "reach[(s=(2 - 1)) & true]"


def test_a_stored_policy_with_memory(tmp_path):
    text = """mdp const K = 1; const N = K + 1;
        module tour x : [-1..N] init 0;
          [out] x=0 -> 0.5 : (x'=1) + 0.5 : true; [back] x=1 -> (x'=0); [home] x=0 -> (x'=-1);
        endmodule"""
    rows = [[0, "out", 1.0], [1, "back", 1.0], [2, "unnamed", 1.0], ["0 after x=((1 + 1) - 1)", "home", 1.0]]
    stored = json.dumps({"format": "cmdp-policy/2", "components": [{"weight": 1.0, "rows": rows}]})
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), property="multi(Tmin=? [F x=-1], P>=1 [F x=N-1])")
    policy = cmdp_lp.load_policy(model, put(tmp_path, "policy.json", stored))
    assert cmdp_lp.evaluate(model, policy).value == pytest.approx(2 + 1 + 1)


@needs_storm
@pytest.mark.parametrize("condition", ["true", "x+y<=K & !g", "x=1 => b"])
def test_initial_states_have_storms_numbers(tmp_path, condition):
    import stormpy

    text = f"""mdp const K = 2;
        module a b : bool; x : [0..K]; [up] x < K -> (x'=x+1); endmodule
        global g : bool;
        module copy = a [b=c, x=y, up=on] endmodule
        init {condition} endinit label "l" = b & x > y;"""
    path = put(tmp_path, "m.prism", text)
    ours = cmdp_lp.load(path, discount=0.5, maximize="state[init]")
    program = stormpy.parse_prism_program(path, simplify=False)
    theirs = stormpy.build_model(program, options=stormpy.BuilderOptions(build_full=True))
    for label in ("init", "deadlock", "l"):
        assert list(ours.dynamics.labels[label]) == list(theirs.labeling.get_states(label))
