//! The null spectra of parallel analysis.

use crate::blas::{self, Accum, MatMut, Matrix};
use crate::error::require;
use crate::random::Stream;
use crate::simd::*;
use crate::spectrum::eigvalsh;
use crate::stack::{Array, Options, Stack};
use crate::{Context, Result, Seed};

/// For each draw, shuffles every column of the centered `rows` by itself, and gives the min(n, p)
/// largest eigenvalues of their scatter, ascending.
pub fn shuffled_spectra(context: Context, rows: &Stack, seed: Seed, out: &mut [f64]) -> Result<()> {
    let (n, p, columns) = (rows.rows, rows.columns, rows.clone().transposed());
    let m = n.min(p);
    require!(rows.len() == 1 && m > 0, "{} must be one matrix of rows", rows.name());
    let (inner, init) = (context.serial(), || Ok((Matrix::zeros(n, p)?, filled(m * m, 0.0)?)));
    context.fold(out.chunks_exact_mut(m).enumerate(), init, |(data, gram), (draw, values)| {
        for j in 0..p {
            columns.read_row(0, j, 0, data.column_mut(j));
            with_simd!(simd => {
                shuffle(Stream::of_part(simd, seed, draw as u64, j as u64), data.column_mut(j))
            });
            if j % (1 + (1 << 18) / n) == 0 {
                inner.check()?;
            }
        }
        let factor = if n < p { data.view() } else { data.view().transpose() };
        let target = MatMut::from_column_major_slice_mut(gram, m, m);
        blas::gram(inner, (target, Accum::Replace), 1.0, factor)?;
        mirror_upper(gram, m, m);
        let scatter = Array::row_major("the shuffled scatter", gram, &[m, m]).matrices()?;
        eigvalsh(inner, &scatter, Options::default(), values)
    })?;
    Ok(())
}

/// Fisher and Yates's shuffle.
#[simd]
fn shuffle<S: Simd>(mut stream: Stream<S>, entries: &mut [f64]) {
    for first in (0..entries.len()).step_by(LANES) {
        for (i, bits) in (first..entries.len()).zip(stream.bits().to_array()) {
            entries.swap(i, ((u128::from(bits) * (i as u128 + 1)) >> 64) as usize);
        }
    }
}
