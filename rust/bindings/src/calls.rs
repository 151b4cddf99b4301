//! What the bindings share: broadcasting the inputs, and running a kernel into its result arrays.

pub use covara::Context;
use covara::array::Shape;
pub use covara::array::{Stack, broadcast};
use covara::dense::{OnError, Options};
use pyo3::prelude::*;

pub use crate::arrays::{Input, Output, listed, matrices, scalars, square, vectors};
pub use crate::errors::OrRaise;
pub use crate::runtime::{run, run_sized};

pub type Any<'py> = Bound<'py, PyAny>;
pub type Out<'a, 'py> = Option<&'a Any<'py>>;
/// The shape of the draws, the seed, and the number of the first draw.
pub type Request = (Vec<usize>, u128, u64);
/// Whether bad matrices give NaN, and `rtol`.
pub type Settings = (bool, Option<f64>);

pub fn options((nan, rtol): Settings) -> Options {
    Options { on_error: if nan { OnError::Nan } else { OnError::Raise }, rtol }
}

/// Gives the stacks one batch shape by NumPy's rule.
pub fn together<const N: usize>(mut stacks: [Stack; N]) -> PyResult<[Stack; N]> {
    broadcast(&mut stacks.each_mut()).or_raise()?;
    Ok(stacks)
}

/// Runs `kernel` into new arrays, or into `out`, that have an item of each shape per matrix.
/// Returns them, and what the kernel returned.
pub fn fill_and<'py, T: Send, const N: usize>(
    (stack, inputs): (&Stack, &[&Input<'py>]),
    items: [&[usize]; N],
    out: Out<'_, 'py>,
    kernel: impl FnOnce(Context, [&mut [f64]; N]) -> covara::Result<T> + Send,
) -> PyResult<([Any<'py>; N], T)> {
    let py = inputs[0].py();
    let mut outputs = all(items.map(|item| {
        let shape: Shape = stack.batch().iter().chain(item).copied().collect();
        Output::or_given(py, &shape, out, inputs)
    }))?;
    let values = outputs.each_mut().map(Output::values);
    let numbers = stack.len().saturating_mul(stack.rows * stack.columns).max(values[0].len());
    let returned = run_sized(py, numbers, |context| kernel(context, values))?;
    Ok((all(outputs.map(Output::finish))?, returned))
}

/// [`fill_and`] for a kernel that returns nothing.
pub fn fill<'py, const N: usize>(
    source: (&Stack, &[&Input<'py>]),
    items: [&[usize]; N],
    out: Out<'_, 'py>,
    kernel: impl FnOnce(Context, [&mut [f64]; N]) -> covara::Result<()> + Send,
) -> PyResult<[Any<'py>; N]> {
    Ok(fill_and(source, items, out, kernel)?.0)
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
