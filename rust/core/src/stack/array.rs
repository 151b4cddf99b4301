//! A borrowed array of real numbers in any layout, and the stack of matrices that it holds.

mod finite;
mod lanes;
mod rows;

pub(crate) use finite::all_finite;
use smallvec::SmallVec;

use crate::error::{require, shape_text};
use crate::simd::with_simd;
use crate::{Error, Fault, Result};

/// The sizes of some axes.
pub type Shape = SmallVec<[usize; 4]>;
type Strides = SmallVec<[isize; 4]>;

/// A copy of a shape or of strides. `SmallVec`'s own ways to copy would show in a small call.
#[inline(always)]
pub fn copy_axes<T: Copy + Default>(axes: &[T]) -> SmallVec<[T; 4]> {
    if axes.len() > 4 {
        return SmallVec::from_slice(axes);
    }
    let padded = std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or_default());
    SmallVec::from_buf_and_len(padded, axes.len())
}

/// How one number is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    F64,
    F32,
    F16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
}

/// An array of any strides, alignment and byte order. Numbers are converted as they are read.
#[derive(Debug, Clone)]
pub struct Array<'a> {
    /// The argument's name, for errors.
    pub name: &'static str,
    /// Memory that covers every entry.
    pub bytes: &'a [u8],
    /// Where in `bytes` the entry with all indices 0 starts.
    pub offset: usize,
    /// The size of each axis.
    pub shape: Shape,
    /// The step along each axis, in bytes.
    pub strides: Strides,
    /// The type of the entries.
    pub element: Element,
    /// Whether their bytes are in the opposite order to this machine's.
    pub swapped: bool,
}

impl<'a> Array<'a> {
    /// A view of `values`, with the last axis varying fastest.
    ///
    /// # Panics
    /// If `shape` does not describe as many numbers as there are.
    pub fn row_major(name: &'static str, values: &'a [f64], shape: &[usize]) -> Self {
        assert_eq!(values.len(), shape.iter().product::<usize>());
        let step = |axis: usize| 8 * shape[axis + 1..].iter().product::<usize>() as isize;
        Self {
            name,
            bytes: bytemuck::cast_slice(values),
            offset: 0,
            shape: shape.into(),
            strides: (0..shape.len()).map(step).collect(),
            element: Element::F64,
            swapped: false,
        }
    }

    /// The matrices in the last two axes.
    pub fn matrices(&self) -> Result<Stack<'a>> {
        self.stack(2, "(..., p, k)")
    }

    /// The matrices in the last two axes, which must be square.
    pub fn square_matrices(&self) -> Result<Stack<'a>> {
        let stack = self.stack(2, "(..., p, p)")?;
        require!(
            stack.rows == stack.columns,
            "{} must be square, with shape (..., p, p), but has shape {}",
            self.name,
            shape_text(&self.shape)
        );
        Ok(stack)
    }

    /// The vectors in the last axis, as matrices of one column.
    pub fn vectors(&self) -> Result<Stack<'a>> {
        self.stack(1, "(..., p)")
    }

    /// The entries, as 1 x 1 matrices.
    pub fn scalars(&self) -> Result<Stack<'a>> {
        self.stack(0, "(...)")
    }

    fn stack(&self, item_axes: usize, pattern: &str) -> Result<Stack<'a>> {
        require!(
            self.shape.len() >= item_axes,
            "{} must have shape {pattern}, but has shape {}",
            self.name,
            shape_text(&self.shape)
        );
        let batch_axes = self.shape.len() - item_axes;
        let size = |axis| self.shape.get(batch_axes + axis).copied().unwrap_or(1);
        let step = |axis| self.strides.get(batch_axes + axis).copied().unwrap_or(0);
        let mut stack = Stack {
            array: Self {
                shape: copy_axes(&self.shape),
                strides: copy_axes(&self.strides),
                ..*self
            },
            own_batch: copy_axes(&self.shape[..batch_axes]),
            batch: copy_axes(&self.shape[..batch_axes]),
            batch_strides: copy_axes(&self.strides[..batch_axes]),
            count: 0,
            in_place: false,
            item_stride: None,
            rows: size(0),
            columns: size(1),
            row_stride: step(0),
            column_stride: step(1),
        };
        stack.survey();
        Ok(stack)
    }
}

