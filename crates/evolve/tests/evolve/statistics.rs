//! The expected values come from SciPy: `binomtest`, `permutation_test`, `ttest_1samp` and `hypergeom`.

use snaffle_evolve::statistics::*;

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-7, "{found} is not {expected}");
}

#[test]
fn the_sign_test() {
    for (wins, losses, p) in [
        (9, 1, 0.0214843750),
        (15, 7, 0.1338005066),
        (0, 6, 0.0312500000),
        (40, 38, 0.9099464519),
        (120, 80, 0.0056851560),
    ] {
        assert_close(sign_flip_test(&[vec![1; wins], vec![-1; losses], vec![0; 5]].concat()), p);
    }
    assert_close(sign_flip_test(&[]), 1.0);
}

#[test]
fn repeats_by_task() {
    for (differences, p, low, high) in [
        (vec![3, -1, 2, 0, 1, 2, -2, 3, 1], 0.1718750000, -0.3313721082, 2.3313721082),
        (vec![1, 1, -3, 2, 2, 0, 0, 3, 3, 1, -1, 2], 0.1308593750, -0.1824355242, 2.0157688576),
    ] {
        assert_close(sign_flip_test(&differences), p);
        let interval = mean_interval(&differences.iter().map(|value| *value as f64).collect::<Vec<_>>()).unwrap();
        assert_close(interval.0, low);
        assert_close(interval.1, high);
    }
    assert_close(pass_all(5, 8, 3), 0.1785714286);
}

#[test]
fn holm_keeps_the_order_and_never_falls() {
    holm(&[0.04, 0.01, 0.03, 0.9])
        .into_iter()
        .zip([0.09, 0.04, 0.09, 0.9])
        .for_each(|(found, expected)| assert_close(found, expected));
}
