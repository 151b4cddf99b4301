//! The engine for eight small matrices, one in each lane.

use smallvec::SmallVec;

use super::engine::{Engine, Goal, Partition, Window};
use super::symmetry::average;
use crate::blas::tiles::{
    backward, eliminate, forward, gram, invert_unit, regress, scale_and_clip, scale_columns, slot,
    tile_side, triangle, whole_tiles, with_side,
};
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Stack, Tolerance};
use crate::{Context, Result};

/// From this size on, keeping the upper triangles apart costs more in the cache than it saves.
const SMALLEST_CHECKED_IN_PLACE: usize = 16;

/// Eight matrices in [`tiles`](crate::blas::tiles). Both blocks of the partition are padded to whole
/// tiles with independent variables of variance 1.
pub struct Tiled<S: Simd> {
    simd: S,
    tolerance: Tolerance,
    side: usize,
    /// The number of tile rows.
    rows: usize,
    leading: usize,
    eliminated: usize,
    /// The lanes whose factorisation has already failed.
    failed: Flags,
    /// The tiles, one zero, and then scratch. That first takes the upper triangle.
    entries: Buffer<S>,
    /// Where the scratch starts.
    scratch: usize,
    /// By padded position: the variances, then the pivots' reciprocals.
    diagonals: Buffer<S>,
    staging: Vec<f64>,
    /// The next group, and this one's results.
    ahead: Lookahead,
    /// For each position, its padded position and the slot of its diagonal entry.
    places: SmallVec<[(u32, u32); 16]>,
    /// For each entry of a matrix, where it is read to.
    targets: Vec<u32>,
    /// The slots below the diagonal, in the order of their mirror images in the scratch.
    below: Vec<u32>,
    /// For each entry of a larger matrix, its slot, and all ones if its mirror image comes first.
    shared_targets: Vec<(u32, i32)>,
    /// Whether the last group was exactly symmetric, as the next then probably is.
    exact: bool,
    /// The slots of the padding that lies below the diagonal, and on it.
    padding: [SmallVec<[u32; 16]>; 2],
    /// For each window, the slot of each entry.
    windows: SmallVec<[Vec<u32>; 3]>,
}

impl<S: Simd> Tiled<S> {
    /// Room for a group, which will be stored through `windows`.
    pub fn new(
        simd: S,
        partition: &Partition,
        windows: &[Window],
        tolerance: Tolerance,
    ) -> Result<Self> {
        let (order, leading) = (&partition.order[..], partition.leading);
        let p = order.len();
        let side = tile_side::<S>(leading.max(p - leading));
        let gap = leading.next_multiple_of(side) - leading;
        let padded = |position| if position < leading { position } else { position + gap };
        let rows = (p + gap).div_ceil(side);
        let slots = triangle(rows) * side * side;

        let (mut targets, mut below) = (filled(p * p, 0)?, Vec::with_capacity(triangle(p)));
        for (i, &a) in order.iter().enumerate() {
            for (j, &b) in order[..=i].iter().enumerate() {
                let slot = slot(side, padded(i), padded(j)) as u32;
                targets[a.min(b) * p + a.max(b)] = (slots + 1 + below.len()) as u32;
                targets[a.max(b) * p + a.min(b)] = slot;
                if j < i {
                    below.push(slot);
                }
            }
        }
        let mut shared_targets =
            filled(if p < SMALLEST_CHECKED_IN_PLACE { 0 } else { p * p }, (0, 0))?;
        for (a, row) in shared_targets.chunks_exact_mut(p.max(1)).enumerate() {
            for (b, target) in row.iter_mut().enumerate() {
                *target = (targets[a.max(b) * p + a.min(b)], -i32::from(b < a));
            }
        }
        let mut padding = [SmallVec::new(), SmallVec::new()];
        for pad in (leading..leading + gap).chain(p + gap..rows * side) {
            for other in 0..rows * side {
                padding[usize::from(other == pad)]
                    .push(slot(side, pad.max(other), pad.min(other)) as u32);
            }
        }
        let slots_of = |window: &Window| {
            let mut table = Vec::with_capacity(window.rows.len() * window.columns.len());
            for &i in &window.rows {
                table.extend(window.columns.iter().map(|&j| match window.triangular && j > i {
                    true => slots as u32,
                    false => targets[order[i].max(order[j]) * p + order[i].min(order[j])],
                }));
            }
            table
        };
        Ok(Self {
            simd,
            tolerance,
            side,
            rows,
            leading,
            eliminated: 0,
            failed: 0,
            entries: Buffer::zeros(simd, 2 * slots + 1)?,
            scratch: slots + 1,
            diagonals: Buffer::zeros(simd, 2 * rows * side)?,
            staging: Vec::new(),
            ahead: Lookahead::default(),
            places: (0..p).map(padded).map(|i| (i as u32, slot(side, i, i) as u32)).collect(),
            padding,
            windows: windows.iter().map(slots_of).collect(),
            targets,
            below,
            shared_targets,
            exact: true,
        })
    }

