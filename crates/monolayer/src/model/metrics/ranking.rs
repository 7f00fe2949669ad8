//! How well a model ranks each class's rows above the rest: ROC and precision-recall curves, and their areas.
//!
//! Only the rows of a class need sorting by its probability. The others matter by which two of those they fall
//! between, so memory is a few numbers a row however many classes there are.

use monolayer_core::vectorized;
use monolayer_parallel::Threads;

use crate::data::Dataset;
use crate::engine::thread_count;
use crate::error::{Result, require};
use crate::model::predict::{Output, Predictor};

/// A curve gets a point each time that it has moved this far.
const RESOLUTION: f64 = 1.0 / 256.0;
const SEARCH_NANOSECONDS: usize = 20;

/// One class against the rest, from the highest cutoff to the lowest, thinned to a few hundred points.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassCurves {
    /// Its index among the model's classes.
    pub class: usize,
    /// The area under its whole ROC curve.
    pub auc: f64,
    /// Pairs of false and true positive rate.
    pub roc: Vec<(f64, f64)>,
    /// Pairs of recall and precision.
    pub precision_recall: Vec<(f64, f64)>,
}

/// A number that is smaller for a higher score, and equal only for an equal one.
fn key(score: f64) -> u64 {
    let bits = (score + 0.0).to_bits();
    if bits >> 63 == 0 { !bits ^ (1 << 63) } else { bits }
}

/// Scores as [`key`]s, with their rows' weights unless all are 1.
#[derive(Clone)]
enum Scores {
    Plain(Vec<u64>),
    Weighted(Vec<(u64, f64)>),
}

impl Scores {
    fn push(&mut self, score: f64, weight: f64) {
        match self {
            Self::Plain(keys) => keys.push(key(score)),
            Self::Weighted(pairs) => pairs.extend((weight > 0.0).then_some((key(score), weight))),
        }
    }

    fn sort(&mut self) {
        match self {
            Self::Plain(keys) => keys.sort_unstable(),
            Self::Weighted(pairs) => pairs.sort_unstable_by_key(|pair| pair.0),
        }
    }

    fn iter(&self) -> impl Iterator<Item = (u64, f64)> {
        let (keys, pairs) = match self {
            Self::Plain(keys) => (&keys[..], &[][..]),
            Self::Weighted(pairs) => (&[][..], &pairs[..]),
        };
        keys.iter().map(|&key| (key, 1.0)).chain(pairs.iter().copied())
    }
}

/// The weights that a falling cutoff takes in as it reaches one score of a class's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    /// Of other rows that score higher, but lower than the step before.
    above: f64,
    /// Of other rows with this very score.
    tied: f64,
    own: f64,
}

/// One class's distinct scores, from the highest down. A last step has the other rows below them all.
struct Ranking {
    keys: Vec<u64>,
    steps: Vec<Step>,
}

impl Ranking {
    fn new(sorted: Scores) -> Self {
        let (mut keys, mut steps) = (Vec::new(), Vec::new());
        for (key, weight) in sorted.iter() {
            if keys.last() != Some(&key) {
                keys.push(key);
                steps.push(Step::default());
            }
            steps[keys.len() - 1].own += weight;
        }
        steps.push(Step::default());
        Self { keys, steps }
    }

    /// Counts another class's row, before which come `place` of the keys.
    fn count(&mut self, place: usize, key: u64, weight: f64) {
        let Step { above, tied, .. } = &mut self.steps[place];
        *(if self.keys.get(place) == Some(&key) { tied } else { above }) += weight;
    }

    fn insert(&mut self, key: u64, weight: f64) {
        let is_below_all = self.keys.last().is_none_or(|&lowest| lowest < key);
        let place = if is_below_all { self.keys.len() } else { self.keys.partition_point(|&own| own < key) };
        self.count(place, key, weight);
    }

    fn merge(&mut self, sorted: &Scores) {
        let mut place = 0;
        for (key, weight) in sorted.iter() {
            place += self.keys[place..].iter().take_while(|&&own| own < key).count();
            self.count(place, key, weight);
        }
    }
}

/// The total weight of a class's rows, and of the rest.
fn totals(steps: &[Step]) -> (f64, f64) {
    steps.iter().fold((0.0, 0.0), |(own, rest), step| (own + step.own, rest + step.above + step.tied))
}

pub(super) struct Area {
    pub auc: f64,
    pub average_precision: f64,
    /// The class's share of the rows.
    pub share: f64,
}

impl Area {
    pub fn under(steps: &[Step]) -> Self {
        let (all_own, all_rest) = totals(steps);
        let (mut own, mut rest, mut misordered, mut precisions) = (0.0, 0.0, 0.0, 0.0);
        for step in &steps[..steps.len() - 1] {
            (own, rest) = (own + step.own, rest + step.above + step.tied);
            misordered += step.own * ((rest - step.tied / 2.0) / all_rest);
            precisions += step.own * (own / (own + rest));
        }
        Self {
            auc: 1.0 - misordered / all_own,
            average_precision: precisions / all_own,
            share: all_own / (all_own + all_rest),
        }
    }
}

