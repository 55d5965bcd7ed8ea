//! Questions that a writer model makes of a text, and what it says when it reads them back.

use std::sync::OnceLock;

use backbone::{Backbone, StoredAdapter};
use model::{Demonstration, Extras, demonstrations};
use shared::{Passage, Query, answers};
use support::Result;

use super::{Llm, LlmTask, replies};
use crate::assessing;

pub const ANSWER_WORDS: usize = 6;
const READING_BACK: &str = "Reading them back";
const ASK: &str = "Write a question about this, then |, then its short answer.";
const ASK_BEYOND: &str = "Write a question on the same subject that this does not answer.";

/// Each is a text, a question with its answer, and a question that the text leaves open.
const EXAMPLES: [[&str; 4]; 5] = [
    [
        "2031, May 4 – The Velmont Bridge opens, linking Arden to the island of Sool.",
        "Which island did the Velmont Bridge link to Arden in May 2031?",
        "Sool",
        "Which island did the Velmont Tunnel link to Arden?",
    ],
    [
        "Descale the K2 kettle every three months with white vinegar.",
        "How often should the K2 kettle be descaled?",
        "every three months",
        "How often should the K2 kettle's filter be replaced?",
    ],
    [
        "2029, June 9 – Ilse Marrow is elected president of Corvania.",
        "Who was elected president of Corvania in June 2029?",
        "Ilse Marrow",
        "Who lost the election for president of Corvania in June 2029?",
    ],
    [
        "By default, the backup tool writes its log to /var/log/vault.log unless another file is named.",
        "Where does the backup tool write its log by default?",
        "/var/log/vault.log",
        "Where does the backup tool keep its settings by default?",
    ],
    [
        "Journeys that cost over 800 euros must be approved by a department head.",
        "Who must approve journeys that cost over 800 euros?",
        "a department head",
        "Who must approve hotel stays of over five nights?",
    ],
];

#[derive(Clone, Debug)]
pub struct Asked {
    pub question: String,
    pub answer: String,
}

impl Asked {
    /// `None` unless it is a question, with a short answer that it does not give away.
    fn parse(written: &str) -> Option<Self> {
        let (question, answer) = written.rsplit_once('|')?;
        let (question, answer) = (question.trim(), answer.trim().trim_end_matches('.'));
        let is_fair = !question.is_empty()
            && (1..=ANSWER_WORDS).contains(&answer.split_whitespace().count())
            && !answers::contains(question, answer);
        is_fair.then(|| Self { question: question.into(), answer: answer.into() })
    }

    /// As whole words, and as it is spelt.
    pub fn is_stated_in(&self, passage: &Passage) -> bool {
        passage.text.contains(&self.answer) && answers::contains(&passage.text, &self.answer)
    }
}

impl Llm {
    fn writes_about(
        &self,
        texts: &[Passage],
        brief: [&'static str; 3],
        written: fn([&str; 4]) -> String,
    ) -> Result<Vec<String>> {
        let [task, instruction, request] = brief;
        let examples =
            EXAMPLES.map(|example| Demonstration::new(&example[..1], request, &written(example))).into();
        // A small writer asks about the title, and not about the text.
        let shown = |text: &Passage| {
            if matches!(self, Self::Local(..)) { Passage::untitled(&text.text) } else { text.clone() }
        };
        let queries: Vec<Query> = texts.iter().map(|text| Query::new(request, vec![shown(text)])).collect();
        self.writes(&LlmTask { task, instruction, examples }, &queries)
    }

    pub fn asks(&self, texts: &[Passage]) -> Result<Vec<Option<Asked>>> {
        let instruction = "You write one factual question that stands alone, and its answer: a few words, as the passage spells them. One line.";
        let written =
            self.writes_about(texts, ["Writing questions", instruction, ASK], |[_, question, answer, _]| {
                format!("{question} | {answer}")
            })?;
        Ok(written.iter().map(|line| Asked::parse(line)).collect())
    }

    pub fn asks_beyond(&self, texts: &[Passage]) -> Result<Vec<String>> {
        let instruction = "You write one question that stands alone and shares the passage's words, but that the passage does not answer. One line.";
        self.writes_about(texts, ["Writing near misses", instruction, ASK_BEYOND], |[.., open]| open.into())
    }

    /// `None` where it abstains. For a local writer the large shipped model reads, since a small untrained one cannot.
    pub fn reads_back(&self, queries: &[Query]) -> Result<Vec<Option<String>>> {
        if let Self::Local(writer, reader) = self {
            return read_by_the_large_model(writer, reader, queries);
        }
        let instruction = "You answer in a few words of the passage, or say \"I don't know\" if it does not state the answer.";
        let brief =
            LlmTask { task: READING_BACK, instruction, examples: demonstrations::open_book_with_refusal() };
        Ok(self
            .writes(&brief, queries)?
            .into_iter()
            .map(|text| Some(text).filter(|text| answers::refusal_wording(text).is_none()))
            .collect())
    }
}

fn read_by_the_large_model(
    writer: &Backbone,
    reader: &OnceLock<Backbone>,
    queries: &[Query],
) -> Result<Vec<Option<String>>> {
    let adapter = StoredAdapter::large()?;
    let backbone = match reader.get() {
        Some(loaded) => loaded,
        None => adapter
            .load_backbone(None, writer.compute, writer.machine()?)
            .map(|found| reader.get_or_init(|| found))?,
    };
    let memo = replies("assessments", &adapter.fingerprint_on(backbone))?;
    let assessments = assessing::assess(backbone, &adapter, queries, Extras::default(), memo, READING_BACK)?;
    Ok(assessments.into_iter().map(|assessment| assessment.context_answer).collect())
}
