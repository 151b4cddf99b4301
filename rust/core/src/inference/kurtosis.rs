//! The kurtosis parameter of an elliptical law, from squared Mahalanobis distances.

use crate::error::require;
use crate::simd::{LANES, with_simd};
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// Fills `outs` with Mardia's estimate, and with the larger of that and a jackknifed one. Each of
/// the `samples` has its rows' distances and its rank, and is weighted by its degrees of freedom.
/// All stacks have been broadcast together.
///
/// The jackknife multiplies a row's squared distance by that from the other rows alone, since a
/// far row inflates the covariance and so hides. Its mean is 0 for Gaussian data, from p + 4 rows.
pub fn kurtosis(context: Context, samples: &[[Stack; 2]], outs: [&mut [f64]; 2]) -> Result<()> {
    require!(
        !samples.is_empty() && samples.iter().all(|[distances, _]| distances.rows >= 2),
        "the kurtosis needs two rows"
    );
    let df: usize = samples.iter().map(|[distances, _]| distances.rows - 1).sum();
    let groups = Groups::new(outs[0].len(), 1, df);
    let outputs = Outputs { arrays: outs, sizes: [1, 1] };
    let init = || Ok(Vec::new());

    groups.map(context, outputs, init, |staging, _, item, [usual, larger]| {
        let (mut mardia, mut jackknifed) = (0.0, 0.0);
        for [distances, rank] in samples {
            let (n, p) = (distances.rows as f64, rank.entry(item, 0, 0));
            let distances = distances.packed(item..item + 1, staging);
            let [plain, inflated] = with_simd!(_ => sums_of_squares(distances));
            let weight = (n - 1.0) / df as f64;
            let gaussian = (n - 1.0) * p * (p + 2.0);
            mardia += weight * (plain * (n + 1.0) * n / (n - 1.0).powi(2) / gaussian - 1.0);
            jackknifed += weight * (inflated * (n - p - 3.0).max(0.0) / gaussian - 1.0);
        }
        (usual[0], larger[0]) = (mardia, jackknifed.max(mardia));
        Ok(())
    })
}

/// The sum of the squares, and that of each over what its distance lacks of the largest possible.
#[inline(always)]
fn sums_of_squares(distances: &[f64]) -> [f64; 2] {
    let n = distances.len() as f64;
    let largest = (n - 1.0).powi(2) / n;
    let (least_room, mut sums) = (largest / (n * n), [[0.0; LANES]; 2]);
    let (whole, rest) = distances.as_chunks::<LANES>();
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
    for run in whole.iter().chain([&last]) {
        for (lane, distance) in run.iter().enumerate() {
            sums[0][lane] += distance * distance;
            sums[1][lane] += distance * distance / (largest - distance).max(least_room);
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}
