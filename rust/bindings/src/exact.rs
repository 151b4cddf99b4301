//! The exact distribution functions of the null laws.

use covara::array::broadcast;
use covara::nulls::exact::{Distribution, Family, Function, Side, Task};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Input, Output, listed, scalars};
use crate::errors::OrRaise;
use crate::runtime::{run, run_sized};

#[pyclass(frozen, module = "covara._core.exact")]
pub struct Law(Distribution);

/// What SciPy's name for a method asks for.
fn task(method: &str) -> PyResult<Task> {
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
    fn evaluate<'py>(&self, method: &str, x: &Input<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (task, inputs) = (task(method)?, scalars(x, "x")?);
        let mut output = Output::new(x.py(), inputs.batch())?;
        let values = output.values();
        let numbers = inputs.len().saturating_mul(self.0.cost(task.0)) / 10;
        run_sized(x.py(), numbers, |context| self.0.evaluate(context, task, &inputs, values))?;
        output.finish()
    }

    fn mean(&self, py: Python) -> PyResult<f64> {
        run(py, |context| self.0.mean(context))
    }

    fn variance(&self, py: Python) -> PyResult<f64> {
        run(py, |context| self.0.variance(context))
    }
}

#[pymodule]
pub mod exact {
    #[pymodule_export]
    use super::Law;
    use super::*;

    #[pyfunction]
    fn chi_square(df: f64) -> PyResult<Law> {
        Distribution::chi_square(df).map(Law).or_raise()
    }

    #[pyfunction]
    fn evaluate_family<'py>(
        mixture: bool,
        parameters: Vec<Input<'py>>,
        method: &str,
        x: &Input<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let family = if mixture { Family::ChiSquareMixture } else { Family::VarianceRatio };
        let (task, mut inputs) = (task(method)?, scalars(x, "x")?);
        let stacks = parameters.iter().map(|array| scalars(array, "the laws"));
        let mut parameters = stacks.collect::<PyResult<Vec<_>>>()?;
        broadcast(&mut parameters.iter_mut().chain([&mut inputs]).collect::<Vec<_>>())
            .or_raise()?;
        let mut output = Output::new(x.py(), inputs.batch())?;
        let values = output.values();
        run_sized(x.py(), inputs.len().saturating_mul(100), |context| {
            family.evaluate(context, task, &parameters, &inputs, values)
        })?;
        output.finish()
    }

    #[pyfunction]
    fn quadratic_form(#[pyo3(from_py_with = listed)] weights: Vec<f64>) -> PyResult<Law> {
        Distribution::quadratic_form(&weights).map(Law).or_raise()
    }

    #[pyfunction]
    fn wilks(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Law> {
        Distribution::wilks(p, df_error, df_hyp).map(Law).or_raise()
    }

    #[pyfunction]
    fn pillai(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Law> {
        Distribution::pillai(p, df_error, df_hyp).map(Law).or_raise()
    }

    #[pyfunction]
    fn hotelling_lawley(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Law> {
        Distribution::hotelling_lawley(p, df_error, df_hyp).map(Law).or_raise()
    }

    #[pyfunction]
    fn roy(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Law> {
        Distribution::roy(p, df_error, df_hyp).map(Law).or_raise()
    }

    #[pyfunction]
    fn hotelling_t2(p: u64, df: u64) -> PyResult<Law> {
        Distribution::hotelling_t2(p, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn largest_eigenvalue(p: u64, df: u64) -> PyResult<Law> {
        Distribution::largest_eigenvalue(p, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn sphericity(p: u64, df: u64) -> PyResult<Law> {
        Distribution::sphericity(p, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn known_covariance(p: u64, df: u64) -> PyResult<Law> {
        Distribution::known_covariance(p, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn box_m(p: u64, #[pyo3(from_py_with = listed)] dfs: Vec<u64>) -> PyResult<Law> {
        Distribution::box_m(p, &dfs).map(Law).or_raise()
    }

    #[pyfunction]
    fn independence(#[pyo3(from_py_with = listed)] sizes: Vec<u64>, df: u64) -> PyResult<Law> {
        Distribution::independence(&sizes, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn graph_deviance(
        #[pyo3(from_py_with = listed)] earlier_degrees: Vec<u64>,
        #[pyo3(from_py_with = listed)] larger_degrees: Vec<u64>,
        n: u64,
    ) -> PyResult<Law> {
        Distribution::graph_deviance(&earlier_degrees, &larger_degrees, n).map(Law).or_raise()
    }
}
