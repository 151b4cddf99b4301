"""Null laws, and how data compares with a law."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
import scipy
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._inputs._arguments import FloatArray, probability, real_number
from .._inputs._random import Rng
from .._inputs._types import ScipyLaw
from .._inputs._variables import Variables
from .._pvalue_text import bound_text, pvalue_text
from .._samples import Data, NanPolicy
from .._samples._row_labels import read_labelled
from ..distributions._gaussian import Gaussian
from ..inference import Outliers, TestResult
from ..inference._calibration import Simulated
from ..inference._checks import counted, require_rows, spread_of
from ..inference._diagnostics._normality import TwoSided
from ..linalg import squared_mahalanobis
from ..nulls._manova import is_bounded
from ..simulation import Simulation, simulate
from ._axes import ACCENT, FAINT, MAIN, axes_or_new, legend, plain_text, require_single, scatter
from ._row_labels import MOST_IN_COLUMN, RowLabels, chosen_rows, label_in_column

_DRAWS = 100_000
# A Q-Q plot of more points shows this many from the middle, and all those of the extreme tails.
_MOST_QUANTILES = 2000
_USUAL_LABELS = 5


class _RandomVariable:
    """A SciPy random variable, such as ``stats.Normal()``, with a frozen distribution's methods."""

    def __init__(self, variable: ScipyLaw) -> None:
        self.name = str(variable)
        self.ppf = variable.icdf
        self.isf = variable.iccdf
        self.sf = variable.ccdf
        self.logsf = variable.logccdf
        if hasattr(variable, "pmf") and np.all(variable.pmf(variable.median()) > 0):
            self.pmf = variable.pmf


def _with_quantiles(law: Any, rng: Rng, draws: int) -> Any:
    """`law` if it has distribution functions, and otherwise a simulation of it."""
    if isinstance(law, type):
        raise TypeError(f"law is a class; give it its parameters, as in {law.__name__}(...)")
    if hasattr(law, "icdf"):
        law = _RandomVariable(law)
    if hasattr(law, "ppf") and getattr(law, "exact", True):
        median = law.ppf(0.5)
        require_single(np.shape(median), "law")
        if np.isnan(median):
            raise ValueError(f"law has no quantiles; check the parameters of {_title(law)}")
        return law
    if not hasattr(law, "rvs"):
        raise TypeError(
            "law must be a null law, a Simulation or a SciPy distribution, "
            f"not {type(law).__name__}"
        )
    return simulate(law, draws, rng=rng, progress=False)


def _title(law: Simulation | ScipyLaw) -> str:
    if isinstance(law, Simulation):
        return f"{_shortened(law._identity.subject)}, {law.draws:,} draws"
    if hasattr(law, "dist"):
        given = [*map(str, law.args), *(f"{name}={value}" for name, value in law.kwds.items())]
        return _shortened(f"{law.dist.name}({', '.join(given)})")
    return _shortened(getattr(law, "name", None) or str(law))


def _shortened(text: str) -> str:
    return plain_text(textwrap.shorten(text, 52, placeholder=" …"))


