//! The two products of a draw, in place on a lower triangle of `p` rows in tiles, of which `limit`
//! tile columns can be nonzero.

use fearless_simd::SimdInto;

use super::tiles::*;
use crate::simd::*;

/// Calls a function on each tile row, from the last up, with the number of rows that count in it.
macro_rules! each_tile_row {
    ($p:expr, $i:ident => $function:ident($($argument:expr),*)) => {{
        let (mut whole, $i) = ($p / T, $p / T);
        match $p % T {
            0 => {}
            1 if T > 1 => $function::<S, T, 1>($($argument),*),
            2 if T > 2 => $function::<S, T, 2>($($argument),*),
            _ => whole += 1,
        }
        for $i in (0..whole).rev() {
            $function::<S, T, T>($($argument),*);
        }
    }};
}

/// Multiplies the triangle by `left`: one in each lane, or the same for all.
#[simd]
pub(crate) fn multiply<S: Simd, const T: usize>(
    simd: S,
    left: &[impl SimdInto<Lanes<S>, S> + Copy],
    entries: &mut [Lanes<S>],
    (p, limit): (usize, usize),
) {
    let (left, tiles) = (left.as_chunks::<T>().0.as_chunks::<T>().0, as_tiles_mut::<S, T>(entries));
    each_tile_row!(p, i => multiply_row(simd, &left[triangle(i)..][..=i], tiles, limit));
}

#[inline(always)]
fn multiply_row<S: Simd, const T: usize, const H: usize>(
    simd: S,
    row: &[[[impl SimdInto<Lanes<S>, S> + Copy; T]; T]],
    tiles: &mut [Tile<S, T>],
    limit: usize,
) {
    let i = row.len() - 1;
    for j in 0..limit.min(i + 1) {
        let mut sum = [[splat(simd, 0.0); T]; T];
        let mut at = triangle(j) + j;
        let (a, b) = (&row[j], &tiles[at]);
        if i == j {
            accumulate!(sum[r][c] += b[k][c], a[r][k]; k if c <= k && k <= r && r < H);
        } else {
            accumulate!(sum[r][c] += b[k][c], a[r][k]; k if c <= k && r < H);
            for (middle, a) in (j + 1..i).zip(&row[j + 1..]) {
                at += middle;
                let b = &tiles[at];
                accumulate!(sum[r][c] += b[k][c], a[r][k]; k if r < H);
            }
            let (a, b) = (&row[i], &tiles[at + i]);
            accumulate!(sum[r][c] += b[k][c], a[r][k]; k if k <= r && r < H);
        }
        store::<S, T, H>(sum, &mut tiles[triangle(i) + j]);
    }
}

/// Replaces the triangle C by C Cᵀ.
#[simd]
pub(crate) fn outer_square<S: Simd, const T: usize>(
    simd: S,
    entries: &mut [Lanes<S>],
    (p, limit): (usize, usize),
) {
    let tiles = as_tiles_mut::<S, T>(entries);
    each_tile_row!(p, i => square_row(simd, tiles, i, limit));
}

#[inline(always)]
fn square_row<S: Simd, const T: usize, const H: usize>(
    simd: S,
    tiles: &mut [Tile<S, T>],
    i: usize,
    limit: usize,
) {
    let mut sum = [[splat(simd, 0.0); T]; T];
    for a in &tiles[triangle(i)..][..limit.min(i + 1)] {
        accumulate!(sum[r][c] += a[r][k], a[c][k]; k if c <= r && r < H);
    }
    store::<S, T, H>(sum, &mut tiles[triangle(i) + i]);
    for j in (0..i).rev() {
        let mut sum = [[splat(simd, 0.0); T]; T];
        let (row, other) = (&tiles[triangle(i)..][..=j], &tiles[triangle(j)..][..=j]);
        for (a, b) in row.iter().zip(&other[..limit.min(j)]) {
            accumulate!(sum[r][c] += a[r][k], b[c][k]; k if r < H);
        }
        if j < limit {
            let (a, b) = (&row[j], &other[j]);
            accumulate!(sum[r][c] += a[r][k], b[c][k]; k if k <= c && r < H);
        }
        store::<S, T, H>(sum, &mut tiles[triangle(i) + j]);
    }
}

#[inline(always)]
fn store<S: Simd, const T: usize, const H: usize>(sum: Tile<S, T>, tile: &mut Tile<S, T>) {
    tile[..H.min(T)].copy_from_slice(&sum[..H.min(T)]);
}
