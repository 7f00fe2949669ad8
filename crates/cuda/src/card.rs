//! The data on the card, and the requests that it answers.

use std::time::Instant;

use monolayer_core::order::scores_in_strands;
use monolayer_core::{Data, Float, Loss, Rows, Step, Sums, Want};
use monolayer_parallel::Threads;

use crate::arguments::{Batch, Root, Update, lanes, loss_code};
use crate::device::{Buffer, Device, Grid, Kernel, Stream};
use crate::error::{Error, Result};
use crate::tree::{Plan, Tree};
use crate::{tiled, upload};

/// The most features, and the most outputs. Kernels index within a tile in 32 bits.
const MOST_COLUMNS: usize = 1 << 24;

/// What the kernels need to know of `data`, without any address.
pub fn shape<T: Float>(data: &Data<T>) -> Result<Batch> {
    let width = data.features.width;
    if width.max(data.outputs) > MOST_COLUMNS {
        return Err(Error::Shape(MOST_COLUMNS));
    }
    let [rising, falling] = if let Loss::Tweedie(power) = data.loss { power.exponents() } else { [0.0; 2] };
    Ok(Batch {
        width: width as u32,
        stride: width.next_multiple_of(lanes::<T>()) as u32,
        outputs: data.outputs as u32,
        target_width: data.target_width as u32,
        loss: loss_code(data.loss),
        rising,
        falling,
        in_strands: scores_in_strands(width, data.outputs).into(),
        ..Batch::default()
    })
}

pub struct Card<T> {
    stream: Stream,
    shape: Batch,
    rows: usize,
    pub tree: Tree<T>,
    unpack: Kernel,
    update: Kernel,
    x: Buffer<T>,
    targets: Buffer<T>,
    weights: Buffer<T>,
    parameters: Buffer<T>,
    gradient: Buffer<T>,
    scale: Buffer<T>,
    picked: Buffer<u32>,
    picked_rows: Vec<u32>,
}

impl<T: Float> Card<T> {
    /// Uploads `data`, having first taken the memory that a pass over all of it needs.
    pub fn new(device: &Device, data: &Data<T>, plan: Plan, threads: &Threads) -> Result<Self> {
        let (stream, shape, rows) = (device.stream()?, shape(data)?, data.features.rows().count());
        assert_eq!(data.targets.len(), rows * data.target_width);
        let nodes = |kernel| device.kernel(&format!("nodes-{}", T::NAME), kernel);
        let mut card = Self {
            stream,
            shape,
            rows,
            tree: Tree::new(device, &shape, plan)?,
            unpack: nodes("unpack")?,
            update: nodes("update")?,
            x: Buffer::default(),
            targets: Buffer::default(),
            weights: Buffer::default(),
            parameters: Buffer::default(),
            gradient: Buffer::default(),
            scale: Buffer::default(),
            picked: Buffer::default(),
            picked_rows: Vec::new(),
        };
        let stride = shape.stride as usize;
        card.stream.reserve(&mut card.x, tiled::padded_length(rows, stride))?;
        card.stream.reserve(&mut card.parameters, data.parameters())?;
        card.stream.reserve(&mut card.gradient, data.parameters())?;
        // This waits for the stream, so `x` has been cleared before other streams upload into it.
        card.stream.store(&mut card.targets, &data.targets)?;
        if let Some(weights) = &data.weights {
            assert_eq!(weights.len(), rows);
            card.stream.store(&mut card.weights, weights)?;
        }
        card.tree.reserve(&card.stream, shape, rows)?;
        upload::rows(device, &data.features, &card.x, stride, threads)?;
        Ok(card)
    }

    /// Changes the kernels. The data stays where it is.
    pub fn set_plan(&mut self, device: &Device, plan: Plan) -> Result<()> {
        self.tree = Tree::new(device, &self.shape, plan)?;
        self.tree.reserve(&self.stream, self.shape, self.rows)
    }

    pub fn pass(&mut self, parameters: &[T], rows: Rows, want: Want, sums: &mut Sums<T>) -> Result<()> {
        let batch = self.request(parameters, rows, want)?;
        let start = Instant::now();
        self.tree.sum(&self.stream, batch, rows.count())?;
        sums.gradient.resize(parameters.len(), T::ZERO);
        if want != Want::Loss {
            self.stream.launch(&self.unpack, Grid::each(parameters.len()), self.root(&self.gradient))?;
            self.stream.read(&self.gradient, &mut sums.gradient)?;
        }
        if want != Want::Gradient {
            self.stream.read(&self.tree.nodes, std::slice::from_mut(&mut sums.loss))?;
        }
        if want != Want::Loss && 2 * rows.count() >= self.rows {
            self.tree.record(start.elapsed().as_secs_f64() / rows.count() as f64);
        }
        Ok(())
    }

    /// Queues every step at once. The parameters cross the link once each way.
    pub fn descend(
        &mut self,
        parameters: &mut [T],
        order: &[u32],
        batch_size: usize,
        step: &Step<T>,
    ) -> Result<()> {
        assert_eq!(step.scale.len(), self.shape.width as usize);
        let batch = self.request(parameters, Rows::Picked(order), Want::Gradient)?;
        self.stream.store(&mut self.scale, &step.scale)?;
        for (index, rows) in order.chunks(batch_size).enumerate() {
            self.tree.sum(&self.stream, batch.after(index * batch_size), rows.len())?;
            let job = Update {
                root: self.root(&self.parameters),
                scale: self.scale.at(0),
                rate: step.factor(rows.len()).widen(),
                keep: step.keep.widen(),
                threshold: step.threshold.widen(),
                bias: step.bias.into(),
            };
            self.stream.launch(&self.update, Grid::each(parameters.len()), job)?;
        }
        self.stream.read(&self.parameters, parameters)
    }

    /// Sends what a request needs. The kernels check no index, so a caller's fault stops here.
    fn request(&mut self, parameters: &[T], rows: Rows, want: Want) -> Result<Batch> {
        assert_eq!(parameters.len(), self.shape.outputs as usize * (self.shape.width as usize + 1));
        self.stream.write(&self.parameters, 0, parameters)?;
        let (first, picked) = match rows {
            // The products fill their last tiles from the rows that follow, which may hold anything.
            Rows::Span(start, end) if end < self.rows && self.tree.is_tiled() => {
                let listed: Vec<u32> = (start as u32..end as u32).collect();
                return self.request(parameters, Rows::Picked(&listed), want);
            }
            Rows::Span(start, end) => {
                assert!(start < end && end <= self.rows);
                (start as u64, 0)
            }
            Rows::Picked(rows) => {
                // A held-out split names the same rows in every pass.
                if self.picked_rows != rows {
                    assert!(rows.iter().all(|&row| (row as usize) < self.rows));
                    self.picked_rows.clear();
                    self.stream.store(&mut self.picked, rows)?;
                    self.picked_rows.extend_from_slice(rows);
                }
                (0, self.picked.at(0))
            }
        };
        Ok(Batch {
            x: self.x.at(0),
            targets: self.targets.at(0),
            weights: self.weights.at(0),
            parameters: self.parameters.at(0),
            picked,
            first,
            wants_gradient: (want != Want::Loss).into(),
            ..self.shape
        })
    }

    fn root(&self, out: &Buffer<T>) -> Root {
        Root {
            node: self.tree.nodes.at(0),
            out: out.at(0),
            layout: self.tree.layout,
            width: self.shape.width.into(),
            outputs: self.shape.outputs.into(),
        }
    }
}
