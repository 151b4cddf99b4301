//! Products with lower triangular factors, and solves, for many vectors across lanes.

use crate::array::Stack;
use crate::error::require;
use crate::simd::*;
use crate::{Error, Result};

/// The groups of lanes that are worked on together.
const GROUPS: usize = 4;
/// The vectors of a run. Group after group, each holds one [`Lanes`] per variable.
pub const RUN: usize = GROUPS * LANES;
/// Larger factors that differ from vector to vector are not worth transposing into lanes.
const LARGEST_GATHERED: usize = 32;

/// The items of `stack` from number `first` on, starting again after the last.
#[inline(always)]
pub fn cyclic<const N: usize>(stack: &Stack, first: usize) -> [usize; N] {
    let mut next = if first < stack.len() { first } else { first % stack.len() };
    let mut items = [0; N];
    for item in &mut items {
        *item = next;
        next = if next + 1 == stack.len() { 0 } else { next + 1 };
    }
    items
}

/// Items of a stack in lanes, which are read again only when they change.
pub struct Gathered<'a, S: Simd> {
    stack: &'a Stack<'a>,
    /// Whether neighbouring groups differ, so that nothing is gained by comparing them.
    distinct: bool,
    /// Where in memory the entries came from.
    places: Option<[usize; LANES]>,
    entries: Vec<Lanes<S>>,
    staging: Vec<f64>,
}

impl<'a, S: Simd> Gathered<'a, S> {
    /// Room for eight items.
    pub fn new(simd: S, stack: &'a Stack<'a>) -> Result<Self> {
        let entries = filled(stack.rows * stack.columns, splat(simd, 0.0))?;
        let distinct = stack.len() > LANES && stack.start_of(0) != stack.start_of(LANES);
        Ok(Self { stack, distinct, places: None, entries, staging: Vec::new() })
    }

    /// The [`cyclic`] items from number `first` on.
    #[inline(always)]
    pub fn at(&mut self, simd: S, first: usize) -> &[Lanes<S>] {
        if self.distinct && first + LANES <= self.stack.len() {
            self.stack.read_lanes(simd, first, &mut self.entries, &mut self.staging);
            self.places = None;
        } else if self.places.is_none() || !self.stack.is_constant() {
            self.read(simd, first);
        }
        &self.entries
    }

    #[simd]
    fn read(&mut self, simd: S, first: usize) {
        let items: [usize; LANES] = cyclic(self.stack, first);
        let mut places = items;
        for place in &mut places {
            *place = self.stack.start_of(*place);
        }
        if self.places.replace(places) != Some(places) {
            self.stack.read_items(simd, items, &mut self.entries, &mut self.staging);
        }
    }
}

/// A stack of lower triangular matrices, with zeros above the diagonal.
pub struct Triangles<'a, S: Simd> {
    stack: &'a Stack<'a>,
    gathered: Option<Gathered<'a, S>>,
    vector: Vec<f64>,
}

impl<'a, S: Simd> Triangles<'a, S> {
    /// Each matrix must be stored as aligned `f64`, row after row.
    pub fn new(simd: S, stack: &'a Stack<'a>) -> Result<Self> {
        let packed = (0..stack.len().min(2)).all(|item| stack.as_slice(item).is_some());
        require!(packed, "{} must hold contiguous float64 matrices", stack.name());
        let gathers = !stack.is_constant() && stack.rows <= LARGEST_GATHERED;
        let gathered = gathers.then(|| Gathered::new(simd, stack)).transpose()?;
        Ok(Self { stack, gathered, vector: filled(stack.rows, 0.0)? })
    }

    /// Multiplies the vectors of `run` by the [`cyclic`] matrices from number `first` on, or with
    /// `SOLVE` by their inverses. Only the first `wanted` vectors need come out right.
    #[simd]
    pub fn apply<const SOLVE: bool>(
        &mut self,
        simd: S,
        (first, wanted): (usize, usize),
        run: &mut [Lanes<S>],
    ) -> Result<()> {
        let (stack, p) = (self.stack, self.stack.rows);
        let matrix = |item| stack.as_slice(item).ok_or_else(|| Error::Invalid("unaligned".into()));
        // A product's bits must not depend on how many vectors are wanted.
        let few = SOLVE && wanted <= 4 && p > LARGEST_GATHERED;
        if stack.is_constant() && !few {
            shared::<S, SOLVE>(simd, matrix(0)?, p, run);
            return Ok(());
        }
        let items: [usize; RUN] = cyclic(stack, first);
        let place = stack.start_of(items[0]);
        if !few && items.iter().all(|&item| stack.start_of(item) == place) {
            shared::<S, SOLVE>(simd, matrix(items[0])?, p, run);
        } else if let Some(gathered) = &mut self.gathered {
            for (group, vector) in run.chunks_exact_mut(p).take(wanted.div_ceil(LANES)).enumerate()
            {
                in_lanes::<S, SOLVE>(gathered.at(simd, first + group * LANES), vector);
            }
        } else {
            for (index, &item) in items.iter().enumerate().take(wanted) {
                let (group, lane) = (&mut run[index / LANES * p..][..p], index % LANES);
                self.vector.iter_mut().zip(&*group).for_each(|(entry, all)| *entry = all[lane]);
                alone::<S, SOLVE>(simd, matrix(item)?, &mut self.vector);
                group.iter_mut().zip(&self.vector).for_each(|(all, &entry)| all[lane] = entry);
            }
        }
        Ok(())
    }
}

