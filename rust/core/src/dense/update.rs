//! The factor and the inverse of Σ + w v vᵀ from those of Σ, in O(p²).

use super::solve::require_rows;
use super::symmetry::{require_finite, require_symmetric, symmetrize};
use super::*;
use crate::array::Stack;
use crate::simd::*;
use crate::{Context, Fault, Result};

/// Updates lower Cholesky factors. The stacks of matrices, vectors and weights must have been broadcast together.
pub fn cholesky_update(
    context: Context,
    stacks: [&Stack; 3],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    Update::new(stacks, options, true)?.run(context, options, out)
}

/// Updates inverses. The stacks of matrices, vectors and weights must have been broadcast together.
pub fn precision_update(
    context: Context,
    stacks: [&Stack; 3],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    Update::new(stacks, options, false)?.run(context, options, out)
}

struct Update<'a> {
    matrix: &'a Stack<'a>,
    vector: &'a Stack<'a>,
    weight: &'a Stack<'a>,
    /// The weight, if it is the same for every matrix.
    common_weight: Option<f64>,
    tolerance: Tolerance,
    is_factor: bool,
}

struct Work<N> {
    entries: Vec<N>,
    vector: Vec<N>,
    /// Three numbers for each variable.
    scratch: Vec<N>,
    staging: Vec<f64>,
    /// 1 + w vᵀ Σ⁻¹ v, by which the determinant grows.
    growth: N,
}

