//! The completion on a chordal graph: each variable regressed on its earlier neighbours.
//!
//! The result is the lower triangular U with Uᵀ U = Θ, stored by slots. A clique's own rows of U
//! are the last rows of the inverse of the Cholesky factor of its block. A block that is not
//! positive definite leaves rows that are not finite, which [`screen`] finds.

use super::fronts::Separators;
use crate::blas::tiles::{
    backward, eliminate, invert_unit, slot, tile_side, triangle, whole_tiles, with_side,
};
use crate::blas::{self, Matrix, algebra};
use crate::factor::crossover::factorizes_in_lanes;
use crate::factor::{self, Blocked, Engine, Partition};
use crate::graph::Elimination;
use crate::simd::*;
use crate::stack::{Array, Tolerance};
use crate::{Context, Result};

/// Factorises eight fronts, one in each lane.
pub(super) struct Kernel<S: Simd> {
    tiles: Buffer<S>,
    /// Reciprocal pivots, variances, and a row of tiles.
    scratch: Buffer<S>,
    /// For tiles of side 1 to 4, where each entry of a front lies. They grow as they are needed.
    places: [Vec<u32>; 4],
    separator: Vec<u32>,
    /// At least the sum of the Σ_ii Θ_ii so far, and so a first, free [`screen`].
    inflation: Lanes<S>,
}

impl<S: Simd> Kernel<S> {
    /// Room for cliques of up to `largest` variables.
    pub fn new(simd: S, largest: usize) -> Result<Self> {
        let padded = (largest + 2).next_multiple_of(4);
        Ok(Self {
            tiles: Buffer::zeros(simd, 16 * triangle(padded / 4))?,
            scratch: Buffer::zeros(simd, 6 * padded)?,
            places: Default::default(),
            separator: Vec::new(),
            inflation: splat(simd, 0.0),
        })
    }

    /// The tiles, and the place there of each entry of a front of this `size`.
    #[inline(always)]
    fn front(&mut self, size: usize) -> (&mut [Lanes<S>], &[u32]) {
        let side = tile_side::<S>(size);
        let (padded, places) =
            (whole_tiles(side, size + side - 1) * side, &mut self.places[side - 1]);
        if places.len() < triangle(padded) {
            *places = places_in_tiles(side, padded);
        }
        (&mut self.tiles, &places[..triangle(size)])
    }

