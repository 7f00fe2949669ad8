//! Cuts a block into tiles for `fused.cu`, which reads the matrix once.

use monolayer_core::Float;
use monolayer_core::order::{BLOCK, RUN, STRANDS};

use crate::arguments::{Batch, Fused, Layout, MOST_THREADS, Reals, VECTOR, WARP, lanes};
use crate::device::{Device, Grid, Kernel, Limits, Result, Stream};
use crate::modules;

/// With more outputs, the tiled products are faster.
const MOST_OUTPUTS: usize = 20;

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
    /// The plan for a shape, if it has few enough outputs and its rows fit.
    pub fn choose<T: Float>(batch: &Batch, limits: Limits) -> Option<Self> {
        let outputs = batch.outputs as usize;
        let largest = modules::sizes(&format!("fused-{}", T::NAME)).max()?;
        let group = outputs.div_ceil(outputs.div_ceil(largest));
        let row = batch.stride as usize * size_of::<T>();
        let tile_rows = (32768 / row).clamp(8, BLOCK);
        let plan = Self { group, tile_rows: 1 << tile_rows.ilog2(), stages: 1, threads: 128 };
        (outputs <= MOST_OUTPUTS && plan.fits::<T>(batch, limits)).then_some(plan)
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

/// The fused kernel, set up for one shape.
pub struct Pass {
    kernel: Kernel,
    job: Fused,
    grid: Grid,
}

impl Pass {
    pub fn new<T: Float>(device: &Device, batch: &Batch, plan: Plan) -> Result<Self> {
        let (job, grid) = plan.arrange::<T>(batch);
        Ok(Self { kernel: device.kernel(&format!("fused-{}-{}", T::NAME, plan.group), "fused")?, job, grid })
    }

    pub fn layout(&self) -> Layout {
        self.job.layout
    }

    /// Writes a node for each block.
    pub fn run(&self, stream: &Stream, batch: Batch, nodes: Reals) -> Result<()> {
        let grid = Grid { blocks: (batch.count as usize).div_ceil(BLOCK), ..self.grid };
        stream.launch(&self.kernel, grid, Fused { batch, nodes, ..self.job })
    }
}
