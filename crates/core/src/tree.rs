//! How blocks are added: pairwise, in a tree whose shape follows from their number alone.
//!
//! A node's left child covers the largest power of two below its count. So `2ʲ` leaves that start
//! at a multiple of `2ʲ` are one node, as is the shorter group at the end, and these nodes combine
//! by the same rule. Threads, GPU blocks and machines each take such groups, and move no sum.

use std::ops::Range;

use crate::{Float, Scratch, vectorized};

/// How many of a node's two or more leaves its left child covers. This is the tree's whole shape.
#[inline]
pub const fn left_child(count: usize) -> usize {
    1 << (count - 1).ilog2()
}

/// The two halves of a node of two or more leaves.
#[inline]
fn children(node: Range<usize>) -> [Range<usize>; 2] {
    let middle = node.start + left_child(node.len());
    [node.start..middle, middle..node.end]
}

/// What a node is added to, in the tree over so many leaves. The root has no sibling.
pub fn sibling(node: &Range<usize>, leaves: usize) -> Option<Range<usize>> {
    let (mut ancestor, mut sibling) = (0..leaves, None);
    while ancestor.len() > node.len().max(1) {
        let [left, right] = children(ancestor);
        (ancestor, sibling) =
            if left.contains(&node.start) { (left, Some(right)) } else { (right, Some(left)) };
    }
    sibling
}

/// The fewest nodes that make up a span of leaves, from left to right, in the tree over so many.
pub fn cover(span: Range<usize>, leaves: usize) -> Vec<Range<usize>> {
    let (mut nodes, mut open) = (Vec::new(), Vec::from_iter(Some(0..leaves)));
    while let Some(node) = open.pop() {
        if span.start <= node.start && node.end <= span.end {
            nodes.push(node);
        } else if span.start < node.end && node.start < span.end {
            open.extend(children(node).into_iter().rev());
        }
    }
    nodes
}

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

/// Numbers that merge by adding, each to its like.
#[derive(Default)]
pub struct Totals<T>(pub Vec<T>);

impl<T: Float> Partial for Totals<T> {
    fn merge(&mut self, right: &Self) {
        add(&mut self.0, &right.0);
    }
}

/// `sums += right`.
pub fn add<T: Float>(sums: &mut [T], right: &[T]) {
    vectorized!(for (sum, &right) in sums.iter_mut().zip(right) {
        *sum += right;
    });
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
    let [left, leaves] = children(leaves);
    node(left, total, spare, leaf);
    let (right, spare) = spare.split_at_mut(1);
    node(leaves, &mut right[0], spare, leaf);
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
