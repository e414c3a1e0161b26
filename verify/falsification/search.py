"""Draw small models, climb on measured/bound, and shrink and confirm whatever passes 1."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp import InputError, UndecidedError
from cmdp_lp.progress import Listener, Progress
from primal_dual.settings import Goal
from verify.case import Case
from verify.claims.claim import Claim
from verify.claims.findings import Finding, PremiseFailedError
from verify.claims.rows import Row, combine, rows_of
from verify.falsification.specimens import Specimen, draw, first, simpler, vary
from verify.intervals import Interval

MARGIN = 1e-3  # a miss counts only if it is larger than this
_DRAWS, _PATIENCE = 12, 25
_REPEATS = 20  # enough for the binomial limit to pass a risk of 0.7, if every draw misses
_SHRINKING_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    specimen: Specimen
    score: float  # (measured − bound − MARGIN)/(|bound| + MARGIN), so that a counterexample is positive
    finding: Finding | None = None

    @property
    def miss(self) -> float:
        return self.finding.excess if self.finding else -np.inf


@dataclass(frozen=True, eq=False)
class Counterexample:
    case: Case
    row: Row
    repeats: int


class Searcher:
    def __init__(self, claim: Claim, seed: int, progress: Listener) -> None:
        self.claim, self._rng, self._progress = claim, np.random.default_rng(seed), progress
        self.tried = self.applicable = 0
        self.tightest: float | None = None  # the greatest measured/bound, among bounds that are not about 0
        self.refusal: InputError | None = None

    def search(self, seconds: float) -> Counterexample | None:
        end = time.monotonic() + seconds
        best, drawn, idle = None, 0, 0
        while (left := end - time.monotonic()) > 0:
            self._progress(Progress("searching", 1 - left / seconds, f"{self.tried:,} models"))
            climbing = best is not None and drawn >= _DRAWS and best.finding is not None
            space = self.claim.search
            fresh = draw if self.tried else first
            trial = self._try(
                vary(best.specimen, space, self._rng) if best and climbing else fresh(space, self._rng)
            )
            drawn, idle = drawn + 1, idle + climbing
            if best is None or trial.score > best.score:
                idle *= bool(best and trial.score < best.score + 0.002)
                best = trial
            if best.score > 0 and (found := self._confirmed(self._shrunk(best)) or self._confirmed(best)):
                return found
            if best.score > 0 or idle > _PATIENCE:
                best, drawn, idle = None, 0, 0
        return None

    def _case(self, specimen: Specimen, **details: Any) -> Case:
        space, goal = self.claim.search, Goal(specimen.setting, specimen.epsilon, recipe=specimen.recipe)
        parameters = {**space.fixed, **specimen.parameters}
        return Case(
            specimen.model(),
            space.algorithm,
            goal,
            known_model=space.known_model,
            parameters=parameters,
            **details,
        )

    def _try(self, specimen: Specimen) -> Trial:
        self.tried += 1
        try:
            findings = [each for each in self.claim.findings(self._case(specimen)) if not each.open_premise]
        except (PremiseFailedError, UndecidedError):
            findings = []
        except InputError as error:
            findings, self.refusal = [], error
        self.applicable += bool(findings)
        trials = [Trial(specimen, -np.inf)]
        for finding in findings:
            bound, margin = abs(Interval.of(finding.bound)).high, max(MARGIN, 1000 * finding.allowance)
            if np.isfinite(
                score := (finding.excess - margin) / (bound + margin) if np.isfinite(bound) else -np.inf
            ):
                trials.append(Trial(specimen, score, finding))
                if finding.relation == "<=" and Interval.of(finding.bound).low > MARGIN:
                    self.tightest = max(self.tightest or 0.0, Interval.of(finding.measured).low / bound)
        return max(trials, key=lambda trial: trial.score)

    def _shrunk(self, trial: Trial) -> Trial:
        """A step is taken if the miss stays clear, or no smaller than it was."""
        end, position, since_change = time.monotonic() + _SHRINKING_SECONDS, 0, 0
        options = list(simpler(trial.specimen))
        while since_change < len(options) and time.monotonic() < end:
            self._progress(Progress("shrinking a counterexample"))
            candidate = self._try(options[position % len(options)])
            if candidate.score >= min(trial.score, 0.1) and candidate.miss >= min(trial.miss, 0.05):
                trial, options, since_change = candidate, list(simpler(candidate.specimen)), 0
            else:
                position, since_change = position + 1, since_change + 1
        return trial

    def _confirmed(self, trial: Trial) -> Counterexample | None:
        """With every optimum exact and, if the claim allows a risk, over enough draws to rule chance out."""
        assert trial.finding is not None
        case, repeats = self._case(trial.specimen, exact=True), _REPEATS if trial.finding.risk else 1
        rows = combine(rows_of(self.claim, replace(case, seed=seed)) for seed in range(repeats))
        for row in rows:
            if row.verdict == "violated" and (row.part, row.model) == (trial.finding.part, trial.finding.model):
                return Counterexample(case, row, repeats)
        return None
