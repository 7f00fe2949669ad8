//! Cuts a block into tiles for `fused.cu`, which reads the matrix once.

use monolayer_core::Float;
use monolayer_core::order::{BLOCK, RUN, STRANDS};

use crate::arguments::{Batch, Fused, Layout, MOST_THREADS, Reals, VECTOR, WARP, lanes};
use crate::device::{Device, Grid, Kernel, Limits, Stream};
use crate::error::Result;
use crate::modules;

/// With more outputs, the tiled products are faster.
const MOST_OUTPUTS: usize = 20;

/// Plans that are tried, and how often each. The first passes may meet a GPU that is still waking.
const SHORTLIST: usize = 10;
const TRIALS: usize = 2;

/// The free choices of the fused kernel. None changes the bits.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Outputs that one thread takes.
    pub group: usize,
    /// A power of two from 4 to a block.
    pub tile_rows: usize,
    pub stages: usize,
    /// Threads in a thread block, unless the shape needs more.
    pub threads: usize,
}

impl Plan {
    /// The plans that should read fastest, best first. They differ only in how they cut a block.
    /// There are none for a shape with too many outputs, or whose rows do not fit.
    pub fn shortlist<T: Float>(batch: &Batch, limits: Limits) -> Vec<Self> {
        let outputs = batch.outputs as usize;
        let largest = modules::sizes(&format!("fused-{}", T::NAME)).max().expect("there are sizes");
        let group = outputs.div_ceil(outputs.div_ceil(largest));
        let mut plans = Vec::new();
        for tile_rows in (2..=BLOCK.ilog2()).map(|bits| 1 << bits) {
            for stages in [1, 2] {
                plans.extend([32, 64, 128].map(|threads| Self { group, tile_rows, stages, threads }));
            }
        }
        plans.retain(|plan| outputs <= MOST_OUTPUTS && plan.fits::<T>(batch, limits));
        plans.dedup_by_key(|plan| (plan.tile_rows, plan.stages, plan.arrange::<T>(batch).1.threads));
        plans.sort_by_cached_key(|plan| plan.block_cycles::<T>(batch, limits));
        plans.truncate(SHORTLIST);
        plans
    }

    /// Roughly the cycles that a multiprocessor spends on a block, if memory keeps up. A tile's phases
    /// are chains, which wait on themselves, so what counts is how many rows are under way at once.
    fn block_cycles<T: Float>(self, batch: &Batch, limits: Limits) -> usize {
        /// The barriers and the residuals of a tile.
        const FIXED: usize = 1500;
        /// The wait for a tile that was not asked for in advance.
        const LATENCY: usize = 2000;

        let (job, grid) = self.arrange::<T>(batch);
        let vectors = batch.stride as usize / lanes::<T>();
        let step = 8 * self.group + 4;
        let turns = (self.tile_rows * (job.runs * job.groups) as usize).div_ceil(grid.threads);
        let chain = if batch.in_strands == 1 { vectors } else { vectors.min(RUN / lanes::<T>()) };
        let wait = if self.stages == 1 { LATENCY + self.tile_rows * vectors / 2 } else { 0 };
        let tile = FIXED + wait + (turns * chain + self.tile_rows) * step;
        // The kernel is compiled so that its most threads take all of a multiprocessor's registers.
        let resident = (limits.shared / grid.shared).min(MOST_THREADS / grid.threads);
        tile * (BLOCK / self.tile_rows) / resident
    }

    pub fn fits<T: Float>(self, batch: &Batch, limits: Limits) -> bool {
        let (_, grid) = self.arrange::<T>(batch);
        grid.threads <= MOST_THREADS && grid.shared <= limits.shared
    }

