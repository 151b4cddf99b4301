from collections.abc import Sequence

from .._arguments import FloatArray, RealArray
from .._random import Request

def sample(
    center: FloatArray,
    factor: FloatArray,
    parameter: FloatArray | None,
    radii: FloatArray | None,
    request: Request,
    out: FloatArray | None,
) -> FloatArray: ...
def whiten(
    center: FloatArray, factor: FloatArray, x: RealArray, squared: bool
) -> tuple[FloatArray, bool]: ...
def conditional_center(
    center: FloatArray, coefficients: FloatArray, values: RealArray, given: Sequence[int]
) -> FloatArray: ...
def condition_on_one(
    center: FloatArray, cov: FloatArray, values: RealArray, given: int
) -> list[FloatArray]: ...
def logdet_and_trace(
    x: RealArray,
    weights: FloatArray,
    inverse: bool,
    singular: bool,
    settings: tuple[bool, float | None],
) -> list[FloatArray]: ...
def fit_student(x: FloatArray, df: float | None) -> list[FloatArray]: ...
def binet(z: FloatArray) -> FloatArray: ...
def digamma_less_ln(z: FloatArray) -> FloatArray: ...
