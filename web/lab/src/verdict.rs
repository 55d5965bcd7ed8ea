//! How sure the model is, which sources disagree, and what each passage did, in plain sentences.

use shared::{
    Assessment, PassageAlone,
    decision::LIKELY,
    dempster::{CONTRADICTION_WARNING, Masses},
};

/// The number that stands beside the verdict, with what it is of.
pub fn confidence(assessment: &Assessment, has_passages: bool) -> Option<(f64, &'static str)> {
    let unsupported = Masses::from(&assessment.rag).unsupported;
    match (&assessment.answer, &assessment.withheld) {
        (Some(_), _) => Some((assessment.confidence?, "likely to be right")),
        (None, Some(_)) => {
            Some((assessment.withheld_confidence?, "likely that the withheld answer is right"))
        }
        _ => (has_passages && unsupported >= LIKELY)
            .then_some((unsupported, "sure that the passages do not say")),
    }
}

/// A source, and the answer that it gives.
pub type Side = (String, String);

/// The strongest disagreement between two passages, and that of memory with the passages, where they are worth a warning.
pub fn conflicts(assessment: &Assessment) -> Vec<[Side; 2]> {
    let all = assessment.passages.as_deref().unwrap_or_default();
    let side = |place: usize| Some((format!("Passage {}", place + 1), all[place].answer.clone()?));
    let pairs = (0..all.len())
        .flat_map(|second| (0..second).map(move |first| (all[first].conflicts[second], first, second)));
    let strongest = pairs.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|it| it.0 >= CONTRADICTION_WARNING);
    let between = strongest.and_then(|(_, first, second)| side(first).zip(side(second)));

    let source =
        assessment.evidence.as_ref().map_or("The passage".into(), |it| format!("Passage {}", it.passage));
    let read = assessment.context_answer.clone().map(|answer| (source, answer));
    let remembered = assessment.memory_answer.clone().map(|answer| ("Its memory".into(), answer));
    let with_memory = read.zip(remembered).filter(|_| assessment.contradiction >= CONTRADICTION_WARNING);
    between.into_iter().chain(with_memory).map(Into::into).collect()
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
    format!("{effect}. Belief in an answer goes from {from:.2} to {to:.2}.")
}
