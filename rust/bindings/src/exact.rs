//! The exact distribution functions of the null laws.

use covara::exact::{Distribution, Function, Side};
use pyo3::prelude::*;

use crate::arrays::{Input, Output, view};
use crate::errors::OrRaise;
use crate::runtime::{run, run_sized};

#[pyclass(frozen, module = "covara._core.exact")]
pub struct Law(Distribution);

impl Law {
    fn evaluate<'py>(
        &self,
        function: Function,
        upper: bool,
        inputs: &Input<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, side) = (inputs.py(), if upper { Side::Upper } else { Side::Lower });
        let inputs = view(inputs, "x")?.scalars().or_raise()?;
        let mut output = Output::new(py, inputs.batch())?;
        let values = output.values();
        let numbers = inputs.len().saturating_mul(self.0.cost(function)) / 10;
        run_sized(py, numbers, |context| {
            self.0.evaluate(context, (function, side), &inputs, values)
        })?;
        output.finish()
    }
}

#[pymethods]
impl Law {
    fn tail<'py>(&self, x: &Input<'py>, upper: bool) -> PyResult<Bound<'py, PyAny>> {
        self.evaluate(Function::Tail, upper, x)
    }

    fn log_tail<'py>(&self, x: &Input<'py>, upper: bool) -> PyResult<Bound<'py, PyAny>> {
        self.evaluate(Function::LnTail, upper, x)
    }

    fn quantile<'py>(&self, q: &Input<'py>, upper: bool) -> PyResult<Bound<'py, PyAny>> {
        self.evaluate(Function::Quantile, upper, q)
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
    fn variance_ratio(top: f64, bottom: f64, scale: f64) -> PyResult<Law> {
        Distribution::variance_ratio(top, bottom, scale).map(Law).or_raise()
    }

    #[pyfunction]
    fn quadratic_form(weights: Vec<f64>) -> PyResult<Law> {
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
    fn box_m(p: u64, dfs: Vec<u64>) -> PyResult<Law> {
        Distribution::box_m(p, &dfs).map(Law).or_raise()
    }

    #[pyfunction]
    fn independence(sizes: Vec<u64>, df: u64) -> PyResult<Law> {
        Distribution::independence(&sizes, df).map(Law).or_raise()
    }

    #[pyfunction]
    fn graph_deviance(earlier_degrees: Vec<u64>, n: u64) -> PyResult<Law> {
        Distribution::graph_deviance(&earlier_degrees, n).map(Law).or_raise()
    }
}
