//! The Cholesky factor of a precision that is stored by slots, one clique at a time.

use super::fronts::{Separators, load, store};
use crate::blas::tiles::triangle;
use crate::blas::{self, Matrix, add_multiple};
use crate::graph::check_every;
use crate::simd::*;
use crate::{Context, Result};

/// Lets work on a clique's row `i` be interrupted.
#[inline(always)]
pub(super) fn check_row(context: Context, position: usize, i: usize) -> Result<()> {
    if i > 256 { context.check() } else { check_every(context, position) }
}

/// Subtracts x yᵀ from a packed triangle.
#[inline(always)]
pub(super) fn subtract_outer<S: Simd>(simd: S, front: &mut [f64], x: &[f64], y: &[f64]) {
    for (i, &weight) in x.iter().enumerate() {
        add_multiple(simd, &mut front[triangle(i)..][..=i], -weight, y);
    }
}

/// Replaces Θ, stored by slots, by the U with Uᵀ U = Θ. False if it is not positive definite.
#[simd]
pub(super) fn cholesky<S: Simd>(
    simd: S,
    context: Context,
    separators: &Separators,
    values: &mut [f64],
) -> Result<bool> {
    let (layout, mut scratch) = (separators.layout, Vec::new());
    let mut front = filled(triangle(layout.largest_clique()), 0.0)?;
    for number in (0..layout.clique_count()).rev() {
        let (clique, separator) = (layout.clique(number), separators.slots(number, &mut scratch));
        let (first, size) = (clique.separator().len(), clique.members.len());
        load(values, separator, &values[clique.slots.clone()], &mut front);
        if size >= 64 && size - first >= 12 {
            if !eliminate_large(context, &mut front, first, size)? {
                return Ok(false);
            }
        } else {
            for (i, position) in (first..size).zip(clique.own).rev() {
                check_row(context, position, i)?;
                let (above, row) = front[..triangle(i + 1)].split_at_mut(triangle(i));
                if !(row[i] > 0.0 && row[i].is_finite()) {
                    return Ok(false);
                }
                let scale = row[i].sqrt().recip();
                row.iter_mut().for_each(|entry| *entry *= scale);
                subtract_outer(simd, above, &row[..i], row);
            }
        }
        store(&front, separator, clique.slots, values);
    }
    Ok(true)
}

/// Eliminates rows `first..size` of a front, the last first.
fn eliminate_large(context: Context, front: &mut [f64], first: usize, size: usize) -> Result<bool> {
    let mut reversed = Matrix::zeros(size, size)?;
    for i in 0..size {
        let column = reversed.column_mut(size - 1 - i).iter_mut().rev();
        column.zip(&front[triangle(i)..][..=i]).for_each(|(to, from)| *to = *from);
    }
    let definite = blas::eliminate(context, reversed.view_mut(), size - first)?;
    for i in 0..size {
        let column = reversed.column(size - 1 - i).iter().rev();
        column.zip(&mut front[triangle(i)..][..=i]).for_each(|(from, to)| *to = *from);
    }
    Ok(definite)
}
