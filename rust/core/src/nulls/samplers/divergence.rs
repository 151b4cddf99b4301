//! The likelihood ratios that hold both a determinant and a trace.
//!
//! Bartlett's pivots c_j ~ χ²(df - j) give det W = ∏ c_j and tr W = Σ c_j + χ²(p(p - 1)/2). They
//! are drawn in pairs: G = 2√(c_j c_j+1) is χ²(2(df - j - 1)), and c_j + c_j+1 - G is an
//! independent χ²(1). Each statistic is then written as a sum of terms that are never negative,
//! so nothing cancels when df is huge.

use super::Variates;
use crate::Result;
use crate::simd::*;

/// A χ² variate G and the weight w that it is compared with.
#[derive(Debug, Clone, Copy)]
struct Part {
    df: f64,
    weight: f64,
}

/// R/s + Σ w g(G / (s w)) over the parts, with g(x) = x - 1 - ln x and R ~ χ²(`rest`).
///
/// The scale s is 1 if it is known, else its estimate (R + Σ G) / Σ w.
#[derive(Debug, Clone)]
pub(super) struct Divergence {
    parts: Vec<Part>,
    rest: f64,
    known_scale: bool,
}

/// For each pair of pivots, and the odd one out: how many they are, and how many degrees of
/// freedom their variate has less than that many times df.
fn pivots(p: u64) -> impl Iterator<Item = (f64, f64)> {
    let pair = move |j| if j + 1 < p { (2.0, 2.0 * (j + 1) as f64) } else { (1.0, j as f64) };
    (0..p).step_by(2).map(pair)
}

impl Divergence {
    /// Against the identity if `known_scale`, else against any multiple of it.
    pub fn of_one_sample(p: u64, df: u64, known_scale: bool) -> Self {
        let unit = if known_scale { df as f64 } else { 1.0 };
        let part = |(count, lost)| Part { df: count * df as f64 - lost, weight: count * unit };
        let rest = pivots(p).map(|(_, lost)| lost).sum();
        Self { parts: pivots(p).map(part).collect(), rest, known_scale }
    }

    /// The independent terms of Box's M.
    pub fn of_groups(p: u64, dfs: &[u64]) -> Vec<Self> {
        let term = |(count, lost): (f64, f64)| {
            let part = |&df: &u64| Part { df: count * df as f64 - lost, weight: count * df as f64 };
            let rest = (dfs.len() - 1) as f64 * lost;
            Self { parts: dfs.iter().map(part).collect(), rest, known_scale: false }
        };
        pivots(p).map(term).collect()
    }

    pub fn variates(&self) -> usize {
        self.parts.len() + 1
    }

    /// Adds a draw to each of `sums`. Needs one row of `room` more than it has variates.
    #[simd]
    pub fn add<S: Simd>(
        &self,
        variates: &mut Variates<S>,
        room: &mut [Lanes<S>],
        sums: &mut [Lanes<S>],
    ) -> Result<()> {
        let width = sums.len();
        let (rest, room) = room.split_at_mut(width);
        let (inverse_scale, rows) = room.split_at_mut(width);
        variates.chi_square(self.rest, rest)?;
        inverse_scale.copy_from_slice(rest);
        for (part, row) in self.parts.iter().zip(rows.chunks_exact_mut(width)) {
            variates.chi_square(part.df, row)?;
            for i in 0..width {
                inverse_scale[i] += row[i];
            }
        }
        let one = splat(variates.token(), 1.0);
        let total_weight = one * self.parts.iter().map(|part| part.weight).sum::<f64>();
        for i in 0..width {
            inverse_scale[i] = if self.known_scale { one } else { total_weight / inverse_scale[i] };
            sums[i] = rest[i].mul_add(inverse_scale[i], sums[i]);
        }
        for (part, row) in self.parts.iter().zip(rows.chunks_exact(width)) {
            let share = part.weight.recip();
            for i in 0..width {
                let ratio = row[i] * inverse_scale[i] * share;
                sums[i] = math::ln_shortfall(ratio).mul_add(part.weight, sums[i]);
            }
        }
        Ok(())
    }
}
