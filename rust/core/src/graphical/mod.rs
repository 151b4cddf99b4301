//! Fitting and sampling Gaussian graphical models.

mod ar1;
mod covariance_graph;
mod distances;
mod draws;
pub mod lasso;
mod sample;

pub use ar1::{ar1_covariance, fit_ar1};
pub use covariance_graph::fit_covariance_graph;
pub use distances::squared_distances;
pub use draws::draw;
pub use sample::mean_products;
