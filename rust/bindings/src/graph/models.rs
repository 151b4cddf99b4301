//! Models on a graph, which Python holds as arrays of factors.

use covara::Seed;
use covara::completion::{self, Completions, Obstacle};
use covara::graph::Rows;
use covara::graphical::{
    self,
    lasso::{Problem, solve_path},
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Pattern, Stored};
use crate::calls::*;

type Values<'py> = PyReadonlyArray1<'py, f64>;
type NewValues<'py> = Bound<'py, PyArray1<f64>>;
/// The matrix without a completion, a clique at fault or else a certificate, and its strictness.
type Failure<'py> = (usize, Vec<u32>, NewValues<'py>, bool);
/// The factors, known entries, log determinants and residuals, which a failure leaves unfinished.
type Outcome<'py> = (Vec<Any<'py>>, Option<Failure<'py>>);

impl Pattern {
    fn slot_count(&self, py: Python) -> PyResult<usize> {
        run_sized(py, self.size(), |context| Ok(self.0.layout(context)?.slot_count()))
    }

    fn completions<'py>(
        &self,
        py: Python<'py>,
        batch: &[usize],
        work: impl FnOnce(Context, Completions) -> covara::Result<Option<(usize, Obstacle)>> + Send,
    ) -> PyResult<Outcome<'py>> {
        let (slots, chordal) = (self.slot_count(py)?, self.is_chordal(py)?);
        let new = |item: &[usize]| Output::new(py, &[batch, item].concat());
        let mut outputs = [new(&[slots])?, new(&[slots])?, new(&[])?, new(&[])?];
        let [factor, known, logdet, residual] = outputs.each_mut().map(Output::values);
        let numbers = if chordal { factor.len() } else { usize::MAX };
        let out = Completions { factor, known, logdet, residual };
        let failure =
            run_sized(py, numbers, |context| work(context, out))?.map(|(item, obstacle)| {
                match obstacle {
                    Obstacle::Clique(nodes) => (item, nodes, Vec::new().into_pyarray(py), false),
                    Obstacle::Certificate { entries, strict } => {
                        (item, Vec::new(), entries.into_pyarray(py), strict)
                    }
                }
            });
        Ok((outputs.into_iter().map(Output::finish).collect::<PyResult<_>>()?, failure))
    }
}

#[pyfunction]
pub fn complete<'py>(
    pattern: &Pattern,
    partial: &Input<'py>,
    weight: f64,
    epsilon: f64,
    nan: bool,
) -> PyResult<Outcome<'py>> {
    let stack = square(partial, "partial")?;
    let settings = (epsilon, options((nan, None)).on_error);
    pattern.completions(partial.py(), stack.batch(), |context, out| {
        completion::complete(context, &pattern.0, (&stack, weight), settings, out)
    })
}

#[pyfunction]
pub fn complete_sparse<'py>(
    pattern: &Pattern,
    starts: Stored<'py>,
    columns: Stored<'py>,
    values: Values<'py>,
    epsilon: f64,
) -> PyResult<Outcome<'py>> {
    let own = pattern.0.rows();
    let (starts, columns) = (starts.narrow(own.starts)?, columns.narrow(own.columns)?);
    let stored = (Rows { starts: &starts, columns: &columns }, values.as_slice()?);
    pattern.completions(values.py(), &[], |context, out| {
        Ok(completion::complete_sparse(context, &pattern.0, stored, epsilon, out)?
            .map(|obstacle| (0, obstacle)))
    })
}

#[pyfunction]
pub fn factorize_precision<'py>(pattern: &Pattern, values: Values<'py>) -> PyResult<Any<'py>> {
    let (py, values) = (values.py(), values.as_slice()?);
    let slots = pattern.slot_count(py)?;
    Output::new(py, &[slots])?.compute_sized(slots, |context, factor| {
        completion::factorize_precision(context, &pattern.0, values, factor)
    })
}

#[pyfunction]
pub fn precision<'py>(pattern: &Pattern, factor: &Input<'py>, dense: bool) -> PyResult<Any<'py>> {
    let factors = vectors(factor, "factor")?;
    let shape = if dense { vec![pattern.nodes(); 2] } else { vec![pattern.size()] };
    fill_one((&factors, &[factor]), &shape, None, |context, out| {
        completion::precision(context, &pattern.0, &factors, dense, out)
    })
}

#[pyfunction]
pub fn whole_precision<'py>(
    pattern: &Pattern,
    entries: &Input<'py>,
    partial: bool,
) -> PyResult<Any<'py>> {
    let stack = vectors(entries, "entries")?;
    fill_one((&stack, &[entries]), &[pattern.nodes(); 2], None, |context, out| {
        completion::whole_precision(context, &pattern.0, &stack, partial, out)
    })
}

#[pyfunction]
pub fn covariance<'py>(
    pattern: &Pattern,
    factor: &Input<'py>,
    known: &Input<'py>,
) -> PyResult<Any<'py>> {
    let (factors, known) = (vectors(factor, "factor")?, vectors(known, "known")?);
    fill_one((&factors, &[factor]), &[pattern.nodes(); 2], None, |context, out| {
        completion::covariance(context, &pattern.0, &factors, &known, out)
    })
}

