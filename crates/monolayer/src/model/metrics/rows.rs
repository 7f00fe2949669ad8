//! A model's output for the rows of a dataset, a few megabytes at a time.

use monolayer_core::Rows;

use crate::data::{Dataset, Target};
use crate::error::{Result, require};
use crate::label::Label;
use crate::model::predict::{Output, Predictor};

impl Predictor<'_> {
    /// Checks that the model can be scored on `data`.
    pub(super) fn check_data(&self, data: &Dataset) -> Result<()> {
        data.check(0)?;
        require!(data.selected().iter().any(|row| data.weight(row) > 0.0), "the row weights are all zero");
        let list = |labels: &[Label]| labels.iter().map(Label::to_string).collect::<Vec<_>>().join(", ");
        let (classes, outputs) = (self.model.classes, self.model.outputs());
        match data.target {
            Target::Classes { labels, .. } => {
                require!(
                    labels == classes,
                    "the data has classes [{}], the model [{}]",
                    list(labels),
                    list(classes)
                );
            }
            Target::Values { width, .. } => {
                require!(
                    classes.is_empty(),
                    "the target is numbers, but the model has classes [{}]",
                    list(classes)
                );
                require!(width == outputs, "the target has {width} column(s), the model {outputs}");
            }
        }
        data.check_targets(self.model.loss, 0)
    }

    /// Visits runs of rows in order, each with its output.
    pub(super) fn each_run(
        &self,
        data: &Dataset,
        output: Output,
        mut visit: impl FnMut(Rows, &mut [f64]),
    ) -> Result<()> {
        let (rows, width) = (data.selected(), self.width(output));
        let (stretch, mut buffer) = (((1 << 19) / width).max(256), Vec::new());
        for first in (0..rows.count()).step_by(stretch) {
            let part = rows.part(first, stretch);
            buffer.resize(part.count() * width, 0.0);
            self.write_rows(data.matrix, part, output, &mut buffer)?;
            visit(part, &mut buffer);
        }
        Ok(())
    }

    /// Visits each row's number and output in order.
    pub(super) fn each_row(
        &self,
        data: &Dataset,
        output: Output,
        mut visit: impl FnMut(usize, &mut [f64]),
    ) -> Result<()> {
        let width = self.width(output);
        self.each_run(data, output, |rows, values| {
            rows.iter().zip(values.chunks_mut(width)).for_each(|(row, values)| visit(row, values));
        })
    }
}
