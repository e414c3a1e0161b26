"""PRISM, JANI and DRN models."""

import sys
from fractions import Fraction

import pytest
from formats.samples import DRN, JANI, PRISM, meaning, needs_storm, put, refusal

import cmdp_lp
from verify.cli import main

LOOP = "module m s:[0..1]; [a] true -> true; endmodule"


def load(folder, text, name="m.prism", **options):
    return cmdp_lp.load(put(folder, name, text), discount=0.5, options=options)


@needs_storm
@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("m.prism", PRISM, {"wear": 0.1}),
        ("m.NM", PRISM.replace("mdp", "").replace("\n", "\r\n").encode("utf-16"), {"wear": "1/10"}),
        ("m.jani", JANI, {"wear": "10%"}),
        ("m.drn", DRN.replace("\n", " \r\n"), {}),
    ],
    ids=["prism", "nm", "jani", "drn"],
)
def test_each_language_gives_the_same_model(tmp_path, capfd, name, text, options):
    model = load(tmp_path, text, name, **options)
    assert meaning(model)[0, 0, "run"] == ({0: Fraction(9, 10), 1: Fraction(1, 10)}, {"cost": 1, "reward": 4})
    optimum = cmdp_lp.solve(model.with_problem(constraints=["cost<=1"]))
    assert (optimum.value, *optimum.multipliers) == pytest.approx((4, 4))
    assert cmdp_lp.solve(model.with_problem(maximize="state[worn]")).value == pytest.approx(2 / 11)
    assert cmdp_lp.solve(model.with_problem(maximize="state[worn]", start="worn")).value == pytest.approx(2)
    assert capfd.readouterr() == ("", "")


def test_repeated_actions_are_numbered_and_variables_are_labels(tmp_path):
    commands = "[go] s=0 -> (s'=1); [go] s=0 -> (s'=2); [] s=2 -> true;"
    model = load(
        tmp_path, f"mdp module m s:[0..2]; {commands} endmodule rewards s=2: 1; [go] true: 0.25; endrewards"
    )
    assert model.actions == ("go#1", "go#2", "unnamed")
    assert cmdp_lp.solve(model).value == pytest.approx(1.25)
    assert cmdp_lp.solve(model.with_problem(constraints=["state[s=2]<=0.5"])).value == pytest.approx(0.75)
    assert cmdp_lp.solve(model.with_problem(minimize="action[go]")).value == pytest.approx(1)
    assert "go#1" in model.notes[0]
    assert "deadlock" in model.notes[1]


@pytest.mark.parametrize("variable", ["s : int init 0", "s : [0..1000000000]"])
def test_a_wide_variable_with_few_reachable_values(tmp_path, variable):
    model = load(tmp_path, f"mdp module m {variable}; [a] s<2 -> (s'=s+1); endmodule rewards true: s; endrewards")
    assert len(model.states) == 3
    assert cmdp_lp.solve(model).value == pytest.approx(0.5)  # the last state is a deadlock, and pays nothing


def test_irrational_and_unnamed_rewards(tmp_path):
    model = load(tmp_path, f"mdp {LOOP} rewards true: log(3, 2); endrewards rewards true: 5; endrewards")
    assert cmdp_lp.solve(model).value == pytest.approx(2 * 1.584962500721156)
    assert cmdp_lp.solve(model.with_problem(maximize="reward2")).value == pytest.approx(10)
    assert "rounded to doubles" in model.notes[0]


