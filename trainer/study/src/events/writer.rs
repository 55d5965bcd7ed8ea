//! What the generator model writes for each event. Each text is checked, and an event that fails is left out.

use model::Demonstration;
use pipeline::llm::{Llm, LlmTask};
use records::whole_text;
use shared::{Passage, Query, answers};
use support::{Result, files};
use tracing::info;

use super::{Item, Sourced, pool::HARD};

const ANSWER_WORDS: usize = 6;
const ANGLES: [&str; HARD] =
    ["its background", "reactions to it", "a similar earlier case", "what may follow it"];

const EXAMPLES: [[&str; 5]; 2] = [
    [
        "2031, May 4 – The Velmont Bridge opens, linking Arden to the island of Sool.",
        "Which island did the Velmont Bridge link to Arden in May 2031?",
        "Sool",
        "Tarn",
        "Plans for the Velmont Bridge were drawn up in Arden a decade ago, after storms stopped the island ferries for a month.",
    ],
    [
        "2029, June 9 – Ilse Marrow is elected president of Corvania.",
        "Who was elected president of Corvania in June 2029?",
        "Ilse Marrow",
        "Petra Vance",
        "Corvania elects its president every five years, and the campaign of 2029 turned on the price of grain.",
    ],
];

fn query(question: String, passage: Option<String>) -> Query {
    Query { question, passages: passage.into_iter().map(Passage::untitled).collect(), ..Query::default() }
}

fn brief(
    task: &'static str,
    instruction: &'static str,
    example: impl Fn([&str; 5]) -> (Query, String),
) -> LlmTask {
    let demonstration = |(query, answer): (Query, String)| {
        Demonstration::new(
            &query.passages.iter().map(|one| one.text.as_str()).collect::<Vec<_>>(),
            &query.question,
            &answer,
        )
    };
    LlmTask { task, instruction, examples: EXAMPLES.map(example).map(demonstration).into() }
}

fn for_question(event: &str) -> Query {
    query("Write a question about this event, then |, then its short answer.".into(), Some(event.into()))
}

fn for_swap(question: &str, answer: &str) -> Query {
    query(
        format!("The answer to \"{question}\" is \"{answer}\". Write a false answer of the same kind."),
        None,
    )
}

fn for_negative(question: &str, answer: &str, angle: &str) -> Query {
    query(
        format!(
            "Write news on the subject of \"{question}\", about {angle}, that does not mention \"{answer}\"."
        ),
        None,
    )
}

/// Items with only the hard negatives that the writer got right, and no easy ones.
pub fn drafts(writer: &Llm, sourced: &[Sourced]) -> Result<Vec<Item>> {
    let asking = brief(
        "Writing questions",
        "You write one factual question that stands alone, and its answer: a name, place or number, as the passage spells it. One line.",
        |[event, question, answer, ..]| (for_question(event), format!("{question} | {answer}")),
    );
    let queries: Vec<Query> =
        sourced.iter().map(|one| for_question(&format!("{}, {}", one.event.year, one.event.text))).collect();
    let mut items: Vec<Item> = sourced
        .iter()
        .zip(writer.writes(&asking, &queries)?)
        .filter_map(|(one, text)| asked(one, &text))
        .collect();
    info!("{} of {} questions have a short answer that their article states", items.len(), sourced.len());

    let swapping = brief(
        "Writing false answers",
        "You write a plausible false answer, and nothing else.",
        |[_, question, answer, swap, _]| (for_swap(question, answer), swap.into()),
    );
    let queries: Vec<Query> = items.iter().map(|item| for_swap(&item.question, &item.answers[0])).collect();
    items = items
        .into_iter()
        .zip(writer.writes(&swapping, &queries)?)
        .filter_map(|(item, swap)| swapped(item, &swap))
        .collect();

    let distracting = brief(
        "Writing hard negatives",
        "You write a news passage of about 60 words, on one line. It shares the question's words, and neither states nor implies its answer.",
        |[_, question, answer, _, negative]| (for_negative(question, answer, ANGLES[0]), negative.into()),
    );
    let queries: Vec<Query> = items
        .iter()
        .flat_map(|item| ANGLES.map(|angle| for_negative(&item.question, &item.answers[0], angle)))
        .collect();
    for (item, texts) in items.iter_mut().zip(writer.writes(&distracting, &queries)?.chunks(HARD)) {
        texts.iter().for_each(|text| item.offer_hard(Passage::untitled(text)));
    }
    Ok(items)
}

fn asked(Sourced { event, url, passages }: &Sourced, written: &str) -> Option<Item> {
    let (question, answer) = written.rsplit_once('|')?;
    let (question, answer) = (question.trim(), answer.trim().trim_end_matches('.'));
    let is_fair = !question.is_empty()
        && answer.split_whitespace().count() <= ANSWER_WORDS
        && !answers::contains(question, answer);
    let holding = passages.iter().filter(|passage| {
        is_fair && passage.text.contains(answer) && answers::contains(&passage.text, answer)
    });
    let fit = |passage: &Passage| answers::token_recall(&passage.text, question);
    let gold = holding.rev().max_by(|a, b| fit(a).total_cmp(&fit(b)))?;
    Some(Item {
        id: format!("{}-{:.8}", event.year, files::fingerprint(&event.text)),
        year: event.year,
        event: event.text.clone(),
        url: url.clone(),
        question: question.into(),
        answers: [answer.into()],
        // The writer's passages have no title, so one would give the gold passage away.
        gold: Passage::untitled(&gold.text),
        hard_negatives: Vec::new(),
        easy_negatives: Vec::new(),
        counterfactual: Passage::default(),
        counterfactual_answer: String::new(),
    })
}

fn swapped(item: Item, swap: &str) -> Option<Item> {
    let (answer, swap) = (&item.answers[0], swap.trim_matches(['"', '.', ' ']));
    let parts: Vec<&str> = item.gold.text.split(answer.as_str()).collect();
    // "Sool" is not to be replaced inside "Soolport".
    let rejoin = |text: String, part: &&str| {
        let is_inside = text.ends_with(char::is_alphanumeric) || part.starts_with(char::is_alphanumeric);
        text + if is_inside { answer } else { swap } + part
    };
    let counterfactual = Passage::untitled(parts[1..].iter().fold(parts[0].to_owned(), rejoin));
    let is_false = (1..=ANSWER_WORDS).contains(&swap.split_whitespace().count())
        && answers::differ(swap, answer)
        && !answers::contains(&whole_text(&counterfactual), answer);
    is_false.then(|| Item { counterfactual, counterfactual_answer: swap.into(), ..item })
}
