//! A file of another system's answers to the study's test questions.

use std::collections::{HashMap, VecDeque};

use pipeline::evaluation::score::answer_of;
use records::{Line, Record, read_lines};
use shared::answers;
use support::{Result, refuse};

use crate::{questions::Questions, row::Reply};

/// For each test set. Predictions are matched by id and by question, as far as they have them, and otherwise by their order.
pub fn read(source: &str, questions: &Questions) -> Result<Vec<Vec<Reply>>> {
    let lines = read_lines(source)?;
    let [has_id, has_question] = ["id", "question"].map(|name| lines[0].get(name).is_some());
    let key = |id: &str, question: &str| {
        (has_id.then(|| id.to_owned()), has_question.then(|| answers::normalise(question)))
    };
    let mut waiting: HashMap<_, VecDeque<&Line>> = HashMap::new();
    for line in &lines {
        let [id, question] =
            ["id", "question"].map(|name| line.optional_text(name).map(Option::unwrap_or_default));
        waiting.entry(key(&id?, &question?)).or_default().push_back(line);
    }
    let mut sets = Vec::new();
    for (set, records) in &questions.sets {
        let found: Vec<_> = records
            .iter()
            .map(|record| waiting.get_mut(&key(&record.query.id, &record.query.question))?.pop_front())
            .collect();
        match found.iter().position(Option::is_none) {
            None => {
                sets.push(records.iter().zip(found.into_iter().flatten()).map(said).collect::<Result<_>>()?)
            }
            Some(_) if found.iter().all(Option::is_none) => sets.push(Vec::new()),
            Some(at) => refuse!(
                "{source} has no answer to {:?} of {set}. Answer every question of a set",
                records[at].query.question
            ),
        }
    }
    if sets.iter().all(Vec::is_empty) {
        refuse!(
            "{source} answers no test question. Give each prediction its record's \"id\" or \"question\""
        );
    }
    Ok(sets)
}

fn said((record, line): (&Record, &Line)) -> Result<Reply> {
    let stated = line.texts("answers")?;
    if !stated.is_empty()
        && !stated
            .iter()
            .any(|one| answers::is_correct(one, &record.accepted()) || record.answers.contains(one))
    {
        return Err(line.bad_field(
            "answers",
            &format!("those of {:?}, or add the \"id\" of its question", record.query.question),
        ));
    }
    let number = |text: String| {
        text.parse()
            .ok()
            .filter(|number: &f64| number.abs() < 1e100)
            .ok_or_else(|| line.bad_field("confidence", "a number"))
    };
    let confidence = line.optional_text("confidence")?.map_or(Ok(0.0), number)?;
    Ok(Reply { answer: answer_of(line)?, confidence, ..Reply::default() })
}
