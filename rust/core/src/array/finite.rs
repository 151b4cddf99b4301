//! Looking for NaN and infinity.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Array, Element};
use crate::simd::with_simd;
use crate::{Context, Result};

/// How many numbers are converted at a time.
const RUN: usize = 256;

impl Array<'_> {
    /// Whether every entry is finite. They are read in the order in which they lie in memory.
    pub fn is_finite(mut self, context: Context) -> Result<bool> {
        if self.shape.contains(&0)
            || !matches!(self.element, Element::F64 | Element::F32 | Element::F16)
        {
            return Ok(true);
        }
        let axes = self.shape.drain(..).zip(self.strides.drain(..));
        let mut axes: SmallVec<[_; 4]> = axes.filter(|&(n, step)| n > 1 && step != 0).collect();
        axes.sort_unstable_by_key(|&(_, step)| Reverse(step.abs()));
        for (size, step) in axes {
            if self.strides.last() == Some(&(step * size as isize)) {
                let last = self.shape.len() - 1;
                (self.shape[last], self.strides[last]) = (self.shape[last] * size, step);
            } else {
                self.shape.push(size);
                self.strides.push(step);
            }
        }
        let lines = self.stack(self.shape.len().min(1), "")?.transposed();
        let (mut buffer, mut runs) = ([0.0; RUN], 0usize);
        with_simd!(_ => {
            for line in 0..lines.len() {
                for first in (0..lines.columns).step_by(RUN) {
                    let run = &mut buffer[..RUN.min(lines.columns - first)];
                    lines.read_row(line, 0, first, run);
                    if run.iter().fold(false, |found, value| found | !value.is_finite()) {
                        return Ok(false);
                    }
                    runs += 1;
                    if runs.is_multiple_of(4096) {
                        context.check()?;
                    }
                }
            }
            Ok(true)
        })
    }
}