@needs_storm
@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("m.prism", PRISM, {}, "options={'wear': 'VALUE'}"),
        ("m.prism", PRISM, {"waer": 1}, "open constants: wear"),
        ("m.prism", PRISM.replace("endmodule", ""), {}, "Parsing error at"),
        ("m.prism", PRISM.replace("1-wear", "0.5"), {"wear": 0.1}, "action 'run': probabilities sum to 0.6"),
        ("m.prism", f"ctmc {LOOP}", {}, "continuous-time"),
        ("m.jani", JANI, {}, "options={'wear': 'VALUE'}"),
        ("m.jani", JANI, {"wear": 0.1, "max_states": 1}, "more than 1 states"),
        ("m.jani", JANI.replace('"upper-bound": 1', '"upper-bound": 0'), {"wear": 0.1}, "out of its range"),
        ("m.prism", f"mdp {LOOP} rewards true: 1/s; endrewards", {}, "(s=0), action 'a': signal 'reward' is inf"),
        ("m.prism", PRISM, {"wear": 0.1, "max_states": 1}, "more than 1 states"),
        ("m.jani", JANI[:-1], {}, "parse error at line"),
        ("m.drn", DRN.replace("[1, 4]", "[1]", 1), {}, "Line 13 lists another number of rewards"),
        ("m.drn", DRN.replace("@parameters\n", "@parameters\np"), {}, "parametric"),
        ("m.drn", DRN[: DRN.index("state 1")], {}, "declares 2 states, and the file lists 1"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, name, text, options, cause):
    assert cause in refusal(put(tmp_path, name, text), discount=0.5, options=options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("module m s:[0..1]; [] true -> (s'=s+1); endmodule", "In state s=1, the command at line 2 takes a var"),
        (f"{LOOP} rewards [b] true : 1; endrewards", "no command has the action 'b'"),
        ("module m s:[0..9] init 3; [] true -> (s'=mod(s * 3333333333333333, 10)); endmodule", "53 bits"),
        (f"const n = s; {LOOP}", "'s' is no variable, constant or formula"),
        ("module m s:[0..1] init 2; endmodule", "s starts at 2"),
        ("module m s:[0..1]; s:bool; endmodule", "the name 's' is taken"),
        ("module m s:[0..1]; [] s -> true; endmodule", "expected a condition"),
        ("module m s:[0..1]; [] true -> (s'=true); endmodule", "expected a number"),
        ("module m s:[0..1]; [] true -> (s'=0) & (s'=1); endmodule", "'s' is set twice"),
        ("module m s:[0..1]; [] true -> -0.5:true + 1.5:true; endmodule", "probability -0.5"),
        ("module m s:[0..1]; [] true -> [0.1,0.9]:true; endmodule", "intervals"),
        ("module m s:[0..1] init 1/2; endmodule", "s starts at 1/2"),
        (f"{LOOP} module n [] true -> (s'=1); endmodule", "no variable of the module n"),
        (f"{LOOP} module n = k [s=t] endmodule", "expected 'm', and found 'k'"),
        (f"{LOOP} module n = m [a=b] endmodule", "the name 's' is taken"),
        (f"{LOOP} system m endsystem", "system … endsystem cannot be read"),
        (f'{LOOP} label "init" = true;', "the name 'init' is taken"),
        (f"const a = 1 const b = 2; {LOOP}", "expected ';'"),
        (f"const a = {'(' * 30_000}1{')' * 30_000}; {LOOP}", "nested too deeply"),
        (
            f"formula f0 = s; {' '.join(f'formula f{i + 1} = f{i} + f{i};' for i in range(50))} {LOOP}",
            "operations",
        ),
        (f"const c0 = 9; {' '.join(f'const c{i + 1} = c{i} * c{i};' for i in range(50))} {LOOP}", "Too large"),
        ("global g:bool; module m [a] true -> (g'=true); endmodule module n = m [x=y] endmodule", "Several mod"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_program_is_refused_with_its_cause(tmp_path, text, cause):
    assert cause in refusal(put(tmp_path, "m.prism", f"mdp\n{text}"), discount=0.5)


def test_what_only_storm_allows(tmp_path):
    text = """mdp const N = 7; const int H = N/2; observables s endobservables observable "o" = s;
        module m s : [-N/2..N/2]; [a] s < H - 1 -> (s'=s+1); endmodule
        label top = s = 3; rewards true : H; endrewards"""
    model = load(tmp_path, text)
    assert model.state_names == tuple(f"s={s}" for s in range(-3, 4))
    assert list(model.dynamics.labels["top"]) == [6]
    assert meaning(model)[0, 0, "a"][1] == {"reward": Fraction(7, 2)}


@pytest.mark.parametrize(("guard", "last"), [("short", 2), ("nested", 1)])
def test_a_copy_renames_a_formula_but_not_within_another(tmp_path, guard, last):
    text = f"""mdp formula short = x < 1; formula long = y < 2; formula nested = short;
        module a x : [0..2]; [] {guard} -> (x'=x+1); endmodule module b = a [x=y, short=long] endmodule
        rewards true : 1; endrewards"""
    assert load(tmp_path, text).state_names[-1] == f"x=1 & y={last}"


def test_a_probability_that_doubles_would_lose(tmp_path):
    command = "[a] s < 3 -> 1 - pow(1 - 1e-30, s + 1) : (s'=s+1) + pow(1 - 1e-30, s + 1) : true;"
    model = load(tmp_path, f"mdp module m s : [0..3]; {command} endmodule rewards true : 1; endrewards")
    assert meaning(model)[0, 2, "a"][0][3] == 1 - (1 - Fraction(1, 10**30)) ** 3


def test_no_state_is_found_by_a_probability_that_is_0_only_in_fractions(tmp_path):
    updates = "s*p*q : (s'=0) + s*p*(1-q) : true + s*p - s*p*q - s*p*(1-q) : (s'=3) + 1 - p : (s'=2)"
    text = f"""mdp const double p = 0.123456789; const double q = 0.987654321;
        module m s : [0..3] init 1; [a] s = 1 -> {updates}; endmodule rewards true : 1; endrewards"""
    assert load(tmp_path, text).state_names == ("s=1", "s=0", "s=2")


def test_a_state_with_a_billion_branches_is_refused(tmp_path):
    copies = " ".join(f"module m{i} = m [s=s{i}] endmodule" for i in range(30))
    text = f"mdp module m s:[0..9]; [a] true -> 0.5:true + 0.5:(s'=0); endmodule {copies}"
    assert "the transitions need more than 700 MB" in refusal(put(tmp_path, "m.prism", text), discount=0.5)


def test_a_dtmc_averages_its_commands(tmp_path):
    commands = "[b] s=0 -> (s'=1); [a] s=0 -> 0.5:(s'=1) + 0.5:true; [] s=0 -> true;"
    model = load(tmp_path, f"dtmc module m s:[0..1]; {commands} endmodule rewards true:1; [a] true:1; endrewards")
    assert meaning(model)[0, 0, "a+b"] == ({0: Fraction(1, 2), 1: Fraction(1, 2)}, {"reward": Fraction(4, 3)})


def test_the_time_limit_ends_a_build(tmp_path, capsys):
    endless = put(tmp_path, "m.prism", f"mdp module m s:[0..{10**12}]; [] true -> (s'=s+1); endmodule")
    assert main(["solve", str(endless), "--discount", "0.5", "--time-limit", "0.01"]) == 3
    assert "while the model was being read" in capsys.readouterr().err


def test_a_missing_extra_gets_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    assert 'pip install ".[storm]"' in refusal(put(tmp_path, "m.drn", DRN))
    assert len(load(tmp_path, PRISM, wear=0.1).states) == 2
