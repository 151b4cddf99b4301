//! The null laws: each one's sampler, and through it the exact law.

use covara::nulls::NullSampler;
use covara::nulls::exact::Distribution;
use covara::{Error, Result};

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

/// Binds the laws whose parameters are all whole numbers.
macro_rules! laws {
    ($($name:ident($($argument:ident),*);)*) => {$(
        #[pyfunction]
        fn $name($($argument: u64),*) -> PyResult<Sampler> {
            law!($name($($argument),*))
        }
    )*};
}
laws! {
    wilks(p, df_error, df_hyp);
    pillai(p, df_error, df_hyp);
    hotelling_lawley(p, df_error, df_hyp);
    roy(p, df_error, df_hyp);
    hotelling_t2(p, df);
    sphericity(p, df);
    known_covariance(p, df);
    largest_eigenvalue(p, df);
}

#[pymethods]
impl Sampler {
    fn exact(&self) -> PyResult<Law> {
        self.1().map(Law).or_raise()
    }

    fn block_draws(&self) -> usize {
        self.0.block_draws()
    }

    fn draw(
        &self,
        py: Python,
        shape: Vec<usize>,
        seed: u128,
        start: u64,
        out: Out,
    ) -> PyResult<Object> {
        Output::or_given(py, &shape, out, &[])?
            .compute(LONG, |context, values| self.0.draw(context, Seed(seed), start, values))
    }
}

#[pymodule]
pub mod nulls {
    use super::*;
    #[pymodule_export]
    use super::{
        Sampler, hotelling_lawley, hotelling_t2, known_covariance, largest_eigenvalue, pillai, roy,
        sphericity, wilks,
    };

    #[pyfunction]
    fn graph_deviance(
        earlier_degrees: List<u64>,
        larger_degrees: List<u64>,
        n: u64,
    ) -> PyResult<Sampler> {
        law!(graph_deviance(&earlier_degrees, &larger_degrees, n))
    }

    #[pyfunction]
    fn chi_square(df: u64) -> PyResult<Sampler> {
        let exact = move || Distribution::chi_square(df as f64);
        Ok(Sampler(NullSampler::chi_square(df).or_raise()?, Box::new(exact)))
    }

    #[pyfunction]
    fn box_m(p: u64, dfs: List<u64>) -> PyResult<Sampler> {
        law!(box_m(p, &dfs))
    }

    #[pyfunction]
    fn independence(sizes: List<u64>, df: u64) -> PyResult<Sampler> {
        law!(independence(&sizes, df))
    }

    #[pyfunction]
    fn wishart_eigenvalues(p: u64, df: u64) -> PyResult<Sampler> {
        let exact = || Err(Error::Invalid("a spectrum has no distribution function".into()));
        Ok(Sampler(NullSampler::wishart_eigenvalues(p, df).or_raise()?, Box::new(exact)))
    }

    #[pyfunction]
    fn quadratic_form(weights: List<f64>) -> PyResult<Sampler> {
        law!(quadratic_form(&weights))
    }
}
