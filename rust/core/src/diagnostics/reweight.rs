//! From the minimum covariance determinant to the fit of all the rows that agree with it.

use super::mcd::{Search, Workspace};
use crate::blas::tiles::triangle;
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// More rounds would let the fit creep into outliers that lie close by.
const ROUNDS: usize = 4;

/// Which rows join the fit.
///
/// A row's *ratio* is the factor, less 1, by which it raises the determinant of the scatter of
/// the other fitted rows. With m of those, it is p / (m - p) times an F for Gaussian rows.
pub struct Reweighting<'a> {
    /// The largest ratio against the minimum covariance determinant's own rows.
    pub first_limit: f64,
    /// The largest in later rounds, for each m from 0 to n.
    pub limits: &'a [f64],
    /// The share of a variance that counts as none.
    pub rtol: f64,
}

/// Fills `outs` with each finite sample's mean and unbiased covariance of the rows that are kept,
/// each row's squared distance from those, and 1 or 0 for whether it is kept.
///
/// If (n + p + 1) / 2 rows lie on a hyperplane, those are marked as kept, and the rest is NaN.
pub fn reweighted_mcd(
    context: Context,
    samples: &Stack,
    rule: &Reweighting,
    outs: [&mut [f64]; 4],
) -> Result<()> {
    let (n, p) = (samples.rows, samples.columns);
    require!(0 < p && p + 3 <= n && n < rule.limits.len(), "the samples have too few rows");
    let groups = Groups::new(samples.len(), 1, n * p * (200 + 10 * p));
    let outputs = Outputs { arrays: outs, sizes: [p, p * p, n, n] };
    with_simd!(simd => {
        let init = || Ok((Workspace::new(simd, n, p)?, Vec::new()));
        groups.map(context, outputs, init, |(work, staging), context, item, outs| {
            let rows = samples.packed(item..item + 1, staging);
            let search = Search::new(simd, rows, p, rule.rtol, work)?;
            let core = search.run(context, work)?.rows;
            let kept = rule.apply(simd, &search, work, &core)?;
            write(&search, work, kept, outs);
            Ok(())
        })
    })
}

impl Reweighting<'_> {
    /// Leaves the final fit in `work`, and returns its number of rows unless they are singular.
    /// The rows of the `core` always stay, so the fit never rests on fewer.
    fn apply<S: Simd>(
        &self,
        simd: S,
        search: &Search<S>,
        work: &mut Workspace<S>,
        core: &[bool],
    ) -> Result<Option<usize>> {
        let mut kept = collected(core.iter().copied())?;
        let (mut m, mut round) = (search.h, 0);
        loop {
            work.choose(&kept);
            if work
                .fit
                .update(simd, &search.sample, if round == 0 { self.rtol } else { 0.0 })
                .is_none()
            {
                return Ok(None);
            }
            work.fit.measure(simd, &search.sample);
            if round == ROUNDS {
                return Ok(Some(m));
            }
            let (size, limit) =
                (m as f64, if round == 0 { self.first_limit } else { self.limits[m] });
            let outside = limit * (size + 1.0) / size;
            let inside = (size - 1.0) / size / (1.0 + self.limits[m - 1].recip());
            let mut changed = false;
            for ((kept, &core), &distance) in
                kept.iter_mut().zip(core).zip(work.fit.distances.column())
            {
                let keep = core || distance <= if *kept { inside } else { outside };
                changed |= std::mem::replace(kept, keep) != keep;
            }
            if !changed {
                return Ok(Some(m));
            }
            m = kept.iter().filter(|&&kept| kept).count();
            round += 1;
        }
    }
}

/// The fit of `count` rows, in the units and the order of the input.
fn write<S: Simd>(
    Search { order, units, .. }: &Search<S>,
    Workspace { fit, .. }: &Workspace<S>,
    count: Option<usize>,
    [mean, cov, distances, kept]: &mut [&mut [f64]; 4],
) {
    let df = count.map_or(f64::NAN, |count| count as f64 - 1.0);
    for (i, &(median, spread)) in units.iter().enumerate() {
        mean[i] = count.map_or(f64::NAN, |_| median + spread * fit.mean[i]);
        for (j, (_, other)) in units.iter().enumerate() {
            let sum = fit.scatter[triangle(i.max(j)) + i.min(j)];
            cov[i * units.len() + j] = sum / df * (spread * other);
        }
    }
    for (i, &row) in order.iter().enumerate() {
        distances[row] = df * fit.distances.column()[i];
        kept[row] = fit.chosen.column()[i];
    }
}
