//! What the bindings share: broadcasting the inputs, and running a kernel into its result arrays.

use covara::array::{Shape, broadcast};
use covara::dense::{OnError, Options};
pub use covara::{Context, Seed, array::Stack};
use covara::{Result, memory};
pub use pyo3::exceptions::PyValueError;
pub use pyo3::prelude::*;

pub use crate::arrays::{Input, List, Object, Out, Output, matrices, scalars, square, vectors};
pub use crate::errors::OrRaise;
pub use crate::runtime::{LONG, run, run_sized};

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

/// [`together`], in place and for any number of stacks.
pub fn align<'s, 'a: 's>(stacks: impl IntoIterator<Item = &'s mut Stack<'a>>) -> PyResult<()> {
    broadcast(&mut Vec::from_iter(stacks)).or_raise()
}

/// The stacks that `view` gives for each of one or more groups, all [`together`].
pub fn by_group<'a, T, const I: usize>(
    groups: &'a [T],
    view: impl Fn(&'a T) -> PyResult<[Stack<'a>; I]>,
) -> PyResult<Vec<[Stack<'a>; I]>> {
    if groups.is_empty() {
        return Err(PyValueError::new_err("there are no groups"));
    }
    memory::require_room(groups.len(), 1024 * I).or_raise()?;
    let mut stacks = groups.iter().map(view).collect::<PyResult<Vec<_>>>()?;
    align(stacks.as_flattened_mut())?;
    Ok(stacks)
}

/// A kernel's input: a stack, or an array of them. The results get the batch axes of the first.
pub trait Stacks<'a>: Copy + Sync {
    /// The form in which the core takes them.
    type Refs;

    fn refs(self) -> Self::Refs;
    fn list(self) -> &'a [Stack<'a>];
}

impl<'a> Stacks<'a> for &'a Stack<'a> {
    type Refs = Self;

    fn refs(self) -> Self {
        self
    }

    fn list(self) -> &'a [Stack<'a>] {
        std::slice::from_ref(self)
    }
}

impl<'a, const I: usize> Stacks<'a> for &'a [Stack<'a>; I] {
    type Refs = [&'a Stack<'a>; I];

    fn refs(self) -> Self::Refs {
        self.each_ref()
    }

    fn list(self) -> &'a [Stack<'a>] {
        self
    }
}

/// The shape of a result that has an `item` for each matrix.
fn shape_for(stacks: &[Stack], item: &[usize]) -> Shape {
    stacks[0].batch().iter().chain(item).copied().collect()
}

/// How many numbers the largest of the stacks and a `result` holds.
fn numbers(stacks: &[Stack], result: &mut Output) -> usize {
    let sizes = stacks.iter().map(|stack| stack.len().saturating_mul(stack.rows * stack.columns));
    sizes.fold(result.values().len(), usize::max)
}

/// Runs `kernel` into the `outputs`, as [`run_sized`] does. Returns them, and what it returned.
pub fn compute<T: Send, const N: usize>(
    mut outputs: [Output; N],
    numbers: usize,
    kernel: impl FnOnce(Context, [&mut [f64]; N]) -> Result<T> + Send,
) -> PyResult<([Object; N], T)> {
    let (py, values) = (outputs[0].py(), outputs.each_mut().map(Output::values));
    let returned = run_sized(py, numbers, |context| kernel(context, values))?;
    Ok((all(outputs.map(Output::finish))?, returned))
}

fn all<T, const N: usize>(results: [PyResult<T>; N]) -> PyResult<[T; N]> {
    let mut failure = None;
    let values = results.map(|result| result.map_err(|error| failure = Some(error)).ok());
    failure.map_or_else(|| Ok(values.map(|value| value.expect("none failed"))), Err)
}

/// Runs `kernel` into new arrays that have an item of each shape per matrix. Returns them, and what
/// the kernel returned.
pub fn fill_and<'a, S: Stacks<'a>, T: Send, const N: usize>(
    stacks: S,
    items: [&[usize]; N],
    kernel: impl FnOnce(Context, S::Refs, [&mut [f64]; N]) -> Result<T> + Send,
) -> PyResult<([Object; N], T)> {
    Python::attach(|py| {
        let mut outputs = all(items.map(|item| Output::new(py, &shape_for(stacks.list(), item))))?;
        let numbers = numbers(stacks.list(), &mut outputs[0]);
        compute(outputs, numbers, |context, outs| kernel(context, stacks.refs(), outs))
    })
}

/// [`fill_and`] for a kernel that returns nothing.
pub fn fill<'a, S: Stacks<'a>, const N: usize>(
    stacks: S,
    items: [&[usize]; N],
    kernel: impl FnOnce(Context, S::Refs, [&mut [f64]; N]) -> Result<()> + Send,
) -> PyResult<[Object; N]> {
    Ok(fill_and(stacks, items, kernel)?.0)
}

/// [`fill_and`] for a kernel with one array.
pub fn fill_one_and<'a, S: Stacks<'a>, T: Send>(
    stacks: S,
    item: &[usize],
    kernel: impl FnOnce(Context, S::Refs, &mut [f64]) -> Result<T> + Send,
) -> PyResult<(Object, T)> {
    let filled = fill_and(stacks, [item], |context, stacks, [out]| kernel(context, stacks, out));
    filled.map(|([array], returned)| (array, returned))
}

/// [`fill`] for a kernel with one array.
pub fn fill_one<'a, S: Stacks<'a>>(
    stacks: S,
    item: &[usize],
    kernel: impl FnOnce(Context, S::Refs, &mut [f64]) -> Result<()> + Send,
) -> PyResult<Object> {
    Ok(fill_one_and(stacks, item, kernel)?.0)
}

/// [`fill_one`] for a verb that takes options, and into `out` if that is given. `inputs` are the
/// arrays behind the stacks.
pub fn apply<'a, S: Stacks<'a>>(
    (stacks, inputs): (S, &[&Input]),
    item: &[usize],
    settings: Settings,
    out: Out,
    verb: impl FnOnce(Context, S::Refs, Options, &mut [f64]) -> Result<()> + Send,
) -> PyResult<Object> {
    let mut output =
        Output::or_given(inputs[0].py(), &shape_for(stacks.list(), item), out, inputs)?;
    let numbers = numbers(stacks.list(), &mut output);
    output.compute(numbers, |context, out| verb(context, stacks.refs(), options(settings), out))
}

/// [`apply`] for a verb of one argument, whose result for each matrix has `axes` axes of length p.
pub fn apply_square(
    (array, name): (&Input, &'static str),
    axes: usize,
    settings: Settings,
    out: Out,
    verb: impl FnOnce(Context, &Stack, Options, &mut [f64]) -> Result<()> + Send,
) -> PyResult<Object> {
    let stack = square(array, name)?;
    apply((&stack, &[array]), &[stack.rows; 2][..axes], settings, out, verb)
}

/// Binds [`apply_square`] for verbs of a module, each with its argument's name and its `axes`.
macro_rules! verbs {
    ($module:ident: $($name:ident($argument:ident): $axes:literal),*) => {$(
        #[pyfunction]
        fn $name($argument: &Input, settings: Settings, out: Out) -> PyResult<Object> {
            apply_square(($argument, stringify!($argument)), $axes, settings, out, $module::$name)
        }
    )*};
}
pub(crate) use verbs;
