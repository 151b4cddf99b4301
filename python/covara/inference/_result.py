"""What a test returns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray
from .._inputs._names import Names, Tabular, to_frame
from .._inputs._types import DataFrame
from .._pvalue_text import bound_text, pvalue_text
from .._samples import Data
from ._approximations import Approximation
from ._calibration import Calibration, Textbook
from ._checks import counted


class TestResult(Immutable, Tabular):
    """The outcome of a test. Printing it gives a summary in words.

    For a stack of data sets, each number is an array over the stack.

    Attributes
    ----------
    statistic : float or ndarray
    method : {"exact", "simulation", "approximation", "permutation", "bound"}
        How the p-value is obtained. For "bound", see `pvalue_is_bound`.
    hypothesis : str
        The null hypothesis, in words.
    p : int
        The number of variables.
    names : tuple or None
        The variables' names.

    Examples
    --------
    >>> import covara
    >>> print(covara.sphericity_test(covara.Moments(20, cov=[[2, 1], [1, 1]])))
    Mauchly's test of sphericity
      Null hypothesis: the covariance matrix is a multiple of the identity
      Data: 20 rows, 2 variables
      -log W = 0.81093, W = 0.444444
      p-value = 0.0006766
      Method: exact for Gaussian data, from Sphericity(p=2, df=19)
    """

    # The name would make pytest collect this class.
    __test__ = False

    statistic: FloatArray
    method: str
    hypothesis: str
    p: int
    names: Names
    _samples: list[tuple[Hashable, int, int]]
    _calibration: Calibration
    _title: str
    _symbol: str
    #: The name of exp(-statistic), if that means something.
    _ratio: str | None = None

    def __init__(
        self,
        title: str,
        hypothesis: str,
        symbol: str,
        samples: Sequence[Data],
        calibration: Calibration,
        **details: object,
    ) -> None:
        self._set(
            statistic=calibration.statistic,
            method=calibration.method,
            hypothesis=hypothesis,
            p=samples[0].p,
            names=samples[0].names,
            _samples=[(sample.key, sample.n, sample.omitted) for sample in samples],
            _calibration=calibration,
            _title=title,
            _symbol=symbol,
            **details,
        )

    @property
    def n(self) -> int:
        """The number of rows used."""
        return sum(n for _, n, _ in self._samples)

    @property
    def omitted(self) -> int:
        """The number of rows dropped for a missing value."""
        return sum(omitted for _, _, omitted in self._samples)

    @property
    def groups(self) -> dict[Hashable, int]:
        """The number of rows used in each group, by its label. It is empty for one sample."""
        return {key: n for key, n, _ in self._samples if len(self._samples) > 1}

    @cached_property
    def pvalue(self) -> FloatArray:
        """The probability of a statistic this large. Below 1e-308 or so, use `log_pvalue`."""
        return read_only(self._calibration.pvalue())

    @cached_property
    def log_pvalue(self) -> FloatArray:
        """The natural logarithm of the p-value, which does not underflow."""
        return read_only(self._calibration.log_pvalue())

    @property
    def pvalue_is_bound(self) -> NDArray[np.bool_]:
        """Whether each p-value is only an upper bound.

        That happens below 1e-30, when a MANOVA trace lies past the verified range of its law.
        """
        return self._calibration.is_bound()[()]

    @property
    def null(self) -> Any:
        """The statistic's law under the null hypothesis."""
        return self._calibration.null

    @property
    def standard_error(self) -> FloatArray | None:
        """The Monte Carlo standard error of a simulated p-value, 0 if enumerated, else None."""
        return self._calibration.standard_error()

    @property
    def ratio(self) -> FloatArray | None:
        """Wilks' lambda or Mauchly's W, which is exp(-statistic). None for other statistics."""
        return None if self._ratio is None else np.exp(-self.statistic)

    @property
    def approximation(self) -> Approximation | None:
        """The χ² or F that a textbook approximation rests on, else None."""
        return self._calibration.approximation if isinstance(self._calibration, Textbook) else None

    def to_frame(self) -> DataFrame:
        """A pandas frame of the statistic and p-value, with one row per data set."""
        fields = {
            name: getattr(self, name)
            for name in ("statistic", "ratio", "pvalue", "log_pvalue", "standard_error")
        }
        fields["pvalue_is_bound"] = self.pvalue_is_bound if self.method == "bound" else None
        shape = np.shape(self.statistic)
        columns = {name: np.ravel(values) for name, values in fields.items() if values is not None}
        return to_frame(columns, list(np.ndindex(shape)) if len(shape) > 1 else None)

    def _notebook_frame(self) -> DataFrame | None:
        # Showing a stack must not start a simulation for each of its data sets.
        costly = self._stack and self.method in ("simulation", "permutation")
        return None if costly else TestResult.to_frame(self)

    @property
    def _stack(self) -> tuple[int, ...]:
        return np.shape(self.statistic)

    def _data_line(self) -> str:
        text = f"{counted(self.n, 'row')}, {variables_text(self.p, self.names)}"
        if self.groups:
            text += ", groups " + abridged([f"{key!r} (n = {n})" for key, n in self.groups.items()])
        return data_line(text, self.omitted, self._stack)

    def _findings(self) -> list[str]:
        """The lines about one data set's statistic and p-value."""
        value = f"{self._symbol} = {self.statistic:.6g}"
        if self._ratio is not None:
            value += f", {self._ratio} = {pvalue_text(-float(self.statistic), 6)}"
        pvalue = f"p-value = {pvalue_text(float(self.log_pvalue))}"
        if self.method == "bound":
            pvalue = f"p-value {bound_text(float(self.log_pvalue))}"
        elif self._calibration.is_at_floor():
            pvalue += " (no draw reached the statistic, so it may be far smaller)"
        elif self.standard_error:
            pvalue += f" (standard error {self.standard_error:.2g})"
        return [value, pvalue]

    def _remarks(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        lines = [self._title, f"Null hypothesis: {self.hypothesis}", self._data_line()]
        # Printing a stack computes nothing.
        lines += ["See .statistic and .pvalue"] if self._stack else self._findings()
        lines.append(f"Method: {self._calibration.words()}")
        return "\n  ".join(lines + ([] if self._stack else self._remarks()))


def abridged(items: Sequence[object]) -> str:
    """A list in print, of which a long one shows only the start."""
    more = f", and {len(items) - 6:,} more" if len(items) > 8 else ""
    return ", ".join(map(str, items[:6] if more else items)) + more


def variables_text(p: int, names: Names, noun: str = "variable") -> str:
    """Their number, and their names if they have any."""
    return counted(p, noun) + ("" if names is None else f" ({abridged([*map(repr, names)])})")


def data_line(text: str, omitted: int, stack: tuple[int, ...], unit: str = "row") -> str:
    """A summary's line about the data, given the `text` that describes one data set."""
    if omitted:
        text += f"; {counted(omitted, unit)} with missing values omitted"
    return f"Data: a stack of shape {stack}, each with {text}" if stack else f"Data: {text}"
