//! One large matrix to tridiagonal form by Householder reflections, and its eigenvectors back.

use super::decomposition::{Solver, leading_entry, orient, reflection};
use crate::blas::few_vectors::{add_combinations, inner_products};
use crate::blas::inner_products::Entry;
use crate::simd::*;
use crate::{Context, Result};

/// The columns that the reduction updates together.
const PANEL: usize = 4;
/// The vectors of lanes that are reflected back together.
const STRIP: usize = 3;

/// Reduces `entries` over `unit` from the first column on, and leaves reflection `k` in row `k` of `entries`.
///
/// Memory traffic bounds this, so one pass over the triangle both applies the last reflection
/// and multiplies by the next.
#[simd]
pub(super) fn tridiagonalize<S: Simd>(
    simd: S,
    context: Context,
    (entries, unit): (&mut [f64], f64),
    diagonal: &mut [f64],
    off: &mut [f64],
) -> Result<()> {
    let (p, zero) = (diagonal.len(), splat(simd, 0.0));
    let blocks = p.div_ceil(LANES);
    // Each panel holds its columns from the top of their diagonal block down.
    let mut buffer = Buffer::zeros(simd, blocks * (blocks + 1) * PANEL + 4 * blocks)?;
    let (panels, rest) = buffer.split_at_mut(blocks * (blocks + 1) * PANEL);
    let (panels, mut rest) = (panels.as_chunks_mut::<PANEL>().0, rest.chunks_exact_mut(blocks));
    let [column, normal, change, image] = [(); 4].map(|()| rest.next().unwrap_or_default());
    let mut starts = vec![0; 2 * blocks + 1];
    for panel in 0..2 * blocks {
        starts[panel + 1] = starts[panel] + blocks - panel / 2;
    }
    let reciprocal = unit.recip();
    for (j, row) in entries.chunks_exact(p).enumerate() {
        if j % 256 == 255 {
            context.check()?;
        }
        let top = j / LANES;
        flatten_mut(column)[top * LANES..p].copy_from_slice(&row[top * LANES..]);
        for (tile, &part) in panels[starts[j / PANEL]..].iter_mut().zip(&column[top..]) {
            tile[j % PANEL] = part * reciprocal;
        }
    }

    // The matrix still lacks the term normal · changeᵀ and its transpose.
    for (k, row) in entries.chunks_exact_mut(p).enumerate() {
        let top = k / LANES;
        let (a, b) = (flatten(normal)[k], flatten(change)[k]);
        for (tile, block) in panels[starts[k / PANEL]..].iter().zip(top..blocks) {
            column[block] = normal[block].mul_add(b, change[block].mul_add(a, tile[k % PANEL]));
        }
        diagonal[k] = flatten(column)[k];
        if k + 1 == p {
            row.fill(0.0);
            break;
        }
        let head = flatten(column)[k + 1];
        flatten_mut(column)[..k + 2].fill(0.0);
        let (length, head, factor) =
            reflection(head, Lanes::dot(&column[top..], &column[top..]).reduce_sum());
        for part in &mut column[top..] {
            *part *= factor;
        }
        (off[k], flatten_mut(column)[k + 1]) = (length, head);
        row.copy_from_slice(&flatten(column)[..p]);

        image[top..].fill(zero);
        // Alternate directions, so that each pass starts with what is still in the cache.
        let remaining = (k + 1) / PANEL..p.div_ceil(PANEL);
        for step in remaining.clone() {
            let panel = if k % 2 == 0 { step } else { remaining.start + remaining.end - 1 - step };
            let tiles = &mut panels[starts[panel]..starts[panel + 1]];
            sweep(tiles, panel * PANEL, [normal, change, column], image);
        }
        flatten_mut(image)[top * LANES..=k].fill(0.0);
        let excess = Lanes::dot(&image[top..], &column[top..]).reduce_sum() * 0.5;
        for block in top..blocks {
            (normal[block], change[block]) =
                (column[block], column[block].mul_sub(excess, image[block]));
        }
        if k % 8 == 7 && p > 100 {
            context.check()?;
        }
    }
    Ok(())
}

