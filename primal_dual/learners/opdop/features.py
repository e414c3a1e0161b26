"""The feature maps of a linear mixture CMDP."""

from primal_dual.toolkit import MixtureFeatures

__all__ = ["MixtureFeatures"]
