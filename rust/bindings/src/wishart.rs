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
        request: Request,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let (shape, seed, start) = request;
        let output = Output::or_given(df.py(), &shape, out, &[df, factor])?;
        let [dfs, factors] = together([scalars(df, "df")?, square(factor, "scale")?])?;
        let law = Wishart { df: &dfs, factor: &factors, inverse, cholesky };
        output.compute_sized(shape.iter().product(), |context, values| {
            law.sample(context, Seed(seed), start, values)
        })
    }
}
