"""The true values of what a run returned, in the model's units: the objective's, and then each constraint's."""

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.evaluation import certified_values, in_model_units
from cmdp_lp.forms.evaluator import policy_means
from cmdp_lp.model.policy_arrays import as_mixture
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import Interval, between, ends
from primal_dual import Run
from primal_dual.simulators.scaling import UnitScale


def values_of_policy(model: CMDP, run: Run) -> list[Interval]:
    mixture = as_mixture(model, run.policy)
    values = certified_values(model, mixture, _estimated_values(model, run))
    return in_model_units(model, values.totals, values.errors, mixture).intervals


def _estimated_values(model: CMDP, run: Run) -> Floats | None:
    """(K, S, 1 + d), signed: what a learner with a known model found of the policies that it returned.

    They spare the certificate its solves, and it takes nothing in them on trust.
    """
    if not run.settings.known_model or model.horizon or run.iterates is None or run.iterates.estimates is None:
        return None
    estimates = run.iterates.estimates[slice(None) if run.recording.chosen is None else run.recording.chosen]
    if estimates.shape[:2] != run.policy.by_row.shape:
        return None
    scale = UnitScale.of(model)
    return scale.model_values(policy_means(model.posed.form.original, run.policy.by_row, estimates)) * scale.signs


def values_of_enclosure(model: CMDP, run: Run) -> list[Interval]:
    """Of a mixture that was not counted out: its empirical values, widened for the samples and the noise."""
    assert run.empirical is not None and run.empirical_model is not None
    payoffs, perturbed = (
        each.posed.payoffs(each.posed.steps[0]) * each.posed.signs for each in (model, run.empirical_model)
    )
    noise = perturbed - payoffs
    h = model.posed.form.problem.duration
    error = sampling_error(model, run.empirical_model, payoffs) + 64 * EPS * h**2 * np.abs(perturbed).max(axis=0)
    low, high = ends(run.empirical)
    return between(low - error - h * noise.max(axis=0), high + error - h * noise.min(axis=0))


def sampling_error(model: CMDP, empirical: CMDP, payoffs: Floats) -> Floats:
    """The simulation lemma: for any policy and each column of `payoffs`, |V − V̂| ≤ γ·max‖P − P̂‖₁·span·h²/2."""
    distance = float(abs(model.posed.steps[0].kernel - empirical.posed.steps[0].kernel).sum(axis=1).max())
    bound: Floats = model.discount * distance * np.ptp(payoffs, axis=0) * model.posed.form.problem.duration**2 / 2
    return bound
