//! The engine for eight small matrices, one in each lane.

mod transfer;

use std::ops::{Deref, DerefMut};

use super::engine::{Engine, Goal, Partition, Window};
use crate::blas::tiles::*;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Stack, Tolerance};
use crate::{Context, Result};
use transfer::Routes;

/// Eight matrices in [`tiles`](crate::blas::tiles). Both blocks of the partition are padded to whole
/// tiles with independent variables of variance 1.
///
/// If `P` is not 0, the matrices have that many rows, at most four, and are one tile without
/// padding. Their loops and tables, which would take longer than the arithmetic, then vanish.
pub struct Tiled<S: Simd, const P: usize = 0> {
    simd: S,
    tolerance: Tolerance,
    side: usize,
    /// The number of tile rows.
    rows: usize,
    leading: usize,
    eliminated: usize,
    /// The lanes whose factorisation has already failed.
    failed: Flags,
    /// The [`Parts`], with one zero after the first.
    buffer: Storage<S, P>,
    /// The next group, and this one's results.
    ahead: Lookahead,
    /// For each position, where the buffer has its variance and its diagonal entry.
    places: Vec<[u32; 2]>,
    routes: Routes,
}

/// One tile is kept in the engine itself, where the compiler can see that nothing else changes it.
struct Storage<S: Simd, const P: usize> {
    own: [[Lanes<S>; P]; 11],
    heap: Buffer<S>,
}

impl<S: Simd, const P: usize> Deref for Storage<S, P> {
    type Target = [Lanes<S>];

    #[inline(always)]
    fn deref(&self) -> &[Lanes<S>] {
        if P > 0 { self.own.as_flattened() } else { &self.heap }
    }
}

impl<S: Simd, const P: usize> DerefMut for Storage<S, P> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes<S>] {
        if P > 0 { self.own.as_flattened_mut() } else { &mut self.heap }
    }
}

struct Parts<'a, S: Simd> {
    entries: &'a mut [Lanes<S>],
    scratch: &'a mut [Lanes<S>],
    /// By padded position, as are the pivots' reciprocals.
    variances: &'a mut [Lanes<S>],
    reciprocals: &'a mut [Lanes<S>],
    ahead: &'a mut Lookahead,
}

/// [`with_side`], unless the side is `P`.
macro_rules! with_own_side {
    ($side:expr, $function:ident($($argument:expr),*)) => {
        if const { P > 0 } {
            $function::<S, P>($($argument),*)
        } else {
            with_side!($side, $function($($argument),*))
        }
    };
}

impl<S: Simd, const P: usize> Tiled<S, P> {
    /// Room for a group, which will be stored through `windows`.
    pub fn new(
        simd: S,
        partition: &Partition,
        windows: &[Window],
        tolerance: Tolerance,
    ) -> Result<Self> {
        let (p, leading) = (partition.order.len(), partition.leading);
        let side = if P > 0 { P } else { tile_side::<S>(leading.max(p - leading)) };
        let gap = if P > 0 { 0 } else { leading.next_multiple_of(side) - leading };
        let padded = |position| if position < leading { position } else { position + gap };
        let rows = (p + gap).div_ceil(side);
        let variances = 2 * triangle(rows) * side * side + 1;
        let len = if P > 0 { 0 } else { variances + 2 * rows * side };
        Ok(Self {
            simd,
            tolerance,
            side,
            rows,
            leading,
            eliminated: 0,
            failed: 0,
            buffer: Storage { own: [[splat(simd, 0.0); P]; 11], heap: Buffer::zeros(simd, len)? },
            ahead: Lookahead::default(),
            places: (0..p)
                .map(padded)
                .map(|i| [variances + i, slot(side, i, i)].map(|at| at as u32))
                .collect(),
            routes: Routes::new(partition, windows, [side, rows, gap])?,
        })
    }

    /// The numbers that one matrix has in window number `window`.
    pub(super) fn window_len(&self, window: usize) -> usize {
        self.routes.windows[window].len()
    }

