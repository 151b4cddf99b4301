//! A group of eigendecompositions, and the loop over a stack that every verb shares.

use crate::array::Stack;
use crate::dense::symmetry::{require_symmetric, symmetrize};
use crate::dense::{Flags, Groups, Number, OnError, Outputs, Tolerance};
use crate::simd::{LANES, Twin, filled, splat, with_simd};
use crate::{Context, Fault, Result};

/// A matrix in a slice, row after row, and whether it is meant transposed.
pub(super) type Factor<'a, N> = (&'a [N], bool);

/// The heavy steps, which differ between lanes and one large matrix.
pub(super) trait Solver: Number {
    /// Finds the eigenvalues of `work.entries`, whose largest is near 1, in any order. If there is
    /// room for vectors, it puts them in the rows of `work.entries`.
    fn diagonalize(work: &mut Decomposition<Self>, context: Context) -> Result<()>;

    /// Fills `out`, of `shape` (rows, columns, depth), with the product of two matrices.
    fn multiply(
        context: Context,
        shape: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()>;

    /// Sets each matrix's `to[places[i]]` to its `from[i]`, for rows of `width` numbers.
    fn place_rows(from: &[Self], places: &[Self], width: usize, to: &mut [Self]);
}

/// The order of the eigenvalues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Ascending,
    Descending,
}

/// The eigenvalues, and the eigenvectors if wanted, of a group of matrices.
pub(super) struct Decomposition<N> {
    pub zero: N,
    pub p: usize,
    /// The matrix as loaded. Solving leaves it as scratch.
    pub entries: Vec<N>,
    pub values: Vec<N>,
    /// One unit eigenvector in each row; empty if they are not wanted.
    pub vectors: Vec<N>,
    /// Two numbers for each variable.
    pub scratch: Vec<N>,
    /// The asymmetry that was let pass whatever the diagonal.
    floor: N,
    staging: Vec<f64>,
}

impl<N: Solver> Decomposition<N> {
    pub fn new(zero: N, p: usize, vectors: bool) -> Result<Self> {
        Ok(Self {
            zero,
            p,
            entries: filled(p * p, zero)?,
            values: filled(p, zero)?,
            vectors: filled(if vectors { p * p } else { 0 }, zero)?,
            scratch: filled(2 * p, zero)?,
            floor: zero,
            staging: Vec::new(),
        })
    }

    #[inline(always)]
    fn largest_entry(&self) -> N {
        let mut largest = [self.zero; 4];
        let (fours, rest) = self.entries.as_chunks::<4>();
        for four in fours {
            for k in 0..4 {
                largest[k] = largest[k].at_least(four[k].magnitude());
            }
        }
        for entry in rest {
            largest[0] = largest[0].at_least(entry.magnitude());
        }
        largest[0].at_least(largest[1]).at_least(largest[2].at_least(largest[3]))
    }

    /// Reads a group without checking it.
    #[inline(always)]
    pub fn read(&mut self, stack: &Stack, first: usize) {
        self.zero.read(stack, first, &mut self.entries, &mut self.staging);
    }

