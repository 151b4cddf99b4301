//! Lower triangular matrices across lanes, stored as square tiles that fit the registers.
//!
//! Tile rows follow one another, and tile row `i` holds the `i + 1` tiles up to the diagonal.
//! Factorisations are L D Lᵀ with unit L, which needs no square roots.

use crate::simd::*;

/// `T` x `T` entries of every lane's matrix.
pub type Tile<S, const T: usize> = [[Lanes<S>; T]; T];

/// The number of tiles before tile row `i`.
#[inline(always)]
pub const fn triangle(i: usize) -> usize {
    i * (i + 1) / 2
}

/// The side of the tiles, from 1 to 4, for a matrix of `p` rows. Small matrices gain from less
/// padding.
#[inline(always)]
pub fn tile_side<S: Simd>(p: usize) -> usize {
    match p {
        ..=1 => 1,
        _ if p == 2 || shapes::TILE_SIDE.of::<S>() == 2 => 2,
        ..=33 if p.next_multiple_of(3) < p.next_multiple_of(4) => 3,
        _ => 4,
    }
}

/// The whole tiles in `count` rows, for fewer than 32,768. A division would be slow.
#[inline(always)]
pub fn whole_tiles(side: usize, count: usize) -> usize {
    static RECIPROCALS: [usize; 5] = [0, 65_536, 32_768, 21_846, 16_384];
    (count * RECIPROCALS[side]) >> 16
}

/// Where entry (`i`, `j`) of the lower triangle lies, with tiles of side `side`.
#[inline(always)]
pub fn slot(side: usize, i: usize, j: usize) -> usize {
    let (down, across) = (whole_tiles(side, i), whole_tiles(side, j));
    ((triangle(down) + across - down) * side + i - across) * side + j
}

/// Calls a function that is generic over the tile side with the side given at run time.
macro_rules! with_side {
    ($side:expr, $function:ident($($argument:expr),*)) => {
        if const { $crate::simd::shapes::TILE_SIDE.of::<S>() >= 4 } && $side == 4 {
            $function::<S, 4>($($argument),*)
        } else if const { $crate::simd::shapes::TILE_SIDE.of::<S>() >= 3 } && $side == 3 {
            $function::<S, 3>($($argument),*)
        } else if $side == 1 {
            $function::<S, 1>($($argument),*)
        } else {
            $function::<S, 2>($($argument),*)
        }
    };
}
pub(crate) use with_side;

/// Views entries as tiles.
#[inline(always)]
pub fn as_tiles<S: Simd, const T: usize>(entries: &[Lanes<S>]) -> &[Tile<S, T>] {
    entries.as_chunks::<T>().0.as_chunks::<T>().0
}

/// Views entries as tiles, for writing.
#[inline(always)]
pub fn as_tiles_mut<S: Simd, const T: usize>(entries: &mut [Lanes<S>]) -> &mut [Tile<S, T>] {
    entries.as_chunks_mut::<T>().0.as_chunks_mut::<T>().0
}

/// For every `r`, `c` and `k` below `T` that meet the condition, adds `a * b` to `sum[r][c]`.
///
/// Written out in full, so that the conditions vanish and `sum` stays in registers.
macro_rules! accumulate {
    ($sum:ident[$r:ident][$c:ident] += $a:expr, $b:expr; $k:ident $(if $condition:expr)?) => {
        $crate::simd::unrolled!($k in 0 1 2 3 => for $r in 0..T {
            for $c in 0..T {
                if $k < T $(&& $condition)? {
                    $sum[$r][$c] = $a.mul_add($b, $sum[$r][$c]);
                }
            }
        })
    };
}
pub(crate) use accumulate;

/// Factorises the first `limit` tile columns, and leaves their Schur complement in the rest.
///
/// The diagonal gets D, and `reciprocals` its inverse. `scratch` holds one tile row. `ahead` takes a
/// step for each tile below the diagonal.
#[simd]
pub fn eliminate<S: Simd, const T: usize>(
    _: S,
    entries: &mut [Lanes<S>],
    (rows, limit): (usize, usize),
    reciprocals: &mut [Lanes<S>],
    scratch: &mut [Lanes<S>],
    ahead: &mut Lookahead,
) {
    let (tiles, unscaled) = (as_tiles_mut::<S, T>(entries), as_tiles_mut::<S, T>(scratch));
    let reciprocals = reciprocals.as_chunks_mut::<T>().0;
    for i in 0..rows {
        let (above, row) = tiles.split_at_mut(triangle(i));
        for j in 0..i {
            ahead.step();
            let other = &above[triangle(j)..][..=j];
            let mut sum = row[j];
            for (a, b) in unscaled.iter().zip(&other[..j.min(limit)]) {
                accumulate!(sum[r][c] += -a[r][k], b[c][k]; k);
            }
            if j < limit {
                let (diagonal, reciprocal) = (&other[j], &reciprocals[j]);
                accumulate!(sum[r][c] += -sum[r][k], diagonal[c][k]; k if k < c);
                unscaled[j] = sum;
                for r in 0..T {
                    for c in 0..T {
                        sum[r][c] *= reciprocal[c];
                    }
                }
            }
            row[j] = sum;
        }
        let mut sum = row[i];
        for (a, b) in unscaled.iter().zip(&row[..i.min(limit)]) {
            accumulate!(sum[r][c] += -a[r][k], b[c][k]; k if c <= r);
        }
        if i < limit {
            factorize_tile(&mut sum, T, &mut reciprocals[i]);
        }
        row[i] = sum;
    }
}

