//! Eight draws at a time, one in each lane.

use std::ops::Range;

use super::Wishart;
use crate::blas::tile_products::{multiply, outer_square};
use crate::blas::tiles::*;
use crate::random::{ChiSquare, ChiSquareSampler, NORMALS_AT_ONCE, Span, Stream, draw_in_blocks};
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
    /// In tiles, the factor of the scale if all the laws have the same.
    common: Vec<f64>,
}

struct Work<S: Simd> {
    sampler: ChiSquareSampler<S>,
    /// For each group of a batch: its degrees of freedom, its diagonal's laws, and its draws.
    df: Buffer<S>,
    laws: Vec<ChiSquare<S>>,
    roots: Buffer<S>,
    normals: Normals<S>,
    /// In tiles, the scales' factors if they differ.
    factor: Buffer<S>,
    /// In tiles, Bartlett's triangle and then the result. A zero follows.
    triangle: Buffer<S>,
    /// Where in memory the factors now in `factor` came from.
    loaded: Option<[usize; LANES]>,
    square: Vec<Lanes<S>>,
    staging: Vec<f64>,
}

/// The normals of a batch, made a few at a time so that they take no room in the cache.
struct Normals<S: Simd> {
    vectors: Buffer<S>,
    /// The vectors that are made and not yet taken.
    ready: Range<usize>,
    /// How many more the batch has.
    owed: usize,
    /// Where the group's draws will go, which is fetched while its normals are made.
    ahead: Lookahead,
}

impl<S: Simd> Normals<S> {
    /// Hands the next normals to `place`, one with each of the `targets`.
    #[inline(always)]
    fn deal<T: Copy>(
        &mut self,
        stream: &mut Stream<S>,
        mut targets: &[T],
        mut place: impl FnMut(T, Lanes<S>),
    ) {
        while !targets.is_empty() {
            if self.ready.is_empty() {
                self.ready = 0..self.owed.min(NORMALS_AT_ONCE);
                self.owed -= self.ready.end;
                self.ahead.step();
                stream.fill_normal(&mut self.vectors[self.ready.clone()]);
            }
            let count = self.ready.len().min(targets.len());
            for (&target, &normal) in targets.iter().zip(&self.vectors[self.ready.clone()]) {
                place(target, normal);
            }
            (self.ready.start, targets) = (self.ready.start + count, &targets[count..]);
        }
    }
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
        let mut normals = Vec::with_capacity(triangle(p));
        let (mut common, mut row) = (Vec::new(), [0.0; super::LARGEST_IN_LANES]);
        if law.factor.is_constant() {
            common.resize(triangle(rows) * side * side, 0.0);
        }
        let mut order = vec![(triangle(rows) * side * side) as u32; p * p];
        for i in 0..p {
            law.factor.read_row(0, i, 0, &mut row[..=i]);
            for j in 0..=i {
                let slot = slot(side, i, j) as u32;
                if let Some(entry) = common.get_mut(slot as usize) {
                    *entry = row[j];
                }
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
            common,
        }
    }

    fn work<S: Simd>(&self, simd: S) -> Result<Work<S>> {
        let slots = triangle(self.shape.0) * self.side * self.side;
        let zeros = |len| Buffer::zeros(simd, len);
        Ok(Work {
            sampler: ChiSquareSampler::new(simd),
            df: zeros(self.batch)?,
            laws: Vec::with_capacity(self.p),
            roots: zeros(self.batch * self.p)?,
            normals: Normals {
                vectors: zeros(NORMALS_AT_ONCE)?,
                ready: 0..0,
                owed: 0,
                ahead: Lookahead::default(),
            },
            factor: zeros(slots - self.common.len())?,
            triangle: zeros(slots + 1)?,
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
                (work.normals.ready, work.normals.owed) = (0..0, self.batch * self.normals.len());
            }
            if first + LANES <= span.skip {
                work.normals.deal(&mut stream, &self.normals, |_, _| ());
                continue;
            }
            if self.common.is_empty() {
                self.load_factors(simd, work, matrix);
            }
            let last = end.min(first + LANES);
            let own = &span.out[first.saturating_sub(span.skip) * size..(last - span.skip) * size];
            work.normals.ahead.clear();
            work.normals.ahead.add(own);
            self.transform(&mut stream, work, member);
            if first >= span.skip {
                let out = &mut span.out[(first - span.skip) * size..(last - span.skip) * size];
                scatter(simd, &work.triangle, &self.order, out);
            } else {
                work.staging.resize(LANES * size, 0.0);
                scatter(simd, &work.triangle, &self.order, &mut work.staging);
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
    fn transform<S: Simd>(&self, stream: &mut Stream<S>, work: &mut Work<S>, member: usize) {
        let (simd, p, df) = (stream.token(), self.p, work.df[member]);
        let (roots, zero) = (&mut work.roots[member * p..][..p], splat(simd, 0.0));
        let (normals, triangle) = (&mut work.normals, &mut work.triangle[..]);
        if self.law.inverse {
            // B = D U with unit U, so L B⁻¹ = (L U⁻¹) D⁻¹. Dividing last keeps an overflow from
            // turning into NaN.
            for root in roots.iter_mut() {
                *root = root.recip();
            }
            normals.deal(
                stream,
                &self.normals,
                #[inline(always)]
                |(slot, i, _), normal| triangle[slot as usize] = normal * roots[usize::from(i)],
            );
            with_side!(self.side, invert_unit(simd, triangle, 0, self.shape.0));
        } else {
            if df.simd_gt((p - 1) as f64).all_true() {
                normals.deal(
                    stream,
                    &self.normals,
                    #[inline(always)]
                    |(slot, ..), normal| triangle[slot as usize] = normal,
                );
            } else {
                triangle.fill(zero);
                normals.deal(
                    stream,
                    &self.normals,
                    #[inline(always)]
                    |(slot, _, j), normal| {
                        triangle[slot as usize] = df.simd_gt(f64::from(j)).select(normal, zero);
                    },
                );
            }
            for (j, &root) in roots.iter().enumerate() {
                triangle[self.order[j * p + j] as usize] = root;
            }
        }
        let shape = (p, self.shape.1);
        match self.common.is_empty() {
            true => with_side!(self.side, multiply(simd, &work.factor[..], triangle, shape)),
            false => with_side!(self.side, multiply(simd, &self.common[..], triangle, shape)),
        }
        if self.law.inverse {
            for (j, &reciprocal) in roots.iter().enumerate() {
                triangle[self.order[j * p + j] as usize] *= reciprocal;
            }
            for &(slot, _, j) in &self.normals {
                triangle[slot as usize] *= roots[usize::from(j)];
            }
        }
        if !self.law.cholesky {
            with_side!(self.side, outer_square(simd, triangle, shape));
        }
    }
}