#[pyfunction]
pub fn draw<'py>(
    pattern: Option<&Pattern>,
    factor: &Input<'py>,
    mean: &Input<'py>,
    request: Request,
    out: Out<'_, 'py>,
) -> PyResult<Any<'py>> {
    let (shape, seed, start) = request;
    let output = Output::or_given(factor.py(), &shape, out, &[factor, mean])?;
    let (factors, means) = (vectors(factor, "factor")?, vectors(mean, "mean")?);
    let graph = pattern.map(|pattern| &pattern.0);
    output.compute_sized(shape.iter().product(), |context, values| {
        graphical::draw(context, graph, (&factors, &means), (Seed(seed), start), values)
    })
}

#[pyfunction]
pub fn squared_distances<'py>(
    pattern: &Pattern,
    factor: &Input<'py>,
    mean: &Input<'py>,
    x: &Input<'py>,
) -> PyResult<Any<'py>> {
    let (mut factors, mut means, mut points) =
        (vectors(factor, "factor")?, vectors(mean, "mean")?, vectors(x, "x")?);
    broadcast(&mut [&mut points, &mut means]).or_raise()?;
    broadcast(&mut [&mut points, &mut factors]).or_raise()?;
    fill_one((&points, &[x]), &[], None, |context, out| {
        graphical::squared_distances(context, &pattern.0, (&factors, &means), &points, out)
    })
}

#[pyfunction]
pub fn center_variables<'py>(x: &Input<'py>) -> PyResult<[Any<'py>; 3]> {
    let data = matrices(x, "x")?;
    let shapes = [&[data.columns, data.rows][..], &[data.columns], &[data.columns]];
    fill((&data, &[x]), shapes, None, |context, outs| {
        covara::moments::center_variables(context, &data, outs)
    })
}

#[pyfunction]
pub fn ar1_covariance<'py>(
    rho: &Input<'py>,
    variance: &Input<'py>,
    p: usize,
) -> PyResult<Any<'py>> {
    let rhos = scalars(rho, "rho")?;
    let variances = scalars(variance, "variance")?;
    fill_one((&rhos, &[rho]), &[p, p], None, |context, out| {
        graphical::ar1_covariance(context, (&rhos, &variances), p, out)
    })
}

#[pyfunction]
pub fn fit_ar1<'py>(
    x: &Input<'py>,
    cov: Option<&Input<'py>>,
    mean: Option<f64>,
) -> PyResult<[Any<'py>; 3]> {
    let series = matrices(x, "x")?;
    let covs = cov.map(|cov| square(cov, "cov")).transpose()?;
    fill((&series, &[x]), [&[]; 3], None, |context, outs| {
        graphical::fit_ar1(context, (&series, covs.as_ref()), mean, outs)
    })
}

#[pyfunction]
pub fn mean_products<'py>(
    pattern: &Pattern,
    variables: PyReadonlyArray2<'py, f64>,
) -> PyResult<Any<'py>> {
    let data = (variables.as_slice()?, variables.shape()[1]);
    Output::new(variables.py(), &[pattern.size()])?
        .compute(|context, out| graphical::mean_products(context, &pattern.0, data, out))
}

#[pyfunction]
pub fn fit_covariance_graph<'py>(pattern: &Pattern, cov: &Input<'py>) -> PyResult<Vec<Any<'py>>> {
    let samples = square(cov, "cov")?;
    let mut outputs =
        [Output::new(cov.py(), cov.shape())?, Output::new(cov.py(), samples.batch())?];
    let outs = outputs.each_mut().map(Output::values);
    run(cov.py(), |context| graphical::fit_covariance_graph(context, &pattern.0, &samples, outs))?;
    outputs.into_iter().map(Output::finish).collect()
}

/// The graph, the precision's entries, and its log determinant, tr(S Θ), gap, distance and sweeps.
type Solution<'py> = (Pattern, NewValues<'py>, f64, f64, f64, f64, usize);

#[pyfunction]
pub fn lasso<'py>(
    correlation: Values<'py>,
    weights: Option<Values<'py>>,
    penalties: Vec<f64>,
    settings: (Option<usize>, bool, f64),
    may_end: bool,
) -> PyResult<Vec<Solution<'py>>> {
    let (py, correlation) = (correlation.py(), correlation.as_slice()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let (rank, partial, tolerance) = settings;
    let p = correlation.len().isqrt();
    let problem = Problem { rank, p, correlation, weights, partial, tolerance };
    let solutions = run(py, |context| solve_path(context, problem, &penalties, may_end))?;
    let converted = solutions.into_iter().map(|fit| {
        let (graph, entries) = (Pattern(fit.graph), fit.precision.into_pyarray(py));
        (graph, entries, fit.logdet, fit.alignment, fit.duality_gap, fit.distance, fit.sweeps)
    });
    Ok(converted.collect())
}
