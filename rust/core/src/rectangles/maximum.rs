//! The law of the largest of correlated z or t statistics.
//!
//! The z statistics' tail is a multiple, between 1 and their number, of one statistic's. The
//! logarithm of that multiple is smooth, so it is interpolated on pieces of the line, each made
//! when it is first needed. The t statistics' tail is a mean of such tails. A small lower tail is
//! the probability of a rectangle.

use std::f64::consts::{LN_2, PI};
use std::sync::OnceLock;

use super::nested::ln_mixture;
use super::normal::ln_tail;
use super::quadrature::NO_FLOOR;
use super::roots::root;
use super::separation::dot;
use super::union::{Union, gaps};
use super::{Accuracy, RULES_ERROR, Rectangle};
use crate::error::require;
use crate::nulls::exact::{Function, Side, Task};
use crate::{Context, Error, Result};

const MAX_STATISTICS: usize = 2000;
/// Up to this many statistics, tails come from quadrature.
const FEW: usize = 3;
const NODES: usize = 24;
/// Pieces end at powers of two. Past the last, the multiple counts as constant.
const LAST_POWER: i32 = 12;

/// Chebyshev coefficients.
type Piece = [f64; NODES];

/// The law of max |T_i| or of max T_i, for T with a central multivariate t law.
pub struct Maximum {
    /// A row of length 1 for each distinct statistic.
    factor: Vec<f64>,
    columns: usize,
    df: f64,
    two_sided: bool,
    accuracy: Accuracy,
    far_rtol: f64,
    /// `None` for few statistics.
    union: Option<Union>,
    /// The piece that starts at 0 ends at this power of two.
    first_power: i32,
    /// For positive levels, and for negative ones.
    pieces: [Vec<OnceLock<Piece>>; 2],
}

impl Maximum {
    /// From a factor of the statistics' covariance, row after row. No row may be zero.
    /// `far_rtol` is the relative error that is allowed beyond four standard deviations.
    pub fn new(
        context: Context,
        (factor, columns): (&[f64], usize),
        df: f64,
        two_sided: bool,
        (accuracy, far_rtol): (Accuracy, f64),
    ) -> Result<Self> {
        let count = factor.len() / columns;
        require!(
            count <= MAX_STATISTICS,
            "correlation may have at most {MAX_STATISTICS} rows, but has {count}"
        );
        let mut distinct = Vec::new();
        for row in factor.chunks(columns) {
            context.check()?;
            let length = dot(row, row).sqrt();
            let row: Vec<_> = row.iter().map(|x| x / length).collect();
            let repeats = |earlier: &[f64]| {
                let [same, opposite] = gaps(earlier, &row);
                same < 1e-22 || (two_sided && opposite < 1e-22)
            };
            if !distinct.chunks(columns).any(repeats) {
                distinct.extend(row);
            }
        }
        let rows: Vec<_> = distinct.chunks(columns).collect();
        let union =
            (rows.len() > FEW).then(|| Union::new(context, &rows, two_sided)).transpose()?;
        // Strong correlations bend the multiple sharply near 0, which only quadrature can see.
        let first_power = if union.is_some() { 2 } else { -20 };
        let pieces =
            [(); 2].map(|()| (first_power..=LAST_POWER).map(|_| OnceLock::new()).collect());
        Ok(Self {
            factor: distinct,
            columns,
            df,
            two_sided,
            accuracy,
            far_rtol,
            union,
            first_power,
            pieces,
        })
    }

    /// Replaces each of `values` by the task's function of it.
    pub fn evaluate(&self, context: Context, task: Task, values: &mut [f64]) -> Result<()> {
        // The first point makes most of the pieces, and has all the threads for that.
        let (first, rest) = values.split_at_mut(values.len().min(1));
        first.iter_mut().try_for_each(|x| self.apply(context, task, x))?;
        let inner = if rest.len() > 16 { context.serial() } else { context };
        context.for_each(rest.chunks_mut(16), |chunk| {
            chunk.iter_mut().try_for_each(|x| self.apply(inner, task, x))
        })
    }

    fn apply(&self, context: Context, (function, side): Task, x: &mut f64) -> Result<()> {
        *x = match function {
            _ if x.is_nan() => f64::NAN,
            Function::Tail => self.ln_tail(context, *x, side)?.exp(),
            Function::LnTail => self.ln_tail(context, *x, side)?,
            Function::Quantile => self.quantile(context, *x, side)?,
        };
        Ok(())
    }

    fn least(&self) -> f64 {
        if self.two_sided { 0.0 } else { f64::NEG_INFINITY }
    }

    fn ln_tail(&self, context: Context, x: f64, side: Side) -> Result<f64> {
        let tolerance = if self.union.is_some() { 1e-8 } else { RULES_ERROR };
        let upper = match x {
            _ if x <= self.least() => 0.0,
            f64::INFINITY => f64::NEG_INFINITY,
            _ => ln_mixture(self.df, tolerance, NO_FLOOR, &mut |s| {
                self.ln_gaussian_tail(context, x * s)
            })?
            .min(0.0),
        };
        let complement = -upper.exp_m1();
        match side {
            Side::Upper => Ok(upper),
            Side::Lower if upper < -LN_2 => Ok((-upper.exp()).ln_1p() + 0.0),
            Side::Lower if self.union.is_none() && complement > 0.01 => Ok(complement.ln()),
            Side::Lower => {
                let count = self.factor.len() / self.columns;
                self.ln_rectangle(context, self.df, &vec![self.inside(x); count])
            }
        }
    }

