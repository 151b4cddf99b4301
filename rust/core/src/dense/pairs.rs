//! Partial correlations of pairs of variables, each given a set of its own.

use super::checked::Checked;
use super::correlation::limit;
use crate::error::require;
use crate::factor::require_symmetric;
use crate::schur::schur_complement;
use crate::simd::{filled, zeros};
use crate::stack::{Array, Groups, OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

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
    let sets = Sets { cov, pairs, given, tolerance: Tolerance::new(cov, Some(rtol))?, options };
    let width = (BATCH / (side * side)).max(8).next_multiple_of(8).min(out.len().max(1));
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
            let variables = &mut variables[done * side..][..run * side];
            let blocks = &mut blocks[done * side * side..][..run * side * side];
            let matrix = current.load(item)?;
            if matrix.is_none() && options.on_error == OnError::Raise {
                require_symmetric(cov, item, sets.tolerance, 0.0)?;
            }
            // Loops over a few variables are much quicker if their length is a constant.
            match side {
                3 => sets.gather(matrix, (pair, 3), positions, variables, blocks),
                4 => sets.gather(matrix, (pair, 4), positions, variables, blocks),
                5 => sets.gather(matrix, (pair, 5), positions, variables, blocks),
                _ => sets.gather(matrix, (pair, side), positions, variables, blocks),
            }?;
            done += run;
        }
        let (blocks, residuals) = (&blocks[..count * side * side], &mut residuals[..4 * count]);
        let blocks = Array::row_major("", blocks, &[count, side, side]).square_matrices()?;
        let lenient = Options { on_error: OnError::Nan, rtol: Some(rtol) };
        schur_complement(context, &blocks, &Vec::from_iter(0..k), lenient, residuals)?;
        sets.correlate(first, residuals, variables, out)
    })
}

struct Sets<'a> {
    cov: &'a Stack<'a>,
    pairs: &'a Stack<'a>,
    given: &'a Stack<'a>,
    tolerance: Tolerance,
    options: Options,
}

impl Sets<'_> {
    /// Fills `blocks` with the submatrices of the sets from number `first` on, or else with NaN.
    #[inline(always)]
    fn gather(
        &self,
        matrix: Option<&[f64]>,
        (first, side): (usize, usize),
        positions: &mut Vec<f64>,
        variables: &mut [usize],
        blocks: &mut [f64],
    ) -> Result<()> {
        self.read_variables((first, side - 2), positions, variables)?;
        let Some(matrix) = matrix else {
            blocks.fill(f64::NAN);
            return Ok(());
        };
        for (set, block) in variables.chunks_exact(side).zip(blocks.chunks_exact_mut(side * side)) {
            for i in 0..side {
                for j in 0..=i {
                    let entry = matrix[set[i] * self.cov.rows + set[j]];
                    (block[i * side + j], block[j * side + i]) = (entry, entry);
                }
            }
        }
        Ok(())
    }

    /// Fills `variables` with the sets from number `first` on: the `k` given, and then the pair.
    #[inline(always)]
    fn read_variables(
        &self,
        (first, k): (usize, usize),
        positions: &mut Vec<f64>,
        variables: &mut [usize],
    ) -> Result<()> {
        let (p, count) = (self.cov.rows as i64, variables.len() / (k + 2));
        for (stack, start, width) in [(self.given, 0, k), (self.pairs, k, 2)] {
            if width == 0 {
                continue;
            }
            positions.resize(count * width, 0.0);
            stack.read_rows(0, first, positions);
            let rows = variables.chunks_exact_mut(k + 2).zip(positions.chunks_exact(width));
            for (row, (set, positions)) in rows.enumerate() {
                for (variable, &position) in set[start..].iter_mut().zip(positions) {
                    let position = position as i64;
                    require!(
                        (-p..p).contains(&position),
                        "{} has position {position} in row {}, which is out of range for {p} \
                         variables",
                        stack.name(),
                        first + row
                    );
                    *variable = (position + if position < 0 { p } else { 0 }) as usize;
                }
            }
        }
        for (row, set) in variables.chunks_exact(k + 2).enumerate() {
            let (given, i, j) = (&set[..k], set[k], set[k + 1]);
            require!(i != j, "pairs has variable {i} twice in row {}", first + row);
            require!(
                given.iter().all(|&other| other != i && other != j),
                "given has a variable of its own pair, ({i}, {j}), in row {}; leave it out",
                first + row
            );
        }
        Ok(())
    }

    /// Turns the 2 x 2 `residuals` from result number `first` on into correlations.
    fn correlate(
        &self,
        first: usize,
        residuals: &[f64],
        variables: &[usize],
        out: &mut [f64],
    ) -> Result<()> {
        let (m, side, limit) = (self.pairs.rows, self.given.columns + 2, limit(self.tolerance));
        for (k, (result, &[a, ab, _, b])) in out.iter_mut().zip(residuals.as_chunks().0).enumerate()
        {
            let correlation = ab / (a.sqrt() * b.sqrt());
            *result =
                if correlation.abs() <= limit { correlation.clamp(-1.0, 1.0) } else { f64::NAN };
            if result.is_nan() && self.options.on_error == OnError::Raise {
                let pair = (first + k) % m;
                let fault = match [a, b].iter().position(|&variance| variance == 0.0) {
                    Some(i) => {
                        Fault::Determined { pair, variable: variables[(k + 1) * side - 2 + i] }
                    }
                    None => Fault::IndefiniteSet { pair },
                };
                return Err(self.cov.error((first + k) / m, fault));
            }
        }
        Ok(())
    }
}
