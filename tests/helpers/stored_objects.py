"""Objects that users keep in pickles, each with what they go on to ask of it."""

import numpy as np

import covara
from covara import graphical, nulls, spectral

ROWS = np.sin(np.arange(120.0) ** 2).reshape(40, 3)
COV, POINT = np.cov(ROWS.T), np.ones(3)
SINGULAR = ROWS[:3, :2] @ ROWS[:3, :2].T
CHAIN = graphical.Graph.banded(3, 1)


def of_vector_law(law):
    draws = law.rvs(2, rng=0)
    given = law.condition([0], draws[0, ..., :1])
    return draws, law.logpdf(draws), law.cov, given.cov, law.transform(np.tri(law.p)).logpdf(draws)


def of_gaussian(law):
    more = law.entropy, law.karhunen_loeve[0], law.whiten(law.mean), (law + law).cov
    return *of_vector_law(law), *more, law.moments(9).rvs(rng=0).cov


def of_matrix_law(law):
    return law.rvs(2, rng=0), law.logpdf(COV), law.mean, law.entropy


def of_moments(moments):
    return moments.cov, moments.rtol, (moments + moments).cov, covara.mean_test(moments).pvalue


def of_model(model):
    draws = model.rvs(2, rng=0)
    return draws, model.logpdf(draws), model.cov, model.precision, model.to_gaussian().entropy


def of_fit(model):
    return *of_model(model), model.loglik, model.test().pvalue


def of_components(result):
    return result.scores(ROWS), *result.intervals(0.9), result.choose_k("cv", rng=0).k


OBJECTS = {
    "gaussian": (lambda: covara.Gaussian(POINT, [COV, 2 * COV], names=list("abc")), of_gaussian),
    "precision": (lambda: covara.Gaussian(POINT, precision=COV), of_gaussian),
    "singular": (lambda: covara.Gaussian(POINT, SINGULAR), of_gaussian),
    "image": (lambda: covara.Gaussian(POINT[:2]).transform(ROWS[:3, :2]), of_gaussian),
    "student": (lambda: covara.StudentT(5, POINT, COV), of_vector_law),
    "wishart": (lambda: covara.Wishart(7, COV), of_matrix_law),
    "inverse wishart": (lambda: covara.InverseWishart(7, COV), of_matrix_law),
    "regression": (
        lambda: covara.Gaussian(POINT, COV).regression([0], [1, 2]),
        lambda result: (result.predict([1, 2]), result.residual_cov),
    ),
    "moments": (lambda: covara.Moments.from_data(ROWS), of_moments),
    "single rows": (lambda: covara.Moments.from_data(np.float32(ROWS + 1e4)), of_moments),
    "single cov": (lambda: covara.Moments(40, POINT, np.float32(COV)), of_moments),
    "null law": (lambda: nulls.BoxM(3, [5, 9]), lambda law: (law.sf(9), law.rvs(2, rng=0))),
    "simulation": (
        lambda: covara.simulate(nulls.Sphericity(3, 9), 100, rng=0),
        lambda run: (run.sf(1), run.isf(0.2), *run.sf_interval(1)),
    ),
    "test": (lambda: covara.mean_test(ROWS), lambda test: (test.pvalue, *test.intervals(0.9))),
    "covariance test": (
        lambda: covara.sphericity_test(ROWS, assume="gaussian"),
        lambda test: (test.pvalue, test.kurtosis),
    ),
    "pca": (lambda: spectral.pca(ROWS), of_components),
    "cca": (
        lambda: spectral.cca(ROWS[:, :1], ROWS[:, 1:]),
        lambda result: (*result.scores(ROWS[:, :1], ROWS[:, 1:]), result.test().pvalue),
    ),
    "completion": (lambda: graphical.complete(COV, CHAIN), of_model),
    "fit": (lambda: graphical.fit(ROWS, CHAIN), of_fit),
    "lasso": (
        lambda: graphical.lasso(ROWS, 0.01),
        lambda model: (*of_model(model), model.refit().cov),
    ),
    "autoregression": (lambda: graphical.AR1(0.5, 1, 3), of_model),
}


def public_numbers(stored):
    """Every public attribute that holds numbers, by name."""
    numbers = {}
    for name in dir(stored):
        try:
            value = None if name.startswith("_") else getattr(stored, name)
        except Exception:  # Some properties have no value for some objects.
            continue
        if isinstance(value, int | float | np.ndarray) and np.asarray(value).dtype.kind in "bif":
            numbers[name] = np.asarray(value)
    return numbers
