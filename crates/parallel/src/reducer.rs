//! Adding up the tree from whichever thread gets there.
//!
//! A thread that finishes a node looks for its sibling. If that is waiting, it adds the two and goes
//! on with their parent; if not, it leaves its own. Groups start in order, so few nodes ever wait,
//! and a slow core just takes fewer groups.

use std::ops::Range;
use std::sync::Mutex;

use monolayer_core::tree::{Partial, Schedule, Tree, sibling};
use monolayer_core::{Float, Scratch};

use crate::threads::{Threads, lock};

/// Enough that threads finish close together, and few enough that claiming them costs nothing.
const GROUPS_PER_THREAD: usize = 32;
/// The least work that repays claiming a group and adding it in.
const WORTH_A_GROUP: usize = 6_000;

#[derive(Default)]
pub(crate) struct TreeReducer<P> {
    /// Finished nodes, each with the groups that it covers.
    waiting: Mutex<Vec<(Range<usize>, P)>>,
    spare: Mutex<Vec<P>>,
}

impl<P: Partial> TreeReducer<P> {
    /// Overwrites `total` with the sum of `leaves` leaves, each of which takes roughly `nanoseconds`;
    /// `group` does so for a range that is a node.
    pub(crate) fn fold<W: Send>(
        &mut self,
        threads: &Threads,
        workers: &mut [W],
        (leaves, nanoseconds): (usize, usize),
        total: &mut P,
        group: impl Fn(&mut W, Range<usize>, &mut P) + Sync,
    ) {
        if let [only] = workers {
            return group(only, 0..leaves, total);
        }
        let least = (WORTH_A_GROUP / nanoseconds.max(1)).min(leaves / (2 * workers.len())).max(1);
        let size = 1 << (leaves / (workers.len() * GROUPS_PER_THREAD)).max(least).ilog2();
        let groups = leaves.div_ceil(size);
        let active = workers.len().min(groups);
        threads.deal(&mut workers[..active], 0..groups, |worker, index| {
            let mut partial = lock(&self.spare).pop().unwrap_or_default();
            group(worker, index * size..leaves.min((index + 1) * size), &mut partial);
            self.add_upwards(index..index + 1, groups, partial);
        });
        let (_, root) = lock(&self.waiting).pop().expect("the root has no sibling to wait for");
        lock(&self.spare).push(std::mem::replace(total, root));
    }

    fn add_upwards(&self, mut node: Range<usize>, groups: usize, mut partial: P) {
        loop {
            let (wanted, mut waiting) = (sibling(&node, groups), lock(&self.waiting));
            let Some(found) = waiting.iter().position(|(other, _)| Some(other) == wanted.as_ref()) else {
                return waiting.push((node, partial));
            };
            let (other, mut right) = waiting.swap_remove(found);
            drop(waiting);
            if other.start < node.start {
                std::mem::swap(&mut partial, &mut right);
            }
            partial.merge(&right);
            lock(&self.spare).push(right);
            node = node.start.min(other.start)..node.end.max(other.end);
        }
    }
}

impl Schedule for Threads {
    fn fold<T: Float, P: Partial>(
        &self,
        count: usize,
        nanoseconds: usize,
        leaf: impl Fn(usize, &mut Scratch<T>, &mut P) + Sync,
    ) -> P {
        let useful = self.useful(count.saturating_mul(nanoseconds)).min(count);
        let mut workers: Vec<(Scratch<T>, Tree<P>)> = (0..useful).map(|_| Default::default()).collect();
        let mut total = P::default();
        TreeReducer::default().fold(
            self,
            &mut workers,
            (count, nanoseconds),
            &mut total,
            |(scratch, tree), leaves, partial| {
                tree.fold(leaves, partial, |index, partial| leaf(index, scratch, partial));
            },
        );
        total
    }
}
