//! Graphs and the models on them.

mod models;

use std::borrow::Cow;

use covara::graph::{Elimination, Graph, Rows};
use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::types::{PyBool, PyDict, PyList, PyString};

use crate::calls::*;

/// Contiguous node or entry numbers.
type Indices<'py> = PyReadonlyArray1<'py, u32>;

/// The index arrays of a SciPy matrix, which come in two widths.
#[derive(FromPyObject)]
pub enum Stored<'py> {
    Narrow(Indices<'py>),
    Wide(PyReadonlyArray1<'py, i64>),
}

impl Stored<'_> {
    /// The numbers in 32 bits. If they are the `likely` ones, they need no copy.
    fn narrow<'a>(&'a self, likely: &'a [u32]) -> PyResult<Cow<'a, [u32]>> {
        match self {
            Self::Narrow(numbers) => Ok(numbers.as_slice()?.into()),
            Self::Wide(numbers) => covara::graph::narrowed(numbers.as_slice()?, likely).or_raise(),
        }
    }
}

/// Long results go as arrays: PyO3 and rust-numpy panic when a conversion runs out of memory.
fn array<T: Element>(py: Python, values: Vec<T>) -> Object {
    values.into_pyarray(py).into_any().unbind()
}

fn indices(py: Python, numbers: impl Iterator<Item = u32>) -> PyResult<Object> {
    Ok(array(py, covara::memory::collected(numbers).or_raise()?))
}

fn copied(py: Python, numbers: &[u32]) -> PyResult<Object> {
    Ok(array(py, covara::graph::copied(numbers).or_raise()?))
}

fn sized(nodes: Vec<u32>) -> impl Iterator<Item = u32> {
    [nodes.len() as u32].into_iter().chain(nodes)
}

/// The positions of `nodes`, if each is an integer below `count` or one of the names `by_name`.
#[pyfunction]
fn positions(
    nodes: &Bound<PyList>,
    count: u32,
    by_name: &Bound<PyDict>,
) -> PyResult<Option<Object>> {
    let mut positions = covara::memory::filled(nodes.len(), 0).or_raise()?;
    for (position, node) in positions.iter_mut().zip(nodes) {
        let number = match node.is_instance_of::<PyString>() {
            true => by_name.get_item(node)?,
            false => Some(node).filter(|node| !node.is_instance_of::<PyBool>()),
        };
        match number.and_then(|number| number.extract().ok()) {
            Some(number) if number < count => *position = number,
            _ => return Ok(None),
        }
    }
    Ok(Some(array(nodes.py(), positions)))
}

/// A graph whose nodes are numbers.
#[pyclass(frozen, module = "covara._core.graph")]
pub struct Pattern(Graph);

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
    /// The graph, and the first node that an edge joins to itself.
    #[staticmethod]
    fn from_edges(py: Python, nodes: usize, ends: Indices) -> PyResult<(Self, Option<u32>)> {
        let edges = ends.as_slice()?.as_chunks().0;
        let build = |context: Context| Graph::from_edges(context, nodes, edges);
        let graph = run_sized(py, nodes.saturating_add(edges.len()), build)?;
        Ok((Self(graph), edges.iter().find(|[a, b]| a == b).map(|edge| edge[0])))
    }

    #[staticmethod]
    fn from_cliques(py: Python, nodes: usize, starts: Indices, members: Indices) -> PyResult<Self> {
        let cliques = Rows { starts: starts.as_slice()?, columns: members.as_slice()? };
        let build = |context: Context| Graph::from_cliques(context, nodes, cliques);
        run_sized(py, nodes.saturating_add(cliques.columns.len().pow(2) / 64), build).map(Self)
    }

    #[staticmethod]
    fn from_known(partial: &Input) -> PyResult<Self> {
        let stack = square(partial, "partial")?;
        run_sized(partial.py(), partial.len(), |context| Graph::from_known(context, &stack))
            .map(Self)
    }

    #[staticmethod]
    fn from_rows(py: Python, name: &str, starts: Stored, columns: Stored) -> PyResult<Self> {
        let rows = Rows { starts: &starts.narrow(&[])?, columns: &columns.narrow(&[])? };
        let build = |context: Context| Graph::from_rows(context, name, rows);
        run_sized(py, rows.columns.len(), build).map(Self)
    }

    #[staticmethod]
    fn banded(nodes: usize, width: usize) -> PyResult<Self> {
        Graph::banded(nodes, width).or_raise().map(Self)
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.nodes()
    }

    #[getter]
    fn edge_count(&self) -> usize {
        self.0.edge_count()
    }

    fn rows(&self, py: Python) -> PyResult<(Object, Object)> {
        let rows = self.0.rows();
        Ok((copied(py, rows.starts)?, copied(py, rows.columns)?))
    }

    fn row(&self, py: Python, node: usize) -> PyResult<Object> {
        copied(py, self.0.rows().row(node))
    }

    fn edge_ends(&self, py: Python) -> PyResult<Object> {
        indices(py, self.0.edges().flatten())
    }

    fn is_chordal(&self, py: Python) -> PyResult<bool> {
        Ok(self.elimination(py)?.is_some())
    }

    /// The nodes in an order in which earlier neighbours form cliques, and those cliques' sizes.
    fn order(&self, py: Python) -> PyResult<(Object, Object)> {
        let elimination = self.chordal(py)?;
        let counts = elimination.lower().starts.windows(2).map(|row| row[1] - row[0] - 1);
        Ok((copied(py, &elimination.order)?, indices(py, counts)?))
    }

    /// The size and then the nodes of each clique, one after another.
    fn cliques(&self, py: Python) -> PyResult<Object> {
        let elimination = self.chordal(py)?;
        let nodes = |number| sized(elimination.nodes_at(elimination.clique(number).members));
        indices(py, (0..elimination.clique_count()).flat_map(nodes))
    }

    /// The parent and child of each edge of the clique tree, and its separator as in `cliques`.
    fn clique_tree(&self, py: Python) -> PyResult<(Object, Object)> {
        let elimination = self.chordal(py)?;
        let edge = |child| Some([elimination.parent(child)? as u32, child as u32]);
        let edges = (0..elimination.clique_count()).filter_map(edge);
        let separator = |[_, child]: [u32; 2]| {
            sized(elimination.nodes_at(elimination.clique(child as usize).separator()))
        };
        Ok((indices(py, edges.clone().flatten())?, indices(py, edges.flat_map(separator))?))
    }

    fn chordless_cycle(&self, py: Python) -> PyResult<Option<Object>> {
        let cycle = run_sized(py, self.size(), |context| self.0.chordless_cycle(context))?;
        Ok(cycle.map(|nodes| array(py, nodes)))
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
    use super::models::{
        ar1_covariance, center_variables, complete, complete_sparse, covariance, draw,
        factorize_precision, fit_ar1, fit_covariance_graph, lasso, mean_products, precision,
        squared_distances, whole_precision,
    };
    #[pymodule_export]
    use super::{Pattern, positions};
}
