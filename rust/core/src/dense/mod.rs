//! Dense symmetric matrices, alone and in stacks.
//!
//! Each verb is written once, against [`Engine`]. [`Tiled`] runs it on eight matrices across
//! lanes and [`Blocked`] on one large matrix. A matrix that either flags is redone alone by
//! [`Semidefinite`], which finds its rank or names its fault.
//!
//! The verbs take a [`Stack`](crate::array::Stack) and fill slices with one result after
//! another, each row after row. They panic if a slice has the wrong length.

pub mod blas;
mod blocked;
mod by_rows;
mod cholesky;
mod conditional;
mod copies;
mod correlation;
pub mod eigen;
mod engine;
mod image;
mod inverse;
mod items;
mod moments;
mod number;
mod points;
mod pooled;
mod qr;
mod rank;
mod schur;
mod semidefinite;
mod solve;
mod stack;
mod symmetry;
pub(crate) mod thin;
mod tiled;
pub mod tiles;
mod trace;
pub mod triangles;
mod twin;
mod update;

pub use blocked::Blocked;
pub use cholesky::{cholesky, factor_and_rank, logdet, transposed_factor};
pub use conditional::{condition_on_one, conditional_center, uncorrelated};
pub use copies::{submatrices, symmetric_copy};
pub use correlation::{correlation, partial_correlation};
pub use engine::{Engine, Operation, Partition, Window, run, suits_lanes};
pub(crate) use engine::{factorize, with_engine};
pub use image::{fourth_moments, image_of_center, image_of_scale};
pub use inverse::{Block, block_precision, precision, precision_block};
pub(crate) use items::for_each_item;
pub(crate) use moments::exact_sum;
pub use moments::{moments, pool, scatter_about};
pub use number::{Flags, Number};
pub use points::{log_diagonal, whiten};
pub use pooled::pooled_moments;
pub use qr::orthonormalize;
pub use rank::{is_psd, rank};
pub use schur::{regression, schur_complement};
pub use semidefinite::Semidefinite;
pub use solve::{solve, squared_mahalanobis};
pub use stack::{Groups, OnError, Options, Outputs, Tolerance};
pub use symmetry::require_finite;
pub use tiled::Tiled;
pub use trace::LogdetAndTrace;
pub(crate) use trace::trace_with;
pub use update::{cholesky_update, precision_update};
