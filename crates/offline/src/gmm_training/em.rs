//! Expectation–maximization for a Gaussian mixture with diagonal covariances.

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

const MAX_ITERATION_COUNT: usize = 40;
/// Iteration stops when the mean log-likelihood of a point improves by less than this per dimension.
const TOLERANCE: f64 = 2e-5;
/// The minimum variance of a component, as a fraction of the data's variance. It keeps a component
/// from collapsing onto one point.
const MIN_VARIANCE_FRACTION: f32 = 1e-3;
/// Added to each component's point count, so that an empty component causes no division by zero.
const POINT_COUNT_OFFSET: f32 = 1e-6;
/// Keeps the responsibilities from becoming denormal, which is slow.
const MIN_LOG_DENSITY_RATIO: f32 = -30.0;

pub(super) struct EmResult {
    /// One row per component and one column per point. Each column sums to one.
    pub responsibilities: DMatrix<f32>,
    /// The mean log-likelihood of a point after each iteration, up to a constant.
    pub log_likelihoods: Vec<f64>,
}

/// Each component's log density, as a linear function of a point's moments (x, x²).
struct LogDensities {
    /// One row per component.
    coefficients: DMatrix<f32>,
    constants: DVector<f32>,
}

/// Fits a mixture to `points`, which has one column per point.
pub(super) fn run_em(
    mut points: DMatrix<f32>,
    component_count: usize,
    rng: &mut impl Rng,
) -> EmResult {
    let dimension_count = points.nrows();
    let point_count = points.ncols();
    standardize_points(&mut points);
    let mut result = EmResult {
        responsibilities: initialize_responsibilities(&points, component_count, rng),
        log_likelihoods: Vec::new(),
    };
    // With x² appended to each point x, the E step and the M step are each one matrix product.
    let mut moments = points.resize_vertically(2 * dimension_count, 0.0);
    for mut column in moments.column_iter_mut() {
        for row in 0..dimension_count {
            column[dimension_count + row] = column[row].powi(2);
        }
    }
    for _ in 0..MAX_ITERATION_COUNT {
        let densities = run_maximization_step(&moments, &result.responsibilities);
        let log_likelihood =
            run_expectation_step(&moments, &densities, &mut result.responsibilities)
                / point_count as f64;
        let improvement = log_likelihood - result.log_likelihoods.last().unwrap_or(&f64::MIN);
        result.log_likelihoods.push(log_likelihood);
        if improvement < TOLERANCE * dimension_count as f64 {
            break;
        }
    }
    result
}

/// Scales each dimension to zero mean and unit variance, which keeps `f32` sums accurate.
fn standardize_points(points: &mut DMatrix<f32>) {
    let mean = points.column_mean();
    for mut point in points.column_iter_mut() {
        point -= &mean;
    }
    let standard_deviation = points
        .column_variance()
        .map(|variance| variance.max(1e-30).sqrt());
    for mut point in points.column_iter_mut() {
        point.component_div_assign(&standard_deviation);
    }
}

/// Selects one point per component as its center by k-means++, and assigns each point to the
/// nearest center.
fn initialize_responsibilities(
    points: &DMatrix<f32>,
    component_count: usize,
    rng: &mut impl Rng,
) -> DMatrix<f32> {
    let point_count = points.ncols();
    let mut nearest_components = vec![0; point_count];
    let mut squared_distances = vec![f32::MAX; point_count];
    let mut center_index = rng.random_range(0..point_count);
    for component in 0..component_count {
        let center = points.column(center_index);
        for (index, point) in points.column_iter().enumerate() {
            let squared_distance = point.metric_distance(&center).powi(2);
            if squared_distance < squared_distances[index] {
                nearest_components[index] = component;
                squared_distances[index] = squared_distance;
            }
        }
        center_index = sample_weighted_index(&squared_distances, rng).unwrap_or(center_index);
    }
    DMatrix::from_fn(component_count, point_count, |component, index| {
        f32::from(nearest_components[index] == component)
    })
}

