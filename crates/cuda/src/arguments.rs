//! What the host and the kernels must agree on. The kernels get these definitions from here.

use std::mem::discriminant;

use monolayer_core::Loss;

/// The address of some floats on the device.
pub type Reals = u64;
/// The address of some row indices on the device.
pub type Indices = u64;

/// Bytes that a thread moves in one instruction.
pub const VECTOR: usize = 16;
/// Threads that run in step.
pub const WARP: usize = 32;

/// Floats in a vector.
pub const fn lanes<T>() -> usize {
    VECTOR / size_of::<T>()
}

/// The number by which the kernels know a loss.
pub fn loss_code(loss: Loss) -> u32 {
    Loss::ALL.iter().take_while(|other| discriminant(*other) != discriminant(&loss)).count() as u32
}

/// Defines constants and structs in Rust, and keeps them as CUDA source too.
macro_rules! shared {
    ($($(#[$about:meta])* const $constant:ident = $value:expr;)*
     ---
     $($(#[$doc:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $kind:ident,)* })*) => {
        $($(#[$about])* pub const $constant: usize = $value;)*
        $($(#[$doc])* #[derive(Clone, Copy, Default)] #[repr(C)]
        pub struct $name { $($(#[$note])* pub $field: $kind,)* })*

        #[cfg(test)]
        pub const SOURCE: &str = concat!(
            $("constexpr u32 ", stringify!($constant), " = ", $value, ";\n",)*
            $("struct ", stringify!($name), " {", $(" ", stringify!($kind), " ", stringify!($field), ";",)* " };\n",)*
        );
    };
}

// None of these constants changes the bits.
shared! {
    /// The most threads in a thread block of the fused kernel.
    const MOST_THREADS = 1024;
    /// Threads in a thread block of a product by plain multiply-adds.
    const PLAIN_THREADS = 128;
    /// Threads in a thread block of a product on the tensor cores.
    const TENSOR_THREADS = 256;
    /// Rows or features in a tile of a product.
    const TILE = 128;
    /// Terms of a product in one slice of shared memory.
    const DEPTH = 16;
    /// Slices that a product keeps in shared memory.
    const STAGES = 3;
    /// Values after each line of a slice, which spread a column over the banks.
    const PADDING = 4;
    /// The most blocks that one thread block of a product adds up. A power of two.
    const MOST_GROUPED = 8;
    /// Nodes that one launch adds into one. A power of two.
    const FAN_IN = 32;
    ---
    /// Some rows, and the parameters at which to take their sums.
    struct Batch {
        /// Shifted rows, `stride` apart, with zeros between.
        x: Reals,
        targets: Reals,
        /// Null if every row weighs 1.
        weights: Reals,
        parameters: Reals,
        /// Null if the rows follow on from `first`.
        picked: Indices,
        first: u64,
        /// Tweedie's `2 − power` and `power − 1`.
        rising: f64,
        falling: f64,
        count: u32,
        width: u32,
        stride: u32,
        outputs: u32,
        target_width: u32,
        /// Its [`loss_code`].
        loss: u32,
        in_strands: u32,
        wants_gradient: u32,
    }

    /// Where a node of the tree keeps its sums. Its first vector holds the loss, as an `f64`.
    struct Layout {
        length: u64,
        biases: u64,
        weights: u64,
        output_stride: u64,
        feature_stride: u64,
    }

    /// The work of the fused kernel.
    struct Fused {
        batch: Batch,
        /// One for each block.
        nodes: Reals,
        layout: Layout,
        /// A power of two.
        tile_rows: u32,
        /// Tiles in shared memory; 1 to 3.
        stages: u32,
        /// Groups of outputs.
        groups: u32,
        /// Runs of features whose scores are kept apart.
        runs: u32,
        /// Lanes that share a row's residuals.
        team: u32,
        /// Vectors from one row of a tile to the next.
        pitch: u32,
        /// Values from one output's scores to the next's.
        line: u32,
        /// This and the rest are places in shared memory, in vectors.
        weights_at: u32,
        biases_at: u32,
        scores_at: u32,
        losses_at: u32,
        bias_strands_at: u32,
        loss_strands_at: u32,
    }

    /// The work of a tiled product: `x` or its transpose, times `right`.
    struct Product {
        x: Reals,
        right: Reals,
        out: Reals,
        /// Values from one group's result to the next's.
        group_stride: u64,
        /// Values from one partial sum of a group to the next.
        stack_stride: u64,
        stride: u32,
        tiles: u32,
        panels: u32,
        terms: u32,
        /// Terms that one thread block adds up.
        group_terms: u32,
    }

    /// The work of the kernels around the products.
    struct Between {
        batch: Batch,
        /// A line of `columns` for each row: scores, and then residuals.
        scores: Reals,
        /// One for each row.
        losses: Reals,
        out: Reals,
        group_stride: u64,
        /// Where a node keeps the biases' sums.
        biases: u64,
        columns: u32,
        team: u32,
        /// Vectors from one row's scores to the next's in shared memory; 0 if they do not fit there.
        pitch: u32,
    }

    /// `count` nodes of `length` values, `stride` apart.
    struct Fold {
        nodes: Reals,
        count: u64,
        length: u64,
        stride: u64,
    }

    /// The sums over a whole request, and where their use is written.
    struct Root {
        node: Reals,
        out: Reals,
        layout: Layout,
        width: u64,
        outputs: u64,
    }

    /// A step down the root's gradient. Its figures are the data's type, widened.
    struct Update {
        root: Root,
        scale: Reals,
        rate: f64,
        keep: f64,
        threshold: f64,
        bias: u32,
    }
}
