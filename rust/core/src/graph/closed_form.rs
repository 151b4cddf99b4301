//! The completion on a chordal graph: each variable regressed on its earlier neighbours.
//!
//! The result is the lower triangular U with Uᵀ U = Θ, stored by slots. A clique's own rows of U
//! are the last rows of the inverse of the Cholesky factor of its block. A block that is not
//! positive definite leaves rows that are not finite, which [`screen`] finds.

use super::Elimination;
use super::fronts::{Separators, load};
use crate::array::Array;
use crate::dense::blas::{self, Matrix};
use crate::dense::tiles::{
    backward, eliminate, invert_unit, slot, tile_side, triangle, whole_tiles, with_side,
};
use crate::dense::{self, Options, suits_lanes};
use crate::simd::*;
use crate::{Context, Error, Result};

/// Factorises eight fronts, one in each lane.
pub(super) struct Kernel<S: Simd> {
    front: Vec<Lanes<S>>,
    tiles: Vec<Lanes<S>>,
    reciprocals: Vec<Lanes<S>>,
    scratch: Vec<Lanes<S>>,
    /// For tiles of side 1 to 4, where each entry of a front lies.
    places: [Vec<u32>; 4],
    separator: Vec<u32>,
    variances: Vec<Lanes<S>>,
    /// At least the sum of the Σ_ii Θ_ii so far, and so a first, free [`screen`].
    inflation: Lanes<S>,
}

impl<S: Simd> Kernel<S> {
    /// Room for cliques of up to `largest` variables.
    pub fn new(simd: S, largest: usize) -> Result<Self> {
        let padded = (largest + 2).next_multiple_of(4);
        let lanes = |len| filled(len, splat(simd, 0.0));
        let entries = || (0..padded).flat_map(|i| (0..=i).map(move |j| (i, j)));
        Ok(Self {
            front: lanes(triangle(padded))?,
            tiles: lanes(16 * triangle(padded / 4))?,
            reciprocals: lanes(padded)?,
            scratch: lanes(4 * padded)?,
            places: [1, 2, 3, 4]
                .map(|side| entries().map(|(i, j)| slot(side, i, j) as u32).collect()),
            separator: Vec::new(),
            variances: lanes(padded)?,
            inflation: splat(simd, 0.0),
        })
    }

    /// Replaces rows `first..size` of the fronts by those of U, and adds to `inflation`.
    #[simd]
    fn factorize(&mut self, simd: S, first: usize, size: usize) {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let Self { front, tiles, reciprocals, scratch, variances, .. } = self;
        let side = tile_side::<S>(size);
        let rows = whole_tiles(side, size + side - 1);
        let (padded, places) = (rows * side, &self.places[side - 1]);
        pad(front, size..padded, zero, one);
        for (&entry, &place) in front[..triangle(padded)].iter().zip(places) {
            tiles[place as usize] = entry;
        }
        for i in 0..size {
            variances[i] = front[triangle(i) + i];
        }
        with_side!(
            side,
            eliminate(simd, tiles, (rows, rows), reciprocals, scratch, &mut Lookahead::default())
        );
        let few = 5 * (size - first) <= size;
        if !few {
            with_side!(side, invert_unit(simd, tiles, 0, rows, &mut Lookahead::default()));
        }
        for i in first..size {
            let (row, scale) = (&mut front[triangle(i)..][..=i], reciprocals[i].sqrt());
            if few {
                let unit = &mut scratch[..whole_tiles(side, i + side) * side];
                unit.fill(zero);
                unit[i] = scale;
                with_side!(side, backward(simd, tiles, unit));
                row.copy_from_slice(&unit[..=i]);
            } else {
                for (entry, &place) in row.iter_mut().zip(&places[triangle(i)..]) {
                    *entry = tiles[place as usize] * scale;
                }
            }
            let mut sum = zero;
            for (&entry, &variance) in row.iter().zip(variances.iter()) {
                sum = (entry * entry).mul_add(variance, sum);
            }
            self.inflation += sum.abs();
        }
    }

    /// The factors of eight matrices, and a bound on their Σ_ii Θ_ii.
    #[simd]
    pub fn across_matrices(
        &mut self,
        simd: S,
        separators: &Separators,
        known: &[Lanes<S>],
        factor: &mut [Lanes<S>],
    ) -> Lanes<S> {
        self.inflation = splat(simd, 0.0);
        for number in 0..separators.layout.clique_count() {
            let clique = separators.layout.clique(number);
            let (first, size) = (clique.separator().len(), clique.members.len());
            let separator = separators.slots(number, &mut self.separator);
            load(known, separator, &known[clique.slots.clone()], &mut self.front);
            self.factorize(simd, first, size);
            factor[clique.slots].copy_from_slice(&self.front[triangle(first)..triangle(size)]);
        }
        self.inflation
    }

