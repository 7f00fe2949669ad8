//! Seeded partitions of the rows: a test split, and the folds of a cross-validation.

use std::cmp::Reverse;
use std::sync::Arc;

use super::dataset::{Dataset, Target};
use crate::error::{Error, Result, Setting, require};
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

/// Which rows may be held out together. By default any: they are shuffled, and stratified by class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// A number for each row of the matrix. Rows with the same one are never parted.
    pub groups: Option<Arc<[u32]>>,
    /// Held-out rows come after their training rows. For K folds the rows are cut into K + 1 runs, and each
    /// but the first is scored by a fit to those before it.
    pub in_order: bool,
}

/// Holds out some of `rows` rows at random. Given each row's class, it takes the same share of
/// every class, to within a row, and never a class's last row.
pub fn split(rows: usize, classes: Option<&[u32]>, size: TestSize, seed: u64) -> Result<Split> {
    Partition::default().split(rows, classes, size, seed)
}

/// The fold that holds out each of some rows.
pub(crate) struct FoldPlan {
    rows: Vec<u32>,
    /// In order, a row that is never held out has −1.
    fold_of: Vec<i32>,
    in_order: bool,
}

impl FoldPlan {
    /// A fold past the last holds nothing out.
    pub fn split(&self, fold: usize) -> Split {
        let (fold, mut split) = (fold as i32, Split { train: Vec::new(), test: Vec::new() });
        for (&row, &of) in self.rows.iter().zip(&self.fold_of) {
            if of == fold {
                split.test.push(row);
            } else if of < fold || !self.in_order {
                split.train.push(row);
            }
        }
        split
    }
}

impl Partition {
    /// As [`split`]. With groups, the size and the classes' shares are as near as whole groups allow.
    pub fn split(&self, rows: usize, classes: Option<&[u32]>, size: TestSize, seed: u64) -> Result<Split> {
        require!(
            rows <= Dataset::MOST_ROWS && classes.is_none_or(|classes| classes.len() == rows),
            "a split needs a class for each of at most {} rows",
            Dataset::MOST_ROWS
        );
        self.check(rows)?;
        let held = match size {
            TestSize::Rows(held) => held,
            TestSize::Fraction(share) => {
                Setting::TestSize.expect((0.0..1.0).contains(&share), || {
                    format!("must be from 0 to below 1, not {share}")
                })?;
                ((share * rows as f64).round() as usize).max(usize::from(share > 0.0))
            }
        };
        let class = |row: u32| classes.map_or(0, |classes| classes[row as usize]);
        let random = Random::stream(seed, Purpose::Split);
        let is_held = match self.groups.as_deref() {
            _ if held == 0 => vec![false; rows],
            groups if self.in_order => {
                check_size(held, rows, 1)?;
                let cut = cuts(groups, rows, &[rows - held])?[0];
                (0..rows).map(|row| row >= cut).collect()
            }
            Some(groups) => hold_groups(groups, class, held, random)?,
            None => hold_rows(rows, class, held, random)?,
        };
        let (test, train) = (0..rows as u32).partition(|&row| is_held[row as usize]);
        Ok(Split { train, test })
    }

