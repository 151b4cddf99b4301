//! Models on a graph, which Python holds as arrays of factors.

use covara::completion::{self, Completions, Obstacle};
use covara::graph::Rows;
use covara::graphical;
use covara::graphical::lasso::{Problem, solve_path};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};

use super::{Pattern, Stored, array};
use crate::calls::*;

type Values<'py> = PyReadonlyArray1<'py, f64>;
/// The matrix without a completion, a clique at fault or else a certificate, and its strictness.
type Failure = (usize, Vec<u32>, Object, bool);
/// The factors, known entries, log determinants and residuals, which a failure leaves unfinished.
type Outcome = ([Object; 4], Option<Failure>);

impl Pattern {
    fn slot_count(&self, py: Python) -> PyResult<usize> {
        run_sized(py, self.size(), |context| Ok(self.0.layout(context)?.slot_count()))
    }

    fn completions(
        &self,
        py: Python,
        batch: &[usize],
        work: impl FnOnce(Context, Completions) -> covara::Result<Option<(usize, Obstacle)>> + Send,
    ) -> PyResult<Outcome> {
        let (slots, chordal) = (self.slot_count(py)?, self.is_chordal(py)?);
        let new = |item: &[usize]| Output::new(py, &[batch, item].concat());
        let mut outputs = [new(&[slots])?, new(&[slots])?, new(&[])?, new(&[])?];
        let numbers = if chordal { outputs[0].values().len() } else { LONG };
        let (arrays, failure) = compute(outputs, numbers, work)?;
        let failure = failure.map(|(item, obstacle)| match obstacle {
            Obstacle::Clique(nodes) => (item, nodes, array::<f64>(py, Vec::new()), false),
            Obstacle::Certificate { entries, strict } => {
                (item, Vec::new(), array(py, entries), strict)
            }
        });
        Ok((arrays, failure))
    }
}

#[pyfunction]
pub fn complete(
    pattern: &Pattern,
    partial: &Input,
    weight: f64,
    epsilon: f64,
    nan: bool,
) -> PyResult<Outcome> {
    let stack = square(partial, "partial")?;
    let settings = (epsilon, options((nan, None)).on_error);
    pattern.completions(partial.py(), stack.batch(), |context, out| {
        completion::complete(context, &pattern.0, (&stack, weight), settings, out)
    })
}

#[pyfunction]
pub fn complete_sparse(
    pattern: &Pattern,
    starts: Stored,
    columns: Stored,
    values: Values,
    epsilon: f64,
) -> PyResult<Outcome> {
    let own = pattern.0.rows();
    let (starts, columns) = (starts.narrow(own.starts)?, columns.narrow(own.columns)?);
    let stored = (Rows { starts: &starts, columns: &columns }, values.as_slice()?);
    pattern.completions(values.py(), &[], |context, out| {
        Ok(completion::complete_sparse(context, &pattern.0, stored, epsilon, out)?
            .map(|obstacle| (0, obstacle)))
    })
}

#[pyfunction]
pub fn factorize_precision(pattern: &Pattern, values: Values) -> PyResult<Object> {
    let (py, values) = (values.py(), values.as_slice()?);
    let slots = pattern.slot_count(py)?;
    Output::new(py, &[slots])?.compute(slots, |context, factor| {
        completion::factorize_precision(context, &pattern.0, values, factor)
    })
}

#[pyfunction]
pub fn precision(pattern: &Pattern, factor: &Input, dense: bool) -> PyResult<Object> {
    let factors = vectors(factor, "factor")?;
    let shape = if dense { vec![pattern.nodes(); 2] } else { vec![pattern.size()] };
    fill_one(&factors, &shape, |context, factors, out| {
        completion::precision(context, &pattern.0, factors, dense, out)
    })
}

#[pyfunction]
pub fn whole_precision(pattern: &Pattern, entries: &Input, partial: bool) -> PyResult<Object> {
    let stack = vectors(entries, "entries")?;
    fill_one(&stack, &[pattern.nodes(); 2], |context, stack, out| {
        completion::whole_precision(context, &pattern.0, stack, partial, out)
    })
}

#[pyfunction]
pub fn covariance(pattern: &Pattern, factor: &Input, known: &Input) -> PyResult<Object> {
    let (factors, known) = (vectors(factor, "factor")?, vectors(known, "known")?);
    fill_one(&factors, &[pattern.nodes(); 2], |context, factors, out| {
        completion::covariance(context, &pattern.0, factors, &known, out)
    })
}

