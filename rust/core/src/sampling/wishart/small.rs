//! Eight draws at a time, one in each lane.

use super::Wishart;
use crate::dense::tiles::*;
use crate::random::{ChiSquare, ChiSquareSampler, Stream};
use crate::sampling::{Span, draw_in_blocks};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// What every thread shares.
struct Plan<'a> {
    law: &'a Wishart<'a>,
    seed: Seed,
    p: usize,
    side: usize,
    /// The tile rows, and the tile columns that can be nonzero.
    shape: (usize, usize),
    /// The groups whose random numbers are made together.
    batch: usize,
    /// The groups of a block.
    block: usize,
    /// The slot, row and column of each normal.
    normals: Vec<(u32, u16, u16)>,
    /// The slot of each entry of a result.
    order: Vec<u32>,
}

struct Work<S: Simd> {
    sampler: ChiSquareSampler<S>,
    /// For each group of a batch: its degrees of freedom, its diagonal's laws, and its draws.
    df: Vec<Lanes<S>>,
    laws: Vec<ChiSquare<S>>,
    roots: Vec<Lanes<S>>,
    normals: Vec<Lanes<S>>,
    /// In tiles: the scales' factors, Bartlett's triangle, and the result followed by a zero.
    factor: Vec<Lanes<S>>,
    triangle: Vec<Lanes<S>>,
    result: Vec<Lanes<S>>,
    /// Where in memory the factors now in `factor` came from.
    loaded: Option<[usize; LANES]>,
    square: Vec<Lanes<S>>,
    staging: Vec<f64>,
}

pub(super) fn sample<S: Simd>(
    simd: S,
    law: &Wishart,
    context: Context,
    seed: Seed,
    first: u64,
    out: &mut [f64],
) -> Result<()> {
    let plan = Plan::new::<S>(law, seed);
    let layout = (plan.block * LANES, plan.p * plan.p);
    draw_in_blocks(
        context,
        layout,
        first,
        out,
        || plan.work(simd),
        |work, span| {
            plan.draw(simd, work, span);
            Ok(())
        },
    )
}

impl<'a> Plan<'a> {
    fn new<S: Simd>(law: &'a Wishart, seed: Seed) -> Self {
        let p = law.factor.rows;
        let side = tile_side::<S>(p);
        let laws = if law.df.is_constant() { 1 } else { law.df.len() };
        let columns =
            (0..laws).map(|item| law.columns(law.df.entry(item, 0, 0))).max().unwrap_or(p);
        let rows = p.div_ceil(side);
        let mut normals = Vec::with_capacity(p * columns);
        let mut order = vec![(triangle(rows) * side * side) as u32; p * p];
        for i in 0..p {
            for j in 0..=i {
                let slot = slot(side, i, j) as u32;
                order[i * p + j] = slot;
                if !law.cholesky {
                    order[j * p + i] = slot;
                }
                if j < i.min(columns) {
                    normals.push((slot, i as u16, j as u16));
                }
            }
        }
        let batch = (64 / p).min(512 / (p * p)).max(1);
        let block = batch * (4096 / (batch * p * (p + 4))).max(1);
        Self {
            law,
            seed,
            p,
            side,
            shape: (rows, columns.div_ceil(side)),
            batch,
            block,
            normals,
            order,
        }
    }

    fn work<S: Simd>(&self, simd: S) -> Result<Work<S>> {
        let (zero, slots) = (splat(simd, 0.0), triangle(self.shape.0) * self.side * self.side);
        Ok(Work {
            sampler: ChiSquareSampler::new(simd),
            df: filled(self.batch, zero)?,
            laws: Vec::new(),
            roots: filled(self.batch * self.p, zero)?,
            normals: filled(self.batch * self.normals.len(), zero)?,
            factor: filled(slots, zero)?,
            triangle: filled(slots, zero)?,
            result: filled(slots + 1, zero)?,
            loaded: None,
            square: Vec::new(),
            staging: Vec::new(),
        })
    }