def null(
    law: Any,
    observed: float | None = None,
    *,
    alpha: float | None = 0.05,
    rng: Rng = 0,
    ax: Axes | None = None,
) -> Axes:
    """The density of a statistic under the null hypothesis, with its rejection region.

    Parameters
    ----------
    law : null law, Simulation, TestResult or SciPy distribution
        A law without exact distribution functions is simulated. A test brings its own statistic.
    observed : float, optional
        It is marked with its p-value.
    alpha : float or None
        The level whose rejection region is shaded.
    rng : int, SeedSequence or Generator, optional
        The seed of any simulation.
    ax : Axes, optional

    See Also
    --------
    qq

    Examples
    --------
    >>> from covara import nulls
    >>> null(nulls.Sphericity(p=10, df=19), observed=5.2).get_title()
    'Sphericity(p=10, df=19)'
    """
    level = None if alpha is None else probability(alpha, "alpha")
    symbol, title, log_pvalue = "statistic", "", None
    draws, sides = _DRAWS, 1
    if isinstance(law, TestResult):
        require_single(np.shape(law.statistic), "test")
        symbol, title = plain_text(law._symbol), plain_text(law._title)
        if observed is None:
            observed, log_pvalue = float(law.statistic), float(law.log_pvalue)
        if isinstance(law._calibration, Simulated):
            draws = min(draws, law._calibration.draws)
            sides += isinstance(law._calibration, TwoSided)
        law = law.null
    law = _with_quantiles(law, rng, draws)
    simulated, discrete = isinstance(law, Simulation), hasattr(getattr(law, "dist", law), "pmf")
    tail = max(5e-4, 2 / law.draws) if simulated else 5e-4
    low, first, third, high = (float(law.ppf(q)) for q in (tail, 0.25, 0.75, 1 - tail))
    if not low < high:
        raise ValueError(f"the statistic is always {low:g}, so it has no density to draw")
    # A heavy tail is cut short, or it would squeeze the bulk of the law into a line.
    reach = 8 * (third - first) or np.inf
    low, high = max(low, first - reach), min(high, third + reach)
    critical = float(law.isf(level / sides)) if level else high
    high = max(high, critical + 0.1 * (critical - low))

    shown = None
    if observed is not None:
        observed = real_number(observed, "observed")
        shown = float(np.clip(observed, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low))
        bounded = is_bounded(law, observed)
        if log_pvalue is None and simulated:
            log_pvalue = float(np.log(law.pvalue(observed)))
        elif log_pvalue is None and bounded:
            log_pvalue = float(law._logsf_or_bound(np.asarray(observed)))
        elif log_pvalue is None:
            # The p-value of a count includes the chance of the count itself.
            log_pvalue = float(law.logsf(np.ceil(observed) - 1 if discrete else observed))
        margin = 0.03 * (high - low)
        low, high = min(low, shown - margin), max(high, shown + margin)

    bins = int(np.clip(2 * law.draws ** (1 / 3), 10, 150)) if simulated else 400
    edges = np.linspace(low, high, bins + 1)
    if discrete:
        edges = np.unique(np.round(edges)) + 0.5
        edges = np.r_[edges[0] - 1, edges]
        low, high = edges[0], edges[-1]
    density = -np.diff(law.sf(np.floor(edges) if discrete else edges)) / np.diff(edges)
    x, y = (edges[1:] + edges[:-1]) / 2, density
    if simulated or discrete:
        x, y = np.repeat(edges, 2)[1:-1], np.repeat(density, 2)

    ax = axes_or_new(ax)
    ax.plot(x, y, color=MAIN)
    ax.fill_between(x, y, color=MAIN, alpha=0.12, linewidth=0)
    if level:
        start = critical + 0.5 * discrete
        beyond = np.r_[start, x[x >= start]], np.r_[np.interp(start, x, y), y[x >= start]]
        label = f"rejection at {100 * level:g}%: above {critical:.4g}"
        if sides == 2:
            end = float(law.ppf(level / 2))
            below = np.r_[x[x <= end], end], np.r_[y[x <= end], np.interp(end, x, y)]
            ax.fill_between(*below, color=ACCENT, alpha=0.6, linewidth=0)
            label += f" or below {end:.4g}"
        ax.fill_between(*beyond, color=ACCENT, alpha=0.6, linewidth=0, label=label)
    if shown is not None and log_pvalue is not None:
        pvalue = bound_text(log_pvalue) if bounded else f"= {pvalue_text(log_pvalue, 2)}"
        label = f"observed {observed:.4g}, p {pvalue}"
        if shown == observed:
            ax.axvline(shown, ymax=0.6, color="black", linewidth=1.2, label=label)
        else:
            marker = ">" if shown > critical else "<"
            ax.plot(shown, 0.04 * y.max(), marker, color="black", label=f"{label} (off the scale)")
    ax.set(xlabel=symbol, ylabel="density", title=title or _title(law))
    ax.set(xlim=(low, high), ylim=(0, 1.2 * y.max()))
    legend(ax, loc="upper right")
    return ax


