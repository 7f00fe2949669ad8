//! A module for each subcommand.

pub mod demo;
pub mod evaluate;
pub mod predict;
pub mod train;
pub mod verify;
