"""Runs that a release left unfinished go on to the result of a run that was never stopped."""

import shutil

import numpy as np
import pytest

import covara
from covara import graphical, nulls, spectral
from support import DATA

COV = np.array([[4.0, 1.0, 0.5], [1.0, 3.0, -0.2], [0.5, -0.2, 1.0]])
MEAN = [1.0, -2.0, 0.5]
GAUSSIAN = covara.Gaussian(MEAN, COV)
CHAIN = graphical.Graph.banded(3, 1)
ROWS = np.sin(np.arange(60.0) ** 2).reshape(20, 3)


def skewed(draws):
    """One number that depends on every entry of a draw, and on its place."""
    entries = draws.reshape(len(draws), -1)
    return entries @ np.arange(1.0, entries.shape[1] + 1)


#: The source and statistic behind each file.
CALLS = {
    "null-law": lambda: (nulls.Wilks(3, 20, 2), None),
    "null-statistic": lambda: (nulls.WishartEigenvalues(3, 9), skewed),
    "wishart": lambda: (covara.Wishart(7, COV), skewed),
    "inverse-wishart": lambda: (covara.InverseWishart(9, COV), skewed),
    "samples": lambda: (GAUSSIAN.samples(5), skewed),
    "moments": lambda: (GAUSSIAN.moments(12), lambda m: skewed(m.mean) + skewed(m.cov)),
    "student": lambda: (covara.StudentT(5, MEAN, COV), skewed),
    "spectrum": lambda: (spectral.SampleSpectrum(COV, 15), lambda s: skewed(s[0]) + skewed(s[1])),
    "tuple": lambda: (
        (GAUSSIAN, nulls.BoxM(2, [5, 8]), nulls.GraphDeviance(CHAIN, 10)),
        lambda x, m, deviance: skewed(x) + m - deviance,
    ),
    "graph": lambda: (graphical.fit(ROWS, CHAIN), skewed),
}


def call(name):
    source, statistic = CALLS[name]()
    # The runs were stopped after the draws that a run is known by, so few are in the files.
    start = 1000 if statistic else 4000
    return {"source": source, "statistic": statistic, "draws": 3000, "start": start, "at": 0.5}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("folder", ["checkpoints-v1", "checkpoints-0.2.0"])
def test_an_unfinished_run_of_a_release_resumes(folder, name, tmp_path):
    path = shutil.copy(DATA / folder / f"{name}.npz", tmp_path)
    assert 0 < covara.Simulation.load(path).draws < 100
    resumed = covara.simulate(**call(name), checkpoint=path)
    whole = covara.simulate(**call(name), rng=7)
    assert (resumed.seed, resumed.ranges, resumed.sf(0.5)) == (7, whole.ranges, whole.sf(0.5))
    shares = np.linspace(0.001, 0.999, 200)
    # The files may come from another instruction set.
    np.testing.assert_allclose(resumed.ppf(shares), whole.ppf(shares), rtol=1e-9)
    assert (resumed.mean, resumed.var) == pytest.approx((whole.mean, whole.var), rel=1e-10)


def test_a_run_is_not_known_by_the_basis_of_a_null_space():
    def run(variances, draws, start=0):
        source = spectral.SampleSpectrum(np.diag(variances), 2)
        return covara.simulate(
            source, draws, statistic=lambda s: s.vectors[:, 0, 0], rng=7, start=start
        )

    released = covara.Simulation.load(DATA / "checkpoints-v1" / "singular-spectrum.npz")
    merged = released + run([4, 3, 2, 1], 150, start=50)
    assert merged.mean == pytest.approx(run([4, 3, 2, 1], 200).mean, rel=1e-10)
    with pytest.raises(ValueError, match="the sources give different draws"):
        released + run([8, 6, 4, 2], 150, start=50)


def test_a_saved_shard_of_a_release_merges_with_a_new_one():
    def run(draws, start=0):
        source = covara.Wishart(7, COV)
        return covara.simulate(source, draws, statistic=skewed, rng=7, at=[200, 300], start=start)

    merged = covara.Simulation.load(DATA / "shard-0.2.0.npz") + run(500, start=1500)
    whole = run(2000)
    assert (merged.draws, merged.sf(200)) == (2000, whole.sf(200))
    assert (merged.mean, merged.isf(0.1)) == pytest.approx((whole.mean, whole.isf(0.1)), rel=1e-9)
