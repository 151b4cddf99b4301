//! Checks of the Gaussian assumption.

use covara::diagnostics::{self as kernels, Normality, Reweighting};

use crate::calls::*;

#[pymodule]
pub mod diagnostics {
    use super::*;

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

        fn of(&self, centered: &Input) -> PyResult<Object> {
            let stack = matrices(centered, "x")?;
            Output::new(centered.py(), stack.batch())?
                .compute(LONG, |context, values| self.0.of(context, &stack, values))
        }

        fn sample(
            &self,
            py: Python,
            sizes: List<usize>,
            p: usize,
            request: Request,
        ) -> PyResult<Object> {
            let (shape, seed, start) = request;
            Output::new(py, &shape)?.compute(LONG, |context, values| {
                self.0.sample(context, (&sizes, p), Seed(seed), start, values)
            })
        }
    }

    #[pyfunction]
    fn reweighted_mcd(
        rows: &Input,
        first_limit: f64,
        limits: &Input,
        rtol: f64,
    ) -> PyResult<[Object; 4]> {
        let (stack, limits) = (matrices(rows, "x")?, vectors(limits, "limits")?);
        let limits = limits.as_slice(0).ok_or_else(|| PyValueError::new_err("limits has gaps"))?;
        let (n, p, rule) = (stack.rows, stack.columns, Reweighting { first_limit, limits, rtol });
        fill(&stack, [&[p], &[p, p], &[n], &[n]], |context, stack, outs| {
            kernels::reweighted_mcd(context, stack, &rule, outs)
        })
    }
}