    /// Up to eight cliques of one matrix by size and number, ascending. `factor` starts at slot `offset`.
    #[simd]
    fn across_cliques(
        &mut self,
        simd: S,
        (separators, numbers): (&Separators, &[(usize, usize)]),
        known: &[f64],
        (factor, offset): (&mut [f64], usize),
        staging: &mut Vec<f64>,
    ) {
        let layout = separators.layout;
        let size = numbers[numbers.len() - 1].0;
        let (len, mut first) = (triangle(size), size);
        staging.resize(staging.len().max(LANES * (len + 1)), 0.0);
        for (&(_, number), front) in numbers.iter().zip(staging.chunks_exact_mut(len)) {
            let clique = layout.clique(number);
            first = first.min(clique.separator().len());
            separators.read(number, &clique, known, front);
            pad(front, clique.members.len()..size, 0.0, 1.0);
        }
        let lane =
            |lane: usize| bytemuck::cast_slice(&staging[lane.min(numbers.len() - 1) * len..]);
        gather(simd, std::array::from_fn(lane), &mut self.front[..len]);
        self.factorize(simd, first, size);
        let rows = &self.front[triangle(first)..len];
        scatter_all(simd, rows, &mut staging[..numbers.len() * rows.len()]);
        for (&(_, number), rows) in numbers.iter().zip(staging.chunks_exact(rows.len())) {
            let clique = layout.clique(number);
            let own =
                &rows[triangle(clique.separator().len()) - triangle(first)..][..clique.slots.len()];
            factor[clique.slots.start - offset..][..own.len()].copy_from_slice(own);
        }
    }
}

/// Makes some rows of a front those of independent variables.
#[inline(always)]
fn pad<T: Copy>(front: &mut [T], rows: std::ops::Range<usize>, zero: T, one: T) {
    for i in rows {
        front[triangle(i)..][..i].fill(zero);
        front[triangle(i) + i] = one;
    }
}

/// A clique's block as a full symmetric matrix.
pub(super) fn block(separators: &Separators, number: usize, known: &[f64]) -> Result<Vec<f64>> {
    let clique = separators.layout.clique(number);
    let size = clique.members.len();
    let mut block = filled(size * size, 0.0)?;
    separators.read(number, &clique, known, &mut block);
    for i in (0..size).rev() {
        block.copy_within(triangle(i)..triangle(i + 1), i * size);
    }
    for i in 0..size {
        (0..i).for_each(|j| block[j * size + i] = block[i * size + j]);
    }
    Ok(block)
}

/// One large clique's own rows of U.
fn factorize_large(
    context: Context,
    separators: &Separators,
    number: usize,
    known: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let clique = separators.layout.clique(number);
    let (first, size) = (clique.separator().len(), clique.members.len());
    let mut block = block(separators, number, known)?;
    let mut lower = blas::MatMut::from_column_major_slice_mut(&mut block, size, size);
    if !blas::eliminate(context, blas::ReborrowMut::rb_mut(&mut lower), size)? {
        out.fill(f64::NAN);
        return Ok(());
    }
    let mut rows = Matrix::zeros(size, size - first)?;
    (first..size).for_each(|i| rows.column_mut(i - first)[i] = 1.0);
    blas::solve_transposed(context, lower.as_ref(), rows.view_mut())?;
    for i in first..size {
        out[triangle(i) - triangle(first)..][..=i].copy_from_slice(&rows.column(i - first)[..=i]);
    }
    Ok(())
}

/// The largest clique that is worth a lane.
pub(super) const LARGEST_IN_LANES: usize = 176;

