//! The inner products of two sets of rows across lanes, in tiles that fit the registers.

use std::ops::Range;

use crate::simd::shapes::PRODUCT_COLUMNS;
use crate::simd::*;

/// A number for each lane, or one for all.
pub trait Entry<S: Simd>: Copy + SimdInto<Lanes<S>, S> {
    /// The lanes that a tile takes at a time.
    type Part: SimdFloat<S, Element = f64>;

    /// Those from lane `first` on.
    fn part(&self, simd: S, first: usize) -> Self::Part;
}

impl<S: Simd> Entry<S> for f64 {
    type Part = Lanes<S>;

    #[inline(always)]
    fn part(&self, simd: S, _: usize) -> Lanes<S> {
        splat(simd, *self)
    }
}

/// With one register's worth at a time, narrow registers need no smaller tiles.
impl<S: Simd> Entry<S> for Lanes<S> {
    type Part = S::f64s;

    #[inline(always)]
    fn part(&self, simd: S, first: usize) -> S::f64s {
        S::f64s::from_slice(simd, &self.as_slice()[first..][..S::f64s::LEN])
    }
}

/// The terms that may be nonzero for some of the left rows and some of the right ones.
type Terms<'a> = &'a dyn Fn(Range<usize>, Range<usize>) -> Range<usize>;

/// The products of each of `left` rows with each of `right` rows, which have `depth` terms.
#[derive(Clone, Copy, Default)]
pub struct Products<'a> {
    pub left: usize,
    pub right: usize,
    pub depth: usize,
    pub terms: Option<Terms<'a>>,
    /// Whether the lower triangle is enough.
    pub lower: bool,
    /// Whether the results have a row for each right row, and not for each left one.
    pub transposed: bool,
}

impl Products<'_> {
    pub fn new(left: usize, right: usize, depth: usize) -> Self {
        Self { left, right, depth, ..Self::default() }
    }

    /// Each slice comes with the step between its rows.
    #[simd]
    pub fn compute<S: Simd, E: Entry<S>>(
        &self,
        simd: S,
        (left, left_step): (&[E], usize),
        (right, right_step): (&[Lanes<S>], usize),
        (out, out_step): (&mut [Lanes<S>], usize),
    ) {
        let widest = const { (PRODUCT_COLUMNS.of::<S>() * S::f64s::LEN).div_ceil(E::Part::LEN) };
        let mut top = 0;
        while top < self.left {
            // A low band strays less beyond the diagonal.
            let height = next_size(self.left - top, if self.lower { 4 } else { 6 });
            let (mut first, end) = (0, if self.lower { top + height } else { self.right });
            while first < end {
                let width = next_size(end - first, widest);
                let terms = self
                    .terms
                    .map_or(0..self.depth, |of| of(top..top + height, first..first + width));
                let left = (&left[top * left_step + terms.start..], left_step);
                let right = (&right[first * right_step + terms.start..], right_step);
                let (row, column) = if self.transposed { (first, top) } else { (top, first) };
                let out = (&mut out[row * out_step + column..], out_step, self.transposed);
                macro_rules! tiles {
                    ($($rows:literal)*) => {
                        match (height, width.min(widest)) {
                            $(($rows, 1) => tile::<S, E, $rows, 1>(simd, left, right, terms.len(), out),
                            ($rows, 2) => tile::<S, E, $rows, 2>(simd, left, right, terms.len(), out),
                            ($rows, 3) => tile::<S, E, $rows, 3>(simd, left, right, terms.len(), out),
                            ($rows, 4) => tile::<S, E, $rows, 4>(simd, left, right, terms.len(), out),)*
                            _ => unreachable!(),
                        }
                    };
                }
                tiles!(1 2 3 4 5 6);
                first += width;
            }
            top += height;
        }
    }
}

/// How many of the `rest` a tile takes. The last two share evenly, as a small tile is slow.
#[inline(always)]
fn next_size(rest: usize, most: usize) -> usize {
    if rest > most && rest < 2 * most { rest.div_ceil(2) } else { rest.min(most) }
}

#[inline(always)]
fn tile<S: Simd, E: Entry<S>, const R: usize, const C: usize>(
    simd: S,
    (left, left_step): (&[E], usize),
    (right, right_step): (&[Lanes<S>], usize),
    depth: usize,
    (out, out_step, transposed): (&mut [Lanes<S>], usize, bool),
) {
    let (mut lefts, mut rights, lanes) = ([left; R], [right; C], E::Part::LEN);
    unrolled!(r => if r < R { lefts[r] = &left[r * left_step..][..depth] });
    unrolled!(c => if c < C { rights[c] = &right[c * right_step..][..depth] });
    for first in (0..LANES / lanes).map(|part| part * lanes) {
        let mut sums = [[E::Part::splat(simd, 0.0); C]; R];
        for k in 0..depth {
            unrolled!(r => for c in 0..if r < R { C } else { 0 } {
                let term = E::Part::from_slice(simd, &rights[c][k].as_slice()[first..][..lanes]);
                sums[r][c] = term.mul_add(lefts[r][k].part(simd, first), sums[r][c]);
            });
        }
        if transposed {
            for c in 0..C {
                let row = &mut out[c * out_step..][..R];
                unrolled!(r => if r < R { sums[r][c].store_slice(&mut row[r].as_mut_slice()[first..][..lanes]) });
            }
        } else {
            unrolled!(r => if r < R {
                let row = &mut out[r * out_step..][..C];
                unrolled!(c => if c < C { sums[r][c].store_slice(&mut row[c].as_mut_slice()[first..][..lanes]) });
            });
        }
    }
}
