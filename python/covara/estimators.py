"""Estimators for scikit-learn's pipelines and searches. Each wraps one function of covara."""

from __future__ import annotations

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "covara.estimators needs scikit-learn 1.6 or later: pip install 'covara[estimators]'"
    ) from error

from . import graphical, linalg, spectral
from ._errors import refuse_overflow
from ._graphs._graph import checked_graph
from ._inputs._arguments import EPS, FloatArray, RealArray, choice, integer
from ._inputs._frames import as_frame, require_same_rows
from ._inputs._names import Names, order_by_name
from ._inputs._random import Rng
from ._samples import Data, read, shrink
from ._samples._table import Table
from .distributions._gaussian import Gaussian
from .spectral._projection import mapped

__all__ = ["CCA", "PCA", "CovarianceSelection", "GraphicalLasso", "ShrunkCovariance"]

# Single precision stays as it is, since rank is judged at the precision of the input.
_DTYPES = [np.float64, np.float32]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _columns: Names

    def _training(self, X: ArrayLike) -> Data:
        """The training rows, with their names so that covara's messages can use them."""
        values = validate_data(self, X, dtype=_DTYPES, ensure_min_samples=2)
        rows, frame = read(values, "X")._rows(), as_frame(X, "X")
        self._columns = None if frame is None else frame.names
        if frame is not None:
            try:
                Table(X, "X")._refuse_row_numbers(values)
            except ValueError as error:
                error.add_note("An estimator has no columns=. To keep that one, make it floats.")
                raise
            # Converting a mixed frame hides that some columns came in single precision.
            rows = rows._replace(epsilon=max(frame.epsilon(), rows.epsilon))
        names = getattr(self, "feature_names_in_", None)
        return Data(rows._replace(names=None if names is None else tuple(names)), "X")

    def _points(self, X: ArrayLike) -> RealArray:
        check_is_fitted(self)
        # scikit-learn compares the columns' labels only if they are strings.
        return _in_order(validate_data(self, X, dtype=_DTYPES, reset=False), X, self._columns)


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    n_components_: int

    @property
    def _n_features_out(self) -> int:
        return self.n_components_


