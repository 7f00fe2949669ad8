//! The compiled kernels. Each size is a module of its own, so the driver translates only those in use.

macro_rules! modules {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../ptx/", $name, ".ptx")))),*]
    };
}

/// Each module's name and PTX. A name is a family, a float type and, for some, a number of outputs.
pub static MODULES: [(&str, &str); 26] = modules!(
    "nodes-f32" "nodes-f64" "between-f32" "between-f64"
    "fused-f32-1" "fused-f32-2" "fused-f32-3" "fused-f32-4" "fused-f32-5"
    "fused-f64-1" "fused-f64-2" "fused-f64-3" "fused-f64-4" "fused-f64-5"
    "tiled-f32-16" "tiled-f32-32" "tiled-f32-64" "tiled-f32-104" "tiled-f32-128"
    "tiled-f64-16" "tiled-f64-64"
    "tensor-f64-16" "tensor-f64-32" "tensor-f64-64" "tensor-f64-104" "tensor-f64-128"
);

/// The numbers of outputs that a family is compiled for, such as `tiled-f32`.
pub fn sizes(family: &str) -> impl Iterator<Item = usize> {
    MODULES.iter().filter_map(move |(name, _)| name.strip_prefix(family)?.strip_prefix('-')?.parse().ok())
}
