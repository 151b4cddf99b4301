//! Upper tails of noncentral χ² and F, as Poisson mixtures of the central ones.

use crate::Result;
use crate::error::require;
use crate::nulls::exact::{Function, Ratio, Side};
use crate::simd::binet::binet;

/// The chance that χ²(`df`) with this noncentrality is above `x`.
pub fn chi_square_tail(df: f64, noncentrality: f64, x: f64) -> Result<f64> {
    require!(
        df >= 1.0 && (0.0..=1e100).contains(&noncentrality),
        "df must be at least 1, and noncentrality from 0 to 1e100"
    );
    // Ten standard deviations above x, the central tails would only be slow to say 1.
    if noncentrality.sqrt() > x.sqrt() + 10.0 {
        return Ok(1.0);
    }
    Ok(tails(|added| Ratio::chi_square(df + added, 1.0), noncentrality, &[x])?[0])
}

/// The upper tails at `points` of a law whose numerator is noncentral. `central` gives the law
/// with so many degrees of freedom added to that numerator.
pub fn tails(
    central: impl Fn(f64) -> Ratio,
    noncentrality: f64,
    points: &[f64],
) -> Result<Vec<f64>> {
    let mean = noncentrality / 2.0;
    // The terms are smooth on the scale of the count's standard deviation, so a few stand for all.
    let stride = (0.5 * mean.sqrt()).floor().max(1.0);
    let (mut sums, mut total) = (vec![0.0; points.len()], 0.0);
    for step in -40..=60 {
        let count = mean.floor() + stride * f64::from(step);
        let weight = stride * poisson(count, mean);
        if weight > 1e-25 {
            let mut terms = points.to_vec();
            Ratio::evaluate(&[central(2.0 * count)], (Function::Tail, Side::Upper), &mut terms)?;
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            total += weight;
        }
    }
    Ok(sums.into_iter().map(|sum| sum / total).collect())
}

/// The Poisson probability, in a form in which nothing large cancels.
fn poisson(count: f64, mean: f64) -> f64 {
    if count <= 0.0 {
        return if count == 0.0 { (-mean).exp() } else { 0.0 };
    }
    let excess = (mean - count) / count;
    (count * (excess.ln_1p() - excess) - binet(count)).exp()
        / (std::f64::consts::TAU * count).sqrt()
}
