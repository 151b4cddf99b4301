//! Eigendecompositions across lanes.

use super::decomposition::*;
use super::ql;
use crate::simd::number::{Flags, Number, Vector};
use crate::simd::shapes;
use crate::{Context, Result};

impl<N: Vector> Solver for N {
    fn decompose(work: &mut Decomposition<Self>, _: Context, order: Order) -> Result<Flags> {
        let Decomposition { zero, p, entries, values, vectors, scratch, .. } = work;
        zero.compiled(
            #[inline(always)]
            || {
                let (zero, p, unit) = (*zero, *p, unit_of(N::largest(entries)));
                let reciprocal = (zero + 1.0) / unit;
                for i in 0..p {
                    scale(&mut entries[i * p..][..=i], reciprocal);
                }
                let (off, room) = scratch.split_at_mut(p);
                match const { shapes::REFLECTED_ROWS.of::<N::Simd>() } {
                    4 => reduce::<N, 4, 4>(entries, [values, off, room], vectors),
                    _ => reduce::<N, 2, 3>(entries, [values, off, room], vectors),
                }
                ql::diagonalize(values, off, vectors, room)?;

                let places = &mut room[..p];
                find_places(values, order, places);
                let (unsorted, mut flags) = (off, 0);
                for i in 0..p {
                    unsorted[i] = values[i] * unit + 0.0;
                    flags |= unsorted[i].not_finite();
                }
                place_rows(unsorted, places, 1, values);
                if !vectors.is_empty() {
                    for vector in vectors.chunks_exact_mut(p) {
                        orient(vector, 1, leading_entry(vector, 1));
                    }
                    place_rows(vectors, places, p, entries);
                    std::mem::swap(entries, vectors);
                }
                Ok(flags)
            },
        )
    }

    #[inline(always)]
    fn largest(entries: &[Self]) -> Self {
        let mut largest = [entries[0].constant(0.0); 2];
        for entry in entries {
            largest = [largest[1], largest[0].at_least(entry.magnitude())];
        }
        largest[0].at_least(largest[1])
    }

    #[inline(always)]
    fn dot(left: &[Self], right: &[Self]) -> Self {
        let mut sum = left[0].constant(0.0);
        for (&a, &b) in left.iter().zip(right) {
            sum = sum.plus_product(a, b);
        }
        sum
    }

    fn multiply(
        _: Context,
        shape: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        product(shape, [left, right], false, out);
        Ok(())
    }

    fn symmetric_product(
        _: Context,
        [rows, depth]: [usize; 2],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        product([rows, rows, depth], [left, right], true, out);
        Ok(())
    }

    #[inline(always)]
    fn write_columns(rows: &[Self], width: usize, spare: &mut [Self], out: &mut [f64]) {
        let count = rows.len() / width;
        for (i, row) in rows.chunks_exact(width).enumerate() {
            for (j, &entry) in row.iter().enumerate() {
                spare[j * count + i] = entry;
            }
        }
        N::write(&spare[..rows.len()], out);
    }
}

/// Tiles that run past an edge repeat the last row or column.
fn product<N: Number>(
    [rows, columns, depth]: [usize; 3],
    [left, right]: [Factor<N>; 2],
    symmetric: bool,
    out: &mut [N],
) {
    const SIDE: usize = 3;
    let Some(&sample) = out.first() else { return };
    let (row_step, left_step) = if left.1 { (1, rows) } else { (depth, 1) };
    let (right_step, column_step) = if right.1 { (1, depth) } else { (columns, 1) };
    let run = |first: usize, end: usize| [first, (first + 1).min(end), (first + 2).min(end)];
    sample.compiled(
        #[inline(always)]
        || {
            for top in (0..rows).step_by(SIDE) {
                for first in (0..if symmetric { top + 1 } else { columns }).step_by(SIDE) {
                    let (down, across) = (run(top, rows - 1), run(first, columns - 1));
                    let mut sums = [[sample.constant(0.0); SIDE]; SIDE];
                    for k in 0..depth {
                        for r in 0..SIDE {
                            let a = left.0[down[r] * row_step + k * left_step];
                            for c in 0..SIDE {
                                let b = right.0[k * right_step + across[c] * column_step];
                                sums[r][c] = sums[r][c].plus_product(a, b);
                            }
                        }
                    }
                    for r in 0..SIDE {
                        for c in 0..SIDE {
                            out[down[r] * columns + across[c]] = sums[r][c];
                            if symmetric {
                                out[across[c] * columns + down[r]] = sums[r][c];
                            }
                        }
                    }
                }
            }
        },
    );
}

/// The place of each value in the `order`.
#[inline(always)]
fn find_places<N: Number>(values: &[N], order: Order, places: &mut [N]) {
    let (p, zero) = (values.len(), values[0].constant(0.0));
    for i in 0..p {
        let mut place = zero + i as f64;
        for j in 0..i {
            let later = values[j].if_above(values[i], zero + 1.0, zero);
            (places[j], place) = (places[j] + later, place - later);
        }
        places[i] = place;
    }
    if order == Order::Descending {
        for place in places {
            *place = zero + (p - 1) as f64 - *place;
        }
    }
}

