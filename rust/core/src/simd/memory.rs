//! Working memory.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};
use std::ptr::NonNull;

use super::*;
use crate::{Error, Result};

/// `vec![value; len]`, except that a failed allocation is an error and not an abort.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    advise_huge_pages(&mut buffer);
    buffer.resize(len, value);
    Ok(buffer)
}

/// Makes room for `more` items, or fails with an error and not an abort.
#[inline]
pub fn reserve<T>(buffer: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = buffer.len().saturating_add(more).saturating_mul(size_of::<T>());
    buffer.try_reserve(more).map_err(|_| Error::OutOfMemory { bytes })
}

/// `items.collect()`, except that a failed allocation is an error and not an abort.
pub fn collected<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    reserve(&mut buffer, items.size_hint().0)?;
    for item in items {
        reserve(&mut buffer, 1)?;
        buffer.push(item);
    }
    Ok(buffer)
}

/// Fails unless `count` times `bytes` could be allocated now. This goes before work whose own
/// allocations cannot report failure, as those of sorts, maps and clones cannot.
pub fn require_room(count: usize, bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    reserve(&mut room, count.saturating_mul(bytes))?;
    std::hint::black_box(room);
    Ok(())
}

/// [`filled`] with zeros. Large buffers come cleared from the system, and are not written twice.
pub fn zeros(len: usize) -> Result<Vec<f64>> {
    let refused = || Error::OutOfMemory { bytes: len.saturating_mul(size_of::<f64>()) };
    let layout = Layout::array::<f64>(len.max(1)).map_err(|_| refused())?;
    // SAFETY: the layout is not empty and is that of the vector, and zero bits are 0.0.
    let mut buffer = unsafe {
        let start = NonNull::new(alloc_zeroed(layout)).ok_or_else(refused)?;
        Vec::from_raw_parts(start.as_ptr().cast(), len, len.max(1))
    };
    advise_huge_pages(&mut buffer);
    Ok(buffer)
}

/// Faulting in small pages costs as much as a pass of arithmetic over them.
fn advise_huge_pages<T>(_buffer: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    if let bytes @ 0x40_0000.. = _buffer.capacity() * size_of::<T>() {
        let start = _buffer.as_mut_ptr() as usize;
        let page = start.next_multiple_of(4096);
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(page as *mut _, bytes - (page - start), libc::MADV_HUGEPAGE) };
    }
}

/// Asks at once for the pages of an output that is too short to have been given huge ones.
///
/// One fault for each small page takes longer than computing the numbers that fill it.
pub fn populate(_out: &mut [f64]) {
    #[cfg(target_os = "linux")]
    if let bytes @ 0x4_0000..0x40_0000 = size_of_val(_out) {
        let start = _out.as_mut_ptr() as usize;
        let page = start.next_multiple_of(4096);
        let (last, mut resident) = ((start + bytes) / 4096 * 4096 - 4096, 0);
        // SAFETY: both ranges lie inside the slice, one page has one flag, and the advice changes
        // no contents.
        unsafe {
            // Memory that the allocator has kept would only be walked through for nothing.
            libc::mincore(last as *mut _, 1, &mut resident);
            if resident & 1 == 0 {
                libc::madvise(page as *mut _, bytes - (page - start), libc::MADV_POPULATE_WRITE);
            }
        }
    }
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

/// Stores the first lanes of `vector`, as many as `out` has room for.
#[inline(always)]
pub(super) fn store_front<S: Simd>(vector: Lanes<S>, out: &mut [f64]) {
    let count = out.len().min(LANES);
    #[cfg(target_arch = "x86_64")]
    if super::is_wide::<S>() {
        let (mask, values) =
            (((1u32 << count) - 1) as u8, bytemuck::cast::<_, [u64; LANES]>(vector.to_array()));
        // SAFETY: `S` proves AVX-512, both types are 64 plain bytes, and the mask keeps the store
        // inside `out`.
        return unsafe {
            use std::arch::x86_64::{__m512d, _mm512_mask_storeu_pd};
            _mm512_mask_storeu_pd(
                out.as_mut_ptr(),
                mask,
                std::mem::transmute::<[u64; LANES], __m512d>(values),
            )
        };
    }
    for lane in 0..LANES {
        if lane < count {
            out[lane] = vector[lane];
        }
    }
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above. Stable Rust has no intrinsic for it on ARM.
    unsafe {
        std::arch::asm!(
            "prfm pldl2keep, [{}]",
            in(reg) _address.addr(),
            options(nomem, nostack, preserves_flags)
        );
    }
}

/// Two vectors side by side.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Twin<S: Simd>(pub [Lanes<S>; 2]);

impl<S: Simd> Twin<S> {
    /// The vectors of `twins`, one after another.
    #[inline(always)]
    pub fn halves(twins: &[Self]) -> &[Lanes<S>] {
        // SAFETY: a twin is laid out as an array of two vectors.
        unsafe { std::slice::from_raw_parts(twins.as_ptr().cast(), 2 * twins.len()) }
    }

    /// [`Twin::halves`], for writing.
    #[inline(always)]
    pub fn halves_mut(twins: &mut [Self]) -> &mut [Lanes<S>] {
        // SAFETY: as in `halves`.
        unsafe { std::slice::from_raw_parts_mut(twins.as_mut_ptr().cast(), 2 * twins.len()) }
    }
}
