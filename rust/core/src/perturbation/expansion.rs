//! How eigenvalues and eigenvectors move when the matrix does. Eigenvalues descend.

use std::f64::consts::SQRT_2;

use crate::eigen::decomposition::*;
use crate::error::{require, shape_text};
use crate::factor::Engine;
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// Decomposes `cov` and `perturbed`, which must have been broadcast together, and compares them.
///
/// The results are both spectra, both sets of vectors (the second aligned to the first), the
/// spectral and Frobenius norms of the difference E, each vector's error, its bound
/// 2√2 ‖E‖₂ / gap, and the gap from each eigenvalue to the next, which is 0 at a tie.
pub fn perturbation(
    context: Context,
    [cov, perturbed]: [&Stack; 2],
    options: Options,
    arrays: [&mut [f64]; 9],
) -> Result<()> {
    let (p, verb) = (cov.rows, Perturbation(Pair::new(cov, perturbed, options)?));
    let outputs = Outputs { arrays, sizes: [p, p, p * p, p * p, 1, 1, p, p, p] };
    run(context, cov, options, &verb, outputs)
}

/// The Taylor coefficients in t of the first `k` eigenpairs of `cov` + t `direction`.
///
/// The results are the values of orders 0, 1 and 2, and the vectors of orders 0 and 1.
pub fn expansion(
    context: Context,
    [cov, direction]: [&Stack; 2],
    k: usize,
    options: Options,
    arrays: [&mut [f64]; 5],
) -> Result<()> {
    let p = cov.rows;
    require!(k <= p, "k must be at most {p}, not {k}");
    let verb = Expansion(Pair::new(cov, direction, options)?, k);
    let outputs = Outputs { arrays, sizes: [k, k, k, p * k, p * k] };
    run(context, cov, options, &verb, outputs)
}

/// Two stacks of symmetric matrices of one size.
struct Pair<'a> {
    stacks: [&'a Stack<'a>; 2],
    tolerances: [Tolerance; 2],
}

impl<'a> Pair<'a> {
    fn new(first: &'a Stack, second: &'a Stack, options: Options) -> Result<Self> {
        let p = first.rows;
        require!(
            second.rows == p,
            "{} must have shape (..., {p}, {p}) to match {}, but has shape {}",
            second.name(),
            first.name(),
            shape_text(second.shape())
        );
        let tolerances = [Tolerance::new(first, options.rtol)?, Tolerance::new(second, None)?];
        Ok(Self { stacks: [first, second], tolerances })
    }

    fn scratch<N: Solver>(&self, zero: N) -> Result<[Decomposition<N>; 3]> {
        let p = self.stacks[0].rows;
        let make = |vectors| Decomposition::new(zero, p, vectors);
        Ok([make(p)?, make(p)?, make(0)?])
    }

    fn load<N: Solver>(
        &self,
        work: &mut [Decomposition<N>; 3],
        context: Context,
        first: usize,
    ) -> Result<Flags> {
        let mut load =
            |i: usize| work[i].load(context, (self.stacks[i], first), self.tolerances[i]);
        Ok(load(0)? | load(1)?)
    }

    fn require_symmetric<N: Solver>(
        &self,
        work: &[Decomposition<N>; 3],
        item: usize,
    ) -> Result<()> {
        (0..2).try_for_each(|i| work[i].require_symmetric(self.stacks[i], item, self.tolerances[i]))
    }
}

struct Perturbation<'a>(Pair<'a>);

