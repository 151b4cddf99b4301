//! Vectors in plainly allocated memory.
//!
//! The system's aligned allocation is slow enough to show in a call on one small matrix.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

use super::*;
use crate::Result;

/// A slice of vectors that starts as zeros.
pub struct Buffer<S: Simd> {
    values: Vec<f64>,
    /// Where in `values` the first vector starts.
    offset: usize,
    len: usize,
    /// Holding the token is the proof that vectors of this kind may exist.
    _simd: S,
}

impl<S: Simd> Buffer<S> {
    /// `len` vectors of zeros.
    pub fn zeros(simd: S, len: usize) -> Result<Self> {
        let values = filled(len.saturating_add(1).saturating_mul(LANES), 0.0)?;
        let offset =
            values.as_ptr().addr().wrapping_neg() % align_of::<Lanes<S>>() / size_of::<f64>();
        Ok(Self { values, offset, len, _simd: simd })
    }
}

impl<S: Simd> Deref for Buffer<S> {
    type Target = [Lanes<S>];

    #[inline(always)]
    fn deref(&self) -> &[Lanes<S>] {
        // SAFETY: the offset aligns the start and is below the one spare vector, and a vector is
        // laid out as `[f64; 8]`.
        unsafe {
            std::slice::from_raw_parts(self.values.as_ptr().add(self.offset).cast(), self.len)
        }
    }
}

impl<S: Simd> DerefMut for Buffer<S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes<S>] {
        // SAFETY: as in `deref`.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.values.as_mut_ptr().add(self.offset).cast(),
                self.len,
            )
        }
    }
}
