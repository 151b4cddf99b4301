//! Running a kernel over a stack: tasks, outputs and bad matrices.

use crate::simd::number::{Flags, Number};
use crate::simd::set_bits;
use crate::{Context, Error, Result};

/// What a bad matrix does to a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnError {
    /// The call fails, naming the first bad matrix.
    #[default]
    Raise,
    /// That matrix's results are NaN.
    Nan,
}

/// The options that every verb takes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// What a bad matrix does.
    pub on_error: OnError,
    /// See [`Tolerance::rtol`](super::Tolerance::rtol). The default follows from the dtype.
    pub rtol: Option<f64>,
}

/// The result arrays of a run of matrices.
pub struct Outputs<'a, const N: usize> {
    /// The arrays.
    pub arrays: [&'a mut [f64]; N],
    /// How many numbers one matrix has in each.
    pub sizes: [usize; N],
}

impl<'a, const N: usize> Outputs<'a, N> {
    /// Splits off the results of the first `count` matrices.
    #[inline(always)]
    fn take(&mut self, count: usize) -> Self {
        let arrays = std::array::from_fn(|index| {
            let length = count * self.sizes[index];
            self.arrays[index].split_off_mut(..length).expect("an output is too short")
        });
        Self { arrays, sizes: self.sizes }
    }

    fn item(&mut self, item: usize) -> [&mut [f64]; N] {
        let mut sizes = self.sizes.into_iter();
        self.arrays.each_mut().map(|array| {
            let size = sizes.next().unwrap_or(0);
            &mut array[item * size..][..size]
        })
    }
}

/// A stack cut into groups that are computed together.
#[derive(Clone, Copy)]
pub struct Groups {
    /// The number of matrices.
    pub count: usize,
    /// The matrices in a group.
    pub width: usize,
    /// The rough cost of one matrix, in nanoseconds.
    pub cost: usize,
    /// What a bad matrix does.
    pub on_error: OnError,
}

impl Groups {
    /// `count` matrices, `width` at a time. A bad one fails the call.
    pub fn new(count: usize, width: usize, cost: usize) -> Self {
        Self { count, width, cost, on_error: OnError::Raise }
    }

    /// The same, with another fate for a bad matrix.
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }

    /// The cost of reading, factorising and writing a matrix of `p` rows.
    pub fn cost_of_factorising(p: usize) -> usize {
        (p * p).saturating_mul(p + 64) / 64 + 2
    }

    /// Computes every group, on all threads, with one state from `init` on each.
    ///
    /// `group` gets the number of its first matrix, and flags the matrices that it could not do.
    /// `recover` then does each of those alone, or says what is wrong with it. Both get a
    /// context that has the threads only if there are too few groups to share out.
    pub fn run<State: Send, const N: usize>(
        self,
        context: Context,
        outputs: Outputs<N>,
        init: impl Fn() -> Result<State> + Sync,
        group: impl Fn(&mut State, Context, usize, &mut [&mut [f64]; N]) -> Result<Flags> + Sync,
        recover: impl Fn(&mut State, Context, usize, [&mut [f64]; N]) -> Result<()> + Sync,
    ) -> Result<()> {
        self.run_compiled((0.0, context), outputs, init, group, recover)
    }

    /// [`Groups::run`], with the loop over the groups compiled for the instruction set of `zero`.
    pub(crate) fn run_compiled<State: Send, const N: usize>(
        self,
        (zero, context): (impl Number, Context),
        mut outputs: Outputs<N>,
        init: impl Fn() -> Result<State> + Sync,
        group: impl Fn(&mut State, Context, usize, &mut [&mut [f64]; N]) -> Result<Flags> + Sync,
        recover: impl Fn(&mut State, Context, usize, [&mut [f64]; N]) -> Result<()> + Sync,
    ) -> Result<()> {
        const TASK_COST: usize = 40_000;
        const HUGE_PAGE: usize = 1 << 18;
        let Self { count, width, cost, on_error } = self;
        if count == 0 {
            return Ok(());
        }
        // Threads that first touch the same huge page both clear it, so long runs get long tasks.
        let per_page = HUGE_PAGE / outputs.sizes.iter().sum::<usize>().max(1);
        let long = (2 * per_page).min(count / (8 * context.threads())).min(100 * TASK_COST / cost);
        let per_task = (TASK_COST / cost).max(long).max(1).next_multiple_of(width);
        let few = width == 1 && count < context.threads() && cost > TASK_COST;
        let (outer, inner) = match few || count <= per_task {
            true => (context.serial(), context),
            false => (context, context.serial()),
        };
        let redo = |state: &mut State, first: usize, flags: u64, results: &mut Outputs<N>| {
            if first.is_multiple_of(64) {
                inner.check()?;
            }
            for lane in set_bits(flags) {
                match recover(state, inner, first + lane, results.item(lane)) {
                    Err(Error::Matrix { .. }) if on_error == OnError::Nan => {
                        results.item(lane).into_iter().for_each(|out| out.fill(f64::NAN));
                    }
                    outcome => outcome?,
                }
            }
            Ok(())
        };
        let (group, redo) = (&group, &redo);
        let work = |state: &mut State, task: (usize, Outputs<N>)| {
            zero.compiled(
                #[inline(always)]
                move || {
                    let (start, mut outputs) = task;
                    for first in (start..count.min(start + per_task)).step_by(width) {
                        let size = width.min(count - first);
                        let mut results = outputs.take(size);
                        let flags = u64::from(group(state, inner, first, &mut results.arrays)?);
                        if flags != 0 {
                            redo(state, first, flags & ((1 << size.min(32)) - 1), &mut results)?;
                        }
                    }
                    Ok(())
                },
            )
        };
        if count <= per_task {
            return work(&mut init()?, (0, outputs));
        }
        let starts = (0..count).step_by(per_task);
        let tasks = starts.map(|start| (start, outputs.take(per_task.min(count - start))));
        outer.fold(tasks, init, work).map(drop)
    }
}
