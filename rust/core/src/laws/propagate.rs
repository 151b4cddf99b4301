//! One step of a square-root filter, for a stack of small laws across lanes.
//!
//! The law of B X + E has the root [B L, R], where L is the factor of X and R a root of E. Its own
//! factor is the Cholesky factor of that root's inner products. Where forming them would lose
//! digits, modified Gram-Schmidt on the root's rows gives it as stably as reflections would
//! (Björck, 1967). With the given variables first, the rest of it is the conditional law's factor.

use std::ops::Range;

use crate::blas::inner_products::{Entry, Products};
use crate::blas::tiles::{eliminate, slot, tile_side, triangle, with_side};
use crate::blas::triangles::Gathered;
use crate::error::require;
use crate::factor::Partition;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The largest relative error in a pivot for which the rank is beyond doubt.
const CLEAR: f64 = 1e-6;
/// The most that cancellation may magnify the rounding of inner products.
const LARGEST_LOSS: f64 = 1e5;
/// The rows whose inner products are found together. Their room also serves to eliminate in.
const BAND: usize = 6;

/// The center and the factor of B X + E, when its variables at `given` take some values.
///
/// The inputs, broadcast together, are B; the center and the factor of X; the center of E, its
/// covariance, its root, and the error in each row of that; and the values. The results count
/// only if it returns true, which says that every law is finite and clearly of full rank.
pub fn propagate(
    context: Context,
    inputs: [&Stack; 8],
    given: &[usize],
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let [b, center, factor, shift, cov, root, errors, values] = inputs;
    let (k, p, known) = (b.rows, b.columns, given.len());
    let rows = [center, factor, shift, cov, root, errors, values].map(|stack| stack.rows);
    require!(rows == [p, p, k, k, k, k, known] && known < k, "the shapes do not fit together");
    require!(root.columns <= k, "the root has more columns than rows");
    let order = Partition::chosen_first(k, given)?.order;
    let rest = k - known;
    let groups = Groups::new(b.len(), LANES, 5 + k * (k + p) * (k + p) / 128);
    // Most banks of filters share one model, which then need not fill the lanes.
    let is_shared = b.is_constant() && cov.is_constant() && p > 0 && !b.is_empty();
    let mut staging = [Vec::new(), Vec::new()];
    let [of_b, of_cov] = &mut staging;
    let shared = is_shared.then(|| [b.packed(0..1, of_b), cov.packed(0..1, of_cov)]);
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: outs, sizes: [rest, rest * rest] },
        || Ok((Step::new(simd, inputs, &order)?, gathered(simd, &[b, cov][..if is_shared { 0 } else { 2 }])?)),
        |(step, own), _, first, outs| match shared {
            Some(model) => step.run(simd, first, model, outs),
            None => {
                let [b, cov] = &mut own[..] else { unreachable!() };
                step.spans.clear();
                step.run(simd, first, [b.at(simd, first), cov.at(simd, first)], outs)
            }
        },
    ))
}

fn gathered<'a, S: Simd>(simd: S, stacks: &[&'a Stack<'a>]) -> Result<Vec<Gathered<'a, S>>> {
    stacks.iter().map(|stack| Gathered::new(simd, stack, 0)).collect()
}

/// Variables are in their own order until they go to the tiles, where the given ones come first.
struct Step<'a, S: Simd> {
    inputs: Vec<Gathered<'a, S>>,
    /// The root of E and its errors, which join the inputs when they are first needed.
    noise: [&'a Stack<'a>; 2],
    order: &'a [usize],
    known: usize,
    /// Lᵀ. Its rows, like all below, are an odd step apart, and so in different sets of the cache.
    transposed: Buffer<S>,
    variances: Buffer<S>,
    /// The entries of each row of B that are not zero.
    spans: Vec<Range<usize>>,
    /// B L.
    rows: Buffer<S>,
    /// A band of those rows' inner products, or else the rows of [B L, R].
    work: Buffer<S>,
    /// Those of the given variables are measured from their values.
    centers: Buffer<S>,
    /// The sum of the squares of each row's terms, before any cancelled.
    sizes: Buffer<S>,
    means: Buffer<S>,
    errors: Buffer<S>,
    /// The factors L D Lᵀ of the result's covariance, and then a zero.
    tiles: Buffer<S>,
    /// Places in the tiles: of the lower triangle, column after column; of the covariance, in the
    /// variables' own order; and of the conditional law's factor.
    places: [Vec<u32>; 3],
}