    /// Reads a group, and flags what is not finite and symmetric.
    pub fn load(&mut self, stack: &Stack, first: usize, tolerance: Tolerance) -> Flags {
        self.zero.compiled(
            #[inline(always)]
            || {
                self.read(stack, first);
                // A matrix without a positive diagonal has no units to judge its noise in.
                let (p, mut smallest) = (self.p, self.zero + 1.0);
                for i in 0..p {
                    smallest = smallest.at_most(self.entries[i * p + i]);
                }
                self.floor = self.zero;
                if smallest.not_above(self.zero) != 0 {
                    let noise = self.largest_entry() * tolerance.rounding;
                    self.floor = smallest.if_above(self.zero, self.zero, noise);
                }
                symmetrize(&mut self.entries, p, &mut self.scratch[..p], tolerance, self.floor)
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
        self.zero.compiled(
            #[inline(always)]
            || {
                // A power of two rescales without rounding, and keeps squares in range.
                let scale = self.largest_entry().binade().at_least(self.zero + f64::MIN_POSITIVE);
                let reciprocal = (self.zero + 1.0) / scale;
                for entry in &mut self.entries {
                    *entry = *entry * reciprocal;
                }
                N::diagonalize(self, context)?;

                let (p, zero, mut flags) = (self.p, self.zero, 0);
                let (unsorted, places) = self.scratch.split_at_mut(p);
                places.fill(zero);
                for i in 0..p {
                    unsorted[i] = self.values[i] * scale + 0.0;
                    flags |= unsorted[i].not_finite();
                    let mut place = zero;
                    for j in 0..i {
                        let later = self.values[j].if_above(self.values[i], zero + 1.0, zero);
                        places[j] = places[j] + later;
                        place = place + later;
                    }
                    places[i] = zero + i as f64 - place;
                }
                if order == Order::Descending {
                    for place in places.iter_mut() {
                        *place = zero + (p - 1) as f64 - *place;
                    }
                }
                N::place_rows(unsorted, places, 1, &mut self.values);
                if !self.vectors.is_empty() {
                    N::place_rows(&self.entries, places, p, &mut self.vectors);
                    for vector in self.vectors.chunks_exact_mut(p) {
                        orient(vector, leading_entry(zero, vector));
                    }
                }
                Ok(flags)
            },
        )
    }

    /// Flips each vector that points away from the same row of `reference`.
    #[inline(always)]
    pub fn align(&mut self, reference: &[N]) {
        for (vector, other) in
            self.vectors.chunks_exact_mut(self.p).zip(reference.chunks_exact(self.p))
        {
            orient(vector, dot(self.zero, vector, other));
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
        transpose(&self.vectors, self.p, &mut self.entries[..k * self.p]);
        N::write(&self.entries[..k * self.p], out);
    }
}

/// Transposes as many rows of `width` numbers as fill `to`.
#[inline(always)]
pub(super) fn transpose<N: Copy>(from: &[N], width: usize, to: &mut [N]) {
    const BAND: usize = 16;
    let rows = to.len() / width;
    for top in (0..rows).step_by(BAND) {
        for j in 0..width {
            for i in top..rows.min(top + BAND) {
                to[j * rows + i] = from[i * width + j];
            }
        }
    }
}

#[inline(always)]
pub(super) fn dot<N: Number>(zero: N, left: &[N], right: &[N]) -> N {
    let mut sum = zero;
    for (&a, &b) in left.iter().zip(right) {
        sum = sum.plus_product(a, b);
    }
    sum
}

/// The first entry that is as large as any, to about eight digits.
#[inline(always)]
fn leading_entry<N: Number>(zero: N, vector: &[N]) -> N {
    let (mut leading, mut bar) = (zero, zero);
    for &entry in vector {
        leading = entry.magnitude().if_above(bar, entry, leading);
        bar = bar.at_least(entry.magnitude() * (1.0 + 1e-8));
    }
    leading
}

/// The sign, 1 or -1, by which `vector` follows the convention of the eigenvectors.
pub fn leading_sign(vector: &[f64]) -> f64 {
    if leading_entry(0.0, vector) < 0.0 { -1.0 } else { 1.0 }
}

/// Negates `vector` where `direction` is negative.
#[inline(always)]
fn orient<N: Number>(vector: &mut [N], direction: N) {
    let zero = direction.constant(0.0);
    let sign = zero.if_above(direction, zero - 1.0, zero + 1.0);
    for entry in vector {
        *entry = zero.plus_product(*entry, sign);
    }
}

/// The reflection I - v vᵀ that turns a vector into a multiple of the axis of its entry `head`.
///
/// `tail` is the sum of the other entries' squares. It returns that multiple, v's entry at the
/// head, and the factor that gives v's other entries.
#[inline(always)]
pub(super) fn reflection<N: Number>(head: N, tail: N) -> (N, N, N) {
    let (zero, negligible) = (head.constant(0.0), head.constant(1e-280));
    let norm = tail.plus_product(head, head).root();
    let image = head.if_above(zero, -norm, norm);
    let factor = (zero + 1.0) / (norm * (norm + head.magnitude())).root();
    let factor = tail.if_above(negligible, factor, zero);
    (tail.if_above(negligible, image, head), (head - image) * factor, factor)
}

/// A verb with `M` results.
pub(super) trait Verb<const M: usize>: Sync {
    /// One thread's memory.
    type Work<N: Solver>: Send;

    fn work<N: Solver>(&self, zero: N) -> Result<Self::Work<N>>;

    /// Computes the group from matrix number `first` on. Mark it `#[inline(always)]`.
    fn group<N: Solver>(
        &self,
        work: &mut Self::Work<N>,
        context: Context,
        first: usize,
        outs: &mut [&mut [f64]; M],
    ) -> Result<Flags>;

    /// Does a matrix that `group` has just flagged, or names its fault.
    fn recover<N: Solver>(
        &self,
        work: &mut Self::Work<N>,
        context: Context,
        item: usize,
        outs: [&mut [f64]; M],
    ) -> Result<()>;
}

/// Whether `count` matrices of `p` rows are decomposed faster across lanes than one by one.
pub(super) fn suits_lanes(p: usize, count: usize) -> bool {
    let filling = count as f64 / count.next_multiple_of(LANES) as f64;
    p <= if count == 1 { 18 } else { 32 } || p as f64 <= 104.0 * filling
}

/// Applies `verb` to every matrix of `stack`, across lanes or not.
pub(super) fn run<const M: usize>(
    context: Context,
    (stack, lanes): (&Stack, bool),
    on_error: OnError,
    verb: &impl Verb<M>,
    outputs: Outputs<M>,
) -> Result<()> {
    fn run_on<N: Solver, const M: usize>(
        zero: N,
        context: Context,
        groups: Groups,
        verb: &impl Verb<M>,
        outputs: Outputs<M>,
    ) -> Result<()> {
        Groups { width: N::WIDTH, ..groups }.run(
            context,
            outputs,
            || verb.work(zero),
            |work, context, first, outs| {
                zero.compiled(
                    #[inline(always)]
                    || verb.group::<N>(work, context, first, outs),
                )
            },
            |work, context, item, outs| verb.recover::<N>(work, context, item, outs),
        )
    }
    let cost = 4 * Groups::cost_of_factorising(stack.rows);
    let groups = Groups { count: stack.len(), width: 1, cost, on_error };
    if stack.rows == 0 {
        outputs.arrays.into_iter().for_each(|array| array.fill(0.0));
        Ok(())
    } else if lanes && stack.rows <= 28 && stack.len() > LANES {
        with_simd!(simd => run_on(Twin([splat(simd, 0.0); 2]), context, groups, verb, outputs))
    } else if lanes {
        with_simd!(simd => run_on(splat(simd, 0.0), context, groups, verb, outputs))
    } else {
        run_on(0.0, context, groups, verb, outputs)
    }
}
