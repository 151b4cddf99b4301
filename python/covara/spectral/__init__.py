"""Eigenvalues and eigenvectors of covariances, and how far they can be trusted.

Eigenvalues descend. Vectors are columns, each with its largest entry positive (the first, among
near ties) unless it is aligned to a reference.
"""

# Threads can deadlock if one enters a package by a private module, so the packages come first.
from .. import _samples, inference, linalg  # noqa: F401
from ._asymptotics import Asymptotics, asymptotics
from ._cca import CCA, Variates, cca
from ._components import Components
from ._counting import Choice
from ._pca import PCA, pca
from ._perturbation import Expansion, Perturbation, SubspaceError, expansion, perturbation
from ._sample_spectrum import SampleSpectrum, Spectrum
from ._sparse_pca import SparsePCA, sparse_pca

__all__ = [
    "CCA",
    "PCA",
    "Asymptotics",
    "Choice",
    "Components",
    "Expansion",
    "Perturbation",
    "SampleSpectrum",
    "SparsePCA",
    "Spectrum",
    "SubspaceError",
    "Variates",
    "asymptotics",
    "cca",
    "expansion",
    "pca",
    "perturbation",
    "sparse_pca",
]
