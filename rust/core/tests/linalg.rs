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
}
