//! Assessments for the user's own questions.

use model::Extras;
use serde::Serialize;
use shared::{
    Assessment, Opinion, Passage, PassageAlone, Quadrant, Query, answers::ABSTENTION, calibration::Threshold,
    dempster::CONTRADICTION_WARNING,
};

use super::label::LEGEND;
use crate::{adapter_folder::StoredAdapter, backbone::Backbone, error::Result, files, progress::Progress};

#[derive(Clone, Copy)]
pub struct Settings {
    pub threshold: Option<Threshold>,
    pub extras: Extras,
    pub json: bool,
    /// For passages that were retrieved, which the user has not seen.
    pub with_passages: bool,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    assessment: &'a Assessment,
    #[serde(skip_serializing_if = "Option::is_none")]
    ctxs: Option<&'a [Passage]>,
}

/// Prints each batch as it is done, in input order.
pub fn run(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    queries: &[Query],
    settings: Settings,
) -> Result<()> {
    let Settings { threshold, extras, json, with_passages } = settings;
    let weights = adapter.weights(backbone)?;
    let [_, has_param_head] = weights.trained_heads();
    if !has_param_head && !json {
        note!(
            "This {} has no head for memory, so it measures no conflict",
            adapter.method(&weights).replace("DTA", "DTA adapter")
        );
    }
    // Loading should not count toward the rate.
    backbone.engine()?;
    let mut progress =
        (queries.len() > backbone.batch()).then(|| Progress::new("Answering", "questions", 0, queries.len()));
    for batch in queries.chunks(backbone.batch()) {
        let assessments = backbone.assess((&adapter.card, &weights), batch, extras)?;
        for (query, mut assessment) in batch.iter().zip(assessments) {
            if let Some(threshold) = threshold {
                assessment.withhold_below(threshold.confidence);
            }
            let ctxs = with_passages.then_some(&query.passages[..]);
            files::print(&match json {
                true => files::json_line(&Printed { assessment: &assessment, ctxs }),
                false => describe(query, &assessment, has_param_head) + &list(ctxs.unwrap_or_default()),
            })?;
        }
        if let Some(progress) = &mut progress {
            progress.advance(batch.len(), "");
        }
    }
    if !json {
        note!("({LEGEND})");
    }
    Ok(())
}

fn describe(query: &Query, assessment: &Assessment, has_param_head: bool) -> String {
    let row = |name: &str, opinion: &Opinion| {
        let beliefs = opinion.belief.map(|belief| format!("{belief:>6.2}")).concat();
        format!("  {name:<17}{beliefs}{:>13.2}", opinion.uncertainty)
    };
    let quadrants = Quadrant::ALL.map(|quadrant| format!("{:>6}", quadrant.to_string())).concat();
    let (contradiction, quoted) = (assessment.contradiction, |text: &String| format!("“{text}”"));
    let mut lines = vec![
        format!("Question: {}", query.question),
        format!("Answer: {}", assessment.answer.as_deref().unwrap_or(ABSTENTION)),
        format!("  {:<17}{quadrants}  uncertainty", "belief"),
        row("with the passages", &assessment.rag),
    ];
    let of_memory = [
        row("from memory", &assessment.param),
        format!("  conflict κ {:.2}, weight {:.2}", assessment.kappa, assessment.weight),
        format!(
            "  the passages say {}, and memory {}, trusted at {:.2}",
            assessment.context_answer.as_ref().map_or("nothing".into(), quoted),
            assessment.memory_answer.as_ref().map_or("nothing".into(), quoted),
            assessment.memory_trust
        ),
        format!(
            "  contradiction {contradiction:.2}{}",
            if contradiction >= CONTRADICTION_WARNING { ": memory disagrees with the passages" } else { "" }
        ),
    ];
    lines.extend(of_memory.into_iter().filter(|_| has_param_head));
    lines.extend(
        (assessment.cut && assessment.answer.is_some())
            .then(|| "  The answer was cut at its length limit.".into()),
    );
    lines.extend(
        assessment.withheld.iter().map(|text| format!("  {} is too unsure for --max-error.", quoted(text))),
    );
    lines.extend(
        assessment
            .backbone_answer
            .iter()
            .map(|text| format!("  the untrained backbone says {}", quoted(text))),
    );
    lines.extend(assessment.left_out.iter().map(|part| format!("  {part}")));
    lines.extend((1..).zip(assessment.passages.iter().flatten()).map(describe_passage));
    lines.join("\n") + "\n"
}

fn list(passages: &[Passage]) -> String {
    let line = |(number, Passage { title, text }): (usize, &Passage)| {
        format!("  passage {number}, from “{title}”: {text}\n")
    };
    (1..).zip(passages).map(line).collect()
}

fn describe_passage((number, passage): (usize, &PassageAlone)) -> String {
    let Some(answer) = &passage.answer else { return format!("  passage {number} alone says nothing") };
    let opposed = (1..).zip(&passage.conflicts).filter(|&(_, &conflict)| conflict > 0.0);
    let conflicts: String =
        opposed.map(|(other, conflict)| format!("; conflict {conflict:.2} with passage {other}")).collect();
    format!("  passage {number} alone says “{answer}”, supported at {:.2}{conflicts}", passage.supported)
}
