"""P-values in print."""

import math


def pvalue_text(log_pvalue: float, digits: int = 4) -> str:
    """A p-value, from its logarithm, so that one below the least float does not print as 0.

    Examples
    --------
    >>> pvalue_text(math.log(0.05)), pvalue_text(-1000)
    ('0.05', '5.076e-435')
    """
    if log_pvalue > -700 or not math.isfinite(log_pvalue):
        return f"{math.exp(log_pvalue):.{digits}g}"
    if log_pvalue < -1e9:
        return "below 1e-400000000"
    shift = math.floor(log_pvalue / math.log(10))
    scaled = math.exp(log_pvalue - shift * math.log(10))
    mantissa, _, carry = f"{scaled:.{digits - 1}e}".partition("e")
    return f"{mantissa}e{shift + int(carry)}"


def bound_text(log_bound: float) -> str:
    """An upper bound on a p-value, rounded up to a power of ten.

    Examples
    --------
    >>> bound_text(-1000)
    '< 1e-434'
    """
    return f"< 1e{math.floor(max(log_bound / math.log(10), -4e8 - 1)) + 1}"
