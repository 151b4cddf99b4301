//! The extension module `covara._core`. It converts, releases the GIL and maps errors.

mod arrays;
mod errors;
mod runtime;

mod components;

mod data;
mod eigen;

mod exact;

mod graph;

mod inference;
mod laws;

mod linalg;

mod nulls;

mod resampling;

mod simulation;

mod wishart;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::components::components;

    #[pymodule_export]
    use crate::data::data;

    #[pymodule_export]
    use crate::eigen::eigen;

    #[pymodule_export]
    use crate::exact::exact;

    #[pymodule_export]
    use crate::graph::graph;

    #[pymodule_export]
    use crate::laws::laws;

    #[pymodule_export]
    use crate::inference::inference;

    #[pymodule_export]
    use crate::linalg::linalg;

    #[pymodule_export]
    use crate::nulls::nulls;

    #[pymodule_export]
    use crate::resampling::resampling;

    #[pymodule_export]
    use crate::runtime::runtime;

    #[pymodule_export]
    use crate::simulation::simulation;

    #[pymodule_export]
    use crate::wishart::wishart;
}
