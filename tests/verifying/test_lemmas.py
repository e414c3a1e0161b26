"""Lemmas as users write them: quantifiers, premises, unit scale, and misses that only rounding or units cause."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import cmdp_lp
import verify
from cmdp_lp import CMDP, InputError
from verify import Case, Finding, Premise


def lemma(function, unit_scale=True):
    return verify.claim(f"test/{function.__name__}", "A lemma.", unit_scale=unit_scale)(function)


def random_model(seed, gamma=0.9, states=4, limits=2, room=0.9, size=1.0, offset=0.0):
    """Its limits are a share of what the uniform policy gets."""
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(states, 0.3), (states, 3))
    r, *c = offset + size * rng.random((1 + limits, states, 3)).round(2)
    rho = np.full(states, 1 / states)
    free = CMDP.from_arrays(P, r, c, np.zeros(limits), rho, gamma)
    uniform = cmdp_lp.evaluate(free, np.full((states, 3), 1 / 3)).constraint_values
    floor = offset / (1 - gamma)
    return CMDP.from_arrays(P, r, c, floor + room * (uniform - floor), rho, gamma)


def steep_bandit(slope=1e-6):
    """γ = 0.999, and the limit's price is 1/slope."""
    return CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], [[0.3, 0.3 + slope]], [300 + 700 * slope], [1], 0.999)


def idle(simulator, rng, *, T=1):
    while True:
        yield simulator.task.uniform_policy(), None


def judged(claim, model, **options):
    return list(verify.verify(model, idle, claims=[claim], **options).claims.itertuples())


def saved(choices, folder):
    path = folder / "choices.json"
    path.write_text(json.dumps({"format": "cmdp-choices/1", "choices": choices}))
    return path


def multiplier_bound(case):
    zeta = case.optimum.slater.value
    case.assume(Premise.comparing("ζ > 0", zeta, ">", 0))
    return Finding(case.optimum.multipliers.sum(), "<=", case.mass / zeta)


def strong_duality(case):
    best = case.optimum
    yield Finding(case.dual(best.multipliers).value - best.value, "==", 0)
    yield Finding(best.multipliers * case.evaluate(best.policy).margins, "==", 0)


def price_of_violation(case):
    policy = case.evaluate(case.any_policy("π"))
    price = case.optimum.multipliers.sum() * max(0, *(-policy.margins))
    return Finding(0.1 * (policy.value - case.optimum.value - price), "<=", 0)


def relaxing(case):
    shift = case.any_number("Δ", 0, 1e-4)
    gain = case.optimum_at(case.limits - shift).value - case.optimum.value
    return Finding(gain - shift * case.optimum.multipliers.sum(), "<=", 0)


def tightening(case):
    zeta = case.optimum.slater.value
    shift = case.any_number("Δ", 0, zeta)
    loss = case.optimum.value - case.optimum_at(case.limits + shift).value
    return Finding(zeta * loss, "<=", shift * case.mass)


def entropy_adds_little(case):
    multipliers = case.any_multipliers("λ", 1e6)
    weight = case.any_number("τ", 0, 1e-3)
    added = case.dual(multipliers, entropy=weight).value - case.dual(multipliers).value
    yield Finding(added, ">=", 0)
    yield Finding(added, "<=", weight * case.mass * math.log(len(case.model.actions)))


def performance_difference(case):
    first, second = case.any_policy("π"), case.any_policy("π′")
    old, new = case.evaluate(first), case.evaluate(second)
    advantages = old.action_values[..., 0, :, :] - old.state_values[..., 0, :, None]
    return Finding(1e6 * (new.value - old.value - (new.occupancy * advantages).sum()), "==", 0)


def simulation(case):
    policy = case.any_policy("π")
    other = case.any_model("P′")
    distance = np.abs(case.transitions - other.transitions).sum(axis=-1).max()
    errors = case.evaluate(policy).state_values - other.evaluate(policy).state_values
    return Finding(np.abs(errors), "<=", distance * case.mass**2 / 2)


def bellman_equation(case):
    found = case.evaluate(case.any_policy("π"))
    if case.model.horizon:
        return Finding(found.action_values[-1], "==", case.signals[-1])
    ahead = np.moveaxis(case.transitions @ found.state_values.T, -1, 0)
    return Finding(1e6 * (found.action_values - case.signals - case.model.discount * ahead), "==", 0)


def mixtures_are_linear(case):
    first, second = case.any_policy("π"), case.any_policy("π′")
    share = case.any_number("p", 0, 1)
    mixed = case.evaluate([(share, first), (1 - share, second)]).value
    return Finding(mixed - share * case.evaluate(first).value, "==", (1 - share) * case.evaluate(second).value)


