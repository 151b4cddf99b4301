//! The exact distribution functions of the null laws, and their power.

use covara::nulls::exact::{Distribution, Family, Function, Side, Task};
use covara::nulls::power::{self, Statistic};

use crate::calls::*;

#[pyclass(frozen, module = "covara._core.exact")]
pub struct Law(pub Distribution);

/// What SciPy's name for a method asks for.
pub fn task(method: &str) -> PyResult<Task> {
    Ok(match method {
        "sf" => (Function::Tail, Side::Upper),
        "cdf" => (Function::Tail, Side::Lower),
        "logsf" => (Function::LnTail, Side::Upper),
        "logcdf" => (Function::LnTail, Side::Lower),
        "isf" => (Function::Quantile, Side::Upper),
        "ppf" => (Function::Quantile, Side::Lower),
        _ => return Err(PyValueError::new_err(format!("a law has no method {method:?}"))),
    })
}

#[pymethods]
impl Law {
    fn evaluate(&self, method: &str, x: &Input) -> PyResult<Object> {
        let (task, inputs) = (task(method)?, scalars(x, "x")?);
        let numbers = inputs.len().saturating_mul(self.0.cost(task.0)) / 10;
        Output::new(x.py(), inputs.batch())?
            .compute(numbers, |context, values| self.0.evaluate(context, task, &inputs, values))
    }

    fn reach(&self, py: Python, x: f64) -> f64 {
        py.detach(|| self.0.reach(x))
    }

    fn mean(&self, py: Python) -> PyResult<f64> {
        run(py, |context| self.0.mean(context))
    }

    fn variance(&self, py: Python) -> PyResult<f64> {
        run(py, |context| self.0.variance(context))
    }
}

#[pyclass(frozen, module = "covara._core.exact")]
pub struct Design(power::Design);

#[pymethods]
impl Design {
    #[new]
    fn new(statistic: &str, p: u64, df_error: u64, df_hyp: u64) -> PyResult<Self> {
        let statistic = match statistic {
            "wilks" => Statistic::Wilks,
            "pillai" => Statistic::Pillai,
            "hotelling-lawley" => Statistic::HotellingLawley,
            "roy" => Statistic::Roy,
            _ => return Err(PyValueError::new_err(format!("there is no statistic {statistic:?}"))),
        };
        power::Design::new(statistic, p, df_error, df_hyp).map(Self).or_raise()
    }

    #[getter]
    fn roots(&self) -> usize {
        self.0.roots()
    }

    fn power(
        &self,
        py: Python,
        noncentrality: Vec<f64>,
        critical: f64,
        precision: f64,
        seed: u128,
    ) -> PyResult<(f64, f64)> {
        let found = run(py, |context| {
            self.0.power(context, &noncentrality, critical, precision, Seed(seed))
        })?;
        Ok((found.value, found.standard_error))
    }
}

#[pymodule]
pub mod exact {
    use super::*;
    #[pymodule_export]
    use super::{Design, Law};

    #[pyfunction]
    fn noncentral_chi_square(df: f64, noncentrality: f64, x: f64) -> PyResult<f64> {
        power::chi_square_tail(df, noncentrality.min(1e100), x).or_raise()
    }

    #[pyfunction]
    fn evaluate_family(
        mixture: bool,
        parameters: Vec<Input>,
        method: &str,
        x: &Input,
    ) -> PyResult<Object> {
        let family = if mixture { Family::ChiSquareMixture } else { Family::VarianceRatio };
        let (task, mut inputs) = (task(method)?, scalars(x, "x")?);
        let stacks = parameters.iter().map(|array| scalars(array, "the laws"));
        let mut parameters = stacks.collect::<PyResult<Vec<_>>>()?;
        align(parameters.iter_mut().chain([&mut inputs]))?;
        let numbers = inputs.len().saturating_mul(100);
        Output::new(x.py(), inputs.batch())?.compute(numbers, |context, values| {
            family.evaluate(context, task, &parameters, &inputs, values)
        })
    }
}
