//! Reading data: checks, copies and sample moments.

use pyo3::prelude::*;

#[pymodule]
pub mod data {
    use covara::dense::{self, Tolerance};
    use numpy::PyUntypedArrayMethods;
    use pyo3::prelude::*;

    use crate::arrays::view;
    use crate::calls::*;

    #[pyfunction]
    fn is_finite(x: &Input) -> PyResult<bool> {
        let array = view(x, "x")?;
        run_sized(x.py(), x.len() / 16, |context| array.is_finite(context))
    }

    #[pyfunction]
    fn default_rtol(p: usize, epsilon: f64) -> f64 {
        Tolerance::of_size(p, epsilon).rtol
    }

    /// The rounding, the asymmetry, and the limits for a difference, a root and data.
    #[pyfunction]
    fn tolerances(p: usize, epsilon: f64) -> [f64; 5] {
        let own = Tolerance::of_size(p, epsilon);
        let (root, data) = (Tolerance::of_root(p), Tolerance::of_data(epsilon));
        [own.rounding, own.asymmetry, own.of_difference(), root, data]
    }

    /// The largest ratio of a mean's size to its standard deviation, where that is not zero.
    #[pyfunction]
    fn largest_offset(mean: &Input, cov: &Input) -> PyResult<f64> {
        let [means, covs] = together([vectors(mean, "mean")?, square(cov, "cov")?])?;
        run_sized(mean.py(), mean.len(), |_| Ok(covara::moments::largest_offset(&means, &covs)))
    }

    #[pyfunction]
    fn symmetric_copy<'py>(matrices: &Input<'py>) -> PyResult<Any<'py>> {
        let stack = square(matrices, "cov")?;
        fill_one((&stack, &[matrices]), &[stack.rows; 2], None, |context, values| {
            covara::dense::symmetric_copy(context, &stack, values)
        })
    }

    #[pyfunction]
    fn submatrices<'py>(matrices: &Input<'py>, chosen: Vec<usize>) -> PyResult<Any<'py>> {
        let stack = square(matrices, "cov")?;
        fill_one((&stack, &[matrices]), &[chosen.len(); 2], None, |context, values| {
            covara::dense::submatrices(context, &stack, &chosen, values)
        })
    }

    #[pyfunction]
    fn moments<'py>(x: &Input<'py>) -> PyResult<([Any<'py>; 3], bool)> {
        let stack = matrices(x, "x")?;
        let p = stack.columns;
        fill_and((&stack, &[x]), [&[p], &[p], &[p, p]], None, |context, values| {
            dense::moments(context, &stack, values)
        })
    }

    #[pyfunction]
    fn rolling<'py>(x: &Input<'py>, window: usize, step: usize) -> PyResult<([Any<'py>; 3], bool)> {
        let stack = matrices(x, "x")?;
        let (p, count) = (stack.columns, stack.rows.saturating_sub(window) / step.max(1) + 1);
        fill_and(
            (&stack, &[x]),
            [&[count, p], &[count, p], &[count, p, p]],
            None,
            |context, values| {
                covara::moments::rolling_moments(context, &stack, (window, step), values)
            },
        )
    }

    #[pyfunction]
    fn weighted<'py>(x: &Input<'py>, weights: &Input<'py>) -> PyResult<([Any<'py>; 4], bool)> {
        let [stack, each] = together([matrices(x, "x")?, vectors(weights, "weights")?])?;
        let p = stack.columns;
        fill_and((&stack, &[x]), [&[2], &[p], &[p], &[p, p]], None, |context, values| {
            covara::moments::weighted_moments(context, [&stack, &each], values)
        })
    }

    /// Each sample is a result of `weighted`.
    #[pyfunction]
    fn pool_weighted<'py>(
        first: [Input<'py>; 4],
        second: [Input<'py>; 4],
    ) -> PyResult<[Any<'py>; 4]> {
        let [[a, b, c, d], [e, f, g, h]] = [&first, &second].map(|[weight, mean, low, cov]| {
            [
                vectors(weight, "weights"),
                vectors(mean, "mean"),
                vectors(low, "mean"),
                square(cov, "cov"),
            ]
        });
        let stacks = together([a?, b?, c?, d?, e?, f?, g?, h?])?;
        let (cov, p) = (&stacks[3], stacks[3].rows);
        fill((cov, &[&first[3]]), [&[2], &[p], &[p], &[p, p]], None, |context, values| {
            covara::moments::pool_weighted(context, stacks.each_ref(), values)
        })
    }

    /// A count, a mean, its remainder and a covariance.
    type Sample<'py> = (usize, Input<'py>, Input<'py>, Input<'py>);

    fn stacks<'a>((_, mean, low, cov): &'a Sample) -> PyResult<[Stack<'a>; 3]> {
        Ok([vectors(mean, "mean")?, vectors(low, "mean")?, square(cov, "cov")?])
    }

    #[pyfunction]
    fn scatter_about<'py>(sample: Sample<'py>, b: &Input<'py>) -> PyResult<Any<'py>> {
        let [mean, low, cov] = stacks(&sample)?;
        let all = together([mean, low, cov, vectors(b, "b")?])?;
        fill_one((&all[2], &[b]), &[all[2].rows; 2], None, |context, values| {
            covara::moments::scatter_about(context, sample.0, all.each_ref(), values)
        })
    }

    #[pyfunction]
    fn pool<'py>(first: Sample<'py>, second: Sample<'py>) -> PyResult<[Any<'py>; 3]> {
        let mut samples = [stacks(&first)?, stacks(&second)?];
        let [[a, b, c], [d, e, f]] = &mut samples;
        broadcast(&mut [a, b, c, d, e, f]).or_raise()?;
        let [mean, _, cov] = &samples[0];
        let items: [&[usize]; 3] = [&[mean.rows], &[mean.rows], &[cov.rows; 2]];
        fill((cov, &[&first.1]), items, None, |context, values| {
            covara::moments::pool(context, [first.0, second.0], &samples, values)
        })
    }
}
