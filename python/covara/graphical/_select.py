"""Finding a graph by tests."""

from __future__ import annotations

import numpy as np

from .._graphs._graph import Graph
from .._inputs._arguments import FloatArray, choice, probability
from .._inputs._variables import Variables
from .._samples import DataLike, NanPolicy, read
from ..inference import partial_correlation_test
from ._fit import GraphFit, one_sample


class Selection(GraphFit):
    """What `select` returns: the `GraphFit` of the graph that it found.

    Attributes
    ----------
    pvalues : ndarray, shape (p, p)
        Each pair's corrected p-value, with NaN on the diagonal.
    """

    pvalues: FloatArray


def select(
    x: DataLike,
    alpha: float = 0.05,
    correction: str | None = "holm",
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> Selection:
    """Join the pairs whose partial correlation differs from zero, and fit that graph.

    Parameters
    ----------
    x : data
        An ``(n, p)`` array, a frame or a `Moments`, with more rows than variables.
    alpha : float
        With "holm" or "bonferroni", a bound on the chance of any false edge. With "bh" or "by",
        the expected share of false edges.
    correction : {"holm", "bonferroni", "bh", "by", None}
        See `covara.adjust_pvalues`. With None, `alpha` applies to each pair by itself.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    Selection

    See Also
    --------
    lasso : Also works with fewer rows than variables.

    References
    ----------
    Drton and Perlman (2007), Statistical Science 22.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], names=list("abc"))
    >>> select(sample).graph.edges
    (('a', 'b'), ('b', 'c'))
    """
    alpha = probability(alpha, "alpha")
    data = one_sample(read(x, "x", nan_policy, columns), "select")
    method = "none" if correction is None else correction
    method = choice(method, "correction", ("holm", "bonferroni", "bh", "by", "none"))
    pvalues = np.full((1, 1), np.nan)
    if data.p > 1:
        tests = partial_correlation_test(data)
        pvalues = tests.pvalue if method == "none" else tests.adjusted(method)
    return Selection._to(data, Graph.from_adjacency(pvalues <= alpha))._set(pvalues=pvalues)
