"""Asking a stored object the questions that `data/answers-0.2.0.pickle.gz` keeps as text."""

import numpy as np
from scipy import stats

import covara
from covara import estimators, graphical, linalg, nulls, spectral

_ROWS = np.sin(np.arange(360.0) ** 2).reshape(3, 30, 4) @ (np.eye(4) + 0.3)
SCOPE = {
    **{name: getattr(module, name) for module in (covara, nulls) for name in module.__all__},
    **{"graphical": graphical, "linalg": linalg, "spectral": spectral, "estimators": estimators},
    **{"np": np, "stats": stats, "x": _ROWS[0], "y": _ROWS[1], "stack": _ROWS},
    "cov": np.cov(_ROWS[0].T),
    "point": np.arange(4.0) / 4,
    "ring": graphical.Graph(4, [(0, 1), (1, 2), (2, 3), (3, 0)]),
    "chain": graphical.Graph.banded(4, 1),
}


def answer(question, subject):
    """What `question` says of `it`, as one flat array of numbers."""
    return _flat(eval(question, SCOPE | {"it": subject}))


def _flat(value):
    if isinstance(value, tuple | list):
        return np.concatenate([[], *map(_flat, value)])
    return np.ravel(np.asarray(value, float))
