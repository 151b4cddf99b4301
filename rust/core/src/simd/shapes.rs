//! How much each kernel keeps in registers, for each instruction set.
//!
//! Eight lanes take one of AVX-512's 32 registers, two of AVX2's 16, and four of NEON's 32 or of
//! SSE2's 16. Sums that do not fit are spilled to memory, which can halve a kernel's speed. No
//! shape changes the order in which random numbers are drawn.

use fearless_simd::Simd;

/// A size for AVX-512, for AVX2, and for registers of two lanes.
#[derive(Clone, Copy)]
pub struct Shape(usize, usize, usize);

impl Shape {
    /// The size for the instruction set `S`.
    #[inline(always)]
    pub const fn of<S: Simd>(self) -> usize {
        match size_of::<S::f64s>() {
            64 => self.0,
            32 => self.1,
            _ => self.2,
        }
    }
}

/// The largest side of the tiles of matrices across lanes.
pub const TILE_SIDE: Shape = Shape(4, 2, 2);
/// The columns of a matrix that multiply one vector of lanes together.
pub const COLUMNS_TOGETHER: Shape = Shape(8, 4, 4);
