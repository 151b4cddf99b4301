"""The maximum-entropy completion of a partial covariance."""

from __future__ import annotations

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .. import _core
from .._errors import NoCompletionError, NotPositiveDefiniteError
from .._graphs._graph import Graph, checked_graph
from .._graphs._nodes import abridged
from .._graphs._sparse import SparseRows, indices, is_sparse, sparse_array, stored_rows
from .._immutable import Attributes
from .._inputs._arguments import FloatArray, RealArray, at_index, epsilon_of
from .._inputs._names import Names
from .._inputs._points import read_matrix
from .._inputs._types import SparseMatrix
from ..linalg._options import OnError, gives_nan
from ._model import GraphModel


class CliqueError(NoCompletionError, NotPositiveDefiniteError):
    """A block that is known in full is not positive definite, so no completion is.

    Attributes
    ----------
    variables : tuple of nodes
        The block's variables.
    """

    def __init__(
        self,
        message: str,
        certificate: object = None,
        index: tuple[int, ...] = (),
        variables: tuple[int | str, ...] = (),
    ) -> None:
        super().__init__(message, certificate, index)
        self.variables = variables


class Completion(GraphModel):
    """What `complete` returns: a `GraphModel` with mean zero."""


def complete(
    partial: ArrayLike | SparseMatrix, graph: Graph | None = None, *, on_error: OnError = "raise"
) -> Completion:
    """The covariance of largest determinant that has the known entries of `partial`.

    Its inverse is zero at every unknown entry. A chordal pattern has a closed form. Any other is
    iterated until the known entries hold to 1e-10 on the correlation scale.

    Parameters
    ----------
    partial : array_like of shape (..., p, p), or a SciPy sparse matrix
        If dense, NaN marks the unknown entries. If sparse, the stored entries are known, zeros
        included, and one triangle is enough.
    graph : Graph, optional
        The known entries are the diagonal and its edges, and all others are ignored. A graph is
        analysed only once, so pass it again for further matrices.
    on_error : {"raise", "nan"}
        With ``"nan"``, a bad matrix of a stack gives NaN results, and the others are completed.

    Returns
    -------
    Completion

    Raises
    ------
    NoCompletionError
        If no positive definite completion exists. Its `certificate` proves that.

    See Also
    --------
    fit : The same completion, of a sample covariance.

    References
    ----------
    Dempster (1972), Biometrics 28.

    Examples
    --------
    >>> from numpy import nan
    >>> model = complete([[1, 0.5, nan], [0.5, 1, 0.8], [nan, 0.8, 1]])
    >>> print(model.cov[0].round(6), model.precision[0, 2])
    [1.  0.5 0.4] 0.0
    """
    nan = gives_nan(on_error)
    graph = None if graph is None else checked_graph(graph)
    entries: RealArray | SparseRows
    if is_sparse(partial):
        if nan:
            raise ValueError("on_error='nan' is for stacks, which must be dense")
        entries = stored_rows(partial, "partial", padding=graph is not None)
        if graph is None:
            graph = Graph._of(_core.graph.Pattern.from_rows("partial", *entries[:2]), None)
        names: Names = graph.names
        shape, epsilon = np.shape(partial), epsilon_of(entries.values)
    else:
        entries, names = read_matrix(partial, None, "partial")
        if graph is None:
            graph = Graph._of(_core.graph.Pattern.from_known(entries), None)
        elif graph.names is not None:
            source = entries if names is None else partial
            entries, names = read_matrix(source, graph._names_among(names), "partial")
        shape, epsilon = entries.shape, epsilon_of(entries)
    if shape[-1] != graph.p:
        raise ValueError(f"graph has {graph.p} nodes, but partial has shape {shape}")
    fields = completed(entries, graph._named(names), epsilon, nan)
    return Completion()._set(**fields, names=names, mean=np.zeros(shape[:-1]))


def completed(
    partial: RealArray | SparseRows,
    graph: Graph,
    epsilon: float,
    nan: bool = False,
    weight: float = 1.0,
) -> Attributes:
    """A `GraphModel`'s attributes but its mean and names.

    `epsilon` is the relative rounding error of the entries. Dense ones are taken times `weight`.
    """
    if isinstance(partial, SparseRows):
        values = np.require(partial.values, np.float64, ["C", "A"])
        results, failure = _core.graph.complete_sparse(
            graph._pattern, *partial[:2], values, epsilon
        )
    else:
        results, failure = _core.graph.complete(graph._pattern, partial, weight, epsilon, nan)
    if failure is not None:
        raise _explain(partial, graph, (epsilon, weight), failure)
    factor, known, logdet, residual = results
    return {
        "graph": graph,
        "logdet": logdet[()],
        "residual": residual[()],
        "_factor": factor,
        "_known": known,
    }


def _explain(
    partial: RealArray | SparseRows,
    graph: Graph,
    reading: tuple[float, float],
    failure: _core.graph._Failure,
) -> NoCompletionError:
    """The error for a matrix without a completion. Its certificate is sparse if `partial` is."""
    (epsilon, weight), (item, clique, entries, strict) = reading, failure
    if isinstance(partial, SparseRows):
        index: tuple[int, ...] = ()
        matrix = sparse_array(
            indices(partial.starts), indices(partial.columns), partial.values.astype(float)
        )
    else:
        index = tuple(map(int, np.unravel_index(item, partial.shape[:-2])))
        matrix = partial[index]
    dense = isinstance(matrix, np.ndarray)
    subject = f"partial{at_index(index)} has no positive definite completion"
    if not clique:
        certificate = sparse_array(*graph._pattern.rows(), entries)
        verdict = "no completion exists" if strict else "only singular completions exist"
        message = (
            f"{subject}: {verdict}, as this error's certificate proves; shrink the known entries "
            "towards the diagonal, or leave more of them unknown"
        )
        return NoCompletionError(message, certificate.toarray() if dense else certificate, index)
    block = matrix[np.ix_(clique, clique)]
    block = block.astype(float) * weight if dense else block.toarray()
    vector, least = _least_direction(np.where(block == 0, block.T, block))
    places = np.repeat(clique, len(clique)), np.tile(clique, len(clique))
    proof = scipy.sparse.csr_array((np.outer(vector, vector).ravel(), places), (graph.p,) * 2)
    variables, fault = graph._labels(clique), "singular, so only singular completions can exist"
    if least < -16 * len(clique) * epsilon:
        fault = "indefinite, so no completion exists"
    message = (
        f"{subject}: the block of the clique {abridged(variables)} is not positive definite "
        f"but {fault}; correct its entries, or leave some of them unknown"
    )
    return CliqueError(message, proof.toarray() if dense else proof, index, variables)


def _least_direction(block: FloatArray) -> tuple[FloatArray, float]:
    """The least eigenvalue on the correlation scale, and its vector in the block's own units."""
    scales = np.sqrt(np.abs(np.diag(block)))
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(block / scales / scales[:, None])
    # Any multiple is as good a proof, and in tiny units the plain one overflows when squared.
    return vectors[:, 0] / scales * min(1, 1e100 * float(scales.min())), float(values[0])
