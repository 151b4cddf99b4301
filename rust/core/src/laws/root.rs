//! Rank and conditioning for a law that is known by a root R of its matrix R Rᵀ.
//!
//! Reflecting R's rows resolves variances down to the square of the rounding error, which the
//! matrix itself has lost (Bierman, 1977). Stacks come broadcast together.

use crate::blas::{Matrix, add_multiple, dot};
use crate::error::require;
use crate::factor::rotate_to_echelon;
use crate::simd::{Simd, with_simd};
use crate::stack::{Items, Outputs, Stack, Tolerance, map};
use crate::{Context, Result};

/// Rotates roots so that their `leading` rows fill only the first columns. `noise` is the error in
/// each row.
///
/// The results are the new roots, the errors in the rest of each row, and the rank of the leading
/// rows. A rest that is within its error is set to zero.
pub fn eliminate_root(
    context: Context,
    inputs: [&Stack; 2],
    leading: usize,
    outs: [&mut [f64]; 3],
) -> Result<()> {
    let (p, r) = (inputs[0].rows, inputs[0].columns);
    require!(inputs[1].rows == p && leading <= p, "the noise does not fit the root");
    map(
        context,
        Items { inputs, cost: 50 + p * r * leading.min(r) / 2, scratch: 2 * p + r },
        Outputs { arrays: outs, sizes: [p * r, p, 1] },
        #[inline(always)]
        |context, room, [root, noise], [rows, errors, rank]| {
            let (scales, room) = room.split_at_mut(p);
            rows.copy_from_slice(root);
            errors.copy_from_slice(noise);
            rank[0] = with_simd!(simd => reduce(simd, context, [rows, errors, scales], leading, room))?
                as f64;
            for i in 0..p {
                rows[i * r..][..r].iter_mut().for_each(|entry| *entry *= scales[i]);
                errors[i] *= scales[i];
            }
            Ok(())
        },
    )
}

/// What [`factor_and_rank`](crate::dense::factor_and_rank) gives for R Rᵀ, from roots R and the
/// error in each of their rows.
pub fn factor_of_root(context: Context, inputs: [&Stack; 2], outs: [&mut [f64]; 2]) -> Result<()> {
    let (p, r) = (inputs[0].rows, inputs[0].columns);
    require!(inputs[1].rows == p, "the noise does not fit the root");
    map(
        context,
        Items { inputs, cost: 200 + p * r * p.min(r), scratch: p * r + 3 * p + r },
        Outputs { arrays: outs, sizes: [p * p, 1] },
        #[inline(always)]
        |context, room, [root, noise], [factor, ranks]| {
            let (rows, room) = room.split_at_mut(p * r);
            let (errors, room) = room.split_at_mut(p);
            let (scales, room) = room.split_at_mut(p);
            rows.copy_from_slice(root);
            errors.copy_from_slice(noise);
            let rank = with_simd!(simd => reduce(simd, context, [rows, errors, scales], p, room))?;
            let mut columns = Matrix::zeros(p, rank)?;
            for j in 0..rank {
                let column = columns.column_mut(j).iter_mut().zip(rows.chunks_exact(r));
                column.for_each(|(entry, row)| *entry = row[j]);
            }
            rotate_to_echelon(context, &mut columns, p, rank)?;
            factor.fill(0.0);
            for i in 0..p {
                for j in 0..rank.min(i + 1) {
                    factor[i * p + j] = columns.column(j)[i] * scales[i];
                }
            }
            ranks[0] = rank as f64;
            Ok(())
        },
    )
}

/// Divides `rows` and `errors` by the rows' lengths, which go to `scales`. Then it takes one
/// Householder step for each leading row that stands out from its error, and returns their number.
#[inline(always)]
fn reduce<S: Simd>(
    simd: S,
    context: Context,
    [rows, errors, scales]: [&mut [f64]; 3],
    leading: usize,
    room: &mut [f64],
) -> Result<usize> {
    let p = scales.len();
    let (r, (lengths, normal)) = (rows.len() / p.max(1), room.split_at_mut(p));
    for i in 0..p {
        let row = &mut rows[i * r..][..r];
        scales[i] = dot(simd, row, row).sqrt();
        let reciprocal = if scales[i] > 0.0 { scales[i].recip() } else { 0.0 };
        row.iter_mut().for_each(|entry| *entry *= reciprocal);
        lengths[i] = f64::from(scales[i] > 0.0);
        errors[i] = (errors[i] * reciprocal).max(Tolerance::of_root(p));
    }
    let mut rank = 0;
    loop {
        let clearness = |i: usize| lengths[i] / errors[i];
        // The first of equals, so that well separated variables keep their order.
        let best = (0..leading).rev().max_by(|&a, &b| clearness(a).total_cmp(&clearness(b)));
        let Some(pivot) = best.filter(|&i| clearness(i) > 1.0) else { break };
        let normal = &mut normal[rank..r];
        normal.copy_from_slice(&rows[pivot * r..][rank..r]);
        let (signed, tilt) = (lengths[pivot].copysign(normal[0]), clearness(pivot).recip());
        normal[0] += signed;
        let weight = (signed * normal[0]).recip();
        for i in 0..p {
            if lengths[i] > 0.0 {
                let row = &mut rows[i * r..][rank..r];
                add_multiple(simd, row, -weight * dot(simd, row, normal), normal);
                errors[i] = errors[i].max(row[0].abs() * tilt);
                lengths[i] = dot(simd, &row[1..], &row[1..]).sqrt();
            }
        }
        rank += 1;
        rows[pivot * r..][rank..r].fill(0.0);
        lengths[pivot] = 0.0;
        if rank % 16 == 0 {
            context.check()?;
        }
    }
    for i in (0..p).filter(|&i| i < leading || lengths[i] <= errors[i]) {
        rows[i * r..][rank..r].fill(0.0);
    }
    Ok(rank)
}
