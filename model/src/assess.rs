//! From questions and passages to Assessments.

use std::slice;

use kernels::Kernels;
use shared::{
    Assessment, Evidence, Memory, Opinion, PassageAlone, Query, SoFar, Window, Windows, check::Check,
};

use crate::{
    AdapterCard, Assessor, Completion, Error, Extras, PromptText, Prompter, Request, Sampling,
    demonstrations,
    generate::{Generator, Prefix},
    reader::{ReadView, Say, said},
    windows::{View, Views},
};

/// Nothing this unlikely is trusted, and a memory that rambles to the length limit would hold up its whole batch.
const FAINTEST_MEMORY: f64 = 1e-6;

/// The queries, with the adapter's card and its prompter.
#[derive(Clone, Copy)]
pub struct AssessmentInput<'a> {
    pub prompter: &'a Prompter,
    pub card: &'a AdapterCard,
    pub queries: &'a [Query],
    pub extras: Extras,
}

/// A query's views, with what the model made of each.
pub(crate) struct Findings {
    pub views: Views,
    pub read: Vec<ReadView>,
}

impl Findings {
    /// The place of the view to answer from: that with the surest answer, or with none the best match.
    fn best(&self) -> usize {
        let sureness = |at: &usize| self.read[*at].output.reading().sureness();
        (0..self.read.len()).rev().max_by(|a, b| sureness(a).total_cmp(&sureness(b))).unwrap_or(0)
    }

    pub fn compare(each_alone: &[Self]) -> Vec<PassageAlone> {
        PassageAlone::compare(
            &each_alone.iter().map(|one| one.read[one.best()].output.reading()).collect::<Vec<_>>(),
        )
    }

    fn windows(&self, query: &Query) -> Option<Windows> {
        let window = |(view, read): (&View, &ReadView)| {
            let ((place, span), reading) = (&view.within[0], read.output.reading());
            let text = &query.passages[*place].text;
            Window::new(*place, &text[..span.start], &text[span.clone()], &reading)
        };
        let count = self.views.windows?;
        let mut read: Vec<Window> = self.views.all.iter().zip(&self.read).map(window).collect();
        read[..=self.best()].rotate_right(1);
        Some(Windows { count, read })
    }
}

pub(crate) fn each_alone(query: &Query) -> Vec<Query> {
    query.passages.iter().map(|passage| query.on(vec![passage.clone()])).collect()
}

