//! The ways to build a graph.

use super::pattern::{Graph, MAX_ENTRIES, NONE, Rows, accumulate, check_every, copied};
use crate::error::require;
use crate::simd::{filled, reserve, set_bits, with_simd, zeros};
use crate::stack::Stack;
use crate::{Context, Error, Fault, Result};

fn require_entries(count: usize) -> Result<()> {
    require!(
        count <= MAX_ENTRIES,
        "a graph's nodes and twice its edges may number at most {MAX_ENTRIES}"
    );
    Ok(())
}

impl Graph {
    /// The graph with these edges, in either direction. Repeats and loops are dropped.
    pub fn from_edges(context: Context, nodes: usize, edges: &[[u32; 2]]) -> Result<Self> {
        require_entries(nodes.saturating_add(2 * edges.len()))?;
        let mut starts = filled(nodes + 1, 1)?;
        starts[nodes] = 0;
        for &node in edges.as_flattened() {
            require!((node as usize) < nodes, "an edge has node {node}, of only {nodes} nodes");
            starts[node as usize] += 1;
        }
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        let mut next = copied(&starts)?;
        for (step, edges) in edges.chunks(1024).enumerate() {
            check_every(context, step)?;
            for &[a, b] in edges {
                for (row, column) in [(a, b), (b, a)] {
                    columns[next[row as usize] as usize] = column;
                    next[row as usize] += 1;
                }
            }
        }
        let mut kept = 0;
        for node in 0..nodes {
            check_every(context, node)?;
            let row = starts[node] as usize..starts[node + 1] as usize;
            columns[row.end - 1] = node as u32;
            columns[row.clone()].sort_unstable();
            starts[node] = kept as u32;
            let mut previous = NONE;
            for at in row {
                columns[kept] = columns[at];
                kept += usize::from(columns[at] != previous);
                previous = columns[at];
            }
        }
        starts[nodes] = kept as u32;
        columns.truncate(kept);
        Ok(Self::new(starts, columns))
    }

    /// The graph in which the members of each clique are all joined. `cliques` has one in each row,
    /// in any order.
    pub fn from_cliques(context: Context, nodes: usize, cliques: Rows) -> Result<Self> {
        let mut firsts = filled(nodes + 1, 0)?;
        for &node in cliques.columns {
            require!((node as usize) < nodes, "a clique has node {node}, of only {nodes} nodes");
            firsts[node as usize] += 1;
        }
        let (mut holders, mut next) = (filled(accumulate(&mut firsts)?, 0)?, copied(&firsts)?);
        for clique in 0..cliques.count() {
            for &node in cliques.row(clique) {
                holders[next[node as usize] as usize] = clique as u32;
                next[node as usize] += 1;
            }
        }
        let holders = Rows { starts: &firsts, columns: &holders };
        let (mut starts, mut columns, mut seen) =
            (filled(nodes + 1, 0)?, Vec::new(), filled(nodes, NONE)?);
        let largest = (0..cliques.count()).map(|clique| cliques.row(clique).len()).max();
        require_entries(largest.unwrap_or(0).min(nodes).saturating_pow(2))?;
        for node in 0..nodes {
            check_every(context, node)?;
            let groups = holders.row(node).iter().map(|&clique| cliques.row(clique as usize));
            for members in groups.chain([&[node as u32][..]]) {
                reserve(&mut columns, members.len())?;
                let is_new = |&&other: &&u32| {
                    std::mem::replace(&mut seen[other as usize], node as u32) != node as u32
                };
                columns.extend(members.iter().filter(is_new));
            }
            require_entries(columns.len())?;
            columns[starts[node] as usize..].sort_unstable();
            starts[node + 1] = columns.len() as u32;
        }
        Ok(Self::new(starts, columns))
    }

    /// The graph of the entries that are not NaN, which must be the same in all the matrices.
    pub fn from_known(context: Context, partial: &Stack) -> Result<Self> {
        let p = partial.rows;
        if partial.is_empty() {
            return Self::banded(p, 0);
        }
        let (mut starts, mut columns, mut line) = (filled(p + 1, 0)?, Vec::new(), filled(p, 0.0)?);
        for row in 0..p {
            check_every(context, row)?;
            partial.read_row(0, row, 0, &mut line);
            reserve(&mut columns, p)?;
            for (start, run) in (0..).step_by(64).zip(line.chunks(64)) {
                let known =
                    run.iter().rev().fold(0, |mask, value| 2 * mask + u64::from(!value.is_nan()));
                columns.extend(set_bits(known).map(|bit| (start + bit) as u32));
            }
            require_entries(columns.len())?;
            starts[row + 1] = columns.len() as u32;
        }
        let rows = Rows { starts: &starts, columns: &columns };
        rows.require_shared(context, partial)?;
        if rows.is_closed(context)? {
            return Ok(Self::new(starts, columns));
        }
        match rows.one_sided() {
            Some((column, row)) => Err(partial.error(0, Fault::OneSided { row, column })),
            // A variance is unknown, which completing the matrix will report.
            None => Self::from_rows(context, partial.name(), rows),
        }
    }

