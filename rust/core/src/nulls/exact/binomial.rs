//! The binomial law's bounds, which are those of a Monte Carlo count.

use super::ratio::Ratio;
use super::{Function, Side};
use crate::Result;

/// Clopper and Pearson's bounds on a probability: the lower for the `least` successes in so many
/// `trials`, and the upper for the `most`. Each fails with a chance of at most `tail`.
pub fn probability_bounds([least, most]: [f64; 2], trials: f64, tail: f64) -> Result<[f64; 2]> {
    // The upper bound is 1 less the lower one for the failures.
    let counts = [least, trials - most];
    let law = |count: f64| Ratio::odds(2.0 * count.max(1.0), 2.0 * (trials - count + 1.0), 1.0);
    let mut odds = [tail; 2];
    Ratio::evaluate(&counts.map(law), (Function::Quantile, Side::Lower), &mut odds)?;
    let [low, high] = [0, 1].map(|end| if counts[end] > 0.0 { odds[end] } else { 0.0 });
    Ok([low / (1.0 + low), 1.0 / (1.0 + high)])
}

/// The least count that the successes, and then the failures, stay at or below with a chance of
/// `tail` or more. `tail` is below a half.
pub fn least_counts(trials: f64, chance: f64, tail: f64) -> Result<[f64; 2]> {
    const WINDOW: usize = 4;
    let square =
        Ratio::chi_square(1.0, 1.0).value((Function::Quantile, Side::Upper), 2.0 * tail)?;
    let search = |chance: f64, rest: f64| {
        // Cornish and Fisher's expansion is off by a count or so.
        let skew = (square - 1.0) * (rest - chance) / 6.0;
        let guess = trials * chance - (square * trials * chance * rest).sqrt() + skew;
        let mut first = (guess - 1.5).floor().clamp(0.0, trials - 1.0);
        loop {
            let laws: [_; WINDOW] = std::array::from_fn(|step| {
                let count = (first + step as f64).min(trials - 1.0);
                Ratio::odds(2.0 * (count + 1.0), 2.0 * (trials - count), 1.0)
            });
            let mut chances = [chance / rest; WINDOW];
            Ratio::evaluate(&laws, (Function::Tail, Side::Upper), &mut chances)?;
            let stride = (WINDOW - 1) as f64;
            match chances.iter().position(|&chance| chance >= tail) {
                Some(0) if first > 0.0 => first = (first - stride).max(0.0),
                Some(step) => return Ok(first + step as f64),
                None if first + stride < trials - 1.0 => first += stride,
                None => return Ok::<_, crate::Error>(trials),
            }
        }
    };
    Ok([search(chance, 1.0 - chance)?, search(1.0 - chance, chance)?])
}
