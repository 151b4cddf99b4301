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

    fn rows<'py>(&self, py: Python<'py>) -> (NewIndices<'py>, NewIndices<'py>) {
        let rows = self.0.rows();
        (PyArray1::from_slice(py, rows.starts), PyArray1::from_slice(py, rows.columns))
    }

    fn row(&self, node: usize) -> Vec<u32> {
        self.0.rows().row(node).to_vec()
    }

    fn edge_ends<'py>(&self, py: Python<'py>) -> NewIndices<'py> {
        PyArray1::from_iter(py, self.0.edges().flatten())
    }

    fn is_chordal(&self, py: Python) -> PyResult<bool> {
        Ok(self.elimination(py)?.is_some())
    }

    /// The nodes in an order in which earlier neighbours form cliques, and those cliques' sizes.
    fn order<'py>(&self, py: Python<'py>) -> PyResult<(NewIndices<'py>, NewIndices<'py>)> {
        let elimination = self.chordal(py)?;
        let counts = elimination.lower().starts.windows(2).map(|row| row[1] - row[0] - 1);
        Ok((elimination.order.clone().into_pyarray(py), PyArray1::from_iter(py, counts)))
    }

    fn cliques(&self, py: Python) -> PyResult<Vec<Vec<u32>>> {
        let elimination = self.chordal(py)?;
        let nodes = |number| elimination.nodes_at(elimination.clique(number).members);
        Ok((0..elimination.clique_count()).map(nodes).collect())
    }

    /// The parent, child and separator of each edge of the clique tree.
    fn clique_tree(&self, py: Python) -> PyResult<Vec<(usize, usize, Vec<u32>)>> {
        let elimination = self.chordal(py)?;
        let edge = |child| {
            let separator = elimination.nodes_at(elimination.clique(child).separator());
            Some((elimination.parent(child)?, child, separator))
        };
        Ok((0..elimination.clique_count()).filter_map(edge).collect())
    }

    fn chordless_cycle(&self, py: Python) -> PyResult<Option<Vec<u32>>> {
        run_sized(py, self.size(), |context| self.0.chordless_cycle(context))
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
