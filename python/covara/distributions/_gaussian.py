"""The multivariate Gaussian law."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Literal, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._errors import refuse_overflow, refusing_overflow
from .._immutable import cached_property, read_only
from .._inputs._arguments import (
    EPS,
    FloatArray,
    RealArray,
    any_of,
    at_first,
    choice,
    finite_array,
    integer,
    probability,
    refuse_first,
)
from .._inputs._names import Names, names_at
from .._inputs._parameters import batch_shape, default_rtol, outer
from .._inputs._points import read_points
from .._inputs._random import Request
from .._inputs._variables import Variables
from .._samples import DataLike, Moments, NanPolicy, read
from ..linalg._options import OnError, gives_nan
from ._axes import principal_axes
from ._factorize import of_matrix
from ._gaussian_results import (
    Concentration,
    Ellipsoid,
    GaussianRegression,
    KarhunenLoeve,
    SampleMoments,
)
from ._geometry import Geometry
from ._image import Image
from ._missing import fit_incomplete, impute, is_incomplete
from ._rectangles import RectangleLaw
from ._vector import LOG_TWO_PI, VectorLaw


class Gaussian(RectangleLaw):
    """The Gaussian law N(mean, cov), singular or not, or a stack of them.

    Parameters
    ----------
    mean : array_like, shape (..., p), optional
        Zero by default.
    cov : array_like, shape (..., p, p), optional
        Positive semidefinite. The identity by default.
    precision : array_like, shape (..., p, p), optional
        The inverse of the covariance, in its place. Positive definite.
    cholesky : array_like, shape (..., p, p), optional
        A lower triangular L with L Lᵀ = cov, in its place. The law has full rank unless the
        diagonal has a zero, however ill-conditioned L is.
    names : sequence, optional
        By default those of a series or a frame given as a parameter.
    rtol : float, optional
        When the covariance counts as singular; see `covara.linalg`. By default a matrix that is
        positive definite as given has full rank, in any dtype.

    See Also
    --------
    StudentT : The same shape with heavier tails.
    Wishart : The law of the scatter of Gaussian rows.

    Examples
    --------
    >>> law = Gaussian([0, 1], [[4, 2], [2, 3]], names=["x", "y"])
    >>> given = law.condition({"x": 2})
    >>> given.mean, given.cov
    (array([2.]), array([[2.]]))
    >>> law.rvs(1000, rng=0).shape
    (1000, 2)
    """

    #: κ, the excess kurtosis of any linear combination over 3.
    kurtosis = 0.0
    _image: Image | None = None

    def __init__(
        self,
        mean: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        *,
        precision: ArrayLike | None = None,
        cholesky: ArrayLike | None = None,
        names: Iterable[Hashable] | None = None,
        rtol: float | None = None,
    ) -> None:
        if (cov is not None) + (precision is not None) + (cholesky is not None) > 1:
            raise TypeError("give cov or precision, not both, and neither with cholesky")
        if cholesky is not None:
            self._place(Geometry.read_factor(mean, cholesky, names))
        elif precision is not None:
            self._place(Geometry.read(mean, precision, ("mean", "precision"), names, rtol, False))
        else:
            self._place(Geometry.read(mean, cov, ("mean", "cov"), names, rtol))

    @classmethod
    def _waiting(cls, image: Image) -> Self:
        """A stack whose geometry is worked out when it is first needed."""
        law, batch = object.__new__(cls), image.source.batch_shape
        return law._set(_image=image, batch_shape=batch, p=image.p, names=image.names)

    @cached_property
    def _geometry(self) -> Geometry:  # type: ignore[override]
        assert self._image is not None
        return self._image.geometry()

    @classmethod
    def fit(
        cls,
        x: DataLike,
        mean: ArrayLike | None = None,
        *,
        columns: Variables | None = None,
        nan_policy: NanPolicy | Literal["em"] = "raise",
        on_error: OnError = "raise",
    ) -> Gaussian:
        """The maximum likelihood law for data or `Moments`. Its covariance has divisor n.

        If `mean` is given, it is taken as known. See `note` for data that span a subspace.
        ``nan_policy="em"`` uses every observed cell of incomplete rows (Dempster, Laird and Rubin
        1977), which is valid if cells are missing at random. Weighted `Moments` are accepted.

        With ``on_error="nan"``, a data set of a stack that has no fit gets NaN for its parameters,
        entropy, densities, distances and draws. The other methods then refuse the stack.

        Returns
        -------
        Gaussian
            With `n` and `omitted`, the rows that were used and dropped.

        Examples
        --------
        >>> Gaussian.fit([[1, 2], [3, 6], [2, 4]])
        Gaussian(p=2, rank=1): the covariance is singular, so this is the maximum likelihood...
        """
        policy = choice(nan_policy, "nan_policy", ("raise", "omit", "em"))
        omit, em, tolerant = policy == "omit", policy == "em", gives_nan(on_error)
        data = read(x, "x", "omit" if omit else "raise", columns, weighted=True, allow_nan=em)
        if em and is_incomplete(data):
            center, cov, n = fit_incomplete(data, mean, tolerant)
            rtol = default_rtol(data.p, EPS)
        else:
            moments = data.moments_or_nan() if tolerant else data.moments
            center, cov, n, rtol = moments.mean, moments.cov_mle, data.n, moments._law_rtol
            if mean is not None:
                center = read_points(mean, data.p, data.names, "mean", scalar=True).astype(float)
                with np.errstate(over="ignore"):
                    cov = cov + outer(moments.mean_minus(center))
        failed = None
        if (em or tolerant or mean is not None) and not _core.data.is_finite(cov):
            if not tolerant:
                refuse_overflow()
            failed = np.asarray(~np.isfinite(cov).all((-2, -1)))
            center = np.where(failed[..., None], 0, center)
            cov = np.where(failed[..., None, None], np.eye(data.p), cov)
        geometry, omitted = Geometry(center, cov, data.names, rtol), data.omitted + data.n - n
        law = object.__new__(cls)._place(geometry, n=n, omitted=omitted)
        return law if failed is None else PartlyFitted(law, failed)

    def impute(self, x: ArrayLike) -> FloatArray:
        """The points `x`, of shape ``(..., p)``, with each NaN replaced by its conditional mean.

        Filled values vary less than real ones, so estimate a covariance with
        ``fit(x, nan_policy="em")``, and not from them.

        Examples
        --------
        >>> Gaussian([0, 1], [[4, 2], [2, 3]]).impute([[2, np.nan], [np.nan, np.nan]])
        array([[2., 2.],
               [0., 1.]])
        """
        return impute(self._geometry, x)

    @property
    def note(self) -> str:
        """For a singular fit, the sense in which it maximises the likelihood. Otherwise empty."""
        if self.n is None or not self._geometry.singular:
            return ""
        return (
            "the covariance is singular, so this is the maximum likelihood estimate only among "
            "laws with the same support"
        )

    def __repr__(self) -> str:
        return super().__repr__() + (f": {self.note}" if self.note else "")

    @cached_property
    def mean(self) -> FloatArray:
        """The mean, of shape ``(..., p)``."""
        return self._stacked(self._geometry.center, self.p)

    @cached_property
    def cov(self) -> FloatArray:
        """The covariance, of shape ``(..., p, p)``."""
        return self._stacked(self._geometry.matrix, self.p, self.p)

    @cached_property
    def precision(self) -> FloatArray:
        """The inverse of the covariance. A singular law has none; see `covara.linalg.pinv`."""
        return self._stacked(self._geometry.precision, self.p, self.p)

    @cached_property
    def entropy(self) -> FloatArray:
        """The differential entropy on the support, in nats."""
        geometry = self._geometry
        return self._stacked((geometry.rank * (1 + LOG_TWO_PI) + geometry.logdet) / 2)

    @cached_property
    def _log_peak(self) -> FloatArray:
        return (self._geometry.rank * LOG_TWO_PI + self._geometry.logdet) / -2.0

    def _logpdf(self, points: RealArray) -> FloatArray:
        values = self._geometry.distances(points)
        values *= -0.5
        values += self._log_peak
        return values

    def _conditional(self, given: list[int], values: RealArray) -> Gaussian:
        found = self._image and self._image.given(given, values)
        return self._like(found or self._geometry.condition(given, values))

    def _transformed(self, b: RealArray, shift: RealArray | None, names: Names) -> Self:
        image = Image.of(self._geometry, b, shift, names)
        return self._waiting(image) if image else super()._transformed(b, shift, names)

    def loglik(
        self, x: DataLike, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
    ) -> FloatArray:
        """The log-likelihood of data of shape ``(..., n, p)``, or of their `Moments`."""
        if not isinstance(x, Moments):
            return super().loglik(x, columns=columns, nan_policy=nan_policy)
        moments = read(x, "x", nan_policy, columns).aligned(self.names, self.p).moments
        batch_shape(law=self.batch_shape, x=moments.batch_shape)
        rtol = moments.rtol if self._geometry.singular else moments._law_rtol
        root = of_matrix(moments.cov_mle, rtol).factor
        return moments.n * (self._logpdf(moments.mean) - self._geometry.spread_of(root) / 2)

    @refusing_overflow
    def log_mgf(self, u: ArrayLike) -> FloatArray:
        """log E exp(uᵀX) = uᵀμ + uᵀΣu / 2, for points `u` of shape ``(..., p)``."""
        points = read_points(u, self.p, self.names, "u", finite=False)
        batch_shape(law=self.batch_shape, u=points.shape[:-1])
        geometry = self._geometry
        center, squares = geometry.center, geometry.variances_along(points)
        linear = points.dot(center) if center.ndim == 1 else np.vecdot(points, center)
        return linear + squares / 2.0  # type: ignore[no-any-return]

    def _matching(self, other: Gaussian) -> Geometry:
        """The other law's geometry, with its variables in this law's order."""
        batch_shape(law=self.batch_shape, other=other.batch_shape)
        return other._geometry.in_order_of(self._geometry)

    def kl(self, other: Gaussian) -> FloatArray:
        """The Kullback-Leibler divergence KL(self ‖ other). It is infinite if supports differ."""
        if not isinstance(other, Gaussian):
            raise TypeError(f"other must be a Gaussian, not {type(other).__name__}")
        own, theirs = self._geometry, self._matching(other)
        spread = theirs.spread_of(own.factor) - own.rank + (theirs.logdet - own.logdet)
        # Rounding can make the spread negative, and then these two quarters cancel.
        divergence = spread / 4.0 + abs(spread / 4.0) + theirs.distances(own.center) / 2.0
        if own.singular or theirs.singular:
            return np.where(own.rank == theirs.rank, divergence, np.inf)[()]
        return divergence

    def __add__(self, other: Gaussian | ArrayLike) -> Gaussian:
        """The law of the sum with an independent Gaussian vector, or with a constant."""
        if isinstance(other, Gaussian):
            first, second = (self, other) if self._image or self.names else (other, self)
            if first._image and (image := first._image.plus(second._geometry)):
                return self._waiting(image)
            return self._like(self._geometry.plus(self._matching(other)))
        if isinstance(other, VectorLaw):
            return NotImplemented
        shift = read_points(other, self.p, self.names, "the shift", scalar=True)
        batch_shape(law=self.batch_shape, shift=shift.shape[:-1])
        with np.errstate(over="call", call=refuse_overflow):
            return self._like(self._geometry.moved(self._geometry.center + shift))

    __radd__ = __add__

    def moments(self, n: int) -> SampleMoments:
        """A source of the `Moments` of `n` rows, at a cost that does not grow with `n`.

        Examples
        --------
        >>> Gaussian([0, 0]).moments(10**9).rvs(5, rng=0)
        Moments(n=1000000000, p=2, batch_shape=(5,))
        """
        return SampleMoments(self._geometry, integer(n, "n", minimum=1))

    def _joint(self, target: list[int], given: list[int]) -> tuple[Geometry, list[int]]:
        """A geometry of just these variables, the targets in order, and where those given lie."""
        if shared := set(target) & set(given):
            label = min(shared) if self.names is None else self.names[min(shared)]
            raise ValueError(f"variable {label!r} is chosen twice; the sets must not overlap")
        if len(target) + len(given) == self.p and target == sorted(target):
            return self._geometry, given
        joint = self._geometry.marginal(target + given)
        return joint, list(range(len(target), joint.p))

    def regression(self, target: Variables, given: Variables | None = None) -> GaussianRegression:
        """The regression of the `target` variables on those `given`, by default all the others.

        Returns
        -------
        GaussianRegression
            With `intercept`, `coefficients`, `residual_cov` and `predict`.

        Examples
        --------
        >>> line = Gaussian([1, 1], [[4, 2], [2, 3]]).regression(1, 0)
        >>> line.intercept, line.coefficients, line.predict([3])
        (array([0.5]), array([[0.5]]), array([2.]))
        """
        targets = self._positions(target, "target")
        if given is None:
            joint, known = self._joint(targets, self._geometry.others(targets))
        else:
            joint, known = self._joint(targets, self._positions(given, "given", empty=True))
        k, (slopes, at_zero) = len(targets), joint.regress(known, np.zeros(len(known)))
        result = GaussianRegression(
            self._stacked(slopes, k, len(known)), self._stacked(at_zero.matrix, k, k)
        )
        return result._set(
            intercept=at_zero.center,
            names=at_zero.names,
            given_names=names_at(joint.names, known),
            _center_and_given=(joint.center, known),
        )

    def independent(
        self, a: Variables, b: Variables, given: Variables = ()
    ) -> bool | NDArray[np.bool_]:
        """Whether the variables `a` and `b` are independent given others, up to rounding.

        Examples
        --------
        >>> chain = Gaussian(precision=[[2, -1, 0], [-1, 2, -1], [0, -1, 2]])
        >>> chain.independent(0, 2), chain.independent(0, 2, given=1)
        (False, True)
        """
        first, second = self._positions(a, "a"), self._positions(b, "b")
        known = self._positions(given, "given", empty=True)
        if not set(first).isdisjoint(second):
            raise ValueError("a and b share a variable; the sets must not overlap")
        joint, known = self._joint(first + second, known)
        slopes, residual = joint.residual(known)
        line, rtol = (slopes, residual.matrix), max(joint.rtol, joint.input_rtol)
        flags = _core.laws.uncorrelated(joint.matrix, line, known, len(first), rtol)
        return self._stacked(flags > 0) if self.batch_shape else bool(flags)

    @cached_property
    def karhunen_loeve(self) -> KarhunenLoeve:
        """The positive eigenvalues, descending, and their eigenvectors in columns."""
        values, vectors = principal_axes(self._geometry)
        k = values.shape[-1]
        return KarhunenLoeve(self._stacked(values, k), self._stacked(vectors, self.p, k))

    def ellipsoid(self, level: float = 0.95) -> Ellipsoid:
        """The smallest region that has probability `level`.

        It takes the mean and covariance as known. For a law fitted to few rows it is too small to
        hold new rows that often: use `covara.prediction_region`.

        Returns
        -------
        Ellipsoid
            The named tuple ``(center, axes, half_axes, squared_radius)``.

        See Also
        --------
        covara.prediction_region : The region for a new row, from a sample.

        Examples
        --------
        >>> Gaussian(cov=[[1, 0], [0, 4]]).ellipsoid(0.95).half_axes.round(3)
        array([4.895, 2.448])
        """
        geometry, level = self._geometry, probability(level, "level")
        rank = geometry.dimension
        quantile = scipy.special.gammaincinv((rank + (rank == 0)) / 2, level) * (2.0 * (rank > 0))
        values, vectors = self.karhunen_loeve
        half_axes = read_only(np.sqrt(values) * (quantile**0.5)[..., None])
        return Ellipsoid(self.mean, vectors, half_axes, self._stacked(quantile))

    @np.errstate(over="ignore")
    def concentration(self, eps: ArrayLike) -> Concentration:
        """P(|d/r - 1| > eps), for the squared Mahalanobis distance d of a draw and the rank r.

        The bound is 2 exp(-r min(eps², eps) / 8).
        """
        width, half = finite_array(eps, "eps")[()], self._geometry.dimension / 2
        batch = batch_shape(law=self.batch_shape, eps=width.shape)
        refuse_first(width <= 0, "eps must be positive, not", width)
        if any_of(half == 0):
            raise ValueError("a constant has rank 0, so its distance over its rank is undefined")
        inner = np.minimum(width, 1)
        above = scipy.special.gammaincc(half, half * (1 + width))
        exact = above + scipy.special.gammainc(half, half * (1 - inner))
        bound = 2 * np.exp(-half * width * inner / 4)
        if exact.shape != batch:
            exact, bound = np.full(batch, exact), np.full(batch, bound)
        return Concentration(exact, bound)


class PartlyFitted(Gaussian):
    """A stack of fits, some of which have failed. It gives NaN for those, or refuses."""

    #: The same stack, with the standard law in place of each failure.
    _whole: Gaussian
    _failed: NDArray[np.bool_]

    # Bound to `Gaussian`, since a new fit is not of this class.
    fit = Gaussian.fit

    def __init__(self, whole: Gaussian, failed: NDArray[np.bool_]) -> None:
        shared = {name: getattr(whole, name) for name in ("n", "omitted", "p", "names")}
        self._set(**shared, batch_shape=whole.batch_shape, _whole=whole, _failed=failed)

    @cached_property
    def _geometry(self) -> Geometry:  # type: ignore[override]
        raise ValueError(
            f"the data set{at_first(self._failed)} has no fit, and this needs every law of the "
            "stack; fit only the data sets whose mean is not NaN"
        )

    def _blank(self, values: FloatArray, axes: int = 0) -> FloatArray:
        return np.where(self._failed[..., *[None] * axes], np.nan, values)[()]

    @cached_property
    def mean(self) -> FloatArray:
        return read_only(self._blank(self._whole.mean, 1))

    @cached_property
    def cov(self) -> FloatArray:
        return read_only(self._blank(self._whole.cov, 2))

    @cached_property
    def precision(self) -> FloatArray:
        return read_only(self._blank(self._whole.precision, 2))

    @cached_property
    def entropy(self) -> FloatArray:
        return read_only(self._blank(self._whole.entropy))

    def logpdf(self, x: ArrayLike) -> FloatArray:
        return self._blank(self._whole.logpdf(x))

    def squared_mahalanobis(self, x: ArrayLike) -> FloatArray:
        return self._blank(self._whole.squared_mahalanobis(x))

    def loglik(
        self, x: DataLike, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
    ) -> FloatArray:
        return self._blank(self._whole.loglik(x, columns=columns, nan_policy=nan_policy))

    def _draw(self, wanted: Request, rows: int | None, out: FloatArray | None) -> FloatArray:
        draws = self._whole._draw(wanted, rows, out)
        draws[...] = self._blank(draws, 1 if rows is None else 2)
        return draws

    @property
    def note(self) -> str:
        return self._whole.note

    def __repr__(self) -> str:
        return f"{self._whole!r}, with NaN for {np.count_nonzero(self._failed)} without a fit"
