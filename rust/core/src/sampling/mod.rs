//! Samplers. Draw number i depends only on the seed, the parameters and i.

mod blocks;

pub use blocks::{Span, draw_in_blocks};
