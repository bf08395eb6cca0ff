//! The statistics of paired comparisons. The task is the unit, however often it is played.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The two-sided exact p-value of the paired differences under random signs. With differences of one, that is
/// the sign test.
pub fn sign_flip_test(differences: &[i64]) -> f64 {
    // The chance of each sum of the differences that come out positive.
    let mut chances = vec![1.0];
    for size in differences.iter().map(|difference| difference.unsigned_abs() as usize).filter(|size| *size > 0) {
        chances.resize(chances.len() + size, 0.0);
        for sum in (0..chances.len()).rev() {
            chances[sum] = 0.5 * (chances[sum] + sum.checked_sub(size).map_or(0.0, |rest| chances[rest]));
        }
    }
    let positive: usize = differences.iter().map(|difference| (*difference).max(0) as usize).sum();
    let smaller = positive.min(chances.len() - 1 - positive);
    (2.0 * chances[..=smaller].iter().sum::<f64>()).min(1.0)
}

/// The 95% Student interval of a mean. With under two values, or none that differ, there is none.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975) * (variance / count).sqrt();
    (margin > 1e-12).then_some((mean - margin, mean + margin))
}

/// Holm's correction of p-values for their number.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let (mut adjusted, mut highest) = (vec![0.0; p_values.len()], 0.0_f64);
    for (rank, place) in order.into_iter().enumerate() {
        highest = highest.max(p_values[place] * (p_values.len() - rank) as f64);
        adjusted[place] = highest.min(1.0);
    }
    adjusted
}

/// The chance that `k` of a task's `trials`, of which `successes` succeeded, all succeed.
pub fn pass_all(successes: usize, trials: usize, k: usize) -> f64 {
    (0..k).map(|drawn| successes.saturating_sub(drawn) as f64 / trials.saturating_sub(drawn).max(1) as f64).product()
}
