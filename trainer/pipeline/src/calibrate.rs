//! Measures an adapter on questions that it was not trained on, and keeps that in its card.

use std::collections::HashSet;

use backbone::StoredAdapter;
use model::AdapterCard;
use records::{Record, matching::Attempt};
use shared::calibration::{AnswerTrust, Calibration, MemoryTrust, Recall};
use support::{Result, files};

use crate::{
    evaluation, export,
    label::Labeller,
    run_folder::{ADAPTER, BUNDLE, RunFolder},
};

/// Memory is fitted on both sets. The confidence and its thresholds are measured on `chosen`, or else on `held_out`.
pub fn run(
    labeller: &mut Labeller<'_>,
    adapter: &mut StoredAdapter,
    [held_out, chosen]: [&[Record]; 2],
    folder: &RunFolder,
) -> Result<()> {
    (adapter.card.calibration, adapter.card.decoding) = (None, labeller.recipe.prompt.decoding);
    let all = [held_out, chosen].concat();
    if !all.is_empty() {
        let mut assessments =
            evaluation::assess(labeller.backbone, adapter, labeller.recipe, &all, folder, "Calibrating")?;
        let mut asked = HashSet::new();
        let (recalls, attempts): (Vec<Recall>, Vec<Attempt<'_>>) = (all.iter().zip(&assessments))
            .filter(|(record, _)| asked.insert(&record.query.question))
            .filter_map(|(record, one)| {
                let attempt = Attempt::at_truth(record, one.memory_answer.as_ref()?);
                Some((Recall::new(&one.param, one.memory_probability), attempt))
            })
            .unzip();
        let recalled: Vec<(Recall, bool)> =
            recalls.into_iter().zip(labeller.matcher.right(attempts)?).collect();

        let first = if chosen.is_empty() { 0 } else { held_out.len() };
        let labelled = labeller.quadrants(&all[first..], "calibration")?;
        let score =
            |assessments: &[_]| evaluation::scored(&labeller.matcher, &all[first..], &labelled, assessments);
        let mut fitted = Calibration::new(MemoryTrust::fit(&recalled), &[]);
        fitted.answers = AnswerTrust::fit(&score(&assessments[first..])?);
        for assessment in &mut assessments {
            assessment.calibrate(&fitted);
            if !adapter.card.decoding.is_plain() {
                assessment.fall_back_on_memory();
            }
        }
        let mut calibration = Calibration::new(fitted.memory, &score(&assessments[first..])?);
        calibration.answers = fitted.answers;
        calibration.passages = labelled.iter().map(|one| one.shown.passages.len()).max();
        adapter.card.calibration = Some(calibration);
    }
    files::write_json(&folder.path(ADAPTER).join(AdapterCard::FILE), &adapter.card)?;
    export::bundle::refresh(adapter, &labeller.backbone.base, &folder.path(BUNDLE))
}
