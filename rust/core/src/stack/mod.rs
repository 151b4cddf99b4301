//! Reading stacks of matrices, and running a kernel over them.

pub mod array;
mod copies;
mod groups;
mod map;
mod tolerance;

pub(crate) use array::all_finite;
pub use array::{Array, Shape, Stack, broadcast};
pub use copies::{submatrices, symmetric_copy};
pub use groups::{Groups, OnError, Options, Outputs};
pub(crate) use map::{Items, map};
pub use tolerance::Tolerance;
