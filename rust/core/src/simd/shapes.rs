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
/// The numbers of each of eight items that are transposed together.
pub const TRANSPOSED: Shape = Shape(8, 4, 4);
/// The rows that one pass of a Householder reflection takes, across lanes.
pub const REFLECTED_ROWS: Shape = Shape(4, 2, 2);
/// The largest matrices whose eigenvectors are found sixteen at a time, and not eight.
pub const LARGEST_TWINNED: Shape = Shape(28, 7, 7);
/// The vectors of lanes of each row that go through a sweep of rotations together.
pub const ROTATED: Shape = Shape(4, 4, 4);
/// The largest matrices whose Cholesky steps are compiled for their size. SSE2 is too rare to repay
/// the time that this adds to a build.
pub const LARGEST_UNROLLED: Shape = Shape(4, 4, if cfg!(target_arch = "x86_64") { 0 } else { 4 });
/// The vectors of lanes in a strip of a large matrix, of which eight columns are summed at once.
pub const STRIP_VECTORS: Shape = Shape(3, 1, 1);
/// The groups of vectors that a band of six rows of a shared triangle multiplies at once.
pub const GROUPS_TOGETHER: Shape = Shape(4, 1, 1);
/// The registers in each of the six rows of a tile of inner products.
pub const PRODUCT_COLUMNS: Shape = Shape(4, 2, 2);
/// The sums of eight lanes that a loop keeps in registers.
pub const SUMS: Shape = Shape(24, 6, 6);
/// The responses that least squares projects together, for each four rows of the basis.
pub const PROJECTED: Shape = Shape(2, 1, 1);
