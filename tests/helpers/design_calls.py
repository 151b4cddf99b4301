"""The part of the table of public calls that covers designs and the tables made from tests."""

_MODEL = "linear_model('C(a)', {'a': labels}, responses=x)"

# fmt: off
DESIGN_CALLS = [
    *(_MODEL + method for method in [
        "", ".anova(k)['C(a)']", ".anova(size).to_frame()", ".test('C(a)', value=number)",
        ".univariate()", ".pairwise('a', 0, level=level)", ".predict()", ".to_frame()",
    ]),
    "repeated_measures(x, 'time', labels)['time']", "repeated_measures(x, 'time').to_frame()",
    "sphericity_test(x, by=labels)", "adjusted_pvalues_frame(shares)",
    "spectral.pca(x).scores_frame(points)", "spectral.cca(x, y).scores_frame(points)",
    "manova(x, y).univariate()", "manova(x, y).pairwise(level=level)",
]
# fmt: on
