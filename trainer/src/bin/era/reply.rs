//! An Assessment as the command prints it and the server sends it.

use records::Record;
use serde::Serialize;
use shared::{
    Opinion, PassageAlone, Quadrant, SoFar, answers::ABSTENTION, dempster::CONTRADICTION_WARNING, verdict,
};
use trainer::{Assessment, Passage, Query};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Reply {
    #[serde(flatten)]
    pub assessment: Assessment,
    /// Only if a corpus gave them, since the asker has then not seen them.
    #[serde(skip_serializing_if = "Option::is_none")]
    ctxs: Option<Vec<Passage>>,
}

impl Reply {
    pub fn new(assessment: Assessment, record: &Record) -> Self {
        Self { assessment, ctxs: record.retrieved.then(|| record.query.passages.clone()) }
    }

    pub fn in_words(&self, query: &Query, has_param_head: bool) -> String {
        describe(query, &self.assessment, has_param_head) + &list(self.ctxs.as_deref().unwrap_or_default())
    }
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn describe(query: &Query, assessment: &Assessment, has_param_head: bool) -> String {
    let row = |name: &str, opinion: &Opinion| {
        let beliefs = opinion.belief.map(|belief| format!("{belief:>6.2}")).concat();
        format!("  {name:<17}{beliefs}{:>13.2}", opinion.uncertainty)
    };
    let quadrants = Quadrant::ALL.map(|quadrant| format!("{:>6}", quadrant.to_string())).concat();
    let (contradiction, quoted) = (assessment.contradiction, |text: &String| format!("“{text}”"));
    let confidence = assessment.confidence.map(|chance| format!(" Confidence {chance:.2}."));
    let mut lines = vec![
        format!("Question: {}", query.question),
        format!("Answer: {}", assessment.answer.as_deref().unwrap_or(ABSTENTION)),
        format!("  {}", verdict::sentence(assessment, query.has_passages()))
            + &confidence.unwrap_or_default(),
    ];
    lines.extend(
        assessment.evidence.iter().map(|evidence| format!("  {}", quoted(&on_one_line(&evidence.text)))),
    );
    lines.extend(verdict::of_response(assessment).map(|sentence| format!("  {sentence}")));
    lines.push(format!("  {:<17}{quadrants}  uncertainty", "belief"));
    lines.push(row("with the passages", &assessment.rag));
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
        assessment
            .backbone_answer
            .iter()
            .map(|text| format!("  the untrained backbone says {}", quoted(text))),
    );
    lines.extend(assessment.windows.iter().map(|windows| format!("  {windows}")));
    lines.extend(assessment.left_out.iter().map(|part| format!("  {part}")));
    lines.extend((1..).zip(assessment.passages.iter().flatten()).map(describe_passage));
    lines.extend(assessment.sentences.iter().flatten().map(
        |SoFar { passage, end, answer, supported, .. }| {
            let answer = answer.as_ref().map_or("nothing".into(), quoted);
            format!(
                "  up to character {end} of passage {passage} it finds {answer}, supported at {supported:.2}"
            )
        },
    ));
    lines.join("\n") + "\n"
}

fn list(passages: &[Passage]) -> String {
    let line = |(number, Passage { title, text, origin }): (usize, &Passage)| {
        let place = origin.citation().unwrap_or_else(|| format!("“{title}”"));
        format!("  passage {number}, from {place}: {}\n", on_one_line(text))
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
