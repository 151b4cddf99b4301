//! Eigendecompositions, and what `covara.spectral` builds on them.

use covara::Seed;
use covara::dense::eigen as kernels;
use covara::wishart::{Wishart, sample_spectra};
use pyo3::prelude::*;

use crate::calls::*;

fn pair<'a>(cov: &'a Input, other: &'a Input, name: &'static str) -> PyResult<[Stack<'a>; 2]> {
    together([square(cov, "cov")?, square(other, name)?])
}

#[pymodule]
pub mod eigen {
    use super::*;

    #[pyfunction]
    fn eigvalsh<'py>(a: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((kernels::eigvalsh, 1), (a, "a"), settings, out)
    }

    #[pyfunction]
    fn eigh<'py>(a: &Input<'py>, settings: Settings) -> PyResult<[Any<'py>; 2]> {
        let stack = square(a, "a")?;
        fill((&stack, &[a]), [&[stack.rows], &[stack.rows; 2]], None, |context, values| {
            kernels::eigh(context, &stack, options(settings), values)
        })
    }

    #[pyfunction]
    fn generalized_eigvalsh<'py>(
        a: &Input<'py>,
        b: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        fill_one((&stacks[0], &[a, b]), &[stacks[0].rows], out, |context, values| {
            let outs = [values, &mut []];
            kernels::generalized_eigh(context, stacks.each_ref(), options(settings), outs)
        })
    }

    #[pyfunction]
    fn generalized_eigh<'py>(
        a: &Input<'py>,
        b: &Input<'py>,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        let shape = [stacks[0].rows; 2];
        fill((&stacks[0], &[a, b]), [&shape[..1], &shape], None, |context, values| {
            kernels::generalized_eigh(context, stacks.each_ref(), options(settings), values)
        })
    }

    #[pyfunction]
    fn log<'py>(cov: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((kernels::log, 2), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn exp<'py>(a: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((kernels::exp, 2), (a, "a"), settings, out)
    }

    #[pyfunction]
    fn distance<'py>(
        a: &Input<'py>,
        b: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        fill_one((&stacks[0], &[a, b]), &[], out, |context, values| {
            kernels::distance(context, stacks.each_ref(), options(settings), values)
        })
    }

    #[pyfunction]
    fn geometric_mean<'py>(
        stack: &Input<'py>,
        weights: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stacks = together([square(stack, "stack")?, scalars(weights, "weights")?])?;
        let means = stacks[0].batch().split_last().map_or(&[][..], |(_, others)| others);
        let shape = [means, &[stacks[0].rows; 2]].concat();
        Output::or_given(stack.py(), &shape, out, &[stack, weights])?.compute(|context, values| {
            kernels::geometric_mean(context, stacks.each_ref(), options(settings), values)
        })
    }

    #[pyfunction]
    fn simple_spectrum<'py>(
        cov: &Input<'py>,
        k: usize,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let stack = square(cov, "cov")?;
        let shape = [stack.rows; 2];
        fill((&stack, &[cov]), [&shape[..1], &shape], None, |context, values| {
            kernels::simple_spectrum(context, &stack, k, options(settings), values)
        })
    }

    #[pyfunction]
    fn power<'py>(
        cov: &Input<'py>,
        t: f64,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stack = square(cov, "cov")?;
        fill_one((&stack, &[cov]), &[stack.rows; 2], out, |context, values| {
            kernels::power(context, &stack, t, options(settings), values)
        })
    }

    #[pyfunction]
    fn low_rank<'py>(
        cov: &Input<'py>,
        k: usize,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stack = square(cov, "cov")?;
        fill_one((&stack, &[cov]), &[stack.rows; 2], out, |context, values| {
            kernels::low_rank(context, &stack, k, options(settings), values)
        })
    }

    #[pyfunction]
    fn perturbation<'py>(
        cov: &Input<'py>,
        perturbed: &Input<'py>,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 9]> {
        let stacks = pair(cov, perturbed, "perturbed")?;
        let (vector, matrix): (&[usize], &[usize]) = (&[stacks[0].rows], &[stacks[0].rows; 2]);
        let items = [vector, vector, matrix, matrix, &[], &[], vector, vector, vector];
        fill((&stacks[0], &[cov]), items, None, |context, values| {
            kernels::perturbation(context, stacks.each_ref(), options(settings), values)
        })
    }

    #[pyfunction]
    fn expansion<'py>(
        cov: &Input<'py>,
        direction: &Input<'py>,
        k: usize,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 5]> {
        let stacks = pair(cov, direction, "direction")?;
        let (vector, matrix): (&[usize], &[usize]) = (&[k], &[stacks[0].rows, k]);
        let items = [vector, vector, vector, matrix, matrix];
        fill((&stacks[0], &[cov]), items, None, |context, values| {
            kernels::expansion(context, stacks.each_ref(), k, options(settings), values)
        })
    }

    #[pyfunction]
    fn subspace_error<'py>(inputs: [Input<'py>; 4]) -> PyResult<[Any<'py>; 2]> {
        let [a, b, c, d] = &inputs;
        let norms = |array| scalars(array, "norm");
        let stacks = together([matrices(a, "vectors")?, norms(b)?, norms(c)?, norms(d)?])?;
        fill((&stacks[0], &[a]), [&[]; 2], None, |context, outs| {
            kernels::subspace_error(context, stacks.each_ref(), outs)
        })
    }

    #[pyfunction]
    fn value_cov<'py>(values: &Input<'py>, kurtosis: f64) -> PyResult<(Any<'py>, bool)> {
        let stack = vectors(values, "values")?;
        let ([cov], overflows) =
            fill_and((&stack, &[values]), [&[stack.rows; 2]], None, |context, [out]| {
                kernels::value_cov(context, &stack, kurtosis, out)
            })?;
        Ok((cov, overflows))
    }

    #[pyfunction]
    fn repulsion<'py>(
        values: &Input<'py>,
        weights: &Input<'py>,
        k: usize,
        df: f64,
    ) -> PyResult<Any<'py>> {
        let stacks =
            together([crate::arrays::vectors(values, "values")?, matrices(weights, "weights")?])?;
        fill_one((&stacks[0], &[values]), &[k], None, |context, out| {
            kernels::repulsion(context, stacks.each_ref(), (k, df), out)
        })
    }

    #[pyfunction]
    fn vector_cov<'py>(
        values: &Input<'py>,
        vectors: &Input<'py>,
        pair: [usize; 2],
        factor: f64,
    ) -> PyResult<Any<'py>> {
        let stacks =
            together([crate::arrays::vectors(values, "values")?, square(vectors, "vectors")?])?;
        fill_one((&stacks[1], &[vectors]), &[stacks[1].rows; 2], None, |context, out| {
            kernels::vector_cov(context, stacks.each_ref(), pair, factor, out)
        })
    }

    #[pyfunction]
    fn canonical_pairs<'py>(
        cross: &Input<'py>,
        left: &Input<'py>,
        right: &Input<'py>,
    ) -> PyResult<[Any<'py>; 3]> {
        let stacks = together([matrices(cross, "cov")?, square(left, "x")?, square(right, "y")?])?;
        let (p, q) = (stacks[0].rows, stacks[0].columns);
        let k = p.min(q);
        fill((&stacks[0], &[cross]), [&[k], &[p, k], &[q, k]], None, |context, outs| {
            covara::components::canonical_pairs(context, stacks.each_ref(), outs)
        })
    }

    #[pyfunction]
    fn sample<'py>(
        df: &Input<'py>,
        factor: &Input<'py>,
        reference: &Input<'py>,
        request: Request,
        out: (Option<Any<'py>>, Option<Any<'py>>),
    ) -> PyResult<[Any<'py>; 2]> {
        let (py, (shape, seed, start)) = (df.py(), request);
        let mut values = Output::or_given(py, &shape[..shape.len() - 1], out.0.as_ref(), &[])?;
        let mut vectors = Output::or_given(py, &shape, out.1.as_ref(), &[])?;
        let [dfs, factors, axes] =
            together([scalars(df, "df")?, square(factor, "cov")?, square(reference, "cov")?])?;
        let law = Wishart { df: &dfs, factor: &factors, inverse: false, cholesky: false };
        let outs = [values.values(), vectors.values()];
        run(py, |context| sample_spectra(context, (&law, &axes), Seed(seed), start, outs))?;
        Ok([values.finish()?, vectors.finish()?])
    }
}
