//! From questions and passages to Assessments.

use std::slice;

use kernels::Kernels;
use shared::{
    Assessment, Memory, Opinion, Passage, PassageAlone, Query, Reading, Said, SoFar, decision::is_supported,
};

use crate::{
    Adapter, AdapterCard, Completion, Decoder, Error, Head, PromptText, Prompter, Request, Sampling,
    choices::Choices,
    demonstrations,
    generate::{Generator, Prefix},
};

/// How an Assessment departs from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// These cost another reading of the passages.
    pub compare_passages: bool,
    pub compare_backbone: bool,
    pub by_sentence: bool,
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

/// What the adapter and one of its heads make of a prompt.
pub(crate) struct Output {
    shown: PromptText,
    completion: Completion,
    opinion: Opinion,
}

fn said(completion: &Completion) -> Said<'_> {
    Said { text: &completion.text, probability: completion.log_probability.exp() }
}

pub(crate) fn each_alone(query: &Query) -> Vec<Query> {
    let alone = |passage: &Passage| Query {
        id: query.id.clone(),
        question: query.question.clone(),
        passages: vec![passage.clone()],
    };
    query.passages.iter().map(alone).collect()
}

impl Output {
    pub fn reading(&self) -> Reading<'_> {
        Reading { passages: &self.shown.passages, said: said(&self.completion), rag: self.opinion }
    }
}

