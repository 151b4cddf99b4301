//! The moments of windows that slide along a sample.
//!
//! No row is ever subtracted, so one that has left a window leaves no trace. The windows of a run
//! share a core of at least half their rows. Each adds to the core's moments the rows before the
//! core, summed backward, and those after it, summed forward. All are measured from the core's
//! mean, which is so close to each window's own that at most one bit cancels.

use super::{cost_of_summing, exact_sum, is_regular, some_rows};
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// The vectors of partial sums that stay in cache.
const CACHED: usize = 8192;
/// The most rows of core that are summed afresh for each row that enters.
const MOST_REPEATED: usize = 12;

/// As [`moments`](super::moments), for each `window` rows that start at a multiple of `step`.
pub fn rolling_moments(
    context: Context,
    data: &Stack,
    (window, step): (usize, usize),
    outs: [&mut [f64]; 3],
) -> Result<bool> {
    let (n, p) = (data.rows, data.columns);
    require!(p > 0 && step > 0 && (2..=n).contains(&window), "the window does not fit the rows");
    let windows = (n - window) / step + 1;
    let cached = CACHED / ((p + 1) * p.div_ceil(LANES));
    let run =
        cached.max(window / step / MOST_REPEATED).clamp(1, window / step / 2 + 1).min(windows);
    let outputs = Outputs { arrays: outs, sizes: [p, p, p * p] };
    let groups = Groups::new(data.len() * windows, run, cost_of_summing(4 * step, p));
    with_simd!(simd => groups.map(
        context,
        outputs,
        || Run::new(simd, (window, step), run, p),
        |state, context, mut first, outs| {
            let (mut outs, mut regular) = (outs.each_mut().map(|out| &mut **out), true);
            // A group may reach into the next sample of the stack.
            while !outs[0].is_empty() {
                let count = (outs[0].len() / p).min(windows - first % windows);
                let own = [(0, p), (1, p), (2, p * p)]
                    .map(|(k, size)| outs[k].split_off_mut(..count * size).expect("there is room"));
                let start = (first / windows, first % windows * step);
                regular &= state.compute(simd, context, data, start, own)?;
                first += count;
            }
            Ok(regular)
        },
    ))
}

/// One thread's room for a run. Rows are padded to `width` vectors.
struct Run<S: Simd> {
    window: usize,
    step: usize,
    p: usize,
    width: usize,
    /// The core's mean, then its rounding error.
    center: Buffer<S>,
    /// For each window, from the last: the products over its rows to the core's end, then the sums.
    before: Buffer<S>,
    /// The same for the rows after the core.
    after: Buffer<S>,
    /// The deviations of the rows before the core, then of those after it.
    edges: Buffer<S>,
    /// A window's summed deviations, over the root of its size.
    shift: Buffer<S>,
    /// One window's mean, its rounding error and its covariance, each with a vector more.
    spare: [Vec<f64>; 3],
    staging: Vec<f64>,
}

impl<S: Simd> Run<S> {
    fn new(simd: S, (window, step): (usize, usize), run: usize, p: usize) -> Result<Self> {
        let (width, edge) = (p.div_ceil(LANES), (run - 1) * step);
        Ok(Self {
            window,
            step,
            p,
            width,
            center: Buffer::zeros(simd, 2 * width)?,
            before: Buffer::zeros(simd, run.saturating_mul((p + 1) * width))?,
            after: Buffer::zeros(simd, (p + 1) * width)?,
            edges: Buffer::zeros(simd, 2 * edge * width)?,
            shift: Buffer::zeros(simd, width)?,
            spare: [zeros(p + LANES)?, zeros(p + LANES)?, zeros(p * p + LANES)?],
            staging: zeros(edge * p + LANES)?,
        })
    }

    /// Writes the moments of the windows from row `first` on, and tells if they are regular.
    #[simd]
    fn compute(
        &mut self,
        simd: S,
        context: Context,
        data: &Stack,
        (item, first): (usize, usize),
        [means, lows, covs]: [&mut [f64]; 3],
    ) -> Result<bool> {
        let Self { window, step, p, width, .. } = *self;
        let (count, size) = (means.len() / p, (p + 1) * width);
        let edge = (count - 1) * step;
        self.read_core(simd, context, data, item, first + edge..first + window)?;
        self.read_edge(simd, data, (item, first), 0..edge);
        self.read_edge(simd, data, (item, first + window), edge..2 * edge);
        let (leaving, entering) = self.edges[..2 * edge * width].split_at(edge * width);
        let between_checks = (1 << 20) / (size * step) + 1;
        for (k, rows) in leaving.rchunks_exact(step * width).enumerate() {
            let (sums, next) = self.before[k * size..][..2 * size].split_at_mut(size);
            with_shape!(width, step, add_rows(simd, (p, width), rows, Some(sums), next));
            if (k + 1) % between_checks == 0 {
                context.check()?;
            }
        }
        self.after.fill(splat(simd, 0.0));
        let (scale, root) = (((window - 1) as f64).recip(), (window as f64).sqrt().recip());
        let (per_row, mut regular) = ((window as f64).recip(), true);
        let (after, shift, center) = (&mut *self.after, &mut *self.shift, &*self.center);
        for k in 0..count {
            if k > 0 {
                let rows = &entering[(k - 1) * step * width..][..step * width];
                with_shape!(width, step, add_rows(simd, (p, width), rows, None, after));
            }
            let before = &self.before[(count - 1 - k) * size..][..size];
            // Whole vectors run on into the next results, so the last ones go through spare room.
            let fits = (count - k) * p >= width * LANES;
            let mut own = [&mut means[k * p..], &mut lows[k * p..], &mut covs[k * p * p..]];
            let [mean, low, cov] = if fits {
                own.each_mut().map(|out| &mut **out)
            } else {
                self.spare.each_mut().map(|out| &mut out[..])
            };
            for v in 0..width {
                let sum = before[p * width + v] + after[p * width + v];
                shift[v] = sum * root;
                let (rounded, lost) = exact_sum(center[v], sum.mul_add(per_row, center[width + v]));
                rounded.store_slice(&mut mean[v * LANES..][..LANES]);
                lost.store_slice(&mut low[v * LANES..][..LANES]);
            }
            with_shape!(width, 1, write_cov(p, [before, after, shift], scale, cov));
            regular &= is_regular(&cov[..p * p], &mean[..p]);
            if !fits {
                for (out, spare) in own.into_iter().zip(&self.spare) {
                    out[..spare.len() - LANES].copy_from_slice(&spare[..spare.len() - LANES]);
                }
            }
            if (k + 1) % between_checks == 0 {
                context.check()?;
            }
        }
        Ok(regular)
    }

