//! The driver for verbs that factorise or decompose the matrices of a stack.
//!
//! A verb implements [`Operation`] once, for any [`Engine`], and calls [`run`]. That chooses between
//! lanes and one matrix at a time, shares the groups out among the threads, and hands each flagged
//! matrix to [`Operation::recover`]. `dense/rank.rs` is a short example. Plain loops, which need no
//! engine and no second try, use [`map`](crate::stack::map).

use std::sync::LazyLock;

use smallvec::SmallVec;

pub(crate) use crate::eigen::decomposition::Solver;
use crate::factor::{Blocked, Engine, Paired, Partition, Semidefinite, Tiled, Window, crossover};
use crate::simd::number::{Flags, Number};
use crate::simd::{Simd, Twin, set_bits, shapes, splat, with_simd};
use crate::stack::{Groups, OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// Where most of an operation's time goes.
#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// Into factorising the stack, which the driver loads into the engine.
    Cholesky,
    /// Into factorising, but the operation chooses what to load and when.
    ManualCholesky,
    /// Into eigendecompositions. Nothing is loaded, but the engine is there to be used.
    Eigen,
}

/// What an operation has at hand.
pub(crate) struct Work<'a, 's, Scratch> {
    pub context: Context<'a>,
    pub tolerance: Tolerance,
    /// The number of the group's first matrix, or of the one matrix to recover.
    pub item: usize,
    /// The rank-revealing path, for the stack that was given to [`run`].
    pub careful: &'a mut Semidefinite<'s>,
    pub scratch: &'a mut Scratch,
}

/// A verb with `M` results. It holds any further input stacks itself: see [`Operands`].
pub(crate) trait Operation<const M: usize>: Sync {
    const METHOD: Method = Method::Cholesky;

    /// What a thread keeps from group to group. [`no_scratch`] declares none.
    type Scratch<N: Solver>: Send;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>>;

    /// The order of the variables in the engine. By default the engine has none.
    fn partition(&self) -> &Partition {
        static EMPTY: LazyLock<Partition> = LazyLock::new(|| Partition::whole(0));
        &EMPTY
    }

    /// The windows that [`Operation::compute`] stores, if any.
    fn windows(&self) -> SmallVec<[Window; 3]> {
        SmallVec::new()
    }

    /// Whether to work across lanes, and not on one matrix at a time.
    fn in_lanes(&self, stack: &Stack) -> bool {
        match Self::METHOD {
            Method::Eigen => crossover::decomposes_in_lanes(stack.rows, stack.len(), true),
            _ => crossover::factorizes_in_lanes(stack.rows, stack.len()),
        }
    }

    /// Whether an operation by [`Method::Eigen`] needs more than the eigenvalues.
    fn finds_vectors(&self) -> bool {
        true
    }

    /// The rough time of one matrix, in nanoseconds.
    fn cost(&self, stack: &Stack) -> usize {
        let passes = if matches!(Self::METHOD, Method::Eigen) { 4 } else { 1 };
        passes * Groups::cost_of_factorising(stack.rows)
    }

    /// Whether [`Operation::recover`] only names faults, and so can be skipped if they give NaN.
    fn refuses_flagged(&self) -> bool {
        false
    }

    /// The value of every result for a matrix of zeros, if it has one. Masked images are full of
    /// those, and this spares them the careful path. It is for [`Method::Cholesky`].
    fn result_of_zeros(&self) -> Option<f64> {
        None
    }

    /// Computes a group, and flags what it could not do. Mark it `#[inline(always)]`.
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        outs: &mut [&mut [f64]; M],
    ) -> Result<Flags>;

    /// Does one flagged matrix. By default only definite matrices will do, so it names the fault.
    fn recover<N: Solver>(&self, work: Work<Self::Scratch<N>>, _: [&mut [f64]; M]) -> Result<()> {
        Err(work.careful.diagnose(work.context, work.item))
    }
}

/// The scratch of an [`Operation`] that needs only its engine.
macro_rules! no_scratch {
    () => {
        type Scratch<T: Solver> = ();

        fn scratch<T: Solver>(&self, _: T) -> Result<()> {
            Ok(())
        }
    };
}
pub(crate) use no_scratch;

/// Scratch for a group from each of several stacks, row after row and unchecked.
pub(crate) struct Operands<N, const I: usize> {
    pub entries: [Vec<N>; I],
    zero: N,
    staging: Vec<f64>,
}

impl<N: Solver, const I: usize> Operands<N, I> {
    pub fn new(zero: N, stacks: [&Stack; I]) -> Result<Self> {
        let mut entries = [const { Vec::new() }; I];
        for (entries, stack) in entries.iter_mut().zip(stacks) {
            *entries = N::room(zero, stack.rows * stack.columns)?;
        }
        Ok(Self { entries, zero, staging: Vec::new() })
    }

    #[inline(always)]
    pub fn read(&mut self, stacks: [&Stack; I], first: usize) -> &mut [Vec<N>; I] {
        for (entries, stack) in self.entries.iter_mut().zip(stacks) {
            self.zero.read(stack, first, entries, &mut self.staging);
        }
        &mut self.entries
    }
}

/// Fills the results, of `size` numbers each, of the `chosen` matrices of a group.
#[inline(always)]
fn fill_chosen(out: &mut [f64], size: usize, chosen: Flags, value: f64) {
    for lane in set_bits(chosen.into()) {
        if let Some(result) = out.get_mut(lane * size..(lane + 1) * size) {
            result.fill(value);
        }
    }
}

