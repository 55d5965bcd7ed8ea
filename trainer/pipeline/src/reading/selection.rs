//! Which passages of the reading files to take, and with which questions.

use std::collections::HashMap;

use backbone::PassageSet;
use records::{Answers, Record, Sources, matching, sentences::word_overlap, whole_text};
use shared::Passage;
use support::{Result, files, refuse};
use tracing::info;

use super::lesson::{Lesson, Question};
use crate::{recipe::Recipe, retriever::Retriever};

/// How far, in passages, a borrowed question may come from. Those near each other in a file are most alike.
const NEIGHBOURS: usize = 12;
/// With more of its words in the passage, a question may be answered there, though not by its own answer.
const MOST_OVERLAP: f64 = 0.7;

/// One file's records, by the passages that they are shown.
struct Shelf {
    /// In the file's order.
    groups: Vec<Vec<Record>>,
    /// The groups that are still to be taken, the next one last.
    waiting: Vec<usize>,
    questions: usize,
    taken: usize,
}

impl Shelf {
    fn read(recipe: &Recipe, source: &str) -> Result<Self> {
        let records =
            recipe.questions(&Sources::One(source.into()), recipe.reading.questions, Answers::Required)?;
        let (questions, mut places, mut groups) = (records.len(), HashMap::new(), Vec::<Vec<Record>>::new());
        for mut record in Retriever::complete(recipe, records)? {
            record.query.passages.truncate(recipe.data.passages);
            let place = *places
                .entry(files::seed_from(&(recipe.data.split_seed, &record.query.passages)))
                .or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(record);
        }
        if groups.iter().all(|group| passages_of(group).is_empty()) {
            refuse!(
                "no question of {source} has a passage to read. Name their column with --map passages=NAME"
            );
        }
        // By hash, so that a larger draw holds a smaller one.
        let mut order: Vec<(u64, usize)> = places.into_iter().collect();
        order.sort_unstable();
        Ok(Self { groups, waiting: order.into_iter().map(|(_, place)| place).collect(), questions, taken: 0 })
    }

    /// Files share the questions by the square roots of their sizes, so a small one is not drowned.
    fn fullness(&self) -> f64 {
        self.taken as f64 / (self.questions as f64).sqrt()
    }

    /// Its neighbours' questions that share most words with the passages, and that they cannot answer.
    fn borrowed_for(&self, place: usize, text: &str, count: usize) -> Vec<Question> {
        let own = &self.groups[place];
        let is_near_miss = |record: &&Record| {
            !record.unanswerable
                && !matching::may_answer(record, text)
                && own.iter().all(|asked| asked.query.question != record.query.question)
        };
        let near = self.groups.iter().take(place + NEIGHBOURS + 1).skip(place.saturating_sub(NEIGHBOURS));
        let mut ranked: Vec<(f64, &Record)> =
            near.flatten().map(|record| (word_overlap(&record.query.question, text), record)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let likely = ranked
            .into_iter()
            .filter(|&(overlap, _)| overlap <= MOST_OVERLAP)
            .map(|(_, record)| record)
            .filter(is_near_miss);
        likely
            .take(count)
            .map(|record| Question { text: record.query.question.clone(), answer: None })
            .collect()
    }

    /// It leaves out a question that has an answer which the passages do not show: it may be there in other words.
    fn lesson(&self, place: usize, recipe: &Recipe) -> Lesson {
        let (group, passages) = (&self.groups[place], passages_of(&self.groups[place]).to_vec());
        let shown: Vec<String> = passages.iter().map(whole_text).collect();
        let question = |record: &Record| {
            let answer =
                recipe.matching.gold_answer(record, &shown).map(|answer| matching::as_spelt(answer, &shown));
            (answer.is_some() || record.unanswerable)
                .then(|| Question { text: record.query.question.clone(), answer })
        };
        let mut questions: Vec<Question> = group.iter().filter_map(question).collect();
        if questions.iter().all(|question| question.answer.is_some()) {
            // Rounded by the passage's own chance, since many passages have one question.
            let chance = files::seed_from(&shown) as f64 / u64::MAX as f64;
            let count = (recipe.reading.borrowed * questions.len() as f64 + chance) as usize;
            questions.extend(self.borrowed_for(place, &shown.join("\n"), count));
        }
        Lesson { passages, questions }
    }
}

fn passages_of(group: &[Record]) -> &[Passage] {
    &group[0].query.passages
}

/// With no passage that is `measured` on, or that has been `trained` on.
pub fn from_files(
    recipe: &Recipe,
    measured: &PassageSet,
    trained: Option<&PassageSet>,
) -> Result<Vec<Lesson>> {
    let sources = recipe.reading.train.all().iter();
    let mut shelves = sources.map(|source| Shelf::read(recipe, source)).collect::<Result<Vec<_>>>()?;
    let wanted = if recipe.reading.questions == 0 { usize::MAX } else { recipe.reading.questions };
    let (mut lessons, mut taken, [mut tested, mut repeated, mut unstated]) = (Vec::new(), 0, [0; 3]);
    while taken < wanted
        && let Some(shelf) = shelves
            .iter_mut()
            .filter(|shelf| !shelf.waiting.is_empty())
            .min_by(|a, b| a.fullness().total_cmp(&b.fullness()))
        && let Some(place) = shelf.waiting.pop()
    {
        let group = &shelf.groups[place];
        if measured.has_any(passages_of(group)) {
            tested += group.len();
        } else if trained.is_some_and(|trained| trained.has_any(passages_of(group))) {
            repeated += group.len();
        } else {
            let lesson = shelf.lesson(place, recipe);
            let own = lesson
                .questions
                .iter()
                .filter(|question| group.iter().any(|record| record.query.question == question.text))
                .count();
            (unstated, taken, shelf.taken) = (unstated + group.len() - own, taken + own, shelf.taken + own);
            lessons.extend(Some(lesson).filter(|_| own > 0));
        }
    }
    if repeated > 0 && lessons.is_empty() {
        refuse!(
            "{} has trained on all the passages of {}. To read them again, use --set data.repeat_passages=true",
            recipe.from,
            recipe.reading.train
        );
    }
    let causes = [
        (tested, "their passages are tested or calibrated on"),
        (repeated, "the adapter has trained on their passages"),
        (unstated, "their passages do not state their answers, and they are not marked unanswerable"),
    ];
    for (count, cause) in causes.into_iter().filter(|&(count, _)| count > 0) {
        info!("{count} reading questions are left out, since {cause}");
    }
    Ok(lessons)
}
