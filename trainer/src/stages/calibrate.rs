//! Measures an adapter on questions that it was not trained on, and keeps that in its card.

use std::collections::HashSet;

use model::AdapterCard;
use shared::calibration::{Calibration, FIRST_ANSWERS, MemoryTrust, Recall, Threshold};

use super::{eval, export, label::Labeller};
use crate::{
    adapter_folder::StoredAdapter,
    data::Record,
    error::{Result, refuse},
    files,
    matching::Attempt,
    run_folder::{ADAPTER, BUNDLE, RunFolder},
};

/// Memory is fitted on both sets. The thresholds are measured on `chosen`, or else on `held_out`.
pub fn run(
    labeller: &mut Labeller<'_>,
    adapter: &mut StoredAdapter,
    [held_out, chosen]: [&[Record]; 2],
    folder: &RunFolder,
) -> Result<()> {
    adapter.card.calibration = None;
    let all = [held_out, chosen].concat();
    if !all.is_empty() {
        let assessments =
            eval::assess(labeller.backbone, adapter, labeller.recipe, &all, folder, "Calibrating")?;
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
        let scored = eval::scored(&labeller.matcher, &all[first..], &labelled, &assessments[first..])?;
        let mut calibration = Calibration::new(MemoryTrust::fit(&recalled), &scored);
        calibration.passages = labelled.iter().map(|one| one.shown.passages.len()).max();
        adapter.card.calibration = Some(calibration);
    }
    files::write_json(&folder.path(ADAPTER).join(AdapterCard::FILE), &adapter.card)?;
    export::refresh(adapter, &labeller.backbone.base, &folder.path(BUNDLE))
}

/// The threshold that keeps the error rate among answers to `max_error`.
pub fn threshold(card: &AdapterCard, max_error: f64) -> Result<Threshold> {
    let remedy = "Calibrate it on more, with `era train --out RUN --set data.calibration=FILE`";
    let Some((calibration, strictest)) =
        card.calibration.as_ref().and_then(|it| Some((it, it.thresholds.first()?)))
    else {
        refuse!(
            "no threshold meets --max-error {max_error}: that takes {FIRST_ANSWERS} answers to calibration \
             questions, and this adapter was calibrated on {} questions. {remedy}",
            card.calibration.as_ref().map_or(0, |it| it.questions)
        );
    };
    let Some(threshold) = calibration.threshold_for(max_error) else {
        refuse!(
            "no threshold meets --max-error {max_error}: {} of the adapter's {} surest calibration answers were \
             wrong. Give at least {:.3}",
            strictest.errors,
            strictest.answered,
            (strictest.error_bound() * 1000.0).ceil() / 1000.0
        );
    };
    let Threshold { confidence, answered, errors, .. } = threshold;
    note!(
        "Withholding answers below a confidence of {confidence:.3}. That answered {answered} of {} calibration \
         questions, {errors} wrongly. The limit holds only for questions like those",
        calibration.questions
    );
    Ok(threshold)
}
