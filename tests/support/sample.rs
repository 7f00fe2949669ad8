//! Data sets for whole fits: the real ones in `data/`, and seeded ones.

use std::path::Path;

use monolayer::random::Random;
use monolayer::{Dataset, Label, Matrix, Target, Values};

/// A data set that owns its numbers.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The features, unless [`Self::narrowed`] has moved them to `single`.
    pub values: Vec<f64>,
    /// The features as `f32`, or empty.
    pub single: Vec<f32>,
    /// Features in a row.
    pub width: usize,
    /// The target's values; for classes, their codes.
    pub targets: Vec<f64>,
    /// Each row's class, if the target is classes.
    pub codes: Vec<u32>,
    /// The classes; empty for a target of values.
    pub labels: Vec<Label>,
    /// Each row's weight; empty if all are 1.
    pub weights: Vec<f64>,
    /// Each row's offset; empty if there are none.
    pub offsets: Vec<f64>,
}

impl Sample {
    /// Rows with one or more target values each.
    pub fn of_values(values: Vec<f64>, width: usize, targets: Vec<f64>) -> Self {
        Self { values, width, targets, ..Self::default() }
    }

    /// Rows with a class from 0 up.
    pub fn of_classes(values: Vec<f64>, width: usize, codes: Vec<u32>) -> Self {
        let labels =
            (0..=codes.iter().copied().max().unwrap_or(0)).map(|code| Label::Integer(code.into())).collect();
        Self {
            targets: codes.iter().copied().map(f64::from).collect(),
            codes,
            labels,
            values,
            width,
            ..Self::default()
        }
    }

    /// A clean file with a header, by its path from the repository's root. The target is the last column.
    pub fn read(path: impl AsRef<Path>, has_classes: bool) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        let text =
            std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let rows: Vec<_> =
            text.lines().skip(1).map(|line| line.rsplit_once([',', ';']).expect("two columns")).collect();
        let number = |cell: &str| cell.parse::<f64>().expect("a number");
        let values: Vec<f64> =
            rows.iter().flat_map(|(features, _)| features.split([',', ';']).map(number)).collect();
        let width = values.len() / rows.len();
        if !has_classes {
            return Self::of_values(values, width, rows.iter().map(|(_, target)| number(target)).collect());
        }
        let mut names: Vec<&str> = rows.iter().map(|(_, target)| *target).collect();
        names.sort_unstable();
        names.dedup();
        Self::of_classes(
            values,
            width,
            rows.iter().map(|(_, name)| names.partition_point(|known| known < name) as u32).collect(),
        )
    }

    /// Correlated features of mixed sizes, and a noisy linear target: one value if `classes` is 0.
    pub fn correlated(rows: usize, width: usize, classes: usize, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let truth: Vec<f64> =
            (0..classes.max(1) * width).map(|_| 2.0 * random.normal() / (width as f64).sqrt()).collect();
        let (mut values, mut targets, mut codes) = (Vec::with_capacity(rows * width), Vec::new(), Vec::new());
        for _ in 0..rows {
            let causes: Vec<f64> = (0..width).map(|_| random.normal()).collect();
            let mut value = 0.0;
            for (column, cause) in causes.iter().enumerate() {
                value = 0.9 * value + 0.4 * cause;
                values.push(value * (1 + column % 5) as f64 + (column % 3) as f64);
            }
            let score =
                |truth: &[f64]| truth.iter().zip(&causes).map(|(a, b)| a * b).sum::<f64>() + random.normal();
            let scores: Vec<f64> = truth.chunks(width).map(score).collect();
            targets.push(scores[0]);
            codes
                .push((0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0) as u32);
        }
        if classes == 0 {
            Self::of_values(values, width, targets)
        } else {
            Self::of_classes(values, width, codes)
        }
    }

    /// [`Self::correlated`] features, and amounts that grow with the offsets. If `are_counts`, they are whole and often 0.
    pub fn amounts(rows: usize, width: usize, are_counts: bool, seed: u64) -> Self {
        let mut sample = Self::correlated(rows, width, 0, seed).with_offsets();
        for (target, offset) in sample.targets.iter_mut().zip(&sample.offsets) {
            let amount = 2.0 * monolayer_core::math::exp(0.4 * *target + offset);
            *target = if are_counts { amount.floor() } else { amount };
        }
        sample
    }

    /// The same with seeded offsets.
    #[must_use]
    pub fn with_offsets(self) -> Self {
        let (mut random, rows) = (Random::new(77), (self.values.len() + self.single.len()) / self.width);
        Self { offsets: (0..rows).map(|_| 2.0 * random.uniform() - 1.5).collect(), ..self }
    }

    /// The same with `f32` features.
    #[must_use]
    pub fn narrowed(self) -> Self {
        Self { single: self.values.iter().map(|&value| value as f32).collect(), values: Vec::new(), ..self }
    }

    /// As a fit takes it.
    pub fn data(&self) -> Dataset<'_> {
        let values =
            if self.single.is_empty() { Values::F64(&self.values) } else { Values::F32(&self.single) };
        let matrix = Matrix::new(values, self.width).expect("whole rows");
        let matrix = if self.offsets.is_empty() {
            matrix
        } else {
            matrix.with_offsets(&self.offsets).expect("one for each row")
        };
        let target = match self.labels.len() {
            0 => Target::Values { values: &self.targets, width: self.targets.len() / matrix.rows() },
            _ => Target::Classes { codes: &self.codes, labels: &self.labels },
        };
        Dataset {
            weights: (!self.weights.is_empty()).then_some(&self.weights),
            ..Dataset::new(matrix, target)
        }
    }
}
