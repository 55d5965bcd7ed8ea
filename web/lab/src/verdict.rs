//! Assessments in plain sentences.

use shared::{
    Assessment, PassageAlone, answers,
    dempster::{CONTRADICTION_WARNING, Masses},
};

use crate::Case;

/// From here a mass is more likely than not.
const LIKELY: f64 = 0.5;

pub fn sentence(case: &Case, assessment: &Assessment) -> String {
    let Some(answer) = &assessment.answer else { return abstention(case, assessment) };
    let memory = assessment.memory_answer.as_deref();
    let remembered = memory.is_some_and(|memory| !answers::differ(memory, answer));
    let Some(place) = assessment.context_answer.as_ref().and(case.holding(answer).first().copied()) else {
        return match (remembered, case.read().is_empty()) {
            (true, true) => "Answered from memory, with no passage to read.",
            (true, false) => "Answered from memory; the passages do not say.",
            (false, _) => "Neither the passages nor memory say this, so take it as a guess.",
        }
        .into();
    };
    let aside = match memory {
        Some(memory) if assessment.contradiction >= CONTRADICTION_WARNING => {
            format!("memory says otherwise: “{memory}”")
        }
        _ if remembered => "memory agrees".into(),
        Some(memory) if assessment.memory_trust >= LIKELY => {
            format!("the passage is weak evidence, and memory says “{memory}”")
        }
        _ => "memory has nothing that it trusts".into(),
    };
    format!("Answered from passage {}; {aside}.", place + 1)
}

fn abstention(case: &Case, assessment: &Assessment) -> String {
    let rag = Masses::from(&assessment.rag);
    let trusted = assessment.memory_answer.as_ref().filter(|_| assessment.memory_trust >= LIKELY);
    let passages = match &assessment.withheld {
        Some(answer) => {
            return format!("Withheld: “{answer}” is too unsure for the error rate that you set.");
        }
        None if case.read().is_empty() => "there is no passage",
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

/// What a passage says by itself, and which others say otherwise.
pub fn alone(all: &[PassageAlone], place: usize) -> Option<String> {
    let passage = all.get(place)?;
    let Some(answer) = &passage.answer else { return Some("Alone, it gives no answer.".into()) };
    let rivals = (1..).zip(&passage.conflicts).filter(|&(_, &conflict)| conflict >= CONTRADICTION_WARNING);
    let rivals = rivals
        .map(|(number, conflict)| format!(" It disagrees with passage {number}: conflict {conflict:.2}."));
    Some(format!("Alone, it gives “{answer}”.{}", rivals.collect::<String>()))
}

pub fn effect_of_leaving_out(whole: &Assessment, without: &Assessment) -> String {
    let [before, after] = [whole, without].map(|it| it.answer.as_deref().or(it.withheld.as_deref()));
    let effect = match after {
        _ if before == after => "Without it, the reply is the same".into(),
        Some(answer) => format!("It mattered: without it, the answer is “{answer}”"),
        None => "It mattered: without it, the model abstains".into(),
    };
    let [from, to] = [whole, without].map(|it| Masses::from(&it.rag).supported);
    format!("{effect}. Supported goes from {from:.2} to {to:.2}.")
}
