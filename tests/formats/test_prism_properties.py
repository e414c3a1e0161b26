"""PRISM's properties. Each answer is worked out beside it."""

import json

import pytest
from formats.samples import DRN, JANI, MACHINE, meaning, needs_storm, put, refusal

import cmdp_lp
from verify.cli import main

pytestmark = needs_storm

# From the gate (0), the ridge passes a scree (1) half of the time. The valley loses one walker in five (3).
# At the hut (2), a walker may rest or chop wood for ever.
WALK = """mdp
const int STEPS = 2;
formula safe = at!=1;
module walker
  at : [0..3] init 0;
  [ridge] at=0 -> 0.5:(at'=1) + 0.5:(at'=2);
  [valley] at=0 -> 0.8:(at'=2) + 0.2:(at'=3);
  [climb] at=1 -> 0.5:(at'=2) + 0.5:true;
  [rest] at>=2 -> true;
  [chop] at=2 -> true;
endmodule
label "hut" = at=2;
rewards "hours" [ridge] true : 1; [valley] true : 4; [climb] true : 1; endrewards
rewards "wood" [chop] true : 3; endrewards
"""


@pytest.fixture
def walk(tmp_path):
    return put(tmp_path, "walk.prism", WALK)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ('Pmin=? [F "hut"]', 0.8),
        ('Pmin=? [F<=STEPS "hut" & safe]', 0.5 + 0.25),
        ("Pmin=? [G safe]", 0.5),
        ("Pmin=? [!(at=1) U min(at,9)=2]", 0.5),
        ('multi(Pmax=? [F "hut"], P>=1-1/4 [G safe])', (1 + 0.8) / 2),  # the ridge half of the time
        ("Rmax=? [C]", 4),  # the first structure
        ('R{"wood"}max=? [C<STEPS+2]', 3 * 2 * 0.8),
        ('R{"hours"}min=? [Cdiscount=0.5]', 1 + 0.25 / 0.75),
        ('R{"hours"}min=? [F "hut"]', 1 + 0.5 * 2),
        ("Tmax=? [F at>=2]", 2),
        ('multi(R{"wood"}max=? [S], P<=0.25 [F at=1])', 3 * 0.9),
        ("LRAmax=? [at=3]", 0.2),
        ('Pmin=? [G<=2 !"hut"]', 0.2),
        ('Pmin=? [G<2 !"hut" | at=3]', 0.2),
        ('"named": Pmax=? [(F[0,1] (at=2))];', 0.8),
        ('// the worst\nPmin=? [(((safe) U ("hut")))] // of all', 0.5),
        ("Pmax=? [F<=0 at=0]", 1),
        ("Pmax=? [at=0 U<1 at=2]", 0),
        ("Pmax=? [G<=0 safe]", 1),
        ("R{2}max=? [C<=3]", 3 * 2 * 0.8),
        ("Rmax=? [C<=0]", 0),
        ('Pmax>=0.9 [F "hut"]', 0),  # some policy does
    ],
)
def test_an_objective(walk, query, value):
    assert cmdp_lp.solve(cmdp_lp.load(walk, property=query)).value == pytest.approx(value)


@pytest.mark.parametrize(("chance", "status", "exit_status"), [(0.9, "optimal", 0), (0.91, "infeasible", 1)])
def test_limits_alone(walk, capsys, chance, status, exit_status):
    query = f'multi(P>={chance} [F "hut"], P<=0.25 [F !safe])'
    assert main(["solve", str(walk), "--property", query, "--json"]) == exit_status
    assert json.loads(capsys.readouterr().out)["status"] == status


def test_limits_alone_have_no_prices_to_explain(walk, capsys):
    main(["solve", str(walk), "--property", 'multi(P>=0.9 [F "hut"])'])
    text = " ".join(capsys.readouterr().out.split())
    assert "the limits can be met" in text
    assert "does nothing" not in text


@pytest.mark.parametrize(
    ("query", "holds"),
    [
        ('P>=0.9 [F "hut"]', False),  # the ridge meets it, and the valley does not
        ('P>=0.8 [F "hut"]', True),
        ('P>0.8 [F "hut"]', False),
        ('Pmin>0.79 [F "hut"]', True),
        ("P<=0.19 [F at=3]", False),
        ("P>=1 [F at>=2]", True),
        ("P<1 [F at>=2]", False),
        ("P<=0 [F at=1 & at=2]", True),
        ("P>=0.5 [G<=3 safe]", True),
        ('R{"hours"}<=4 [F at>=2]', True),
        ('R{"hours"}>2 [C]', False),
        ('R{"hours"}<=100 [F "hut"]', False),  # missing the hut counts as infinite
        ('R{"hours"}>=100 [F at=3]', True),
        ('R{"wood"}<=100 [C]', False),
        ('R{"wood"}>=0 [C]', True),
        ('R{"wood"}<3 [S]', False),
    ],
)
def test_a_lone_bound_is_on_every_policy(walk, query, holds):
    assert cmdp_lp.solve(cmdp_lp.load(walk, property=query)).status == ("optimal" if holds else "false")


