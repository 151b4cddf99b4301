//! Random numbers on lanes.
//!
//! Draws are cut into blocks of a size that depends only on the law. Each block has its own
//! [`Stream`], found from the seed and the block's number, so any range can be drawn anywhere.

mod blocks;
mod chi_square;
mod normal;
mod stream;
#[cfg(test)]
mod tests;

pub use blocks::{Span, draw_in_blocks};
pub use chi_square::{ChiSquare, ChiSquareSampler};
pub use stream::{Seed, Stream};

/// Normals are the same whether they are made in one call or in calls for this many vectors each.
pub const NORMALS_AT_ONCE: usize = 64;
