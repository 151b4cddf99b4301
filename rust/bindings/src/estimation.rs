//! Shrinkage, and missing cells.

use pyo3::prelude::*;

#[pymodule]
pub mod estimation {
    use covara::estimation::{self as core, Ending};
    use pyo3::prelude::*;

    use crate::calls::*;

    /// `rows` are the data, their mean and its remainder.
    #[pyfunction]
    fn shrink_linearly<'py>(
        n: usize,
        cov: &Input<'py>,
        rows: Option<[Input<'py>; 3]>,
    ) -> PyResult<[Any<'py>; 2]> {
        let covs = square(cov, "cov")?;
        let stacks = match &rows {
            Some([x, mean, low]) => {
                Some([matrices(x, "x")?, vectors(mean, "mean")?, vectors(low, "mean")?])
            }
            None => None,
        };
        let rows = stacks.as_ref().map(|stacks| stacks.each_ref());
        let largest = rows.map_or(&covs, |[data, ..]| data);
        fill((largest, &[cov]), [&[covs.rows; 2], &[]], None, |context, values| {
            core::shrink_linearly(context, (n, &covs), rows, values)
        })
    }

    #[pyfunction]
    fn shrink_eigenvalues<'py>(
        values: &Input<'py>,
        p: usize,
        df: usize,
        rtol: f64,
    ) -> PyResult<[Any<'py>; 2]> {
        let stack = vectors(values, "values")?;
        fill((&stack, &[values]), [&[stack.rows], &[1]], None, |context, outs| {
            core::shrink_eigenvalues(context, &stack, (p, df), rtol, outs)
        })
    }

    #[pyfunction]
    fn impute<'py>(
        x: &Input<'py>,
        mean: &Input<'py>,
        precision: &Input<'py>,
    ) -> PyResult<Any<'py>> {
        let stacks =
            together([vectors(x, "x")?, vectors(mean, "mean")?, square(precision, "precision")?])?;
        fill_one((&stacks[2], &[x]), &[stacks[0].rows], None, |context, values| {
            core::impute(context, stacks.each_ref(), values)
        })
    }

    /// The mean above the covariance; the variable that became collinear, if one did; and the
    /// steps that were taken in vain, if they ran out.
    #[pyfunction]
    fn fit_incomplete<'py>(
        x: &Input<'py>,
        known_mean: bool,
    ) -> PyResult<(Any<'py>, Option<usize>, Option<usize>)> {
        let stack = matrices(x, "x")?;
        let mut fit = Output::new(x.py(), &[stack.columns + 1, stack.columns])?;
        let values = fit.values();
        let ending =
            run(x.py(), |context| core::fit_incomplete(context, &stack, known_mean, values))?;
        Ok(match ending {
            Ending::Converged => (fit.finish()?, None, None),
            Ending::Singular(variable) => (fit.finish()?, Some(variable), None),
            Ending::Slow(steps) => (fit.finish()?, None, Some(steps)),
        })
    }
}
