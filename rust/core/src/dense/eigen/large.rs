//! The eigendecomposition of one large matrix.

use super::decomposition::{Decomposition, Factor, Solver, dot, reflection};
use super::divide;
use crate::dense::blas::Structure::{Rectangular, StrictTriangularLower};
use crate::dense::blas::{self, Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut};
use crate::simd::*;
use crate::{Context, Result};

/// The columns that the reduction updates together.
const PANEL: usize = 4;

impl Solver for f64 {
    fn diagonalize(work: &mut Decomposition<Self>, context: Context) -> Result<()> {
        let (p, off) = (work.p, &mut work.scratch[..work.p]);
        if !work.entries.iter().fold(true, |all, entry| all & entry.is_finite()) {
            work.values.fill(f64::NAN);
            return Ok(());
        }
        with_simd!(simd => tridiagonalize(simd, context, &mut work.entries, &mut work.values, off))?;
        let wanted = !work.vectors.is_empty();
        let mut piece = divide::decompose(context, &mut work.values, off, wanted)?;
        work.values.copy_from_slice(&piece.values);
        if wanted {
            reflect_back(
                context,
                MatRef::from_column_major_slice(&work.entries, p, p),
                piece.vectors.view_mut(),
            )?;
            for (j, row) in work.entries.chunks_exact_mut(p).enumerate() {
                row.copy_from_slice(piece.vectors.column(j));
            }
        }
        Ok(())
    }

    fn multiply(
        context: Context,
        [rows, columns, depth]: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        fn view((values, transposed): Factor<f64>, rows: usize, columns: usize) -> blas::Operand {
            let values = &values[..rows * columns];
            match transposed {
                true => (MatRef::from_column_major_slice(values, rows, columns), Rectangular),
                false => (MatRef::from_row_major_slice(values, rows, columns), Rectangular),
            }
        }
        let target = MatMut::from_row_major_slice_mut(&mut out[..rows * columns], rows, columns);
        let (left, right) = (view(left, rows, depth), view(right, depth, columns));
        blas::product(context, (target, Rectangular), Accum::Replace, 1.0, left, right)
    }

    fn place_rows(from: &[Self], places: &[Self], width: usize, to: &mut [Self]) {
        for (row, &place) in from.chunks_exact(width).zip(places) {
            to[place as usize * width..][..width].copy_from_slice(row);
        }
    }
}

/// Reduces from the first column on, and leaves reflection `k` in row `k` of `entries`.
///
/// Memory traffic bounds this, so one pass over the triangle both applies the last reflection
/// and multiplies by the next.
#[simd]
fn tridiagonalize<S: Simd>(
    simd: S,
    context: Context,
    entries: &mut [f64],
    diagonal: &mut [f64],
    off: &mut [f64],
) -> Result<()> {
    let (p, zero) = (diagonal.len(), splat(simd, 0.0));
    let blocks = p.div_ceil(LANES);
    // Each panel holds its columns from the top of their diagonal block down.
    let mut panels = filled(blocks * (blocks + 1), [zero; PANEL])?;
    let mut starts = vec![0; 2 * blocks + 1];
    for panel in 0..2 * blocks {
        starts[panel + 1] = starts[panel] + blocks - panel / 2;
    }
    let mut column = filled(blocks, zero)?;
    for (j, row) in entries.chunks_exact(p).enumerate() {
        let top = j / LANES;
        flatten_mut(&mut column)[top * LANES..p].copy_from_slice(&row[top * LANES..]);
        for (tile, &part) in panels[starts[j / PANEL]..].iter_mut().zip(&column[top..]) {
            tile[j % PANEL] = part;
        }
    }

    // The matrix still lacks the term normal · changeᵀ and its transpose.
    let [mut normal, mut change, mut image] = [(); 3].map(|()| vec![zero; blocks]);
    for (k, row) in entries.chunks_exact_mut(p).enumerate() {
        let top = k / LANES;
        let (a, b) = (flatten(&normal)[k], flatten(&change)[k]);
        for (tile, block) in panels[starts[k / PANEL]..].iter().zip(top..blocks) {
            column[block] = normal[block].mul_add(b, change[block].mul_add(a, tile[k % PANEL]));
        }
        diagonal[k] = flatten(&column)[k];
        if k + 1 == p {
            row.fill(0.0);
            break;
        }
        let head = flatten(&column)[k + 1];
        flatten_mut(&mut column)[..k + 2].fill(0.0);
        let (length, head, factor) =
            reflection(head, dot(zero, &column[top..], &column[top..]).reduce_sum());
        for part in &mut column[top..] {
            *part *= factor;
        }
        (off[k], flatten_mut(&mut column)[k + 1]) = (length, head);
        row.copy_from_slice(&flatten(&column)[..p]);

        image[top..].fill(zero);
        // Alternate directions, so that each pass starts with what is still in the cache.
        let remaining = (k + 1) / PANEL..p.div_ceil(PANEL);
        for step in remaining.clone() {
            let panel = if k % 2 == 0 { step } else { remaining.start + remaining.end - 1 - step };
            let tiles = &mut panels[starts[panel]..starts[panel + 1]];
            sweep(tiles, panel * PANEL, [&normal, &change, &column], &mut image);
        }
        flatten_mut(&mut image)[top * LANES..=k].fill(0.0);
        let excess = dot(zero, &image[top..], &column[top..]).reduce_sum() * 0.5;
        for block in top..blocks {
            (normal[block], change[block]) =
                (column[block], column[block].mul_sub(excess, image[block]));
        }
        if k % 8 == 7 {
            context.check()?;
        }
    }
    Ok(())
}

