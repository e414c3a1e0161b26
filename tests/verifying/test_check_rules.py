"""`check --algorithm` on traces from plain loops that share no code with the product."""

import json

import numpy as np
import pytest
from models import random_model
from plain_loop import greedy, values_of

import cmdp_lp
import primal_dual
import verify
from primal_dual.simulators.scaling import UnitScale, row_masses
from verify.cli import main

MODEL = cmdp_lp.load("example:garnet,states=5,actions=3,constraints=1")


def q_values(model, policy):
    P, r, c, _, _, gamma = model.to_arrays()
    signals = np.concatenate([r[None], c])
    chain = np.einsum("sa,sat->st", policy, P)
    values = np.linalg.solve(np.identity(len(P)) - gamma * chain, (signals * policy).sum(axis=2).T)
    return signals + gamma * np.einsum("sat,tl->lsa", P, values)


def npg_pd(model, T=40, eta1=0.1, eta2=0.2, noise=0.0, slip=lambda t, step: step):
    _, r, _, b, rho, gamma = model.to_arrays()
    rng = np.random.default_rng(0)
    trace = {"policies": [np.full(r.shape, 1 / r.shape[1])], "multipliers": [np.zeros(len(b))], "estimates": []}
    for t in range(T):
        policy = trace["policies"][-1]
        prices = trace["multipliers"][-1]
        q = q_values(model, policy) + noise * rng.standard_normal(r.shape)
        weights = policy * np.exp(slip(t, eta1) / (1 - gamma) * (q[0] + np.tensordot(prices, q[1:], 1)))
        trace["estimates"].append(q)
        trace["policies"].append(weights / weights.sum(axis=1, keepdims=True))
        trace["multipliers"].append((prices - eta2 * ((q[1:] * policy).sum(axis=2) @ rho - b)).clip(0, 50))
    return {name: np.array(arrays[:T]) for name, arrays in trace.items()}


six_digits = np.vectorize(lambda number: float(f"{number:.6g}"))


def checked(model, trace, algorithm="npg-pd", estimates=None, **parameters):
    parameters = parameters or {"eta1": 0.1, "eta2": 0.2, "U": 50}
    options = {"algorithm": algorithm, "parameters": parameters, "estimates": estimates, "epsilon": 100}
    return verify.check(model, trace["policies"], multipliers=trace.get("multipliers"), **options)


@pytest.mark.parametrize("stored", [np.array, np.float32, lambda array: array.round(6), six_digits])
def test_an_honest_trace_follows_the_rule_however_it_was_stored(stored):
    verdict = checked(MODEL, {name: stored(array) for name, array in npg_pd(MODEL).items()})
    assert (verdict.follows_rule, verdict.first_departure, verdict.passed) == (True, None, True)


@pytest.mark.parametrize("at", [0, 3, 7])
def test_one_step_that_is_too_long_is_named(at):
    verdict = checked(MODEL, npg_pd(MODEL, slip=lambda t, step: step * (1.1 if t == at else 1)))
    assert (verdict.follows_rule, verdict.first_departure, verdict.passed) == (False, at + 1, False)