impl<B: Kernels> Assessor<'_, B> {
    pub async fn assess(&self, queries: &[Query], extras: Extras) -> Result<Vec<Assessment>, Error> {
        let most_passages = extras.most_passages.unwrap_or(usize::MAX);
        let shown = queries
            .iter()
            .map(|query| self.prompter.fit_first(query, most_passages))
            .collect::<Result<Vec<_>, _>>()?;
        let (open_book, params) = (self.read(&shown).await?, self.params(&shown).await?);
        let recalled = self.recall(&shown, None).await?;
        let compared = shown.iter().filter(|_| extras.compare_backbone);
        let backbone = self.untrained(compared.map(|one| self.backbone_prompt(one)), None).await?;

        let mut assessments = Vec::new();
        for (at, query) in queries.iter().enumerate() {
            let mut assessment = self.assessment(query, &open_book[at], params[at], &recalled[at]);
            assessment.backbone_answer = backbone.get(at).map(|completion| completion.text.clone());
            if extras.compare_passages {
                let outputs = self.read(&self.fit(&each_alone(query))?).await?;
                assessment.passages =
                    Some(PassageAlone::compare(&outputs.iter().map(Output::reading).collect::<Vec<_>>()));
            }
            if extras.by_sentence {
                assessment.sentences =
                    Some(self.read_cuts(query, &self.cuts(query, most_passages), None).await?);
            }
            assessments.push(assessment);
        }
        Ok(assessments)
    }

    pub(crate) fn cuts(&self, query: &Query, most_passages: usize) -> Vec<Query> {
        SoFar::cuts(query, |cut| {
            self.prompter.fit_first(cut, most_passages).is_ok_and(|shown| shown.left_out.is_empty())
        })
    }

    /// The whole of `query` goes first, so that the cuts share one pass over it, and `prefix` keeps it.
    pub(crate) async fn read_cuts(
        &self,
        query: &Query,
        cuts: &[Query],
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<SoFar>, Error> {
        let shown = self.fit(&[slice::from_ref(query), cuts].concat())?;
        let outputs = self.run(&self.adapter.rag, &shown, |at| at > 0, prefix, &|_| {}).await?;
        Ok(cuts.iter().zip(&outputs[1..]).map(|(cut, output)| SoFar::new(cut, &output.reading())).collect())
    }

    /// With the passages, after three examples of which one abstains.
    pub(crate) fn backbone_prompt(&self, shown: &PromptText) -> Result<Vec<u32>, Error> {
        self.prompter.prompt(&demonstrations::open_book_with_refusal(), shown)
    }

    pub(crate) fn assessment(
        &self,
        query: &Query,
        read: &Output,
        param: Opinion,
        recalled: &Completion,
    ) -> Assessment {
        let (memory, card) = (Memory { said: said(recalled), param }, self.card);
        let mut assessment =
            Assessment::new(&query.id, &read.reading(), memory, card.gamma, card.calibration.as_ref());
        assessment.find_evidence(query, &read.shown.passages);
        if card.calibration.is_some() && !card.decoding.is_plain() {
            assessment.fall_back_on_memory();
        }
        assessment.cut = read.completion.cut;
        assessment.left_out = read.shown.left_out.clone();
        assessment
    }

    pub(crate) fn fit(&self, queries: &[Query]) -> Result<Vec<PromptText>, Error> {
        queries.iter().map(|query| self.prompter.fit(query)).collect()
    }

    async fn read(&self, shown: &[PromptText]) -> Result<Vec<Output>, Error> {
        self.run(&self.adapter.rag, shown, |_| true, None, &|_| {}).await
    }

    pub(crate) async fn params(&self, shown: &[PromptText]) -> Result<Vec<Opinion>, Error> {
        if !self.adapter.has_param_head {
            return Ok(vec![Opinion::from_evidence([0.0; 4]); shown.len()]);
        }
        let questions: Vec<PromptText> = shown.iter().map(PromptText::closed_book).collect();
        let outputs = self.run(&self.adapter.param, &questions, |_| false, None, &|_| {}).await?;
        Ok(outputs.into_iter().map(|output| output.opinion).collect())
    }

    pub(crate) async fn recall(
        &self,
        shown: &[PromptText],
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let examples = self
            .prompter
            .template()
            .memory_demonstrations()
            .unwrap_or_else(|| demonstrations::recall().into());
        self.untrained(shown.iter().map(|one| self.prompter.prompt(&examples, &one.closed_book())), prefix)
            .await
    }

    pub(crate) async fn untrained(
        &self,
        prompts: impl Iterator<Item = Result<Vec<u32>, Error>>,
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let generator = Generator::new(self.decoder, None, self.prompter, Sampling::GREEDY);
        let requests = prompts.map(|prompt| Ok(Request { prompt: prompt?, samples: 1, seed: 0 }));
        Ok(generator
            .run(&requests.collect::<Result<Vec<_>, Error>>()?, prefix, async |_| Ok(Vec::new()))
            .await?
            .concat())
    }

    fn choices<'s>(&'s self, shown: &'s PromptText, rag: &Opinion) -> Result<Choices<'s>, Error> {
        if is_supported(rag) && !shown.passages.is_empty() {
            Choices::quotations(self.prompter, &shown.passages)
        } else {
            Ok(Choices::abstention(self.prompter))
        }
    }

    /// Where a place is not `answered`, only the head is read.
    pub(crate) async fn run(
        &self,
        head: &Head<B>,
        shown: &[PromptText],
        answered: fn(usize) -> bool,
        prefix: Option<&mut Option<Prefix<B>>>,
        on_opinion: &dyn Fn(Opinion),
    ) -> Result<Vec<Output>, Error> {
        let request = |(at, one)| {
            Ok(Request { prompt: self.prompter.prompt(&[], one)?, samples: answered(at).into(), seed: 0 })
        };
        let requests = shown.iter().enumerate().map(request).collect::<Result<Vec<_>, Error>>()?;
        let mut opinions = Vec::new();
        let is_guided = !self.card.decoding.is_plain();
        let read_head = async |states| {
            let mut choices = Vec::new();
            for opinion in
                head.logits(states).await?.into_iter().map(|logits| self.card.heads.opinion(logits))
            {
                on_opinion(opinion);
                if is_guided {
                    choices.push(self.choices(&shown[opinions.len()], &opinion)?);
                }
                opinions.push(opinion);
            }
            Ok(choices)
        };
        let generator = Generator::new(self.decoder, Some(self.adapter), self.prompter, Sampling::GREEDY);
        let completions = generator.run(&requests, prefix, read_head).await?;
        let output = |((shown, mut completions), opinion): ((&PromptText, Vec<Completion>), _)| Output {
            shown: shown.clone(),
            completion: completions.pop().unwrap_or_default(),
            opinion,
        };
        Ok(shown.iter().zip(completions).zip(opinions).map(output).collect())
    }
}
