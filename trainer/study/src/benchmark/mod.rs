//! The speed and memory of prompts, decoding, labelling and training.

pub mod check;
pub mod shapes;
mod workload;

use std::time::Instant;

use backbone::{Backbone, Machine, gib};
use engine::{Engine, Pair, Source, Step, TrainingState};
use model::{AdapterShape, AdapterWeights, Config, Request, Sampling};
use pipeline::{label, memory, preference::PreferencePair, recipe::Recipe, setup, training};
use records::{Answers, Record};
use serde_json::{Value, json};
use support::{Result, refuse};
use tracing::info;

use self::workload::{ANSWER_TOKENS, After, SHORTEST_PAIR, Workload};

/// llama-bench's defaults.
const PROMPT_TOKENS: usize = 512;
const DECODED_TOKENS: usize = 128;

/// In order of rising memory, since a process's peak never falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Prompt,
    Decoding,
    Labelling,
    Training,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Prompt, Self::Decoding, Self::Labelling, Self::Training];

    pub fn name(self) -> &'static str {
        ["prompt", "decoding", "labelling", "training"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// Random weights in the model's shape, and random tokens.
    pub random: bool,
    /// Optimiser steps to time.
    pub steps: usize,
    /// Questions to label.
    pub questions: usize,
    /// The length of a random pair.
    pub pair_tokens: usize,
}

enum Subject {
    Real(Box<Backbone>, Vec<Record>),
    Random(Box<dyn Engine>),
}

/// A loaded model, ready to be timed.
pub struct Benchmark<'a> {
    options: Settings,
    recipe: &'a Recipe,
    machine: &'a Machine,
    config: Config,
    subject: Subject,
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

impl<'a> Benchmark<'a> {
    pub fn new(options: Settings, recipe: &'a Recipe, machine: &'a Machine) -> Result<Self> {
        let shape = shapes::of(&recipe.model)?;
        if options.pair_tokens < SHORTEST_PAIR {
            refuse!("--pair-tokens is {}. Give at least {SHORTEST_PAIR}", options.pair_tokens);
        }
        memory::require_room(machine, recipe, &shape)?;
        let (subject, config) = if options.random {
            info!("Making random weights in the shape of {} on {}", recipe.model, machine.name());
            let engine =
                engine::load(&machine.devices, &shape, recipe.quantisation, recipe.compute, &Source::Random)?;
            (Subject::Random(engine), shape)
        } else {
            let wanted = options.questions.max((options.steps + 1) * recipe.train.pairs_per_step);
            let records = recipe.questions(&recipe.data.train, wanted, Answers::Required)?;
            let backbone = Box::new(setup::backbone(recipe, machine)?);
            let config = backbone.base.config.clone();
            (Subject::Real(backbone, records), config)
        };
        Ok(Self { options, recipe, machine, config, subject })
    }

    /// The part's figures, by their names.
    pub fn measure(&self, part: Part) -> Result<Value> {
        let mut figures = match part {
            Part::Prompt => self.generation(PROMPT_TOKENS, 1)?,
            Part::Decoding => self.generation(1, DECODED_TOKENS)?,
            Part::Labelling => self.labelling()?,
            Part::Training => self.training()?,
        };
        let paths = self.machine.paths(self.recipe.compute, self.recipe.quantisation, &self.config);
        figures["peak_memory_gib"] =
            json!(self.engine()?.reserved_bytes().or_else(peak_resident_bytes).map(gib));
        figures["path"] =
            json!(if part == Part::Training { paths.training } else { paths.inference }.to_string());
        Ok(figures)
    }

    fn engine(&self) -> Result<&dyn Engine> {
        match &self.subject {
            Subject::Real(backbone, _) => backbone.engine(),
            Subject::Random(engine) => Ok(engine.as_ref()),
        }
    }

    /// Of a second run. In the first a GPU compiles its kernels, and the CPU faults its memory in.
    fn seconds(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        work()?;
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    }

    /// One sequence.
    fn generation(&self, prompt: usize, decoded: usize) -> Result<Value> {
        let requests = [Request { prompt: Workload::new(&self.config).tokens(prompt), samples: 1, seed: 0 }];
        let seconds = self.seconds(|| {
            Ok(self.engine()?.sample(&After(decoded), &requests, &Sampling::GREEDY).map(drop)?)
        })?;
        let tokens = prompt.max(decoded);
        Ok(json!({"tokens": tokens, "seconds": seconds, "tokens_per_second": tokens as f64 / seconds}))
    }

    /// Deciding Known. Random weights have no right answer, so they draw every sample.
    fn labelling(&self) -> Result<Value> {
        let (settings, mut questions) = (self.recipe.label, self.options.questions);
        let seconds = match &self.subject {
            Subject::Real(backbone, records) => {
                questions = questions.min(records.len());
                let records = &records[..questions];
                self.seconds(|| {
                    label::Labeller::new(backbone, self.recipe)?.quadrants(records, "given").map(drop)
                })?
            }
            Subject::Random(engine) => {
                let probes = Workload::new(&self.config).probes(questions, settings.samples);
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
        let Subject::Real(backbone, records) = &self.subject else {
            return Ok(Workload::new(&self.config).pairs(count, self.options.pair_tokens));
        };
        if records.len() < count {
            // A pair that came round again would skip its reference pass.
            refuse!(
                "these steps take {count} questions, and there are {}. Lower --steps, or add more",
                records.len()
            );
        }
        let records = &records[..count];
        let shown = backbone.prompt_texts(records, self.recipe.data.passages)?;
        let pairs: Vec<_> = records
            .iter()
            .zip(&shown)
            .map(|(record, shown)| PreferencePair::unlabelled(record, shown))
            .collect();
        training::tokenise(backbone, self.recipe, &pairs)
    }

    /// Whole optimiser steps on new pairs, the reference pass included.
    fn training(&self) -> Result<Value> {
        let (recipe, per_step) = (self.recipe, self.recipe.train.pairs_per_step);
        let warming = per_step;
        let pairs = self.pairs(warming + self.options.steps * per_step)?;
        let longest = pairs.iter().map(Pair::tokens).max().unwrap_or(0);
        let plan = memory::plan(self.machine, recipe, &self.config, longest)?;
        let shape = AdapterShape::new(&self.config, recipe.lora.rank, recipe.lora.alpha as f32);
        let start = TrainingState::start(AdapterWeights::untrained(shape, 0));
        let mut training = self.engine()?.train(&start, training::settings(recipe, plan));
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
            "estimated_memory_gib": gib(memory::estimate(self.machine, recipe, &self.config).training(plan, longest)),
        }))
    }
}
