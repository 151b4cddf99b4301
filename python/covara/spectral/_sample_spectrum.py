"""Random eigenvalues and eigenvectors of a sample covariance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable, cached_property
from .._inputs._arguments import FloatArray
from .._inputs._random import Rng, Size, request
from ..distributions._wishart import Wishart
from ..linalg._options import settings
from ..linalg._rounding import graded_spectrum, is_graded
from ._asymptotics import semidefinite_spectrum


class Spectrum(NamedTuple):
    """Descending eigenvalues, and their unit vectors as columns."""

    values: FloatArray
    vectors: FloatArray


class SampleSpectrum(Immutable):
    """The eigenpairs of Wishart(df, cov) / df, the sample covariance of df + 1 Gaussian rows.

    Each drawn vector has the sign that brings it nearest to the same vector of `cov`. Where `cov`
    has tied eigenvalues, its own vectors are one arbitrary basis of their span.

    Parameters
    ----------
    cov : array_like, shape (..., p, p)
    df : array_like, shape (...)
        As for `covara.Wishart`.

    Attributes
    ----------
    values, vectors : ndarray
        The eigenpairs of `cov` itself.

    Examples
    --------
    >>> source = SampleSpectrum([[3, 0], [0, 1]], df=50)
    >>> values, vectors = source.rvs(10_000, rng=0)
    >>> values.mean(axis=0).round(1)
    array([3., 1.])
    """

    cov: FloatArray
    df: FloatArray
    values: FloatArray
    vectors: FloatArray
    _law: Wishart
    _factor: FloatArray
    #: Where the eigenvalues of a draw are zero, if any are.
    _null: FloatArray | None

    def __init__(self, cov: ArrayLike, df: ArrayLike) -> None:
        law = Wishart(df, cov)
        values, vectors = semidefinite_spectrum(law.scale, 0, settings("raise", law._geometry.rtol))
        dfs, rank = np.asarray(law.df)[..., None], np.asarray(law._geometry.rank)[..., None]
        null = np.arange(law.p) >= np.minimum(rank, dfs)
        self._set(
            cov=law.scale,
            df=law.df,
            values=values,
            vectors=vectors,
            _law=law,
            _factor=law._geometry.factor / np.sqrt(dfs[..., None]),
            _null=null if null.any() else None,
        )

    def rvs(
        self,
        size: Size = None,
        *,
        rng: Rng = None,
        start: int = 0,
        out: tuple[FloatArray, FloatArray] | None = None,
    ) -> Spectrum:
        """Random ``(values, vectors)``, of shapes ``size + batch + (p,)`` and ``+ (p, p)``.

        They belong to the draws of ``Wishart(df, cov).rvs`` with the same arguments. `out` is a
        pair of arrays.
        """
        if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
            raise TypeError("out must be a pair of arrays: (values, vectors)")
        outs = (None, None) if out is None else (out[0], out[1])
        law = self._law
        wanted = request(size, rng, start, (*law.batch_shape, law.p, law.p), outs[1])
        values, vectors = _core.eigen.sample(law._df, self._factor, self.vectors.mT, wanted, outs)
        if self._is_graded:
            draws = _core.wishart.sample(law._df, self._factor, False, False, wanted, None)
            values[...], vectors[...] = graded_spectrum(draws, None)
            vectors *= np.copysign(1, np.vecdot(vectors.mT, self.vectors.mT))[..., None, :]
        if self._null is not None:
            np.copyto(values, 0.0, where=self._null)
        return Spectrum(values, vectors)

    @cached_property
    def _is_graded(self) -> bool:
        """Whether the units would drown a draw's small eigenvalues in rounding."""
        geometry = self._law._geometry
        return bool(is_graded(self.values, geometry.deviations**2, geometry.rank, 1e-9).any())

    @property
    def _ends_in_arbitrary_basis(self) -> bool:
        """Whether a draw has a null space, whose arbitrary basis must not identify a run."""
        return self._null is not None

    def __repr__(self) -> str:
        return repr(self._law).replace("Wishart", type(self).__name__)
