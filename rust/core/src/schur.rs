//! Conditional covariances and regression coefficients.
//!
//! Start at [`linalg::schur_complement`](crate::linalg::schur_complement) for one nalgebra matrix,
//! or at [`schur_complement`] and [`regression`] for a stack.

use smallvec::{SmallVec, smallvec};

use crate::blas::{self, Accum, Matrix};
use crate::factor::{Engine, Partition, Semidefinite, Window};
use crate::operation::*;
use crate::simd::number::Flags;
use crate::simd::number::Number;
use crate::simd::{collected, with_simd};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// The covariance of the other variables, in their order, given those at `given`.
///
/// The given block may be singular. A variable that it determines gets a row of exact zeros.
pub fn schur_complement(
    context: Context,
    cov: &Stack,
    given: &[usize],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let operation = Schur::new(cov, given, options)?;
    let sizes = [(cov.rows - given.len()).pow(2)];
    run(context, cov, sized_for(given, cov, options), &operation, Outputs { arrays: [out], sizes })
}

/// The coefficients of the other variables on those at `given`, and [`schur_complement`].
///
/// With a singular given block they are the shortest coefficients on the correlation scale.
pub fn regression(
    context: Context,
    cov: &Stack,
    given: &[usize],
    options: Options,
    [coefficients, residual]: [&mut [f64]; 2],
) -> Result<()> {
    let operation = Schur::new(cov, given, options)?;
    let rest = cov.rows - given.len();
    let outputs =
        Outputs { arrays: [residual, coefficients], sizes: [rest * rest, rest * given.len()] };
    run(context, cov, sized_for(given, cov, options), &operation, outputs)
}

/// A residual variance involves one variable and those given, however many others there are.
fn sized_for(given: &[usize], cov: &Stack, options: Options) -> Options {
    let default = Tolerance::of_size(given.len() + 1, cov.epsilon()).rtol;
    Options { rtol: options.rtol.or(Some(default)), ..options }
}

/// Its results are the complement and, if there are two, the coefficients.
struct Schur {
    partition: Partition,
    /// Whether to [`clip_noise`]. A caller who sets the tolerance deals with the noise.
    clips: bool,
}

impl Schur {
    fn new(cov: &Stack, given: &[usize], options: Options) -> Result<Self> {
        let partition = Partition::chosen_first(cov.rows, given)?;
        Ok(Self { partition, clips: options.rtol.is_none() && cov.rows > given.len() + 1 })
    }
}

/// A complement below this share of the variances before it may need [`clip_noise`].
const SMALL_COMPLEMENT: f64 = 1e-4;

impl<const N: usize> Operation<N> for Schur {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        let rest = self.partition.leading..self.partition.order.len();
        let mut windows = smallvec![Window::square(rest.clone())];
        if N == 2 {
            SmallVec::push(&mut windows, Window::new(rest, 0..self.partition.leading));
        }
        windows
    }

    fn result_of_zeros(&self) -> Option<f64> {
        Some(0.0)
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        outs: &mut [&mut [f64]; N],
    ) -> Result<Flags> {
        let (zero, given) = (engine.zero(), self.partition.leading);
        let mut flags = engine.eliminate(context, given)?;
        // An ill-conditioned given block magnifies noise, so the less variance is left, the
        // better conditioned it has to be for that variance to count as signal.
        let (mut shrinkage, mut before, mut after) = (zero + 1.0, zero, zero);
        for i in given..engine.size() {
            flags |= engine.diagonal(i).not_above(zero);
            shrinkage = shrinkage.at_least(engine.variance(i) / engine.diagonal(i));
            before = before.at_least(engine.variance(i));
            after = after.at_least(engine.diagonal(i));
        }
        if self.clips {
            flags |= after.not_above(before * SMALL_COMPLEMENT);
        }
        flags |= engine.find_dependent(context, shrinkage * tolerance.rtol)?;
        if N == 2 {
            engine.regress(context)?;
        }
        for (window, out) in outs.iter_mut().enumerate() {
            engine.store(context, window, out)?;
        }
        Ok(flags)
    }

    fn recover<T: Solver>(
        &self,
        Work { careful, context, item, tolerance, .. }: Work<()>,
        mut outs: [&mut [f64]; N],
    ) -> Result<()> {
        let (given, p) = (self.partition.leading, self.partition.order.len());
        careful.analyze(context, item, &self.partition)?;
        let rest = p - given;
        if rest == 0 {
            return Ok(());
        }
        if self.clips {
            clip_noise(context, careful, given, tolerance)?;
        }
        for j in 0..rest {
            let (column, scales) =
                (&careful.remainder.column(given + j)[given..], &careful.scales[given..]);
            for i in j..rest {
                let entry = column[i] * scales[i] * scales[j];
                (outs[0][i * rest + j], outs[0][j * rest + i]) = (entry, entry);
            }
        }
        if let Some(out) = outs.get_mut(1) {
            let coefficients = careful.shortest_coefficients(context, given)?;
            for i in 0..rest {
                for (j, &scale) in careful.scales[..given].iter().enumerate() {
                    let scaled = coefficients.column(i)[j] * careful.scales[given + i];
                    out[i * given + j] = if scale > 0.0 { scaled / scale } else { 0.0 };
                }
            }
        }
        match outs.iter().all(|out| out.iter().all(|entry| entry.is_finite())) {
            true => Ok(()),
            false => Err(careful.error(item, Fault::Overflow)),
        }
    }
}

