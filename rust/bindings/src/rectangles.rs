//! The probabilities of rectangles, and the law of the largest statistic.

use covara::rectangles::{self as core, Accuracy};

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

    fn evaluate(&self, method: &str, x: &Input) -> PyResult<Object> {
        let (task, points) = (task(method)?, scalars(x, "x")?);
        Output::new(x.py(), points.batch())?.compute(LONG, |context, values| {
            (0..values.len()).for_each(|item| values[item] = points.entry(item, 0, 0));
            self.0.evaluate(context, task, values)
        })
    }
}

#[pymodule]
pub mod rectangles {
    #[pymodule_export]
    use super::Maximum;
    use super::*;

    #[pyfunction]
    fn probabilities(
        law: (Input, Input, Input),
        limits: (Input, Input),
        rtol: f64,
        seed: u128,
        tolerant: bool,
    ) -> PyResult<(Object, Object)> {
        let ((center, factor, df), (lower, upper)) = (law, limits);
        let stacks = together([
            vectors(&center, "the law")?,
            matrices(&factor, "the law")?,
            scalars(&df, "df")?,
            vectors(&lower, "lower")?,
            vectors(&upper, "upper")?,
        ])?;
        let (py, batch) = (center.py(), stacks[0].batch());
        let (outputs, accuracy) = (
            [Output::new(py, batch)?, Output::new(py, batch)?],
            Accuracy { rtol, seed: Seed(seed) },
        );
        let (arrays, ()) = compute(outputs, LONG, |context, outs| {
            core::probabilities(context, stacks.each_ref(), accuracy, tolerant, outs)
        })?;
        Ok(arrays.into())
    }
}
