//! Between items stored one after another and one item per lane.

#![allow(unsafe_code)]

use super::memory::store_front;
use super::*;

/// A loop over the lanes that is sure to be unrolled, so that arrays of vectors stay in registers.
macro_rules! each_lane {
    ($lane:ident => $body:expr) => { each_lane!($lane in 0 1 2 3 4 5 6 7 => $body) };
    ($lane:ident in $($value:literal)* => $body:expr) => {
        $({
            let $lane: usize = $value;
            $body;
        })*
    };
}

/// Transposes eight vectors as an 8 x 8 matrix.
#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [Lanes<S>; LANES]) -> [Lanes<S>; LANES] {
    for _ in 0..3 {
        let (a, b) = rows[0].interleave(rows[4]);
        let (c, d) = rows[1].interleave(rows[5]);
        let (e, f) = rows[2].interleave(rows[6]);
        let (g, h) = rows[3].interleave(rows[7]);
        rows = [a, b, c, d, e, f, g, h];
    }
    rows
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
        |index, vector| entries[index] = vector,
    );
}

/// [`gather`] of `len` numbers, each handed to `visit` with its index. The last few may come twice.
#[inline(always)]
pub fn gather_with<S: Simd>(
    simd: S,
    items: &[&[u8]; LANES],
    len: usize,
    mut visit: impl FnMut(usize, Lanes<S>),
) {
    let mut vector = splat(simd, 0.0);
    if items.iter().any(|item| item.len() / 8 < len.max(LANES)) {
        for index in 0..len {
            for lane in 0..LANES {
                vector[lane] = bytemuck::pod_read_unaligned(&items[lane][index * 8..][..8]);
            }
            visit(index, vector);
        }
        return;
    }
    if len < LANES {
        // SAFETY: every item was just seen to hold a whole vector.
        let columns = unsafe { read_block(simd, items, 0, len) };
        each_lane!(index => if index < len { visit(index, columns[index]) });
        return;
    }
    for block in 0..len.div_ceil(LANES) {
        let first = (block * LANES).min(len - LANES);
        // SAFETY: every item was just seen to hold `len` numbers.
        let columns = unsafe { read_block(simd, items, first, len) };
        each_lane!(index => visit(first + index, columns[index]));
    }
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
    each_lane!(lane => {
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
        |k| entries[order[k] as usize],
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
        |k| entries[k * STEP],
    );
}

#[inline(always)]
fn scatter_from<S: Simd>(simd: S, len: usize, out: &mut [f64], entry: impl Fn(usize) -> Lanes<S>) {
    let mut columns = [splat(simd, 0.0); LANES];
    if len == 1 && out.len() >= LANES {
        entry(0).store_slice(&mut out[..LANES]);
    } else if len >= LANES {
        let (count, start) =
            (if out.len() / LANES >= len { LANES } else { out.len() / len }, out.as_mut_ptr());
        for block in 0..len.div_ceil(LANES) {
            let first = (block * LANES).min(len - LANES);
            each_lane!(index => columns[index] = entry(first + index));
            let rows = transpose(columns);
            each_lane!(lane => if lane < count {
                // SAFETY: `out` holds `count` items, and these eight numbers lie inside one.
                let slot = unsafe { std::slice::from_raw_parts_mut(start.add(lane * len + first), LANES) };
                rows[lane].store_slice(slot);
                prefetch(slot, ahead(len));
            });
        }
    } else if len > 0 {
        each_lane!(index => if index < len { columns[index] = entry(index) });
        let rows = transpose(columns);
        each_lane!(lane => if let Some(slot) = out.get_mut(lane * len..lane * len + len) {
            store_front(rows[lane], slot);
        });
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
                    scatter(simd, &entries, &order, &mut out);
                });
                assert_eq!(out, items[..count * len]);
            }
        }
    }
}