/// Makes the complement semidefinite, if noise makes it more negative than a law forgives.
///
/// A law sees only the complement, and cannot know how large the terms of the subtraction were.
fn clip_noise(
    context: Context,
    careful: &mut Semidefinite,
    given: usize,
    tolerance: Tolerance,
) -> Result<()> {
    let scales = &careful.scales[given..];
    let (rest, dependent) = (scales.len(), given - careful.pivots.len());
    let complement = careful.remainder.view().submatrix(given, given, rest, rest);
    // The likely error of each variance, well below the bound at which it is set to zero.
    let noise = collected((dependent..dependent + rest).map(|k| {
        let squares: f64 = careful.coefficients.column(k).iter().map(|beta| beta * beta).sum();
        tolerance.floor / 8.0 * (1.0 + squares)
    }))?;
    let largest = (0..rest).map(|j| complement[(j, j)] * scales[j].powi(2)).fold(0.0, f64::max);
    let forgiven = largest * Tolerance::of_size(1, f64::EPSILON).of_difference() / 4.0;
    let total: f64 = noise.iter().zip(scales).map(|(noise, scale)| noise * scale * scale).sum();
    if largest == 0.0 || total <= forgiven {
        return Ok(());
    }
    let mut work = Matrix::zeros(rest, rest)?;
    work.view_mut().copy_from_triangular_lower(complement);
    for (j, &scale) in scales.iter().enumerate() {
        work.column_mut(j)[j] += if scale > 0.0 { forgiven / (scale * scale) } else { 1.0 };
    }
    if blas::eliminate(context, work.view_mut(), rest)? {
        return Ok(());
    }

    // A Cholesky factorisation that always takes the variance that stands out most from its noise.
    let mut left = collected((0..rest).map(|j| complement[(j, j)]))?;
    let mut rank = 0;
    while let Some(j) = (0..rest)
        .filter(|&j| left[j] > noise[j])
        .max_by(|&a, &b| (left[a] / noise[a]).total_cmp(&(left[b] / noise[b])))
    {
        context.check()?;
        let mut column = collected((0..rest).map(|i| complement[(i.max(j), i.min(j))]))?;
        with_simd!(simd => for k in 0..rank {
            blas::add_multiple(simd, &mut column, -work.column(k)[j], work.column(k));
        });
        let reciprocal = left[j].sqrt().recip();
        for ((entry, value), variance) in
            work.column_mut(rank).iter_mut().zip(column).zip(&mut left)
        {
            *entry = value * reciprocal;
            *variance -= *entry * *entry;
        }
        (left[j], rank) = (0.0, rank + 1);
    }
    let mut clipped = Matrix::zeros(rest, rest)?;
    (0..rest).for_each(|j| clipped.column_mut(j)[j] = left[j].max(0.0));
    blas::gram(context, (clipped.view_mut(), Accum::Add), 1.0, work.view().subcols(0, rank))?;
    // A matrix that is indefinite beyond its noise stays so.
    let is_noise = |i: usize, j: usize| {
        (clipped.column(j)[i] - complement[(i, j)]).powi(2) <= 1e6 * noise[i] * noise[j]
    };
    if (0..rest).all(|j| (j..rest).all(|i| is_noise(i, j))) {
        let mut complement = careful.remainder.view_mut().submatrix_mut(given, given, rest, rest);
        complement.copy_from_triangular_lower(clipped.view());
    }
    Ok(())
}
