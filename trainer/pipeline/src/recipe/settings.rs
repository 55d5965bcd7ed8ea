//! A recipe's settings. `recipes/smollm2-135m.toml` says what each one means.

use model::{Compute, PromptLimits, Quantisation, Sampling, TemplateKind, peft::Storage};
use records::{Answers, FieldMap, Reader, Record, Sources, matching::Matching, read_sources};
use serde::{Deserialize, Serialize};
use shared::{
    conflict::Conflict,
    decision::Decoding,
    objective::{HeadKind, Objective},
};
use support::{Result, refuse};

use crate::llm::{LlmSettings, require_plain_address};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub model: String,
    pub from: String,
    pub seed: u32,
    pub needs_cuda: bool,
    pub memory_gib: f64,
    pub compute: Compute,
    pub quantisation: Quantisation,
    pub data: Data,
    pub corpus: Corpus,
    pub matching: Matching,
    pub judge: LlmSettings,
    pub prompt: Prompt,
    pub reading: Reading,
    pub label: Labelling,
    pub pairs: Pairing,
    pub lora: Lora,
    pub loss: Loss,
    pub train: Train,
    pub eval: Eval,
    pub study: Study,
    pub writer: LlmSettings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Data {
    pub train: Sources,
    pub test: Sources,
    pub calibration: Sources,
    pub train_questions: usize,
    pub test_questions: usize,
    pub calibration_questions: usize,
    pub held_out: f64,
    pub split: SplitBy,
    pub split_seed: u32,
    pub repeat_passages: bool,
    pub passages: usize,
    pub map: Vec<String>,
    pub skip_bad: bool,
}

