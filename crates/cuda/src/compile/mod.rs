//! Compiles the kernels: to PTX with NVRTC for `.ci/kernels`, and with g++ for `.ci/imitation`.

mod trace;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use monolayer_core::Loss;
use monolayer_core::order::{BLOCK, RUN, STRANDS};
use monolayer_parallel::Threads;

use crate::arguments;
use crate::modules::MODULES;

const F32: &str = "using real = float;
#define to_bits __float_as_uint
#define from_bits __uint_as_float
#define INFINITE from_bits(0x7f800000)";

const F64: &str = "using real = double;
#define to_bits(x) u64(__double_as_longlong(x))
#define from_bits __longlong_as_double
#define INFINITE from_bits(0x7ff0000000000000)";

/// Everything that the kernels take from Rust.
fn prelude(float: &str, size: &str) -> String {
    let (types, arithmetic) =
        if float == "f32" { (F32, trace::source::<f32>()) } else { (F64, trace::source::<f64>()) };
    let softmax = arguments::loss_code(Loss::Softmax);
    format!(
        "using u32 = unsigned; using u64 = unsigned long long; using f64 = double;
        {types}
        using Reals = real *; using Indices = const u32 *;
        constexpr u32 BLOCK = {BLOCK}, RUN = {RUN}, STRANDS = {STRANDS}, SIZE = {size}, SOFTMAX = {softmax};
        {}{arithmetic}",
        arguments::SOURCE
    )
}

/// A module's whole source, and the oldest architecture that can run it.
fn source(module: &str) -> (String, &'static str) {
    let parts: Vec<_> = module.split('-').collect();
    let (arch, files): (_, &[_]) = match parts[0] {
        "nodes" => ("compute_80", &["nodes.cu"]),
        "between" => ("compute_80", &["loss.cuh", "between.cu"]),
        "fused" => ("compute_80", &["loss.cuh", "fused.cu"]),
        "tiled" => ("compute_80", &["registers.cuh", "tiled.cu"]),
        "tensor" => ("compute_90", &["tensor.cuh", "tiled.cu"]),
        other => panic!("no source for {other}"),
    };
    let mut source = prelude(parts[1], parts.get(2).unwrap_or(&"0"));
    for file in ["instructions.cuh", "device.cuh"].iter().chain(files) {
        source += &format!("#include \"{file}\"\n");
    }
    (source, arch)
}

fn compile(module: &str, folder: &Path) -> String {
    let (source, arch) = source(module);
    // Division and subnormal numbers follow IEEE 754 by default. Contraction must be turned off.
    let options = CompileOptions {
        arch: Some(arch),
        fmad: Some(false),
        include_paths: vec![folder.join("kernels").display().to_string()],
        options: ["--std=c++17", "-default-device", "-diag-suppress=177"].map(String::from).into(),
        ..CompileOptions::default()
    };
    let ptx = compile_ptx_with_opts(source, options);
    ptx.unwrap_or_else(|error| panic!("{module}: {}", error.to_string().replace("\\n", "\n"))).to_src()
}

#[test]
#[ignore = "needs NVRTC 12.0; run .ci/kernels"]
fn committed_ptx_is_what_the_source_compiles_to() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (module, committed) in MODULES {
        let ptx = compile(module, folder);
        if env::var_os("MONOLAYER_WRITE_PTX").is_some() {
            fs::write(folder.join(format!("ptx/{module}.ptx")), ptx).unwrap();
        } else {
            assert!(ptx == committed, "{module}.ptx is stale; run `.ci/kernels --write`");
        }
    }
}

#[test]
#[ignore = "needs g++; run .ci/imitation"]
fn source_compiles_for_the_imitation() {
    let out = env::var("MONOLAYER_IMITATION_FOLDER").expect("a folder for the libraries");
    let threads = Threads::new(None);
    threads.deal(&mut vec![(); threads.count()], MODULES.iter(), |(), (module, ptx)| {
        let (mut source, _) = source(module);
        source += "thread_local Vector (*dynamic_shared)[];\n";
        for kernel in ptx.lines().filter_map(|line| line.strip_prefix(".visible .entry ")?.strip_suffix('('))
        {
            source += &format!("EXPORT({kernel})\n");
        }
        let [path, library] = ["cpp", "so"].map(|extension| format!("{out}/{module}.{extension}"));
        fs::write(&path, source).unwrap();
        let status = Command::new("g++")
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args([
                "@imitation/flags",
                "-include",
                "builtins.h",
                "-Iimitation",
                "-Ikernels",
                &path,
                "-o",
                &library,
            ])
            .args(["-L", &out, "-lcuda"])
            .status();
        assert!(status.unwrap().success(), "{module} does not compile");
    });
}

/// Each of these would round differently from the CPU, or leave the order to chance.
#[test]
fn committed_ptx_has_only_exact_and_ordered_arithmetic() {
    for (module, ptx) in MODULES {
        assert!(ptx.contains(".version 8.0"), "{module} would not load on a CUDA 12.0 driver");
        // Without a rounding mode, the driver is free to fuse an addition or a multiplication.
        let fusable = ["add.f32", "add.f64", "sub.f32", "sub.f64", "mul.f32", "mul.f64"];
        for instruction in [".approx", ".ftz", "div.full", "tf32", "atom.", "\tred."].iter().chain(&fusable) {
            assert!(!ptx.contains(instruction), "{module} has {instruction}");
        }
    }
}

#[test]
fn committed_ptx_keeps_its_arrays_in_registers() {
    for (module, ptx) in MODULES {
        assert!(!ptx.contains(".local"), "{module} has an array in local memory");
    }
}
