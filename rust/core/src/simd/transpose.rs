//! Between items stored one after another and one item per lane.

#![allow(unsafe_code)]

use super::memory::store_front;
use super::shuffle::{regroup, regroups};
use super::*;

/// Reads `entries.len()` numbers from the start of each of eight byte slices, one slice per lane.
///
/// The numbers are native `f64` at any alignment. A slice may run on past them.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, items: [&[u8]; LANES], entries: &mut [Lanes<S>]) {
    gather_with(
        simd,
        &items,
        entries.len(),
        #[inline(always)]
        |first, vectors| entries[first..][..vectors.len()].copy_from_slice(vectors),
    );
}

/// The starts of the blocks of eight that cover `len` numbers, of which the last may overlap; and
/// whether one number is left. That is so for every odd square, and it is cheaper on its own.
#[inline(always)]
fn blocks(len: usize) -> (impl Iterator<Item = usize>, bool) {
    let starts = (0..(len + LANES - 2) / LANES).map(move |block| block_start(block, len));
    (starts, len % LANES == 1)
}

/// [`gather`] of `len` numbers, handed to `visit` a few at a time with the index of the first.
/// The last few may come twice.
#[inline(always)]
pub fn gather_with<S: Simd>(
    simd: S,
    items: &[&[u8]; LANES],
    len: usize,
    mut visit: impl FnMut(usize, &[Lanes<S>]),
) {
    let mut done = 0;
    if items.iter().any(|item| item.len() / 8 < len.max(LANES)) {
    } else if len < LANES {
        // SAFETY: every item was just seen to hold a whole vector.
        let columns = unsafe { read_block(simd, items, 0, len) };
        return unrolled!(index => if index < len { visit(index, &[columns[index]]) });
    } else {
        let (starts, one_left) = blocks(len);
        for first in starts {
            // SAFETY: every item was just seen to hold `len` numbers.
            visit(first, &unsafe { read_block(simd, items, first, len) });
        }
        done = len - usize::from(one_left);
    }
    for index in done..len {
        let mut vector = splat(simd, 0.0);
        unrolled!(lane => vector[lane] = bytemuck::pod_read_unaligned(&items[lane][index * 8..][..8]));
        visit(index, &[vector]);
    }
}

/// Calls a generic function with `N` set to the length, if [`regroup`] takes it.
macro_rules! with_short_length {
    ($len:expr, $function:ident($($argument:expr),*)) => {
        regroups::<S>($len) && match $len {
            1 => $function::<S, 1>($($argument),*),
            2 => $function::<S, 2>($($argument),*),
            3 => $function::<S, 3>($($argument),*),
            4 => $function::<S, 4>($($argument),*),
            _ => false,
        }
    };
}

/// [`gather_with`] for eight items back to back, if they are short enough for that to be faster.
/// Returns whether they were.
#[inline(always)]
pub fn gather_short<S: Simd>(
    simd: S,
    items: &[u8],
    len: usize,
    visit: impl FnMut(usize, &[Lanes<S>]),
) -> bool {
    with_short_length!(len, read_short(simd, items, visit))
}

#[inline(always)]
fn read_short<S: Simd, const N: usize>(
    simd: S,
    items: &[u8],
    mut visit: impl FnMut(usize, &[Lanes<S>]),
) -> bool {
    let (lines, mut vectors) = (&items.as_chunks::<64>().0[..N], [splat(simd, 0.0); N]);
    for k in 0..N {
        vectors[k] = Lanes::load_array(simd, bytemuck::pod_read_unaligned(&lines[k]));
        prefetch(lines, k + ahead(N) / LANES);
    }
    visit(0, &regroup::<S, N, false>(vectors));
    true
}

#[inline(always)]
fn write_short<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f64],
    entry: impl Fn(usize, usize, usize) -> Lanes<S>,
) -> bool {
    let Some(lines) = out.as_chunks_mut::<LANES>().0.get_mut(..N) else { return false };
    let mut vectors = [splat(simd, 0.0); N];
    for k in 0..N {
        vectors[k] = entry(0, N, k);
    }
    let vectors = regroup::<S, N, true>(vectors);
    for k in 0..N {
        lines[k] = vectors[k].to_array();
        prefetch(lines, k + ahead(N) / LANES);
    }
    true
}