def test_the_command_says_what_was_expected(tmp_path, capsys):
    trace = npg_pd(MODEL)
    del trace["estimates"]
    expected = trace["multipliers"][5, 0]
    trace["multipliers"][5] += 0.25
    np.savez(tmp_path / "trace.npz", **trace)
    words = f"check example:garnet,states=5,actions=3,constraints=1 {tmp_path}/trace.npz --epsilon 100".split()
    assert main(words) == 0
    capsys.readouterr()
    assert main([*words, "--algorithm", "npg-pd", "--set", "eta1=0.1", "--set", "eta2=0.2", "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert (result["follows_rule"], result["first_departure"]) == (False, 5)
    assert f"expected {expected:.6g}, found {expected + 0.25:.6g}" in result["departure"]


def test_sampled_values_follow_the_rule_only_with_their_estimates(tmp_path):
    trace = npg_pd(MODEL, noise=0.1)
    assert checked(MODEL, trace).first_departure == 1
    assert checked(MODEL, trace, estimates=trace["estimates"]).follows_rule
    np.savez(tmp_path / "trace.npz", **trace)
    parameters = {"eta1": 0.1, "eta2": 0.2}
    assert verify.check(MODEL, tmp_path / "trace.npz", algorithm="npg-pd", parameters=parameters).follows_rule


def our_trace(model, algorithm, known_model=False, **parameters):
    run = primal_dual.learn(model, algorithm, known_model=known_model, parameters=parameters)
    iterates = run.iterates
    policies = np.array(
        [model.posed.decisions.spread(rows) for rows in (iterates.policies if iterates else run.policy).by_row]
    )
    trace = {"policies": policies, "multipliers": iterates and iterates.multipliers, "estimates": None}
    if iterates and iterates.estimates is not None:
        tables = UnitScale.of(model).model_q_values(iterates.estimates, row_masses(model))
        trace["estimates"] = np.array([model.posed.decisions.tables(each) for each in tables])
    return trace


def test_sampled_rpg_pd_is_faulted_only_for_its_multipliers():
    trace = our_trace(MODEL, "rpg-pd", T=20, m=5)
    with pytest.raises(cmdp_lp.InputError, match="action values of −log π"):
        checked(MODEL, trace, "rpg-pd", trace["estimates"], T=20)
    trace["multipliers"] = trace["multipliers"] + (np.arange(20) == 9)[:, None]
    assert checked(MODEL, trace, "rpg-pd", trace["estimates"], T=20).first_departure == 9


def test_rpg_pd_with_exact_estimates_is_judged_whole():
    trace = our_trace(MODEL, "rpg-pd", known_model=True, T=20)
    assert checked(MODEL, trace, "rpg-pd", trace["estimates"], T=20).follows_rule
    assert not checked(MODEL, our_trace(MODEL, "rpg-pd", True, T=20, tau=0), "rpg-pd", T=20).follows_rule


@pytest.mark.parametrize("algorithm", ["opt-cmdp", "conrl", "opt-dual", "opt-primal-dual", "gm-crl", "plug-in"])
def test_a_trace_is_not_faulted_for_samples_that_it_cannot_hold(algorithm):
    offline = algorithm in ("gm-crl", "plug-in")
    model = MODEL if offline else MODEL.with_problem(horizon=20, discount=1)
    parameters = {"N": 3} if offline else {"T": 3}
    if algorithm == "plug-in":
        parameters |= {"omega": 0, "shift": 0}
    with pytest.raises(cmdp_lp.InputError, match="which this trace lacks"):
        checked(model, our_trace(model, algorithm, **parameters), algorithm, **parameters)


def test_six_decimals_will_do_for_a_small_multiplier():
    P, r, c, b, rho, gamma = MODEL.to_arrays()
    model = cmdp_lp.CMDP.from_arrays(P, r, 300 * c, 300 * b, rho, gamma)
    trace = our_trace(model, "npg-pd", known_model=True, T=40, eta1=0.05)
    assert trace["multipliers"].any()
    assert checked(model, {name: array.round(6) for name, array in trace.items()}, T=40, eta1=0.05).follows_rule


def test_parameters_may_be_in_the_models_units_or_in_unit_scale():
    P, r, c, b, rho, gamma = MODEL.to_arrays()
    model = cmdp_lp.CMDP.from_arrays(P, 5 * r - 2, 3 * c, 3 * b, rho, gamma)
    assert checked(model, npg_pd(model)).follows_rule
    run = primal_dual.learn(model, "npg-pd", known_model=True, parameters={"T": 40})
    ours = verify.Case(model, "npg-pd", given_run=run).iterates
    assert checked(model, {"policies": ours.policies, "multipliers": ours.multipliers}, T=40).follows_rule
    assert not checked(model, npg_pd(model, eta2=0.25)).follows_rule


@pytest.mark.parametrize("algorithm", ["npg-pd", "crpo", "coin-betting", "opdop"])
@pytest.mark.parametrize("seed", range(3))
def test_our_traces_follow_their_own_rule_up_to_a_repeated_policy(algorithm, seed):
    model = random_model(np.random.default_rng(seed), d=seed)
    model = model.with_problem(horizon=20) if algorithm == "opdop" else model
    cap = {"opdop": {"chi": 5}, "crpo": {}}.get(algorithm, {"U": 5})
    parameters = {"T": 30, **cap, **({"eta1": 0.01} if algorithm == "npg-pd" else {})}
    run = primal_dual.learn(model, algorithm, known_model=True, parameters=parameters)
    policies = verify.Case(model, algorithm, given_run=run).iterates.policies.copy()
    trace = {"policies": policies, "multipliers": run.iterates.multipliers}
    assert checked(model, trace, algorithm, **parameters).follows_rule
    policies[1] = policies[0]
    assert checked(model, trace, algorithm, **parameters).first_departure == 1


@pytest.mark.parametrize(
    ("rounded", "sign", "follows"), [(np.round, 1, True), (np.floor, 1, False), (np.round, -1, False)]
)
def test_a_trace_of_algorithm_1(rounded, sign, follows):
    P, r, c, b, rho, gamma = MODEL.to_arrays()
    trace = {"policies": [], "multipliers": [np.zeros(1)]}
    for _ in range(60):
        prices = trace["multipliers"][-1]
        choice = greedy(P, r + sign * np.tensordot(prices, c, 1), gamma, P.sum(axis=2) > 0)
        margins = values_of(P, c, gamma, rho, choice) - b
        trace["policies"].append(np.identity(3)[choice])
        trace["multipliers"].append(rounded((prices - 0.1 * margins).clip(0, 5) / 0.01) * 0.01)
    trace["multipliers"].pop()
    verdict = checked(MODEL, trace, "model-based", U=5, eta=0.1, eps1=0.01, omega=0, shift=0)
    assert verdict.follows_rule is follows


def test_the_plug_in_rule_asks_for_the_optimum():
    assert verify.check(MODEL, cmdp_lp.solve(MODEL).policy, algorithm="plug-in").follows_rule
    assert verify.check(MODEL, np.full((5, 3), 1 / 3), algorithm="plug-in").first_departure == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "npg-pd"}, "needs multipliers"),
        ({"algorithm": "npg"}, "npg-pd"),
        ({"algorithm": "opdop"}, "horizon=H"),
        ({"algorithm": "crpo", "parameters": {"stepp": 1}}, "stepp"),
        ({"algorithm": "crpo", "parameters": {"step": -1}}, "must be positive"),
        ({"algorithm": "crpo", "estimates": np.zeros((40, 5, 3))}, r"shape \(40, 2, 5, 3\)"),
        ({"algorithm": "crpo", "estimates": np.full((40, 2, 5, 3), np.nan)}, r"estimates\[0\]"),
        ({"parameters": {"step": 1}}, "algorithm=NAME"),
    ],
)
def test_what_cannot_be_judged_is_refused(options, message):
    with pytest.raises(cmdp_lp.InputError, match=message):
        verify.check(MODEL, npg_pd(MODEL)["policies"], **options)
