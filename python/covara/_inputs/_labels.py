"""Labels that put rows in groups."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")


class Labels(NamedTuple):
    """One column of group labels."""

    #: How messages refer to it.
    argument: str
    #: For each row, the position of its label in `distinct`, or -1 if it is missing.
    codes: NDArray[np.integer]
    #: Each label once. No row need have a given one.
    distinct: np.ndarray
    #: Whether the user declared the labels, so that they are taken as they are.
    categorical: bool = False

    def label(self, row: int) -> Hashable:
        """That of one row, as a Python object where NumPy has one that is as precise."""
        label = self.distinct[self.codes[row]]
        plain = isinstance(label, np.generic) and label.dtype.kind not in "mM"
        return label.item() if plain else label  # type: ignore[no-any-return]

    def sorted(self, key: Callable[[Any], int] | None = None) -> Labels:
        """With `distinct` in order. Labels that cannot be compared stay as they are."""
        keys = list(self.distinct if key is None else map(key, self.distinct))
        try:
            order = sorted(range(len(keys)), key=keys.__getitem__)
        except TypeError:
            return self
        if order == list(range(len(order))):
            return self
        ranks = np.full(len(order) + 1, -1)
        ranks[order] = np.arange(len(order))
        return self._replace(codes=ranks[self.codes], distinct=self.distinct[order])

    def checked(self) -> Labels:
        """With blank text marked as missing. Two spellings of one label are refused."""
        if self.categorical or self.distinct.dtype.kind not in "OUST":
            return self
        codes = self.codes
        seen: dict[str, str | bytes] = {}
        for code, label in enumerate(self.distinct.tolist()):
            text = label.decode(errors="replace") if isinstance(label, bytes) else label
            if not isinstance(text, str):
                continue
            if not text.strip():
                codes = np.where(codes == code, -1, codes)
            elif (other := seen.setdefault(_spelling(text), label)) != label:
                shown = ascii if _composed(str(other)) == _composed(text) else repr
                raise ValueError(
                    f"{self.argument} has the labels {shown(other)} and {shown(label)}, which "
                    "differ only in letter case, outer spaces, a final stop, Unicode form or "
                    "invisible characters; spell them alike, or make the column categorical if "
                    "they are different groups"
                )
        return self._replace(codes=codes)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _spelling(text: str) -> str:
    visible = _composed(_COLOR_CODE.sub("", text))
    if not visible.isprintable():
        visible = "".join(filter(str.isprintable, visible))
    return visible.casefold().strip().removesuffix(".").rstrip()


def labels_of_array(values: np.ndarray, argument: str) -> Labels:
    """A vector of labels. They are in order unless they are Python objects."""
    if values.dtype.kind == "i" and len(values):
        # Codes such as 0, 1, 2 need no sorting.
        least, most = int(values.min()), int(values.max())
        if most - least < len(values):
            codes = values.astype(np.intp) - least
            return Labels(argument, codes, least + np.arange(most - least + 1))
    if values.dtype.kind != "O":
        distinct, codes = np.unique(values, return_inverse=True)
        return Labels(argument, np.where(values != values, -1, codes), distinct)
    entries = values.tolist()
    code_of = dict.fromkeys(entries, -1)
    present = [label for label in code_of if not _is_missing(label)]
    code_of.update(zip(present, range(len(present)), strict=True))
    codes = np.fromiter(map(code_of.__getitem__, entries), np.intp, len(entries))
    return Labels(argument, codes, np.fromiter(present, object, len(present)))


def _is_missing(label: object) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA gives no boolean at all.
    same = label == label
    return label is None or not isinstance(same, bool | np.bool_) or not same
