"""The part of the table of public calls that covers designs and the tables made from tests."""

_MODEL = "linear_model('C(a)', {'a': labels}, responses=x)"

# fmt: off
DESIGN_CALLS = [
    *(_MODEL + method for method in [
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
]
# fmt: on
