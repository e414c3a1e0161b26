"""What a study reports, against independent runs and closed forms, and what it reuses."""

import contextlib
import contextvars
import json
import math
import pickle
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from faults import whole_run

import cmdp_lp
import primal_dual
import verify

SMALL = 'models = ["example:rover"]\nalgorithms = ["plug-in"]\nseeds = 4\n[grid]\nN = 30\n'


def test_rows_are_the_learners_own_runs_in_a_fixed_order(inline, tmp_path):
    text = 'models = ["example:rover"]\nalgorithms = ["model-based", "plug-in"]\nseeds = 3\n'
    result = inline(text + "[grid]\nN = [10, 1000]\nT = 50")
    runs, model = pd.read_csv(tmp_path / "out" / "runs.csv"), cmdp_lp.load("example:rover")
    order = [(name, n, seed) for name in ("model-based", "plug-in") for n in (10, 1000) for seed in range(3)]
    assert list(zip(runs.algorithm, runs.N, runs.seed)) == order
    assert runs["T"].isna().tolist() == [False] * 6 + [True] * 6
    best = cmdp_lp.solve(model).value
    for row in runs.itertuples():
        parameters = {"N": row.N} | ({"T": 50} if row.algorithm == "model-based" else {})
        found = cmdp_lp.evaluate(
            model, primal_dual.learn(model, row.algorithm, seed=row.seed, parameters=parameters).policy
        )
        assert (row.gap, row.violation) == pytest.approx((best - found.value, found.violation), abs=1e-8)
        assert row.met == (max(row.gap, row.violation) <= 0.1) and row.samples == 12 * row.N
    expected = runs.groupby(["algorithm", "N"]).gap.agg(["mean", "sem", "max"])
    np.testing.assert_allclose(result.tables["summary"][["gap_mean", "gap_se", "gap_max"]], expected, atol=1e-12)
    assert json.loads(json.dumps(result.to_json()))["runs"] == 12 and result.outcome == "yes"
    assert {"report.html", "report.md", "summary.tex", "by-N.svg"} <= {
        f.name for f in (tmp_path / "out").iterdir()
    }


@pytest.fixture
def seeds_run(monkeypatch):
    """The seed of each run that plug-in makes."""

    def counted(honest, simulator):
        seeds.append(simulator.settings.seed)
        return honest(simulator)

    seeds = []
    whole_run(monkeypatch, "plug-in", counted)
    return seeds


def test_a_model_is_solved_once_for_its_trials_and_runs_and_not_at_all_if_none_is_missing(inline, monkeypatch):
    def counted(self, *arguments, **keywords):
        solves.append(build(self, *arguments, **keywords))

    solves, build = [], cmdp_lp.Optimum.__init__
    monkeypatch.setattr(cmdp_lp.Optimum, "__init__", counted)
    for _ in range(2):
        inline('models = ["example:rover"]\nalgorithms = ["crpo"]\nseeds = 3\ntune = 2\ngrid = {T = 2, m = 1}')
        assert len(solves) == 1


def test_only_what_changed_is_run_again(inline, tmp_path, seeds_run):
    model = cmdp_lp.load("example:rover")
    cmdp_lp.save(model, tmp_path / "m.json")
    text = SMALL.replace("example:rover", "m.json")
    first = inline(text).tables["runs"]
    assert inline(text).reused == 4 and seeds_run == [0, 1, 2, 3]
    assert inline(text.replace("seeds = 4", "seeds = 6")).reused == 4
    assert inline(text + "epsilon = 0.2").reused == 0
    cmdp_lp.save(model.with_problem(constraints=["wear<=2.5"]), tmp_path / "m.json")
    changed = inline(text)
    assert changed.reused == 0 and not np.isclose(changed.tables["runs"].gap, first.gap).any()


def test_parts_that_overlap_share_their_runs(inline, seeds_run):
    assert len(inline(SMALL + "[[part]]\n[[part]]").tables["runs"]) == 8 and seeds_run == [0, 1, 2, 3]


