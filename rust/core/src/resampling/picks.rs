//! Which rows each draw takes.

use std::ops::Range;

use crate::error::require;
use crate::random::Stream;
use crate::simd::*;
use crate::{Result, Seed};

/// A way to resample rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// Each group draws its own rows with replacement.
    Bootstrap,
    /// The rows are dealt out afresh to groups of the same sizes.
    Permutation,
    /// Each row keeps or changes its sign.
    SignFlips,
    /// The rows of each block of columns but the first are put in an order of their own.
    Blocks,
}

/// A scheme for data of a given shape.
pub(super) struct Design {
    pub scheme: Scheme,
    pub n: usize,
    /// The rows of each group, in the data and in a draw.
    pub groups: Vec<Range<usize>>,
    /// The runs of columns that move together.
    pub blocks: Vec<Range<usize>>,
    /// If draws are enumerated, the number of arrangements: in all, or of one block.
    arrangements: Option<u64>,
}

impl Design {
    pub fn new(
        scheme: Scheme,
        (n, p): (usize, usize),
        sizes: &[usize],
        enumerated: bool,
    ) -> Result<Self> {
        require!(n < 1 << 31, "resampling takes fewer than 2**31 rows, not {n}");
        let total = if scheme == Scheme::Blocks { p } else { n };
        let sum = sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size));
        require!(
            sum == Some(total) && !sizes.contains(&0),
            "the sizes must be positive and add up to {total}"
        );
        let (groups, blocks) = match scheme {
            Scheme::Blocks => (runs(&[n])?, runs(sizes)?),
            _ => (runs(sizes)?, runs(&[p])?),
        };
        let arrangements = match scheme {
            Scheme::Bootstrap => None,
            Scheme::Permutation => multinomial(sizes.iter().copied()),
            Scheme::SignFlips => 1u64.checked_shl(n as u32),
            Scheme::Blocks => multinomial(std::iter::repeat_n(1, n)),
        };
        require!(!enumerated || arrangements.is_some(), "there are too many draws to enumerate");
        Ok(Self { scheme, n, groups, blocks, arrangements: arrangements.filter(|_| enumerated) })
    }
}

fn runs(sizes: &[usize]) -> Result<Vec<Range<usize>>> {
    collected(sizes.iter().scan(0, |end, size| {
        *end += size;
        Some(*end - size..*end)
    }))
}

/// The ways to deal rows to groups of these sizes, if that fits 64 bits.
fn multinomial(sizes: impl Iterator<Item = usize>) -> Option<u64> {
    let mut places = sizes.flat_map(|size| 1..=size as u128).zip(1u128..);
    places.try_fold(1u64, |ways, (own, all)| u64::try_from(u128::from(ways) * all / own).ok())
}

/// Eight draws. For each block, each place in a draw has the number of the row that fills it, or
/// for sign flips 1 if its own row changes sign.
pub(super) struct Picks(pub Vec<[u32; LANES]>);

impl Picks {
    pub fn new(design: &Design) -> Result<Self> {
        let mut picks = filled(design.n * design.blocks.len(), [0; LANES])?;
        (0..design.n).for_each(|row| picks[row] = [row as u32; LANES]);
        Ok(Self(picks))
    }

    /// Makes the draws from number `8 * block` on.
    #[simd]
    pub fn draw<S: Simd>(&mut self, simd: S, design: &Design, seed: Seed, block: u64) {
        if let Some(count) = design.arrangements {
            return self.enumerate(design, count, block);
        }
        let mut stream = Stream::new(simd, seed, block);
        match design.scheme {
            Scheme::Bootstrap => {
                for group in &design.groups {
                    for pick in &mut self.0[group.clone()] {
                        *pick = uniform_in(&mut stream, group.clone());
                    }
                }
            }
            Scheme::Permutation => shuffle(&mut stream, &mut self.0),
            Scheme::SignFlips => {
                for run in self.0.chunks_mut(64) {
                    let bits = stream.bits();
                    for (bit, pick) in run.iter_mut().enumerate() {
                        *pick = low_halves((bits >> bit as u32) & 1);
                    }
                }
            }
            Scheme::Blocks => {
                for order in self.0.chunks_exact_mut(design.n).skip(1) {
                    shuffle(&mut stream, order);
                }
            }
        }
    }

