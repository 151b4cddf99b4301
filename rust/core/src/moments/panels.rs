//! Many variables: a block of rows is cut into panels of eight variables, one in each lane.
//!
//! The products cover little more than the triangle, which a general routine does not manage
//! until there are many hundreds of variables.

use std::ops::Range;

use super::{Part, Source, pool_means, pooling_weights};
use crate::simd::shapes::SUMS;
use crate::simd::*;
use crate::{Context, Result};

/// The vectors of a panel: the rows of a block, and the extra row. An odd number keeps the panels
/// from crowding into a few cache sets.
const DEPTH: usize = 161;
/// The rows of the scatter that one task adds to.
const STRIP: usize = 8 * LANES;

type Panel<S> = [Lanes<S>; DEPTH];

/// Sets `part` to the moments of these rows.
#[simd]
pub(super) fn sum<S: Simd>(
    simd: S,
    context: Context,
    source: Source,
    rows: Range<usize>,
    part: &mut Part,
) -> Result<()> {
    let (p, zero) = (source.data.columns, splat(simd, 0.0));
    let mut panels = filled(p.div_ceil(LANES), [zero; DEPTH])?;
    let (mut origins, mut means) = (filled(panels.len(), zero)?, filled(panels.len(), zero)?);
    let mut staging = filled(LANES * DEPTH.max(panels.len()), 0.0)?;
    flatten_mut(&mut origins)[..p].copy_from_slice(source.origin);
    for first in rows.clone().step_by(DEPTH - 1) {
        context.check()?;
        let depth = (DEPTH - 1).min(rows.end - first);
        load(simd, source, first..first + depth, &mut panels, &mut staging);
        let weights = pooling_weights(part.count, depth);
        for ((panel, &origin), running) in panels.iter_mut().zip(&origins).zip(&mut means) {
            let mut sum = zero;
            for &row in &panel[..depth] {
                sum += row - origin;
            }
            let mean = sum / depth as f64;
            for row in &mut panel[..depth] {
                *row = (*row - origin) - mean;
            }
            panel[depth] = pool_means(running, mean, weights);
        }
        let next = match source.data.columns_from(source.item, first + depth) {
            ([], _) => (source.data.memory_from(source.item, first + depth), [DEPTH * 64, 64, 512]),
            (memory, step) => (memory, [LANES * step, step, 64]),
        };
        let block = Block { panels: &panels, p, depth: depth + 1, next };
        context.for_each(part.scatter.chunks_mut(STRIP * p).enumerate(), |(index, strip)| {
            if part.count == 0 {
                strip.fill(0.0);
            }
            block.add_strip(simd, index * STRIP, strip);
            Ok(())
        })?;
        part.count += depth;
    }
    part.mean.copy_from_slice(&flatten(&means)[..p]);
    Ok(())
}

/// The lanes past the last variable hold anything, and their products are dropped.
#[simd]
fn load<S: Simd>(
    simd: S,
    Source { data, item, .. }: Source,
    rows: Range<usize>,
    panels: &mut [Panel<S>],
    staging: &mut [f64],
) {
    let (p, depth) = (data.columns, rows.len());
    if data.is_column_major() {
        let columns = data.clone().transposed();
        let (memory, step) = data.columns_from(item, rows.start);
        for (index, panel) in panels.iter_mut().enumerate() {
            if !memory.is_empty() {
                let column = |lane: usize| &memory[(p - 1).min(index * LANES + lane) * step..];
                transpose_runs(simd, std::array::from_fn(column), &mut panel[..depth]);
                continue;
            }
            for (j, out) in (index * LANES..p).zip(staging.chunks_exact_mut(DEPTH).take(LANES)) {
                columns.read_row(item, j, rows.start, &mut out[..depth]);
            }
            let sources =
                std::array::from_fn(|lane| bytemuck::cast_slice(&staging[lane * DEPTH..]));
            transpose_runs(simd, sources, &mut panel[..depth]);
        }
        return;
    }
    let length = panels.len() * LANES * 8;
    for (index, row) in rows.enumerate() {
        let bytes = match data.memory_from(item, row).get(..length) {
            Some(bytes) => bytes,
            None => {
                data.read_row(item, row, 0, &mut staging[..p]);
                bytemuck::cast_slice(staging)
            }
        };
        for (panel, numbers) in panels.iter_mut().zip(bytes.chunks_exact(LANES * 8)) {
            panel[index] = Lanes::load_array(simd, bytemuck::pod_read_unaligned(numbers));
        }
    }
}

