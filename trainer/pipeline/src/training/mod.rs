//! The training loop.

mod checkpoint;
mod head_fit;
mod refit;
mod schedule;
mod tensorboard;

use std::{
    fs::{self, File},
    io::Write,
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use backbone::{Backbone, StoredAdapter, TrainedPassages, gib};
use engine::{MemoryPlan, Pair, Step, TrainingSettings, TrainingState};
use model::{AdapterCard, AdapterShape, AdapterWeights, PromptText, peft};
use serde::Serialize;
use shared::{
    conflict::Conflict,
    objective::{Terms, Weighting},
};
use support::{Error, Progress, Result, files, refuse};
use tracing::info;

use self::{schedule::Schedule, tensorboard::Events};
use crate::{
    label::report_trimming,
    memory,
    preference::PreferencePair,
    recipe::{Loss, Recipe, Train},
    run_folder::{ADAPTER, EVENTS, RunFolder, TRAINING_LOG},
};

/// What one stage trains on, and from where.
#[derive(Default)]
pub struct Course<'a> {
    pub pairs: &'a [Pair],
    /// For the reading stage: the pairs that share their passages, and so a step.
    pub lessons: Option<Vec<Range<usize>>>,
    /// Without it, training starts at the backbone.
    pub start: Option<&'a StoredAdapter>,
    /// For the new adapter to keep.
    pub passages: TrainedPassages,
}

impl Course<'_> {
    fn schedule<'r>(&self, recipe: &'r Recipe) -> Schedule<'r> {
        let by_lesson = |lessons| Schedule::grouped(recipe, lessons);
        self.lessons.clone().map_or_else(|| Schedule::new(recipe, self.pairs.len()), by_lesson)
    }
}

#[derive(Serialize)]
struct LogLine {
    step: usize,
    epoch: usize,
    pairs: usize,
    tokens: usize,
    learning_rate: f64,
    lambda: f64,
    #[serde(flatten)]
    terms: Terms,
    gradient_norm: f64,
}

fn weightings(pairs: &[PreferencePair], loss: &Loss) -> Result<Vec<Weighting>> {
    let compares = loss.conflict == Conflict::Contradiction;
    let differing = pairs.iter().map(|pair| if compares { pair.answers_differ() } else { Ok(Some(false)) });
    let differing = differing.collect::<Result<Vec<_>>>()?;
    if compares && differing.iter().all(Option::is_none) {
        refuse!(
            "loss.conflict = \"contradiction\" needs memory's answers. Give the pairs a \"closed_book_answer\", as `era label` does"
        );
    }
    if loss.dpo_weight == 0.0 && pairs.iter().any(|pair| pair.preference.weight.is_some()) {
        refuse!(
            "a pair's \"weight\" is that of its DPO term, and loss.dpo_weight is 0. Raise that, or remove the field"
        );
    }
    let weighting = |(pair, differ): (&PreferencePair, Option<bool>)| Weighting {
        given: pair.preference.weight,
        answers_differ: differ == Some(true),
    };
    Ok(pairs.iter().zip(differing).map(weighting).collect())
}

pub fn tokenise(backbone: &Backbone, recipe: &Recipe, pairs: &[PreferencePair]) -> Result<Vec<Pair>> {
    let prompter = &backbone.prompter;
    let pair = |PreferencePair { record, quadrant, preference }: &PreferencePair, weighting| {
        let (chosen, rejected) =
            (prompter.answer(&preference.chosen)?, prompter.answer(&preference.rejected)?);
        let shown =
            prompter.fit_beside(&record.top(recipe.data.passages), chosen.len().max(rejected.len()))?;
        let (prompt, closed_book_prompt) =
            (prompter.prompt(&[], &shown)?, prompter.prompt(&[], &shown.closed_book())?);
        // A teacher's tokens hold only along the path that it took, which a tokenizer may not take again.
        let in_f32 =
            |step: &Vec<(u32, f64)>| step.iter().map(|&(token, chance)| (token, chance as f32)).collect();
        let steps: Vec<Vec<(u32, f32)>> = preference.teacher_tokens.iter().flatten().map(in_f32).collect();
        let follows = steps
            .iter()
            .map(|step| step.first().map(|&(token, _)| token))
            .eq(chosen.iter().copied().map(Some))
            && steps.iter().flatten().all(|&(token, _)| (token as usize) < backbone.base.config.vocabulary);
        let teacher_tokens = if follows { steps } else { Vec::new() };
        let pair = Pair::new([prompt, closed_book_prompt], [chosen, rejected], *quadrant);
        Ok::<_, model::Error>((
            Pair {
                junk: record.junk,
                teacher_opinion: preference.teacher_opinion,
                teacher_tokens,
                weighting,
                ..pair
            },
            shown,
        ))
    };
    let placed = |(one, weighting): (&PreferencePair, Weighting)| {
        pair(one, weighting).map_err(|error| Error::from(error).at(&one.record.line.place))
    };
    let weighted = pairs.iter().zip(weightings(pairs, &recipe.loss)?);
    let (pairs, shown): (Vec<Pair>, Vec<PromptText>) = weighted.map(placed).collect::<Result<_>>()?;
    report_trimming(shown.iter());
    Ok(pairs)
}

