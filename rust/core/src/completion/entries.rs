//! From the entries that a user gives to a matrix stored by slots, with every check on the way.

use crate::graph::{Elimination, Graph, Rows, cached, check_every};
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Fault, Result};

/// Copies the entries of matrix number `item` that lie on `rows`, times `weight`.
pub(super) fn pick(stack: &Stack, item: usize, rows: Rows, weight: f64) -> Result<Vec<f64>> {
    let (mut picked, mut line) = (zeros(rows.columns.len())?, filled(stack.columns, 0.0)?);
    for row in 0..rows.count() {
        let (columns, out) = (rows.row(row), &mut picked[rows.range(row)]);
        let (first, last) = (columns[0] as usize, columns[columns.len() - 1] as usize);
        if last - first + 1 == columns.len() {
            stack.read_row(item, row, first, out);
        } else if last - first > 32 * columns.len() {
            out.iter_mut()
                .zip(columns)
                .for_each(|(entry, &column)| *entry = stack.entry(item, row, column as usize));
        } else {
            stack.read_row(item, row, first, &mut line[first..=last]);
            out.iter_mut().zip(columns).for_each(|(entry, &column)| *entry = line[column as usize]);
        }
        out.iter_mut().for_each(|entry| *entry *= weight);
    }
    Ok(picked)
}

/// Places the known entries of matrices on one graph.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    pub graph: &'a Graph,
    pub layout: &'a Elimination,
    /// How far an entry may be from its mirror image, on the correlation scale.
    pub asymmetry: f64,
}

impl<'a> Placement<'a> {
    /// For each slot, its two entries of the graph. A slot that is not on the graph has entry 0.
    fn sources(self, context: Context) -> Result<&'a [[u32; 2]]> {
        let (rows, layout) = (self.graph.rows(), self.layout);
        let build = || {
            let mut sources = filled(layout.slot_count(), [0; 2])?;
            for (position, &node) in layout.order.iter().enumerate() {
                check_every(context, position)?;
                rows.upcoming(&layout.order, position, |entry| prefetch(&layout.slots, entry));
                let diagonal = layout.diagonal(position);
                for entry in rows.range(node as usize) {
                    let slot = layout.slots[entry] as usize;
                    sources[slot][usize::from(slot > diagonal)] = entry as u32;
                }
                sources[diagonal][1] = sources[diagonal][0];
            }
            Ok(sources)
        };
        cached(&layout.sources, build).map(Vec::as_slice)
    }

    /// Sets the graph's slots of `known` from a matrix with its own pattern, of which one triangle
    /// will do. Tells whether every entry of the graph was stored, finite and symmetric.
    pub fn place(
        self,
        context: Context,
        stored: Rows,
        values: &[f64],
        known: &mut [f64],
    ) -> Result<bool> {
        let (rows, layout) = (self.graph.rows(), self.layout);
        if !stored.is(rows) {
            stored.check("partial")?;
        } else if self.place_exactly(context, values, known)? {
            return Ok(true);
        }
        known.fill(f64::NAN);
        let needed = self.graph.nodes() + self.graph.edge_count();
        // With no entry to spare, one that is stored twice shows as another that is missing.
        let (once, mut sound) = (values.len() == needed, true);
        let scale = |node: usize| {
            stored.find(node, node as u32).map_or(f64::NAN, |entry| values[entry].abs().sqrt())
        };
        let scales = collected((0..if once { 0 } else { rows.count() }).map(scale))?;
        for (position, node) in layout.order.iter().map(|&node| node as usize).enumerate() {
            check_every(context, position)?;
            rows.upcoming(&layout.order, position, |entry| {
                prefetch(rows.columns, entry);
                prefetch(&layout.slots, entry);
            });
            stored.upcoming(&layout.order, position, |entry| {
                prefetch(stored.columns, entry);
                prefetch(values, entry);
            });
            let (wanted, given) = (rows.row(node), stored.row(node));
            let (slots, values) = (&layout.slots[rows.range(node)], &values[stored.range(node)]);
            let mut put = |slot: u32, value: f64, column: u32| {
                let entry = &mut known[slot as usize];
                if once {
                    *entry = value;
                } else if entry.is_nan() {
                    (*entry, sound) = (value, sound & value.is_finite());
                } else if *entry != value {
                    let allowed = self.asymmetry * scales[node] * scales[column as usize];
                    sound &= (value - *entry).abs() <= allowed;
                    *entry += (value - *entry) * 0.5;
                }
            };
            let offset = if wanted.first() == given.first() {
                0
            } else {
                wanted.len().saturating_sub(given.len())
            };
            if wanted[offset..].starts_with(given) {
                for ((&slot, &value), &column) in slots[offset..].iter().zip(values).zip(given) {
                    put(slot, value, column);
                }
            } else {
                let (mut at_wanted, mut at_given) = (0, 0);
                while let (Some(&a), Some(&b)) = (wanted.get(at_wanted), given.get(at_given)) {
                    if a == b {
                        put(slots[at_wanted], values[at_given], a);
                    }
                    at_wanted += usize::from(a <= b);
                    at_given += usize::from(b <= a);
                }
            }
        }
        Ok(sound && known.iter().filter(|entry| entry.is_finite()).count() == needed)
    }

    /// [`Placement::place`] for `values` by entry of the graph, if they are exactly symmetric.
    fn place_exactly(self, context: Context, values: &[f64], known: &mut [f64]) -> Result<bool> {
        let (layout, sources, mut differences) = (self.layout, self.sources(context)?, 0);
        // Within the cache, one run over all the slots is quicker than one for each row.
        let runs = if values.len() > 1 << 17 { layout.order.len() } else { values.len().min(1) };
        for position in 0..runs {
            check_every(context, position)?;
            self.graph
                .rows()
                .upcoming(&layout.order[..runs], position, |entry| prefetch(values, entry));
            let slots = if runs == 1 { 0..known.len() } else { layout.lower().range(position) };
            for (entry, &[below, above]) in known[slots.clone()].iter_mut().zip(&sources[slots]) {
                *entry = values[below as usize];
                differences |= (*entry - values[above as usize]).to_bits();
            }
        }
        Ok(differences << 1 == 0)
    }

    /// What is wrong with a matrix that could not be placed.
    pub fn diagnose(self, stored: Rows, values: &[f64]) -> Fault {
        let entry = |row: usize, column: usize| Some(values[stored.find(row, column as u32)?]);
        let diagonal = (0..self.graph.nodes()).map(|node| (node, node));
        let edges = self.graph.edges().map(|[row, column]| (row as usize, column as usize));
        for (row, column) in diagonal.chain(edges) {
            let (upper, lower) = match (entry(row, column), entry(column, row)) {
                (Some(upper), Some(lower)) => (upper, lower),
                (Some(only), None) | (None, Some(only)) => (only, only),
                (None, None) => (f64::NAN, f64::NAN),
            };
            for (value, row, column) in [(upper, row, column), (lower, column, row)] {
                if value.is_nan() {
                    return Fault::Unknown { row, column };
                } else if value.is_infinite() {
                    return Fault::NotFinite { row, column, value };
                }
            }
            let scale = |node| entry(node, node).map_or(0.0, |variance| variance.abs().sqrt());
            if upper != lower
                && (upper - lower).abs() >= self.asymmetry * scale(row) * scale(column)
            {
                return Fault::Asymmetric { row, column, upper, lower };
            }
        }
        Fault::Overflow
    }
}

