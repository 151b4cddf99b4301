//! Subset simulation.

use covara::simulation::tail::{self as core, ChiTable, Part};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};

use crate::calls::*;

#[pymodule]
pub mod tail {
    use super::*;

    #[pymodule_export]
    const RUNS: usize = core::RUNS;

    type Column<'py> = PyReadonlyArray1<'py, f64>;

    /// The fields of `covara.simulation._scores.Part`.
    #[derive(FromPyObject)]
    struct GivenPart<'py> {
        factor: PyReadonlyArray2<'py, f64>,
        rank: usize,
        diagonal: Vec<Column<'py>>,
        inverse: bool,
        rows: usize,
        center: Option<Column<'py>>,
        mixing: Option<Column<'py>>,
    }

    impl GivenPart<'_> {
        fn read(&self, spacing: f64) -> PyResult<Part> {
            let table = |logs: &Column| ChiTable::new(logs.as_slice()?, spacing).or_raise();
            let diagonal = self.diagonal.iter().map(table).collect::<PyResult<_>>()?;
            let factor = self.factor.to_vec()?;
            let Some(center) = &self.center else {
                let sizes = (self.factor.shape()[0], self.rank);
                return Part::matrix(&factor, sizes, diagonal, self.inverse).or_raise();
            };
            let mixing = self.mixing.as_ref().map(table).transpose()?;
            Part::rows(self.rows, center.to_vec()?, (factor, self.rank), diagonal, mixing)
                .or_raise()
        }
    }

    #[pyclass(frozen)]
    struct Chart(core::Chart);

    impl Chart {
        /// Runs `kernel` into a new array for each part, with a row for each of `count` draws.
        fn fill(
            &self,
            py: Python,
            count: usize,
            kernel: impl FnOnce(Context, Vec<&mut [f64]>) -> covara::Result<()> + Send,
        ) -> PyResult<Vec<Object>> {
            let arrays = self.0.parts().iter().map(|part| Output::new(py, &[count, part.draw_len]));
            let mut outputs = arrays.collect::<PyResult<Vec<_>>>()?;
            let outs = outputs.iter_mut().map(Output::values).collect();
            run(py, |context| kernel(context, outs))?;
            outputs.into_iter().map(Output::finish).collect()
        }
    }

    #[pymethods]
    impl Chart {
        #[new]
        fn new(parts: Vec<GivenPart>, spacing: f64) -> PyResult<Self> {
            let parts = parts.iter().map(|part| part.read(spacing)).collect::<PyResult<_>>()?;
            core::Chart::new(parts).map(Self).or_raise()
        }

        fn dimensions(&self) -> Vec<usize> {
            self.0.parts().iter().map(|part| part.dimension).collect()
        }

        fn draws(&self, points: PyReadonlyArray2<f64>) -> PyResult<Vec<Object>> {
            let scores = points.as_slice()?;
            self.fill(points.py(), points.shape()[0], |context, outs| {
                self.0.draws(context, scores, outs)
            })
        }
    }

    #[pyclass]
    struct Chains {
        chains: core::Chains,
        chart: Py<Chart>,
    }

    #[pymethods]
    impl Chains {
        #[new]
        fn new(chart: Py<Chart>, count: usize, seed: u128) -> PyResult<Self> {
            let chains = core::Chains::new(&chart.get().0, count, Seed(seed)).or_raise()?;
            Ok(Self { chains, chart })
        }

        fn propose(&mut self, py: Python, count: usize) -> PyResult<Vec<Object>> {
            let (chains, chart) = (&mut self.chains, self.chart.get());
            chart.fill(py, count, |context, outs| chains.propose(context, &chart.0, count, outs))
        }

        fn accept(&mut self, values: Column) -> PyResult<bool> {
            self.chains.accept(values.as_slice()?).or_raise()
        }

        fn survey<'py>(
            &self,
            py: Python<'py>,
            kept: f64,
            sample: usize,
        ) -> ([Bound<'py, PyArray1<f64>>; 3], Option<f64>) {
            let (stage, ceiling) = self.chains.survey(kept, sample);
            let columns = [stage.knots, stage.tails, stage.errors];
            (columns.map(|column| PyArray1::from_vec(py, column)), ceiling)
        }

        fn weights(&self) -> [f64; RUNS] {
            self.chains.weights()
        }

        fn raise_level(&mut self, py: Python, level: f64) -> PyResult<()> {
            run(py, |context| self.chains.raise(context, level))
        }

        fn points(&self, py: Python, first: usize, count: usize) -> PyResult<Object> {
            let mut output = Output::new(py, &[count, self.chart.get().0.dimension()])?;
            self.chains.points(first, output.values()).or_raise()?;
            output.finish()
        }
    }
}
