"""Linear models of several responses, and designs with repeated measures.

Formulas need the extra ``covara[formulaic]``.
"""

# Threads can deadlock if one enters a package by a private module, so the packages come first.
from .. import _samples, inference  # noqa: F401
from ._anova import Anova
from ._model import LinearModel, linear_model
from ._repeated import Correction, RepeatedMeasures, RepeatedTerm, repeated_measures

__all__ = [
    "Anova",
    "Correction",
    "LinearModel",
    "RepeatedMeasures",
    "RepeatedTerm",
    "linear_model",
    "repeated_measures",
]