/// Eight numbers of each item, transposed. Bounds checks would double its cost.
///
/// # Safety
/// Every item must hold `first + LANES` numbers.
#[inline(always)]
unsafe fn read_block<S: Simd>(
    simd: S,
    items: &[&[u8]; LANES],
    first: usize,
    len: usize,
) -> [Lanes<S>; LANES] {
    let mut rows = [splat(simd, 0.0); LANES];
    unrolled!(lane => {
        // SAFETY: the caller vouches for the range, and any bits are a valid `f64`.
        let numbers = unsafe { items[lane].as_ptr().add(first * 8).cast::<[f64; LANES]>().read_unaligned() };
        rows[lane] = Lanes::load_array(simd, numbers);
        prefetch(items[lane], (first + ahead(len)) * 8);
    });
    transpose(rows)
}

/// How many numbers ahead to prefetch among items of `len` numbers: a group, or more if it is short.
#[inline(always)]
fn ahead(len: usize) -> usize {
    (LANES * len).max(512)
}

/// Writes the items of the leading lanes to `out`, as many as fit, one after another.
///
/// Number `k` of an item is `entries[order[k]]`, so this also unpacks, permutes and mirrors.
#[simd]
pub fn scatter<S: Simd>(simd: S, entries: &[Lanes<S>], order: &[u32], out: &mut [f64]) {
    scatter_from(
        simd,
        order.len(),
        out,
        #[inline(always)]
        |first, count, k| entries[order[first..first + count][k] as usize],
    );
}

/// [`scatter`] with the entries in their own order.
#[inline(always)]
pub fn scatter_all<S: Simd>(simd: S, entries: &[Lanes<S>], out: &mut [f64]) {
    scatter_every::<S, 1>(simd, entries, out);
}

/// [`scatter`] of every `STEP`th entry.
#[simd]
pub fn scatter_every<S: Simd, const STEP: usize>(simd: S, entries: &[Lanes<S>], out: &mut [f64]) {
    scatter_from(
        simd,
        entries.len().div_ceil(STEP),
        out,
        #[inline(always)]
        |first, count, k| entries[first * STEP..][..(count - 1) * STEP + 1][k * STEP],
    );
}

/// `entry(first, count, k)` is number `k` of the `count` from `first` on. Asking so lets one
/// bounds check serve them all.
#[inline(always)]
fn scatter_from<S: Simd>(
    simd: S,
    len: usize,
    out: &mut [f64],
    entry: impl Fn(usize, usize, usize) -> Lanes<S> + Copy,
) {
    if with_short_length!(len, write_short(simd, out, entry)) {
    } else if len >= LANES && out.len() / LANES >= len {
        write_blocks(simd, (LANES, len), out, entry);
    } else if len >= LANES {
        write_blocks(simd, (out.len() / len, len), out, entry);
    } else if len > 0 {
        let mut columns = [splat(simd, 0.0); LANES];
        unrolled!(k => if k < len { columns[k] = entry(0, len, k) });
        let rows = transpose(columns);
        unrolled!(lane => if let Some(slot) = out.get_mut(lane * len..lane * len + len) {
            store_front(rows[lane], slot);
        });
    }
}

/// Writes `count` items of at least eight numbers.
#[inline(always)]
fn write_blocks<S: Simd>(
    simd: S,
    (count, len): (usize, usize),
    out: &mut [f64],
    entry: impl Fn(usize, usize, usize) -> Lanes<S>,
) {
    let (out, mut columns) = (&mut out[..count * len], [splat(simd, 0.0); LANES]);
    let (starts, one_left) = blocks(len);
    for first in starts {
        unrolled!(k => columns[k] = entry(first, LANES, k));
        let rows = transpose(columns);
        unrolled!(lane => if lane < count {
            let at = lane * len + first;
            // SAFETY: `out` holds `count` items, and these eight numbers lie inside one.
            rows[lane].store_slice(unsafe { out.get_unchecked_mut(at..at + LANES) });
            prefetch(out, at + ahead(len));
        });
    }
    if one_left {
        let last = entry(len - 1, 1, 0);
        unrolled!(lane => if lane < count { out[lane * len + len - 1] = last[lane] });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scatter_undoes_gather() {
        for len in 1..30 {
            let items: Vec<f64> = (0..LANES * len).map(|value| value as f64).collect();
            let bytes: &[u8] = bytemuck::cast_slice(&items);
            let order: Vec<u32> = (0..len as u32).collect();
            for count in 1..=LANES {
                let mut out = vec![-1.0; count * len];
                with_simd!(simd => {
                    let mut entries = vec![splat(simd, 0.0); len];
                    gather(simd, std::array::from_fn(|lane| &bytes[lane * len * 8..]), &mut entries);
                    assert_eq!(entries[len - 1][2], (3 * len - 1) as f64);
                    gather_short(simd, bytes, len, |_, short| assert_eq!(flatten(short), flatten(&entries)));
                    scatter(simd, &entries, &order, &mut out);
                });
                assert_eq!(out, items[..count * len]);
            }
        }
    }
}
