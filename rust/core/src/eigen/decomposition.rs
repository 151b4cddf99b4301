//! A group of eigendecompositions, and the steps that both ways of finding them share.

use crate::factor::{require_symmetric, symmetrize};
use crate::simd::filled;
use crate::simd::number::{Flags, Number};
use crate::stack::{Stack, Tolerance};
use crate::{Context, Fault, Result};

/// A matrix in a slice, row after row, and whether it is meant transposed.
pub(crate) type Factor<'a, N> = (&'a [N], bool);

/// The heavy steps, which differ between lanes and one large matrix.
pub(crate) trait Solver: Number {
    /// See [`Decomposition::solve`].
    fn decompose(work: &mut Decomposition<Self>, context: Context, order: Order) -> Result<Flags>;

    /// Room for `len` numbers, which start as `zero`.
    fn room(zero: Self, len: usize) -> Result<Vec<Self>> {
        filled(len, zero)
    }

    /// Reads a group, and tells whether a quick check shows it to be finite and exactly symmetric.
    #[inline(always)]
    fn read_symmetric(
        work: &mut Decomposition<Self>,
        _: Context,
        stack: &Stack,
        first: usize,
    ) -> Result<bool> {
        work.read(stack, first);
        Ok(false)
    }

    /// The largest magnitude among `entries`, which must not be empty.
    fn largest(entries: &[Self]) -> Self;

    /// The inner product of two vectors that are not empty.
    fn dot(left: &[Self], right: &[Self]) -> Self;

