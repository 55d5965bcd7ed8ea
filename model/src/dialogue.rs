//! Assessments for someone who is waiting: what was read stays read, and the work can be stopped.

use std::slice;

use kernels::Kernels;
use shared::{Assessment, Opinion, PassageAlone, Query, SoFar};

use crate::{
    Adapter, Assessor, Completion, Error, PromptText, Request, Sampling,
    assess::{Output, each_alone},
    generate::{Generator, Prefix},
};

/// Tokens that are read between two chances to stop.
const STRIDE: usize = 96;
/// Cuts that are read between two chances to stop.
const CUTS_AT_ONCE: usize = 4;

/// What earlier questions to one model have left.
pub struct Recent<B: Kernels> {
    /// What the last question gave without its passages. It still holds while only they change.
    memory: Option<(String, Opinion, Completion)>,
    /// The last prompt of each kind. They begin with the passages, or with the same demonstrations.
    open_book: Option<Prefix<B>>,
    closed_book: Option<Prefix<B>>,
    backbone: Option<Prefix<B>>,
}

impl<B: Kernels> Default for Recent<B> {
    fn default() -> Self {
        Self { memory: None, open_book: None, closed_book: None, backbone: None }
    }
}

pub struct Dialogue<'a, B: Kernels, P> {
    pub assessor: Assessor<'a, B>,
    pub recent: &'a mut Recent<B>,
    /// Awaited every so often. An error from it ends the work, and what was read is kept.
    pub pause: P,
}

impl<B: Kernels, P: AsyncFn() -> Result<(), Error>> Dialogue<'_, B, P> {
    /// `on_opinions` gets `rag` and `param` before any answer is decoded.
    pub async fn assess(
        &mut self,
        query: &Query,
        on_opinions: &dyn Fn(Opinion, Opinion),
    ) -> Result<Assessment, Error> {
        let (assessor, shown) = (&self.assessor, self.assessor.prompter.fit(query)?);
        self.recent.memory.take_if(|(question, ..)| *question != query.question);
        let param = match &self.recent.memory {
            Some((_, param, _)) => *param,
            None => assessor.params(slice::from_ref(&shown)).await?.remove(0),
        };
        let (prefix, show) = (&mut self.recent.open_book, |rag| on_opinions(rag, param));
        let open_book = read(assessor, &shown, prefix, &show, &self.pause).await?;
        let recalled = match self.recent.memory.take() {
            Some((.., recalled)) => recalled,
            None => assessor.recall(&[shown], Some(&mut self.recent.closed_book)).await?.remove(0),
        };
        let assessment = assessor.assessment(query, &open_book, param, &recalled);
        self.recent.memory = Some((query.question.clone(), param, recalled));
        Ok(assessment)
    }

    pub async fn backbone_answer(&mut self, query: &Query) -> Result<String, Error> {
        let (assessor, prefix) = (&self.assessor, &mut self.recent.backbone);
        let prompt = assessor.backbone_prompt(&assessor.prompter.fit(query)?)?;
        read_ahead(assessor, None, &prompt, prefix, &self.pause).await?;
        Ok(assessor.untrained([Ok(prompt)].into_iter(), Some(prefix)).await?.remove(0).text)
    }

    pub async fn compare_passages(&mut self, query: &Query) -> Result<Vec<PassageAlone>, Error> {
        let mut outputs = Vec::new();
        for shown in self.assessor.fit(&each_alone(query))? {
            outputs.push(read(&self.assessor, &shown, &mut None, &|_| {}, &self.pause).await?);
        }
        Ok(PassageAlone::compare(&outputs.iter().map(Output::reading).collect::<Vec<_>>()))
    }

    pub async fn by_sentence(&mut self, query: &Query) -> Result<Vec<SoFar>, Error> {
        let (assessor, prefix, mut found) = (&self.assessor, &mut self.recent.open_book, Vec::new());
        let whole = assessor.prompter.prompt(&[], &assessor.prompter.fit(query)?)?;
        read_ahead(assessor, Some(assessor.adapter), &whole, prefix, &self.pause).await?;
        for cuts in assessor.cuts(query, usize::MAX).chunks(CUTS_AT_ONCE) {
            (self.pause)().await?;
            found.extend(assessor.read_cuts(query, cuts, Some(prefix)).await?);
        }
        Ok(found)
    }
}

async fn read<B: Kernels>(
    assessor: &Assessor<'_, B>,
    shown: &PromptText,
    prefix: &mut Option<Prefix<B>>,
    on_opinion: &dyn Fn(Opinion),
    pause: &impl AsyncFn() -> Result<(), Error>,
) -> Result<Output, Error> {
    read_ahead(assessor, Some(assessor.adapter), &assessor.prompter.prompt(&[], shown)?, prefix, pause)
        .await?;
    Ok(assessor
        .run(&assessor.adapter.rag, slice::from_ref(shown), |_| true, Some(prefix), on_opinion)
        .await?
        .remove(0))
}

/// Puts all but the last stride of `prompt` into `prefix`.
async fn read_ahead<B: Kernels>(
    assessor: &Assessor<'_, B>,
    adapter: Option<&Adapter<B>>,
    prompt: &[u32],
    prefix: &mut Option<Prefix<B>>,
    pause: &impl AsyncFn() -> Result<(), Error>,
) -> Result<(), Error> {
    let generator = Generator::new(assessor.decoder, adapter, assessor.prompter, Sampling::GREEDY);
    let known = prefix.as_ref().map_or(0, |prefix| prefix.shared_with(prompt));
    for end in (known + STRIDE..prompt.len()).step_by(STRIDE) {
        let request = Request { prompt: prompt[..end].to_vec(), samples: 0, seed: 0 };
        generator.run(&[request], Some(prefix), async |_| Ok(Vec::new())).await?;
        pause().await?;
    }
    Ok(())
}
