//! Moving matrices between a stack and the tiles, and checking their symmetry on the way in.

use smallvec::SmallVec;

use super::Tiled;
use crate::Result;
use crate::blas::tiles::{slot, triangle};
use crate::factor::engine::{Partition, Window};
use crate::factor::symmetry::average;
use crate::simd::number::Flags;
use crate::simd::*;
use crate::stack::Stack;

/// From this size on, keeping the upper triangles apart costs more in the cache than it saves.
const SMALLEST_CHECKED_IN_PLACE: usize = 16;

/// Where each entry of a matrix goes, and where each entry of a result comes from.
pub(super) struct Routes {
    /// For each entry of a matrix, where it is read to. The upper triangle goes to the scratch.
    targets: Vec<u32>,
    /// The slots below the diagonal, in the order of their mirror images in the scratch.
    below: Vec<u32>,
    /// For each entry of a larger matrix, its slot, and all ones if its mirror image comes first.
    shared_targets: Vec<(u32, i32)>,
    /// Whether the last group was exactly symmetric, as the next then probably is.
    exact: bool,
    /// The slots of the padding that lies below the diagonal, and on it.
    padding: [Vec<u32>; 2],
    /// For each window, the slot of each entry.
    pub windows: SmallVec<[Vec<u32>; 3]>,
    /// Whether the variables are in their own order.
    in_order: bool,
    /// Whether the first window is the whole symmetric matrix.
    whole: bool,
    staging: Vec<f64>,
}

impl Routes {
    /// For `rows` of tiles of side `side`, with a `gap` of padding after the leading block.
    pub fn new(
        Partition { order, leading }: &Partition,
        windows: &[Window],
        [side, rows, gap]: [usize; 3],
    ) -> Result<Self> {
        let (order, leading) = (&order[..], *leading);
        let (p, slots) = (order.len(), triangle(rows) * side * side);
        let padded = |position| if position < leading { position } else { position + gap };
        let (mut targets, mut below) = (filled(p * p, 0)?, Vec::with_capacity(triangle(p)));
        for (i, &a) in order.iter().enumerate() {
            for (j, &b) in order[..=i].iter().enumerate() {
                let slot = slot(side, padded(i), padded(j)) as u32;
                targets[a.min(b) * p + a.max(b)] = (slots + 1 + below.len()) as u32;
                targets[a.max(b) * p + a.min(b)] = slot;
                if j < i {
                    below.push(slot);
                }
            }
        }
        let mut shared_targets =
            filled(if p < SMALLEST_CHECKED_IN_PLACE { 0 } else { p * p }, (0, 0))?;
        for (a, row) in shared_targets.chunks_exact_mut(p.max(1)).enumerate() {
            for (b, target) in row.iter_mut().enumerate() {
                *target = (targets[a.max(b) * p + a.min(b)], -i32::from(b < a));
            }
        }
        let mut padding = [Vec::new(), Vec::new()];
        for pad in (leading..leading + gap).chain(p + gap..rows * side) {
            for other in 0..rows * side {
                padding[usize::from(other == pad)]
                    .push(slot(side, pad.max(other), pad.min(other)) as u32);
            }
        }
        let slots_of = |window: &Window| {
            let mut table = Vec::with_capacity(window.rows.len() * window.columns.len());
            for &i in &window.rows {
                table.extend(window.columns.iter().map(|&j| match window.triangular && j > i {
                    true => slots as u32,
                    false => targets[order[i].max(order[j]) * p + order[i].min(order[j])],
                }));
            }
            table
        };
        let all = |positions: &[usize]| positions.iter().copied().eq(0..p);
        let is_whole =
            |first: &Window| !first.triangular && all(&first.rows) && all(&first.columns);
        Ok(Self {
            windows: windows.iter().map(slots_of).collect(),
            in_order: all(order),
            whole: windows.first().is_some_and(is_whole),
            exact: true,
            staging: Vec::new(),
            targets,
            below,
            shared_targets,
            padding,
        })
    }
}

impl<S: Simd, const P: usize> Tiled<S, P> {
    /// Reads a group, and flags what is not symmetric, or not finite off the diagonal.
    #[inline(always)]
    pub(super) fn read(&mut self, stack: &Stack, first: usize) -> Flags {
        if P > 0 && self.read_one_tile(stack, first) {
            return 0;
        }
        let hopeful = self.routes.exact && !self.routes.shared_targets.is_empty();
        self.routes.exact = (P == 0 && hopeful && self.read_in_place(self.simd, stack, first))
            || self.read_apart(self.simd, stack, first);
        let flags = if self.routes.exact { 0 } else { self.average(self.simd) };
        let entries = &mut self.buffer[..];
        for (slots, value) in self.routes.padding.iter().zip([0.0, 1.0]) {
            for &slot in slots {
                entries[slot as usize] = splat(self.simd, value);
            }
        }
        flags
    }

