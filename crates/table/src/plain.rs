//! The fast path for plain numbers, where reading a file spends most of its time.
//!
//! A loop over digits ends at a place that the processor cannot predict. Here eight bytes are classified
//! at once inside an integer, the decimal mark is squeezed out by a shift, and the digits become
//! a number by three multiplications. The result is correctly rounded, like any other float parser's.

/// The bytes that [`number`] may look at.
pub(crate) const WINDOW: usize = 40;

const EACH_BYTE: u64 = u64::MAX / 0xff;
const TOP_BITS: u64 = 0x80 * EACH_BYTE;
const POWERS_OF_FIVE: [u64; 24] = {
    let (mut powers, mut exponent) = ([1; 24], 1);
    while exponent < powers.len() {
        powers[exponent] = 5 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// The finite number at the start of `text`, with `mark` as its decimal mark, and its length.
#[inline(always)]
pub(crate) fn number(text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    match without_exponent(text, mark) {
        Some((_, length)) if text[length] | 0x20 == b'e' => general(text, mark),
        None => general(text, mark),
        found => found,
    }
}

#[inline(never)]
fn general(text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    let swapped = text.map(|byte| {
        if byte == mark {
            b'.'
        } else if byte == b'.' {
            mark
        } else {
            byte
        }
    });
    let parsed = fast_float2::parse_partial(swapped).ok();
    parsed.filter(|&(number, length): &(f64, _)| number.is_finite() && length < WINDOW)
}

/// The top bit of each byte that is above `limit`.
#[inline(always)]
fn above(bytes: u64, limit: u8) -> u64 {
    (((bytes & !TOP_BITS) + u64::from(0x7f - limit) * EACH_BYTE) | bytes) & TOP_BITS
}

/// What up to eight bytes add to a number.
struct Piece {
    value: u64,
    length: usize,
    /// The index of the decimal mark; `length` or more if there is none.
    mark: usize,
}

/// Reads digits and at most one mark. `ignored` masks bytes that count as zeros.
#[inline(always)]
fn piece(text: &[u8], mark: Option<u8>, ignored: u64) -> Piece {
    let first = |flags: u64| flags.trailing_zeros() as usize / 8;
    let raw = u64::from_le_bytes(*text.first_chunk().expect("within the window"));
    let bytes = (raw ^ (u64::from(b'0') * EACH_BYTE)) & !ignored;
    let marks = mark.map_or(0, |mark| above(raw ^ (u64::from(mark) * EACH_BYTE), 0) ^ TOP_BITS);
    let first_mark = marks & marks.wrapping_neg();
    let (length, mark) = (first(above(bytes, 9) ^ first_mark), first(marks));
    // The digits before the mark move up to take its place, and all move up against the end.
    let up_to_mark = if mark < length { (first_mark << 1).wrapping_sub(1) } else { 0 };
    let digits = ((bytes << 8 & up_to_mark) | (bytes & !up_to_mark)).unbounded_shl(64 - 8 * length as u32);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Piece { value: fours.wrapping_mul(10_000 << 32 | 1) >> 32, length, mark }
}

#[inline(always)]
fn without_exponent(text: &[u8; WINDOW], mark: u8) -> Option<(f64, usize)> {
    let power_of_ten = |exponent: usize| POWERS_OF_FIVE[exponent] << exponent;
    let negative = text[0] == b'-';
    let Piece { value: mut mantissa, mut length, mark: mut mark_at } =
        piece(text, Some(mark), 0xff * u64::from(negative));
    if length <= usize::from(negative) + usize::from(mark_at < length) {
        return None;
    }
    for start in [8, 16] {
        if length == start {
            let next = if mark_at < start {
                piece(&text[start..], None, 0)
            } else {
                piece(&text[start..], Some(mark), 0)
            };
            let digits = next.length - usize::from(next.mark < next.length);
            mantissa = mantissa.checked_mul(power_of_ten(digits))?.checked_add(next.value)?;
            mark_at = if mark_at < start { mark_at } else { start + next.mark };
            length += next.length;
        }
    }
    let places = length.saturating_sub(mark_at + 1);
    let magnitude = match length {
        // Both are exact in f64, so the division rounds once.
        ..16 => mantissa as i64 as f64 / power_of_ten(places) as i64 as f64,
        16..24 => divide_exactly(mantissa, places),
        _ => return None,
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
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn check(text: &str, after: u8) {
        let expected = text.parse::<f64>().ok().filter(|number| number.is_finite()).map(f64::to_bits);
        for mark in [".", ","] {
            let mut window = [after; WINDOW];
            window[..text.len()].copy_from_slice(text.replace('.', mark).as_bytes());
            let whole = number(&window, mark.as_bytes()[0]).filter(|&(_, length)| length == text.len());
            assert_eq!(whole.map(|(number, _)| number.to_bits()), expected, "{text}");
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
