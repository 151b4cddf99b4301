//! A clique's block of a matrix that is stored by slots, as a packed lower triangle: its front.

use crate::blas::tiles::triangle;
use crate::graph::{Clique, Elimination, Masks, cached, check_every, is_run};
use crate::simd::filled;
use crate::{Context, Result};

/// Finds the slots of each separator's packed triangle. They lie in the rows of earlier cliques.
pub(super) struct Separators<'a> {
    pub layout: &'a Elimination,
    masks: &'a Masks,
    /// Where each clique's slots start in `table`. Empty if they are found anew each time.
    starts: Vec<usize>,
    table: Vec<u32>,
}

impl<'a> Separators<'a> {
    /// For one pass over the cliques.
    pub fn new(context: Context, layout: &'a Elimination) -> Result<Self> {
        let masks = cached(&layout.masks, || Masks::of(context, layout))?;
        Ok(Self { layout, masks, starts: Vec::new(), table: Vec::new() })
    }

    /// For many passes: the slots are kept, unless they are far more than the matrix has.
    pub fn tabulated(context: Context, layout: &'a Elimination) -> Result<Self> {
        let (plain, mut starts) =
            (Self::new(context, layout)?, filled(layout.clique_count() + 1, 0)?);
        for number in 0..layout.clique_count() {
            starts[number + 1] = starts[number] + triangle(layout.clique(number).separator().len());
        }
        let total = starts[layout.clique_count()];
        if total > (8 * layout.slot_count()).max(1 << 20) {
            return Ok(plain);
        }
        let (mut table, mut scratch) = (filled(total, 0)?, Vec::new());
        for number in 0..layout.clique_count() {
            check_every(context, number)?;
            table[starts[number]..starts[number + 1]]
                .copy_from_slice(plain.slots(number, &mut scratch));
        }
        Ok(Self { starts, table, ..plain })
    }

    #[inline(always)]
    pub fn slots<'s>(&'s self, number: usize, scratch: &'s mut Vec<u32>) -> &'s [u32] {
        if let Some(&end) = self.starts.get(number + 1) {
            return &self.table[self.starts[number]..end];
        }
        let separator = self.layout.clique(number).separator();
        let len = triangle(separator.len());
        scratch.resize(scratch.len().max(len), 0);
        let count = |first: usize, out: &mut [u32]| {
            out.iter_mut().enumerate().for_each(|(j, slot)| *slot = (first + j) as u32)
        };
        self.visit((number, separator), scratch, count, |slot| slot as u32);
        &scratch[..len]
    }

    /// Copies a clique's front out of `values`.
    #[inline(always)]
    pub fn read(&self, number: usize, clique: &Clique, values: &[f64], front: &mut [f64]) {
        let copy =
            |first: usize, out: &mut [f64]| out.copy_from_slice(&values[first..][..out.len()]);
        self.visit((number, clique.separator()), front, copy, |slot| values[slot]);
        copy(
            clique.slots.start,
            &mut front[triangle(clique.separator().len())..][..clique.slots.len()],
        );
    }

    /// Fills a separator's triangle, by a `run` of slots from some first one or by a `single` one.
    #[inline(always)]
    fn visit<T>(
        &self,
        (number, separator): (usize, &[u32]),
        out: &mut [T],
        run: impl Fn(usize, &mut [T]),
        single: impl Fn(usize) -> T,
    ) {
        let (lower, mut next_mask) = (self.layout.lower(), self.masks.starts[number] as usize);
        for (i, &member) in separator.iter().enumerate() {
            let (row, start) = (lower.row(member as usize), lower.starts[member as usize] as usize);
            let (wanted, out) = (&separator[..=i], &mut out[triangle(i)..][..=i]);
            if is_run(row, wanted) {
                run(start + row.len() - wanted.len(), out);
            } else if row.len() <= 64 {
                let mut mask = self.masks.bits[next_mask];
                next_mask += 1;
                for entry in out {
                    *entry = single(start + mask.trailing_zeros() as usize);
                    mask &= mask.wrapping_sub(1);
                }
            } else if row.len() > 8 * i {
                for (entry, &column) in out.iter_mut().zip(wanted) {
                    *entry = single(start + row.partition_point(|&other| other < column));
                }
            } else {
                let mut rest = row.iter().zip(start..);
                for (entry, column) in out.iter_mut().zip(wanted) {
                    *entry =
                        single(rest.find(|other| other.0 == column).map_or(start, |other| other.1));
                }
            }
        }
    }
}

/// Copies a clique's front out of `values`, given its separator's slots and its own rows.
#[inline(always)]
pub(super) fn load(values: &[f64], separator: &[u32], own: &[f64], front: &mut [f64]) {
    for (entry, &slot) in front.iter_mut().zip(separator) {
        *entry = values[slot as usize];
    }
    front[separator.len()..][..own.len()].copy_from_slice(own);
}

/// The reverse of [`load`], with the clique's own rows at `own`.
#[inline(always)]
pub(super) fn store(
    front: &[f64],
    separator: &[u32],
    own: std::ops::Range<usize>,
    values: &mut [f64],
) {
    for (&entry, &slot) in front.iter().zip(separator) {
        values[slot as usize] = entry;
    }
    let rows = &front[separator.len()..][..own.len()];
    values[own].copy_from_slice(rows);
}
