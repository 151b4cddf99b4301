//! The kernels of the hypothesis tests.

use covara::inference as kernels;
use covara::inference::{Hypothesis, MaxResampler};
use numpy::PyReadwriteArrayDyn;
use numpy::prelude::*;

use crate::calls::*;

#[pyclass(frozen, module = "covara._core.inference")]
pub struct Resampler(MaxResampler);

#[pymethods]
impl Resampler {
    #[new]
    fn new(rows: &Input) -> PyResult<Self> {
        MaxResampler::new(&matrices(rows, "x")?).map(Self).or_raise()
    }

    fn draw(&self, py: Python, shape: Vec<usize>, seed: u128, start: u64) -> PyResult<Object> {
        Output::new(py, &shape)?
            .compute(LONG, |context, values| self.0.draw(context, Seed(seed), start, values))
    }
}

#[pymodule]
pub mod inference {
    #[pymodule_export]
    use super::Resampler;
    use super::*;

    #[pyfunction]
    fn sphericity(cov: &Input, rtol: f64) -> PyResult<Object> {
        apply_square((cov, "cov"), 0, (false, Some(rtol)), None, kernels::sphericity)
    }

    #[pyfunction]
    fn independence(cov: &Input, rtol: f64) -> PyResult<Object> {
        apply_square((cov, "cov"), 0, (false, Some(rtol)), None, kernels::independence)
    }

    #[pyfunction]
    fn divergence(cov: &Input, stated: &Input, df: f64, rtol: f64) -> PyResult<Object> {
        let stacks = together([square(cov, "x")?, square(stated, "cov")?])?;
        fill_one(&stacks, &[], |context, stacks, out| {
            kernels::divergence(context, stacks, df, rtol, out)
        })
    }

    #[pyfunction]
    fn hypothesis(
        cov: &Input,
        gaps: &Input,
        terms: Vec<usize>,
        center: Vec<f64>,
        scales: Vec<f64>,
        unsquared: bool,
        rtol: f64,
    ) -> PyResult<Object> {
        let stacks = together([square(cov, "x")?, matrices(gaps, "x")?])?;
        let ([within, gaps], terms) = (&stacks, &terms);
        let job = Hypothesis { within, gaps, terms, center: &center, scales: &scales, unsquared };
        fill_one(&stacks, &[job.size()], |context, _, out| job.run(context, rtol, out))
    }

    #[pyfunction]
    fn least_squares(
        basis: &Input,
        y: &Input,
        has_constant: bool,
    ) -> PyResult<([Object; 3], bool)> {
        let (basis, responses) = (&matrices(basis, "the design")?, &matrices(y, "responses")?);
        let (k, p) = (basis.columns, responses.columns);
        fill_and(responses, [&[p, k], &[p, p], &[p]], |context, responses, values| {
            kernels::LeastSquares { basis, responses, has_constant }.run(context, values)
        })
    }

    #[pyfunction]
    fn box_m(covs: List<Input>, dfs: List<f64>, rtol: f64) -> PyResult<Object> {
        let stacks = by_group(&covs, |cov| Ok([square(cov, "x")?]))?;
        fill_one(&stacks[0], &[], |context, _, out| {
            kernels::box_m(context, stacks.as_flattened(), &dfs, rtol, out)
        })
    }

    #[pyfunction]
    fn wald(groups: List<(Input, Input)>, weights: List<f64>, rtol: f64) -> PyResult<Object> {
        let stacks = by_group(&groups, |(mean, cov)| Ok([vectors(mean, "x")?, square(cov, "x")?]))?;
        fill_one(&stacks[0], &[], |context, _, out| {
            kernels::wald(context, &stacks, &weights, rtol, out)
        })
    }

    #[pyfunction]
    fn largest_welch(powers: &Input, sizes: [f64; 2]) -> PyResult<Object> {
        let stack = matrices(powers, "x")?;
        fill_one(&stack, &[], |context, stack, values| {
            kernels::largest_welch(context, stack, sizes, values)
        })
    }

