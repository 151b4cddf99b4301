//! One congruence at a time, with parts of its rows in the lanes.
//!
//! Columns go in blocks of eight, of which the last overlaps its neighbour.

use super::{Congruence, tolerance_of};
use crate::blas::add_multiple;
use crate::dense::checked::Checked;
use crate::factor::crossover;
use crate::operation::*;
use crate::simd::number::Flags;
use crate::simd::*;
use crate::stack::{Groups, Options, Outputs, all_finite};
use crate::{Context, Result};

impl Congruence<'_> {
    pub(super) fn one_by_one(
        &self,
        context: Context,
        options: Options,
        outputs: Outputs<1>,
    ) -> Result<()> {
        let (k, p, in_blocks) = (self.b.rows, self.b.columns, crossover::maps_in_blocks(self.b));
        let own_map = p > 0 && !(in_blocks && self.b.is_constant());
        let mut common = zeros(if own_map { 0 } else { k * p })?;
        self.b.read(0, &mut common);
        let width = if in_blocks { LANES } else { 1 };
        let groups = Groups::new(self.b.len(), width, self.cost(self.cov));
        with_simd!(simd => groups.on_error(options.on_error).run(
            context,
            outputs,
            || {
                let checked = |stack| Checked::new(stack, tolerance_of(stack));
                let (cov, add) = (checked(self.cov), self.add.map(checked));
                let room = || Buffer::zeros(simd, if in_blocks { p * k.div_ceil(LANES) } else { 0 });
                let ahead = Lookahead::default();
                let blocks = Blocks { k, p, transposed: room()?, half: room()?, ahead };
                // A large buffer is cleared lazily, so the cost falls in interruptible loops.
                let half = zeros(if in_blocks { 0 } else { k * p })?;
                Ok((blocks, half, cov, add, Vec::new(), None))
            },
            |(blocks, half, cov, add, staging, last_map), context, first, [out]| {
                let mut flags: Flags = 0;
                blocks.ahead.clear();
                blocks.ahead.add(out);
                for stack in [self.b, self.cov].into_iter().chain(self.add) {
                    blocks.ahead.add(stack.memory_of_group(first + LANES));
                }
                for (lane, out) in out.chunks_exact_mut(k * k).enumerate() {
                    let item = first + lane;
                    let add = add.as_mut().map(|add| add.load(item)).transpose()?;
                    let Some(cov) = cov.load(item)?.filter(|_| !matches!(add, Some(None))) else {
                        flags |= 1 << lane;
                        continue;
                    };
                    let b = if own_map { self.b.packed(item..item + 1, staging) } else { &common };
                    let finite = if in_blocks {
                        let place = Some(self.b.start_of(item));
                        let is_new = std::mem::replace(last_map, place) != place;
                        blocks.map(simd, (b, is_new), cov, add.flatten(), out)
                    } else {
                        f64::multiply(context, [k, p, p], (b, false), (cov, false), half)?;
                        f64::symmetric_product(context, [k, p], (half, false), (b, true), out)?;
                        add_and_check(simd, out, add.flatten().unwrap_or_default())
                    };
                    flags |= Flags::from(!finite) << lane;
                }
                Ok(refuse(options, flags, out, k * k))
            },
            |_, _, item, _| self.diagnose(item),
        ))
    }
}

#[simd]
fn add_and_check<S: Simd>(simd: S, out: &mut [f64], add: &[f64]) -> bool {
    add_multiple(simd, out, 1.0, add);
    all_finite(out)
}

/// Bᵀ and Σ Bᵀ, each as one block of columns after another.
struct Blocks<S: Simd> {
    k: usize,
    p: usize,
    transposed: Buffer<S>,
    half: Buffer<S>,
    /// The next group, and this one's results. It takes a step for each block of a result.
    ahead: Lookahead,
}

