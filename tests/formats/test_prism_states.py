"""A PRISM model's states, by their variables."""

import itertools
import json
import pickle
from fractions import Fraction

import pytest
from formats.samples import DRN, JANI, needs_storm, put

import cmdp_lp
import verify
from verify.cli import main

SHELF = """mdp
module shelf
  stock : [0..2] init 2;
  [sell] stock>0 -> (stock'=stock-1);
  [fill] stock<2 -> (stock'=2);
endmodule
rewards [sell] true : 2; [fill] true : -1; endrewards
"""
MIXED = """mdp
global g : [-3..-2] init -3;
module m
  wide : [0..5000000000] init 4000000000;
  on : bool;
  n : int init -1;
  [step] true -> 0.25:(wide'=7) + 0.25:(on'=true) + 0.5:(n'=300);
  [] true -> (g'=-2);
endmodule
rewards on : 1; endrewards
"""


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    return cmdp_lp.load(put(tmp_path_factory.mktemp("shelf"), "shelf.pm", SHELF), discount=0.5)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return cmdp_lp.load(put(tmp_path_factory.mktemp("mixed"), "mixed.nm", MIXED), discount=0.5)


def test_reports_have_names_and_json_has_numbers(shelf):
    optimum = cmdp_lp.solve(shelf, exact=True)
    assert optimum.exact.value == Fraction(22, 7)
    assert list(shelf.states) == [0, 1, 2]
    assert optimum.to_json()["policy"] == [[0, "sell", 1], [1, "sell", 1], [2, "fill", 1]]
    assert optimum.to_json()["state_names"] == ["stock=2", "stock=1", "stock=0"]
    assert list(verify.describe(shelf, optimum).tables["policy"]["state"]) == ["stock=2", "stock=1", "stock=0"]


def test_check_reads_and_shows_names(tmp_path, capsys):
    policy = put(tmp_path, "policy.csv", "state,action\nstock=2,sell\nstock=1,fill\n")
    command = ["check", str(put(tmp_path, "shelf.pm", SHELF)), str(policy), "--discount", "0.5"]
    assert main(command) == 1
    assert "stock=1" in capsys.readouterr().out
    main([*command, "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["state_names"][int(result["losses"][0]["state"])] == "stock=1"


def test_the_policy_of_a_report_is_read_back(mixed, tmp_path):
    optimum = cmdp_lp.solve(mixed)
    verify.describe(mixed, optimum).save(tmp_path)
    policy = cmdp_lp.load_policy(mixed, tmp_path / "policy.csv")
    assert cmdp_lp.evaluate(mixed, policy).value == pytest.approx(optimum.value)


def test_a_policy_with_memory_is_read_back(tmp_path):
    text = """mdp module m x:[0..3]; [left] x=0 -> (x'=1); [right] x=0 -> (x'=2);
        [back] x=1 -> 0.5:(x'=0) + 0.5:(x'=3); endmodule"""
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), property="multi(Pmax=? [F x=2], P>=1 [F x=1])")
    verify.describe(model, cmdp_lp.solve(model)).save(tmp_path)
    assert "x=0 after x=1,right" in (tmp_path / "policy.csv").read_text()
    for name in ("policy.csv", "policy.json"):
        assert cmdp_lp.evaluate(model, cmdp_lp.load_policy(model, tmp_path / name)).value == pytest.approx(0.5)


@needs_storm
def test_jani_has_names_and_drn_has_numbers(tmp_path):
    jani = cmdp_lp.load(put(tmp_path, "m.jani", JANI), discount=0.5, options={"wear": 0.1})
    assert jani.state_names == ("s=0 & worn=false", "s=1 & worn=true")
    assert cmdp_lp.load(put(tmp_path, "m.drn", DRN), discount=0.5).state_names == ("0", "1")


def test_every_kind_of_variable_is_named_in_the_order_declared(mixed):
    values = itertools.product([-3, -2], [4_000_000_000, 7], ["false", "true"], [-1, 300])
    names = pickle.loads(pickle.dumps(mixed)).state_names
    assert set(names) == {"g={} & wide={} & on={} & n={}".format(*each) for each in values}
    assert names[0] == "g=-3 & wide=4000000000 & on=false & n=-1"


@pytest.mark.parametrize(
    "name", ["n=300&on=true&wide=7&g=-3", "(g=-3,wide=7,on=TRUE,n=300)", "[on & g = -3 & wide=7 & n=300]"]
)
def test_a_state_may_be_written_as_prism_or_storm_would(mixed, name):
    assert mixed.state_names[mixed.dynamics.find_state(name)] == "g=-3 & wide=7 & on=true & n=300"


def test_some_of_the_variables_make_a_set(mixed):
    chosen = mixed.with_problem(start="on=true & n=300").initial > 0
    assert list(chosen) == ["on=true & n=300" in name for name in mixed.state_names]


@pytest.mark.parametrize(
    ("name", "cause"), [("n=300", "holds in 8"), ("n=5", "Unknown state"), ("on=1", "Unknown"), ("007", "Unknown")]
)
def test_a_policy_must_name_single_states(mixed, tmp_path, name, cause):
    with pytest.raises(cmdp_lp.InputError, match=f"Line 2: .*{cause}"):
        cmdp_lp.load_policy(mixed, put(tmp_path, "policy.csv", f"state,action\n{name},step\n"))


def test_wide_ranges_do_not_count_against_a_model(tmp_path):
    text = "mdp module m n:[0..250000]; spare:[0..9]; [tick] true -> (n'=min(n+1,250000)); endmodule"
    model = cmdp_lp.load(put(tmp_path, "m.prism", text), discount=0.5, maximize="state[spare=0]")
    assert len(model.states) == 250_001
