//! A limit on errors, and where it puts the threshold on the measured risk-coverage curve.

use leptos::prelude::*;
use shared::calibration::{Calibration, Threshold};

use super::card;
use crate::{
    figures::{
        Drawing, INK, MEMORY, Pen, SUPPORTED, figure, percent,
        plot::{self, Axis, Plot},
    },
    state::Lab,
};

pub fn error_rate(lab: Lab) -> AnyView {
    let body = move || match lab.calibration.get().filter(|it| !it.thresholds.is_empty()) {
        Some(calibration) => controls(lab, calibration),
        None => {
            view! { <p>"This model was calibrated on too few questions to have a threshold."</p> }.into_any()
        }
    };
    let explanation = "Fewer answers buy fewer errors. The limit holds, with 90% confidence, only for questions \
                       like those that it was measured on.";
    card("full", "Error rate", "results", explanation, body.into_any())
}

fn controls(lab: Lab, calibration: Calibration) -> AnyView {
    let worst = calibration.thresholds.iter().map(Threshold::error_bound).fold(0.0, f64::max);
    // The slider's last step is no limit.
    let end = (100.0 * worst).ceil() + 1.0;
    let calibration = StoredValue::new(calibration);
    let limit = move || lab.max_error.get().map_or("no limit".into(), percent);
    let confidence = move || {
        let assessment = lab.shown.get()?.assessment;
        let answer = assessment.answer.as_ref().or(assessment.withheld.as_ref())?;
        let fate = if assessment.answer.is_some() { "gives it" } else { "says “I don’t know” instead" };
        Some(format!("“{answer}” has a confidence of {:.2}, so ERA {fate}.", assessment.confidence()))
    };
    view! {
        <div class="pair">
            <div>
                <label class="slider">
                    <span>"Most errors allowed"</span>
                    <input
                        type="range"
                        min="1"
                        max=end
                        aria-valuetext=limit
                        prop:value=move || lab.max_error.get().map_or(end, |limit| 100.0 * limit)
                        on:input:target=move |event| {
                            let value = event.target().value_as_number();
                            lab.max_error.set((value < end).then_some(value / 100.0));
                        }
                    />
                    <span class="number" aria-hidden="true">{limit}</span>
                </label>
                <p class="reading" role="status">{move || confidence().unwrap_or("ERA says “I don’t know” here, whatever the limit.".into())}</p>
                <p id="threshold">{move || consequence(&calibration.read_value(), lab.max_error.get())}</p>
            </div>
            {figure("Risk against coverage", plot::SIZE, move || curve(&calibration.read_value(), lab.max_error.get(), worst))}
        </div>
    }
    .into_any()
}

fn consequence(calibration: &Calibration, limit: Option<f64>) -> String {
    let measured = |Threshold { answered, errors, .. }| {
        format!(
            "Of {} calibration questions, that answered {answered}, {errors} of them wrongly.",
            calibration.questions
        )
    };
    let (strictest, loosest) =
        (calibration.thresholds[0], calibration.thresholds[calibration.thresholds.len() - 1]);
    match limit.map(|limit| calibration.threshold_for(limit)) {
        None => format!("No answer is withheld. {}", measured(loosest)),
        Some(Some(it)) => {
            format!("Answers below a confidence of {:.2} are withheld. {}", it.confidence, measured(it))
        }
        Some(None) => format!(
            "No threshold meets this limit, so every answer is withheld. The lowest that can be met is {:.0}%.",
            (100.0 * strictest.error_bound()).ceil()
        ),
    }
}

fn curve(calibration: &Calibration, limit: Option<f64>, worst: f64) -> Drawing {
    let coverage = |it: &Threshold| it.answered as f64 / calibration.questions as f64;
    let measured = |it: &Threshold| [coverage(it), it.errors as f64 / it.answered as f64];
    let all = &calibration.thresholds;
    let most = all.iter().map(coverage).fold(0.0, f64::max);
    let mut plot = Plot::new(
        Axis::shares("Questions answered", most),
        Axis::shares("Errors among answers", worst + 0.05),
    );
    plot.line("measured", Pen::solid(SUPPORTED), all.iter().map(measured));
    plot.line("90% bound", Pen::dashed(MEMORY), all.iter().map(|it| [coverage(it), it.error_bound()]));
    plot.line("", Pen::solid(INK), limit.into_iter().flat_map(|limit| [[0.0, limit], [1.0, limit]]));
    if let Some(chosen) = limit.map_or(all.last().copied(), |limit| calibration.threshold_for(limit)) {
        plot.dot(measured(&chosen), SUPPORTED);
    }
    let points =
        all.iter().map(measured).map(|[x, y]| format!("{} errors at {} answered", percent(y), percent(x)));
    plot.finish(format!("{}.", points.collect::<Vec<_>>().join(", ")))
}
