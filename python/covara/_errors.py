"""The exceptions that covara adds to Python's."""

from typing import NoReturn

import numpy as np
from numpy.linalg import LinAlgError


class NotPositiveDefiniteError(LinAlgError):
    """A matrix is indefinite, or singular where it must not be.

    Attributes
    ----------
    index : tuple of int
        The matrix's place in its stack, so that ``cov[error.index]`` is the matrix. It is empty
        for a matrix that stands alone.
    """

    def __init__(self, message: str, index: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.index = index


class NoCompletionError(LinAlgError):
    """A partial covariance has no positive definite completion.

    Attributes
    ----------
    certificate : matrix
        The proof: a nonzero semidefinite K, zero at the unknown entries, with
        tr(K · partial) ≤ 0.
    index : tuple of int
        The matrix's place in its stack.
    """

    def __init__(
        self, message: str, certificate: object = None, index: tuple[int, ...] = ()
    ) -> None:
        super().__init__(message)
        self.certificate = certificate
        self.index = index


class ConvergenceError(RuntimeError):
    """An iteration stopped short of its tolerance."""


def refuse_overflow(*_: object) -> NoReturn:
    """Raises the error that a result has overflowed."""
    raise ValueError("the result is beyond the range of float64; rescale the variables")


#: A decorator that makes an overflow in NumPy the error that it is in the core.
refusing_overflow = np.errstate(over="call", call=refuse_overflow)
