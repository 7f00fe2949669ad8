//! How much each output bends the objective, relative to the others. A class bends it in
//! proportion to its rows, so one preconditioner for all would take far too short steps for a rare class.

use monolayer_core::math::log;

use crate::problem::Problem;
use monolayer_core::Link;

/// Each level needs a factor of its own, so outputs are grouped into at most this many.
pub(super) const MOST_LEVELS: usize = 4;

pub(super) struct OutputCurvature {
    /// The share of each group; 1 is the average over the outputs.
    pub levels: Vec<f64>,
    pub level_of: Vec<usize>,
}

impl OutputCurvature {
    pub fn new(problem: &Problem) -> Self {
        let curvature = |mean: f64| match problem.spec.loss.link() {
            Link::Identity => 1.0,
            Link::Softmax => mean.max(1e-9),
            Link::Sigmoid => (mean * (1.0 - mean)).max(1e-9),
        };
        let bends: Vec<f64> = problem.mean_targets().into_iter().map(curvature).collect();
        let (largest, average) =
            (bends.iter().copied().fold(0.0, f64::max), bends.iter().sum::<f64>() / bends.len() as f64);
        let depths: Vec<f64> = bends.iter().map(|curvature| log((largest / curvature).min(1e4))).collect();
        let step = (depths.iter().copied().fold(0.0, f64::max) / (MOST_LEVELS as f64 - 0.01)).max(1.0);
        let mut shares = Self { levels: Vec::new(), level_of: vec![0; bends.len()] };
        for level in 0..MOST_LEVELS {
            let members: Vec<usize> =
                (0..bends.len()).filter(|&output| (depths[output] / step) as usize == level).collect();
            if !members.is_empty() {
                members.iter().for_each(|&output| shares.level_of[output] = shares.levels.len());
                let mean = members.iter().map(|&output| bends[output].max(1e-4 * largest)).sum::<f64>()
                    / members.len() as f64;
                shares.levels.push(mean / average);
            }
        }
        shares
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> f64 {
        self.levels[self.level_of[output]]
    }
}

/// Subtracts the mean line from each line. Softmax cannot tell, and an L2 penalty can only fall.
pub(super) fn centre(vector: &mut [f64], line: usize) {
    let (mut sum, inverse) = (vec![0.0; line], line as f64 / vector.len() as f64);
    for line in vector.chunks_exact(line) {
        sum.iter_mut().zip(line).for_each(|(sum, value)| *sum += value);
    }
    for line in vector.chunks_exact_mut(line) {
        line.iter_mut().zip(&sum).for_each(|(value, sum)| *value -= sum * inverse);
    }
}
