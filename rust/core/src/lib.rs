//! Multivariate Gaussian statistics: the numerical core of the Python package `covara`.
//!
//! Small matrices run one per SIMD lane and large ones on blocked routines. Long calls take a
//! [`Context`], which holds the thread count and lets the caller interrupt them.

#![deny(missing_docs)]
#![deny(unsafe_code)]

// Each module uses only those before it.
pub mod error;

pub mod parallel;

pub mod simd;

pub mod random;

pub mod array;

pub mod dense;

pub mod linalg;

pub mod components;

pub mod sampling;

pub mod exact;

pub mod densities;
pub mod student;

pub mod inference;

pub mod graph;

pub use error::{Error, Fault, Result};
pub use nalgebra;
pub use parallel::Context;
pub use random::Seed;
