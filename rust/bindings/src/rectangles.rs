//! The probabilities of rectangles, and the law of the largest statistic.

use covara::Seed;
use covara::rectangles::{self as core, Accuracy};
use pyo3::prelude::*;

use crate::calls::*;
use crate::exact::task;

#[pyclass(frozen, module = "covara._core.rectangles")]
pub struct Maximum(core::Maximum);

#[pymethods]
impl Maximum {
    #[new]
    fn new(
        factor: &Input,
        df: f64,
        two_sided: bool,
        rtols: (f64, f64),
        seed: u128,
    ) -> PyResult<Self> {
        let (rtol, far_rtol) = rtols;
        let (stack, accuracy) =
            (matrices(factor, "correlation")?, Accuracy { rtol, seed: Seed(seed) });
        run(factor.py(), |context| {
            let mut staging = Vec::new();
            let rows = (stack.packed(0..1, &mut staging), stack.columns);
            core::Maximum::new(context, rows, df, two_sided, (accuracy, far_rtol)).map(Self)
        })
    }

    fn evaluate<'py>(&self, method: &str, x: &Input<'py>) -> PyResult<Any<'py>> {
        let (task, points) = (task(method)?, scalars(x, "x")?);
        let mut output = Output::new(x.py(), points.batch())?;
        let values = output.values();
        values.iter_mut().enumerate().for_each(|(item, value)| *value = points.entry(item, 0, 0));
        run(x.py(), |context| self.0.evaluate(context, task, values))?;
        output.finish()
    }
}

#[pymodule]
pub mod rectangles {
    #[pymodule_export]
    use super::Maximum;
    use super::*;

    #[pyfunction]
    fn probabilities<'py>(
        law: (Input<'py>, Input<'py>, Input<'py>),
        limits: (Input<'py>, Input<'py>),
        rtol: f64,
        seed: u128,
        tolerant: bool,
    ) -> PyResult<(Any<'py>, Any<'py>)> {
        let ((center, factor, df), (lower, upper)) = (law, limits);
        let stacks = together([
            vectors(&center, "the law")?,
            matrices(&factor, "the law")?,
            scalars(&df, "df")?,
            vectors(&lower, "lower")?,
            vectors(&upper, "upper")?,
        ])?;
        let (py, batch) = (center.py(), stacks[0].batch());
        let (mut ln, mut error) = (Output::new(py, batch)?, Output::new(py, batch)?);
        let (outputs, accuracy) =
            ([ln.values(), error.values()], Accuracy { rtol, seed: Seed(seed) });
        run(py, |context| {
            core::probabilities(context, stacks.each_ref(), accuracy, tolerant, outputs)
        })?;
        Ok((ln.finish()?, error.finish()?))
    }
}
