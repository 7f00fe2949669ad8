//! The words of a text, in any script. `for_each_word` defines them, and [`Words`] finds the same ones faster.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};
use foldhash::HashMap;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Whether a letter's script puts no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Visits each run of letters and digits, in lower case. In a script without spaces, each letter is a word.
fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    let text = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().collect::<String>().to_lowercase()
    };
    // Where the word so far starts, and whether only marks may join it.
    let mut open: Option<(usize, bool)> = None;
    for (at, letter) in text.char_indices() {
        if !letter.is_ascii() && is_combining_mark(letter) {
            continue;
        }
        let (is_letter, stands_alone) = (letter.is_alphanumeric(), is_unspaced(letter));
        if let Some((start, _)) = open.take_if(|(_, is_closed)| *is_closed || stands_alone || !is_letter) {
            visit(&text[start..at]);
        }
        open = open.or(is_letter.then_some((at, stands_alone)));
    }
    if let Some((start, _)) = open {
        visit(&text[start..]);
    }
}

/// The bytes in each word of a text, by the plain split or by the fast one. It is for the benchmarks.
#[doc(hidden)]
pub fn word_lengths(text: &str, is_plain: bool) -> Vec<usize> {
    let mut lengths = Vec::new();
    if is_plain {
        for_each_word(text, |word| lengths.push(word.len()));
    } else {
        lengths.extend(Words::default().split(text).map(|key| match key {
            Key::Short(packed) => SHORT - packed.leading_zeros() as usize / 8,
            Key::Long(bytes) => bytes.len(),
        }));
    }
    lengths
}

/// A word of up to this many bytes is its own key, with no hashing loop or `memcmp`.
const SHORT: usize = size_of::<u128>();
const BLOCK: usize = u64::BITS as usize;

/// The words of one text, in buffers that serve the next too.
#[derive(Default)]
pub(crate) struct Words {
    /// With padding after the last word.
    letters: Vec<u8>,
    /// Where each word starts and ends.
    edges: Vec<usize>,
}

/// The bytes of a word: packed into a number, if they fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Key<'a> {
    Short(u128),
    Long(&'a [u8]),
}

impl Words {
    /// Stretches of ASCII are classified 64 bytes at a time, so that no branch depends on a word's length.
    /// Normalisation never reaches across a space, so only what lies between two of them goes letter by letter.
    pub fn split(&mut self, mut text: &str) -> impl Iterator<Item = Key<'_>> {
        self.letters.clear();
        self.edges.clear();
        while !text.is_empty() {
            let (bytes, ascii) = (text.as_bytes(), encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes()));
            let end = memchr::memchr(b' ', &bytes[ascii..]).map_or(text.len(), |space| ascii + space);
            let start = if ascii == end { end } else { memchr::memrchr(b' ', &bytes[..ascii]).unwrap_or(0) };
            dispatch!(Level::new(), simd => self.push_ascii(simd, &bytes[..start]));
            for_each_word(&text[start..end], |word| {
                self.edges.extend([self.letters.len(), self.letters.len() + word.len()]);
                self.letters.extend_from_slice(word.as_bytes());
            });
            text = &text[end..];
        }
        self.letters.extend([0; SHORT]);
        self.edges.as_chunks().0.iter().map(|&[start, end]| match end - start {
            length @ ..=SHORT => {
                let window = u128::from_le_bytes(*self.letters[start..].first_chunk().expect("padding"));
                Key::Short(window & (u128::MAX >> (8 * (SHORT - length))))
            }
            _ => Key::Long(&self.letters[start..end]),
        })
    }

    #[inline(always)]
    fn push_ascii<S: Simd>(&mut self, simd: S, text: &[u8]) {
        let start = self.letters.len();
        self.letters.extend(text.iter().map(u8::to_ascii_lowercase));
        // At least one zero, which ends the last word.
        self.letters.resize(start + (text.len() + 1).next_multiple_of(BLOCK), 0);
        let mut was_inside = 0;
        for (index, block) in self.letters[start..].as_chunks::<BLOCK>().0.iter().enumerate() {
            let mut inside = 0;
            for (part, bytes) in block.chunks_exact(16).enumerate() {
                let bytes = u8x16::from_slice(simd, bytes);
                let is_inside = (bytes - b'a').simd_le(25) | (bytes - b'0').simd_le(9);
                inside |= u64::from(is_inside.to_bitmask() as u16) << (16 * part);
            }
            let mut edges = inside ^ (inside << 1 | was_inside);
            was_inside = inside >> (BLOCK - 1);
            self.edges.extend((0..edges.count_ones()).map(|_| {
                let at = start + index * BLOCK + edges.trailing_zeros() as usize;
                edges &= edges - 1;
                at
            }));
        }
        self.letters.truncate(start + text.len());
    }
}

