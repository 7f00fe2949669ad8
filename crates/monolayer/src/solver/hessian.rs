//! The Hessian of L-BFGS written out, for a method that moves one weight at a time:
//! `stiffness × M + Σ sign · u uᵀ`, with two terms `u` for each past step.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::vectorized;

use super::history::History;
use super::metric::Metric;

/// How much of softmax's indifference to a move of all outputs is modelled. All of it would leave
/// the model without a minimum.
const COUPLING: f64 = 0.999;

pub(super) struct Hessian<'a> {
    metric: &'a Metric,
    /// What a share of 1 contributes to the mean line, which softmax ignores; else 0.
    coupling: f64,
    stiffness: f64,
    /// The terms `u`, side by side: a row per weight.
    terms: Vec<f64>,
    signs: Vec<f64>,
    pub diagonal: Vec<f64>,
}

/// A vector and its product with a [`Hessian`], kept in parts so that moving one entry is cheap.
pub(super) struct Image {
    vector: Vec<f64>,
    by_gram: Vec<f64>,
    mean_line: Vec<f64>,
    by_terms: Vec<f64>,
}

impl<'a> Hessian<'a> {
    pub fn new(metric: &'a Metric, history: &History, is_softmax: bool) -> Self {
        let (line, outputs) = (metric.extra.len(), metric.shares.level_of.len());
        let total_share: f64 = (0..outputs).map(|output| metric.shares.of(output)).sum();
        let coupling = if is_softmax { COUPLING / total_share } else { 0.0 };
        let mut hessian = Self {
            metric,
            coupling,
            stiffness: 1.0,
            terms: Vec::new(),
            signs: Vec::new(),
            diagonal: Vec::new(),
        };
        let products: Vec<Vec<f64>> =
            history.pairs.iter().map(|pair| hessian.times(&pair.step, 0..line * outputs)).collect();
        if let Some((latest, product)) = history.pairs.back().zip(products.last()) {
            let stiffness = latest.curvature / dot(product, &latest.step);
            hessian.stiffness = if stiffness.is_normal() && stiffness > 0.0 { stiffness } else { 1.0 };
        }

        let scaled =
            |vector: &[f64], factor: f64| vector.iter().map(|value| value * factor).collect::<Vec<f64>>();
        let mut terms: Vec<(f64, Vec<f64>)> = Vec::new();
        for (pair, product) in history.pairs.iter().zip(products) {
            let mut bent = scaled(&product, hessian.stiffness);
            let bend = vectorized!({
                for (sign, term) in &terms {
                    add_scaled(&mut bent, sign * dot(term, &pair.step), term);
                }
                dot(&bent, &pair.step)
            });
            if bend > 0.0 {
                terms.push((1.0, scaled(&pair.change, 1.0 / pair.curvature.sqrt())));
                terms.push((-1.0, scaled(&bent, 1.0 / bend.sqrt())));
            }
        }
        hessian.signs = terms.iter().map(|(sign, _)| *sign).collect();
        for index in 0..line * outputs {
            let (share, column) = (metric.shares.of(index / line), index % line);
            let own = hessian.stiffness
                * (share * (1.0 - share * coupling) * metric.gram_diagonal(column) + metric.extra[column]);
            let learnt: f64 = terms.iter().map(|(sign, term)| sign * term[index] * term[index]).sum();
            hessian.terms.extend(terms.iter().map(|(_, term)| term[index]));
            hessian.diagonal.push((own + learnt).max(1e-12 * own));
        }
        hessian
    }

    /// Multiply-adds in moving one entry.
    pub fn move_cost(&self) -> usize {
        self.metric.gram_reach() + 2 * self.signs.len() + 16
    }

    pub fn image(&self, vector: &[f64]) -> Image {
        let zeros = |length: usize| vec![0.0; length];
        let (size, line) = (vector.len(), self.metric.extra.len());
        let mut image = Image {
            vector: zeros(size),
            by_gram: zeros(size),
            mean_line: zeros(line),
            by_terms: zeros(self.signs.len()),
        };
        vectorized!({
            // By columns, so that each column of the Gram matrix is fetched once for all outputs.
            for index in (0..line).flat_map(|column| (column..size).step_by(line)) {
                if vector[index] != 0.0 {
                    self.move_own_line(&mut image, index, vector[index]);
                }
            }
            for (output, by_gram) in image.by_gram.chunks_exact(line).enumerate() {
                add_scaled(&mut image.mean_line, self.coupling * self.metric.shares.of(output), by_gram);
            }
        });
        image
    }

    /// Some entries of the product with `vector`; the rest are left 0.
    pub fn times(&self, vector: &[f64], entries: impl Iterator<Item = usize>) -> Vec<f64> {
        let (image, mut product) = (self.image(vector), vec![0.0; vector.len()]);
        vectorized!(for index in entries {
            product[index] = self.entry(&image, index);
        });
        product
    }

    /// Adds `amount` to one entry of an image's vector.
    #[inline(always)]
    pub fn move_entry(&self, image: &mut Image, index: usize, amount: f64) {
        self.move_own_line(image, index, amount);
        if self.coupling > 0.0 {
            let line = image.mean_line.len();
            self.metric.add_gram_column(
                &mut image.mean_line,
                index % line,
                amount * self.coupling * self.metric.shares.of(index / line),
            );
        }
    }

    #[inline(always)]
    fn move_own_line(&self, image: &mut Image, index: usize, amount: f64) {
        let (line, count) = (image.mean_line.len(), self.signs.len());
        image.vector[index] += amount;
        self.metric.add_gram_column(&mut image.by_gram[index - index % line..][..line], index % line, amount);
        for ((sum, term), sign) in
            image.by_terms.iter_mut().zip(&self.terms[index * count..]).zip(&self.signs)
        {
            *sum = (amount * sign).mul_add(*term, *sum);
        }
    }

    /// One entry of the product.
    #[inline(always)]
    pub fn entry(&self, image: &Image, index: usize) -> f64 {
        let (line, count) = (image.mean_line.len(), self.signs.len());
        let (share, column) = (self.metric.shares.of(index / line), index % line);
        let own = share * (image.by_gram[index] - image.mean_line[column])
            + self.metric.extra[column] * image.vector[index];
        self.stiffness * own
            + if count == 0 { 0.0 } else { dot(&image.by_terms, &self.terms[index * count..][..count]) }
    }
}
