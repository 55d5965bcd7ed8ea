//! ERA and the untrained backbone on the test questions.

use shared::{
    Assessment, Query,
    metrics::{Outcome, Response},
    selective::Scored,
};

use super::{
    baseline::Baseline,
    label,
    report::{Evaluated, Prediction, Report},
};
use crate::{
    adapter_folder::StoredAdapter,
    backbone::Backbone,
    data::Split,
    error::Result,
    files,
    recipe::Recipe,
    run_folder::{BACKBONE_PREDICTIONS, PREDICTIONS, REPORT, RunFolder},
    shard::Shard,
};

/// Writes the predictions and the report, and prints the comparison.
pub fn run(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    recipe: &Recipe,
    split: &Split,
    folder: &RunFolder,
) -> Result<()> {
    let ([untrained, era], baseline) = evaluate(backbone, adapter, recipe, split, folder)?;
    files::write_lines(&folder.path(PREDICTIONS), &era.predictions)?;
    files::write_lines(&folder.path(BACKBONE_PREDICTIONS), &untrained.predictions)?;
    let report = Report::new([&untrained, &era], baseline, &adapter.card, recipe);
    files::write_json(&folder.path(REPORT), &report)?;
    files::print(&format!(
        "{report}\nThe report and every prediction are beside {}\n",
        folder.path(REPORT).display()
    ))
}

/// Leaves one shard's results in the folder, where [`run`] finds them.
pub fn run_shard(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    recipe: &Recipe,
    split: &Split,
    folder: &RunFolder,
    shard: Shard,
) -> Result<()> {
    let mut part = split.part(shard);
    // Every shard needs the whole tuning. Each does its own part first, and then what the others have not.
    Baseline::tune(backbone, &mut folder.memo("samples")?, recipe, &part)?;
    part.held_out = split.held_out.clone();
    evaluate(backbone, adapter, recipe, &part, folder)?;
    note!("Shard {shard} is done. When all are, the same command without --shard writes the report");
    Ok(())
}

/// The backbone's results, then ERA's.
fn evaluate(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    recipe: &Recipe,
    split: &Split,
    folder: &RunFolder,
) -> Result<([Evaluated; 2], Baseline)> {
    let weights = adapter.weights(backbone)?;
    let mut samples = folder.memo("samples")?;
    let labelled = label::quadrants(backbone, &mut samples, recipe, &split.test, "test")?;

    let baseline = Baseline::tune(backbone, &mut samples, recipe, split)?;
    let (said, scored) =
        baseline.answer(backbone, &mut samples, "Testing the backbone", &split.test, &labelled)?;
    let mut untrained =
        Evaluated { name: "backbone", threshold: baseline.threshold, scored, predictions: Vec::new() };

    let queries: Vec<Query> = split.test.iter().map(|record| record.top(recipe.data.passages)).collect();
    let adapter_fingerprint = adapter.fingerprint();
    let key = |query: &Query| files::fingerprint(&(&adapter_fingerprint, query));
    let assess = |batch: &[Query]| backbone.assess(&weights, adapter.card.gamma, batch);
    let prepare = || backbone.engine().map(|_| assess);
    let assessments: Vec<Assessment> =
        folder.memo("assessments")?.fill("Testing ERA", &queries, backbone.batch(), key, prepare)?;
    let mut era = Evaluated { name: "ERA", threshold: None, scored: Vec::new(), predictions: Vec::new() };

    for (index, (said, assessment)) in said.into_iter().zip(assessments).enumerate() {
        let (record, quadrant) = (&split.test[index], labelled[index].quadrant);
        let answered = untrained.scored[index].at(untrained.threshold).response != Response::Abstained;
        untrained.predictions.push(Prediction::new(record, quadrant, answered.then_some(said.text), None));
        let outcome = Outcome::judge(quadrant, assessment.answer.as_deref(), &record.answers);
        era.scored.push(Scored { outcome, confidence: assessment.confidence() });
        era.predictions.push(Prediction::new(record, quadrant, assessment.answer.clone(), Some(assessment)));
    }

    Ok(([untrained, era], baseline))
}