    /// Sets `out` to rows `first..size` of U for the [`Kernel::front`], and adds to `inflation`.
    #[inline(always)]
    fn factorize(&mut self, simd: S, first: usize, size: usize, mut out: &mut [Lanes<S>]) {
        let (zero, side, tiles) = (splat(simd, 0.0), tile_side::<S>(size), &mut *self.tiles);
        let rows = whole_tiles(side, size + side - 1);
        let (padded, places) = (rows * side, &self.places[side - 1]);
        let (reciprocals, scratch) = self.scratch.split_at_mut(padded);
        let (variances, scratch) = scratch.split_at_mut(size);
        for &place in &places[triangle(size)..triangle(padded)] {
            tiles[place as usize] = zero;
        }
        for i in 0..padded {
            let diagonal = &mut tiles[places[triangle(i) + i] as usize];
            match variances.get_mut(i) {
                Some(variance) => *variance = *diagonal,
                None => *diagonal = zero + 1.0,
            }
        }
        with_side!(
            side,
            eliminate(simd, tiles, (rows, rows), reciprocals, scratch, &mut Lookahead::default())
        );
        let few = 5 * (size - first) <= size;
        if !few {
            with_side!(side, invert_unit(simd, tiles, 0, rows));
        }
        for i in first..size {
            let (row, scale) =
                (out.split_off_mut(..=i).expect("a slot each"), reciprocals[i].sqrt());
            let mut sum = zero;
            if few {
                let unit = &mut scratch[..whole_tiles(side, i + side) * side];
                unit.fill(zero);
                unit[i] = scale;
                with_side!(side, backward(simd, tiles, unit));
                for ((entry, &value), &variance) in row.iter_mut().zip(&*unit).zip(&*variances) {
                    (*entry, sum) = (value, (value * value).mul_add(variance, sum));
                }
            } else {
                for ((entry, &place), &variance) in
                    row.iter_mut().zip(&places[triangle(i)..]).zip(&*variances)
                {
                    *entry = tiles[place as usize] * scale;
                    sum = (*entry * *entry).mul_add(variance, sum);
                }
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
        let mut scratch = std::mem::take(&mut self.separator);
        for (number, clique) in separators.layout.cliques().enumerate() {
            let (first, size) = (clique.separator().len(), clique.members.len());
            let (tiles, places) = self.front(size);
            for (&place, &slot) in places.iter().zip(separators.slots(number, &mut scratch)) {
                tiles[place as usize] = known[slot as usize];
            }
            for (&place, &entry) in
                places[triangle(first)..].iter().zip(&known[clique.slots.clone()])
            {
                tiles[place as usize] = entry;
            }
            self.factorize(simd, first, size, &mut factor[clique.slots]);
        }
        self.separator = scratch;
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
        (staging, rows): (&mut Vec<f64>, &mut [Lanes<S>]),
    ) {
        let layout = separators.layout;
        let size = numbers[numbers.len() - 1].0;
        let (len, mut first) = (triangle(size), size);
        staging.resize(staging.len().max(LANES * (len + 1)), 0.0);
        for (&(_, number), front) in numbers.iter().zip(staging.chunks_exact_mut(len)) {
            let clique = layout.clique(number);
            first = first.min(clique.separator().len());
            separators.read(number, &clique, known, front);
            // A smaller clique is joined by independent variables.
            for i in clique.members.len()..size {
                front[triangle(i)..][..i].fill(0.0);
                front[triangle(i) + i] = 1.0;
            }
        }
        let lane =
            |lane: usize| bytemuck::cast_slice(&staging[lane.min(numbers.len() - 1) * len..]);
        let (tiles, places) = self.front(size);
        gather_with(
            simd,
            &std::array::from_fn(lane),
            len,
            #[inline(always)]
            |at, entries| {
                for (&place, &entry) in places[at..at + entries.len()].iter().zip(entries) {
                    tiles[place as usize] = entry
                }
            },
        );
        let rows = &mut rows[..len - triangle(first)];
        self.factorize(simd, first, size, rows);
        scatter_all(simd, rows, &mut staging[..numbers.len() * rows.len()]);
        for (&(_, number), rows) in numbers.iter().zip(staging.chunks_exact(rows.len())) {
            let clique = layout.clique(number);
            let own =
                &rows[triangle(clique.separator().len()) - triangle(first)..][..clique.slots.len()];
            factor[clique.slots.start - offset..][..own.len()].copy_from_slice(own);
        }
    }
}

#[cold]
fn places_in_tiles(side: usize, size: usize) -> Vec<u32> {
    let mut places = Vec::with_capacity(triangle(size));
    (0..size).for_each(|i| places.extend((0..i + 1).map(|j| slot(side, i, j) as u32)));
    places
}

/// Sets `block` to a clique's, as a full symmetric matrix.
fn read_block(
    separators: &Separators,
    number: usize,
    known: &[f64],
    block: &mut Matrix,
) -> Result<()> {
    let clique = separators.layout.clique(number);
    let size = clique.members.len();
    block.reshape(size, size)?;
    let (values, stride) = block.raw();
    separators.read(number, &clique, known, values);
    for i in (0..size).rev() {
        values.copy_within(triangle(i)..triangle(i + 1), i * stride);
    }
    mirror_rows(values, 0..size, stride);
    Ok(())
}

/// One large clique's own rows of U.
fn factorize_large(
    context: Context,
    (separators, number): (&Separators, usize),
    known: &[f64],
    [block, rows]: &mut [Matrix; 2],
    mut out: &mut [f64],
) -> Result<()> {
    let clique = separators.layout.clique(number);
    let (first, size) = (clique.separator().len(), clique.members.len());
    read_block(separators, number, known, block)?;
    if !algebra::factorize(context, block)? {
        out.fill(f64::NAN);
        return Ok(());
    }
    let (columns, skipped) = if 4 * (size - first) <= size {
        rows.reshape(size, size - first)?;
        rows.raw().0.fill(0.0);
        (first..size).for_each(|i| rows.column_mut(i - first)[i] = 1.0);
        blas::solve_transposed(context, block.view(), rows.view_mut())?;
        (rows, first)
    } else {
        blas::invert_lower(context, block.view_mut())?;
        let (values, stride) = block.raw();
        mirror_upper(values, size, stride);
        (block, 0)
    };
    for i in first..size {
        out.split_off_mut(..=i)
            .expect("a slot each")
            .copy_from_slice(&columns.column(i - skipped)[..=i]);
    }
    Ok(())
}

/// The numbers of some cliques, and their part of the factor.
type Task<'a> = (std::ops::Range<usize>, &'a mut [f64]);

/// Cuts the cliques into runs, long enough for those of like size to share the lanes.
fn tasks<'a>(layout: &Elimination, mut factor: &'a mut [f64]) -> Vec<Task<'a>> {
    let (mut tasks, mut start, mut work) = (Vec::new(), 0, 0);
    for number in 0..layout.clique_count() {
        let clique = layout.clique(number);
        work += (clique.members.len() + 16).saturating_pow(3);
        let whole = (number + 1 - start).is_multiple_of(LANES);
        let full = work > 1 << 25
            && (whole || !factorizes_in_lanes(clique.members.len(), layout.clique_count()));
        if full || number + 1 == layout.clique_count() {
            let len = clique.slots.end - layout.clique(start).slots.start;
            tasks.push((start..number + 1, factor.split_off_mut(..len).expect("a slot each")));
            (start, work) = (number + 1, 0);
        }
    }
    tasks
}

