"""The parts from which our learners are built, and from which yours can be. docs/learners.md lists them."""

from typing import TYPE_CHECKING

from cmdp_lp.inputs.validators import count, nonnegative, positive, real, share
from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.descent.empirical import empirical_cmdp
from primal_dual.descent.output import dual_descent
from primal_dual.descent.recipes import recipe_parameters
from primal_dual.features.maps import Choice
from primal_dual.toolkit.ding_scale import DingScale
from primal_dual.toolkit.optimism import Experience, OptimisticPlanner
from primal_dual.toolkit.updates import Softmax, compiled

if TYPE_CHECKING:
    from primal_dual.toolkit.sampled_bounds import SampledBounds
else:

    def __getattr__(name):
        """SampledBounds loads Numba, which is slow, so it is imported only when it is asked for."""
        if name != "SampledBounds":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from primal_dual.toolkit.sampled_bounds import SampledBounds

        return SampledBounds


__all__ = [
    "Choice",
    "DingScale",
    "Experience",
    "Floats",
    "Ints",
    "OptimisticPlanner",
    "SampledBounds",
    "Softmax",
    "compiled",
    "count",
    "dual_descent",
    "empirical_cmdp",
    "nonnegative",
    "positive",
    "real",
    "recipe_parameters",
    "share",
]
