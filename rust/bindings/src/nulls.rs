//! The samplers of the null laws.

use covara::Seed;
use covara::nulls::NullSampler;
use pyo3::prelude::*;

use crate::arrays::{Output, listed};
use crate::errors::OrRaise;
use crate::runtime::run;

#[pyclass(frozen, module = "covara._core.nulls")]
pub struct Sampler(pub NullSampler);

#[pymethods]
impl Sampler {
    fn block_draws(&self) -> usize {
        self.0.block_draws()
    }

    fn draw<'py>(
        &self,
        py: Python<'py>,
        shape: Vec<usize>,
        seed: u128,
        start: u64,
        out: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut output = Output::or_given(py, &shape, out, &[])?;
        let values = output.values();
        run(py, |context| self.0.draw(context, Seed(seed), start, values))?;
        output.finish()
    }
}

#[pymodule]
pub mod nulls {
    #[pymodule_export]
    use super::Sampler;
    use super::*;

    #[pyfunction]
    fn graph_deviance(
        #[pyo3(from_py_with = listed)] earlier_degrees: Vec<u64>,
        #[pyo3(from_py_with = listed)] larger_degrees: Vec<u64>,
        n: u64,
    ) -> PyResult<Sampler> {
        NullSampler::graph_deviance(&earlier_degrees, &larger_degrees, n).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn wilks(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        NullSampler::wilks(p, df_error, df_hyp).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn pillai(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        NullSampler::pillai(p, df_error, df_hyp).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn hotelling_lawley(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        NullSampler::hotelling_lawley(p, df_error, df_hyp).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn roy(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        NullSampler::roy(p, df_error, df_hyp).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn hotelling_t2(p: u64, df: u64) -> PyResult<Sampler> {
        NullSampler::hotelling_t2(p, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn chi_square(df: u64) -> PyResult<Sampler> {
        NullSampler::chi_square(df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn sphericity(p: u64, df: u64) -> PyResult<Sampler> {
        NullSampler::sphericity(p, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn known_covariance(p: u64, df: u64) -> PyResult<Sampler> {
        NullSampler::known_covariance(p, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn box_m(p: u64, #[pyo3(from_py_with = listed)] dfs: Vec<u64>) -> PyResult<Sampler> {
        NullSampler::box_m(p, &dfs).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn independence(#[pyo3(from_py_with = listed)] sizes: Vec<u64>, df: u64) -> PyResult<Sampler> {
        NullSampler::independence(&sizes, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn largest_eigenvalue(p: u64, df: u64) -> PyResult<Sampler> {
        NullSampler::largest_eigenvalue(p, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn wishart_eigenvalues(p: u64, df: u64) -> PyResult<Sampler> {
        NullSampler::wishart_eigenvalues(p, df).map(Sampler).or_raise()
    }

    #[pyfunction]
    fn quadratic_form(#[pyo3(from_py_with = listed)] weights: Vec<f64>) -> PyResult<Sampler> {
        NullSampler::quadratic_form(&weights).map(Sampler).or_raise()
    }
}
