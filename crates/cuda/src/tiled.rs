//! Runs `tiled.cu` and `between.cu`: scores, residuals and gradient, one after the other.

use monolayer_core::Float;
use monolayer_core::order::{BLOCK, STRANDS};

use crate::arguments::{
    Batch, Between, DEPTH, Layout, MOST_GROUPED, PADDING, PLAIN_THREADS, Product, Reals, STAGES,
    TENSOR_THREADS, TILE, VECTOR, WARP, lanes,
};
use crate::device::{Buffer, Device, Grid, Kernel, Limits, Stream};
use crate::error::Result;
use crate::modules;

/// Threads in a thread block that turns scores into residuals.
const RESIDUAL_THREADS: usize = 128;
/// The most bytes of scores that such a thread block stages.
const MOST_STAGED: usize = 64 << 10;
/// Thread blocks for each multiprocessor, enough that the last ones leave few idle.
pub const BLOCKS_FOR_BALANCE: usize = 10;

/// The free choices of the products. None changes the bits.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub tensor_cores: bool,
    /// Outputs in a tile.
    pub panel: usize,
}

impl Plan {
    pub fn choose<T: Float>(batch: &Batch, limits: Limits) -> Self {
        /// What loading a panel's rows costs, in outputs.
        const OVERHEAD: usize = 12;

        let tensor_cores = limits.ordered_tensor_cores && size_of::<T>() == size_of::<f64>();
        let cost = |&panel: &usize| (batch.outputs as usize).div_ceil(panel) * (panel + OVERHEAD);
        let panel = modules::sizes(&family::<T>(tensor_cores)).min_by_key(cost).expect("there are sizes");
        Self { tensor_cores, panel }
    }

    /// The size of thread block that the products are written for. No other gives the right sums.
    fn threads(self) -> usize {
        if self.tensor_cores { TENSOR_THREADS } else { PLAIN_THREADS }
    }
}

pub fn family<T: Float>(tensor_cores: bool) -> String {
    format!("{}-{}", if tensor_cores { "tensor" } else { "tiled" }, T::NAME)
}

/// The length of a buffer of `rows` rows, from any of which a whole tile can be read.
pub fn padded_length(rows: usize, stride: usize) -> usize {
    (rows + TILE) * stride + TILE
}

/// The products, set up for one shape.
pub struct Pass<T> {
    turn_weights: Kernel,
    gather: Kernel,
    scores_in_strands: Kernel,
    scores_in_runs: Kernel,
    replace_scores: Kernel,
    sum_rows: Kernel,
    gradient: Kernel,
    pub plan: Plan,
    /// The outputs, made up to whole panels.
    columns: usize,
    /// The features, in tiles.
    tiles: usize,
    multiprocessors: usize,
    pub room: Room<T>,
}

/// What passes from one kernel to the next.
#[derive(Default)]
pub struct Room<T> {
    weights: Buffer<T>,
    gathered: Buffer<T>,
    scores: Buffer<T>,
    losses: Buffer<T>,
}

impl<T: Float> Pass<T> {
    pub fn new(device: &Device, batch: &Batch, plan: Plan) -> Result<Self> {
        let between = |kernel| device.kernel(&format!("between-{}", T::NAME), kernel);
        let products = format!("{}-{}", family::<T>(plan.tensor_cores), plan.panel);
        Ok(Self {
            turn_weights: between("turn_weights")?,
            gather: between("gather")?,
            scores_in_strands: between("scores_in_strands")?,
            scores_in_runs: device.kernel(&products, "scores")?,
            replace_scores: between("replace_scores")?,
            sum_rows: between("sum_rows")?,
            gradient: device.kernel(&products, "gradient")?,
            plan,
            columns: (batch.outputs as usize).next_multiple_of(plan.panel),
            tiles: (batch.width as usize).div_ceil(TILE),
            multiprocessors: device.limits.multiprocessors,
            room: Room::default(),
        })
    }

    pub fn layout(&self) -> Layout {
        let weights = (lanes::<T>() + self.columns).next_multiple_of(WARP);
        Layout {
            length: (weights + self.tiles * TILE * self.columns) as u64,
            biases: lanes::<T>() as u64,
            weights: weights as u64,
            output_stride: 1,
            feature_stride: self.columns as u64,
        }
    }

    /// The values that each block needs between the kernels: its scores, and its rows if they are picked.
    pub fn values_between(&self, batch: &Batch) -> usize {
        BLOCK * (self.columns + batch.stride as usize)
    }

    /// How many of `blocks` blocks one thread block adds up, and how many nodes its stack takes.
    pub fn grouping(&self, blocks: usize) -> (usize, usize) {
        let thread_blocks = blocks * self.tiles * (self.columns / self.plan.panel);
        let height =
            (thread_blocks / (BLOCKS_FOR_BALANCE * self.multiprocessors)).clamp(1, MOST_GROUPED).ilog2();
        (1 << height, height.max(1) as usize)
    }

