"""Data or a population, as the models of this package take it."""

from __future__ import annotations

from .._inputs._arguments import FloatArray
from .._inputs._variables import Variables
from .._samples import Data, Moments, NanPolicy, read
from ..distributions._gaussian import Gaussian

# A population is treated as a sample so large that no formula depends on its size.
_POPULATION_SIZE = 2**1000


def read_or_population(x: object, nan_policy: NanPolicy, columns: Variables | None = None) -> Data:
    """Data as `read` gives it, or a `Gaussian` as the moments of an infinite sample."""
    if isinstance(x, Gaussian):
        x = Moments._of(_POPULATION_SIZE, x.mean, x.cov, x.names)._set(rtol=x._geometry.rtol)
    return read(x, "x", nan_policy, columns)


def sample_size(data: Data) -> int | None:
    """The number of rows, or None for a population."""
    return None if data.n == _POPULATION_SIZE else data.n


def require_sample(n: int | None, purpose: str) -> int:
    """`n`, unless it is that of a population."""
    if n is None:
        raise ValueError(
            f"{purpose} needs a sample, but this result is that of a Gaussian law; to plan for "
            "n rows, pass Moments(n, law.mean, law.cov)"
        )
    return n


def require_observations(rows: FloatArray | None, purpose: str) -> FloatArray:
    """`rows`, unless the sample came as `Moments`."""
    if rows is None:
        raise ValueError(f"{purpose} needs the rows themselves, but pca() was given Moments")
    return rows
