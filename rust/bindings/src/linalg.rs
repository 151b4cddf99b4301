//! `covara.linalg`'s kernels.

use covara::dense::{self, Block, Options, Partition};

use crate::calls::*;

/// The sizes of the chosen block and of the rest.
fn block_sizes(stack: &Stack, chosen: &[usize]) -> PyResult<(usize, usize)> {
    let leading = Partition::chosen_first(stack.rows, chosen).or_raise()?.leading;
    Ok((leading, stack.rows - leading))
}

fn solve_for<'a>(
    [cov, sides]: [&'a Input; 2],
    right: Stack<'a>,
    distance: bool,
    settings: Settings,
    out: Out,
) -> PyResult<Object> {
    let item = &[right.rows, right.columns][..if distance { 0 } else { right.item_axes() }];
    let stacks = together([square(cov, "cov")?, right])?;
    let kernel = if distance { dense::squared_mahalanobis } else { dense::solve };
    apply((&stacks, &[cov, sides]), item, settings, out, |context, [cov, right], options, out| {
        kernel(context, cov, right, options, out)
    })
}

fn update(
    kernel: fn(Context, [&Stack; 3], Options, &mut [f64]) -> covara::Result<()>,
    name: &'static str,
    inputs: [&Input; 3],
    settings: Settings,
    out: Out,
) -> PyResult<Object> {
    let [matrix, v, weight] = inputs;
    let stacks = together([square(matrix, name)?, vectors(v, "v")?, scalars(weight, "weight")?])?;
    apply((&stacks, &inputs), &[stacks[0].rows; 2], settings, out, kernel)
}

verbs!(dense: precision(cov): 2, cholesky(cov): 2, logdet(cov): 0, rank(cov): 0, is_psd(a): 0);
verbs!(dense: correlation(cov): 2, partial_correlation(cov): 2);

#[pymodule]
pub mod linalg {
    use super::*;
    #[pymodule_export]
    use super::{cholesky, correlation, is_psd, logdet, partial_correlation, precision, rank};

    #[pyfunction]
    fn factor_and_rank(
        cov: &Input,
        name: &str,
        singular: bool,
        settings: Settings,
    ) -> PyResult<[Object; 2]> {
        let names = ["scale", "precision", "correlation"];
        let name = names.into_iter().find(|known| *known == name).unwrap_or("cov");
        let stack = square(cov, name)?;
        fill(&stack, [&[stack.rows; 2], &[]], |context, stack, values| {
            dense::factor_and_rank(context, stack, singular, options(settings), values)
        })
    }

    #[pyfunction]
    fn schur_complement(
        cov: &Input,
        given: Vec<usize>,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let stack = square(cov, "cov")?;
        let (_, rest) = block_sizes(&stack, &given)?;
        apply((&stack, &[cov]), &[rest; 2], settings, out, |context, stack, options, out| {
            dense::schur_complement(context, stack, &given, options, out)
        })
    }

    #[pyfunction]
    fn regression(cov: &Input, given: Vec<usize>, settings: Settings) -> PyResult<[Object; 2]> {
        let stack = square(cov, "cov")?;
        let (leading, rest) = block_sizes(&stack, &given)?;
        fill(&stack, [&[rest, leading], &[rest; 2]], |context, stack, values| {
            dense::regression(context, stack, &given, options(settings), values)
        })
    }

    #[pyfunction]
    fn block_precision(
        cov: &Input,
        block: Vec<usize>,
        settings: Settings,
    ) -> PyResult<[Object; 3]> {
        let stack = square(cov, "cov")?;
        let (a, b) = block_sizes(&stack, &block)?;
        fill(&stack, [&[a, a], &[a, b], &[b, b]], |context, stack, values| {
            dense::block_precision(context, stack, &block, options(settings), values)
        })
    }

    #[pyfunction]
    fn precision_block(
        cov: &Input,
        block: Vec<usize>,
        which: &str,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let stack = square(cov, "cov")?;
        let (a, b) = block_sizes(&stack, &block)?;
        let (which, item) = match which {
            "aa" => (Block::Aa, [a, a]),
            "ab" => (Block::Ab, [a, b]),
            _ => (Block::Bb, [b, b]),
        };
        apply((&stack, &[cov]), &item, settings, out, |context, stack, options, out| {
            dense::precision_block(context, stack, (&block, which), options, out)
        })
    }

    #[pyfunction]
    fn solve(cov: &Input, x: &Input, settings: Settings, out: Out) -> PyResult<Object> {
        solve_for([cov, x], vectors(x, "x")?, false, settings, out)
    }

    #[pyfunction]
    fn solve_matrix(cov: &Input, b: &Input, settings: Settings, out: Out) -> PyResult<Object> {
        solve_for([cov, b], matrices(b, "b")?, false, settings, out)
    }

    #[pyfunction]
    fn squared_mahalanobis(
        cov: &Input,
        x: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        solve_for([cov, x], vectors(x, "x")?, true, settings, out)
    }

    #[pyfunction]
    fn congruence(
        b: &Input,
        cov: &Input,
        add: Option<&Input>,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let mut stacks = [matrices(b, "b")?, square(cov, "cov")?];
        let mut added = add.map(|add| square(add, "add")).transpose()?;
        align(stacks.iter_mut().chain(&mut added))?;
        let (inputs, item) = ([b, cov, add.unwrap_or(cov)], [stacks[0].rows; 2]);
        apply((&stacks, &inputs), &item, settings, out, |context, stacks, options, out| {
            dense::congruence(context, stacks, added.as_ref(), options, out)
        })
    }

    #[pyfunction]
    fn partial_correlation_of_pairs(
        cov: &Input,
        pairs: &Input,
        given: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        let stacks = [square(cov, "cov")?, matrices(pairs, "pairs")?, matrices(given, "given")?];
        let kernel = dense::partial_correlation_of_pairs;
        apply((&stacks, &[cov, pairs, given]), &[stacks[1].rows], settings, out, kernel)
    }

    #[pyfunction]
    fn nearest_correlation(
        a: &Input,
        floor: f64,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        apply_square((a, "a"), 2, settings, out, |context, stack, options, out| {
            dense::nearest_correlation(context, stack, floor, options, out)
        })
    }

    #[pyfunction]
    fn cholesky_update(
        factor: &Input,
        v: &Input,
        weight: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        update(dense::cholesky_update, "factor", [factor, v, weight], settings, out)
    }

    #[pyfunction]
    fn precision_update(
        precision: &Input,
        v: &Input,
        weight: &Input,
        settings: Settings,
        out: Out,
    ) -> PyResult<Object> {
        update(dense::precision_update, "precision", [precision, v, weight], settings, out)
    }
}
