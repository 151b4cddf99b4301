//! Canonical correlations and their weights.

use crate::eigen::decomposition::*;
use crate::eigen::singular::Singular;
use crate::error::require;
use crate::factor::Engine;
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Result};

/// The correlations, descending, and each side's weights as columns.
///
/// `cross` is the covariance between the sides, and Wᵀ cov W = I for each side's whitener W. All
/// are finite, and broadcast together. The largest weight on the first side is positive.
pub fn canonical_pairs(
    context: Context,
    [cross, left, right]: [&Stack; 3],
    arrays: [&mut [f64]; 3],
) -> Result<()> {
    let (p, q, k) = (cross.rows, cross.columns, cross.rows.min(cross.columns));
    let shapes = [left.rows, left.columns, right.rows, right.columns];
    require!(k > 0 && shapes == [p, p, q, q], "the whiteners do not fit the cross covariance");
    let (larger, outputs) =
        (if p < q { right } else { left }, Outputs { arrays, sizes: [k, p * k, q * k] });

    run(context, larger, Options::default(), &Canonical([cross, left, right]), outputs)
}

struct Canonical<'a>([&'a Stack<'a>; 3]);

impl Operation<3> for Canonical<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = (Operands<N, 3>, Singular<N>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        let (p, q) = (self.0[0].rows, self.0[0].columns);
        Ok((Operands::new(zero, self.0)?, Singular::new(zero, p.min(q), p.max(q))?))
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [correlations, x_out, y_out]: &mut [&mut [f64]; 3],
    ) -> Result<Flags> {
        let Work { scratch: (operands, pairs), context, item, .. } = work;
        let [cross, left, right] = operands.read(self.0, item);
        let (p, q, k) = (self.0[0].rows, self.0[0].columns, pairs.values.len());
        let half = &mut pairs.spare;
        E::Number::multiply(context, [p, q, p], (left, true), (cross, false), half)?;
        let (sizes, a, b) = match p <= q {
            true => ([p, q, q], (&**half, false), (&**right, false)),
            false => ([q, p, q], (&**right, true), (&**half, true)),
        };
        E::Number::multiply(context, sizes, a, b, &mut pairs.rows)?;
        pairs.solve(context)?;

        let Singular { rows, basis, values, spare, .. } = pairs;
        let (x_white, y_white) = if p <= q { (basis, rows) } else { (rows, basis) };
        let (x_weights, y_weights) = (&mut cross[..k * p], &mut spare[..k * q]);
        E::Number::multiply(context, [k, p, p], (x_white, false), (left, true), x_weights)?;
        E::Number::multiply(context, [k, q, q], (y_white, false), (right, true), y_weights)?;
        for (j, value) in values.iter_mut().enumerate() {
            let direction = leading_entry(&x_weights[j * p..][..p], 1);
            orient(&mut x_weights[j * p..][..p], 1, direction);
            orient(&mut y_weights[j * q..][..q], 1, direction);
            *value = value.at_most(value.constant(1.0));
        }
        Number::write(values, correlations);
        E::Number::write_columns(x_weights, p, x_white, x_out);
        E::Number::write_columns(y_weights, q, y_white, y_out);
        Ok(0)
    }
}
