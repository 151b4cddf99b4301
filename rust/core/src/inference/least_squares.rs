//! Least squares for a stack of responses that share one design.

use crate::blas::tiles::{tile_side, with_side};
use crate::blas::{Accum, MatMut, MatRef, multiply};
use crate::error::require;
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// The rows of a product that are summed side by side.
const TILE: usize = 4;
/// The most numbers in a response, and the most variables, for which responses share the lanes.
const LARGEST_IN_LANES: usize = 1 << 13;
const WIDEST_IN_LANES: usize = 24;

/// The projection of each matrix of `responses` on the columns of `basis`.
pub struct LeastSquares<'a> {
    /// One matrix of n rows, with k < n orthonormal columns.
    pub basis: &'a Stack<'a>,
    /// Matrices of n rows and p variables.
    pub responses: &'a Stack<'a>,
    /// Whether the basis starts with a constant. Rows are then measured from the first, so that an
    /// offset costs no digits.
    pub has_constant: bool,
}

impl LeastSquares<'_> {
    /// Fills, for each response Y: the p × k matrix Yᵀ basis, the unbiased covariance of the
    /// residuals, and each variable's largest distance from where it is measured.
    ///
    /// Returns whether every residual variance is finite, and far above its variable's rounding.
    pub fn run(&self, context: Context, outs: [&mut [f64]; 3]) -> Result<bool> {
        let (n, k, p) = (self.basis.rows, self.basis.columns, self.responses.columns);
        let fits = self.basis.len() == 1 && self.responses.rows == n;
        require!(fits && 0 < k && k < n && p > 0, "the shapes do not fit together");
        let mut basis = filled(n * k, 0.0)?;
        self.basis.read(0, &mut basis);
        let outputs = Outputs { arrays: outs, sizes: [p * k, p * p, p] };
        let (count, cost) = (self.responses.len(), n * p * (2 * k + p) / 16 + 1);
        if count < LANES / 2 || n * p > LARGEST_IN_LANES || p > WIDEST_IN_LANES {
            return Groups::new(count, 1, cost).map(
                context,
                outputs,
                || filled((n + 1) * p, 0.0),
                |room, context, item, outs| self.alone(context, &basis, item, room, outs),
            );
        }
        let onto = tiled(k, n, |column, row| basis[row * k + column])?;
        let away = tiled(n, k, |row, column| -basis[row * k + column])?;
        let lanes = (n.next_multiple_of(TILE) + 2 * k.next_multiple_of(TILE) + p + 2) * p;
        with_simd!(simd => Groups::new(count, LANES, cost).map(
            context,
            outputs,
            || Ok((filled(lanes, splat(simd, 0.0))?, Vec::new())),
            |(room, staging), _, first, outs| {
                Ok(across_lanes(simd, self, [&onto, &away], first, (room, staging), outs))
            },
        ))
    }

    fn alone(
        &self,
        context: Context,
        basis: &[f64],
        item: usize,
        room: &mut [f64],
        [effects, cov, reach]: &mut [&mut [f64]; 3],
    ) -> Result<bool> {
        let (n, k, p) = (self.basis.rows, self.basis.columns, self.responses.columns);
        let (origin, rows) = room.split_at_mut(p);
        self.responses.read(item, rows);
        if self.has_constant {
            origin.copy_from_slice(&rows[..p]);
        }
        reach.fill(0.0);
        for row in rows.chunks_exact_mut(p) {
            for ((entry, origin), reach) in row.iter_mut().zip(&*origin).zip(&mut **reach) {
                *entry -= origin;
                *reach = reach.max(entry.abs());
            }
        }
        let columns = MatRef::from_row_major_slice(basis, n, k);
        let mut fitted = MatMut::from_column_major_slice_mut(effects, k, p);
        let mut rest = MatMut::from_row_major_slice_mut(rows, n, p);
        multiply(
            context,
            (fitted.as_mut(), Accum::Replace),
            1.0,
            columns.transpose(),
            rest.as_ref(),
        )?;
        multiply(context, (rest.as_mut(), Accum::Add), -1.0, columns, fitted.as_ref())?;
        let (target, rest) = (MatMut::from_column_major_slice_mut(cov, p, p), rest.as_ref());
        multiply(context, (target, Accum::Replace), 1.0 / (n - k) as f64, rest.transpose(), rest)?;
        mirror_upper(cov, p, p);
        for j in (0..p).filter(|_| self.has_constant) {
            effects[j * k] += origin[j] / basis[0];
        }
        Ok((0..p).all(|j| {
            (least_regular(origin[j].abs() + reach[j])..f64::INFINITY).contains(&cov[j * (p + 1)])
        }))
    }
}

/// The least residual variance that needs no second look, for a variable of this `size`.
#[inline(always)]
fn least_regular<N: Number>(size: N) -> N {
    size * 1e-8 * size + 1e-270
}

/// A matrix in runs of [`TILE`] rows, each column by column. The last run is filled with zeros.
fn tiled(
    rows: usize,
    columns: usize,
    entry: impl Fn(usize, usize) -> f64,
) -> Result<Vec<[f64; TILE]>> {
    let mut tiles = filled(rows.div_ceil(TILE) * columns, [0.0; TILE])?;
    for row in 0..rows {
        for column in 0..columns {
            tiles[row / TILE * columns + column][row % TILE] = entry(row, column);
        }
    }
    Ok(tiles)
}

