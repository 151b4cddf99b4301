//! Reading symmetric matrices one at a time, in place where possible.

use crate::Result;
use crate::factor::symmetric_rows;
use crate::simd::{LANES, is_symmetric, zeros};
use crate::stack::{Stack, Tolerance};

/// The matrix of a stack that a thread last read, so that its repeats are checked only once.
pub(super) struct Checked<'a> {
    stack: &'a Stack<'a>,
    tolerance: Tolerance,
    /// Where the matrix lies in memory.
    place: Option<usize>,
    in_place: Option<&'a [f64]>,
    is_valid: bool,
    copy: Vec<f64>,
    scales: Vec<f64>,
}

impl<'a> Checked<'a> {
    pub fn new(stack: &'a Stack<'a>, tolerance: Tolerance) -> Self {
        let (copy, scales) = (Vec::new(), Vec::new());
        Self { stack, tolerance, place: None, in_place: None, is_valid: false, copy, scales }
    }

    /// Matrix number `item`, averaged with its transpose, if it is finite and nearly symmetric.
    #[inline(always)]
    pub fn load(&mut self, item: usize) -> Result<Option<&[f64]>> {
        let (p, place) = (self.stack.rows, Some(self.stack.start_of(item)));
        if std::mem::replace(&mut self.place, place) != place {
            self.in_place = self.stack.as_slice(item).filter(|all| is_symmetric(all, p, p));
            self.is_valid = self.in_place.is_some() || p == 0 || self.average(item)?;
        }
        Ok(self.is_valid.then(|| self.in_place.unwrap_or(&self.copy)))
    }

    fn average(&mut self, item: usize) -> Result<bool> {
        if !self.stack.entry(item, 0, 0).is_finite() {
            return Ok(false);
        }
        if self.copy.is_empty() {
            (self.copy, self.scales) = (zeros(self.stack.rows.pow(2))?, zeros(self.stack.rows)?);
        }
        if self.stack.rows < LANES {
            self.stack.read(item, &mut self.copy);
        }
        let (source, flags) =
            symmetric_rows((self.stack, item), self.tolerance, &mut self.copy, &mut self.scales);
        self.in_place = source;
        Ok(flags == 0)
    }
}
