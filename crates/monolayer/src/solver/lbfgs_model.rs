//! The Hessian of L-BFGS written out, for a method that moves one weight at a time:
//! `stiffness × M + Σ sign · u uᵀ`, with two terms `u` for each past step.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::vectorized;

use super::history::History;
use super::preconditioner::Preconditioner;

/// How much of softmax's indifference to a move of all outputs is modelled. All of it would leave
/// the model without a minimum.
const COUPLING: f64 = 0.999;

pub(super) struct LbfgsModel<'a> {
    preconditioner: &'a Preconditioner,
    /// What a share of 1 contributes to the mean line, which softmax ignores; else 0.
    coupling: f64,
    stiffness: f64,
    /// The terms `u`, side by side: a row per weight.
    terms: Vec<f64>,
    signs: Vec<f64>,
    pub diagonal: Vec<f64>,
}

/// A vector and its product with a [`LbfgsModel`], kept in parts so that moving one entry is cheap.
pub(super) struct HessianProduct {
    vector: Vec<f64>,
    by_gram: Vec<f64>,
    mean_line: Vec<f64>,
    by_terms: Vec<f64>,
}

impl<'a> LbfgsModel<'a> {
    pub fn new(preconditioner: &'a Preconditioner, history: &History, is_softmax: bool) -> Self {
        let (line, outputs) = (preconditioner.extra.len(), preconditioner.shares.level_of.len());
        let total_share: f64 = (0..outputs).map(|output| preconditioner.shares.of(output)).sum();
        let coupling = if is_softmax { COUPLING / total_share } else { 0.0 };
        let mut hessian = Self {
            preconditioner,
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
            let curvature = vectorized!({
                for (sign, term) in &terms {
                    add_scaled(&mut bent, sign * dot(term, &pair.step), term);
                }
                dot(&bent, &pair.step)
            });
            if curvature > 0.0 {
                terms.push((1.0, scaled(&pair.change, 1.0 / pair.curvature.sqrt())));
                terms.push((-1.0, scaled(&bent, 1.0 / curvature.sqrt())));
            }
        }
        hessian.signs = terms.iter().map(|(sign, _)| *sign).collect();
        for index in 0..line * outputs {
            let (share, column) = (preconditioner.shares.of(index / line), index % line);
            let own = hessian.stiffness
                * (share * (1.0 - share * coupling) * preconditioner.gram_diagonal(column)
                    + preconditioner.extra[column]);
            let learnt: f64 = terms.iter().map(|(sign, term)| sign * term[index] * term[index]).sum();
            hessian.terms.extend(terms.iter().map(|(_, term)| term[index]));
            hessian.diagonal.push((own + learnt).max(1e-12 * own));
        }
        hessian
    }

    /// Multiply-adds in moving one entry.
    pub fn move_cost(&self) -> usize {
        self.preconditioner.gram_reach() + 2 * self.signs.len() + 16
    }

    pub fn image(&self, vector: &[f64]) -> HessianProduct {
        let zeros = |length: usize| vec![0.0; length];
        let (size, line) = (vector.len(), self.preconditioner.extra.len());
        let mut image = HessianProduct {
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
                add_scaled(
                    &mut image.mean_line,
                    self.coupling * self.preconditioner.shares.of(output),
                    by_gram,
                );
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
    pub fn move_entry(&self, image: &mut HessianProduct, index: usize, amount: f64) {
        self.move_own_line(image, index, amount);
        if self.coupling > 0.0 {
            let line = image.mean_line.len();
            self.preconditioner.add_gram_column(
                &mut image.mean_line,
                index % line,
                amount * self.coupling * self.preconditioner.shares.of(index / line),
            );
        }
    }

    #[inline(always)]
    fn move_own_line(&self, image: &mut HessianProduct, index: usize, amount: f64) {
        let (line, count) = (image.mean_line.len(), self.signs.len());
        image.vector[index] += amount;
        self.preconditioner.add_gram_column(
            &mut image.by_gram[index - index % line..][..line],
            index % line,
            amount,
        );
        for ((sum, term), sign) in
            image.by_terms.iter_mut().zip(&self.terms[index * count..]).zip(&self.signs)
        {
            *sum = (amount * sign).mul_add(*term, *sum);
        }
    }

    /// One entry of the product.
    #[inline(always)]
    pub fn entry(&self, image: &HessianProduct, index: usize) -> f64 {
        let (line, count) = (image.mean_line.len(), self.signs.len());
        let (share, column) = (self.preconditioner.shares.of(index / line), index % line);
        let own = share * (image.by_gram[index] - image.mean_line[column])
            + self.preconditioner.extra[column] * image.vector[index];
        self.stiffness * own
            + if count == 0 { 0.0 } else { dot(&image.by_terms, &self.terms[index * count..][..count]) }
    }
}
