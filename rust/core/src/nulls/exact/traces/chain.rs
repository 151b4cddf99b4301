//! The panel solver: a chain of states, each tied to its neighbors, with a value at every node.

use std::array::from_fn;
use std::ops::{Deref, DerefMut};

use crate::simd::*;

/// The most vectors that a panel's nodes fill.
const VECTORS: usize = 3;

/// One number for each node of a panel.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Nodes<const N: usize>([f64; N]);

/// A matrix on the nodes, by columns.
pub type Block<const N: usize> = [Nodes<N>; N];

impl<const N: usize> Deref for Nodes<N> {
    type Target = [f64; N];

    #[inline(always)]
    fn deref(&self) -> &[f64; N] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Nodes<N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; N] {
        &mut self.0
    }
}

impl<const N: usize> Nodes<N> {
    pub const ZERO: Self = Self([0.0; N]);

    #[inline(always)]
    pub fn new(value: impl Fn(usize) -> f64) -> Self {
        let mut nodes = Self::ZERO;
        for i in 0..N {
            nodes[i] = value(i);
        }
        nodes
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f64 {
        let mut sums = [0.0; LANES];
        for i in 0..N {
            sums[i % LANES] += self[i] * other[i];
        }
        sums.iter().sum()
    }

    /// As seen from the panel's other end.
    pub fn reversed(&self) -> Self {
        Self::new(|i| self[N - 1 - i])
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize) -> Lanes<S> {
        Lanes::load_array(simd, self.as_chunks().0[vector])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: usize, lanes: Lanes<S>) {
        self.as_chunks_mut().0[vector] = lanes.to_array();
    }
}

/// The equations of one state: `below` times the previous state, node by node, plus `own` times
/// this one, plus `above` times the chain's coupling times the next.
pub struct Link<const N: usize> {
    pub below: Nodes<N>,
    pub own: Block<N>,
    pub above: f64,
}

/// A block tridiagonal system, eliminated from the last state down. Each `own` has become the
/// inverse of its Schur complement.
pub struct Chain<const N: usize> {
    links: Vec<Link<N>>,
    /// The identity, if there is none.
    coupling: Option<Block<N>>,
}

impl<const N: usize> Chain<N> {
    pub fn new(links: Vec<Link<N>>, coupling: Option<Block<N>>) -> Self {
        let mut chain = Self { links, coupling };
        with_simd!(simd => chain.eliminate(simd));
        chain
    }

    /// Replaces right-hand sides by solutions. Each state has its part of all of them in a run.
    pub fn solve(&self, sides: &mut [Nodes<N>]) {
        with_simd!(simd => self.substitute(simd, sides));
    }

    #[simd]
    fn eliminate<S: Simd>(&mut self, simd: S) {
        for state in (0..self.links.len()).rev() {
            let (link, later) = self.links[state..].split_at_mut(1);
            let link = &mut link[0];
            if let Some(next) = later.first() {
                for j in 0..N {
                    let column = coupled(simd, &self.coupling, &next.own[j]);
                    subtract(simd, &mut link.own[j], link.above * next.below[j], &column);
                }
            }
            invert(simd, &mut link.own);
        }
    }

    #[simd]
    fn substitute<S: Simd>(&self, simd: S, sides: &mut [Nodes<N>]) {
        let count = sides.len() / self.links.len();
        for (state, link) in self.links.iter().enumerate().rev() {
            for place in state * count..(state + 1) * count {
                if let Some(next) = sides.get(place + count) {
                    let next = coupled(simd, &self.coupling, next);
                    subtract(simd, &mut sides[place], link.above, &next);
                }
                sides[place] = product(simd, &link.own, &sides[place]);
            }
        }
        for (state, link) in self.links.iter().enumerate().skip(1) {
            for place in state * count..(state + 1) * count {
                let mut source = sides[place - count];
                for vector in 0..N / LANES {
                    source.store(vector, source.load(simd, vector) * link.below.load(simd, vector));
                }
                subtract(simd, &mut sides[place], 1.0, &product(simd, &link.own, &source));
            }
        }
    }
}

#[inline(always)]
fn subtract<S: Simd, const N: usize>(simd: S, from: &mut Nodes<N>, factor: f64, x: &Nodes<N>) {
    for vector in 0..N / LANES {
        from.store(vector, x.load(simd, vector).mul_add(-factor, from.load(simd, vector)));
    }
}

#[inline(always)]
fn coupled<S: Simd, const N: usize>(simd: S, by: &Option<Block<N>>, x: &Nodes<N>) -> Nodes<N> {
    match by {
        Some(block) => product(simd, block, x),
        None => *x,
    }
}

#[inline(always)]
fn product<S: Simd, const N: usize>(simd: S, block: &Block<N>, x: &Nodes<N>) -> Nodes<N> {
    let mut sums = [splat(simd, 0.0); VECTORS];
    for j in 0..N {
        for vector in 0..N / LANES {
            sums[vector] = block[j].load(simd, vector).mul_add(x[j], sums[vector]);
        }
    }
    let mut result = Nodes::ZERO;
    for vector in 0..N / LANES {
        result.store(vector, sums[vector]);
    }
    result
}

/// Gauss-Jordan elimination by columns, with partial pivoting.
#[inline(always)]
fn invert<S: Simd, const N: usize>(simd: S, block: &mut Block<N>) {
    let mut origins: [usize; N] = from_fn(|j| j);
    for row in 0..N {
        // A number's bits sort as its size does, and the last few make room for its column.
        let mut best = 0;
        for j in row..N {
            best = best.max(block[j][row].abs().to_bits() & !31 | j as u64);
        }
        let chosen = (best & 31) as usize;
        if chosen != row {
            block.swap(row, chosen);
            origins.swap(row, chosen);
        }
        let inverse = block[row][row].recip();
        let (mut pivot, mut kept) = ([splat(simd, 0.0); VECTORS], [splat(simd, 0.0); VECTORS]);
        for vector in 0..N / LANES {
            let rows = Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            let here = (rows + (vector * LANES) as f64).simd_eq(row as f64);
            pivot[vector] = here.select(splat(simd, 1.0), block[row].load(simd, vector)) * inverse;
            kept[vector] = here.select(splat(simd, 0.0), splat(simd, 1.0));
        }
        for column in block.iter_mut() {
            let factor = -column[row];
            for vector in 0..N / LANES {
                let rest = column.load(simd, vector) * kept[vector];
                column.store(vector, pivot[vector].mul_add(factor, rest));
            }
        }
        for vector in 0..N / LANES {
            block[row].store(vector, pivot[vector]);
        }
    }
    for column in block.iter_mut() {
        let permuted = *column;
        for i in 0..N {
            column[origins[i]] = permuted[i];
        }
    }
}
