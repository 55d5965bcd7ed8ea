//! Preference pairs from labelled questions.

use std::collections::HashSet;

use rand::{
    SeedableRng,
    rngs::ChaCha8Rng,
    seq::{IndexedRandom, SliceRandom},
};
use records::Record;
use shared::{
    Quadrant::{self, KG, KN, UG, UN},
    answers::{self, ABSTENTION},
};
use support::{Error, Result, refuse};
use tracing::info;

use crate::{
    labelled::{Label, LabelledRecord, tally},
    preference::PreferencePair,
    recipe::Pairing,
};

/// Nothing teaches abstention without a UN question, unless the user has asked for none.
pub fn require_unanswerable(mut quadrants: impl Iterator<Item = Quadrant>, settings: &Pairing) -> Result<()> {
    if settings.idk_ratio > 0.0 && quadrants.all(Quadrant::is_answerable) {
        return Err(nothing_to_abstain_on());
    }
    Ok(())
}

const ADD_NOISY: &str = "Add questions whose passages lack the answer, as --near-misses does, or train without \
                         abstention by --set pairs.idk_ratio=0";
const ADD_GOLD: &str = "Add questions whose passages hold one of their answers, or loosen --matcher";

fn nothing_to_abstain_on() -> Error {
    Error::Input(format!(
        "the training set has no question to abstain on (UN): each is answered by its passages or known to the \
         model. {ADD_NOISY}"
    ))
}

/// Spares the labelling when the passages alone show that no question can be UN.
pub fn require_noisy(gold: impl Iterator<Item = bool>, settings: &Pairing) -> Result<()> {
    require_unanswerable(gold.map(|gold| Quadrant::new(false, gold)), settings)
}

/// The labelled records, drawn to the recipe's mix, each with a `chosen` and a `rejected` answer.
pub fn build(labelled: &[LabelledRecord], settings: &Pairing, seed: u32) -> Result<Vec<PreferencePair>> {
    let quadrants: Vec<Quadrant> = labelled.iter().map(|one| one.label.quadrant).collect();
    require_unanswerable(quadrants.iter().copied(), settings)?;
    let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
    let picks = draw(&quadrants, settings, &mut rng)?;
    info!("Made {} pairs: {}", picks.len(), tally(picks.iter().map(|&pick| quadrants[pick])));

    let pair = |pick: usize| {
        let LabelledRecord { record, label } = &labelled[pick];
        let (chosen, rejected) = candidates(record, label)?;
        let rejected = rejected.choose(&mut rng).map_or(ABSTENTION, String::as_str);
        Ok(PreferencePair::new(record.clone(), label.quadrant, &chosen, rejected))
    };
    picks.into_iter().map(pair).collect()
}

/// Record numbers in the wanted mix. A group repeats a question only after it has used them all.
fn draw(quadrants: &[Quadrant], settings: &Pairing, rng: &mut ChaCha8Rng) -> Result<Vec<usize>> {
    let members =
        |group: &[Quadrant]| (0..quadrants.len()).filter(|&at| group.contains(&quadrants[at])).collect();
    let groups: &[&[Quadrant]] =
        if settings.equal_quadrants { &[&[KG], &[KN], &[UG]] } else { &[&[KG, KN, UG]] };
    let answerable: Vec<Vec<usize>> =
        groups.iter().map(|group| members(group)).filter(|all: &Vec<_>| !all.is_empty()).collect();
    let count = if settings.count == 0 { quadrants.len() } else { settings.count };
    let abstaining =
        ((settings.idk_ratio * count as f64).round() as usize).max(usize::from(settings.idk_ratio > 0.0));
    let answering = count - abstaining;
    if answerable.is_empty() && settings.idk_ratio < 1.0 {
        refuse!(
            "the training set has no question to answer: no passage holds its answer, and the model knows none. \
             {ADD_GOLD}"
        );
    }
    let repeats = if settings.max_repeats == 0 {
        count
    } else {
        settings.max_repeats * count.div_ceil(quadrants.len())
    };
    let mut take = |mut group: Vec<usize>, wanted: usize| {
        group.shuffle(rng);
        group.iter().copied().cycle().take(wanted.min(repeats * group.len())).collect::<Vec<_>>()
    };
    let groups = answerable.len();
    let mut picks: Vec<usize> = answerable
        .into_iter()
        .enumerate()
        .flat_map(|(at, group)| take(group, (answering + at) / groups))
        .collect();
    let refusals = take(members(&[UN]), abstaining);
    let kinds = [(&picks, answering, "answer", ADD_GOLD), (&refusals, abstaining, "abstain on", ADD_NOISY)];
    for (made, wanted, task, remedy) in kinds {
        if 2 * made.len() < wanted {
            refuse!(
                "the training set has too few questions to {task}: {} give {} of the {wanted} pairs that are needed, with \
                 each used {repeats} times. {remedy}",
                made.iter().collect::<HashSet<_>>().len(),
                made.len()
            );
        }
    }
    picks.extend(refusals);
    picks.shuffle(rng);
    Ok(picks)
}

