"""Rectangle probabilities for X_i = l_i Z + √(1 - l_i²) E_i, by plain sums over Z.

The integrands are smooth and vanish at both ends, so the trapezoidal rule is exact to rounding.
"""

import numpy as np
from scipy import special, stats

_STEP = 1 / 16
_FACTOR = np.arange(-40, 40, _STEP)


def correlation(loadings):
    return np.outer(loadings, loadings) + np.diag(1 - np.square(loadings))


def _conditional_limits(loadings, lower, upper, s):
    shift, spread = _FACTOR[:, None] * loadings, np.sqrt(1 - np.square(loadings))
    return (s * np.asarray(lower) - shift) / spread, (s * np.asarray(upper) - shift) / spread


def _log_mean(log_given, df):
    """Over the factor, and over s = √(χ² / df)."""
    weights = stats.norm.logpdf(_FACTOR) + np.log(_STEP)
    if df == np.inf:
        return special.logsumexp(log_given(1.0) + weights)
    step = min(0.2, 0.4 / np.sqrt(df))
    logs = np.arange(
        np.log(stats.chi2.ppf(1e-30, df) / df), np.log(stats.chi2.isf(1e-20, df) / df), step
    )
    density = stats.chi2.logpdf(df * np.exp(logs), df) + logs + np.log(df * step)
    inner = [special.logsumexp(log_given(s) + weights) for s in np.exp(logs / 2)]
    return special.logsumexp(inner + density)


@np.errstate(divide="ignore")
def log_inside(loadings, lower, upper, df=np.inf):
    def log_given(s):
        a, b = _conditional_limits(loadings, lower, upper, s)
        near, far = special.log_ndtr(np.minimum(b, -a)), special.log_ndtr(np.minimum(a, -b))
        return (near + np.log(-np.expm1(far - near))).sum(axis=1)

    return _log_mean(log_given, df)


@np.errstate(divide="ignore")
def log_outside(loadings, lower, upper, df=np.inf):
    def log_given(s):
        a, b = _conditional_limits(loadings, lower, upper, s)
        misses = np.minimum(special.ndtr(a) + special.ndtr(-b), 1)
        return np.log(-np.expm1(np.log1p(-misses).sum(axis=1)))

    return _log_mean(log_given, df)