/// The factor of one matrix, with its cliques across the lanes. Returns a bound on its Σ_ii Θ_ii.
pub(super) fn factorize(
    context: Context,
    separators: &Separators,
    known: &[f64],
    factor: &mut [f64],
) -> Result<f64> {
    let layout = separators.layout;
    let tasks = tasks(layout, factor);
    // The threads share out the tasks, unless one clique is most of the work.
    let last_size = |(numbers, _): &Task| layout.clique(numbers.end - 1).members.len() as f64;
    let work: f64 = tasks.iter().map(|task| last_size(task).powi(3)).sum();
    let lopsided = (layout.largest_clique() as f64).powi(3) > 0.6 * work.max(1e8);
    let (outer, inner) = match tasks.len() == 1 || lopsided {
        true => (context.serial(), context),
        false => (context, context.serial()),
    };
    let fits = |&size: &usize| factorizes_in_lanes(size, layout.clique_count());
    let largest = Some(layout.largest_clique()).filter(fits).unwrap_or_else(|| {
        layout.cliques().map(|clique| clique.members.len()).filter(fits).max().unwrap_or(0)
    });
    with_simd!(simd => outer.fold(
        tasks.into_iter(),
        || Ok((Kernel::new(simd, largest)?, Vec::new(), Buffer::zeros(simd, triangle(largest))?, Default::default())),
        |(kernel, staging, rows, room), (numbers, factor)| {
            let offset = layout.clique(numbers.start).slots.start;
            let mut numbers: Vec<(usize, usize)> = numbers.map(|number| (layout.clique(number).members.len(), number)).collect();
            numbers.sort_by_key(|&(size, _)| size);
            let mut rest = &numbers[..];
            while let Some(&(size, last)) = rest.last() {
                let near = rest.iter().rev().take(LANES).filter(|other| other.0 + 20 > size);
                let count = near.count();
                // The larger the cliques, the fewer lanes may be left idle.
                if size <= largest.min(22 * count) {
                    let group;
                    (rest, group) = rest.split_at(rest.len().saturating_sub(LANES));
                    kernel.across_cliques(simd, (separators, group), known, (factor, offset), (staging, rows));
                } else {
                    inner.check()?;
                    let slots = layout.clique(last).slots;
                    let out = &mut factor[slots.start - offset..slots.end - offset];
                    factorize_large(inner, (separators, last), known, room, out)?;
                    kernel.inflation += f64::INFINITY;
                    rest = &rest[..rest.len() - 1];
                }
            }
            Ok(())
        },
    ).map(|states| states.iter().map(|state| state.0.inflation.reduce_sum()).sum()))
}

/// Σ_ii Θ_ii by position.
///
/// No variable keeps less of its variance given a clique than given all the others, so a clique
/// is positive definite if these are finite and not huge for its members.
pub(super) fn screen(layout: &Elimination, known: &[f64], factor: &[f64]) -> Result<Vec<f64>> {
    let mut inflations = zeros(layout.order.len())?;
    for (entry, &column) in factor.iter().zip(layout.lower().columns) {
        inflations[column as usize] += entry * entry;
    }
    for (position, inflation) in inflations.iter_mut().enumerate() {
        *inflation *= known[layout.diagonal(position)];
    }
    Ok(inflations)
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
        let mut block = Matrix::default();
        read_block(separators, number, known, &mut block)?;
        let (values, stride) = block.raw();
        let mut array = Array::row_major("partial", values, &[members.len(), stride]);
        array.shape[1] = members.len();
        let stack = array.matrices()?;
        let (whole, tolerance) =
            (Partition::whole(stack.rows), Tolerance::new(&stack, Some(rtol))?);
        let mut engine = Blocked::new(&whole, &[], tolerance)?;
        engine.load(context, &stack, 0)?;
        if factor::factorize(&mut engine, context, tolerance)? != 0 {
            return Ok(Some(number));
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