    #[pyfunction]
    fn pooled_moments(first: &Input, others: List<Input>) -> PyResult<([Object; 2], bool)> {
        covara::memory::require_room(others.len(), 1024).or_raise()?;
        let arrays = [first].into_iter().chain(&*others);
        let groups = arrays.map(|rows| matrices(rows, "x"));
        let groups = groups.collect::<PyResult<Vec<_>>>()?;
        let longest = groups.iter().fold(&groups[0], |a, b| if b.rows > a.rows { b } else { a });
        let p = longest.columns;
        fill_and(longest, [&[others.len(), p], &[p, p]], |context, _, values| {
            covara::moments::pooled_moments(context, &groups, values)
        })
    }

    #[pyfunction]
    fn center_columns(x: &Input) -> PyResult<([Object; 2], bool)> {
        let rows = matrices(x, "x")?;
        let (n, p) = (rows.rows, rows.columns);
        fill_and(&rows, [&[n, p], &[p]], covara::moments::center_columns)
    }

    /// x - y, whether it is finite, and if so the first data set and column where it is constant.
    #[pyfunction]
    fn differences(
        x: &Input,
        y: &Input,
        epsilon: f64,
    ) -> PyResult<(Object, bool, Option<[usize; 2]>)> {
        let pair = together([matrices(x, "x")?, matrices(y, "y")?])?;
        let (result, (finite, constant)) =
            fill_one_and(&pair, &[pair[0].rows, pair[0].columns], |context, pair, out| {
                Ok(match kernels::differences(context, pair, out)? {
                    true => (true, kernels::constant_difference(context, pair, epsilon)?),
                    false => (false, None),
                })
            })?;
        Ok((result, finite, constant.map(Into::into)))
    }

    #[pyfunction]
    fn matched_f(solved: &Input, n: f64, m: f64) -> PyResult<[Object; 2]> {
        let stack = square(solved, "cov")?;
        fill(&stack, [&[], &[]], |context, stack, values| {
            kernels::matched_f(context, stack, [n, m], values)
        })
    }

    #[pyfunction]
    fn intervals(
        center: &Input,
        variances: &Input,
        bound: &Input,
    ) -> PyResult<([Object; 2], bool)> {
        let stacks = together([
            vectors(center, "x")?,
            vectors(variances, "cov")?,
            scalars(bound, "level")?,
        ])?;
        fill_and(&stacks, [&[stacks[0].rows]; 2], kernels::intervals)
    }

    #[pyfunction]
    fn kurtosis(samples: List<(Input, Input)>) -> PyResult<[Object; 2]> {
        let stacks = by_group(&samples, |(distances, rank)| {
            Ok([vectors(distances, "x")?, scalars(rank, "x")?])
        })?;
        let longest =
            stacks.iter().max_by_key(|[distances, _]| distances.rows).unwrap_or(&stacks[0]);
        fill(longest, [&[], &[]], |context, _, outs| kernels::kurtosis(context, &stacks, outs))
    }

    #[pyfunction]
    fn pairs_of(matrices: &Input) -> PyResult<Object> {
        let stack = square(matrices, "the matrices")?;
        let pairs = stack.rows * stack.rows.saturating_sub(1) / 2;
        fill_one(&stack, &[pairs], kernels::pairs_of)
    }

    #[pyfunction]
    fn matrices_of(pairs: &Input, p: usize) -> PyResult<Object> {
        let stack = vectors(pairs, "the pairs")?;
        fill_one(&stack, &[p, p], |context, stack, values| {
            kernels::matrices_of(context, stack, p, values)
        })
    }

    /// Overwrites `cov`, which is in C order.
    #[pyfunction]
    fn correlation_statistics(mut cov: PyReadwriteArrayDyn<f64>, dfs: Vec<f64>) -> PyResult<f64> {
        let (py, p) = (cov.py(), cov.shape().last().copied().unwrap_or(0));
        let entries = cov.as_slice_mut()?;
        run_sized(py, entries.len(), |context| {
            kernels::correlation_statistics(context, entries, p, &dfs)
        })
    }
}
