//! `era bench`: the speed and memory of prompts, decoding, labelling and training.

use std::time::Instant;

use clap::ValueEnum;
use engine::{Engine, Pair, Source, Step, TrainingState};
use model::{AdapterShape, AdapterWeights, Config, Request, Sampling};
use serde_json::{Value, json};

use super::{
    shapes,
    workload::{ANSWER_TOKENS, After, SHORTEST_PAIR, Workload},
};
use crate::{
    backbone::Backbone,
    cli::BenchOptions,
    data::{Answers, Record, read_sources},
    error::{Result, refuse},
    files,
    machine::{Machine, gib},
    recipe::Recipe,
    stages::{label, train},
};

/// llama-bench's defaults.
const PROMPT_TOKENS: usize = 512;
const DECODED_TOKENS: usize = 128;

/// In order of rising memory, since a process's peak never falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Part {
    Prompt,
    Decoding,
    Labelling,
    Training,
}

enum Subject {
    Real(Box<Backbone>, Vec<Record>),
    Random(Box<dyn Engine>),
}

struct Bench<'a> {
    options: &'a BenchOptions,
    recipe: &'a Recipe,
    machine: &'a Machine,
    config: &'a Config,
    subject: &'a Subject,
    engine: &'a dyn Engine,
}

pub fn run(options: &BenchOptions, recipe: &Recipe, machine: &Machine) -> Result<()> {
    let shape = shapes::of(&recipe.model)?;
    if options.pair_tokens < SHORTEST_PAIR {
        refuse!("--pair-tokens is {}. Give at least {SHORTEST_PAIR}", options.pair_tokens);
    }
    machine.require_room(recipe, &shape)?;
    let subject = if options.random {
        note!("Making random weights in the shape of {} on {}", recipe.model, machine.name());
        Subject::Random(engine::load(
            &machine.devices,
            &shape,
            recipe.quantisation,
            recipe.compute,
            &Source::Random,
        )?)
    } else {
        let wanted = options.questions.max((options.steps + 1) * recipe.train.pairs_per_step);
        let records = read_sources(&recipe.data.train, wanted, Answers::Required, recipe)?;
        Subject::Real(Box::new(Backbone::for_recipe(recipe, machine)?), records)
    };
    let (config, engine) = match &subject {
        Subject::Real(backbone, _) => (&backbone.base.config, backbone.engine()?),
        Subject::Random(engine) => (&shape, engine.as_ref()),
    };
    let bench = Bench { options, recipe, machine, config, subject: &subject, engine };

    let paths = machine.paths(recipe.compute, recipe.quantisation, config);
    let mut report = json!({
        "model": recipe.model,
        "random_weights": options.random,
        "quantisation": recipe.quantisation,
        "device": machine.name(),
        "compute": recipe.compute,
    });
    for part in
        Part::value_variants().iter().filter(|part| options.only.is_empty() || options.only.contains(part))
    {
        let mut figures = match part {
            Part::Prompt => bench.generation(PROMPT_TOKENS, 1)?,
            Part::Decoding => bench.generation(1, DECODED_TOKENS)?,
            Part::Labelling => bench.labelling()?,
            Part::Training => bench.training()?,
        };
        figures["peak_memory_gib"] = json!(engine.reserved_bytes().or_else(peak_resident_bytes).map(gib));
        figures["path"] =
            json!(if *part == Part::Training { paths.training } else { paths.inference }.to_string());
        let name = format!("{part:?}").to_lowercase();
        if !options.json {
            files::print(&describe(&name, &figures))?;
        }
        report[name] = figures;
    }
    if options.json { files::print(&files::json_line(&report)) } else { Ok(()) }
}

fn describe(part: &str, figures: &Value) -> String {
    let units = [
        ("tokens_per_second", "tokens/s"),
        ("pairs_per_second", "pairs/s"),
        ("questions_per_second", "questions/s"),
        ("peak_memory_gib", "GiB at the peak"),
        ("loss", "loss"),
    ];
    let known = units.iter().filter_map(|(key, unit)| Some(format!("{:.2} {unit}", figures[key].as_f64()?)));
    format!(
        "{part:<10} {}, in {}\n",
        known.collect::<Vec<_>>().join(", "),
        figures["path"].as_str().unwrap_or_default()
    )
}

#[cfg(unix)]
fn peak_resident_bytes() -> Option<u64> {
    use nix::sys::resource::{UsageWho, getrusage};

    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Some(unit * u64::try_from(getrusage(UsageWho::RUSAGE_SELF).ok()?.max_rss()).ok()?)
}

