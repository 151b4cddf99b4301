//! Cuppen's divide and conquer for one large symmetric tridiagonal matrix.
//!
//! Cutting a link leaves two halves and a term of rank one. The smallest pieces are solved across
//! lanes, and joining two takes the roots of a [`secular`] equation and a matrix product.

use super::{ql, secular};
use crate::blas::{self, Accum, Matrix};
use crate::simd::*;
use crate::{Context, Result};

const LARGEST_LEAF: usize = 16;

/// The eigenpairs of a run of rows, in any order.
pub(super) struct Piece {
    pub values: Vec<f64>,
    /// The vectors of the last values, as columns; or only their first and last rows, which is
    /// all that joining needs.
    vectors: Matrix,
}

impl Piece {
    /// The vector of value number `j`, which must be among those that were wanted.
    pub fn vector(&self, j: usize) -> &[f64] {
        self.vectors.column(j + self.vectors.view().ncols() - self.values.len())
    }
}

/// Decomposes a matrix of norm about 1, in which `off[i]` joins `diagonal[i]` to the next.
///
/// Vectors are `wanted` for so many of the largest values: the later ones, among equals.
pub(super) fn decompose(
    context: Context,
    diagonal: &mut [f64],
    off: &[f64],
    wanted: usize,
) -> Result<Piece> {
    let (n, vectors) = (diagonal.len(), wanted > 0);
    let least = if n >= 4 * LANES { LANES } else { 2.min(n) };
    let leaves = n.div_ceil(LARGEST_LEAF).next_power_of_two().max(least);
    let cuts: Vec<usize> = (0..=leaves).map(|leaf| leaf * n / leaves).collect();
    for &cut in &cuts[1..leaves] {
        diagonal[cut - 1] -= off[cut - 1].abs();
        diagonal[cut] -= off[cut - 1].abs();
    }
    let mut pieces = Vec::with_capacity(leaves);
    for first in (0..leaves).step_by(LANES) {
        let cuts = &cuts[first..=leaves.min(first + LANES)];
        with_simd!(simd => solve_leaves(simd, (diagonal, off), cuts, vectors, &mut pieces))?;
    }
    while pieces.len() > 1 {
        let (mut joined, mut row) = (Vec::new(), 0);
        for [top, bottom] in pieces.as_chunks().0 {
            let link = off[row + top.values.len() - 1];
            let wanted = if pieces.len() > 2 { n } else { wanted };
            joined.push(join(context, [top, bottom], link, vectors, wanted)?);
            row += top.values.len() + bottom.values.len();
        }
        pieces = joined;
    }
    Ok(pieces.remove(0))
}

fn solve_leaves<S: Simd>(
    simd: S,
    (diagonal, off): (&[f64], &[f64]),
    cuts: &[usize],
    whole: bool,
    pieces: &mut Vec<Piece>,
) -> Result<()> {
    let size = cuts.windows(2).map(|cut| cut[1] - cut[0]).max().unwrap_or(0);
    let width = if whole { size } else { 2 };
    let mut buffer = Buffer::zeros(simd, size * (7 + width))?;
    let (values, rest) = buffer.split_at_mut(size);
    let (links, rest) = rest.split_at_mut(size);
    let (scratch, rows) = rest.split_at_mut(5 * size);
    for (lane, cut) in cuts.windows(2).enumerate() {
        for (i, row) in (cut[0]..cut[1]).enumerate() {
            values[i][lane] = diagonal[row];
            links[i][lane] = if row + 1 < cut[1] { off[row] } else { 0.0 };
            if whole {
                rows[i * width + i][lane] = 1.0;
            } else {
                rows[i * width][lane] = f64::from(row == cut[0]);
                rows[i * width + 1][lane] = f64::from(row + 1 == cut[1]);
            }
        }
    }
    ql::diagonalize(values, links, rows, scratch)?;
    for (lane, cut) in cuts.windows(2).enumerate() {
        let count = cut[1] - cut[0];
        let mut vectors = Matrix::zeros(if whole { count } else { 2 }, count)?;
        for (j, row) in rows.chunks_exact(width).take(count).enumerate() {
            vectors.column_mut(j).iter_mut().zip(row).for_each(|(to, from)| *to = from[lane]);
        }
        pieces.push(Piece {
            values: values[..count].iter().map(|value| value[lane]).collect(),
            vectors,
        });
    }
    Ok(())
}

/// diag(`values`) + z zᵀ, with the eigenpairs that need no equation set aside.
struct Deflated {
    values: Vec<f64>,
    z: Vec<f64>,
    /// The positions that stay in the equation, by ascending value.
    kept: Vec<usize>,
    /// Two positions with a cosine and a sine, by which all of the first's z went to the second.
    rotations: Vec<(usize, usize, f64, f64)>,
}

fn deflate(mut values: Vec<f64>, mut z: Vec<f64>) -> Deflated {
    let norm = z.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    let size = values.iter().fold(norm * norm, |size, value| size.max(value.abs()));
    let negligible = 2.0 * f64::EPSILON * size.max(f64::EPSILON);
    let mut order: Vec<usize> = (0..z.len()).filter(|&i| z[i].abs() * norm > negligible).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut kept, mut rotations) = (Vec::<usize>::with_capacity(order.len()), Vec::new());
    for i in order {
        if let Some(&before) = kept.last() {
            let (squared, gap) = (z[i].powi(2) + z[before].powi(2), values[i] - values[before]);
            if (gap * z[i] * z[before]).abs() <= negligible * squared {
                let (cosine, sine) = (z[i] / squared.sqrt(), z[before] / squared.sqrt());
                values[before] += sine * sine * gap;
                values[i] -= sine * sine * gap;
                (z[before], z[i]) = (0.0, squared.sqrt());
                rotations.push((before, i, cosine, sine));
                kept.pop();
            }
        }
        kept.push(i);
    }
    Deflated { values, z, kept, rotations }
}

