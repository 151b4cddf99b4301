//! `covara.linalg`'s kernels.

use covara::Context;
use covara::array::{Shape, Stack, broadcast};
use covara::dense::{self, Block, OnError, Options, Partition};
use pyo3::prelude::*;

use crate::arrays::{Input, Output, matrices, scalars, square, vectors};
use crate::errors::OrRaise;
use crate::runtime::run_sized;

pub type Any<'py> = Bound<'py, PyAny>;
pub type Out<'a, 'py> = Option<&'a Any<'py>>;
/// Whether bad matrices give NaN, and `rtol`.
pub type Settings = (bool, Option<f64>);

pub fn options((nan, rtol): Settings) -> Options {
    Options { on_error: if nan { OnError::Nan } else { OnError::Raise }, rtol }
}

/// Runs `kernel` into new arrays, or into `out`, that have an item of each shape per matrix.
pub fn fill<'py, const N: usize>(
    (stack, inputs): (&Stack, &[&Input<'py>]),
    items: [&[usize]; N],
    out: Out<'_, 'py>,
    kernel: impl FnOnce(Context, [&mut [f64]; N]) -> covara::Result<()> + Send,
) -> PyResult<[Any<'py>; N]> {
    let py = inputs[0].py();
    let mut outputs = all(items.map(|item| {
        let shape: Shape = stack.batch().iter().chain(item).copied().collect();
        Output::or_given(py, &shape, out, inputs)
    }))?;
    let values = outputs.each_mut().map(Output::values);
    let numbers = stack.len().saturating_mul(stack.rows * stack.columns).max(values[0].len());
    run_sized(py, numbers, |context| kernel(context, values))?;
    all(outputs.map(Output::finish))
}

fn all<T, const N: usize>(results: [PyResult<T>; N]) -> PyResult<[T; N]> {
    let mut failure = None;
    let values = results.map(|result| result.map_err(|error| failure = Some(error)).ok());
    failure.map_or_else(|| Ok(values.map(|value| value.expect("none failed"))), Err)
}

/// [`fill`] for a kernel with one result.
pub fn fill_one<'py>(
    source: (&Stack, &[&Input<'py>]),
    item: &[usize],
    out: Out<'_, 'py>,
    kernel: impl FnOnce(Context, &mut [f64]) -> covara::Result<()> + Send,
) -> PyResult<Any<'py>> {
    let [result] = fill(source, [item], out, |context, [values]| kernel(context, values))?;
    Ok(result)
}

type Verb = fn(Context, &Stack, Options, &mut [f64]) -> covara::Result<()>;

/// A verb whose result for each matrix has `axes` axes of length p.
pub fn apply<'py>(
    (verb, axes): (Verb, usize),
    (array, name): (&Input<'py>, &'static str),
    settings: Settings,
    out: Out<'_, 'py>,
) -> PyResult<Any<'py>> {
    let stack = square(array, name)?;
    fill_one((&stack, &[array]), &[stack.rows; 2][..axes], out, |context, values| {
        verb(context, &stack, options(settings), values)
    })
}

/// The sizes of the chosen block and of the rest.
fn block_sizes(stack: &Stack, chosen: &[usize]) -> PyResult<(usize, usize)> {
    let leading = Partition::chosen_first(stack.rows, chosen).or_raise()?.leading;
    Ok((leading, stack.rows - leading))
}

fn solve_for<'a, 'py>(
    [cov, sides]: [&'a Input<'py>; 2],
    mut right: Stack<'a>,
    distance: bool,
    settings: Settings,
    out: Out<'_, 'py>,
) -> PyResult<Any<'py>> {
    let mut stack = square(cov, "cov")?;
    broadcast(&mut [&mut stack, &mut right]).or_raise()?;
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
    let mut stack = square(inputs[0], name)?;
    let mut vector = vectors(inputs[1], "v")?;
    let mut weight = scalars(inputs[2], "weight")?;
    broadcast(&mut [&mut stack, &mut vector, &mut weight]).or_raise()?;
    fill_one((&stack, &inputs), &[stack.rows; 2], out, |context, values| {
        kernel(context, [&stack, &vector, &weight], options(settings), values)
    })
}

#[pymodule]
pub mod linalg {
    use super::*;

    #[pyfunction]
    fn precision<'py>(
        cov: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        apply((dense::precision, 2), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn cholesky<'py>(
        cov: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        apply((dense::cholesky, 2), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn factor_and_rank<'py>(
        cov: &Input<'py>,
        name: &str,
        singular: bool,
        settings: Settings,
    ) -> PyResult<[Any<'py>; 2]> {
        let name = ["scale", "precision"].into_iter().find(|known| *known == name).unwrap_or("cov");
        let stack = square(cov, name)?;
        fill((&stack, &[cov]), [&[stack.rows; 2], &[]], None, |context, values| {
            dense::factor_and_rank(context, &stack, singular, options(settings), values)
        })
    }

    #[pyfunction]
    fn logdet<'py>(cov: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((dense::logdet, 0), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn correlation<'py>(
        cov: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        apply((dense::correlation, 2), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn partial_correlation<'py>(
        cov: &Input<'py>,
        settings: Settings,
        out: Out<'_, 'py>,
    ) -> PyResult<Any<'py>> {
        apply((dense::partial_correlation, 2), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn rank<'py>(cov: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((dense::rank, 0), (cov, "cov"), settings, out)
    }

    #[pyfunction]
    fn is_psd<'py>(a: &Input<'py>, settings: Settings, out: Out<'_, 'py>) -> PyResult<Any<'py>> {
        apply((dense::is_psd, 0), (a, "a"), settings, out)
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