#[cfg(not(unix))]
fn peak_resident_bytes() -> Option<u64> {
    None
}

impl Bench<'_> {
    /// Of a second run. In the first a GPU compiles its kernels, and the CPU faults its memory in.
    fn seconds(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        work()?;
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    }

    /// One sequence.
    fn generation(&self, prompt: usize, decoded: usize) -> Result<Value> {
        let requests = [Request { prompt: Workload::new(self.config).tokens(prompt), samples: 1, seed: 0 }];
        let seconds = self
            .seconds(|| Ok(self.engine.sample(&After(decoded), &requests, &Sampling::GREEDY).map(drop)?))?;
        let tokens = prompt.max(decoded);
        Ok(json!({"tokens": tokens, "seconds": seconds, "tokens_per_second": tokens as f64 / seconds}))
    }

    /// Deciding Known. Random weights have no right answer, so they draw every sample.
    fn labelling(&self) -> Result<Value> {
        let (settings, mut questions) = (self.recipe.label, self.options.questions);
        let seconds = match self.subject {
            Subject::Real(backbone, records) => {
                questions = questions.min(records.len());
                let records = &records[..questions];
                self.seconds(|| {
                    label::Labeller::new(backbone, self.recipe)?.quadrants(records, "given").map(drop)
                })?
            }
            Subject::Random(engine) => {
                let probes = Workload::new(self.config).probes(questions, settings.samples);
                self.seconds(|| {
                    Ok(engine.sample(&After(ANSWER_TOKENS), &probes, &settings.sampling()).map(drop)?)
                })?
            }
        };
        Ok(
            json!({"questions": questions, "seconds": seconds, "questions_per_second": questions as f64 / seconds}),
        )
    }

    fn pairs(&self, count: usize) -> Result<Vec<Pair>> {
        let Subject::Real(backbone, records) = self.subject else {
            return Ok(Workload::new(self.config).pairs(count, self.options.pair_tokens));
        };
        if records.len() < count {
            // A pair that came round again would skip its reference pass.
            refuse!(
                "these steps take {count} questions, and there are {}. Lower --steps, or add more",
                records.len()
            );
        }
        let records = &records[..count];
        let shown = backbone.show(records, self.recipe.data.passages)?;
        let preferences: Vec<_> = records
            .iter()
            .zip(&shown)
            .map(|(record, shown)| train::Preference::unlabelled(record, shown))
            .collect();
        train::tokenise(backbone, self.recipe, records, &preferences)
    }

    /// Whole optimiser steps on new pairs, the reference pass included.
    fn training(&self) -> Result<Value> {
        let (recipe, per_step) = (self.recipe, self.recipe.train.pairs_per_step);
        let warming = per_step;
        let pairs = self.pairs(warming + self.options.steps * per_step)?;
        let longest = pairs.iter().map(Pair::tokens).max().unwrap_or(0);
        let plan = self.machine.plan(recipe, self.config, longest)?;
        let shape = AdapterShape::new(self.config, recipe.lora.rank, recipe.lora.alpha as f32);
        let start = TrainingState::start(AdapterWeights::untrained(shape, 0));
        let mut training = self.engine.train(&start, train::settings(recipe, plan));
        drop(start);
        let mut steps = |pairs: &[Pair]| {
            let step = |batch: &[Pair]| {
                let pairs: Vec<&Pair> = batch.iter().collect();
                Ok(training.step(Step {
                    pairs: &pairs,
                    learning_rate: recipe.train.learning_rate,
                    lambda: 0.1,
                })?)
            };
            pairs.chunks(per_step).map(step).collect::<Result<Vec<_>>>()
        };
        steps(&pairs[..warming])?;
        let started = Instant::now();
        let reports = steps(&pairs[warming..])?;
        let seconds = started.elapsed().as_secs_f64();
        let (timed, tokens) =
            (pairs.len() - warming, reports.iter().map(|report| report.tokens).sum::<usize>());
        Ok(json!({
            "pairs": timed,
            "tokens": tokens,
            "seconds": seconds,
            "pairs_per_second": timed as f64 / seconds,
            "tokens_per_second": tokens as f64 / seconds,
            "loss": reports.last().map(|report| report.terms.loss),
            "micro_batch_tokens": plan.micro_batch_tokens,
            "recompute": plan.recompute,
            "estimated_memory_gib": gib(self.machine.needs(recipe, self.config).training(plan, longest)),
        }))
    }
}
