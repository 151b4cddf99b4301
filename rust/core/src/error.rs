//! What can go wrong, in words that name the argument, the place and the remedy.

use thiserror::Error;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no answer.
#[derive(Debug, Clone, PartialEq, Error)]
pub enum Error {
    /// An argument is outside its domain, or shapes do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// One matrix or vector of a stack cannot be used.
    #[error("{argument}{} {fault}", subscript(index))]
    Matrix {
        /// The argument that holds it.
        argument: &'static str,
        /// Its place in the stack; empty when it stands alone.
        index: Vec<usize>,
        /// What is wrong with it.
        fault: Fault,
    },
    /// An iteration stopped short of its tolerance.
    #[error("{0}")]
    NoConvergence(String),
    /// Working memory could not be had.
    #[error("cannot allocate {:.3} GiB of working memory", *bytes as f64 / (1u64 << 30) as f64)]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,
}

/// What is wrong with one matrix. Variables and entries count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Error)]
#[allow(missing_docs)]
pub enum Fault {
    /// An entry is NaN or infinite.
    #[error("has {value} at entry ({row}, {column}); every entry must be finite")]
    NotFinite { row: usize, column: usize, value: f64 },
    /// An entry of a vector is NaN or infinite.
    #[error("has {value} at position {position}; every entry must be finite")]
    NotFiniteAt { position: usize, value: f64 },
    /// A number is NaN or infinite.
    #[error("is {value}, but must be finite")]
    NotFiniteNumber { value: f64 },
    /// An entry of a partial matrix that must be known is not.
    #[error(
        "has no value at entry ({row}, {column}); every variance must be known, and every entry \
         that the graph or the pattern includes"
    )]
    Unknown { row: usize, column: usize },
    /// This entry of a partial matrix is not known, and its mirror image is.
    #[error(
        "has an asymmetric pattern: entry ({column}, {row}) is known but entry ({row}, {column}) \
         is NaN; fill in both triangles"
    )]
    OneSided { row: usize, column: usize },
    /// A partial matrix does not have the known entries of the first in its stack.
    #[error(
        "differs from the first matrix in whether entry ({row}, {column}) is known; a stack must \
         have one pattern, or be given a graph"
    )]
    OtherPattern { row: usize, column: usize },
    /// An entry above the diagonal differs from its mirror image by more than rounding explains.
    #[error(
        "is not symmetric: entry ({row}, {column}) is {upper:?} but entry ({column}, {row}) is \
         {lower:?}; if that is noise, average the matrix with its transpose"
    )]
    Asymmetric { row: usize, column: usize, upper: f64, lower: f64 },
    /// The matrix has a negative eigenvalue, which shows at the pivot of this variable.
    #[error(
        "is not positive semidefinite: variable {variable} would have a negative variance given \
         the others, so this is not a covariance matrix"
    )]
    Indefinite { variable: usize },
    /// The matrix is semidefinite where a definite one is needed: the others determine `variable`.
    #[error(
        "is singular, not positive definite: variable {variable} is constant or a linear \
         combination of the others; drop it, or use a function that takes singular matrices"
    )]
    Singular { variable: usize },
    /// One variable of pair number `pair` has no variance left, given the pair's conditioning set.
    #[error(
        "is singular where pair {pair} needs it: variable {variable} is constant or a linear \
         combination of those given, so it has no partial correlation"
    )]
    Determined { pair: usize, variable: usize },
    /// Pair number `pair` and its conditioning set have a negative eigenvalue.
    #[error(
        "is not positive semidefinite on the variables of pair {pair} and those given, so this is \
         not a covariance matrix"
    )]
    IndefiniteSet { pair: usize },
    /// A rank-one update leaves no positive definite matrix, or none that can be computed. `growth`
    /// is 1 + w vᵀ Σ⁻¹ v.
    #[error(
        "cannot be updated: with this v and weight the determinant changes by a factor of \
         {growth:.3e}, and the result is not positive definite at working precision"
    )]
    LosesDefiniteness { growth: f64 },
    /// A triangular factor has an entry above its diagonal.
    #[error(
        "is not lower triangular: entry ({row}, {column}) is not zero; transpose an upper factor"
    )]
    NotLowerTriangular { row: usize, column: usize },
    /// Two eigenvalues are equal to working precision, so their vectors are not determined. `first`
    /// is the earlier of the two, in descending order.
    #[error(
        "has tied eigenvalues {first} and {} (counting from 0, largest first), whose vectors are \
         not determined: their gap is negligible beside the largest eigenvalue; ask only for \
         those before the tie, with k",
        first + 1
    )]
    Tied { first: usize },
    /// The units differ so much that rounding decides the range of a singular matrix.
    #[error(
        "is singular, and its variables' scales differ too much for its range to be found; \
         rescale the variables"
    )]
    Unresolved,
    /// The answer is too large for double precision.
    #[error("gives a result beyond the range of float64; rescale the variables")]
    Overflow,
}

impl Fault {
    /// Whether the matrix is well formed, and fails only in being positive definite.
    pub fn is_about_definiteness(self) -> bool {
        matches!(
            self,
            Self::Indefinite { .. }
                | Self::Singular { .. }
                | Self::Determined { .. }
                | Self::IndefiniteSet { .. }
                | Self::LosesDefiniteness { .. }
        )
    }
}

/// A place in a stack, as Python would write its index: `3` or `(1, 2)`.
fn subscript(index: &[usize]) -> String {
    match index {
        [] => String::new(),
        [only] => format!(" at index {only}"),
        _ => format!(" at index {}", shape_text(index)),
    }
}

/// A shape as NumPy prints it.
pub fn shape_text(shape: &[usize]) -> String {
    let sizes: Vec<String> = shape.iter().map(usize::to_string).collect();
    let comma = if shape.len() == 1 { "," } else { "" };
    format!("({}{comma})", sizes.join(", "))
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
