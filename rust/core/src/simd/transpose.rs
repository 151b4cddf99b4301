//! Between items stored one after another and one item per lane.

#![allow(unsafe_code)]

use fearless_simd::f64x4;

use super::memory::store_front;
use super::shuffle::{regroup, regroups};
use super::*;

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

/// The starts of the blocks of `width` that cover `len` numbers, of which the last may overlap; and
/// whether one number is left. That is so for every odd square, and it is cheaper on its own.
#[inline(always)]
fn blocks(width: usize, len: usize) -> (impl Iterator<Item = usize>, bool) {
    let starts = (0..(len + width - 2) / width).map(move |block| (block * width).min(len - width));
    (starts, len % width == 1)
}

/// [`gather`] of `len` numbers, handed to `visit` a few at a time with the index of the first.
/// The last few may come twice.
#[inline(always)]
pub fn gather_with<S: Simd>(
    simd: S,
    items: &[&[u8]; LANES],
    len: usize,
    visit: impl FnMut(usize, &[Lanes<S>]),
) {
    let room = items.iter().fold(usize::MAX, |room, item| room.min(item.len() / 8));
    let fetch = |first: usize| {
        if first % LANES < shapes::TRANSPOSED.of::<S>() {
            unrolled!(lane => prefetch(items[lane], (first + ahead(len)) * 8));
        }
    };
    // SAFETY: every item was just seen to hold `room` numbers.
    unsafe { read_blocks(simd, |lane| items[lane].as_ptr(), (len, room), fetch, visit) }
}

/// [`gather_with`] for eight items back to back.
#[inline(always)]
pub fn gather_run<S: Simd>(
    simd: S,
    run: &[u8],
    len: usize,
    mut visit: impl FnMut(usize, &[Lanes<S>]),
) {
    if with_short_length!(len, read_short(simd, run, &mut visit)) {
        return;
    }
    let (room, numbers) = (run[(LANES - 1) * len * 8..].len() / 8, run.as_chunks::<8>().0);
    let fetch = |first: usize| prefetch_block::<S, _>(numbers, len, first);
    // SAFETY: the last item has `room` numbers after its start, and the others have more.
    unsafe { read_blocks(simd, |lane| run.as_ptr().add(lane * len * 8), (len, room), fetch, visit) }
}

/// # Safety
/// `room` numbers must lie at the start of each `item`. Bounds checks would double the cost.
#[inline(always)]
unsafe fn read_blocks<S: Simd>(
    simd: S,
    item: impl Fn(usize) -> *const u8,
    (len, room): (usize, usize),
    fetch: impl Fn(usize),
    mut visit: impl FnMut(usize, &[Lanes<S>]),
) {
    assert!(len <= room);
    let (width, mut done) = (shapes::TRANSPOSED.of::<S>(), 0);
    let place = |lane: usize, first: usize| item(lane).cast::<f64>().wrapping_add(first);
    macro_rules! block {
        ($first:expr) => {{
            let mut rows = [splat(simd, 0.0); LANES];
            fetch($first);
            // SAFETY: the block lies within the room, and any bits are a valid `f64`.
            unrolled!(lane => rows[lane] = unsafe {
                if width == LANES {
                    Lanes::load_array(simd, place(lane, $first).cast::<[f64; 8]>().read_unaligned())
                } else {
                    // The half that is not wanted costs nothing, as the compiler drops it.
                    let half = place(lane, $first).cast::<[f64; 4]>().read_unaligned();
                    f64x4::load_array(simd, half).combine(f64x4::splat(simd, 0.0))
                }
            });
            transpose(rows)
        }};
    }
    if len >= width {
        let (starts, one_left) = blocks(width, len);
        for first in starts {
            visit(first, &block!(first)[..width]);
        }
        done = len - usize::from(one_left);
    } else if room >= width {
        let columns = block!(0);
        return unrolled!(index => if index < len { visit(index, &[columns[index]]) });
    }
    for index in done..len {
        let mut vector = splat(simd, 0.0);
        // SAFETY: the index is below `len`.
        unrolled!(lane => vector[lane] = unsafe { place(lane, index).read_unaligned() });
        visit(index, &[vector]);
    }
}

#[inline(always)]
fn read_short<S: Simd, const N: usize>(
    simd: S,
    items: &[u8],
    visit: &mut impl FnMut(usize, &[Lanes<S>]),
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

/// Among items of `len` numbers back to back, prefetches as much as the block at `first` takes.
#[inline(always)]
fn prefetch_block<S: Simd, T>(run: &[T], len: usize, first: usize) {
    unrolled!(line => if line < shapes::TRANSPOSED.of::<S>() {
        prefetch(run, ahead(len) + (first + line) * LANES);
    });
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

/// [`scatter_all`] of eight items with a few entries, whose number is a constant.
#[inline(always)]
pub fn scatter_run<S: Simd>(simd: S, entries: &[Lanes<S>], out: &mut [f64]) {
    let out = &mut out[..LANES * entries.len()];
    scatter_from(
        simd,
        entries.len(),
        out,
        #[inline(always)]
        |first, _, k| entries[first + k],
    );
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
    let width = shapes::TRANSPOSED.of::<S>();
    if with_short_length!(len, write_short(simd, out, entry)) {
    } else if len >= width && out.len() / LANES >= len {
        write_blocks(simd, (LANES, len), out, entry);
    } else if len >= width {
        write_blocks(simd, (out.len() / len, len), out, entry);
    } else if len > 0 {
        let mut columns = [splat(simd, 0.0); LANES];
        unrolled!(k => if k < len.min(width) { columns[k] = entry(0, len, k) });
        let rows = transpose(columns);
        unrolled!(lane => if let Some(slot) = out.get_mut(lane * len..lane * len + len) {
            store_front(rows[lane], slot);
        });
    }
}

/// Writes `count` items of at least one block.
#[inline(always)]
fn write_blocks<S: Simd>(
    simd: S,
    (count, len): (usize, usize),
    out: &mut [f64],
    entry: impl Fn(usize, usize, usize) -> Lanes<S>,
) {
    let (out, mut columns) = (&mut out[..count * len], [splat(simd, 0.0); LANES]);
    let width = shapes::TRANSPOSED.of::<S>();
    let (starts, one_left) = blocks(width, len);
    for first in starts {
        unrolled!(k => if k < width { columns[k] = entry(first, width, k) });
        let rows = transpose(columns);
        unrolled!(lane => if lane < count {
            let at = lane * len + first;
            // SAFETY: `out` holds `count` items, and these numbers lie inside one.
            let block = unsafe { out.get_unchecked_mut(at..at + width) };
            match width {
                LANES => rows[lane].store_slice(block),
                _ => rows[lane].split().0.store_slice(block),
            }
        });
        prefetch_block::<S, _>(out, len, first);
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
                    gather_run(simd, bytes, len, |first, vectors| {
                        assert_eq!(flatten(vectors), flatten(&entries[first..][..vectors.len()]));
                    });
                    scatter(simd, &entries, &order, &mut out);
                });
                assert_eq!(out, items[..count * len]);
            }
        }
    }
}
