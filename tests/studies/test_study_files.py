"""What a study file means, and the mistakes in one that are reported before any work."""

import pytest

import cmdp_lp
from verify import study

ROVER = 'models = ["example:rover"]\n'


def rows(result, *columns):
    return result.tables["runs"][list(columns)].fillna(0).to_numpy().tolist()


def test_an_algorithm_that_lacks_a_key_runs_once(inline):
    result = inline(ROVER + 'algorithms = ["model-based", "plug-in"]\n[grid]\nT = [5, 1e3]\nN = 7')
    expected = [["model-based", 5, 7], ["model-based", 1000, 7], ["plug-in", 0, 7]]
    assert rows(result, "algorithm", "T", "N") == expected and result.runs == 3


def test_a_known_model_lacks_n(inline):
    result = inline(ROVER + "[grid]\nT = 5\nN = [1, 2]\nknown_model = [false, true]")
    assert rows(result, "N", "samples") == [[1, 12], [2, 24], [0, 0]] and result.runs == 3


def test_paths_start_at_the_study_file_and_variables_fill_in_the_problem(inline, tmp_path):
    cmdp_lp.save(cmdp_lp.load("example:rover"), tmp_path / "models" / "r.json")
    models = inline(
        'models = [{source = "models/r.json", constraints = ["wear<={wear}"]}, "example:tradeoff,zeta={zeta}"]\n'
        "[grid]\nwear = [2, 4]\nzeta = 0.25\ndiscount = 0.8\nT = 2\nN = 2"
    ).tables["models"]
    assert "wear<=2" in models.problem[0] and "wear<=4" in models.problem[1]
    assert models.problem.str.contains("discount 0.8").all()
    assert models.model[2] == "example:tradeoff,zeta=0.25 discount=0.8"


def test_parts_inherit_and_override(inline):
    text = ROVER + "seeds = 2\ngrid = {N = 5, T = 1}\n[[part]]\n[[part]]\nseeds = [9]\ngrid = {N = [6, 7]}"
    assert rows(inline(text), "N", "T", "seed") == [[5, 1, 0], [5, 1, 1], [6, 1, 9], [7, 1, 9]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ("models = [", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("seeds = 3", "no models"),
        ("models = []", "models is empty"),
        ("models = [3]", "must be an object"),
        ('models = ["missing.json"]', "missing.json: cannot read"),
        ('models = ["example:rovr"]', "Did you mean 'rover'"),
        ('models = ["example:garnet,seed={k}"]', "no key k"),
        ('models = [{source = "example:rover", discout = 0.5}]', "Did you mean 'discount'"),
        ('models = [{source = "example:rover", maximize = 3}]', "maximize of a model cannot be 3"),
        ('models = [{source = "example:rover", horizon = 3}]', "model-based is for discounted models"),
        ('models = ["example:rover", "example:rover"]', "listed twice"),
        ('models = ["example:garnet,seed={seed}"]\ngrid.seed = [1]', "cannot be called seed"),
        (ROVER + 'format = "cmdp-study/3"', "this version reads"),
        (ROVER + 'algorithm = "plug-in"', "Did you mean 'algorithms'"),
        (ROVER + 'algorithms = ["plugin"]', "Did you mean 'plug-in'"),
        (ROVER + "epsilon = 0.1", r"belongs under \[grid\]"),
        (ROVER + "discount = 0.5", "belongs to a model"),
        (ROVER + "seeds = 0", "seeds must be a whole number"),
        (ROVER + "seeds = true", "not a number"),
        (ROVER + "seeds = [1, 1]", "listed twice"),
        (ROVER + "seeds = 1e12", "Too large"),
        (ROVER + "seeds = 9000000\ngrid.N = [1, 2]", "Too large: 18,000,000 runs"),
        (ROVER + "[grid]\nseeds = 2", "Move it above"),
        (ROVER + "grid.N = [10, 0.5]", "grid.N must be a whole number"),
        (ROVER + "grid.N = [[1]]", "must list numbers"),
        (ROVER + "grid.N = []", "grid.N is empty"),
        (ROVER + "grid.epsilon = [0.1, nan]", "grid.epsilon.*not a finite number"),
        (ROVER + 'grid.recipe = "papr"', "Did you mean 'paper'"),
        (ROVER + 'algorithms = ["plug-in"]\ngrid.T = [1]', "Unknown grid key for plug-in: 'T'"),
        (ROVER + "grid = {N = 1, known_model = true}", "no meaning"),
        (ROVER + 'search = {least = "N"}', "needs a parameter and a limit"),
        (ROVER + 'search = {least = "eta", up_to = 9}', "for a count"),
        (ROVER + 'search = {least = "N", up_to = 9}\ngrid.N = 3', "The search sets N"),
        (ROVER + "[[part]]\n[[part]]\nseed = 1", "Part 2: Unknown key 'seed'"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_reported_before_any_work(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(cmdp_lp.InputError, match=rf"s\.toml: .*{message}"):
        study(tmp_path / "s.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 10**6}, {"jobs": 2, "scheduler": "unused"}])
def test_bad_workers_are_refused(tmp_path, options):
    with pytest.raises(cmdp_lp.InputError, match="jobs"):
        study(tmp_path / "s.toml", tmp_path / "out", **options)
