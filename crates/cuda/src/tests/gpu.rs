//! Every way of cutting up the work, against the CPU. The shared suite covers the ways that are chosen.

use monolayer_core::order::BLOCK;
use monolayer_core::{Backend, Data, Float, Level, Rows, Step, Sums, Want};
use monolayer_parallel::{Parallel, Threads};

use super::{assert_same, data, noise};
use crate::card::{Card, shape};
use crate::device::{Buffer, Device};
use crate::tree::Plan;
use crate::{fused, modules, tiled};

/// Compares passes and steps, first in one launch and then in several chunks.
fn compare<T: Float>(data: &Data<T>, plan: Plan) {
    let (device, threads) = (Device::get().unwrap(), Threads::new(None));
    let (count, width) = (data.features.rows().count(), data.features.width);
    let case = format!("{} {count}x{width}x{} {:?} {plan:?}", T::NAME, data.outputs, data.loss);
    let mut card = Card::new(device, data, plan, &threads).unwrap();
    let mut cpu = Parallel::new(&monolayer_simd::kernels(Level::new()), data.clone(), threads);
    let parameters = noise::<T>(data.parameters(), 4, 2.0 / (width as f64).sqrt());
    let order: Vec<u32> = (0..count + 3).map(|position| (position * 7919 % count) as u32).collect();

    let mut compare_pass = |card: &mut Card<T>, rows, want| {
        let [mut ours, mut theirs] = [Sums::default(), Sums::default()];
        card.pass(&parameters, rows, want, &mut ours).unwrap();
        cpu.pass(&parameters, rows, want, &mut theirs).unwrap();
        assert_same(&[ours.loss], &[theirs.loss], &case);
        if want != Want::Loss {
            assert_same(&ours.gradient, &theirs.gradient, &case);
        }
    };
    compare_pass(&mut card, Rows::Span(0, count), Want::Both);
    compare_pass(&mut card, Rows::Span(count / 3, count / 2 + 1), Want::Both);
    compare_pass(&mut card, Rows::Span(count - 1, count), Want::Loss);
    card.tree.chunk = BLOCK * count.div_ceil(8 * BLOCK).next_power_of_two();
    compare_pass(&mut card, Rows::Picked(&order), Want::Both);

    let [rate, keep, threshold] = [0.1, 0.99, 0.01 * (width % 2) as f64].map(T::narrow);
    let scale = noise(width, 5, 0.5).into_iter().map(|u: f64| T::narrow(1.0 + u)).collect();
    let step = Step { rate, scale, keep, threshold, bias: !width.is_multiple_of(3) };
    let (mut ours, mut theirs) = (parameters.clone(), parameters);
    card.descend(&mut ours, &order, count / 2 + 1, &step).unwrap();
    cpu.descend(&mut theirs, &order, count / 2 + 1, &step).unwrap();
    assert_same(&ours, &theirs, &case);
}

fn fused_plans<T: Float>() {
    let cuts = [(4, 1, 32), (8, 3, 64), (16, 2, 256), (64, 1, 64), (256, 2, 256)];
    let shapes = [(1, 1), (15, 1), (16, 1), (37, 1), (530, 1), (7, 2), (33, 3), (257, 4), (40, 7), (21, 18)];
    let (mut case, limits) = (0, Device::get().unwrap().limits);
    for (width, outputs) in shapes {
        let values = noise::<T>((BLOCK + 45) * width, 0, 1.0);
        for (cut, (tile_rows, stages, threads)) in cuts.into_iter().enumerate() {
            let group = if outputs == 1 { 1 } else { (cut + width) % 5 + 1 };
            let (data, plan) =
                (data(&values, width, outputs, case), fused::Plan { group, tile_rows, stages, threads });
            if plan.fits::<T>(&shape(&data).unwrap(), limits) {
                compare(&data, Plan::Fused(vec![plan]));
                case += 1;
            }
        }
    }
    assert!(case >= 40, "only {case} plans fit");
}

#[test]
#[ignore = "needs a GPU, or .ci/imitation"]
fn every_cut_of_the_fused_kernel_gives_the_cpus_bits() {
    fused_plans::<f32>();
    fused_plans::<f64>();
}

fn tiled_plans<T: Float>(tensor_cores: bool) {
    for (case, panel) in modules::sizes(&tiled::family::<T>(tensor_cores)).enumerate() {
        for (rows, width, outputs, case) in
            [(2 * BLOCK + 9, 19, panel + 1, case), (70, 530, panel - 3, 6 + case % 2)]
        {
            let values = noise::<T>(rows * width, 0, 1.0);
            compare(&data(&values, width, outputs, case), Plan::Tiled(tiled::Plan { tensor_cores, panel }));
        }
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/imitation"]
fn every_panel_of_the_products_gives_the_cpus_bits() {
    tiled_plans::<f32>(false);
    tiled_plans::<f64>(false);
    if Device::get().unwrap().limits.ordered_tensor_cores {
        tiled_plans::<f64>(true);
    }
}

fn chosen_plan<T: Float>(rows: usize, width: usize, outputs: usize, case: usize) {
    let values = noise::<T>(rows * width, 0, 1.0);
    let data = data(&values, width, outputs, case);
    compare(&data, Plan::choose::<T>(&shape(&data).unwrap(), Device::get().unwrap().limits));
}

#[test]
#[ignore = "needs a GPU, or .ci/imitation"]
fn rows_and_scores_too_long_for_shared_memory_give_the_cpus_bits() {
    for (rows, width, outputs, case) in [(40, 9001, 1, 3), (40, 9001, 2, 6), (9, 3, 4500, 7)] {
        chosen_plan::<f32>(rows, width, outputs, case);
        chosen_plan::<f64>(rows, width, outputs, case);
    }
}

/// Enough blocks for several levels of folding, and for products to add up groups of each size.
#[test]
#[ignore = "needs a GPU, or .ci/imitation"]
fn tall_trees_give_the_cpus_bits() {
    let blocks = Device::get().unwrap().limits.multiprocessors * tiled::BLOCKS_FOR_BALANCE;
    chosen_plan::<f32>(blocks * BLOCK + 1, 5, 1, 3);
    chosen_plan::<f32>((8 * blocks + 6) * BLOCK + 1, 2, 30, 6);
    chosen_plan::<f64>((2 * blocks + 2) * BLOCK + 1, 2, 30, 7);
}

#[test]
#[ignore = "needs a GPU, or .ci/imitation"]
fn too_much_data_is_an_error_that_leaves_the_gpu_usable() {
    let stream = Device::get().unwrap().stream().unwrap();
    let message = stream.reserve(&mut Buffer::<f32>::default(), 1 << 40).unwrap_err().to_string();
    assert!(message.starts_with("the data is too large for the GPU: it needs 4194304 MiB"), "{message}");
    chosen_plan::<f32>(10, 3, 1, 0);
}
