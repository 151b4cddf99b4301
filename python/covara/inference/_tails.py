"""What tests of a covariance assume about the tails of the data."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .. import _core, nulls
from .._immutable import cached_property
from .._inputs._arguments import FloatArray, RealArray, choice
from .._samples import Data, read
from ..distributions._asymptotics import squared_distances
from ._approximations import constraints
from ._calibration import Calibration, Plan, Simulated, gaussian, refuse_exact
from ._fitted import ChiSquareMixture
from ._result import TestResult

# Rows with up to this many numbers are copied for later. Larger ones would cost more than the test.
_MOST_COPIED = 1 << 16
# An estimate of κ can fall below what any law has, which would make a weight negative.
_LEAST_WEIGHT = 0.01


class Tails:
    """The kurtosis κ of some samples, which is computed only if it is wanted."""

    def __init__(self, samples: Sequence[Data], basis: FloatArray | None = None) -> None:
        self.basis = basis
        self.rows: list[tuple[RealArray, FloatArray | None]] = []
        # The summary of a stack does not show κ, and so need not hold on to the data.
        for sample in samples:
            if sample.batch_shape or not sample.has_rows:
                self.rows = []
                break
            rows = sample.unchecked_rows
            copied = rows.size <= _MOST_COPIED
            self.rows.append((rows.copy(), None) if copied else (rows, sample.moments.mean))

    def estimates(self, samples: Sequence[Data]) -> list[FloatArray]:
        """Mardia's estimate, and the larger of that and a jackknifed one.

        The first runs low under heavy tails, and the jackknife is noisy under light ones.
        """
        if self.basis is not None:
            samples = [read(sample.centered() @ self.basis.T) for sample in samples]
        return _core.inference.kurtosis(list(map(squared_distances, samples)))

    @cached_property
    def kurtosis(self) -> FloatArray | None:
        """κ, if the rows are enough, and are still what they were."""
        samples = [(read(rows), mean) for rows, mean in self.rows]
        with suppress(ValueError):
            same = (mean is None or np.array_equal(s.moments.mean, mean) for s, mean in samples)
            if samples and all(same):
                return self.estimates([sample for sample, _ in samples])[0][()]
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {"kurtosis": self.kurtosis}


class CovarianceResult(TestResult):
    """A `TestResult` that also reports how far the data's tails are from Gaussian."""

    _tails: Tails

    @property
    def kurtosis(self) -> FloatArray | None:
        """The sample's κ, which is 0 for Gaussian data. None if the rows cannot tell.

        For a stack it is there only with ``assume="elliptical"``.
        """
        return self._tails.kurtosis

    def _remarks(self) -> list[str]:
        if self.kurtosis is None:
            return []
        remark = f"Sample kurtosis: kappa = {self.kurtosis:.3g}"
        if not isinstance(self._calibration.law, ChiSquareMixture):
            remark += ' (0 for Gaussian data; assume="elliptical" allows for it)'
        return [remark]


class _Elliptical(Calibration):
    @property
    def null(self) -> Any:
        return self.law if self.statistic.ndim else self.law.member(())


class _SimulatedElliptical(_Elliptical, Simulated):
    pass


def _member(law: ChiSquareMixture, index: tuple[int, ...]) -> tuple[Any, None]:
    return law.member(index), None


def conclude(
    words: tuple[str, str, str, str | None],
    samples: Sequence[Data],
    law: nulls.ScalarLaw,
    statistic: FloatArray,
    assume: str,
    wanted: Plan,
    basis: FloatArray | None = None,
) -> CovarianceResult:
    """The result for a likelihood ratio whose law for Gaussian data is `law`.

    `words` are the title, the hypothesis, and the names of the statistic and of any ratio.
    """
    statistic = statistic[()]
    if choice(assume, "assume", ("gaussian", "elliptical")) != "gaussian" and constraints(law):
        tails = Tails((), basis)
        calibration = _elliptical(samples, law, statistic, tails, wanted)
    else:
        tails, calibration = Tails(samples, basis), gaussian(law, statistic, wanted)
    title, hypothesis, symbol, ratio = words
    return CovarianceResult(
        title, hypothesis, symbol, samples, calibration, _tails=tails, _ratio=ratio
    )


def _mixture(law: nulls.ScalarLaw, kappa: FloatArray) -> ChiSquareMixture:
    """What becomes of `law` in large samples of this kurtosis."""
    # Bartlett's correction, in its exact form: for κ = 0 the mean is right.
    count = constraints(law)
    scale = law.mean / count
    of_shape = scale * (1 + kappa)  # No sample has an estimate below -2/3.
    if not isinstance(law, (nulls.KnownCovariance, nulls.BoxM)):
        return ChiSquareMixture((of_shape, count))
    # The constraints on a covariance's overall size feel the tails more than those on its shape.
    on_size = len(law.dfs) - 1 if isinstance(law, nulls.BoxM) else 1
    of_size = scale * np.maximum(1 + kappa * (1 + law.p / 2), _LEAST_WEIGHT)
    return ChiSquareMixture((of_shape, count - on_size), (of_size, on_size))


def _elliptical(
    samples: Sequence[Data], law: nulls.ScalarLaw, statistic: FloatArray, tails: Tails, wanted: Plan
) -> Calibration:
    refuse_exact(wanted, 'assume="elliptical"')
    for sample in samples:
        if not sample.has_rows:
            raise TypeError(
                'assume="elliptical" estimates the kurtosis, so it needs rows, not Moments'
            )
    usual, kappa = tails.estimates(samples)
    tails.kurtosis = usual[()]
    if kappa.shape != statistic.shape:
        kappa = np.broadcast_to(kappa, statistic.shape)
    mixture = _mixture(law, kappa[()])
    basis = "large-sample approximation for elliptical data"
    if wanted.method == "simulation":
        return _SimulatedElliptical(
            mixture, statistic, f"of the {basis}", wanted, partial(_member, mixture)
        )
    return _Elliptical("approximation", mixture, statistic, basis)