/// Leaves the adapter for these pairs and settings in the folder, doing only what is left to do.
pub fn run(
    backbone: &Backbone,
    recipe: &Recipe,
    course: Course<'_>,
    folder: &RunFolder,
) -> Result<StoredAdapter> {
    let (fingerprint, destination) = (fingerprint(backbone, recipe, &course), folder.path(ADAPTER));
    if let Ok(done) = StoredAdapter::read(&destination)
        && done.card.training_fingerprint == fingerprint
        && done.weights(backbone).is_ok()
    {
        info!("{} is already trained on these pairs with these settings", destination.display());
        return Ok(done);
    }
    folder.keep_adapters_sources()?;
    let checkpoint_path = folder.work_path(&format!("checkpoint-{fingerprint}.safetensors"));
    let mut weights = optimise(backbone, recipe, &course, &checkpoint_path, folder)?;
    if recipe.train.refit_pairs > 0 {
        weights = refit::run(backbone, recipe, &course, &weights, &fingerprint, folder)?;
    }

    let (base, template) = (backbone.base.identity.clone(), backbone.prompter.template().clone());
    let files = peft::Files::write(&weights, &base.model, recipe.lora.dropout, recipe.lora.storage);
    // Weights that have diverged may be finite in f32 and not as they are stored.
    files.read(&backbone.base.config)?;
    let mut card = AdapterCard::new(base, template, backbone.quantisation, recipe.loss.gamma, fingerprint);
    (card.heads, card.decoding) = (recipe.loss.heads, recipe.prompt.decoding);
    card.trained_in = Some(backbone.paths()?.training.to_string());
    let adapter = StoredAdapter::new(card, files, course.passages);
    folder.set_adapter_aside()?;
    adapter.write(&destination)?;
    fs::remove_file(checkpoint_path).ok();
    info!("Wrote {}", destination.display());
    Ok(adapter)
}

/// All that the trained adapter depends on.
pub fn fingerprint(backbone: &Backbone, recipe: &Recipe, course: &Course<'_>) -> String {
    // These do not change the result, so a run that ran out of memory can resume with others.
    let train = Train { micro_batch_tokens: 0, recompute: false, checkpoint_seconds: 0, ..recipe.train };
    let pairs: Vec<_> = course
        .pairs
        .iter()
        .map(|pair| {
            (
                &pair.prompt,
                &pair.chosen,
                &pair.rejected,
                pair.quadrant,
                pair.junk,
                pair.teacher_opinion,
                &pair.teacher_tokens,
            )
        })
        .collect();
    // Adapters store this hash, so a setting that they may lack counts only where it has an effect.
    let mut loss = serde_json::json!(recipe.loss);
    if let (Some(keys), Conflict::Kappa) = (loss.as_object_mut(), recipe.loss.conflict) {
        keys.shift_remove("conflict");
    }
    let mut own = files::fingerprint(&(backbone.identity(), recipe.seed, recipe.lora, loss, train, pairs));
    let weightings: Vec<Weighting> = course.pairs.iter().map(|pair| pair.weighting).collect();
    if weightings.iter().any(|weighting| *weighting != Weighting::default()) {
        own = files::fingerprint(&(own, weightings));
    }
    course.start.into_iter().fold(own, |own, start| files::fingerprint(&(own, start.weights_fingerprint())))
}