impl<S: Simd> Blocks<S> {
    /// Fills `out`, and tells whether it is finite. Both sizes must be at least eight.
    #[simd]
    fn map(
        &mut self,
        simd: S,
        (b, is_new): (&[f64], bool),
        cov: &[f64],
        add: Option<&[f64]>,
        out: &mut [f64],
    ) -> bool {
        let (k, p, count) = (self.k, self.p, self.k.div_ceil(LANES));
        let (transposed, half) = (&mut self.transposed[..], &mut self.half[..]);
        for column in 0..if is_new { count } else { 0 } {
            for row in 0..p.div_ceil(LANES) {
                let (top, left) = (block_start(column, k), block_start(row, p));
                let rows = transpose(block(simd, &b[top * p + left..], p));
                transposed[column * p + left..][..LANES].copy_from_slice(&rows);
            }
        }
        let mut done = 0;
        while done < count {
            let (right, half) = (&transposed[done * p..], &mut half[done * p..]);
            done += match count - done {
                _ if !is_wide::<S>() => multiply::<S, 5, 1>(simd, cov, p, right, half),
                1 => multiply::<S, 8, 1>(simd, cov, p, right, half),
                2 | 4 => multiply::<S, 4, 2>(simd, cov, p, right, half),
                _ => multiply::<S, 4, 3>(simd, cov, p, right, half),
            };
        }
        // The blocks on the diagonal come last, since others that overlap it are not symmetric there.
        let mut checks = [splat(simd, 0.0); 2];
        for gap in (0..count).rev() {
            for column in gap..count {
                let (top, left) = (block_start(column - gap, k), block_start(column, k));
                self.ahead.step();
                let mut rows = eight_rows(simd, &b[top * p..], p, &half[column * p..]);
                if let Some(add) = add {
                    let terms = block(simd, &add[top * k + left..], k);
                    unrolled!(r => rows[r] += terms[r]);
                }
                unrolled!(r => checks[r % 2] = rows[r].mul_add(0.0, checks[r % 2]));
                let mut columns = transpose(rows);
                if gap == 0 {
                    unrolled!(r => columns[r] = lanes_from(simd, r).select(rows[r], columns[r]));
                } else {
                    store_block(rows, &mut out[top * k + left..], k);
                }
                store_block(columns, &mut out[left * k + top..], k);
            }
        }
        (checks[0] + checks[1]).simd_eq(0.0).all_true()
    }
}

/// The first `R` rows of `left` times the first `C` blocks of `right`.
#[inline(always)]
fn tile<S: Simd, const R: usize, const C: usize>(
    simd: S,
    left: &[f64],
    depth: usize,
    right: &[Lanes<S>],
) -> [[Lanes<S>; C]; R] {
    let (mut rows, mut blocks, mut sums) = ([left; R], [right; C], [[splat(simd, 0.0); C]; R]);
    unrolled!(r => if r < R { rows[r] = &left[r * depth..][..depth] });
    unrolled!(c => if c < C { blocks[c] = &right[c * depth..][..depth] });
    for j in 0..depth {
        unrolled!(r => for c in 0..if r < R { C } else { 0 } {
            sums[r][c] = blocks[c][j].mul_add(rows[r][j], sums[r][c]);
        });
    }
    sums
}

/// Sets `C` blocks of `out` to a square matrix of `p` rows times those of `right`, and returns `C`.
#[inline(always)]
fn multiply<S: Simd, const R: usize, const C: usize>(
    simd: S,
    square: &[f64],
    p: usize,
    right: &[Lanes<S>],
    out: &mut [Lanes<S>],
) -> usize {
    for strip in 0..p.div_ceil(R) {
        let top = (strip * R).min(p - R);
        let sums = tile::<S, R, C>(simd, &square[top * p..], p, right);
        for c in 0..C {
            let out = &mut out[c * p + top..][..R];
            unrolled!(r => if r < R { out[r] = sums[r][c] });
        }
    }
    C
}

/// Eight rows of `left` times one block, in as many tiles as the registers demand.
#[inline(always)]
fn eight_rows<S: Simd>(
    simd: S,
    left: &[f64],
    depth: usize,
    right: &[Lanes<S>],
) -> [Lanes<S>; LANES] {
    let mut rows = [splat(simd, 0.0); LANES];
    if is_wide::<S>() {
        rows.copy_from_slice(tile::<S, LANES, 1>(simd, left, depth, right).as_flattened());
    } else {
        rows[..4].copy_from_slice(tile::<S, 4, 1>(simd, left, depth, right).as_flattened());
        let lower = &left[4 * depth..];
        rows[4..].copy_from_slice(tile::<S, 4, 1>(simd, lower, depth, right).as_flattened());
    }
    rows
}
