//! Products with lower triangular factors, and solves, for many vectors across lanes.

use super::dots;
use crate::error::require;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Error, Result};

/// The groups of lanes that are worked on together.
const GROUPS: usize = 4;
/// The vectors of a run. Group after group, each holds one [`Lanes`] per variable.
pub const RUN: usize = GROUPS * LANES;
/// Larger factors that differ from vector to vector are not worth transposing into lanes.
pub const LARGEST_GATHERED: usize = 32;
/// From this size on, a product is faster with a factor's own rows in the lanes.
const SMALLEST_SPACED: usize = 9;

/// The most vectors that are kept transposed.
const MOST_KEPT: usize = 1 << 16;

/// The items of `stack` from number `first` on, starting again after the last.
#[inline(always)]
pub fn cyclic<const N: usize>(stack: &Stack, first: usize) -> [usize; N] {
    let mut next = if first < stack.len() { first } else { first % stack.len() };
    let mut items = [0; N];
    for item in &mut items {
        *item = next;
        next = if next + 1 == stack.len() { 0 } else { next + 1 };
    }
    items
}

/// Items of a stack in lanes, which are read again only when they change.
pub struct Gathered<'a, S: Simd> {
    stack: &'a Stack<'a>,
    /// Whether neighbouring groups differ, so that nothing is gained by comparing them.
    distinct: bool,
    /// Where in memory the entries came from.
    places: Option<[usize; LANES]>,
    entries: Buffer<S>,
    /// Every group that can come up, if the stack is gone through many times.
    kept: Option<Buffer<S>>,
    staging: Vec<f64>,
}

impl<'a, S: Simd> Gathered<'a, S> {
    /// Room for eight items. About `wanted` will be asked for, in groups that follow one another.
    pub fn new(simd: S, stack: &'a Stack<'a>, wanted: usize) -> Result<Self> {
        let size = stack.rows * stack.columns;
        let (entries, staging) = (Buffer::zeros(simd, size)?, Vec::new());
        let distinct = stack.len() > LANES && stack.start_of(0) != stack.start_of(LANES);
        let mut gathered = Self { stack, distinct, places: None, entries, kept: None, staging };
        let (shift, changes) = (gathered.shift(), !stack.is_constant() && size > 0);
        let groups = stack.len() >> shift;
        if changes && groups <= wanted / (4 * LANES) && groups <= MOST_KEPT / size {
            let mut kept = Buffer::zeros(simd, groups * size)?;
            for (group, entries) in kept.chunks_exact_mut(size).enumerate() {
                entries.copy_from_slice(gathered.at(simd, group << shift));
            }
            gathered.kept = Some(kept);
        }
        Ok(gathered)
    }

    /// Groups start at the multiples of this power of two.
    #[inline(always)]
    fn shift(&self) -> u32 {
        (self.stack.len() | LANES).trailing_zeros()
    }

    /// The [`cyclic`] items from number `first` on.
    #[inline(always)]
    pub fn at(&mut self, simd: S, first: usize) -> &[Lanes<S>] {
        let first = if first < self.stack.len() { first } else { first % self.stack.len() };
        if self.kept.is_some() {
        } else if self.distinct && first + LANES <= self.stack.len() {
            self.stack.read_lanes(simd, first, &mut self.entries, &mut self.staging);
            self.places = None;
        } else if self.places.is_none() || !self.stack.is_constant() {
            self.read(simd, first);
        }
        let size = self.entries.len();
        match &self.kept {
            Some(kept) => &kept[(first >> self.shift()) * size..][..size],
            None => &self.entries,
        }
    }

    #[simd]
    fn read(&mut self, simd: S, first: usize) {
        let items: [usize; LANES] = cyclic(self.stack, first);
        let mut places = items;
        for place in &mut places {
            *place = self.stack.start_of(*place);
        }
        if self.places.replace(places) != Some(places) {
            self.stack.read_items(simd, items, &mut self.entries, &mut self.staging);
        }
    }
}

