//! Multivariate Gaussian statistics: the numerical core of the Python package `covara`.
//!
//! Its five kernels are [`wishart`] sampling, block [`precision`] inversion, [`schur`] complements,
//! eigenvector [`perturbation`] and maximum-entropy [`completion`]. [`linalg`] offers them on
//! nalgebra matrices, and [`dense`] on stacks.
//!
//! Small matrices run one per SIMD lane and large ones on blocked routines. Long calls take a
//! [`Context`], which holds the thread count and lets the caller interrupt them.

#![deny(missing_docs)]
#![deny(unsafe_code)]

// Each module uses only those before it. The blank lines keep rustfmt from sorting them.

// Foundations
pub mod error;

mod simd;

pub mod parallel;

mod random;

mod stack;

mod blas;

mod factor;

mod eigen;

mod operation;

mod spectrum;

pub mod moments;

pub mod resampling;

pub mod graph;

// The five kernels
pub mod wishart;

pub mod precision;

pub mod schur;

pub mod perturbation;

pub mod completion;

// Subjects
pub mod dense;

pub mod linalg;

pub mod laws;

pub mod estimation;

pub mod nulls;

pub mod rectangles;

pub mod simulation;

pub mod inference;

pub mod diagnostics;

pub mod components;

pub mod graphical;

pub use error::{Error, Fault, Result};
pub use nalgebra;
pub use parallel::Context;
pub use random::Seed;
pub use simd::{InstructionSet, instruction_set};
pub use stack::array;

/// Allocation that fails with [`Error::OutOfMemory`], where the standard library would abort.
pub mod memory {
    pub use crate::simd::{collected, filled, populate, require_room, reserve};
}
