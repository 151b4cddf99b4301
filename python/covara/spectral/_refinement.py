"""Eigenpairs that are too small for the covariance matrix to resolve.

An eigensolver is accurate relative to the largest eigenvalue. The data is therefore projected on
the directions that fall far below it, and the covariance of those scores is decomposed in turn.
Vectors are rows here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core, linalg
from .._arguments import FloatArray

EPS = 2.0**-52
# Each round reaches at least five decades further down, and usually sixteen.
_MOST_ROUNDS = 12


class Operator(NamedTuple):
    """A covariance C, as far as the refinement needs it."""

    #: For directions B: B C and B C Bᵀ.
    project: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    #: The variance that rounding alone may give each coordinate.
    noise: FloatArray
    #: Eigenvalues below this share of the largest are not taken as found.
    resolution: float


def descending(matrices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenvalues, descending, and the eigenvectors as columns."""
    values, vectors = _core.eigen.simple_spectrum(matrices, 0, (False, None))
    return values, vectors


def refine(
    operator: Operator, values: FloatArray, vectors: FloatArray, k: int
) -> tuple[FloatArray, FloatArray]:
    """The first `k` eigenpairs from a rough set of them all. Rounding noise becomes zero."""
    resolved = values > operator.resolution * values[0]
    values, known, open_ = values[resolved], vectors[resolved], vectors[~resolved]
    null = []
    for _ in range(_MOST_ROUNDS):
        if len(known) >= k or not len(open_):
            break
        image, cov = operator.project(open_)
        size = np.abs(np.diagonal(cov)).max()
        # What the open directions still hold of the known ones is regressed out.
        cross = image @ known.T
        shares = cross / values
        cov = cov - shares @ cross.T
        found, mixing = descending((cov + cov.T) / 2)
        known, open_ = known + shares.T @ open_, mixing.T @ (open_ - shares @ known)

        noise = found + 4 * len(found) * EPS * size <= np.square(open_) @ operator.noise
        resolved = (found > operator.resolution * size) & ~noise
        null.append(open_[noise])
        values, known = np.append(values, found[resolved]), np.vstack([known, open_[resolved]])
        open_ = open_[~(resolved | noise)]
    vectors = np.vstack([known, open_, *null])
    values = np.pad(values, (0, len(vectors) - len(values)))
    order = np.argsort(-values, kind="stable")[:k]
    return values[order], vectors[order]


def straighten(vectors: FloatArray, first: int) -> None:
    """Makes the rows from `first` on orthonormal, also to those before, with the usual signs."""
    head, tail = vectors[:first], vectors[first:]
    while len(tail):
        tail -= tail @ head.T @ head
        overlaps = tail @ tail.T
        tail[...] = np.linalg.inv(linalg.cholesky(overlaps)) @ tail
        if np.abs(overlaps - np.eye(len(tail))).sum(axis=0).max() < 0.5:
            break
    vectors *= _core.components.leading_signs(vectors)[:, None]
    vectors += 0.0
