"""A call of every public function and method, as text, and ordinary arguments for it."""

import numpy as np
from scipy import stats

import covara
from covara import estimators, graphical, linalg, nulls, plot, spectral
from workloads import ring

NAMES = {
    **{
        name: getattr(module, name)
        for module in (covara, nulls, graphical)
        for name in module.__all__
    },
    **{"linalg": linalg, "spectral": spectral, "plot": plot, "estimators": estimators},
    **{"np": np, "stats": stats},
}


def arguments(p):
    """What the calls may name. Arrays hold small whole numbers, which every dtype can hold."""
    rng = np.random.default_rng(p)
    ones = np.ones((p, p))
    return {
        "cov": np.diag(3.0 + np.arange(p)) + ones,
        "cov2": np.diag(2.0 + 2 * np.arange(p)) + np.eye(p, k=1) + np.eye(p, k=-1),
        "factor": np.tril(ones) + np.eye(p),
        "adjacency": np.eye(p, k=1) + np.eye(p, k=-1),
        "x": rng.integers(0, 30, (3 * p + 9, p)).astype(float),
        "y": rng.integers(0, 30, (3 * p + 9, p)).astype(float),
        "labels": np.arange(3 * p + 9) % 2.0,
        "vector": 1.0 + np.arange(p),
        "points": rng.integers(0, 5, (2, p)).astype(float),
        "b": np.eye(2, p) + 1,
        "values": np.array([1.0, 2.0]),
        "column": np.array([[1.0], [2.0]]),
        "shares": np.array([0.25, 0.5]),
        "counts": np.array([p + 3, p + 5]),
        "edges": np.stack([np.arange(p - 1), np.arange(1, p)], axis=1),
        "first": np.array([0]),
        "last": np.array([p - 1]),
        "RING": ring(p) if p > 2 else graphical.Graph.banded(p, 1),
        "p": p,
        "df": p + 6,
        "zero": 0,
        "k": 1,
        "size": 3,
        "draws": 300,
        "seed": 1,
        "number": 1.0,
        "share": 0.25,
        "level": 0.75,
        "rtol": 2.0**-30,
        "names": [f"v{i}" for i in range(p)],
    }


def _each(subjects, methods):
    return [f"{subject}{method}" for subject in subjects for method in methods]


_RVS = ".rvs(size, rng=seed, start=k)"
_CHAIN = "Graph.banded(p, 1)"
_GAUSSIAN = "Gaussian(vector, cov)"
_RUN = "simulate(ChiSquare(2), 300, rng=0)"
_PCA = "spectral.pca(x)"

