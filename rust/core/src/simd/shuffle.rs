//! Moving numbers between the lanes of a few vectors.

#![allow(unsafe_code)]

use super::*;

/// Transposes eight vectors as an 8 x 8 matrix.
#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [Lanes<S>; LANES]) -> [Lanes<S>; LANES] {
    // Interleaving is portable, but x86 has cheaper shuffles for it.
    #[cfg(target_arch = "x86_64")]
    match size_of::<S::f64s>() {
        // SAFETY: a token with registers of this width proves AVX-512.
        64 => return unsafe { x86::transpose_avx512(rows) },
        // SAFETY: and one of this width proves AVX2.
        32 => return unsafe { x86::transpose_avx2(rows) },
        _ => {}
    }
    for _ in 0..3 {
        let (a, b) = rows[0].interleave(rows[4]);
        let (c, d) = rows[1].interleave(rows[5]);
        let (e, f) = rows[2].interleave(rows[6]);
        let (g, h) = rows[3].interleave(rows[7]);
        rows = [a, b, c, d, e, f, g, h];
    }
    rows
}

/// The sum of the lanes of each vector, in pairs of neighbours.
#[inline(always)]
pub fn totals<S: Simd>(&[a, b, c, d, e, f, g, h]: &[Lanes<S>; LANES]) -> Lanes<S> {
    #[inline(always)]
    fn fold<S: Simd>(first: Lanes<S>, second: Lanes<S>) -> Lanes<S> {
        let (even, odd) = first.deinterleave(second);
        even + odd
    }
    fold(fold(fold(a, b), fold(c, d)), fold(fold(e, f), fold(g, h)))
}

/// Whether [`regroup`] takes items of `len` numbers.
#[inline(always)]
pub(super) const fn regroups<S: Simd>(len: usize) -> bool {
    len == 1 || (is_wide::<S>() && len <= 4)
}

/// Turns eight items of `N` numbers, back to back, into one item per lane; or with `BACK` the
/// reverse.
#[inline(always)]
pub(super) fn regroup<S: Simd, const N: usize, const BACK: bool>(
    vectors: [Lanes<S>; N],
) -> [Lanes<S>; N] {
    assert!(regroups::<S>(N));
    #[cfg(target_arch = "x86_64")]
    if N > 1 {
        // SAFETY: with `N` above 1, the assertion proves AVX-512.
        return unsafe { x86::regroup::<S, N, BACK>(vectors) };
    }
    vectors
}

/// Each function needs the instruction set in its name, and `regroup` AVX-512.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::*;

    #[inline(always)]
    pub unsafe fn transpose_avx512<S: Simd>(mut rows: [Lanes<S>; LANES]) -> [Lanes<S>; LANES] {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            let (mut pairs, mut fours) = ([_mm512_setzero_pd(); 8], [_mm512_setzero_pd(); 8]);
            unrolled!(i in 0 2 4 6 => {
                pairs[i] = _mm512_unpacklo_pd(rows[i].into(), rows[i + 1].into());
                pairs[i + 1] = _mm512_unpackhi_pd(rows[i].into(), rows[i + 1].into());
            });
            unrolled!(i in 0 1 4 5 => {
                fours[i] = _mm512_shuffle_f64x2::<0x88>(pairs[i], pairs[i + 2]);
                fours[i + 2] = _mm512_shuffle_f64x2::<0xdd>(pairs[i], pairs[i + 2]);
            });
            let simd = rows[0].simd;
            unrolled!(i in 0 1 2 3 => {
                rows[i] = _mm512_shuffle_f64x2::<0x88>(fours[i], fours[i + 4]).simd_into(simd);
                rows[i + 4] = _mm512_shuffle_f64x2::<0xdd>(fours[i], fours[i + 4]).simd_into(simd);
            });
        }
        rows
    }

    #[inline(always)]
    pub unsafe fn transpose_avx2<S: Simd>(mut rows: [Lanes<S>; LANES]) -> [Lanes<S>; LANES] {
        // SAFETY: the caller vouches for the instruction set, and a vector is 64 plain bytes.
        unsafe {
            let mut halves = [[_mm256_setzero_pd(); 2]; 8];
            unrolled!(i => {
                halves[i] = std::mem::transmute::<[f64; 8], [__m256d; 2]>(rows[i].to_array())
            });
            let mut turned = halves;
            // Each quarter is transposed by itself, and changes places with its mirror image.
            unrolled!(quarter in 0 1 2 3 => {
                let (top, side) = (quarter / 2 * 4, quarter % 2);
                let (a, b) = (halves[top][side], halves[top + 1][side]);
                let (c, d) = (halves[top + 2][side], halves[top + 3][side]);
                let upper = [_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)];
                let lower = [_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d)];
                unrolled!(i in 0 1 => {
                    let (row, half) = (4 * side + i, top / 4);
                    turned[row][half] = _mm256_permute2f128_pd::<0x20>(upper[i], lower[i]);
                    turned[row + 2][half] = _mm256_permute2f128_pd::<0x31>(upper[i], lower[i]);
                });
            });
            unrolled!(i => {
                let numbers = std::mem::transmute::<[__m256d; 2], [f64; 8]>(turned[i]);
                rows[i] = Lanes::load_array(rows[i].simd, numbers);
            });
        }
        rows
    }

    /// Where each number of each result comes from, counting through all the vectors.
    const fn origins<const N: usize>(back: bool) -> [[i64; LANES]; N] {
        let (mut table, mut at) = ([[0; LANES]; N], 0);
        while at < N * LANES {
            let origin = if back { at % N * LANES + at / N } else { at % LANES * N + at / LANES };
            table[at / LANES][at % LANES] = origin as i64;
            at += 1;
        }
        table
    }

    #[inline(always)]
    pub unsafe fn regroup<S: Simd, const N: usize, const BACK: bool>(
        vectors: [Lanes<S>; N],
    ) -> [Lanes<S>; N] {
        let mut results = vectors;
        // SAFETY: the caller vouches for the instruction set, and each row holds eight indices.
        unsafe {
            let (a, b) = (vectors[0].into(), vectors[1.min(N - 1)].into());
            let (c, d) = (vectors[2.min(N - 1)].into(), vectors[N - 1].into());
            unrolled!(k in 0 1 2 3 => if k < N {
                let origins = _mm512_loadu_epi64(const { origins::<N>(BACK) }[k].as_ptr());
                let late = _mm512_cmpge_epi64_mask(origins, _mm512_set1_epi64(16));
                let (early_ones, late_ones) =
                    (_mm512_permutex2var_pd(a, origins, b), _mm512_permutex2var_pd(c, origins, d));
                results[k] = _mm512_mask_blend_pd(late, early_ones, late_ones).simd_into(vectors[0].simd);
            });
        }
        results
    }
}
