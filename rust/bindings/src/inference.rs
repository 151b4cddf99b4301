//! The kernels of the hypothesis tests.

use covara::Seed;
use covara::inference as kernels;
use covara::inference::{Divergence, Hypothesis, MaxResampler};
use numpy::PyReadwriteArrayDyn;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::calls::*;

#[pyclass(frozen, module = "covara._core.inference")]
pub struct Resampler(MaxResampler);

#[pymethods]
impl Resampler {
    #[new]
    fn new(rows: &Input) -> PyResult<Self> {
        MaxResampler::new(&matrices(rows, "x")?).map(Self).or_raise()
    }

    fn draw<'py>(
        &self,
        py: Python<'py>,
        shape: Vec<usize>,
        seed: u128,
        start: u64,
    ) -> PyResult<Any<'py>> {
        Output::new(py, &shape)?
            .compute(|context, values| self.0.draw(context, Seed(seed), start, values))
    }
}

#[pymodule]
pub mod inference {
    #[pymodule_export]
    use super::Resampler;
    use super::*;

    #[pyfunction]
    fn sphericity<'py>(cov: &Input<'py>, rtol: f64) -> PyResult<Any<'py>> {
        apply((kernels::sphericity, 0), (cov, "cov"), (false, Some(rtol)), None)
    }

    #[pyfunction]
    fn independence<'py>(cov: &Input<'py>, rtol: f64) -> PyResult<Any<'py>> {
        apply((kernels::independence, 0), (cov, "cov"), (false, Some(rtol)), None)
    }

    #[pyfunction]
    fn divergence<'py>(
        cov: &Input<'py>,
        stated: &Input<'py>,
        df: f64,
        rtol: f64,
    ) -> PyResult<Any<'py>> {
        let [sample, null] = together([square(cov, "x")?, square(stated, "cov")?])?;
        fill_one((&sample, &[cov, stated]), &[], None, |context, values| {
            Divergence { sample: &sample, stated: &null, df }.run(context, rtol, values)
        })
    }

    #[pyfunction]
    fn hypothesis<'py>(
        cov: &Input<'py>,
        gaps: &Input<'py>,
        center: Vec<f64>,
        scales: Vec<f64>,
        unsquared: bool,
        rtol: f64,
    ) -> PyResult<Any<'py>> {
        let [within, rows] = together([square(cov, "x")?, matrices(gaps, "x")?])?;
        let (p, q) = (within.rows, rows.rows);
        let shape = if unsquared { [p, q] } else { [p.min(q); 2] };
        fill_one((&within, &[cov, gaps]), &shape, None, |context, out| {
            Hypothesis { within: &within, gaps: &rows, center: &center, scales: &scales, unsquared }
                .run(context, rtol, out)
        })
    }

    #[pyfunction]
    fn least_squares<'py>(
        basis: &Input<'py>,
        y: &Input<'py>,
        has_constant: bool,
    ) -> PyResult<([Any<'py>; 3], bool)> {
        let (basis, responses) = (&matrices(basis, "the design")?, &matrices(y, "responses")?);
        let (k, p) = (basis.columns, responses.columns);
        fill_and((responses, &[y]), [&[p, k], &[p, p], &[p]], None, |context, values| {
            kernels::LeastSquares { basis, responses, has_constant }.run(context, values)
        })
    }

    #[pyfunction]
    fn box_m<'py>(
        #[pyo3(from_py_with = listed)] covs: Vec<Input<'py>>,
        #[pyo3(from_py_with = listed)] dfs: Vec<f64>,
        rtol: f64,
    ) -> PyResult<Any<'py>> {
        covara::memory::require_room(covs.len(), 1024).or_raise()?;
        let mut stacks = covs.iter().map(|cov| square(cov, "x")).collect::<PyResult<Vec<_>>>()?;
        broadcast(&mut stacks.iter_mut().collect::<Vec<_>>()).or_raise()?;
        let first = stacks.first().ok_or_else(|| PyValueError::new_err("there are no groups"))?;
        fill_one((first, &[&covs[0]]), &[], None, |context, values| {
            kernels::box_m(context, &stacks, &dfs, rtol, values)
        })
    }

    #[pyfunction]
    fn wald<'py>(
        #[pyo3(from_py_with = listed)] groups: Vec<(Input<'py>, Input<'py>)>,
        #[pyo3(from_py_with = listed)] weights: Vec<f64>,
        rtol: f64,
    ) -> PyResult<Any<'py>> {
        covara::memory::require_room(groups.len(), 2048).or_raise()?;
        let mut stacks = Vec::with_capacity(groups.len());
        for (mean, cov) in &groups {
            stacks.push([vectors(mean, "x")?, square(cov, "x")?]);
        }
        broadcast(&mut stacks.iter_mut().flatten().collect::<Vec<_>>()).or_raise()?;
        let [_, covs] =
            stacks.first().ok_or_else(|| PyValueError::new_err("there are no groups"))?;
        fill_one((covs, &[&groups[0].1]), &[], None, |context, values| {
            kernels::wald(context, &stacks, &weights, rtol, values)
        })
    }

    #[pyfunction]
    fn largest_welch<'py>(powers: &Input<'py>, sizes: [f64; 2]) -> PyResult<Any<'py>> {
        let stack = matrices(powers, "x")?;
        fill_one((&stack, &[powers]), &[], None, |context, values| {
            kernels::largest_welch(context, &stack, sizes, values)
        })
    }

    #[pyfunction]
    fn pooled_moments<'py>(
        first: &Input<'py>,
        #[pyo3(from_py_with = listed)] others: Vec<Input<'py>>,
    ) -> PyResult<([Any<'py>; 2], bool)> {
        covara::memory::require_room(others.len(), 1024).or_raise()?;
        let arrays = [first].into_iter().chain(&others);
        let groups = arrays.map(|rows| matrices(rows, "x"));
        let groups = groups.collect::<PyResult<Vec<_>>>()?;
        let longest = groups.iter().fold(&groups[0], |a, b| if b.rows > a.rows { b } else { a });
        let p = longest.columns;
        fill_and((longest, &[first]), [&[others.len(), p], &[p, p]], None, |context, values| {
            covara::moments::pooled_moments(context, &groups, values)
        })
    }

    #[pyfunction]
    fn center_columns<'py>(x: &Input<'py>) -> PyResult<([Any<'py>; 2], bool)> {
        let rows = matrices(x, "x")?;
        let items: [&[usize]; 2] = [&[rows.rows, rows.columns], &[rows.columns]];
        fill_and((&rows, &[x]), items, None, |context, values| {
            covara::moments::center_columns(context, &rows, values)
        })
    }

    /// x - y, whether it is finite, and if so the first data set and column where it is constant.
    #[pyfunction]
    fn differences<'py>(
        x: &Input<'py>,
        y: &Input<'py>,
        epsilon: f64,
    ) -> PyResult<(Any<'py>, bool, Option<[usize; 2]>)> {
        let [first, second] = together([matrices(x, "x")?, matrices(y, "y")?])?;
        let (mut finite, mut constant) = (true, None);
        let item = &[first.rows, first.columns];
        let result = fill_one((&first, &[x]), item, None, |context, values| {
            finite = kernels::differences(context, [&first, &second], values)?;
            if finite {
                constant = kernels::constant_difference(context, [&first, &second], epsilon)?;
            }
            Ok(())
        })?;
        Ok((result, finite, constant.map(Into::into)))
    }

    #[pyfunction]
    fn matched_f<'py>(solved: &Input<'py>, n: f64, m: f64) -> PyResult<[Any<'py>; 2]> {
        let stack = square(solved, "cov")?;
        fill((&stack, &[solved]), [&[], &[]], None, |context, values| {
            kernels::matched_f(context, &stack, [n, m], values)
        })
    }

    #[pyfunction]
    fn intervals<'py>(
        center: &Input<'py>,
        variances: &Input<'py>,
        bound: &Input<'py>,
    ) -> PyResult<([Any<'py>; 2], bool)> {
        let [centers, squares, bounds] = together([
            vectors(center, "x")?,
            vectors(variances, "cov")?,
            scalars(bound, "level")?,
        ])?;
        fill_and((&centers, &[center]), [&[centers.rows]; 2], None, |context, values| {
            kernels::intervals(context, [&centers, &squares, &bounds], values)
        })
    }

    #[pyfunction]
    fn kurtosis<'py>(
        #[pyo3(from_py_with = listed)] samples: Vec<(Input<'py>, Input<'py>)>,
    ) -> PyResult<[Any<'py>; 2]> {
        covara::memory::require_room(samples.len(), 2048).or_raise()?;
        let mut stacks = Vec::with_capacity(samples.len());
        for (distances, rank) in &samples {
            stacks.push([vectors(distances, "x")?, scalars(rank, "x")?]);
        }
        broadcast(&mut stacks.iter_mut().flatten().collect::<Vec<_>>()).or_raise()?;
        let longest = stacks.iter().map(|[distances, _]| distances).max_by_key(|stack| stack.rows);
        let longest = longest.ok_or_else(|| PyValueError::new_err("there are no samples"))?;
        fill((longest, &[&samples[0].0]), [&[], &[]], None, |context, values| {
            kernels::kurtosis(context, &stacks, values)
        })
    }

    #[pyfunction]
    fn pairs_of<'py>(matrices: &Input<'py>) -> PyResult<Any<'py>> {
        let stack = square(matrices, "the matrices")?;
        let pairs = stack.rows * stack.rows.saturating_sub(1) / 2;
        fill_one((&stack, &[matrices]), &[pairs], None, |context, values| {
            kernels::pairs_of(context, &stack, values)
        })
    }

    #[pyfunction]
    fn matrices_of<'py>(pairs: &Input<'py>, p: usize) -> PyResult<Any<'py>> {
        let stack = vectors(pairs, "the pairs")?;
        fill_one((&stack, &[pairs]), &[p, p], None, |context, values| {
            kernels::matrices_of(context, &stack, p, values)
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