impl<'a, S: Simd> Step<'a, S> {
    fn new(simd: S, inputs: [&'a Stack<'a>; 8], order: &'a [usize]) -> Result<Self> {
        let [b, center, factor, shift, _, root, errors, values] = inputs;
        let (k, p, known, room) = (b.rows, b.columns, values.rows, |len| Buffer::zeros(simd, len));
        let (side, rest) = (tile_side::<S>(k), k - known);
        let zero = triangle(k.div_ceil(side)) * side * side;
        let mut places =
            [Vec::with_capacity(triangle(k)), filled(k * k, 0)?, filled(rest * rest, zero as u32)?];
        for i in 0..k {
            for j in i..k {
                let place = slot(side, j, i) as u32;
                places[0].push(place);
                places[1][order[i].max(order[j]) * k + order[i].min(order[j])] = place;
                if i >= known {
                    places[2][(j - known) * rest + i - known] = place;
                }
            }
        }
        Ok(Self {
            inputs: gathered(simd, &[center, factor, shift, values])?,
            noise: [root, errors],
            order,
            known,
            transposed: room(p * (p | 1))?,
            variances: room(p)?,
            spans: Vec::new(),
            rows: room(k * (p | 1))?,
            work: room(BAND * (k + side))?,
            centers: room(k)?,
            sizes: room(k)?,
            means: room(k)?,
            errors: room(k)?,
            tiles: room(zero + 1)?,
            places,
        })
    }

    #[simd]
    fn run(
        &mut self,
        simd: S,
        first: usize,
        [b, cov]: [&[impl Entry<S>]; 2],
        [centers, factors]: &mut [&mut [f64]; 2],
    ) -> Result<bool> {
        self.load(simd, first, b);
        let is_clear =
            self.by_inner_products(simd, cov) == 0 || self.by_gram_schmidt(simd, first)? == 0;
        scatter_all(simd, &self.means[self.known..], centers);
        scatter(simd, &self.tiles, &self.places[2], factors);
        Ok(is_clear)
    }

    #[inline(always)]
    fn load(&mut self, simd: S, first: usize, b: &[impl Entry<S>]) {
        let [center, factor, shift, values, ..] = &mut self.inputs[..] else { return };
        let (center, factor) = (center.at(simd, first), factor.at(simd, first));
        let (shift, values) = (shift.at(simd, first), values.at(simd, first));
        let (k, p, zero) = (self.order.len(), center.len(), splat(simd, 0.0));
        let (transposed, variances) = (&mut self.transposed[..], &mut self.variances[..p]);
        for j in 0..p {
            let mut variance = zero;
            for (i, &entry) in factor[j * p..][..=j].iter().enumerate() {
                transposed[i * (p | 1) + j] = entry;
                variance = entry.mul_add(entry, variance);
            }
            variances[j] = variance;
        }
        // The matrices of state-space models are mostly zeros.
        for i in self.spans.len()..k {
            let (weights, mut span) = (&b[i * p..][..p], 0..p);
            while span.end > 0 && zero.simd_eq(weights[span.end - 1]).all_true() {
                span.end -= 1;
            }
            while span.start < span.end && zero.simd_eq(weights[span.start]).all_true() {
                span.start += 1;
            }
            self.spans.push(span);
        }
        for (i, &variable) in self.order.iter().enumerate() {
            let (weights, mut mean, mut size) = (&b[variable * p..][..p], shift[variable], zero);
            for j in self.spans[variable].start..self.spans[variable].end.min(p) {
                let weight: Lanes<S> = weights[j].simd_into(simd);
                (mean, size) = (
                    weight.mul_add(center[j], mean),
                    (weight * weight).mul_add(variances[j], size),
                );
            }
            self.sizes[i] = size;
            self.centers[i] = if i < self.known { mean - values[i] } else { mean };
        }
        let terms = |rows: Range<usize>, columns: Range<usize>| {
            let span = union(&self.spans[rows]);
            span.start.max(columns.start).min(span.end)..span.end
        };
        let products = Products { terms: (p > LANES).then_some(&terms), ..Products::new(k, p, p) };
        products.compute(simd, (b, p), (transposed, p | 1), (&mut self.rows, p | 1));
    }