def test_an_earlier_studys_tables_do_not_linger(inline, tmp_path):
    inline("rates = true\n" + SMALL)
    (tmp_path / "out" / "mine.csv").write_text("x")
    inline(SMALL)
    left = {file.name for file in (tmp_path / "out").iterdir()}
    assert "mine.csv" in left and not left & {"rates.csv", "rates.tex"}


def test_failures_are_recorded_and_only_those_that_may_pass_are_tried_again(inline, monkeypatch):
    def flaky(honest, simulator):
        if simulator.settings.seed == 2:
            raise MemoryError("no room")
        return honest(simulator)

    text = SMALL.replace(
        '"example:rover"', '"example:rover", {source = "example:rover", constraints = "wear<=-1"}'
    )
    with monkeypatch.context() as patch:
        whole_run(patch, "plug-in", flaky)
        result = inline(text)
    errors = result.tables["runs"].error
    assert result.failed == 5 and result.outcome == "no"
    assert errors[2] == "MemoryError: no room" and errors[4:].str.contains("infeasible").all()
    again = inline(text)
    assert (again.failed, again.reused) == (4, 7)


def test_a_folder_in_use_or_with_a_foreign_journal_is_refused(inline, tmp_path):
    with pytest.raises(cmdp_lp.InputError, match="another study is running"):
        inline(SMALL, progress=lambda _: contextvars.Context().run(inline, SMALL))
    with contextlib.closing(sqlite3.connect(tmp_path / "out" / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(cmdp_lp.InputError, match="not a journal of version 1"):
        inline(SMALL)
    (tmp_path / "out" / "journal.sqlite").write_text("not a database" * 50)
    with pytest.raises(cmdp_lp.InputError, match="damaged"):
        inline(SMALL)


def test_progress_tells_the_time_left(inline):
    heard = []
    inline(SMALL.replace("seeds = 4", "seeds = 12"), progress=heard.append)
    fractions = [each.fraction for each in heard]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert any(each.detail.startswith("5 of 12 runs, about ") and each.detail.endswith("s left") for each in heard)


def test_a_long_table_is_whole_after_its_folder_has_gone(inline, tmp_path):
    text = 'models = [{source = "example:rover", constraints = "wear<=-1"}]\nseeds = 2100'
    result = inline(text)
    shutil.rmtree(tmp_path / "out")
    assert pickle.loads(pickle.dumps(result)).tables["runs"].seed.tolist() == list(range(2100))


def test_the_least_n_on_the_self_loop_is_what_the_normal_law_predicts(inline):
    """With no shift, the violation is b·γ(p̂ − p)/(1 − γp) to first order. The gap is 4/3 of its opposite."""
    tables = inline(
        'models = ["example:selfloop"]\nalgorithms = ["plug-in"]\nseeds = 2\n'
        'search = {least = "N", up_to = 1e9, trials = 40}\n'
        "grid = {epsilon = [0.1, 0.01, 0.001], delta = 0.25, shift = 0, omega = 0}"
    ).tables
    p, limit = 2.6 / 2.7, 0.9 * 7.5 / 2
    spread = limit * 0.9 * math.sqrt(p * (1 - p)) / (1 - 0.9 * p)
    predicted = (1.34 * spread / tables["least"].epsilon) ** 2  # Φ(−1.34) + Φ(−1.34·3/4) = 0.25
    assert abs(np.log(tables["least"].least / predicted).mean()) < 0.6
    assert tables["exponents"].exponent[0] == pytest.approx(-2, abs=0.35)


def test_a_search_that_reaches_its_limit_is_not_fitted(inline):
    text = (
        'models = ["example:selfloop"]\nalgorithms = ["plug-in"]\nsearch = {least = "N", up_to = 50, trials = 9}\n'
    )
    tables = inline(text + "grid.epsilon = [9, 8, 1e-6]").tables
    assert tables["runs"].met.tolist() == [True, True, False] and tables["exponents"].exponent.isna().all()


def test_the_rates_stand_beside_the_recipes_own_numbers(inline):
    source = "example:tradeoff,zeta=0.5,constraints=2"
    text = f'rates = true\nmodels = ["{source}"]\ngrid = {{epsilon = 2, setting = ["relaxed", "strict"], T = 9}}'
    table = inline(text).tables["recipes"]
    run = primal_dual.learn(cmdp_lp.load(source), epsilon=2, setting="strict", parameters={"T": 9})
    assert (table.N[1], table["T"][1]) == (run.parameters["N"], 9)
    assert table.Buckley.tolist() == pytest.approx([2e3 * math.log(20) / 4, 8e5 * math.log(20)])
    assert table.Bai.tolist() == pytest.approx([2e6, 2e6]) and table.Vaswani.isna().all()


def test_the_audit_passes_a_sound_learner_and_catches_a_broken_one(inline, monkeypatch):
    def idle(honest, simulator):
        run = honest(simulator)
        resting = np.zeros_like(run.policy.by_row[:1])
        resting[0, run.policy.decisions.first_row[:-1]] = 1
        return replace(run, policy=replace(run.policy, weights=np.ones(1), by_row=resting))

    text = 'models = ["example:rover"]\nclaims = true\ngrid.epsilon = 1\n'
    result = inline(text)
    assert result.violated == 0 and "holds" in set(result.tables["audit"].verdict)
    whole_run(monkeypatch, "model-based", idle)
    result = inline(text + "seeds = 4", "broken")
    assert result.violated > 0 and result.outcome == "no"


CHANCY = """
import verify

for name, every in [("seldom", 20), ("always", 1)]:
    verify.claim(name, "")(
        lambda case, every=every: verify.Finding(float(case.seed % every == 0), "<=", 0.5, risk=0.1)
    )
"""


def test_seeds_are_the_repeats_of_a_probabilistic_claim(inline, tmp_path):
    (tmp_path / "chancy.py").write_text(CHANCY)
    verify.load_plugin(tmp_path / "chancy.py")
    result = inline('claims = ["seldom", "always"]\n' + SMALL.replace("seeds = 4", "seeds = 20"))
    assert result.tables["claims"].verdict.tolist() == ["undecided", "violated"] and result.violated == 1


@pytest.mark.parametrize("d", [1, 3, 4])
def test_the_hard_family_has_its_closed_form_and_uncorrelated_constraints(d):
    model = cmdp_lp.load(f"example:tradeoff,discount=0.95,zeta=0.3,constraints={d}")
    optimum, value = cmdp_lp.solve(model), 0.95 / (4 * 0.05)
    assert (optimum.value, d * optimum.multipliers.min(), optimum.slater.value) == pytest.approx(
        (value, value / 0.3, 0.3)
    )
    sinks = [index for index, name in enumerate(model.states) if name.startswith("over")]
    signs = 2 * model.to_arrays()[2][:, sinks, model.actions.index("go on")] - 1
    np.testing.assert_allclose(signs @ signs.T, len(sinks) * np.eye(d))


def test_a_parameter_file_lies_beside_the_study_and_is_watched(inline, tmp_path):
    text = 'models = ["example:stay-or-leave"]\nalgorithms = ["coin-betting"]\n'
    text += 'grid = {T = 1, known_model = true, policy0 = "first.npy"}'
    gaps = []
    for leaving in (0.5, 0.9):
        np.save(tmp_path / "first.npy", [[1 - leaving, leaving], [1, 0]])
        gaps.append(inline(text).tables["runs"].gap[0])
    assert gaps == pytest.approx([5 - 0.5 / (1 - 0.45), 5 - 0.1 / (1 - 0.09)])


def test_a_learner_is_skipped_on_the_models_that_it_cannot_take(inline):
    models = 'models = ["example:rover", {source = "example:rover", horizon = 10}]\n'
    result = inline(models + 'algorithms = ["plug-in", "opdop"]\ngrid = {N = 5, T = 2}')
    assert result.tables["runs"].algorithm.tolist() == ["plug-in", "opdop"] and result.failed == 0
    assert "opdop is for another kind of model, and was not run on: example:rover." in result.to_json()["notes"]


def test_a_swept_number_is_shown_as_it_was_given(inline, tmp_path):
    summary = inline(SMALL + "delta = [0.99999, 0.5]").tables["summary"]
    assert summary.delta.dtype == float and "| 0.99999 |" in (tmp_path / "out" / "report.md").read_text()


def test_variants_at_equal_queries_are_the_runs_of_compare(inline):
    algorithms = ["plug-in", "crpo", "crpo[step=2]"]
    result = inline(f'models = ["example:rover"]\nalgorithms = {algorithms}\nseeds = 2\ngrid.queries = 3e5')
    race = verify.compare({"example:rover": cmdp_lp.load("example:rover")}, algorithms, queries=300_000, seeds=2)
    assert result.tables["runs"].samples.tolist() == race.tables["runs"].queries.tolist()
    assert result.latex() == race.latex()


def test_what_a_variant_fixes_wins_over_the_grid(inline):
    result = inline('models = ["example:rover"]\nalgorithms = ["plug-in", "plug-in[N=7]"]\ngrid.N = [1, 2]')
    runs = result.tables["runs"]
    assert list(zip(runs.algorithm, runs.samples)) == [("plug-in", 12), ("plug-in", 24), ("plug-in[N=7]", 84)]
    assert list(result.figures) == ["by-N"]


def test_the_measured_table_counts_samples_in_all_beside_each_learners_rate(inline):
    tables = inline(
        'models = ["example:selfloop,discount=0.5"]\nalgorithms = ["gm-crl"]\nrates = true\n'
        'search = {least = "N", up_to = 1e7, trials = 3}\ngrid = {epsilon = 0.05, setting = ["relaxed", "strict"]}'
    ).tables
    relaxed, strict = tables["measured"].itertuples()
    assert relaxed.samples == pytest.approx(5 * tables["runs"].least[0])  # four states, and five pairs
    assert relaxed.rate == pytest.approx(0.5**2 * 4 * 5 * 2**3 * math.log(1 / 0.05) / 0.05**2)
    assert strict.samples == math.inf and math.isnan(strict.rate)  # optimism always overshoots the limit


def test_an_online_run_has_its_regrets_as_in_compare(inline):
    study = inline('models = ["example:stock"]\nalgorithms = ["opt-dual"]\ngrid.T = 20').tables["runs"]
    race = verify.compare(cmdp_lp.load("example:stock"), ["opt-dual"], iterations=20, seeds=1).tables["runs"]
    columns = ["regret", "strong regret", "summed violation", "strong violation"]
    assert study[columns].to_numpy() == pytest.approx(race[columns].to_numpy())
    assert [study.regret[0], study["summed violation"][0]] == pytest.approx(
        [20 * race.gap[0], 20 * race.violation[0]]
    )


def test_in_a_search_the_adaptive_learner_reports_where_it_stopped(inline):
    source = "example:selfloop,discount=0.5"
    text = f'models = ["{source}"]\nalgorithms = ["adaptive"]\nsearch = {{least = "N", up_to = 10}}'
    run = primal_dual.learn(cmdp_lp.load(source), "adaptive")
    assert inline(text).tables["runs"].least[0] == math.ceil(run.queries / 5)


PRESCRIBING = """
import verify

@verify.claim("short", "", prescribes=lambda case: {"N": 7})
def short(case):
    return verify.Finding(case.run.queries, "<=", 7 * 12)
"""


def test_a_claim_is_judged_on_the_run_that_it_prescribes(inline, tmp_path):
    (tmp_path / "short.py").write_text(PRESCRIBING)
    verify.load_plugin(tmp_path / "short.py")
    tables = inline('models = ["example:rover"]\nalgorithms = ["plug-in"]\nclaims = ["short"]').tables
    assert tables["claims"].verdict.tolist() == ["holds"] and tables["runs"].samples[0] > 7 * 12


def test_a_bound_on_every_policy_is_an_ordinary_limit_as_in_learn(inline, tmp_path):
    cmdp_lp.save(cmdp_lp.load("example:rover").with_problem(drop=["contact"]), tmp_path / "m.json")
    text = SMALL.replace("example:rover", "m.json")
    expected = inline(text).tables["runs"]
    stored = json.loads((tmp_path / "m.json").read_text()) | {"format": "cmdp/3"}
    stored["constraints"][0]["on_every_policy"] = "yes"
    (tmp_path / "m.json").write_text(json.dumps(stored))
    pd.testing.assert_frame_equal(inline(text).tables["runs"], expected)
