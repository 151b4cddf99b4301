//! Reading eight matrices of a stack, one into each lane.

use super::Stack;
use crate::simd::*;

impl number::Source for Stack<'_> {
    fn one(&self, item: usize, out: &mut [f64]) {
        self.read(item, out);
    }

    #[inline(always)]
    fn eight<S: Simd, const STEP: usize>(
        &self,
        simd: S,
        first: usize,
        out: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        self.read_every::<S, STEP>(simd, first, out, staging);
    }
}

impl Stack<'_> {
    /// Reads the matrices from number `first` on into the lanes of `entries`, row after row.
    ///
    /// Lanes past the end of the stack repeat its last matrix. `staging` is grown if needed.
    #[inline(always)]
    pub fn read_lanes<S: Simd>(
        &self,
        simd: S,
        first: usize,
        entries: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        self.read_every::<S, 1>(simd, first, entries, staging);
    }

    /// [`Stack::read_lanes`] into every `STEP`th entry.
    #[simd]
    pub fn read_every<S: Simd, const STEP: usize>(
        &self,
        simd: S,
        first: usize,
        entries: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        self.read_with(
            simd,
            first,
            staging,
            #[inline(always)]
            |first, vectors| {
                let entries = &mut entries[first * STEP..][..(vectors.len() - 1) * STEP + 1];
                for k in 0..vectors.len() {
                    entries[k * STEP] = vectors[k];
                }
            },
        );
    }

    /// [`Stack::read_lanes`], handing the entries to `visit` as `gather_run` does.
    #[inline(always)]
    pub fn read_with<S: Simd>(
        &self,
        simd: S,
        first: usize,
        staging: &mut Vec<f64>,
        mut visit: impl FnMut(usize, &[Lanes<S>]),
    ) {
        let (size, last) = (self.rows * self.columns, self.len() - 1);
        if size == 0 {
            return;
        }
        let whole = first + LANES - 1 <= last;
        if whole && self.is_interleaved() {
            let start = self.start_of(first) as isize;
            for row in 0..self.rows {
                for column in 0..self.columns {
                    let shift =
                        row as isize * self.row_stride + column as isize * self.column_stride;
                    let numbers = &self.array.bytes[(start + shift) as usize..][..LANES * 8];
                    prefetch(numbers, 2 * LANES * 8);
                    let vector = Lanes::load_array(simd, bytemuck::pod_read_unaligned(numbers));
                    visit(row * self.columns + column, &[vector]);
                }
            }
            return;
        }
        let items = || std::array::from_fn(|lane| last.min(first + lane));
        let run = match self.run_of_group(first) {
            Some(run) => run,
            None if self.in_place => {
                return gather_with(simd, &self.sources(items(), staging), size, visit);
            }
            None => self.stage(items(), staging),
        };
        gather_run(simd, run, size, visit);
    }

    /// Memory that starts with the eight matrices from number `first` on, if they are there, and
    /// lie back to back as native `f64`, row after row.
    #[inline(always)]
    pub fn run_of_group(&self, first: usize) -> Option<&[u8]> {
        let size = self.rows * self.columns * 8;
        (self.in_place && self.item_stride == Some(size as isize) && first + LANES <= self.len())
            .then(|| &self.array.bytes[self.array.offset + first * size..])
    }

    /// The memory of the eight matrices from number `first` on. It is empty unless they are there,
    /// and lie back to back.
    #[inline(always)]
    pub fn memory_of_group(&self, first: usize) -> &[u8] {
        let size = (self.rows * self.columns) as isize * self.column_stride;
        match self.item_stride == Some(size) && size > 0 && first + LANES <= self.len() {
            true => self
                .array
                .bytes
                .get(self.start_of(first)..)
                .and_then(|run| run.get(..LANES * size as usize))
                .unwrap_or(&[]),
            false => &[],
        }
    }

    /// As [`Stack::read_lanes`], for any eight matrices.
    #[simd]
    pub fn read_items<S: Simd>(
        &self,
        simd: S,
        items: [usize; LANES],
        entries: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    ) {
        gather(simd, self.sources(items, staging), &mut entries[..self.rows * self.columns]);
    }

    /// Memory that starts with each of eight matrices as native `f64`, row after row.
    fn sources<'s>(
        &'s self,
        items: [usize; LANES],
        staging: &'s mut Vec<f64>,
    ) -> [&'s [u8]; LANES] {
        let size = self.rows * self.columns;
        let mut sources = [self.array.bytes; LANES];
        if size == 0 {
        } else if self.in_place {
            for lane in 0..LANES {
                sources[lane] = &self.array.bytes[self.start_of(items[lane])..];
            }
        } else {
            let run = self.stage(items, staging);
            for lane in 0..LANES {
                sources[lane] = &run[lane * size * 8..];
            }
        }
        sources
    }

    /// Converts eight matrices to `f64`, one after another.
    fn stage<'s>(&self, items: [usize; LANES], staging: &'s mut Vec<f64>) -> &'s [u8] {
        let size = self.rows * self.columns;
        staging.resize(staging.len().max(LANES * size + LANES), 0.0);
        let consecutive = |_: &isize| items.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        if let Some(step) = self.step_of_one_run().filter(consecutive) {
            self.convert(self.start_of(items[0]), step, &mut staging[..LANES * size]);
        } else {
            for (&item, out) in items.iter().zip(staging.chunks_exact_mut(size)) {
                self.read(item, out);
            }
        }
        bytemuck::cast_slice(staging)
    }
}