    pub(crate) fn folds(&self, data: &Dataset, folds: usize, seed: u64) -> Result<FoldPlan> {
        self.check(data.matrix.rows())?;
        // Rows without weight would only unbalance the folds.
        let rows: Vec<u32> =
            data.selected().iter().filter(|&row| data.weight(row) > 0.0).map(|row| row as u32).collect();
        let class = |position: u32| data.class(rows[position as usize] as usize) as u32;
        if let Target::Classes { labels, .. } = data.target {
            let counts = class_counts(rows.len(), class);
            if let Some((class, &rows)) = labels.iter().zip(&counts).find(|(_, n)| (1..folds).contains(n)) {
                return Err(Error::RareClass { class: class.clone(), rows, folds });
            }
        }
        let (count, needed) = (rows.len(), folds + usize::from(self.in_order));
        require!(
            count >= folds,
            "there are {count} rows, fewer than the {folds} folds of the cross-validation"
        );
        require!(count >= needed, "{folds} folds in order need {needed} rows, but there are {count}");
        let groups: Option<Vec<u32>> =
            self.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row as usize]).collect());
        let (mut fold_of, random) = (vec![-1; count], Random::stream(seed, Purpose::Folds));
        match groups.as_deref() {
            groups if self.in_order => {
                let starts: Vec<usize> =
                    (1..=folds).rev().map(|left| count - left * (count / needed)).collect();
                let starts = cuts(groups, count, &starts)?;
                for (fold, &start) in starts.iter().enumerate() {
                    fold_of[start..*starts.get(fold + 1).unwrap_or(&count)].fill(fold as i32);
                }
            }
            Some(groups) => deal_groups(groups, class, folds, random, &mut fold_of)?,
            None => {
                for (position, row) in by_class(count, class, random).into_iter().enumerate() {
                    fold_of[row as usize] = (position % folds) as i32;
                }
            }
        }
        Ok(FoldPlan { rows, fold_of, in_order: self.in_order })
    }

    fn check(&self, rows: usize) -> Result<()> {
        let given = self.groups.as_ref().map_or(rows, |groups| groups.len());
        Setting::Groups.expect(given == rows, || format!("must be one for each of {rows} rows, not {given}"))
    }
}

fn check_size(held: usize, rows: usize, kept: usize) -> Result<()> {
    let most = rows.saturating_sub(kept);
    Setting::TestSize.expect(held <= most, || {
        format!("of {held} leaves too few of the {rows} rows to train on; {most} is the most")
    })
}

fn hold_rows(rows: usize, class: impl Fn(u32) -> u32, held: usize, random: Random) -> Result<Vec<bool>> {
    let order = by_class(rows, &class, random);
    let strata: Vec<&[u32]> = order.chunk_by(|&a, &b| class(a) == class(b)).collect();
    check_size(held, rows, strata.len())?;

    // Largest remainders: each class gets its share rounded down, then those with the largest remainders get one more.
    let share = |stratum: &[u32]| stratum.len() as u64 * held as u64;
    let mut taken: Vec<usize> =
        strata.iter().map(|stratum| (share(stratum) / rows as u64) as usize).collect();
    let mut waiting: Vec<usize> = (0..strata.len()).collect();
    waiting.sort_by_key(|&stratum| Reverse(share(strata[stratum]) % rows as u64));
    let mut missing = held - taken.iter().sum::<usize>();
    while missing > 0 {
        waiting.retain(|&stratum| taken[stratum] + 1 < strata[stratum].len());
        waiting.iter().take(missing).for_each(|&stratum| taken[stratum] += 1);
        missing = missing.saturating_sub(waiting.len());
    }
    let mut is_held = vec![false; rows];
    for (stratum, taken) in strata.iter().zip(taken) {
        stratum[..taken].iter().for_each(|&row| is_held[row as usize] = true);
    }
    Ok(is_held)
}

/// The rows grouped by class, shuffled within each.
fn by_class(rows: usize, class: impl Fn(u32) -> u32, mut random: Random) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..rows as u32).collect();
    random.shuffle(&mut rows);
    rows.sort_by_key(|&row| class(row));
    rows
}

fn class_counts(rows: usize, class: impl Fn(u32) -> u32) -> Vec<usize> {
    let mut counts = Vec::new();
    for class in (0..rows as u32).map(|row| class(row) as usize) {
        counts.resize(counts.len().max(class + 1), 0);
        counts[class] += 1;
    }
    counts
}

/// The rows of one group after those of another, each ascending.
fn by_group(groups: &[u32]) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..groups.len() as u32).collect();
    rows.sort_by_key(|&row| groups[row as usize]);
    rows
}

fn members<'a>(order: &'a [u32], groups: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
    order.chunk_by(|&a, &b| groups[a as usize] == groups[b as usize])
}