impl<'a> Key<'a> {
    pub fn new(word: &'a str) -> Self {
        let mut packed = [0; SHORT];
        let Some(room) = packed.get_mut(..word.len()) else { return Self::Long(word.as_bytes()) };
        room.copy_from_slice(word.as_bytes());
        Self::Short(u128::from_le_bytes(packed))
    }

    pub fn word(self) -> String {
        match self {
            Self::Short(packed) => {
                String::from_utf8_lossy(&packed.to_le_bytes()).trim_end_matches('\0').into()
            }
            Self::Long(bytes) => String::from_utf8_lossy(bytes).into(),
        }
    }
}

/// Words, numbered in the order in which they were added.
#[derive(Default)]
pub(crate) struct WordNumbers {
    short: HashMap<u128, u32>,
    long: HashMap<Box<[u8]>, u32>,
}

impl WordNumbers {
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Short(packed) => self.short.get(&packed).copied(),
            Key::Long(bytes) => self.long.get(bytes).copied(),
        }
    }

    #[inline]
    pub fn get_or_add(&mut self, key: Key) -> u32 {
        self.get(key).unwrap_or_else(|| {
            let number = self.len() as u32;
            match key {
                Key::Short(packed) => self.short.insert(packed, number),
                Key::Long(bytes) => self.long.insert(bytes.into(), number),
            };
            number
        })
    }

    /// In the order of their numbers.
    pub fn keys(&self) -> Vec<Key<'_>> {
        let mut keys = vec![Key::Short(0); self.len()];
        self.short.iter().for_each(|(&packed, &number)| keys[number as usize] = Key::Short(packed));
        self.long.iter().for_each(|(bytes, &number)| keys[number as usize] = Key::Long(bytes));
        keys
    }
}

/// About how many gaps between words a text has. Without spaces, a word has two letters or so.
pub(crate) fn gaps(text: &str) -> usize {
    // Each such letter takes at least three bytes.
    let may_have_any = text.bytes().fold(0, u8::max) >= 0xe0;
    let unspaced = if may_have_any { text.chars().filter(|&letter| is_unspaced(letter)).count() } else { 0 };
    memchr::memchr_iter(b' ', text.as_bytes()).count() + unspaced / 2
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PIECES: &str =
        " | |.|\n|\0|@[`{/:|a|Zz|09|sixteenlettersxx|É|e\u{301}|\u{338}|=|ΟΣ|İ|ﬁ|½|ａ|好|ดี|\u{a0}|—|¨";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_fast_split_finds_the_words_of_the_plain_one(
            picks in prop::collection::vec(any::<prop::sample::Index>(), 0..120), kinds in 3..26usize,
        ) {
            let pieces: Vec<&str> = PIECES.split('|').take(kinds).collect();
            let (text, mut plain) = (picks.iter().map(|pick| *pick.get(&pieces)).collect::<String>(), Vec::new());
            for_each_word(&text, |word| plain.push(word.to_owned()));
            let mut words = Words::default();
            let keys: Vec<Key> = words.split(&text).collect();
            prop_assert_eq!(&keys, &plain.iter().map(|word| Key::new(word)).collect::<Vec<_>>());
            prop_assert_eq!(keys.into_iter().map(Key::word).collect::<Vec<_>>(), plain);
        }
    }
}
