//! The nalgebra interface against nalgebra's own unblocked algorithms.

use covara::linalg;
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn problems() -> impl Strategy<Value = (DMatrix<f64>, DVector<f64>)> {
    (2..40usize).prop_flat_map(|p| {
        prop::collection::vec(-1.0..1.0f64, p * p).prop_map(move |entries| {
            let root = DMatrix::from_vec(p, p, entries);
            (&root * root.transpose() + DMatrix::identity(p, p), root.column(0).into())
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn kernels_match_the_textbook((cov, v) in problems()) {
        let p = cov.nrows();
        let close = |ours: DMatrix<f64>, expected: &DMatrix<f64>| (ours - expected).amax() < 1e-10;
        let (inverse, factor) = (cov.clone().try_inverse().unwrap(), cov.clone().cholesky().unwrap());
        prop_assert!(close(linalg::precision(&cov)?, &inverse));
        prop_assert!(close(linalg::cholesky(&cov)?, &factor.l()));
        prop_assert!(close(linalg::power(&cov, -1.0)?, &inverse));
        prop_assert!(close(linalg::solve(&cov, &factor.l())?, &(&inverse * factor.l())));
        prop_assert!((linalg::logdet(&cov)? - factor.ln_determinant()).abs() < 1e-10);
        prop_assert!((linalg::squared_mahalanobis(&cov, &v)? - v.dot(&(&inverse * &v))).abs() < 1e-10);

        let slopes = cov.view((1, 0), (p - 1, 1)) / cov[(0, 0)];
        let left = cov.view((1, 1), (p - 1, p - 1)) - &slopes * cov.view((0, 1), (1, p - 1));
        prop_assert!(close(linalg::schur_complement(&cov, &[0])?, &left));
        prop_assert!(close(linalg::regression(&cov, &[0])?[0].clone(), &slopes));

        let larger = (&cov + 2.0 * &v * v.transpose()).cholesky().unwrap();
        prop_assert!(close(linalg::cholesky_update(&factor.l(), &v, 2.0)?, &larger.l()));
        prop_assert!(close(linalg::precision_update(&inverse, &v, 2.0)?, &larger.inverse()));

        let (values, vectors) = linalg::eigh(&cov)?;
        prop_assert!(close(&vectors * DMatrix::from_diagonal(&values) * vectors.transpose(), &cov));
        prop_assert_eq!(linalg::rank(&linalg::low_rank(&cov, 1)?)?, 1);
        prop_assert!(!linalg::is_psd(&-cov)?);
    }

    #[test]
    fn a_cycle_is_completed_with_zeros_in_the_precision((cov, _) in problems()) {
        let p = cov.nrows();
        let known = |i: usize, j: usize| i.abs_diff(j) <= 1 || i.abs_diff(j) == p - 1;
        let partial = cov.map_with_location(|i, j, x| if known(i, j) { x } else { f64::NAN });
        let found = linalg::complete(&partial)?;
        for (i, j) in (0..p * p).map(|k| (k / p, k % p)) {
            let gap = found.covariance[(i, j)] - cov[(i, j)];
            let fits = if known(i, j) { gap.abs() < 1e-9 } else { found.precision[(i, j)] == 0.0 };
            prop_assert!(fits);
        }
        prop_assert!((&found.covariance * &found.precision).is_identity(1e-8));
        prop_assert!((found.logdet - found.covariance.determinant().ln()).abs() < 1e-8);
    }

    #[test]
    fn a_rank_one_change_stays_within_its_bounds((cov, v) in problems()) {
        let perturbed = &cov + 0.01 * &v * v.transpose();
        let moved = linalg::perturbation(&cov, &perturbed)?;
        let (values, vectors) = (DMatrix::from_diagonal(&moved.values[1]), &moved.vectors[1]);
        prop_assert!((vectors * values * vectors.transpose() - perturbed).amax() < 1e-10);
        prop_assert!((moved.norm - 0.01 * v.norm_squared()).abs() < 1e-12);
        prop_assert!(moved.vector_errors <= moved.vector_bounds);
    }
}

#[test]
fn wishart_draws_have_their_means() -> covara::Result<()> {
    let (scale, seed) = (DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 1.0, 1.0]), covara::Seed(0));
    let mean = |draws: Vec<DMatrix<f64>>| draws.iter().sum::<DMatrix<f64>>() / draws.len() as f64;
    let plain = mean(linalg::sample_wishart(9.0, &scale, 20_000, seed)?);
    let inverse = mean(linalg::sample_inverse_wishart(9.0, &scale, 20_000, seed)?);
    assert!((plain / 9.0 - &scale).amax() < 0.04 && (inverse * 6.0 - &scale).amax() < 0.06);
    assert!(linalg::sample_wishart(0.5, &scale, 1, seed).is_err());
    assert!(linalg::sample_inverse_wishart(1.0, &scale, 1, seed).is_err());
    Ok(())
}

#[test]
fn an_impossible_block_is_named() {
    let error = linalg::complete(&nalgebra::Matrix2::new(1.0, 2.0, 2.0, 1.0)).unwrap_err();
    assert!(error.to_string().contains("[0, 1]"), "{error}");
}