    fn enumerate(&mut self, design: &Design, count: u64, block: u64) {
        for lane in 0..LANES {
            let mut number = block * LANES as u64 + lane as u64;
            match design.scheme {
                Scheme::Permutation => {
                    deal(design.groups.clone(), (number % count, count), lane, &mut self.0);
                }
                Scheme::Blocks => {
                    for order in self.0.chunks_exact_mut(design.n).skip(1) {
                        let places = (0..design.n).map(|place| place..place + 1).collect();
                        deal(places, (number % count, count), lane, order);
                        number /= count;
                    }
                }
                _ => {
                    for (bit, pick) in self.0.iter_mut().enumerate() {
                        pick[lane] = (number >> bit) as u32 & 1;
                    }
                }
            }
        }
    }

    /// Fills `out` with the rows of one lane's draw, from place `first` on.
    pub fn copy_rows(
        &self,
        design: &Design,
        rows: &[f64],
        (lane, first): (usize, usize),
        out: &mut [f64],
    ) {
        let p = rows.len() / design.n;
        for (columns, picks) in design.blocks.iter().zip(self.0.chunks_exact(design.n)) {
            for (place, target) in (first..).zip(out.chunks_exact_mut(p)) {
                let pick = picks[place][lane] as usize;
                if design.scheme == Scheme::SignFlips {
                    let sign = 1.0 - 2.0 * pick as f64;
                    target.iter_mut().zip(&rows[place * p..]).for_each(|(to, x)| *to = sign * x);
                } else if columns.len() == 1 {
                    target[columns.start] = rows[pick * p + columns.start];
                } else {
                    target[columns.clone()].copy_from_slice(&rows[pick * p..][columns.clone()]);
                }
            }
        }
    }
}

/// A whole number of the range in each lane.
#[inline(always)]
fn uniform_in<S: Simd>(stream: &mut Stream<S>, range: Range<usize>) -> [u32; LANES] {
    // Adding 2^52 moves a whole number to the low bits. AVX2 has no conversion that does it.
    let shift = ((1u64 << 52) + range.start as u64) as i64 as f64;
    low_halves(((stream.uniform() * range.len() as i64 as f64).floor() + shift).to_bits())
}

#[inline(always)]
fn low_halves<S: Simd>(words: Words<S>) -> [u32; LANES] {
    let mut halves = [0; LANES];
    unrolled!(lane => halves[lane] = words[lane] as u32);
    halves
}

/// A random order in each lane, by the inside-out form of Fisher and Yates's shuffle.
#[inline(always)]
fn shuffle<S: Simd>(stream: &mut Stream<S>, order: &mut [[u32; LANES]]) {
    // Drawing all the places first keeps the vector and the scalar work apart.
    for (row, places) in order.iter_mut().enumerate() {
        *places = uniform_in(stream, 0..row + 1);
    }
    for row in 0..order.len() {
        let places = order[row];
        unrolled!(lane => {
            let place = places[lane] as usize;
            order[row][lane] = order[place][lane];
            order[place][lane] = row as u32;
        });
    }
}

/// Arrangement `number` of `count`, in the dictionary order of the rows' group labels. `free` has
/// each group's places.
fn deal(
    mut free: Vec<Range<usize>>,
    (mut number, mut count): (u64, u64),
    lane: usize,
    order: &mut [[u32; LANES]],
) {
    let n = order.len();
    for row in 0..n {
        for places in &mut free {
            let ways = (u128::from(count) * places.len() as u128 / (n - row) as u128) as u64;
            if number < ways {
                order[places.start][lane] = row as u32;
                places.start += 1;
                count = ways;
                break;
            }
            number -= ways;
        }
    }
}
