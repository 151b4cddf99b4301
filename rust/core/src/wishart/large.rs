//! One large draw at a time, on blocked triangular products. Each draw is a block of its own.

use super::Wishart;
use crate::blas::Structure::{Rectangular, TriangularLower, TriangularUpper};
use crate::blas::{self, MatMut, MatRef, Matrix};
use crate::random::{ChiSquare, ChiSquareSampler, Span, Stream, draw_in_blocks};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// The columns of the triangle that share a stream, and so a thread.
const PART: usize = 64;

#[derive(Default)]
struct Work {
    /// The law whose factor is in `factor`.
    loaded: Option<usize>,
    factor: Vec<f64>,
    triangle: Matrix,
    product: Matrix,
}

pub(super) fn sample(
    law: &Wishart,
    context: Context,
    seed: Seed,
    first: u64,
    out: &mut [f64],
) -> Result<()> {
    let size = law.factor.rows.pow(2);
    let (outer, inner) = match out.len() / size < context.threads() {
        true => (context.serial(), context),
        false => (context, context.serial()),
    };
    let init = || Ok(Work::default());
    draw_in_blocks(outer, (1, size), first, out, init, |work, span| {
        draw(law, inner, seed, work, span)
    })
}

fn draw(law: &Wishart, context: Context, seed: Seed, work: &mut Work, span: Span) -> Result<()> {
    let (p, item) = (law.factor.rows, law.law_of(span.block));
    let factor = match law.factor.as_slice(item) {
        Some(values) => values,
        None => {
            if work.loaded.replace(item) != Some(item) {
                work.factor = filled(p * p, 0.0)?;
                law.factor.read(item, &mut work.factor);
            }
            &work.factor
        }
    };
    let df = law.df.entry(item, 0, 0);
    let rank = factor
        .chunks_exact(p)
        .enumerate()
        .fold(0, |rank, (i, row)| rank + usize::from(rank <= i && row[rank] != 0.0));
    // With few columns, rectangular products do less than triangular ones over zeros.
    let nonzero = law.columns(df).min(rank);
    let (columns, shape, mirrored) = match 3 * nonzero < p {
        true => (nonzero, Rectangular, Rectangular),
        false => (p, TriangularLower, TriangularUpper),
    };

    work.triangle.reshape(p, columns)?;
    work.product.reshape(p, columns)?;
    let (values, stride) = work.triangle.raw();
    context.for_each(values.chunks_mut(PART * stride).enumerate(), |(part, values)| {
        with_simd!(simd => {
            let stream = Stream::of_part(simd, seed, span.block, part as u64);
            fill_columns(stream, law, df, part * PART, values, stride)
        })
    })?;
    // The first root of an inverse draw can be tiny. Dividing by it last keeps an overflow from
    // turning into NaN.
    let mut divisor = 1.0;
    if law.inverse {
        divisor = std::mem::replace(&mut work.triangle.column_mut(0)[0], 1.0);
        blas::invert_lower(context, work.triangle.view_mut())?;
    }
    let left = (MatRef::from_row_major_slice(factor, p, p), TriangularLower);
    let right = (work.triangle.view(), shape);
    blas::banded_product(context, (work.product.view_mut(), shape), 1.0, left, right)?;
    if law.inverse {
        work.product.column_mut(0).iter_mut().for_each(|entry| *entry /= divisor);
    }

    if law.cholesky {
        for (j, row) in span.out.chunks_exact_mut(p).enumerate() {
            match j < columns {
                true => row[j..].copy_from_slice(&work.product.column(j)[j..]),
                false => row[j..].fill(0.0),
            }
        }
        mirror_upper(span.out, p, p);
        span.out.chunks_exact_mut(p).enumerate().for_each(|(i, row)| row[i + 1..].fill(0.0));
    } else {
        let target = (MatMut::from_column_major_slice_mut(span.out, p, p), TriangularLower);
        let (left, right) =
            ((work.product.view(), shape), (work.product.view().transpose(), mirrored));
        blas::banded_product(context, target, 1.0, left, right)?;
        mirror_upper(span.out, p, p);
    }
    Ok(())
}

/// Draws the columns of Bartlett's triangle from number `first` on.
#[simd]
fn fill_columns<S: Simd>(
    mut stream: Stream<S>,
    law: &Wishart,
    df: f64,
    first: usize,
    values: &mut [f64],
    stride: usize,
) -> Result<()> {
    let (simd, p) = (stream.token(), law.factor.rows);
    let mut roots = [splat(simd, 0.0); PART / LANES];
    let mut laws = Vec::with_capacity(roots.len());
    for start in (first..first + PART).step_by(LANES) {
        let dfs = std::array::from_fn(|lane| df - law.deficit((start + lane).min(p - 1)));
        laws.push(ChiSquare::new(Lanes::load_array(simd, dfs)));
    }
    ChiSquareSampler::new(simd).fill_roots(&mut stream, &laws, &mut roots);

    let mut normals = filled(p.div_ceil(LANES) + 1, splat(simd, 0.0))?;
    for (j, column) in (first..).zip(values.chunks_exact_mut(stride)) {
        if j >= law.columns(df) {
            column.fill(0.0);
            continue;
        }
        let below = p - 1 - j;
        stream.fill_normal(&mut normals[..below.div_ceil(LANES).next_multiple_of(2)]);
        column[..j].fill(0.0);
        column[j] = flatten(&roots)[j - first];
        column[j + 1..p].copy_from_slice(&flatten(&normals)[..below]);
    }
    Ok(())
}
