//! The command line.

use std::{ops::RangeInclusive, path::PathBuf};

use clap::{ArgGroup, Args, Parser, Subcommand};
use engine::DeviceChoice;
use model::Compute;

use crate::{
    diagnostics::bench::Part,
    error::{Error, Result, refuse},
    matching::AnswerMatcher,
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
    /// auto, for bf16 training and int8 inference where the processor has them, or f32 [default: the recipe's]
    #[arg(long, global = true)]
    pub compute: Option<Compute>,
}

impl DeviceOptions {
    /// For a command that takes no recipe.
    pub fn run_options(&self) -> RunOptions {
        RunOptions { compute: self.compute, ..RunOptions::default() }
    }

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

    /// Show how a file of questions or a corpus is understood, with no model
    Inspect(InspectOptions),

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

    /// Train a small model on what a larger ERA model has learnt. Run it again to resume
    #[command(alias = "distil", mut_arg("model", |arg| arg.hide(true)))]
    #[command(mut_arg("train", |arg| arg.help("Questions, with or without answers [default: the teacher's]")))]
    Distill {
        #[command(flatten)]
        options: RunOptions,
        /// A run folder, or the teacher.jsonl that an earlier distillation stored
        #[arg(long, value_name = "RUN")]
        teacher: PathBuf,
        /// A hub id or a folder [default: the recipe's model]
        #[arg(long, value_name = "MODEL", conflicts_with = "model")]
        student: Option<String>,
    },

    /// Compare an adapter with its untrained backbone
    Eval {
        #[command(flatten)]
        options: RunOptions,
        #[command(flatten)]
        eval: EvalOptions,
    },

    /// Compare ERA with the paper's baselines and ablations. Run it again to resume
    #[command(mut_arg("out", |arg| arg.help("The study's folder [default: runs/RECIPE-study]")))]
    Study {
        #[command(flatten)]
        options: RunOptions,
        #[command(flatten)]
        study: StudyOptions,
    },

    /// Build the paper's Wiki Event set from Wikipedia's year pages and the articles that they cite
    Events(EventsOptions),

    /// Write the bundle that the page loads
    Export(ExportOptions),

    /// Compute the paper's metrics from a file of predictions, with no model
    Score {
        /// Lines of {"quadrant", "answers", "answer"}, where a null answer is an abstention
        predictions: String,
        /// When an answer is right [default: as `era eval` marked it, or else mixed]
        #[arg(long, ignore_case = true)]
        matcher: Option<AnswerMatcher>,
        /// Change a setting of the matcher, as in --set judge.model=NAME
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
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

    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone, Default)]
pub struct ReadingOptions {
    /// Name a field that is not recognised: question=, answers=, passages= or id=, and then its name. Also
    /// sheet=NAME, and separator=; for several answers in a cell, or separator=none for one
    #[arg(long, value_name = "WHAT=NAME")]
    pub map: Vec<String>,
    /// Go on past bad records, and write them to skipped-FILE.jsonl
    #[arg(long)]
    pub skip_bad: bool,
    /// Retrieve passages, for questions that have none, from a folder of documents or a file of passages
    #[arg(long, value_name = "PATH")]
    pub corpus: Option<String>,
}

