//! Reading a part of a long matrix or stack, so that the whole is never copied.

use std::ops::Range;

use super::Stack;
use crate::simd::*;

impl Stack<'_> {
    /// Fills `out` with whole rows of matrix number `item`, from row `first` on.
    pub fn read_rows(&self, item: usize, first: usize, out: &mut [f64]) {
        if self.columns == 1 {
            self.convert(self.start_of_row(item, first), self.row_stride, out);
        } else if self.is_packed(self.column_stride) {
            self.convert(self.start_of_row(item, first), self.column_stride, out);
        } else {
            for (row, out) in (first..).zip(out.chunks_exact_mut(self.columns)) {
                self.read_row(item, row, 0, out);
            }
        }
    }

    /// Fills each lane of `entries` with whole rows, from that lane's matrix and row on.
    #[simd]
    pub fn read_runs<S: Simd>(
        &self,
        simd: S,
        starts: [(usize, usize); LANES],
        entries: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        let (size, mut sources) = (entries.len(), [self.array.bytes; LANES]);
        if self.is_native() && self.is_packed(8) {
            for (source, (item, row)) in sources.iter_mut().zip(starts) {
                *source = &self.array.bytes[self.start_of_row(item, row)..];
            }
        } else {
            staging.resize(staging.len().max(LANES * size + LANES), 0.0);
            for (out, (item, row)) in staging.chunks_exact_mut(size).zip(starts) {
                self.read_rows(item, row, out);
            }
            for lane in 0..LANES {
                sources[lane] = bytemuck::cast_slice(&staging[lane * size..]);
            }
        }
        gather(simd, sources, entries);
    }

    /// Fills `entries` with the rows of one matrix from row `first` on, dealt out to the lanes in
    /// whichever order reads fastest.
    #[simd]
    pub fn deal_rows<S: Simd>(
        &self,
        simd: S,
        (item, first): (usize, usize),
        entries: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        let (p, depth) = (self.columns, entries.len() / self.columns);
        if !self.is_column_major() {
            let starts = std::array::from_fn(|lane| (item, first + lane * depth));
            return self.read_runs(simd, starts, entries, staging);
        }
        staging.resize(depth * LANES, 0.0);
        for j in 0..p {
            let shift = j as isize * self.column_stride;
            let start = self.start_of_row(item, first).wrapping_add_signed(shift);
            self.convert(start, self.row_stride, staging);
            for (row, &numbers) in staging.as_chunks().0.iter().enumerate() {
                entries[row * p + j] = Lanes::load_array(simd, numbers);
                prefetch(self.array.bytes, start + (depth + row) * LANES * 8);
            }
        }
    }

    /// A few matrices as `f64`, back to back: in place if they lie so, else in `staging`.
    pub fn packed<'s>(&'s self, items: Range<usize>, staging: &'s mut Vec<f64>) -> &'s [f64] {
        let size = self.rows * self.columns;
        let length = items.len() * size;
        if self.in_place && (items.len() == 1 || self.item_stride == Some(size as isize * 8)) {
            let bytes = &self.array.bytes[self.start_of(items.start)..][..length * 8];
            if let Ok(numbers) = bytemuck::try_cast_slice(bytes) {
                return numbers;
            }
        }
        staging.resize(length, 0.0);
        if let Some(stride) = self.step_of_one_run() {
            self.convert(self.start_of(items.start), stride, staging);
        } else if self.is_constant() {
            self.read(0, &mut staging[..size]);
            (size..length).for_each(|index| staging[index] = staging[index - size]);
        } else {
            items.zip(staging.chunks_exact_mut(size)).for_each(|(item, out)| self.read(item, out));
        }
        staging
    }

    /// The memory from a row on. It is empty unless `f64` rows follow each other.
    #[inline(always)]
    pub fn memory_from(&self, item: usize, row: usize) -> &[u8] {
        let packed = self.is_native() && self.is_packed(8);
        self.array.bytes.get(self.start_of_row(item, row)..).filter(|_| packed).unwrap_or(&[])
    }

    /// The memory from an entry on, and the step to the next column. It is empty unless the columns
    /// are runs of `f64` in ascending order.
    #[inline(always)]
    pub fn columns_from(&self, item: usize, row: usize) -> (&[u8], usize) {
        let runs = self.is_native() && self.row_stride == 8 && self.column_stride > 0;
        let memory = self.array.bytes.get(self.start_of_row(item, row)..).filter(|_| runs);
        memory.map_or((&[], 0), |memory| (memory, self.column_stride as usize))
    }

    #[inline(always)]
    fn start_of_row(&self, item: usize, row: usize) -> usize {
        self.start_of(item).wrapping_add_signed(row as isize * self.row_stride)
    }
}
