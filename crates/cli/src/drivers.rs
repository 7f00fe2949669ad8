//! Which features move a model's score most.

use monolayer::{Coefficient, Coefficients, Estimate, Model, Ratio, Status};
use monolayer_table::wording::{printable, quote};

use crate::{
    document::{Bar, Document, significant},
    saved::output_names,
};

const MOST_LOG_RATIO: f64 = 5.0;

/// A feature's weight for one output.
pub struct Driver {
    pub feature: usize,
    coefficient: Coefficient,
    /// What a standard deviation of the feature adds to the score.
    pub effect: f64,
}

pub struct Drivers<'a> {
    pub model: &'a Model,
    pub outputs: Vec<String>,
    deviations: &'a [f64],
    has_bias: bool,
    /// Weights with standard errors, which are shown in place of the model's own.
    estimates: Option<&'a Coefficients>,
    is_robust: bool,
}

impl<'a> Drivers<'a> {
    pub fn new(model: &'a Model, targets: &[String], deviations: &'a [f64], has_bias: bool) -> Self {
        Self {
            model,
            outputs: output_names(model, targets),
            deviations,
            has_bias,
            estimates: None,
            is_robust: false,
        }
    }

    /// With the intervals of `table`, if it has any.
    pub fn with_estimates(self, table: Option<&'a Coefficients>, is_robust: bool) -> Self {
        Self { estimates: table.filter(|table| table.without_errors.is_none()), is_robust, ..self }
    }

    /// A feature's, or else the bias.
    fn coefficient(&self, output: usize, feature: Option<usize>) -> Coefficient {
        let plain =
            |weight| Coefficient { output, feature, weight, reference: None, status: Status::Unavailable };
        let Some(Coefficients { rows, .. }) = self.estimates else {
            return plain(
                feature.map_or(self.model.bias[output], |feature| self.model.weights[output][feature]),
            );
        };
        // The reference class has no rows.
        rows.binary_search_by_key(&(output, feature), |row| (row.output, row.feature))
            .map_or(plain(0.0), |at| rows[at])
    }

    pub fn of(&self, output: usize, feature: usize) -> Driver {
        let coefficient = self.coefficient(output, Some(feature));
        // The size of a separated weight only says where the solver stopped.
        let effect = if coefficient.status == Status::Separated {
            0.0
        } else {
            coefficient.weight * self.deviations[feature]
        };
        Driver { feature, coefficient, effect }
    }

    /// The `most` influential features, each with the output that it moves most, and how many have a weight.
    pub fn ranked(&self, most: usize) -> (Vec<Driver>, usize) {
        let order = |a: &Driver, b: &Driver| {
            b.effect.abs().total_cmp(&a.effect.abs()).then(a.feature.cmp(&b.feature))
        };
        let strongest = |feature| {
            let all = (0..self.outputs.len()).map(|output| self.of(output, feature));
            all.filter(|driver| driver.coefficient.weight != 0.0).min_by(order)
        };
        let mut ranked: Vec<Driver> = (0..self.model.width()).filter_map(strongest).collect();
        let weighted = ranked.len();
        if weighted > most {
            ranked.select_nth_unstable_by(most, order);
            ranked.truncate(most);
        }
        ranked.sort_by(order);
        (ranked, weighted)
    }

