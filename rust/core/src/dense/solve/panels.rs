//! One matrix at a time: it is factorised once, and its right-hand sides are solved for in panels.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::SmallVec;

use super::System;
use crate::blas::{self, MatMut, MatRef, Matrix};
use crate::factor::{Blocked, Engine, factorize};
use crate::parallel::lock;
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{OnError, Stack, all_finite};
use crate::{Context, Result};

/// The groups of lanes in a panel. An odd number keeps its rows from crowding into a few cache sets.
const GROUPS: usize = 27;
/// The right-hand sides in a panel.
const WIDTH: usize = GROUPS * LANES;

/// The size and the step in items of some batch axes, innermost first.
type Axes = SmallVec<[(usize, usize); 4]>;

/// Which items of a broadcast stack are the same matrix.
pub(super) struct Sharing {
    /// The items of each matrix.
    pub count: usize,
    repeating: Axes,
    distinct: Axes,
}

impl Sharing {
    pub fn of(stack: &Stack) -> Self {
        let (mut repeating, mut distinct, mut step) = (Axes::new(), Axes::new(), 1);
        for (axis, &size) in stack.batch().iter().enumerate().rev().filter(|axis| *axis.1 > 1) {
            let axes = if stack.repeats_along(axis) { &mut repeating } else { &mut distinct };
            match axes.last_mut() {
                Some((inner, its_step)) if *inner * *its_step == step => *inner *= size,
                _ => axes.push((size, step)),
            }
            step *= size;
        }
        Self { count: repeating.iter().map(|axis| axis.0).product(), repeating, distinct }
    }

    /// Whether the items of each matrix follow one another.
    pub fn is_consecutive(&self) -> bool {
        matches!(self.repeating[..], [] | [(_, 1)])
    }
}

/// How many items on lies position number `index` of `axes`.
#[inline(always)]
fn offset(axes: &Axes, mut index: usize) -> usize {
    let Some((&(_, outermost), inner)) = axes.split_last() else { return 0 };
    let mut offset = 0;
    for &(size, step) in inner {
        offset += index % size * step;
        index /= size;
    }
    offset + index * outermost
}

/// One factorised matrix and the items that share it.
struct Shared<'a> {
    system: &'a System<'a>,
    factor: MatRef<'a, f64>,
    sharing: &'a Sharing,
    first: usize,
}

impl System<'_> {
    pub(super) fn matrix_by_matrix(
        &self,
        context: Context,
        sharing: &Sharing,
        out: &mut [f64],
    ) -> Result<()> {
        let (matrices, size) = (self.cov.len() / sharing.count, sharing.count * self.size);
        let (outer, inner) = match matrices < context.threads() {
            true => (context.serial(), context),
            false => (context, context.serial()),
        };
        let engine = || Blocked::new(&self.partition, &[], self.tolerance);
        if sharing.is_consecutive() {
            let work = |engine: &mut Blocked, (matrix, out): (usize, &mut [f64])| {
                self.one_matrix(inner, engine, (sharing, matrix * sharing.count), out)
            };
            return outer.fold(out.chunks_mut(size).enumerate(), engine, work).map(drop);
        }
        // The results of one matrix lie among the others', so they are copied in under a lock.
        let out = Mutex::new(out);
        let work = |(engine, results): &mut (Blocked, Vec<f64>), matrix: usize| {
            let first = offset(&sharing.distinct, matrix);
            self.one_matrix(inner, engine, (sharing, first), results)?;
            let mut out = lock(&out);
            for (index, result) in results.chunks_exact(self.size).enumerate() {
                let item = first + offset(&sharing.repeating, index);
                out[item * self.size..][..self.size].copy_from_slice(result);
            }
            Ok(())
        };
        outer.fold(0..matrices, || Ok((engine()?, zeros(size)?)), work).map(drop)
    }

    /// Fills `out` with the results of the items that share the matrix of item `first`.
    fn one_matrix(
        &self,
        context: Context,
        engine: &mut Blocked,
        (sharing, first): (&Sharing, usize),
        out: &mut [f64],
    ) -> Result<()> {
        let flags =
            engine.load(context, self.cov, first)? | factorize(engine, context, self.tolerance)?;
        let shared = Shared { system: self, factor: engine.factor(), sharing, first };
        if flags != 0 {
            out.fill(f64::NAN);
        } else if sharing.count >= LANES / 2 && self.sides.columns < LANES {
            if with_simd!(simd => shared.items_across_lanes(simd, context, out))? {
                return Ok(());
            }
        } else {
            shared.item_by_item(context, out)?;
        }
        for (index, result) in out.chunks_exact_mut(self.size).enumerate() {
            if !all_finite(result) {
                match self.options.on_error {
                    OnError::Raise => return Err(self.diagnose(context, shared.item(index))),
                    OnError::Nan => result.fill(f64::NAN),
                }
            }
        }
        Ok(())
    }
}

