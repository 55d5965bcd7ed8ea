//! ERA and the untrained backbone on the test questions.

pub mod baseline;
mod difference;
mod page;
mod report;
pub(crate) mod rival;
pub mod score;
mod signals;

use std::{fs, path::PathBuf};

use backbone::{Backbone, StoredAdapter, announce, public_name, threshold_for};
use model::{AdapterCard, Extras};
use records::{Record, matching::AnswerMatcher};
use shared::{
    Assessment, Query, answers,
    dempster::Claim,
    metrics::{Metrics, Outcome, Response},
    selective::Scored,
};
use support::{Result, files};
use tracing::info;

use self::{
    baseline::TunedBackbone,
    report::{ErrorLimit, Evaluated, Prediction, Report, Results},
    rival::Rival,
    signals::Case,
};
use crate::{
    assessing,
    label::{Labelled, Labeller},
    matcher::Matcher,
    outside::Host,
    recipe::Recipe,
    run_folder::{ADAPTER, BACKBONE_PREDICTIONS, EVALUATIONS, PAGE, PREDICTIONS, REPORT, RunFolder},
    shard::Shard,
    split::Split,
};

pub fn error_limit(card: &AdapterCard, max_error: f64) -> Result<ErrorLimit> {
    Ok(ErrorLimit {
        limit: max_error,
        threshold: threshold_for(card, max_error).inspect(|threshold| announce(card, threshold))?,
    })
}

/// What `era eval` can add to a run's own evaluation.
#[derive(Default)]
pub struct Options {
    pub limit: Option<ErrorLimit>,
    pub rival: Option<Rival>,
    /// Its results get a folder of this name, beside the run's own.
    pub other_test: Option<String>,
    /// The recipe that made the adapter is not known.
    pub is_stray: bool,
    /// Only for a model that another tool trained.
    pub host: Option<Host>,
}

/// What an evaluation found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The comparison of the adapter with its untrained backbone, for people to read.
    pub summary: String,
    /// The adapter's metrics on the test questions.
    pub metrics: Metrics,
    /// `report.json`, beside which `report.html` and every prediction are.
    pub report: PathBuf,
}

/// Writes the predictions and the report.
pub fn run(
    labeller: &mut Labeller<'_>,
    adapter: &StoredAdapter,
    split: &Split,
    folder: &RunFolder,
    options: Options,
) -> Result<Evaluation> {
    let inside = options.other_test.as_ref().map_or(String::new(), |name| format!("{EVALUATIONS}/{name}"));
    let (place, made_it) = (folder.path(&inside), !options.is_stray);
    let results = evaluate(labeller, adapter, split, folder, options)?;
    let report = Report::new(&results, &adapter.card, labeller.recipe, made_it);
    if fs::read(place.join(REPORT)).is_ok_and(|earlier| !report.repeats(&earlier)) {
        folder.set_results_aside(&place)?;
    }
    files::write_lines(&place.join(PREDICTIONS), &results.era.predictions)?;
    files::write_lines(&place.join(BACKBONE_PREDICTIONS), &results.untrained.predictions)?;
    files::write_json(&place.join(REPORT), &report)?;
    let (summary, run) = (report.to_string(), folder.path(""));
    let is_its_run = StoredAdapter::read(&folder.path(ADAPTER))
        .is_ok_and(|own| own.card.training_fingerprint == adapter.card.training_fingerprint);
    let page =
        page::render(&results, &public_name(&adapter.card.base).model, &summary, is_its_run.then_some(&run));
    files::write(&place.join(PAGE), page.as_bytes())?;
    Ok(Evaluation { summary, metrics: Metrics::of(results.era.outcomes()), report: place.join(REPORT) })
}

/// Leaves one shard's results in the folder, where [`run`] finds them.
pub fn run_shard(
    labeller: &mut Labeller<'_>,
    adapter: &StoredAdapter,
    split: &Split,
    folder: &RunFolder,
    shard: Shard,
    options: Options,
) -> Result<()> {
    let mut part = split.part(shard);
    // Every shard needs the whole tuning. Each does its own part first, and then what the others have not.
    TunedBackbone::tune(labeller, &part)?;
    labeller.keeping(folder)?;
    part.held_out = split.held_out.clone();
    evaluate(labeller, adapter, &part, folder, Options { rival: None, ..options })?;
    info!("Shard {shard} is done. When all are, the same command without --shard writes the report");
    Ok(())
}

