//! Principal components and their scores.

use covara::components::{self as kernels, Projection, Samples};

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
    fn column_moments(x: &Input) -> PyResult<[Object; 3]> {
        let rows = matrices(x, "x")?;
        fill(&rows, [&[rows.columns][..]; 3], covara::moments::column_moments)
    }

    #[pyfunction]
    fn axes_of_matrices(
        cov: &Input,
        k: usize,
        rows: Option<Rows>,
        rtol: f64,
    ) -> PyResult<[Object; 2]> {
        let (stack, samples) = (square(cov, "cov")?, rows.as_ref().map(samples).transpose()?);

        // The rows, which may be read again, decide whether the work is long.
        let (largest, p) = (samples.as_ref().map_or(&stack, |samples| &samples.rows), stack.rows);
        fill(largest, [&[p], &[p, k]], |context, _, outs| {
            kernels::axes_of_matrices(context, (&stack, samples.as_ref(), rtol), k, outs)
        })
    }

    #[pyfunction]
    fn axes_of_rows(rows: Rows, k: usize, wide: bool) -> PyResult<[Object; 2]> {
        let samples = samples(&rows)?;
        fill(&samples.rows, [&[k], &[k, samples.rows.columns]], |context, _, outs| {
            kernels::axes_of_rows(context, (&samples, wide), k, outs)
        })
    }

    #[pyfunction]
    fn leading_signs(axes: &Input) -> PyResult<Object> {
        let stack = vectors(axes, "vectors")?;
        fill_one(&stack, &[], kernels::leading_signs)
    }

    /// `terms` are the mean, its remainder and the shift. Also tells whether all is finite.
    #[pyfunction]
    fn project(x: &Input, weights: &Input, terms: [Option<Input>; 3]) -> PyResult<(Object, bool)> {
        let (mut points, mut weights) = (matrices(x, "x")?, matrices(weights, "weights")?);
        let mut stacks = [None, None, None];
        for (stack, term) in stacks.iter_mut().zip(&terms) {
            *stack = term.as_ref().map(|term| vectors(term, "mean")).transpose()?;
        }
        align(stacks.iter_mut().flatten().chain([&mut points, &mut weights]))?;
        let ([mean, remainder, shift], shape) = (stacks, [points.rows, weights.columns]);
        let projection = Projection { mean, remainder, weights, shift };
        fill_one_and(&points, &shape, |context, points, out| projection.apply(context, points, out))
    }

    #[pyfunction]
    fn shuffled_spectra(x: &Input, draws: usize, seed: u128) -> PyResult<Object> {
        let rows = matrices(x, "x")?;
        fill_one(&rows, &[draws, rows.rows.min(rows.columns)], |context, rows, out| {
            kernels::shuffled_spectra(context, rows, Seed(seed), out)
        })
    }

    #[pyfunction]
    fn sparse_components(factors: &Input, penalties: &Input) -> PyResult<Object> {
        let stacks = together([matrices(factors, "factor")?, vectors(penalties, "penalties")?])?;
        fill_one(&stacks, &[stacks[1].rows, stacks[0].columns], kernels::sparse_components)
    }
}