/// Sets each matrix's `to[places[i]]` to its `from[i]`, for rows of `width` numbers.
#[inline(always)]
fn place_rows<N: Number>(from: &[N], places: &[N], width: usize, to: &mut [N]) {
    // Among few rows, adding up all of them with weights of 0 and 1 beats moving each lane's alone.
    if places.len() <= 8 {
        let (zero, mut weights) = (places[0].constant(0.0), [places[0]; 8]);
        for (place, target) in to.chunks_exact_mut(width).take(places.len()).enumerate() {
            for (weight, &own) in weights.iter_mut().zip(places) {
                *weight = (own - place as f64).magnitude().if_above(zero, zero, zero + 1.0);
            }
            for (j, entry) in target.iter_mut().enumerate() {
                let mut sum = zero;
                for i in 0..places.len() {
                    sum = sum.plus_product(weights[i], from[i * width + j]);
                }
                *entry = sum;
            }
        }
        return;
    }
    for (i, place) in places.iter().enumerate() {
        for (lane, &place) in place.values().iter().enumerate() {
            let target = &mut to[place as u32 as usize * width..][..width];
            for (entry, value) in target.iter_mut().zip(&from[i * width..]) {
                entry.values_mut()[lane] = value.values()[lane];
            }
        }
    }
}

/// Reduces the lower triangle to tridiagonal form from the last row up, leaving each row's
/// reflection in that row, and the new axes in `basis` unless it is empty.
///
/// `ROWS` rows, or `AXES` axes, share a pass, so that their sums do not wait on one another.
#[inline(always)]
fn reduce<N: Vector, const ROWS: usize, const AXES: usize>(
    entries: &mut [N],
    [diagonal, off, image]: [&mut [N]; 3],
    basis: &mut [N],
) {
    let p = diagonal.len();
    for k in (2..p).rev() {
        let (above, row) = entries.split_at_mut(k * p);
        let (normal, image) = (&mut row[..k], &mut image[..k]);
        let tail = &normal[..k - 1];
        let (length, head, factor) = reflection(normal[k - 1], N::dot(tail, tail));
        scale(normal, factor);
        (off[k - 1], normal[k - 1]) = (length, head);

        for i in 0..k % ROWS {
            add_image::<N, 1>((above, p), i, normal, image);
        }
        for first in (k % ROWS..k).step_by(ROWS) {
            add_image::<N, ROWS>((above, p), first, normal, image);
        }
        let excess = N::dot(image, normal) * 0.5;
        for i in 0..k {
            image[i] = (-image[i]).plus_product(excess, normal[i]);
            let (row, a, b) = (&mut above[i * p..][..=i], normal[i], image[i]);
            for ((entry, &normal), &image) in row.iter_mut().zip(&*normal).zip(&*image) {
                *entry = entry.plus_product(b, normal).plus_product(a, image);
            }
        }
    }
    if p > 1 {
        off[0] = entries[p];
    }
    for i in 0..p {
        diagonal[i] = entries[i * p + i];
    }
    if !basis.is_empty() {
        accumulate::<N, AXES>(p, entries, basis);
    }
}

/// Takes `R` more rows of a lower triangle, and their mirror images, into its `image` of `normal`.
#[inline(always)]
fn add_image<N: Number, const R: usize>(
    (entries, p): (&[N], usize),
    first: usize,
    normal: &[N],
    image: &mut [N],
) {
    let (normal, image) = (&normal[..first + R], &mut image[..first + R]);
    let (mut rows, mut sums, mut own) = ([normal; R], [normal[0]; R], [normal[0]; R]);
    for r in 0..R {
        (rows[r], own[r]) = (&entries[(first + r) * p..][..first + R], normal[first + r]);
        sums[r] = rows[r][first + r] * own[r];
    }
    for j in 0..first {
        let mut total = image[j];
        for r in 0..R {
            sums[r] = sums[r].plus_product(rows[r][j], normal[j]);
            total = total.plus_product(rows[r][j], own[r]);
        }
        image[j] = total;
    }
    for r in 0..R {
        for c in 0..r {
            sums[r] = sums[r].plus_product(rows[r][first + c], own[c]);
            sums[c] = sums[c].plus_product(rows[r][first + c], own[r]);
        }
    }
    image[first..].copy_from_slice(&sums);
}

/// Multiplies the reflections together, so that row `i` of `basis` is the tridiagonal's axis `i`.
#[inline(always)]
fn accumulate<N: Number, const ROWS: usize>(p: usize, reflections: &[N], basis: &mut [N]) {
    let zero = basis[0].constant(0.0);
    basis.fill(zero);
    for i in 0..p {
        basis[i * p + i] = zero + 1.0;
    }
    let whole = p - p % ROWS;
    for first in (0..whole).step_by(ROWS) {
        reflect_axes::<N, ROWS>((reflections, p), first, &mut basis[first * p..]);
    }
    for i in whole..p {
        reflect_axes::<N, 1>((reflections, p), i, &mut basis[i * p..]);
    }
}

/// Reflects the `R` axes from number `first` on. Each pass also finds the next one's weights.
#[inline(always)]
fn reflect_axes<N: Number, const R: usize>(
    (reflections, p): (&[N], usize),
    first: usize,
    rows: &mut [N],
) {
    let (start, mut weights) = (2.max(first + 1), [rows[0].constant(0.0); R]);
    for r in 0..R {
        if first + r < start && start < p {
            weights[r] = -reflections[start * p + first + r];
        }
    }
    for k in start..p {
        let normal = &reflections[k * p..][..k];
        let next = &reflections[(k + 1).min(p - 1) * p..][..=k];
        let mut sums = weights;
        for r in 0..R {
            sums[r] = rows[r * p + k] * next[k];
        }
        for j in 0..k {
            for r in 0..R {
                let entry = rows[r * p + j].plus_product(weights[r], normal[j]);
                (rows[r * p + j], sums[r]) = (entry, sums[r].plus_product(entry, next[j]));
            }
        }
        for r in 0..R {
            weights[r] = -sums[r];
        }
    }
}