    /// A table of the `most` influential features.
    pub fn describe(&self, document: &mut Document, most: usize) {
        let (Self { model, outputs, .. }, (ranked, weighted)) = (self, self.ranked(most));
        if ranked.is_empty() {
            return document
                .paragraph("Every weight is 0, so the model makes the same prediction for every row.");
        }
        // Where one unit of a feature is far beyond its range, as in tf-idf, a ratio means nothing.
        let are_modest = outputs.len() == 1
            && ranked.iter().all(|driver| driver.coefficient.weight.abs() < MOST_LOG_RATIO);
        let ratio = Ratio::of(model.loss).filter(|_| self.estimates.is_some() || are_modest);
        let mut header =
            vec![if weighted > most { "most influential features" } else { "feature" }.to_owned()];
        header.push(match (&outputs[..], &model.classes[..]) {
            ([output], [_, _]) => format!("weight for \"{}\"", printable(output, 16)),
            _ => "weight".into(),
        });
        header.push("× std. dev.".into());
        header.extend(ratio.map(|ratio| ratio.column().replace('_', " ")));
        header.extend(self.estimates.iter().flat_map(|_| ["95% interval".into(), "p-value".into()]));
        header.extend((outputs.len() > 1).then(|| "for".into()));

        let mut rows: Vec<_> =
            ranked.iter().map(|driver| self.cells(driver.coefficient, ratio.is_some())).collect();
        rows.extend(
            (self.has_bias && outputs.len() == 1)
                .then(|| self.cells(self.coefficient(0, None), ratio.is_some())),
        );
        let bar = |driver: &Driver| {
            let ends = |Estimate { low, high, .. }| {
                [low, high].map(|end| end * self.deviations[driver.feature]).into()
            };
            Bar { value: driver.effect, interval: driver.coefficient.estimate().map(ends) }
        };
        document.table_with_bars(&header, rows, ranked.iter().map(bar).collect());
        if let Some(table) = self.estimates {
            document.paragraph(self.legend(table));
        }
    }

    fn cells(
        &self,
        Coefficient { output, feature, weight, reference, status }: Coefficient,
        has_ratio: bool,
    ) -> Vec<String> {
        let names = &self.model.features;
        let mut name = feature.map_or("(bias)".into(), |feature| names[feature].clone());
        name.extend(reference.map(|reference| format!(" (against {})", level(&names[reference], &name))));
        let mut cells = vec![name, significant(weight, 5), String::new()];
        if let Some(feature) = feature.filter(|_| status != Status::Separated) {
            cells[2] = significant(self.of(output, feature).effect, 3);
        }
        // All of a row's ratios get the digits that it takes to tell them from 1 and from each other.
        let scale = if let Status::Estimated(Estimate { low, high, .. }) = status {
            high - low
        } else {
            weight.abs()
        };
        let places = (1.0 - scale.log10().floor()).clamp(2.0, 9.0) as usize;
        let shown = |weight: f64| match weight.exp() {
            _ if !has_ratio => significant(weight, 4),
            ratio @ 0.1..10.0 => format!("{ratio:.places$}"),
            ratio => significant(ratio, places + 1),
        };
        cells.extend(
            has_ratio.then(|| if status == Status::Separated { String::new() } else { shown(weight) }),
        );
        match status {
            Status::Unavailable => {}
            Status::Estimated(Estimate { low, high, p_value, .. }) => cells.extend([
                format!("{} to {}", shown(low), shown(high)),
                if p_value < 1e-4 { "< 0.0001".into() } else { significant(p_value, 2) },
            ]),
            _ => cells.extend([status.note().into(), String::new()]),
        }
        cells.extend((self.outputs.len() > 1).then(|| self.outputs[output].clone()));
        cells
    }

    /// How to read a table that has intervals.
    fn legend(&self, table: &Coefficients) -> String {
        let errors = if self.is_robust { "robust" } else { "classical" };
        let multiplies = |what| {
            format!("One more unit of a feature multiplies the {what} by its ratio. The ratio's interval")
        };
        let subject = match table.ratio {
            Some(Ratio::Odds) => multiplies("odds"),
            Some(Ratio::Rate) => multiplies("rate"),
            Some(Ratio::Mean) => multiplies("mean"),
            None => "The weight's interval".into(),
        };
        let mut text = format!("{subject} is from {errors} standard errors.");
        text.extend(
            table
                .reference_class
                .map(|class| format!(" Each class is given against {}.", quote(&self.outputs[class]))),
        );
        text
    }
}

/// A feature's name without the `column=` that it shares with another level of its column.
fn level<'n>(name: &'n str, sibling: &str) -> &'n str {
    let shared = name.match_indices('=').map(|(at, _)| at + 1).find(|&end| sibling.starts_with(&name[..end]));
    &name[shared.unwrap_or(0)..]
}
