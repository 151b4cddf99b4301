//! Samplers. Draw number i depends only on the seed, the parameters and i.

mod blocks;
mod elliptical;
pub mod nulls;
mod spectrum;
pub mod summary;
mod wishart;

pub use blocks::{Span, draw_in_blocks};
pub use elliptical::{Elliptical, Radial};
pub use nulls::NullSampler;
pub use spectrum::sample_spectra;
pub use wishart::Wishart;
