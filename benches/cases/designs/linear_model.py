"""A two-way MANCOVA from the formula to the p-values, alone and for a stack of responses."""

import numpy as np
from scipy import special

import covara
from harness import Contest, benchmark, close, library

pd = library("pandas")
sm_manova = library("statsmodels.multivariate.manova")

TERMS = ["age", "a", "b", "a:b"]


def design(n):
    rng = np.random.default_rng(0)
    cells = rng.permutation(n) % 7 % 6
    factors = {"a": np.array(list("uv"))[cells % 2], "b": np.array(list("pqr"))[cells // 2]}
    return pd.DataFrame({"age": rng.normal(40, 10, n), **factors})


def nearly(ours, theirs):
    """The peers' p-values come from Rao's F, which is exact for these terms."""
    close(ours, theirs, 1e-6)


@benchmark("linear_model two-way MANCOVA", sizes=[60, 1000, 20_000], targets={20_000: 3})
def _(n):
    responses = np.random.default_rng(1).standard_normal((4, n))
    frame = design(n).assign(**{f"y{j}": y for j, y in enumerate(responses)})
    formula = "y0 + y1 + y2 + y3 ~ age + C(a, Sum) * C(b, Sum)"

    def ours():
        return sorted(line.pvalue for line in covara.linear_model(formula, frame).anova(3).values())

    def statsmodels():
        fit = sm_manova.MANOVA.from_formula(formula, frame)
        lines = fit.mv_test(skip_intercept_test=True).results.values()
        return sorted(line["stat"]["Pr > F"].iloc[0] for line in lines)

    return Contest(ours, {"statsmodels": statsmodels}, nearly)


@benchmark("linear_model stack", sizes=[2, 4, 10], targets={10: 4})
def _(p, n=60, count=10_000):
    frame, stack = design(n), np.random.default_rng(1).standard_normal((count, n, p))

    def ours():
        table = covara.linear_model("age + a * b", frame, responses=stack).anova()
        return [table[term].pvalue for term in TERMS]

    def numpy():
        a, b = (pd.get_dummies(frame[name]).to_numpy(float)[:, 1:] for name in "ab")
        blocks = {"": np.ones((n, 1)), "age": frame[["age"]].to_numpy(), "a": a, "b": b}
        blocks["a:b"] = a * b
        basis = np.linalg.qr(np.hstack(list(blocks.values())))[0]
        effects, df = basis.T @ stack, n - basis.shape[1]
        error = stack.mT @ stack - effects.mT @ effects
        logdet, pvalues = np.linalg.slogdet(error)[1], []
        for term in TERMS:
            given = [
                x for name, x in blocks.items() if not {*term.split(":")} <= {*name.split(":")}
            ]
            q = blocks[term].shape[1]
            own = np.linalg.qr(np.hstack([*given, blocks[term]]))[0][:, -q:].T @ basis @ effects
            statistic = np.linalg.slogdet(error + own.mT @ own)[1] - logdet
            s = min(p, q)
            df2 = (df - (p - q + 1) / 2) * s - p * q / 2 + 1
            pvalues.append(special.betainc(df2 / 2, p * q / 2, np.exp(-statistic / s)))
        return pvalues

    return Contest(ours, {"NumPy": numpy}, nearly, count)
