//! Checks of the Gaussian assumption.

use pyo3::prelude::*;

#[pymodule]
pub mod diagnostics {
    use covara::Seed;
    use covara::diagnostics::{self, Normality, NormalityNull, Reweighting};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::calls::*;

    #[pyclass(frozen)]
    struct NormalityStatistic(Normality);

    #[pymethods]
    impl NormalityStatistic {
        #[new]
        fn new(name: &str, smoothing: f64) -> PyResult<Self> {
            match name {
                "henze-zirkler" => Ok(Self(Normality::HenzeZirkler(smoothing))),
                "skewness" => Ok(Self(Normality::Skewness)),
                "kurtosis" => Ok(Self(Normality::Kurtosis)),
                _ => Err(PyValueError::new_err(format!("there is no statistic {name:?}"))),
            }
        }

        fn cost(&self, n: usize, p: usize) -> usize {
            self.0.cost(n, p)
        }

        fn of<'py>(&self, centered: &Input<'py>) -> PyResult<Any<'py>> {
            let stack = matrices(centered, "x")?;
            Output::new(centered.py(), stack.batch())?
                .compute(|context, values| self.0.of(context, &stack, values))
        }

        fn sample<'py>(
            &self,
            py: Python<'py>,
            #[pyo3(from_py_with = listed)] sizes: Vec<usize>,
            p: usize,
            request: Request,
        ) -> PyResult<Any<'py>> {
            let (shape, seed, start) = request;
            let law = NormalityNull { statistic: self.0, sizes: &sizes, p };
            Output::new(py, &shape)?
                .compute(|context, values| law.sample(context, Seed(seed), start, values))
        }
    }

    #[pyfunction]
    fn reweighted_mcd<'py>(
        rows: &Input<'py>,
        first_limit: f64,
        limits: &Input<'py>,
        rtol: f64,
    ) -> PyResult<[Any<'py>; 4]> {
        let (stack, limits) = (matrices(rows, "x")?, vectors(limits, "limits")?);
        let limits = limits.as_slice(0).ok_or_else(|| PyValueError::new_err("limits has gaps"))?;
        let (n, p, rule) = (stack.rows, stack.columns, Reweighting { first_limit, limits, rtol });
        fill((&stack, &[rows]), [&[p], &[p, p], &[n], &[n]], None, |context, outs| {
            diagnostics::reweighted_mcd(context, &stack, &rule, outs)
        })
    }
}
