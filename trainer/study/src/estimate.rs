//! How long the rest of a study will take, from the time of one short pass.

use std::{collections::HashMap, path::Path, time::Instant};

use backbone::{Base, Machine};
use engine::{Engine, Pair, Source};
use pipeline::{
    jobs::has_url,
    label::Labeller,
    options::RunOptions,
    recipe::Recipe,
    run_folder::{RunFolder, TEST_QUESTIONS},
    split::Split,
};
use records::{Answers, Record, whole_text};
use shared::Quadrant;
use support::{Result, refuse};
use tracing::info;

use crate::{
    benchmark::shapes,
    definition::{Baseline, Kind},
    experiment::Experiment,
    plan::{Job, RowPlan},
    questions::{KEYS, Questions},
    row::Row,
};

/// A question with three passages of 100 words.
pub const QUESTION_TOKENS: usize = 500;
/// In training, on a card that is not at hand.
pub const ASSUMED_TOKENS_PER_SECOND: usize = 2000;
const BYTES_IN_A_TOKEN: usize = 4;
const TIMED_PROMPTS: usize = 8;
/// What each costs, in forward passes over a question's prompt.
const TRAINING: f64 = 2.8;
const ANSWERING: f64 = 1.6;

struct Workload {
    training_questions: usize,
    /// The mean of a training question's prompt.
    prompt_tokens: f64,
    tested_tokens: f64,
    is_labelled: bool,
}

impl Workload {
    /// From at most 200 records of each part.
    fn of<'a>(
        training: &[Record],
        tests: impl IntoIterator<Item = &'a [Record]>,
        tokens: impl Fn(&Record) -> Result<usize>,
    ) -> Result<Self> {
        let mean = |records: &[Record]| {
            let sample = records
                .iter()
                .step_by(records.len().div_ceil(200).max(1))
                .map(&tokens)
                .collect::<Result<Vec<_>>>()?;
            Ok::<_, support::Error>(sample.iter().sum::<usize>() as f64 / sample.len().max(1) as f64)
        };
        let tested_tokens = tests
            .into_iter()
            .map(|records| Ok(mean(records)? * records.len() as f64))
            .sum::<Result<f64>>()?;
        Ok(Self {
            training_questions: training.len(),
            prompt_tokens: mean(training)?,
            tested_tokens,
            is_labelled: false,
        })
    }

    /// With no tokenizer, and for questions at URLs with only the recipe's counts.
    fn guessed(recipe: &Recipe) -> Result<Self> {
        let (data, shifted) = (&recipe.data, &recipe.study.shifted_test);
        if ![&data.train, &data.test, shifted].into_iter().any(has_url) {
            let split = Split::read(recipe, Answers::Required)?;
            let shifted = Split::beside(recipe, shifted, data.test_questions, [])?;
            return Self::of(&split.training, [&split.test[..], &shifted], |record| {
                let query = record.top(data.passages);
                let bytes = query.question.len()
                    + query.passages.iter().map(|passage| whole_text(passage).len()).sum::<usize>();
                Ok((bytes / BYTES_IN_A_TOKEN).min(recipe.prompt.max_tokens))
            });
        }
        if data.train_questions == 0 || data.test_questions == 0 {
            refuse!(
                "only their URLs know how many questions there are. Set data.train_questions and data.test_questions"
            );
        }
        let tested = data.test_questions * (1 + usize::from(!shifted.all().is_empty()));
        let [prompt_tokens, tested_tokens] = [1, tested].map(|count| (count * QUESTION_TOKENS) as f64);
        Ok(Self {
            training_questions: data.train_questions,
            prompt_tokens,
            tested_tokens,
            is_labelled: false,
        })
    }

    /// The time of a token's forward pass.
    fn time(&self, engine: &dyn Engine) -> Result<f64> {
        let length = (self.prompt_tokens as usize).max(1);
        let pair =
            |token| Pair::new([vec![token as u32; length], Vec::new()], [vec![0], vec![0]], Quadrant::UN);
        let pairs: Vec<Pair> = (0..TIMED_PROMPTS).map(pair).collect();
        // The first pass pays for loading and for tuning kernels.
        engine.references(&pairs)?;
        let started = Instant::now();
        engine.references(&pairs)?;
        Ok(started.elapsed().as_secs_f64() / (length * TIMED_PROMPTS) as f64)
    }

    /// The same from two layers of random weights.
    fn time_shape(&self, recipe: &Recipe, machine: &Machine) -> Result<f64> {
        let mut shape = shapes::of(&recipe.model)?;
        let layers = shape.layers;
        (shape.layers, shape.vocabulary) = (layers.min(2), 64);
        let engine =
            engine::load(&machine.devices, &shape, recipe.quantisation, recipe.compute, &Source::Random)?;
        Ok(self.time(&*engine)? * layers as f64 / shape.layers as f64)
    }

    /// With no time for a token, a card's is assumed.
    fn announce(&self, left: &[&Job], rows: usize, per_token: Option<f64>) {
        let testing = ANSWERING * self.tested_tokens;
        let tokens = |job: &&Job| match job.kind {
            Kind::Trained(_) => {
                let pairs = if job.recipe.pairs.count == 0 {
                    self.training_questions
                } else {
                    job.recipe.pairs.count
                };
                TRAINING * self.prompt_tokens * (pairs * job.recipe.train.epochs) as f64 + testing
            }
            // These use another row's pass.
            Kind::Untrained(Baseline::Logprob(_) | Baseline::PTrue(0.6..)) => 0.0,
            Kind::Untrained(_) => testing,
        };
        let labelled = if self.is_labelled { 0 } else { self.training_questions };
        let tokens = ANSWERING * self.prompt_tokens * labelled as f64 + left.iter().map(tokens).sum::<f64>();
        let minutes =
            per_token.unwrap_or((TRAINING * ASSUMED_TOKENS_PER_SECOND as f64).recip()) * tokens / 60.0;
        let time = if minutes < 120.0 {
            format!("{:.0} minutes", minutes.max(2.0))
        } else {
            format!("{:.0} hours", minutes / 60.0)
        };
        let card = per_token.map_or(
            format!(
                " on a card that trains {ASSUMED_TOKENS_PER_SECOND} tokens/s, which `era check` measures"
            ),
            |_| String::new(),
        );
        info!("{} of {rows} rows are left, which will take about {time}{card}", left.len());
    }
}

