//! Graphs, and Gaussian models whose precision is zero off a graph.

mod cycle;
mod elimination;
mod pattern;
mod triangulate;

pub use elimination::{Clique, Elimination};
pub use pattern::{Graph, Rows};
