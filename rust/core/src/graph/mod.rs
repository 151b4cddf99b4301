//! Undirected graphs and their chordal structure.

mod build;
mod cycle;
mod elimination;
mod masks;
mod pattern;
mod triangulate;

pub use elimination::{Clique, Elimination};
pub(crate) use masks::{Masks, is_run};
pub use pattern::copied;
pub use pattern::{Graph, Rows, narrowed};
pub(crate) use pattern::{NONE, accumulate, cached, check_every};
