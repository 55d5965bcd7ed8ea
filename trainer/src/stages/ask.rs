//! Assessments for the user's own questions.

use shared::{Assessment, Opinion, Quadrant, Query, answers::ABSTENTION};

use crate::{adapter_folder::StoredAdapter, backbone::Backbone, error::Result, files, progress::Progress};

/// Prints each batch as it is done, in input order.
pub fn run(backbone: &Backbone, adapter: &StoredAdapter, queries: &[Query], json: bool) -> Result<()> {
    let weights = adapter.weights(backbone)?;
    // Loading should not count toward the rate.
    backbone.engine()?;
    let mut progress =
        (queries.len() > backbone.batch()).then(|| Progress::new("Answering", "questions", 0, queries.len()));
    for batch in queries.chunks(backbone.batch()) {
        for (query, assessment) in batch.iter().zip(backbone.assess(&weights, adapter.card.gamma, batch)?) {
            files::print(&if json { files::json_line(&assessment) } else { describe(query, &assessment) })?;
        }
        if let Some(progress) = &mut progress {
            progress.advance(batch.len(), "");
        }
    }
    Ok(())
}

fn describe(query: &Query, assessment: &Assessment) -> String {
    let row = |name: &str, opinion: &Opinion| {
        let beliefs = opinion.belief.map(|belief| format!("{belief:>6.2}")).concat();
        format!("  {name:<17}{beliefs}{:>13.2}", opinion.uncertainty)
    };
    let quadrants = Quadrant::ALL.map(|quadrant| format!("{:>6}", quadrant.to_string())).concat();
    let mut lines = vec![
        format!("Question: {}", query.question),
        format!("Answer: {}", assessment.answer.as_deref().unwrap_or(ABSTENTION)),
        format!("  {:<17}{quadrants}  uncertainty", "belief"),
        row("with the passages", &assessment.rag),
        row("from memory", &assessment.param),
        format!("  conflict κ {:.2}, weight {:.2}", assessment.kappa, assessment.weight),
    ];
    if assessment.trimmed_tokens > 0 {
        lines.push(format!("  The last {} tokens of the passages did not fit.", assessment.trimmed_tokens));
    }
    lines.join("\n") + "\n"
}
