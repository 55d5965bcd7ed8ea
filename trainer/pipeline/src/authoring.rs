//! A training set from documents alone: questions that a model wrote, each checked by reading it back.

use std::collections::HashSet;

use records::corpus::Corpus;
use serde::Serialize;
use shared::{Passage, Query, answers, cutting, sentences};
use support::{Result, files, refuse};
use tracing::{info, warn};

use crate::{llm::Llm, recipe::Recipe};

const SENTENCES_OF_A_PASSAGE: usize = 3;
/// A shorter sentence states little, and a longer one is mostly a listing.
const SENTENCE_WORDS: std::ops::RangeInclusive<usize> = 6..=40;

#[derive(Serialize)]
pub struct Written {
    id: String,
    question: String,
    answers: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unanswerable: bool,
    ctxs: [Passage; 1],
    /// Who wrote the question: always a model, which this names.
    model_written: String,
}

/// A sentence or a row to ask about.
struct Subject<'a> {
    passage: &'a Passage,
    /// With the passage's title, and a row's header.
    alone: Passage,
}

fn subjects(passage: &Passage) -> Vec<Subject<'_>> {
    let (mut header, mut found) = (None, Vec::new());
    for span in sentences::spans(&passage.text) {
        let text = passage.text[span].trim();
        header = text.starts_with('|').then(|| header.unwrap_or(text));
        let above = header.unwrap_or_default();
        let is_whole =
            header.is_some() || text.ends_with(['.', '。']) && !text.starts_with(char::is_lowercase);
        if is_whole && above != text && SENTENCE_WORDS.contains(&cutting::word_count(text)) {
            found.push(Subject {
                passage,
                alone: Passage::new(&passage.title, format!("{above}\n{text}").trim()),
            });
        }
    }
    // A number or a name makes for a question with one short answer.
    let has_fact = |text: &str| {
        text.split(' ').skip(1).any(|word| word.starts_with(|c: char| c.is_numeric() || c.is_uppercase()))
    };
    found.sort_by_cached_key(|subject| {
        (!has_fact(&subject.alone.text), files::seed_from(&subject.alone.text))
    });
    found.truncate(SENTENCES_OF_A_PASSAGE);
    found
}

/// The passage with no sentence that has the answer, if something is left.
fn without(answer: &str, passage: &Passage) -> Option<Passage> {
    let sentences = sentences::spans(&passage.text).into_iter().map(|span| &passage.text[span]);
    let text: String = sentences.filter(|sentence| !answers::contains(sentence, answer)).collect();
    let is_near = cutting::word_count(&text) >= 2 * SENTENCE_WORDS.start()
        && !answers::contains(&format!("{} {text}", passage.title), answer);
    is_near.then(|| Passage { text: text.trim().into(), ..passage.clone() })
}

/// Of up to `most` passages, drawn by their hashes so that a larger draw holds a smaller one.
fn drawn(corpus: &Corpus, recipe: &Recipe, most: usize) -> Result<Vec<Passage>> {
    let mut kept = std::collections::BTreeMap::new();
    let tally = corpus.each_passage(recipe.corpus.passage_words, recipe.data.skip_bad, |passage| {
        if !subjects(&passage).is_empty() {
            kept.insert(files::seed_from(&(recipe.seed, &passage.text)), passage);
            (kept.len() > most).then(|| kept.pop_last());
        }
        Ok(())
    })?;
    tally.notes.iter().for_each(|note| warn!("{note}"));
    info!("Writing questions on {} of {} passages", kept.len(), tally.passages);
    Ok(kept.into_values().collect())
}

/// The candidates of which `holds` is true, given their own answer and what is read in their passage.
fn checked(
    writer: &Llm,
    mut candidates: Vec<(Query, String)>,
    holds: fn(&str, Option<&str>) -> bool,
) -> Result<Vec<(Query, String)>> {
    let queries: Vec<Query> = candidates.iter().map(|(query, _)| query.clone()).collect();
    let mut read = writer.reads_back(&queries)?.into_iter();
    candidates.retain(|(_, answer)| holds(answer, read.next().flatten().as_deref()));
    Ok(candidates)
}

pub fn write(corpus: &Corpus, recipe: &Recipe, writer: &Llm, most_passages: usize) -> Result<Vec<Written>> {
    let passages = drawn(corpus, recipe, most_passages)?;
    let subjects: Vec<Subject<'_>> = passages.iter().flat_map(subjects).collect();
    let asked = writer.asks(&subjects.iter().map(|subject| subject.alone.clone()).collect::<Vec<_>>())?;
    let mut seen = HashSet::new();
    let candidates = subjects.iter().zip(asked).filter_map(|(subject, asked)| {
        let asked = asked.filter(|asked| {
            asked.is_stated_in(&subject.alone) && seen.insert(answers::normalise(&asked.question))
        })?;
        Some((Query::new(asked.question, vec![subject.passage.clone()]), asked.answer))
    });
    let answerable = checked(writer, candidates.collect(), |answer, read| {
        read.is_some_and(|read| !answers::differ(read, answer))
    })?;
    if answerable.is_empty() {
        refuse!("no question passed its check. Give more documents or --passages, or a stronger --writer");
    }

    let edited = answerable.iter().filter_map(|(query, answer)| {
        Some((query.on(vec![without(answer, &query.passages[0])?]), answer.clone()))
    });
    let mut near_misses = checked(writer, edited.collect(), |answer, read| {
        read.is_none_or(|read| answers::differ(read, answer))
    })?;
    // These are fewer, or the set would mostly teach abstention.
    let firsts: Vec<&Subject<'_>> = subjects
        .chunk_by(|a, b| a.passage == b.passage)
        .map(|same| &same[0])
        .take(answerable.len() / 2 + 1)
        .collect();
    let beyond =
        writer.asks_beyond(&firsts.iter().map(|subject| subject.alone.clone()).collect::<Vec<_>>())?;
    let beyond = firsts
        .iter()
        .zip(beyond)
        .filter(|(_, question)| question.ends_with(['?', '？']) && seen.insert(answers::normalise(question)));
    let beyond = beyond
        .map(|(subject, question)| (Query::new(question, vec![subject.passage.clone()]), String::new()));
    near_misses.extend(checked(writer, beyond.collect(), |_, read| read.is_none())?);
    info!(
        "{} of {} questions passed their check, and so did {} near misses",
        answerable.len(),
        subjects.len(),
        near_misses.len()
    );

    let all = answerable
        .into_iter()
        .map(|(query, answer)| (query, Some(answer)))
        .chain(near_misses.into_iter().map(|(query, _)| (query, None)));
    let record = |(mut query, answer): (Query, Option<String>)| Written {
        id: format!("{:.10}", files::fingerprint(&query)),
        ctxs: [query.passages.remove(0)],
        question: query.question,
        unanswerable: answer.is_none(),
        answers: answer.into_iter().collect(),
        model_written: files::without_folders(&recipe.writer.model),
    };
    Ok(all.map(record).collect())
}
