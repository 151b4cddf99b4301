//! One congruence at a time, with parts of its rows in the lanes.
//!
//! Columns go in blocks of eight, of which the last overlaps its neighbour.

use super::{Congruence, tolerance_of};
use crate::blas::add_multiple;
use crate::blas::inner_products::Products;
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
        let groups = Groups::new(self.b.len(), width, self.cost());
        with_simd!(simd => groups.on_error(options.on_error).run(
            context,
            outputs,
            || {
                let checked = |stack| Checked::new(stack, tolerance_of(stack));
                let (cov, add) = (checked(self.cov), self.add.map(checked));
                let room = |len| Buffer::zeros(simd, if in_blocks { len * k.div_ceil(LANES) } else { 0 });
                let blocks = Blocks { k, p, transposed: room(p)?, half: room(p)?, band: room(LANES)? };
                // A large buffer is cleared lazily, so the cost falls in interruptible loops.
                let half = zeros(if in_blocks { 0 } else { k * p })?;
                Ok((blocks, half, cov, add, Vec::new(), None))
            },
            |(blocks, half, cov, add, staging, last_map), context, first, [out]| {
                let mut flags: Flags = 0;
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
    /// Eight rows of the result, also block after block.
    band: Buffer<S>,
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
        let products = Products { transposed: true, ..Products::new(p, count, p) };
        products.compute(simd, (cov, p), (transposed, p), (half, p));
        let mut checks = [splat(simd, 0.0); 2];
        for row in 0..count {
            let top = block_start(row, k);
            let products = Products { left: LANES, right: row + 1, ..products };
            products.compute(simd, (&b[top * p..], p), (half, p), (&mut self.band, LANES));
            // The diagonal's block comes last, since one that overlaps it is not symmetric there.
            for (column, &(mut rows)) in self.band.as_chunks().0[..=row].iter().enumerate() {
                let left = block_start(column, k);
                if let Some(add) = add {
                    let terms = block(simd, &add[top * k + left..], k);
                    unrolled!(r => rows[r] += terms[r]);
                }
                unrolled!(r => checks[r % 2] = rows[r].mul_add(0.0, checks[r % 2]));
                let mut columns = transpose(rows);
                if column == row {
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
