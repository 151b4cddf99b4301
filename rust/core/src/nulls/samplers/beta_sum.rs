//! Sums of independent -log Beta variables.

use super::Variates;
use crate::Result;
use crate::simd::*;

/// So many factors are multiplied before a logarithm is taken. Each is below 1e70.
const RUN: usize = 4;

/// -log(X / (X + Y)) for independent X ~ χ²(`kept`) and Y ~ χ²(`lost`), which is the negated
/// logarithm of Beta(`kept` / 2, `lost` / 2).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct BetaTerm {
    /// The degrees of freedom of X, at least 1.
    pub kept: u64,
    /// Those of Y. With none, the term is zero.
    pub lost: u64,
}

#[derive(Debug, Clone)]
pub(super) struct BetaSum {
    single: Vec<BetaTerm>,
    /// Terms that count twice.
    double: Vec<BetaTerm>,
    /// What the sum is multiplied by.
    scale: f64,
}

impl BetaSum {
    /// By Legendre's duplication formula, Beta(a + 1/2, b) Beta(a, b) has the law of
    /// Beta(2a, 2b)², so such neighbours are drawn as one.
    pub fn new(terms: impl IntoIterator<Item = BetaTerm>, scale: f64) -> Self {
        let (mut single, mut double) = (Vec::new(), Vec::new());
        let mut terms = terms.into_iter().filter(|term| term.lost > 0).peekable();
        while let Some(term) = terms.next() {
            match terms.next_if(|next| next.lost == term.lost && next.kept + 1 == term.kept) {
                Some(next) => double.push(BetaTerm { kept: 2 * next.kept, lost: 2 * next.lost }),
                None => single.push(term),
            }
        }
        Self { single, double, scale }
    }

    pub fn variates(&self) -> usize {
        2 * (self.single.len() + self.double.len())
    }

    /// Needs three rows of `room`.
    #[simd]
    pub fn draw<S: Simd>(
        &self,
        variates: &mut Variates<S>,
        room: &mut [Lanes<S>],
        sums: &mut [Lanes<S>],
    ) -> Result<()> {
        let (width, zero) = (sums.len(), splat(variates.token(), 0.0));
        let (kept, room) = room.split_at_mut(width);
        let (lost, room) = room.split_at_mut(width);
        // The product less one, which keeps its digits when every factor is near one.
        let excess = &mut room[..width];
        sums.fill(zero);
        for (terms, weight) in [(&self.single, self.scale), (&self.double, 2.0 * self.scale)] {
            for run in terms.chunks(RUN) {
                excess.fill(zero);
                for term in run {
                    variates.chi_square(term.kept as f64, kept)?;
                    variates.chi_square(term.lost as f64, lost)?;
                    for i in 0..width {
                        excess[i] = (lost[i] / kept[i]).mul_add(excess[i] + 1.0, excess[i]);
                    }
                }
                for i in 0..width {
                    sums[i] = math::ln_1p(excess[i]).mul_add(weight, sums[i]);
                }
            }
        }
        Ok(())
    }
}
