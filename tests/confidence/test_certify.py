"""`certify` on logs whose truth is known by hand."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import cmdp_lp
import verify
from cmdp_lp import InputError
from verify.cli import main

RANGES = {"reward": (0, 1), "cost": (0, 1)}
QUESTION = {"discount": 0.5, "start": "s", "ranges": RANGES}
FLAGS = ["--discount", "0.5", "--start", "s", "--range", "reward=0:1", "--range", "cost=0:1"]


def log_of(*rows, more=()):
    return pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "cost", "count", *more])


def arms(count=10**5):
    """Two steps' worth: with cost ≤ 1, the optimum works half the time, and is worth 1."""
    return log_of(("s", "work", "s", 1, 1, count), ("s", "rest", "s", 0, 0, count))


def within(value, ends):
    return ends[0] <= value <= ends[1]


def command(capsys, log, *flags):
    log.to_csv("log.csv", index=False)
    status = main(["certify", "log.csv", *FLAGS, *flags, "--json"])
    out, error = capsys.readouterr()
    return status, json.loads(out) if out else error


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_policy_is_feasible_and_the_bounds_hold_the_closed_form(capsys):
    status, result = command(capsys, arms(), "--constraint", "cost<=1", "--out", "out")
    work = {action: chance for _, action, chance in result["policy"]}["work"]
    assert status == 0
    assert 0.499 < work < 0.5
    assert within(2 * work, result["value"]) and within(2 * work, result["constraint_values"][0])
    assert within(1, result["optimum"])
    assert 1 - 2 * work <= result["gap"] < 0.005
    assert result["violation"] == 0
    assert command(capsys, arms(), "--constraint", "cost<=1", "--policy", "out/policy.json")[0] == 0


def test_a_count_is_that_many_rows():
    log = log_of(("s", "a", "s", 0.2, 0, 30), ("s", "a", "s", 0.9, 0, 20), ("s", "b", "t", 1, 1, 0))
    spelled_out = log.loc[log.index.repeat(log["count"])].drop(columns="count").sample(frac=1, random_state=0)
    assert verify.certify(log, **QUESTION).value == pytest.approx(verify.certify(spelled_out, **QUESTION).value)


def test_a_cost_to_minimise_mirrors_a_reward():
    most = verify.certify(arms(500), **QUESTION, constraints=["cost<=1"])
    mirrored = arms(500).assign(reward=[-1, 0], cost=[-1, 0])
    least = verify.certify(mirrored, discount=0.5, start="s", minimize="reward", constraints=["cost>=-1"])
    assert least.value == pytest.approx([-end for end in reversed(most.value)])
    assert least.optimum == pytest.approx([-end for end in reversed(most.optimum)])
    assert least.gap == pytest.approx(most.gap)


def test_a_state_that_is_never_left_is_unknown_unless_the_log_says_that_it_ends():
    log = log_of(("s", "go", "t", 0.5, 0, 10**6))
    unknown = verify.certify(log, **QUESTION)
    assert unknown.value == pytest.approx((0.5, 1.5), abs=1e-3)
    assert (unknown.open_pairs[0].state, unknown.open_pairs[0].action) == ("t", None)
    assert "never leaves" in unknown.assumptions[-1]
    assert verify.certify(log.assign(terminated=True), **QUESTION).value == pytest.approx((0.5, 0.5), abs=1e-3)


def test_a_disaster_that_was_never_seen_is_allowed_for():
    """A trap with a chance of 1 in 1,000 leaves this very log more than a third of the time."""
    result = verify.certify(log_of(("s", "a", "s", 1, 0, 1000)), **QUESTION | {"discount": 0.99})
    assert result.value[0] < 1 / (1 - 0.99 * 0.999)


def test_it_prefers_an_action_that_is_known_to_one_that_was_lucky():
    log = log_of(("s", "lucky", "s", 1, 0, 3), ("s", "known", "s", 0.8, 0, 10**5))
    result = verify.certify(log, **QUESTION)
    assert result.policies["proved"].policy.rows() == [["s", "known", 1.0]]
    assert result.policies["empirical"].policy.rows() == [["s", "lucky", 1.0]]
    assert result.empirical_optimum.value == pytest.approx(2)
    assert (result.outcome, result.open_pairs[0].action) == ("undecided", "lucky")


