//! The kernels of the vector laws and of the Wishart densities.

use covara::dense;
use covara::laws::{self as kernels, Elliptical, Radial, densities, student};
use covara::wishart::LogdetAndTrace;
use numpy::PyReadonlyArray1;

use crate::calls::*;

#[pymodule]
pub mod laws {
    use super::*;

    /// A symmetric copy of a user's matrices, their factors and their ranks; whether any is
    /// singular; and the tolerance. A precision has a transposed factor.
    #[pyfunction]
    fn factorize(
        cov: &Input,
        name: &str,
        singular: bool,
        rtol: Option<f64>,
    ) -> PyResult<([Object; 3], bool, f64)> {
        let name = ["scale", "precision"].into_iter().find(|known| *known == name).unwrap_or("cov");
        let stack = square(cov, name)?;
        let p = stack.rows;
        // Only a matrix that is definite as given is sure to need no excuse from a coarse type.
        let singular = singular && (rtol.is_some() || stack.epsilon() == f64::EPSILON);
        let rtol = rtol.unwrap_or(dense::Tolerance::of_size(p, f64::EPSILON).rtol);
        let kernel =
            if name == "precision" { dense::transposed_factor } else { dense::factor_and_rank };
        let items: [&[usize]; 3] = [&[p; 2], &[p; 2], &[]];
        let (arrays, deficient) =
            fill_and(&stack, items, |context, stack, [copy, factor, rank]| {
                kernel(context, stack, singular, options((false, Some(rtol))), [factor, rank])?;
                dense::symmetric_copy(context, stack, copy)?;
                Ok(rank.iter().any(|&rank| rank != p as f64))
            })?;
        Ok((arrays, deficient, rtol))
    }

    #[pyfunction]
    fn transposed_factor(cov: &Input, rtol: f64) -> PyResult<[Object; 2]> {
        let stack = square(cov, "cov")?;
        fill(&stack, [&[stack.rows; 2], &[]], |context, stack, values| {
            dense::transposed_factor(context, stack, true, options((false, Some(rtol))), values)
        })
    }

    #[pyfunction]
    fn log_diagonal(factors: &Input) -> PyResult<Object> {
        let stack = square(factors, "factor")?;
        fill_one(&stack, &[], kernels::log_diagonal)
    }

    #[pyfunction]
    fn orthonormalize(columns: &Input, width: usize) -> PyResult<[Object; 2]> {
        let stack = matrices(columns, "columns")?;
        let items: [&[usize]; 2] = [&[width, stack.rows], &[stack.columns; 2]];
        fill(&stack, items, |context, stack, values| {
            dense::orthonormalize(context, stack, width, values)
        })
    }

    #[pyfunction]
    fn principal_axes(cov: &Input, rtol: f64) -> PyResult<[Object; 2]> {
        let stack = square(cov, "cov")?;
        fill(&stack, [&[stack.rows], &[stack.rows; 2]], |context, stack, values| {
            kernels::principal_axes(context, stack, options((false, Some(rtol))), values)
        })
    }

    #[pyfunction]
    fn image_of_scale(b: &Input, factor: &Input, errors: &Input) -> PyResult<[Object; 3]> {
        let stacks =
            together([matrices(b, "b")?, matrices(factor, "scale")?, vectors(errors, "scale")?])?;
        let (k, r) = (stacks[0].rows, stacks[1].columns);
        fill(&stacks, [&[k, k], &[k, r], &[k]], kernels::image_of_scale)
    }

    #[pyfunction]
    fn eliminate_root(root: &Input, noise: &Input, leading: usize) -> PyResult<[Object; 3]> {
        let stacks = together([matrices(root, "scale")?, vectors(noise, "scale")?])?;
        let (p, r) = (stacks[0].rows, stacks[0].columns);
        fill(&stacks, [&[p, r], &[p], &[]], |context, stacks, values| {
            kernels::eliminate_root(context, stacks, leading, values)
        })
    }

    #[pyfunction]
    fn factor_of_root(root: &Input, noise: &Input) -> PyResult<[Object; 2]> {
        let stacks = together([matrices(root, "scale")?, vectors(noise, "scale")?])?;
        fill(&stacks, [&[stacks[0].rows; 2], &[]], kernels::factor_of_root)
    }

    /// `others` are the center, its slack, the shift and the noise.
    #[pyfunction]
    fn image_of_center(b: &Input, others: [Input; 4]) -> PyResult<[Object; 2]> {
        let [center, slack, shift, noise] = others.each_ref().map(|array| vectors(array, "loc"));
        let stacks = together([matrices(b, "b")?, center?, slack?, shift?, noise?])?;
        fill(&stacks, [&[stacks[0].rows]; 2], kernels::image_of_center)
    }

    #[pyfunction]
    fn fourth_moments(matrix: &Input, paired: &Input, plain: &Input) -> PyResult<Object> {
        let stacks =
            together([square(matrix, "cov")?, scalars(paired, "df")?, scalars(plain, "df")?])?;
        fill_one(&stacks, &[stacks[0].rows.pow(2); 2], kernels::fourth_moments)
    }