def qq(
    x: ArrayLike | Outliers,
    law: Any = None,
    *,
    labels: RowLabels = None,
    level: float | None = 0.95,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Rng = 0,
    ax: Axes | None = None,
) -> Axes:
    """Sorted values against the quantiles of a law, with a pointwise confidence band.

    Parameters
    ----------
    x : data, or the result of `covara.outliers`
        Rows of shape ``(n, p)``; or values of a statistic, if `law` is the law of one number.
        The result of `outliers` shows its robust distances, and marks the flagged rows.
    law : Gaussian, null law, Simulation or SciPy distribution, optional
        By default the rows' squared Mahalanobis distances from their own mean and covariance are
        compared with their exact law for Gaussian data, a scaled Beta. Distances from a given
        `Gaussian` are compared with χ².
    labels : bool, int or one label for each row, optional
        Names the rows with the largest values, by a frame's index or by position: so many, or
        else five. For the result of `outliers`, up to 25 flagged rows are named by default.
    level : float or None
        That of the band. It takes the values as independent.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}
    rng : int, SeedSequence or Generator, optional
        The seed of the simulation of a law that is not exact.
    ax : Axes, optional

    See Also
    --------
    null, covara.outliers, covara.normality_test

    Examples
    --------
    >>> qq(np.random.default_rng(0).standard_normal((200, 3))).get_ylabel()
    'squared Mahalanobis distance'
    """
    band = None if level is None else probability(level, "level")
    axis_labels = "quantile for Gaussian data", "squared Mahalanobis distance"
    flagged, usual = 0, _USUAL_LABELS
    if isinstance(x, Outliers):
        require_single(x.batch_shape, "sample")
        if law is not None or columns is not None:
            raise TypeError("the result of outliers brings its own law and columns")
        index, used = x._index, np.flatnonzero(~np.isnan(x.squared_distances))
        if not used.size:
            raise ValueError("x has no distances, since its data had no robust fit")
        values, law, title = x.squared_distances[used], _own_law(x.n, x.p), _size(x.n, x.p)
        axis_labels = axis_labels[0], "squared robust distance"
        flagged = int(x.flagged.sum())
        usual = min(flagged, MOST_IN_COLUMN) or (0 if labels is None else usual)
        labels = True if labels is None else labels
    else:
        data, index, used = read_labelled(x, nan_policy, columns)
        require_single(data.batch_shape, "sample")
        if law is None or isinstance(law, Gaussian):
            (values, law), title = _distances(data, law), _size(data.n, data.p)
        elif data.p > 1:
            raise ValueError(
                f"x must hold one number per draw of this law, but has {data.p} columns"
            )
        else:
            law = _with_quantiles(law, rng, max(_DRAWS, 10 * data.n))
            values, title = data.rows[:, 0].astype(np.float64), _title(law)
            axis_labels = "quantile of the law", "value"
    n = len(values)
    named, texts = chosen_rows(labels, index, used, values, usual)

    ranks = np.arange(1, n + 1)
    if n > _MOST_QUANTILES:
        middle = np.linspace(1, n, _MOST_QUANTILES).astype(np.intp)
        ranks = np.unique(np.r_[ranks[:200], middle, ranks[-max(200, len(named)) :]])
    edge = 1 / law.draws if isinstance(law, Simulation) else 0

    def quantiles(share: float) -> FloatArray:
        """Of each order statistic."""
        shares = scipy.stats.beta.ppf(share, ranks, n + 1 - ranks)
        return np.asarray(law.ppf(np.clip(shares, edge, 1 - edge)))

    expected = quantiles(0.5)
    ends = [quantiles((1 + sign * band) / 2) for sign in (-1, 1)] if band else []
    ax = axes_or_new(ax, (4.8, 4.4))
    if band:
        label = f"{100 * band:g}% pointwise band"
        ax.fill_between(
            expected, ends[0], ends[1], color=FAINT, alpha=0.2, linewidth=0, label=label
        )
    ax.plot(expected, expected, color=FAINT, linewidth=1)
    points = np.column_stack([expected, np.sort(values)[ranks - 1]])
    marked = ranks > n - flagged
    scatter(ax, points[~marked], color=MAIN, alpha=0.8, s=12, zorder=3)
    if isinstance(x, Outliers) and flagged:
        label = f"{flagged:,} flagged at alpha = {x.alpha:.3g}"
        scatter(ax, points[marked], color=ACCENT, alpha=0.8, s=12, zorder=3, label=label)
        if points[-1, 1] > 10 * expected[-1]:
            # Far outliers would flatten all the other rows into a line.
            ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(expected))))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.set_ylim(0, 1.5 * points[-1, 1])
    ax.set(xlabel=axis_labels[0], ylabel=axis_labels[1], title=title)
    label_in_column(ax, points[::-1][: len(named)], texts)
    legend(ax, loc="lower right" if ax.get_yscale() == "symlog" else "upper left")
    return ax


def _size(n: int, p: int) -> str:
    return f"{n:,} rows of {counted(p, 'variable')}"


def _own_law(n: int, p: int) -> ScipyLaw:
    """That of a Gaussian row's squared distance from its own sample's mean and covariance."""
    return scipy.stats.beta(p / 2, (n - p - 1) / 2, scale=(n - 1) ** 2 / n)  # type: ignore[no-any-return]


def _distances(data: Data, law: Gaussian | None) -> tuple[FloatArray, ScipyLaw]:
    """The rows' squared distances from `law` or from their own fit, and the law of those."""
    if law is None:
        require_rows(data, data.p + 2)
        return spread_of(data).apply(squared_mahalanobis, data.centered()), _own_law(data.n, data.p)
    require_single(law.batch_shape, "law")
    values = law.squared_mahalanobis(data.aligned(law.names, law.p).rows)
    if not np.isfinite(values).all() or law.rank == 0:
        raise ValueError(f"row {np.argmax(values)} of x is off the support of the law")
    return values, scipy.stats.chi2(law.rank)