    /// The numbers that one matrix has in window number `window`.
    pub(super) fn window_len(&self, window: usize) -> usize {
        self.windows[window].len()
    }

    #[inline(always)]
    fn reciprocals(&self) -> &[Lanes<S>] {
        &self.diagonals[self.rows * self.side..]
    }

    /// The tiles below the diagonal, over which prefetching is spread.
    #[inline(always)]
    fn steps(&self) -> usize {
        triangle(self.rows) - self.rows
    }

    /// The tile rows that the first `count` positions take.
    #[inline(always)]
    fn tiles_of(&self, count: usize) -> usize {
        if count == self.leading {
            whole_tiles(self.side, count + self.side - 1)
        } else {
            self.rows
        }
    }

    /// As [`Tiled::read`], but each entry takes the place of its mirror image, which is then lost.
    #[simd]
    fn read_in_place(&mut self, simd: S, stack: &Stack, first: usize) -> bool {
        let (entries, targets) = (&mut self.entries[..], &self.shared_targets[..]);
        let mut differences = [Words::splat(simd, 0); 2];
        stack.read_with(
            simd,
            first,
            &mut self.staging,
            #[inline(always)]
            |first, vectors| {
                let targets = &targets[first..first + vectors.len()];
                unrolled!(k => if k < vectors.len() {
                    let before = std::mem::replace(&mut entries[targets[k].0 as usize], vectors[k]);
                    let mask: Words<S> = fearless_simd::i32x16::splat(simd, targets[k].1).bitcast();
                    differences[k % 2] |= (vectors[k] - before).to_bits() & mask;
                });
            },
        );
        self.needs_no_average(differences[0] | differences[1])
    }

    /// Reads a group, and tells whether it is exactly symmetric and finite off the diagonal.
    #[simd]
    fn read(&mut self, simd: S, stack: &Stack, first: usize) -> bool {
        let (entries, targets) = (&mut self.entries[..], &self.targets[..]);
        stack.read_with(
            simd,
            first,
            &mut self.staging,
            #[inline(always)]
            |first, vectors| {
                let targets = &targets[first..first + vectors.len()];
                unrolled!(k => if k < vectors.len() { entries[targets[k] as usize] = vectors[k] });
            },
        );
        let mut differences = Words::splat(simd, 0);
        for (&slot, &upper) in self.below.iter().zip(&entries[self.scratch..]) {
            differences |= (entries[slot as usize] - upper).to_bits();
        }
        self.needs_no_average(differences)
    }

    /// Whether each matrix has no `differences` from its transpose, or else is masked by NaN, for
    /// which its diagonal will flag it.
    #[inline(always)]
    fn needs_no_average(&self, differences: Words<S>) -> bool {
        let first = self.entries[0];
        (Lanes::from_bits(differences).simd_eq(0.0) | !first.simd_eq(first)).all_true()
    }

    /// Averages the group that was read with its transpose.
    #[simd]
    #[inline(never)]
    fn average(&mut self, simd: S) -> Flags {
        let (entries, uppers) = self.entries.split_at_mut(self.scratch);
        let (zero, mut flags) = (splat(simd, 0.0), 0);
        let (scales, mut pairs) = (&mut self.diagonals[..], self.below.iter().zip(uppers));
        for (i, &(_, diagonal)) in self.places.iter().enumerate() {
            scales[i] = entries[diagonal as usize].abs().sqrt();
            for (&other, (&slot, &mut upper)) in scales[..i].iter().zip(&mut pairs) {
                let lower = &mut entries[slot as usize];
                *lower =
                    average([*lower, upper], scales[i] * other, self.tolerance, zero, &mut flags);
            }
        }
        scales[..self.places.len()].fill(zero);
        flags
    }

