//! The cells that a run's first draws cut the line into.
//!
//! Numbers are handled as keys: integers in the same order, one for each float. Equal steps in the
//! key are equal steps within a binade and equal ratios across them, which suits any scale.

use super::cell::{Shape, low_bits, width};

/// The cells of about equal probability that the bulk is cut into.
const BULK_CELLS: usize = 64;
/// The first draws that lie beyond the outermost edge on each side.
const OUTER_DRAWS: usize = 4;
/// The directory of a [`Locator`] has at most about 2 to this power entries.
const DIRECTORY_BITS: u32 = 13;

/// The key of `value`. It tells -0 from 0.
#[inline(always)]
pub fn key(value: f64) -> u64 {
    let bits = value.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// The inverse of [`key`].
pub fn value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

/// Sorts by two leading digits, which leaves few ties among evenly spread keys, and then the ties.
pub fn sort(keys: &mut [u64]) {
    if keys.len() < 48 {
        return keys.sort_unstable();
    }
    let (least, most) = keys.iter().fold((u64::MAX, 0), |(a, b), &key| (a.min(key), b.max(key)));
    let bits = (width(keys.len() as u64) / 2 + 3).min(11);
    let shift = width(most - least).saturating_sub(2 * bits);
    let lead = |key: u64| (key - least) >> shift;
    let mut spare = vec![0; keys.len()];
    let (mut from, mut to) = (&mut *keys, &mut spare[..]);
    for skipped in [0, bits] {
        let digit = |key| (lead(key) >> skipped & low_bits(bits)) as usize;
        let (mut places, mut total) = (vec![0; 1 << bits], 0);
        from.iter().for_each(|&key| places[digit(key)] += 1);
        places.iter_mut().for_each(|place| total += std::mem::replace(place, total));
        for &key in &*from {
            to[places[digit(key)]] = key;
            places[digit(key)] += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    keys.chunk_by_mut(|&a, &b| lead(a) == lead(b)).for_each(<[u64]>::sort_unstable);
}

#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    /// Where each cell but the first begins. There is at least one.
    pub edges: Vec<u64>,
    /// A number near the median, to take squares about.
    pub center: f64,
    /// Whether the law is known to have a smooth density.
    pub smooth: bool,
}

impl Grid {
    /// Cuts at quantiles of `pilot`, and gives each value that repeats a cell of its own.
    pub fn new(pilot: &[f64], smooth: bool) -> Self {
        let finite = pilot.iter().filter(|value| value.is_finite());
        let mut keys = Vec::with_capacity(pilot.len());
        keys.extend(finite.map(|value| key(value + 0.0)));
        if keys.is_empty() {
            keys.push(key(0.0));
        }
        sort(&mut keys);
        let mut atoms: Vec<u64> =
            keys.chunk_by(u64::eq).filter(|run| run.len() > 1).map(|run| run[0]).collect();

        let (count, step) = (keys.len(), keys.len().div_ceil(BULK_CELLS));
        let mut knots = vec![keys[count / 2]];
        let mut rank = OUTER_DRAWS;
        while rank < count / 2 {
            knots.extend([keys[rank], keys[count - 1 - rank]]);
            rank += (rank / 2).min(step);
        }
        knots.sort_unstable();
        knots.dedup();

        // Rounded knots come out the same on processors whose draws differ in the last bits.
        let rounded = |knot: u64| {
            let place = knots.partition_point(|&other| other < knot);
            let around = &knots[place.saturating_sub(1)..knots.len().min(place + 2)];
            let gap = around.windows(2).map(|pair| pair[1] - pair[0]).min();
            match atoms.binary_search(&knot) {
                Ok(_) => knot,
                Err(_) => knot & !low_bits(width(gap.unwrap_or(0)).saturating_sub(3).min(48)),
            }
        };
        let center = value(rounded(keys[count / 2]));
        let mut edges: Vec<u64> = knots.iter().map(|&knot| rounded(knot)).collect();
        let inside = knots[0]..=knots[knots.len() - 1];
        if !smooth {
            keys.dedup();
            edges.extend(cliffs(&keys).into_iter().filter(|edge| inside.contains(edge)));
        }
        if inside.contains(&key(0.0)) {
            atoms.push(key(0.0));
        }
        edges.extend(atoms.iter().flat_map(|&atom| [atom, atom + 1]));
        edges.sort_unstable();
        edges.dedup();
        Self { edges, center, smooth }
    }

    /// The cells, in ascending order.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        let inner = self.edges.windows(2).map(|pair| Shape::Inner(pair[0], pair[1] - 1));
        std::iter::once(Shape::Lowest(self.edges[0] - 1))
            .chain(inner)
            .chain([Shape::Highest(self.edges[self.edges.len() - 1])])
    }
}

/// Edges that step away from each cluster of `keys` that ends at a far wider gap. A cell has one
/// resolution, so it must not hold both a narrow peak and what lies beside it.
fn cliffs(keys: &[u64]) -> Vec<u64> {
    let mut edges = Vec::new();
    for run in keys.windows(5) {
        let sides = [(run[3] - run[0], run[3], run[4]), (run[4] - run[1], run[1], run[0])];
        for (span, last, beyond) in sides {
            for level in (width(span)..width(last.abs_diff(beyond)).saturating_sub(4)).step_by(5) {
                let steps = last >> level;
                edges.push(if beyond > last { steps + 2 } else { steps - 1 } << level);
            }
        }
    }
    edges
}

/// Finds the cells of many keys: by a directory of their leading bits, then by bisection.
pub struct Locator {
    shift: u32,
    first: u64,
    /// The lowest cell that each entry's keys can be in.
    directory: Vec<u32>,
    /// The steps of bisection that the most crowded entry needs.
    depth: u32,
    /// The edges, padded so that bisection stays inside.
    edges: Vec<u64>,
    /// 0, 1, 2 and so on.
    cells: Vec<u32>,
}

impl Locator {
    pub fn new(grid: &Grid) -> Self {
        let mut edges = grid.edges.clone();
        let (lowest, highest) = (edges[0], edges[edges.len() - 1]);
        let aligned = edges.iter().fold(1 << 50, |all, edge| all | edge).trailing_zeros();
        let shift = aligned.max(width(highest - lowest).saturating_sub(DIRECTORY_BITS));
        let first = (lowest >> shift) - 1;
        let (mut directory, mut crowd) = (Vec::new(), 0);
        let mut cell = 0;
        for run in edges.chunk_by(|a, b| a >> shift == b >> shift) {
            // An edge at the very start of an entry is below all of its keys.
            let (entry, passed) = (run[0] >> shift, usize::from(run[0] & low_bits(shift) == 0));
            directory.resize((entry - first) as usize, cell as u32);
            directory.push((cell + passed) as u32);
            (crowd, cell) = (crowd.max(run.len() - passed), cell + run.len());
        }
        directory.push(cell as u32);
        let depth = width(crowd as u64);
        let cells = (0..=edges.len() as u32).collect();
        edges.resize(edges.len() + (1 << depth), u64::MAX);
        Self { shift, first, directory, depth, edges, cells }
    }

    /// Fills in the key of each of `values`, and a mark. Returns the cell of each mark.
    #[inline(always)]
    pub fn locate(&self, values: &[f64], keys: &mut [u64], marks: &mut [u32]) -> &[u32] {
        let last = self.directory.len() as u64 - 1;
        for ((value, own), mark) in values.iter().zip(&mut *keys).zip(&mut *marks) {
            *own = key(value + 0.0);
            *mark = (*own >> self.shift).saturating_sub(self.first).min(last) as u32;
        }
        if self.depth == 0 {
            return &self.directory;
        }
        for mark in marks.iter_mut() {
            *mark = self.directory[*mark as usize];
        }
        for step in (0..self.depth).rev() {
            for (own, cell) in keys.iter().zip(&mut *marks) {
                *cell += u32::from(self.edges[*cell as usize + (1 << step) - 1] <= *own) << step;
            }
        }
        &self.cells
    }
}