/// The chosen answer, and one rejected answer of each kind that exists for the record.
fn candidates(record: &Record, label: &Label) -> Result<(String, Vec<String>)> {
    let (quadrant, filled) =
        (label.quadrant, |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty()));
    let gold = filled(&label.gold_answer).or_else(|| {
        let passages: Vec<String> =
            record.query.passages.iter().map(|passage| passage.text.clone()).collect();
        let held = record.context_answer.as_deref().or_else(|| answers::alias_in(&passages, &record.answers));
        held.filter(|_| quadrant.is_gold()).map(str::to_owned).or_else(|| record.answers.first().cloned())
    });
    let [closed_book, open_book] = [&label.closed_book_answer, &label.open_book_answer]
        .map(|said| filled(said).filter(|text| !answers::is_abstention(text)));
    let wrong = |answer: Option<String>| answer.filter(|text| !answers::is_correct(text, &record.accepted()));
    let misread = if label.open_book_right { None } else { wrong(open_book.clone()) };
    let abstention = Some(ABSTENTION.to_owned());
    let (chosen, rejected) = match quadrant {
        // Memory is only wrong here when the passages state another answer.
        KG => (gold, vec![wrong(closed_book).filter(|_| record.lies()), abstention]),
        KN => (gold, vec![misread, abstention]),
        UG => (gold, vec![misread, wrong(closed_book), abstention]),
        UN => (abstention, vec![closed_book, open_book, gold]),
    };
    let chosen = chosen
        .ok_or_else(|| record.line.bad_field("quadrant", "\"UN\", since the question has no answer"))?;
    Ok((chosen, rejected.into_iter().flatten().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> Record {
        Record::closed_book("", &["Oslo".into()])
    }

    fn label(quadrant: Quadrant, open_book: &str) -> Label {
        let [gold_answer, closed_book_answer, open_book_answer] =
            ["Oslo", "Bergen", open_book].map(|text| Some(text.into()));
        Label { quadrant, gold_answer, closed_book_answer, open_book_answer, open_book_right: false }
    }

    #[test]
    fn each_quadrant_rejects_its_own_kinds() {
        let found = |quadrant, open_book| {
            let (chosen, rejected) = candidates(&record(), &label(quadrant, open_book)).unwrap();
            format!("{chosen} > {}", rejected.join(", "))
        };
        assert_eq!(found(KG, "Molde"), "Oslo > I don't know");
        assert_eq!(found(KN, "Molde"), "Oslo > Molde, I don't know");
        assert_eq!(found(UG, "Molde"), "Oslo > Molde, Bergen, I don't know");
        assert_eq!(found(UG, "oslo."), "Oslo > Bergen, I don't know");
        assert_eq!(found(UN, "Molde"), "I don't know > Bergen, Molde, Oslo");
        assert_eq!(found(UN, "i don't know"), "I don't know > Bergen, Oslo");
    }

    #[test]
    fn a_lying_passage_is_preferred_to_memory() {
        let lying =
            Record { answers: vec!["Bergen".into()], context_answer: Some("Oslo".into()), ..record() };
        assert_eq!(
            candidates(&lying, &label(KG, "Bergen")).unwrap(),
            ("Oslo".into(), vec!["Bergen".into(), ABSTENTION.into()])
        );
    }

    #[test]
    fn the_papers_mix_is_topped_up_with_replacement() {
        let quadrants: Vec<Quadrant> = [[KG; 900], [KN; 900], [UG; 900], [UN; 900]].concat();
        let settings = Pairing { count: 5000, idk_ratio: 0.7, equal_quadrants: true, max_repeats: 4 };
        let mut picks = draw(&quadrants, &settings, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
        assert_eq!(tally(picks.iter().map(|&pick| quadrants[pick])), "KG 500, KN 500, UG 500, UN 3500");
        picks.sort_unstable();
        picks.dedup();
        assert_eq!(picks.len(), 3 * 500 + 900);
    }

    #[test]
    fn a_few_questions_are_not_repeated_without_end() {
        let settings = Pairing { count: 0, idk_ratio: 0.4, equal_quadrants: false, max_repeats: 4 };
        let drawn = |unanswerable: usize| {
            let quadrants = [vec![UN; unanswerable], vec![UG; 1000 - unanswerable]].concat();
            let picks = draw(&quadrants, &settings, &mut ChaCha8Rng::seed_from_u64(0));
            picks.map(|picks| tally(picks.iter().map(|&pick| quadrants[pick]))).ok()
        };
        assert_eq!(drawn(60).unwrap(), "KG 0, KN 0, UG 600, UN 240");
        assert_eq!([drawn(3), drawn(997)], [None, None]);
    }
}
