//! Gaussian and elliptical laws: draws, densities, linear maps and conditioning.

mod axes;
mod conditional;
pub mod densities;
mod elliptical;
mod image;
mod points;
mod propagate;
mod root;
pub mod student;

pub use axes::principal_axes;
pub use conditional::{condition_on_one, conditional_center, uncorrelated};
pub use elliptical::{Elliptical, Radial};
pub use image::{fourth_moments, image_of_center, image_of_scale};
pub use points::{Whitening, distances_from_each, log_diagonal, whiten};
pub use propagate::propagate;
pub use root::{eliminate_root, factor_of_root};