/// As [`gather`], whose prefetches would here wait for memory that the products fetch for free.
#[inline(always)]
fn transpose_runs<S: Simd>(simd: S, runs: [&[u8]; LANES], entries: &mut [Lanes<S>]) {
    let (blocks, rest) = entries.as_chunks_mut::<LANES>();
    let done = blocks.len() * LANES * 8;
    let runs_of_eight = runs.map(|run| run[..done].as_chunks::<{ LANES * 8 }>().0);
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut rows = [splat(simd, 0.0); LANES];
        for lane in 0..LANES {
            let numbers = bytemuck::pod_read_unaligned(&runs_of_eight[lane][index]);
            rows[lane] = Lanes::load_array(simd, numbers);
        }
        *block = transpose(rows);
    }
    gather(simd, runs.map(|run| &run[done..]), rest);
}

struct Block<'a, S: Simd> {
    panels: &'a [Panel<S>],
    p: usize,
    depth: usize,
    /// Where the next block lies, and the steps in bytes to each panel's share of it, to each of
    /// eight lines, and to the next eight.
    next: (&'a [u8], [usize; 3]),
}

impl<S: Simd> Block<'_, S> {
    /// Adds to the rows of the scatter from number `top` on, right of the diagonal.
    #[simd]
    fn add_strip(&self, simd: S, top: usize, strip: &mut [f64]) {
        let (p, count) = (self.p, self.panels.len());
        for (index, out) in strip.chunks_mut(LANES * p).enumerate() {
            let i = top / LANES + index;
            let mut j = i;
            while j < count {
                let most = SUMS.of::<S>() / LANES;
                let width = if most > 0 && count - j != 4 { (count - j).min(most) } else { 1 };
                match width {
                    3 => self.add_tile::<LANES, 3>(simd, (i, 0), j, out),
                    2 => self.add_tile::<LANES, 2>(simd, (i, 0), j, out),
                    _ if most > 0 => self.add_tile::<LANES, 1>(simd, (i, 0), j, out),
                    _ => {
                        self.add_tile::<4, 1>(simd, (i, 0), j, out);
                        self.add_tile::<4, 1>(simd, (i, 4), j, out);
                    }
                }
                j += width;
            }
        }
    }

    /// `R` variables of panel `i`, from `lane` on, against `G` panels from number `j` on.
    #[inline(always)]
    fn add_tile<const R: usize, const G: usize>(
        &self,
        simd: S,
        (i, lane): (usize, usize),
        j: usize,
        out: &mut [f64],
    ) {
        let (p, left, right) = (self.p, &self.panels[i], &self.panels[j..][..G]);
        // Each tile fetches a part of the next block, as long as any is left.
        let turn = i * self.panels.len().div_ceil(3) - i * i.saturating_sub(1) / 6 + (j - i) / 3;
        let (next, [share, near, far]) = self.next;
        let next = next.get(turn * share..).filter(|_| turn <= self.panels.len());
        let (next, near, far) = next.map_or((&[][..], 0, 0), |next| (next, near, far));
        for r in lane..lane + R {
            (0..=G).for_each(|g| prefetch(out, r * p + (j + g) * LANES));
        }
        let mut sums = [[splat(simd, 0.0); G]; R];
        for k in 0..self.depth.min(DEPTH) {
            let weights = &flatten(&left[k..=k])[lane..][..R];
            prefetch(next, k % LANES * near + k / LANES * far);
            for r in 0..R {
                let weight = splat(simd, weights[r]);
                for g in 0..G {
                    sums[r][g] = right[g][k].mul_add(weight, sums[r][g]);
                }
            }
        }
        for (row, sums) in out.chunks_exact_mut(p).skip(lane).zip(&sums) {
            let (whole, rest) = row[j * LANES..p.min((j + G) * LANES)].as_chunks_mut::<LANES>();
            for (entries, &sum) in whole.iter_mut().zip(sums) {
                *entries = (Lanes::load_array(simd, *entries) + sum).to_array();
            }
            let last = &flatten(sums)[whole.len() * LANES..];
            rest.iter_mut().zip(last).for_each(|(entry, sum)| *entry += sum);
        }
    }
}