/// Tuning will choose one of its own rows, which is then done. So far as they are, their scores tell which.
fn jobs(plan: &RowPlan<'_>, f1: impl Fn(&Job) -> f64) -> Result<Vec<Job>> {
    let mut plan = plan.clone();
    for (name, candidates) in plan.tuning()? {
        let best = candidates.into_iter().rev().max_by(|a, b| f1(&a.1).total_cmp(&f1(&b.1)));
        plan.choose(name, best.map(|(settings, _)| settings).unwrap_or_default());
    }
    plan.every_job()
}

/// It downloads no weights and no questions, writes nothing, and needs no card.
pub(crate) fn alone(recipe: Recipe, options: &RunOptions, out: &Path) -> Result<()> {
    let machine = Some(options.machine(false)?).filter(|_| options.machine(recipe.needs_cuda).is_ok());
    let is_remote =
        [&recipe.data.train, &recipe.data.test, &recipe.study.shifted_test].into_iter().any(has_url);
    let is_judge_here =
        recipe.judge.model.is_empty() || !recipe.judge.url.is_empty() || Base::is_here(&recipe.judge.model);
    if Base::is_here(&recipe.model) && is_judge_here && (!is_remote || out.join(TEST_QUESTIONS).is_file()) {
        let (recipe, backbone, questions) = Questions::read(recipe, machine.as_ref())?;
        let folder = RunFolder::untouched(out);
        return announce(&Experiment::new(&backbone, &recipe, &questions, &folder)?, &RowPlan::new(&recipe)?);
    }
    let (jobs, workload) = (jobs(&RowPlan::new(&recipe)?, |_| 0.0)?, Workload::guessed(&recipe)?);
    let rows: HashMap<_, _> =
        jobs.iter().map(|job| ((&job.id, toml::to_string(&job.recipe).ok()), job)).collect();
    let per_token = machine.map(|machine| workload.time_shape(&recipe, &machine)).transpose()?;
    workload.announce(&rows.values().copied().collect::<Vec<_>>(), rows.len(), per_token);
    Ok(())
}

pub(crate) fn announce(experiment: &Experiment<'_>, plan: &RowPlan<'_>) -> Result<()> {
    let Experiment { labeller: Labeller { backbone, recipe, .. }, questions, .. } = *experiment;
    let f1 = |job: &Job| {
        Row::read(&experiment.row_path(job), questions).ok().flatten().map_or(0.0, |row| row.held_out_f1)
    };
    let is_swept = |job: &Job| job.recipe.differing_key(recipe, KEYS).map(|_| job.title.clone());
    let rows: HashMap<_, _> =
        jobs(plan, f1)?.into_iter().map(|job| ((experiment.row_path(&job), is_swept(&job)), job)).collect();
    let left: Vec<&Job> = rows
        .iter()
        .filter(|((path, swept), _)| swept.is_some() || !path.is_file())
        .map(|(_, job)| job)
        .collect();
    if left.is_empty() {
        info!("All {} rows are done", rows.len());
        return Ok(());
    }
    let tokens = |record: &Record| {
        Ok(backbone.prompter.prompt(&[], &backbone.prompt_texts([record], recipe.data.passages)?[0])?.len())
    };
    let mut workload = Workload::of(
        &questions.split.training,
        questions.sets.iter().map(|(_, records)| &records[..]),
        tokens,
    )?;
    workload.is_labelled = experiment.labels_path().is_file();
    let per_token = backbone.machine.as_ref().map(|_| workload.time(backbone.engine()?)).transpose()?;
    workload.announce(&left, rows.len(), per_token);
    Ok(())
}