TRUE = [
    multiplier_bound,
    strong_duality,
    price_of_violation,
    relaxing,
    tightening,
    entropy_adds_little,
    performance_difference,
    simulation,
    bellman_equation,
    mixtures_are_linear,
]
MODELS = {
    "steep": steep_bandit,
    "far from unit scale": lambda: random_model(1, gamma=0.999, room=1, size=590, offset=-1e4),
    "costs, and a horizon": lambda: cmdp_lp.load("example:rover").with_problem(horizon=8),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("function", TRUE)
def test_true_lemmas_hold_where_floats_struggle(function, model):
    assert {row.verdict for row in judged(lemma(function), MODELS[model]())} == {"holds"}


def test_floats_alone_would_have_violated_one():
    assert "violated" in {each.verdict for each in lemma(strong_duality).findings(Case(steep_bandit()))}


@pytest.mark.parametrize("function", TRUE)
def test_exact_cases_give_fractions_that_agree_with_floats(function):
    model = random_model(2, size=3, offset=-1)
    exact = lemma(function).findings(Case(model, exact=True))
    floats = lemma(function).findings(Case(model))
    assert all(each.exact and isinstance(each.measured, Fraction) for each in exact)
    assert [float(each.measured) for each in exact] == pytest.approx([each.measured for each in floats], abs=1e-6)


def test_a_claim_that_needs_floats_gets_exact_values_rounded():
    kinds = []

    def with_a_float_routine(case):
        values = case.evaluate(case.optimum.policy).state_values
        kinds.append(values.dtype.kind)
        return Finding(np.linalg.svd(values)[1][0], "<=", 1)

    (row,) = judged(lemma(with_a_float_routine), random_model(0))
    assert (row.verdict, kinds) == ("violated", ["f", "O", "f"])


def test_a_slater_constant_of_exactly_zero_stays_so_in_unit_scale():
    model = CMDP.from_arrays(np.ones((1, 2, 1)), [[7, 1]], [[-0.3, 2.1]], [21], [1], 0.9)
    (row,) = judged(lemma(multiplier_bound), model)
    assert row.verdict == "not-applicable"
    assert row.failed_premise.startswith("ζ > 0")


def test_a_premise_on_the_slater_constant_fails_without_constraints():
    model = cmdp_lp.load("example:rover", drop=["wear", "contact"])
    assert judged(lemma(multiplier_bound), model)[0].verdict == "not-applicable"


def test_a_miss_within_rounding_is_undecided_on_a_model_too_large_for_fractions():
    model = random_model(0, states=260, limits=1)

    def missing_by(amount):
        return lemma(lambda case: Finding(case.optimum.value + amount - case.optimum.value, "<=", 0))

    assert [judged(missing_by(amount), model)[0].verdict for amount in (1e-8, 1e-4)] == ["undecided", "violated"]


def never_beats_the_optimum(case):
    return Finding(case.evaluate(case.any_policy("π")).value, "<=", case.optimum.value)


def test_verify_reports_the_worst_choice_and_replays_it(tmp_path):
    model = CMDP.from_arrays(np.ones((1, 2, 1)), [[1, 0]], [[0, 1]], [9], [1], 0.9)
    claim = lemma(never_beats_the_optimum)
    (row,) = verify.verify(model, "plug-in", claims=[claim]).to_json()["claims"]
    assert (row["verdict"], row["measured"], row["choices"]) == ("violated", [10, 10], {"π": [[1, 0]]})
    assert "π is a deterministic policy" in row["note"]
    replayed = verify.verify(model, "plug-in", claims=[claim], choices=saved({"π": [[0.05, 0.95]]}, tmp_path))
    assert (replayed.outcome, replayed.claims["measured"][0]) == ("yes", pytest.approx([0.5, 0.5]))


def test_a_chosen_model_is_saved_and_replayed(tmp_path):
    def nothing_moves(case):
        return Finding(case.any_model("P′").dual([1, 1]).value, "==", case.dual([1, 1]).value)

    model = cmdp_lp.load("example:rover")
    claim = lemma(nothing_moves)
    (row,) = judged(claim, model)
    (again,) = judged(claim, model, choices=saved(row.choices, tmp_path))
    assert (row.verdict, again.verdict) == ("violated", "violated")
    assert again.measured == pytest.approx(row.measured)


@pytest.mark.parametrize(
    ("choices", "message"),
    [({}, "no value for 'π'"), ({"π": [1, 0]}, r"shape \(4, 3\)"), ({"π": "left"}, "choice of 'π'")],
)
def test_bad_choices_are_refused(choices, message, tmp_path):
    with pytest.raises(InputError, match=message):
        judged(lemma(never_beats_the_optimum), random_model(0), choices=saved(choices, tmp_path))


def test_a_name_has_one_value_within_its_range():
    twice = lemma(lambda case: Finding(case.any_number("x", 0, 2), "==", case.any_number("x", 0, 2)))
    (row,) = judged(twice, random_model(0), choices={"x": 7.0})
    assert (row.measured, row.bound) == ([2, 2], 2)
    mixed = lemma(lambda case: Finding(case.any_number("x", 0, 2), "<=", case.any_policy("x")))
    with pytest.raises(InputError, match="two kinds"):
        judged(mixed, random_model(0))


def test_a_lemma_without_an_optimum_at_its_limits_is_not_applicable():
    (row,) = judged(lemma(lambda case: Finding(case.optimum_at(case.limits + 99).value, "<=", 0)), random_model(0))
    assert row.verdict == "not-applicable"


def test_unit_scale_covers_the_run_too():
    """Stretching and shifting every signal changes nothing that the claim sees."""
    seen = []

    def everything(case):
        iterates = case.iterates
        parts = [case.epsilon, case.limits, case.optimum.slater.value, case.optimum.multipliers, iterates.values]
        parts += [iterates.multipliers, iterates.gaps, iterates.estimates, case.policy_values[1].middle]
        seen.append(np.concatenate([np.ravel(each) for each in parts]))

    P, r, c, b, rho, gamma = random_model(3).to_arrays()
    r[0, :2] = c[:, 0, :2] = 0, 1
    for size, offset in (1, 0), (50, -20):
        model = CMDP.from_arrays(P, size * r + offset, size * c + offset, size * b + 10 * offset, rho, gamma)
        options = {"epsilon": 0.1 * size, "known_model": True, "parameters": {"T": 5}}
        verify.verify(model, "npg-pd", claims=[lemma(everything)], **options)
    assert seen[1] == pytest.approx(seen[0], abs=1e-7)


def test_the_empirical_case_is_in_the_true_models_scale():
    def shifted(case):
        return Finding(case.limits - case.empirical.limits, "==", 3 * case.epsilon / 8)

    model = random_model(0, size=40, offset=5)
    options = {"recipe": "thesis", "known_model": True, "claims": [lemma(shifted)]}
    assert list(verify.verify(model, "plug-in", **options).claims["verdict"]) == ["holds"]
    assert list(verify.verify(model, "npg-pd", **options).claims["verdict"]) == ["not-applicable"]


def test_mixed_scales_are_never_a_bare_violation():
    def with_a_typed_mass(case):
        return Finding(case.optimum.value, "<=", 1 / (1 - case.model.discount))

    def false_in_any_scale(case):
        return Finding(case.optimum.value, "<=", case.mass / 100)

    model = CMDP.from_arrays(np.ones((1, 2, 1)), [[590, 0]], [[0, 1]], [5], [1], 0.9)
    functions = multiplier_bound, with_a_typed_mass, false_in_any_scale
    mixed, typed, false = (judged(lemma(each, unit_scale=False), model)[0] for each in functions)
    assert [row.verdict for row in (mixed, typed, false)] == ["undecided", "violated", "violated"]
    assert ["unit_scale=True" in row.note for row in (mixed, typed, false)] == [True, True, False]
    report = verify.verify(model, "plug-in", claims=[lemma(with_a_typed_mass, unit_scale=False)])
    assert "is violated. It fails in this model's units" in " ".join(str(report).split())


def test_a_finding_of_arrays_is_that_of_its_worst_entry():
    rng = np.random.default_rng(0)
    for relation in "<=", ">=", "==":
        for _ in range(20):
            measured, bound = rng.normal(size=(3, 4)), rng.normal(size=4) + rng.choice([-3, 3])
            found = Finding(measured, relation, bound)
            every = {at: Finding(measured[at], relation, bound[at[1]]) for at in np.ndindex(3, 4)}
            assert found.index == max(every, key=lambda at: every[at].excess)
            assert found.verdict == every[found.index].verdict


def test_no_entry_hides_behind_another():
    assert Finding([1e12 + 1, 0.5], "<=", [1e12, 0]).index == (1,)  # the first is within its tolerance
    assert Finding([0, np.nan], "<=", 1).verdict == "undecided"
    assert Finding([np.nan, 2], "<=", 1).verdict == "violated"
    assert Finding(np.zeros(0), "<=", 1).verdict == "not-applicable"
    assert [Premise.comparing("", [1, each], ">", 0).met for each in (2, 0)] == [True, False]
    with pytest.raises(InputError, match="broadcast"):
        Finding([1, 2, 3], "<=", [1, 2])


def test_stored_choices_open(tmp_path):
    seen = []

    def chosen(case):
        numbers = case.any_number("Δ", 0, 1), case.any_multipliers("λ", 9).tolist()
        seen.append((*numbers, case.any_policy("π").tolist(), case.any_model("P′").transitions[1].tolist()))

    path = Path(__file__).parents[1] / "data/stored/choices.json"
    (tmp_path / "model.json").write_text(json.dumps(json.loads(path.read_bytes())["choices"]["P′"]))
    judged(lemma(chosen), cmdp_lp.load(tmp_path / "model.json"), choices=path)
    assert seen[0] == (0.25, [2], [[1, 0], [0.5, 0.5]], [[1, 0], [0.25, 0.75]])


@pytest.mark.parametrize("seed", range(4))
def test_the_performance_difference_is_not_blamed_for_rounding_at_a_discount_near_1(seed):
    rng = np.random.default_rng(seed)
    kernel = rng.dirichlet(np.ones(3), (3, 2))
    model = cmdp_lp.CMDP.from_arrays(kernel, np.full((3, 2), 0.3), None, None, [1, 0, 0], 1 - 1e-9)
    report = verify.verify(model, "npg-pd", known_model=True, parameters={"T": 1}, claims=["liu/lemma-1.2.2"])
    assert list(report.claims["verdict"]) == ["holds"]