/// Updates the panel whose first column is `first`, and adds its share of the product with `next`.
#[inline(always)]
fn sweep<S: Simd>(
    tiles: &mut [[Lanes<S>; PANEL]],
    first: usize,
    vectors: [&[Lanes<S>]; 3],
    image: &mut [Lanes<S>],
) {
    // One register at a time, since sums in whole vectors of lanes would not fit AVX2's.
    let (top, simd, width) = (first / LANES, image[0].simd, S::f64s::LEN);
    let zero = S::f64s::splat(simd, 0.0);
    let (mut across, mut dots) = ([[zero; PANEL]; 3], [zero; PANEL]);
    for which in 0..3 {
        for c in 0..PANEL {
            across[which][c] = S::f64s::splat(simd, flatten(vectors[which])[first + c]);
        }
    }
    let count = tiles.len();
    let (normal, change) = (&vectors[0][top..][..count], &vectors[1][top..][..count]);
    let (next, below) = (&vectors[2][top..][..count], &mut image[top..][..count]);
    for block in 0..count {
        for at in (0..LANES).step_by(width) {
            // The diagonal block is stored whole, so it has no mirror image to account for.
            let mirrored = if block == 0 { zero } else { next[block].part(simd, at) };
            let (normal, change) = (normal[block].part(simd, at), change[block].part(simd, at));
            let mut sum = below[block].part(simd, at);
            for (c, tile) in tiles[block].iter_mut().enumerate() {
                let entry = change.mul_add(across[0][c], tile.part(simd, at));
                let entry = normal.mul_add(across[1][c], entry);
                sum = entry.mul_add(across[2][c], sum);
                dots[c] = entry.mul_add(mirrored, dots[c]);
                entry.store_slice(&mut tile.as_mut_slice()[at..at + width]);
            }
            sum.store_slice(&mut below[block].as_mut_slice()[at..at + width]);
        }
    }
    for (total, dot) in below[0].as_mut_slice()[first % LANES..].iter_mut().zip(dots) {
        *total += dot.reduce_sum();
    }
}

/// Fills the rows of `vectors` with the `columns` of the tridiagonal form's eigenvectors, reflected
/// back by the rows of `normals` and given their signs.
pub(super) fn reflect_back(
    context: Context,
    normals: &[f64],
    columns: &[&[f64]],
    vectors: &mut [f64],
) -> Result<()> {
    let p = columns[0].len();
    let mut overlaps = filled(p.next_multiple_of(LANES), [0.0; LANES])?;
    for (k, normal) in normals.chunks_exact(p).enumerate() {
        for j in k - k % LANES..k {
            overlaps[j][k % LANES] = f64::dot(&normals[j * p..][k..p], &normal[k..]);
        }
    }
    let context = if p < 150 { context.serial() } else { context };
    let strips = columns.chunks(STRIP * LANES).zip(vectors.chunks_mut(STRIP * LANES * p));
    let reflections = (normals, &overlaps[..]);
    with_simd!(simd => {
        let init = || Buffer::zeros(simd, STRIP * p);
        context.fold(strips, init, |strip, (columns, rows)| {
            if holds_strip(simd) && columns.len() > LANES {
                reflect::<_, LANES, STRIP>(simd, reflections, columns, strip, rows);
                return Ok(());
            }
            for (columns, rows) in columns.chunks(LANES).zip(rows.chunks_mut(LANES * p)) {
                reflect::<_, 4, 1>(simd, reflections, columns, strip, rows);
            }
            Ok(())
        })
        .map(drop)
    })
}

fn holds_strip<S: Simd>(_: S) -> bool {
    shapes::STRIP_VECTORS.of::<S>() == STRIP
}

/// One eigenvector in each lane of `G` vectors, and `R` reflections at a time.
///
/// `overlaps[j]` has the inner products of normal `j` with the later ones in its run of eight.
#[simd]
fn reflect<S: Simd, const R: usize, const G: usize>(
    simd: S,
    (normals, overlaps): (&[f64], &[[f64; LANES]]),
    columns: &[&[f64]],
    strip: &mut [Lanes<S>],
    rows: &mut [f64],
) {
    let p = columns[0].len();
    let strip = &mut strip[..G * p];
    for (g, group) in columns.chunks(LANES).enumerate() {
        let sources = std::array::from_fn(|lane| bytemuck::cast_slice(group[lane % group.len()]));
        gather_with(
            simd,
            &sources,
            p,
            #[inline(always)]
            |i, vectors| {
                for (offset, &vector) in vectors.iter().enumerate() {
                    strip[(i + offset) * G + g] = vector;
                }
            },
        );
    }
    let entries = flatten_mut(strip).as_chunks_mut().0.as_chunks_mut::<G>().0;
    for first in (0..p - 1).step_by(R).rev() {
        // The last normal is zero, so it can stand for those past the end.
        let mut run = [normals; R];
        for r in 0..R {
            run[r] = &normals[(first + r).min(p - 1) * p..][first + 1..p];
        }
        let mut weights = inner_products(simd, run, &entries[first + 1..], |_| ());
        unrolled!(r in 7 6 5 4 3 2 1 0 => if r < R {
            for g in 0..G {
                unrolled!(later => if r < later && later < R {
                    let overlap = overlaps[first + r][(first + later) % LANES];
                    weights[r][g] = weights[later][g].mul_add(overlap, weights[r][g]);
                });
                weights[r][g] = -weights[r][g];
            }
        });
        add_combinations(simd, run, weights, &mut entries[first + 1..], |_| ());
    }
    for (g, rows) in rows.chunks_mut(LANES * p).enumerate() {
        let vectors = &mut strip[g..];
        let direction = leading_entry(vectors, G);
        orient(vectors, G, direction);
        scatter_every::<S, G>(simd, vectors, rows);
    }
}