    /// The side of the tiles, and the number of tile rows.
    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        if P > 0 { (P, 1) } else { (self.side, self.rows) }
    }

    /// The entries of all the tiles.
    #[inline(always)]
    fn slots(&self) -> usize {
        let (side, rows) = self.shape();
        triangle(rows) * side * side
    }

    /// Where the buffer has the variance of position `i`, and its diagonal entry.
    #[inline(always)]
    fn place(places: &[[u32; 2]], i: usize) -> [usize; 2] {
        if P > 0 {
            [2 * P * P + 1 + i, i * P + i]
        } else {
            [places[i][0] as usize, places[i][1] as usize]
        }
    }

    #[inline(always)]
    fn parts(&mut self) -> Parts<'_, S> {
        let ((side, rows), slots) = (self.shape(), self.slots());
        let all = &mut self.buffer[..2 * (slots + rows * side) + 1];
        let (entries, rest) = all.split_at_mut(slots + 1);
        let (scratch, diagonals) = rest.split_at_mut(slots);
        let (variances, reciprocals) = diagonals.split_at_mut(rows * side);
        Parts { entries, scratch, variances, reciprocals, ahead: &mut self.ahead }
    }

    /// The tile rows that the first `count` positions take.
    #[inline(always)]
    fn tiles_of(&self, count: usize) -> usize {
        match P == 0 && count == self.leading {
            true => whole_tiles(self.side, count + self.side - 1),
            false => self.shape().1,
        }
    }

    /// [`Engine::find_dependent`], from the inverse of the factor.
    #[simd]
    #[inline(never)]
    fn find_dependent_by_inverse(&mut self, simd: S, share: Lanes<S>) -> Flags {
        let (side, rows, floor) = (self.side, self.tiles_of(self.eliminated), self.tolerance.floor);
        let count = if P > 0 { self.eliminated } else { rows * side };
        let (slots, zero, mut flags) = (triangle(rows) * side * side, self.zero(), 0);
        let Parts { entries, scratch: inverse, variances, reciprocals, .. } = self.parts();
        inverse[..slots].copy_from_slice(&entries[..slots]);
        with_own_side!(side, invert_unit(simd, inverse, 0, rows));
        for j in 0..count {
            let (mut column, mut row) = (zero, zero);
            for i in j..count {
                let entry = inverse[slot(side, i, j)];
                column = (entry * reciprocals[i]).mul_add(entry, column);
            }
            for k in 0..=j {
                let entry = inverse[slot(side, j, k)];
                row = (entry * variances[k]).mul_add(entry, row);
            }
            flags |= (zero + 1.0).not_above(column * variances[j] * share)
                | (zero + 1.0).not_above(row * reciprocals[j] * floor);
        }
        flags
    }
}

impl<S: Simd, const P: usize> Engine for Tiled<S, P> {
    type Number = Lanes<S>;

    #[inline(always)]
    fn zero(&self) -> Lanes<S> {
        splat(self.simd, 0.0)
    }

    #[inline(always)]
    fn size(&self) -> usize {
        if P > 0 { P } else { self.places.len() }
    }

    #[inline(always)]
    fn load(&mut self, _: Context, stack: &Stack, first: usize) -> Result<Flags> {
        let flags = self.read(stack, first);
        if P == 0 {
            self.ahead.clear();
            self.ahead.add(stack.memory_of_group(first + LANES));
        }
        let (zero, p, mut finite) = (self.zero(), self.size(), self.zero());
        let (buffer, places) = (&mut self.buffer[..], &self.places[..]);
        for i in 0..p {
            let [variance, diagonal] = Self::place(places, i);
            buffer[variance] = buffer[diagonal];
            finite = buffer[diagonal].mul_add(zero, finite);
        }
        self.failed = flags | finite.not_finite();
        Ok(self.failed)
    }

    #[inline(always)]
    fn will_store(&mut self, out: &[f64]) {
        if P == 0 {
            self.ahead.add(out);
        }
    }

    #[inline(always)]
    fn variance(&self, i: usize) -> Lanes<S> {
        self.buffer[Self::place(&self.places, i)[0]]
    }

