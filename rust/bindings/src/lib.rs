//! The extension module `covara._core`. It converts, releases the GIL and maps errors.

// Plumbing
mod arrays;
mod calls;
mod errors;
mod runtime;

// One submodule of `_core` each
mod components;
mod data;
mod diagnostics;
mod eigen;
mod estimation;
mod exact;
mod graph;
mod inference;
mod laws;
mod linalg;
mod nulls;
mod rectangles;
mod resampling;
mod simulation;
mod tail;
mod wishart;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        components::components, data::data, diagnostics::diagnostics, eigen::eigen,
        estimation::estimation, exact::exact, graph::graph, inference::inference, laws::laws,
        linalg::linalg, nulls::nulls, rectangles::rectangles, resampling::resampling,
        runtime::runtime, simulation::simulation, tail::tail, wishart::wishart,
    };
}
