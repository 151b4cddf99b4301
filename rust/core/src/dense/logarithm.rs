//! The logarithms of the eigenvalues of one positive definite matrix relative to another.
//!
//! With A = F Fᵀ and a W that whitens the reference, they are those of M Mᵀ for M = W F. A logarithm
//! needs the small eigenvalues to full relative accuracy. Where the eigensolver would lose more of
//! that than the input's own rounding does, Jacobi rotations of M's columns take over.

use super::{coarser, require_size};
use crate::eigen::decomposition::*;
use crate::eigen::graded::rotate_to_axes;
use crate::factor::{Blocked, Engine, Goal, Partition, Semidefinite, factorize};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::simd::zeros;
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// Eigenvalues within this ratio keep ten digits in the eigensolver.
const SAFE_RATIO: f64 = 1e6;
/// Beyond this ratio they keep too few, however ill-conditioned the input is.
const WIDEST_RATIO: f64 = 1e12;

/// Σ log(λ) u uᵀ over the eigenpairs of positive definite matrices.
pub fn log(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    Logarithm::new(cov, Reference::Identity, options)?.run(context, out)
}

/// The affine-invariant distance √Σ log² λ, over the eigenvalues of `b`⁻¹ `a`. The stacks must have
/// been broadcast together.
pub fn distance(
    context: Context,
    [a, b]: [&Stack; 2],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    require_size(b, a.rows, a)?;
    let reference = Reference::Matrices(b, Tolerance::new(b, options.rtol)?);
    Logarithm::new(a, reference, options)?.run(context, out)
}

/// log(W `cov` Wᵀ) for one matrix W, row after row.
pub(super) fn log_of_whitened(
    context: Context,
    cov: &Stack,
    whitener: &[f64],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    Logarithm::new(cov, Reference::Whitener(whitener), options)?.run(context, out)
}

#[derive(Clone, Copy)]
enum Reference<'a> {
    Identity,
    Whitener(&'a [f64]),
    /// Only the norm of the logarithm is wanted, as the rest depends on the choice of W.
    Matrices(&'a Stack<'a>, Tolerance),
}

struct Logarithm<'a> {
    a: &'a Stack<'a>,
    reference: Reference<'a>,
    whole: Partition,
    tolerance: Tolerance,
    options: Options,
}

struct Room<N> {
    work: Decomposition<N>,
    root: Vec<N>,
    whitener: Vec<N>,
}

impl<'a> Logarithm<'a> {
    fn new(a: &'a Stack, reference: Reference<'a>, options: Options) -> Result<Self> {
        let tolerance = Tolerance::new(a, options.rtol)?;
        Ok(Self { a, reference, whole: Partition::whole(a.rows), tolerance, options })
    }

    fn run(&self, context: Context, out: &mut [f64]) -> Result<()> {
        let stack = match self.reference {
            Reference::Matrices(b, _) => coarser(self.a, b),
            _ => self.a,
        };
        run(context, stack, self.options, self, Outputs { arrays: [out], sizes: [self.size()] })
    }

    fn is_distance(&self) -> bool {
        matches!(self.reference, Reference::Matrices(..))
    }

    /// The numbers in one result.
    fn size(&self) -> usize {
        if self.is_distance() { 1 } else { self.a.rows.pow(2) }
    }

    /// Writes the result from the eigenpairs in `work`, whose values were divided by `unit`².
    #[inline(always)]
    fn finish<N: Solver>(
        &self,
        context: Context,
        Room { work, root: weighted, .. }: &mut Room<N>,
        unit: N,
        out: &mut [f64],
    ) -> Result<()> {
        let (p, shift) = (work.p, unit.log() * 2.0);
        for value in &mut work.values {
            *value = value.log() + shift;
        }
        if self.is_distance() {
            N::write(&[N::dot(&work.values, &work.values).root()], out);
            return Ok(());
        }
        // The product is quickest if the terms of each of its sums lie together.
        for i in 0..p {
            for (j, &value) in work.values.iter().enumerate() {
                let part = work.vectors[j * p + i];
                (work.entries[i * p + j], weighted[i * p + j]) = (part, part * value);
            }
        }
        let (left, right) = ((&weighted[..], false), (&work.entries[..], true));
        N::symmetric_product(context, [p, p], left, right, &mut work.vectors)?;
        N::write(&work.vectors, out);
        Ok(())
    }

    /// The reference's rough standard deviation in variable `i`.
    fn scale_of_reference(&self, item: usize, i: usize) -> f64 {
        match self.reference {
            Reference::Identity => 1.0,
            Reference::Matrices(b, _) => b.entry(item, i, i).sqrt(),
            Reference::Whitener(w) => {
                w[i..].iter().step_by(self.a.rows).map(|entry| entry.abs()).sum::<f64>().recip()
            }
        }
    }

    /// Factorises one matrix of `stack`, or names its fault.
    fn factorize_alone<'p>(
        context: Context,
        (stack, item): (&Stack, usize),
        partition: &'p Partition,
        tolerance: Tolerance,
    ) -> Result<Blocked<'p>> {
        let mut engine = Blocked::new(partition, &[], tolerance)?;
        let flags = engine.load(context, stack, item)?;
        match flags | factorize(&mut engine, context, tolerance)? {
            0 => Ok(engine),
            _ => Err(Semidefinite::new(stack, tolerance).diagnose(context, item)),
        }
    }
}

