//! Whatever is done to a file, training and predicting give finite features or an error, and never panic.

use monolayer_table::{Memory, ReadOptions, Roles, npy_header};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner},
};

use crate::{encode_with, file, read_with};

/// What means something to one parser or another, with `|` between.
const TOKENS: &str = "\"|\"\"|,|;|\t| |\n|\r|\r\n|\0|#|# |:|qid:|.|-|+|e|e999|(|)|'|%|$|0|007|NA|inf|total|sep=|```|\
                      \u{feff}|é|１|−|好|\u{301}|4294967295|18446744073709551616|0.000000000000000000000000000001";

#[derive(Clone, Debug)]
enum Change {
    Set(u8),
    Flip(u8),
    Insert(&'static str),
    Delete(usize),
    Repeat(usize),
    Truncate,
}

/// With `keeps_length`, only changes that leave a binary file's offsets right, so that its parser gets further.
fn fuzz(sample: &[u8], keeps_length: bool) {
    let in_place = prop_oneof![any::<u8>().prop_map(Change::Set), (0..8_u8).prop_map(Change::Flip)];
    let any_kind = prop_oneof![
        2 => in_place.clone(),
        8 => select(TOKENS.split('|').collect::<Vec<_>>()).prop_map(Change::Insert),
        2 => (1..12_usize).prop_map(Change::Delete),
        2 => (1..40_usize).prop_map(Change::Repeat),
        1 => Just(Change::Truncate),
    ];
    let change = if keeps_length { in_place.boxed() } else { any_kind.boxed() };
    let options = ReadOptions { threads: 1, memory: Memory(1 << 24), ..Default::default() };
    let roles = Roles::default();
    let encoding = read_with(sample, &options, &roles, None).unwrap().encoding;
    // The variable PROPTEST_CASES makes the search longer.
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let changes = prop::collection::vec((any::<Index>(), change), 1..5);
    let outcome = TestRunner::new(config).run(&changes, |changes| {
        let mut file = sample.to_vec();
        for (place, change) in changes {
            let at = place.index(file.len());
            let span = |length: usize| at..(at + length).min(file.len() - 1);
            match change {
                Change::Set(byte) => file[at] = byte,
                Change::Flip(bit) => file[at] ^= 1 << bit,
                Change::Insert(token) => drop(file.splice(at..at, token.bytes())),
                Change::Delete(length) => drop(file.drain(span(length))),
                Change::Repeat(length) => drop(file.splice(at..at, file[span(length)].to_vec())),
                Change::Truncate => file.truncate(at + 1),
            }
        }
        let trained = read_with(&file, &options, &roles, None).map(|read| read.matrix);
        let predicted = encode_with(&encoding, &file, &options).map(|(matrix, _)| matrix);
        prop_assert!(trained.iter().chain(&predicted).flatten().all(|value| value.is_finite()));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn delimited_text() {
    fuzz(&file("types.csv"), false);
    fuzz("Report\r\n\r\nx;kind;y\r\nkg;;\r\n1,5;\"a;\r\nb\";$1.200,5\r\n2;ü;$3\r\n2,25;ü;$4\r\nTotal;;$1.207\r\n".as_bytes(), false);
    fuzz(b"# x z y\n1 2.5e3 0\n  3 -4 1\n5 6 0\n", false);
    let words = crate::table("t\ty", 8, |row| format!("what the buyer {row} wrote 很好\t{}", row % 2));
    fuzz(words.as_bytes(), false);
}

#[test]
fn libsvm() {
    fuzz(b"+1 qid:3 1:0.5 3:-2e3 # a comment\n-1 2:1\r\n+1\n-1 1:1 2:2 30:3\n", false);
}

#[test]
fn arrays() {
    let values = (0..12).flat_map(|value| (value as f32).sqrt().to_le_bytes());
    let array: Vec<u8> = npy_header("<f4", &[4, 3]).into_iter().chain(values).collect();
    fuzz(&array, true);
    fuzz(&array, false);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet() {
    for name in ["snappy.parquet", "zstd.parquet", "gzip.parquet", "indexed.parquet"] {
        fuzz(&file(name), true);
    }
}

#[test]
#[cfg(feature = "excel")]
fn workbooks() {
    fuzz(&file("sales.xlsx"), true);
    fuzz(&file("sales.xls"), true);
}
