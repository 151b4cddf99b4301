//! One law's tails, quantiles and moments.

use super::interpolation::Interpolation;
use super::inversion::{Contour, Inversion};
use super::largest_root::LargestRoot;
use super::ratio::Ratio;
use super::traces::Trace;
use super::{Side, Tail, Task, quantile, require_probability};
use crate::error::require;
use crate::stack::Stack;
use crate::{Context, Result};

/// The exact law of a statistic that is never negative.
#[derive(Debug, Clone)]
pub struct Distribution(pub(super) Form);

#[derive(Debug, Clone)]
pub(super) enum Form {
    /// The statistic is always 0.
    Zero,
    Ratio(Ratio),
    /// `scale` times a variable whose cumulants are known. Tails are refused below `least`, where
    /// terms left out of that variable would show.
    Inverted {
        inversion: Inversion,
        scale: f64,
        least: f64,
    },
    Root(LargestRoot),
    Trace(Box<Trace>),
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
        task: Task,
        inputs: &Stack,
        out: &mut [f64],
    ) -> Result<()> {
        require!(inputs.len() == out.len(), "out must have one entry for each input");
        let table = if task.0 == Function::Quantile { None } else { self.table(context, inputs)? };
        let batch = (200_000 / self.cost(task.0)).max(1) * if table.is_some() { 8 } else { 1 };
        let work = |(contour, staging): &mut (Contour, Vec<f64>), (run, out): (_, &mut [f64])| {
            let inputs = inputs.packed(run * batch..run * batch + out.len(), staging);
            match (&self.0, &table) {
                (Form::Ratio(ratio), _) => {
                    out.copy_from_slice(inputs);
                    return Ratio::evaluate(&[*ratio], task, out);
                }
                (Form::Trace(trace), _) => return trace.evaluate(task, inputs, out),
                (_, Some(table)) => table.evaluate(task, inputs, out),
                (_, None) => out.fill(f64::NAN),
            }
            for (result, &input) in out.iter_mut().zip(inputs).filter(|pair| pair.0.is_nan()) {
                *result = self.value(context, task, input, contour)?;
            }
            Ok(())
        };
        context.fold(out.chunks_mut(batch).enumerate(), || Ok(Default::default()), work).map(drop)
    }

    /// Interpolants for where `points` crowd, if they are enough to repay that.
    fn table(&self, context: Context, points: &Stack) -> Result<Option<Interpolation>> {
        // An interpolant's nodes cost about as much as `crowd` points, since they share a contour.
        let ((typical, spread), scale, crowd) = match &self.0 {
            Form::Inverted { inversion, scale, .. } => (inversion.bulk(), *scale, 3),
            Form::Root(root) => (root.bulk(), 1.0, 24),
            _ => return Ok(None),
        };
        if points.len() < 6 * crowd {
            return Ok(None);
        }
        let ln_tail = |x, side, contour: &mut Contour| {
            Ok(self.tail(context, x, Side::Lower, contour)?.ln_on(side))
        };
        // A sample is enough to find the crowds. The points that it misses are done one by one.
        let cost = self.cost(Function::Tail);
        let sample = (16 * cost).min(1 << 20);
        let context =
            if cost.saturating_mul(points.len()) < 1 << 20 { context.serial() } else { context };
        Interpolation::new(context, (scale * typical, spread), points, (sample, crowd), ln_tail)
            .map(Some)
    }

    /// Roughly the nanoseconds that one value of `function` takes.
    pub fn cost(&self, function: Function) -> usize {
        let tail = match &self.0 {
            Form::Zero => 10,
            Form::Ratio(ratio) => ratio.cost(),
            Form::Inverted { inversion, .. } => inversion.cost(),
            Form::Root(root) => root.cost(),
            Form::Trace(_) => 15,
        };
        if function == Function::Quantile { 6 * tail } else { tail }
    }

    pub(super) fn value(
        &self,
        context: Context,
        (function, side): Task,
        input: f64,
        contour: &mut Contour,
    ) -> Result<f64> {
        contour.forget();
        Ok(match (function, &self.0) {
            _ if input.is_nan() => input,
            (_, Form::Ratio(ratio)) => ratio.value((function, side), input)?,
            (_, Form::Trace(trace)) => {
                let mut out = [0.0];
                trace.evaluate((function, side), &[input], &mut out).map(|()| out[0])?
            }
            (Function::Quantile, _) => self.quantile(context, input, side, contour)?,
            (Function::Tail, _) => self.tail(context, input, side, contour)?.on(side),
            // The log of an upper tail near 1 needs the digits of the lower one.
            (_, Form::Root(_)) => self.tail(context, input, Side::Lower, contour)?.ln_on(side),
            _ => self.tail(context, input, side, contour)?.ln_on(side),
        })
    }

    /// A tail at x from which the `wanted` one follows accurately.
    fn tail(&self, context: Context, x: f64, wanted: Side, contour: &mut Contour) -> Result<Tail> {
        if self.cost(Function::Tail) > 100_000 {
            context.check()?;
        }
        let empty = |side| Ok(Tail { side, ln: f64::NEG_INFINITY });
        match &self.0 {
            Form::Zero if x == 0.0 => Ok(Tail { side: wanted, ln: 0.0 }),
            _ if x <= 0.0 => empty(Side::Lower),
            Form::Inverted { inversion, scale, least } => match at_least(x, *least)? / scale {
                0.0 => empty(Side::Lower),
                f64::INFINITY => empty(Side::Upper),
                variable => inversion.tail(variable, contour),
            },
            Form::Root(root) if x.is_finite() => root.tail(context, x, wanted),
            _ => empty(Side::Upper),
        }
    }

    fn quantile(&self, context: Context, q: f64, side: Side, contour: &mut Contour) -> Result<f64> {
        require_probability(q)?;
        let (side, q) = if q > 0.5 { (side.opposite(), 1.0 - q) } else { (side, q) };
        match &self.0 {
            Form::Zero | Form::Ratio(_) | Form::Trace(_) => Ok(0.0),
            _ if q == 0.0 => Ok(if side == Side::Lower { 0.0 } else { f64::INFINITY }),
            Form::Inverted { inversion, scale, least } => {
                let tail = |x| inversion.tail(x, contour);
                at_least(
                    scale * quantile::solve(context, inversion.bulk(), (q, side), tail)?,
                    *least,
                )
            }
            Form::Root(root) => {
                quantile::solve(context, root.bulk(), (q, side), |x| root.tail(context, x, side))
            }
        }
    }

    /// `x`, or the point at which the verified upper tail ends if that is less.
    pub fn reach(&self, x: f64) -> f64 {
        if let Form::Trace(trace) = &self.0 { trace.reach(x) } else { x }
    }

    /// The mean, if it exists.
    pub fn mean(&self, context: Context) -> Result<f64> {
        self.require_moment(1, "mean")?;
        Ok(match &self.0 {
            Form::Zero => 0.0,
            Form::Ratio(ratio) => ratio.moments().0,
            Form::Trace(trace) => trace.moments().0,
            Form::Inverted { inversion, scale, .. } => scale * inversion.mean,
            Form::Root(root) => root.bulk().0 + root.moment(context, 1)?,
        })
    }

    /// The variance, if it exists.
    pub fn variance(&self, context: Context) -> Result<f64> {
        self.require_moment(2, "variance")?;
        Ok(match &self.0 {
            Form::Zero => 0.0,
            Form::Ratio(ratio) => ratio.moments().1,
            Form::Trace(trace) => trace.moments().1,
            Form::Inverted { inversion, scale, .. } => scale * scale * inversion.variance,
            Form::Root(root) => root.moment(context, 2)? - root.moment(context, 1)?.powi(2),
        })
    }

    fn require_moment(&self, power: u8, name: &str) -> Result<()> {
        let tail_df = match &self.0 {
            Form::Ratio(ratio) => ratio.tail_df(),
            Form::Root(root) => root.tail_df(),
            Form::Trace(trace) => trace.tail_df(),
            _ => f64::INFINITY,
        };
        require!(
            tail_df > f64::from(2 * power),
            "the {name} does not exist: the tail is too heavy unless the error degrees of freedom \
             are at least p + {}",
            2 * power
        );
        Ok(())
    }
}

fn at_least(x: f64, least: f64) -> Result<f64> {
    require!(
        x >= least,
        "with weights so unequal, exact tails start at x = {least:.0e}; use covara.simulate"
    );
    Ok(x)
}
