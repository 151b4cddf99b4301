//! Functions of semidefinite matrices that act on their positive eigenvalues.
//!
//! Which eigenvalues are positive is decided by the rank on the correlation scale, not by their
//! size.

use crate::eigen::decomposition::*;
use crate::eigen::graded;
use crate::error::require;
use crate::factor::{Engine, Partition};
use crate::operation::*;
use crate::precision::precision_where_definite;
use crate::simd::number::{Flags, Number};
use crate::simd::{filled, set_bits};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// A variance below this share of the largest eigenvalue needs the careful path.
const WIDEST_UNITS: f64 = 1e-12;

/// Raises the positive eigenvalues to `exponent`: -1 gives the pseudoinverse, and 0 the projector
/// onto the range.
pub fn power(
    context: Context,
    cov: &Stack,
    exponent: f64,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    require!(exponent.is_finite(), "the exponent must be finite, not {exponent}");
    // Elimination is far quicker than eigenvectors, and indifferent to units.
    if exponent == -1.0 && !precision_where_definite(context, cov, options, out)? {
        return Ok(());
    }
    apply(context, cov, (exponent, cov.rows), options, out)
}

/// The nearest matrix of rank at most `k`, in the spectral and Frobenius norms.
pub fn low_rank(
    context: Context,
    cov: &Stack,
    k: usize,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    require!(k <= cov.rows, "k must be at most {}, not {k}", cov.rows);
    apply(context, cov, (1.0, k), options, out)
}

fn apply(
    context: Context,
    cov: &Stack,
    (exponent, keep): (f64, usize),
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let (p, tolerance) = (cov.rows, Tolerance::new(cov, options.rtol)?);
    let verb = Power { cov, whole: Partition::whole(p), options, tolerance, exponent, keep };
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    run(context, cov, options, &verb, outputs)
}

struct Power<'a> {
    cov: &'a Stack<'a>,
    whole: Partition,
    options: Options,
    tolerance: Tolerance,
    exponent: f64,
    /// How many of the largest eigenvalues to keep.
    keep: usize,
}

impl Power<'_> {
    /// A positive eigenvalue to half the exponent.
    #[inline(always)]
    fn half_power<N: Number>(&self, value: N) -> N {
        match self.exponent {
            0.0 => value.constant(1.0),
            1.0 => value.root(),
            -1.0 => value.constant(1.0) / value.root(),
            0.5 => value.root().root(),
            -0.5 => value.constant(1.0) / value.root().root(),
            _ => value.map(|value| value.powf(self.exponent / 2.0)),
        }
    }

    /// Flags the matrices whose results in `out` are already there, as inverses.
    fn inverted(&self, out: &[f64]) -> Flags {
        let results = out.chunks_exact(self.cov.rows.pow(2)).rev();
        match self.exponent {
            -1.0 => results.fold(0, |done, result| done << 1 | Flags::from(!result[0].is_nan())),
            _ => 0,
        }
    }

    /// Writes Bᵀ B for the `rows` B, except for the matrices that are `done`, and flags overflow.
    #[inline(always)]
    fn write_square<N: Solver>(
        &self,
        context: Context,
        rows: &[N],
        square: &mut [N],
        (out, done): (&mut [f64], Flags),
    ) -> Result<Flags> {
        let (p, mut flags) = (self.cov.rows, 0);
        N::gram(context, [p, rows.len() / p], (rows, true), square)?;
        for i in 0..p {
            flags |= square[i * p + i].not_finite();
        }
        for lane in set_bits(done.into()) {
            for (entry, &value) in square.iter_mut().zip(&out[lane * p * p..]) {
                entry.values_mut()[lane] = value;
            }
        }
        N::write(square, out);
        Ok(flags)
    }
}

