//! Eigendecompositions, and what `covara.spectral` builds on them.

use covara::dense::eigen as kernels;
use covara::wishart::{Wishart, sample_spectra};

use crate::calls::*;

verbs!(kernels: eigvalsh(a): 1, log(cov): 2, exp(a): 2);

#[pymodule]
pub mod eigen {
    use super::*;
    #[pymodule_export]
    use super::{eigvalsh, exp, log};

    #[pyfunction]
    fn eigh(a: &Input, settings: Settings) -> PyResult<[Object; 2]> {
        let stack = square(a, "a")?;
        fill(&stack, [&[stack.rows], &[stack.rows; 2]], |context, stack, values| {
            kernels::eigh(context, stack, options(settings), values)
        })
    }

    #[pyfunction]
    fn generalized_eigvalsh(
        a: &Input,
        b: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        let p = stacks[0].rows;
        apply((&stacks, &[a, b]), &[p], settings, out, |context, stacks, options, out| {
            kernels::generalized_eigh(context, stacks, options, [out, &mut []])
        })
    }

    #[pyfunction]
    fn generalized_eigh(a: &Input, b: &Input, settings: Settings) -> PyResult<[Object; 2]> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        fill(&stacks, [&[stacks[0].rows], &[stacks[0].rows; 2]], |context, stacks, values| {
            kernels::generalized_eigh(context, stacks, options(settings), values)
        })
    }

    #[pyfunction]
    fn distance(a: &Input, b: &Input, settings: Settings, out: Out) -> PyResult<Object> {
        let stacks = together([square(a, "a")?, square(b, "b")?])?;
        apply((&stacks, &[a, b]), &[], settings, out, kernels::distance)
    }

    #[pyfunction]
    fn geometric_mean(
        stack: &Input,
        weights: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let stacks = together([square(stack, "stack")?, scalars(weights, "weights")?])?;
        let means = stacks[0].batch().split_last().map_or(&[][..], |(_, others)| others);
        let shape = [means, &[stacks[0].rows; 2]].concat();
        let output = Output::or_given(stack.py(), &shape, out, &[stack, weights])?;
        output.compute(LONG, |context, values| {
            kernels::geometric_mean(context, stacks.each_ref(), options(settings), values)
        })
    }

    #[pyfunction]
    fn simple_spectrum(cov: &Input, k: usize, settings: Settings) -> PyResult<[Object; 2]> {
        let stack = square(cov, "cov")?;
        fill(&stack, [&[stack.rows], &[stack.rows; 2]], |context, stack, values| {
            kernels::simple_spectrum(context, stack, k, options(settings), values)
        })
    }

    #[pyfunction]
    fn power(cov: &Input, t: f64, settings: Settings, out: Out) -> PyResult<Object> {
        apply_square((cov, "cov"), 2, settings, out, |context, stack, options, out| {
            kernels::power(context, stack, t, options, out)
        })
    }

    #[pyfunction]
    fn low_rank(cov: &Input, k: usize, settings: Settings, out: Out) -> PyResult<Object> {
        apply_square((cov, "cov"), 2, settings, out, |context, stack, options, out| {
            kernels::low_rank(context, stack, k, options, out)
        })
    }

    #[pyfunction]
    fn perturbation(cov: &Input, perturbed: &Input, settings: Settings) -> PyResult<[Object; 9]> {
        let stacks = together([square(cov, "cov")?, square(perturbed, "perturbed")?])?;
        let (vector, matrix): (&[usize], &[usize]) = (&[stacks[0].rows], &[stacks[0].rows; 2]);
        let items = [vector, vector, matrix, matrix, &[], &[], vector, vector, vector];
        fill(&stacks, items, |context, stacks, values| {
            kernels::perturbation(context, stacks, options(settings), values)
        })
    }

    #[pyfunction]
    fn expansion(
        cov: &Input,
        direction: &Input,
        k: usize,
        settings: Settings,
    ) -> PyResult<[Object; 5]> {
        let stacks = together([square(cov, "cov")?, square(direction, "direction")?])?;
        let (vector, matrix): (&[usize], &[usize]) = (&[k], &[stacks[0].rows, k]);
        let items = [vector, vector, vector, matrix, matrix];
        fill(&stacks, items, |context, stacks, values| {
            kernels::expansion(context, stacks, k, options(settings), values)
        })
    }

    #[pyfunction]
    fn subspace_error(inputs: [Input; 4]) -> PyResult<[Object; 2]> {
        let [a, b, c, d] = &inputs;
        let norms = |array| scalars(array, "norm");
        let stacks = together([matrices(a, "vectors")?, norms(b)?, norms(c)?, norms(d)?])?;
        fill(&stacks, [&[]; 2], kernels::subspace_error)
    }

    #[pyfunction]
    fn value_cov(values: &Input, kurtosis: f64) -> PyResult<(Object, bool)> {
        let stack = vectors(values, "values")?;
        fill_one_and(&stack, &[stack.rows; 2], |context, stack, out| {
            kernels::value_cov(context, stack, kurtosis, out)
        })
    }

    #[pyfunction]
    fn repulsion(values: &Input, weights: &Input, k: usize, df: f64) -> PyResult<Object> {
        let stacks = together([vectors(values, "values")?, matrices(weights, "weights")?])?;
        fill_one(&stacks, &[k], |context, stacks, out| {
            kernels::repulsion(context, stacks, (k, df), out)
        })
    }

    #[pyfunction]
    fn vector_cov(
        values: &Input,
        vectors: &Input,
        pair: [usize; 2],
        factor: f64,
    ) -> PyResult<Object> {
        let stacks =
            together([crate::arrays::vectors(values, "values")?, square(vectors, "vectors")?])?;
        fill_one(&stacks, &[stacks[1].rows; 2], |context, stacks, out| {
            kernels::vector_cov(context, stacks, pair, factor, out)
        })
    }

    #[pyfunction]
    fn canonical_pairs(cross: &Input, left: &Input, right: &Input) -> PyResult<[Object; 3]> {
        let stacks = together([matrices(cross, "cov")?, square(left, "x")?, square(right, "y")?])?;
        let (p, q) = (stacks[0].rows, stacks[0].columns);
        let k = p.min(q);
        fill(&stacks, [&[k], &[p, k], &[q, k]], covara::components::canonical_pairs)
    }

    #[pyfunction]
    fn sample(
        df: &Input,
        factor: &Input,
        reference: &Input,
        request: Request,
        out: (Option<Bound<PyAny>>, Option<Bound<PyAny>>),
    ) -> PyResult<[Object; 2]> {
        let (py, (shape, seed, start)) = (df.py(), request);
        let values = Output::or_given(py, &shape[..shape.len() - 1], out.0.as_ref(), &[])?;
        let vectors = Output::or_given(py, &shape, out.1.as_ref(), &[])?;
        let [dfs, factors, axes] =
            together([scalars(df, "df")?, square(factor, "cov")?, square(reference, "cov")?])?;
        let law = Wishart { df: &dfs, factor: &factors, inverse: false, cholesky: false };
        let drawn = compute([values, vectors], LONG, |context, outs| {
            sample_spectra(context, (&law, &axes), Seed(seed), start, outs)
        });
        Ok(drawn?.0)
    }
}
