//! The `monolayer` command.

mod args;
mod coefficients;
mod commands;
mod csv;
mod document;
mod drivers;
mod job;
mod known;
mod matrix;
mod messages;
mod output;
mod progress;
mod report;
mod saved;
mod scored;
mod scores;
mod summary;
mod trained;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::{
    args::{Cli, Command},
    commands::{demo, evaluate, predict, train, verify},
};

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell("error", &messages::error_text(&error));
            ExitCode::from(if messages::is_wrong_call(&error) { 2 } else { 1 })
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Train(args) => train::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Predict(args) => predict::run(&args),
        Command::Evaluate(args) => evaluate::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "monolayer", &mut script);
            output::print(String::from_utf8(script)?)
        }
    }
}
