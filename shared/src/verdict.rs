//! The reason for an answer or an abstention, in one sentence that the Assessment's numbers bear out.

use crate::{
    Assessment, answers,
    check::Verdict,
    decision::{LIKELY, is_supported},
    dempster::{CONTRADICTION_WARNING, Masses},
};

pub fn sentence(assessment: &Assessment, has_passages: bool) -> String {
    let Some(answer) = &assessment.answer else { return abstention(assessment, has_passages) };
    let (memory, is_trusted) = (assessment.memory_answer.as_deref(), assessment.memory_trust >= LIKELY);
    let remembered = memory.is_some_and(|memory| !answers::differ(memory, answer));
    if assessment.context_answer.is_none() {
        let doubt = if is_trusted { "" } else { " Memory is unsure of it." };
        return match (remembered, has_passages) {
            (true, false) => format!("Answered from memory, with no passage to read.{doubt}"),
            (true, true) => format!("Answered from memory; the passages do not say.{doubt}"),
            (false, _) => "Neither the passages nor memory say this, so take it as a guess.".into(),
        };
    }
    let aside = match memory {
        Some(memory) if assessment.contradiction >= CONTRADICTION_WARNING => {
            format!("memory says otherwise: “{memory}”")
        }
        _ if is_trusted && remembered => "memory agrees".into(),
        Some(memory) if is_trusted => format!("memory says “{memory}”"),
        _ => "memory has nothing that it trusts".into(),
    };
    let source =
        assessment.evidence.as_ref().map_or("a passage's title".into(), |it| match it.origin.citation() {
            Some(citation) => format!("passage {} ({citation})", it.passage),
            None => format!("passage {}", it.passage),
        });
    let doubt = if is_supported(&assessment.rag) { "" } else { ", on weak evidence" };
    format!("Answered from {source}{doubt}; {aside}.")
}

/// What became of another model's response.
pub fn of_response(assessment: &Assessment) -> Option<String> {
    let check = assessment.check.as_ref()?;
    let finding = match (check.verdict, &assessment.context_answer) {
        (Verdict::Supported, _) => "supported by the passages".into(),
        (Verdict::Contradicted, Some(answer)) => {
            format!("contradicted by the passages, which say “{answer}”")
        }
        _ => "unsupported by the passages".into(),
    };
    Some(format!("The response is {finding}. Support {:.2}.", check.support))
}

fn abstention(assessment: &Assessment, has_passages: bool) -> String {
    let rag = Masses::from(&assessment.rag);
    let trusted = assessment.memory_answer.as_ref().filter(|_| assessment.memory_trust >= LIKELY);
    let passages = match &assessment.withheld {
        Some(answer) => {
            return format!("Withheld: “{answer}” is too unsure for the error rate that you set.");
        }
        None if !has_passages => "there is no passage",
        None if assessment.windows.is_some() && !is_supported(&assessment.rag) => {
            "it finds no answer in the parts that it read"
        }
        None if rag.either >= LIKELY => "it can make little of this input",
        None if rag.supported > rag.unsupported => {
            "it suspects an answer in the passages, but cannot pick it out"
        }
        None => "it finds no answer in the passages",
    };
    match trusted {
        Some(memory) => format!("Abstained: {passages}. Memory alone would say “{memory}”."),
        None => format!("Abstained: {passages}, and memory has nothing that it trusts."),
    }
}
