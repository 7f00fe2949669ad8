//! The Hessian of L-BFGS written out, for a method that moves one weight at a time:
//! `scaling × M + Σ ± u uᵀ`, where `M` is the preconditioner and each past step adds BFGS's two terms `u`.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::vectorized;

use super::lbfgs::History;
use super::preconditioner::Preconditioner;

/// How much of softmax's indifference to a move of all outputs is modelled. All of it would leave
/// the model without a minimum.
const COUPLING: f64 = 0.999;

pub(super) struct LbfgsModel<'a> {
    preconditioner: &'a Preconditioner,
    /// The weight, for each unit of an output's relative curvature, of the mean that softmax ignores; else 0.
    coupling: f64,
    scaling: f64,
    /// The terms `u`, side by side: a row per weight.
    terms: Vec<f64>,
    signs: Vec<f64>,
    pub diagonal: Vec<f64>,
}

/// A vector and its product with a [`LbfgsModel`], kept in parts so that moving one entry is cheap.
pub(super) struct HessianProduct {
    vector: Vec<f64>,
    by_gram: Vec<f64>,
    mean_output: Vec<f64>,
    by_terms: Vec<f64>,
}

impl<'a> LbfgsModel<'a> {
    pub fn new(preconditioner: &'a Preconditioner, history: &History, is_softmax: bool) -> Self {
        let (per_output, outputs) = (preconditioner.diagonal.len(), preconditioner.outputs.level_of.len());
        let total_curvature: f64 = (0..outputs).map(|output| preconditioner.outputs.of(output)).sum();
        let coupling = if is_softmax { COUPLING / total_curvature } else { 0.0 };
        let mut hessian = Self {
            preconditioner,
            coupling,
            scaling: 1.0,
            terms: Vec::new(),
            signs: Vec::new(),
            diagonal: Vec::new(),
        };
        let products: Vec<Vec<f64>> =
            history.pairs.iter().map(|pair| hessian.times(&pair.step, 0..per_output * outputs)).collect();
        if let Some((latest, product)) = history.pairs.back().zip(products.last()) {
            let scaling = latest.curvature / dot(product, &latest.step);
            hessian.scaling = if scaling.is_normal() && scaling > 0.0 { scaling } else { 1.0 };
        }

        let scaled =
            |vector: &[f64], factor: f64| vector.iter().map(|value| value * factor).collect::<Vec<f64>>();
        let mut terms: Vec<(f64, Vec<f64>)> = Vec::new();
        for (pair, product) in history.pairs.iter().zip(products) {
            let mut product_with_step = scaled(&product, hessian.scaling);
            let curvature = vectorized!({
                for (sign, term) in &terms {
                    add_scaled(&mut product_with_step, sign * dot(term, &pair.step), term);
                }
                dot(&product_with_step, &pair.step)
            });
            if curvature > 0.0 {
                terms.push((1.0, scaled(&pair.change, 1.0 / pair.curvature.sqrt())));
                terms.push((-1.0, scaled(&product_with_step, 1.0 / curvature.sqrt())));
            }
        }
        hessian.signs = terms.iter().map(|(sign, _)| *sign).collect();
        for index in 0..per_output * outputs {
            let (relative, column) = (preconditioner.outputs.of(index / per_output), index % per_output);
            let own = hessian.scaling
                * (relative * (1.0 - relative * coupling) * preconditioner.gram_diagonal(column)
                    + preconditioner.diagonal[column]);
            let updates: f64 = terms.iter().map(|(sign, term)| sign * term[index] * term[index]).sum();
            hessian.terms.extend(terms.iter().map(|(_, term)| term[index]));
            hessian.diagonal.push((own + updates).max(1e-12 * own));
        }
        hessian
    }

    /// Multiply-adds in moving one entry.
    pub fn move_cost(&self) -> usize {
        self.preconditioner.gram_column_length() + 2 * self.signs.len() + 16
    }

    pub fn multiplied(&self, vector: &[f64]) -> HessianProduct {
        let zeros = |length: usize| vec![0.0; length];
        let (size, per_output) = (vector.len(), self.preconditioner.diagonal.len());
        let mut multiplied = HessianProduct {
            vector: zeros(size),
            by_gram: zeros(size),
            mean_output: zeros(per_output),
            by_terms: zeros(self.signs.len()),
        };
        vectorized!({
            // By columns, so that each column of the Gram matrix is fetched once for all outputs.
            for index in (0..per_output).flat_map(|column| (column..size).step_by(per_output)) {
                if vector[index] != 0.0 {
                    self.move_in_output(&mut multiplied, index, vector[index]);
                }
            }
            for (output, by_gram) in multiplied.by_gram.chunks_exact(per_output).enumerate() {
                add_scaled(
                    &mut multiplied.mean_output,
                    self.coupling * self.preconditioner.outputs.of(output),
                    by_gram,
                );
            }
        });
        multiplied
    }

    /// Some entries of the product with `vector`; the rest are left 0.
    pub fn times(&self, vector: &[f64], entries: impl Iterator<Item = usize>) -> Vec<f64> {
        let (multiplied, mut product) = (self.multiplied(vector), vec![0.0; vector.len()]);
        vectorized!(for index in entries {
            product[index] = self.entry(&multiplied, index);
        });
        product
    }

    /// Adds `amount` to one entry of a product's vector.
    #[inline(always)]
    pub fn move_entry(&self, multiplied: &mut HessianProduct, index: usize, amount: f64) {
        self.move_in_output(multiplied, index, amount);
        if self.coupling > 0.0 {
            let per_output = multiplied.mean_output.len();
            self.preconditioner.add_gram_column(
                &mut multiplied.mean_output,
                index % per_output,
                amount * self.coupling * self.preconditioner.outputs.of(index / per_output),
            );
        }
    }

    #[inline(always)]
    fn move_in_output(&self, multiplied: &mut HessianProduct, index: usize, amount: f64) {
        let (per_output, count) = (multiplied.mean_output.len(), self.signs.len());
        multiplied.vector[index] += amount;
        self.preconditioner.add_gram_column(
            &mut multiplied.by_gram[index - index % per_output..][..per_output],
            index % per_output,
            amount,
        );
        for ((sum, term), sign) in
            multiplied.by_terms.iter_mut().zip(&self.terms[index * count..]).zip(&self.signs)
        {
            *sum = (amount * sign).mul_add(*term, *sum);
        }
    }

    /// One entry of the product.
    #[inline(always)]
    pub fn entry(&self, multiplied: &HessianProduct, index: usize) -> f64 {
        let (per_output, count) = (multiplied.mean_output.len(), self.signs.len());
        let (relative, column) = (self.preconditioner.outputs.of(index / per_output), index % per_output);
        let own = relative * (multiplied.by_gram[index] - multiplied.mean_output[column])
            + self.preconditioner.diagonal[column] * multiplied.vector[index];
        self.scaling * own
            + if count == 0 { 0.0 } else { dot(&multiplied.by_terms, &self.terms[index * count..][..count]) }
    }
}
