//! Partial correlations of pairs of variables, each given a set of its own.

use super::checked::Checked;
use super::correlation::limit;
use crate::error::require;
use crate::factor::require_symmetric;
use crate::schur::schur_complement;
use crate::simd::{LANES, filled, with_simd, zeros};
use crate::stack::{Array, Groups, OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// About how many entries of submatrices are gathered at a time.
const BATCH: usize = 8192;

/// For each matrix, the correlation of each row of `pairs` given the same row of `given`.
///
/// Those are single matrices of positions, which count from the end if negative. The given
/// variables may be collinear, but must not determine either of their pair.
pub fn partial_correlation_of_pairs(
    context: Context,
    [cov, pairs, given]: [&Stack; 3],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let (m, k, side) = (pairs.rows, given.columns, given.columns + 2);
    require!(pairs.columns == 2 && given.rows == m, "given must have a row for each pair");
    let rtol = options.rtol.unwrap_or(Tolerance::of_size(k + 1, cov.epsilon()).rtol);
    // Each variable and entry has a run of all the sets. An odd number of vectors in a run keeps
    // them from crowding into a few cache sets.
    let width = (((BATCH / (side * side * LANES)) | 1) * LANES).min(out.len().max(1));
    let tolerance = Tolerance::new(cov, Some(rtol))?;
    let sets = Sets { cov, pairs, given, width, tolerance, options };
    let init = || {
        let (blocks, residuals) = (zeros(width * side * side)?, zeros(4 * width)?);
        let variables = filled(width * side, 0)?;
        Ok((Checked::new(cov, sets.tolerance), variables, blocks, residuals, Vec::new()))
    };
    let groups = Groups::new(out.len(), width, Groups::cost_of_factorising(side) + side * side);
    let outputs = Outputs { arrays: [out], sizes: [1] };
    groups.map(context, outputs, init, |room, context, first, [out]| {
        let (current, variables, blocks, residuals, positions) = room;
        let (mut done, count) = (0, out.len());
        while done < count {
            let (item, pair) = ((first + done) / m, (first + done) % m);
            let run = (m - pair).min(count - done);
            let matrix = current.load(item)?;
            if matrix.is_none() && options.on_error == OnError::Raise {
                require_symmetric(cov, item, sets.tolerance, 0.0)?;
            }
            sets.read_variables((pair, run), positions, &mut variables[done..])?;
            sets.gather(matrix, &variables[done..], run, &mut blocks[done..]);
            done += run;
        }
        let strides = [1, side * width, width].map(|step| 8 * step as isize)[..].into();
        let all = Array::row_major("", blocks, &[blocks.len()]);
        let blocks =
            Array { shape: [count, side, side][..].into(), strides, ..all }.square_matrices()?;
        let residuals = &mut residuals[..4 * count];
        let lenient = Options { on_error: OnError::Nan, rtol: Some(rtol) };
        schur_complement(context, &blocks, &Vec::from_iter(0..k), lenient, residuals)?;
        sets.correlate(first, residuals, variables, out)
    })
}

struct Sets<'a> {
    cov: &'a Stack<'a>,
    pairs: &'a Stack<'a>,
    given: &'a Stack<'a>,
    /// The step between runs.
    width: usize,
    tolerance: Tolerance,
    options: Options,
}