impl Operation<9> for Perturbation<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = [Decomposition<N>; 3];

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        self.0.scratch(zero)
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: work, context, item: first, .. }: Work<Self::Scratch<E::Number>>,
        outs: &mut [&mut [f64]; 9],
    ) -> Result<Flags> {
        let [values, new_values, vectors, new_vectors, norm, frobenius, error, bound, gap] = outs;
        let mut flags = self.0.load(work, context, first)?;
        let [before, after, change] = work;
        let (zero, p) = (before.zero, before.p);
        for ((entry, &old), &new) in
            change.entries.iter_mut().zip(&before.entries).zip(&after.entries)
        {
            *entry = new - old;
        }
        for decomposition in [&mut *before, after, change] {
            flags |= decomposition.solve(context, Order::Descending)?;
        }
        after.align(&before.vectors);

        let size = change.values[0].magnitude().at_least(change.values[p - 1].magnitude());
        let (unit, mut squares) = (size.at_least(zero + f64::MIN_POSITIVE), zero);
        let (infinity, resolution) =
            (zero + f64::INFINITY, before.resolution(self.0.tolerances[0]));
        let (errors, bounds) = change.scratch[..2 * p].split_at_mut(p);
        let (gaps, mut above) = (&mut after.scratch[..p], infinity);
        for j in 0..p {
            let share = change.values[j] / unit;
            squares = squares.plus_product(share, share);
            let difference = &mut change.entries[..p];
            let pairs = before.vectors[j * p..].iter().zip(&after.vectors[j * p..]);
            for (entry, (&old, &new)) in difference.iter_mut().zip(pairs) {
                *entry = new - old;
            }
            errors[j] = E::Number::dot(difference, difference).root();
            let below = if j + 1 < p { before.values[j] - before.values[j + 1] } else { infinity };
            gaps[j] = below.if_above(resolution, below, zero);
            let nearest = above.at_most(gaps[j]);
            bounds[j] = nearest.if_above(zero, size / nearest * (2.0 * SQRT_2), infinity);
            above = gaps[j];
        }
        Number::write(&[size], norm);
        Number::write(&[squares.root() * unit], frobenius);
        Number::write(errors, error);
        Number::write(bounds, bound);
        Number::write(gaps, gap);
        Number::write(&before.values, values);
        Number::write(&after.values, new_values);
        before.write_vectors(p, vectors);
        after.write_vectors(p, new_vectors);
        Ok(flags)
    }

    fn recover<N: Solver>(
        &self,
        Work { scratch: work, item, .. }: Work<Self::Scratch<N>>,
        _: [&mut [f64]; 9],
    ) -> Result<()> {
        self.0.require_symmetric(work, item)?;
        Err(self.0.stacks[0].error(item, Fault::Overflow))
    }
}

struct Expansion<'a>(Pair<'a>, usize);

impl Operation<5> for Expansion<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = [Decomposition<N>; 3];

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        self.0.scratch(zero)
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: work, context, item: first, .. }: Work<Self::Scratch<E::Number>>,
        outs: &mut [&mut [f64]; 5],
    ) -> Result<Flags> {
        let [values, values1, values2, vectors, vectors1] = outs;
        let mut flags = self.0.load(work, context, first)?;
        let [base, direction, rotated] = work;
        let (zero, p, k) = (base.zero, base.p, self.1);
        flags |= base.solve(context, Order::Descending)? | base.ties(k, self.0.tolerances[0]);

        // The first k rows of Uᵀ E U, which then become the vectors' coordinates in U.
        let (shape, basis) = ([k, p, p], &base.vectors[..]);
        E::Number::multiply(
            context,
            shape,
            (basis, false),
            (&direction.entries, false),
            &mut direction.vectors,
        )?;
        E::Number::multiply(
            context,
            shape,
            (&direction.vectors, false),
            (basis, true),
            &mut rotated.entries,
        )?;
        let (slopes, curvatures) = rotated.scratch.split_at_mut(p);
        for (j, row) in rotated.entries.chunks_exact_mut(p).take(k).enumerate() {
            (slopes[j], curvatures[j]) = (std::mem::replace(&mut row[j], zero), zero);
            for (other, entry) in row.iter_mut().enumerate() {
                if other != j {
                    let coordinate = *entry / (base.values[j] - base.values[other]);
                    curvatures[j] = curvatures[j].plus_product(coordinate, *entry);
                    *entry = coordinate;
                }
            }
            flags |= slopes[j].not_finite() | curvatures[j].not_finite();
        }
        E::Number::multiply(
            context,
            shape,
            (&rotated.entries, false),
            (basis, false),
            &mut direction.vectors,
        )?;

        Number::write(&base.values[..k], values);
        Number::write(&slopes[..k], values1);
        Number::write(&curvatures[..k], values2);
        base.write_vectors(k, vectors);
        direction.write_vectors(k, vectors1);
        Ok(flags)
    }

    fn recover<N: Solver>(
        &self,
        Work { scratch: work, item, .. }: Work<Self::Scratch<N>>,
        _: [&mut [f64]; 5],
    ) -> Result<()> {
        self.0.require_symmetric(work, item)?;
        Err(self.0.stacks[0].error(item, work[0].fault(item, self.1, self.0.tolerances[0])))
    }
}
