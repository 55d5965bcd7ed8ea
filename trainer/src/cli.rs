//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};
use engine::DeviceChoice;

use crate::{
    diagnostics::bench::Part,
    error::{Error, Result, refuse},
    shard::Shard,
};

/// Trains a retrieval-augmented model to answer when its memory or its passages justify an answer,
/// and otherwise to say "I don't know". With no command, it runs on the built-in sample.
#[derive(Parser)]
#[command(name = "era", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub devices: DeviceOptions,
}

#[derive(Args)]
pub struct DeviceOptions {
    /// auto, cpu, cuda, cuda:N or wgpu
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
    /// Share the work among these CUDA cards, as in 0,1,2,3. With --device cpu, among as many CPU replicas
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    devices: Vec<String>,
}

impl DeviceOptions {
    pub fn choices(&self) -> Result<Vec<DeviceChoice>> {
        let choice = |text: &String| match (text.trim().parse(), self.device) {
            (Ok(_), DeviceChoice::Cpu) => Ok(DeviceChoice::Cpu),
            (Ok(_), DeviceChoice::Wgpu) => refuse!("wgpu runs on one device. Leave --devices out"),
            (Ok(index), _) => Ok(DeviceChoice::Cuda(index)),
            (Err(_), _) => (text.trim().parse()).map_err(|_| {
                Error::Input(format!("--devices has {text:?}. List card numbers, as in 0,1,2,3"))
            }),
        };
        if self.devices.is_empty() {
            Ok(vec![self.device])
        } else {
            self.devices.iter().map(choice).collect()
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Label, make pairs, train and evaluate. Run it again to resume
    Run(RunOptions),

    /// Sort questions into quadrants, by what the model knows and what the passages hold
    Label {
        #[command(flatten)]
        options: RunOptions,
        /// Label every record of this file, and write them to the file --out or to standard output
        #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
        data: Option<String>,
        /// Do only part I of N. `era pairs` merges a run folder's parts
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
    },

    /// Make preference pairs from labelled questions
    Pairs {
        #[command(flatten)]
        options: RunOptions,
        /// Read this labelled file, and write the pairs to the file --out or to standard output
        #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
        data: Option<String>,
    },

    /// Train an adapter on preference pairs
    Train {
        #[command(flatten)]
        options: RunOptions,
        /// Make one pass over exactly these pairs: records plus "quadrant", "chosen" and "rejected"
        #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
        pairs: Option<String>,
    },

    /// Compare an adapter with its untrained backbone
    Eval {
        #[command(flatten)]
        options: RunOptions,
        /// An adapter's folder or a run folder, to report on in --out or else in runs/eval [default: the
        /// adapter in --out]
        #[arg(long, value_name = "DIR")]
        adapter: Option<PathBuf>,
        /// The same as --test
        #[arg(long, value_name = "FILE", conflicts_with = "test")]
        data: Option<String>,
        /// Do only part I of N. The same command without --shard merges the parts
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
    },

    /// Compute the paper's metrics from a file of predictions, with no model
    Score {
        /// Lines of {"quadrant", "answers", "answer"}, where a null answer is an abstention
        predictions: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// Answer or abstain, and show both heads' evidence
    Ask(AskOptions),

    /// Report the devices, CUDA's parts, memory, disk and hub access, and which recipes fit
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// Check a device's kernels and training against the CPU's, and then time it. It downloads nothing
    Check {
        /// The recipe whose model's shape is timed
        #[arg(default_value = crate::diagnostics::offer::FULL_RECIPE)]
        recipe: String,
    },

    /// Measure the speed and memory of prompts, decoding, labelling and training
    #[command(mut_arg("test", |arg| arg.hide(true)), mut_arg("out", |arg| arg.hide(true)))]
    Bench {
        #[command(flatten)]
        options: RunOptions,
        #[command(flatten)]
        bench: BenchOptions,
    },
}

#[derive(Args, Default)]
pub struct RunOptions {
    /// A TOML file, or smollm2-135m (the default), qwen3-8b, llama-3.1-8b or chatqa-8b. A single
    /// stage defaults to the recipe that its run folder was made with
    pub recipe: Option<String>,
    /// A hub id or a folder
    #[arg(long)]
    pub model: Option<String>,
    /// Training questions, in a file or at a URL. One JSON object a line: {"question", "answers", "ctxs"}
    #[arg(long, value_name = "FILE")]
    pub train: Option<String>,
    /// Test questions [default: a fifth of --train]
    #[arg(long, value_name = "FILE")]
    pub test: Option<String>,
    /// The run folder [default: runs/RECIPE]
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
    /// Change one of the recipe's settings, as in --set train.epochs=2
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["question", "data"])))]
pub struct AskOptions {
    /// An adapter's folder or a run folder [default: the shipped adapter]
    #[arg(long, value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    pub model: Option<String>,
    /// The question
    #[arg(long)]
    pub question: Option<String>,
    /// A passage. Repeat it for more
    #[arg(long, value_name = "TEXT", conflicts_with = "data", allow_hyphen_values = true)]
    pub context: Vec<String>,
    /// Questions, one JSON object a line: {"question", "ctxs"}
    #[arg(long, value_name = "FILE")]
    pub data: Option<String>,
    /// Print one Assessment a line, as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Parser)]
pub struct BenchOptions {
    /// Use random weights in the model's shape, and random tokens
    #[arg(long)]
    pub random: bool,
    /// Measure only these
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    pub only: Vec<Part>,
    /// Optimiser steps to time
    #[arg(long, default_value_t = 4, value_parser = count())]
    pub steps: usize,
    /// Questions to label
    #[arg(long, default_value_t = 64, value_parser = count())]
    pub questions: usize,
    /// The length of a random pair
    #[arg(long, default_value_t = 512, value_parser = count(), requires = "random")]
    pub pair_tokens: usize,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn count() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=100_000).into()
}

impl BenchOptions {
    pub fn random() -> Self {
        Self::parse_from(["bench", "--random"])
    }
}