#[pyfunction]
pub fn draw(
    pattern: Option<&Pattern>,
    factor: &Input,
    mean: &Input,
    request: Request,
    out: Out,
) -> PyResult<Object> {
    let (shape, seed, start) = request;
    let output = Output::or_given(factor.py(), &shape, out, &[factor, mean])?;
    let (factors, means) = (vectors(factor, "factor")?, vectors(mean, "mean")?);
    let graph = pattern.map(|pattern| &pattern.0);
    output.compute(shape.iter().product(), |context, values| {
        graphical::draw(context, graph, (&factors, &means), (Seed(seed), start), values)
    })
}

#[pyfunction]
pub fn squared_distances(
    pattern: &Pattern,
    factor: &Input,
    mean: &Input,
    x: &Input,
) -> PyResult<Object> {
    let [points, means] = together([vectors(x, "x")?, vectors(mean, "mean")?])?;
    let [points, factors] = together([points, vectors(factor, "factor")?])?;
    fill_one(&points, &[], |context, points, out| {
        graphical::squared_distances(context, &pattern.0, (&factors, &means), points, out)
    })
}

#[pyfunction]
pub fn center_variables(x: &Input) -> PyResult<[Object; 3]> {
    let data = matrices(x, "x")?;
    let shapes = [&[data.columns, data.rows][..], &[data.columns], &[data.columns]];
    fill(&data, shapes, covara::moments::center_variables)
}

#[pyfunction]
pub fn ar1_covariance(rho: &Input, variance: &Input, p: usize) -> PyResult<Object> {
    let rhos = scalars(rho, "rho")?;
    let variances = scalars(variance, "variance")?;
    fill_one(&rhos, &[p, p], |context, rhos, out| {
        graphical::ar1_covariance(context, (rhos, &variances), p, out)
    })
}

#[pyfunction]
pub fn fit_ar1(x: &Input, cov: Option<&Input>, mean: Option<f64>) -> PyResult<[Object; 3]> {
    let series = matrices(x, "x")?;
    let covs = cov.map(|cov| square(cov, "cov")).transpose()?;
    fill(&series, [&[]; 3], |context, series, outs| {
        graphical::fit_ar1(context, (series, covs.as_ref()), mean, outs)
    })
}

#[pyfunction]
pub fn mean_products(pattern: &Pattern, variables: PyReadonlyArray2<f64>) -> PyResult<Object> {
    let data = (variables.as_slice()?, variables.shape()[1]);
    Output::new(variables.py(), &[pattern.size()])?
        .compute(LONG, |context, out| graphical::mean_products(context, &pattern.0, data, out))
}

#[pyfunction]
pub fn fit_covariance_graph(pattern: &Pattern, cov: &Input) -> PyResult<[Object; 2]> {
    let samples = square(cov, "cov")?;
    let outputs = [Output::new(cov.py(), cov.shape())?, Output::new(cov.py(), samples.batch())?];
    let fit = compute(outputs, LONG, |context, outs| {
        graphical::fit_covariance_graph(context, &pattern.0, &samples, outs)
    });
    Ok(fit?.0)
}

/// The graph, the precision's entries, and its log determinant, tr(S Θ), gap, distance and sweeps.
type Solution = (Pattern, Object, f64, f64, f64, f64, usize);

#[pyfunction]
pub fn lasso(
    correlation: Values,
    weights: Option<Values>,
    penalties: Vec<f64>,
    settings: (Option<usize>, bool, f64),
    may_end: bool,
) -> PyResult<Vec<Solution>> {
    let (py, correlation) = (correlation.py(), correlation.as_slice()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let (rank, partial, tolerance) = settings;
    let p = correlation.len().isqrt();
    let problem = Problem { rank, p, correlation, weights, partial, tolerance };
    let solutions = run(py, |context| solve_path(context, problem, &penalties, may_end))?;
    let converted = solutions.into_iter().map(|fit| {
        let (graph, entries) = (Pattern(fit.graph), array(py, fit.precision));
        (graph, entries, fit.logdet, fit.alignment, fit.duality_gap, fit.distance, fit.sweeps)
    });
    Ok(converted.collect())
}
