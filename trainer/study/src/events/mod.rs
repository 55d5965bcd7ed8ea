//! The paper's Wiki Event set, from Wikipedia's year pages and the articles that they cite.

mod address;
mod options;
mod pages;
mod pool;
mod writer;
mod year_page;

use pipeline::{llm::Llm, recipe::Recipe};
use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

use serde::Serialize;
use serde_json::json;
use shared::{Passage, answers, cutting::cut};
use support::{Result, files, refuse};
use tracing::info;

use self::{pages::Pages, year_page::Event};

pub use self::options::EventsOptions;

/// An article that shares less of its event's words is a paywall, or about something else.
const MIN_SHARED_WORDS: f64 = 0.3;

/// An event with the passages of an article that it cites.
struct Sourced {
    event: Event,
    url: String,
    passages: Vec<Passage>,
}

#[derive(Serialize)]
struct Item {
    id: String,
    year: u16,
    event: String,
    url: String,
    question: String,
    answers: [String; 1],
    gold: Passage,
    hard_negatives: Vec<Passage>,
    easy_negatives: Vec<Passage>,
    counterfactual: Passage,
    counterfactual_answer: String,
}

/// The file that a study can test on.
pub const QUESTIONS: &str = "questions.jsonl";

/// Returns how many questions it wrote.
pub fn run(options: &EventsOptions, recipe: &Recipe, writer: &Llm) -> Result<usize> {
    let out = &options.out;
    let mut pages = Pages::new(options, out)?;
    let (mut sourced, mut listed) = (Vec::new(), 0);
    for year in options.years.clone() {
        let mut events = year_page::events(&pages.year(year)?, year);
        info!("{year} has {} events that cite an article", events.len());
        events.shuffle(&mut ChaCha8Rng::seed_from_u64(files::seed_from(&(recipe.seed, year))));
        let found = events
            .into_iter()
            .inspect(|_| listed += 1)
            .filter_map(|event| source(event, &mut pages, recipe).transpose());
        sourced.extend(found.take(options.per_year).collect::<Result<Vec<_>>>()?);
    }
    info!("{} of {listed} events have an article that could be read", sourced.len());
    let items = pool::complete(writer::drafts(writer, &sourced)?, &sourced, recipe.seed)?;
    if items.is_empty() {
        refuse!("no event gave a question. Give more --years or saved articles, or a stronger writer.model");
    }

    let (mut plain, mut swapped) = (Vec::new(), Vec::new());
    for item @ Item { id, question, answers, .. } in &items {
        let record = |id: &str, ctxs| json!({"id": id, "source": "wiki-event", "question": question, "answers": answers, "ctxs": ctxs});
        plain.push(record(id, pool::top(item, &item.gold)?));
        let ctxs = pool::top(item, &item.counterfactual)?;
        if ctxs.contains(&item.counterfactual) {
            let mut record = record(&format!("{id}-counterfactual"), ctxs);
            record["context_answer"] = json!(item.counterfactual_answer);
            swapped.push(record);
        }
    }
    files::write_lines(&out.join("pools.jsonl"), &items)?;
    files::write_lines(&out.join(QUESTIONS), plain)?;
    files::write_lines(&out.join("counterfactual.jsonl"), swapped)?;
    Ok(items.len())
}

/// With the first of its links that gives an article about it.
fn source(event: Event, pages: &mut Pages<'_>, recipe: &Recipe) -> Result<Option<Sourced>> {
    for url in &event.links {
        let Some(article) = pages.article(url)?.as_deref().map(documents::read_html) else {
            continue;
        };
        if answers::token_recall(&article.text, &event.text) >= MIN_SHARED_WORDS {
            let passages = cut(&article, recipe.corpus.passage_words);
            return Ok(Some(Sourced { url: url.clone(), passages, event }));
        }
    }
    Ok(None)
}
