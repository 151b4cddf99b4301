from .._inputs._arguments import FloatArray
from .._inputs._random import Request

def sample(
    df: FloatArray,
    factor: FloatArray,
    inverse: bool,
    cholesky: bool,
    request: Request,
    out: FloatArray | None,
) -> FloatArray: ...
