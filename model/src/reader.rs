//! The adapter's passes over prompts: a head's opinion of each, and what the model then says.

use kernels::Kernels;
use shared::{
    Opinion, Reading, Said,
    check::{Quotations, echoes},
    decision::{LIKELY, is_supported},
};

use crate::{
    Adapter, AdapterCard, Completion, Decoder, Error, Head, PromptText, Prompter, Request, Sampling,
    choices::Choices,
    generate::{Generator, Prefix},
    windows::View,
};

/// Answers greedily: with the passages, where `rag` is read, and from memory with the adapter off.
/// `param` is read on the question alone.
pub struct Assessor<'a, B: Kernels> {
    pub decoder: &'a Decoder<B>,
    pub adapter: &'a Adapter<B>,
    pub prompter: &'a Prompter,
    pub card: &'a AdapterCard,
}

/// What is wanted after a prompt.
#[derive(Clone, Copy)]
pub(crate) enum Say<'a> {
    Nothing,
    Answer,
    /// The likeliest quotation of its passages, whatever the head believes.
    Anything,
    /// The likeliest whole words of one of these.
    From(&'a [String]),
}

/// What the adapter and one of its heads make of a prompt.
pub(crate) struct Output {
    pub shown: PromptText,
    pub completion: Completion,
    pub opinion: Opinion,
}

/// A view's answer, and where a response is checked, what [`Quotations`] compares.
pub(crate) struct ReadView {
    pub output: Output,
    quoted: Vec<Completion>,
}

pub(crate) fn said(completion: &Completion) -> Said<'_> {
    Said { text: &completion.text, probability: completion.log_probability.exp() }
}

impl Output {
    pub fn reading(&self) -> Reading<'_> {
        Reading { passages: &self.shown.passages, said: said(&self.completion), rag: self.opinion }
    }
}

impl ReadView {
    pub fn quotations(&self) -> Option<Quotations<'_>> {
        let [free, bound] = &self.quoted[..] else { return None };
        Some(Quotations { reading: self.output.reading(), free: said(free), bound: said(bound) })
    }
}

impl<B: Kernels> Assessor<'_, B> {
    /// Each view comes with the response to check against it, if there is one. That costs no second pass over its prompt.
    pub(crate) async fn read(
        &self,
        views: &[(&View, Option<&str>)],
        prefix: Option<&mut Option<Prefix<B>>>,
        on_opinion: &dyn Fn(Opinion),
    ) -> Result<Vec<ReadView>, Error> {
        let echoed = |(view, response): &(&View, Option<&str>)| {
            response.map_or(Vec::new(), |text| echoes(text, &view.shown.passages))
        };
        let echoed: Vec<Vec<String>> = views.iter().map(echoed).collect();
        let passes = |echoes: &[String]| if echoes.is_empty() { 1 } else { 3 };
        let asked = views.iter().zip(&echoed).flat_map(|(&(view, _), echoes)| {
            [Say::Answer, Say::Anything, Say::From(echoes)]
                .into_iter()
                .take(passes(echoes))
                .map(move |say| (view, say))
        });
        let mut outputs =
            self.run(&self.adapter.rag, &asked.collect::<Vec<_>>(), prefix, on_opinion).await?.into_iter();
        let read = |echoes: &Vec<String>| {
            let output = outputs.next()?;
            Some(ReadView {
                output,
                quoted: outputs.by_ref().take(passes(echoes) - 1).map(|one| one.completion).collect(),
            })
        };
        Ok(echoed.iter().filter_map(read).collect())
    }

    fn choices<'s>(
        &'s self,
        view: &'s View,
        say: Say<'s>,
        rag: &Opinion,
    ) -> Result<Option<Choices<'s>>, Error> {
        let (prompter, passages) = (self.prompter, &view.shown.passages);
        let declines = !is_supported(rag) || passages.is_empty();
        match say {
            Say::Nothing => Ok(None),
            Say::Answer if self.card.decoding.is_plain() && view.doubt < LIKELY => Ok(None),
            Say::Answer if declines => Ok(Some(Choices::abstention(prompter))),
            Say::Answer | Say::Anything => Choices::quotations(prompter, passages).map(Some),
            Say::From(lines) => Ok(Some(Choices::words_of(prompter, lines))),
        }
    }

    pub(crate) async fn run(
        &self,
        head: &Head<B>,
        asked: &[(&View, Say<'_>)],
        prefix: Option<&mut Option<Prefix<B>>>,
        on_opinion: &dyn Fn(Opinion),
    ) -> Result<Vec<Output>, Error> {
        let request = |(view, say): &(&View, Say<'_>)| {
            let samples = usize::from(!matches!(say, Say::Nothing));
            Ok(Request { prompt: self.prompter.prompt(&[], &view.shown)?, samples, seed: 0 })
        };
        let requests = asked.iter().map(request).collect::<Result<Vec<_>, Error>>()?;
        let mut opinions = Vec::new();
        let read_head = async |states| {
            let mut choices = Vec::new();
            for logits in head.logits(states).await? {
                let (view, say) = asked[opinions.len()];
                let opinion = self.card.heads.opinion(logits).discounted(view.doubt);
                on_opinion(opinion);
                choices.push(self.choices(view, say, &opinion)?);
                opinions.push(opinion);
            }
            Ok(choices)
        };
        let generator = Generator::new(self.decoder, Some(self.adapter), self.prompter, Sampling::GREEDY);
        let completions = generator.run(&requests, prefix, read_head).await?;
        let output = |(((view, _), mut completions), opinion): ((&(&View, Say<'_>), Vec<Completion>), _)| {
            Output { shown: view.shown.clone(), completion: completions.pop().unwrap_or_default(), opinion }
        };
        Ok(asked.iter().zip(completions).zip(opinions).map(output).collect())
    }
}