/// What stays on one side of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SplitBy {
    /// The questions on one gold passage, and a file's own parts.
    Passages,
    Questions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Corpus {
    pub path: String,
    pub passage_words: usize,
    pub near_misses: f64,
    pub fill_with_near_misses: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    pub template: TemplateKind,
    pub max_tokens: usize,
    pub max_answer_tokens: usize,
    pub line_breaks: bool,
    pub memory_examples: Vec<[String; 2]>,
    pub decoding: Decoding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub train: Sources,
    pub documents: usize,
    pub facts: usize,
    pub questions: usize,
    pub borrowed: f64,
    pub questions_per_step: usize,
    pub learning_rate: f64,
    pub head_weight: f64,
    pub refit_questions: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Labelling {
    pub samples: usize,
    pub known_share: f64,
    pub temperature: f64,
    pub top_p: f64,
    pub top_k: usize,
    pub repetition_penalty: f64,
    pub open_book: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pairing {
    pub count: usize,
    pub idk_ratio: f64,
    pub equal_quadrants: bool,
    pub max_repeats: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lora {
    pub rank: usize,
    pub alpha: f64,
    pub dropout: f64,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub beta: f64,
    pub gamma: f64,
    pub conflict: Conflict,
    pub edl_weight: f64,
    pub sft_weight: f64,
    pub detach_weight: bool,
    pub final_lambda: f64,
    pub anneal_steps: usize,
    pub anneal_share: f64,
    pub dpo_weight: f64,
    pub heads: HeadKind,
    pub param_head: bool,
    pub learned_weight: bool,
    pub teacher_opinion_weight: f64,
    pub teacher_token_weight: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Train {
    pub epochs: usize,
    pub pairs_per_step: usize,
    pub learning_rate: f64,
    pub warmup_share: f64,
    pub weight_decay: f64,
    pub max_gradient_norm: f64,
    pub refit_pairs: usize,
    pub micro_batch_tokens: usize,
    pub recompute: bool,
    pub checkpoint_seconds: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Eval {
    pub demonstration_sets: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Study {
    pub rows: Vec<String>,
    pub shifted_test: Sources,
    pub seeds: u32,
    pub repeated: Vec<String>,
    pub tuning: Vec<String>,
    pub tuned: Vec<String>,
    pub sweeps: Vec<String>,
    pub list_errors: bool,
    pub variants: Vec<toml::Table>,
}

impl Prompt {
    pub fn limits(&self) -> PromptLimits {
        PromptLimits { max_tokens: self.max_tokens, max_answer_tokens: self.max_answer_tokens }
    }
}

impl Reading {
    pub fn is_wanted(&self) -> bool {
        self.documents + self.facts > 0 || !self.train.all().is_empty()
    }
}

impl Labelling {
    pub fn sampling(&self) -> Sampling {
        let Self { temperature, top_p, top_k, repetition_penalty, .. } = *self;
        Sampling { temperature, top_p, top_k, repetition_penalty }
    }
}

impl Loss {
    pub fn objective(&self) -> Objective {
        let mut objective = Objective::default();
        objective.beta = self.beta;
        objective.gamma = self.gamma;
        objective.conflict = self.conflict;
        objective.edl_weight = self.edl_weight;
        objective.sft_weight = self.sft_weight;
        objective.detach_weight = self.detach_weight;
        objective.dpo_weight = self.dpo_weight;
        objective.heads = self.heads;
        objective.param_head = self.param_head;
        objective.learned_weight = self.learned_weight;
        objective.teacher_opinion_weight = self.teacher_opinion_weight;
        objective.teacher_token_weight = self.teacher_token_weight;
        objective
    }
}

impl Recipe {
    pub fn reader(&self) -> Result<Reader> {
        let (skip_bad, has_corpus) = (self.data.skip_bad, !self.corpus.path.is_empty());
        Ok(Reader { map: FieldMap::parse(&self.data.map)?, skip_bad: Some(skip_bad), has_corpus })
    }

    /// Every record of the files, and `wanted` records from the URLs.
    pub fn questions(&self, sources: &Sources, wanted: usize, answers: Answers) -> Result<Vec<Record>> {
        read_sources(sources, wanted, answers, &self.reader()?, self.data.passages)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let Self { data, prompt, reading, label, pairs, lora, loss, train, eval, .. } = self;
        let ranges = [
            ("memory_gib", self.memory_gib, 0.0, 1e6),
            ("data.held_out", data.held_out, 0.0, 0.9),
            ("corpus.passage_words", self.corpus.passage_words as f64, 5.0, 1e5),
            ("corpus.near_misses", self.corpus.near_misses, 0.0, 1.0),
            ("matching.min_f1", self.matching.min_f1, 0.01, 1.0),
            ("study.seeds", self.study.seeds.into(), 1.0, 100.0),
            ("writer.parallel", self.writer.parallel as f64, 1.0, 256.0),
            ("judge.parallel", self.judge.parallel as f64, 1.0, 256.0),
            ("prompt.max_answer_tokens", prompt.max_answer_tokens as f64, 1.0, 1024.0),
            ("prompt.max_tokens", prompt.max_tokens as f64, prompt.max_answer_tokens as f64 + 8.0, 1e6),
            ("reading.documents", reading.documents as f64, 0.0, 1e6),
            ("reading.facts", reading.facts as f64, 0.0, 1e6),
            ("reading.borrowed", reading.borrowed, 0.0, 4.0),
            ("reading.questions_per_step", reading.questions_per_step as f64, 1.0, 1e6),
            ("reading.learning_rate", reading.learning_rate, 0.0, 1.0),
            ("reading.head_weight", reading.head_weight, 0.0, 100.0),
            ("label.samples", label.samples as f64, 1.0, 1000.0),
            ("label.known_share", label.known_share, 0.001, 1.0),
            ("label.temperature", label.temperature, 0.0, 100.0),
            ("label.top_p", label.top_p, 0.0, 1.0),
            ("label.repetition_penalty", label.repetition_penalty, 0.01, 100.0),
            ("pairs.count", pairs.count as f64, 0.0, 1e7),
            ("pairs.max_repeats", pairs.max_repeats as f64, 0.0, 1e6),
            ("pairs.idk_ratio", pairs.idk_ratio, 0.0, 1.0),
            ("lora.rank", lora.rank as f64, 1.0, 512.0),
            ("lora.alpha", lora.alpha, 0.001, 1e4),
            ("lora.dropout", lora.dropout, 0.0, 0.9),
            ("loss.beta", loss.beta, 0.0, 100.0),
            ("loss.gamma", loss.gamma, 0.0, 100.0),
            ("loss.edl_weight", loss.edl_weight, 0.0, 100.0),
            ("loss.sft_weight", loss.sft_weight, 0.0, 100.0),
            ("loss.dpo_weight", loss.dpo_weight, 0.0, 100.0),
            ("loss.teacher_opinion_weight", loss.teacher_opinion_weight, 0.0, 100.0),
            ("loss.teacher_token_weight", loss.teacher_token_weight, 0.0, 100.0),
            ("loss.final_lambda", loss.final_lambda, 0.0, 100.0),
            ("loss.anneal_share", loss.anneal_share, 0.0, 1.0),
            ("train.epochs", train.epochs as f64, 1.0, 1000.0),
            ("train.pairs_per_step", train.pairs_per_step as f64, 1.0, 1e6),
            ("train.learning_rate", train.learning_rate, 0.0, 1.0),
            ("train.warmup_share", train.warmup_share, 0.0, 1.0),
            ("train.weight_decay", train.weight_decay, 0.0, 10.0),
            ("train.max_gradient_norm", train.max_gradient_norm, 0.0, 1e9),
            ("train.micro_batch_tokens", train.micro_batch_tokens as f64, 1.0, 1e6),
            ("eval.demonstration_sets", eval.demonstration_sets as f64, 0.0, 100.0),
        ];
        for (key, value, low, high) in ranges {
            if !(low..=high).contains(&value) {
                refuse!("{key} is {value}. Set it between {low} and {high}");
            }
        }
        if loss.heads != HeadKind::Evidential && !loss.detach_weight {
            refuse!("softmax heads pass no gradient through w_ds. Set loss.detach_weight to true");
        }
        if loss.conflict != Conflict::Kappa && !loss.detach_weight {
            refuse!(
                "of the values of loss.conflict, only kappa passes a gradient. Set loss.detach_weight to true"
            );
        }
        require_plain_address("judge", &self.judge.url)?;
        require_plain_address("writer", &self.writer.url)?;
        self.reader().map(drop)
    }
}
