//! The block tree on the card: a pass writes the lowest nodes, and `nodes.cu` adds them in place.

use monolayer_core::Float;
use monolayer_core::order::BLOCK;
use monolayer_core::tree::left_child;

use crate::arguments::{Batch, FAN_IN, Fold, Layout};
use crate::device::{Buffer, Device, Grid, Kernel, Limits, Stream};
use crate::error::{Error, Result};
use crate::{fused, tiled};

/// The most bytes that one launch works in. More would save few launches.
const WORKSPACE: usize = 8 << 30;

/// Which kernels compute the blocks.
#[derive(Debug)]
pub enum Plan {
    Fused(Vec<fused::Plan>),
    Tiled(tiled::Plan),
}

impl Plan {
    pub fn choose<T: Float>(batch: &Batch, limits: Limits) -> Self {
        let plans = fused::Plan::shortlist::<T>(batch, limits);
        if plans.is_empty() {
            Self::Tiled(tiled::Plan::choose::<T>(batch, limits))
        } else {
            Self::Fused(plans)
        }
    }
}

enum Pass<T> {
    Fused(fused::Pass),
    Tiled(tiled::Pass<T>),
}

/// Sums any number of rows in bounded memory.
pub struct Tree<T> {
    pass: Pass<T>,
    fold: Kernel,
    pub layout: Layout,
    /// The most rows in one launch: a power of two of blocks, so each such chunk is a node.
    pub chunk: usize,
    /// After [`Self::sum`], the first of these is the root.
    pub nodes: Buffer<T>,
}

impl<T: Float> Tree<T> {
    pub fn is_tiled(&self) -> bool {
        matches!(self.pass, Pass::Tiled(_))
    }

    pub fn uses_tensor_cores(&self) -> bool {
        matches!(&self.pass, Pass::Tiled(pass) if pass.plan.tensor_cores)
    }

    pub fn new(device: &Device, batch: &Batch, plan: Plan) -> Result<Self> {
        let pass = match plan {
            Plan::Fused(plans) => Pass::Fused(fused::Pass::new::<T>(device, batch, &plans)?),
            Plan::Tiled(plan) => Pass::Tiled(tiled::Pass::new(device, batch, plan)?),
        };
        let (layout, between) = match &pass {
            Pass::Fused(pass) => (pass.layout(), 0),
            Pass::Tiled(pass) => (pass.layout(), pass.values_between(batch)),
        };
        let blocks = WORKSPACE / size_of::<T>() / (layout.length as usize + between);
        // Kernels count rows in 32 bits.
        let chunk = BLOCK << blocks.clamp(1, (1 << 30) / BLOCK).ilog2();
        let fold = device.kernel(&format!("nodes-{}", T::NAME), "fold")?;
        Ok(Self { pass, fold, layout, chunk, nodes: Buffer::default() })
    }

    /// Makes room for a request of `rows` rows, with smaller chunks if the card is nearly full.
    pub fn reserve(&mut self, stream: &Stream, batch: Batch, rows: usize) -> Result<()> {
        loop {
            match self.reserve_chunk(stream, batch, rows) {
                Err(Error::Memory { .. }) if self.chunk > BLOCK => self.chunk /= 2,
                reserved => return reserved,
            }
            stream.wait()?;
            self.nodes = Buffer::default();
            if let Pass::Tiled(pass) = &mut self.pass {
                pass.room = tiled::Room::default();
            }
        }
    }

    fn reserve_chunk(&mut self, stream: &Stream, batch: Batch, rows: usize) -> Result<()> {
        let (at_once, waiting) = (rows.min(self.chunk), rows.div_ceil(self.chunk).ilog2() as usize);
        if let Pass::Tiled(pass) = &mut self.pass {
            pass.reserve(stream, batch, at_once)?;
        }
        // A group's stack is no taller than the group, but for a last, short one.
        let nodes = waiting + at_once.div_ceil(BLOCK).next_multiple_of(self.grouping(at_once).0);
        stream.reserve(&mut self.nodes, nodes * self.layout.length as usize)
    }

    /// Queues the sums over `rows` rows, which begin where `batch` says.
    pub fn sum(&mut self, stream: &Stream, batch: Batch, rows: usize) -> Result<()> {
        self.reserve(stream, batch, rows)?;
        self.node(stream, batch, rows, 0)
    }

    /// Takes note of how long the last pass took for each row.
    pub fn record(&mut self, row_seconds: f64) {
        if let Pass::Fused(pass) = &mut self.pass {
            pass.record(row_seconds);
        }
    }

    fn node(&self, stream: &Stream, batch: Batch, rows: usize, place: usize) -> Result<()> {
        if rows > self.chunk {
            let left = left_child(rows.div_ceil(BLOCK)) * BLOCK;
            self.node(stream, batch, left, place)?;
            self.node(stream, batch.after(left), rows - left, place + 1)?;
            return self.fold(stream, place, 2, 1);
        }
        let batch = Batch { count: rows as u32, ..batch };
        let nodes = self.nodes.at(place * self.layout.length as usize);
        match &self.pass {
            Pass::Fused(pass) => pass.run(stream, batch, nodes)?,
            Pass::Tiled(pass) => pass.run(stream, batch, nodes)?,
        }
        let (grouped, stack) = self.grouping(rows);
        self.fold(stream, place, rows.div_ceil(grouped * BLOCK), stack)
    }

    fn grouping(&self, rows: usize) -> (usize, usize) {
        match &self.pass {
            Pass::Fused(_) => (1, 1),
            Pass::Tiled(pass) => pass.grouping(rows.div_ceil(BLOCK)),
        }
    }

    /// Adds `count` nodes, which stand `apart` nodes apart, into the first, at `place`.
    fn fold(&self, stream: &Stream, place: usize, mut count: usize, mut apart: usize) -> Result<()> {
        let length = self.layout.length;
        let nodes = self.nodes.at(place * length as usize);
        while count > 1 {
            let job = Fold { nodes, count: count as u64, length, stride: apart as u64 * length };
            (count, apart) = (count.div_ceil(FAN_IN), apart * FAN_IN);
            stream.launch(&self.fold, Grid::each(count * length as usize), job)?;
        }
        Ok(())
    }
}

impl Batch {
    /// The same batch without its first `rows` rows.
    pub fn after(self, rows: usize) -> Self {
        match self.picked {
            0 => Self { first: self.first + rows as u64, ..self },
            picked => Self { picked: picked + (rows * size_of::<u32>()) as u64, ..self },
        }
    }
}
