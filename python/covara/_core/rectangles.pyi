from typing import final

from .._inputs._arguments import FloatArray, RealArray

@final
class Maximum:
    def __new__(
        cls, factor: RealArray, df: float, two_sided: bool, rtols: tuple[float, float], seed: int
    ) -> Maximum: ...
    def evaluate(self, method: str, x: RealArray) -> FloatArray: ...

def probabilities(
    law: tuple[RealArray, RealArray, RealArray],
    limits: tuple[RealArray, RealArray],
    rtol: float,
    seed: int,
    tolerant: bool,
) -> tuple[FloatArray, FloatArray]: ...
