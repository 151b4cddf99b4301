//! χ² variates, which are twice gamma variates, by Marsaglia and Tsang's rejection method.
//!
//! With d = shape - 1/3 and t a normal over 3√d, the proposal d (1 + t)³ is accepted with
//! probability exp(h), where h = 3d (ln(1 + t) - t + t²/2 - t³/3). Since
//! h ≥ -(3d/4) t⁴ / min(1, 1 + t), nearly every acceptance needs no logarithm.

use super::Stream;
use crate::simd::*;

/// How many vectors are proposed before the doubtful ones are settled.
const BATCH: usize = 64;

/// A χ² law for each lane, prepared for drawing.
#[derive(Clone, Copy)]
pub struct ChiSquare<S: Simd> {
    d: Lanes<S>,
    /// 1 / (3√d).
    spread: Lanes<S>,
    /// 2d, or 0 where there are no degrees of freedom.
    scale: Lanes<S>,
    /// Below 2 degrees of freedom, χ²(df) = χ²(df + 2) U^(2/df). This is that power, else 0.
    power: Lanes<S>,
    any_power: bool,
}

impl<S: Simd> ChiSquare<S> {
    /// Real degrees of freedom. Lanes where they are not positive draw zeros.
    #[inline(always)]
    pub fn new(df: Lanes<S>) -> Self {
        let constant = splat(df.simd, 0.0);
        let positive = df.simd_gt(0.0);
        let small = positive & df.simd_lt(2.0);
        // A huge shape is never rejected, so the lanes that draw zeros cost nothing.
        let raised = positive.select(small.select(df + 2.0, df), constant + 1e30);
        let d = raised.mul_sub(0.5, 1.0 / 3.0);
        Self {
            d,
            spread: (d.sqrt() * 3.0).recip(),
            scale: positive.select(d * 2.0, constant),
            power: small.select((constant + 2.0) / df, constant),
            any_power: small.any_true(),
        }
    }
}

/// Room for the proposals that are not settled yet. Keep one for many calls.
pub struct ChiSquareSampler<S: Simd> {
    t: [Lanes<S>; BATCH],
    uniform: [Lanes<S>; BATCH],
}

impl<S: Simd> ChiSquareSampler<S> {
    /// Empty room.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { t: [splat(simd, 0.0); BATCH], uniform: [splat(simd, 0.0); BATCH] }
    }

    /// Fills `out[i]` from `laws[i % laws.len()]`. It is fastest on dozens of vectors at a time.
    #[simd]
    pub fn fill(&mut self, stream: &mut Stream<S>, laws: &[ChiSquare<S>], out: &mut [Lanes<S>]) {
        self.fill_raised(stream, laws, out);
        lower_small_shapes(stream, laws, 1.0, out);
    }

    /// As [`ChiSquareSampler::fill`], but square roots, which underflow much later than χ² would.
    #[simd]
    pub fn fill_roots(
        &mut self,
        stream: &mut Stream<S>,
        laws: &[ChiSquare<S>],
        out: &mut [Lanes<S>],
    ) {
        self.fill_raised(stream, laws, out);
        for value in out.iter_mut() {
            *value = value.sqrt();
        }
        lower_small_shapes(stream, laws, 0.5, out);
    }

    #[simd]
    fn fill_raised(&mut self, stream: &mut Stream<S>, laws: &[ChiSquare<S>], out: &mut [Lanes<S>]) {
        let mut next_law = 0;
        for batch in out.chunks_mut(BATCH) {
            stream.fill_normal(batch);
            let mut local = *stream;
            let mut doubtful = [0u8; BATCH];
            let first_law = next_law;
            for (index, value) in batch.iter_mut().enumerate().take(BATCH) {
                let law = &laws[next_law];
                next_law = if next_law + 1 == laws.len() { 0 } else { next_law + 1 };
                let (t, uniform) = (*value * law.spread, local.uniform());
                let (base, square) = (t + 1.0, t * t);
                let sure = (uniform * base.min(1.0)).simd_gt(law.d * 0.75 * square * square);
                doubtful[index] = !sure.to_bitmask() as u8;
                (self.t[index], self.uniform[index]) = (t, uniform);
                *value = base * base * (base * law.scale);
            }
            *stream = local;

            let mut waiting = [0; LANES];
            let mut count = 0;
            for (word, masks) in doubtful.as_chunks::<8>().0.iter().enumerate() {
                for bit in set_bits(u64::from_le_bytes(*masks)) {
                    waiting[count] = word * 64 + bit;
                    count += 1;
                    if count == LANES {
                        self.settle(stream, laws, first_law, &waiting, batch);
                        count = 0;
                    }
                }
            }
            if count > 0 {
                self.settle(stream, laws, first_law, &waiting[..count], batch);
            }
        }
    }

    /// Applies the exact test to the proposals at `places`, and replaces those that fail.
    #[simd]
    fn settle(
        &self,
        stream: &mut Stream<S>,
        laws: &[ChiSquare<S>],
        first_law: usize,
        places: &[usize],
        batch: &mut [Lanes<S>],
    ) {
        let simd = stream.token();
        let [mut t, mut uniform, mut d, mut spread] = [splat(simd, 0.5); 4];
        for (slot, &place) in places.iter().enumerate() {
            let (index, lane) = (place / LANES, place % LANES);
            let law = &laws[(first_law + index) % laws.len()];
            (t[slot], uniform[slot]) = (self.t[index][lane], self.uniform[index][lane]);
            (d[slot], spread[slot]) = (law.d[lane], law.spread[lane]);
        }
        let mut open = Mask::from_bitmask(simd, (1 << places.len()) - 1);
        open &= !accepts(d, t, uniform);
        while open.any_true() {
            let mut normals = [t; 2];
            stream.fill_normal(&mut normals);
            for normal in normals {
                t = open.select(normal * spread, t);
                open &= !accepts(d, t, stream.uniform());
            }
        }
        let base = t + 1.0;
        let values = base * base * (base * d * 2.0);
        for (slot, &place) in places.iter().enumerate() {
            batch[place / LANES][place % LANES] = values[slot];
        }
    }
}

#[inline(always)]
fn accepts<S: Simd>(d: Lanes<S>, t: Lanes<S>, uniform: Lanes<S>) -> Mask<S> {
    let series = t * math::polynomial(t, [1.0, -0.5, 1.0 / 3.0]);
    t.simd_gt(-1.0) & math::ln_1p(-uniform).simd_lt(d * 3.0 * (math::ln_1p(t) - series))
}

/// Multiplies by U^(`exponent` · 2/df) where df is below 2, working in logarithms.
#[inline(always)]
fn lower_small_shapes<S: Simd>(
    stream: &mut Stream<S>,
    laws: &[ChiSquare<S>],
    exponent: f64,
    out: &mut [Lanes<S>],
) {
    for (first, law) in laws.iter().enumerate() {
        if law.any_power {
            for value in out.iter_mut().skip(first).step_by(laws.len()) {
                *value *= math::exp(stream.log_uniform() * law.power * exponent);
            }
        }
    }
}