/// Restores the `link` between two pieces. See [`decompose`] for the vectors `wanted`.
fn join(
    context: Context,
    halves: [&Piece; 2],
    link: f64,
    whole: bool,
    wanted: usize,
) -> Result<Piece> {
    let [top, bottom] = halves.map(|half| half.vectors.view());
    let root = link.abs().sqrt();
    let z = top.row(top.nrows() - 1).iter().map(|entry| entry * root);
    let z = z.chain(bottom.row(0).iter().map(|entry| entry * root.copysign(link))).collect();
    let mut problem = deflate([&halves[0].values[..], &halves[1].values].concat(), z);

    let of_kept = |values: &[f64]| problem.kept.iter().map(|&i| values[i]).collect::<Vec<_>>();
    let (poles, mut z) = (of_kept(&problem.values), of_kept(&problem.z));
    let weights: Vec<f64> = z.iter().map(|entry| entry * entry).collect();
    let roots = with_simd!(simd => secular::roots(simd, context, &poles, &weights))?;

    // The vectors that change come first, and the others are copied after them.
    let rotated = problem.rotations.iter().map(|rotation| rotation.0);
    let changed: Vec<usize> = problem.kept.iter().copied().chain(rotated).collect();
    let mut mixed = changed.clone();
    mixed.sort_unstable();
    let unchanged: Vec<usize> =
        (0..problem.z.len()).filter(|i| mixed.binary_search(i).is_err()).collect();
    let others = changed[roots.len()..].iter().chain(&unchanged).map(|&i| problem.values[i]);
    let values: Vec<f64> = roots.iter().map(|root| root.pole + root.offset).chain(others).collect();
    if wanted == 0 {
        return Ok(Piece { values, vectors: Matrix::default() });
    }

    with_simd!(simd => secular::refit(simd, &poles, &roots, &mut z));
    problem.kept.iter().zip(z).for_each(|(&i, entry)| problem.z[i] = entry);
    let skipped = roots.len().saturating_sub(wanted);
    let mixing = mixing_matrix(context, &problem, &roots[skipped..], &mixed)?;
    let parts = if whole { [top, bottom] } else { [top.subrows(0, 1), bottom.subrows(1, 1)] };
    let mut vectors = Matrix::zeros(parts[0].nrows() + parts[1].nrows(), values.len() - skipped)?;
    let (mut first_row, mut first, mut gathered) = (0, 0, Matrix::default());
    for part in parts {
        let own = first..first + part.ncols();
        let range =
            mixed.partition_point(|&i| i < own.start)..mixed.partition_point(|&i| i < own.end);
        let mut columns = part;
        if range.len() < own.len() {
            gathered.reshape(part.nrows(), range.len())?;
            for (j, &i) in mixed[range.clone()].iter().enumerate() {
                gathered.view_mut().col_mut(j).copy_from(part.col(i - first));
            }
            columns = gathered.view();
        }
        let (target, mut copies) = vectors
            .view_mut()
            .subrows_mut(first_row, part.nrows())
            .split_at_col_mut(mixed.len() - skipped);
        blas::multiply(
            context,
            (target, Accum::Replace),
            1.0,
            columns,
            mixing.view().get(range, ..),
        )?;
        for (j, &i) in unchanged.iter().enumerate().filter(|(_, i)| own.contains(i)) {
            copies.as_mut().col_mut(j).copy_from(part.col(i - first));
        }
        (first_row, first) = (part.nrows(), own.end);
    }
    Ok(Piece { values, vectors })
}

/// The new vectors, in terms of the old ones at the ascending positions `mixed`.
fn mixing_matrix(
    context: Context,
    problem: &Deflated,
    roots: &[secular::Root],
    mixed: &[usize],
) -> Result<Matrix> {
    let padded = mixed.len().next_multiple_of(LANES);
    let (mut poles, mut z) = (vec![1e100; padded], vec![0.0; padded]);
    for (row, &i) in mixed.iter().enumerate().filter(|&(_, &i)| problem.z[i] != 0.0) {
        (poles[row], z[row]) = (problem.values[i], problem.z[i]);
    }
    let row_of = |i: usize| mixed.partition_point(|&other| other < i);
    let rotations: Vec<_> =
        problem.rotations.iter().map(|&(a, b, c, s)| (row_of(a), row_of(b), c, s)).collect();
    let mut mixing = Matrix::zeros(mixed.len(), roots.len() + rotations.len())?;
    let (values, stride) = mixing.raw();
    for (j, column) in values.chunks_exact_mut(stride).enumerate() {
        if j % 256 == 255 {
            context.check()?;
        }
        match roots.get(j) {
            Some(&root) => with_simd!(simd => secular::eigenvector(simd, &poles, &z, root, column)),
            None => column[rotations[j - roots.len()].0] = 1.0,
        }
        for &(a, b, cosine, sine) in rotations.iter().rev() {
            (column[a], column[b]) =
                (cosine * column[a] + sine * column[b], cosine * column[b] - sine * column[a]);
        }
    }
    Ok(mixing)
}
