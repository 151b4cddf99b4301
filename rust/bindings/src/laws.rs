//! The kernels of the vector laws and of the Wishart densities.

use covara::laws::{self as kernels, Elliptical, Radial, densities, student};
use covara::wishart::LogdetAndTrace;
use covara::{Seed, dense};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::calls::*;

#[pymodule]
pub mod laws {
    use super::*;

    /// A symmetric copy of a user's matrices, their factors and their ranks; whether any is
    /// singular; and the tolerance. A precision has a transposed factor.
    #[pyfunction]
    fn factorize<'py>(
        cov: &Input<'py>,
        name: &str,
        singular: bool,
        rtol: Option<f64>,
    ) -> PyResult<([Any<'py>; 3], bool, f64)> {
        let name = ["scale", "precision"].into_iter().find(|known| *known == name).unwrap_or("cov");
        let stack = square(cov, name)?;
        let p = stack.rows;
        // Only a matrix that is definite as given is sure to need no excuse from a coarse type.
        let singular = singular && (rtol.is_some() || stack.epsilon() == f64::EPSILON);
        let rtol = rtol.unwrap_or(dense::Tolerance::of_size(p, f64::EPSILON).rtol);
        let kernel =
            if name == "precision" { dense::transposed_factor } else { dense::factor_and_rank };
        let items: [&[usize]; 3] = [&[p; 2], &[p; 2], &[]];
        let (arrays, deficient) = fill_and((&stack, &[cov]), items, None, |context, outs| {
            let [copy, factor, rank] = outs;
            kernel(context, &stack, singular, options((false, Some(rtol))), [factor, rank])?;
            dense::symmetric_copy(context, &stack, copy)?;
            Ok(rank.iter().any(|&rank| rank != p as f64))
        })?;
        Ok((arrays, deficient, rtol))
    }

    #[pyfunction]
    fn transposed_factor<'py>(cov: &Input<'py>, rtol: f64) -> PyResult<[Any<'py>; 2]> {
        let stack = square(cov, "cov")?;
        fill((&stack, &[cov]), [&[stack.rows; 2], &[]], None, |context, values| {
            dense::transposed_factor(context, &stack, true, options((false, Some(rtol))), values)
        })
    }

    #[pyfunction]
    fn log_diagonal<'py>(factors: &Input<'py>) -> PyResult<Any<'py>> {
        let stack = square(factors, "factor")?;
        fill_one((&stack, &[factors]), &[], None, |context, values| {
            kernels::log_diagonal(context, &stack, values)
        })
    }

    #[pyfunction]
    fn orthonormalize<'py>(columns: &Input<'py>, width: usize) -> PyResult<[Any<'py>; 2]> {
        let stack = matrices(columns, "columns")?;
        let items: [&[usize]; 2] = [&[width, stack.rows], &[stack.columns; 2]];
        fill((&stack, &[columns]), items, None, |context, values| {
            covara::dense::orthonormalize(context, &stack, width, values)
        })
    }

    #[pyfunction]
    fn principal_axes<'py>(cov: &Input<'py>, rtol: f64) -> PyResult<[Any<'py>; 2]> {
        let stack = square(cov, "cov")?;
        fill((&stack, &[cov]), [&[stack.rows], &[stack.rows; 2]], None, |context, values| {
            kernels::principal_axes(context, &stack, options((false, Some(rtol))), values)
        })
    }

    #[pyfunction]
    fn image_of_scale<'py>(
        b: &Input<'py>,
        factor: &Input<'py>,
        errors: &Input<'py>,
    ) -> PyResult<[Any<'py>; 3]> {
        let stacks =
            together([matrices(b, "b")?, matrices(factor, "scale")?, vectors(errors, "scale")?])?;
        let (k, r) = (stacks[0].rows, stacks[1].columns);
        fill((&stacks[1], &[b]), [&[k, k], &[k, r], &[k]], None, |context, values| {
            kernels::image_of_scale(context, stacks.each_ref(), values)
        })
    }

    #[pyfunction]
    fn eliminate_root<'py>(
        root: &Input<'py>,
        noise: &Input<'py>,
        leading: usize,
    ) -> PyResult<[Any<'py>; 3]> {
        let stacks = together([matrices(root, "scale")?, vectors(noise, "scale")?])?;
        let (p, r) = (stacks[0].rows, stacks[0].columns);
        fill((&stacks[0], &[root]), [&[p, r], &[p], &[]], None, |context, values| {
            kernels::eliminate_root(context, stacks.each_ref(), leading, values)
        })
    }

    #[pyfunction]
    fn factor_of_root<'py>(root: &Input<'py>, noise: &Input<'py>) -> PyResult<[Any<'py>; 2]> {
        let stacks = together([matrices(root, "scale")?, vectors(noise, "scale")?])?;
        fill((&stacks[0], &[root]), [&[stacks[0].rows; 2], &[]], None, |context, values| {
            kernels::factor_of_root(context, stacks.each_ref(), values)
        })
    }

    /// `others` are the center, its slack, the shift and the noise.
    #[pyfunction]
    fn image_of_center<'py>(b: &Input<'py>, others: [Input<'py>; 4]) -> PyResult<[Any<'py>; 2]> {
        let [center, slack, shift, noise] = others.each_ref().map(|array| vectors(array, "loc"));
        let stacks = together([matrices(b, "b")?, center?, slack?, shift?, noise?])?;
        fill((&stacks[0], &[b]), [&[stacks[0].rows]; 2], None, |context, values| {
            kernels::image_of_center(context, stacks.each_ref(), values)
        })
    }

    #[pyfunction]
    fn fourth_moments<'py>(
        matrix: &Input<'py>,
        paired: &Input<'py>,
        plain: &Input<'py>,
    ) -> PyResult<Any<'py>> {
        let stacks =
            together([square(matrix, "cov")?, scalars(paired, "df")?, scalars(plain, "df")?])?;
        fill_one((&stacks[0], &[matrix]), &[stacks[0].rows.pow(2); 2], None, |context, values| {
            kernels::fourth_moments(context, stacks.each_ref(), values)
        })
    }

    /// `parameter` holds the degrees of freedom, or with `radii` the ranks.
    #[pyfunction]
    fn sample<'py>(
        center: &Input<'py>,
        factor: &Input<'py>,
        inverted: bool,
        parameter: Option<&Input<'py>>,
        radii: Option<PyReadonlyArray1<'py, f64>>,
        request: Request,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let ((shape, seed, start), py) = (request, center.py());
        let output = Output::or_given(py, &shape, out, &[center, factor])?;
        let (mut centers, mut factors) = (vectors(center, "loc")?, square(factor, "scale")?);
        let mut parameters = parameter.map(|df| scalars(df, "df")).transpose()?;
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
        let law = Elliptical { center: &centers, factor: &factors, inverted, radial };
        output.compute_sized(shape.iter().product(), |context, values| {
            law.sample(context, Seed(seed), start, values)
        })
    }

    #[pyfunction]
    fn whiten<'py>(
        center: &Input<'py>,
        factor: &Input<'py>,
        inverted: bool,
        x: &Input<'py>,
        squared: bool,
    ) -> PyResult<(Any<'py>, bool)> {
        let [centers, factors, points] =
            together([vectors(center, "loc")?, square(factor, "scale")?, vectors(x, "x")?])?;
        let item = &[factors.rows][..usize::from(!squared)];
        let ([result], finite) = fill_and((&factors, &[x]), [item], None, |context, [values]| {
            let stacks = [&centers, &factors, &points];
            kernels::whiten(context, stacks, kernels::Whitening { inverted, squared }, values)
        })?;
        Ok((result, finite))
    }

    /// The result has the laws' batch axes, and then those of `x`.
    #[pyfunction]
    fn distances_from_each<'py>(
        center: &Input<'py>,
        factor: &Input<'py>,
        inverted: bool,
        x: &Input<'py>,
    ) -> PyResult<(Any<'py>, bool)> {
        let [centers, factors] = together([vectors(center, "loc")?, square(factor, "scale")?])?;
        let points = vectors(x, "x")?;
        let ([result], finite) =
            fill_and((&factors, &[x]), [points.batch()], None, |context, [out]| {
                kernels::distances_from_each(context, [&centers, &factors, &points], inverted, out)
            })?;
        Ok((result, finite))
    }

    /// `law` is a center and a factor, and `term` a center, a matrix, its root and the
    /// errors of its rows.
    #[pyfunction]
    fn propagate<'py>(
        b: &Input<'py>,
        law: [Input<'py>; 2],
        term: [Input<'py>; 4],
        values: &Input<'py>,
        given: Vec<usize>,
    ) -> PyResult<([Any<'py>; 2], bool)> {
        let stacks = together([
            matrices(b, "b")?,
            vectors(&law[0], "mean")?,
            square(&law[1], "cov")?,
            vectors(&term[0], "shift")?,
            square(&term[1], "cov")?,
            matrices(&term[2], "cov")?,
            vectors(&term[3], "cov")?,
            vectors(values, "values")?,
        ])?;
        let rest = stacks[0].rows.saturating_sub(given.len());
        fill_and((&stacks[0], &[b]), [&[rest], &[rest; 2]], None, |context, outs| {
            kernels::propagate(context, stacks.each_ref(), &given, outs)
        })
    }

    #[pyfunction]
    fn conditional_center<'py>(
        center: &Input<'py>,
        coefficients: &Input<'py>,
        values: &Input<'py>,
        given: Vec<usize>,
    ) -> PyResult<(Any<'py>, bool)> {
        let [centers, slopes, points] = together([
            vectors(center, "loc")?,
            matrices(coefficients, "coefficients")?,
            vectors(values, "values")?,
        ])?;
        let stacks = [&centers, &slopes, &points];
        let ([result], finite) =
            fill_and((&slopes, &[values]), [&[slopes.rows]], None, |context, [out]| {
                kernels::conditional_center(context, stacks, &given, out)
            })?;
        Ok((result, finite))
    }

    #[pyfunction]
    fn uncorrelated<'py>(
        cov: &Input<'py>,
        regression: (Input<'py>, Input<'py>),
        given: Vec<usize>,
        split: usize,
        rtol: f64,
    ) -> PyResult<Any<'py>> {
        let (coefficients, residual) = &regression;
        let slopes = matrices(coefficients, "coefficients")?;
        let stacks = together([square(cov, "cov")?, slopes, square(residual, "cov")?])?;
        fill_one((&stacks[1], &[cov]), &[], None, |context, values| {
            kernels::uncorrelated(context, stacks.each_ref(), &given, (split, rtol), values)
        })
    }

    #[pyfunction]
    fn condition_on_one<'py>(
        center: &Input<'py>,
        cov: &Input<'py>,
        values: &Input<'py>,
        given: usize,
    ) -> PyResult<([Any<'py>; 2], bool)> {
        let [centers, matrices, points] =
            together([vectors(center, "loc")?, square(cov, "cov")?, vectors(values, "values")?])?;
        let rest = matrices.rows.saturating_sub(1);
        let stacks = [&centers, &matrices, &points];
        fill_and((&matrices, &[cov]), [&[rest], &[rest; 2]], None, |context, outs| {
            kernels::condition_on_one(context, stacks, given, outs)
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
        let [matrices, weights] = together([square(x, "x")?, square(weights, "scale")?])?;
        let job = LogdetAndTrace { matrices: &matrices, weights: &weights, inverse, singular };
        fill((&matrices, &[x]), [&[], &[]], None, |context, values| {
            job.run(context, options(settings), values)
        })
    }

    #[pyfunction]
    fn fit_student<'py>(x: &Input<'py>, df: Option<f64>) -> PyResult<[Any<'py>; 3]> {
        let stack = matrices(x, "x")?;
        let p = stack.columns;
        fill((&stack, &[x]), [&[p], &[p, p], &[]], None, |context, values| {
            student::fit(context, &stack, df, values)
        })
    }

    #[pyfunction]
    fn wishart_constants<'py>(df: &Input<'py>, p: usize) -> PyResult<[Any<'py>; 2]> {
        let stack = scalars(df, "df")?;
        fill((&stack, &[df]), [&[], &[]], None, |context, values| {
            densities::wishart_constants(context, &stack, p, values)
        })
    }

    #[pyfunction]
    fn student_constants<'py>(df: &Input<'py>, rank: &Input<'py>) -> PyResult<[Any<'py>; 2]> {
        let stacks = together([scalars(df, "df")?, scalars(rank, "rank")?])?;
        fill((&stacks[0], &[df]), [&[], &[]], None, |context, values| {
            densities::student_constants(context, stacks.each_ref(), values)
        })
    }
}