/// Copies the engine's Cholesky factor to `root`, with each variable's row in its own place.
#[inline(always)]
fn copy_factor<E: Engine>(
    engine: &mut E,
    order: &[usize],
    (root, transposed): (&mut [E::Number], bool),
) {
    engine.make_cholesky();
    let (down, across) = if transposed { (1, order.len()) } else { (order.len(), 1) };
    for (i, &variable) in order.iter().enumerate() {
        for j in 0..order.len() {
            let entry = if j <= i { engine.entry(i, j) } else { engine.zero() };
            root[variable * down + j * across] = entry;
        }
    }
}

/// The largest ratio of a variance to its pivot. The correlations' condition number is larger.
#[inline(always)]
fn inflation<E: Engine>(engine: &E, p: usize) -> E::Number {
    let mut largest = engine.zero();
    for i in 0..p {
        largest = largest.at_least(engine.variance(i) / engine.pivot(i));
    }
    largest
}

/// Divides `root` by a power of two, which it returns, so that its squares stay in range.
#[inline(always)]
fn normalize<N: Solver>(root: &mut [N]) -> N {
    let unit = unit_of(N::largest(root));
    scale(root, unit.constant(1.0) / unit);
    unit
}

impl Operation<1> for Logarithm<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = Room<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Room<N>> {
        let (p, mut whitener) = (self.a.rows, Vec::new());
        if let Reference::Whitener(entries) = self.reference {
            whitener = N::room(zero, p * p)?;
            whitener.iter_mut().zip(entries).for_each(|(all, &one)| all.values_mut().fill(one));
        }
        let work = Decomposition::new(zero, p, if self.is_distance() { 0 } else { p })?;
        Ok(Room { work, root: N::room(zero, p * p)?, whitener })
    }

    fn partition(&self) -> &Partition {
        &self.whole
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        Work { scratch: room, context, item, .. }: Work<Room<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let Room { work, root, whitener } = &mut *room;
        let (p, zero) = (work.p, work.zero);
        let mut refused = engine.load(context, self.a, item)?;
        refused |= factorize(engine, context, self.tolerance)?;
        let (mut condition, mut unit) = (inflation(engine, p), zero + 1.0);
        match self.reference {
            Reference::Identity => refused |= work.load(context, (self.a, item), self.tolerance)?,
            Reference::Whitener(_) => {
                // An iteration must see the same matrices each time, to more digits than they have.
                condition = zero;
                let factor = &mut work.entries;
                copy_factor(engine, &self.whole.order, (factor, true));
                Solver::multiply(context, [p; 3], (whitener, false), (factor, true), root)?;
            }
            Reference::Matrices(b, tolerance) => {
                copy_factor(engine, &self.whole.order, (root, false));
                refused |= engine.load(context, b, item)?;
                refused |= factorize(engine, context, tolerance)?;
                condition = condition.at_least(inflation(engine, p));
                engine.solve(context, Goal::Whitened, root)?;
            }
        }
        let mut flags = 0;
        if (refused.count_ones() as usize) < E::Number::WIDTH {
            if !matches!(self.reference, Reference::Identity) {
                unit = normalize(root);
                Solver::gram(context, [p, p], (root, false), &mut work.entries)?;
            }
            flags = work.solve(context, Order::Descending)?;
            let ratio = (condition * (10 * p * p) as f64).at_least(zero + SAFE_RATIO);
            let least = work.values[0] / ratio.at_most(zero + WIDEST_RATIO);
            flags |= work.values[p - 1].not_above(least + f64::MIN_POSITIVE);
            self.finish(context, room, unit, out)?;
        }
        Ok(flags & !refused | refuse(self.options, refused, out, self.size()))
    }

    fn recover<N: Solver>(&self, work: Work<Room<N>>, [out]: [&mut [f64]; 1]) -> Result<()> {
        let (Work { context, item, .. }, p) = (work, self.a.rows);
        // With the relatively largest variables first, M is a well-conditioned matrix times a
        // scale for each column, which is the form on which Jacobi rotations are accurate.
        let sizes: Vec<f64> = (0..p)
            .map(|i| self.a.entry(item, i, i).sqrt() / self.scale_of_reference(item, i))
            .collect();
        let mut sorted = self.whole.clone();
        sorted.order.sort_by(|&i, &j| sizes[j].total_cmp(&sizes[i]));
        let mut room = self.scratch(0.0)?;
        let Room { work, root, whitener } = &mut room;
        let mut engine = Self::factorize_alone(context, (self.a, item), &sorted, self.tolerance)?;
        copy_factor(&mut engine, &sorted.order, (root, false));
        match self.reference {
            Reference::Identity => {}
            Reference::Whitener(_) => {
                f64::multiply(
                    context,
                    [p; 3],
                    (whitener, false),
                    (root, false),
                    &mut work.entries,
                )?;
                root.copy_from_slice(&work.entries);
            }
            Reference::Matrices(b, tolerance) => {
                let mut engine = Self::factorize_alone(context, (b, item), &self.whole, tolerance)?;
                engine.solve(context, Goal::Whitened, root)?;
            }
        }
        // Centering the sizes leaves room for ratios of eigenvalues beyond the range of one number.
        let unit = normalize(root) * 2f64.powi(-240);
        scale(root, 2f64.powi(240));
        work.vectors = zeros(p * p)?;
        f64::write_columns(root, p, &mut [], &mut work.vectors);
        if !(f64::largest(root).is_finite() && unit.is_normal()) {
            return Err(self.a.error(item, Fault::Overflow));
        }
        rotate_to_axes(context, &mut work.vectors, p)?;
        for (vector, value) in work.vectors.chunks_exact_mut(p).zip(&mut work.values) {
            *value = f64::dot(vector, vector);
            if !value.is_normal() {
                return Err(self.a.error(item, Fault::Overflow));
            }
            scale(vector, value.sqrt().recip());
        }
        self.finish(context, &mut room, unit, out)
    }
}
