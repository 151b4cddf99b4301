//! Summaries of simulations.

use covara::simulation::summary::{self as core, Parts};
use covara::simulation::{Query, interval_ranks};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyUntypedArray};
use pyo3::types::PyDict;

use crate::calls::*;
use crate::nulls::Sampler;

type Column<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, eq, module = "covara._core.simulation")]
#[derive(PartialEq)]
pub struct Summary(core::Summary);

/// Arrays that came over a network or from a file may be unaligned or byte-swapped.
fn column<T: Element + Copy>(parts: &Bound<PyDict>, name: &str) -> PyResult<Vec<T>> {
    let given = parts.as_any().get_item(name)?;
    let copy = !given.cast::<PyUntypedArray>()?.is_aligned();
    let conversion = (numpy::dtype::<T>(parts.py()), "C", "equiv", true, copy);
    let native = given.call_method1("astype", conversion)?;
    Ok(native.cast::<PyArray1<T>>()?.to_vec()?)
}

#[pymethods]
impl Summary {
    #[new]
    fn new(
        pilot: PyReadonlyArray1<f64>,
        smooth: bool,
        points: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        core::Summary::new(pilot.as_slice()?, smooth, points.as_slice()?).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_parts(parts: &Bound<PyDict>) -> PyResult<Self> {
        let py = parts.py();
        let parts = Parts {
            edges: column(parts, "edges")?,
            // Files and pickles have this spelling.
            center: parts.as_any().get_item("centre")?.extract()?,
            smooth: parts.as_any().get_item("smooth")?.is_truthy()?,
            levels: column(parts, "levels")?,
            values: column(parts, "values")?,
            counts: column(parts, "counts")?,
            points: column(parts, "points")?,
            point_counts: column(parts, "point_counts")?,
            sums: column(parts, "sums")?,
            ranges: column(parts, "ranges")?,
            sample: column(parts, "sample")?,
        };
        run(py, |_| core::Summary::from_parts(parts)).map(Self)
    }

    fn to_parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (parts, named) = (py.detach(|| self.0.to_parts()), PyDict::new(py));
        named.set_item("edges", parts.edges.into_pyarray(py))?;
        named.set_item("centre", parts.center)?;
        named.set_item("smooth", parts.smooth)?;
        named.set_item("levels", parts.levels.into_pyarray(py))?;
        named.set_item("values", parts.values.into_pyarray(py))?;
        named.set_item("counts", parts.counts.into_pyarray(py))?;
        named.set_item("points", parts.points.into_pyarray(py))?;
        named.set_item("point_counts", parts.point_counts.into_pyarray(py))?;
        named.set_item("sums", parts.sums.into_pyarray(py))?;
        named.set_item("ranges", parts.ranges.into_pyarray(py))?;
        named.set_item("sample", parts.sample.into_pyarray(py))?;
        Ok(named)
    }

    fn draws(&self) -> u64 {
        self.0.draws()
    }

    fn omitted(&self) -> u64 {
        self.0.omitted()
    }

    fn ranges(&self) -> Vec<(u64, u64)> {
        self.0.ranges().to_vec()
    }

    fn points<'py>(&self, py: Python<'py>) -> Column<'py> {
        self.0.points().to_pyarray(py)
    }

    fn sample<'py>(&self, py: Python<'py>) -> Column<'py> {
        self.0.sample().to_pyarray(py)
    }

    fn extremes(&self) -> (f64, f64) {
        self.0.extremes().unwrap_or((f64::NAN, f64::NAN))
    }

    fn sums(&self) -> (f64, Vec<i64>) {
        self.0.sums()
    }

    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        run(py, |_| {
            let mut both = self.0.clone();
            both.merge(&other.0).map(|()| Self(both))
        })
    }
}

/// Several statistics of the same draws. Ctrl-C cannot come between them.
#[pyclass(module = "covara._core.simulation")]
pub struct Tally(Vec<core::Tally>);

#[pymethods]
impl Tally {
    #[new]
    fn new(summaries: Vec<PyRef<Summary>>) -> Self {
        Self(summaries.iter().map(|summary| core::Tally::new(summary.0.clone())).collect())
    }

    fn add(&self, py: Python, first: u64, values: Vec<PyReadonlyArray1<f64>>) -> PyResult<()> {
        let columns: Vec<_> = values.iter().map(|one| one.as_slice()).collect::<Result<_, _>>()?;
        run(py, |_| self.0.iter().zip(columns).try_for_each(|(own, new)| own.add(first, new)))
    }

    fn add_draws(
        &self,
        py: Python,
        sampler: &Sampler,
        seed: u128,
        start: u64,
        stop: u64,
    ) -> PyResult<()> {
        run(py, |context| {
            let range = (start, stop);
            self.0.iter().try_for_each(|own| own.add_draws(context, &sampler.0, Seed(seed), range))
        })
    }

    fn merge(&self, py: Python, others: Vec<PyRef<Summary>>) -> PyResult<()> {
        let others: Vec<_> = others.iter().map(|other| &other.0).collect();
        run(py, |_| self.0.iter().zip(others).try_for_each(|(own, other)| own.merge(other)))
    }

    fn summaries(&mut self, py: Python) -> PyResult<Vec<Summary>> {
        run(py, |_| Ok(self.0.iter_mut().map(|own| Summary(own.summary())).collect()))
    }
}

#[pyclass(frozen, module = "covara._core.simulation")]
pub struct Staircase(core::Staircase);

#[pymethods]
impl Staircase {
    #[new]
    fn new(py: Python, summary: &Summary) -> Self {
        Self(py.detach(|| core::Staircase::new(&summary.0)))
    }

    /// The second array is empty unless the answer is an interval.
    fn answer(&self, method: &str, x: &Input, tail: f64) -> PyResult<([Object; 2], bool)> {
        let query = match method {
            "sf" => Query::Sf,
            "cdf" => Query::Cdf,
            "pvalue" => Query::Pvalue,
            "isf" => Query::Isf,
            "ppf" => Query::Ppf,
            "sf_interval" => Query::SfInterval(tail),
            "isf_interval" => Query::IsfInterval(tail),
            _ => return Err(PyValueError::new_err(format!("a run has no method {method:?}"))),
        };
        let inputs = scalars(x, "x")?;
        let second: &[usize] = if query.is_interval() { &[] } else { &[0] };
        fill_and(&inputs, [&[], second], |context, inputs, outs| {
            query.answer(context, &self.0, inputs, outs)
        })
    }
}

#[pymodule]
pub mod simulation {
    use super::*;
    #[pymodule_export]
    use super::{Staircase, Summary, Tally};

    #[pyfunction]
    fn resolves(q: f64, draws: f64, tail: f64) -> PyResult<bool> {
        Ok(interval_ranks(q, draws, tail).or_raise()?.is_some())
    }
}
