"""Primal-dual learners for constrained MDPs: ours, at their theorems' own constants, and anybody's.

The names in `__all__` are the public interface, with those of `toolkit`. The other modules are private.
"""

from primal_dual import toolkit
from primal_dual.engine.interface import Iterate, learner
from primal_dual.engine.run import Run
from primal_dual.learning import learn
from primal_dual.simulators.access import LocalAccess, OnlineAccess
from primal_dual.simulators.generative import GenerativeModel, Transition
from primal_dual.simulators.record import Episode
from primal_dual.simulators.simulator import Simulator
from primal_dual.simulators.task import LearnerError, Task

__all__ = [
    "Episode",
    "GenerativeModel",
    "Iterate",
    "LearnerError",
    "LocalAccess",
    "OnlineAccess",
    "Run",
    "Simulator",
    "Task",
    "Transition",
    "learn",
    "learner",
    "toolkit",
]
