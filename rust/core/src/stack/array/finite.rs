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
        let mut stack = self.stack(self.shape.len().min(2), "")?;
        if stack.columns < stack.rows.min(16) {
            stack = stack.transposed();
        }
        let (mut buffer, mut runs) = ([0.0; RUN], 0usize);
        with_simd!(_ => {
            for item in 0..stack.len() {
                for first in (0..stack.columns).step_by(RUN) {
                    let run = &mut buffer[..RUN.min(stack.columns - first)];
                    for row in 0..stack.rows {
                        stack.read_row(item, row, first, run);
                        if !all_finite(run) {
                            return Ok(false);
                        }
                        runs += 1;
                        if runs.is_multiple_of(4096) {
                            context.check()?;
                        }
                    }
                }
            }
            Ok(true)
        })
    }
}

/// It has no early exit, so that it compiles to vector code.
#[inline(always)]
pub(crate) fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