/// Reads the known entries of eight dense matrices, one in each lane.
pub(super) struct Reader<S: Simd> {
    /// Where each run of eight numbers that is read starts in a matrix. Empty if all are read.
    runs: Vec<u32>,
    values: Buffer<S>,
    /// For each slot, its two entries among `values`.
    sources: Vec<[u32; 2]>,
    scales: Buffer<S>,
    staging: Vec<f64>,
}

impl<S: Simd> Reader<S> {
    pub fn new(simd: S, context: Context, placement: Placement, stack: &Stack) -> Result<Self> {
        let (p, rows) = (placement.graph.nodes(), placement.graph.rows());
        let offsets = (0..p)
            .flat_map(|row| rows.row(row).iter().map(move |&column| row * p + column as usize));
        let (mut runs, mut places) = (Vec::<u32>::new(), Vec::with_capacity(rows.columns.len()));
        for offset in offsets.clone() {
            if runs.last().is_none_or(|&start| offset >= start as usize + LANES) {
                runs.push(offset.min((p * p).saturating_sub(LANES)) as u32);
            }
            places.push((runs.len() - 1) * LANES + offset - runs[runs.len() - 1] as usize);
        }
        if stack.is_column_major() || 5 * LANES * runs.len() > 4 * p * p {
            (runs, places) = (Vec::new(), offsets.collect());
        }
        let place = |entry: u32| places[entry as usize] as u32;
        let sources = placement.sources(context)?.iter().map(|pair| pair.map(place)).collect();
        let values = Buffer::zeros(simd, if runs.is_empty() { p * p } else { LANES * runs.len() })?;
        Ok(Self { runs, values, sources, scales: Buffer::zeros(simd, p)?, staging: Vec::new() })
    }

    /// Sets each slot to the mean of its two entries, times `weight`, for the matrices from number
    /// `first` on. Flags those that are not finite or not symmetric.
    #[simd]
    pub fn read(
        &mut self,
        simd: S,
        Placement { layout, asymmetry, .. }: Placement,
        (stack, first): (&Stack, usize),
        weight: f64,
        known: &mut [Lanes<S>],
    ) -> Flags {
        let Self { runs, values, sources, scales, staging } = self;
        let (values, size) = (&mut **values, stack.rows * stack.columns);
        if runs.is_empty() {
            stack.read_lanes(simd, first, values, staging);
        } else {
            let count = LANES.min(stack.len() - first);
            let group = stack.packed(first..first + count, staging);
            let items: [&[f64]; LANES] =
                std::array::from_fn(|lane| &group[lane.min(count - 1) * size..][..size]);
            for (&start, block) in runs.iter().zip(values.as_chunks_mut::<LANES>().0) {
                let (start, mut rows) = (start as usize, [splat(simd, 0.0); LANES]);
                for lane in 0..LANES {
                    rows[lane] = Lanes::from_slice(simd, &items[lane][start..start + LANES]);
                    prefetch(items[lane], start + LANES * size + LANES / 2);
                }
                *block = transpose(rows);
            }
        }
        let (mut differences, mut others) = (splat(simd, 0.0), splat(simd, 0.0));
        for (entry, &[below, above]) in known.iter_mut().zip(sources.iter()) {
            let value = values[below as usize];
            *entry = value * weight;
            (differences, others) = (others, differences + (value - values[above as usize]).abs());
        }
        if splat(simd, f64::from_bits(1)).not_above(differences + others) == 0 {
            return 0;
        }
        let (lower, mut flags) = (layout.lower(), 0);
        for position in 0..lower.count() {
            scales[position] = known[layout.diagonal(position)].abs().sqrt();
            let scale = scales[position] * asymmetry;
            for (slot, &column) in lower.range(position).zip(lower.row(position)) {
                let difference = values[sources[slot][1] as usize] * weight - known[slot];
                flags |= (scale * scales[column as usize] + f64::MIN_POSITIVE)
                    .not_above(difference.abs());
                known[slot] += difference * 0.5;
            }
        }
        flags
    }
}
