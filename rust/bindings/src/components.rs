//! Principal components from rows. Vectors go in and come out as the rows of a matrix.

use covara::Seed;
use covara::array::Stack;
use covara::components::{self as kernels, Deviations};
use covara::dense::blas::{MatMut, MatRef};
use covara::dense::eigen::leading_sign;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Input, view};
use crate::errors::OrRaise;
use crate::linalg::{Any, fill, fill_one};

/// The rows; their means, remainders and weights as one matrix; and whether they count as wide.
type Centred<'py> = (Input<'py>, Input<'py>, bool);

fn matrices<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
    view(array, name)?.matrices().or_raise()
}

/// The numbers of a float64 matrix in C order, which must have so many `columns`.
fn packed<'a>(array: &'a Input, columns: usize) -> PyResult<&'a [f64]> {
    let stack = matrices(array, "vectors")?;
    let fits = stack.len() == 1 && stack.columns == columns && columns > 0;
    fits.then(|| stack.as_slice(0)).flatten().ok_or_else(|| {
        PyValueError::new_err(format!("expected a float64 matrix in C order of {columns} columns"))
    })
}

fn as_columns<'a>(vectors: &'a Input, length: usize) -> PyResult<MatRef<'a, f64>> {
    let values = packed(vectors, length)?;
    Ok(MatRef::from_column_major_slice(values, length, values.len() / length))
}

fn deviations<'a>(rows: &'a Stack, (_, centring, wide): &'a Centred) -> PyResult<Deviations<'a>> {
    let mut parts = packed(centring, rows.columns)?.chunks_exact(rows.columns);
    Deviations::new(rows, [(); 3].map(|()| parts.next().unwrap_or_default()), *wide).or_raise()
}

#[pymodule]
pub mod components {
    use super::*;

    #[pyfunction]
    fn column_moments<'py>(x: &Input<'py>) -> PyResult<[Any<'py>; 3]> {
        let rows = matrices(x, "x")?;
        fill((&rows, &[x]), [&[rows.columns][..]; 3], None, |context, outs| {
            kernels::column_moments(context, &rows, outs)
        })
    }

    #[pyfunction]
    fn gram(x: Centred) -> PyResult<Any> {
        let rows = matrices(&x.0, "x")?;
        let data = deviations(&rows, &x)?;
        fill_one((&rows, &[&x.0]), &[data.short; 2], None, |context, out| data.gram(context, out))
    }

    #[pyfunction]
    fn apply<'py>(x: Centred<'py>, basis: &Input<'py>) -> PyResult<Any<'py>> {
        let rows = matrices(&x.0, "x")?;
        let data = deviations(&rows, &x)?;
        let basis = as_columns(basis, data.short)?;
        let (count, length) = (basis.ncols(), data.short + basis.ncols());
        fill_one((&rows, &[&x.0]), &[count, length], None, |context, out| {
            data.apply(context, basis, MatMut::from_column_major_slice_mut(out, length, count))
        })
    }

    #[pyfunction]
    fn directions<'py>(x: Centred<'py>, basis: &Input<'py>) -> PyResult<Any<'py>> {
        let rows = matrices(&x.0, "x")?;
        let data = deviations(&rows, &x)?;
        let basis = as_columns(basis, data.short)?;
        fill_one((&rows, &[&x.0]), &[basis.ncols(), data.long], None, |context, out| {
            data.directions(context, basis, out)
        })
    }

    #[pyfunction]
    fn leading_pairs(x: Centred, k: usize) -> PyResult<Option<[Any; 2]>> {
        let rows = matrices(&x.0, "x")?;
        let (data, mut found) = (deviations(&rows, &x)?, false);
        let pairs = fill((&rows, &[&x.0]), [&[k], &[k, data.short]], None, |context, outs| {
            kernels::leading_pairs(context, &data, outs).map(|converged| found = converged)
        })?;
        Ok(found.then_some(pairs))
    }

    #[pyfunction]
    fn leading_signs<'py>(vectors: &Input<'py>) -> PyResult<Any<'py>> {
        let stack = view(vectors, "vectors")?.vectors().or_raise()?;
        fill_one((&stack, &[vectors]), &[], None, |_, signs| {
            let mut vector = vec![0.0; stack.rows];
            for (item, sign) in signs.iter_mut().enumerate() {
                stack.read(item, &mut vector);
                *sign = leading_sign(&vector);
            }
            Ok(())
        })
    }

    #[pyfunction]
    fn shuffled_spectra<'py>(x: &Input<'py>, draws: usize, seed: u128) -> PyResult<Any<'py>> {
        let rows = matrices(x, "x")?;
        fill_one((&rows, &[x]), &[draws, rows.rows.min(rows.columns)], None, |context, out| {
            kernels::shuffled_spectra(context, &rows, Seed(seed), out)
        })
    }

    #[pyfunction]
    fn sparse_component<'py>(
        factor: &Input<'py>,
        penalty: f64,
        start: Vec<f64>,
    ) -> PyResult<(f64, Any<'py>)> {
        let (stack, mut objective) = (matrices(factor, "factor")?, 0.0);
        let axes = as_columns(factor, start.len())?.transpose();
        let vector = fill_one((&stack, &[factor]), &[start.len()], None, |context, vector| {
            vector.copy_from_slice(&start);
            kernels::sparse_component(context, axes, penalty, vector).map(|found| objective = found)
        })?;
        Ok((objective, vector))
    }
}