    /// [`Engine::find_dependent`], from the inverse of the factor.
    #[simd]
    fn find_dependent_by_inverse(&mut self, simd: S, share: Lanes<S>) -> Flags {
        let (side, rows) = (self.side, self.tiles_of(self.eliminated));
        let slots = triangle(rows) * side * side;
        self.entries.copy_within(..slots, self.scratch);
        with_side!(side, invert_unit(simd, &mut self.entries[self.scratch..], 0, rows));
        let (one, mut flags) = (self.zero() + 1.0, 0);
        for j in 0..rows * side {
            let (mut column, mut row) = (self.zero(), self.zero());
            for i in j..rows * side {
                let entry = self.entries[self.scratch + slot(side, i, j)];
                column = (entry * self.reciprocals()[i]).mul_add(entry, column);
            }
            for k in 0..=j {
                let entry = self.entries[self.scratch + slot(side, j, k)];
                row = (entry * self.diagonals[k]).mul_add(entry, row);
            }
            flags |= one.not_above(column * self.diagonals[j] * share)
                | one.not_above(row * self.reciprocals()[j] * self.tolerance.floor);
        }
        flags
    }
}

impl<S: Simd> Engine for Tiled<S> {
    type Number = Lanes<S>;

    #[inline(always)]
    fn zero(&self) -> Lanes<S> {
        splat(self.simd, 0.0)
    }

    #[inline(always)]
    fn load(&mut self, _: Context, stack: &Stack, first: usize) -> Result<Flags> {
        let hopeful = self.exact && !self.shared_targets.is_empty();
        self.exact = (hopeful && self.read_in_place(self.simd, stack, first))
            || self.read(self.simd, stack, first);
        let mut flags = if self.exact { 0 } else { self.average(self.simd) };
        self.ahead.clear();
        self.ahead.add(stack.memory_of_group(first + LANES), self.steps());
        let (zero, entries) = (self.zero(), &mut self.entries[..]);
        for (slots, value) in self.padding.iter().zip([zero, zero + 1.0]) {
            for &slot in slots {
                entries[slot as usize] = value;
            }
        }
        let (variances, mut finite) = (&mut self.diagonals[..], zero);
        for &(position, slot) in &self.places {
            variances[position as usize] = entries[slot as usize];
            finite = entries[slot as usize].mul_add(zero, finite);
        }
        flags |= finite.not_finite();
        self.failed = flags;
        Ok(flags)
    }

    #[inline(always)]
    fn will_store(&mut self, out: &[f64]) {
        self.ahead.add(out, self.steps());
    }

    #[inline(always)]
    fn variance(&self, i: usize) -> Lanes<S> {
        self.diagonals[self.places[i].0 as usize]
    }

