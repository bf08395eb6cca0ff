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
        assert_close(
            two_sided_sign_flip_test(&[vec![1.0; wins], vec![-1.0; losses], vec![0.0; 5]].concat()),
            p,
        );
    }
    assert_close(sign_flip_test(&[]), 1.0);
}

#[test]
fn repeats_by_task() {
    for (differences, p, low, high) in [
        (
            vec![3, -1, 2, 0, 1, 2, -2, 3, 1],
            0.1718750000,
            -0.3313721082,
            2.3313721082,
        ),
        (
            vec![1, 1, -3, 2, 2, 0, 0, 3, 3, 1, -1, 2],
            0.1308593750,
            -0.1824355242,
            2.0157688576,
        ),
    ] {
        let differences: Vec<f64> = differences.into_iter().map(f64::from).collect();
        assert_close(two_sided_sign_flip_test(&differences), p);
        let interval = mean_interval(&differences).unwrap();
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

#[test]
fn the_one_sided_test_on_scores_with_harm_and_grades() {
    let third = 1.0 / 3.0;
    for (differences, p) in [
        (vec![1.0; 6], 0.015625),
        (
            vec![
                1.0, 1.0, 1.0, -3.0, 1.0, 0.0, 1.0, 1.0, 4.0, -1.0, 1.0, 0.0, 3.0,
            ],
            0.0888671875,
        ),
        (
            vec![
                0.35, -0.12, 0.4, 0.05, -0.3, 0.22, 0.61, 0.0, 0.18, -0.07, 0.25, 0.09,
            ],
            0.04248046875,
        ),
        (
            vec![
                third,
                2.0 * third,
                1.0,
                -third,
                third,
                2.0 * third,
                -1.0,
                1.0,
                third,
                0.0,
            ],
            0.10546875,
        ),
        (
            vec![
                0.7310585786,
                -0.2689414214,
                0.880797078,
                0.119202922,
                -0.5,
                0.9525741268,
                0.3775406688,
                -0.0474258732,
                0.6224593312,
                0.4,
            ],
            0.03515625,
        ),
        ([vec![1.0; 530], vec![-1.0; 470]].concat(), 0.0310115975),
    ] {
        assert_close(sign_flip_test(&differences), p);
    }
    // So many differences are taken to be normal.
    let many = [vec![1.0; 2060], vec![-1.0; 1940]].concat();
    assert!((sign_flip_test(&many) - 0.0299414499).abs() < 0.002);
}

#[test]
fn graded_differences_get_students_interval() {
    let (low, high) = difference_interval(&[
        0.35, -0.12, 0.4, 0.05, -0.3, 0.22, 0.61, 0.0, 0.18, -0.07, 0.25, 0.09,
    ]);
    assert_close(low, -0.0205860843);
    assert_close(high, 0.2972527510);
}

#[test]
fn an_e_value_expects_no_growth_where_rare_harm_cancels_the_wins() {
    // Three wins for each wrong write, over every sequence of six tasks.
    let sequences = (0..4_usize.pow(6)).map(|code| {
        let values: Vec<f64> = (0..6)
            .map(|task| {
                if (code >> (2 * task)) & 3 == 0 {
                    -3.0
                } else {
                    1.0
                }
            })
            .collect();
        e_value(&values, 4.0)
    });
    assert_close(sequences.sum::<f64>() / 4096.0, 1.0);
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig {
        cases: 6,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn no_more_than_its_share_of_all_signs_reach_a_p_value(sizes in proptest::collection::vec(0.0..4.0_f64, 5..8)) {
        let with_signs = |signs: usize| -> Vec<f64> {
            sizes.iter().enumerate().map(|(place, size)| if signs >> place & 1 == 1 { -size } else { *size }).collect()
        };
        let all = 1 << sizes.len();
        let significant = (0..all).filter(|signs| sign_flip_test(&with_signs(*signs)) <= 0.05).count();
        proptest::prop_assert!(significant as f64 <= 0.05 * all as f64);
    }
}