/// Gives NaN to matrices that are sure to be `refused`, if that is their fate, without asking what
/// is wrong with them. Returns those that still need an error.
#[inline(always)]
pub(crate) fn refuse(options: Options, refused: Flags, out: &mut [f64], size: usize) -> Flags {
    if options.on_error == OnError::Raise {
        return refused;
    }
    fill_chosen(out, size, refused, f64::NAN);
    0
}

/// Flags the matrices, just loaded, that hold only zeros.
#[inline(always)]
fn find_zeros<E: Engine>(engine: &E) -> Flags {
    let (zero, p) = (engine.zero(), engine.size());
    if p == 0 || engine.variance(0).not_above(zero) == 0 {
        return 0;
    }
    let mut sum = zero;
    for i in 0..p {
        for j in 0..=i {
            sum = sum + engine.entry(i, j).magnitude();
        }
    }
    sum.not_above(zero) & !sum.not_finite()
}

/// Applies `operation` to every matrix of `stack`.
pub(crate) fn run<O: Operation<M>, const M: usize>(
    context: Context,
    stack: &Stack,
    options: Options,
    operation: &O,
    outputs: Outputs<M>,
) -> Result<()> {
    let tolerance = Tolerance::new(stack, options.rtol)?;
    let job = Job { context, stack, options, tolerance, operation };
    if matches!(O::METHOD, Method::Eigen) && stack.rows == 0 {
        outputs.arrays.into_iter().for_each(|array| array.fill(0.0));
        return Ok(());
    }
    let windows = operation.windows();
    match operation.in_lanes(stack) {
        true => with_simd!(simd => job.run_in_lanes(simd, &windows, outputs)),
        false => job.run(0.0, outputs, || Blocked::new(operation.partition(), &windows, tolerance)),
    }
}

struct Job<'a, O> {
    context: Context<'a>,
    stack: &'a Stack<'a>,
    options: Options,
    tolerance: Tolerance,
    operation: &'a O,
}

impl<O> Job<'_, O> {
    fn run_in_lanes<S: Simd, const M: usize>(
        &self,
        simd: S,
        windows: &[Window],
        outputs: Outputs<M>,
    ) -> Result<()>
    where
        O: Operation<M>,
    {
        let (zero, partition) = (splat(simd, 0.0), self.operation.partition());
        macro_rules! tiled {
            ($p:literal) => {
                Tiled::<S, $p>::new(simd, partition, windows, self.tolerance)
            };
        }
        // The constants keep an operation from being compiled for engines that it never uses.
        if const { matches!(O::METHOD, Method::Cholesky) && shapes::LARGEST_UNROLLED.of::<S>() == 4 }
        {
            match partition.order.len() {
                2 => return self.run(zero, outputs, || tiled!(2)),
                3 => return self.run(zero, outputs, || tiled!(3)),
                4 => return self.run(zero, outputs, || tiled!(4)),
                _ => {}
            }
        }
        if const { matches!(O::METHOD, Method::Eigen) }
            && crossover::decomposes_in_twins::<S>(self.stack, self.operation.finds_vectors())
        {
            return self
                .run(Twin([zero; 2]), outputs, || Ok(Paired::new([tiled!(0)?, tiled!(0)?])));
        }
        self.run(zero, outputs, || tiled!(0))
    }

    fn run<E: Engine<Number: Solver> + Send, const M: usize>(
        &self,
        zero: E::Number,
        outputs: Outputs<M>,
        engine: impl Fn() -> Result<E> + Sync,
    ) -> Result<()>
    where
        O: Operation<M>,
    {
        let Self { context, stack, options, tolerance, operation } = *self;
        let groups = Groups::new(stack.len(), E::Number::WIDTH, operation.cost(stack));
        let (refuses_flagged, result_of_zeros) =
            (operation.refuses_flagged(), operation.result_of_zeros());
        let sizes = outputs.sizes;
        groups.on_error(options.on_error).run_compiled(
            (zero, context),
            outputs,
            || Ok((engine()?, Semidefinite::new(stack, tolerance), operation.scratch(zero)?)),
            #[inline(always)]
            |(engine, careful, scratch), context, item, outs| {
                let (mut malformed, mut zeros) = (0, 0);
                if const { matches!(O::METHOD, Method::Cholesky) } {
                    malformed = engine.load(context, stack, item)?;
                    if result_of_zeros.is_some() {
                        zeros = find_zeros(engine) & !malformed;
                    }
                    outs.iter().for_each(|out| engine.will_store(out));
                }
                let mut flags = malformed;
                if ((malformed | zeros).count_ones() as usize) < E::Number::WIDTH {
                    let work = Work { context, tolerance, item, careful, scratch };
                    flags |= operation.compute(engine, work, outs)? & !zeros;
                }
                let refused = if refuses_flagged { flags } else { malformed };
                if refused | zeros != 0 {
                    flags &= !refused;
                    for (out, size) in outs.iter_mut().zip(sizes) {
                        fill_chosen(out, size, zeros, result_of_zeros.unwrap_or_default());
                        flags |= refuse(options, refused, out, size);
                    }
                }
                Ok(flags)
            },
            |(_, careful, scratch), context, item, outs| {
                let work = Work { context, tolerance, item, careful, scratch };
                operation.recover::<E::Number>(work, outs)
            },
        )
    }
}
