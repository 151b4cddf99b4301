//! Linear systems and quadratic forms. A matrix that many right-hand sides share is reused.

mod panels;

use panels::Sharing;

use crate::error::{require, shape_text};
use crate::factor::{
    Engine, Partition, Semidefinite, Tiled, factorize, require_finite, suits_lanes,
};
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// `cov`⁻¹ `sides`, for vectors or matrices. The stacks must have been broadcast together.
pub fn solve(
    context: Context,
    cov: &Stack,
    sides: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    System::new(cov, sides, options, false)?.run(context, out)
}

/// xᵀ `cov`⁻¹ x, for vectors x. The stacks must have been broadcast together.
pub fn squared_mahalanobis(
    context: Context,
    cov: &Stack,
    points: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    System::new(cov, points, options, true)?.run(context, out)
}

/// Fails unless `other` has a row for each variable of `matrices`.
pub(super) fn require_rows(matrices: &Stack, other: &Stack) -> Result<()> {
    require!(
        other.rows == matrices.rows,
        "{} must have shape (..., {}{}) to match {} of shape {}, but has shape {}{}",
        other.name(),
        matrices.rows,
        if other.item_axes() == 2 { ", k" } else { "" },
        matrices.name(),
        shape_text(matrices.shape()),
        shape_text(other.shape()),
        if other.name() == "x" && other.batch().last() == Some(&matrices.rows) {
            "; its points are rows, so transpose it, or solve for columns with solve_matrix"
        } else {
            ""
        }
    );
    Ok(())
}

struct System<'a> {
    cov: &'a Stack<'a>,
    sides: &'a Stack<'a>,
    partition: Partition,
    tolerance: Tolerance,
    on_error: OnError,
    distance: bool,
    /// The numbers in one result.
    size: usize,
}

struct LaneWork<S: Simd> {
    engine: Tiled<S>,
    /// Where the factorised matrices lie in memory, and what was wrong with them.
    factorized: Option<([usize; LANES], Flags)>,
    sides: Vec<Lanes<S>>,
    vector: Vec<Lanes<S>>,
    staging: Vec<f64>,
}

impl<'a> System<'a> {
    fn new(cov: &'a Stack, sides: &'a Stack, options: Options, distance: bool) -> Result<Self> {
        require_rows(cov, sides)?;
        Ok(Self {
            cov,
            sides,
            partition: Partition::whole(cov.rows),
            tolerance: Tolerance::new(cov, options.rtol)?,
            on_error: options.on_error,
            distance,
            size: if distance { 1 } else { sides.rows * sides.columns },
        })
    }

    fn run(&self, context: Context, out: &mut [f64]) -> Result<()> {
        let (p, count, columns) = (self.cov.rows, self.cov.len(), self.sides.columns);
        if count == 0 {
            return Ok(());
        }
        let sharing = Sharing::of(self.cov);
        // Small matrices are factorised again in less time than scattered results take to write.
        let much_shared = match p {
            ..=16 => sharing.count >= 64 && sharing.is_consecutive(),
            17..=32 => sharing.count >= 32,
            _ => sharing.count * columns >= 32,
        };
        let wide = p * columns > 4096 || (count < LANES && columns > 16);
        if p * columns > 0 && (much_shared || wide || !suits_lanes(p, count / sharing.count)) {
            self.matrix_by_matrix(context, &sharing, out)
        } else {
            with_simd!(simd => self.across_lanes(simd, context, out))
        }
    }

    fn diagnose(&self, context: Context, item: usize) -> Error {
        let mut careful = Semidefinite::new(self.cov, self.tolerance);
        match careful.analyze(context, item, &self.partition) {
            Ok(rank) if rank == self.cov.rows => {}
            _ => return careful.diagnose(context, item),
        }
        let overflow = || self.cov.error(item, Fault::Overflow);
        require_finite(self.sides, item).err().unwrap_or_else(overflow)
    }

    fn across_lanes<S: Simd>(&self, simd: S, context: Context, out: &mut [f64]) -> Result<()> {
        let (p, columns) = (self.cov.rows, self.sides.columns);
        let factorising = if self.cov.is_constant() { 2 } else { Groups::cost_of_factorising(p) };
        let cost = factorising + p * (p + 16) * columns / 32;
        let init = || {
            let engine = Tiled::new(simd, &self.partition, &[], self.tolerance)?;
            let vector = filled(engine.padded_len(), engine.zero())?;
            let sides = filled(p * columns, engine.zero())?;
            Ok(LaneWork { engine, factorized: None, sides, vector, staging: Vec::new() })
        };
        Groups { count: self.cov.len(), width: LANES, cost, on_error: self.on_error }.run(
            context,
            Outputs { arrays: [out], sizes: [self.size] },
            init,
            |work, context, first, [out]| self.group(simd, work, context, first, out),
            |_, context, item, [out]| {
                // Naming the fault would factorise a shared matrix again for every point.
                out.fill(f64::NAN);
                if self.on_error == OnError::Nan {
                    Ok(())
                } else {
                    Err(self.diagnose(context, item))
                }
            },
        )
    }

    #[simd]
    fn group<S: Simd>(
        &self,
        _: S,
        work: &mut LaneWork<S>,
        context: Context,
        first: usize,
        out: &mut [f64],
    ) -> Result<Flags> {
        let LaneWork { engine, factorized, sides, vector, staging } = work;
        let (p, columns, zero) = (self.cov.rows, self.sides.columns, engine.zero());
        let last = self.cov.len() - 1;
        let places = std::array::from_fn(|lane| self.cov.start_of(last.min(first + lane)));
        let mut flags = match *factorized {
            Some((known, flags)) if known == places => flags,
            _ => {
                engine.load(context, self.cov, first)?
                    | factorize(engine, context, p, self.tolerance)?
            }
        };
        *factorized = Some((places, flags));
        zero.read(self.sides, first, sides, staging);
        for column in 0..columns {
            for i in 0..vector.len() {
                vector[i] = if i < p { sides[i * columns + column] } else { zero };
            }
            if self.distance {
                let distance = engine.whiten(vector);
                Number::write(&[distance], out);
                return Ok(flags | distance.not_finite());
            }
            engine.solve(vector);
            for i in 0..p {
                sides[i * columns + column] = vector[i];
                flags |= vector[i].not_finite();
            }
        }
        Number::write(sides, out);
        Ok(flags)
    }
}
