//! A clique's block of a matrix that is stored by slots, as a packed lower triangle: its front.

use crate::blas::tiles::triangle;
use crate::graph::{Clique, Elimination, NONE, cached, check_every};
use crate::simd::{filled, reserve};
use crate::{Context, Result};

/// Finds the slots of each separator's packed triangle. They lie in the rows of earlier cliques.
pub(super) struct Separators<'a> {
    pub layout: &'a Elimination,
    masks: &'a Masks,
    /// Where each clique's slots start in `table`. Empty if they are found anew each time.
    starts: Vec<usize>,
    table: Vec<u32>,
}

/// For each separator's rows that are short and have gaps, one bit for each entry that is wanted.
#[derive(Debug)]
pub(crate) struct Masks {
    starts: Vec<u32>,
    bits: Vec<u64>,
}

/// Whether a row ends with exactly the `wanted` columns, which it holds and of which it ends with
/// the last.
#[inline(always)]
fn is_run(row: &[u32], wanted: &[u32]) -> bool {
    row[row.len() - wanted.len()] == wanted[0]
}

impl Masks {
    fn of(context: Context, layout: &Elimination) -> Result<Self> {
        let (mut starts, mut bits) = (filled(layout.clique_count(), 0)?, Vec::new());
        let mut last_wanted_by = filled(layout.order.len(), NONE)?;
        for number in 0..layout.clique_count() {
            check_every(context, number)?;
            starts[number] = bits.len() as u32;
            let separator = layout.clique(number).separator();
            for (i, &member) in separator.iter().enumerate() {
                last_wanted_by[member as usize] = number as u32;
                let row = layout.lower().row(member as usize);
                if row.len() <= 64 && !is_run(row, &separator[..=i]) {
                    let wanted =
                        |&column: &u32| u64::from(last_wanted_by[column as usize] == number as u32);
                    reserve(&mut bits, 1)?;
                    bits.push(row.iter().rev().fold(0, |mask, column| 2 * mask + wanted(column)));
                }
            }
        }
        Ok(Self { starts, bits })
    }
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
