"""Sample moments, and what follows from them, against NumPy and pandas."""

import functools
from typing import Any

import numpy as np

import covara
from covara import Gaussian, Moments
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close, library, normal
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one

pd = library("pandas")
pl = library("polars")

#: The sizes of each form, and the shape of its rows.
FORMS: dict[str, tuple[list[int], Any]] = {
    "small": ([3, 23], lambda p: (2 * p + 25, p)),
    "stack of 3": ([7], lambda p: (3, 2 * p + 25, p)),
    "long stack": ([3, 21], lambda p: (500_000 // (p * (2 * p + 25)), 2 * p + 25, p)),
    "large": ([7, 301], lambda p: (1_000_000 // p, p)),
}


def numpy_moments(x: Any, ddof: int = 1) -> Any:
    n = x.shape[-2]
    mean = np.full(n, 1 / n) @ x
    deviations = x - mean[..., None, :]
    cov = deviations.mT @ deviations
    cov /= n - ddof
    return mean, cov


def numpy_correlation(x: Any) -> Any:
    cov = numpy_moments(x)[1]
    factors = cov.diagonal(0, -2, -1) ** -0.5
    return cov * factors[..., None] * factors[..., None, :]


def numpy_kurtosis(x: Any) -> Any:
    (mean, cov), (n, p) = numpy_moments(x, 0), x.shape[-2:]
    z = (x - mean[..., None, :]) @ np.linalg.inv(np.linalg.cholesky(cov)).mT
    distances = np.einsum("...j,...j", z, z)
    return np.vecdot(distances, distances) * (n + 1) / (n * (n - 1) * p * (p + 2)) - 1


def fitted(x: Any) -> Any:
    law = Gaussian.fit(x)
    return law.mean, law.cov


FROM_ROWS = {
    "Gaussian.fit": (fitted, lambda x: numpy_moments(x, 0)),
    "Moments.correlation": (lambda x: Moments.from_data(x).correlation, numpy_correlation),
    "kurtosis": (covara.kurtosis, numpy_kurtosis),
}


def from_rows(name: str, shape: Any, p: int) -> Contest:
    (ours, peer), x = FROM_ROWS[name], normal(*shape(p))
    return Contest(lambda: ours(x), {"NumPy": lambda: peer(x)}, close)


def pooling(shape: Any, p: int) -> Contest:
    x = normal(*shape(p))
    a, b = Moments.from_data(x[..., :10, :]), Moments.from_data(x[..., 10:, :])
    (n, mean, scatter), (m, other_mean, other_scatter) = ((s.n, s.mean, s.scatter) for s in (a, b))

    def ours() -> Any:
        whole = a + b
        return whole.mean, whole.cov

    def numpy() -> Any:
        gap = other_mean - mean
        total = gap[..., :, None] * (gap * (n * m / (n + m)))[..., None, :]
        total += scatter
        total += other_scatter
        total /= n + m - 1
        return mean + gap * (m / (n + m)), total

    return Contest(ours, {"NumPy": numpy}, close)


def scatter_about(shape: Any, p: int) -> Contest:
    moments, point = Moments.from_data(normal(*shape(p))), np.ones(p)
    n, mean, scatter = moments.n, moments.mean, moments.scatter

    def numpy() -> Any:
        gap = mean - point
        return scatter + gap[..., :, None] * (n * gap)[..., None, :]

    return Contest(lambda: moments.scatter_about(point), {"NumPy": numpy}, close)


for form, (sizes, shape) in FORMS.items():
    for name in FROM_ROWS:
        build = functools.partial(from_rows, name, shape)
        benchmark(f"{name}, {form}", sizes, AT_LEAST_EVEN)(build)

for name, make in [("Moments sum", pooling), ("Moments.scatter_about", scatter_about)]:
    for form, sizes in [("small", [3, 301]), ("long stack", [3, 21])]:
        label = f"{name}, {'one sample' if form == 'small' else form}"
        benchmark(label, sizes, AT_LEAST_EVEN)(functools.partial(make, FORMS[form][1]))


def named(library: Any, x: Any) -> Any:
    return library.DataFrame({f"x{j}": column for j, column in enumerate(x.T)})


HOLDERS = {
    "pandas": functools.partial(named, pd),
    "Polars": functools.partial(named, pl),
    "float32": LAYOUTS["float32"],
}


def held(holder: str, n: int) -> Contest:
    x = HOLDERS[holder](normal(n, 7))
    peers = {"np.cov": lambda: np.cov(x if holder == "float32" else x.to_numpy(), rowvar=False)}
    if holder == "pandas":
        peers["pandas"] = x.cov
    return Contest(lambda: Moments.from_data(x).cov, peers, close, n)


for holder in HOLDERS:
    benchmark(f"Moments by rows, {holder}", [50, 100_000], AT_LEAST_EVEN)(
        functools.partial(held, holder)
    )


@benchmark("Moments by rows, omitting NaN", [50, 100_000], AT_LEAST_EVEN)
def omitting(n: int) -> Contest:
    x = normal(n, 7)
    x[::20, 3] = np.nan
    peers = {"np.cov": lambda: np.cov(x[~np.isnan(x).any(axis=1)], rowvar=False)}
    return Contest(lambda: Moments.from_data(x, nan_policy="omit").cov, peers, close, n)


@benchmark("Moments, Fortran stacks", [3, 21], AT_LEAST_EVEN)
def fortran_stacks(p: int) -> Contest:
    x = LAYOUTS["Fortran"](normal(*FORMS["long stack"][1](p)))
    peers = {"NumPy": lambda: numpy_moments(x)[1]}
    return Contest(lambda: Moments.from_data(x).cov, peers, close, len(x))


@benchmark("Moments, scaling", [7, 101], IN_PROPORTION)
def scaling(p: int) -> Contest:
    x = normal(4_000_000 // p, p)
    tenths = np.array_split(x, 10)
    small = (tenths[k % 10] for k in range(10**9))
    return against_repeats(lambda: Moments.from_data(x), lambda: Moments.from_data(next(small)))


@benchmark("Moments, two threads", [7, 301], AT_LEAST_EVEN)
def threads(p: int) -> Contest:
    x = normal(4_000_000 // p, p)
    return two_threads_against_one(lambda: Moments.from_data(x).cov, len(x))