    pub fn reserve(&mut self, stream: &Stream, batch: Batch, rows: usize) -> Result<()> {
        if batch.picked != 0 {
            stream.reserve(&mut self.room.gathered, padded_length(rows, batch.stride as usize))?;
        }
        let rows = rows.next_multiple_of(TILE);
        stream.reserve(&mut self.room.weights, self.tiles * TILE * self.columns)?;
        stream.reserve(&mut self.room.scores, rows * self.columns)?;
        stream.reserve(&mut self.room.losses, rows)
    }

    /// Writes a node for each group of blocks, at the foot of that group's stack.
    pub fn run(&self, stream: &Stream, batch: Batch, nodes: Reals) -> Result<()> {
        let (rows, stride, layout) = (batch.count as usize, batch.stride as usize, self.layout());
        let (grouped, stack) = self.grouping(rows.div_ceil(BLOCK));
        let groups = rows.div_ceil(grouped * BLOCK);
        let job = Between {
            batch,
            scores: self.room.scores.at(0),
            losses: self.room.losses.at(0),
            group_stride: stack as u64 * layout.length,
            biases: layout.biases,
            columns: self.columns as u32,
            ..Between::default()
        };

        let mut x = batch.x + batch.first * (stride * size_of::<T>()) as u64;
        if batch.picked != 0 {
            x = self.room.gathered.at(0);
            stream.launch(
                &self.gather,
                Grid::each(rows * stride / lanes::<T>()),
                Between { out: x, ..job },
            )?;
        }
        let panels = (self.columns / self.plan.panel) as u32;
        let product = Product { x, stride: batch.stride, panels, ..Product::default() };

        self.score(stream, job, product)?;
        self.replace_scores(stream, job)?;
        let parts = batch.outputs as usize / WARP + 1;
        let grid = Grid { blocks: groups * parts, threads: grouped * WARP, shared: 0 };
        stream.launch(&self.sum_rows, grid, Between { out: nodes, ..job })?;
        if batch.wants_gradient == 0 {
            return Ok(());
        }
        let product = Product {
            right: job.scores,
            out: nodes + layout.weights * size_of::<T>() as u64,
            group_stride: job.group_stride,
            stack_stride: layout.length,
            tiles: self.tiles as u32,
            terms: batch.count,
            group_terms: (grouped * BLOCK) as u32,
            ..product
        };
        self.multiply(stream, &self.gradient, product)
    }

    fn score(&self, stream: &Stream, job: Between, product: Product) -> Result<()> {
        let (rows, width) = (job.batch.count as usize, job.batch.width);
        if job.batch.in_strands == 1 {
            return stream.launch(&self.scores_in_strands, Grid::each(rows * STRANDS), job);
        }
        let (right, out, tiles) = (self.room.weights.at(0), job.scores, rows.div_ceil(TILE) as u32);
        stream.launch(
            &self.turn_weights,
            Grid::each(width as usize * self.columns),
            Between { out: right, ..job },
        )?;
        let product = Product { right, out, tiles, terms: width, group_terms: width, ..product };
        self.multiply(stream, &self.scores_in_runs, product)
    }

    /// Also zeroes the rows that make up the gradient's last slice.
    fn replace_scores(&self, stream: &Stream, job: Between) -> Result<()> {
        /// Vectors for each lane, which leaves room for several thread blocks on a multiprocessor.
        const SHARE: usize = 16;

        let vectors = (job.batch.outputs as usize).div_ceil(lanes::<T>());
        let team = vectors.div_ceil(SHARE).next_power_of_two().clamp(lanes::<T>(), WARP);
        let (at_once, pitch) = (RESIDUAL_THREADS / team, vectors | 1);
        let pitch = if at_once * pitch * VECTOR <= MOST_STAGED { pitch } else { 0 };
        let blocks = (job.batch.count as usize).next_multiple_of(DEPTH).div_ceil(at_once);
        let grid = Grid { blocks, threads: RESIDUAL_THREADS, shared: at_once * pitch * VECTOR };
        stream.launch(&self.replace_scores, grid, Between { team: team as u32, pitch: pitch as u32, ..job })
    }

    fn multiply(&self, stream: &Stream, kernel: &Kernel, job: Product) -> Result<()> {
        let blocks = job.terms.div_ceil(job.group_terms) as usize * job.tiles as usize * job.panels as usize;
        let shared = STAGES * DEPTH * (TILE + self.plan.panel + 2 * PADDING) * size_of::<T>();
        stream.launch(kernel, Grid { blocks, threads: self.plan.threads(), shared }, job)
    }
}
