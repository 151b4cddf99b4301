"""Whole tests with exact p-values against the peers' approximate ones, and statistics on stacks."""

from functools import partial

import numpy as np

import covara
from harness import AT_LEAST_EVEN, Contest, benchmark, close, differ_by_less_than, library, normal

pd = library("pandas")
pingouin = library("pingouin")
sm = library("statsmodels.stats.multivariate")
sm_manova = library("statsmodels.multivariate.manova")


def one_data_set(name, targets=None):
    """Registers a function from three samples to our call and the peers'."""

    def register(build):
        @benchmark(f"test {name}", sizes=[4, 20], targets=targets or {20: 3})
        def contest(p):
            ours, peers = build(*normal(3, 10 * p + 10, p))
            return Contest(lambda: ours().pvalue, peers, differ_by_less_than(0.02))

    return register


def with_either_assumption(name):
    """Likewise for a test that takes `assume`. The peers always assume Gaussian rows."""

    def register(build):
        @one_data_set(name)
        def gaussian(*samples):
            test, peers = build(*samples)
            return partial(test, assume="gaussian"), peers

        one_data_set(f"{name}, default assume", AT_LEAST_EVEN)(build)

    return register


def long_frame(*samples):
    labels = np.repeat(list("abc"), len(samples[0]))
    return pd.DataFrame(np.vstack(samples)).rename(columns=str).assign(group=labels)


@one_data_set("mean")
def _(x, *_):
    return lambda: covara.mean_test(x), {
        "statsmodels": lambda: sm.test_mvmean(x).pvalue,
        "pingouin": lambda: pingouin.multivariate_ttest(x)["pval"].iloc[0],
    }


@one_data_set("two means")
def _(x, y, _):
    return lambda: covara.two_sample_mean_test(x, y, equal_cov=True), {
        "statsmodels": lambda: sm.test_mvmean_2indep(x, y).pvalue,
        "pingouin": lambda: pingouin.multivariate_ttest(x, y)["pval"].iloc[0],
    }


@one_data_set("manova")
def _(*samples):
    rows, design = (
        np.vstack(samples),
        np.repeat([[1, 0, 0], [1, 1, 0], [1, 0, 1]], len(samples[0]), 0),
    )

    def statsmodels():
        table = (
            sm_manova.MANOVA(rows, design)
            .mv_test([("group", np.eye(3)[1:])])
            .results["group"]["stat"]
        )
        return table["Pr > F"].iloc[0]

    return lambda: covara.manova(*samples), {"statsmodels": statsmodels}


@with_either_assumption("covariance")
def _(x, *_):
    cov = np.eye(x.shape[1])
    return partial(covara.covariance_test, x, cov), {
        "statsmodels": lambda: sm.test_cov(np.cov(x.T), len(x), cov).pvalue
    }


@with_either_assumption("sphericity")
def _(x, *_):
    return partial(covara.sphericity_test, x), {
        "statsmodels": lambda: sm.test_cov_spherical(np.cov(x.T), len(x)).pvalue
    }


@with_either_assumption("repeated measures")
def _(x, *_):
    frame = pd.DataFrame(x)
    return partial(covara.sphericity_test, frame, contrasts="repeated"), {
        "pingouin": lambda: pingouin.sphericity(frame).pval
    }


@with_either_assumption("box m")
def _(*samples):
    counts = [len(x) for x in samples]
    return partial(covara.equal_covariance_test, *samples), {
        "statsmodels": lambda: sm.test_cov_oneway([np.cov(x.T) for x in samples], counts).pvalue
    }


@with_either_assumption("box m of a frame")
def _(*samples):
    frame = long_frame(*samples)
    columns = list(frame.columns[:-1])
    return partial(covara.equal_covariance_test, frame, by="group"), {
        "pingouin": lambda: pingouin.box_m(frame, columns, "group")["pval"].iloc[0]
    }


@with_either_assumption("independence")
def _(x, *_):
    half = x.shape[1] // 2
    blocks, sizes = [range(half), range(half, x.shape[1])], [half, x.shape[1] - half]
    return partial(covara.independence_test, x, blocks), {
        "statsmodels": lambda: sm.test_cov_blockdiagonal(np.cov(x.T), len(x), sizes).pvalue
    }


def moments(x):
    # A product finds the means several times faster than a reduction over the middle axis.
    mean = np.full(x.shape[-2], 1 / x.shape[-2]) @ x
    centered = x - mean[..., None, :]
    return mean, centered.mT @ centered


def logdet(scatter):
    return np.linalg.slogdet(scatter)[1]


def hotelling(x):
    (mean, scatter), n = moments(x), x.shape[-2]
    return n * (n - 1) * np.vecdot(mean, np.linalg.solve(scatter, mean[..., None])[..., 0])


def mauchly(x):
    scatter, p = moments(x)[1], x.shape[-1]
    return p * np.log(np.einsum("...ii", scatter) / p) - logdet(scatter)


def known_covariance(x):
    scatter, df, p = moments(x)[1], x.shape[-2] - 1, x.shape[-1]
    trace = scatter.reshape(-1, p * p) @ np.linalg.inv(np.eye(p)).ravel()
    return trace.reshape(x.shape[:-2]) - df * (logdet(scatter) - p * np.log(df) + p)


def bartlett(x):
    scatter = moments(x)[1]
    return np.log(np.einsum("...ii->...i", scatter)).sum(-1) - logdet(scatter)


def student(x):
    scatter, p = moments(x)[1], x.shape[-1]
    scale = np.einsum("...ii->...i", scatter) ** -0.5
    r = scatter * scale[..., None] * scale[..., None, :]
    r.reshape(-1, p * p)[:, :: p + 1] = np.nan
    return r * np.sqrt((x.shape[-2] - 2) / (1 - r * r))


def box(*samples):
    scatters, (n, p), k = [moments(x)[1] for x in samples], samples[0].shape[-2:], len(samples)
    return (n - 1) * (k * (logdet(sum(scatters)) - p * np.log(k)) - sum(map(logdet, scatters)))


def wilks(*samples):
    means, scatters = zip(*map(moments, samples), strict=True)
    gaps, error = np.stack(means, axis=-2), sum(scatters)
    gaps -= (sum(means) / len(means))[..., None, :]
    return logdet(error + samples[0].shape[-2] * gaps.mT @ gaps) - logdet(error)


def on_stacks(name, test, baseline, groups=1):
    @benchmark(f"statistic {name}", sizes=[3, 10, 20], targets={20: 4})
    def contest(p):
        count = min(10**5, 4 * 10**6 // (groups * p * p))
        samples = normal(groups, count, 2 * p + 5, p)
        return Contest(
            lambda: test(*samples).statistic,
            {"NumPy": lambda: baseline(*samples)},
            lambda ours, theirs: close(np.nan_to_num(ours), np.nan_to_num(theirs)),
            count,
        )


on_stacks("mean", covara.mean_test, hotelling)
on_stacks("manova", covara.manova, wilks, groups=3)
on_stacks(
    "covariance",
    lambda x: covara.covariance_test(x, np.eye(x.shape[-1]), assume="gaussian"),
    known_covariance,
)
on_stacks("sphericity", partial(covara.sphericity_test, assume="gaussian"), mauchly)
on_stacks("box m", partial(covara.equal_covariance_test, assume="gaussian"), box, groups=3)
on_stacks("independence", partial(covara.independence_test, assume="gaussian"), bartlett)
on_stacks("correlation", covara.correlation_test, student)
