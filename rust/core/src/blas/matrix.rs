//! Room for one large matrix.

use super::{MatMut, MatRef};
use crate::Result;
use crate::simd::{LANES, zeros};

/// An owned column-major matrix whose columns start on cache lines.
#[derive(Default)]
pub struct Matrix {
    values: Vec<f64>,
    offset: usize,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns)?;
        Ok(matrix)
    }

    /// Changes the shape, and leaves the entries arbitrary.
    pub fn reshape(&mut self, rows: usize, columns: usize) -> Result<()> {
        // An odd number of cache lines keeps a row from crowding into a few cache sets.
        let stride = rows.next_multiple_of(LANES) | LANES;
        let len = stride.saturating_mul(columns).saturating_add(LANES);
        if len > self.values.len() {
            self.values = zeros(len)?;
            self.offset = self.values.as_ptr().align_offset(64).min(LANES);
        }
        (self.rows, self.columns, self.stride) = (rows, columns, stride);
        Ok(())
    }

    /// All the columns with their padding, and the step from one to the next.
    pub fn raw(&mut self) -> (&mut [f64], usize) {
        (&mut self.values[self.offset..][..self.stride * self.columns], self.stride)
    }

    /// Column `j`.
    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.values[self.offset + j * self.stride..][..self.rows]
    }

    /// Column `j`, for writing.
    #[inline]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.values[self.offset + j * self.stride..][..self.rows]
    }

    /// A view.
    pub fn view(&self) -> MatRef<'_, f64> {
        let values = &self.values[self.offset..];
        MatRef::from_column_major_slice_with_stride(values, self.rows, self.columns, self.stride)
    }

    /// A view for writing.
    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let values = &mut self.values[self.offset..];
        MatMut::from_column_major_slice_with_stride_mut(
            values,
            self.rows,
            self.columns,
            self.stride,
        )
    }
}