    /// The graph of a matrix that stores every edge in both directions, or every edge in one.
    pub fn from_rows(context: Context, name: &str, rows: Rows) -> Result<Self> {
        rows.check(name)?;
        if rows.is_closed(context)? {
            return Ok(Self::new(copied(rows.starts)?, copied(rows.columns)?));
        }
        let (graph, stored) = Self::mirroring(context, rows)?;
        if stored != graph.edge_count()
            && stored != 2 * graph.edge_count()
            && let Some((row, column)) = rows.one_sided()
        {
            return Err(Error::Invalid(format!(
                "{name} has an asymmetric pattern: it holds entry ({row}, {column}) but not entry \
                 ({column}, {row}); give both triangles in full, or only one"
            )));
        }
        Ok(graph)
    }

    /// The union of `rows`, their transpose and the diagonal, and their count off the diagonal.
    fn mirroring(context: Context, rows: Rows) -> Result<(Self, usize)> {
        let nodes = rows.count();
        let mut starts = filled(nodes + 1, 0u32)?;
        for row in 0..nodes {
            starts[row] += rows.row(row).len() as u32 + 1;
            rows.row(row).iter().for_each(|&column| starts[column as usize] += 1);
        }
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        // Each row's share of the transpose goes to the end of its space, to be merged forwards.
        let mut next = copied(&starts)?;
        (0..nodes).for_each(|row| next[row] += rows.row(row).len() as u32 + 1);
        for row in 0..nodes {
            check_every(context, row)?;
            for &column in rows.row(row) {
                columns[next[column as usize] as usize] = row as u32;
                next[column as usize] += 1;
            }
        }
        let (mut kept, mut stored) = (0, 0);
        for row in 0..nodes {
            check_every(context, row)?;
            let (own, end) = (rows.row(row), starts[row + 1] as usize);
            let (mut at_own, mut at) = (0, starts[row] as usize + own.len() + 1);
            let mut diagonal = row as u32;
            starts[row] = kept as u32;
            loop {
                let a = own.get(at_own).copied().unwrap_or(NONE);
                let b = if at < end { columns[at] } else { NONE };
                let least = a.min(b).min(diagonal);
                if least == NONE {
                    break;
                }
                columns[kept] = least;
                kept += 1;
                stored += usize::from(a == least && a != row as u32);
                at_own += usize::from(a == least);
                at += usize::from(b == least);
                diagonal = if diagonal == least { NONE } else { diagonal };
            }
        }
        starts[nodes] = kept as u32;
        columns.truncate(kept);
        Ok((Self::new(starts, columns), stored))
    }

    /// The graph that joins each node to the `width` nodes on either side of it.
    pub fn banded(nodes: usize, width: usize) -> Result<Self> {
        let width = width.min(nodes.saturating_sub(1));
        require_entries(nodes)?;
        require_entries(nodes + width * (2 * nodes - width).saturating_sub(1))?;
        let span = |node: usize| node.saturating_sub(width)..nodes.min(node + width + 1);
        let mut starts = filled(nodes + 1, 0)?;
        (0..nodes).for_each(|node| starts[node] = span(node).len() as u32);
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        for node in 0..nodes {
            let row = columns[starts[node] as usize..].iter_mut();
            row.zip(span(node)).for_each(|(column, other)| *column = other as u32);
        }
        let mut graph = Self::new(starts, columns);
        graph.band = Some(width);
        Ok(graph)
    }
}

impl Rows<'_> {
    /// Whether this is a symmetric pattern that holds the whole diagonal.
    fn is_closed(self, context: Context) -> Result<bool> {
        let mut unmatched = copied(self.starts)?;
        for row in 0..self.count() {
            check_every(context, row)?;
            // The rows above have matched all that lies left of the diagonal.
            let rest = self.columns.get(unmatched[row] as usize..self.range(row).end);
            let Some((&first, later)) = rest.and_then(<[u32]>::split_first) else {
                return Ok(false);
            };
            let mut matched = first == row as u32;
            for &column in later {
                let next = &mut unmatched[column as usize];
                matched &= self.columns.get(*next as usize) == Some(&(row as u32));
                *next += 1;
            }
            if !matched {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The first entry whose mirror image is not stored.
    fn one_sided(self) -> Option<(usize, usize)> {
        (0..self.count())
            .flat_map(|row| self.row(row).iter().map(move |&column| (row, column as usize)))
            .find(|&(row, column)| self.find(column, row as u32).is_none())
    }

    /// Fails unless these are the entries that are not NaN in every matrix after the first.
    fn require_shared(self, context: Context, partial: &Stack) -> Result<()> {
        let p = self.count();
        if partial.len() < 2 {
            return Ok(());
        }
        let mut unknown = filled(p * p, true)?;
        (0..p).for_each(|row| {
            self.row(row).iter().for_each(|&column| unknown[row * p + column as usize] = false)
        });
        let step = (1 << 14) / (p * p + 1) + 1;
        let check = |staging: &mut Vec<f64>, first: usize| {
            let items = first..partial.len().min(first + step);
            for (item, matrix) in (first..).zip(partial.packed(items, staging).chunks_exact(p * p))
            {
                let mut differs =
                    matrix.iter().zip(&unknown).map(|(value, &nan)| value.is_nan() != nan);
                if with_simd!(_ => differs.clone().fold(false, |any, one| any | one)) {
                    let at = differs.position(|one| one).unwrap_or(0);
                    return Err(
                        partial.error(item, Fault::OtherPattern { row: at / p, column: at % p })
                    );
                }
            }
            Ok(())
        };
        context.fold((1..partial.len()).step_by(step), || zeros(step * p * p), check).map(drop)
    }
}