/// A stack of lower triangular matrices, with zeros above the diagonal.
pub struct Triangles<'a, S: Simd> {
    stack: &'a Stack<'a>,
    gathered: Option<Gathered<'a, S>>,
    vector: Vec<f64>,
}

impl<'a, S: Simd> Triangles<'a, S> {
    /// Each matrix must be stored as aligned `f64`, row after row. `wanted` is as for [`Gathered`].
    pub fn new(simd: S, stack: &'a Stack<'a>, wanted: usize) -> Result<Self> {
        let packed = (0..stack.len().min(2)).all(|item| stack.as_slice(item).is_some());
        require!(packed, "{} must hold contiguous float64 matrices", stack.name());
        let gathers = !stack.is_constant() && stack.rows <= LARGEST_GATHERED;
        let gathered = gathers.then(|| Gathered::new(simd, stack, wanted)).transpose()?;
        Ok(Self { stack, gathered, vector: Vec::new() })
    }

    /// Multiplies the vectors of `run` by the [`cyclic`] matrices from number `first` on, or with
    /// `solve` by their inverses. Only the first `wanted` vectors need come out right.
    #[inline(always)]
    pub fn apply(
        &mut self,
        simd: S,
        solve: bool,
        (first, wanted): (usize, usize),
        run: &mut [Lanes<S>],
    ) -> Result<()> {
        match solve {
            true => self.apply_as::<true>(simd, (first, wanted), run),
            false => self.apply_as::<false>(simd, (first, wanted), run),
        }
    }

    #[simd]
    fn apply_as<const SOLVE: bool>(
        &mut self,
        simd: S,
        (first, wanted): (usize, usize),
        run: &mut [Lanes<S>],
    ) -> Result<()> {
        let (stack, p) = (self.stack, self.stack.rows);
        let matrix = |item| stack.as_slice(item).ok_or_else(|| Error::Invalid("unaligned".into()));
        // The way is chosen without regard to `wanted`, on which a draw's bits must not depend.
        let run = &mut run[..p * if wanted <= 2 * LANES { wanted.div_ceil(LANES) } else { GROUPS }];
        if stack.is_constant() {
            shared::<S, SOLVE>(simd, matrix(0)?, p, run);
            return Ok(());
        }
        let first = first % stack.len();
        let same = |item: usize| stack.start_of(item) == stack.start_of(first);
        let next = if first + 1 == stack.len() { 0 } else { first + 1 };
        if same(next) && cyclic::<RUN>(stack, first).into_iter().all(same) {
            shared::<S, SOLVE>(simd, matrix(first)?, p, run);
        } else if let Some(gathered) = &mut self.gathered {
            for (group, vector) in run.chunks_exact_mut(p).take(wanted.div_ceil(LANES)).enumerate()
            {
                in_lanes::<S, SOLVE>(gathered.at(simd, first + group * LANES), vector);
            }
        } else {
            self.vector.resize(p, 0.0);
            for (index, &item) in cyclic::<RUN>(stack, first).iter().enumerate().take(wanted) {
                let (group, lane) = (&mut run[index / LANES * p..][..p], index % LANES);
                self.vector.iter_mut().zip(&*group).for_each(|(entry, all)| *entry = all[lane]);
                alone::<S, SOLVE>(simd, matrix(item)?, &mut self.vector);
                group.iter_mut().zip(&self.vector).for_each(|(all, &entry)| all[lane] = entry);
            }
        }
        Ok(())
    }
}

/// Whether the matrices of `stack` are large, and change too often for a run to share one.
/// Products then go by [`multiply_spaced`].
pub fn are_large_and_mixed(stack: &Stack) -> bool {
    let mut near = 1..stack.len().min(4 * RUN);
    stack.rows >= SMALLEST_SPACED && near.any(|item| stack.start_of(item) != stack.start_of(0))
}

