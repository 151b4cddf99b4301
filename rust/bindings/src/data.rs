//! Sample moments.

use pyo3::prelude::*;

#[pymodule]
pub mod data {
    use covara::dense;
    use pyo3::prelude::*;

    use crate::arrays::{Input, view};
    use crate::errors::OrRaise;
    use crate::linalg::{Any, fill};

    #[pyfunction]
    fn moments<'py>(x: &Input<'py>) -> PyResult<([Any<'py>; 3], bool)> {
        let stack = view(x, "x")?.matrices().or_raise()?;
        let (p, mut regular) = (stack.columns, true);
        let results = fill((&stack, &[x]), [&[p], &[p], &[p, p]], None, |context, values| {
            dense::moments(context, &stack, values).map(|found| regular = found)
        })?;
        Ok((results, regular))
    }
}
