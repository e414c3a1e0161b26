"""Primal-dual learners for constrained MDPs, run at their theorems' own constants.

The names in `__all__` are the public interface. The modules beneath are private and may change.
"""

from primal_dual.access import LocalAccess, OnlineAccess
from primal_dual.generative import GenerativeModel
from primal_dual.learning import learn
from primal_dual.runs import Run

__all__ = ["GenerativeModel", "LocalAccess", "OnlineAccess", "Run", "learn"]
