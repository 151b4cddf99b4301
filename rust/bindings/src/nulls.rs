//! The null laws: each one's sampler, and through it the exact law.

use covara::nulls::NullSampler;
use covara::nulls::exact::Distribution;
use covara::{Error, Result, Seed};
use pyo3::prelude::*;

use crate::calls::*;
use crate::exact::Law;

/// The exact law is made on request, since its range is narrower than the sampler's.
#[pyclass(frozen, module = "covara._core.nulls")]
pub struct Sampler(pub NullSampler, Box<dyn Fn() -> Result<Distribution> + Send + Sync>);

/// The law whose sampler and exact form have constructors of this name and these arguments.
macro_rules! law {
    ($name:ident($($argument:expr),*)) => {
        Ok(Sampler(
            NullSampler::$name($($argument),*).or_raise()?,
            Box::new(move || Distribution::$name($($argument),*)),
        ))
    };
}

#[pymethods]
impl Sampler {
    fn exact(&self) -> PyResult<Law> {
        self.1().map(Law).or_raise()
    }

    fn block_draws(&self) -> usize {
        self.0.block_draws()
    }

    fn draw<'py>(
        &self,
        py: Python<'py>,
        shape: Vec<usize>,
        seed: u128,
        start: u64,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        Output::or_given(py, &shape, out, &[])?
            .compute(|context, values| self.0.draw(context, Seed(seed), start, values))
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
        law!(graph_deviance(&earlier_degrees, &larger_degrees, n))
    }

    #[pyfunction]
    fn wilks(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        law!(wilks(p, df_error, df_hyp))
    }

    #[pyfunction]
    fn pillai(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        law!(pillai(p, df_error, df_hyp))
    }

    #[pyfunction]
    fn hotelling_lawley(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        law!(hotelling_lawley(p, df_error, df_hyp))
    }

    #[pyfunction]
    fn roy(p: u64, df_error: u64, df_hyp: u64) -> PyResult<Sampler> {
        law!(roy(p, df_error, df_hyp))
    }

    #[pyfunction]
    fn hotelling_t2(p: u64, df: u64) -> PyResult<Sampler> {
        law!(hotelling_t2(p, df))
    }

    #[pyfunction]
    fn chi_square(df: u64) -> PyResult<Sampler> {
        let exact = move || Distribution::chi_square(df as f64);
        Ok(Sampler(NullSampler::chi_square(df).or_raise()?, Box::new(exact)))
    }

    #[pyfunction]
    fn sphericity(p: u64, df: u64) -> PyResult<Sampler> {
        law!(sphericity(p, df))
    }

    #[pyfunction]
    fn known_covariance(p: u64, df: u64) -> PyResult<Sampler> {
        law!(known_covariance(p, df))
    }

    #[pyfunction]
    fn box_m(p: u64, #[pyo3(from_py_with = listed)] dfs: Vec<u64>) -> PyResult<Sampler> {
        law!(box_m(p, &dfs))
    }

    #[pyfunction]
    fn independence(#[pyo3(from_py_with = listed)] sizes: Vec<u64>, df: u64) -> PyResult<Sampler> {
        law!(independence(&sizes, df))
    }

    #[pyfunction]
    fn largest_eigenvalue(p: u64, df: u64) -> PyResult<Sampler> {
        law!(largest_eigenvalue(p, df))
    }

    #[pyfunction]
    fn wishart_eigenvalues(p: u64, df: u64) -> PyResult<Sampler> {
        let exact = || Err(Error::Invalid("a spectrum has no distribution function".into()));
        Ok(Sampler(NullSampler::wishart_eigenvalues(p, df).or_raise()?, Box::new(exact)))
    }

    #[pyfunction]
    fn quadratic_form(#[pyo3(from_py_with = listed)] weights: Vec<f64>) -> PyResult<Sampler> {
        law!(quadratic_form(&weights))
    }
}