/// Samples an index with a probability proportional to its weight. Returns `None` if all are zero.
fn sample_weighted_index(weights: &[f32], rng: &mut impl Rng) -> Option<usize> {
    let weight_sum: f64 = weights.iter().copied().map(f64::from).sum();
    let mut remainder = rng.random::<f64>() * weight_sum;
    weights.iter().position(|weight| {
        remainder -= f64::from(*weight);
        remainder < 0.0
    })
}

fn run_maximization_step(moments: &DMatrix<f32>, responsibilities: &DMatrix<f32>) -> LogDensities {
    let dimension_count = moments.nrows() / 2;
    let point_counts = responsibilities.column_sum().add_scalar(POINT_COUNT_OFFSET);
    // Each row starts as the component's weighted sums of x and x².
    let mut coefficients = (moments * responsibilities.transpose()).transpose();
    let mut constants = point_counts.map(|count| (count / moments.ncols() as f32).ln());
    for (component, mut row) in coefficients.row_iter_mut().enumerate() {
        for dimension in 0..dimension_count {
            let mean = row[dimension] / point_counts[component];
            let mean_square = row[dimension_count + dimension] / point_counts[component];
            let variance = (mean_square - mean * mean).max(MIN_VARIANCE_FRACTION);
            row[dimension] = mean / variance;
            row[dimension_count + dimension] = -0.5 / variance;
            constants[component] -= 0.5 * (mean * mean / variance + variance.ln());
        }
    }
    LogDensities {
        coefficients,
        constants,
    }
}

/// Writes `responsibilities`, and returns the log-likelihood of all points.
fn run_expectation_step(
    moments: &DMatrix<f32>,
    densities: &LogDensities,
    responsibilities: &mut DMatrix<f32>,
) -> f64 {
    densities.coefficients.mul_to(moments, responsibilities);
    let mut log_likelihood = 0.0;
    for mut column in responsibilities.column_iter_mut() {
        column += &densities.constants;
        let max_log_density = column.max();
        column.apply(|value| *value = (*value - max_log_density).max(MIN_LOG_DENSITY_RATIO).exp());
        let sum = column.sum();
        column /= sum;
        log_likelihood += f64::from(max_log_density + sum.ln());
    }
    log_likelihood
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    struct Component {
        weight: f32,
        mean: [f32; 2],
        standard_deviation: f32,
    }

    #[test]
    fn known_mixture_is_recovered_with_increasing_likelihood() {
        const POINT_COUNT: usize = 6000;
        let components = [
            Component {
                weight: 0.5,
                mean: [0.0, 0.0],
                standard_deviation: 1.0,
            },
            Component {
                weight: 0.3,
                mean: [4.0, 1.0],
                standard_deviation: 0.5,
            },
            Component {
                weight: 0.2,
                mean: [-1.0, 5.0],
                standard_deviation: 0.7,
            },
        ];
        let noise = wienerdenoise_testkit::generate_white_noise(1, 2 * POINT_COUNT);
        let points = DMatrix::from_fn(2, POINT_COUNT, |dimension, index| {
            let component = &components[[0, 0, 0, 0, 0, 1, 1, 1, 2, 2][index % 10]];
            component.mean[dimension] + component.standard_deviation * noise[2 * index + dimension]
        });
        let result = run_em(points.clone(), 3, &mut rand_pcg::Pcg64::seed_from_u64(0));

        assert!(result.log_likelihoods.len() > 2);
        assert!(
            result.log_likelihoods.is_sorted_by(|a, b| *b >= a - 1e-5),
            "{:?}",
            result.log_likelihoods
        );
        let point_counts = result.responsibilities.column_sum();
        let sums = &points * result.responsibilities.transpose();
        for expected in components {
            let is_match = |component: usize| {
                let weight = point_counts[component] / POINT_COUNT as f32;
                let mean = sums.column(component) / point_counts[component];
                (weight - expected.weight).abs() < 0.02
                    && (0..2).all(|index| (mean[index] - expected.mean[index]).abs() < 0.1)
            };
            assert!(
                (0..3).any(is_match),
                "no component near {:?}",
                expected.mean
            );
        }
    }
}
