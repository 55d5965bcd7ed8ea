//! What each passage did, in plain sentences.

use shared::{
    Assessment, PassageAlone,
    dempster::{CONTRADICTION_WARNING, Masses},
};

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
