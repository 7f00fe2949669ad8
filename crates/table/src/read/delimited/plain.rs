//! The fast path for plain numbers, where reading a file spends most of its time.
//!
//! A loop over digits ends at a place that the processor cannot predict. Here sixteen bytes are classified at
//! once, one shuffle squeezes the decimal mark out and lines the digits up, and a few multiplications make them
//! an integer. The result is correctly rounded, like any other float parser's.
//!
//! Against `fast_float2` alone, a file of decimals with 4 or 17 digits is read and encoded 1.35 times as fast, and
//! MNIST's short integers 0.92 times (one thread, 9 to 29 MB, best of nine).

use fearless_simd::{prelude::*, u8x16, u16x8, u32x4, u64x2};

/// The bytes that [`number`] may look at.
pub(crate) const WINDOW: usize = 40;
/// As a decimal mark, a byte that UTF-8 never holds, so that only whole numbers are read.
pub(crate) const NO_MARK: u8 = 0xff;

const POWERS_OF_FIVE: [u64; 24] = {
    let (mut powers, mut exponent) = ([1; 24], 1);
    while exponent < powers.len() {
        powers[exponent] = 5 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// By a number's length and its mark's index, the shuffle that moves its digits to the end of a vector of zeros.
static RIGHT_ALIGN: [[[u8; 16]; 17]; 17] = {
    let (mut table, mut entry) = ([[[0xff; 16]; 17]; 17], 0);
    while entry < 17 * 17 {
        let (length, mark) = (entry / 17, entry % 17);
        let (mut from, mut to) = (length, 16);
        while from > 0 {
            from -= 1;
            if from != mark {
                to -= 1;
                table[length][mark][to] = from as u8;
            }
        }
        entry += 1;
    }
    table
};

/// The finite number at the start of `text`, with `mark` as its decimal mark, and its length.
#[inline(always)]
pub(crate) fn number<S: Simd>(simd: S, text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    match without_exponent(simd, text, mark) {
        Some((_, length)) if text[length] | 0x20 == b'e' => general(text, mark),
        None => general(text, mark),
        found => found,
    }
}

#[inline(never)]
fn general(text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    let swapped = text.map(|byte| match byte {
        _ if byte == mark => b'.',
        b'.' => mark,
        _ => byte,
    });
    let parsed = fast_float2::parse_partial(swapped).ok();
    parsed.filter(|&(number, length): &(f64, _)| number.is_finite() && length < WINDOW)
}

/// What up to sixteen bytes add to a number.
struct Piece {
    value: u64,
    length: usize,
    /// The index of the decimal mark, or `length` if there is none.
    mark: usize,
}

/// Reads digits and at most one mark. If `signed`, the first byte counts as a zero.
#[inline(always)]
fn piece<S: Simd>(simd: S, text: &[u8], mark: u8, signed: bool) -> Piece {
    let bytes = u8x16::from_slice(simd, &text[..16]);
    let values = bytes - b'0';
    let is_digit = values.simd_le(9);
    let stops = !(is_digit.to_bitmask() as u16 as u32 | u32::from(signed));
    let first_mark = stops & stops.wrapping_neg() & bytes.simd_eq(mark).to_bitmask() as u16 as u32;
    let (length, mark) = ((stops ^ first_mark).trailing_zeros() as usize, stops.trailing_zeros() as usize);
    let right_align = u8x16::from_slice(simd, &RIGHT_ALIGN[length][mark]);
    let digits = is_digit.select(values, u8x16::splat(simd, 0)).swizzle_dyn_precise(right_align);
    let pairs = (digits.bitcast::<u16x8<S>>() * (10 << 8 | 1)) >> 8;
    let fours = ((pairs.bitcast::<u32x4<S>>() * (100 << 16 | 1)) >> 16).bitcast::<u64x2<S>>();
    let eight = |fours: u64| fours.wrapping_mul(10_000 << 32 | 1) >> 32;
    Piece { value: eight(fours[0]) * 100_000_000 + eight(fours[1]), length, mark }
}

#[inline(always)]
fn without_exponent<S: Simd>(simd: S, text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    let power_of_ten = |exponent: usize| POWERS_OF_FIVE[exponent] << exponent;
    let negative = text[0] == b'-';
    let first = piece(simd, text, mark, negative);
    let (has_mark, places) = (first.mark < first.length, first.length.saturating_sub(first.mark + 1));
    let (magnitude, length) = if first.length <= usize::from(negative) + usize::from(has_mark) {
        return None;
    } else if first.length < 16 {
        // Both are exact in f64, so the division rounds once.
        (first.value as i64 as f64 / power_of_ten(places) as i64 as f64, first.length)
    } else {
        let rest = piece(simd, &text[16..], NO_MARK, false);
        if !has_mark || rest.length >= 8 {
            return None;
        }
        let mantissa = first.value.checked_mul(power_of_ten(rest.length))?.checked_add(rest.value)?;
        (divide_exactly(mantissa, places + rest.length), 16 + rest.length)
    };
    Some((f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63), length))
}

/// `mantissa / 10^places`, rounded once.
#[inline(always)]
fn divide_exactly(mantissa: u64, places: usize) -> f64 {
    // Shifted so that the quotient has 62 or 63 bits. Its lowest then records whether anything remained.
    let divisor = 2 * POWERS_OF_FIVE[places];
    let shift = 62 + (mantissa | 1).leading_zeros() - divisor.leading_zeros();
    let scaled = u128::from(mantissa) << shift;
    let quotient = (scaled / u128::from(divisor)) as u64;
    let remained = u128::from(quotient) * u128::from(divisor) != scaled;
    (quotient | u64::from(remained)) as i64 as f64
        * f64::from_bits((1024 - u64::from(shift) - places as u64) << 52)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn check(text: &str, after: u8) {
        let expected = text.parse::<f64>().ok().filter(|number| number.is_finite()).map(f64::to_bits);
        for mark in [".", ","] {
            let mut window = [after; WINDOW];
            window[..text.len()].copy_from_slice(text.replace('.', mark).as_bytes());
            for level in [Level::new(), Level::fallback()] {
                let whole = dispatch!(level, simd => number(simd, &window, mark.as_bytes()[0]))
                    .filter(|&(_, length)| length == text.len());
                assert_eq!(whole.map(|(number, _)| number.to_bits()), expected, "{text}");
            }
        }
    }

    #[test]
    fn edges_agree_with_the_standard_library() {
        let texts = "- . -. 0 -0 -0.0 5. .5 1.2.3 1e5 1e --1 +1 1e999 999999999999999 9007199254740993 18446744073709551615 \
                     9007199254740993. 4503599627370496.5 450359962737049.65 562949953421312.0625 562949953421312.1875 \
                     562949953421312.06251 0.0000000000000000 .0000000000000000000001 1.8446744073709551615 \
                     1.8446744073709551616 123456789012345. .123456789012345";
        texts.split(' ').for_each(|text| check(text, b';'));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn decimals_agree_with_the_standard_library(
            negative: bool, digits: u128, length in 1..26usize, point in 0..30usize, zeros in 0..6usize,
            after in prop::sample::select(&b";\n\r\t \"/:\xc3"[..]),
        ) {
            let mut text = format!("{}{:026}", "0".repeat(zeros), digits % 10u128.pow(26));
            text.truncate(length);
            if point <= text.len() {
                text.insert(point, '.');
            }
            check(&format!("{}{text}", if negative { "-" } else { "" }), after);
        }
    }
}
