//! Genz's (1992) separation of variables: a rectangle as limits on independent normals, each of
//! which depends only on those before it.
//!
//! The most restrictive variable comes first (Gibson, Glasbey and Elston, 1994). A variable that
//! those chosen determine becomes a further limit on the last of them (Genz and Kwong, 2000).

use super::normal::{FAR, Interval, Truncated};
use crate::simd::*;
use crate::{Context, Result};

/// A variable with less than this share of its deviation left is determined by the others.
const DETERMINED: f64 = 1e-11;

/// s `lower` < z + `slopes` · (the earlier normals) ≤ s `upper`, where s is 1 for a Gaussian law.
#[derive(Clone)]
pub struct Limit {
    pub lower: f64,
    pub upper: f64,
    pub width: f64,
    pub slopes: Vec<f64>,
}

impl Limit {
    /// The same limit with both sides divided by a number.
    pub fn over(mut self, divisor: f64) -> Self {
        let (a, b) = (self.lower / divisor, self.upper / divisor);
        self.slopes.iter_mut().for_each(|slope| *slope /= divisor);
        Self { lower: a.min(b), upper: a.max(b), width: self.width / divisor.abs(), ..self }
    }

    /// The law of z, less any tilt, where the earlier normals and the tilt add up to `shift`.
    pub fn truncated(&self, s: f64, shift: f64) -> Truncated {
        let [lower, upper] = [self.lower, self.upper].map(|x| (s * x - shift).clamp(-FAR, FAR));
        Truncated::new(lower, upper, (s * self.width).clamp(1e-305, FAR))
    }
}

/// The range of one normal in each lane: where all its limits are met.
#[derive(Clone, Copy)]
pub struct Range<S: Simd> {
    pub lower: Lanes<S>,
    pub upper: Lanes<S>,
    pub width: Lanes<S>,
}

impl<S: Simd> Range<S> {
    /// Between two ends, which may be infinite.
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>) -> Self {
        let (lower, upper) = (lower.max(-FAR).min(FAR), upper.max(-FAR).min(FAR));
        Self { lower, upper, width: upper - lower }
    }

    /// That of one limit, whose slopes' terms add up to `shift`.
    #[inline(always)]
    pub fn of(limit: &Limit, s: Lanes<S>, shift: Lanes<S>) -> Self {
        let ends = Self::between(s.mul_sub(limit.lower, shift), s.mul_sub(limit.upper, shift));
        Self { width: (s * limit.width).min(FAR), ..ends }
    }

    /// What it shares with another.
    #[inline(always)]
    pub fn meet(self, other: Self) -> Self {
        let across = (self.upper - other.lower).min(other.upper - self.lower);
        Self {
            lower: self.lower.max(other.lower),
            upper: self.upper.min(other.upper),
            width: self.width.min(other.width).min(across),
        }
    }

    #[inline(always)]
    pub fn interval(self) -> Interval<S> {
        Interval::between(self.lower, self.upper, self.width)
    }
}

/// The limits on each normal. The first of each list is that of the variable which was chosen.
pub struct Separated(pub Vec<Vec<Limit>>);

impl Separated {
    /// From limits on `slopes` · z, with slopes of length 1, ordered as suits this `s`.
    pub fn new(context: Context, mut rest: Vec<Limit>, s: f64) -> Result<Self> {
        let (mut levels, mut means) = (Vec::new(), Vec::new());
        while !rest.is_empty() {
            if rest.len() > 64 {
                context.check()?;
            }
            let k = levels.len();
            let laws = rest.iter().map(|limit| {
                let deviation = dot(&limit.slopes[k..], &limit.slopes[k..]).sqrt();
                limit.truncated(s / deviation, dot(&limit.slopes, &means) / deviation)
            });
            let least = laws.enumerate().min_by(|a, b| a.1.ln_mass.total_cmp(&b.1.ln_mass));
            let (chosen, law) = least.expect("a variable is left");
            means.push(law.mean);
            let mut pivot = rest.swap_remove(chosen);
            // Householder's reflection turns what is left of the pivot into the k-th axis.
            let mut mirror = pivot.slopes.split_off(k);
            let deviation = dot(&mirror, &mirror).sqrt();
            let sign = 1f64.copysign(mirror[0]);
            mirror[0] += sign * deviation;
            let mut level = vec![pivot.over(deviation)];
            let determined = rest.extract_if(.., |limit| {
                let own = &mut limit.slopes[k..];
                let along = dot(own, &mirror) / (deviation * mirror[0].abs());
                own.iter_mut().zip(&mirror).for_each(|(own, mirror)| *own -= along * mirror);
                own[0] *= -sign;
                dot(&own[1..], &own[1..]) <= DETERMINED * DETERMINED
            });
            level.extend(determined.map(|mut limit| {
                let own = limit.slopes[k];
                limit.slopes.truncate(k);
                limit.over(if own == 0.0 { DETERMINED } else { own })
            }));
            levels.push(level);
        }
        Ok(Self(levels))
    }

    /// Whether each normal but the first has one limit, which moves no faster than `steepest`.
    pub fn is_smooth(&self, steepest: f64) -> bool {
        let gentle = |limit: &Limit| dot(&limit.slopes, &limit.slopes) <= steepest * steepest;
        self.0[1..].iter().all(|level| level.len() == 1 && gentle(&level[0]))
    }
}

/// The inner product, as far as the shorter goes.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
