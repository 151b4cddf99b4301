//! Graphs, and Gaussian models whose precision is zero off a graph.

mod algebra;
mod ar1;
mod build;
mod closed_form;
mod complete;
mod covariance;
mod covariance_graph;
mod cycle;
mod distances;
mod draws;
mod elimination;
mod entries;
mod fronts;
pub mod lasso;
mod matrices;
mod newton;
mod pattern;
mod sample;
mod sweeps;
mod triangulate;

pub use ar1::{ar1_covariance, fit_ar1};
pub use complete::{Completions, Obstacle, complete, complete_sparse};
pub use covariance::covariance;
pub use covariance_graph::fit_covariance_graph;
pub use distances::squared_distances;
pub use draws::draw;
pub use elimination::{Clique, Elimination};
pub use matrices::{factorize_precision, precision, whole_precision};
pub use pattern::{Graph, Rows, narrowed};
pub use sample::{centre_variables, mean_products};