impl ClassCurves {
    fn new(class: usize, steps: &[Step]) -> Self {
        let (all_own, all_rest) = totals(steps);
        let (mut roc, mut precision_recall) = (vec![(0.0, 0.0)], Vec::<(f64, f64)>::new());
        let (mut own, mut rest) = (0.0, 0.0);
        for (more_own, more_rest) in steps.iter().flat_map(|step| [(0.0, step.above), (step.own, step.tied)])
        {
            (own, rest) = (own + more_own, rest + more_rest);
            let (last, point) = (roc[roc.len() - 1], (rest / all_rest, own / all_own));
            let ends = own == all_own && point != last;
            if point.0 - last.0 + point.1 - last.1 >= RESOLUTION || ends {
                roc.push(point);
            }
            if own > 0.0 && precision_recall.last().is_none_or(|last| point.1 - last.0 >= RESOLUTION || ends)
            {
                precision_recall.push((point.1, own / (own + rest)));
            }
        }
        precision_recall.insert(0, (0.0, precision_recall[0].1));
        Self { class, auc: Area::under(steps).auc, roc, precision_recall }
    }
}

/// Collects what the rankings need from one pass over the rows.
pub(super) struct Ranker<'a> {
    predictor: &'a Predictor<'a>,
    data: &'a Dataset<'a>,
    /// By true class: the rows' scores for it or, if there are two, for the second.
    scores: Vec<Scores>,
}

impl<'a> Ranker<'a> {
    pub fn new(predictor: &'a Predictor<'a>, data: &'a Dataset<'a>) -> Self {
        let empty = data.weights.map_or(Scores::Plain(Vec::new()), |_| Scores::Weighted(Vec::new()));
        Self { predictor, data, scores: vec![empty; predictor.model.classes.len()] }
    }

    /// Takes in a row, with what [`Predictor::rank`] gave it.
    pub fn add(&mut self, truth: usize, weight: f64, ranks: &[f64]) {
        self.scores[truth].push(ranks[if ranks.len() == 2 { 1 } else { truth }], weight);
    }

    /// What `summarise` makes of each class that has rows, if others have too. Of two, only the second is ranked.
    pub fn finish<R>(self, summarise: impl Fn(usize, &[Step]) -> R) -> Result<Vec<R>> {
        let Self { predictor, data, mut scores } = self;
        let (classes, threads) = (scores.len(), Threads::new(thread_count(predictor.threads)?));
        let workers = |searches: usize| vec![(); threads.useful(searches * SEARCH_NANOSECONDS)];
        threads.deal(&mut workers(data.selected().count()), scores.iter_mut(), |(), scores| scores.sort());
        let mut rankings: Vec<(usize, Ranking)> = Vec::new();
        if classes == 2 {
            rankings.extend(scores.pop().map(|second| (1, Ranking::new(second))));
            rankings[0].1.merge(&scores[0]);
        } else {
            rankings.extend(scores.into_iter().map(Ranking::new).enumerate());
            let (mut ranks, mut truths) = (vec![0.0; classes], Vec::new());
            predictor.each_run(data, Output::Scores, |rows, values| {
                vectorized!(for scores in values.chunks_exact_mut(classes) {
                    predictor.rank(scores, &mut ranks);
                    scores.copy_from_slice(&ranks);
                });
                truths.clear();
                truths.extend(rows.iter().map(|row| (data.class(row), data.weight(row))));
                threads.deal(&mut workers(values.len()), rankings.iter_mut(), |(), (class, ranking)| {
                    for (ranks, &(truth, weight)) in values.chunks_exact(classes).zip(&truths) {
                        if truth != *class {
                            ranking.insert(key(ranks[*class]), weight);
                        }
                    }
                });
            })?;
        }
        rankings.retain(|(_, ranking)| !ranking.keys.is_empty() && totals(&ranking.steps).1 > 0.0);
        Ok(rankings.iter().map(|(class, ranking)| summarise(*class, &ranking.steps)).collect())
    }
}

impl Predictor<'_> {
    /// A row's class, from scores that are overwritten. `ranks` gets each class's probability, or else its score.
    #[inline(always)]
    pub(super) fn rank(&self, scores: &mut [f64], ranks: &mut [f64]) -> usize {
        let class = self.classify(scores, ranks);
        match scores {
            _ if self.model.loss.has_probabilities() => {}
            [score] => ranks.copy_from_slice(&[-*score, *score]),
            _ => ranks.copy_from_slice(scores),
        }
        class
    }

    /// The curves whose areas [`ClassMetrics::auc`](crate::ClassMetrics::auc) averages.
    pub fn curves(&self, data: &Dataset) -> Result<Vec<ClassCurves>> {
        self.check_data(data)?;
        require!(!self.model.classes.is_empty(), "the model predicts values, not classes");
        let (mut ranker, mut ranks) = (Ranker::new(self, data), vec![0.0; self.model.classes.len()]);
        self.each_row(data, Output::Scores, |row, scores| {
            vectorized!(self.rank(scores, &mut ranks));
            ranker.add(data.class(row), data.weight(row), &ranks);
        })?;
        ranker.finish(ClassCurves::new)
    }
}
