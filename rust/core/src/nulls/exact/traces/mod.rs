//! Pillai's and the Hotelling-Lawley trace, with two or more roots.
//!
//! Each law solves a differential system on panels, once, and is then read from a table.

mod chain;
mod hotelling_lawley;
mod march;
mod pillai;
pub(super) mod rule;
mod table;

use std::sync::OnceLock;

use self::table::{Table, UNDERFLOW};
use super::{Function, Side, Task};
use crate::{Error, Result};

/// With up to this many roots, the march for the Hotelling-Lawley trace is stable.
const STABLE_ROOTS: usize = 5;
/// The log of an upper tail that every law reaches, which is below 1e-30.
const PROMISED: f64 = -70.0;
/// The depths of the first table, and of the one for the logs of tails that underflow.
const DEPTHS: [f64; 2] = [UNDERFLOW - 14.0, -1e14];

/// Which sum over the roots λ of E⁻¹H is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// That of λ / (1 + λ).
    Pillai,
    /// That of λ.
    HotellingLawley,
}

/// The joint law of the roots.
#[derive(Debug, Clone, Copy)]
pub struct Roots {
    /// min(p, df_hyp), written s.
    pub count: usize,
    /// |p - df_hyp|.
    pub a: f64,
    /// df_error - p.
    pub b: f64,
}

impl Roots {
    fn s(self) -> f64 {
        self.count as f64
    }

    /// A typical λ.
    fn odds(self) -> f64 {
        (self.a + self.s()) / (self.b + self.s())
    }
}

/// How a table is built.
#[derive(Debug, Clone, Copy)]
struct Effort {
    /// The log of the least tail wanted.
    depth: f64,
    /// A factor on the panels' widths. Two strides give tables with independent errors.
    stride: f64,
}

/// The law of a trace.
#[derive(Debug, Clone)]
pub struct Trace {
    kind: Kind,
    roots: Roots,
    table: Table,
    /// Built when a tail beyond the first table is asked for.
    deep: OnceLock<Option<Table>>,
}

impl Trace {
    pub fn new(kind: Kind, roots: Roots) -> Result<Self> {
        let unstable = kind == Kind::HotellingLawley && roots.count > STABLE_ROOTS;
        let doubted: &[Side] = if unstable { &[Side::Upper] } else { &[] };
        let table = build(kind, roots, DEPTHS[0], doubted)
            .filter(|table| {
                table.depth(Side::Lower) < UNDERFLOW && table.depth(Side::Upper) < PROMISED
            })
            .ok_or_else(|| {
                Error::Invalid(
                    "the exact law cannot be verified for these parameters; use covara.simulate"
                        .into(),
                )
            })?;
        Ok(Self { kind, roots, table, deep: OnceLock::new() })
    }

    fn deep(&self) -> Option<&Table> {
        // It is built outside the lock, which a forked child could otherwise wait on for ever.
        if self.deep.get().is_none() {
            let doubted = [Side::Lower, Side::Upper];
            let _ = self.deep.set(build(self.kind, self.roots, DEPTHS[1], &doubted));
        }
        self.deep.get()?.as_ref()
    }

    /// Fills `out` with a function of each input. Inputs beyond the verified range are refused.
    pub fn evaluate(&self, task: Task, inputs: &[f64], out: &mut [f64]) -> Result<()> {
        self.table.evaluate(task, inputs, out)?;
        for (result, &input) in out.chunks_mut(1).zip(inputs).filter(|pair| !pair.1.is_nan()) {
            if result[0].is_nan()
                && let Some(deep) = self.deep()
            {
                deep.evaluate(task, &[input], result)?;
            }
            if result[0].is_nan() {
                return Err(self.refusal(task, input));
            }
        }
        Ok(())
    }

    fn refusal(&self, task: Task, input: f64) -> Error {
        let name = if task.0 == Function::Quantile { "q" } else { "x" };
        let is_low = name == "x" && input < self.table.end(Side::Lower);
        let (depth, end) = self.extent(if is_low { Side::Lower } else { Side::Upper });
        Error::Invalid(format!(
            "{name} = {input:e} is beyond the range in which this exact law is verified, which ends \
             at x = {end:e} with a tail below 1e{:.0}; take that as a bound",
            (depth / std::f64::consts::LN_10).ceil()
        ))
    }

    /// The log of the least verified tail on this side, and a point just short of where it lies.
    fn extent(&self, side: Side) -> (f64, f64) {
        let deeper = self.deep().filter(|deep| deep.depth(side) < self.table.depth(side));
        let table = deeper.unwrap_or(&self.table);
        (table.depth(side), table.end(side))
    }

    /// `x`, or the point at which the verified upper tail ends if that is less.
    pub fn reach(&self, x: f64) -> f64 {
        if x <= self.table.end(Side::Upper) { x } else { x.min(self.extent(Side::Upper).1) }
    }

    /// The power of 1/x at which the upper tail falls, doubled.
    pub fn tail_df(&self) -> f64 {
        if self.kind == Kind::Pillai { f64::INFINITY } else { self.roots.b + 1.0 }
    }

    /// The mean and the variance, where they exist.
    pub fn moments(&self) -> (f64, f64) {
        let (Roots { a, b, .. }, s) = (self.roots, self.roots.s());
        let total = a + b + 2.0 * s;
        match self.kind {
            Kind::Pillai => {
                let mean = s * (a + s) / total;
                (mean, 2.0 * mean * (b + s) * (total - s) / (total * (total - 1.0) * (total + 2.0)))
            }
            Kind::HotellingLawley => {
                let mean = s * (a + s) / (b - 1.0);
                (mean, 2.0 * mean * (b + s - 1.0) * (total - s - 1.0) / (b * (b - 1.0) * (b - 3.0)))
            }
        }
    }
}

/// A table down to `depth`. On the `doubted` sides it ends where one on other panels differs.
fn build(kind: Kind, roots: Roots, depth: f64, doubted: &[Side]) -> Option<Table> {
    let solve = |stride| match kind {
        Kind::Pillai => pillai::table(roots, Effort { depth, stride }),
        Kind::HotellingLawley => hotelling_lawley::table(roots, Effort { depth, stride }),
    };
    let table = solve(1.0)?;
    if doubted.is_empty() { Some(table) } else { table.confirmed(&solve(1.15)?, doubted) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finer_panels_give_the_same_tails() {
        for (count, a, b) in [(2, 0.0, 0.0), (3, 1e5, 1e12), (9, 3.0, 40.0), (50, 1e3, 150.0)] {
            let (roots, effort) = (Roots { count, a, b }, Effort { depth: DEPTHS[0], stride: 0.7 });
            let finer = [pillai::table(roots, effort), hotelling_lawley::table(roots, effort)];
            for (kind, finer) in [Kind::Pillai, Kind::HotellingLawley].into_iter().zip(finer) {
                let law = Trace::new(kind, roots).unwrap();
                let sides = [Side::Lower, Side::Upper];
                let agreed = law.table.confirmed(&finer.unwrap(), &sides).unwrap();
                assert!(
                    sides.iter().all(|&side| agreed.depth(side) < PROMISED),
                    "{kind:?} {roots:?}"
                );
            }
        }
    }
}
