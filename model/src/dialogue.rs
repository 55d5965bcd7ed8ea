//! Assessments for someone who is waiting: what was read stays read, and the work can be stopped.

use kernels::Kernels;
use shared::{Assessment, Opinion, PassageAlone, Query, SoFar};

use crate::{
    Adapter, Assessor, Completion, Error, Extras, Request, Sampling,
    assess::{Findings, each_alone},
    generate::{Generator, Prefix},
    windows::Views,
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
        let (assessor, views) = (&self.assessor, views(&self.assessor, query)?);
        self.recent.memory.take_if(|(question, ..)| *question != query.question);
        let param = match &self.recent.memory {
            Some((_, param, _)) => *param,
            None => assessor.params(&[&views.single]).await?.remove(0),
        };
        // Of several windows, it is not yet known which will count.
        let is_whole = views.windows.is_none();
        let show = |rag| {
            if is_whole {
                on_opinions(rag, param)
            }
        };
        let found = read(assessor, query, views, &mut self.recent.open_book, &show, &self.pause).await?;
        let recalled = match self.recent.memory.take() {
            Some((.., recalled)) => recalled,
            None => {
                assessor.recall(&[&found.views.single], Some(&mut self.recent.closed_book)).await?.remove(0)
            }
        };
        let assessment = assessor.assessment(query, &found, param, &recalled);
        self.recent.memory = Some((query.question.clone(), param, recalled));
        Ok(assessment)
    }

    pub async fn backbone_answer(&mut self, query: &Query) -> Result<String, Error> {
        let (assessor, prefix) = (&self.assessor, &mut self.recent.backbone);
        let prompt = assessor.backbone_prompt(&views(assessor, query)?.single)?;
        read_ahead(assessor, None, &prompt, prefix, &self.pause).await?;
        Ok(assessor.untrained([Ok(prompt)].into_iter(), 0.0, Some(prefix)).await?.remove(0).text)
    }

    pub async fn compare_passages(&mut self, query: &Query) -> Result<Vec<PassageAlone>, Error> {
        let mut found = Vec::new();
        for alone in each_alone(query) {
            let views = views(&self.assessor, &alone)?;
            found.push(read(&self.assessor, &alone, views, &mut None, &|_| {}, &self.pause).await?);
        }
        Ok(Findings::compare(&found))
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

fn views<B: Kernels>(assessor: &Assessor<'_, B>, query: &Query) -> Result<Views, Error> {
    Views::new(assessor.prompter, assessor.card, query, Extras::default())
}

async fn read<B: Kernels>(
    assessor: &Assessor<'_, B>,
    query: &Query,
    views: Views,
    prefix: &mut Option<Prefix<B>>,
    on_opinion: &dyn Fn(Opinion),
    pause: &impl AsyncFn() -> Result<(), Error>,
) -> Result<Findings, Error> {
    let mut read = Vec::new();
    for view in &views.all {
        let prompt = assessor.prompter.prompt(&[], &view.shown)?;
        read_ahead(assessor, Some(assessor.adapter), &prompt, prefix, pause).await?;
        read.extend(assessor.read(&[(view, query.response.as_deref())], Some(prefix), on_opinion).await?);
    }
    Ok(Findings { views, read })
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
