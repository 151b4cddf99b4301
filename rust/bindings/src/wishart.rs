//! Wishart and inverse Wishart draws.

use pyo3::prelude::*;

#[pymodule]
pub mod wishart {
    use covara::Seed;
    use covara::wishart::Wishart;
    use pyo3::prelude::*;

    use crate::calls::*;

    #[pyfunction]
    fn sample<'py>(
        df: &Input<'py>,
        factor: &Input<'py>,
        inverse: bool,
        cholesky: bool,
        request: (Vec<usize>, u128, u64),
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let (shape, seed, start) = request;
        let mut output = Output::or_given(df.py(), &shape, out, &[df, factor])?;
        let (mut dfs, mut factors) = (scalars(df, "df")?, square(factor, "scale")?);
        broadcast(&mut [&mut dfs, &mut factors]).or_raise()?;
        let law = Wishart { df: &dfs, factor: &factors, inverse, cholesky };
        let values = output.values();
        run_sized(df.py(), values.len(), |context| law.sample(context, Seed(seed), start, values))?;
        output.finish()
    }
}