/// A product in place goes up the rows, and a solve down them.
#[inline(always)]
fn top_row<const SOLVE: bool>(p: usize, done: usize, height: usize) -> usize {
    if SOLVE { done } else { p - done - height }
}

/// One matrix for the whole run.
#[simd]
fn shared<S: Simd, const SOLVE: bool>(simd: S, matrix: &[f64], p: usize, run: &mut [Lanes<S>]) {
    let mut done = 0;
    macro_rules! bands {
        ($($height:literal)*) => {$(
            while p - done >= $height {
                let top = top_row::<SOLVE>(p, done, $height);
                if is_wide::<S>() {
                    band::<S, SOLVE, $height, GROUPS>(simd, matrix, (p, top), run);
                } else {
                    for group in run.chunks_exact_mut(p) {
                        band::<S, SOLVE, $height, 1>(simd, matrix, (p, top), group);
                    }
                }
                done += $height;
            }
        )*};
    }
    bands!(6 2 1);
}

/// `R` rows from row `top` on, for `G` groups: as many sums as the registers hold.
#[inline(always)]
fn band<S: Simd, const SOLVE: bool, const R: usize, const G: usize>(
    simd: S,
    matrix: &[f64],
    (p, top): (usize, usize),
    run: &mut [Lanes<S>],
) {
    let depth = if SOLVE { top } else { top + R };
    let (mut rows, mut groups) = ([matrix; R], [&*run; G]);
    for r in 0..R {
        rows[r] = &matrix[(top + r) * p..][..depth];
    }
    for g in 0..G {
        groups[g] = &run[g * p..][..depth];
    }
    let mut sums = [[splat(simd, 0.0); G]; R];
    for k in 0..depth {
        for r in 0..R {
            let weight = splat(simd, rows[r][k]);
            for g in 0..G {
                sums[r][g] = groups[g][k].mul_add(weight, sums[r][g]);
            }
        }
    }
    macro_rules! finish {
        ($($row:literal)*) => {$(
            let r: usize = std::convert::identity($row);
            if r < R {
                if SOLVE {
                    let row = &matrix[(top + r) * p + top..][..=r];
                    let reciprocal = row[r].recip();
                    for g in 0..G {
                        let mut rest = run[g * p + top + r] - sums[r][g];
                        for k in 0..r {
                            rest = (-sums[k][g]).mul_add(row[k], rest);
                        }
                        sums[r][g] = rest * reciprocal;
                    }
                }
                for g in 0..G {
                    run[g * p + top + r] = sums[r][g];
                }
            }
        )*};
    }
    finish!(0 1 2 3 4 5);
}

/// A matrix in each lane.
#[inline(always)]
fn in_lanes<S: Simd, const SOLVE: bool>(matrix: &[Lanes<S>], vector: &mut [Lanes<S>]) {
    let p = vector.len();
    for done in 0..p {
        let i = top_row::<SOLVE>(p, done, 1);
        let (row, mut sum) = (&matrix[i * p..][..=i], splat(vector[0].simd, 0.0));
        for k in 0..i {
            sum = row[k].mul_add(vector[k], sum);
        }
        vector[i] = if SOLVE { (vector[i] - sum) / row[i] } else { row[i].mul_add(vector[i], sum) };
    }
}

/// One matrix and one vector.
#[inline(always)]
fn alone<S: Simd, const SOLVE: bool>(simd: S, matrix: &[f64], vector: &mut [f64]) {
    let p = vector.len();
    for done in 0..p {
        let i = top_row::<SOLVE>(p, done, 1);
        let row = &matrix[i * p..][..=i];
        let ((a, a_rest), (b, b_rest)) = (row[..i].as_chunks(), vector[..i].as_chunks());
        let mut sums = splat(simd, 0.0);
        for (&a, &b) in a.iter().zip(b) {
            sums = Lanes::load_array(simd, a).mul_add(Lanes::load_array(simd, b), sums);
        }
        let sum = a_rest.iter().zip(b_rest).fold(sums.reduce_sum(), |sum, (a, b)| sum + a * b);
        vector[i] = if SOLVE { (vector[i] - sum) / row[i] } else { row[i] * vector[i] + sum };
    }
}
