//! Statistical tests. `COVARA_TEST_DRAWS=1000000000` takes the laws far into their tails.

use super::*;
use crate::simd::*;

/// An odd length that spans several of the samplers' batches.
const ROW: usize = 201;

#[derive(Clone, Copy)]
enum Law {
    Normal,
    ChiSquare(f64),
    Root(f64),
}

fn draw_row(law: Law, seed: u128, block: u64, part: u64) -> Vec<f64> {
    with_simd!(simd => {
        let mut stream = Stream::of_part(simd, Seed(seed), block, part);
        let (mut sampler, mut row) = (ChiSquareSampler::new(simd), [splat(simd, 0.0); ROW]);
        let laws = |df| [ChiSquare::new(splat(simd, df))];
        match law {
            Law::Normal => stream.fill_normal(&mut row),
            Law::ChiSquare(df) => sampler.fill(&mut stream, &laws(df), &mut row),
            Law::Root(df) => sampler.fill_roots(&mut stream, &laws(df), &mut row),
        }
        flatten(&row).to_vec()
    })
}

/// The χ² distribution function at exp(`log_x`), by its power series.
fn chi_square_cdf(df: f64, log_x: f64) -> f64 {
    let (shape, log_half) = (df / 2.0, log_x - 2f64.ln());
    let (mut term, mut sum, mut denominator) = (1.0, 1.0, shape);
    while term > 1e-17 * sum {
        denominator += 1.0;
        term *= log_half.exp() / denominator;
        sum += term;
    }
    sum * (shape * log_half - log_half.exp() - libm::lgamma(shape + 1.0)).exp()
}

/// The worst standard score among the tail counts and Pearson's statistic.
fn misfit(law: Law, offset: f64, cdf: impl Fn(f64) -> f64) -> f64 {
    const COARSE: u32 = 47;
    let wanted = std::env::var("COVARA_TEST_DRAWS").map_or(1 << 23, |text| text.parse().unwrap());
    let rows = usize::div_ceil(wanted, ROW * LANES);
    let mut counts = vec![0u64; 1 << (64 - COARSE)];
    for block in 0..rows {
        for value in draw_row(law, 11, block as u64, 0) {
            counts[((value - offset).to_bits() >> COARSE) as usize] += 1;
        }
    }
    // Each bin with its upper end, ascending.
    let (half, edge) = (counts.len() / 2, |bin: usize| f64::from_bits((bin as u64) << COARSE));
    let negative = (half..2 * half).rev().map(|bin| (counts[bin], edge(bin)));
    let bins = negative.chain((0..half).map(|bin| (counts[bin], edge(bin + 1))));

    let draws = (rows * ROW * LANES) as f64;
    let (mut seen, mut last, mut worst) = (0.0, (0.0, 0.0), 0f64);
    let (mut pearson, mut cells) = (0.0, 0.0);
    for (count, end) in bins.filter(|bin| bin.0 > 0) {
        seen += count as f64;
        let expected = draws * cdf(end + offset);
        if expected - last.1 >= 30.0 && draws - expected >= 30.0 {
            let variance = expected * (1.0 - expected / draws);
            worst = worst.max((seen - expected).abs() / variance.sqrt());
            pearson += ((seen - last.0) - (expected - last.1)).powi(2) / (expected - last.1);
            (last, cells) = ((seen, expected), cells + 1.0);
        }
        assert!(draws - seen < 30.0 || draws - expected > 5.0, "too many draws above {end}");
    }
    assert!(cells > 50.0);
    worst.max((pearson - cells) / f64::sqrt(2.0 * cells))
}

fn assert_fits(name: &str, score: f64) {
    println!("{name}: {score:.2}");
    assert!(score < 4.5, "{name} is off by {score} standard errors");
}

#[test]
fn normals_follow_their_law() {
    assert_fits("normal", misfit(Law::Normal, 0.0, |x| libm::erfc(-x / 2f64.sqrt()) / 2.0));
}

#[test]
fn chi_squares_follow_their_law() {
    for df in [0.05, 0.7, 1.0, 1.999, 2.0, 2.6, 7.0, 38.5, 10_000.0] {
        let offset = if df > 100.0 { df } else { 0.0 };
        let score = misfit(Law::ChiSquare(df), offset, |x| chi_square_cdf(df, x.ln()));
        assert_fits(&format!("chi-square({df})"), score);
    }
}

#[test]
fn roots_follow_their_law_where_squares_underflow() {
    for df in [0.004, 3.0] {
        let score = misfit(Law::Root(df), 0.0, |x| chi_square_cdf(df, 2.0 * x.ln()));
        assert_fits(&format!("chi({df})"), score);
    }
}

#[test]
fn a_slightly_wrong_law_is_seen() {
    assert!(misfit(Law::ChiSquare(7.02), 0.0, |x| chi_square_cdf(7.0, x.ln())) > 10.0);
}

#[test]
fn each_lane_and_vector_follows_its_own_law() {
    let df = |law: usize, lane: usize| [0.0, 0.3, 1.0, 2.0, 3.5, 9.0, 1e6][(3 * law + lane) % 7];
    with_simd!(simd => {
        let laws = [0, 1, 2].map(|law| ChiSquare::new(Lanes::from_fn(simd, |lane| df(law, lane))));
        let mut drawn = vec![splat(simd, 0.0); 3 * 100_000];
        ChiSquareSampler::new(simd).fill(&mut Stream::new(simd, Seed(3), 0), &laws, &mut drawn);
        for (law, lane) in (0..3 * LANES).map(|index| (index / LANES, index % LANES)) {
            let mean = drawn[law..].iter().step_by(3).map(|row| row[lane]).sum::<f64>() / 1e5;
            assert!((mean - df(law, lane)).abs() <= 4.0 * (2.0 * df(law, lane) / 1e5).sqrt());
        }
    });
}

/// The standard score of the correlation of `first` and `second`.
fn correlation_score(first: &[f64], second: &[f64]) -> f64 {
    let centered = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| value - mean).collect::<Vec<_>>()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (centered(first), centered(second));
    dot(&a, &b) * (a.len() as f64 / (dot(&a, &a) * dot(&b, &b))).sqrt()
}

#[test]
fn neighbouring_seeds_blocks_parts_lanes_and_vectors_are_uncorrelated() {
    let steps: [(u128, u64, u64); 4] = [(1, 0, 0), (1 << 64, 0, 0), (0, 1, 0), (0, 0, 1)];
    for law in [Law::Normal, Law::ChiSquare(2.6)] {
        for (seed, block, part) in steps {
            // A weak start would show in the first vectors, so those are tested alone as well.
            for (streams, len) in [(400, ROW * LANES), (4000, 2 * LANES)] {
                let row = |k: u64| draw_row(law, seed * u128::from(k), block * k, part * k);
                let values: Vec<f64> =
                    (0..streams).flat_map(|k| row(k).into_iter().take(len)).collect();
                let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
                for lag in (1..=LANES).chain([2 * LANES, len - 1, len, len + 1]) {
                    for series in [&values, &sizes] {
                        let score =
                            correlation_score(&series[lag..], &series[..series.len() - lag]);
                        assert!(score.abs() < 4.5, "lag {lag}: {score}");
                    }
                }
            }
        }
    }
}
