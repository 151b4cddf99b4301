"""Data for the tests of principal components and canonical correlations."""

import json

import numpy as np

from support import DATA


def in_r(task):
    """The cases of this task whose results R has computed."""
    cases = json.loads((DATA / "components-in-r.json").read_text())
    return [case for case in cases if case["task"] == task]


def planted(rng, n, p, rank, batch=()):
    """Unit noise around `rank` factors that load on every variable and are of similar strength."""
    loadings = np.linalg.qr(rng.standard_normal((p, rank)))[0].T
    loadings *= np.sqrt(p * np.linspace(3, 1.5, len(loadings)))[:, None]
    factors = rng.standard_normal((*batch, n, len(loadings)))
    return factors @ loadings + rng.standard_normal((*batch, n, p))