/// [`eliminate`] for the first `count` columns of one tile.
#[inline(always)]
pub fn factorize_tile<S: Simd, const T: usize>(
    tile: &mut Tile<S, T>,
    count: usize,
    reciprocals: &mut [Lanes<S>; T],
) {
    unrolled!(k in 0 1 2 3 => if k < T && k < count {
        let (reciprocal, before) = (tile[k][k].recip(), *tile);
        reciprocals[k] = reciprocal;
        for r in k + 1..T {
            tile[r][k] *= reciprocal;
            for c in k + 1..r + 1 {
                tile[r][c] = (-tile[r][k]).mul_add(before[c][k], tile[r][c]);
            }
        }
    });
}

/// [`invert_unit`] and then [`gram`], for one tile.
#[inline(always)]
pub fn invert_tile<S: Simd, const T: usize>(tile: &mut Tile<S, T>, weights: &[Lanes<S>; T]) {
    let (inverse, mut sum) = (unit_inverse(tile), [[splat(weights[0].simd, 0.0); T]; T]);
    accumulate!(sum[r][c] += inverse[k][r] * weights[k], inverse[k][c]; k if c <= r && r <= k);
    unrolled!(r in 0 1 2 3 => if r < T { tile[r][..=r].copy_from_slice(&sum[r][..=r]) });
}

#[inline(always)]
fn unit_inverse<S: Simd, const T: usize>(tile: &Tile<S, T>) -> Tile<S, T> {
    let mut sum = [[splat(tile[0][0].simd, 0.0); T]; T];
    for r in 0..T {
        sum[r][r] += 1.0;
    }
    accumulate!(sum[r][c] += -tile[r][k], sum[k][c]; k if c <= k && k < r);
    sum
}

/// Inverts the unit triangle in tile rows and columns `from..to`. The diagonal becomes 1.
#[simd]
pub fn invert_unit<S: Simd, const T: usize>(
    simd: S,
    entries: &mut [Lanes<S>],
    from: usize,
    to: usize,
) {
    let tiles = as_tiles_mut::<S, T>(entries);
    let zeros = [[splat(simd, 0.0); T]; T];
    for i in from..to {
        let (above, row) = tiles.split_at_mut(triangle(i));
        let (row, diagonal) = row.split_at_mut(i);
        let diagonal = &mut diagonal[0];
        for j in from..i {
            let mut sum = zeros;
            let mut at = triangle(j) + j;
            let (a, b) = (&row[j], &above[at]);
            accumulate!(sum[r][c] += -a[r][k], b[k][c]; k if c <= k);
            for (middle, a) in (j + 1..i).zip(&row[j + 1..]) {
                at += middle;
                let b = &above[at];
                accumulate!(sum[r][c] += -a[r][k], b[k][c]; k);
            }
            accumulate!(sum[r][c] += -diagonal[r][k], sum[k][c]; k if k < r);
            row[j] = sum;
        }
        *diagonal = unit_inverse(diagonal);
    }
}

/// Replaces the triangle M in tile rows and columns `from..to` by Mᵀ diag(`weights`) M.
///
/// `scratch` holds one tile column. `ahead` steps as in [`eliminate`].
#[simd]
pub fn gram<S: Simd, const T: usize>(
    simd: S,
    entries: &mut [Lanes<S>],
    (from, to): (usize, usize),
    weights: &[Lanes<S>],
    scratch: &mut [Lanes<S>],
    ahead: &mut Lookahead,
) {
    let (tiles, weighted) = (as_tiles_mut::<S, T>(entries), as_tiles_mut::<S, T>(scratch));
    let weights = weights.as_chunks::<T>().0;
    let zeros = [[splat(simd, 0.0); T]; T];
    for i in from..to {
        let mut diagonal = zeros;
        for below in i..to {
            let (b, weight, a) =
                (&tiles[triangle(below) + i], &weights[below], &mut weighted[below]);
            for k in 0..T {
                for r in 0..T {
                    a[k][r] = b[k][r] * weight[k];
                }
            }
            accumulate!(diagonal[r][c] += a[k][r], b[k][c]; k if c <= r);
        }
        tiles[triangle(i) + i] = diagonal;
        for j in from..i {
            ahead.step();
            let mut sum = zeros;
            let mut at = triangle(i) + j;
            let (a, b) = (&weighted[i], &tiles[at]);
            accumulate!(sum[r][c] += a[k][r], b[k][c]; k if r <= k);
            for (below, a) in (i + 1..to).zip(&weighted[i + 1..]) {
                at += below;
                let b = &tiles[at];
                accumulate!(sum[r][c] += a[k][r], b[k][c]; k);
            }
            tiles[triangle(i) + j] = sum;
        }
    }
}

