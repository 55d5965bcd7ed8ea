//! A file for each command, with its arguments and its output.

mod ask;
mod audit;
mod bench;
mod check;
mod distill;
mod doctor;
mod eval;
mod events;
mod export;
mod inspect;
mod label;
mod mix;
mod pairs;
mod questions;
mod run;
mod score;
mod serve;
mod study;
mod tour;
mod train;

use clap::{CommandFactory, Parser, Subcommand};
use support::Result;

use crate::{
    arguments::{GlobalArguments, RunArguments},
    terminal,
};

/// Trains a retrieval-augmented model to answer when its memory or its passages justify an answer,
/// and otherwise to say "I don't know". With no command, it runs on the built-in sample.
#[derive(Parser)]
#[command(name = "era", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    global: GlobalArguments,
}

#[derive(Subcommand)]
enum Command {
    /// Label, make pairs, train and evaluate. Run it again to resume
    Run(RunArguments),
    /// Show how a file of questions or a corpus is understood, with no model
    Inspect(inspect::Arguments),
    /// Write a training set from documents alone: answerable questions and near misses. Run it again to resume
    Questions(questions::Arguments),
    /// Build training data that leaves a model no shortcut: near misses, lies, invented facts and junk
    #[command(mut_arg("train", |arg| arg.hide(true)), mut_arg("test", |arg| arg.hide(true)))]
    #[command(mut_arg("out", |arg| arg.help("The file to write [default: standard output]")))]
    Mix(mix::Arguments),
    /// Learn to answer from a passage, and to see when it has no answer. Run it again to resume
    #[command(mut_arg("train", |arg| arg.hide(true)))]
    Read(RunArguments),
    /// Sort questions into quadrants, by what the model knows and what the passages hold
    Label(label::Arguments),
    /// Make preference pairs from labelled questions
    Pairs(pairs::Arguments),
    /// Train an adapter on preference pairs, and calibrate it
    Train(train::Arguments),
    /// Train a small model on what a larger ERA model has learnt. Run it again to resume
    #[command(alias = "distil", mut_arg("model", |arg| arg.hide(true)))]
    #[command(mut_arg("train", |arg| arg.help("Questions, with or without answers [default: the teacher's]")))]
    Distill(distill::Arguments),
    /// Compare an adapter with its untrained backbone
    Eval(eval::Arguments),
    /// Compare ERA with the paper's baselines and ablations, and with your own. Run it again to resume, or several times at once to share the work
    #[command(mut_arg("out", |arg| arg.help("The study's folder [default: runs/RECIPE-study]")))]
    Study(study::Arguments),
    /// Write a study's or a run's exact prompts and pairs, for TRL
    #[command(mut_arg("out", |arg| arg.help("A study's or a run's folder [default: runs/RECIPE-study]")))]
    Prompts(RunArguments),
    /// Download all that a run or a study of a recipe needs, for machines with no network
    Fetch(RunArguments),
    /// Build the paper's Wiki Event set from Wikipedia's year pages and the articles that they cite
    Events(events::Arguments),
    /// Write an adapter for the page, for transformers, or as GGUF
    Export(export::Arguments),
    /// Compute the paper's metrics from a file of predictions, with no model
    Score(score::Arguments),
    /// Answer or abstain, and show both heads' evidence
    Ask(ask::Arguments),
    /// Answer over HTTP, with Assessments and as OpenAI's chat API does
    Serve(serve::Arguments),
    /// Check a log of another model's responses against their passages
    Audit(audit::Arguments),
    /// Report the devices, CUDA's parts, memory, disk and hub access, and which recipes fit
    Doctor(doctor::Arguments),
    /// Check a device's kernels and training against the CPU's, and then time it. It downloads nothing
    Check(check::Arguments),
    /// Measure the speed and memory of prompts, decoding, labelling and training
    #[command(mut_arg("test", |arg| arg.hide(true)), mut_arg("out", |arg| arg.hide(true)))]
    Bench(bench::Arguments),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn execute(Cli { command, global }: Cli) -> Result<()> {
    let global = global.options()?;
    let Some(command) = command else { return tour::execute(global) };
    match command {
        Command::Run(arguments) => run::execute(&arguments.over(global)),
        Command::Inspect(arguments) => inspect::execute(arguments),
        Command::Mix(arguments) => mix::execute(arguments, global),
        Command::Read(arguments) => pipeline::jobs::read_stage(&arguments.over(global)),
        Command::Label(arguments) => label::execute(arguments, global),
        Command::Pairs(arguments) => pairs::execute(arguments, global),
        Command::Train(arguments) => train::execute(arguments, global),
        Command::Distill(arguments) => distill::execute(arguments, global),
        Command::Eval(arguments) => eval::execute(arguments, global),
        Command::Study(arguments) => study::execute(arguments, global),
        Command::Prompts(arguments) => study::prompts(arguments.over(global)),
        Command::Fetch(arguments) => ::study::fetch(&arguments.over(global)),
        Command::Events(arguments) => events::execute(arguments, global),
        Command::Export(arguments) => export::execute(arguments),
        Command::Score(arguments) => score::execute(arguments, global),
        Command::Ask(arguments) => ask::execute(arguments, global),
        Command::Serve(arguments) => serve::execute(arguments, global),
        Command::Audit(arguments) => audit::execute(arguments, global),
        Command::Questions(arguments) => questions::execute(arguments, global),
        Command::Doctor(arguments) => doctor::execute(arguments, global),
        Command::Check(arguments) => check::execute(arguments, global),
        Command::Bench(arguments) => bench::execute(arguments, global),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "era", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))
        }
    }
}