    /// Sets the center, and the sums of the last window.
    #[inline(always)]
    fn read_core(
        &mut self,
        simd: S,
        context: Context,
        data: &Stack,
        item: usize,
        rows: std::ops::Range<usize>,
    ) -> Result<()> {
        let (p, width, df) = (self.p, self.width, (rows.len() - 1) as f64);
        let (mean, low) = flatten_mut(&mut self.center).split_at_mut(width * LANES);
        let outs = &mut [&mut mean[..p], &mut low[..p], &mut self.spare[2][..p * p]];
        some_rows(context, data, item, rows, outs)?;
        self.before[..(p + 1) * width].fill(splat(simd, 0.0));
        for (row, cov) in
            self.before.chunks_exact_mut(width).zip(self.spare[2][..p * p].chunks_exact(p))
        {
            flatten_mut(row).iter_mut().zip(cov).for_each(|(sum, entry)| *sum = entry * df);
        }
        Ok(())
    }

    /// Sets some `rows` of the edges to the deviations of the data from row `first` on. The lanes
    /// past the last variable hold anything, and their products are dropped.
    #[inline(always)]
    fn read_edge(
        &mut self,
        simd: S,
        data: &Stack,
        (item, first): (usize, usize),
        rows: std::ops::Range<usize>,
    ) {
        let (p, width) = (self.p, self.width);
        if !rows.is_empty() {
            data.read_rows(item, first, &mut self.staging[..rows.len() * p]);
        }
        let edge = &mut self.edges[rows.start * width..rows.end * width];
        for (k, row) in edge.chunks_exact_mut(width).enumerate() {
            for (v, deviation) in row.iter_mut().enumerate() {
                let values = Lanes::from_slice(simd, &self.staging[k * p + v * LANES..][..LANES]);
                *deviation = (values - self.center[v]) - self.center[width + v];
            }
        }
    }
}

/// Calls a function with the width of a single row as a constant, or with 0 for any other shape.
macro_rules! with_shape {
    ($width:expr, $rows:expr, $function:ident($($argument:expr),*)) => {
        match ($width, $rows) {
            (1, 1) => $function::<S, 1>($($argument),*),
            (2, 1) => $function::<S, 2>($($argument),*),
            (3, 1) => $function::<S, 3>($($argument),*),
            _ => $function::<S, 0>($($argument),*),
        }
    };
}
use with_shape;

/// Adds the products and the sums of `rows` to `start`, or else to `sums`, and keeps them in `sums`.
#[inline(always)]
fn add_rows<S: Simd, const WIDTH: usize>(
    simd: S,
    (p, width): (usize, usize),
    rows: &[Lanes<S>],
    mut start: Option<&[Lanes<S>]>,
    mut sums: &mut [Lanes<S>],
) {
    let (width, rows) = if WIDTH > 0 { (WIDTH, &rows[..WIDTH]) } else { (width, rows) };
    let (first, others) = rows.split_at(width);
    for i in 0..p + 1 {
        let own = sums.split_off_mut(..width).expect("there is room");
        let from = start.as_mut().map(|start| start.split_off(..width).expect("there is room"));
        // A factor of 1 gives the plain sums.
        let factor = splat(simd, if i < p { flatten(first)[i] } else { 1.0 });
        for v in 0..width {
            own[v] = first[v].mul_add(factor, from.unwrap_or(own)[v]);
        }
        let mut others = others;
        while let Some(row) = others.split_off(..width) {
            let factor = splat(simd, if i < p { flatten(row)[i] } else { 1.0 });
            for v in 0..width {
                own[v] = row[v].mul_add(factor, own[v]);
            }
        }
    }
}

/// Writes (`before` + `after` - `shift` `shift`ᵀ) `scale`, and anything in the few entries after it.
#[inline(always)]
fn write_cov<S: Simd, const WIDTH: usize>(
    p: usize,
    [before, after, shift]: [&[Lanes<S>]; 3],
    scale: f64,
    out: &mut [f64],
) {
    let width = if WIDTH > 0 { WIDTH } else { shift.len() };
    let shift = &shift[..width];
    let rows = before.chunks_exact(width).zip(after.chunks_exact(width));
    for (i, (&own, (before, after))) in flatten(shift)[..p].iter().zip(rows).enumerate() {
        let row = out[i * p..][..width * LANES].as_chunks_mut::<LANES>().0;
        for v in 0..width {
            prefetch(row, v + 64);
            row[v] = (shift[v].mul_add(-own, before[v] + after[v]) * scale).to_array();
        }
    }
}
