//! The rows that the charts draw, so that a page is as small for a million as for a thousand.

use anyhow::Result;
use monolayer::{Matrix, Model, Output, SparseMatrix, random::Random};
use monolayer_table::{
    Targets,
    wording::{count, grouped},
};

use super::charts::{Mark, Point, Series, colour};
use crate::trained::Trained;

const MOST_POINTS: usize = 1200;
const MOST_SAMPLED_VALUES: usize = 1 << 22;

/// Some rows, with what they should and do predict.
pub struct Sample {
    /// Empty for sparse rows that are too wide to draw.
    pub features: Vec<f64>,
    /// The class's index, or the first target.
    pub truths: Vec<f64>,
    /// The true class's probability, or the first output.
    pub predictions: Vec<f64>,
    pub description: String,
}

impl Sample {
    pub fn new(Trained { job, fit, .. }: &Trained, among: Option<&[u32]>) -> Result<Self> {
        let (data, predictor) = (&job.data, fit.model.predictor().threads(Some(1)));
        let (total, width) =
            (among.map_or(data.targets.rows(), <[u32]>::len), predictor.width(Output::Predictions));
        let sparse = data.sparse_rows().filter(|_| data.width > 2);
        let copied = if sparse.is_some() { 0 } else { data.width };
        let size = total.min(MOST_POINTS).min(MOST_SAMPLED_VALUES / (copied + width)).max(1);
        // One from each stretch of the file, at random within it so as not to lock onto a period in the rows.
        let mut random = Random::new(0);
        let pick = |index: usize| {
            index * total / size + random.below((index + 1) * total / size - index * total / size)
        };
        let rows: Vec<usize> =
            (0..size).map(pick).map(|at| among.map_or(at, |rows| rows[at] as usize)).collect();
        let features: Vec<f64> =
            rows.iter().filter(|_| sparse.is_none()).flat_map(|&row| data.row(row)).collect();
        let predicted = match sparse {
            Some(all) => {
                let mut picked = SparseMatrix::new(data.width)?;
                rows.iter().try_for_each(|&row| picked.push_row(&mut all.row(row).collect::<Vec<_>>()))?;
                predictor.predict(picked.matrix())?
            }
            None => predictor.predict(Matrix::new(&features[..], data.width)?)?,
        };
        let pair = |(&row, predicted): (&usize, &[f64])| match &data.targets {
            Targets::Classes { codes, .. } => (f64::from(codes[row]), predicted[codes[row] as usize]),
            Targets::Values { values, outputs } => (values[row * outputs], predicted[0]),
        };
        let (truths, predictions) = rows.iter().zip(predicted.chunks(width)).map(pair).unzip();
        let all = count(total, if among.is_some() { "held-out row" } else { "row" });
        let description = if size < total {
            format!("A sample of {} of the {all}", grouped(size))
        } else {
            format!("All {all}")
        };
        Ok(Self { features, truths, predictions, description })
    }

    pub fn pairs(&self) -> impl Iterator<Item = Point> {
        self.truths.iter().copied().zip(self.predictions.iter().copied())
    }

    /// A series of dots for each class.
    pub fn by_class(&self, model: &Model, mut place: impl FnMut(usize) -> Point) -> Vec<Series> {
        let series = |(class, label): (usize, &monolayer::Label)| {
            Series::new(label.to_string(), Mark::Dots, colour(class), Vec::new())
        };
        let mut all: Vec<Series> = model.classes.iter().enumerate().map(series).collect();
        self.truths.iter().enumerate().for_each(|(row, &class)| all[class as usize].points.push(place(row)));
        all
    }
}