impl Shared<'_> {
    #[inline(always)]
    fn item(&self, index: usize) -> usize {
        self.first + offset(&self.sharing.repeating, index)
    }

    /// Solves for each column of `panel`, or only whitens it if a distance is wanted.
    fn solve(&self, context: Context, mut panel: MatMut<f64>) -> Result<()> {
        blas::solve_lower(context, self.factor, panel.as_mut())?;
        match self.system.distance {
            true => Ok(()),
            false => blas::solve_transposed(context, self.factor, panel),
        }
    }

    /// For items with many columns, or few items. A panel holds columns of one.
    fn item_by_item(&self, context: Context, out: &mut [f64]) -> Result<()> {
        let System { sides, distance, size, .. } = *self.system;
        for (index, result) in out.chunks_exact_mut(size).enumerate() {
            let result =
                MatMut::from_row_major_slice_mut(result, size / sides.columns, sides.columns);
            let strips = blas::column_runs(result, WIDTH).into_iter().enumerate();
            let inner = if strips.len() == 1 { context } else { context.serial() };
            context.fold(
                strips,
                || Ok(Matrix::default()),
                |panel, (number, mut strip)| {
                    let width = strip.ncols();
                    panel.reshape(width.max(LANES), sides.rows)?;
                    for i in 0..sides.rows {
                        sides.read_row(
                            self.item(index),
                            i,
                            number * WIDTH,
                            &mut panel.column_mut(i)[..width],
                        );
                    }
                    self.solve(inner, panel.view_mut().transpose_mut())?;
                    match distance {
                        true => strip[(0, 0)] = panel.view().row(0).squared_norm_l2(),
                        false => strip.copy_from(panel.view().get(..width, ..).transpose()),
                    }
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// For many items with few columns. Returns whether every result is finite.
    fn items_across_lanes<S: Simd>(
        &self,
        simd: S,
        context: Context,
        out: &mut [f64],
    ) -> Result<bool> {
        let System { sides, size, .. } = *self.system;
        let (entries, finite) = (sides.rows * sides.columns, AtomicBool::new(true));
        // A task lasts some tens of microseconds at least.
        let per_task = WIDTH * (2000 / (sides.rows * (sides.rows + 16))).max(1);
        let inner = if self.sharing.count <= per_task { context } else { context.serial() };
        let init = || Ok((Buffer::zeros(simd, (GROUPS + 1) * entries)?, Vec::new()));
        context.fold(out.chunks_mut(per_task * size).enumerate(), init, |room, (task, out)| {
            for (number, out) in out.chunks_mut(WIDTH * size).enumerate() {
                self.one_panel(simd, inner, room, task * per_task + number * WIDTH, out)?;
                if !simd.vectorize(
                    #[inline(always)]
                    || all_finite(out),
                ) {
                    finite.store(false, Ordering::Relaxed);
                }
            }
            Ok(())
        })?;
        Ok(finite.into_inner())
    }

    /// The items from number `start` on. The panel holds each entry of all of them together.
    #[simd]
    fn one_panel<S: Simd>(
        &self,
        simd: S,
        context: Context,
        (room, staging): &mut (Buffer<S>, Vec<f64>),
        start: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let System { sides, distance, size, .. } = *self.system;
        let (p, columns, groups) = (sides.rows, sides.columns, out.len().div_ceil(LANES * size));
        let (last, (group, panel)) = (self.sharing.count - 1, room.split_at_mut(p * columns));
        for number in 0..groups {
            let index = start + number * LANES;
            if self.sharing.is_consecutive() && index + LANES - 1 <= last {
                sides.read_every::<S, GROUPS>(
                    simd,
                    self.first + index,
                    &mut panel[number..],
                    staging,
                );
            } else {
                let items = std::array::from_fn(|lane| self.item(last.min(index + lane)));
                sides.read_items(simd, items, group, staging);
                group.iter().enumerate().for_each(|(k, &entry)| panel[k * GROUPS + number] = entry);
            }
        }
        for column in 0..columns {
            let whole = MatMut::from_row_major_slice_mut(flatten_mut(panel), p, columns * WIDTH);
            self.solve(context, whole.subcols_mut(column * WIDTH, groups * LANES))?;
        }
        for (number, out) in out.chunks_mut(LANES * size).enumerate() {
            if distance {
                let mut sum = splat(simd, 0.0);
                for i in 0..p {
                    sum = panel[i * GROUPS + number].mul_add(panel[i * GROUPS + number], sum);
                }
                Number::write(&[sum], out);
            } else {
                scatter_every::<S, GROUPS>(simd, &panel[number..], out);
            }
        }
        Ok(())
    }
}
