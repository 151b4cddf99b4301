//! Affine maps of points by laws that are already factorised. Stacks come broadcast together.

use crate::blas::dot;
use crate::blas::triangles::{Gathered, LARGEST_GATHERED, RUN, Triangles, alone, shared};
use crate::error::require;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, map};
use crate::{Context, Result};

/// The form of [`whiten`]'s input and result.
#[derive(Debug, Clone, Copy)]
pub struct Whitening {
    /// Whether the factor holds L⁻¹ in place of L.
    pub inverted: bool,
    /// Whether to give only the squared length.
    pub squared: bool,
}

/// L⁻¹ (x - center) for each of the `points`. Returns whether every result is finite.
pub fn whiten(
    context: Context,
    [center, factor, points]: [&Stack; 3],
    Whitening { inverted, squared }: Whitening,
    out: &mut [f64],
) -> Result<bool> {
    let (p, count) = (factor.rows, points.len());
    require!(p > 0 && center.rows == p && points.rows == p, "x must have {p} variables");
    let outputs = Outputs { arrays: [out], sizes: [if squared { 1 } else { p }] };
    if count <= 2 && p > LARGEST_GATHERED {
        return one_by_one(
            context,
            [center, factor, points],
            Whitening { inverted, squared },
            outputs,
        );
    }
    let groups = Groups::new(count, RUN, 1 + p * (p + 40) / 100);

    with_simd!(simd => groups.map(
        context,
        outputs,
        || Ok(Whitener {
            centers: Gathered::new(simd, center, 0)?,
            triangles: Triangles::new(simd, factor, 0)?,
            run: Buffer::zeros(simd, p * if count <= LANES { 1 } else { RUN / LANES })?,
            inverted,
            staging: Vec::new(),
        }),
        |whitener, _, first, [out]| whitener.run(simd, points, first, squared, out),
    ))
}

/// [`whiten`] for so few points that most lanes would be wasted.
fn one_by_one(
    context: Context,
    inputs: [&Stack; 3],
    Whitening { inverted, squared }: Whitening,
    outputs: Outputs<1>,
) -> Result<bool> {
    let p = inputs[0].rows;
    let items = Items { inputs, cost: p * p / 16, scratch: p };
    map(context, items, outputs, |_, gap, [center, factor, x], [out]| {
        let sum = with_simd!(simd => {
            gap.iter_mut().zip(x.iter().zip(center)).for_each(|(gap, (x, own))| *gap = x - own);
            match inverted {
                true => alone::<_, false>(simd, factor, gap),
                false => alone::<_, true>(simd, factor, gap),
            }
            dot(simd, gap, gap)
        });
        out.copy_from_slice(if squared { std::slice::from_ref(&sum) } else { gap });
        Ok(sum.is_finite())
    })
}

struct Whitener<'a, S: Simd> {
    centers: Gathered<'a, S>,
    triangles: Triangles<'a, S>,
    run: Buffer<S>,
    inverted: bool,
    staging: Vec<f64>,
}

impl<S: Simd> Whitener<'_, S> {
    #[simd]
    fn run(
        &mut self,
        simd: S,
        points: &Stack,
        first: usize,
        squared: bool,
        out: &mut [f64],
    ) -> Result<bool> {
        let (p, wanted) = (points.rows, RUN.min(points.len() - first));
        for (start, group) in (first..first + wanted).step_by(LANES).zip(self.run.chunks_mut(p)) {
            points.read_lanes(simd, start, group, &mut self.staging);
            for (entry, &center) in group.iter_mut().zip(self.centers.at(simd, start)) {
                *entry -= center;
            }
        }
        self.triangles.apply(simd, !self.inverted, (first, wanted), &mut self.run)?;
        if squared {
            return Ok(store_squares(simd, &self.run, p, out) == 0);
        }
        for (out, group) in out.chunks_mut(LANES * p).zip(self.run.chunks(p)) {
            scatter_all(simd, group, out);
        }
        Ok(store_squares(simd, &self.run, p, &mut [0.0; RUN][..wanted]) == 0)
    }
}

