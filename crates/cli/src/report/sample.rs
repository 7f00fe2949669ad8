//! The rows that the charts draw, so that a page is as small for a million as for a thousand.

use anyhow::Result;
use monolayer::{Link, Matrix, Model, Output, SparseMatrix, random::Random};
use monolayer_table::{Targets, wording::grouped};

use super::charts::{Mark, Point, Series, colour};
use crate::{matrix::Part, scored::Scored};

const MOST_POINTS: usize = 1200;
const MOST_SAMPLED_VALUES: usize = 1 << 22;

/// Some rows, with what they should and do predict.
pub struct Sample {
    /// Empty for sparse rows that are too wide to draw.
    pub features: Vec<f64>,
    /// The class's index, or the first target.
    pub truths: Vec<f64>,
    /// The true class's probability, or the first output, which without probabilities is a score.
    pub predictions: Vec<f64>,
    pub description: String,
}

impl Sample {
    pub fn new(scored: &Scored) -> Result<Self> {
        let (Part { data, rows: among }, predictor) =
            (scored.part, scored.model.predictor().threads(Some(1)));
        let output =
            if scored.model.loss.link() == Link::Sign { Output::Scores } else { Output::Predictions };
        let (total, width) = (scored.part.count(), predictor.width(output));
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
        let mut picked = SparseMatrix::new(data.width)?;
        let matrix = match sparse {
            Some(all) => {
                rows.iter().try_for_each(|&row| picked.push_row(&mut all.row(row).collect::<Vec<_>>()))?;
                picked.matrix()
            }
            None => Matrix::new(&features[..], data.width)?,
        };
        let offsets: Option<Vec<f64>> =
            data.offsets.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect());
        let mut predicted = vec![0.0; size * width];
        predictor.write(
            offsets.as_ref().map_or(Ok(matrix), |offsets| matrix.with_offsets(offsets))?,
            output,
            &mut predicted,
        )?;
        let pair = |(&row, predicted): (&usize, &[f64])| match &data.targets {
            Targets::Classes { codes, .. } if output == Output::Scores => {
                (f64::from(codes[row]), predicted[0])
            }
            Targets::Classes { codes, .. } => (f64::from(codes[row]), predicted[codes[row] as usize]),
            Targets::Values { values, outputs } => (values[row * outputs], predicted[0]),
        };
        let (truths, predictions) = rows.iter().zip(predicted.chunks(width)).map(pair).unzip();
        let all = scored.rows();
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
