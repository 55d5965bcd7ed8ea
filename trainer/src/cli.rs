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

    /// Build training data that leaves a model no shortcut: near misses, lies, invented facts and junk
    #[command(mut_arg("train", |arg| arg.hide(true)), mut_arg("test", |arg| arg.hide(true)))]
    #[command(mut_arg("out", |arg| arg.help("The file to write [default: standard output]")))]
    Mix {
        #[command(flatten)]
        options: RunOptions,
        #[command(flatten)]
        mix: MixOptions,
    },

    /// Sort questions into quadrants, by what the model knows and what the passages hold
    Label {
        #[command(flatten)]
        options: RunOptions,
        /// Label every record of this file, and write them to the file --out or to standard output
        #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
        data: Option<String>,
        /// Probe the shipped adapter's base, quantised as it is shipped
        #[arg(long, conflicts_with = "model")]
        like_shipped: bool,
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

    /// Train an adapter on preference pairs, and calibrate it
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
        #[command(flatten)]
        eval: EvalOptions,
    },

    /// Write the bundle that the page loads
    Export(ExportOptions),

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
pub struct MixOptions {
    /// Questions with short passages, which are also edited into near misses and lies
    #[arg(long, value_name = "FILE")]
    pub short: String,
    /// Questions with long passages, which are taken as they are
    #[arg(long, value_name = "FILE")]
    pub retrieved: Option<String>,
    /// Facts with agreeing, lying and silent passages, which also get passages in other words
    #[arg(long, value_name = "FILE")]
    pub conflict: Option<String>,
    /// About how many records to make
    #[arg(long, default_value_t = 8000, value_parser = count())]
    pub records: usize,
}

#[derive(Args)]
pub struct EvalOptions {
    /// An adapter's folder or a run folder, to report on in --out or else in runs/eval [default: the
    /// adapter in --out, or the shipped one where no run has been made]
    #[arg(long, value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// The same as --test
    #[arg(long, value_name = "FILE", conflicts_with = "test")]
    pub data: Option<String>,
    /// Abstain where needed for at most this share of the answers to be wrong, as in 0.2
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub max_error: Option<f64>,
    /// Do only part I of N. The same command without --shard merges the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct ExportOptions {
    /// An adapter's folder or a run folder [default: the shipped adapter]
    #[arg(long, value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    pub model: Option<String>,
    /// The bundle's folder. A run folder gets its own adapter's bundle, in `bundle`
    #[arg(long, value_name = "DIR", default_value = "runs/bundle")]
    pub out: PathBuf,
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
    /// Abstain where needed for at most this share of the answers to be wrong, as in 0.2
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub max_error: Option<f64>,
    /// Also read each passage alone, and give the conflict between each two
    #[arg(long)]
    pub compare_passages: bool,
    /// Also give the untrained backbone's answer to the same question and passages
    #[arg(long)]
    pub compare_backbone: bool,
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

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let text = text.trim().replace(',', ".");
    let value = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    value
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a share between 0 and 1, as in 0.2 or 20%")
}

impl BenchOptions {
    pub fn random() -> Self {
        Self::parse_from(["bench", "--random"])
    }
}
