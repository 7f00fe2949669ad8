//! Getting the matrix to the card. The driver would stage it on one thread, at a fraction of the
//! link's rate, so several threads stage it here, and shift and pad the rows on the way.

use std::sync::OnceLock;

use monolayer_core::{Features, Float};
use monolayer_parallel::Threads;

use crate::device::{Buffer, Device};
use crate::error::Result;

/// Bytes that a thread stages at a time.
const PIECE: usize = 2 << 20;
/// Pieces that repay a thread's page-locked memory.
const PIECES_FOR_A_THREAD: usize = 16;
/// More threads than this only wait for the link.
const MOST_THREADS: usize = 16;

/// Writes the shifted rows to `x`, `stride` apart.
pub fn rows<T: Float>(
    device: &Device,
    features: &Features<T>,
    x: &Buffer<T>,
    stride: usize,
    threads: &Threads,
) -> Result<()> {
    let width = features.width;
    let piece_rows = (PIECE / size_of::<T>()).div_ceil(stride).min(features.rows().count());
    let pieces = features.values.chunks(piece_rows * width);
    let count = pieces.len().div_ceil(PIECES_FOR_A_THREAD).min(threads.count()).min(MOST_THREADS);
    let streams = (0..count).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
    let failure = OnceLock::new();
    let mut pinned = device.pinned_zeros::<T>(count * piece_rows * stride)?;
    let mut workers: Vec<_> = streams.iter().zip(pinned.values().chunks_mut(piece_rows * stride)).collect();
    threads.deal(&mut workers, pieces.enumerate(), |(stream, room), (index, piece)| {
        let room = &mut room[..piece.len() / width * stride];
        stage(piece, features, room, stride);
        if let Err(error) = stream.write(x, index * piece_rows * stride, room) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn stage<T: Float>(piece: &[T], features: &Features<T>, room: &mut [T], stride: usize) {
    if features.shift.is_none() && stride == features.width {
        return room.copy_from_slice(piece);
    }
    for (staged, stored) in room.chunks_mut(stride).zip(piece.chunks(features.width)) {
        features.shift_row(stored, 0, &mut staged[..features.width]);
    }
}
