//! Texts as tf-idf features of their words and word pairs.

use foldhash::HashMap;
use monolayer_core::math::log;
use serde::{Deserialize, Serialize};

use crate::{Memory, Result, columns::words::for_each_word, wording::count};

/// A term in fewer texts than this could only be learnt by heart.
const FEWEST_TEXTS: u32 = 2;
/// What counting takes for each different word or pair, with the slack of a growing table.
const BYTES_PER_TERM: u64 = 64;

/// The terms of a column of text. Each is a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    /// How many texts it was learnt from.
    texts: u32,
    /// The words in the order in which they first stood, then the pairs, whose words have a space between them.
    pub terms: Vec<String>,
    /// In how many of the texts each term stood.
    frequencies: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    texts: u32,
    /// The number, from 1, of the last text that was counted.
    last: u32,
}

impl Tally {
    fn count(&mut self, text: u32) {
        self.texts += u32::from(self.last != text);
        self.last = text;
    }
}

impl Vocabulary {
    pub fn learn(texts: impl Iterator<Item = impl AsRef<str>>, memory: Memory) -> Result<Self> {
        let (mut ids, mut words) = (HashMap::<Box<str>, u32>::default(), Vec::<(String, Tally)>::new());
        let (mut pairs, mut sequence, mut number) = (HashMap::<[u32; 2], Tally>::default(), Vec::new(), 0);
        for text in texts {
            number += 1;
            sequence.clear();
            for_each_word(text.as_ref(), |word| {
                sequence.push(ids.get(word).copied().unwrap_or_else(|| {
                    words.push((word.into(), Tally::default()));
                    *ids.entry(word.into()).or_insert(words.len() as u32 - 1)
                }));
            });
            sequence.iter().for_each(|&id| words[id as usize].1.count(number));
            sequence.windows(2).for_each(|pair| pairs.entry([pair[0], pair[1]]).or_default().count(number));
            let terms = words.len() + pairs.len();
            memory.check(BYTES_PER_TERM * terms as u64, || {
                format!("{} and pairs", count(terms, "different word"))
            })?;
        }
        let mut pairs: Vec<_> = pairs.into_iter().filter(|(_, tally)| tally.texts >= FEWEST_TEXTS).collect();
        pairs.sort_unstable_by_key(|&(pair, _)| pair);
        let pairs =
            pairs.into_iter().map(|(pair, tally)| (pair.map(|id| &*words[id as usize].0).join(" "), tally));
        let singles = words.iter().filter(|(_, tally)| tally.texts >= FEWEST_TEXTS).cloned();
        let (terms, frequencies) = singles.chain(pairs).map(|(term, tally)| (term, tally.texts)).unzip();
        Ok(Self { texts: number, terms, frequencies })
    }
}

/// A vocabulary, ready for looking terms up.
pub(crate) struct Vectoriser<'a> {
    words: HashMap<&'a str, u32>,
    pairs: HashMap<[u32; 2], u32>,
    /// Each term's inverse document frequency.
    rarities: Vec<f64>,
}

impl<'a> Vectoriser<'a> {
    pub fn new(Vocabulary { texts, terms, frequencies }: &'a Vocabulary) -> Self {
        let terms = terms.iter().map(String::as_str).zip(0..).take(frequencies.len());
        let words: HashMap<&str, u32> = terms.clone().filter(|(term, _)| !term.contains(' ')).collect();
        let pair = |(term, feature): (&str, u32)| {
            let (first, second) = term.split_once(' ')?;
            Some(([*words.get(first)?, *words.get(second)?], feature))
        };
        let rarity = |&frequency: &u32| 1.0 + log((1.0 + f64::from(*texts)) / (1.0 + f64::from(frequency)));
        Self {
            pairs: terms.filter_map(pair).collect(),
            words,
            rarities: frequencies.iter().map(rarity).collect(),
        }
    }

    /// The features that `text` has, ascending, with their values, whose squares add up to 1.
    pub fn entries(&self, text: &str) -> Vec<(usize, f64)> {
        let mut words = Vec::new();
        for_each_word(text, |word| words.push(self.words.get(word).copied()));
        let pairs = words.windows(2).filter_map(|pair| self.pairs.get(&[pair[0]?, pair[1]?]));
        let mut found: Vec<u32> = pairs.chain(words.iter().flatten()).copied().collect();
        found.sort_unstable();
        let weigh = |same: &[u32]| {
            let often = if same.len() == 1 { 1.0 } else { 1.0 + log(same.len() as f64) };
            (same[0] as usize, often * self.rarities[same[0] as usize])
        };
        let mut entries: Vec<(usize, f64)> = found.chunk_by(u32::eq).map(weigh).collect();
        let length = entries.iter().map(|(_, value)| value * value).sum::<f64>().sqrt();
        entries.iter_mut().for_each(|(_, value)| *value /= length);
        entries
    }
}