    /// `parameter` holds the degrees of freedom, or with `radii` the ranks.
    #[pyfunction]
    fn sample(
        center: &Input,
        factor: &Input,
        inverted: bool,
        parameter: Option<&Input>,
        radii: Option<PyReadonlyArray1<f64>>,
        request: Request,
        out: Out,
    ) -> PyResult<Object> {
        let ((shape, seed, start), py) = (request, center.py());
        let output = Output::or_given(py, &shape, out, &[center, factor])?;
        let (mut centers, mut factors) = (vectors(center, "loc")?, square(factor, "scale")?);
        let mut parameters = parameter.map(|df| scalars(df, "df")).transpose()?;
        align([&mut centers, &mut factors].into_iter().chain(&mut parameters))?;
        let radial = match (radii.as_ref().map(|radii| radii.as_slice()).transpose()?, &parameters)
        {
            (None, None) => Radial::Gaussian,
            (None, Some(df)) => Radial::Student(df),
            (Some(radii), None) => Radial::Scaled(radii),
            (Some(radii), Some(ranks)) => Radial::Sphere(radii, ranks),
        };
        let law = Elliptical { center: &centers, factor: &factors, inverted, radial };
        output.compute(shape.iter().product(), |context, values| {
            law.sample(context, Seed(seed), start, values)
        })
    }

    #[pyfunction]
    fn whiten(
        center: &Input,
        factor: &Input,
        inverted: bool,
        x: &Input,
        squared: bool,
    ) -> PyResult<(Object, bool)> {
        let stacks =
            together([vectors(center, "loc")?, square(factor, "scale")?, vectors(x, "x")?])?;
        let item = &[stacks[1].rows][..usize::from(!squared)];
        fill_one_and(&stacks, item, |context, stacks, out| {
            kernels::whiten(context, stacks, kernels::Whitening { inverted, squared }, out)
        })
    }

    /// The result has the laws' batch axes, and then those of `x`.
    #[pyfunction]
    fn distances_from_each(
        center: &Input,
        factor: &Input,
        inverted: bool,
        x: &Input,
    ) -> PyResult<(Object, bool)> {
        let law = together([vectors(center, "loc")?, square(factor, "scale")?])?;
        let points = vectors(x, "x")?;
        fill_one_and(&law, points.batch(), |context, [centers, factors], out| {
            kernels::distances_from_each(context, [centers, factors, &points], inverted, out)
        })
    }

    /// `law` is a center and a factor, and `term` a center, a matrix, its root and the
    /// errors of its rows.
    #[pyfunction]
    fn propagate(
        b: &Input,
        law: [Input; 2],
        term: [Input; 4],
        values: &Input,
        given: Vec<usize>,
    ) -> PyResult<([Object; 2], bool)> {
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
        fill_and(&stacks, [&[rest], &[rest; 2]], |context, stacks, outs| {
            kernels::propagate(context, stacks, &given, outs)
        })
    }

    #[pyfunction]
    fn conditional_center(
        center: &Input,
        coefficients: &Input,
        values: &Input,
        given: Vec<usize>,
    ) -> PyResult<(Object, bool)> {
        let (centers, slopes) = (vectors(center, "loc")?, matrices(coefficients, "coefficients")?);
        let stacks = together([centers, slopes, vectors(values, "values")?])?;
        fill_one_and(&stacks, &[stacks[1].rows], |context, stacks, out| {
            kernels::conditional_center(context, stacks, &given, out)
        })
    }

    #[pyfunction]
    fn uncorrelated(
        cov: &Input,
        regression: (Input, Input),
        given: Vec<usize>,
        split: usize,
        rtol: f64,
    ) -> PyResult<Object> {
        let (coefficients, residual) = &regression;
        let slopes = matrices(coefficients, "coefficients")?;
        let stacks = together([square(cov, "cov")?, slopes, square(residual, "cov")?])?;
        fill_one(&stacks, &[], |context, stacks, values| {
            kernels::uncorrelated(context, stacks, &given, (split, rtol), values)
        })
    }

    #[pyfunction]
    fn condition_on_one(
        center: &Input,
        cov: &Input,
        values: &Input,
        given: usize,
    ) -> PyResult<([Object; 2], bool)> {
        let stacks =
            together([vectors(center, "loc")?, square(cov, "cov")?, vectors(values, "values")?])?;
        let rest = stacks[1].rows.saturating_sub(1);
        fill_and(&stacks, [&[rest], &[rest; 2]], |context, stacks, outs| {
            kernels::condition_on_one(context, stacks, given, outs)
        })
    }

    #[pyfunction]
    fn logdet_and_trace(
        x: &Input,
        weights: &Input,
        inverse: bool,
        singular: bool,
        settings: Settings,
    ) -> PyResult<[Object; 2]> {
        let stacks = together([square(x, "x")?, square(weights, "scale")?])?;
        fill(&stacks, [&[], &[]], |context, [matrices, weights], outs| {
            let job = LogdetAndTrace { matrices, weights, inverse, singular };
            job.run(context, options(settings), outs)
        })
    }

    #[pyfunction]
    fn fit_student(x: &Input, df: Option<f64>) -> PyResult<[Object; 3]> {
        let stack = matrices(x, "x")?;
        let p = stack.columns;
        fill(&stack, [&[p], &[p, p], &[]], |context, stack, values| {
            student::fit(context, stack, df, values)
        })
    }

    #[pyfunction]
    fn wishart_constants(df: &Input, p: usize) -> PyResult<[Object; 2]> {
        let stack = scalars(df, "df")?;
        fill(&stack, [&[], &[]], |context, stack, values| {
            densities::wishart_constants(context, stack, p, values)
        })
    }

    #[pyfunction]
    fn student_constants(df: &Input, rank: &Input) -> PyResult<[Object; 2]> {
        let stacks = together([scalars(df, "df")?, scalars(rank, "rank")?])?;
        fill(&stacks, [&[], &[]], densities::student_constants)
    }

    #[pyfunction]
    fn student_decay(distances: &Input, df: &Input) -> PyResult<(Object, bool)> {
        let stacks = together([scalars(distances, "x")?, scalars(df, "df")?])?;
        fill_one_and(&stacks, &[], densities::student_decay)
    }
}
