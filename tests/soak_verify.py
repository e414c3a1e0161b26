"""One verification on a random awkward model, for soak.py."""

import io
import json

import numpy as np
from awkward import awkward_model

import verify
from cmdp_lp import InputError, UndecidedError


def _request(model, rng):
    if model.horizon is not None:
        algorithm = "opdop"
    else:
        algorithm = str(rng.choice(["model-based"] * 6 + ["plug-in", "coin-betting", "npg-pd", "crpo"]))
    long_rollouts = model.discount > 0.99 and algorithm in ("coin-betting", "npg-pd", "crpo")
    known = bool(rng.random() < 0.4) or long_rollouts
    parameters = {"model-based": {"max_steps": int(10 ** rng.uniform(1, 4.5))}, "plug-in": {}}.get(
        algorithm, {"T": 40}
    )
    if algorithm == "coin-betting":
        parameters["dual"] = str(rng.choice(["repaired", "repaired", "printed", "practical"]))
    if algorithm in ("coin-betting", "npg-pd", "crpo", "opdop") and not known and rng.random() < 0.3:
        parameters["features"] = "tiles"
    if algorithm in ("model-based", "plug-in") and not known and rng.random() < 0.3:
        parameters["N"] = int(10 ** rng.uniform(0, 9))
    if algorithm == "model-based" and rng.random() < 0.2:
        parameters |= {"T": int(10 ** rng.uniform(0, 4)), "U": float(10 ** rng.uniform(-1, 2))}
    spread = max(float(np.ptp(model.posed.payoffs(model.posed.steps[0]), axis=0).max()), 1.0)
    return {
        "algorithm": algorithm,
        "setting": str(rng.choice(["relaxed", "strict"])),
        "recipe": str(rng.choice(["paper", "paper-statement", "thesis", "corrected"])),
        "epsilon": float(rng.choice([0.02, 0.1, 0.5]) * rng.choice([1.0, spread, spread])),
        "known_model": known,
        "parameters": parameters,
        "seed": int(rng.integers(1000)),
    }


def one_verification(rng):
    model = awkward_model(rng)
    while model.exact_discount == 1 and model.horizon is None:  # no learner takes these
        model = awkward_model(rng)
    if model.horizon is not None:
        model = model.with_problem(discount=1)  # as the online learners need
    request = _request(model, rng)
    try:
        report = verify.verify(model, **request)
        json.dumps(report.to_json(), allow_nan=False)
        report.show(io.StringIO())
    except InputError:
        return "refused"
    except UndecidedError:
        return "undecided"
    wrong = [row for row in report.rows if row.misses and not row.known_false and row.risk < 0.5]
    assert not wrong, f"{request} on {model!r}: {[row.to_json() for row in wrong]}"
    rule = {row.verdict for row in report.rows if row.id == f"{request['algorithm']}/update-rule"}
    assert report.run is None or rule == {"holds"}, f"{request} on {model!r}: its rule is {rule}"
    judged = any(row.claim.guarantee and row.verdict != "not-applicable" for row in report.rows)
    return f"guarantee: {report.outcome}" if judged else "no guarantee applies"