/// Updates the panel whose first column is `first`, and adds its share of the product with `next`.
#[inline(always)]
fn sweep<S: Simd>(
    tiles: &mut [[Lanes<S>; PANEL]],
    first: usize,
    vectors: [&[Lanes<S>]; 3],
    image: &mut [Lanes<S>],
) {
    let (top, zero) = (first / LANES, splat(image[0].simd, 0.0));
    let mut across = [[zero; PANEL]; 3];
    for which in 0..3 {
        for c in 0..PANEL {
            across[which][c] = splat(zero.simd, flatten(vectors[which])[first + c]);
        }
    }
    let [normal, change, next] = vectors.map(|vector| &vector[top..][..tiles.len()]);
    let (below, mut dots) = (&mut image[top..][..tiles.len()], [zero; PANEL]);
    for (block, tile) in tiles.iter_mut().enumerate() {
        // The diagonal block is stored whole, so it has no mirror image to account for.
        let mirrored = if block == 0 { zero } else { next[block] };
        let mut sum = below[block];
        for c in 0..PANEL {
            tile[c] =
                normal[block].mul_add(across[1][c], change[block].mul_add(across[0][c], tile[c]));
            sum = tile[c].mul_add(across[2][c], sum);
            dots[c] = tile[c].mul_add(mirrored, dots[c]);
        }
        below[block] = sum;
    }
    // Three rounds of pairwise sums leave the four totals in this panel's half of a vector.
    let halved = [pair_sums(dots[0], dots[1]), pair_sums(dots[2], dots[3])];
    let quartered = pair_sums(halved[0], halved[1]);
    below[0] += if first.is_multiple_of(LANES) {
        pair_sums(quartered, zero)
    } else {
        pair_sums(zero, quartered)
    };
}

#[inline(always)]
fn pair_sums<S: Simd>(left: Lanes<S>, right: Lanes<S>) -> Lanes<S> {
    let (even, odd) = left.deinterleave(right);
    even + odd
}

/// Applies the reflections in the columns of `normals` to `vectors`, many at a time.
///
/// A run of them is I - V (I + U)⁻¹ Vᵀ, where U is the part of VᵀV above the diagonal.
fn reflect_back(context: Context, normals: MatRef<f64>, mut vectors: MatMut<f64>) -> Result<()> {
    let p = normals.nrows();
    let run = if p < 400 { 24 } else { 96 };
    let (mut triangle, mut weights) = (Matrix::default(), Matrix::default());
    for first in (0..p).step_by(run).rev() {
        let count = run.min(p - first);
        let normals = normals.submatrix(first, first, p - first, count);
        let (normals, across) = ((normals, Rectangular), (normals.transpose(), Rectangular));
        triangle.reshape(count, count)?;
        weights.reshape(count, p)?;
        let target = (triangle.view_mut(), StrictTriangularLower);
        blas::product(context, target, Accum::Replace, 1.0, across, normals)?;
        triangle.view_mut().diagonal_mut().fill(1.0);
        let (rows, target) =
            (vectors.rb_mut().get_mut(first.., ..), (weights.view_mut(), Rectangular));
        blas::product(context, target, Accum::Replace, 1.0, across, (rows.rb(), Rectangular))?;
        blas::solve_transposed(context, triangle.view(), weights.view_mut())?;
        blas::product(
            context,
            (rows, Rectangular),
            Accum::Add,
            -1.0,
            normals,
            (weights.view(), Rectangular),
        )?;
    }
    Ok(())
}
