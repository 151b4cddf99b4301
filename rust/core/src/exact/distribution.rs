//! One law's tails, quantiles and moments.

use super::cumulants::View;
use super::interpolation::{CROWD, Interpolation};
use super::inversion::Inversion;
use super::largest_root::LargestRoot;
use super::{Side, Tail, quantile};
use crate::array::Stack;
use crate::error::require;
use crate::{Context, Error, Result};

/// The exact law of a statistic that is never negative.
#[derive(Debug, Clone)]
pub struct Distribution(pub(super) Form);

#[derive(Debug, Clone)]
pub(super) enum Form {
    /// The statistic is always 0.
    Zero,
    Inverted(Inversion, Link),
    Root(LargestRoot),
}

/// How the statistic x follows from the variable T whose cumulants are known.
#[derive(Debug, Clone, Copy)]
pub(super) enum Link {
    /// x = scale T. Tails are refused below `least`, where terms left out of T would show.
    Scaled { scale: f64, least: f64 },
    /// x = 1 - exp(-T), which is χ²(top) / (χ²(top) + χ²(bottom)).
    Share { top: f64, bottom: f64 },
    /// x = scale (exp(T) - 1), which is scale χ²(top) / χ²(bottom).
    Odds { top: f64, bottom: f64, scale: f64 },
}

impl Link {
    fn variable(self, x: f64) -> f64 {
        match self {
            Self::Scaled { scale, .. } => x / scale,
            Self::Share { .. } => -(-x.min(1.0)).ln_1p(),
            Self::Odds { scale, .. } => (x / scale).ln_1p(),
        }
    }

    fn statistic(self, variable: f64) -> f64 {
        match self {
            Self::Scaled { scale, .. } => scale * variable,
            Self::Share { .. } => -(-variable).exp_m1(),
            Self::Odds { scale, .. } => scale * variable.exp_m1(),
        }
    }

    fn check(self, x: f64) -> Result<()> {
        if let Self::Scaled { least, .. } = self {
            require!(
                x >= least,
                "with weights so unequal, exact tails start at x = {least:.0e}; use covara.simulate"
            );
        }
        Ok(())
    }
}

/// What [`Distribution::evaluate`] computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    /// The probability of a tail.
    Tail,
    /// Its logarithm, which never underflows.
    LnTail,
    /// The point with a given tail probability.
    Quantile,
}

impl Distribution {
    /// Fills `out` with a function of each number in `inputs`. NaN gives NaN.
    ///
    /// Both tails include their end, which matters only for a statistic that is always 0.
    pub fn evaluate(
        &self,
        context: Context,
        (function, side): (Function, Side),
        inputs: &Stack,
        out: &mut [f64],
    ) -> Result<()> {
        require!(inputs.len() == out.len(), "out must have one entry for each input");
        let table = match self.bulk() {
            Some(bulk) if function != Function::Quantile && out.len() >= 16 * CROWD => {
                let ln_tail = |x, side, view: &mut View| {
                    self.value(context, (Function::LnTail, side), x, view)
                };
                Some(Interpolation::new(context, bulk, inputs, ln_tail)?)
            }
            _ => None,
        };
        let batch = (200_000 / self.cost(function)).max(1) * if table.is_some() { 8 } else { 1 };
        let work = |view: &mut View, (task, out): (usize, &mut [f64])| {
            for (item, result) in (task * batch..).zip(out) {
                let input = inputs.entry(item, 0, 0);
                *result = match table.as_ref().and_then(|table| table.tail(input)) {
                    Some(tail) if function == Function::Tail => tail.on(side),
                    Some(tail) => tail.ln_on(side),
                    None => self.value(context, (function, side), input, view)?,
                };
            }
            Ok(())
        };
        context.fold(out.chunks_mut(batch).enumerate(), || Ok(View::default()), work).map(drop)
    }

    /// A typical value, and the spread of ln x about it.
    fn bulk(&self) -> Option<(f64, f64)> {
        match &self.0 {
            Form::Zero => None,
            Form::Inverted(inversion, link) => {
                let (typical, spread) = inversion.bulk();
                Some((link.statistic(typical), spread))
            }
            Form::Root(root) => Some(root.bulk()),
        }
    }

    /// Roughly the nanoseconds that one value of `function` takes.
    pub fn cost(&self, function: Function) -> usize {
        let tail = match &self.0 {
            Form::Zero => 10,
            Form::Inverted(inversion, _) => inversion.cost(),
            Form::Root(root) => root.cost(),
        };
        if function == Function::Quantile { 10 * tail } else { tail }
    }

