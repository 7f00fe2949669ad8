//! Each output's curvature, relative to the mean. A class's is in proportion to its rows, so one
//! preconditioner for all would take far too short steps for a rare class.

use monolayer_core::Link;
use monolayer_core::math::log;

use crate::problem::Problem;

/// Each level needs a factor of its own, so outputs are grouped into at most this many.
pub(super) const MOST_LEVELS: usize = 4;

pub(super) struct OutputCurvature {
    /// The relative curvature of each group; 1 is the average over the outputs.
    pub levels: Vec<f64>,
    pub level_of: Vec<usize>,
}

impl OutputCurvature {
    pub fn new(problem: &Problem) -> Self {
        let curvature = |mean: f64| match problem.spec.loss.link() {
            Link::Identity | Link::Log => 1.0,
            Link::Softmax => mean.max(1e-9),
            Link::Sigmoid | Link::Sign => (mean * (1.0 - mean)).max(1e-9),
        };
        let curvatures: Vec<f64> = problem.mean_targets().into_iter().map(curvature).collect();
        let (largest, average) = (
            curvatures.iter().copied().fold(0.0, f64::max),
            curvatures.iter().sum::<f64>() / curvatures.len() as f64,
        );
        let depths: Vec<f64> =
            curvatures.iter().map(|curvature| log((largest / curvature).min(1e4))).collect();
        let step = (depths.iter().copied().fold(0.0, f64::max) / (MOST_LEVELS as f64 - 0.01)).max(1.0);
        let mut grouped = Self { levels: Vec::new(), level_of: vec![0; curvatures.len()] };
        for level in 0..MOST_LEVELS {
            let members: Vec<usize> =
                (0..curvatures.len()).filter(|&output| (depths[output] / step) as usize == level).collect();
            if !members.is_empty() {
                members.iter().for_each(|&output| grouped.level_of[output] = grouped.levels.len());
                let mean = members.iter().map(|&output| curvatures[output].max(1e-4 * largest)).sum::<f64>()
                    / members.len() as f64;
                grouped.levels.push(mean / average);
            }
        }
        grouped
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> f64 {
        self.levels[self.level_of[output]]
    }
}

/// Subtracts from each output the mean over the outputs. Softmax cannot tell, and an L2 penalty can only fall.
pub(super) fn centre(vector: &mut [f64], per_output: usize) {
    let (mut sum, inverse) = (vec![0.0; per_output], per_output as f64 / vector.len() as f64);
    for entries in vector.chunks_exact(per_output) {
        sum.iter_mut().zip(entries).for_each(|(sum, value)| *sum += value);
    }
    for entries in vector.chunks_exact_mut(per_output) {
        entries.iter_mut().zip(&sum).for_each(|(value, sum)| *value -= sum * inverse);
    }
}
