//! Standard normals by the Box-Muller transform.

use super::stream::{between_one_and_two, fine_uniform};
use super::{NORMALS_AT_ONCE, Stream};
use crate::simd::*;

/// How many pairs take the bits for their radii together, and then those for their angles.
const BATCH: usize = NORMALS_AT_ONCE / 2;

impl<S: Simd> Stream<S> {
    /// Fills `out` with standard normals. They come in pairs, so an odd length wastes a vector.
    #[inline(always)]
    pub fn fill_normal(&mut self, out: &mut [Lanes<S>]) {
        fill(self, out, out.len());
    }

    /// As [`Stream::fill_normal`], but only the first `wanted` vectors need come out right.
    #[inline(always)]
    pub fn fill_some_normal(&mut self, out: &mut [Lanes<S>], wanted: usize) {
        fill(self, out, wanted);
    }

    /// One lane of [`Stream::fill_normal`], without the arithmetic of the others.
    #[inline(always)]
    pub fn fill_normal_of_lane(&mut self, lane: usize, out: &mut [f64]) {
        fill_lane(self, lane, out);
    }
}

#[simd]
fn fill<S: Simd>(stream: &mut Stream<S>, out: &mut [Lanes<S>], wanted: usize) {
    let mut local = *stream;
    let (pairs, rest) = out.as_chunks_mut::<2>();
    // Short loops overlap their iterations better than one long one.
    for (index, batch) in pairs.chunks_mut(BATCH).enumerate() {
        let used = wanted.div_ceil(2).saturating_sub(index * BATCH).min(batch.len());
        let (batch, skipped) = batch.split_at_mut(used);
        for pair in batch.iter_mut() {
            pair[0] = fine_uniform(local.bits());
        }
        local.skip(skipped.len());
        for pair in batch.iter_mut() {
            *pair = [math::ln(pair[0]), Lanes::from_bits(local.bits())];
        }
        local.skip(skipped.len());
        for pair in batch {
            *pair = on_circle(pair[0], pair[1].to_bits());
        }
    }
    if let [last] = rest {
        *last = on_circle(local.log_uniform(), local.bits())[0];
    }
    *stream = local;
}

#[simd]
fn fill_lane<S: Simd>(stream: &mut Stream<S>, lane: usize, out: &mut [f64]) {
    let (mut local, simd, mut words) = (*stream, stream.token(), [[0; BATCH]; 2]);
    for batch in out.chunks_mut(2 * BATCH) {
        for pairs in [0..batch.len() / 2, batch.len() / 2..batch.len().div_ceil(2)] {
            for side in &mut words {
                for word in &mut side[pairs.clone()] {
                    *word = local.bits()[lane];
                }
            }
        }
        for (out, at) in batch.chunks_mut(2 * LANES).zip((0..).step_by(LANES)) {
            let radii = math::ln(fine_uniform(Words::from_slice(simd, &words[0][at..][..LANES])));
            let [even, odd] = on_circle(radii, Words::from_slice(simd, &words[1][at..][..LANES]));
            let (front, back) = even.interleave(odd);
            out.copy_from_slice(&flatten(&[front, back])[..out.len()]);
        }
    }
    *stream = local;
}

/// A uniform point on the circle of radius √(-2 `log_uniform`).
#[inline(always)]
fn on_circle<S: Simd>(log_uniform: Lanes<S>, bits: Words<S>) -> [Lanes<S>; 2] {
    // The high bits give an angle within 45° of an axis, and the lowest two say which axis.
    let quarters = (between_one_and_two(bits) - 1.5) + f64::EPSILON / 2.0;
    let (sine, cosine) = math::sin_cos_quarters(quarters);
    let radius = Lanes::from_bits((log_uniform * -2.0).sqrt().to_bits() ^ (bits << 63));
    let swap = (bits & 2).simd_eq(0);
    [radius * swap.select(sine, cosine), radius * swap.select(cosine, sine)]
}
