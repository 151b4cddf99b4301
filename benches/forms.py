"""A function of covariances away from its best case: other layouts, short stacks, single calls."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances

Function = Callable[..., Any]

#: Other forms in which users hold an array.
LAYOUTS: dict[str, Function] = {
    "Fortran": np.asfortranarray,
    "float32": lambda array: array.astype(np.float32),
}


def long_stack(p: int) -> Any:
    return covariances(max(16, 200_000 // p**2), p)


#: The sizes of each form, and its count of matrices; None is a long stack.
FORMS: dict[str, tuple[list[int], int | None]] = {
    "Fortran": ([3, 11, 45], None),
    "float32": ([3, 11, 45], None),
    "asymmetric": ([3, 11, 45, 181], None),
    "stack of 1": ([3, 23, 45, 181, 611], 1),
    "stack of 3": ([3, 23, 67], 3),
    "stack of 9": ([3, 23, 101], 9),
}


def in_every_form(
    name: str,
    ours: Function,
    peers: Mapping[str, Function],
    arguments: Callable[[Any], tuple[Any, ...]] = lambda cov: (cov,),
    agree: Callable[[Any, Any, float], None] = close,
) -> None:
    """Register one benchmark for each form. `arguments` makes the arrays from a stack."""

    def register(form: str, sizes: list[int], count: int | None) -> None:
        @benchmark(f"{name}, {form}", sizes, AT_LEAST_EVEN)
        def build(p: int) -> Contest:
            cov = covariances(count, p) if count else long_stack(p)
            if form == "asymmetric":  # By rounding, as after a general product or inverse.
                cov *= 1 + np.triu(np.full((p, p), 2e-16))
            arrays = [LAYOUTS.get(form, np.asarray)(array) for array in arguments(cov)]
            tolerance = 1e-3 if form == "float32" else 1e-8
            return Contest(
                lambda: ours(*arrays),
                {label: lambda peer=peer: peer(*arrays) for label, peer in peers.items()},
                lambda *pair: agree(*pair, tolerance),
                len(cov),
            )

    for form, (sizes, count) in FORMS.items():
        register(form, sizes, count)