    fn arrange<T: Float>(self, batch: &Batch) -> (Fused, Grid) {
        let (stride, outputs) = (batch.stride as usize, batch.outputs as usize);
        let (vectors, groups) = (stride / lanes::<T>(), outputs.div_ceil(self.group));
        let runs = if batch.in_strands == 1 { 1 } else { stride.div_ceil(RUN) };
        let needed = (vectors * groups).max(self.tile_rows).max(outputs + 1);
        let threads = self.threads.max(needed).next_multiple_of(WARP);
        // Teams fill whole warps, and are as large as the outputs and the threads allow.
        let team = outputs.next_power_of_two().min(1 << (threads / self.tile_rows).ilog2());
        let team = team.clamp(WARP.div_ceil(self.tile_rows), WARP);
        // Odd numbers of vectors, so that neighbouring rows and outputs fall in different banks.
        let (pitch, line) = (vectors | 1, ((self.tile_rows / lanes::<T>()) | 1) * lanes::<T>());

        let mut used = self.stages * self.tile_rows * pitch;
        let mut place = |values: usize| {
            let start = used;
            used += values.div_ceil(lanes::<T>());
            start as u32
        };
        let weights = lanes::<T>() + outputs.next_multiple_of(lanes::<T>());
        let job = Fused {
            layout: Layout {
                length: (weights + outputs * stride) as u64,
                biases: lanes::<T>() as u64,
                weights: weights as u64,
                output_stride: stride as u64,
                feature_stride: 1,
            },
            tile_rows: self.tile_rows as u32,
            stages: self.stages as u32,
            groups: groups as u32,
            runs: runs as u32,
            team: team as u32,
            pitch: pitch as u32,
            line: line as u32,
            weights_at: place(groups * self.group * pitch * lanes::<T>()),
            biases_at: place(outputs),
            scores_at: place(runs * groups * self.group * line),
            losses_at: place(self.tile_rows),
            bias_strands_at: place(outputs * STRANDS),
            loss_strands_at: place(STRANDS * size_of::<f64>() / size_of::<T>()),
            ..Fused::default()
        };
        (job, Grid { blocks: 0, threads, shared: used * VECTOR })
    }
}

/// The fused kernel, set up for one shape. Which cut is fastest depends on the GPU, and none changes
/// the bits, so the first passes take them in turn and the rest take the winner.
pub struct Pass {
    kernel: Kernel,
    cuts: Vec<(Fused, Grid)>,
    /// The seconds for each row of every pass that was a trial.
    trials: Vec<f64>,
    current: usize,
}

impl Pass {
    pub fn new<T: Float>(device: &Device, batch: &Batch, plans: &[Plan]) -> Result<Self> {
        Ok(Self {
            kernel: device.kernel(&format!("fused-{}-{}", T::NAME, plans[0].group), "fused")?,
            cuts: plans.iter().map(|plan| plan.arrange::<T>(batch)).collect(),
            trials: Vec::new(),
            current: 0,
        })
    }

    pub fn layout(&self) -> Layout {
        self.cuts[0].0.layout
    }

    /// Takes note of how long the last pass took.
    pub fn record(&mut self, row_seconds: f64) {
        if self.trials.len() < TRIALS * self.cuts.len() {
            self.trials.push(row_seconds);
            self.current = next_cut(&self.trials, self.cuts.len());
        }
    }

    /// Writes a node for each block.
    pub fn run(&self, stream: &Stream, batch: Batch, nodes: Reals) -> Result<()> {
        let (job, grid) = self.cuts[self.current];
        let grid = Grid { blocks: (batch.count as usize).div_ceil(BLOCK), ..grid };
        stream.launch(&self.kernel, grid, Fused { batch, nodes, ..job })
    }
}

fn next_cut(trials: &[f64], cuts: usize) -> usize {
    let fastest = (0..trials.len()).min_by(|&a, &b| trials[a].total_cmp(&trials[b]));
    fastest.filter(|_| trials.len() == TRIALS * cuts).unwrap_or(trials.len()) % cuts
}

#[test]
fn cuts_take_turns_and_then_the_fastest_stays() {
    let times = [5.0, 4.0, 6.0, 5.0, 4.5, 3.0];
    let cuts: Vec<_> = (0..=times.len()).map(|done| next_cut(&times[..done], 3)).collect();
    assert_eq!(cuts, [0, 1, 2, 0, 1, 2, 2]);
}