def test_a_false_bound_exits_1_and_shows_the_policy_that_misses_it(walk, capsys):
    assert main(["solve", str(walk), "--property", "P<=0.1 [F at=3]"]) == 1
    text = " ".join(capsys.readouterr().out.split())
    assert "not every policy" in text
    assert "valley" in text


def test_several_initial_states_need_a_start(tmp_path):
    path = put(tmp_path, "walk.prism", WALK.replace(" init 0", "") + "init at=0 | at=3 endinit")
    assert "start='init'" in refusal(path, property='Pmax=? [F "hut"]')
    assert cmdp_lp.solve(cmdp_lp.load(path, property='Pmax=? [F "hut"]', start="init")).value == pytest.approx(0.5)


def test_unnamed_rewards_keep_clear_of_named_ones(tmp_path):
    names = ['"default"', "", '"reward2"', ""]
    rewards = " ".join(f"rewards {name} true : {paid}; endrewards" for paid, name in enumerate(names, 5))
    path = put(tmp_path, "m.prism", f"mdp module m s : bool; [a] true -> true; endmodule {rewards}")
    model = cmdp_lp.load(path, property='R{"default"}max=? [C<=1]')
    assert meaning(model)[0, 0, "a"][1] == {"default": 5, "reward": 6, "reward2": 7, "reward3": 8}


def test_a_property_reads_as_its_flags(walk):
    model = cmdp_lp.load(walk, property='multi(Pmax=? [!"hut" U at=1 & at>0], P>=0.5 [G at!=3])', start="at=1")
    assert repr(model).endswith("maximize reach[at=1 & at>0] before[hut] subject to avoid[!(at!=3)]>=0.5")
    assert cmdp_lp.solve(model).value == pytest.approx(1)


def test_the_flags_take_labels_and_variables(walk):
    model = cmdp_lp.load(walk, until="hut,at=3", maximize="hours", constraints=["reach[at=3]<=0.1"])
    assert cmdp_lp.solve(model).value == pytest.approx((2 + 4) / 2)


@pytest.mark.parametrize(("name", "text", "options"), [("m.drn", DRN, {}), ("m.jani", JANI, {"wear": 0.1})])
def test_the_other_languages(tmp_path, name, text, options):
    model = cmdp_lp.load(put(tmp_path, name, text), options=options, property='Pmin=? [G !"worn" | false]')
    assert cmdp_lp.solve(model).value == pytest.approx(0)


def test_a_property_may_use_the_constants_and_variables_of_a_jani_model(tmp_path):
    path = put(tmp_path, "m.jani", JANI)
    model = cmdp_lp.load(path, options={"wear": 0.1}, property="Pmax=? [F<=20*wear s=10*wear]")
    assert cmdp_lp.solve(model).value == pytest.approx(1 - 0.9**2)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ('Pmax=? [F G "hut"]', "temporal logic"),
        ('Pmax=? [X "hut"]', "temporal logic"),
        ('Pmax=? [F safe & P>=0.5 [F "hut"]]', "nested operator"),
        ('Pmax=? [F{"hours"}<=3 "hut"]', "cost bound"),
        ('R{"wood"}max=? [C{"hours"}<=3]', "cost bound"),
        ('Pmax=? [F>=2 "hut"]', "lower bound"),
        ('multi(R{"wood"}max=? [C<=3], P>=0.5 [F "hut"])', "mixes horizons"),
        ('multi(R{"wood"}max=? [S], R{"hours"}<=3 [C])', "mixes horizons"),
        ('multi(Pmax=? [F "hut"], Pmax=? [G safe])', "Pareto"),
        ('multi(P>0 [F "hut"])', "strict bound"),
        ('P=? [F "hut"]', "min=? or max=?"),
        ('multi(Pmin>=0.9 [F "hut"])', "every policy"),
        ('filter(max, Pmax=? [F "hut"], true)', "filter"),
        ('Pmax=? [F "shed"]', 'label "shed", and the model has: deadlock, hut, init'),
        ('R{"days"}min=? [C]', '"hours", "wood"'),
        ("Pmax=? [F height=2]", "'height' is no variable"),
        (
            'R{"hours"}max=? [F "hut"]',
            "infinite, since a policy can miss the target by returning to state 3 (at=3)",
        ),
    ],
)
def test_what_cannot_be_asked_is_named(walk, query, cause):
    assert cause in refusal(walk, property=query)


def test_a_property_stands_alone_and_needs_a_prism_model(walk, tmp_path):
    assert "discount= cannot go with it" in refusal(walk, property="Rmax=? [C]", discount=0)
    assert "is for a file that ends in" in refusal(put(tmp_path, "m.csv", MACHINE), property="Rmax=? [C]")
