//! Graphs and the models on them.

mod models;

use covara::graph::{Elimination, Rows};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::runtime::run_sized;

/// Contiguous node or entry numbers.
type Indices<'py> = PyReadonlyArray1<'py, u32>;
type NewIndices<'py> = Bound<'py, PyArray1<u32>>;

fn rows<'a>(starts: &'a Indices, columns: &'a Indices) -> PyResult<Rows<'a>> {
    Ok(Rows { starts: starts.as_slice()?, columns: columns.as_slice()? })
}

/// Long results go as arrays: PyO3 and rust-numpy panic when a conversion runs out of memory.
fn indices(py: Python<'_>, numbers: impl Iterator<Item = u32>) -> PyResult<NewIndices<'_>> {
    Ok(covara::simd::collected(numbers).or_raise()?.into_pyarray(py))
}

fn copied<'py>(py: Python<'py>, numbers: &[u32]) -> PyResult<NewIndices<'py>> {
    let mut copy = Vec::new();
    covara::simd::reserve(&mut copy, numbers.len()).or_raise()?;
    copy.extend_from_slice(numbers);
    Ok(copy.into_pyarray(py))
}

fn sized(nodes: Vec<u32>) -> impl Iterator<Item = u32> {
    [nodes.len() as u32].into_iter().chain(nodes)
}

/// A graph whose nodes are numbers.
#[pyclass(frozen, module = "covara._core.graph")]
pub struct Pattern(covara::graph::Graph);

impl Pattern {
    fn size(&self) -> usize {
        self.0.rows().columns.len()
    }

    fn elimination(&self, py: Python) -> PyResult<Option<&Elimination>> {
        run_sized(py, self.size(), |context| self.0.elimination(context))
    }

    fn chordal(&self, py: Python) -> PyResult<&Elimination> {
        self.elimination(py)?.ok_or_else(|| PyValueError::new_err("the graph is not chordal"))
    }
}

#[pymethods]
impl Pattern {
    #[staticmethod]
    fn from_edges(py: Python, nodes: usize, ends: Indices) -> PyResult<Self> {
        let edges = ends.as_slice()?.as_chunks().0;
        let build =
            |context: covara::Context| covara::graph::Graph::from_edges(context, nodes, edges);
        run_sized(py, nodes.saturating_add(edges.len()), build).map(Self)
    }

    #[staticmethod]
    fn from_rows(py: Python, name: &str, starts: Indices, columns: Indices) -> PyResult<Self> {
        let rows = rows(&starts, &columns)?;
        let build = |context: covara::Context| covara::graph::Graph::from_rows(context, name, rows);
        run_sized(py, rows.columns.len(), build).map(Self)
    }

    #[staticmethod]
    fn banded(nodes: usize, width: usize) -> PyResult<Self> {
        covara::graph::Graph::banded(nodes, width).or_raise().map(Self)
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.nodes()
    }

    #[getter]
    fn edge_count(&self) -> usize {
        self.0.edge_count()
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<(NewIndices<'py>, NewIndices<'py>)> {
        let rows = self.0.rows();
        Ok((copied(py, rows.starts)?, copied(py, rows.columns)?))
    }

    fn row<'py>(&self, py: Python<'py>, node: usize) -> PyResult<NewIndices<'py>> {
        copied(py, self.0.rows().row(node))
    }

    fn edge_ends<'py>(&self, py: Python<'py>) -> PyResult<NewIndices<'py>> {
        indices(py, self.0.edges().flatten())
    }

    fn is_chordal(&self, py: Python) -> PyResult<bool> {
        Ok(self.elimination(py)?.is_some())
    }

    /// The nodes in an order in which earlier neighbours form cliques, and those cliques' sizes.
    fn order<'py>(&self, py: Python<'py>) -> PyResult<(NewIndices<'py>, NewIndices<'py>)> {
        let elimination = self.chordal(py)?;
        let counts = elimination.lower().starts.windows(2).map(|row| row[1] - row[0] - 1);
        Ok((copied(py, &elimination.order)?, indices(py, counts)?))
    }

    /// The size and then the nodes of each clique, one after another.
    fn cliques<'py>(&self, py: Python<'py>) -> PyResult<NewIndices<'py>> {
        let elimination = self.chordal(py)?;
        let nodes = |number| sized(elimination.nodes_at(elimination.clique(number).members));
        indices(py, (0..elimination.clique_count()).flat_map(nodes))
    }

    /// The parent and child of each edge of the clique tree, and its separator as in `cliques`.
    fn clique_tree<'py>(&self, py: Python<'py>) -> PyResult<(NewIndices<'py>, NewIndices<'py>)> {
        let elimination = self.chordal(py)?;
        let edge = |child| Some([elimination.parent(child)? as u32, child as u32]);
        let edges = (0..elimination.clique_count()).filter_map(edge);
        let separator = |[_, child]: [u32; 2]| {
            sized(elimination.nodes_at(elimination.clique(child as usize).separator()))
        };
        Ok((indices(py, edges.clone().flatten())?, indices(py, edges.flat_map(separator))?))
    }

    fn chordless_cycle<'py>(&self, py: Python<'py>) -> PyResult<Option<NewIndices<'py>>> {
        let cycle = run_sized(py, self.size(), |context| self.0.chordless_cycle(context))?;
        Ok(cycle.map(|nodes| nodes.into_pyarray(py)))
    }

    fn triangulate(&self, py: Python) -> PyResult<Self> {
        run_sized(py, self.size(), |context| self.0.triangulate(context)).map(Self)
    }

    fn separates(&self, py: Python, a: Indices, b: Indices, given: Indices) -> PyResult<bool> {
        let (a, b, given) = (a.as_slice()?, b.as_slice()?, given.as_slice()?);
        run_sized(py, self.size(), |_| self.0.separates(a, b, given))
    }
}

#[pymodule]
pub mod graph {
    #[pymodule_export]
    use super::Pattern;
    #[pymodule_export]
    use super::models::{
        complete, complete_sparse, covariance, draw, factorize_precision, fit_covariance_graph,
        lasso, mean_products, precision, squared_distances,
    };
}
