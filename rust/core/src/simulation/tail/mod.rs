//! Far tails of a statistic by subset simulation (Au and Beck, 2001).
//!
//! A [`Chart`] turns independent standard normal *scores* into draws of a law. [`Chains`] move in
//! the space of scores, above a level of the statistic that rises stage by stage. The caller
//! evaluates the statistic, between [`Chains::propose`] and [`Chains::accept`].

mod chains;
mod chart;
mod chi;
mod columns;
mod matrix;
mod rows;

pub use chains::{Chains, RUNS, Stage};
pub use chart::{Chart, Part};
pub use chi::ChiTable;

use crate::simd::*;

/// Replaces the `taken` lanes of `old`. Hiding where the others come from keeps the compiler from
/// using a masked store, which is very slow on Zen 2 and 3.
#[inline(always)]
fn replace_where<S: Simd>(taken: Mask<S>, old: &mut [f64], new: Lanes<S>) {
    taken.select(new, std::hint::black_box(Lanes::from_slice(new.simd, old))).store_slice(old);
}