    /// Flags the laws in which that loses too many digits.
    #[inline(always)]
    fn by_inner_products(&mut self, simd: S, cov: &[impl Entry<S>]) -> Flags {
        let (k, p, tiles) = (self.order.len(), self.variances.len(), &mut self.tiles[..]);
        for top in (0..k).step_by(BAND) {
            let (bottom, step) = (k.min(top + BAND), p | 1);
            let end = union(&self.spans[top..bottom]).end;
            let terms = |_, others: Range<usize>| 0..end.min(union(&self.spans[others]).end);
            let products = Products {
                terms: (p > LANES).then_some(&terms),
                ..Products::new(bottom - top, bottom, end)
            };
            products.compute(
                simd,
                (&self.rows[top * step..], step),
                (&self.rows, step),
                (&mut self.work, k),
            );
            for i in top..bottom {
                let sums = self.work[(i - top) * k..][..=i].iter().zip(&cov[i * k..]);
                for ((&sum, &added), &place) in sums.zip(&self.places[1][i * k..]) {
                    tiles[place as usize] = sum + added.simd_into(simd);
                }
            }
        }
        for (i, &variable) in self.order.iter().enumerate() {
            // Here the errors are variances, in units of the rounding, and add up at random.
            self.errors[i] = self.sizes[i] + cov[variable * (k + 1)].simd_into(simd);
        }
        // What pads the last tiles comes after every variable, and so changes none.
        let (side, ahead) = (tile_side::<S>(k), &mut Lookahead::default());
        let count = k.div_ceil(side);
        let (reciprocals, scratch) = self.work.split_at_mut(count * side);
        with_side!(side, eliminate(simd, tiles, (count, count), reciprocals, scratch, ahead));
        self.finish::<true>()
    }

    /// Flags the laws whose rank is in doubt.
    #[simd]
    fn by_gram_schmidt(&mut self, simd: S, first: usize) -> Result<Flags> {
        let (k, p, extra) = (self.order.len(), self.variances.len(), self.noise[0].columns);
        let (step, rounding) = ((p + extra) | 1, Tolerance::of_root(k.max(p)) / 8.0);
        if self.inputs.len() == 4 {
            self.inputs.extend(gathered(simd, &self.noise)?);
            self.work = Buffer::zeros(simd, self.work.len().max(k * step))?;
        }
        let [.., root, errors] = &mut self.inputs[..] else { return Ok(0) };
        let (root, errors) = (root.at(simd, first), errors.at(simd, first));
        for (i, &variable) in self.order.iter().enumerate() {
            let (own, added) = self.work[i * step..][..p + extra].split_at_mut(p);
            own.copy_from_slice(&self.rows[variable * (p | 1)..][..p]);
            added.copy_from_slice(&root[variable * extra..][..extra]);
            self.errors[i] = self.sizes[i].root() * rounding + errors[variable];
        }
        let mut places = self.places[0].iter();
        for i in 0..k {
            let (rows, column) = ((&self.work[i * step..], step), &mut self.means[i..]);
            Products::new(k - i, 1, p + extra).compute(simd, rows, rows, (column, 1));
            let (row, below) = self.work[i * step..].split_at_mut(step);
            let reciprocal = column[0].recip();
            for (slope, other) in column[1..].iter_mut().zip(below.chunks_exact_mut(step)) {
                *slope *= reciprocal;
                for (entry, &along) in other.iter_mut().zip(&row[..p + extra]) {
                    *entry = entry.plus_product(-*slope, along);
                }
            }
            column
                .iter()
                .zip(&mut places)
                .for_each(|(&entry, &at)| self.tiles[at as usize] = entry);
        }
        Ok(self.finish::<false>())
    }

    /// Takes the slopes on the given variables to the means, and scales the rest to a Cholesky
    /// factor. Flags a pivot near its error, which may be `SQUARED`, or a result out of range.
    #[inline(always)]
    fn finish<const SQUARED: bool>(&mut self) -> Flags {
        let (k, mut places, mut flags) = (self.order.len(), &self.places[0][..], 0);
        let (tiles, errors, means) =
            (&mut *self.tiles, &mut self.errors[..k], &mut self.means[..k]);
        means.copy_from_slice(&self.centers);
        for i in 0..k {
            let column = places.split_off(..k - i).expect("a place for each entry");
            let (variance, error, mean) = (tiles[column[0] as usize], errors[i], means[i]);
            let (pivot, one) = (variance.root(), variance.constant(1.0));
            tiles[column[0] as usize] = pivot;
            flags |= if SQUARED { variance * LARGEST_LOSS } else { pivot * CLEAR }.not_above(error);
            flags |= variance.not_above(one * 1e-280) | (one * 1e280).not_above(variance);
            flags |= mean.not_finite();
            let later = errors[i + 1..].iter_mut().zip(&mut means[i + 1..]);
            for ((its_error, its_mean), &place) in later.zip(&column[1..]) {
                let slope = &mut tiles[place as usize];
                let gain = if SQUARED { *slope * *slope } else { slope.magnitude() };
                *its_error = its_error.plus_product(gain, error);
                match i < self.known {
                    true => *its_mean = its_mean.plus_product(-*slope, mean),
                    false => *slope *= pivot,
                }
            }
        }
        flags
    }
}

/// The least span that holds all these.
fn union(spans: &[Range<usize>]) -> Range<usize> {
    spans
        .iter()
        .fold(spans[0].clone(), |all, span| all.start.min(span.start)..all.end.max(span.end))
}