    pub(super) fn value(
        &self,
        context: Context,
        (function, side): (Function, Side),
        input: f64,
        view: &mut View,
    ) -> Result<f64> {
        if self.cost(Function::Tail) > 100_000 {
            context.check()?;
        }
        // The log of an upper tail near 1 needs the digits of the lower one.
        let wanted = match (function, &self.0) {
            (Function::LnTail, Form::Root(_)) => Side::Lower,
            _ => side,
        };
        Ok(match function {
            _ if input.is_nan() => input,
            Function::Tail => self.tail(context, input, wanted, view)?.on(side),
            Function::LnTail => self.tail(context, input, wanted, view)?.ln_on(side),
            Function::Quantile => self.quantile(context, input, side, view)?,
        })
    }

    fn tail(&self, context: Context, x: f64, wanted: Side, view: &mut View) -> Result<Tail> {
        let empty = |side| Ok(Tail { side, ln: f64::NEG_INFINITY });
        match &self.0 {
            Form::Zero if x == 0.0 => Ok(Tail { side: wanted, ln: 0.0 }),
            _ if x <= 0.0 => empty(Side::Lower),
            Form::Inverted(inversion, link) => {
                link.check(x)?;
                match link.variable(x) {
                    0.0 => empty(Side::Lower),
                    f64::INFINITY => empty(Side::Upper),
                    variable => inversion.tail(variable, view),
                }
            }
            Form::Root(root) if x.is_finite() => root.tail(context, x, wanted, view),
            _ => empty(Side::Upper),
        }
    }

    fn quantile(&self, context: Context, q: f64, side: Side, view: &mut View) -> Result<f64> {
        require!((0.0..=1.0).contains(&q), "q must be a probability, from 0 to 1, not {q}");
        let (side, q) = if q > 0.5 { (side.opposite(), 1.0 - q) } else { (side, q) };
        // The inverse hyperbolic sine makes the log of a tail nearly linear in ln x.
        let target = q.ln().asinh();
        let sign = if side == Side::Lower { 1.0 } else { -1.0 };
        let mut search = |bulk, tail: &dyn Fn(f64, &mut View) -> Result<Tail>| match (q, side) {
            (0.0, Side::Lower) => Ok(0.0),
            (0.0, Side::Upper) => Ok(f64::INFINITY),
            _ => quantile::solve(bulk, 4e-15, |x| {
                context.check()?;
                Ok(sign * (tail(x, view)?.ln_on(side).asinh() - target))
            }),
        };
        match &self.0 {
            Form::Zero => Ok(0.0),
            Form::Inverted(inversion, link) => {
                let x =
                    link.statistic(search(inversion.bulk(), &|x, view| inversion.tail(x, view))?);
                if q > 0.0 {
                    link.check(x)?;
                }
                Ok(x)
            }
            Form::Root(root) => search(root.bulk(), &|x, view| root.tail(context, x, side, view)),
        }
    }

    /// The mean, if it exists.
    pub fn mean(&self, context: Context) -> Result<f64> {
        self.require_moment(1, "mean")?;
        Ok(match &self.0 {
            Form::Zero => 0.0,
            Form::Inverted(inversion, link) => match *link {
                Link::Scaled { scale, .. } => scale * inversion.mean,
                Link::Share { top, bottom } => top / (top + bottom),
                Link::Odds { top, bottom, scale } => scale * top / (bottom - 2.0),
            },
            Form::Root(root) => root.bulk().0 + root.moment(context, 1)?,
        })
    }

    /// The variance, if it exists.
    pub fn variance(&self, context: Context) -> Result<f64> {
        self.require_moment(2, "variance")?;
        let mean = || self.mean(context);
        Ok(match &self.0 {
            Form::Zero => 0.0,
            Form::Inverted(inversion, link) => match *link {
                Link::Scaled { scale, .. } => scale * scale * inversion.variance,
                Link::Share { top, bottom } => {
                    2.0 * mean()?.powi(2) * bottom / (top * (top + bottom + 2.0))
                }
                Link::Odds { top, bottom, .. } => {
                    2.0 * mean()?.powi(2) * (top + bottom - 2.0) / (top * (bottom - 4.0))
                }
            },
            Form::Root(root) => root.moment(context, 2)? - root.moment(context, 1)?.powi(2),
        })
    }

    fn require_moment(&self, power: u8, name: &str) -> Result<()> {
        let tail_df = match &self.0 {
            Form::Inverted(_, Link::Odds { bottom, .. }) => *bottom,
            Form::Root(root) => root.tail_df(),
            _ => f64::INFINITY,
        };
        if tail_df > f64::from(2 * power) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the {name} does not exist: the tail is too heavy unless the error degrees of freedom \
             are at least p + {}",
            2 * power
        )))
    }
}