impl Operation<1> for Power<'_> {
    const METHOD: Method = Method::Eigen;

    /// The decomposition and the variances.
    type Scratch<N: Solver> = (Decomposition<N>, Vec<N>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        let p = self.cov.rows;
        Ok((Decomposition::new(zero, p, self.keep)?, filled(p, zero)?))
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: (work, variances), careful, context, item: first, .. }: Work<
            Self::Scratch<E::Number>,
        >,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (zero, p, done) = (work.zero, work.p, self.inverted(out));
        if done.count_ones() as usize * p * p == out.len() {
            return Ok(0);
        }
        let malformed = work.load(context, (self.cov, first), self.tolerance)?;
        let (mut least_variance, mut most_variance) = (zero + f64::INFINITY, zero);
        for i in 0..p {
            variances[i] = work.entries[i * p + i];
            most_variance = most_variance.at_least(variances[i]);
            least_variance =
                variances[i].if_above(zero, least_variance.at_most(variances[i]), least_variance);
        }
        // Where the units are sure to send every matrix to the careful path, nothing is solved.
        let mixed = least_variance.not_above(most_variance * WIDEST_UNITS);
        if self.keep == p && mixed.count_ones() as usize == E::Number::WIDTH {
            return Ok(mixed & !done);
        }
        let mut flags = malformed | work.solve(context, Order::Descending)?;

        // No variable keeps less of its variance than the least eigenvalue over the largest.
        let Tolerance { rtol, rounding, .. } = self.tolerance;
        let (largest, mut ranks) = (work.values[0], [p; Flags::BITS as usize]);
        let doubtful =
            work.values[p - 1].not_above(largest * (2.0 * rtol.max(rounding))) & !(flags | done);
        let zeros = largest.at_least(-work.values[p - 1]).not_above(zero);
        set_bits(zeros.into()).for_each(|lane| ranks[lane] = 0);
        let doubtful = doubtful & !zeros;
        for lane in set_bits(doubtful.into()).take_while(|lane| first + lane < self.cov.len()) {
            match careful.analyze(context, first + lane, &self.whole) {
                Err(Error::Matrix { .. }) => flags |= 1 << lane,
                rank => ranks[lane] = rank?,
            }
        }
        let mut kept = ranks.into_iter().map(|rank| rank.min(self.keep) as f64);
        let (kept, mut least_kept) = (zero.map(|_| kept.next().unwrap_or(0.0)), largest);
        let rows =
            ranks[..E::Number::WIDTH].iter().fold(0, |most, &rank| most.max(rank.min(self.keep)));
        for (j, vector) in work.vectors.chunks_exact_mut(p).take(rows).enumerate() {
            let (place, value) = (zero + j as f64, work.values[j]);
            least_kept = kept.if_above(place, value, least_kept);
            let weight = kept.if_above(place, self.half_power(value.at_least(zero)), zero);
            for (entry, variance) in vector.iter_mut().zip(&*variances) {
                *entry = variance.if_above(zero, *entry * weight, zero);
            }
        }
        // Rounding errors are relative to the largest eigenvalue. Where the units alone make
        // others much smaller, or they drown in it, the careful path does better.
        let spread =
            least_variance.if_above(largest * (1e-3 / p as f64), zero + 1e-14, zero + 1e-6);
        if self.keep == p {
            // A singular matrix can have a variable in tiny units without a tiny eigenvalue.
            let drowned = least_kept.not_above(largest * spread)
                | least_variance.not_above(largest * WIDEST_UNITS);
            flags |= drowned & !kept.not_above(zero);
        }
        let rows = &work.vectors[..rows * p];
        flags |= self.write_square(context, rows, &mut work.entries, (out, done))?;
        Ok(flags & !(done | malformed) | refuse(self.options, malformed & !done, out, p * p))
    }

    fn recover<N: Solver>(
        &self,
        Work { careful, context, item, .. }: Work<Self::Scratch<N>>,
        [out]: [&mut [f64]; 1],
    ) -> Result<()> {
        let p = self.cov.rows;
        if careful.analyze(context, item, &self.whole)? == p && self.exponent == 0.0 {
            out.fill(0.0);
            out.iter_mut().step_by(p + 1).for_each(|entry| *entry = 1.0);
            return Ok(());
        }
        if self.exponent <= 0.0 && !graded::range_is_resolved(context, careful, self.cov.epsilon())?
        {
            return Err(careful.error(item, Fault::Unresolved));
        }
        let mut rows = graded::principal_axes(context, careful)?;
        for row in rows.chunks_exact_mut(p) {
            let squared = f64::dot(row, row);
            if squared.is_infinite() {
                return Err(careful.error(item, Fault::Overflow));
            }
            let weight = self.half_power(squared) / squared.sqrt();
            row.iter_mut().for_each(|entry| *entry *= weight);
        }
        match self.keep == p
            && self.write_square(context, &rows, &mut filled(p * p, 0.0)?, (out, 0))? == 0
        {
            true => Ok(()),
            false => Err(careful.error(item, Fault::Overflow)),
        }
    }
}