impl Sets<'_> {
    /// Fills the runs of `blocks` with the submatrices of `count` sets, or else with NaN.
    fn gather(&self, matrix: Option<&[f64]>, variables: &[u32], count: usize, blocks: &mut [f64]) {
        let (p, side, width) = (self.cov.rows, self.given.columns + 2, self.width);
        for (i, j) in (0..side).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let run = (i * side + j) * width..(i * side + j) * width + count;
            let places = variables[i * width..].iter().zip(&variables[j * width..]);
            for (entry, (&row, &column)) in blocks[run.clone()].iter_mut().zip(places) {
                *entry =
                    matrix.map_or(f64::NAN, |matrix| matrix[row as usize * p + column as usize]);
            }
            blocks.copy_within(run, (j * side + i) * width);
        }
    }

    /// Fills the runs of `variables` with `count` sets from number `first` on: the given ones, and
    /// then the pair.
    fn read_variables(
        &self,
        (first, count): (usize, usize),
        positions: &mut Vec<f64>,
        variables: &mut [u32],
    ) -> Result<()> {
        let (p, k) = (self.cov.rows as f64, self.given.columns);
        let mut runs = variables.chunks_mut(self.width);
        for stack in [self.given, self.pairs].into_iter().filter(|stack| stack.columns > 0) {
            positions.resize(count * stack.columns, 0.0);
            stack.read_rows(0, first, positions);
            if let Some(at) =
                find(positions.iter().map(|&position| !((position >= -p) & (position <= p - 1.0))))
            {
                return Err(Error::Invalid(format!(
                    "{} has position {} in row {}, which is out of range for {p} variables",
                    stack.name(),
                    positions[at] as i64,
                    first + at / stack.columns
                )));
            }
            for (column, run) in (0..stack.columns).zip(&mut runs) {
                for (variable, set) in run.iter_mut().zip(positions.chunks_exact(stack.columns)) {
                    // Adding this moves a whole number to the low bits, faster than a cast.
                    let position = (set[column] + (3u64 << 51) as f64).to_bits() as i32;
                    *variable = (position + if position < 0 { p as i32 } else { 0 }) as u32;
                }
            }
        }
        let run = |index: usize| &variables[index * self.width..][..count];
        let (i, j) = (run(k), run(k + 1));
        if let Some(at) = find(i.iter().zip(j).map(|(i, j)| i == j)) {
            return Err(Error::Invalid(format!(
                "pairs has variable {} twice in row {}",
                i[at],
                first + at
            )));
        }
        for other in (0..k).map(run) {
            if let Some(at) =
                find(other.iter().zip(i).zip(j).map(|((x, i), j)| (x == i) | (x == j)))
            {
                let (i, j, row) = (i[at], j[at], first + at);
                return Err(Error::Invalid(format!(
                    "given has a variable of its own pair, ({i}, {j}), in row {row}; leave it out"
                )));
            }
        }
        Ok(())
    }

    /// Turns the 2 x 2 `residuals` from result number `first` on into correlations.
    fn correlate(
        &self,
        first: usize,
        residuals: &[f64],
        variables: &[u32],
        out: &mut [f64],
    ) -> Result<()> {
        let (residuals, limit) = (residuals.as_chunks().0, limit(self.tolerance));
        with_simd!(_ => for (result, &[a, ab, _, b]) in out.iter_mut().zip(residuals) {
            let correlation = ab / (a.sqrt() * b.sqrt());
            *result = if correlation.abs() <= limit { correlation.clamp(-1.0, 1.0) } else { f64::NAN };
        });
        let failed = find(out.iter().map(|result| result.is_nan()));
        let Some(k) = failed.filter(|_| self.options.on_error == OnError::Raise) else {
            return Ok(());
        };
        let (item, pair, [a, .., b]) =
            ((first + k) / self.pairs.rows, (first + k) % self.pairs.rows, residuals[k]);
        let fault = match [a, b].iter().position(|&variance| variance == 0.0) {
            Some(i) => Fault::Determined {
                pair,
                variable: variables[(self.given.columns + i) * self.width + k] as usize,
            },
            None => Fault::IndefiniteSet { pair },
        };
        Err(self.cov.error(item, fault))
    }
}

/// The first of `faults` that is true. Seeing that none is takes no branches.
fn find(mut faults: impl Iterator<Item = bool> + Clone) -> Option<usize> {
    let any = with_simd!(_ => faults.clone().fold(false, |any, fault| any | fault));
    if any { faults.position(|fault| fault) } else { None }
}