    #[inline(always)]
    fn diagonal(&self, i: usize) -> Lanes<S> {
        self.entries[self.places[i].1 as usize]
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> Lanes<S> {
        self.entries[slot(self.side, self.places[i].0 as usize, self.places[j].0 as usize)]
    }

    #[inline(always)]
    fn eliminate(&mut self, _: Context, count: usize) -> Result<Flags> {
        let shape = (self.rows, self.tiles_of(count));
        let reciprocals = &mut self.diagonals[self.rows * self.side..];
        let (entries, scratch) = self.entries.split_at_mut(self.scratch);
        with_side!(
            self.side,
            eliminate(self.simd, entries, shape, reciprocals, scratch, &mut self.ahead)
        );
        self.eliminated = count;
        let mut positive = Mask::splat(self.simd, true);
        for &(_, slot) in &self.places[..count] {
            positive &= self.entries[slot as usize].simd_gt(f64::MIN_POSITIVE);
        }
        self.failed |= Flags::from(!(positive.to_bitmask() as u8));
        Ok(self.failed)
    }

    #[inline(always)]
    fn pivot(&self, i: usize) -> Lanes<S> {
        self.diagonal(i)
    }

    #[inline(always)]
    fn find_dependent(&mut self, _: Context, share: Lanes<S>) -> Result<Flags> {
        // No variable keeps less of its variance than the determinant of the correlations.
        let (one, mut bound) = (self.zero() + 1.0, share);
        for &(position, _) in &self.places[..self.eliminated] {
            bound *= self.diagonals[position as usize] * self.reciprocals()[position as usize];
        }
        let hopeless = self.failed | one.not_above(share);
        let doubtful = one.not_above(bound) & !hopeless;
        Ok(match doubtful {
            0 => hopeless,
            _ => hopeless | (doubtful & self.find_dependent_by_inverse(self.simd, share)),
        })
    }

    #[inline(always)]
    fn solve(&mut self, _: Context, goal: Goal, sides: &mut [Lanes<S>]) -> Result<()> {
        let (zero, p, padded) = (self.zero(), self.places.len(), self.rows * self.side);
        let columns = if sides.len() == p { p.min(1) } else { sides.len() / p };
        let (entries, scratch) = self.entries.split_at_mut(self.scratch);
        let (vector, reciprocals) = (&mut scratch[..padded], &self.diagonals[padded..]);
        for column in 0..columns {
            for i in 0..padded {
                vector[i] = if i < p { sides[i * columns + column] } else { zero };
            }
            // The tiles hold L D Lᵀ with a unit triangle.
            with_side!(self.side, forward(self.simd, entries, vector));
            if goal == Goal::Distance {
                let mut distance = zero;
                for (&entry, &reciprocal) in vector.iter().zip(reciprocals) {
                    distance = (entry * reciprocal).mul_add(entry, distance);
                }
                sides[column] = distance;
                continue;
            }
            if goal == Goal::Solution {
                for (entry, &reciprocal) in vector.iter_mut().zip(reciprocals) {
                    *entry *= reciprocal;
                }
                with_side!(self.side, backward(self.simd, entries, vector));
            }
            for i in 0..p {
                sides[i * columns + column] = vector[i];
            }
        }
        if goal == Goal::Whitened {
            for (row, reciprocal) in sides.chunks_mut(columns.max(1)).zip(reciprocals) {
                let root = reciprocal.sqrt();
                for entry in row {
                    *entry *= root;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn make_cholesky(&mut self) {
        let (entries, scratch) = self.entries.split_at_mut(self.scratch);
        let roots = &mut scratch[..self.rows * self.side];
        for (i, root) in roots.iter_mut().enumerate() {
            let pivot = &mut entries[slot(self.side, i, i)];
            *pivot = pivot.sqrt();
            *root = *pivot;
        }
        with_side!(self.side, scale_columns(self.simd, entries, roots));
    }

    #[inline(always)]
    fn invert(&mut self, _: Context, from: usize) -> Result<()> {
        let (from, to) = (if from == 0 { 0 } else { self.tiles_of(from) }, self.rows);
        let weights = &self.diagonals[self.rows * self.side..];
        let (entries, scratch) = self.entries.split_at_mut(self.scratch);
        with_side!(self.side, invert_unit(self.simd, entries, from, to));
        with_side!(self.side, gram(self.simd, entries, (from, to), weights, scratch));
        Ok(())
    }

    #[inline(always)]
    fn regress(&mut self, _: Context) -> Result<()> {
        let limit = self.tiles_of(self.eliminated);
        with_side!(self.side, regress(self.simd, &mut self.entries, self.rows, limit));
        Ok(())
    }

    #[inline(always)]
    fn standardize(
        &mut self,
        context: Context,
        (sign, limit): (f64, f64),
        out: &mut [f64],
    ) -> Result<Flags> {
        let (zero, mut flags) = (self.zero(), 0);
        let (entries, scratch) = self.entries.split_at_mut(self.scratch);
        let factors = &mut scratch[..self.rows * self.side];
        for (i, factor) in factors.iter_mut().enumerate() {
            self.ahead.step();
            let variance = &mut entries[slot(self.side, i, i)];
            flags |= variance.not_above(zero);
            (*factor, *variance) = (variance.sqrt().recip(), zero + 1.0);
        }
        let largest = with_side!(self.side, scale_and_clip(self.simd, entries, factors, sign));
        self.store(context, 0, out)?;
        Ok(flags | (zero + limit).not_above(largest))
    }

    #[inline(always)]
    fn store(&mut self, _: Context, window: usize, out: &mut [f64]) -> Result<()> {
        scatter(self.simd, &self.entries, &self.windows[window], out);
        Ok(())
    }
}
