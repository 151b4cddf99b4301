//! Where each clique's separator lies in the rows of earlier cliques.

use super::elimination::Elimination;
use super::pattern::{NONE, check_every};
use crate::simd::{filled, reserve};
use crate::{Context, Result};

/// For each separator's rows that are short and have gaps, one bit for each entry that is wanted.
#[derive(Debug)]
pub(crate) struct Masks {
    /// Where each clique's masks start in `bits`.
    pub starts: Vec<u32>,
    pub bits: Vec<u64>,
}

/// Whether the `wanted` columns are adjacent in `row`, which holds them all and ends with the last.
#[inline(always)]
pub(crate) fn is_run(row: &[u32], wanted: &[u32]) -> bool {
    row[row.len() - wanted.len()] == wanted[0]
}

impl Masks {
    pub fn of(context: Context, layout: &Elimination) -> Result<Self> {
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
