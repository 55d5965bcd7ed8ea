//! The confidence below which an answer is withheld, for a stated error rate.

use model::AdapterCard;
use shared::calibration::{FIRST_ANSWERS, Threshold};
use support::{Result, refuse};
use tracing::info;

/// The threshold that keeps the error rate among answers to `max_error`.
pub fn threshold_for(card: &AdapterCard, max_error: f64) -> Result<Threshold> {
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
    Ok(threshold)
}

/// Says what a threshold does, and how far it holds.
pub fn announce(card: &AdapterCard, Threshold { confidence, answered, errors, .. }: &Threshold) {
    info!(
        "Withholding answers below a confidence of {confidence:.3}. That answered {answered} of {} calibration \
         questions, {errors} wrongly. The limit holds only for questions like those",
        card.calibration.as_ref().map_or(0, |it| it.questions)
    );
}
