//! `covara.linalg`'s kernels.

use covara::dense::{self, Block, Options, Partition};
use pyo3::prelude::*;

use crate::calls::*;

/// The sizes of the chosen block and of the rest.
fn block_sizes(stack: &Stack, chosen: &[usize]) -> PyResult<(usize, usize)> {
    let leading = Partition::chosen_first(stack.rows, chosen).or_raise()?.leading;
    Ok((leading, stack.rows - leading))
}

fn solve_for<'a, 'py>(
    [cov, sides]: [&'a Input<'py>; 2],
    right: Stack<'a>,
    distance: bool,
    settings: Settings,
    out: Out<'_, 'py>,
) -> PyResult<Any<'py>> {
    let [stack, right] = together([square(cov, "cov")?, right])?;
    let kernel = if distance { dense::squared_mahalanobis } else { dense::solve };
    let item = &[right.rows, right.columns][..if distance { 0 } else { right.item_axes() }];
    fill_one((&stack, &[cov, sides]), item, out, |context, values| {
        kernel(context, &stack, &right, options(settings), values)
    })
}

fn update<'py>(
    kernel: fn(Context, [&Stack; 3], Options, &mut [f64]) -> covara::Result<()>,
    name: &'static str,
    inputs: [&Input<'py>; 3],
    settings: Settings,
    out: Out<'_, 'py>,
) -> PyResult<Any<'py>> {
    let [stack, vector, weight] = together([
        square(inputs[0], name)?,
        vectors(inputs[1], "v")?,
        scalars(inputs[2], "weight")?,
    ])?;
    fill_one((&stack, &inputs), &[stack.rows; 2], out, |context, values| {
        kernel(context, [&stack, &vector, &weight], options(settings), values)
    })
}

/// Binds verbs of one argument, whose result for each matrix has so many axes of length p.
macro_rules! verbs {
    ($($name:ident($argument:ident): $axes:literal),*) => {$(
        #[pyfunction]
        fn $name<'py>($argument: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
            apply((dense::$name, $axes), ($argument, stringify!($argument)), settings, out)
        }
    )*};
}
verbs!(precision(cov): 2, cholesky(cov): 2, correlation(cov): 2, partial_correlation(cov): 2);
verbs!(logdet(cov): 0, rank(cov): 0, is_psd(a): 0);

#[pymodule]
pub mod linalg {
    use super::*;
    #[pymodule_export]
    use super::{cholesky, correlation, is_psd, logdet, partial_correlation, precision, rank};

    #[pyfunction]
    fn factor_and_rank<'py>(
        cov: &Input<'py>,
        name: &str,
        singular: bool,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let names = ["scale", "precision", "correlation"];
        let name = names.into_iter().find(|known| *known == name).unwrap_or("cov");
        let stack = square(cov, name)?;
        fill((&stack, &[cov]), [&[stack.rows; 2], &[]], None, |context, values| {
            dense::factor_and_rank(context, &stack, singular, options(settings), values)
        })
    }

    #[pyfunction]
    fn schur_complement<'py>(
        cov: &Input<'py>,
        given: Vec<usize>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stack = square(cov, "cov")?;
        let (_, rest) = block_sizes(&stack, &given)?;
        fill_one((&stack, &[cov]), &[rest; 2], out, |context, values| {
            dense::schur_complement(context, &stack, &given, options(settings), values)
        })
    }

    #[pyfunction]
    fn regression<'py>(
        cov: &Input<'py>,
        given: Vec<usize>,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let stack = square(cov, "cov")?;
        let (leading, rest) = block_sizes(&stack, &given)?;
        fill((&stack, &[cov]), [&[rest, leading], &[rest; 2]], None, |context, values| {
            dense::regression(context, &stack, &given, options(settings), values)
        })
    }

    #[pyfunction]
    fn block_precision<'py>(
        cov: &Input<'py>,
        block: Vec<usize>,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 3]> {
        let stack = square(cov, "cov")?;
        let (a, b) = block_sizes(&stack, &block)?;
        fill((&stack, &[cov]), [&[a, a], &[a, b], &[b, b]], None, |context, values| {
            dense::block_precision(context, &stack, &block, options(settings), values)
        })
    }

    #[pyfunction]
    fn precision_block<'py>(
        cov: &Input<'py>,
        block: Vec<usize>,
        which: &str,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stack = square(cov, "cov")?;
        let (a, b) = block_sizes(&stack, &block)?;
        let (which, item) = match which {
            "aa" => (Block::Aa, [a, a]),
            "ab" => (Block::Ab, [a, b]),
            _ => (Block::Bb, [b, b]),
        };
        fill_one((&stack, &[cov]), &item, out, |context, values| {
            dense::precision_block(context, &stack, (&block, which), options(settings), values)
        })
    }

    #[pyfunction]
    fn solve<'py>(
        cov: &Input<'py>,
        x: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        solve_for([cov, x], vectors(x, "x")?, false, settings, out)
    }

    #[pyfunction]
    fn solve_matrix<'py>(
        cov: &Input<'py>,
        b: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        solve_for([cov, b], matrices(b, "b")?, false, settings, out)
    }

    #[pyfunction]
    fn squared_mahalanobis<'py>(
        cov: &Input<'py>,
        x: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        solve_for([cov, x], vectors(x, "x")?, true, settings, out)
    }

    #[pyfunction]
    fn congruence<'py>(
        b: &Input<'py>,
        cov: &Input<'py>,
        add: Option<&Input<'py>>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let mut stacks = vec![matrices(b, "b")?, square(cov, "cov")?];
        stacks.extend(add.map(|add| square(add, "add")).transpose()?);
        broadcast(&mut Vec::from_iter(&mut stacks)).or_raise()?;
        let inputs = [b, cov, add.unwrap_or(cov)];
        fill_one((&stacks[1], &inputs), &[stacks[0].rows; 2], out, |context, values| {
            let product = [&stacks[0], &stacks[1]];
            dense::congruence(context, product, stacks.get(2), options(settings), values)
        })
    }

    #[pyfunction]
    fn partial_correlation_of_pairs<'py>(
        cov: &Input<'py>,
        pairs: &Input<'py>,
        given: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stacks = [square(cov, "cov")?, matrices(pairs, "pairs")?, matrices(given, "given")?];
        fill_one((&stacks[0], &[cov, pairs, given]), &[stacks[1].rows], out, |context, values| {
            dense::partial_correlation_of_pairs(
                context,
                stacks.each_ref(),
                options(settings),
                values,
            )
        })
    }

    #[pyfunction]
    fn nearest_correlation<'py>(
        a: &Input<'py>,
        floor: f64,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        let stack = square(a, "a")?;
        fill_one((&stack, &[a]), &[stack.rows; 2], out, |context, values| {
            dense::nearest_correlation(context, &stack, floor, options(settings), values)
        })
    }

    #[pyfunction]
    fn cholesky_update<'py>(
        factor: &Input<'py>,
        v: &Input<'py>,
        weight: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        update(dense::cholesky_update, "factor", [factor, v, weight], settings, out)
    }

    #[pyfunction]
    fn precision_update<'py>(
        precision: &Input<'py>,
        v: &Input<'py>,
        weight: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        update(dense::precision_update, "precision", [precision, v, weight], settings, out)
    }
}
