//! Moving values between lanes: a square of registers, transposed or summed row by row.
#![allow(unsafe_code)]

use fearless_simd::Simd;
use monolayer_core::Float;

use crate::prefetcher::Prefetcher;
use crate::vector::{MOST_LANES, Register, lanes, load_from, splat, store, unrolled};
use crate::window::Window;

/// A register for each lane; those past the instruction set's lanes are unused.
pub(crate) type Square<T, S> = [Register<T, S>; MOST_LANES];

/// Cuts both registers into pieces of `PIECE` lanes, and swaps the odd pieces of the first with the
/// even pieces of the second. This is the one primitive that each instruction set adds. Four `f32`
/// lanes are interleaved instead, which is quicker, and after pieces of 2 and 1 comes to the same.
#[inline(always)]
fn exchange<T: Float, S: Simd, const PIECE: usize>(
    first: Register<T, S>,
    second: Register<T, S>,
) -> [Register<T, S>; 2] {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        /// Runs intrinsics on the two registers, seen as the type `$raw` of the same size.
        macro_rules! by {
            ($raw:ty: $a:ident, $b:ident => $low:expr, $high:expr) => {
                // SAFETY: the registers are plain bits of this size, and a register of this size
                // carries the token of the instruction set that has these intrinsics.
                return unsafe {
                    let [$a, $b]: [$raw; 2] = std::mem::transmute_copy(&[first, second]);
                    std::mem::transmute_copy(&[$low, $high])
                }
            };
        }
        #[cfg(target_arch = "aarch64")]
        use std::arch::aarch64::*;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::*;

        let bytes = const { (size_of::<Register<T, S>>(), PIECE * size_of::<T>(), size_of::<T>()) };
        #[cfg(target_arch = "x86_64")]
        match bytes {
            (32, ..16, 4) => by!(__m256: a, b => _mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)),
            (32, ..16, 8) => by!(__m256d: a, b => _mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)),
            (32, 16, _) => {
                by!(__m256d: a, b => _mm256_permute2f128_pd(a, b, 0x20), _mm256_permute2f128_pd(a, b, 0x31))
            }
            (64, ..16, 4) => by!(__m512: a, b => _mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b)),
            (64, ..16, 8) => by!(__m512d: a, b => _mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)),
            (64, 16, _) => {
                by!(__m512d: a, b => _mm512_mask_permutex_pd(a, 0xcc, b, 0x44), _mm512_mask_permutex_pd(b, 0x33, a, 0xee))
            }
            (64, 32, _) => {
                by!(__m512d: a, b => _mm512_shuffle_f64x2(a, b, 0x44), _mm512_shuffle_f64x2(a, b, 0xee))
            }
            _ => {}
        }
        #[cfg(target_arch = "aarch64")]
        match bytes {
            (16, _, 4) => by!(float32x4_t: a, b => vzip1q_f32(a, b), vzip2q_f32(a, b)),
            (16, _, 8) => by!(float64x2_t: a, b => vzip1q_f64(a, b), vzip2q_f64(a, b)),
            _ => {}
        }
    }
    let (mut low, mut high) = (first, second);
    for lane in (0..lanes::<T, S>()).filter(|lane| lane & PIECE != 0) {
        (low[lane], high[lane - PIECE]) = (second[lane - PIECE], first[lane]);
    }
    [low, high]
}

/// Transposing a register takes about as long as this many multiply-adds.
pub(crate) const TRANSPOSE_WORK: usize = 3;

/// Writes a line of the rows for each of `columns` columns, with both counts padded to whole registers.
/// The lines are `stride` apart, and `place` says where a row goes in the first.
#[inline(always)]
pub(crate) fn transpose<T: Float, S: Simd>(
    simd: S,
    x: Window<T>,
    columns: usize,
    out: &mut [T],
    stride: usize,
    place: impl Fn(usize) -> usize,
    ahead: &mut Prefetcher,
) {
    /// Exchanges pieces between the registers that are `PIECE` apart.
    #[inline(always)]
    fn round<T: Float, S: Simd, const PIECE: usize>(square: &mut Square<T, S>) {
        unrolled!(pair < if PIECE < lanes::<T, S>() { lanes::<T, S>() / 2 } else { 0 } => {
            let upper = pair / PIECE * 2 * PIECE + pair % PIECE;
            [square[upper], square[upper + PIECE]] = exchange::<T, S, PIECE>(square[upper], square[upper + PIECE]);
        });
    }

    let width = lanes::<T, S>();
    let (squares, bytes) = (columns.div_ceil(width), width * size_of::<Register<T, S>>());
    let (mut cursor, pace) = (*ahead, ahead.pace(bytes, TRANSPOSE_WORK * width));
    for first in (0..x.rows).step_by(width) {
        let starts = x.starts::<S>(first, squares * width);
        let out = &mut out[place(first)..][..(squares * width - 1) * stride + width];
        for column in (0..squares).map(|square| square * width) {
            cursor.step(bytes, pace);
            let mut square = [splat(simd, T::ZERO); MOST_LANES];
            unrolled!(lane < lanes::<T, S>() => {
                // SAFETY: `Window::starts` checked every square of each row.
                square[lane] = unsafe { load_from(simd, starts[lane].add(column)) };
            });
            round::<T, S, 8>(&mut square);
            round::<T, S, 4>(&mut square);
            round::<T, S, 2>(&mut square);
            round::<T, S, 1>(&mut square);
            unrolled!(lane < lanes::<T, S>() => {
                let start = (column + lane) * stride;
                // SAFETY: `out` was cut to end with the last line's register.
                store::<T, S>(square[lane], unsafe { out.get_unchecked_mut(start..start + width) });
            });
        }
    }
    cursor.hand_back(ahead);
}

/// Lane `r` of the result is the sum of register `r`, by halves, as strands are braided.
#[inline(always)]
pub(crate) fn sum_each<T: Float, S: Simd>(mut square: Square<T, S>) -> Register<T, S> {
    #[inline(always)]
    fn round<T: Float, S: Simd, const HALF: usize>(square: &mut Square<T, S>) {
        unrolled!(row < if HALF < lanes::<T, S>() { HALF } else { 0 } => {
            let [low, high] = exchange::<T, S, HALF>(square[row], square[row + HALF]);
            square[row] = low + high;
        });
    }

    round::<T, S, 8>(&mut square);
    round::<T, S, 4>(&mut square);
    round::<T, S, 2>(&mut square);
    round::<T, S, 1>(&mut square);
    square[0]
}