def test_no_policy_on_a_grid_is_proved_better():
    rows = [("s", "a", "s", 1, 1, 300), ("s", "a", "t", 1, 1, 200), ("s", "b", "t", 0.2, 0, 4000)]
    log = log_of(*rows, ("t", "a", "s", 0.9, 0.5, 150), ("t", "b", "t", 0.3, 0.1, 9000))
    question = QUESTION | {"discount": 0.8, "constraints": ["cost<=2"], "setting": "strict"}
    best = verify.certify(log, **question)
    numbered = log.replace({"s": "0", "t": "1", "a": "0", "b": "1"})
    floors = []
    for one, other in itertools.product(np.linspace(0, 1, 6), repeat=2):
        result = verify.certify(numbered, [[one, 1 - one], [other, 1 - other]], **question | {"start": 0})
        floors += [result.value[0]] if result.violation == 0 else []
    assert best.violation == 0
    assert max(floors) - 0.01 < best.value[0] < max(floors) + 0.2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("timing", [{"discount": 0.8}, {"horizon": 3}])
def test_limits_that_are_repeated_many_times_give_the_same_bound_on_the_optimum(seed, timing):
    """Many limits have a search of their own for the multipliers."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(itertools.product(range(5), range(3), range(5)), columns=["state", "action", "next_state"])
    log["count"] = rng.integers(1, 2000, len(log))
    log["reward"], log["c0"], log["c1"] = rng.random((3, 15)).repeat(5, axis=1)
    log = log.assign(c2=log["c0"], c3=log["c1"], c4=log["c0"], c5=log["c1"])
    ranges = dict.fromkeys(log.columns[4:], (0, 1))
    limit = 0.47 * timing.get("horizon", 5)

    def certified(count):
        delta = 0.01 * (3 + count)  # so that each signal has the same share of it
        limits = [f"c{index}<={limit}" for index in range(count)]
        return verify.certify(log, **timing, start=0, ranges=ranges, constraints=limits, delta=delta)

    few, many = certified(2), certified(6)
    assert many.optimum[1] == pytest.approx(few.optimum[1], abs=0.01 * few.gap)


def test_the_forecast_is_about_right():
    question = QUESTION | {"constraints": ["cost<=1"], "epsilon": 0.01, "setting": "strict"}
    short = verify.certify(arms(100), **question).to_json()
    each = short["samples_per_pair"]
    assert short["more_samples"] == 2 * (each - 100)
    assert short["times_as_long"] == pytest.approx(each / 100, rel=0.4)
    assert [verify.certify(arms(int(n)), **question).outcome for n in (each / 1.5, each)] == ["undecided", "yes"]


def test_the_forecast_of_a_large_log_is_about_right_without_a_search():
    log = pd.DataFrame(
        itertools.product(range(40), range(2), range(40)), columns=["state", "action", "next_state"]
    )
    log["reward"] = np.random.default_rng(0).random(80).repeat(40)
    question = {"horizon": 32, "start": 0, "ranges": {"reward": (0, 1)}}
    short = verify.certify(log.assign(count=10), **question).to_json()
    assert short["times_as_long"] is None
    counts = [int(factor * short["samples_per_pair"] / 40) for factor in (0.5, 2)]
    assert [verify.certify(log.assign(count=n), **question).outcome for n in counts] == ["undecided", "yes"]


def test_a_policy_is_read_from_an_npy_but_not_with_a_memory_or_from_an_unknown_kind_of_file():
    numbered = arms().replace({"s": 0, "work": 0, "rest": 1})
    np.save("work.npy", [[1.0, 0.0]])
    assert verify.certify(numbered, "work.npy", **QUESTION | {"start": 0}).value == pytest.approx((2, 2), abs=0.01)
    pd.DataFrame({"state": ["s", "s after goal"], "action": "work"}).to_csv("memory.csv", index=False)
    with pytest.raises(InputError, match="has a memory"):
        verify.certify(arms(), "memory.csv", **QUESTION)
    with pytest.raises(InputError, match="ends in one of"):
        verify.certify(arms(), "policy.pkl", **QUESTION)


def test_the_relaxed_setting_spends_its_allowance_only_if_it_must():
    question = QUESTION | {"constraints": ["cost<=1"]}
    assert verify.certify(arms(600), **question).outcome == "undecided"
    relaxed = verify.certify(arms(600), **question, setting="relaxed")
    assert relaxed.outcome == "yes"
    assert 0 < relaxed.violation < 0.06
    assert 0.09 < relaxed.gap <= 0.1
    assert "cost<=1 may be missed by up to 0.0" in repr(relaxed) and "among the actions tried" in repr(relaxed)
    assert relaxed.tables["bounds"]["may be missed"][1].startswith("by up to 0.0")


def test_each_signal_can_have_its_own_allowance(capsys):
    """Working always is worth 2, and misses the limits by 0.5 and by 50."""
    pd.DataFrame({"state": ["s"], "action": ["work"]}).to_csv("work.csv", index=False)
    log = arms().assign(fuel=[100, 0])
    flags = ["--constraint", "cost<=1.5", "--constraint", "fuel<=150", "--range", "fuel=0:100"]
    flags += ["--policy", "work.csv", "--setting", "relaxed"]
    assert command(capsys, log, *flags, "--epsilon", "0.6", "--epsilon", "fuel=60")[0] == 0
    assert command(capsys, log, *flags, "--epsilon", "0.4", "--epsilon", "fuel=60")[0] == 1
    assert command(capsys, log, *flags, "--epsilon", "0.6")[0] == 1


def test_the_search_spends_no_allowance_of_another_signal():
    log = arms(600).assign(risk=0)
    question = QUESTION | {"constraints": ["cost<=1", "risk<=0.2"], "ranges": RANGES | {"risk": (0, 1)}}
    spent = verify.certify(log, **question, setting="relaxed", epsilon={"cost": 0.1, "risk": 0})
    spared = verify.certify(log, **question, setting="relaxed", epsilon={"cost": 0, "risk": 0.1})
    assert spent.outcome == "yes" and 1 < spent.constraint_values[0][1] <= 1.1
    assert spared.outcome == "undecided" and spared.violation == 0


def test_the_exit_status_says_what_the_data_shows(capsys):
    pd.DataFrame({"state": ["s"], "action": ["work"]}).to_csv("work.csv", index=False)
    status, result = command(capsys, arms(), "--constraint", "cost<=1", "--policy", "work.csv")
    assert (status, result["policy"]) == (1, [["s", "work", 1.0]])
    status, result = command(capsys, arms(), "--constraint", "cost<=-1")
    assert (status, result["optimum"], result["policy"]) == (1, None, [["s", "rest", 1.0]])
    assert result["violation"] == pytest.approx(1, abs=0.01)
    status, result = command(capsys, arms(5), "--constraint", "cost<=1")
    assert status == 3
    assert result["policy"] and result["open_pairs"] and result["more_samples"] > 0


def test_only_infeasibility_rules_the_goal_out():
    """The safest choice so far is known to break the limit, and the other action only needs samples."""
    log = log_of(("s", "a", "s", 1, 0.5, 10**5), ("s", "b", "s", 0.5, 0, 3))
    result = verify.certify(log, **QUESTION, constraints=["cost<=0.2"])
    assert (result.outcome, result.open_pairs[0].action) == ("undecided", "b")
    log.loc[1, "count"] = result.forecast.each
    assert verify.certify(log, **QUESTION, constraints=["cost<=0.2"]).outcome == "yes"


def test_an_untried_action_may_be_feasible_where_no_tried_one_is():
    log = log_of((0, 0, 0, 1, 0.5, 10**5))
    tried, untried = (
        verify.certify(log, policy, **QUESTION | {"start": 0}, constraints=["cost<=0.95"])
        for policy in ([[1, 0]], [[0, 1]])
    )
    assert (tried.outcome, untried.outcome) == ("no", "undecided")
    assert untried.constraint_values[0] == pytest.approx((0, 2), abs=1e-12)
    assert "More data" in repr(untried)


def test_a_policy_may_go_beyond_the_log():
    rows = {"state": ["s", "s", "elsewhere"], "action": ["rest", "fly", "rest"], "probability": [0.9, 0.1, 1]}
    pd.DataFrame(rows).to_csv("policy.csv", index=False)
    result = verify.certify(arms(10**7), "policy.csv", **QUESTION)
    assert result.value == pytest.approx((0, 0.2 / 0.55), abs=1e-4)  # after flying, it may earn 1 for ever
    assert result.optimum == pytest.approx((2, 2), abs=1e-4)


def test_a_mixture_is_bounded_as_one_draw_of_a_policy():
    parts = [{"weight": 0.25, "rows": [["s", "work", 1]]}, {"weight": 0.75, "rows": [["s", "rest", 1]]}]
    with open("mixture.json", "w") as stream:
        json.dump({"format": "cmdp-policy/1", "components": parts}, stream)
    result = verify.certify(arms(), "mixture.json", **QUESTION)
    assert result.value == pytest.approx((0.5, 0.5), abs=0.01)
    assert len(result.to_json()["mixture"]) == 2


def test_a_horizon_gives_a_policy_for_each_step():
    log = log_of(
        ("s", "cash", "s", 0.3, 0, 10**6), ("s", "grow", "t", 0, 0, 10**6), ("t", "cash", "t", 1, 0, 10**6)
    )
    result = verify.certify(log, horizon=2, start="s", ranges=RANGES)
    assert [0, "s", "grow", 1.0] in result.policy.rows() and [1, "s", "cash", 1.0] in result.policy.rows()
    assert result.outcome == "yes" and within(1, result.value)


def test_the_start_is_estimated_from_the_episodes():
    rows = [("s", "a", "s", 1, 0, 30, 0), ("t", "a", "t", 0, 0, 10, 0)]
    log = log_of(*rows, ("s", "a", "s", 1, 0, 10**7, 1), ("t", "a", "t", 0, 0, 10**7, 1), more=["step"])
    result = verify.certify(log, discount=0.5)
    assert result.value[0] < 1.2 and result.value[1] > 1.8
    assert result.open_pairs[0].state is None
    by_episode = pd.DataFrame(
        {"episode": [7, 7, 8], "state": list("stt"), "action": "a", "next_state": "t", "r": 1}
    )
    assert verify.certify(by_episode, discount=0.5).empirical_optimum.model.initial[:2].tolist() == [0.5, 0.5]


def test_entering_a_state_counts_even_if_it_ends_the_episode():
    rows = [("s", "a", "hole", 0, 0, 10**5, True), ("s", "a", "goal", 1, 0, 3 * 10**5, True)]
    result = verify.certify(log_of(*rows, more=["terminated"]), **QUESTION, constraints=["enter[hole]<=0.3"])
    assert within(0.25, result.constraint_values[0]) and result.outcome == "yes"


def test_a_range_from_the_data_is_named_as_an_assumption():
    result = verify.certify(arms(), discount=0.5, start="s", constraints=["cost<=1"], ranges={"cost": (0, 5)})
    assert ["taken from the data" in each for each in result.assumptions[:2]] == [True, False]
    assert (result.outcome, result.to_json()["met"]) == ("undecided", False)
    assert "ranges={'reward': (LOW, HIGH)}" in repr(result)


def test_only_the_ranges_of_the_limits_are_needed_for_a_no():
    question = {"discount": 0.5, "start": "s", "constraints": ["cost<=-1"]}
    assert verify.certify(arms(), **question, ranges={"cost": (0, 1)}).outcome == "no"
    assert verify.certify(arms(), **question, ranges={"reward": (0, 1)}).outcome == "undecided"


@pytest.mark.parametrize("never", [False, "FALSE", "F", "no", "N"])
def test_a_true_or_false_signal_has_its_range(never):
    question = QUESTION | {"ranges": {"reward": (0, 1)}, "constraints": ["cost<=0.01", "action[rest]<=1"]}
    assert verify.certify(arms().assign(cost=never), **question).outcome == "yes"
    short = verify.certify(arms(40).assign(cost=never), **question)
    assert short.outcome == "undecided" and short.constraint_values[0][1] > 0.1


@pytest.mark.parametrize("missing", [np.nan, None, "", "NA", "nan", "#N/A"])
def test_a_missing_signal_may_be_anything_in_its_range(missing):
    log = log_of(("s", "a", "s", 1, 0.2, 3 * 10**8), ("s", "a", "s", 1, missing, 10**8))
    result = verify.certify(log, **QUESTION, constraints=["cost<=0.5"])
    assert result.constraint_values[0] == pytest.approx((2 * 0.15, 2 * 0.4), abs=0.002)
    assert result.outcome == "undecided"


def test_huge_offsets_and_counts_keep_the_truth_inside():
    log = arms(10**14).assign(reward=[1e9 + 0.3, 1e9 + 0.1])
    ranges = {"reward": (1e9, 1e9 + 1), "cost": (0, 1)}
    result = verify.certify(log, discount="0.9", start="s", constraints=["cost<=11"], epsilon=0.01, ranges=ranges)
    assert within(1e10 + 3, result.optimum) and result.outcome == "yes"


def test_the_result_is_plain_data_with_a_report():
    result = pickle.loads(pickle.dumps(verify.certify(arms(50), **QUESTION, constraints=["cost<=1"])))
    assert list(result.tables) == ["bounds", "policies", "needs", "policy", "assumptions"]
    assert result.tables["bounds"]["empirical optimum"][0] == pytest.approx(1)
    model = cmdp_lp.CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], None, None, [1], 0.5)
    numbered = arms().replace({"s": 0, "work": 0, "rest": 1})
    assert verify.certify(numbered, cmdp_lp.solve(model).policy, **QUESTION | {"start": 0}).outcome == "yes"


@pytest.mark.parametrize(
    ("log", "flags", "message"),
    [
        (arms().assign(cost=[1, 1.5]), [], "Line 3, state 's', action 'rest': 'cost' is 1.5, outside its range"),
        (arms().assign(count=[1, 0.5]), [], "Line 3.*whole number"),
        (arms().assign(next_state=["s", "S"]), [], "Line 3.*Spell them alike"),
        (arms().assign(count=0), [], "counts sum to 0"),
        (arms().assign(terminated=[0, 2]), [], "Line 3.*true or false"),
        (arms().assign(done=[0, 1]), [], "Line 3.*time limit"),
        (arms(), ["--drop", "cost"], "no limits of its own"),
        (arms().drop(columns="count").assign(probability=1), [], "a model and not a log"),
        (arms().replace({"s": "t"}), [], "start is not in the log"),
        (arms(), ["--range", "costs=0:1"], "Unknown signal 'costs'"),
        (arms(), ["--range", "cost=0:2"], "given twice"),
        (arms(), ["--range", "x=1"], "SIGNAL=LOW:HIGH"),
        (arms().assign(x=0), ["--range", "x=1:0"], "low end first"),
        (arms(), ["--average"], "no --average"),
        (arms(), ["--delta", "1"], "below 1"),
    ],
)
def test_bad_input_is_refused_with_its_place(capsys, log, flags, message):
    status, error = command(capsys, log, *flags)
    assert status == 2
    assert pd.Series([error]).str.contains(message).all(), error


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="give start="):
        verify.certify(arms(), discount=0.5)
    with pytest.raises(InputError, match="discount=G, horizon=H or until="):
        verify.certify(arms(), start="s")
    with pytest.raises(InputError, match="No state of the policy"):
        verify.certify(arms(), [[1, 0]], **QUESTION)
    with pytest.raises(InputError, match="low, high"):
        verify.certify(arms(), **QUESTION | {"ranges": {"cost": 1}})
    with pytest.raises(InputError, match="DataFrame"):
        verify.certify([1, 2], **QUESTION)
