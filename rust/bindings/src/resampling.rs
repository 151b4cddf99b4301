//! Resamples of a data set.

use pyo3::prelude::*;

#[pymodule]
pub mod resampling {
    use covara::resampling::{self, Scheme};
    use covara::{Context, Seed};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::calls::*;

    #[pyclass(frozen)]
    struct Resampler(resampling::Resampler);

    #[pymethods]
    impl Resampler {
        #[new]
        fn new(
            rows: &Input,
            scheme: &str,
            #[pyo3(from_py_with = listed)] sizes: Vec<usize>,
            enumerated: bool,
        ) -> PyResult<Self> {
            let scheme = match scheme {
                "bootstrap" => Scheme::Bootstrap,
                "permutations" => Scheme::Permutation,
                "sign_flips" => Scheme::SignFlips,
                "block_permutations" => Scheme::Blocks,
                _ => return Err(PyValueError::new_err(format!("there is no scheme {scheme:?}"))),
            };
            let data = matrices(rows, "x")?;
            run(rows.py(), |_| resampling::Resampler::new(&data, scheme, &sizes, enumerated))
                .map(Self)
        }

        fn rows<'py>(
            &self,
            py: Python<'py>,
            request: Request,
            out: Out<'_, 'py>,
        ) -> PyResult<Any<'py>> {
            let (shape, seed, start) = request;
            Output::or_given(py, &shape, out, &[])?
                .compute(|context, values| self.0.rows(context, Seed(seed), start, values))
        }

        fn means<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Any<'py>> {
            self.fill(py, request, resampling::Resampler::means)
        }

        fn cross_products<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Any<'py>> {
            self.fill(py, request, resampling::Resampler::cross_products)
        }

        fn moments<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Any<'py>> {
            self.fill(py, request, resampling::Resampler::moments)
        }
    }

    type Kernel = fn(&resampling::Resampler, Context, Seed, u64, &mut [f64]) -> covara::Result<()>;

    impl Resampler {
        fn fill<'py>(
            &self,
            py: Python<'py>,
            request: Request,
            kernel: Kernel,
        ) -> PyResult<Any<'py>> {
            let (shape, seed, start) = request;
            Output::new(py, &shape)?
                .compute(|context, values| kernel(&self.0, context, Seed(seed), start, values))
        }
    }
}
