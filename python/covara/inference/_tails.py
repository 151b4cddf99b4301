"""What tests of a covariance assume about the tails of the data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import nulls
from .._arguments import FloatArray, RealArray, choice
from .._data import Data, Moments
from .._immutable import cached_property
from ..distributions._asymptotics import kurtosis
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
        for sample in samples:
            if not sample.has_rows:
                self.rows = []
                break
            rows = sample.unchecked_rows
            copied = rows.size <= _MOST_COPIED
            self.rows.append((rows.copy(), None) if copied else (rows, sample.moments.mean))

    @cached_property
    def kurtosis(self) -> FloatArray | None:
        """The samples' estimates, weighted by their degrees of freedom."""
        samples, self.rows = self.rows, []
        total: Any = 0.0
        try:
            for rows, mean in samples:
                # The caller may have changed rows that were not copied.
                if mean is not None and not np.array_equal(Moments.from_data(rows).mean, mean):
                    return None
                used = (
                    rows
                    if self.basis is None
                    else (rows - rows[..., :1, :].astype(float)) @ self.basis.T
                )
                total = total + kurtosis(used) * (rows.shape[-2] - 1)
        except ValueError:
            return None
        return total / sum(rows.shape[-2] - 1 for rows, _ in samples) if samples else None

    def __getstate__(self) -> dict[str, Any]:
        return {"kurtosis": self.kurtosis}


class CovarianceResult(TestResult):
    """A `TestResult` that also reports how far the data's tails are from Gaussian."""

    _tails: Tails

    @property
    def kurtosis(self) -> FloatArray | None:
        """The sample's κ, which is 0 for Gaussian data. None without enough rows to tell."""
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
        return self.law if np.ndim(self.statistic) else self.law.member(())


class _SimulatedElliptical(_Elliptical, Simulated):
    pass


def _member(law: ChiSquareMixture, index: tuple[int, ...]) -> tuple[Any, None]:
    return law.member(index), None


def calibrate(
    law: nulls.ScalarLaw, statistic: FloatArray, tails: Tails, assume: str, wanted: Plan
) -> Calibration:
    """The calibration of a likelihood ratio whose law for Gaussian data is `law`."""
    # A statistic that is 0 can come out just below it.
    statistic = np.maximum(statistic, 0.0) if statistic.ndim or statistic < 0 else statistic[()]
    if choice(assume, "assume", ("gaussian", "elliptical")) == "gaussian" or not constraints(law):
        return gaussian(law, statistic, wanted)
    refuse_exact(wanted, 'assume="elliptical"')
    if not tails.rows:
        raise TypeError('assume="elliptical" estimates the kurtosis, so it needs rows, not Moments')
    if tails.kurtosis is None:
        raise ValueError('x has too few rows to estimate the kurtosis for assume="elliptical"')

    # The constraints on a covariance's overall size feel the tails more than those on its shape.
    on_size, p = 0, 0
    if isinstance(law, nulls.KnownCovariance | nulls.BoxM):
        on_size, p = len(law.dfs) - 1 if isinstance(law, nulls.BoxM) else 1, law.p
    kappa = np.broadcast_to(tails.kurtosis, np.shape(statistic))
    # Bartlett's correction, in its exact form: for κ = 0 the mean is right.
    scale = law.mean / constraints(law)
    mixture = ChiSquareMixture(
        (scale * np.maximum(1 + kappa, _LEAST_WEIGHT), constraints(law) - on_size),
        (scale * np.maximum(1 + kappa * (1 + p / 2), _LEAST_WEIGHT), on_size),
    )
    basis = "large-sample approximation for elliptical data"
    if wanted.method == "simulation":
        return _SimulatedElliptical(
            mixture, statistic, f"of the {basis}", wanted, partial(_member, mixture)
        )
    return _Elliptical("approximation", mixture, statistic, basis)
