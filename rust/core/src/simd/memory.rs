//! Working memory.

#![allow(unsafe_code)]

use super::{LANES, Lanes, Simd};
use crate::{Error, Result};

/// `vec![value; len]`, except that a failed allocation is an error and not an abort.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        // Faulting in small pages costs as much as a pass of arithmetic over them.
        let start = buffer.as_mut_ptr() as usize;
        let page = start.next_multiple_of(4096);
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(page as *mut _, bytes - (page - start), libc::MADV_HUGEPAGE) };
    }
    buffer.resize(len, value);
    Ok(buffer)
}

/// The numbers of `vectors`, one vector after another.
#[inline(always)]
pub fn flatten<S: Simd>(vectors: &[Lanes<S>]) -> &[f64] {
    // SAFETY: fearless_simd documents that a vector is laid out as `[f64; 8]`.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * LANES) }
}

/// [`flatten`], for writing.
#[inline(always)]
pub fn flatten_mut<S: Simd>(vectors: &mut [Lanes<S>]) -> &mut [f64] {
    // SAFETY: as in `flatten`, and every bit pattern is a valid vector.
    unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * LANES) }
}

/// Hints that `data[index]` will be wanted soon. The index may be out of range.
#[inline(always)]
pub fn prefetch<T>(data: &[T], index: usize) {
    let _address = data.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault, and every x86-64 CPU has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
