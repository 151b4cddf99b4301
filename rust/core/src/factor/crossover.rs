//! Every choice between engines, by name. The limits were measured, and `make bench` shows each.
//!
//! `p` is the number of variables, and `count` the number of matrices.

use crate::simd::{LANES, Simd, shapes};
use crate::stack::Stack;

/// Whether Cholesky factorisations are faster across lanes than one by one.
pub fn factorizes_in_lanes(p: usize, count: usize) -> bool {
    // Setting the lanes up costs as much as five more of them.
    let filling = count as f64 / (count.next_multiple_of(LANES) + 5) as f64;
    p as f64 <= 9.0 + 152.0 * filling * filling
}

/// Whether eigendecompositions, with or without `vectors`, are faster across lanes.
pub fn decomposes_in_lanes(p: usize, count: usize, vectors: bool) -> bool {
    if count == 1 {
        return p <= 11;
    }
    let filling = count as f64 / count.next_multiple_of(LANES).max(1) as f64;
    p as f64 <= 6.0 + filling * if vectors { 66.0 } else { 124.0 }
}

/// Whether eigendecompositions across lanes are faster sixteen at a time than eight.
pub fn decomposes_in_twins<S: Simd>(stack: &Stack, vectors: bool) -> bool {
    stack.len() > LANES
        && stack.rows <= if vectors { shapes::LARGEST_TWINNED.of::<S>() } else { 28 }
}

/// Whether matrix products are faster across lanes. Only small matrices repay the move into them.
pub fn multiplies_in_lanes(p: usize, count: usize) -> bool {
    p <= 8 || p <= 24 && count > 4
}

/// Whether congruences by the maps `b` are faster in blocks of their own than by general products.
pub fn maps_in_blocks(b: &Stack) -> bool {
    b.rows.min(b.columns) >= LANES && b.rows.max(b.columns) <= 96
}

/// Whether congruences by the maps `b` are faster across lanes than one by one.
pub fn maps_in_lanes(b: &Stack) -> bool {
    let (size, count) = (b.rows.max(b.columns), b.len());
    size <= 22 && count >= 2 * LANES || !maps_in_blocks(b) && multiplies_in_lanes(size, count)
}

/// Whether work in O(p²) is faster with one matrix's rows in the lanes than with eight matrices.
pub fn works_by_rows(stack: &Stack) -> bool {
    let (p, count) = (stack.rows, stack.len());
    let lanes_are_free = count >= LANES && stack.is_interleaved() && factorizes_in_lanes(p, count);
    p >= LANES && !lanes_are_free && (p >= 26 || count < LANES)
}

/// Whether rank-one updates of Cholesky factors are faster across lanes.
pub fn updates_factors_in_lanes(p: usize, count: usize) -> bool {
    p <= 64 && count >= LANES / 2
}

/// Whether rank-one updates across lanes are faster sixteen at a time than eight.
pub fn updates_in_twins(p: usize, count: usize) -> bool {
    p <= 4 && count > LANES
}

/// Whether linear systems with `columns` right-hand sides each are faster across lanes than in
/// panels. Each matrix serves `repeats` items of the stack, which may be `consecutive`.
pub fn solves_in_lanes(cov: &Stack, columns: usize, repeats: usize, consecutive: bool) -> bool {
    let (p, count) = (cov.rows, cov.len());
    // Small matrices are factorised again in less time than scattered results take to write.
    let much_shared = match p {
        ..=16 => repeats >= 64 && consecutive,
        17..=32 => repeats >= 32,
        _ => repeats * columns >= 32,
    };
    let wide = p * columns > 4096 || (count < LANES && columns > 16);
    p * columns == 0 || !much_shared && !wide && factorizes_in_lanes(p, count / repeats)
}