impl<B: Kernels> Assessor<'_, B> {
    /// `closed_book` keeps the examples that every question to memory follows, for the next call.
    pub async fn assess(
        &self,
        queries: &[Query],
        extras: Extras,
        closed_book: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Assessment>, Error> {
        let found = self.find(queries, extras).await?;
        let shown: Vec<&PromptText> = found.iter().map(|found| &found.views.single).collect();
        let (params, recalled) = (self.params(&shown).await?, self.recall(&shown, closed_book).await?);
        let compared = shown.iter().filter(|_| extras.compare_backbone);
        let backbone = self.untrained(compared.map(|one| self.backbone_prompt(one)), 0.0, None).await?;

        let mut assessments = Vec::new();
        for (at, query) in queries.iter().enumerate() {
            let mut assessment = self.assessment(query, &found[at], params[at], &recalled[at]);
            assessment.backbone_answer = backbone.get(at).map(|completion| completion.text.clone());
            if extras.compare_passages {
                assessment.passages = Some(Findings::compare(&self.find(&each_alone(query), extras).await?));
            }
            if extras.by_sentence && assessment.windows.is_none() {
                let cuts = self.cuts(query, extras.most_passages.unwrap_or(usize::MAX));
                assessment.sentences = Some(self.read_cuts(query, &cuts, None).await?);
            }
            assessments.push(assessment);
        }
        Ok(assessments)
    }

    async fn find(&self, queries: &[Query], extras: Extras) -> Result<Vec<Findings>, Error> {
        let views = queries.iter().map(|query| Views::new(self.prompter, self.card, query, extras));
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let asked = (views.iter().zip(queries))
            .flat_map(|(views, query)| views.all.iter().map(|view| (view, query.response.as_deref())));
        let mut read = self.read(&asked.collect::<Vec<_>>(), None, &|_| {}).await?.into_iter();
        Ok(views
            .into_iter()
            .map(|views| Findings { read: read.by_ref().take(views.all.len()).collect(), views })
            .collect())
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
        let views =
            slice::from_ref(query).iter().chain(cuts).map(|query| self.prompter.fit(query).map(View::of));
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let asked: Vec<_> =
            views.iter().zip([Say::Nothing].into_iter().chain(std::iter::repeat(Say::Answer))).collect();
        let outputs = self.run(&self.adapter.rag, &asked, prefix, &|_| {}).await?;
        Ok(cuts.iter().zip(&outputs[1..]).map(|(cut, output)| SoFar::new(cut, &output.reading())).collect())
    }

    /// With the passages, after three examples of which one abstains.
    pub(crate) fn backbone_prompt(&self, shown: &PromptText) -> Result<Vec<u32>, Error> {
        self.prompter.prompt(&demonstrations::open_book_with_refusal(), shown)
    }

    pub(crate) fn assessment(
        &self,
        query: &Query,
        found: &Findings,
        param: Opinion,
        recalled: &Completion,
    ) -> Assessment {
        let (View { shown, within, .. }, output) =
            (&found.views.all[found.best()], &found.read[found.best()].output);
        let (memory, card, reading) = (Memory { said: said(recalled), param }, self.card, output.reading());
        let mut assessment =
            Assessment::new(&query.id, &reading, memory, card.gamma, card.calibration.as_ref());
        assessment.evidence = (assessment.context_answer.as_ref()).and_then(|answer| {
            Evidence::find(&query.question, &query.passages, within, &shown.passages, answer)
        });
        if card.calibration.is_some() && !card.decoding.is_plain() {
            assessment.fall_back_on_memory();
        }
        let quotations: Vec<_> = found.read.iter().filter_map(ReadView::quotations).collect();
        assessment.check = query
            .response
            .as_ref()
            .map(|response| Check::new(&query.question, response, &reading, &quotations));
        (assessment.cut, assessment.windows) = (output.completion.cut, found.windows(query));
        assessment.left_out.clone_from(&shown.left_out);
        assessment
    }

    pub(crate) async fn params(&self, shown: &[&PromptText]) -> Result<Vec<Opinion>, Error> {
        if !self.adapter.has_param_head {
            return Ok(vec![Opinion::from_evidence([0.0; 4]); shown.len()]);
        }
        let questions: Vec<View> = shown.iter().map(|one| View::of(one.closed_book())).collect();
        let asked: Vec<_> = questions.iter().map(|view| (view, Say::Nothing)).collect();
        let outputs = self.run(&self.adapter.param, &asked, None, &|_| {}).await?;
        Ok(outputs.into_iter().map(|output| output.opinion).collect())
    }

    pub(crate) async fn recall(
        &self,
        shown: &[&PromptText],
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let examples = self
            .prompter
            .template()
            .memory_demonstrations()
            .unwrap_or_else(|| demonstrations::recall().into());
        self.untrained(
            shown.iter().map(|one| self.prompter.prompt(&examples, &one.closed_book())),
            FAINTEST_MEMORY,
            prefix,
        )
        .await
    }

    pub(crate) async fn untrained(
        &self,
        prompts: impl Iterator<Item = Result<Vec<u32>, Error>>,
        least_probability: f64,
        prefix: Option<&mut Option<Prefix<B>>>,
    ) -> Result<Vec<Completion>, Error> {
        let generator = Generator {
            least_probability,
            ..Generator::new(self.decoder, None, self.prompter, Sampling::GREEDY)
        };
        let requests = prompts.map(|prompt| Ok(Request { prompt: prompt?, samples: 1, seed: 0 }));
        Ok(generator
            .run(&requests.collect::<Result<Vec<_>, Error>>()?, prefix, async |_| Ok(Vec::new()))
            .await?
            .concat())
    }
}
