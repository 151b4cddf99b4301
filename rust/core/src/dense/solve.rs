//! Linear systems and quadratic forms. A matrix that many right-hand sides share is reused.

use std::sync::Mutex;

use super::blas::{self, MatMut, ReborrowMut};
use super::engine::{factorize, suits_lanes};
use super::symmetry::require_finite;
use super::*;
use crate::array::Stack;
use crate::error::{require, shape_text};
use crate::parallel::lock;
use crate::simd::*;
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
        "{} must have shape (..., {}{}) to match {} of shape {}, but has shape {}",
        other.name(),
        matrices.rows,
        if other.item_axes() == 2 { ", k" } else { "" },
        matrices.name(),
        shape_text(matrices.shape()),
        shape_text(other.shape())
    );
    Ok(())
}

fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & value.is_finite())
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
        let sharing = self.axes(true).map(|(size, _)| size).product::<usize>();
        let many_sides = (p > 32 && sharing * columns >= p)
            || p * columns > 4096
            || (count < LANES && columns > 64);
        if p > 0 && columns > 512.max(4 * p) {
            self.strip_by_strip(context, out)
        } else if p * columns > 0 && (many_sides || !suits_lanes(p, count / sharing)) {
            self.matrix_by_matrix(context, sharing, out)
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

    /// Solves wide systems inside their results, in strips of columns that stay in the cache.
    fn strip_by_strip(&self, context: Context, out: &mut [f64]) -> Result<()> {
        let (p, columns) = (self.cov.rows, self.sides.columns);
        let (width, cost) = ((65_536 / p).max(960), p * (p + 16) * columns / 16);
        Groups { count: self.cov.len(), width: 1, cost, on_error: self.on_error }.run(
            context,
            Outputs { arrays: [out], sizes: [self.size] },
            || Blocked::new(&self.partition, &[], self.tolerance),
            |engine, context, item, [out]| {
                let flags = engine.load(context, self.cov, item)?;
                let mut sound = flags | factorize(engine, context, p, self.tolerance)? == 0;
                let mut first = 0;
                while sound && first < columns {
                    let strip = first..columns.min(first + width);
                    for (i, row) in out.chunks_exact_mut(columns).enumerate() {
                        if i % 64 == 0 {
                            context.check()?;
                        }
                        self.sides.read_row(item, i, first, &mut row[strip.clone()]);
                    }
                    let whole = MatMut::from_row_major_slice_mut(out, p, columns);
                    let mut sides = whole.get_mut(.., strip.clone());
                    blas::solve_lower(context, engine.factor(), sides.rb_mut())?;
                    blas::solve_transposed(context, engine.factor(), sides)?;
                    sound = out.chunks_exact(columns).all(|row| all_finite(&row[strip.clone()]));
                    first = strip.end;
                }
                Ok((!sound).into())
            },
            |_, context, item, _| Err(self.diagnose(context, item)),
        )
    }

    /// The size and the step in items of each batch axis along which `cov` repeats, or does not,
    /// innermost first.
    fn axes(&self, repeating: bool) -> impl Iterator<Item = (usize, usize)> {
        let batch = self.cov.batch();
        let chosen =
            (0..batch.len()).rev().filter(move |&axis| self.cov.repeats_along(axis) == repeating);
        chosen.map(|axis| (batch[axis], batch[axis + 1..].iter().product()))
    }

    /// How many items on lies position number `index` of those axes.
    fn offset(&self, repeating: bool, mut index: usize) -> usize {
        let mut offset = 0;
        for (size, step) in self.axes(repeating) {
            offset += index % size * step;
            index /= size;
        }
        offset
    }

    /// Factorises each distinct matrix, and solves for all the items that share it in blocks.
    fn matrix_by_matrix(&self, context: Context, sharing: usize, out: &mut [f64]) -> Result<()> {
        let (p, columns, distinct) = (self.cov.rows, self.sides.columns, self.cov.len() / sharing);
        let per_task = (512 / columns).clamp(1, sharing);
        let parts = sharing.div_ceil(per_task);
        let inner = if distinct * parts == 1 { context } else { context.serial() };
        // The items of one matrix need not be neighbours, so results are copied in under a lock.
        let out = Mutex::new(out);
        let init = || {
            let engine = Blocked::new(&self.partition, &[], self.tolerance)?;
            Ok((engine, None, filled(per_task * p * columns, 0.0)?))
        };
        let work = |(engine, factorized, buffer): &mut (Blocked, _, Vec<f64>), task: usize| {
            let (base, first) = (self.offset(false, task / parts), task % parts * per_task);
            let flags = match *factorized {
                Some((known, flags)) if known == base => flags,
                _ => {
                    engine.load(inner, self.cov, base)?
                        | factorize(engine, inner, p, self.tolerance)?
                }
            };
            *factorized = Some((base, flags));
            let items: Vec<usize> = (first..sharing.min(first + per_task))
                .map(|k| base + self.offset(true, k))
                .collect();
            let buffer = &mut buffer[..items.len() * p * columns];
            if flags == 0 {
                self.solve_block(inner, engine, &items, buffer)?;
            }
            let mut out = lock(&out);
            for (&item, solution) in items.iter().zip(buffer.chunks_exact(p * columns)) {
                let result = &mut out[item * self.size..][..self.size];
                self.finish(solution, result);
                if flags != 0 || !all_finite(result) {
                    match self.on_error {
                        OnError::Raise => return Err(self.diagnose(inner, item)),
                        OnError::Nan => result.fill(f64::NAN),
                    }
                }
            }
            Ok(())
        };
        context.fold(0..distinct * parts, init, work).map(drop)
    }

    /// Leaves in `buffer` one solution after another, column by column; whitened for distances.
    fn solve_block(
        &self,
        context: Context,
        engine: &Blocked,
        items: &[usize],
        buffer: &mut [f64],
    ) -> Result<()> {
        let (p, columns) = (self.cov.rows, self.sides.columns);
        let transposed = self.sides.clone().transposed();
        for (&item, side) in items.iter().zip(buffer.chunks_exact_mut(p * columns)) {
            transposed.read(item, side);
        }
        let mut sides = MatMut::from_column_major_slice_mut(buffer, p, items.len() * columns);
        blas::solve_lower(context, engine.factor(), sides.rb_mut())?;
        if self.distance { Ok(()) } else { blas::solve_transposed(context, engine.factor(), sides) }
    }

    fn finish(&self, solution: &[f64], result: &mut [f64]) {
        let (p, columns) = (self.cov.rows, self.sides.columns);
        let solution = blas::MatRef::from_column_major_slice(solution, p, columns);
        if self.distance {
            result[0] = solution.squared_norm_l2();
        } else {
            MatMut::from_row_major_slice_mut(result, p, columns).copy_from(solution);
        }
    }
}
