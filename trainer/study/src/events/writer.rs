//! What the generator model writes for each event. Each text is checked, and an event that fails is left out.

use model::Demonstration;
use pipeline::llm::{ANSWER_WORDS, Asked, Llm, LlmTask};
use records::whole_text;
use shared::{Passage, Query, answers};
use support::{Result, files};
use tracing::info;

use super::{Item, Sourced, pool::HARD};

const ANGLES: [&str; HARD] =
    ["its background", "reactions to it", "a similar earlier case", "what may follow it"];

const EXAMPLES: [[&str; 4]; 2] = [
    [
        "Which island did the Velmont Bridge link to Arden in May 2031?",
        "Sool",
        "Tarn",
        "Plans for the Velmont Bridge were drawn up in Arden a decade ago, after storms stopped the island ferries for a month.",
    ],
    [
        "Who was elected president of Corvania in June 2029?",
        "Ilse Marrow",
        "Petra Vance",
        "Corvania elects its president every five years, and the campaign of 2029 turned on the price of grain.",
    ],
];

fn brief(
    task: &'static str,
    instruction: &'static str,
    example: impl Fn([&str; 4]) -> (Query, String),
) -> LlmTask {
    let demonstration = |(query, answer): (Query, String)| Demonstration::new(&[], &query.question, &answer);
    LlmTask { task, instruction, examples: EXAMPLES.map(example).map(demonstration).into() }
}

fn for_swap(question: &str, answer: &str) -> Query {
    Query::new(
        format!("The answer to \"{question}\" is \"{answer}\". Write a false answer of the same kind."),
        Vec::new(),
    )
}

fn for_negative(question: &str, answer: &str, angle: &str) -> Query {
    Query::new(
        format!(
            "Write news on the subject of \"{question}\", about {angle}, that does not mention \"{answer}\"."
        ),
        Vec::new(),
    )
}

/// Items with only the hard negatives that the writer got right, and no easy ones.
pub fn drafts(writer: &Llm, sourced: &[Sourced]) -> Result<Vec<Item>> {
    let texts: Vec<Passage> = sourced
        .iter()
        .map(|one| Passage::untitled(format!("{}, {}", one.event.year, one.event.text)))
        .collect();
    let mut items: Vec<Item> =
        sourced.iter().zip(writer.asks(&texts)?).filter_map(|(one, asked)| item(one, &asked?)).collect();
    info!("{} of {} questions have a short answer that their article states", items.len(), sourced.len());

    let swapping = brief(
        "Writing false answers",
        "You write a plausible false answer, and nothing else.",
        |[question, answer, swap, _]| (for_swap(question, answer), swap.into()),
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
        |[question, answer, _, negative]| (for_negative(question, answer, ANGLES[0]), negative.into()),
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

fn item(
    Sourced { event, url, passages }: &Sourced,
    asked @ Asked { question, answer }: &Asked,
) -> Option<Item> {
    let holding = passages.iter().filter(|passage| asked.is_stated_in(passage));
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
