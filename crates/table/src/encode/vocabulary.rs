//! Texts as tf-idf features of their words and word pairs.

use std::{borrow::Cow, sync::LazyLock};

use foldhash::{HashMap, HashMapExt};
use monolayer_core::math::log;
use serde::{Deserialize, Serialize};

use super::pairs::{Pairs, UNKNOWN};
use crate::{
    Error, Memory, Result,
    columns::words::{Key, WordNumbers, Words},
    map_in_order,
    wording::count,
};

/// A term in fewer texts than this could only be learnt by heart.
const FEWEST_TEXTS: u32 = 2;
/// What counting takes for each different word, with the slack of a growing table.
const BYTES_PER_TERM: u64 = 128;
/// And for each word of the texts, with its share of the pairs that are kept.
const BYTES_PER_WORD: u64 = 24;
/// The texts whose words one thread numbers at a time.
const RUN_TEXTS: usize = 2048;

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
    /// False if the text was counted already.
    fn count(&mut self, text: u32) -> bool {
        let is_new = std::mem::replace(&mut self.last, text) != text;
        self.texts += u32::from(is_new);
        is_new
    }
}

/// Texts as the numbers of their words.
#[derive(Default)]
struct Corpus {
    numbers: WordNumbers,
    words: Vec<u32>,
    /// Where each text ends in `words`.
    ends: Vec<usize>,
}

impl Corpus {
    fn read(texts: &[Cow<str>], memory: Memory, threads: usize) -> Result<Self> {
        let split = |texts: &[Cow<str>]| {
            let (mut run, mut words) = (Self::default(), Words::default());
            for text in texts {
                run.words.extend(words.split(text).map(|key| run.numbers.get_or_add(key)));
                run.ends.push(run.words.len());
            }
            Ok(run)
        };
        let mut all = Self::default();
        map_in_order(threads, texts.chunks(RUN_TEXTS).map(Ok), split, |run| {
            let numbers: Vec<u32> =
                run.numbers.keys().into_iter().map(|key| all.numbers.get_or_add(key)).collect();
            let (before, total) = (all.words.len(), all.words.len() + run.words.len());
            let job = || format!("counting {}", count(total, "word"));
            memory.check(BYTES_PER_WORD * total as u64 + BYTES_PER_TERM * all.numbers.len() as u64, job)?;
            memory.reserve(&mut all.words, total, job)?;
            all.words.extend(run.words.iter().map(|&word| numbers[word as usize]));
            all.ends.extend(run.ends.iter().map(|end| before + end));
            Ok::<_, Error>(())
        })?;
        Ok(all)
    }

    /// Each text with its number, from 1.
    fn texts(&self) -> impl Iterator<Item = (&[u32], u32)> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.words[start..end]).zip(1..)
    }

    /// Visits the pairs that stand in enough texts, ascending, each with the number of those texts.
    ///
    /// A table of all pairs would outgrow the caches. So a counting sort gathers what follows each word, and then
    /// a table of words is enough.
    fn for_each_pair(&self, memory: Memory, mut visit: impl FnMut([u32; 2], u32)) -> Result<()> {
        let mut next = vec![0; self.numbers.len()];
        self.words.iter().for_each(|&word| next[word as usize] += 1);
        let mut total = 0;
        next.iter_mut().for_each(|place| (*place, total) = (total, total + *place));
        let (starts, mut followers) = (next.clone(), Vec::new());
        memory.reserve(&mut followers, total, || format!("counting {}", count(total, "word pair")))?;
        followers.resize(total, (0, 0));
        for (words, text) in self.texts() {
            for pair in words.windows(2) {
                followers[next[pair[0] as usize]] = (pair[1], text);
                next[pair[0] as usize] += 1;
            }
        }
        let (mut tallies, mut frequent) = (vec![Tally::default(); starts.len()], Vec::new());
        for (first, (start, end)) in (0..).zip(starts.into_iter().zip(next)) {
            let followers = &followers[start..end];
            for &(second, text) in followers {
                let tally = &mut tallies[second as usize];
                if tally.count(text) & (tally.texts == FEWEST_TEXTS) {
                    frequent.push(second);
                }
            }
            frequent.sort_unstable();
            frequent.drain(..).for_each(|second| visit([first, second], tallies[second as usize].texts));
            followers.iter().for_each(|&(second, _)| tallies[second as usize] = Tally::default());
        }
        Ok(())
    }
}

