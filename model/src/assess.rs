//! From questions and passages to Assessments.

use std::slice;

use kernels::Kernels;
use shared::{Assessment, Memory, Opinion, Passage, PassageAlone, Query, Reading, Said};

use crate::{
    Adapter, AdapterCard, Completion, Decoder, Error, Head, PromptText, Prompter, Request, Sampling,
    demonstrations,
    generate::{Generator, Prefix},
};

/// How an Assessment departs from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// These two cost another reading of the passages.
    pub compare_passages: bool,
    pub compare_backbone: bool,
    /// Later passages are left out.
    pub most_passages: Option<usize>,
}

/// The queries, with the adapter's card and its prompter.
#[derive(Clone, Copy)]
pub struct AssessmentInput<'a> {
    pub prompter: &'a Prompter,
    pub card: &'a AdapterCard,
    pub queries: &'a [Query],
    pub extras: Extras,
}

/// Answers greedily: with the passages, where `rag` is read, and from memory with the adapter off.
/// `param` is read on the question alone.
pub struct Assessor<'a, B: Kernels> {
    pub decoder: &'a Decoder<B>,
    pub adapter: &'a Adapter<B>,
    pub prompter: &'a Prompter,
    pub card: &'a AdapterCard,
}

/// What the last question gave without its passages. It still holds while only they change.
pub struct LastQuestion<B: Kernels> {
    outputs: Option<(String, Opinion, Completion)>,
    /// Every question is recalled after the same demonstrations.
    demonstrations: Option<Prefix<B>>,
}

impl<B: Kernels> Default for LastQuestion<B> {
    fn default() -> Self {
        Self { outputs: None, demonstrations: None }
    }
}

/// What the adapter and one of its heads make of a prompt.
struct Output {
    shown: PromptText,
    completion: Completion,
    opinion: Opinion,
}

fn said(completion: &Completion) -> Said<'_> {
    Said { text: &completion.text, probability: completion.log_probability.exp() }
}

fn requests(
    prompts: impl Iterator<Item = Result<Vec<u32>, Error>>,
    samples: usize,
) -> Result<Vec<Request>, Error> {
    prompts.map(|prompt| Ok(Request { prompt: prompt?, samples, seed: 0 })).collect()
}

impl Output {
    fn reading(&self) -> Reading<'_> {
        Reading { passages: &self.shown.passages, said: said(&self.completion), rag: self.opinion }
    }
}

