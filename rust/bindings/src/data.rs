//! Reading data: checks, copies and sample moments.

use covara::dense::{self, Tolerance};
use numpy::PyUntypedArrayMethods;

use crate::arrays::view;
use crate::calls::*;

#[pymodule]
pub mod data {
    use super::*;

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
    fn symmetric_copy(matrices: &Input) -> PyResult<Object> {
        let stack = square(matrices, "cov")?;
        fill_one(&stack, &[stack.rows; 2], dense::symmetric_copy)
    }

    #[pyfunction]
    fn submatrices(matrices: &Input, chosen: Vec<usize>) -> PyResult<Object> {
        let stack = square(matrices, "cov")?;
        fill_one(&stack, &[chosen.len(); 2], |context, stack, values| {
            dense::submatrices(context, stack, &chosen, values)
        })
    }

    #[pyfunction]
    fn moments(x: &Input) -> PyResult<([Object; 3], bool)> {
        let stack = matrices(x, "x")?;
        let p = stack.columns;
        fill_and(&stack, [&[p], &[p], &[p, p]], dense::moments)
    }

    #[pyfunction]
    fn rolling(x: &Input, window: usize, step: usize) -> PyResult<([Object; 3], bool)> {
        let stack = matrices(x, "x")?;
        let (p, count) = (stack.columns, stack.rows.saturating_sub(window) / step.max(1) + 1);
        fill_and(&stack, [&[count, p], &[count, p], &[count, p, p]], |context, stack, outs| {
            covara::moments::rolling_moments(context, stack, (window, step), outs)
        })
    }

    #[pyfunction]
    fn weighted(x: &Input, weights: &Input) -> PyResult<([Object; 4], bool)> {
        let stacks = together([matrices(x, "x")?, vectors(weights, "weights")?])?;
        let p = stacks[0].columns;
        fill_and(&stacks, [&[2], &[p], &[p], &[p, p]], covara::moments::weighted_moments)
    }

    /// Each sample is a result of `weighted`.
    #[pyfunction]
    fn pool_weighted(first: [Input; 4], second: [Input; 4]) -> PyResult<[Object; 4]> {
        let ([a, b, c], [d, e, f]) =
            (stacks(&first[1], &first[2], &first[3])?, stacks(&second[1], &second[2], &second[3])?);
        let (own, other, p) =
            (vectors(&first[0], "weights")?, vectors(&second[0], "weights")?, c.rows);
        let stacks = together([own, a, b, c, other, d, e, f])?;
        fill(&stacks, [&[2], &[p], &[p], &[p, p]], covara::moments::pool_weighted)
    }

    /// A count, a mean, its remainder and a covariance.
    type Sample<'py> = (usize, Input<'py>, Input<'py>, Input<'py>);

    fn stacks<'a>(mean: &'a Input, low: &'a Input, cov: &'a Input) -> PyResult<[Stack<'a>; 3]> {
        Ok([vectors(mean, "mean")?, vectors(low, "mean")?, square(cov, "cov")?])
    }

    #[pyfunction]
    fn scatter_about(sample: Sample, b: &Input) -> PyResult<Object> {
        let [mean, low, cov] = stacks(&sample.1, &sample.2, &sample.3)?;
        let all = together([mean, low, cov, vectors(b, "b")?])?;
        fill_one(&all, &[all[2].rows; 2], |context, all, out| {
            covara::moments::scatter_about(context, sample.0, all, out)
        })
    }

    #[pyfunction]
    fn pool(first: Sample, second: Sample) -> PyResult<[Object; 3]> {
        let [a, b] = [&first, &second].map(|(_, mean, low, cov)| stacks(mean, low, cov));
        let mut samples = [a?, b?];
        align(samples.as_flattened_mut())?;
        let [mean, _, cov] = &samples[0];
        fill(cov, [&[mean.rows], &[mean.rows], &[cov.rows; 2]], |context, _, outs| {
            covara::moments::pool(context, [first.0, second.0], &samples, outs)
        })
    }
}