impl Vocabulary {
    pub fn learn(texts: &[Cow<str>], memory: Memory, threads: usize) -> Result<Self> {
        let corpus = Corpus::read(texts, memory, threads)?;
        let words: Vec<String> = corpus.numbers.keys().into_iter().map(Key::word).collect();
        let mut tallies = vec![Tally::default(); words.len()];
        for (words, text) in corpus.texts() {
            for &word in words {
                tallies[word as usize].count(text);
            }
        }
        let singles = words.iter().zip(tallies).filter(|(_, tally)| tally.texts >= FEWEST_TEXTS);
        let (mut terms, mut frequencies): (Vec<_>, Vec<_>) =
            singles.map(|(word, tally)| (word.clone(), tally.texts)).unzip();
        corpus.for_each_pair(memory, |pair, texts| {
            terms.push(pair.map(|word| words[word as usize].as_str()).join(" "));
            frequencies.push(texts);
        })?;
        Ok(Self { texts: texts.len() as u32, terms, frequencies })
    }
}

/// A vocabulary, ready for looking terms up.
pub(crate) struct Vectoriser {
    /// A word's number is its feature, since the words come first.
    words: WordNumbers,
    pairs: Pairs,
    /// Each term's inverse document frequency.
    rarities: Vec<f64>,
}

/// What [`Vectoriser::entries`] needs for a text, kept for the next.
#[derive(Default)]
pub(crate) struct Scratch {
    words: Words,
    numbers: Vec<u32>,
    slots: Vec<usize>,
    found: Vec<u32>,
    entries: Vec<(usize, f64)>,
}

impl Vectoriser {
    pub fn new(Vocabulary { texts, terms, frequencies }: &Vocabulary) -> Self {
        let (mut words, mut pairs) = (WordNumbers::default(), Pairs::with_room_for(terms.len()));
        for (term, feature) in terms.iter().zip(0..).take(frequencies.len()) {
            let Some(space) = term.bytes().position(|byte| byte == b' ') else {
                words.get_or_add(Key::new(term));
                continue;
            };
            if let [Some(first), Some(second)] =
                [&term[..space], &term[space + 1..]].map(|word| words.get(Key::new(word)))
            {
                pairs.insert([first, second], feature);
            }
        }
        let rarity = |&frequency: &u32| 1.0 + log((1.0 + f64::from(*texts)) / (1.0 + f64::from(frequency)));
        // Most terms share a few small frequencies.
        let mut known = HashMap::new();
        let rarities =
            frequencies.iter().map(|frequency| *known.entry(frequency).or_insert_with(|| rarity(frequency)));
        Self { words, pairs, rarities: rarities.collect() }
    }

    /// The features that `text` has, ascending, with their values, whose squares add up to 1.
    pub fn entries<'s>(&self, text: &str, scratch: &'s mut Scratch) -> &'s [(usize, f64)] {
        static DAMPED: LazyLock<[f64; 32]> = LazyLock::new(|| std::array::from_fn(|less| damped(less + 1)));
        let (Scratch { words, numbers, slots, found, entries }, usual) = (scratch, &*DAMPED);
        numbers.clear();
        numbers.extend(words.split(text).map(|key| self.words.get(key).unwrap_or(UNKNOWN)));
        found.clear();
        found.extend(numbers.iter().filter(|&&word| word != UNKNOWN));
        let singles = found.len();
        self.pairs.find_all(numbers, slots, found);
        found[..singles].sort_unstable();
        found[singles..].sort_unstable();
        entries.clear();
        entries.extend(found.chunk_by(u32::eq).map(|same| {
            (same[0] as usize, usual.get(same.len() - 1).copied().unwrap_or_else(|| damped(same.len())))
        }));
        // In a loop of their own, which has no branch, these reads from memory overlap.
        entries.iter_mut().for_each(|(term, value)| *value *= self.rarities[*term]);
        let length = entries.iter().map(|(_, value)| value * value).sum::<f64>().sqrt();
        entries.iter_mut().for_each(|(_, value)| *value /= length);
        entries
    }
}

/// What a term counts for in a text that has it so many times.
fn damped(times: usize) -> f64 {
    if times == 1 { 1.0 } else { 1.0 + log(times as f64) }
}
