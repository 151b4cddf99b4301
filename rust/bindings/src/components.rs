//! Principal components and their scores.

use covara::Seed;
use covara::components::{self as kernels, Evidence, Projection, Samples};

use pyo3::prelude::*;

use crate::calls::*;

/// The rows; their means, remainders and variances; whether to standardize; and their rounding.
type Rows<'py> = (Input<'py>, Input<'py>, Input<'py>, Input<'py>, bool, f64);

fn samples<'a>(
    (x, mean, rest, variances, standardize, epsilon): &'a Rows,
) -> PyResult<Samples<'a>> {
    let moments = [vectors(mean, "mean")?, vectors(rest, "mean")?, vectors(variances, "mean")?];
    Ok(Samples { rows: matrices(x, "x")?, moments, standardize: *standardize, epsilon: *epsilon })
}

#[pymodule]
pub mod components {
    use super::*;

    #[pyfunction]
    fn column_moments<'py>(x: &Input<'py>) -> PyResult<[Any<'py>; 3]> {
        let rows = matrices(x, "x")?;
        fill((&rows, &[x]), [&[rows.columns][..]; 3], None, |context, outs| {
            covara::moments::column_moments(context, &rows, outs)
        })
    }

    #[pyfunction]
    fn axes_of_matrices<'py>(
        cov: &Input<'py>,
        k: usize,
        rows: Option<Rows<'py>>,
        rtol: f64,
    ) -> PyResult<[Any<'py>; 2]> {
        let (stack, samples) = (square(cov, "cov")?, rows.as_ref().map(samples).transpose()?);
        let evidence = samples.as_ref().map_or(Evidence::Tolerance(rtol), Evidence::Rows);
        // The rows, which may be read again, decide whether the work is long.
        let (largest, p) = (samples.as_ref().map_or(&stack, |samples| &samples.rows), stack.rows);
        fill((largest, &[cov]), [&[p], &[p, k]], None, |context, outs| {
            kernels::axes_of_matrices(context, (&stack, evidence), k, outs)
        })
    }

    #[pyfunction]
    fn axes_of_rows(rows: Rows, k: usize, wide: bool) -> PyResult<[Any; 2]> {
        let samples = samples(&rows)?;
        fill(
            (&samples.rows, &[&rows.0]),
            [&[k], &[k, samples.rows.columns]],
            None,
            |context, outs| kernels::axes_of_rows(context, (&samples, wide), k, outs),
        )
    }

    #[pyfunction]
    fn leading_signs<'py>(axes: &Input<'py>) -> PyResult<Any<'py>> {
        let stack = vectors(axes, "vectors")?;
        fill_one((&stack, &[axes]), &[], None, |context, signs| {
            kernels::leading_signs(context, &stack, signs)
        })
    }

    /// `terms` are the mean, its remainder and the shift. Also tells whether all is finite.
    #[pyfunction]
    fn project<'py>(
        x: &Input<'py>,
        weights: &Input<'py>,
        terms: [Option<Input<'py>>; 3],
    ) -> PyResult<(Any<'py>, bool)> {
        let (mut points, mut weights) = (matrices(x, "x")?, matrices(weights, "weights")?);
        let mut stacks = [None, None, None];
        for (stack, term) in stacks.iter_mut().zip(&terms) {
            *stack = term.as_ref().map(|term| vectors(term, "mean")).transpose()?;
        }
        let all = stacks.iter_mut().flatten().chain([&mut points, &mut weights]);
        broadcast(&mut all.collect::<Vec<_>>()).or_raise()?;
        let ([mean, remainder, shift], shape) = (stacks, [points.rows, weights.columns]);
        let projection = Projection { mean, remainder, weights, shift };
        let ([mapped], finite) = fill_and((&points, &[x]), [&shape], None, |context, [out]| {
            projection.apply(context, &points, out)
        })?;
        Ok((mapped, finite))
    }

    #[pyfunction]
    fn shuffled_spectra<'py>(x: &Input<'py>, draws: usize, seed: u128) -> PyResult<Any<'py>> {
        let rows = matrices(x, "x")?;
        fill_one((&rows, &[x]), &[draws, rows.rows.min(rows.columns)], None, |context, out| {
            kernels::shuffled_spectra(context, &rows, Seed(seed), out)
        })
    }

    #[pyfunction]
    fn sparse_components<'py>(factors: &Input<'py>, penalties: &Input<'py>) -> PyResult<Any<'py>> {
        let stacks = together([matrices(factors, "factor")?, vectors(penalties, "penalties")?])?;
        let shape = [stacks[1].rows, stacks[0].columns];
        fill_one((&stacks[0], &[factors]), &shape, None, |context, out| {
            kernels::sparse_components(context, stacks.each_ref(), out)
        })
    }
}