/// The squared distances of all the `points` from the first law, then from the second, and so on.
/// Returns whether they are finite. Only `center` and `factor` come broadcast together.
///
/// A run of points is read once for all the laws, as suits the components of a mixture.
pub fn distances_from_each(
    context: Context,
    [center, factor, points]: [&Stack; 3],
    inverted: bool,
    out: &mut [f64],
) -> Result<bool> {
    let (p, laws, count) = (factor.rows, factor.len(), points.len());
    require!(p > 0 && center.rows == p && points.rows == p, "x must have {p} variables");
    if out.is_empty() {
        return Ok(true);
    }
    let (mut center_room, mut factor_room) = (Vec::new(), Vec::new());
    let centers = center.packed(0..laws, &mut center_room);
    let factors = factor.packed(0..laws, &mut factor_room);
    let per_task = (10_000_000 / (laws * p * (p + 40))).clamp(1, 1 << 14).next_multiple_of(RUN);
    let mut rows: Vec<_> = out.chunks_mut(count).map(|row| row.chunks_mut(per_task)).collect();
    let tasks = (0..count)
        .step_by(per_task)
        .map(|start| (start, rows.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    with_simd!(simd => {
        let init = || Ok((Buffer::zeros(simd, 2 * p * RUN / LANES)?, Vec::new(), 0));
        let states = context.fold(tasks, init, |(room, staging, flags), (start, mut outs)| {
            simd.vectorize(#[inline(always)] || {
                let (read, run) = room.split_at_mut(p * RUN / LANES);
                for done in (0..outs[0].len()).step_by(RUN) {
                    for (group, entries) in read.chunks_mut(p).enumerate() {
                        let first = (start + done + group * LANES).min(count - 1);
                        points.read_lanes(simd, first, entries, staging);
                    }
                    for (law, out) in outs.iter_mut().enumerate() {
                        let (center, factor) = (&centers[law * p..][..p], &factors[law * p * p..]);
                        for (gaps, entries) in run.chunks_mut(p).zip(read.chunks(p)) {
                            for j in 0..p {
                                gaps[j] = entries[j] - center[j];
                            }
                        }
                        match inverted {
                            true => shared::<_, false>(simd, factor, p, run),
                            false => shared::<_, true>(simd, factor, p, run),
                        }
                        *flags |= store_squares(simd, run, p, &mut out[done..]);
                    }
                }
                Ok(())
            })
        })?;
        Ok(states.iter().all(|(_, _, flags)| *flags == 0))
    })
}

/// Writes the squared lengths of a run's vectors, as many as fit, and flags those not finite.
#[inline(always)]
fn store_squares<S: Simd>(simd: S, run: &[Lanes<S>], p: usize, out: &mut [f64]) -> Flags {
    let mut flags = 0;
    for (out, group) in out.chunks_mut(LANES).zip(run.chunks(p)) {
        let mut sum = splat(simd, 0.0);
        for &entry in group {
            sum = entry.mul_add(entry, sum);
        }
        flags |= sum.not_finite();
        match out.len() {
            LANES => sum.store_slice(out),
            length => out.copy_from_slice(&sum.as_slice()[..length]),
        }
    }
    flags
}

/// The logarithm of the determinant of L Lᵀ, for triangular matrices L.
pub fn log_diagonal(context: Context, factors: &Stack, out: &mut [f64]) -> Result<()> {
    let p = factors.rows;
    map(
        context,
        Items { inputs: [factors], cost: 8 * p, scratch: 0 },
        Outputs { arrays: [out], sizes: [1] },
        #[inline(always)]
        |_, _, [factor], [out]| {
            // Each entry is within 1e±162, so a product within 1e±100 can take another without
            // overflow.
            let (mut sum, mut product) = (0.0, 1f64);
            for entry in factor.iter().step_by(p + 1) {
                if !(1e-100..1e100).contains(&product) {
                    sum += std::mem::replace(&mut product, 1.0).ln();
                }
                product *= entry.abs();
            }
            out[0] = 2.0 * (sum + product.ln());
            Ok(())
        },
    )
}
