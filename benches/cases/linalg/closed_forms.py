"""Tiny inverses against their cofactors in Numba, with no check of symmetry or definiteness."""

import functools
from typing import Any

import numpy as np

from cases.linalg.factors import stack
from covara import linalg
from covara._bench._timer import NoSuchSize
from harness import Contest, benchmark, close, library

numba = library("numba")


def invert_2(cov: Any, out: Any) -> None:
    for n in range(len(cov)):
        a, b, c = cov[n, 0], cov[n, 2], cov[n, 3]
        scale = 1 / (a * c - b * b)
        out[n, 0], out[n, 3] = c * scale, a * scale
        out[n, 1] = out[n, 2] = -b * scale


def invert_3(cov: Any, out: Any) -> None:
    for n in range(len(cov)):
        a, b, c, d, e, f = cov[n, 0], cov[n, 3], cov[n, 4], cov[n, 6], cov[n, 7], cov[n, 8]
        first, second, third = c * f - e * e, d * e - b * f, b * e - c * d
        scale = 1 / (a * first + b * second + d * third)
        out[n, 0] = first * scale
        out[n, 1] = out[n, 3] = second * scale
        out[n, 2] = out[n, 6] = third * scale
        out[n, 4] = (a * f - d * d) * scale
        out[n, 5] = out[n, 7] = (b * d - a * e) * scale
        out[n, 8] = (a * c - b * b) * scale


def invert_4(cov: Any, out: Any) -> None:
    for n in range(len(cov)):
        a, b, c, d, e, f = cov[n, 0], cov[n, 4], cov[n, 5], cov[n, 8], cov[n, 9], cov[n, 10]
        g, h, i, j = cov[n, 12], cov[n, 13], cov[n, 14], cov[n, 15]
        # The 2 × 2 minors of the upper two rows, and of the lower two.
        u0, u1, u2 = a * c - b * b, a * e - b * d, a * h - b * g
        u3, u4, u5 = b * e - c * d, b * h - c * g, d * h - e * g
        l1, l2 = d * i - g * f, d * j - g * i
        l3, l4, l5 = e * i - h * f, e * j - h * i, f * j - i * i
        scale = 1 / (u0 * l5 - u1 * l4 + u2 * l3 + u3 * l2 - u4 * l1 + u5 * u5)
        out[n, 0] = (c * l5 - e * l4 + h * l3) * scale
        out[n, 1] = out[n, 4] = (d * l4 - b * l5 - g * l3) * scale
        out[n, 2] = out[n, 8] = (h * u5 - i * u4 + j * u3) * scale
        out[n, 3] = out[n, 12] = (f * u4 - e * u5 - i * u3) * scale
        out[n, 5] = (a * l5 - d * l2 + g * l1) * scale
        out[n, 6] = out[n, 9] = (i * u2 - g * u5 - j * u1) * scale
        out[n, 7] = out[n, 13] = (d * u5 - f * u2 + i * u1) * scale
        out[n, 10] = (g * u4 - h * u2 + j * u0) * scale
        out[n, 11] = out[n, 14] = (e * u2 - d * u4 - i * u0) * scale
        out[n, 15] = (d * u3 - e * u1 + f * u0) * scale


CLOSED_FORMS = {2: invert_2, 3: invert_3, 4: invert_4}


@functools.cache
def compiled(p: int) -> Any:
    return numba.njit(fastmath=True, error_model="numpy")(CLOSED_FORMS[p])


@benchmark("precision, against a closed form", list(CLOSED_FORMS), {4: 0.7})
def against_closed_form(p: int) -> Contest:
    if p not in CLOSED_FORMS:
        raise NoSuchSize("the closed forms are for p = 2 to 4")
    cov, invert = stack(p), compiled(p)

    def peer() -> Any:
        out = np.empty_like(cov)
        invert(cov.reshape(-1, p * p), out.reshape(-1, p * p))
        return out

    return Contest(lambda: linalg.precision(cov), {"Numba": peer}, close, len(cov))
