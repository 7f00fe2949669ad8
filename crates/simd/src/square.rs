//! Moving values between lanes: a square of registers, transposed or summed row by row.
#![allow(unsafe_code)]

use fearless_simd::Simd;
use monolayer_core::{Float, Tile};

use crate::vector::{MOST_LANES, Register, lanes, load_from, splat, unrolled};

/// A register for each lane; those past the instruction set's lanes are unused.
pub(crate) type Square<T, S> = [Register<T, S>; MOST_LANES];

/// Cuts both registers into pieces of `PIECE` lanes, and swaps the odd pieces of the first with the
/// even pieces of the second. This is the one primitive that each instruction set adds.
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

        let bytes = const { (size_of::<Register<T, S>>(), PIECE * size_of::<T>()) };
        #[cfg(target_arch = "x86_64")]
        match bytes {
            (32, 4) => {
                by!(__m256: a, b => _mm256_blend_ps(a, _mm256_moveldup_ps(b), 0xaa), _mm256_blend_ps(_mm256_movehdup_ps(a), b, 0xaa))
            }
            (32, 8) => by!(__m256d: a, b => _mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)),
            (32, 16) => {
                by!(__m256d: a, b => _mm256_permute2f128_pd(a, b, 0x20), _mm256_permute2f128_pd(a, b, 0x31))
            }
            (64, 4) => {
                by!(__m512: a, b => _mm512_mask_moveldup_ps(a, 0xaaaa, b), _mm512_mask_movehdup_ps(b, 0x5555, a))
            }
            (64, 8) => by!(__m512d: a, b => _mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)),
            (64, 16) => {
                by!(__m512d: a, b => _mm512_mask_permutex_pd(a, 0xcc, b, 0x44), _mm512_mask_permutex_pd(b, 0x33, a, 0xee))
            }
            (64, 32) => {
                by!(__m512d: a, b => _mm512_shuffle_f64x2(a, b, 0x44), _mm512_shuffle_f64x2(a, b, 0xee))
            }
            _ => {}
        }
        #[cfg(target_arch = "aarch64")]
        match bytes {
            (16, 4) => by!(float32x4_t: a, b => vtrn1q_f32(a, b), vtrn2q_f32(a, b)),
            (16, 8) => by!(float64x2_t: a, b => vtrn1q_f64(a, b), vtrn2q_f64(a, b)),
            _ => {}
        }
    }
    let (mut low, mut high) = (first, second);
    for lane in (0..lanes::<T, S>()).filter(|lane| lane & PIECE != 0) {
        (low[lane], high[lane - PIECE]) = (second[lane - PIECE], first[lane]);
    }
    [low, high]
}

/// Loads a square from where its rows start, and transposes it.
///
/// # Safety
/// A register's worth of values must be readable `offset` after each start that has a lane.
#[inline(always)]
pub(crate) unsafe fn load_transposed<T: Float, S: Simd>(
    simd: S,
    starts: &[*const T; MOST_LANES],
    offset: usize,
) -> Square<T, S> {
    /// Swaps one bit of each value's register number with that bit of its lane number.
    #[inline(always)]
    fn round<T: Float, S: Simd, const PIECE: usize>(square: &mut Square<T, S>) {
        unrolled!(pair < if PIECE < lanes::<T, S>() { lanes::<T, S>() / 2 } else { 0 } => {
            let upper = pair / PIECE * 2 * PIECE + pair % PIECE;
            [square[upper], square[upper + PIECE]] = exchange::<T, S, PIECE>(square[upper], square[upper + PIECE]);
        });
    }

    let mut square = [splat(simd, T::ZERO); MOST_LANES];
    unrolled!(lane < lanes::<T, S>() => {
        // SAFETY: the caller's promise.
        square[lane] = unsafe { load_from(simd, starts[lane].add(offset)) };
    });
    round::<T, S, 8>(&mut square);
    round::<T, S, 4>(&mut square);
    round::<T, S, 2>(&mut square);
    round::<T, S, 1>(&mut square);
    square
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

/// Where each row of a square starts, with `length` values readable. Past the last of `rows` rows,
/// that one stands in.
#[inline(always)]
pub(crate) fn row_starts<T: Float, S: Simd>(
    x: Tile<T>,
    first: usize,
    rows: usize,
    length: usize,
) -> [*const T; MOST_LANES] {
    let last = x.values[(rows - 1) * x.stride..][..length].as_ptr();
    let mut starts = [last; MOST_LANES];
    unrolled!(lane < lanes::<T, S>() => {
        starts[lane] = last.min(x.values.as_ptr().wrapping_add((first + lane) * x.stride));
    });
    starts
}
