//! The solvers' inner loops against their plain versions, on each side of every panel, band, block and lane.

use monolayer::Loss;
use monolayer_suite::inner_loops::{
    Curvature, Factoring, GramSchmidt, Hessian, HessianProduct, InnerLoop, Lasso, RowProducts,
    SelectedProducts, Updates,
};
use monolayer_suite::{Contender, contenders, first_difference, losses, reference};

/// Around the lanes of each instruction set, and one and two rounds of strands.
const LENGTHS: [usize; 15] = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 70];

#[track_caller]
fn compare<'c>(inner: &impl InnerLoop, backends: impl IntoIterator<Item = &'c Contender>, case: &str) {
    let expected = inner.plain();
    assert!(expected.iter().any(|&value| value != 0.0), "{case} computes nothing");
    for Contender { name, engine } in backends {
        assert_eq!(first_difference(&expected, &inner.tuned(engine)), None, "{case}, {name}");
    }
}

/// For a loop that takes no kernel, and runs on the best instruction set here.
#[track_caller]
fn compare_alone(inner: &impl InnerLoop, case: &str) {
    compare(inner, [&Contender { name: "tuned".into(), engine: reference() }], case);
}

/// Every loss that has derivatives, with one output and with several, as far as it allows.
pub fn models(several: usize) -> impl Iterator<Item = (Loss, usize)> {
    let all = [1, several]
        .into_iter()
        .flat_map(|outputs| losses(outputs).into_iter().map(move |loss| (loss, outputs)));
    all.filter(|&(loss, _)| loss != Loss::Perceptron)
}

#[test]
fn the_cholesky_factor_and_its_solves() {
    // `batch` promises no chain longer than a block, and no solver factors with it.
    let kernels =
        || contenders().iter().filter(|c| c.engine.threads.count() == 1 && !c.name.starts_with("batch"));
    let around_panels = [1, 2, 3, 12]
        .map(|panels| [-1, 0, 1].map(|side| (panels * Factoring::PANEL).wrapping_add_signed(side)));
    for (index, size) in LENGTHS.into_iter().chain(around_panels.concat()).enumerate() {
        for is_singular in [false, true] {
            let vectors = [1, 5, 6, 7, 13][index % 5];
            let case = format!("size {size}, {vectors} vectors, singular: {is_singular}");
            compare(&Factoring::new(size, vectors, is_singular), kernels(), &case);
        }
    }
}

#[test]
fn the_factors_updates() {
    // The factor moves to more room after 24 and 56 columns.
    for size in LENGTHS.into_iter().chain([24, 25, 56, 57]) {
        compare_alone(&Updates::new(size, 3 * size), &format!("size {size}"));
    }
}

#[test]
fn sweeps_of_coordinate_descent() {
    for (size, seed) in LENGTHS.into_iter().zip(0..) {
        for (l2, positive_from) in [(0.0, size), (0.3, size), (0.0, size.div_ceil(2))] {
            let lasso = Lasso { l2: vec![l2; size], positive_from, ..Lasso::new(20, size, 0.05, seed) };
            compare_alone(&lasso, &format!("size {size}, l2 {l2}, positive from {positive_from}"));
        }
    }
}

#[test]
fn gram_schmidt() {
    for width in LENGTHS {
        for count in [1, 2, 6, 18, 40] {
            compare_alone(&GramSchmidt::new(count, width), &format!("{count} rows of {width}"));
        }
    }
}

#[test]
fn products_of_rows_with_rows() {
    let small = LENGTHS.into_iter().chain([6, 12, 13]).zip([1, 255, 256, 257, 513, 1300].into_iter().cycle());
    for (rows, width) in small.chain([(191, 9), (192, 9), (193, 260), (385, 3)]) {
        compare(&RowProducts::new(rows, width), contenders(), &format!("{rows} rows of {width}"));
    }
}

#[test]
fn products_with_selected_columns() {
    for (words, rows) in LENGTHS.into_iter().zip([1, 5, 40, 256].into_iter().cycle()) {
        compare_alone(
            &SelectedProducts::new(rows, 3 * words + 2, words),
            &format!("{rows} rows of {words} words"),
        );
    }
}

/// Rows, and features beside the bias.
const SHAPES: [(usize, usize); 8] =
    [(1, 1), (255, 4), (256, 5), (257, 6), (513, 7), (30, 14), (31, 15), (800, 16)];

#[test]
fn the_hessian() {
    for (loss, outputs) in models(3) {
        let around_a_panel = [191, 192, 193, 270].map(|entries: usize| (20, entries.div_ceil(outputs) - 1));
        for (index, (rows, features)) in SHAPES.into_iter().chain(around_a_panel).enumerate() {
            let case = format!("{loss:?}, {rows}x{features}x{outputs}");
            let mut hessian = Hessian::whole(Curvature::new(loss, [rows, features, outputs], index % 2 == 1));
            compare(&hessian, contenders(), &case);
            hessian.entries.retain(|entry| entry % 7 != 2);
            hessian.from = hessian.entries.len() / 3;
            compare(&hessian, contenders(), &format!("part of {case}"));
        }
    }
}

#[test]
fn the_hessians_product() {
    for (loss, outputs) in models(3).chain([(Loss::Softmax, 7), (Loss::Softmax, 17)]) {
        for (index, (rows, features)) in SHAPES.into_iter().chain([(9, 255), (10, 256)]).enumerate() {
            let product =
                HessianProduct::new(Curvature::new(loss, [rows, features, outputs], index % 2 == 1));
            compare(&product, contenders(), &format!("{loss:?}, {rows}x{features}x{outputs}"));
        }
    }
}
