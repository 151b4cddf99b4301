//! The eigenvalues and eigenvectors of Wishart draws, which are decomposed while still in cache.

use super::Wishart;
use crate::simd::{LANES, filled};
use crate::spectrum::aligned_spectrum;
use crate::stack::{Array, Shape, Stack, broadcast};
use crate::{Context, Result, Seed};

/// How many of a stream's first matrices are decomposed one by one.
///
/// A draw's bits must not depend on how many are asked for, and a call for one or two should not
/// pay for a whole group of lanes.
const FIRST_ALONE: u64 = 3;

/// Fills `outs` with the descending eigenvalues and the eigenvectors of `law`'s draws from number
/// `start` on. Each vector points along the same row of `reference`, which has the law's batch.
pub fn sample_spectra(
    context: Context,
    source: (&Wishart, &Stack),
    seed: Seed,
    start: u64,
    [values, vectors]: [&mut [f64]; 2],
) -> Result<()> {
    let (p, batch) = (source.0.factor.rows, source.0.factor.len());
    let alone = if p > 16 { FIRST_ALONE / batch.max(1) as u64 } else { 0 };
    let split = values.len().min(alone.saturating_sub(start) as usize * batch * p);
    let (values, vectors) = (values.split_at_mut(split), vectors.split_at_mut(split * p));
    sample_run(context, source, (seed, start), 1, [values.0, vectors.0])?;
    sample_run(context, source, (seed, start.max(alone)), LANES, [values.1, vectors.1])
}

/// Decomposes the draws in the way that suits `count` matrices.
fn sample_run(
    context: Context,
    (law, reference): (&Wishart, &Stack),
    (seed, start): (Seed, u64),
    count: usize,
    [values, vectors]: [&mut [f64]; 2],
) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let (p, batch) = (law.factor.rows, law.factor.batch());
    let draw_len = law.factor.len() * p * p;
    let per_task = match (1 << 17) / draw_len {
        0..LANES if p > 200 => 1,
        fit => fit.clamp(1, 8192).next_multiple_of(LANES),
    };
    let room = vectors.len().min(per_task * draw_len);
    let inner = if vectors.len() == room { context } else { context.serial() };
    let tasks = values.chunks_mut(per_task * draw_len / p).zip(vectors.chunks_mut(room));
    let work = |buffer: &mut Vec<f64>,
                (task, (values, vectors)): (usize, (&mut [f64], &mut [f64]))| {
        let draws = &mut buffer[..vectors.len()];
        law.sample(inner, seed, start.saturating_add((task * per_task) as u64), draws)?;
        let shape: Shape = [&[draws.len() / draw_len], batch, &[p, p]].concat().into();
        let mut matrices = Array::row_major("the sample covariance", draws, &shape).matrices()?;
        let mut reference = reference.clone();
        broadcast(&mut [&mut matrices, &mut reference])?;
        aligned_spectrum(inner, [&matrices, &reference], count, [values, vectors])?;
        values.iter_mut().for_each(|value| *value = value.max(0.0));
        Ok(())
    };
    context.fold(tasks.enumerate(), || filled(room, 0.0), work).map(drop)
}