/// Multiplies the tiles below the first `limit` tile columns by the inverse of their unit factor.
#[simd]
pub(crate) fn regress<S: Simd, const T: usize>(
    _: S,
    entries: &mut [Lanes<S>],
    rows: usize,
    limit: usize,
) {
    let tiles = as_tiles_mut::<S, T>(entries);
    for i in limit..rows {
        let (above, row) = tiles.split_at_mut(triangle(i));
        for j in (0..limit).rev() {
            let mut sum = row[j];
            for later in (j + 1..limit).rev() {
                let (a, b) = (&row[later], &above[triangle(later) + j]);
                accumulate!(sum[r][c] += -a[r][k], b[k][c]; k);
            }
            let diagonal = &above[triangle(j) + j];
            accumulate!(
                sum[r][c] += -sum[r][T - 1 - k], diagonal[T - 1 - k][c]; k if c + k + 1 < T
            );
            row[j] = sum;
        }
    }
}

/// Multiplies `vector`, whose length is a whole number of tiles, by L⁻¹.
#[simd]
pub(crate) fn forward<S: Simd, const T: usize>(
    _: S,
    entries: &[Lanes<S>],
    vector: &mut [Lanes<S>],
) {
    let (tiles, vector) = (as_tiles::<S, T>(entries), vector.as_chunks_mut::<T>().0);
    for i in 0..vector.len() {
        let row = &tiles[triangle(i)..][..=i];
        let mut sum = [vector[i]; T];
        for (a, b) in row.iter().zip(&vector[..i]) {
            accumulate!(sum[r][c] += -a[c][k], b[k]; k if r == 0);
        }
        accumulate!(sum[r][c] += -row[i][c][k], sum[0][k]; k if r == 0 && k < c);
        vector[i] = sum[0];
    }
}

/// Multiplies `vector` by L⁻ᵀ.
#[simd]
pub fn backward<S: Simd, const T: usize>(_: S, entries: &[Lanes<S>], vector: &mut [Lanes<S>]) {
    let (tiles, vector) = (as_tiles::<S, T>(entries), vector.as_chunks_mut::<T>().0);
    for j in (0..vector.len()).rev() {
        let mut sum = [vector[j]; T];
        for below in (j + 1..vector.len()).rev() {
            let (a, b) = (&tiles[triangle(below) + j], &vector[below]);
            accumulate!(sum[r][c] += -a[k][c], b[k]; k if r == 0);
        }
        let diagonal = &tiles[triangle(j) + j];
        accumulate!(
            sum[r][c] += -diagonal[T - 1 - k][c], sum[0][T - 1 - k]; k if r == 0 && c + k + 1 < T
        );
        vector[j] = sum[0];
    }
}

/// Replaces each entry below the diagonal by `change(entry, row's factor, column's factor)`.
#[inline(always)]
fn map_below<S: Simd, const T: usize>(
    entries: &mut [Lanes<S>],
    factors: &[Lanes<S>],
    mut change: impl FnMut(Lanes<S>, Lanes<S>, Lanes<S>) -> Lanes<S>,
) {
    let (tiles, factors) = (as_tiles_mut::<S, T>(entries), factors.as_chunks::<T>().0);
    for (i, &down) in factors.iter().enumerate() {
        for (j, (tile, &across)) in tiles[triangle(i)..][..=i].iter_mut().zip(factors).enumerate() {
            unrolled!(r in 0 1 2 3 => for c in 0..T {
                if r < T && (c < r || j < i) {
                    tile[r][c] = change(tile[r][c], down[r], across[c]);
                }
            });
        }
    }
}

/// Multiplies each column by its factor, below the diagonal.
#[simd]
pub(crate) fn scale_columns<S: Simd, const T: usize>(
    _: S,
    entries: &mut [Lanes<S>],
    factors: &[Lanes<S>],
) {
    map_below::<S, T>(
        entries,
        factors,
        #[inline(always)]
        |entry, _, across| entry * across,
    );
}

/// Multiplies each entry below the diagonal by `sign` and its row's and column's factors, and
/// clips it to [-1, 1]. Returns the largest magnitude before clipping.
#[simd]
pub(crate) fn scale_and_clip<S: Simd, const T: usize>(
    simd: S,
    entries: &mut [Lanes<S>],
    factors: &[Lanes<S>],
    sign: f64,
) -> Lanes<S> {
    let mut largest = splat(simd, 0.0);
    map_below::<S, T>(
        entries,
        factors,
        #[inline(always)]
        |entry, down, across| clipped((entry * across).mul_add(down * sign, 0.0), &mut largest),
    );
    largest
}

/// `value` within [-1, 1], while `largest` keeps the greatest magnitude before that.
#[inline(always)]
pub(crate) fn clipped<S: Simd>(value: Lanes<S>, largest: &mut Lanes<S>) -> Lanes<S> {
    *largest = largest.max(value.abs());
    value.min(1.0).max(-1.0)
}
