"""Eigenvalues and eigenvectors of covariances, and how far they can be trusted.

Eigenvalues descend. Vectors are columns, each with its largest entry positive (the first, among
near ties) unless it is aligned to a reference.
"""

from ._asymptotics import Asymptotics, asymptotics
from ._perturbation import Expansion, Perturbation, SubspaceError, expansion, perturbation
from ._sample_spectrum import SampleSpectrum, Spectrum

__all__ = [
    "Asymptotics",
    "Expansion",
    "Perturbation",
    "SampleSpectrum",
    "Spectrum",
    "SubspaceError",
    "asymptotics",
    "expansion",
    "perturbation",
]
