//! Graphs, and Gaussian models whose precision is zero off a graph.

mod algebra;
mod closed_form;
mod complete;
mod covariance_graph;
mod cycle;
mod draws;
mod elimination;
mod entries;
mod fronts;
pub mod lasso;
mod matrices;
mod newton;
mod pattern;
mod sweeps;
mod triangulate;

pub use complete::{Completions, Obstacle, complete, complete_sparse};
pub use covariance_graph::fit_covariance_graph;
pub use draws::{draw, squared_distances};
pub use elimination::{Clique, Elimination};
pub use entries::mean_products;
pub use matrices::{covariance, factorize_precision, precision};
pub use pattern::{Graph, Rows};