    #[simd]
    fn draw<S: Simd>(&self, simd: S, work: &mut Work<S>, span: Span) {
        let size = self.p * self.p;
        let mut stream = Stream::new(simd, self.seed, span.block);
        let (origin, end) =
            (span.block * (self.block * LANES) as u64, span.skip + span.out.len() / size);
        for group in 0..end.div_ceil(LANES) {
            let (first, member) = (group * LANES, group % self.batch);
            let matrix = origin + first as u64;
            if member == 0 {
                self.prepare_laws(simd, work, matrix);
                work.sampler.fill_roots(&mut stream, &work.laws, &mut work.roots);
                stream.fill_normal(&mut work.normals);
            }
            if first + LANES <= span.skip {
                continue;
            }
            if work.loaded.is_none() || !self.law.factor.is_constant() {
                self.load_factors(simd, work, matrix);
            }
            self.transform(simd, work, member);
            let last = end.min(first + LANES);
            if first >= span.skip {
                let out = &mut span.out[(first - span.skip) * size..(last - span.skip) * size];
                scatter(simd, &work.result, &self.order, out);
            } else {
                work.staging.resize(LANES * size, 0.0);
                scatter(simd, &work.result, &self.order, &mut work.staging);
                let wanted = &work.staging[(span.skip - first) * size..(last - first) * size];
                span.out[..wanted.len()].copy_from_slice(wanted);
            }
        }
    }

    /// The laws of the eight matrices from number `matrix` on.
    #[inline(always)]
    fn laws_of(&self, matrix: u64) -> [usize; LANES] {
        let (mut next, count) = (self.law.law_of(matrix), self.law.df.len());
        [0; LANES].map(|_| {
            let following = if next + 1 == count { 0 } else { next + 1 };
            std::mem::replace(&mut next, following)
        })
    }

    #[inline(always)]
    fn prepare_laws<S: Simd>(&self, simd: S, work: &mut Work<S>, matrix: u64) {
        let constant = self.law.df.is_constant();
        if constant && !work.laws.is_empty() {
            return;
        }
        work.laws.clear();
        for member in 0..if constant { 1 } else { self.batch } {
            let items = self.laws_of(matrix.wrapping_add((member * LANES) as u64));
            self.law.df.read_items(simd, items, &mut work.df[member..], &mut work.staging);
            for j in 0..self.p {
                work.laws.push(ChiSquare::new(work.df[member] - self.law.deficit(j)));
            }
        }
        if constant {
            let df = work.df[0];
            work.df.fill(df);
        }
    }

    #[simd]
    fn load_factors<S: Simd>(&self, simd: S, work: &mut Work<S>, matrix: u64) {
        let items = self.laws_of(matrix);
        let places = Some(items.map(|item| self.law.factor.start_of(item)));
        if std::mem::replace(&mut work.loaded, places) != places {
            work.square.resize(self.p * self.p, splat(simd, 0.0));
            self.law.factor.read_items(simd, items, &mut work.square, &mut work.staging);
            for i in 0..self.p {
                for entry in i * self.p..=i * self.p + i {
                    work.factor[self.order[entry] as usize] = work.square[entry];
                }
            }
        }
    }

