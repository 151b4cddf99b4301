//! The parts of densities, written so that nothing cancels when the degrees of freedom are many.

use std::f64::consts::{PI, TAU};

use crate::simd::binet::{binet, digamma_less_ln};
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, map};
use crate::{Context, Result};

/// For a Wishart matrix W of `p` rows with identity scale, and a = df/2:
/// log Γ_p(a) - p a log a + p a, and the mean of log det(W / df).
pub fn wishart_constants(
    context: Context,
    df: &Stack,
    p: usize,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let outputs = Outputs { arrays: outs, sizes: [1, 1] };
    let items = Items { inputs: [df], cost: 50 * p, scratch: 0 };
    map(context, items, outputs, |_, _, [df], [constant, mean]| {
        let (df, size) = (df[0], p as f64);
        (constant[0], mean[0]) = (size / 2.0 * TAU.ln() + size * (size - 1.0) / 4.0 * PI.ln(), 0.0);
        for j in (0..p).map(|j| j as f64) {
            // Half the degrees of freedom of a pivot, and the logarithm of its share of df.
            let z = (df - j) / 2.0;
            let share = if 2.0 * j < df { (-j / df).ln_1p() } else { ((df - j) / df).ln() };
            constant[0] += df / 2.0 * share + j / 2.0 - (j + 1.0) / 2.0 * z.ln() + binet(z);
            mean[0] += digamma_less_ln(z) + share;
        }
        Ok(())
    })
}

/// The log density at the center of a t law with identity scale.
pub(super) fn student_peak(df: f64, rank: f64) -> f64 {
    let (z, h) = (df / 2.0, rank / 2.0);
    (z + h - 0.5) * (h / z).ln_1p() - h + binet(z + h) - binet(z) - h * TAU.ln()
}

/// For t laws with identity scale, from their degrees of freedom and ranks: the log density at the
/// center, and the entropy.
pub fn student_constants(
    context: Context,
    inputs: [&Stack; 2],
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let outputs = Outputs { arrays: outs, sizes: [1, 1] };
    let items = Items { inputs, cost: 100, scratch: 0 };
    map(context, items, outputs, |_, _, [df, rank], [peak, entropy]| {
        let (z, h) = (df[0] / 2.0, rank[0] / 2.0);
        let rise = (h / z).ln_1p();
        peak[0] = student_peak(df[0], rank[0]);
        entropy[0] = (z + h) * (rise + digamma_less_ln(z + h) - digamma_less_ln(z)) - peak[0];
        Ok(())
    })
}

/// log(1 + d / df) for squared distances d, and whether all are finite. NumPy's logarithm works on
/// vectors only with AVX-512.
pub fn student_decay(context: Context, inputs: [&Stack; 2], out: &mut [f64]) -> Result<bool> {
    const RUN: usize = 1024;
    let ([distances, df], outputs) = (inputs, Outputs { arrays: [out], sizes: [1] });
    let init = || Ok([Vec::new(), Vec::new()]);
    Groups::new(df.len(), RUN, 2).map(context, outputs, init, |[ratios, dfs], _, first, [out]| {
        let items = first..first + out.len();
        out.copy_from_slice(distances.packed(items.clone(), ratios));
        let dfs = df.packed(if df.is_constant() { 0..1 } else { items }, dfs);
        with_simd!(simd => {
            match dfs {
                [df] => out.iter_mut().for_each(|value| *value /= df),
                _ => out.iter_mut().zip(dfs).for_each(|(value, df)| *value /= df),
            }
            let (whole, rest) = out.as_chunks_mut::<LANES>();
            let (mut last, mut all) = ([0.0; LANES], Mask::splat(simd, true));
            last[..rest.len()].copy_from_slice(rest);
            for values in whole.iter_mut().chain([&mut last]) {
                let ratio = Lanes::load_array(simd, *values);
                let finite = ratio.simd_lt(f64::INFINITY);
                all &= finite;
                *values = finite.select(math::ln_1p(ratio), ratio).to_array();
            }
            rest.copy_from_slice(&last[..rest.len()]);
            Ok(all.all_true())
        })
    })
}
