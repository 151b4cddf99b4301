//! Principal axes that keep their digits whatever the variables' units.

use crate::eigen::decomposition::Solver;
use crate::eigen::{graded, leading_sign};
use crate::factor::{Partition, Semidefinite};
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// The positive eigenvalues of semidefinite matrices, descending, and their eigenvectors in columns.
/// Zeros fill the rest of both.
///
/// It is much slower than [`eigh`](crate::spectrum::eigh), unless the rank is low.
pub fn principal_axes(
    context: Context,
    cov: &Stack,
    Options { on_error, rtol }: Options,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let (p, tolerance) = (cov.rows, Tolerance::new(cov, rtol)?);
    let cost = 50 * Groups::cost_of_factorising(p);
    let outputs = Outputs { arrays: outs, sizes: [p, p * p] };
    let init = || Ok(Semidefinite::new(cov, tolerance));
    let groups = Groups::new(cov.len(), 1, cost).on_error(on_error);
    groups.map(context, outputs, init, |careful, context, item, [values, vectors]| {
        careful.analyze(context, item, &Partition::whole(p))?;
        let rows = graded::principal_axes(context, careful)?;
        let with_square = |row| (f64::dot(row, row), row);
        let mut axes: Vec<_> = rows.chunks_exact(p).map(with_square).collect();
        axes.sort_by(|a, b| b.0.total_cmp(&a.0));
        values.fill(0.0);
        vectors.fill(0.0);
        for (j, (value, row)) in axes.into_iter().enumerate() {
            if value.is_infinite() {
                return Err(careful.error(item, Fault::Overflow));
            }
            let weight = leading_sign(row) / value.sqrt();
            values[j] = value;
            (0..p).for_each(|i| vectors[i * p + j] = row[i] * weight + 0.0);
        }
        Ok(())
    })
}
