//! The machine that a run is made on, and the instruction set that it is held to.

use std::num::NonZero;
use std::process::Command;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use bench_report::{Machine, root};
use monolayer_core::hardware::instruction_sets;
use monolayer_core::{Level, vectorized};

use crate::vector::lanes;

static SET: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let (sets, wanted) = (instruction_sets(), std::env::var("ISA").ok());
    let found = sets.iter().find(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name));
    *found.unwrap_or_else(|| {
        let names: Vec<_> = sets.iter().map(|(name, _)| *name).collect();
        eprintln!("ISA is {:?}, but this processor has {}.", wanted.unwrap_or_default(), names.join(", "));
        std::process::exit(2)
    })
});

/// The instruction set that `ISA` names, or else the best here.
pub fn level() -> Level {
    SET.1
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub fn describe() -> Machine {
    fn bytes<S: fearless_simd::Simd>(_: S) -> usize {
        lanes::<f32, S>() * size_of::<f32>()
    }
    let compiler = output("rustc", &["--version"]).unwrap_or("rustc".into());
    Machine {
        processor: processor().unwrap_or(std::env::consts::ARCH.into()),
        cores: cores(),
        instruction_set: SET.0.into(),
        register_bytes: vectorized!(level(), simd => bytes(simd)),
        compiler: compiler.split(" (").next().unwrap_or_default().into(),
        commit: output("git", &["describe", "--always", "--dirty"]).unwrap_or("unknown".into()),
        unix_time: UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs()),
    }
}

/// Its name on Linux and macOS. A virtual machine's is vague, so the family and the model come too.
fn processor() -> Option<String> {
    let Ok(text) = std::fs::read_to_string("/proc/cpuinfo") else {
        return output("sysctl", &["-n", "machdep.cpu.brand_string"]);
    };
    let field = |name: &str| {
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    };
    Some(format!("{} (family {}, model {})", field("model name")?, field("cpu family")?, field("model")?))
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).current_dir(root()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
