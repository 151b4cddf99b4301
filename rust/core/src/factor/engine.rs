//! The [`Engine`] trait: the steps from which the verbs on stacks are built.

use smallvec::SmallVec;

use crate::error::require;

use crate::simd::number::{Flags, Number};
use crate::stack::{Stack, Tolerance};
use crate::{Context, Result};

type Positions = SmallVec<[usize; 16]>;

/// An order of the variables, with a leading block that can be eliminated by itself.
#[derive(Debug, Clone)]
pub struct Partition {
    /// The variable at each position.
    pub order: Positions,
    /// The size of the leading block.
    pub leading: usize,
}

impl Partition {
    /// All `p` variables in their own order, as one block.
    pub fn whole(p: usize) -> Self {
        Self { order: (0..p).collect(), leading: p }
    }

    /// The `chosen` variables as given, then the others in their own order.
    pub fn chosen_first(p: usize, chosen: &[usize]) -> Result<Self> {
        let taken = &mut SmallVec::<[bool; 64]>::from_elem(false, p)[..];
        for &variable in chosen {
            require!(variable < p, "there is no variable {variable} among {p}");
            require!(!taken[variable], "variable {variable} is chosen twice");
            taken[variable] = true;
        }
        let mut order = SmallVec::from_elem(0, p);
        let (leading, rest) = order.split_at_mut(chosen.len());
        leading.copy_from_slice(chosen);
        let others = taken.iter().enumerate().filter(|(_, taken)| !**taken);
        rest.iter_mut().zip(others).for_each(|(place, (variable, _))| *place = variable);
        Ok(Self { order, leading: chosen.len() })
    }

    /// The same two blocks, the other first.
    pub fn swapped(mut self) -> Self {
        self.order.rotate_left(self.leading);
        self.leading = self.order.len() - self.leading;
        self
    }
}

/// A block of the working matrix that becomes a result, by positions.
#[derive(Debug, Clone)]
pub struct Window {
    pub(crate) rows: Positions,
    pub(crate) columns: Positions,
    /// Whether entries above the diagonal are zeros, and not the mirror image.
    pub(crate) triangular: bool,
}

impl Window {
    /// These rows and columns of a symmetric matrix.
    pub fn new(rows: impl Iterator<Item = usize>, columns: impl Iterator<Item = usize>) -> Self {
        Self { rows: rows.collect(), columns: columns.collect(), triangular: false }
    }

    /// The same positions for rows and columns.
    pub fn square(positions: impl Iterator<Item = usize> + Clone) -> Self {
        Self::new(positions.clone(), positions)
    }

    /// The whole of a lower triangular matrix.
    pub fn lower(p: usize) -> Self {
        Self { triangular: true, ..Self::square(0..p) }
    }
}

/// What [`Engine::solve`] makes of a right-hand side x, where Σ = L Lᵀ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Σ⁻¹ x.
    Solution,
    /// L⁻¹ x.
    Whitened,
    /// xᵀ Σ⁻¹ x, in the first entry.
    Distance,
}

/// A group of symmetric matrices being worked on in place, with their variables in the order of
/// a [`Partition`]. Only the lower triangle is kept.
pub trait Engine {
    /// One entry of every matrix of the group.
    type Number: Number;

    /// The number 0.
    fn zero(&self) -> Self::Number;
    /// The number of variables.
    fn size(&self) -> usize;
    /// Reads the group that starts at matrix `first`, and flags what is not finite and symmetric.
    fn load(&mut self, context: Context, stack: &Stack, first: usize) -> Result<Flags>;
    /// A hint, after [`Engine::load`], of where results will go.
    fn will_store(&mut self, _out: &[f64]) {}
    /// Diagonal entry `i` as it was loaded.
    fn variance(&self, i: usize) -> Self::Number;
    /// Diagonal entry `i` as it is now.
    fn diagonal(&self, i: usize) -> Self::Number;
    /// Entry (`i`, `j`), on or below the diagonal, as it is now.
    fn entry(&self, i: usize, j: usize) -> Self::Number;
    /// Factorises the first `count` positions, which are the leading block or all, and leaves
    /// their Schur complement in the rest. Flags a pivot that is not positive.
    fn eliminate(&mut self, context: Context, count: usize) -> Result<Flags>;
    /// The variance of eliminated position `i` given those before it.
    fn pivot(&self, i: usize) -> Self::Number;
    /// Flags a matrix if some eliminated variable keeps at most `share` of its variance given the
    /// other eliminated ones. Pivots alone do not show that. Also flags it if the residual of a
    /// variable given those before it is a combination at the [`Tolerance::floor`].
    fn find_dependent(&mut self, context: Context, share: Self::Number) -> Result<Flags>;
    /// After the factorisation of a [`Partition::whole`], solves in place for each column of
    /// `sides`, which has one row after another for the variables.
    fn solve(&mut self, context: Context, goal: Goal, sides: &mut [Self::Number]) -> Result<()>;
    /// Turns the factorisation into the Cholesky factor.
    fn make_cholesky(&mut self);
    /// Turns a whole factorisation into the inverse, from position `from` on: 0, or the size of
    /// the leading block.
    fn invert(&mut self, context: Context, from: usize) -> Result<()>;
    /// Finishes an inverse. That changes no entry, but makes them much quicker to read.
    fn settle(&mut self, _context: Context) -> Result<()> {
        Ok(())
    }
    /// Puts the regression coefficients below the eliminated block.
    fn regress(&mut self, context: Context) -> Result<()>;
    /// Stores the first window, the whole matrix, on the correlation scale, with the other entries
    /// times a sign and clipped to [-1, 1]. Flags a diagonal that is not positive and an entry
    /// beyond a limit.
    fn standardize(
        &mut self,
        context: Context,
        sign_and_limit: (f64, f64),
        out: &mut [f64],
    ) -> Result<Flags>;
    /// Writes window number `window` of each matrix to `out`, as many matrices as fit.
    fn store(&mut self, context: Context, window: usize, out: &mut [f64]) -> Result<()>;
}

/// Factorises the whole of each matrix, and flags those that are not positive definite.
#[inline(always)]
pub(crate) fn factorize<E: Engine>(
    engine: &mut E,
    context: Context,
    tolerance: Tolerance,
) -> Result<Flags> {
    let flags = engine.eliminate(context, engine.size())?;
    Ok(flags | engine.find_dependent(context, engine.zero() + tolerance.rtol)?)
}

/// The log determinant, after a whole factorisation.
#[inline(always)]
pub(crate) fn log_pivots<E: Engine>(engine: &E) -> E::Number {
    let mut sum = engine.zero();
    for i in 0..engine.size() {
        sum = sum + engine.pivot(i).log();
    }
    sum
}