impl<B: Kernels> Assessor<'_, B> {
    pub async fn assess(&self, queries: &[Query], extras: Extras) -> Result<Vec<Assessment>, Error> {
        let fit = |query| self.prompter.fit_first(query, extras.most_passages.unwrap_or(usize::MAX));
        let shown = queries.iter().map(fit).collect::<Result<Vec<_>, _>>()?;
        let (open_book, params) = (self.read(&shown, &|_| {}).await?, self.params(&shown).await?);
        let recalled = self.recall(&shown, None).await?;
        let backbone = self.backbone_answers_to(if extras.compare_backbone { &shown } else { &[] }).await?;

        let mut assessments = Vec::new();
        for (at, query) in queries.iter().enumerate() {
            let mut assessment = self.assessment(query, &open_book[at], params[at], &recalled[at]);
            assessment.backbone_answer = backbone.get(at).cloned();
            if extras.compare_passages {
                assessment.passages = Some(self.compare_passages(query).await?);
            }
            assessments.push(assessment);
        }
        Ok(assessments)
    }

    /// For someone who is waiting. `on_evidence` gets `rag` and `param` before any answer is decoded.
    pub async fn assess_in_stages(
        &self,
        query: &Query,
        LastQuestion { outputs: last, demonstrations }: &mut LastQuestion<B>,
        on_evidence: &dyn Fn(Opinion, Opinion),
    ) -> Result<Assessment, Error> {
        let shown = self.fit(slice::from_ref(query))?;
        let kept = last.take().filter(|(question, ..)| *question == query.question);
        let param = match &kept {
            Some((_, param, _)) => *param,
            None => self.params(&shown).await?.remove(0),
        };
        let open_book = self.read(&shown, &|rag| on_evidence(rag, param)).await?.remove(0);
        let recalled = match kept {
            Some((.., recalled)) => recalled,
            None => self.recall(&shown, Some(demonstrations)).await?.remove(0),
        };
        let assessment = self.assessment(query, &open_book, param, &recalled);
        *last = Some((query.question.clone(), param, recalled));
        Ok(assessment)
    }

    /// Reads each passage alone, for the conflict between each two.
    pub async fn compare_passages(&self, query: &Query) -> Result<Vec<PassageAlone>, Error> {
        let alone = |passage: &Passage| Query { passages: vec![passage.clone()], ..query.clone() };
        let shown = self.fit(&query.passages.iter().map(alone).collect::<Vec<_>>())?;
        let outputs = self.read(&shown, &|_| {}).await?;
        Ok(PassageAlone::compare(&outputs.iter().map(Output::reading).collect::<Vec<_>>()))
    }

    /// With the passages and the adapter off, after three examples of which one abstains.
    pub async fn backbone_answers(&self, queries: &[Query]) -> Result<Vec<String>, Error> {
        self.backbone_answers_to(&self.fit(queries)?).await
    }

    async fn backbone_answers_to(&self, shown: &[PromptText]) -> Result<Vec<String>, Error> {
        let examples = demonstrations::open_book_with_refusal();
        let said = self.untrained(shown.iter().map(|one| self.prompter.prompt(&examples, one)), None).await?;
        Ok(said.into_iter().map(|completion| completion.text).collect())
    }

    fn assessment(&self, query: &Query, read: &Output, param: Opinion, recalled: &Completion) -> Assessment {
        let (memory, card) = (Memory { said: said(recalled), param }, self.card);
        let mut assessment =
            Assessment::new(&query.id, &read.reading(), memory, card.gamma, card.calibration.as_ref());
        assessment.find_evidence(query, &read.shown.passages);
        assessment.cut = read.completion.cut;
        assessment.left_out = read.shown.left_out.clone();
        assessment
    }

    fn fit(&self, queries: &[Query]) -> Result<Vec<PromptText>, Error> {
        queries.iter().map(|query| self.prompter.fit(query)).collect()
    }

    async fn read(&self, shown: &[PromptText], on_opinion: &dyn Fn(Opinion)) -> Result<Vec<Output>, Error> {
        self.run(&self.adapter.rag, shown, 1, on_opinion).await
    }

    async fn params(&self, shown: &[PromptText]) -> Result<Vec<Opinion>, Error> {
        if !self.adapter.has_param_head {
            return Ok(vec![Opinion::from_evidence([0.0; 4]); shown.len()]);
        }
        let questions: Vec<PromptText> = shown.iter().map(PromptText::closed_book).collect();
        let outputs = self.run(&self.adapter.param, &questions, 0, &|_| {}).await?;
        Ok(outputs.into_iter().map(|output| output.opinion).collect())
    }

    async fn recall(
        &self,
        shown: &[PromptText],
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let examples = demonstrations::recall();
        self.untrained(shown.iter().map(|one| self.prompter.prompt(&examples, &one.closed_book())), prefix)
            .await
    }

    async fn untrained(
        &self,
        prompts: impl Iterator<Item = Result<Vec<u32>, Error>>,
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let generator = Generator::new(self.decoder, None, self.prompter, Sampling::GREEDY);
        Ok(generator.run(&requests(prompts, 1)?, prefix, async |_| Ok(())).await?.concat())
    }

    /// With 0 `samples`, only the head is read.
    async fn run(
        &self,
        head: &Head<B>,
        shown: &[PromptText],
        samples: usize,
        on_opinion: &dyn Fn(Opinion),
    ) -> Result<Vec<Output>, Error> {
        let requests = requests(shown.iter().map(|one| self.prompter.prompt(&[], one)), samples)?;
        let mut opinions = Vec::new();
        let read_head = async |states| {
            for opinion in
                head.logits(states).await?.into_iter().map(|logits| self.card.heads.opinion(logits))
            {
                on_opinion(opinion);
                opinions.push(opinion);
            }
            Ok(())
        };
        let generator = Generator::new(self.decoder, Some(self.adapter), self.prompter, Sampling::GREEDY);
        let completions = generator.run(&requests, None, read_head).await?;
        let output = |((shown, mut completions), opinion): ((&PromptText, Vec<Completion>), _)| Output {
            shown: shown.clone(),
            completion: completions.pop().unwrap_or_default(),
            opinion,
        };
        Ok(shown.iter().zip(completions).zip(opinions).map(output).collect())
    }
}
