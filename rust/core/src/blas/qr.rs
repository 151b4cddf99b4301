//! Orthonormal bases, by Householder reflections that are applied a panel at a time.

use crate::blas::{self, Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut, add_multiple, dot};
use crate::error::require;
use crate::simd::with_simd;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

const PANEL: usize = 32;

/// Writes each p x r matrix as Q Lᵀ with lower triangular L.
///
/// The results are the first `width` columns of an orthogonal Q, one in each row, and L. A column of
/// zeros gets zeros in Q.
pub fn orthonormalize(
    context: Context,
    matrices: &Stack,
    width: usize,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let (p, r, count) = (matrices.rows, matrices.columns, matrices.len());
    require!(r <= p && width <= p, "a basis cannot have more vectors than coordinates");
    let columns = matrices.clone().transposed();
    let cost = 4 * Groups::cost_of_factorising(p);
    let outputs = Outputs { arrays: outs, sizes: [width * p, r * r] };
    let init = || Ok((Matrix::zeros(p, r)?, Reflector::default()));
    let groups = Groups::new(count, 1, cost);
    groups.map(context, outputs, init, |(work, reflector), context, item, [basis, triangle]| {
        (0..r).for_each(|j| columns.read_row(item, j, 0, work.column_mut(j)));
        basis.fill(0.0);
        triangle.fill(0.0);
        for (j, vector) in basis.chunks_exact_mut(p).enumerate() {
            vector[j] = f64::from(j >= r || work.column(j).iter().any(|&entry| entry != 0.0));
        }
        for first in (0..r).step_by(PANEL) {
            let last = r.min(first + PANEL);
            reduce_panel(work, first..last, triangle);
            let (done, rest) = work.view_mut().split_at_col_mut(last);
            let normals = done.rb().get(first.., first..);
            reflector.apply(context, (normals, true), rest.get_mut(first.., ..))?;
        }
        let mut basis = MatMut::from_column_major_slice_mut(basis, p, width);
        for first in (0..r.min(width)).step_by(PANEL).rev() {
            let normals = work.view().get(first.., first..r.min(first + PANEL));
            let target = basis.rb_mut().get_mut(first.., first..);
            reflector.apply(context, (normals, false), target)?;
        }
        Ok(())
    })
}

/// Moves these columns' part of Lᵀ to `triangle`, and leaves in each the v of its I - v vᵀ.
fn reduce_panel(work: &mut Matrix, panel: std::ops::Range<usize>, triangle: &mut [f64]) {
    let (p, r) = work.view().shape();
    with_simd!(simd => for j in panel.clone() {
        let length = work.view().get(j.., j).norm_l2();
        let (values, stride) = work.raw();
        let (column, later) = values[j * stride..panel.end * stride].split_at_mut(stride);
        let (above, normal) = column[..p].split_at_mut(j);
        triangle[j * r..][..j].swap_with_slice(above);
        triangle[j * r + j] = -length.copysign(normal[0]);
        if length > 0.0 {
            normal[0] += length.copysign(normal[0]);
            let scale = (length.sqrt() * normal[0].abs().sqrt()).recip();
            normal.iter_mut().for_each(|entry| *entry *= scale);
            for other in later.chunks_exact_mut(stride) {
                let weight = -dot(simd, normal, &other[j..]);
                add_multiple(simd, &mut other[j..], weight, normal);
            }
        }
    })
}

#[derive(Default)]
struct Reflector {
    overlaps: Matrix,
    weights: Matrix,
}

impl Reflector {
    /// Reflects `target` in each of the `normals`, the first one first if `forward` is set.
    ///
    /// Together the reflections are I - V T Vᵀ, where T⁻¹ is VᵀV's triangle with a unit diagonal.
    fn apply(
        &mut self,
        context: Context,
        (normals, forward): (MatRef<f64>, bool),
        target: MatMut<f64>,
    ) -> Result<()> {
        let (Self { overlaps, weights }, count) = (self, normals.ncols());
        if target.ncols() == 0 {
            return Ok(());
        }
        context.check()?;
        for (out, right) in [(&mut *overlaps, normals), (&mut *weights, target.rb())] {
            out.reshape(count, right.ncols())?;
            blas::multiply(
                context,
                (out.view_mut(), Accum::Replace),
                1.0,
                normals.transpose(),
                right,
            )?;
        }
        (0..count).for_each(|j| overlaps.column_mut(j)[j] = 1.0);
        let solve = if forward { blas::solve_lower } else { blas::solve_transposed };
        solve(context, overlaps.view(), weights.view_mut())?;
        blas::multiply(context, (target, Accum::Add), -1.0, normals, weights.view())
    }
}