# fmt: off
CALLS = [
    *_each(
        ["linalg.precision", "linalg.cholesky", "linalg.logdet", "linalg.correlation",
         "linalg.partial_correlation", "linalg.pinv", "linalg.rank", "linalg.projector",
         "linalg.is_psd"],
        ["(cov, rtol=rtol)"],
    ),
    *_each(["linalg.eigh", "linalg.eigvalsh"], ["(cov)"]),
    *_each(
        ["linalg.schur_complement", "linalg.block_precision", "linalg.regression"],
        ["(cov, first)"],
    ),
    *_each(["linalg.solve", "linalg.squared_mahalanobis"], ["(cov, points)"]),
    "linalg.solve_matrix(cov, cov2)", "linalg.power(cov, share)", "linalg.low_rank(cov, k)",
    *_each(["linalg.log", "linalg.exp", "linalg.nearest_correlation"], ["(cov)"]),
    *_each(["linalg.eigh", "linalg.eigvalsh", "linalg.distance"], ["(cov, cov2)"]),
    "linalg.congruence(b, cov)", "linalg.congruence(factor, cov, cov2)",
    "linalg.geometric_mean([cov, cov2], values)",
    "linalg.nearest_correlation(adjacency, min_eigenvalue=share)",
    "linalg.partial_correlation(cov, pairs=edges, given=[])",
    "linalg.cholesky_update(factor, vector, number)",
    "linalg.precision_update(cov, vector, number)",

    *_each(
        ["Wilks(p, df, k)", "Pillai(p, df, k)", "HotellingLawley(p, df, k)", "Roy(p, df, k)",
         "HotellingT2(p, df)", "ChiSquare(df)", "Sphericity(p, df)", "KnownCovariance(p, df)",
         "BoxM(p, counts)", "Independence(counts, 99)", f"GraphDeviance({_CHAIN}, df)",
         "LargestEigenvalue(p, df)", "QuadraticForm(vector)",
         "MaxT(cov, df, rtol=share, rng=seed)"],
        ["", _RVS, ".sf(values)", ".isf(shares)"],
    ),
    *_each(["Wilks(p, df, 2)"], [".cdf(values)", ".logsf(values)", ".logcdf(values)"]),
    *_each(["Pillai(p, df, 2)", "HotellingLawley(p, df, 2)"], [".logsf(values)", ".ppf(shares)"]),
    "Roy(p, df, 2).power(column, shares, precision=share, rng=seed)",
    "HotellingT2(p, df).power(number, share)",
    "Wilks(p, df, 2).ppf(shares)", f"WishartEigenvalues(p, df){_RVS}",

    "simulate(ChiSquare(2), draws, rng=seed, at=values, start=k)",
    f"simulate({_GAUSSIAN}, draws, statistic=lambda z: z.reshape(len(z), -1).sum(1), rng=0)",
    f"simulate({_GAUSSIAN}.samples(2), draws, statistic=lambda z: z[:, :, 0], rng=0).to_frame()",
    "source(lambda rng, count: rng.random(count)).rvs(size, rng=seed, start=k)",
    *_each(["study(ChiSquare, {'df': [1, 2]}, draws, rng=seed)"],
           [".rejections(share, null={'df': 1})", ".cell(df=1).mean", ".to_frame()"]),
    f"simulate_tail({_GAUSSIAN}, share, statistic=lambda z: z.reshape(len(z), -1).sum(1), "
    "evaluations=5000, rng=seed)",
    *_each(["simulate_tail(Gaussian([0]), 0.01, evaluations=8000, rng=0)"],
           [".sf(values)", ".isf(shares)", ".sf_interval(values, level)",
            ".isf_interval(shares, level)", ".to_frame(level)"]),
    *_each([_RUN], [".sf(values)", ".cdf(values)", ".pvalue(values)", ".isf(shares)",
                    ".ppf(shares)", ".sf_interval(values, level)", ".isf_interval(shares, level)",
                    " + simulate(ChiSquare(2), draws, rng=0, start=300)"]),

    *_each(
        ["Wishart(df, cov)", "InverseWishart(df, cov)"],
        ["", _RVS, ".logpdf(cov2)", ".pdf(factor, cholesky=True)"],
    ),
    "Wishart(df, cov, rtol=rtol).transform(b)", "Wishart(df, cov) + Wishart(k, cov)",
    *_each(
        [_GAUSSIAN, "StudentT(df, vector, cov)"],
        ["", _RVS, ".logpdf(points)", ".pdf(points)", ".loglik(x)", ".whiten(points)",
         ".squared_mahalanobis(points)", ".contains(points)", ".marginal(first)",
         ".condition(first, [number])", ".transform(b, values)", f".samples(df){_RVS}",
         ".cdf(points, rtol=share, rng=seed)", ".logcdf(vector, lower_limit=zero, rtol=share)",
         ".probability(zero, vector, rtol=share)"],
    ),
    *_each(
        ["ScaleMixture(vector, cov, stats.gamma(3))", "Elliptical(vector, cov, stats.chi(3))"],
        [_RVS, ".transform(b).cov"],
    ),
    *_each([_GAUSSIAN], [
        ".log_mgf(points)", ".kl(Gaussian(cov=cov2))", " + Gaussian(cov=cov2)",
        ".regression(last, first)", ".regression(last, first).predict([number])",
        ".independent(first, last)", ".ellipsoid(level)", ".concentration(shares)",
        f".moments(df){_RVS}",
    ]),
    "Gaussian(precision=cov, names=names, rtol=rtol)", "Gaussian(vector, cov).to_frame()",
    "Gaussian.fit(x)", "Gaussian.fit(x, vector)", "StudentT.fit(x)", "StudentT.fit(x, df)",
    "Moments.from_data(x, weights=labels)", "Moments.rolling(x, df, k)",
    *_each(["shrink(x)", "shrink(x, 'ledoit-wolf')", "shrink(x, 'oas')"], ["", ".precision"]),
    f"StudentT(df, vector, cov).moments(df){_RVS}",
    "Gaussian.fit(x, nan_policy='em')", f"{_GAUSSIAN}.impute(points)",
    "estimators.ShrunkCovariance().fit(x).score(y)",
    "Moments(df, vector, cov, ddof=k, names=names)", "Moments.from_data(x) + Moments.from_data(y)",
    *_each(["Moments.from_data(x)"], [
        "", ".marginal(first)", ".scatter_about(vector)", ".mean_minus(vector)",
        ".require_varying()",
    ]),
    *_each(
        ["resample.bootstrap(x)", "resample.bootstrap(x, labels)", "resample.sign_flips(x)",
         "resample.permutations(x, labels)"],
        [_RVS, f".moments(){_RVS}"],
    ),
    "resample.sign_flips(points).enumerated().rvs(size)",
    "kurtosis(x)", "cov_of_cov(cov, share)", "delta_method(np.tanh, vector, cov)",

    "mean_test(x, vector)", "mean_test(x, cov=cov)", "mean_test(Moments(df, vector, cov))",
    "mean_test(x, method='simulation', draws=draws, rng=seed)", "mean_test(x).to_frame(level)",
    "mean_test(x).intervals(level, b)", "mean_test(x).confidence_region(level).contains(points)",
    "two_sample_mean_test(x, y, draws=draws, rng=0)", "two_sample_mean_test(x, y, paired=True)",
    "two_sample_mean_test(x, by=labels, equal_cov=True)", "two_sample_mean_test(x, y, cov=cov)",
    "manova(x, y)", "manova(x, by=labels, statistic='roy')",
    "max_mean_test(x, vector, draws=draws, rng=seed)",
    *_each(["max_mean_test(x, draws=300, rng=0)"],
           [".intervals(level)", ".confidence_region(level).contains(points)"]),
    "covariance_test(x, cov)", "sphericity_test(x)", "sphericity_test(x, contrasts=b)",
    "sphericity_test(x, assume='elliptical', draws=300, rng=0)", "sphericity_test(x).to_frame()",
    "equal_covariance_test(x, y)", "equal_covariance_test(x, by=labels, method='approximation')",
    "independence_test(x)", "independence_test(x, [first, last])",
    "correlation_test(x)", "partial_correlation_test(x)", "partial_correlation_test(x, first)",
    *_each(["correlation_test(x)"], [".adjusted()", ".intervals(level)", ".to_frame()"]),
    f"power_of(mean_test, {_GAUSSIAN}, n=df, alpha=share, mean=number)",
    f"power_of(manova, {_GAUSSIAN}, Gaussian(cov=cov2), n=counts, precision=share, rng=seed)",
    f"sample_size(manova, {_GAUSSIAN}, Gaussian(cov=cov), power=level, alpha=share, ratio=values)",
    "prediction_region(x, level).contains(points)",
    "normality_test(x, draws=draws, rng=seed)", "outliers(x, share)",
    "normality_test(x, 'kurtosis', labels, draws=draws)",
    "adjust_pvalues(shares)", "adjust_pvalues(shares, 'by', axis=zero)",

    *_each(["linear_model('C(a)', {'a': labels}, responses=x)"], [
        "", ".anova(k)['C(a)']", ".anova(size).to_frame()", ".test([0, 1], None, number)",
        ".univariate()", ".pairwise('a', 0, level=level)", ".predict()", ".to_frame()",
    ]),
    "repeated_measures(x, 'time', labels)['time']", "repeated_measures(x, 'time').to_frame()",
    "sphericity_test(x, by=labels)", "adjusted_pvalues_frame(shares)",
    "spectral.pca(x).scores_frame(points)", "spectral.cca(x, y).scores_frame(points)",
    "manova(x, y).univariate()", "manova(x, y).pairwise(level=level)",
    *(f"{call}, method='permutation', draws=draws, rng=seed)" for call in [
        "mean_test(x, vector", "two_sample_mean_test(x, y", "two_sample_mean_test(x, y, cov=cov",
        "manova(x, y, statistic='roy'", "equal_covariance_test(x, y", "independence_test(x",
        "correlation_test(x", "partial_correlation_test(x", "partial_correlation_test(x, first",
    ]),
    *("manova(x, y, equal_cov=False, draws=99)" + method for method in [
        "", ".univariate()", ".pairwise()", ".to_frame(level)",
    ]),
    "max_mean_test(x, vector, by=labels, draws=99).intervals(level)",

    "spectral.perturbation(cov, cov2)", "spectral.perturbation(cov, cov2).subspace(k)",
    "spectral.expansion(cov, cov2, k)", "spectral.asymptotics(cov, share, k)",
    "spectral.asymptotics(cov).vector_cov(k)", f"spectral.SampleSpectrum(cov, df){_RVS}",
    "spectral.pca(x, k, standardize=True)", f"spectral.pca({_GAUSSIAN})",
    *_each([_PCA], [
        "", ".scores(points)", ".reconstruct(points)", ".intervals(level)", ".spiked(k)",
        ".intervals(level, 'none')", ".to_frame()", ".choose_k('variance', threshold=level)",
        ".choose_k('test', alpha=share)", ".choose_k('bic')", ".choose_k('cv', folds=size, rng=0)",
        ".choose_k('parallel', draws=30, rng=seed)",
    ]),
    "spectral.sparse_pca(x, k, share)", f"spectral.cca({_GAUSSIAN}, blocks=(first, last))",
    *_each(["spectral.cca(x, y)"], ["", ".scores(points, points)", ".test(zero)", ".to_frame()"]),

    "Graph(p, edges)", "Graph(names)", "Graph.banded(p, k)", "Graph.from_cliques(edges, p)",
    "Graph.from_adjacency(adjacency, names)", "Graph.from_networkx(Graph(p, edges).to_networkx())",
    *_each(["RING"], [".neighbors(k)", ".separates(first, last, [k])"]),
    "Graph.from_adjacency(adjacency).triangulate()",
    "complete(cov)", "complete(cov, RING)", "fit(x, RING)", f"fit(x, {_CHAIN}).test()",
    f"fit_covariance_graph(x, {_CHAIN})", "select(x, share)", "AR1.fit(x, number)",
    *_each([f"complete(cov, {_CHAIN})", "AR1(share, number, p)"], [
        "", _RVS, ".logpdf(points)", ".squared_mahalanobis(points)", ".to_gaussian()",
        ".to_frame()",
    ]),
    "lasso(x, share)", "lasso(x, adjacency, scale='none')", "lasso(x, share, scale='partial')",
    "lasso(x, share).refit()", "lasso_path(x, shares).best(gamma=share)",
    "lasso_path(x, shares).cv(size, rng=seed)", "lasso_path(x).ebic(share)",

    *_each(["estimators.PCA(k).fit(x)"],
           [".transform(points)", ".fit_transform(x)", ".inverse_transform(column)", ".score(y)"]),
    *_each(["estimators.CCA(k).fit(x, y)"],
           [".transform(points)", ".transform_y(points)", ".predict(points)", ".score(x, y)"]),
    *_each(
        ["estimators.GraphicalLasso(share).fit(x)", "estimators.CovarianceSelection().fit(x)"],
        [".mahalanobis(points)", ".score(y)"],
    ),

    "plot.null(ChiSquare(3), number, alpha=share)", "plot.qq(x, level=level)",
    "plot.ellipse(x, level=level, by=labels)", f"plot.ellipse({_GAUSSIAN})",
    f"plot.scree({_PCA}, most=size)", f"plot.biplot({_PCA}, y, by=labels)",
    "plot.power(study(ChiSquare, {'df': [1, 2]}, 300, rng=0), 'df', alpha=share, null={'df': 1})",
    "plot.graph(Graph(p, edges))", "plot.lasso_path(lasso_path(x, shares), most=size)",
]
# fmt: on
