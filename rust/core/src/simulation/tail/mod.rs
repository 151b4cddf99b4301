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