/// The groups in strata, by the rarest class that each holds: rarest first, and shuffled within each.
fn strata<'a>(
    order: &'a [u32],
    groups: &'a [u32],
    class: impl Fn(u32) -> u32,
    mut random: Random,
) -> Vec<Vec<&'a [u32]>> {
    let counts = class_counts(groups.len(), &class);
    let rarest = |rows: &[u32]| rows.iter().map(|&row| (counts[class(row) as usize], class(row))).min();
    let mut all: Vec<_> = members(order, groups).map(|rows| (rarest(rows), rows)).collect();
    random.shuffle(&mut all);
    all.sort_by_key(|(stratum, _)| *stratum);
    all.chunk_by(|a, b| a.0 == b.0).map(|stratum| stratum.iter().map(|(_, rows)| *rows).collect()).collect()
}

fn hold_groups(groups: &[u32], class: impl Fn(u32) -> u32, held: usize, random: Random) -> Result<Vec<bool>> {
    let (rows, order) = (groups.len(), by_group(groups));
    check_size(held, rows, 1)?;
    let strata = strata(&order, groups, class, random);
    let (mut chosen, mut taken, mut seen) = (Vec::<&[u32]>::new(), 0, 0);
    for stratum in &strata {
        seen += stratum.iter().map(|group| group.len()).sum::<usize>();
        let (wanted, most) = (seen as f64 * held as f64 / rows as f64, chosen.len() + stratum.len() - 1);
        // A group is taken if that comes nearer the size, but never the last of its stratum.
        for group in stratum {
            if chosen.len() < most && taken as f64 + group.len() as f64 / 2.0 <= wanted {
                taken += group.len();
                chosen.push(group);
            }
        }
    }
    if chosen.is_empty() {
        let spare = strata.iter().filter(|stratum| stratum.len() > 1).flatten();
        chosen.extend(spare.min_by_key(|group| group.len()));
    }
    Setting::Groups.expect(!chosen.is_empty(), || match strata.len() {
        1 => "has only one group, which cannot be both trained on and held out".into(),
        count => format!("has {count} groups, and holding one out could leave a class without training rows"),
    })?;
    let mut is_held = vec![false; rows];
    chosen.into_iter().flatten().for_each(|&row| is_held[row as usize] = true);
    Ok(is_held)
}

/// From the largest group down, each goes to the fold with the fewest rows of its stratum.
fn deal_groups(
    groups: &[u32],
    class: impl Fn(u32) -> u32,
    folds: usize,
    random: Random,
    fold_of: &mut [i32],
) -> Result<()> {
    let order = by_group(groups);
    let strata = strata(&order, groups, class, random);
    let count: usize = strata.iter().map(Vec::len).sum();
    Setting::Groups.expect(count >= folds, || {
        format!("has {count} group(s) among the training rows, fewer than the {folds} folds")
    })?;
    let mut totals = vec![0; folds];
    for mut stratum in strata {
        stratum.sort_by_key(|group| Reverse(group.len()));
        let mut sizes = vec![0; folds];
        for group in stratum {
            let fold = (0..folds).min_by_key(|&fold| (sizes[fold], totals[fold])).expect("two folds or more");
            sizes[fold] += group.len();
            totals[fold] += group.len();
            group.iter().for_each(|&row| fold_of[row as usize] = fold as i32);
        }
    }
    Ok(())
}

