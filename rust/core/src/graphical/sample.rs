//! A sample's covariance on a sparse graph, with nothing of size p².

use crate::blas::dot;
use crate::error::require;
use crate::graph::{Graph, check_every, copied};
use crate::simd::*;

use crate::{Context, Result};

/// The mean product of two `variables`, each a run of `n` numbers, at every entry of `graph`.
pub fn mean_products(
    context: Context,
    graph: &Graph,
    (variables, n): (&[f64], usize),
    out: &mut [f64],
) -> Result<()> {
    require!(variables.len() == graph.nodes() * n, "the data do not fit the graph");
    let (rows, variable) = (graph.rows(), |node: usize| &variables[node * n..][..n]);
    let step = (1 << 20) / (n + 1) + 1;
    context.for_each(out.chunks_mut(step).enumerate(), |(chunk, out)| {
        let mut row = rows.starts.partition_point(|&start| start as usize <= chunk * step) - 1;
        with_simd!(simd => for (mean, entry) in out.iter_mut().zip(chunk * step..) {
            row += usize::from(entry == rows.range(row).end);
            let column = rows.columns[entry] as usize;
            *mean = if column > row { 0.0 } else { dot(simd, variable(row), variable(column)) / n as f64 };
        });
        Ok(())
    })?;
    // The entries above the diagonal meet their mirror images in the order of each row.
    let mut next = copied(rows.starts)?;
    for row in 0..rows.count() {
        check_every(context, row)?;
        for entry in next[row] as usize + 1..rows.range(row).end {
            let mirror = &mut next[rows.columns[entry] as usize];
            out[entry] = out[*mirror as usize];
            *mirror += 1;
        }
    }
    Ok(())
}
