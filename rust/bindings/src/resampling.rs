//! Resamples of a data set.

use covara::resampling::{self as core, Scheme};

use crate::calls::*;

#[pymodule]
pub mod resampling {
    use super::*;

    #[pyclass(frozen)]
    struct Resampler(core::Resampler);

    #[pymethods]
    impl Resampler {
        #[new]
        fn new(rows: &Input, scheme: &str, sizes: List<usize>, enumerated: bool) -> PyResult<Self> {
            let scheme = match scheme {
                "bootstrap" => Scheme::Bootstrap,
                "permutations" => Scheme::Permutation,
                "sign_flips" => Scheme::SignFlips,
                "block_permutations" => Scheme::Blocks,
                _ => return Err(PyValueError::new_err(format!("there is no scheme {scheme:?}"))),
            };
            let data = matrices(rows, "x")?;
            run(rows.py(), |_| core::Resampler::new(&data, scheme, &sizes, enumerated)).map(Self)
        }

        fn rows(&self, py: Python, request: Request, out: Out) -> PyResult<Object> {
            self.fill(py, request, out, core::Resampler::rows)
        }

        fn means(&self, py: Python, request: Request) -> PyResult<Object> {
            self.fill(py, request, None, core::Resampler::means)
        }

        fn cross_products(&self, py: Python, request: Request) -> PyResult<Object> {
            self.fill(py, request, None, core::Resampler::cross_products)
        }

        fn moments(&self, py: Python, request: Request) -> PyResult<Object> {
            self.fill(py, request, None, core::Resampler::moments)
        }
    }

    type Kernel = fn(&core::Resampler, Context, Seed, u64, &mut [f64]) -> covara::Result<()>;

    impl Resampler {
        fn fill(&self, py: Python, request: Request, out: Out, kernel: Kernel) -> PyResult<Object> {
            let (shape, seed, start) = request;
            Output::or_given(py, &shape, out, &[])?.compute(LONG, |context, values| {
                kernel(&self.0, context, Seed(seed), start, values)
            })
        }
    }
}
