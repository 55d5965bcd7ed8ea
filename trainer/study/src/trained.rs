//! A row that trains an adapter, and then reads its answers and its heads.

use std::{fs, path::Path};

use model::{AdapterOutput, PromptText, Request};
use pipeline::{
    html::rounded,
    label::Labeller,
    pairs,
    run_folder::{RunFolder, TRAINING_LOG},
    training,
};
use shared::{Assessment, Memory, Reading, metrics::Metrics, objective::HeadKind};
use support::{Result, files};

use crate::{
    experiment::Experiment,
    plan::Job,
    questions::Part,
    row::{Reply, Row, mark},
};

const LOSS_POINTS: usize = 40;

/// Its run folder is named after its file at `path`.
pub fn row(experiment: &mut Experiment<'_>, Job { recipe, .. }: &Job, path: &Path) -> Result<Row> {
    let (training, (held_out, tests)) = (experiment.labelled_training()?, experiment.parts()?);
    let Labeller { backbone, recipe: shared, matcher, .. } = &experiment.labeller;
    // With the study's own seed, so that every row and every seed has the same pairs.
    let paired = pairs::build(&training, &recipe.pairs, shared.seed)?;
    let mut tokenised = training::tokenise(backbone, recipe, &paired)?;
    if recipe.loss.dpo_weight > 0.0 {
        let references = backbone.references(
            "Reference log-probabilities",
            &mut experiment.folder.memo("references")?,
            &tokenised,
        )?;
        tokenised.iter_mut().zip(references).for_each(|(pair, reference)| pair.reference = Some(reference));
    }
    let folder =
        RunFolder::open(&experiment.folder.path("runs").join(path.file_stem().unwrap_or_default()), recipe)?;
    folder.save_recipe(recipe)?;
    let adapter = training::run(
        backbone,
        recipe,
        training::Course { pairs: &tokenised, ..Default::default() },
        &folder,
    )?;

    let heads = (recipe.loss.edl_weight > 0.0).then_some(recipe.loss.heads);
    let (weights, fingerprint, mut memo) = (
        adapter.weights(backbone)?,
        adapter.fingerprint_on(backbone),
        folder.memo::<AdapterOutput>("reads")?,
    );
    let mut read = |task: &str, shown: &mut dyn Iterator<Item = PromptText>, samples: usize| {
        let requests =
            shown.map(|one| Ok(Request { prompt: backbone.prompter.prompt(&[], &one)?, samples, seed: 0 }));
        let key = |request: &Request| files::fingerprint(&(&fingerprint, &request.prompt, samples));
        memo.fill(task, &requests.collect::<Result<Vec<_>>>()?, backbone.batch(), key, || {
            let engine = backbone.with_adapter(&weights)?;
            Ok(move |batch: &[Request]| Ok(engine.outputs(&backbone.prompter, batch, 0)?))
        })
    };
    let mut answered = |part: &Part<'_>| {
        let open_book = read("Answering", &mut part.shown.iter().cloned(), 1)?;
        let closed = part.shown.iter().filter(|_| heads.is_some() && recipe.loss.param_head);
        let mut closed_book =
            read("Reading the param head", &mut closed.map(PromptText::closed_book), 0)?.into_iter();
        mark(matcher, part, open_book.into_iter().map(|one| said(heads, one, closed_book.next())).collect())
    };
    let held_out_f1 =
        Metrics::of(answered(&held_out)?.iter().map(|one| one.outcome)).overall_f1.unwrap_or(0.0);
    let mut row = Row::new(tests.iter().map(answered).collect::<Result<_>>()?);
    (row.heads, row.held_out_f1, row.loss) = (heads, held_out_f1, loss_curve(&folder));
    Ok(row)
}

fn said(heads: Option<HeadKind>, open_book: AdapterOutput, closed_book: Option<AdapterOutput>) -> Reply {
    let completion = open_book.completion.unwrap_or_default();
    let said = shared::Said { text: &completion.text, probability: completion.log_probability.exp() };
    let confidence = heads.map_or(said.probability, |heads| {
        let rag = heads.opinion(open_book.rag);
        Assessment::new("", &Reading { passages: &[], said, rag }, Memory { said, param: rag }, 0.0, None)
            .confidence()
    });
    let logits = heads.map(|_| open_book.rag).into_iter().chain(closed_book.map(|read| read.param)).collect();
    Reply { answer: Some(completion.text), confidence, logits }
}

fn loss_curve(folder: &RunFolder) -> Vec<[f64; 2]> {
    let log = fs::read_to_string(folder.path(TRAINING_LOG)).unwrap_or_default();
    let losses: Vec<f64> = log
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()?["loss"].as_f64())
        .collect();
    let steps = losses.len().div_ceil(LOSS_POINTS).max(1);
    let point = |(at, chunk): (usize, &[f64])| {
        [(at * steps + chunk.len()) as f64, rounded(chunk.iter().sum::<f64>() / chunk.len() as f64, 4)]
    };
    losses.chunks(steps).enumerate().map(point).collect()
}
