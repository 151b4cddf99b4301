//! Power against any alternative, by drawing factors of E and H, one pair in each lane.
//!
//! E has a Bartlett factor. H has one row of normals for each noncentrality, whose root is added to
//! that row's own entry, and a Bartlett factor for its other degrees of freedom. So a draw costs
//! the same whatever the number of subjects.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Design, Power, Statistic};
use crate::random::{ChiSquare, ChiSquareSampler, Stream};
use crate::simd::math::ln;
use crate::simd::*;
use crate::{Context, Result, Seed};

/// The vectors of draws that share a stream, for two roots. More roots have fewer.
const BLOCK: usize = 1024;
const FEWEST_DRAWS: u64 = 1 << 13;

pub fn power(
    context: Context,
    design: &Design,
    noncentrality: &[f64],
    critical: f64,
    precision: f64,
    seed: Seed,
) -> Result<Power> {
    let shifts: Vec<_> = noncentrality.iter().map(|value| value.sqrt()).collect();
    let vectors = (2 * BLOCK / design.roots.pow(2)).max(1);
    let trial = Trial { design, shifts, critical, vectors };
    let (rejections, per_block) = (AtomicU64::new(0), (vectors * LANES) as u64);
    let (mut done, mut blocks) = (0, FEWEST_DRAWS.div_ceil(per_block));
    loop {
        context.for_each(done..blocks, |block| {
            let count = with_simd!(simd => trial.rejections(Stream::new(simd, seed, block)));
            rejections.fetch_add(count, Ordering::Relaxed);
            Ok(())
        })?;
        let (count, draws) =
            (rejections.load(Ordering::Relaxed) as f64, (blocks * per_block) as f64);
        // A count of none or all still leaves some doubt.
        let share = (count + 1.0) / (draws + 2.0);
        let needed = share * (1.0 - share) / (precision * precision);
        if needed <= draws {
            return Ok(Power {
                value: count / draws,
                standard_error: precision * (needed / draws).sqrt(),
            });
        }
        (done, blocks) = (blocks, (needed.min(8.0 * draws) as u64 / per_block + 1).max(blocks + 1));
    }
}

struct Trial<'a> {
    design: &'a Design,
    shifts: Vec<f64>,
    critical: f64,
    /// The vectors of draws in a block.
    vectors: usize,
}

impl Trial<'_> {
    #[simd]
    fn rejections<S: Simd>(&self, mut stream: Stream<S>) -> u64 {
        let (simd, s, rank) = (stream.token(), self.design.roots, self.shifts.len());
        let (zero, central) = (splat(simd, 0.0), self.design.df_hyp - rank as f64);
        // The rows of E's upper factor and of H's, each with its degrees of freedom.
        let triangular = s + s.min(central as usize);
        let mut laws = Vec::with_capacity(triangular);
        for row in 0..triangular {
            let df = if row < s { self.design.df_error } else { central } - (row % s) as f64;
            laws.push(ChiSquare::new(splat(simd, df)));
        }
        let off_diagonal: usize = (0..triangular).map(|row| s - 1 - row % s).sum();
        let mut diagonals = vec![zero; self.vectors * triangular];
        ChiSquareSampler::new(simd).fill_roots(&mut stream, &laws, &mut diagonals);

        let mut normals = vec![zero; off_diagonal + rank * s];
        let (mut rows, mut room) = (vec![zero; (triangular + rank) * s], vec![zero; s * (s + 1)]);
        let mut count = 0;
        for diagonal in diagonals.chunks(triangular) {
            stream.fill_normal(&mut normals);
            let mut unused = &normals[..];
            for (index, row) in rows.chunks_mut(s).enumerate() {
                let first = if index < triangular { index % s + 1 } else { 0 };
                row[first..].copy_from_slice(&unused[..s - first]);
                unused = &unused[s - first..];
                match index.checked_sub(triangular) {
                    None => row[first - 1] = diagonal[index],
                    Some(own) => row[own] += self.shifts[own],
                }
            }
            count +=
                u64::from(self.rejects(&rows, triangular, &mut room).to_bitmask().count_ones());
        }
        count
    }

    /// The first `triangular` of the `rows` start at their number modulo the roots.
    #[inline(always)]
    fn rejects<S: Simd>(
        &self,
        rows: &[Lanes<S>],
        triangular: usize,
        room: &mut [Lanes<S>],
    ) -> Mask<S> {
        let (s, statistic) = (self.design.roots, self.design.statistic);
        let zero = splat(rows[0].simd, 0.0);
        let ((factor, whitened), mut value) = (room.split_at_mut(s * s), zero);
        let start = |index: usize| if index < triangular { index % s } else { 0 };
        if statistic == Statistic::HotellingLawley {
            factor.copy_from_slice(&rows[..s * s]);
        } else {
            // Roy's root is below x just when E - H / x is positive definite.
            let weight = if statistic == Statistic::Roy { -self.critical.recip() } else { 1.0 };
            factor.fill(zero);
            for (index, row) in rows.chunks(s).enumerate() {
                for i in start(index)..s {
                    let scaled = if index < s { row[i] } else { row[i] * weight };
                    add_multiple(&mut factor[i * s..][i..s], scaled, &row[i..]);
                }
            }
            let definite = cholesky(factor, s);
            if statistic == Statistic::Roy {
                return !definite;
            }
        }
        if statistic == Statistic::Wilks {
            for i in 0..s {
                value += ln(factor[i * s + i] / rows[i * s + i]) * 2.0;
            }
            return value.simd_gt(self.critical);
        }
        // Either trace is the squared length of H's rows, whitened by E or by E + H.
        for i in 0..s {
            factor[i * s + i] = factor[i * s + i].recip();
        }
        for (index, row) in rows.chunks(s).enumerate().skip(s) {
            whitened.copy_from_slice(row);
            for i in start(index)..s {
                let entry = whitened[i] * factor[i * s + i];
                value = entry.mul_add(entry, value);
                add_multiple(&mut whitened[i + 1..], -entry, &factor[i * s..][i + 1..s]);
            }
        }
        value.simd_gt(self.critical)
    }
}

#[inline(always)]
fn add_multiple<S: Simd>(sums: &mut [Lanes<S>], factor: Lanes<S>, row: &[Lanes<S>]) {
    for (sum, entry) in sums.iter_mut().zip(row) {
        *sum = entry.mul_add(factor, *sum);
    }
}

/// Turns an upper triangle into its upper factor, and tells in which lanes there is one.
#[inline(always)]
fn cholesky<S: Simd>(matrix: &mut [Lanes<S>], order: usize) -> Mask<S> {
    let mut definite = matrix[0].simd_gt(0.0);
    for i in 0..order {
        let (row, later) = matrix[i * order..].split_at_mut(order);
        definite &= row[i].simd_gt(0.0);
        let inverse = row[i].sqrt().recip();
        for entry in &mut row[i..] {
            *entry *= inverse;
        }
        for (j, other) in (i + 1..).zip(later.chunks_mut(order)) {
            add_multiple(&mut other[j..], -row[j], &row[j..]);
        }
    }
    definite
}