    /// Turns the random numbers of one group of the batch into its result.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, work: &mut Work<S>, member: usize) {
        let (p, df, zero) = (self.p, work.df[member], splat(simd, 0.0));
        let roots = &mut work.roots[member * p..][..p];
        let normals = self.normals.iter().zip(&work.normals[member * self.normals.len()..]);
        let triangle = &mut work.triangle[..];
        if self.law.inverse {
            // B = D U with unit U, so L B⁻¹ = (L U⁻¹) D⁻¹. Dividing last keeps an overflow from
            // turning into NaN.
            for root in roots.iter_mut() {
                *root = root.recip();
            }
            for (&(slot, i, _), &normal) in normals {
                triangle[slot as usize] = normal * roots[usize::from(i)];
            }
            with_side!(self.side, invert_unit(simd, triangle, 0, self.shape.0));
        } else {
            if df.simd_gt((p - 1) as f64).all_true() {
                for (&(slot, ..), &normal) in normals {
                    triangle[slot as usize] = normal;
                }
            } else {
                for (&(slot, _, j), &normal) in normals {
                    triangle[slot as usize] = df.simd_gt(f64::from(j)).select(normal, zero);
                }
            }
            for (j, &root) in roots.iter().enumerate() {
                triangle[self.order[j * p + j] as usize] = root;
            }
        }
        with_side!(self.side, multiply(simd, &work.factor, triangle, self.shape, &mut work.result));
        if self.law.inverse {
            for (j, &reciprocal) in roots.iter().enumerate() {
                work.result[self.order[j * p + j] as usize] *= reciprocal;
            }
            for &(slot, _, j) in &self.normals {
                work.result[slot as usize] *= roots[usize::from(j)];
            }
        }
        if !self.law.cholesky {
            with_side!(self.side, outer_square(simd, &mut work.result, self.shape));
        }
    }
}

/// The product of two lower triangles, of which the right one has `limit` nonzero tile columns.
#[simd]
fn multiply<S: Simd, const T: usize>(
    simd: S,
    left: &[Lanes<S>],
    right: &[Lanes<S>],
    (rows, limit): (usize, usize),
    product: &mut [Lanes<S>],
) {
    let (left, right) = (as_tiles::<S, T>(left), as_tiles::<S, T>(right));
    let product = as_tiles_mut::<S, T>(product);
    for i in 0..rows {
        let row = &left[triangle(i)..][..=i];
        for j in 0..limit.min(i + 1) {
            let mut sum = [[splat(simd, 0.0); T]; T];
            let mut at = triangle(j) + j;
            let (a, b) = (&row[j], &right[at]);
            if i == j {
                accumulate!(sum[r][c] += a[r][k], b[k][c]; k if c <= k && k <= r);
            } else {
                accumulate!(sum[r][c] += a[r][k], b[k][c]; k if c <= k);
                for (middle, a) in (j + 1..i).zip(&row[j + 1..]) {
                    at += middle;
                    let b = &right[at];
                    accumulate!(sum[r][c] += a[r][k], b[k][c]; k);
                }
                let (a, b) = (&row[i], &right[at + i]);
                accumulate!(sum[r][c] += a[r][k], b[k][c]; k if k <= r);
            }
            product[triangle(i) + j] = sum;
        }
    }
}

/// Replaces a lower triangle C, which has `limit` nonzero tile columns, by C Cᵀ.
#[simd]
fn outer_square<S: Simd, const T: usize>(
    simd: S,
    entries: &mut [Lanes<S>],
    (rows, limit): (usize, usize),
) {
    let tiles = as_tiles_mut::<S, T>(entries);
    for i in (0..rows).rev() {
        let mut sum = [[splat(simd, 0.0); T]; T];
        for a in &tiles[triangle(i)..][..limit.min(i + 1)] {
            accumulate!(sum[r][c] += a[r][k], a[c][k]; k if c <= r);
        }
        tiles[triangle(i) + i] = sum;
        for j in (0..i).rev() {
            let mut sum = [[splat(simd, 0.0); T]; T];
            let (row, other) = (&tiles[triangle(i)..][..=j], &tiles[triangle(j)..][..=j]);
            for (a, b) in row.iter().zip(&other[..limit.min(j)]) {
                accumulate!(sum[r][c] += a[r][k], b[c][k]; k);
            }
            if j < limit {
                let (a, b) = (&row[j], &other[j]);
                accumulate!(sum[r][c] += a[r][k], b[c][k]; k if k <= c);
            }
            tiles[triangle(i) + j] = sum;
        }
    }
}