#[derive(Args)]
pub struct InspectOptions {
    /// Questions, or - for standard input, or a corpus
    pub file: String,
    /// Also this file, and the questions that the two share
    #[arg(long, value_name = "FILE")]
    pub test: Option<String>,
    #[command(flatten)]
    pub reading: ReadingOptions,
    /// The matcher that training will use [default: mixed]
    #[arg(long, ignore_case = true)]
    pub matcher: Option<AnswerMatcher>,
    /// Print the records as they were read, one a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Default)]
pub struct RunOptions {
    /// A TOML file, or smollm2-135m (the default), qwen3-8b, llama-3.1-8b or chatqa-8b. A single
    /// stage defaults to the recipe that its run folder was made with
    pub recipe: Option<String>,
    /// A hub id or a folder
    #[arg(long)]
    pub model: Option<String>,
    /// Training questions: JSON, JSON lines, CSV, TSV, Parquet or XLSX, a URL, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub train: Option<String>,
    /// Test questions [default: a fifth of --train]
    #[arg(long, value_name = "FILE")]
    pub test: Option<String>,
    /// The run folder [default: runs/RECIPE]
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingOptions,
    /// Ask each gold question a second time, with the best passages that lack its answer
    #[arg(long)]
    pub near_misses: bool,
    /// When an answer is right [default: mixed]
    #[arg(long, ignore_case = true)]
    pub matcher: Option<AnswerMatcher>,
    /// Change one of the recipe's settings, as in --set train.epochs=2
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[arg(from_global)]
    pub compute: Option<Compute>,
    /// Settings that lie over the recipe, and under the options.
    #[arg(skip)]
    pub inherited: Vec<(String, toml::Value)>,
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
    /// Give paired differences from the adapter that was evaluated in this folder, on the same questions
    #[arg(long, value_name = "DIR")]
    pub against: Option<PathBuf>,
    /// Do only part I of N. The same command without --shard merges the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct StudyOptions {
    /// Only these rows, as in era,dta,backbone
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub rows: Vec<String>,
    /// Repeat training with this many seeds
    #[arg(long, value_name = "N")]
    pub seeds: Option<u32>,
    /// Train ERA at each value of a recipe key, as in pairs.idk_ratio=0.3,0.5,0.7
    #[arg(long, value_name = "KEY=LIST")]
    pub sweep: Vec<String>,
    /// Put another system's predictions in the tables: lines of {"id", "answer"}
    #[arg(long, value_name = "NAME=FILE")]
    pub add: Vec<String>,
    /// Say how long it would take, and stop
    #[arg(long)]
    pub estimate: bool,
}

#[derive(Args)]
pub struct EventsOptions {
    /// The generator: a hub id or a folder, or a model's name at --url
    #[arg(long, value_name = "MODEL")]
    pub writer: String,
    /// An OpenAI-compatible endpoint, whose key is in ERA_WRITER_KEY
    #[arg(long)]
    pub url: Option<String>,
    /// One year, or the first and the last
    #[arg(long, default_value = "2010-2025", value_parser = years)]
    pub years: RangeInclusive<u16>,
    /// The most events to take from a year
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count())]
    pub per_year: usize,
    /// Your e-mail address, which Wikimedia asks of robots. It is sent with each request; without it nothing is fetched
    #[arg(long, value_name = "ADDRESS")]
    pub contact: Option<String>,
    /// Pages saved from a browser: 2024.html and so on, and articles
    #[arg(long, value_name = "DIR")]
    pub saved: Option<PathBuf>,
    /// The wiki's API
    #[arg(long, value_name = "URL", default_value = "https://en.wikipedia.org/w/api.php")]
    pub api: String,
    #[arg(long, value_name = "DIR", default_value = "runs/events")]
    pub out: PathBuf,
    /// Change seed, corpus.passage_words or writer.parallel
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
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
#[command(group(ArgGroup::new("input").required(true).args(["asked", "question", "data"])))]
pub struct AskOptions {
    /// An adapter's folder or a run folder [default: the shipped adapter]
    #[arg(long, value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    pub model: Option<String>,
    /// The question
    #[arg(value_name = "QUESTION")]
    pub asked: Option<String>,
    /// The same, as an option
    #[arg(long)]
    pub question: Option<String>,
    /// A passage. Repeat it for more
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["data", "corpus"], allow_hyphen_values = true)]
    pub context: Vec<String>,
    /// Questions with their passages, in a file or - for standard input
    #[arg(long, value_name = "FILE")]
    pub data: Option<String>,
    #[command(flatten)]
    pub reading: ReadingOptions,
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

fn years(text: &str) -> std::result::Result<RangeInclusive<u16>, &'static str> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let years = first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    years.filter(|years| !years.is_empty()).ok_or("give a year, or the first and the last, as in 2020-2025")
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