/// The factor of one matrix, with its cliques across the lanes. Returns a bound on its Σ_ii Θ_ii.
pub(super) fn factorize(
    context: Context,
    separators: &Separators,
    known: &[f64],
    mut factor: &mut [f64],
) -> Result<f64> {
    let layout = separators.layout;
    // A task is a run of cliques, long enough for those of like size to share the lanes.
    let (mut tasks, mut start, mut work) = (Vec::new(), 0, 0);
    for number in 0..layout.clique_count() {
        let clique = layout.clique(number);
        work += (clique.members.len() + 16).saturating_pow(3);
        let full = work > 1 << 25 && (number + 1 - start).is_multiple_of(LANES);
        if full || number + 1 == layout.clique_count() {
            let len = clique.slots.end - layout.clique(start).slots.start;
            tasks.push((start..number + 1, factor.split_off_mut(..len).expect("a slot each")));
            (start, work) = (number + 1, 0);
        }
    }
    let inner = if tasks.len() == 1 { context } else { context.serial() };
    let largest = layout.largest_clique().min(LARGEST_IN_LANES);
    with_simd!(simd => context.fold(
        tasks.into_iter(),
        || Ok((Kernel::new(simd, largest)?, Vec::new())),
        |(kernel, staging), (numbers, factor)| {
            let offset = layout.clique(numbers.start).slots.start;
            let mut numbers: Vec<(usize, usize)> = numbers.map(|number| (layout.clique(number).members.len(), number)).collect();
            numbers.sort_by_key(|&(size, _)| size);
            let mut rest = &numbers[..];
            while let Some(&(size, last)) = rest.last() {
                let near = rest.iter().rev().take(LANES).filter(|other| other.0 + 20 > size);
                let count = near.count();
                if size <= largest && suits_lanes(size, count) {
                    let group;
                    (rest, group) = rest.split_at(rest.len().saturating_sub(LANES));
                    kernel.across_cliques(simd, (separators, group), known, (factor, offset), staging);
                } else {
                    inner.check()?;
                    let slots = layout.clique(last).slots;
                    let out = &mut factor[slots.start - offset..slots.end - offset];
                    factorize_large(inner, separators, last, known, out)?;
                    kernel.inflation += f64::INFINITY;
                    rest = &rest[..rest.len() - 1];
                }
            }
            Ok(())
        },
    ).map(|states| states.iter().map(|state| state.0.inflation.reduce_sum()).sum()))
}

/// Sets `inflations` to Σ_ii Θ_ii by position.
///
/// No variable keeps less of its variance given a clique than given all the others, so a clique
/// is positive definite if these are finite and not huge for its members.
pub(super) fn screen(layout: &Elimination, known: &[f64], factor: &[f64], inflations: &mut [f64]) {
    inflations.fill(0.0);
    for (entry, &column) in factor.iter().zip(layout.lower().columns) {
        inflations[column as usize] += entry * entry;
    }
    for (position, inflation) in inflations.iter_mut().enumerate() {
        *inflation *= known[layout.diagonal(position)];
    }
}

/// The first clique that is not positive definite, of those that [`screen`] left in doubt.
pub(super) fn faulty_clique(
    context: Context,
    separators: &Separators,
    known: &[f64],
    (inflations, rtol): (&[f64], f64),
) -> Result<Option<usize>> {
    for number in 0..separators.layout.clique_count() {
        let members = separators.layout.clique(number).members;
        if members.iter().all(|&member| inflations[member as usize].abs() * rtol < 1.0) {
            continue;
        }
        context.check()?;
        let block = block(separators, number, known)?;
        let stack = Array::row_major("partial", &block, &[members.len(); 2]).matrices()?;
        let options = Options { rtol: Some(rtol), ..Options::default() };
        match dense::logdet(context, &stack, options, &mut [0.0]) {
            Err(Error::Matrix { .. }) => return Ok(Some(number)),
            outcome => outcome?,
        }
    }
    Ok(None)
}

/// The log determinant of the covariance whose factor has `diagonal(0..count)` in each lane.
#[inline(always)]
pub(super) fn logdets<S: Simd>(
    simd: S,
    count: usize,
    diagonal: impl Fn(usize) -> Lanes<S>,
) -> Lanes<S> {
    let (mut product, mut exponent) = (splat(simd, 1.0), splat(simd, 0.0));
    for position in 0..count {
        let (mantissa, more) = math::split_exponent(product * diagonal(position));
        (product, exponent) = (mantissa, exponent + more);
    }
    exponent.mul_add(std::f64::consts::LN_2, math::ln(product)) * -2.0
}

/// The log determinant of the covariance that one `factor` stands for.
pub(super) fn logdet(layout: &Elimination, factor: &[f64]) -> f64 {
    let ends = &layout.lower().starts[1..];
    with_simd!(simd => logdets(simd, ends.len().div_ceil(LANES), #[inline(always)] |group| {
        let entry = |lane| ends.get(LANES * group + lane).map_or(1.0, |&end| factor[end as usize - 1]);
        Lanes::load_array(simd, std::array::from_fn(entry))
    }).reduce_sum())
}