    /// Fills `out`, of `shape` (rows, columns, depth), with the product of two matrices.
    fn multiply(
        context: Context,
        shape: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()>;

    /// Fills `out` with a product that is known to be symmetric, and makes it exactly so. `shape`
    /// is (rows, depth).
    fn symmetric_product(
        context: Context,
        shape: [usize; 2],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()>;

    /// Fills `out` with F Fᵀ, exactly symmetric, for F of `shape` (rows, depth).
    fn gram(
        context: Context,
        shape: [usize; 2],
        factor: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        Self::symmetric_product(context, shape, factor, (factor.0, !factor.1), out)
    }

    /// Writes `rows` of `width` numbers as columns. `spare` is at least as long.
    fn write_columns(rows: &[Self], width: usize, spare: &mut [Self], out: &mut [f64]);
}

/// The order of the eigenvalues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

/// The eigenvalues, and the eigenvectors if wanted, of a group of matrices.
pub(crate) struct Decomposition<N> {
    pub zero: N,
    pub p: usize,
    /// The matrix as loaded. Solving leaves it as scratch.
    pub entries: Vec<N>,
    pub values: Vec<N>,
    /// One unit eigenvector in each row, for at least as many values as were wanted.
    pub vectors: Vec<N>,
    /// Six numbers for each variable.
    pub scratch: Vec<N>,
    /// The asymmetry that was let pass whatever the diagonal.
    floor: N,
    staging: Vec<f64>,
}

impl<N: Solver> Decomposition<N> {
    /// Unless none or all of the vectors are `wanted`, the order must be descending.
    pub fn new(zero: N, p: usize, wanted: usize) -> Result<Self> {
        let count = if N::WIDTH > 1 && wanted > 0 { p } else { wanted };
        Ok(Self {
            zero,
            p,
            entries: N::room(zero, p * p)?,
            values: filled(p, zero)?,
            vectors: N::room(zero, count * p)?,
            scratch: filled(6 * p, zero)?,
            floor: zero,
            staging: Vec::new(),
        })
    }

    /// Reads a group without checking it.
    #[inline(always)]
    pub fn read(&mut self, stack: &Stack, first: usize) {
        self.zero.read(stack, first, &mut self.entries, &mut self.staging);
    }

    /// Reads a group, and flags what is not finite and symmetric.
    pub fn load(
        &mut self,
        context: Context,
        (stack, first): (&Stack, usize),
        tolerance: Tolerance,
    ) -> Result<Flags> {
        self.zero.compiled(
            #[inline(always)]
            || {
                if N::read_symmetric(self, context, stack, first)? {
                    return Ok(0);
                }
                // A matrix without a positive diagonal has no units to judge its noise in.
                let (p, mut smallest) = (self.p, self.zero + 1.0);
                for i in 0..p {
                    smallest = smallest.at_most(self.entries[i * p + i]);
                }
                self.floor = self.zero;
                if smallest.not_above(self.zero) != 0 {
                    let noise = N::largest(&self.entries) * tolerance.rounding;
                    self.floor = smallest.if_above(self.zero, self.zero, noise);
                }
                Ok(symmetrize(&mut self.entries, p, &mut self.scratch[..p], tolerance, self.floor))
            },
        )
    }

    /// Fails if matrix number `item` of the group last loaded is not finite and symmetric.
    pub fn require_symmetric(
        &self,
        stack: &Stack,
        item: usize,
        tolerance: Tolerance,
    ) -> Result<()> {
        require_symmetric(stack, item, tolerance, self.floor.values()[item % N::WIDTH])
    }

    /// Decomposes `entries`, and flags eigenvalues that overflow.
    ///
    /// Each vector gets the sign that makes its largest entry positive: the first, among near ties.
    #[inline(never)]
    pub fn solve(&mut self, context: Context, order: Order) -> Result<Flags> {
        N::decompose(self, context, order)
    }

    /// Flips each vector that points away from the same row of `reference`.
    #[inline(always)]
    pub fn align(&mut self, reference: &[N]) {
        for (vector, other) in
            self.vectors.chunks_exact_mut(self.p).zip(reference.chunks_exact(self.p))
        {
            orient(vector, 1, N::dot(vector, other));
        }
    }

    /// Gaps between eigenvalues up to this are ties.
    #[inline(always)]
    pub fn resolution(&self, tolerance: Tolerance) -> N {
        self.values[0].magnitude().at_least(self.values[self.p - 1].magnitude()) * tolerance.rtol
    }

    /// Flags a tie between eigenvalue `j` and the next, in descending order.
    #[inline(always)]
    fn tie_after(&self, j: usize, tolerance: Tolerance) -> Flags {
        (self.values[j] - self.values[j + 1]).not_above(self.resolution(tolerance))
    }

    /// Flags a tie that involves one of the first `k` eigenvalues.
    #[inline(always)]
    pub fn ties(&self, k: usize, tolerance: Tolerance) -> Flags {
        let mut flags = 0;
        for j in 0..k.min(self.p - 1) {
            flags |= self.tie_after(j, tolerance);
        }
        flags
    }

    /// What is wrong with finite, symmetric matrix number `item` of this group: a tie among its
    /// first `k` eigenvalues, or else overflow.
    pub fn fault(&self, item: usize, k: usize, tolerance: Tolerance) -> Fault {
        let lane = item % N::WIDTH;
        let finite = self.values.iter().all(|value| value.values()[lane].is_finite());
        (0..k.min(self.p - 1))
            .find(|&j| finite && self.tie_after(j, tolerance) >> lane & 1 == 1)
            .map_or(Fault::Overflow, |first| Fault::Tied { first })
    }

    /// Writes the first `k` of `vectors` as columns.
    #[inline(always)]
    pub fn write_vectors(&mut self, k: usize, out: &mut [f64]) {
        N::write_columns(&self.vectors[..k * self.p], self.p, &mut self.entries, out);
    }
}

/// A power of two near `largest`. Dividing by it rounds nothing, and keeps squares in range.
#[inline(always)]
pub(crate) fn unit_of<N: Number>(largest: N) -> N {
    largest.binade().at_least(largest.constant(f64::MIN_POSITIVE))
}

#[inline(always)]
pub(crate) fn scale<N: Number>(entries: &mut [N], factor: N) {
    for entry in entries {
        *entry = *entry * factor;
    }
}

/// Entries whose magnitudes differ by a smaller factor are tied for the largest.
pub(crate) const NEAR_TIE: f64 = 1.0 + 1e-8;

/// The first of every `step`th entry that is as large as any.
#[inline(always)]
pub(crate) fn leading_entry<N: Number>(vector: &[N], step: usize) -> N {
    let [mut leading, mut bar] = [vector[0].constant(0.0); 2];
    for &entry in vector.iter().step_by(step) {
        leading = entry.magnitude().if_above(bar, entry, leading);
        bar = bar.at_least(entry.magnitude() * NEAR_TIE);
    }
    leading
}

/// Negates every `step`th entry where `direction` is negative.
#[inline(always)]
pub(crate) fn orient<N: Number>(vector: &mut [N], step: usize, direction: N) {
    let zero = direction.constant(0.0);
    let sign = zero.if_above(direction, zero - 1.0, zero + 1.0);
    for entry in vector.iter_mut().step_by(step) {
        *entry = zero.plus_product(*entry, sign);
    }
}

/// The reflection I - v vᵀ that turns a vector into a multiple of the axis of its entry `head`.
///
/// `tail` is the sum of the other entries' squares. It returns that multiple, v's entry at the
/// head, and the factor that gives v's other entries.
#[inline(always)]
pub(crate) fn reflection<N: Number>(head: N, tail: N) -> (N, N, N) {
    let (zero, negligible) = (head.constant(0.0), head.constant(1e-280));
    let norm = tail.plus_product(head, head).root();
    let image = head.if_above(zero, -norm, norm);
    let factor = (zero + 1.0) / (norm * (norm + head.magnitude())).root();
    let factor = tail.if_above(negligible, factor, zero);
    (tail.if_above(negligible, image, head), (head - image) * factor, factor)
}
