"""Proofs held to the exact optimum: as they are written, and after each field of the two files is changed."""

import copy
import json
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
from awkward import as_if_large, awkward_model
from brute_force import KINDS, model_of, question

import cmdp_lp
from cmdp_lp.errors import UnboundedError
from cmdp_lp.formats.documents import parse_document
from cmdp_lp.formats.native import from_document
from cmdp_lp.proofs import check_proof as checker
from cmdp_lp.proofs.writer import proof_of
from cmdp_lp.solvers.exact.planner import mixture_totals

ALL_KINDS = ("awkward", *KINDS)
GONE = object()


def random_model(kind, rng, most_states=8):
    if kind == "awkward":
        return awkward_model(rng, most_states)
    asked = question(kind, rng)
    asked.limits = [0] * (len(asked.goals) - 1)
    model = model_of(asked)
    try:
        typical = cmdp_lp.evaluate(model, np.full(model.posed.decisions.shape, 0.5)).constraint_values
    except UnboundedError:
        return model
    eighths = np.rint(8 * np.where(np.isfinite(typical), typical, 0)) + rng.integers(-1, 2, len(typical))
    return model.with_limits([Fraction(int(each), 8) for each in eighths])


def loaded(text):
    return from_document(parse_document(text)).pose()


def derived(model_text, proof_text):
    """The tightest claims that the checker would accept, or None if it accepts none."""
    try:
        model = checker.Model(checker.parse(model_text.encode()))
        return checker.derived(checker.Process(model, model.graph), checker.parse(proof_text.encode()))
    except (ValueError, TypeError):
        return None


def assert_true_of(found, truth):
    assert ("optimum" in found) == (truth.status == "optimal")
    if "optimum" in found:
        assert min(found["optimum"]) <= truth.exact.value <= max(found["optimum"])
    if "slater" in found:
        assert min(found["slater"]) <= truth.slater.exact <= max(found["slater"])


def one_proof(kind, rng, large=False):
    """Only a model that is taken as `large`, and so gets no exact arithmetic, may be left without a proof."""
    model = random_model(kind, rng)
    try:
        truth = cmdp_lp.solve(model, exact=True)
    except UnboundedError:
        return "no finite answer"
    given = (truth.slater.policy or truth.policy).as_mixture()
    with as_if_large() if large else nullcontext():
        try:
            proof = proof_of(cmdp_lp.solve(model), given)
        except cmdp_lp.UndecidedError:
            if large:
                return "no proof"
            raise
    found = derived(proof.files["model.json"], proof.files["proof.json"])
    assert_true_of(found, truth)
    assert_true_of(found, cmdp_lp.solve(loaded(proof.files["model.json"]), exact=True))
    value, *limited = mixture_totals(model, given)
    hair = Fraction(1, 10**14)  # the proof's copy of a policy is normalised in floating point
    if limited:
        violation = max(limit.sign * limit.exact_limit - each for limit, each in zip(model.constraints, limited))
        slack = hair * max(map(abs, limited))
        assert min(found["violation"]) - slack <= violation <= max(found["violation"]) + slack
    if proof.status == "infeasible":
        return proof.status
    gap = model.objective.sign * truth.exact.value - value
    assert min(found["gap"]) - hair * abs(value) <= gap <= max(found["gap"]) + hair * abs(value)
    assert proof.lower <= truth.exact.value <= proof.upper
    is_close = proof.upper - proof.lower <= abs(proof.upper) / 10**8 + Fraction(1, 10**15)
    assert is_close or large
    return "optimal" if is_close else "wide"


def changed(document, names):
    """The document's text with each field in turn removed, repeated, or given other values."""
    for path, old in _fields(document, ()):
        for new in _other_values(old, names):
            result = copy.deepcopy(document)
            *above, key = path
            parent = result
            for step in above:
                parent = parent[step]
            if new is GONE:
                del parent[key]
            else:
                parent[key] = new
            yield json.dumps(result)


def _fields(value, path):
    if path:
        yield path, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields(each, (*path, key))


def _other_values(old, names):
    if isinstance(old, list):
        return [GONE, old + old[-1:], old[::-1]]
    if isinstance(old, dict):
        flips = {"maximize": "minimize", "minimize": "maximize", "at_least": "at_most", "at_most": "at_least"}
        return [GONE, {flips.get(key, key): each for key, each in old.items()}]
    try:
        number = Fraction(str(old))
    except ValueError:
        return [GONE, None, *names]
    others = {number + 1, number - 1, -number, number * Fraction(999, 1000)} - {number}
    return [GONE, float("nan"), *(int(each) if each.denominator == 1 else str(each) for each in sorted(others))]


def attack(model):
    """Returns how many changes were tried, and for how many the checker derived some bounds, all of them true."""
    files = proof_of(cmdp_lp.solve(model)).files
    model_text, proof_text = files["model.json"], files["proof.json"]
    document = json.loads(model_text)
    names = [*document["state_order"][:2], *document["action_order"][:1]]
    criteria = [{"horizon": 2}, {"average": True}, {"until": str(names[0])}, {"discount": 1}, {"discount": 0.5}]
    models = [*changed(document, names), *(json.dumps(document | each) for each in criteria)]
    proofs = list(changed(json.loads(proof_text), names))
    truth = cmdp_lp.solve(model, exact=True)
    accepted = 0
    for text in proofs:
        if found := derived(model_text, text):
            assert_true_of(found, truth)
            accepted += 1
    for text in models:
        if found := derived(text, proof_text):
            other = loaded(text)  # what the checker accepts must be a valid model
            try:
                assert_true_of(found, cmdp_lp.solve(other, exact=True))
            except UnboundedError:  # a loop that gains, for which the solver has no answer to compare
                continue
            accepted += 1
    return len(models) + len(proofs), accepted


def one_attack(rng):
    try:
        attack(random_model(str(rng.choice(ALL_KINDS)), rng, most_states=3))
    except UnboundedError:
        return "no finite answer"
    return "withstood"
