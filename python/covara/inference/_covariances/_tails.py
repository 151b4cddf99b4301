"""What tests of a covariance assume about the tails of the data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ... import _core, nulls
from ..._immutable import cached_property, read_only
from ..._inputs._arguments import FloatArray, RealArray, any_of, choice
from ..._samples import Data, Moments
from ..._samples._rows import Rows
from ...distributions._asymptotics import squared_distances
from .._approximations import constraints
from .._calibration import Calibration, Plan, Simulated, gaussian, refuse_exact
from .._checks import Mask, blank
from .._fitted import ChiSquareMixture
from .._result import TestResult
from ._missed_tail import missed_tail
from ._resampled import Either, Resampled, permuted
from ._screen import Findings, Verdict, can_screen, sample_of, screen

Assume: TypeAlias = Literal["auto", "gaussian", "elliptical"]
_ASSUMPTIONS = get_args(Assume)

# Rows with up to this many numbers are copied, since their kurtosis waits until it is read.
_MOST_COPIED = 1 << 16
# An estimate of κ can fall below what any law has, which would make a weight negative.
_LEAST_WEIGHT = 0.01
_REASONS = {
    Verdict.GAUSSIAN: "kurtosis and skewness are consistent with Gaussian data",
    Verdict.LIGHT: "the tails are too light for the Gaussian p-value",
    Verdict.SKEWED: "the rows are too skewed for the Gaussian p-value",
    Verdict.HEAVY: "the tails are too heavy for the Gaussian p-value",
    Verdict.FEW: "so few rows could have missed a long tail, which would lower their spread",
}


def _tested(samples: Sequence[Data], basis: FloatArray | None) -> Sequence[Data]:
    """The samples, or their contrasts if there is a `basis` of those."""
    return samples if basis is None else [sample_of(s.centered() @ basis.T) for s in samples]


def _with_stand_ins(samples: Sequence[Data], statistic: FloatArray) -> tuple[Sequence[Data], Mask]:
    """The samples with harmless rows where the statistic is NaN, and which data sets those are."""
    failed = np.zeros(np.broadcast_shapes(*(sample.batch_shape for sample in samples)), bool)
    # One data set can have several statistics, for a stack of stated covariances.
    numbers = np.broadcast_to(np.arange(failed.size).reshape(failed.shape), statistic.shape)
    failed.flat[numbers[np.isnan(statistic)]] = True
    rng, where = np.random.default_rng(0), failed[..., None, None]
    filled = (np.where(where, rng.standard_normal((s.n, s.p)), s.rows) for s in samples)
    return [sample_of(rows) for rows in filled], failed


def _estimates(samples: Sequence[Data]) -> list[FloatArray]:
    """Mardia's estimate of κ, and the larger of that and a jackknifed one.

    The first runs low under heavy tails, and the jackknife is noisy under light ones.
    """
    return _core.inference.kurtosis([squared_distances(sample) for sample in samples])


class Tails:
    """The kurtosis κ of the tested rows, and what ``assume="auto"`` made of them."""

    verdict: NDArray[np.intp] | None = None

    def __init__(self, samples: Sequence[Data] = (), basis: FloatArray | None = None) -> None:
        self.basis = basis
        #: Each sample's rows, and their moments if the user can still change them.
        self.kept: list[tuple[Rows, Moments | None]] = []
        for sample in samples:
            # The summary of a stack does not show κ.
            if sample.batch_shape or not sample.has_rows:
                self.kept.clear()
                break
            rows = sample._rows()
            if rows.values.size > _MOST_COPIED:
                self.kept.append((rows, sample.moments))
            else:
                self.kept.append((Rows(rows.values.copy(), None, "x", rows.epsilon), None))

    @cached_property
    def kurtosis(self) -> FloatArray | None:
        """κ, if the rows are enough to tell. It is refused if they have changed."""
        samples = [Data(rows, "x") for rows, _ in self.kept]
        for sample, (_, tested) in zip(samples, self.kept, strict=True):
            if tested is not None and not np.array_equal(sample.moments.cov, tested.cov):
                raise ValueError("x has changed since the test; test a copy to read its kurtosis")
        wanted = _tested(samples, self.basis)
        if not wanted or any(sample.n < sample.p + 2 for sample in wanted):
            return None
        return _estimates(wanted)[0][()]

    @property
    def known_kurtosis(self) -> FloatArray | None:
        """κ, or None where it would be refused."""
        try:
            return self.kurtosis
        except ValueError:
            return None

    def __getstate__(self) -> dict[str, object]:
        return {"kurtosis": self.known_kurtosis, "verdict": self.verdict}


class CovarianceResult(TestResult):
    """A `TestResult` that also reports how far the data's tails are from Gaussian.

    For a stack with ``assume="auto"``, `null` is the law for Gaussian data, which holds only where
    `assumed_gaussian` is true.
    """

    _tails: Tails

    @property
    def kurtosis(self) -> FloatArray | None:
        """The sample's κ, which is 0 for Gaussian data. None if the rows cannot tell.

        It is also None for a stack that is simply assumed to be Gaussian. Under that assumption a
        large sample is not copied, so this is refused if it has been changed since the test.
        """
        return read_only(self._tails.kurtosis)

    @property
    def assumed_gaussian(self) -> NDArray[np.bool_]:
        """Whether each p-value is the one for Gaussian data."""
        if self._tails.verdict is None:
            other = self.method == "permutation" or isinstance(self._calibration, _Elliptical)
            return np.full(self._stack, not other)[()]
        return np.broadcast_to(self._tails.verdict == Verdict.GAUSSIAN, self._stack)[()]

    def _remarks(self) -> list[str]:
        remarks: list[str] = []
        if np.isnan(self.statistic):
            return remarks
        if self._tails.verdict is not None:
            remarks.append(f"Chosen because {_REASONS[int(self._tails.verdict)]}")
        if (kappa := self._tails.known_kurtosis) is not None:
            remarks.append(f"Sample kurtosis: kappa = {kappa:.3g} (0 for Gaussian data)")
        return remarks


class _Elliptical(Calibration):
    @property
    def null(self) -> ChiSquareMixture | nulls.QuadraticForm:
        law: ChiSquareMixture = self.law
        return law if self.statistic.ndim else law.member(())


class _SimulatedElliptical(_Elliptical, Simulated):
    pass


def _member(law: ChiSquareMixture, index: tuple[int, ...]) -> tuple[nulls.QuadraticForm, None]:
    return law.member(index), None


def calibrate(
    samples: Sequence[Data],
    law: nulls.ScalarLaw,
    statistic: FloatArray,
    wanted: Plan,
    assume: Assume,
    basis: FloatArray | None = None,
    stated: RealArray | None = None,
) -> tuple[Calibration, Tails]:
    """For a likelihood ratio whose law for Gaussian data is `law`.

    `basis` has the contrasts that were tested, and `stated` is the covariance tested against.
    """
    finite = _core.data.is_finite(np.asarray(statistic))
    statistic, shape = statistic[()], choice(assume, "assume", _ASSUMPTIONS)
    if shape == "auto":
        p = samples[0].p if basis is None else len(basis)
        screens = wanted.method in ("auto", "simulation") and can_screen(samples, p)
        shape = "auto" if screens else "gaussian"
    if wanted.method == "permutation" or shape == "gaussian" or not constraints(law):
        tails = Tails(samples if finite else (), basis)
        if wanted.method == "permutation":
            return permuted(law, statistic, samples, wanted), tails
        return gaussian(law, statistic, wanted), tails
    refuse_exact(wanted, 'assume="elliptical"')
    if shape == "elliptical" and not all(sample.has_rows for sample in samples):
        raise TypeError('assume="elliptical" estimates the kurtosis, so it needs rows, not Moments')
    tested, tails, failed = _tested(samples, basis), Tails(), None
    if not finite:
        tested, failed = _with_stand_ins(tested, statistic)
    if shape == "elliptical":
        usual, kappa = _estimates(tested)
        tails.kurtosis = usual[()] if failed is None else blank(usual, failed)
        return _elliptical(law, statistic, kappa, wanted), tails
    findings = screen(tested)
    tails.verdict, tails.kurtosis = findings.verdict, findings.kurtosis
    if failed is not None:
        findings.verdict[failed] = Verdict.GAUSSIAN
        tails.kurtosis = None if findings.kurtosis is None else blank(findings.kurtosis, failed)
    calibration = _as_the_rows_suggest(law, statistic, tested, findings, wanted)
    if stated is not None and (found := missed_tail(law, statistic, tested[0], stated, findings)):
        guarded, raised = found
        tails.verdict = np.where(raised, Verdict.FEW, findings.verdict)
        calibration = Either(calibration, guarded, raised) if statistic.ndim else guarded
    return calibration, tails


def _as_the_rows_suggest(
    law: nulls.ScalarLaw,
    statistic: FloatArray,
    samples: Sequence[Data],
    found: Findings,
    wanted: Plan,
) -> Calibration:
    """The Gaussian calibration for the data sets that pass the screen, and another for the rest."""
    calibration = gaussian(law, statistic, wanted)
    if not any_of(found.verdict):
        return calibration
    failed = np.asarray(found.verdict != Verdict.GAUSSIAN)
    if isinstance(law, nulls.KnownCovariance | nulls.Sphericity) and wanted.method == "auto":
        # The bootstrap rejects too seldom under light tails, and few rows make it singular.
        few = samples[0].n <= 2 * samples[0].p + 2
        approximated = failed if few else np.asarray(found.verdict == Verdict.LIGHT)
        if any_of(approximated):
            other = _elliptical(law, statistic, found.jackknifed, wanted)
            calibration = Either(calibration, other, approximated) if statistic.ndim else other
            failed = np.asarray(failed & ~approximated)
    if not any_of(failed):
        return calibration
    return Resampled(law, calibration, samples, found, failed, wanted)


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
    law: nulls.ScalarLaw, statistic: FloatArray, kappa: FloatArray, wanted: Plan
) -> Calibration:
    mixture = _mixture(law, np.full(statistic.shape, kappa)[()])
    basis = "large-sample approximation for elliptical data"
    if wanted.method == "simulation":
        return _SimulatedElliptical(
            mixture, statistic, f"of the {basis}", wanted, partial(_member, mixture)
        )
    return _Elliptical("approximation", mixture, statistic, basis)