pub fn settings(recipe: &Recipe, plan: MemoryPlan) -> TrainingSettings {
    let mut settings = TrainingSettings::default();
    settings.objective = recipe.loss.objective();
    settings.dropout = recipe.lora.dropout as f32;
    settings.weight_decay = recipe.train.weight_decay as f32;
    settings.max_gradient_norm = recipe.train.max_gradient_norm;
    settings.plan = plan;
    settings.seed = recipe.seed.into();
    settings
}

fn plan(backbone: &Backbone, recipe: &Recipe, pairs: &[Pair]) -> Result<MemoryPlan> {
    let (machine, config) = (backbone.machine()?, &backbone.base.config);
    let longest = pairs.iter().map(Pair::tokens).max().unwrap_or(0);
    let plan = memory::plan(machine, recipe, config, longest)?;
    info!(
        "Training in {} takes about {:.1} GiB, in passes of up to {} tokens{}",
        backbone.paths()?.training,
        gib(memory::estimate(machine, recipe, config).training(plan, longest)),
        plan.micro_batch_tokens.max(longest),
        if plan.recompute { ", recomputing each block" } else { "" }
    );
    Ok(plan)
}

fn optimise(
    backbone: &Backbone,
    recipe: &Recipe,
    course: &Course<'_>,
    checkpoint_path: &Path,
    folder: &RunFolder,
) -> Result<AdapterWeights> {
    let Course { pairs, start, .. } = *course;
    let (plan, engine) = (plan(backbone, recipe, pairs)?, backbone.engine()?);
    let shape = AdapterShape::new(&backbone.base.config, recipe.lora.rank, recipe.lora.alpha as f32);
    let (state, mut log) = match checkpoint::load(checkpoint_path, &shape)? {
        Some(resumed) => resumed,
        None => {
            let weights = start.map(|start| start.weights(backbone)).transpose()?;
            let weights = weights.unwrap_or_else(|| AdapterWeights::untrained(shape, recipe.seed.into()));
            (
                TrainingState::start(if recipe.loss.param_head {
                    weights
                } else {
                    weights.without_param_head()
                }),
                String::new(),
            )
        }
    };
    let (log_path, mut events) = (&folder.path(TRAINING_LOG), Events::create(folder.path(EVENTS), &log)?);
    files::write(log_path, log.as_bytes())?;
    let mut log_file = File::options().append(true).open(log_path).map_err(files::unwritable(log_path))?;

    let schedule = course.schedule(recipe);
    let (task, unit) =
        if course.lessons.is_some() { ("Learning to read", "questions") } else { ("Training", "pairs") };
    let done = schedule.batches().take(state.steps).map(|(_, batch)| batch.len()).sum();
    let mut progress = Progress::new(task, unit, done, pairs.len() * recipe.train.epochs);
    let mut training = engine.train(&state, settings(recipe, plan));
    let (mut saved, mut smoothed_loss) = (Instant::now(), None);
    for (step, (epoch, batch)) in schedule.batches().enumerate().skip(state.steps) {
        let batch: Vec<&Pair> = batch.into_iter().map(|pair| &pairs[pair]).collect();
        let (learning_rate, lambda) = (schedule.learning_rate(step), schedule.lambda(step));
        let report = training.step(Step { pairs: &batch, learning_rate, lambda })?;

        let line = files::json_line(&LogLine {
            step: step + 1,
            epoch: epoch + 1,
            pairs: batch.len(),
            tokens: report.tokens,
            learning_rate,
            lambda,
            terms: report.terms,
            gradient_norm: report.gradient_norm,
        });
        log_file.write_all(line.as_bytes()).map_err(files::unwritable(log_path))?;
        events.add(&line)?;
        log.push_str(&line);
        let refit_is_next = step + 1 == schedule.steps && recipe.train.refit_pairs > 0;
        if refit_is_next || saved.elapsed() >= Duration::from_secs(recipe.train.checkpoint_seconds) {
            checkpoint::save(checkpoint_path, &training.state()?, &log)?;
            saved = Instant::now();
        }
        let loss = smoothed_loss
            .insert(0.95 * smoothed_loss.unwrap_or(report.terms.loss) + 0.05 * report.terms.loss);
        progress.advance(batch.len(), &format!(", loss {loss:.3}"));
    }
    Ok(training.state()?.weights)
}