    /// Reads eight matrices that lie back to back, and tells whether they are exactly symmetric.
    #[inline(always)]
    fn read_one_tile(&mut self, stack: &Stack, first: usize) -> bool {
        let Some(run) = stack.run_of_group(first) else { return false };
        let mut square = [[splat(self.simd, 0.0); P]; P];
        gather_run(
            self.simd,
            run,
            P * P,
            #[inline(always)]
            |first, vectors| {
                square.as_flattened_mut()[first..][..vectors.len()].copy_from_slice(vectors);
            },
        );
        let (entries, mut differences) = (&mut self.buffer[..P * P], Words::splat(self.simd, 0));
        unrolled!(i in 0 1 2 3 => unrolled!(j in 0 1 2 3 => if j < i && i < P {
            differences |= (square[i][j] - square[j][i]).to_bits();
        }));
        if self.routes.in_order {
            unrolled!(i in 0 1 2 3 => if i < P { entries[i * P..][..=i].copy_from_slice(&square[i][..=i]) });
        } else {
            let targets = &self.routes.targets[..P * P];
            unrolled!(i in 0 1 2 3 => unrolled!(j in 0 1 2 3 => if j <= i && i < P {
                entries[targets[i * P + j] as usize] = square[i][j];
            }));
        }
        self.needs_no_average(differences)
    }

    /// Reads a group, and tells whether it is exactly symmetric and finite off the diagonal.
    #[simd]
    #[inline(never)]
    fn read_apart(&mut self, simd: S, stack: &Stack, first: usize) -> bool {
        let uppers = self.slots() + 1;
        let (entries, targets) = (&mut self.buffer[..], &self.routes.targets[..]);
        stack.read_with(
            simd,
            first,
            &mut self.routes.staging,
            #[inline(always)]
            |first, vectors| {
                let targets = &targets[first..first + vectors.len()];
                unrolled!(k => if k < vectors.len() { entries[targets[k] as usize] = vectors[k] });
            },
        );
        let mut differences = Words::splat(simd, 0);
        for (&slot, &upper) in self.routes.below.iter().zip(&entries[uppers..]) {
            differences |= (entries[slot as usize] - upper).to_bits();
        }
        self.needs_no_average(differences)
    }

    /// As [`Tiled::read_apart`], but each entry takes the place of its mirror image, which is lost.
    #[simd]
    fn read_in_place(&mut self, simd: S, stack: &Stack, first: usize) -> bool {
        let (entries, targets) = (&mut self.buffer[..], &self.routes.shared_targets[..]);
        let mut differences = Words::splat(simd, 0);
        stack.read_with(
            simd,
            first,
            &mut self.routes.staging,
            #[inline(always)]
            |first, vectors| {
                let targets = &targets[first..first + vectors.len()];
                unrolled!(k => if k < vectors.len() {
                    let before = std::mem::replace(&mut entries[targets[k].0 as usize], vectors[k]);
                    let mask: Words<S> = fearless_simd::i32x16::splat(simd, targets[k].1).bitcast();
                    differences |= (vectors[k] - before).to_bits() & mask;
                });
            },
        );
        self.needs_no_average(differences)
    }

    /// Whether each matrix has no `differences` from its transpose, or else is masked by NaN, for
    /// which its diagonal will flag it.
    #[inline(always)]
    fn needs_no_average(&self, differences: Words<S>) -> bool {
        let (first, exact) = (self.buffer[0], Lanes::from_bits(differences).simd_eq(0.0));
        exact.all_true() || (exact | !first.simd_eq(first)).all_true()
    }

    /// Averages the group that was read with its transpose.
    #[simd]
    #[inline(never)]
    fn average(&mut self, simd: S) -> Flags {
        let slots = self.slots();
        let (entries, rest) = self.buffer.split_at_mut(slots + 1);
        let (uppers, scales) = rest.split_at_mut(slots);
        let (zero, mut flags, mut pairs) =
            (splat(simd, 0.0), 0, self.routes.below.iter().zip(uppers));
        for (i, &[_, diagonal]) in self.places.iter().enumerate() {
            scales[i] = entries[diagonal as usize].abs().sqrt();
            for (&other, (&slot, &mut upper)) in scales[..i].iter().zip(&mut pairs) {
                let lower = &mut entries[slot as usize];
                *lower =
                    average([*lower, upper], scales[i] * other, self.tolerance, zero, &mut flags);
            }
        }
        scales[..self.places.len()].fill(zero);
        flags
    }

    /// Writes window number `window` of each matrix to `out`, as many matrices as fit.
    #[inline(always)]
    pub(super) fn write(&self, window: usize, out: &mut [f64]) {
        if P == 0 || window > 0 || !self.routes.whole || out.len() < LANES * P * P {
            return scatter(self.simd, &self.buffer, &self.routes.windows[window], out);
        }
        let (entries, mut square) = (&self.buffer[..P * P], [[splat(self.simd, 0.0); P]; P]);
        unrolled!(i in 0 1 2 3 => unrolled!(j in 0 1 2 3 => if i < P && j < P {
            square[i][j] = entries[i.max(j) * P + i.min(j)];
        }));
        scatter_run(self.simd, square.as_flattened(), out);
    }
}