/// Matrices of one shape, numbered in row-major order of their batch axes.
#[derive(Debug, Clone)]
pub struct Stack<'a> {
    array: Array<'a>,
    /// The batch shape before broadcasting, in which errors are reported.
    own_batch: Shape,
    batch: Shape,
    batch_strides: Strides,
    count: usize,
    /// Whether each matrix is one run of native `f64`, row after row.
    in_place: bool,
    /// The step from each matrix to the next, where that is constant.
    item_stride: Option<isize>,
    /// The rows of each matrix.
    pub rows: usize,
    /// The columns of each matrix.
    pub columns: usize,
    row_stride: isize,
    column_stride: isize,
}

/// Gives the stacks one batch shape by NumPy's rule.
pub fn broadcast(stacks: &mut [&mut Stack]) -> Result<()> {
    let axes = stacks.iter().map(|stack| stack.batch.len()).max().unwrap_or(0);
    if axes == 0 {
        return Ok(());
    }
    let mut batch = Shape::from_elem(1, axes);
    for stack in stacks.iter() {
        for (size, &own) in batch.iter_mut().rev().zip(stack.batch.iter().rev()) {
            require!(own == 1 || *size == 1 || own == *size, "{}", mismatch(stacks));
            *size = if own == 1 { *size } else { own };
        }
    }
    for stack in stacks {
        let mut strides = Strides::from_elem(0, axes - stack.batch.len());
        let own = stack.batch.iter().zip(&stack.batch_strides);
        strides.extend(own.map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
        (stack.batch, stack.batch_strides) = (batch.clone(), strides);
        stack.survey();
    }
    Ok(())
}

/// A half-precision number. Its bits, moved into an `f32`, are off only in the exponent's bias.
///
/// This vectorises with the loop around it. The `half` crate makes a whole call 10 to 20% slower.
fn from_half(bytes: [u8; 2]) -> f64 {
    let bits = u32::from(u16::from_ne_bytes(bytes));
    let not_finite = if bits & 0x7c00 == 0x7c00 { f32::INFINITY.to_bits() } else { 0 };
    let moved = f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | not_finite);
    f64::from(moved) * (1u128 << 112) as f64
}

fn mismatch(stacks: &[&mut Stack]) -> String {
    let describe = |stack: &&mut Stack| format!("{} {}", stack.name(), shape_text(stack.shape()));
    let shapes: Vec<String> = stacks.iter().map(describe).collect();
    format!("the batch axes of {} do not broadcast together", shapes.join(" and "))
}

