//! A second model that ERA consults, as a judge or as a writer: a local one, or one at an endpoint.

mod asking;
mod endpoint;
mod settings;

use std::sync::OnceLock;

use backbone::{Backbone, Base, Machine};
use model::{Compute, Demonstration, PromptLimits, PromptText, TemplateKind};
use serde::{Serialize, de::DeserializeOwned};
use shared::{Query, answers};
use support::{Error, Memo, Result, files};

use self::endpoint::Endpoint;

pub use self::{
    asking::{ANSWER_WORDS, Asked},
    settings::{LlmSettings, require_plain_address},
};

/// What to do, and worked examples of it. A local model, which may be a base one, sees only the examples.
pub struct LlmTask {
    pub task: &'static str,
    pub instruction: &'static str,
    pub examples: Vec<Demonstration>,
}

pub enum Llm {
    Remote(Endpoint),
    /// With the model that reads its questions back, once that is needed.
    Local(Box<Backbone>, Box<OnceLock<Backbone>>),
}

const LIMITS: PromptLimits = PromptLimits { max_tokens: 2048, max_answer_tokens: 96 };

/// Replies outlive a run folder, since they may have been paid for.
fn replies<T: Clone + Serialize + DeserializeOwned>(kind: &str, model: &impl Serialize) -> Result<Memo<T>> {
    Memo::open(&files::cache().join(format!("replies/{kind}-{}.jsonl", files::fingerprint(model))), &[])
}

impl Llm {
    /// `section` is the recipe's name for `settings`.
    pub fn new(
        section: &'static str,
        settings: &LlmSettings,
        compute: Compute,
        machine: Option<&Machine>,
    ) -> Result<Self> {
        if settings.model.is_empty() {
            return Err(Error::Input(format!(
                "no {section} is named. Use --set {section}.model= with a hub id or a folder, or with a model's name \
                 at --set {section}.url=https://HOST/v1"
            )));
        }
        if !settings.url.is_empty() {
            return Endpoint::new(section, settings).map(Self::Remote);
        }
        let base = Base::find(&settings.model)?;
        let template = base.template(TemplateKind::Plain, LIMITS)?;
        Ok(Self::Local(
            Box::new(Backbone::new(base, template, model::Quantisation::default(), compute, machine)?),
            Box::default(),
        ))
    }

    /// Whether it says yes to each question.
    pub fn agrees(&self, brief: &LlmTask, queries: &[Query]) -> Result<Vec<bool>> {
        match self {
            Self::Local(model, _) => {
                let mut memo = replies("chances", &model.fingerprint())?;
                let chances = model.chance_of(
                    ["Yes", "No"],
                    brief.task,
                    &mut memo,
                    &prompts(model, brief, queries)?,
                )?;
                Ok(chances.into_iter().map(|chance| chance > 0.5).collect())
            }
            Self::Remote(endpoint) => {
                let verdict = |reply: &str| match answers::normalise(reply).split(' ').next() {
                    Some("yes") => Some(true),
                    Some("no") => Some(false),
                    _ => None,
                };
                remote(endpoint, "verdicts", brief, queries, verdict)
            }
        }
    }

    /// One line for each question.
    pub fn writes(&self, brief: &LlmTask, queries: &[Query]) -> Result<Vec<String>> {
        match self {
            Self::Local(model, _) => {
                let mut memo = replies("samples", &model.fingerprint())?;
                let said = model.answer(brief.task, &mut memo, prompts(model, brief, queries)?)?;
                Ok(said.into_iter().map(|completion| completion.text).collect())
            }
            Self::Remote(endpoint) => remote(endpoint, "texts", brief, queries, |reply| {
                Some(reply.lines().next()?.trim().to_owned())
            }),
        }
    }
}

fn prompts(model: &Backbone, brief: &LlmTask, queries: &[Query]) -> Result<Vec<Vec<u32>>> {
    let prompt = |query| Ok(model.prompter.prompt(&brief.examples, &model.prompter.fit(query)?)?);
    queries.iter().map(prompt).collect()
}

fn remote<T: Clone + Send + Serialize + DeserializeOwned>(
    endpoint: &Endpoint,
    kind: &str,
    brief: &LlmTask,
    queries: &[Query],
    understand: fn(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let asked = |PromptText { question, passages, .. }: &PromptText| {
        passages.iter().map(|passage| format!("Passage: {passage}\n")).collect::<String>() + question
    };
    let conversation = |query: &Query| {
        let passages =
            query.passages.iter().map(|passage| records::whole_text(passage).trim().to_owned()).collect();
        let examples = brief
            .examples
            .iter()
            .flat_map(|one| [("user", asked(&one.shown)), ("assistant", one.answer.clone())]);
        let last = ("user", asked(&PromptText { passages, ..PromptText::new(&query.question, &[]) }));
        [("system", brief.instruction.to_owned())]
            .into_iter()
            .chain(examples)
            .chain([last])
            .collect::<Vec<_>>()
    };
    let ask = |batch: &[_]| {
        std::thread::scope(|scope| {
            let calls: Vec<_> =
                batch.iter().map(|one: &Vec<_>| scope.spawn(|| endpoint.ask(one, understand))).collect();
            calls.into_iter().map(|call| call.join().expect("a call returns its errors")).collect()
        })
    };
    let conversations: Vec<_> = queries.iter().map(conversation).collect();
    replies(kind, &endpoint.identity())?.fill(
        brief.task,
        &conversations,
        endpoint.parallel,
        files::fingerprint,
        || Ok(ask),
    )
}
