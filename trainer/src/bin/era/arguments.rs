//! The arguments that several commands have.

use std::{
    env,
    path::{Path, PathBuf},
};

use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use engine::DeviceChoice;
use model::Compute;
use pipeline::{
    history::Program,
    options::{ReadingOptions, RunOptions},
    run_folder::ADAPTER,
};
use records::matching::AnswerMatcher;
use serde_json::json;
use support::{Error, Result, refuse};
use trainer::{Model, ModelBuilder};

#[derive(Args)]
pub struct GlobalArguments {
    /// auto, cpu, cuda, cuda:N or wgpu
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
    /// Share the work among these CUDA cards, as in 0,1,2,3. With --device cpu, among as many CPU replicas
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    devices: Vec<String>,
    /// auto, for bf16 training and int8 inference where the processor has them, or f32 [default: the recipe's]
    #[arg(long, global = true)]
    compute: Option<Compute>,
}

impl GlobalArguments {
    /// Those that every command starts from.
    pub fn options(&self) -> Result<RunOptions> {
        let arguments = env::args_os().skip(1).map(|argument| argument.display().to_string());
        let program = Program {
            commit: option_env!("ERA_COMMIT"),
            command: ["era".into()].into_iter().chain(arguments).collect(),
        };
        Ok(RunOptions { compute: self.compute, devices: self.choices()?, program, ..RunOptions::default() })
    }

    fn choices(&self) -> Result<Vec<DeviceChoice>> {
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

#[derive(Args)]
pub struct ModelArguments {
    /// An adapter's folder or a run folder, or large for the shipped 360M model [default: shipped]
    #[arg(long, value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    pub model: Option<String>,
}

impl ModelArguments {
    pub fn builder(&self, global: &RunOptions) -> ModelBuilder {
        let mut builder = Model::builder().compute(global.compute.unwrap_or_default());
        builder = global.devices.iter().copied().fold(builder, ModelBuilder::device);
        builder = self.adapter.iter().fold(builder, ModelBuilder::adapter);
        self.model.iter().fold(builder, ModelBuilder::base)
    }

    /// Its run's, with none of this machine's folders.
    pub fn name(&self) -> String {
        let mut names = self.adapter.iter().flat_map(|path| path.ancestors().filter_map(Path::file_name));
        names.find(|name| *name != ADAPTER).map_or("shipped".into(), |name| name.display().to_string())
    }
}

#[derive(Args)]
pub struct ReadingArguments {
    /// Name a field that is not recognised: question=, answers=, passages=, response= or id=, and then its name. Also
    /// sheet=NAME, and separator=; for several answers in a cell, or separator=none for one
    #[arg(long, value_name = "WHAT=NAME")]
    map: Vec<String>,
    /// Go on past bad records, and write them to skipped-FILE.jsonl
    #[arg(long)]
    skip_bad: bool,
    /// Retrieve passages, for questions that have none, from documents (PDF, DOCX, HTML, Markdown or text) or a file of passages
    #[arg(long, value_name = "PATH")]
    pub corpus: Option<String>,
}

#[derive(Args)]
pub struct RunArguments {
    /// A TOML file, or smollm2-135m (the default), qwen3-8b, llama-3.1-8b or chatqa-8b. A single
    /// stage defaults to the recipe that its run folder was made with
    recipe: Option<String>,
    /// A folder, a hub id, or ID@REVISION
    #[arg(long)]
    model: Option<String>,
    /// Training questions: JSON, JSON lines, CSV, TSV, Parquet or XLSX, a URL, or - for standard input
    #[arg(long, value_name = "FILE")]
    train: Option<String>,
    /// Test questions [default: a fifth of --train]
    #[arg(long, value_name = "FILE")]
    test: Option<String>,
    /// Go on from this adapter: its folder, its run's, shipped or large
    #[arg(long, value_name = "ADAPTER")]
    from: Option<String>,
    /// Questions with their passages, to learn to read on first. Give it once for each file
    #[arg(long, value_name = "FILE")]
    read: Vec<String>,
    /// The run folder [default: runs/RECIPE]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingArguments,
    /// Ask each gold question a second time, with the best passages that lack its answer
    #[arg(long)]
    near_misses: bool,
    /// When an answer is right [default: mixed]
    #[arg(long, ignore_case = true, value_parser = matcher())]
    matcher: Option<AnswerMatcher>,
    /// Change one of the recipe's settings, as in --set train.epochs=2
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl From<ReadingArguments> for ReadingOptions {
    fn from(ReadingArguments { map, skip_bad, corpus }: ReadingArguments) -> Self {
        Self { map, skip_bad, corpus }
    }
}

impl RunArguments {
    pub fn over(self, global: RunOptions) -> RunOptions {
        let Self { recipe, model, train, test, from, read, out, reading, near_misses, matcher, mut set } =
            self;
        set.extend(from.map(|from| format!("from={}", json!(from))));
        set.extend((!read.is_empty()).then(|| format!("reading.train={}", json!(read))));
        RunOptions {
            recipe,
            model,
            train,
            test,
            out,
            reading: reading.into(),
            near_misses,
            matcher,
            set,
            ..global
        }
    }
}

pub fn matcher() -> impl TypedValueParser<Value = AnswerMatcher> {
    let matchers = [
        ("mixed", "The same words for a short answer, and the same facts for a sentence"),
        ("exact", "The same words, as in the paper"),
        ("contains", "One holds the other"),
        ("f1", "A token F1 of at least matching.min_f1"),
        ("judge", "The recipe's judge decides"),
    ];
    PossibleValuesParser::new(matchers.map(|(name, help)| PossibleValue::new(name).help(help)))
        .try_map(|name| serde_json::from_value::<AnswerMatcher>(name.to_lowercase().into()))
}

pub fn count() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=100_000).into()
}

pub fn share(text: &str) -> std::result::Result<f64, &'static str> {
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
