//! Seeded, stratified partitions of the rows: a test split, and the folds of a cross-validation.

use super::dataset::Dataset;
use crate::error::{Result, Setting, require};
use crate::random::{Purpose, Random};

/// How many rows to hold out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestSize {
    /// A share from 0 to below 1, rounded to whole rows; at least one row unless it is 0.
    Fraction(f64),
    /// A number of rows.
    Rows(usize),
}

/// Two sets of rows, each ascending, for [`Dataset::rows`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// The rows to fit.
    pub train: Vec<u32>,
    /// The rows held out.
    pub test: Vec<u32>,
}

/// Holds out some of `rows` rows at random. Given each row's class, it takes the same share of
/// every class, to within a row, and never a class's last row.
pub fn split(rows: usize, classes: Option<&[u32]>, size: TestSize, seed: u64) -> Result<Split> {
    require!(
        rows <= Dataset::MOST_ROWS && classes.is_none_or(|classes| classes.len() == rows),
        "a split needs a class for each of at most {} rows",
        Dataset::MOST_ROWS
    );
    let held = match size {
        TestSize::Rows(held) => held,
        TestSize::Fraction(share) => {
            Setting::TestSize
                .expect((0.0..1.0).contains(&share), || format!("must be from 0 to below 1, not {share}"))?;
            ((share * rows as f64).round() as usize).max(usize::from(share > 0.0))
        }
    };
    let class = |row: u32| classes.map_or(0, |classes| classes[row as usize]);
    let order = by_class((0..rows as u32).collect(), class, Random::stream(seed, Purpose::Split));
    let groups: Vec<&[u32]> = order.chunk_by(|&a, &b| class(a) == class(b)).collect();
    let most = rows - groups.len();
    Setting::TestSize.expect(held <= most, || {
        format!("of {held} leaves too few of the {rows} rows to train on; {most} is the most")
    })?;

    // Largest remainders: each class gets its share rounded down, then those with the largest remainders get one more.
    let share = |group: &[u32]| group.len() as u64 * held as u64;
    let mut taken: Vec<usize> = groups.iter().map(|group| (share(group) / rows as u64) as usize).collect();
    let mut waiting: Vec<usize> = (0..groups.len()).collect();
    waiting.sort_by_key(|&group| std::cmp::Reverse(share(groups[group]) % rows as u64));
    let mut missing = held - taken.iter().sum::<usize>();
    while missing > 0 {
        waiting.retain(|&group| taken[group] + 1 < groups[group].len());
        waiting.iter().take(missing).for_each(|&group| taken[group] += 1);
        missing = missing.saturating_sub(waiting.len());
    }
    let mut is_held = vec![false; rows];
    for (group, taken) in groups.iter().zip(taken) {
        group[..taken].iter().for_each(|&row| is_held[row as usize] = true);
    }
    let (test, train) = (0..rows as u32).partition(|&row| is_held[row as usize]);
    Ok(Split { train, test })
}

/// Stratified K-fold: the fold of each of `rows` rows.
pub(crate) fn stratified_folds(rows: usize, class: impl Fn(u32) -> u32, folds: usize, seed: u64) -> Vec<u32> {
    let order = by_class((0..rows as u32).collect(), class, Random::stream(seed, Purpose::Folds));
    let mut fold_of = vec![0; rows];
    for (position, row) in order.into_iter().enumerate() {
        fold_of[row as usize] = (position % folds) as u32;
    }
    fold_of
}

/// The rows grouped by class, shuffled within each.
fn by_class(mut rows: Vec<u32>, class: impl Fn(u32) -> u32, mut random: Random) -> Vec<u32> {
    random.shuffle(&mut rows);
    rows.sort_by_key(|&row| class(row));
    rows
}
