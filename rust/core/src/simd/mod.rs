//! Eight lanes of `f64`, compiled for each instruction set and chosen at run time.
//!
//! A kernel is generic over `S: Simd` and is entered through `with_simd!`. Every function on the
//! way to a vector operation is either `#[simd]` or `#[inline(always)]`, closures included:
//! anything else is compiled for the baseline and runs many times slower.

pub mod binet;
mod buffer;
mod level;
mod lookahead;
pub mod math;
mod memory;
pub mod number;
pub mod shapes;
mod shuffle;
mod square;
mod transpose;
mod twin;
pub mod wide;

pub use buffer::Buffer;
pub use fearless_simd::prelude::*;
pub(crate) use fearless_simd_macros::simd;
use level::is_wide;
pub(crate) use level::with_simd;
pub use level::{InstructionSet, instruction_set, level};
pub use lookahead::Lookahead;
pub use memory::{
    Twin, collected, filled, flatten, flatten_mut, populate, prefetch, require_room, reserve, zeros,
};
pub use shuffle::{totals, transpose};
pub use square::*;
pub use transpose::*;

/// The logical width. It is the same on every CPU, so streams and groupings are too.
pub const LANES: usize = 8;

/// One number in each lane.
pub type Lanes<S> = fearless_simd::f64x8<S>;
/// One 64-bit word in each lane.
pub type Words<S> = fearless_simd::u64x8<S>;
/// One truth value in each lane.
pub type Mask<S> = fearless_simd::mask64x8<S>;

/// `value` in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// A mask of the lanes from number `first` on.
#[inline(always)]
pub fn lanes_from<S: Simd>(simd: S, first: usize) -> Mask<S> {
    Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).simd_ge(first as f64)
}

/// A loop that is sure to be unrolled, so that arrays of vectors stay in registers and conditions
/// on the counter vanish. Without a list of values it runs over the lanes.
macro_rules! unrolled {
    ($counter:ident => $body:expr) => { unrolled!($counter in 0 1 2 3 4 5 6 7 => $body) };
    ($counter:ident in $($value:literal)* => $body:expr) => {{
        $({
            let $counter: usize = std::convert::identity($value);
            $body;
        })*
    }};
}
pub(crate) use unrolled;

/// The positions of the set bits of a mask, lowest first.
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