class PCA(_Transformer):
    """Principal components, by `covara.spectral.pca`.

    Parameters
    ----------
    n_components : int, float or str, optional
        A number of components; a share of the variance below 1; or a method of
        `covara.spectral.PCA.choose_k`, of whose choice at least one is kept. By default all.
    standardize : bool
    random_state : int, Generator or RandomState, optional
        For "cv" and "parallel".

    Attributes
    ----------
    components_ : ndarray, shape (n_components_, p)
    explained_variance_, explained_variance_ratio_ : ndarray, shape (n_components_,)
    mean_ : ndarray, shape (p,)
    scale_ : ndarray or None
    noise_variance_ : float
        The mean of the eigenvalues that were left out.
    n_components_ : int

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((500, 6)) * [5, 3, 1, 1, 1, 1]
    >>> PCA("bic").fit_transform(x).shape
    (500, 2)
    """

    #: The relative rounding error of the training rows.
    _epsilon: float = EPS

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        standardize: bool = False,
        random_state: Rng | np.random.RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components of the rows `X`. `y` is ignored."""
        return self._fit(self._training(X))

    def fit_transform(self, X: ArrayLike, y: object = None) -> FloatArray:
        """Find the components of the rows `X`, and give their scores. `y` is ignored."""
        data = self._training(X)
        return self._fit(data)._scores(data.unchecked_rows)

    def _fit(self, data: Data) -> Self:
        wanted = self.n_components
        if isinstance(wanted, float | np.floating) and wanted == 1:
            raise ValueError("n_components=1.0 is ambiguous; pass 1 for one, or None for all")
        if isinstance(wanted, str) or (isinstance(wanted, float | np.floating) and 0 < wanted < 1):
            result = spectral.pca(data, standardize=self.standardize)
            method, share = (wanted, None) if isinstance(wanted, str) else ("variance", wanted)
            chosen = result.choose_k(method, threshold=share, rng=_rng(self.random_state))
            k = max(int(chosen.k), 1)
        else:
            count = None if wanted is None else integer(wanted, "n_components", minimum=1)
            result = spectral.pca(data, count, standardize=self.standardize)
            k = result.k
        self.n_components_ = k
        self._epsilon = data.epsilon
        self.components_ = result.vectors.T[:k].copy()
        self.explained_variance_ = result.values[:k].copy()
        self.explained_variance_ratio_ = result.explained[:k].copy()
        self.mean_ = result.mean.copy()
        self.scale_ = None if result.scale is None else result.scale.copy()
        self.noise_variance_ = float(result._noise_variance(k))
        return self

    def _scores(self, points: RealArray) -> FloatArray:
        weights = self.components_ if self.scale_ is None else self.components_ / self.scale_
        return mapped(points, weights.T, (self.mean_, None, None))[0]

    def transform(self, X: ArrayLike) -> FloatArray:
        """The scores of the rows `X`."""
        return self._scores(self._points(X))

    def inverse_transform(self, X: ArrayLike) -> FloatArray:
        """The rows in the components' span that have the scores `X`."""
        check_is_fitted(self)
        scores = check_array(X, dtype=_DTYPES)
        if scores is not X:
            scores = _in_order(scores, X, tuple(self.get_feature_names_out()))
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"X must have {self.n_components_} columns, not {scores.shape[1]}")
        weights = self.components_ if self.scale_ is None else self.components_ * self.scale_
        return mapped(scores, weights, (None, None, self.mean_))[0]

    @np.errstate(over="ignore")
    def score_samples(self, X: ArrayLike) -> FloatArray:
        """Each row's log density under the spiked model.

        If the training rows lie in a subspace, this is the density within it, as for a singular
        `covara.Gaussian`, and is -inf for a row outside it.
        """
        points, varying = self._points(X), self.explained_variance_ > 0
        scale = np.ones(self.n_features_in_) if self.scale_ is None else self.scale_
        components, variances = self.components_[varying], self.explained_variance_[varying]
        deviations, left = (points - self.mean_) / scale, len(scale) - len(components)
        scores = deviations @ components.T
        deviance: FloatArray = scores**2 @ (1 / variances) + np.log(2 * np.pi * variances).sum()
        log_volume = np.log(scale).sum()
        if left:
            deviations -= scores @ components
            outside = np.einsum("ij,ij->i", deviations, deviations)
            if self.noise_variance_:
                deviance += outside / self.noise_variance_
                deviance += left * np.log(2 * np.pi * self.noise_variance_)
            else:
                # A row may miss the subspace by its own rounding, and by that of the components.
                epsilon = max(self._epsilon, float(np.finfo(points.dtype).eps))
                rounding = 8 * epsilon * np.linalg.norm(points / scale, axis=1)
                rounding += max(8 * epsilon, 1e-8) * np.sqrt(np.sum(scores**2, 1) + variances[0])
                deviance[outside > rounding**2] = np.inf
                triangle = np.linalg.qr((components * scale).T, mode="r")
                log_volume = np.log(np.abs(np.diagonal(triangle))).sum()
        return -deviance / 2 - float(log_volume)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`, by which a search can choose `n_components`."""
        return float(self.score_samples(X).mean())


class CCA(_Transformer):
    """Canonical correlations between features and targets, by `covara.spectral.cca`.

    Parameters
    ----------
    n_components : int, optional
        By default all: the smaller of the two sides' ranks.

    Attributes
    ----------
    correlations_ : ndarray, shape (n_components_,)
    x_weights_, y_weights_ : ndarray, shapes (p, n_components_) and (q, n_components_)
    n_components_ : int
    result_ : covara.spectral.CCA
        With the tests and the standard errors.

    Examples
    --------
    >>> z = np.random.default_rng(0).standard_normal((100, 5))
    >>> CCA(1).fit(z[:, :3], z[:, 3:] + z[:, :2]).transform(z[:, :3]).shape
    (100, 1)
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the pairs of variates of `X` and `y`."""
        self.result_ = result = spectral.cca(self._training(X), _targets(y, X))
        self._flat_targets = np.asarray(y).ndim == 1
        wanted = result.k if self.n_components is None else self.n_components
        self.n_components_ = k = integer(wanted, "n_components", minimum=1, maximum=result.k)
        self.correlations_ = result.correlations[:k].copy()
        self.x_weights_ = result.x_weights[:, :k].copy()
        self.y_weights_ = result.y_weights[:, :k].copy()
        return self

    def transform(self, X: ArrayLike, y: object = None) -> FloatArray:
        """The variates of `X`. `y` is ignored, so that this can be any step of a pipeline."""
        points = self._points(X)
        return self._kept(self.result_.scores(points).x)

    def _kept(self, variates: FloatArray | None) -> FloatArray:
        return np.asarray(variates)[:, : self.n_components_]

    def transform_y(self, y: ArrayLike) -> FloatArray:
        """The variates of `y`."""
        check_is_fitted(self)
        return self._kept(self.result_.scores(y=_targets(y)).y)

    def predict(self, X: ArrayLike) -> FloatArray:
        """The regression of `y` on the kept variates of `X`. With all, it is least squares."""
        points, moments, p = self._points(X), self.result_._moments, self.result_.p
        slopes = self.x_weights_ @ (self.x_weights_.T @ moments.cov[:p, p:])
        fitted, finite = mapped(points, slopes, (moments.mean[:p], None, moments.mean[p:]))
        if not finite:
            refuse_overflow()
        return fitted[:, 0] if self._flat_targets else fitted

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean correlation of the pairs of variates on these rows."""
        points = self._points(X)
        sides = map(self._kept, self.result_.scores(points, _targets(y, X)))
        first, second = (side - side.mean(axis=0) for side in sides)
        lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
        return float(np.mean(np.sum(first * second, axis=0) / np.where(lengths > 0, lengths, 1)))


class _CovarianceEstimator(_Estimator):
    model_: Gaussian | graphical.GraphModel

    def mahalanobis(self, X: ArrayLike) -> FloatArray:
        """Each row's squared Mahalanobis distance."""
        points = self._points(X)
        return self.model_.squared_mahalanobis(points)

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """Each row's log density."""
        points = self._points(X)
        return self.model_.logpdf(points)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density of the rows. `y` is ignored."""
        return float(self.score_samples(X).mean())


class ShrunkCovariance(_CovarianceEstimator):
    """A well conditioned covariance for any number of rows, by `covara.shrink`.

    Parameters
    ----------
    method : {"nonlinear", "ledoit-wolf", "oas"}

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
    shrinkage_ : float or None
    model_ : Gaussian

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((20, 50))
    >>> ShrunkCovariance().fit(x).precision_.shape
    (50, 50)
    """

    def __init__(self, method: Literal["nonlinear", "ledoit-wolf", "oas"] = "nonlinear") -> None:
        self.method = method

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the rows `X`. `y` is ignored."""
        result = shrink(self._training(X), self.method)
        self.location_, self.covariance_ = np.array(result.mean), result.cov.copy()
        self.precision_, self.shrinkage_ = linalg.pinv(result.cov), result.shrinkage
        self.model_ = Gaussian(result.mean, result.cov)
        return self


class _GraphEstimator(_CovarianceEstimator):
    def _keep(self, model: graphical.GraphModel) -> Self:
        self.model_, self.graph_, self.location_ = model, model.graph, model.mean.copy()
        self.covariance_, self.precision_ = model.cov.copy(), model.precision.copy()
        return self


class GraphicalLasso(_GraphEstimator):
    """A sparse precision matrix, by `covara.graphical.lasso`.

    Parameters
    ----------
    penalty : float, array_like of shape (p, p), "ebic" or "cv"
        The last two choose it along `covara.graphical.lasso_path`.
    scale : {"correlation", "none", "partial"}
        With "none", `penalty` is the ``alpha`` of scikit-learn's own estimator.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
    penalty_ : float or ndarray
    graph_ : Graph
    model_ : LassoFit

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((500, 4)).cumsum(axis=1)
    >>> GraphicalLasso(0.6).fit(x).graph_.neighbors(0)
    (1,)
    """

    def __init__(self, penalty: ArrayLike | str = 0.1, *, scale: str = "correlation") -> None:
        self.penalty = penalty
        self.scale = scale

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the rows `X`. `y` is ignored."""
        data = self._training(X)
        if isinstance(self.penalty, str):
            criterion = choice(self.penalty, "penalty, if not a number,", ("ebic", "cv"))
            model = graphical.lasso_path(data, scale=self.scale).best(criterion)
        else:
            model = graphical.lasso(data, self.penalty, scale=self.scale)
        self.penalty_ = model.penalty
        return self._keep(model)


class CovarianceSelection(_GraphEstimator):
    """The Gaussian of greatest likelihood on a graph, by `covara.graphical.fit` or `select`.

    Parameters
    ----------
    graph : Graph, optional
        By default it is found by tests of the partial correlations.
    alpha : float
    correction : {"holm", "bonferroni", "bh", "by", None}
        For those tests.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
    graph_ : Graph
    model_ : GraphFit

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((500, 4)).cumsum(axis=1)
    >>> CovarianceSelection().fit(x).graph_.edges
    ((0, 1), (1, 2), (2, 3))
    """

    def __init__(
        self,
        graph: graphical.Graph | None = None,
        *,
        alpha: float = 0.05,
        correction: str | None = "holm",
    ) -> None:
        self.graph = graph
        self.alpha = alpha
        self.correction = correction

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the rows `X`. `y` is ignored."""
        data = self._training(X)
        if self.graph is None:
            return self._keep(graphical.select(data, self.alpha, self.correction))
        # The attributes follow the order of the features, which a named graph need not have.
        graph = checked_graph(self.graph)
        if graph.names is not None and data.names is not None:
            order_by_name(data.names, graph.names, "X")
            graph = graphical.Graph(map(str, data.names), graph.edges)
        return self._keep(graphical.fit(data, graph))


def _in_order(values: RealArray, given: ArrayLike, names: Names) -> RealArray:
    """The `values` of a frame that has just these `names`, in their order."""
    frame = as_frame(given, "X")
    if frame is None or names is None or set(frame.names) != set(names):
        return values
    order = order_by_name(frame.names, names, "X")
    return values if order is None else values[:, order]


def _targets(y: ArrayLike, X: ArrayLike | None = None) -> ArrayLike:
    """The targets for the rows `X`. A frame stays one, so that its columns are matched by name."""
    if y is None:
        raise ValueError("CCA requires y to be passed, but the target y is None")
    values = check_array(y, dtype=_DTYPES, ensure_2d=False, input_name="y")
    if X is not None:
        check_consistent_length(X, values)
        require_same_rows(as_frame(X, "X"), as_frame(y, "y"))
    return y if hasattr(y, "columns") else values.reshape(len(values), -1)


def _rng(random_state: Rng | np.random.RandomState) -> Rng:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return random_state