    /// The range of a statistic that does not pass x.
    fn inside(&self, x: f64) -> (f64, f64) {
        (if self.two_sided { -x } else { f64::NEG_INFINITY }, x)
    }

    /// The log probability that the first statistics lie in these ranges.
    fn ln_rectangle(&self, context: Context, df: f64, ranges: &[(f64, f64)]) -> Result<f64> {
        let (lower, upper): (Vec<_>, Vec<_>) = ranges.iter().copied().unzip();
        let (center, factor) =
            (&vec![0.0; ranges.len()], &self.factor[..ranges.len() * self.columns]);
        let rectangle = Rectangle { center, factor, df, lower: &lower, upper: &upper };
        let found = rectangle.probability(context, self.accuracy)?;
        // At a positive level the rectangle holds the center, so it is not empty.
        if found.error == f64::INFINITY && upper[0] > 0.0 {
            return Err(Error::NoConvergence(format!(
                "the lower tail at {} is too thin to sample",
                upper[0]
            )));
        }
        Ok(found.ln)
    }

    fn ln_gaussian_tail(&self, context: Context, x: f64) -> Result<f64> {
        if x < -10.0 {
            return Ok(0.0);
        }
        let size = x.abs().min(2f64.powi(LAST_POWER));
        let power = (size.log2().ceil() as i32).clamp(self.first_power, LAST_POWER);
        let end = 2f64.powi(power).copysign(x);
        let start = if power == self.first_power { 0.0 } else { end / 2.0 };
        let (from, to) = (start.min(end), start.max(end));
        let cell = &self.pieces[usize::from(end < 0.0)][(power - self.first_power) as usize];
        let piece = match cell.get() {
            Some(piece) => piece,
            None => {
                let piece = self.piece(context, from, to)?;
                cell.get_or_init(|| piece)
            }
        };
        // Clenshaw's recurrence.
        let place = (2.0 * size.copysign(x) - from - to) / (to - from);
        let step =
            |(next, after): (f64, f64), term: &f64| (2.0 * place * next - after + term, next);
        let (next, after) = piece[1..].iter().rfold((0.0, 0.0), step);
        let ln_single = ln_tail(x) + if self.two_sided { LN_2 } else { 0.0 };
        let ln = ln_single + place * next - after + piece[0];
        Ok(if ln < -1e290 { f64::NEG_INFINITY } else { ln })
    }

    /// Interpolates the logarithm of the multiple.
    fn piece(&self, context: Context, from: f64, to: f64) -> Result<Piece> {
        let angle = |node: usize| PI * (1.0 - (node as f64 + 0.5) / NODES as f64);
        let levels: Piece =
            std::array::from_fn(|node| from + (to - from) * (1.0 + angle(node).cos()) / 2.0);
        let rtol = if from > 0.0 { self.far_rtol } else { self.accuracy.rtol };
        let multiples = match &self.union {
            Some(union) => union.multiples(context, &levels, Accuracy { rtol, ..self.accuracy })?,
            None => {
                levels.iter().map(|&x| self.multiple_of_few(context, x)).collect::<Result<_>>()?
            }
        };
        Ok(std::array::from_fn(|degree| {
            let terms = multiples
                .iter()
                .enumerate()
                .map(|(node, multiple)| multiple.ln() * (degree as f64 * angle(node)).cos());
            terms.sum::<f64>() * if degree == 0 { 1.0 } else { 2.0 } / NODES as f64
        }))
    }

    /// Adds up the chances that each statistic is the first to pass x.
    fn multiple_of_few(&self, context: Context, x: f64) -> Result<f64> {
        (1..self.factor.len() / self.columns).try_fold(1.0, |sum, earlier| {
            let mut ranges = vec![self.inside(x); earlier];
            ranges.push((x, f64::INFINITY));
            Ok(sum + (self.ln_rectangle(context, f64::INFINITY, &ranges)? - ln_tail(x)).exp())
        })
    }

    fn quantile(&self, context: Context, q: f64, side: Side) -> Result<f64> {
        require!((0.0..=1.0).contains(&q), "q must be a probability, from 0 to 1, not {q}");
        let (q, side) = match side {
            _ if q <= 0.5 => (q, side),
            Side::Upper => (1.0 - q, Side::Lower),
            Side::Lower => (1.0 - q, Side::Upper),
        };
        if q == 0.0 {
            return Ok(if side == Side::Upper { f64::INFINITY } else { self.least() });
        }
        // The search is in a variable that reaches every double within a short range.
        let level = |y: f64| if self.two_sided { y.exp() } else { y.sinh() };
        let (sign, guess) = match side {
            Side::Upper => (-1.0, (-2.0 * q.ln()).sqrt()),
            Side::Lower => (1.0, 1.0),
        };
        let start = if self.two_sided { guess.ln() } else { guess.asinh() };
        let is_noisy = side == Side::Lower && self.union.is_some();
        let tolerance = if is_noisy { self.accuracy.rtol / 10.0 } else { RULES_ERROR / 10.0 };
        let gap = |y| Ok(sign * (self.ln_tail(context, level(y), side)? - q.ln()));
        Ok(level(root((start, 0.05, 700.0), tolerance, gap)?))
    }
}