    #[inline(always)]
    fn diagonal(&self, i: usize) -> Lanes<S> {
        self.buffer[Self::place(&self.places, i)[1]]
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> Lanes<S> {
        let padded = |i| Self::place(&self.places, i)[0] - 2 * self.slots() - 1;
        self.buffer[slot(self.shape().0, padded(i), padded(j))]
    }

    #[inline(always)]
    fn eliminate(&mut self, _: Context, count: usize) -> Result<Flags> {
        let (simd, (side, rows), limit) = (self.simd, self.shape(), self.tiles_of(count));
        let Parts { entries, scratch, reciprocals, ahead, .. } = self.parts();
        if const { P > 0 } {
            let tile = &mut as_tiles_mut::<S, P>(entries)[0];
            factorize_tile(tile, count, &mut reciprocals.as_chunks_mut().0[0]);
        } else {
            with_side!(side, eliminate(simd, entries, (rows, limit), reciprocals, scratch, ahead));
        }
        self.eliminated = count;
        let mut positive = Mask::splat(simd, true);
        for i in 0..count.min(self.size()) {
            positive &= self.diagonal(i).simd_gt(f64::MIN_POSITIVE);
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
        let (side, rows) = self.shape();
        for i in 0..self.eliminated.min(self.size()) {
            let at = Self::place(&self.places, i)[0];
            bound *= self.buffer[at] * self.buffer[at + rows * side];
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
        let (simd, zero, p, side) = (self.simd, self.zero(), self.size(), self.side);
        let columns = if sides.len() == p { p.min(1) } else { sides.len() / p };
        let Parts { entries, scratch, reciprocals, .. } = self.parts();
        let (vector, reciprocals) = (&mut scratch[..reciprocals.len()], &*reciprocals);
        for column in 0..columns {
            for i in 0..vector.len() {
                vector[i] = if i < p { sides[i * columns + column] } else { zero };
            }
            // The tiles hold L D Lᵀ with a unit triangle.
            with_own_side!(side, forward(simd, entries, vector));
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
                with_own_side!(side, backward(simd, entries, vector));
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
        let (simd, (side, rows)) = (self.simd, self.shape());
        let Parts { entries, scratch, .. } = self.parts();
        let roots = &mut scratch[..rows * side];
        for (i, root) in roots.iter_mut().enumerate() {
            let pivot = &mut entries[slot(side, i, i)];
            *pivot = pivot.sqrt();
            *root = *pivot;
        }
        with_own_side!(side, scale_columns(simd, entries, roots));
    }

    #[inline(always)]
    fn invert(&mut self, _: Context, from: usize) -> Result<()> {
        let (simd, (side, to)) = (self.simd, self.shape());
        let from = if from == 0 { 0 } else { self.tiles_of(from) };
        let Parts { entries, scratch, reciprocals, ahead, .. } = self.parts();
        if const { P > 0 } {
            let tile = &mut as_tiles_mut::<S, P>(entries)[0];
            invert_tile(tile, &reciprocals.as_chunks().0[0]);
        } else {
            with_side!(side, invert_unit(simd, entries, from, to));
            with_side!(side, gram(simd, entries, (from, to), reciprocals, scratch, ahead));
        }
        Ok(())
    }

    #[inline(always)]
    fn regress(&mut self, _: Context) -> Result<()> {
        let (simd, (side, rows), count) = (self.simd, self.shape(), self.eliminated);
        let (limit, entries) = (self.tiles_of(count), self.parts().entries);
        if const { P > 0 } {
            let tile = &mut as_tiles_mut::<S, P>(entries)[0];
            unrolled!(k in 2 1 => for r in k + 1..P {
                if (k + 1..=r).contains(&count) {
                    for c in 0..k {
                        tile[r][c] = (-tile[r][k]).mul_add(tile[k][c], tile[r][c]);
                    }
                }
            });
        } else {
            with_side!(side, regress(simd, entries, rows, limit));
        }
        Ok(())
    }

    #[inline(always)]
    fn standardize(
        &mut self,
        _: Context,
        (sign, limit): (f64, f64),
        out: &mut [f64],
    ) -> Result<Flags> {
        let (simd, (side, rows), zero, mut flags) = (self.simd, self.shape(), self.zero(), 0);
        let Parts { entries, scratch, ahead, .. } = self.parts();
        let factors = &mut scratch[..rows * side];
        for (i, factor) in factors.iter_mut().enumerate() {
            ahead.step();
            let variance = &mut entries[slot(side, i, i)];
            flags |= variance.not_above(zero);
            (*factor, *variance) = (variance.sqrt().recip(), zero + 1.0);
        }
        let largest = with_own_side!(side, scale_and_clip(simd, entries, factors, sign));
        self.write(0, out);
        Ok(flags | (zero + limit).not_above(largest))
    }

    #[inline(always)]
    fn store(&mut self, _: Context, window: usize, out: &mut [f64]) -> Result<()> {
        self.write(window, out);
        Ok(())
    }
}