/// Multiplies by `matrix`, in place, the vectors of `vectors` that start at multiples of `step`.
///
/// Eight rows of the matrix take the lanes, in `panel`, which has one entry for each variable.
/// So a single vector fills them too, and its bits do not depend on how many others there are.
#[simd]
pub fn multiply_spaced<S: Simd>(
    simd: S,
    matrix: &[f64],
    panel: &mut [Lanes<S>],
    vectors: &mut [f64],
    step: usize,
) {
    let (p, count) = (panel.len(), vectors.len().div_ceil(step));
    for bottom in (1..=p).rev().step_by(LANES) {
        let top = bottom.saturating_sub(LANES);
        let rows = &matrix[top * p..][..LANES * p];
        // What comes next: the same rows of the next matrix, if that fits the cache, or those above.
        let ahead = if p <= 128 { (top + p) * p } else { top.saturating_sub(LANES) * p };
        // The first vector is multiplied while the rows are read, which hides one wait in the other.
        let mut sum = splat(simd, 0.0);
        for start in (0..bottom).step_by(LANES) {
            let (first, mut block) = (start.min(p - LANES), [splat(simd, 0.0); LANES]);
            for lane in 0..LANES {
                block[lane] = Lanes::from_slice(simd, &rows[lane * p + first..][..LANES]);
                prefetch(matrix, ahead + lane * p + first);
            }
            let (block, inputs) = (transpose(block), &vectors[first..][..LANES]);
            for k in 0..LANES {
                if (start..bottom).contains(&(first + k)) {
                    sum = block[k].mul_add(inputs[k], sum);
                }
            }
            if count > 1 {
                panel[first..first + LANES].copy_from_slice(&block);
            }
        }
        store_last(sum, &mut vectors[..bottom]);
        let mut done = 1;
        macro_rules! tiles {
            ($($width:literal)*) => {$(
                while count - done >= $width && $width <= shapes::COLUMNS_TOGETHER.of::<S>() {
                    tile::<S, $width>(simd, &panel[..bottom], &mut vectors[done * step..], step);
                    done += $width;
                }
            )*};
        }
        tiles!(8 4 2 1);
    }
}

/// The rows of the panel, which end on the diagonal, times `G` vectors.
#[inline(always)]
fn tile<S: Simd, const G: usize>(simd: S, panel: &[Lanes<S>], vectors: &mut [f64], step: usize) {
    let (bottom, mut sums) = (panel.len(), [splat(simd, 0.0); G]);
    let mut inputs = [&*vectors; G];
    for g in 0..G {
        inputs[g] = &vectors[g * step..][..bottom];
    }
    for k in 0..bottom {
        for g in 0..G {
            sums[g] = panel[k].mul_add(inputs[g][k], sums[g]);
        }
    }
    for g in 0..G {
        store_last(sums[g], &mut vectors[g * step..][..bottom]);
    }
}

/// Stores the leading lanes at the end of `out`, as many as fit.
#[inline(always)]
fn store_last<S: Simd>(rows: Lanes<S>, out: &mut [f64]) {
    match out.last_chunk_mut::<LANES>() {
        Some(last) => *last = rows.to_array(),
        None => out.copy_from_slice(&rows.to_array()[..out.len()]),
    }
}

/// A product in place goes up the rows, and a solve down them.
#[inline(always)]
fn top_row<const SOLVE: bool>(p: usize, done: usize, height: usize) -> usize {
    if SOLVE { done } else { p - done - height }
}

/// Multiplies a whole run by one `matrix`, or with `SOLVE` by its inverse.
#[simd]
pub fn shared<S: Simd, const SOLVE: bool>(simd: S, matrix: &[f64], p: usize, run: &mut [Lanes<S>]) {
    let mut done = 0;
    macro_rules! bands {
        ($($height:literal)*) => {$(
            while p - done >= $height {
                let top = top_row::<SOLVE>(p, done, $height);
                if shapes::GROUPS_TOGETHER.of::<S>() == GROUPS && run.len() == GROUPS * p {
                    band::<S, SOLVE, $height, GROUPS>(simd, matrix, (p, top), run);
                } else {
                    for group in run.chunks_exact_mut(p) {
                        band::<S, SOLVE, $height, 1>(simd, matrix, (p, top), group);
                    }
                }
                done += $height;
            }
        )*};
    }
    bands!(6 2 1);
}

