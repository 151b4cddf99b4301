//! Wishart and inverse Wishart draws.

use covara::wishart::Wishart;

use crate::calls::*;

#[pymodule]
pub mod wishart {
    use super::*;

    #[pyfunction]
    fn sample(
        df: &Input,
        factor: &Input,
        inverse: bool,
        cholesky: bool,
        request: Request,
        out: Out,
    ) -> PyResult<Object> {
        let (shape, seed, start) = request;
        let output = Output::or_given(df.py(), &shape, out, &[df, factor])?;
        let [dfs, factors] = together([scalars(df, "df")?, square(factor, "scale")?])?;
        let law = Wishart { df: &dfs, factor: &factors, inverse, cholesky };
        output.compute(shape.iter().product(), |context, values| {
            law.sample(context, Seed(seed), start, values)
        })
    }
}
