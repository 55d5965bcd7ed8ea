//! From questions and passages to Assessments.

use kernels::Kernels;
use shared::{Assessment, Memory, Opinion, Passage, PassageAlone, Query, Reading, Said};

use crate::{
    Adapter, AdapterCard, Completion, Decoder, Error, Generation, Head, Prompter, Request, Sampling, Shown,
    generate,
};

/// The queries, with the adapter's card and its prompter.
#[derive(Clone, Copy)]
pub struct AssessmentInput<'a> {
    pub prompter: &'a Prompter,
    pub card: &'a AdapterCard,
    pub queries: &'a [Query],
    /// Also read each passage alone, for the conflict between each two.
    pub compare_passages: bool,
}

struct Reader<'a, B: Kernels> {
    decoder: &'a Decoder<B>,
    adapter: &'a Adapter<B>,
    prompter: &'a Prompter,
}

/// What the adapter and one of its heads make of a prompt.
struct Output {
    shown: Shown,
    completion: Completion,
    opinion: Opinion,
}

fn said(completion: &Completion) -> Said<'_> {
    Said { text: &completion.text, probability: completion.log_probability.exp() }
}

impl Output {
    fn reading(&self) -> Reading<'_> {
        Reading { passages: &self.shown.passages, said: said(&self.completion), rag: self.opinion }
    }
}

impl<B: Kernels> Reader<'_, B> {
    async fn generate(
        &self,
        adapter: Option<&Adapter<B>>,
        prompts: impl Iterator<Item = Result<Vec<u32>, Error>>,
        samples: usize,
    ) -> Result<Generation<B>, Error> {
        let requests = prompts.map(|prompt| Ok(Request { prompt: prompt?, samples, seed: 0 }));
        let requests = requests.collect::<Result<Vec<_>, Error>>()?;
        generate(self.decoder, adapter, self.prompter, &requests, &Sampling::GREEDY).await
    }

    /// With 0 `samples`, only the head is read.
    async fn run(&self, head: &Head<B>, shown: Vec<Shown>, samples: usize) -> Result<Vec<Output>, Error> {
        if shown.is_empty() {
            return Ok(Vec::new());
        }
        let prompts = shown.iter().map(|one| self.prompter.prompt(&[], one));
        let Generation { completions, states } = self.generate(Some(self.adapter), prompts, samples).await?;
        let outputs = shown.into_iter().zip(completions).zip(head.logits(states).await?);
        let output = |((shown, mut completions), logits): ((Shown, Vec<Completion>), _)| Output {
            shown,
            completion: completions.pop().unwrap_or_default(),
            opinion: Opinion::from_logits(logits),
        };
        Ok(outputs.map(output).collect())
    }

    async fn read(&self, queries: &[Query]) -> Result<Vec<Output>, Error> {
        let shown = queries.iter().map(|query| self.prompter.fit(query)).collect::<Result<_, _>>()?;
        self.run(&self.adapter.rag, shown, 1).await
    }

    async fn compare_passages(
        &self,
        Query { id, question, passages }: &Query,
    ) -> Result<Vec<PassageAlone>, Error> {
        let alone = |passage: &Passage| Query {
            id: id.clone(),
            question: question.clone(),
            passages: vec![passage.clone()],
        };
        let outputs = self.read(&passages.iter().map(alone).collect::<Vec<_>>()).await?;
        Ok(PassageAlone::compare(&outputs.iter().map(Output::reading).collect::<Vec<_>>()))
    }
}

/// Answers greedily: with the passages, where `rag` is read, and from memory with the adapter off.
/// `param` is read on the question alone.
pub async fn assess<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: &Adapter<B>,
    AssessmentInput { prompter, card, queries, compare_passages }: AssessmentInput<'_>,
) -> Result<Vec<Assessment>, Error> {
    if queries.is_empty() {
        return Ok(Vec::new());
    }
    let reader = Reader { decoder, adapter, prompter };
    let open_book = reader.read(queries).await?;
    let questions = open_book.iter().map(|output| output.shown.closed_book()).collect();
    let closed_book = reader.run(&adapter.param, questions, 0).await?;
    let prompts = closed_book.iter().map(|output| prompter.memory_prompt(&output.shown));
    let recalled = reader.generate(None, prompts, 1).await?.completions;

    let mut assessments = Vec::new();
    for (at, query) in queries.iter().enumerate() {
        let memory = Memory { said: said(&recalled[at][0]), param: closed_book[at].opinion };
        let mut assessment = Assessment::new(
            &query.id,
            &open_book[at].reading(),
            memory,
            card.gamma,
            card.calibration.as_ref(),
        );
        assessment.left_out = open_book[at].shown.left_out.clone();
        if compare_passages {
            assessment.passages = Some(reader.compare_passages(query).await?);
        }
        assessments.push(assessment);
    }
    Ok(assessments)
}
