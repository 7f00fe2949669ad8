//! How blocks are added: pairwise, in a tree whose shape follows from their number alone.
//!
//! A node's left child covers the largest power of two below its count. So `2ʲ` leaves that start
//! at a multiple of `2ʲ` are one node, as is the shorter group at the end, and these nodes combine
//! by the same rule. Threads, GPU blocks and machines each take such groups, and move no sum.

use std::ops::Range;

use crate::{Float, Scratch};

/// The sums over some consecutive blocks.
pub trait Partial: Default + Send {
    /// Takes in the sums of the blocks that follow.
    fn merge(&mut self, right: &Self);
}

/// Lists merge by joining, which lets a fold collect a value per row.
impl<T: Clone + Send> Partial for Vec<T> {
    fn merge(&mut self, right: &Self) {
        self.extend_from_slice(right);
    }
}

/// The stack of partial sums that a fold needs, kept to be used again.
#[derive(Default)]
pub struct Tree<P> {
    spare: Vec<P>,
}

impl<P: Partial> Tree<P> {
    /// Overwrites `total` with the tree's sum of one or more leaves. `leaf` is called for each in
    /// order, and must overwrite its second argument.
    #[inline]
    pub fn fold(&mut self, leaves: Range<usize>, total: &mut P, mut leaf: impl FnMut(usize, &mut P)) {
        if leaves.len() == 1 {
            return leaf(leaves.start, total);
        }
        let depth = leaves.len().ilog2() as usize;
        if self.spare.len() < depth {
            self.spare.resize_with(depth, P::default);
        }
        node(leaves, total, &mut self.spare, &mut leaf);
    }
}

fn node<P: Partial>(
    leaves: Range<usize>,
    total: &mut P,
    spare: &mut [P],
    leaf: &mut impl FnMut(usize, &mut P),
) {
    if leaves.len() == 1 {
        return leaf(leaves.start, total);
    }
    let middle = leaves.start + (1 << (leaves.len() - 1).ilog2());
    node(leaves.start..middle, total, spare, leaf);
    let (right, spare) = spare.split_at_mut(1);
    node(middle..leaves.end, &mut right[0], spare, leaf);
    total.merge(&right[0]);
}

/// Who computes which node of the tree. It changes the time, never the result.
pub trait Schedule {
    /// The tree's sum of `count` leaves, each of which takes roughly `nanoseconds`.
    fn fold<T: Float, P: Partial>(
        &self,
        count: usize,
        nanoseconds: usize,
        leaf: impl Fn(usize, &mut Scratch<T>, &mut P) + Sync,
    ) -> P;
}

/// Every node on the calling thread.
pub struct InOrder;

impl Schedule for InOrder {
    fn fold<T: Float, P: Partial>(
        &self,
        count: usize,
        _nanoseconds: usize,
        leaf: impl Fn(usize, &mut Scratch<T>, &mut P) + Sync,
    ) -> P {
        let (mut scratch, mut total) = (Scratch::default(), P::default());
        Tree::default().fold(0..count, &mut total, |index, partial| leaf(index, &mut scratch, partial));
        total
    }
}
