//! From rows and settings to the function that a solver minimises.

mod coordinates;
mod monitor;
mod objective;
mod setup;

pub(crate) use self::coordinates::{Coordinates, support};
pub(crate) use self::monitor::Monitor;
pub use self::monitor::{Observer, Progress};
pub(crate) use self::objective::Objective;
pub(crate) use self::setup::{MOST_COPIED, Penalty, Problem};