/// For each of the `wanted` places between rows, which ascend, the nearest that parts no group. They all differ.
fn cuts(groups: Option<&[u32]>, rows: usize, wanted: &[usize]) -> Result<Vec<usize>> {
    let Some(groups) = groups else { return Ok(wanted.to_vec()) };
    let (order, mut last_of_group) = (by_group(groups), vec![0; rows]);
    members(&order, groups)
        .for_each(|group| last_of_group[group[0] as usize] = group[group.len() - 1] as usize);
    let mut reach = 0;
    let mut is_free = |place: &usize| {
        reach = reach.max(last_of_group[place - 1]);
        reach < *place
    };
    let places: Vec<usize> = (1..rows).filter(&mut is_free).collect();
    Setting::Groups.expect(places.len() >= wanted.len(), || {
        let (found, needed) = (places.len() + 1, wanted.len() + 1);
        format!("must follow one another to be held out in order, but the rows make {found} run(s) of whole groups, not {needed}")
    })?;
    let mut first = 0;
    let nearest = |(index, &place): (usize, &usize)| {
        let last = places.len() - (wanted.len() - index);
        let at = (first..=last).min_by_key(|&at| places[at].abs_diff(place)).expect("a place for each cut");
        first = at + 1;
        places[at]
    };
    Ok(wanted.iter().enumerate().map(nearest).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Matrix;
    use crate::label::Label;

    fn partition(groups: Option<Vec<u32>>, in_order: bool) -> Partition {
        Partition { groups: groups.map(Into::into), in_order }
    }

    fn folds(partition: &Partition, codes: &[u32], count: usize) -> Result<Vec<Split>> {
        let (features, labels) = (vec![0.0; codes.len()], [Label::Integer(0), Label::Integer(1)]);
        let data = Dataset::new(Matrix::new(&features[..], 1)?, Target::Classes { codes, labels: &labels });
        let plan = partition.folds(&data, count, 0)?;
        assert_eq!(plan.split(count).train.len(), codes.len());
        Ok((0..count).map(|fold| plan.split(fold)).collect())
    }

    #[test]
    fn groups_stay_whole_and_a_rare_class_is_shared_out() {
        for seed in 0..20 {
            let mut random = Random::new(seed);
            let groups: Vec<u32> = (0..2000).map(|_| 7 * random.below(100) as u32).collect();
            let codes: Vec<u32> = groups.iter().map(|group| u32::from(group % 10 == 0)).collect();
            let partition = partition(Some(groups.clone()), false);
            let mut splits = folds(&partition, &codes, 5).unwrap();
            assert_eq!(splits.iter().map(|split| split.test.len()).sum::<usize>(), 2000);
            splits.push(partition.split(2000, Some(&codes), TestSize::Fraction(0.2), seed).unwrap());
            for Split { train, test } in splits {
                let held: Vec<u32> = test.iter().map(|&row| groups[row as usize]).collect();
                assert!(train.iter().all(|&row| !held.contains(&groups[row as usize])));
                assert!(train.len() + test.len() == 2000 && test.len().abs_diff(400) < 30);
                assert!((20..65).contains(&test.iter().filter(|&&row| codes[row as usize] == 1).count()));
            }
        }
    }

    #[test]
    fn rows_in_order_are_held_out_after_their_training_rows() {
        let ends = |partition: Partition| {
            let mut splits = folds(&partition, &[0, 1].repeat(11), 3).unwrap();
            splits.push(partition.split(22, None, TestSize::Rows(5), 0).unwrap());
            let ends = |Split { train, test }: Split| {
                assert!(train.iter().chain(&test).copied().eq(0..(train.len() + test.len()) as u32));
                (train.len(), test.len())
            };
            splits.into_iter().map(ends).collect::<Vec<_>>()
        };
        assert_eq!(ends(partition(None, true)), [(7, 5), (12, 5), (17, 5), (17, 5)]);
        let days = (0..22).map(|row| row / 4).collect();
        assert_eq!(ends(partition(Some(days), true)), [(8, 4), (12, 4), (16, 6), (16, 6)]);
    }

    #[test]
    fn too_few_groups_are_refused() {
        let (codes, size) = ([0, 1, 0, 1, 0, 1], TestSize::Rows(1));
        let problem = |result: Result<Split>| result.unwrap_err().to_string();
        assert!(problem(partition(Some(vec![3; 6]), false).split(6, None, size, 0)).contains("only one"));
        assert!(problem(partition(Some(codes.into()), true).split(6, None, size, 0)).contains("follow"));
        assert!(
            problem(partition(Some(codes.into()), false).split(6, Some(&codes), size, 0)).contains("class")
        );
        assert!(problem(partition(Some(vec![0]), false).split(6, None, size, 0)).contains("each of 6"));
        assert_eq!(partition(Some(codes.into()), false).split(6, None, size, 0).unwrap().test.len(), 3);
        assert!(folds(&partition(Some(codes.into()), false), &codes, 3).is_err());
    }
}
