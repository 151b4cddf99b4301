//! The kernels of the vector laws and of the Wishart densities.

use pyo3::prelude::*;

#[pymodule]
pub mod laws {
    use covara::array::{Stack, broadcast};
    use covara::sampling::{Elliptical, Radial};
    use covara::{Seed, dense, exact, student};
    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;

    use crate::arrays::{Input, Output, view};
    use crate::errors::OrRaise;
    use crate::linalg::{Any, Out, Settings, fill, fill_one, options, square};
    use crate::runtime::run_sized;

    fn vectors<'a>(array: &'a Input, name: &'static str) -> PyResult<Stack<'a>> {
        view(array, name)?.vectors().or_raise()
    }

    /// `parameter` holds the degrees of freedom, or with `radii` the ranks.
    #[pyfunction]
    fn sample<'py>(
        center: &Input<'py>,
        factor: &Input<'py>,
        parameter: Option<&Input<'py>>,
        radii: Option<PyReadonlyArray1<'py, f64>>,
        request: (Vec<usize>, u128, u64),
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let ((shape, seed, start), py) = (request, center.py());
        let mut output = Output::or_given(py, &shape, out, &[center, factor])?;
        let (mut centers, mut factors) = (vectors(center, "loc")?, square(factor, "scale")?);
        let mut parameters =
            parameter.map(|df| view(df, "df")?.scalars().or_raise()).transpose()?;
        let mut stacks = vec![&mut centers, &mut factors];
        stacks.extend(&mut parameters);
        broadcast(&mut stacks).or_raise()?;
        let radial = match (radii.as_ref().map(|radii| radii.as_slice()).transpose()?, &parameters)
        {
            (None, None) => Radial::Gaussian,
            (None, Some(df)) => Radial::Student(df),
            (Some(radii), None) => Radial::Scaled(radii),
            (Some(radii), Some(ranks)) => Radial::Sphere(radii, ranks),
        };
        let (law, values) =
            (Elliptical { center: &centers, factor: &factors, radial }, output.values());
        run_sized(py, values.len(), |context| law.sample(context, Seed(seed), start, values))?;
        output.finish()
    }

    #[pyfunction]
    fn whiten<'py>(
        center: &Input<'py>,
        factor: &Input<'py>,
        x: &Input<'py>,
        squared: bool,
    ) -> PyResult<(Any<'py>, bool)> {
        let (mut centers, mut points) = (vectors(center, "loc")?, vectors(x, "x")?);
        let (mut factors, mut finite) = (square(factor, "scale")?, true);
        broadcast(&mut [&mut centers, &mut factors, &mut points]).or_raise()?;
        let item = &[factors.rows][..usize::from(!squared)];
        let result = fill_one((&factors, &[x]), item, None, |context, values| {
            let stacks = [&centers, &factors, &points];
            dense::whiten(context, stacks, squared, values).map(|found| finite = found)
        })?;
        Ok((result, finite))
    }

    #[pyfunction]
    fn conditional_center<'py>(
        center: &Input<'py>,
        coefficients: &Input<'py>,
        values: &Input<'py>,
        given: Vec<usize>,
    ) -> PyResult<Any<'py>> {
        let (mut centers, mut points) = (vectors(center, "loc")?, vectors(values, "values")?);
        let mut slopes = view(coefficients, "coefficients")?.matrices().or_raise()?;
        broadcast(&mut [&mut centers, &mut slopes, &mut points]).or_raise()?;
        fill_one((&slopes, &[values]), &[slopes.rows], None, |context, out| {
            dense::conditional_center(context, [&centers, &slopes, &points], &given, out)
        })
    }

    #[pyfunction]
    fn condition_on_one<'py>(
        center: &Input<'py>,
        cov: &Input<'py>,
        values: &Input<'py>,
        given: usize,
    ) -> PyResult<[Any<'py>; 2]> {
        let (mut centers, mut points) = (vectors(center, "loc")?, vectors(values, "values")?);
        let mut matrices = square(cov, "cov")?;
        broadcast(&mut [&mut centers, &mut matrices, &mut points]).or_raise()?;
        let rest = matrices.rows.saturating_sub(1);
        fill((&matrices, &[cov]), [&[rest], &[rest, rest]], None, |context, outs| {
            dense::condition_on_one(context, [&centers, &matrices, &points], given, outs)
        })
    }

    #[pyfunction]
    fn logdet_and_trace<'py>(
        x: &Input<'py>,
        weights: &Input<'py>,
        inverse: bool,
        singular: bool,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let (mut matrices, mut weights) = (square(x, "x")?, square(weights, "scale")?);
        broadcast(&mut [&mut matrices, &mut weights]).or_raise()?;
        let job =
            dense::LogdetAndTrace { matrices: &matrices, weights: &weights, inverse, singular };
        fill((&matrices, &[x]), [&[], &[]], None, |context, values| {
            job.run(context, options(settings), values)
        })
    }

    #[pyfunction]
    fn fit_student<'py>(x: &Input<'py>, df: Option<f64>) -> PyResult<[Any<'py>; 3]> {
        let stack = view(x, "x")?.matrices().or_raise()?;
        let p = stack.columns;
        fill((&stack, &[x]), [&[p], &[p, p], &[]], None, |context, values| {
            student::fit(context, &stack, df, values)
        })
    }

    fn each<'py>(z: &Input<'py>, function: fn(f64) -> f64) -> PyResult<Any<'py>> {
        let stack = view(z, "z")?.scalars().or_raise()?;
        fill_one((&stack, &[z]), &[], None, |context, values| {
            values.iter_mut().enumerate().try_for_each(|(item, value)| {
                *value = function(stack.entry(item, 0, 0));
                if item % 65_536 == 0 { context.check() } else { Ok(()) }
            })
        })
    }

    #[pyfunction]
    fn binet<'py>(z: &Input<'py>) -> PyResult<Any<'py>> {
        each(z, exact::binet)
    }

    #[pyfunction]
    fn digamma_less_ln<'py>(z: &Input<'py>) -> PyResult<Any<'py>> {
        each(z, exact::digamma_less_ln)
    }
}
