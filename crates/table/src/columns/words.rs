//! The words of a text, in any script.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Whether a letter's script puts no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Visits each run of letters and digits, in lower case. In a script without spaces, each letter is a word.
pub(crate) fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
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

/// About how many gaps between words a text has. Without spaces, a word has two letters or so.
pub(crate) fn gaps(text: &str) -> usize {
    let unspaced =
        if text.is_ascii() { 0 } else { text.chars().filter(|&letter| is_unspaced(letter)).count() };
    memchr::memchr_iter(b' ', text.as_bytes()).count() + unspaced / 2
}
