//! Eigendecompositions across lanes.

use super::decomposition::{Decomposition, Factor, Solver, dot, reflection};
use super::ql;
use crate::dense::Number;
use crate::dense::number::Vector;
use crate::{Context, Result};

impl<N: Vector> Solver for N {
    #[inline(always)]
    fn diagonalize(work: &mut Decomposition<Self>, _: Context) -> Result<()> {
        let (off, image) = work.scratch.split_at_mut(work.p);
        tridiagonalize(&mut work.entries, &mut work.values, off, image);
        if work.vectors.is_empty() {
            return ql::diagonalize(&mut work.values, off, &mut []);
        }
        accumulate(work.p, &work.entries, &mut work.vectors);
        std::mem::swap(&mut work.entries, &mut work.vectors);
        ql::diagonalize(&mut work.values, off, &mut work.entries)
    }

    fn multiply(
        _: Context,
        [rows, columns, depth]: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        const RUN: usize = 4;
        let Some(&sample) = out.first() else { return Ok(()) };
        let (row_step, left_step) = if left.1 { (1, rows) } else { (depth, 1) };
        let (right_step, column_step) = if right.1 { (1, depth) } else { (columns, 1) };
        sample.compiled(
            #[inline(always)]
            || {
                for i in 0..rows {
                    for first in (0..columns).step_by(RUN) {
                        let mut sums = [sample.constant(0.0); RUN];
                        let run = [0, 1, 2, 3].map(|offset| (columns - 1).min(first + offset));
                        for k in 0..depth {
                            let a = left.0[i * row_step + k * left_step];
                            for c in 0..RUN {
                                sums[c] = sums[c].plus_product(
                                    a,
                                    right.0[k * right_step + run[c] * column_step],
                                );
                            }
                        }
                        for c in 0..RUN {
                            out[i * columns + run[c]] = sums[c];
                        }
                    }
                }
            },
        );
        Ok(())
    }

    #[inline(always)]
    fn place_rows(from: &[Self], places: &[Self], width: usize, to: &mut [Self]) {
        // Among few rows, masked moves of all of them beat moving each lane's numbers alone.
        if places.len() <= 8 {
            for place in 0..places.len() {
                let (target, near) = (&mut to[place * width..][..width], places[0].constant(0.5));
                for (i, &own) in places.iter().enumerate() {
                    let distance = (own - place as f64).magnitude();
                    for (entry, &value) in target.iter_mut().zip(&from[i * width..]) {
                        *entry = distance.if_above(near, *entry, value);
                    }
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
}

/// Reduces the lower triangle from the last row up, leaving each row's reflection in that row.
#[inline(always)]
fn tridiagonalize<N: Number>(
    entries: &mut [N],
    diagonal: &mut [N],
    off: &mut [N],
    image: &mut [N],
) {
    let (p, zero) = (diagonal.len(), diagonal[0].constant(0.0));
    for k in (2..p).rev() {
        let (above, row) = entries.split_at_mut(k * p);
        let (normal, image) = (&mut row[..k], &mut image[..k]);
        let tail = &normal[..k - 1];
        let (length, head, factor) = reflection(normal[k - 1], dot(zero, tail, tail));
        for entry in normal.iter_mut() {
            *entry = *entry * factor;
        }
        (off[k - 1], normal[k - 1]) = (length, head);

        for i in 0..k {
            let (row, coordinate) = (&above[i * p..][..=i], normal[i]);
            let mut sum = row[i] * coordinate;
            for j in 0..i {
                sum = sum.plus_product(row[j], normal[j]);
                image[j] = image[j].plus_product(row[j], coordinate);
            }
            image[i] = sum;
        }
        let excess = dot(zero, image, normal) * 0.5;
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
}

/// Multiplies the reflections together, so that row `i` of `basis` is the tridiagonal's axis `i`.
#[inline(always)]
fn accumulate<N: Number>(p: usize, reflections: &[N], basis: &mut [N]) {
    let zero = basis[0].constant(0.0);
    basis.fill(zero);
    for i in 0..p {
        basis[i * p + i] = zero + 1.0;
    }
    for k in 2..p {
        let normal = &reflections[k * p..][..k];
        for i in 0..k {
            let row = &mut basis[i * p..][..k];
            let weight = -dot(zero, row, normal);
            for (entry, &coordinate) in row.iter_mut().zip(normal) {
                *entry = entry.plus_product(weight, coordinate);
            }
        }
    }
}
