//! A whole file in memory: what each column holds, and which of them are the targets.

pub mod giveaways;
pub mod groups;
pub mod identifiers;
pub mod levels;
pub mod roles;
pub mod settle;
pub mod table;
pub mod target;
pub mod words;
