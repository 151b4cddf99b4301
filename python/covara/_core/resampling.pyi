from collections.abc import Sequence
from typing import final

from .._inputs._arguments import FloatArray, RealArray
from .._inputs._random import Request

@final
class Resampler:
    def __new__(
        cls, rows: RealArray, scheme: str, sizes: Sequence[int], enumerated: bool
    ) -> Resampler: ...
    def rows(self, request: Request, out: FloatArray | None) -> FloatArray: ...
    def means(self, request: Request) -> FloatArray: ...
    def moments(self, request: Request) -> FloatArray: ...