impl<'a> Stack<'a> {
    /// The argument's name.
    pub fn name(&self) -> &'static str {
        self.array.name
    }

    /// The shape of the whole array, as it was given.
    pub fn shape(&self) -> &[usize] {
        &self.array.shape
    }

    /// The shape of the batch axes.
    pub fn batch(&self) -> &[usize] {
        &self.batch
    }

    /// The axes of one item: 2 for matrices, 1 for vectors and 0 for numbers.
    pub fn item_axes(&self) -> usize {
        self.array.shape.len() - self.own_batch.len()
    }

    /// Whether batch axis `axis` only repeats the same matrices.
    pub fn repeats_along(&self, axis: usize) -> bool {
        self.batch_strides[axis] == 0
    }

    /// The number of matrices.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no matrices.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether every item is the same matrix in memory.
    pub fn is_constant(&self) -> bool {
        self.item_stride == Some(0)
    }

    /// The relative rounding error that the entries came with.
    pub fn epsilon(&self) -> f64 {
        match self.array.element {
            Element::F32 => f32::EPSILON.into(),
            Element::F16 => 1.0 / 1024.0,
            _ => f64::EPSILON,
        }
    }

    /// The same matrices, transposed.
    pub fn transposed(mut self) -> Self {
        (self.rows, self.columns) = (self.columns, self.rows);
        (self.row_stride, self.column_stride) = (self.column_stride, self.row_stride);
        self.survey();
        self
    }

    /// Whether a column's entries lie closer together in memory than a row's, as a data frame's do.
    pub fn is_column_major(&self) -> bool {
        self.columns > 1 && self.row_stride.abs() < self.column_stride.abs()
    }

    /// Whether the batch axis is innermost, as in Fortran order, so that lanes are already
    /// together.
    #[inline(always)]
    pub fn is_interleaved(&self) -> bool {
        self.is_native() && self.item_stride == Some(8)
    }

    /// The error that matrix number `item` has `fault`.
    pub fn error(&self, mut item: usize, fault: Fault) -> Error {
        let mut index = vec![0; self.own_batch.len()];
        let sizes = self.batch.iter().rev().zip(self.own_batch.iter().rev());
        for (position, (&size, &own)) in index.iter_mut().rev().zip(sizes) {
            *position = item % size % own;
            item /= size;
        }
        Error::Matrix { argument: self.name(), index, fault }
    }

    /// Recomputes `count`, `item_stride` and `in_place` from the axes.
    fn survey(&mut self) {
        self.count = self.batch.iter().fold(1, |count, &size| count.saturating_mul(size));
        self.item_stride = self.even_stride();
        self.in_place = self.is_native() && self.is_packed(8);
    }

    fn even_stride(&self) -> Option<isize> {
        let mut axes = self.batch.iter().zip(&self.batch_strides).rev().filter(|axis| *axis.0 != 1);
        let Some((&size, &stride)) = axes.next() else { return Some(0) };
        let mut span = stride * size as isize;
        axes.all(|(&size, &step)| std::mem::replace(&mut span, step * size as isize) == step)
            .then_some(stride)
    }

    /// Where matrix number `item` lies in memory. Repeats of one matrix lie in the same place.
    #[inline(always)]
    pub fn start_of(&self, mut item: usize) -> usize {
        let mut start = self.array.offset as isize;
        if let Some(stride) = self.item_stride {
            return (start + stride * item as isize) as usize;
        }
        for (&size, &stride) in self.batch.iter().zip(&self.batch_strides).rev() {
            start += (item % size) as isize * stride;
            item /= size;
        }
        start as usize
    }

    fn is_native(&self) -> bool {
        self.array.element == Element::F64 && !self.array.swapped
    }

    /// Whether each matrix is one run of entries of `size` bytes, row after row.
    fn is_packed(&self, size: isize) -> bool {
        (self.columns <= 1 || self.column_stride == size)
            && (self.rows <= 1 || self.row_stride == size * self.columns as isize)
    }

    /// The bytes from each number to the next, if the whole stack is one evenly spaced run.
    fn step_of_one_run(&self) -> Option<isize> {
        let step = match (self.rows, self.columns) {
            (1, 1) => self.item_stride?,
            (_, 1) => self.row_stride,
            _ => self.column_stride,
        };
        let size = (self.rows * self.columns) as isize;
        (self.is_packed(step) && self.item_stride == Some(step * size)).then_some(step)
    }

    /// Matrix number `item` in place, if it is stored as aligned `f64`, row after row.
    pub fn as_slice(&self, item: usize) -> Option<&'a [f64]> {
        let length = self.rows * self.columns * 8;
        let packed = self.in_place && length > 0;
        bytemuck::try_cast_slice(
            packed.then(|| &self.array.bytes[self.start_of(item)..][..length])?,
        )
        .ok()
    }

    /// One entry.
    pub fn entry(&self, item: usize, row: usize, column: usize) -> f64 {
        let mut value = [0.0];
        self.read_row(item, row, column, &mut value);
        value[0]
    }

    /// Fills `out` from a row of matrix number `item`, starting at `column`.
    pub fn read_row(&self, item: usize, row: usize, column: usize, out: &mut [f64]) {
        let shift = row as isize * self.row_stride + column as isize * self.column_stride;
        self.convert(self.start_of(item).wrapping_add_signed(shift), self.column_stride, out);
    }

    /// Copies matrix number `item` to `out`, row after row.
    pub fn read(&self, item: usize, out: &mut [f64]) {
        if !out.is_empty() {
            self.read_rows(item, 0, out);
        }
    }

    fn convert(&self, start: usize, stride: isize, out: &mut [f64]) {
        macro_rules! convert {
            ($($element:ident: $type:ty),*) => {
                match self.array.element {
                    $(Element::$element => self.convert_with(start, stride, out, |bytes| {
                        <$type>::from_ne_bytes(bytes) as f64
                    }),)*
                    Element::F16 => self.convert_with(start, stride, out, from_half),
                }
            };
        }
        convert!(
            F64: f64, F32: f32, I64: i64, I32: i32, I16: i16, I8: i8,
            U64: u64, U32: u32, U16: u16, U8: u8
        );
    }

    fn convert_with<const SIZE: usize>(
        &self,
        start: usize,
        stride: isize,
        out: &mut [f64],
        decode: impl Fn([u8; SIZE]) -> f64,
    ) {
        let Array { bytes, swapped, .. } = self.array;
        if stride == SIZE as isize && !swapped {
            let numbers = bytes[start..][..out.len() * SIZE].as_chunks().0;
            return with_simd!(_ => for (value, &number) in out.iter_mut().zip(numbers) {
                *value = decode(number);
            });
        }
        for (index, value) in out.iter_mut().enumerate() {
            let mut number = [0; SIZE];
            let at = start.wrapping_add_signed(index as isize * stride);
            number.copy_from_slice(&bytes[at..][..SIZE]);
            if swapped {
                number.reverse();
            }
            *value = decode(number);
        }
    }
}