/// `R` rows from row `top` on, for `G` groups: as many sums as the registers hold.
#[inline(always)]
fn band<S: Simd, const SOLVE: bool, const R: usize, const G: usize>(
    simd: S,
    matrix: &[f64],
    (p, top): (usize, usize),
    run: &mut [Lanes<S>],
) {
    let depth = if SOLVE { top } else { top + R };
    let (mut rows, mut groups) = ([matrix; R], [&*run; G]);
    for r in 0..R {
        rows[r] = &matrix[(top + r) * p..][..depth];
    }
    for g in 0..G {
        groups[g] = &run[g * p..][..depth];
    }
    let mut sums = [[splat(simd, 0.0); G]; R];
    for k in 0..depth {
        for r in 0..R {
            let weight = splat(simd, rows[r][k]);
            for g in 0..G {
                sums[r][g] = groups[g][k].mul_add(weight, sums[r][g]);
            }
        }
    }
    macro_rules! finish {
        ($($row:literal)*) => {$(
            let r: usize = std::convert::identity($row);
            if r < R {
                if SOLVE {
                    let row = &matrix[(top + r) * p + top..][..=r];
                    let reciprocal = row[r].recip();
                    for g in 0..G {
                        let mut rest = run[g * p + top + r] - sums[r][g];
                        for k in 0..r {
                            rest = (-sums[k][g]).mul_add(row[k], rest);
                        }
                        sums[r][g] = rest * reciprocal;
                    }
                }
                for g in 0..G {
                    run[g * p + top + r] = sums[r][g];
                }
            }
        )*};
    }
    finish!(0 1 2 3 4 5);
}

/// A matrix in each lane.
#[inline(always)]
fn in_lanes<S: Simd, const SOLVE: bool>(matrix: &[Lanes<S>], vector: &mut [Lanes<S>]) {
    let p = vector.len();
    for done in 0..p {
        let i = top_row::<SOLVE>(p, done, 1);
        let (row, mut sum) = (&matrix[i * p..][..=i], splat(vector[0].simd, 0.0));
        for k in 0..i {
            sum = row[k].mul_add(vector[k], sum);
        }
        vector[i] = if SOLVE { (vector[i] - sum) / row[i] } else { row[i].mul_add(vector[i], sum) };
    }
}

/// One matrix and one vector, by bands of eight rows.
#[inline(always)]
pub fn alone<S: Simd, const SOLVE: bool>(simd: S, matrix: &[f64], vector: &mut [f64]) {
    let (p, bands) = (vector.len(), vector.len().div_ceil(LANES));
    for done in 0..bands {
        let top = LANES * top_row::<SOLVE>(bands, done, 1);
        let (before, own) = vector.split_at_mut(top);
        let (sums, height) = (dots(simd, &matrix[top * p..], p, before), own.len().min(LANES));
        let rows = &matrix[top * p + top..];
        // With a constant height the loops unroll.
        match height {
            LANES => corner::<SOLVE>((rows, p), sums, &mut own[..LANES]),
            _ => corner::<SOLVE>((rows, p), sums, &mut own[..height]),
        }
    }
}

/// The triangle that ends a band, whose `rows` are `step` apart. `sums` come from the rest of it.
#[inline(always)]
fn corner<const SOLVE: bool>((rows, step): (&[f64], usize), sums: [f64; LANES], own: &mut [f64]) {
    for done in 0..own.len() {
        let i = top_row::<SOLVE>(own.len(), done, 1);
        let (row, mut sum) = (&rows[i * step..][..=i], sums[i]);
        for k in 0..i {
            sum += row[k] * own[k];
        }
        own[i] = if SOLVE { (own[i] - sum) * row[i].recip() } else { row[i] * own[i] + sum };
    }
}