/// Each record's Assessment, kept in the folder as it is made.
pub fn assess(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    recipe: &Recipe,
    records: &[Record],
    folder: &RunFolder,
    task: &str,
) -> Result<Vec<Assessment>> {
    let queries: Vec<Query> = records.iter().map(|record| record.top(recipe.data.passages)).collect();
    let extras = Extras { trims: true, ..Extras::default() };
    assessing::assess(backbone, adapter, &queries, extras, folder.memo("assessments")?, task)
}

pub fn scored(
    matcher: &Matcher,
    records: &[Record],
    labelled: &[Labelled],
    assessments: &[Assessment],
) -> Result<Vec<Scored>> {
    let right = matcher.accepted(records.iter().zip(assessments.iter().map(|one| one.answer.as_deref())))?;
    let scored = labelled.iter().zip(assessments).zip(right).map(|((one, assessment), right)| Scored {
        outcome: Outcome::marked(one.quadrant, assessment.answer.as_deref(), right),
        confidence: assessment.confidence(),
    });
    Ok(scored.collect())
}

fn evaluate(
    labeller: &mut Labeller<'_>,
    adapter: &StoredAdapter,
    split: &Split,
    folder: &RunFolder,
    Options { limit, rival, host, .. }: Options,
) -> Result<Results> {
    let Labeller { backbone, recipe, .. } = *labeller;
    // A damaged adapter should stop the work before the backbone's share of it.
    let own = host.as_ref().and_then(|host| host.backbone.as_ref()).unwrap_or(backbone);
    let method = adapter.method(&adapter.weights(own)?);
    let (method, has_heads) = host.as_ref().map_or((method, true), |host| (host.kind, false));
    let labelled = labeller.quadrants(&split.test, "test")?;
    let baseline = TunedBackbone::tune(labeller, split)?;
    let (said, backbone_scored) =
        baseline.answer(labeller, "Testing the backbone", &split.test, &labelled)?;
    let assessments = assess(own, adapter, recipe, &split.test, folder, &format!("Testing {method}"))?;
    let era_scored = scored(&labeller.matcher, &split.test, &labelled, &assessments)?;

    let is_marked = recipe.matching.answers != AnswerMatcher::Mixed;
    let mut untrained = Evaluated::new("backbone", baseline.threshold, is_marked);
    let mut era = Evaluated::new(method, limit.map(|limit| limit.threshold.confidence), is_marked);
    let mut cases = Vec::new();
    for (at, record) in split.test.iter().enumerate() {
        let (quadrant, text, untrained_scored) = (labelled[at].quadrant, &said[at].text, backbone_scored[at]);
        let backbone_abstained = untrained_scored.at(baseline.threshold).response == Response::Abstained;
        let answer = (!backbone_abstained).then(|| text.clone());
        untrained.add(untrained_scored, Prediction::new(record, quadrant, answer, None));

        let mut assessment = assessments[at].clone();
        if let Some(confidence) = era.threshold {
            assessment.withhold_below(confidence);
        }
        let prediction =
            Prediction::new(record, quadrant, assessment.answer.clone(), has_heads.then_some(assessment));
        era.add(era_scored[at], prediction);

        let answer = Some(text.as_str()).filter(|text| !answers::is_abstention(text));
        let backbone = Claim { answer, mass: answer.map_or(0.0, |_| untrained_scored.confidence.exp()) };
        let passages = &labelled[at].shown.passages;
        cases.push(Case { record, quadrant, passages, era: &assessments[at], backbone, backbone_abstained });
    }
    let (seed, answered_in) = (recipe.seed.into(), backbone.paths()?.inference.to_string());
    let against = rival
        .map(|rival| rival.compare(&cases, has_heads, &era.outcomes(), &labeller.matcher, seed))
        .transpose()?;
    Ok(Results {
        untrained,
        era,
        signals: if has_heads { signals::measure(&cases, method, seed) } else { Vec::new() },
        against,
        baseline,
        limit,
        answered_in,
        left_out: split.left_out,
        is_scored_against_teacher: split.is_scored_against_teacher,
    })
}
