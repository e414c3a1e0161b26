"""Constrained Markov decision processes, and their certified optima.

The names in `__all__` are the public interface. The modules beneath are private and may change.
"""

from cmdp_lp.errors import InputError, UndecidedError
from cmdp_lp.evaluation import evaluate
from cmdp_lp.formats.policies import load_policy
from cmdp_lp.lagrangian import Dual, dual
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.model.values import Evaluation
from cmdp_lp.progress import Progress
from cmdp_lp.results import Certificate, Infeasible, Optimum, Slater
from cmdp_lp.solvers.deterministic.answers import DeterministicOptimum, NoDeterministicPolicy
from cmdp_lp.solvers.ladder import slater, solve
from cmdp_lp.sources import load, save

__all__ = [
    "CMDP",
    "Certificate",
    "DeterministicOptimum",
    "Dual",
    "Evaluation",
    "Infeasible",
    "InputError",
    "Mixture",
    "NoDeterministicPolicy",
    "Optimum",
    "Policy",
    "Progress",
    "Slater",
    "UndecidedError",
    "dual",
    "evaluate",
    "load",
    "load_policy",
    "save",
    "slater",
    "solve",
]
