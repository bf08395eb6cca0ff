//! The statistics of paired comparisons. The task is the unit, however often it is played.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.96;
/// Differences are counted in steps of one in this many, which holds halves, thirds and decimals exactly.
const STEPS_PER_UNIT: f64 = 600_000.0;
/// The exact test keeps a chance for each possible sum. Past this many, it takes longer steps.
const MAX_SUMS: u64 = 40_000;
/// With more differences than this, their sum is as good as normal.
const MAX_EXACT_DIFFERENCES: usize = 1_000;
/// The shares of its wealth that each of five bettors stakes on a task.
const STAKES: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];

/// The one-sided p-value of paired differences: the chance of a sum at least as high if each sign were a coin toss.
/// With differences of one, that is the sign test.
pub fn sign_flip_test(differences: &[f64]) -> f64 {
    let steps = in_steps(differences);
    if steps.len() > MAX_EXACT_DIFFERENCES {
        let sum: f64 = differences.iter().sum();
        return Normal::standard().sf(sum / sum_of_squares(differences).sqrt());
    }
    // The sum is at least as high when the negative differences add up to no more than they did.
    let observed: usize = steps
        .iter()
        .filter(|step| **step < 0)
        .map(|step| step.unsigned_abs() as usize)
        .sum();
    let mut chances = vec![0.0; observed + 1];
    chances[0] = 1.0;
    for step in steps {
        let size = step.unsigned_abs() as usize;
        for sum in (0..=observed).rev() {
            let if_negative = if sum >= size {
                chances[sum - size]
            } else {
                0.0
            };
            chances[sum] = 0.5 * (chances[sum] + if_negative);
        }
    }
    chances.iter().sum::<f64>().min(1.0)
}

/// The same test, for a difference in either direction.
pub fn two_sided_sign_flip_test(differences: &[f64]) -> f64 {
    let smaller = sign_flip_test(differences).min(sign_flip_test(&negated(differences)));
    (2.0 * smaller).min(1.0)
}

pub(crate) fn negated(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| -value).collect()
}

pub(crate) fn sum_of_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

/// The differences that are not zero, as small whole numbers. Rounding ignores the sign, so the test stays exact.
fn in_steps(differences: &[f64]) -> Vec<i64> {
    let fine: Vec<i64> = differences
        .iter()
        .map(|difference| (difference * STEPS_PER_UNIT).round() as i64)
        .collect();
    let common = fine.iter().fold(0, |common, step| {
        greatest_common_divisor(common, step.unsigned_abs())
    });
    let total: u64 = fine.iter().map(|step| step.unsigned_abs()).sum();
    let length = common.max(total / MAX_SUMS).max(1) as f64;
    fine.into_iter()
        .map(|step| (step as f64 / length).round() as i64)
        .filter(|step| *step != 0)
        .collect()
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

/// The evidence that the values' true mean is above zero, where no value can be below `-worst`. If it is not, the
/// evidence ever reaches `x` with a chance of at most `1/x`, so it may be looked at after every value.
pub fn e_value(values: &[f64], worst: f64) -> f64 {
    let wealth = |stake: f64| {
        values
            .iter()
            .map(|value| (stake * value / worst).ln_1p())
            .sum::<f64>()
            .exp()
    };
    let mean = STAKES.into_iter().map(wealth).sum::<f64>() / STAKES.len() as f64;
    mean.min(f64::MAX)
}

/// The mean, or zero for no values.
pub(crate) fn mean(values: &[f64]) -> f64 {
    if values.is_empty() {
        0.0
    } else {
        values.iter().sum::<f64>() / values.len() as f64
    }
}

/// The 95% interval of the mean of paired differences: Student's where they are graded, and otherwise Agresti and
/// Min's, which stays sound when few tasks differ.
pub fn difference_interval(differences: &[f64]) -> (f64, f64) {
    let is_graded = differences
        .iter()
        .any(|difference| difference.fract() != 0.0);
    if is_graded && let Some(interval) = mean_interval(differences) {
        return interval;
    }
    let count = differences.len() as f64 + 2.0;
    let sum: f64 = differences.iter().sum();
    let margin = Z * (sum_of_squares(differences) + 1.0 - sum * sum / count).sqrt();
    ((sum - margin) / count, (sum + margin) / count)
}

/// The 95% Student interval of a mean. With under two values, or none that differ, there is none.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let mean = mean(values);
    let variance = values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0);
    let margin = StudentsT::new(0.0, 1.0, count - 1.0)
        .ok()?
        .inverse_cdf(0.975)
        * (variance / count).sqrt();
    (margin > 1e-12).then_some((mean - margin, mean + margin))
}

/// Holm's correction of p-values for their number.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, place) in order.into_iter().enumerate() {
        highest = highest.max(p_values[place] * (p_values.len() - rank) as f64);
        adjusted[place] = highest.min(1.0);
    }
    adjusted
}

/// The chance that `k` of a task's `trials`, of which `successes` succeeded, all succeed.
pub fn pass_all(successes: usize, trials: usize, k: usize) -> f64 {
    (0..k)
        .map(|drawn| {
            successes.saturating_sub(drawn) as f64 / trials.saturating_sub(drawn).max(1) as f64
        })
        .product()
}