impl<'a> Update<'a> {
    fn new(
        [matrix, vector, weight]: [&'a Stack; 3],
        options: Options,
        is_factor: bool,
    ) -> Result<Self> {
        let common_weight =
            (weight.is_constant() && !weight.is_empty()).then(|| weight.entry(0, 0, 0));
        Ok(Self {
            matrix,
            vector,
            weight,
            common_weight,
            tolerance: Tolerance::new(matrix, options.rtol)?,
            is_factor,
        })
    }

    fn run(&self, context: Context, options: Options, out: &mut [f64]) -> Result<()> {
        require_rows(self.matrix, self.vector)?;
        if self.matrix.rows <= 4 && self.matrix.len() > LANES {
            with_simd!(simd => self.run_on(Twin([splat(simd, 0.0); 2]), context, options, out))
        } else if self.matrix.rows <= 64 && self.matrix.len() >= LANES / 2 {
            with_simd!(simd => self.run_on(splat(simd, 0.0), context, options, out))
        } else {
            self.run_on(0.0, context, options, out)
        }
    }

    fn run_on<N: Number>(
        &self,
        zero: N,
        context: Context,
        options: Options,
        out: &mut [f64],
    ) -> Result<()> {
        let (p, count) = (self.matrix.rows, self.matrix.len());
        let init = || {
            let (entries, vector, scratch) =
                (filled(p * p, zero)?, filled(p, zero)?, filled(3 * p, zero)?);
            Ok(Work { entries, vector, scratch, staging: Vec::new(), growth: zero })
        };
        Groups { count, width: N::WIDTH, cost: p * p + 2, on_error: options.on_error }.run(
            context,
            Outputs { arrays: [out], sizes: [p * p] },
            init,
            |work, _, first, [out]| {
                Ok(zero.compiled(
                    #[inline(always)]
                    || self.group(zero, work, first, out),
                ))
            },
            |work, _, item, _| self.diagnose(item, work.growth.values()[item % N::WIDTH]),
        )
    }

    #[inline(always)]
    fn group<N: Number>(
        &self,
        zero: N,
        work: &mut Work<N>,
        first: usize,
        out: &mut [f64],
    ) -> Flags {
        let mut weight = [zero + self.common_weight.unwrap_or_default()];
        zero.read(self.matrix, first, &mut work.entries, &mut work.staging);
        zero.read(self.vector, first, &mut work.vector, &mut work.staging);
        if self.common_weight.is_none() {
            zero.read(self.weight, first, &mut weight, &mut work.staging);
        }
        let flags = match self.is_factor {
            true => update_factor(work, weight[0]),
            false => update_inverse(work, weight[0], self.tolerance),
        };
        N::write(&work.entries, out);
        flags | work.growth.not_above(zero + self.tolerance.rtol) | work.growth.not_finite()
    }

    fn diagnose(&self, item: usize, growth: f64) -> Result<()> {
        let (matrix, p) = (self.matrix, self.matrix.rows);
        let fail = |fault| Err(matrix.error(item, fault));
        if self.is_factor {
            require_finite(matrix, item)?;
            let mut above = (0..p).flat_map(|row| (row + 1..p).map(move |column| (row, column)));
            if let Some((row, column)) = above.find(|&(i, j)| matrix.entry(item, i, j) != 0.0) {
                return fail(Fault::NotLowerTriangular { row, column });
            }
        } else {
            require_symmetric(matrix, item, self.tolerance, 0.0)?;
        }
        require_finite(self.vector, item)?;
        require_finite(self.weight, item)?;
        for variable in 0..p {
            match matrix.entry(item, variable, variable) {
                0.0 => return fail(Fault::Singular { variable }),
                ..0.0 if !self.is_factor => return fail(Fault::Indefinite { variable }),
                _ => {}
            }
        }
        fail(if growth.is_finite() { Fault::LosesDefiniteness { growth } } else { Fault::Overflow })
    }
}

/// With q = L⁻¹ v, the new factor is L times the factor of I + w q qᵀ, which has a closed form
/// (Gill, Golub, Murray and Saunders, 1974).
#[inline(always)]
fn update_factor<N: Number>(work: &mut Work<N>, weight: N) -> Flags {
    let (zero, p) = (weight.constant(0.0), work.vector.len());
    let columns = work.scratch.as_chunks_mut::<3>().0;
    let (mut growth, mut root, mut flags) = (zero + 1.0, zero + 1.0, 0);
    for (i, row) in work.entries.chunks_exact_mut(p.max(1)).enumerate() {
        let mut rest = work.vector[i];
        for (entry, &[solved, keep, add]) in row.iter_mut().zip(&columns[..i]) {
            let before = rest;
            rest = rest.plus_product(-solved, *entry);
            // Each sign of the weight has its own stable form of the same rotation.
            *entry = (*entry * keep).plus_product(add, weight.if_above(zero, before, rest));
        }
        let (solved, earlier) = (rest / row[i], root);
        growth = growth.plus_product(weight * solved, solved);
        root = growth.root();
        let signed = row[i].if_above(zero, zero + 1.0, zero - 1.0) / (root * earlier);
        let keep = weight.if_above(zero, earlier * earlier, growth) * signed;
        columns[i] = [solved, keep, weight * solved * signed];
        row[i] = row[i] * (growth * signed);
        flags |= row[i].not_finite();
        let mut above = zero;
        for &entry in &row[i + 1..] {
            above = above + entry.magnitude();
        }
        flags |= (zero + 5e-324).not_above(above);
    }
    work.growth = growth;
    flags
}

/// The Sherman-Morrison formula.
#[inline(always)]
fn update_inverse<N: Number>(work: &mut Work<N>, weight: N, tolerance: Tolerance) -> Flags {
    let (zero, p) = (weight.constant(0.0), work.vector.len());
    let image = &mut work.scratch[..p];
    let mut flags = symmetrize(&mut work.entries, p, image, tolerance, zero);
    image.fill(zero);
    for (row, &coordinate) in work.entries.chunks_exact(p.max(1)).zip(&work.vector) {
        for (sum, &entry) in image.iter_mut().zip(row) {
            *sum = sum.plus_product(entry, coordinate);
        }
    }
    let mut form = zero;
    for (&a, &b) in image.iter().zip(&work.vector) {
        form = form.plus_product(a, b);
    }
    work.growth = weight * form + 1.0;
    // Splitting the coefficient between the two factors keeps the result exactly symmetric.
    let root = (weight / work.growth).magnitude().root();
    let sign = weight.if_above(zero, zero - 1.0, zero + 1.0);
    for entry in image.iter_mut() {
        *entry = *entry * root;
    }
    for (i, row) in work.entries.chunks_exact_mut(p.max(1)).enumerate() {
        let (before, signed) = (row[i], image[i] * sign);
        for (entry, &other) in row.iter_mut().zip(&*image) {
            *entry = entry.plus_product(signed, other);
        }
        flags |= before.not_above(zero)
            | row[i].not_above(before * tolerance.rtol)
            | row[i].not_finite();
    }
    flags
}
