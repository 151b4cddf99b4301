//! The singular value decomposition, from the eigenvectors of the rows' inner products.
//!
//! Squaring hides what is far below the largest value. So the rows are turned by those vectors,
//! the long ones are settled, and the short ones are decomposed again on their own scale.

use super::decomposition::*;
use crate::simd::filled;
use crate::{Context, Result};

/// A row is settled if its square is at least this share of the largest in its round.
const RESOLUTION: f64 = 1e-4;
/// A row that is at least this share of the longest comes out orthogonal to the earlier ones.
const ORTHOGONAL: f64 = 0.1;

/// For a group of matrices of k rows, and at least as many columns.
pub(crate) struct Singular<N> {
    /// The matrix, and then its right vectors as rows.
    pub rows: Vec<N>,
    /// The left vectors as rows.
    pub basis: Vec<N>,
    /// Descending.
    pub values: Vec<N>,
    /// As long as `rows`.
    pub spare: Vec<N>,
    /// How much of each axis the settled rows span.
    leverage: Vec<N>,
    work: Decomposition<N>,
}

impl<N: Solver> Singular<N> {
    pub fn new(zero: N, k: usize, width: usize) -> Result<Self> {
        Ok(Self {
            rows: N::room(zero, k * width)?,
            basis: N::room(zero, k * k)?,
            values: filled(k, zero)?,
            spare: N::room(zero, k * width)?,
            leverage: filled(width, zero)?,
            work: Decomposition::new(zero, k, k)?,
        })
    }

    /// Decomposes `rows`, which must be finite.
    #[inline(always)]
    pub fn solve(&mut self, context: Context) -> Result<()> {
        let (zero, k, width) = (self.work.zero, self.work.p, self.leverage.len());
        let unit = unit_of(N::largest(&self.rows));
        scale(&mut self.rows, (zero + 1.0) / unit);
        self.leverage.fill(zero);
        let (mut done, mut noise) = (0, zero);
        while done < k {
            let (open, mut smaller) = (k - done, None);
            let work = match done {
                0 => &mut self.work,
                _ => smaller.insert(Decomposition::new(zero, open, open)?),
            };
            N::gram(
                context,
                [open, width],
                (&self.rows[done * width..], false),
                &mut work.entries,
            )?;
            work.solve(context, Order::Descending)?;
            let mut turn = |rows: &mut [N]| {
                let shape = [open, rows.len() / open, open];
                N::multiply(context, shape, (&work.vectors, false), (rows, false), &mut self.spare)
                    .map(|()| rows.copy_from_slice(&self.spare[..rows.len()]))
            };
            turn(&mut self.rows[done * width..])?;
            if done == 0 {
                self.basis.copy_from_slice(&work.vectors);
                noise = work.values[0].root() * (4.0 * f64::EPSILON);
            } else {
                turn(&mut self.basis[done * k..])?;
            }

            // Rounding noise is not worth resolving, and one last row has nothing to mix with.
            let bar =
                work.values[0].if_above(noise * noise, work.values[0] * RESOLUTION, zero - 1.0);
            let mut count = 1;
            while count < open && (count + 1 == open || work.values[count].not_above(bar) == 0) {
                count += 1;
            }
            for j in done..done + count {
                self.settle(context, j, noise)?;
            }
            done += count;
            self.remove_earlier(context, done, k - done)?;
        }
        scale(&mut self.values, unit);
        Ok(())
    }

    /// Turns row `j` into a value and a unit vector. Any free direction will do for a zero.
    #[inline(always)]
    fn settle(&mut self, context: Context, j: usize, noise: N) -> Result<()> {
        let (zero, width) = (self.work.zero, self.leverage.len());
        let mut length = self.length(j);
        if j > 0 && length.not_above(self.values[0] * ORTHOGONAL) != 0 {
            self.remove_earlier(context, j, 1)?;
            length = self.length(j);
        }
        let value = length.if_above(noise, length, zero);
        self.values[j] = if j > 0 { value.at_most(self.values[j - 1]) } else { value };
        if length.not_above(noise) != 0 {
            let (mut least, mut freest) = (zero + 2.0, zero);
            for (i, &share) in self.leverage.iter().enumerate() {
                freest = least.if_above(share, zero + i as f64, freest);
                least = least.at_most(share);
            }
            for (i, entry) in self.rows[j * width..][..width].iter_mut().enumerate() {
                let axis = (freest - i as f64).magnitude().if_above(zero, zero, zero + 1.0);
                *entry = length.if_above(noise, *entry, axis);
            }
            self.remove_earlier(context, j, 1)?;
            length = self.length(j);
        }
        let row = &mut self.rows[j * width..][..width];
        scale(row, (zero + 1.0) / length);
        for (share, &entry) in self.leverage.iter_mut().zip(&*row) {
            *share = share.plus_product(entry, entry);
        }
        Ok(())
    }

    #[inline(always)]
    fn length(&self, j: usize) -> N {
        let row = &self.rows[j * self.leverage.len()..][..self.leverage.len()];
        N::dot(row, row).root()
    }

    /// Takes from `count` rows their parts along the `first` rows before them.
    #[inline(always)]
    fn remove_earlier(&mut self, context: Context, first: usize, count: usize) -> Result<()> {
        if first == 0 || count == 0 {
            return Ok(());
        }
        let (width, overlaps) = (self.leverage.len(), &mut self.work.entries[..count * first]);
        let (earlier, rows) = self.rows.split_at_mut(first * width);
        N::multiply(context, [count, first, width], (rows, false), (earlier, true), overlaps)?;
        let parts = &mut self.spare[..count * width];
        N::multiply(context, [count, width, first], (overlaps, false), (earlier, false), parts)?;
        for (entry, &part) in rows.iter_mut().zip(&*parts) {
            *entry = *entry - part;
        }
        Ok(())
    }
}
