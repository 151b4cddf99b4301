//! The factor and the inverse of Σ + w v vᵀ from those of Σ, in O(p²).

use super::solve::require_rows;
use crate::factor::{
    crossover, map_rows, multiply, require_finite, require_symmetric, symmetric_rows, symmetrize,
};
use crate::operation::refuse;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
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

/// What an update needs besides its matrix.
struct Work<N> {
    vector: Vec<N>,
    weight: N,
    /// Three numbers for each variable.
    scratch: Vec<N>,
    staging: Vec<f64>,
    /// The next group, and this one's results, with a step for each row.
    ahead: Lookahead,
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
        let (p, count) = (self.matrix.rows, self.matrix.len());
        let one_by_one = match self.is_factor {
            true => !crossover::updates_factors_in_lanes(p, count),
            false => crossover::works_by_rows(self.matrix),
        };
        if one_by_one {
            return self.each_group(0.0, context, options, out, |context, work, _, item, out| {
                self.alone(context, work, item, out)
            });
        }
        with_simd!(simd => match crossover::updates_in_twins(p, count) {
            true => self.across_lanes(Twin([splat(simd, 0.0); 2]), context, options, out),
            false => self.across_lanes(splat(simd, 0.0), context, options, out),
        })
    }

    /// Reads the vector and the weight of each group, and then has `update` do the rest. That gets
    /// room for the matrices, if they need any.
    fn each_group<N: Number>(
        &self,
        zero: N,
        context: Context,
        options: Options,
        out: &mut [f64],
        update: impl Fn(Context, &mut Work<N>, &mut [N], usize, &mut [f64]) -> Result<Flags> + Sync,
    ) -> Result<()> {
        let (p, count) = (self.matrix.rows, self.matrix.len());
        let init = || {
            let (vector, scratch) = (filled(p, zero)?, filled(3 * p, zero)?);
            let weight = zero.constant(self.common_weight.unwrap_or_default());
            let work = Work {
                vector,
                weight,
                scratch,
                staging: Vec::new(),
                ahead: Lookahead::default(),
                growth: zero,
            };
            Ok((work, filled(if N::WIDTH > 1 { p * p } else { 0 }, zero)?))
        };
        Groups::new(count, N::WIDTH, p * p + 2).on_error(options.on_error).run(
            context,
            Outputs { arrays: [out], sizes: [p * p] },
            init,
            |(work, entries), context, first, [out]| {
                zero.compiled(
                    #[inline(always)]
                    || {
                        zero.read(self.vector, first, &mut work.vector, &mut work.staging);
                        if self.common_weight.is_none() {
                            let weight = std::slice::from_mut(&mut work.weight);
                            zero.read(self.weight, first, weight, &mut work.staging);
                        }
                        let flags = update(context, work, entries, first, out)?;
                        let least = zero + self.tolerance.rtol;
                        let lost = work.growth.not_above(least) | work.growth.not_finite();
                        Ok(refuse(options, flags | lost, out, p * p))
                    },
                )
            },
            |(work, _), _, item, _| self.diagnose(item, work.growth.values()[item % N::WIDTH]),
        )
    }

    fn across_lanes<N: Number>(
        &self,
        zero: N,
        context: Context,
        options: Options,
        out: &mut [f64],
    ) -> Result<()> {
        self.each_group(
            zero,
            context,
            options,
            out,
            #[inline(always)]
            |_, work, entries, first, out| {
                zero.read(self.matrix, first, entries, &mut work.staging);
                work.ahead.clear();
                work.ahead.add(self.matrix.memory_of_group(first + N::WIDTH));
                work.ahead.add(out);
                let flags = match self.is_factor {
                    true => update_factor(entries, work),
                    false => update_inverse(entries, work, self.tolerance),
                };
                N::write(entries, out);
                Ok(flags)
            },
        )
    }

    fn alone(
        &self,
        context: Context,
        work: &mut Work<f64>,
        item: usize,
        out: &mut [f64],
    ) -> Result<Flags> {
        if self.is_factor {
            self.matrix.read(item, out);
            return Ok(with_simd!(_ => update_factor(out, work)));
        }
        let (p, tolerance) = (self.matrix.rows, self.tolerance);
        let (source, flags) =
            symmetric_rows((self.matrix, item), tolerance, out, &mut work.scratch[..p]);
        with_simd!(simd => {
            let matrix = source.unwrap_or(out);
            multiply(simd, matrix, &work.vector, &mut work.scratch[..p]);
            let (sign, faults) = scale_image(matrix, work, tolerance);
            let image = &work.scratch[..p];
            map_rows(simd, context, (source, out), image, #[inline(always)] |entry, down, across| {
                entry.plus_product(down * sign, across)
            })?;
            Ok(flags | faults)
        })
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
fn update_factor<N: Number>(entries: &mut [N], work: &mut Work<N>) -> Flags {
    let (weight, zero, p) = (work.weight, work.weight.constant(0.0), work.vector.len());
    let columns = work.scratch.as_chunks_mut::<3>().0;
    let (mut growth, mut root, mut flags) = (zero + 1.0, zero + 1.0, 0);
    for i in 0..p {
        work.ahead.step();
        let row = &mut entries[i * p..][..p];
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

/// The Sherman-Morrison formula, across lanes.
#[inline(always)]
fn update_inverse<N: Number>(entries: &mut [N], work: &mut Work<N>, tolerance: Tolerance) -> Flags {
    let (zero, p) = (work.weight.constant(0.0), work.vector.len());
    let flags = symmetrize(entries, p, &mut work.scratch[..p], tolerance, zero);
    for i in 0..p {
        work.ahead.step();
        let mut sum = zero;
        for (&entry, &coordinate) in entries[i * p..][..p].iter().zip(&work.vector) {
            sum = sum.plus_product(entry, coordinate);
        }
        work.scratch[i] = sum;
    }
    let (sign, faults) = scale_image(entries, work, tolerance);
    let image = &work.scratch[..p];
    for i in 0..p {
        let signed = image[i] * sign;
        for (entry, &other) in entries[i * p..][..p].iter_mut().zip(image) {
            *entry = entry.plus_product(signed, other);
        }
    }
    flags | faults
}

/// Scales Θ v, which starts the scratch, to the y for which the new inverse is Θ ± y yᵀ. That form
/// keeps it exactly symmetric. Returns the sign, and flags a diagonal that is or becomes unsound.
#[inline(always)]
fn scale_image<N: Number>(matrix: &[N], work: &mut Work<N>, tolerance: Tolerance) -> (N, Flags) {
    let (weight, zero, p) = (work.weight, work.weight.constant(0.0), work.vector.len());
    let (image, mut form, mut flags) = (&mut work.scratch[..p], zero, 0);
    for (&a, &b) in image.iter().zip(&work.vector) {
        form = form.plus_product(a, b);
    }
    work.growth = weight * form + 1.0;
    let root = (weight / work.growth).magnitude().root();
    let sign = weight.if_above(zero, zero - 1.0, zero + 1.0);
    for (i, entry) in image.iter_mut().enumerate() {
        *entry = *entry * root;
        let before = matrix[i * (p + 1)];
        let after = before.plus_product(*entry * sign, *entry);
        flags |=
            before.not_above(zero) | after.not_above(before * tolerance.rtol) | after.not_finite();
    }
    (sign, flags)
}
