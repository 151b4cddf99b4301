"""Covariance estimates that stay well conditioned when there are few rows for the variables."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg
from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, choice
from .._inputs._names import Named, first_column
from .._inputs._parameters import describe, symmetric_copy
from .._inputs._variables import Variables
from ..linalg._options import OnError, gives_nan
from ._data import Data, read
from ._moments import Moments
from ._rounding import least_rtol
from ._rows import NanPolicy

#: Variances further apart than this push true eigenvalues below the rounding of the largest.
_WIDEST_UNITS = 1e10


class Shrinkage(Named):
    """A shrunk covariance, or a stack of them, from `shrink`.

    Attributes
    ----------
    cov : ndarray, shape (..., p, p)
    shrinkage : float, ndarray or None
        The weight of the target, from 0 to 1. None for ``method="nonlinear"``.
    mean : ndarray or None, shape (..., p)
        The sample mean, if it is known.
    method : str
    n, p, omitted : int
    names : tuple or None
    batch_shape : tuple of int
    """

    cov: FloatArray
    shrinkage: FloatArray | None
    mean: FloatArray | None
    method: str
    n: int
    p: int
    omitted: int
    batch_shape: tuple[int, ...]
    _on_error: OnError

    @cached_property
    def precision(self) -> FloatArray:
        """The inverse of `cov`."""
        return read_only(linalg.precision(self.cov, on_error=self._on_error))

    def _table(self) -> FloatArray:
        return self.cov

    def __repr__(self) -> str:
        single = self.shrinkage is not None and not self.batch_shape
        share = f", shrinkage={self.shrinkage:.4g}" if single else ""
        shape = describe(self.p, self.names, self.batch_shape)
        return f"Shrinkage({self.method!r}, n={self.n}, {shape}{share})"


def shrink(
    x: ArrayLike | Moments | Data,
    method: Literal["nonlinear", "ledoit-wolf", "oas"] = "nonlinear",
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> Shrinkage:
    """A covariance that is closer to the truth than the sample's, also with more columns than rows.

    Every method keeps the eigenvectors of the sample covariance S and draws its eigenvalues
    together. So the result depends on the units: standardise variables that are not comparable.

    Parameters
    ----------
    x : array_like, shape (..., n, p), a frame, or Moments
        "ledoit-wolf" needs the rows.
    method : {"nonlinear", "ledoit-wolf", "oas"}
        "nonlinear" corrects each eigenvalue by itself, by the quadratic-inverse shrinkage of Ledoit
        and Wolf (2022), and keeps the trace of S with divisor n - 1. If p is close to n it pools
        the least eigenvalues, which that formula leaves too small. The others give
        (1 - s) S + s (tr S / p) I with divisor n, and equal scikit-learn's. They take s from Ledoit
        and Wolf (2004), or for Gaussian rows from Chen, Wiesel, Eldar and Hero (2010).
    on_error : {"raise", "nan"}
        With "nan", a sample of a stack that is not finite gives NaN.

    Returns
    -------
    Shrinkage
        With `cov`, `precision` and `shrinkage`.

    See Also
    --------
    covara.graphical.lasso : A sparse precision matrix.

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((30, 90))
    >>> values = np.linalg.eigvalsh(shrink(x).cov)
    >>> bool(0.5 < values.min() < values.max() < 2)
    True
    """
    rule = choice(method, "method", ("nonlinear", "ledoit-wolf", "oas"))
    data, failed = read(x, "x", nan_policy, columns), None
    if data.n < 2:
        raise ValueError("x has 1 row, but a covariance needs at least 2")
    if gives_nan(on_error):
        data = data.tolerating(failed := data.not_finite())
    cov, share = (_nonlinear(data), None) if rule == "nonlinear" else _linear(data, rule)
    mean = data.moments._mean
    if failed is not None and failed.any():
        for array in (cov, share, mean := data.moments.mean.copy()):
            if array is not None:
                array[failed] = np.nan
    result = Shrinkage()._set(cov=cov, shrinkage=None if share is None else share[()], mean=mean)
    result._set(n=data.n, p=data.p, names=data.names, omitted=data.omitted)
    return result._set(method=rule, batch_shape=data.batch_shape, _on_error=data.on_error)


def _linear(data: Data, rule: str) -> list[FloatArray]:
    moments = data.moments
    rows = [data.rows, *moments._sums(False)[1:3]] if rule == "ledoit-wolf" else None
    return _core.estimation.shrink_linearly(data.n, moments.cov, rows)


def _nonlinear(data: Data) -> FloatArray:
    sample, p, df = data.moments.cov, data.p, data.n - 1
    if data.has_rows and p > 2 * data.n:
        # The rows span so few dimensions that the eigenproblem is solved within them.
        basis, triangle = np.linalg.qr(data.centered().mT / np.sqrt(df))
        values, vectors = linalg.eigh(symmetric_copy(triangle @ triangle.mT))
        vectors = basis @ vectors
    else:
        values, vectors = linalg.eigh(sample)
    values, vectors = values[..., -df:], vectors[..., -df:]
    shrunk, rest = _core.estimation.shrink_eigenvalues(values, p, df, least_rtol(p))
    if p <= df:
        # As a change to S, it leaves alone a variable whose units are too small to be resolved.
        cov = (vectors * (shrunk - values)[..., None, :]) @ vectors.mT
        cov += sample
        constant = sample.diagonal(0, -2, -1) == 0
        cov[constant] = cov.mT[constant] = 0
    else:
        _refuse_unresolved(data, values)
        cov = (vectors * (shrunk - rest)[..., None, :]) @ vectors.mT
        np.einsum("...ii->...i", cov)[...] += rest
    return symmetric_copy(cov)


def _refuse_unresolved(data: Data, values: FloatArray) -> None:
    """Refuses a sample whose lack of rank may come from its units alone."""
    variances = data.moments.cov.diagonal(0, -2, -1)
    largest = variances.max(-1, keepdims=True)
    lacking = values[..., :1] <= least_rtol(data.p) * values[..., -1:]
    drowned = lacking & (variances > 0) & (variances < largest / _WIDEST_UNITS)
    if drowned.any():
        column = first_column(drowned, data.names, data.argument)
        raise ValueError(
            f"the variance of {column} is too small beside the others for nonlinear shrinkage "
            "with so few rows; standardise the variables"
        )
