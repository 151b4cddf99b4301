//! Shrinkage, and missing cells.

use covara::estimation::{self as core, Ending};

use crate::calls::*;

#[pymodule]
pub mod estimation {
    use super::*;

    /// `rows` are the data, their mean and its remainder.
    #[pyfunction]
    fn shrink_linearly(n: usize, cov: &Input, rows: Option<[Input; 3]>) -> PyResult<[Object; 2]> {
        let covs = square(cov, "cov")?;
        let stacks = match &rows {
            Some([x, mean, low]) => {
                Some([matrices(x, "x")?, vectors(mean, "mean")?, vectors(low, "mean")?])
            }
            None => None,
        };
        let rows = stacks.as_ref().map(|stacks| stacks.each_ref());
        let largest = rows.map_or(&covs, |[data, ..]| data);
        fill(largest, [&[covs.rows; 2], &[]], |context, _, values| {
            core::shrink_linearly(context, (n, &covs), rows, values)
        })
    }

    #[pyfunction]
    fn shrink_eigenvalues(values: &Input, p: usize, df: usize, rtol: f64) -> PyResult<[Object; 2]> {
        let stack = vectors(values, "values")?;
        fill(&stack, [&[stack.rows], &[1]], |context, stack, outs| {
            core::shrink_eigenvalues(context, stack, (p, df), rtol, outs)
        })
    }

    #[pyfunction]
    fn impute(x: &Input, mean: &Input, precision: &Input) -> PyResult<Object> {
        let stacks =
            together([vectors(x, "x")?, vectors(mean, "mean")?, square(precision, "precision")?])?;
        fill_one(&stacks, &[stacks[0].rows], core::impute)
    }

    /// The mean above the covariance; the variable that became collinear, if one did; and the
    /// steps that were taken in vain, if they ran out.
    #[pyfunction]
    fn fit_incomplete(
        x: &Input,
        known_mean: bool,
    ) -> PyResult<(Object, Option<usize>, Option<usize>)> {
        let stack = matrices(x, "x")?;
        let fit = Output::new(x.py(), &[stack.columns + 1, stack.columns])?;
        let ([fit], ending) = compute([fit], LONG, |context, [out]| {
            core::fit_incomplete(context, &stack, known_mean, out)
        })?;
        Ok(match ending {
            Ending::Converged => (fit, None, None),
            Ending::Singular(variable) => (fit, Some(variable), None),
            Ending::Slow(steps) => (fit, None, Some(steps)),
        })
    }
}