/// Adds `left · right` to `target`. Both of those have `p` columns. Meanwhile, `next` is fetched.
#[simd]
fn add_product<S: Simd>(
    simd: S,
    left: &[[f64; TILE]],
    (right, p): (&[Lanes<S>], usize),
    target: &mut [Lanes<S>],
    next: &[u8],
) {
    // Memory works in the shadow of the products only if the requests are spread among them.
    let together = shapes::PROJECTED.of::<S>();
    let (step, mut cursor) = (next.len().div_ceil(left.len() * p.div_ceil(together)), 0);
    for (weights, rows) in left.chunks_exact(right.len() / p).zip(target.chunks_exact_mut(TILE * p))
    {
        for j in (0..p).step_by(together) {
            let mut sums = [[splat(simd, 0.0); TILE]; 2];
            for (weight, row) in weights.iter().zip(right.chunks_exact(p)) {
                prefetch(next, cursor);
                cursor += step;
                unrolled!(c in 0 1 => if c < together {
                    let entry = row[(j + c).min(p - 1)];
                    unrolled!(r in 0 1 2 3 => sums[c][r] = entry.mul_add(weight[r], sums[c][r]));
                });
            }
            unrolled!(c in 0 1 => if c < together && j + c < p {
                unrolled!(r in 0 1 2 3 => rows[r * p + j + c] += sums[c][r]);
            });
        }
    }
}

/// Fills `out` with `share` times the products of the `p` columns of `rows`, in tiles of side `T`.
#[simd]
fn cross_products<S: Simd, const T: usize>(
    simd: S,
    (rows, p): (&[Lanes<S>], usize),
    share: f64,
    out: &mut [Lanes<S>],
) {
    // The last tiles repeat the last column.
    let columns = |first: usize| std::array::from_fn::<_, T, _>(|k| (first + k).min(p - 1));
    for i in (0..p).step_by(T) {
        for j in (0..=i).step_by(T) {
            let (down, across, mut sums) = (columns(i), columns(j), [[splat(simd, 0.0); T]; T]);
            for row in rows.chunks_exact(p) {
                unrolled!(r in 0 1 2 3 => unrolled!(c in 0 1 2 3 => if r < T && c < T {
                    sums[r][c] = row[down[r]].mul_add(row[across[c]], sums[r][c]);
                }));
            }
            unrolled!(r in 0 1 2 3 => unrolled!(c in 0 1 2 3 => if r < T && c < T {
                out[down[r] * p + across[c]] = sums[r][c] * share;
                out[across[c] * p + down[r]] = sums[r][c] * share;
            }));
        }
    }
}

/// Fits the responses from number `first` on. `onto` is basisᵀ, and `away` is -basis.
#[simd]
fn across_lanes<S: Simd>(
    simd: S,
    job: &LeastSquares,
    [onto, away]: [&[[f64; TILE]]; 2],
    first: usize,
    (room, staging): (&mut [Lanes<S>], &mut Vec<f64>),
    outs: &mut [&mut [f64]; 3],
) -> bool {
    let (n, k, p) = (job.basis.rows, job.basis.columns, job.responses.columns);
    let zero = splat(simd, 0.0);
    let (rows, room) = room.split_at_mut(n.next_multiple_of(TILE) * p);
    room.fill(zero);
    rows[n * p..].fill(zero);
    let (effects, room) = room.split_at_mut(k.next_multiple_of(TILE) * p);
    let (transposed, room) = room.split_at_mut(k * p);
    let (cov, room) = room.split_at_mut(p * p);
    let (origin, room) = room.split_at_mut(p);
    let reach = &mut room[..p];
    let starts = std::array::from_fn(|lane| ((first + lane).min(job.responses.len() - 1), 0));
    job.responses.read_runs(simd, starts, &mut rows[..n * p], staging);
    if job.has_constant {
        origin.copy_from_slice(&rows[..p]);
    }
    for j in 0..p {
        let (origin, mut farthest) = (origin[j], zero);
        for row in rows[..n * p].chunks_exact_mut(p) {
            row[j] -= origin;
            farthest = farthest.max(row[j].abs());
        }
        reach[j] = farthest;
    }
    let next = job.responses.memory_from((first + LANES).min(job.responses.len() - 1), 0);
    let next = &next[..next.len().min(n * p * 8 * LANES)];
    let (sooner, later) = next.split_at(next.len() / 2);
    add_product(simd, onto, (&rows[..n * p], p), effects, sooner);
    add_product(simd, away, (&effects[..k * p], p), rows, later);
    let (mut flags, share) = (0, 1.0 / (n - k) as f64);
    with_side!(tile_side::<S>(p), cross_products(simd, (&rows[..n * p], p), share, cov));
    for i in 0..p {
        let variance = cov[i * (p + 1)];
        flags |= variance.not_above(least_regular(origin[i].abs() + reach[i]));
        flags |= variance.not_finite();
        for column in 0..k {
            transposed[i * k + column] = effects[column * p + i];
        }
        if job.has_constant {
            transposed[i * k] += origin[i] / onto[0][0];
        }
    }
    scatter_all(simd, transposed, outs[0]);
    scatter_all(simd, cov, outs[1]);
    scatter_all(simd, reach, outs[2]);
    flags == 0
}
