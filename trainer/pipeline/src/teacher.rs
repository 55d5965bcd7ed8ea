//! A teacher's outputs, stored once by record id, and what a student takes from them.

use std::{collections::HashMap, path::Path};

use backbone::{Base, Machine, StoredAdapter};
use engine::AdaptedEngine;
use model::{AdapterOutput, BaseModel, Request, bundle::TOKENIZER_FILE, parse_versioned};
use records::{Record, read_lines};
use serde::{Deserialize, Serialize};
use shared::{Opinion, answers, edl, objective::HeadKind};
use support::{Error, Result, files, refuse};
use tracing::info;

use crate::{
    label::Labeller,
    preference::PreferencePair,
    recipe::Recipe,
    run_folder::{RunFolder, TEACHER},
};

const FORMAT_VERSION: u64 = 1;
const ALTERNATIVES: usize = 5;
const LEAST_CHANCE: f32 = 0.005;

/// The file's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    base: BaseModel,
    /// Hashes of the teacher's adapter and of its tokenizer.
    adapter: String,
    tokenizer: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Output {
    id: String,
    /// A short hash of the question and passages, so that an edited record is noticed.
    input: String,
    /// α of Supported and of Unsupported.
    opinion: [f64; 2],
    answer: Option<String>,
    /// The likeliest tokens at each step of the answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tokens: Vec<Vec<(u32, f64)>>,
}

pub struct Outputs {
    header: Header,
    by_record: HashMap<[String; 2], Output>,
    passages: usize,
}

pub enum Teacher {
    Live(Box<StoredAdapter>),
    Stored(Outputs),
}

fn key(record: &Record, passages: usize) -> [String; 2] {
    [record.query.id.clone(), files::fingerprint(&record.top(passages))[..8].to_owned()]
}

fn tokenizer_hash(base: &Base) -> Result<String> {
    Ok(files::hash([&base.file(TOKENIZER_FILE)?[..]]))
}

impl Teacher {
    /// `path` is an adapter, a run, or the file that an earlier distillation stored.
    pub fn open(path: &Path, passages: usize) -> Result<Self> {
        if path.is_file() {
            return Outputs::read(path, passages).map(Self::Stored);
        }
        let adapter = StoredAdapter::read(path).map_err(|error| error.at("--teacher"))?;
        if adapter.card.heads != HeadKind::Evidential {
            refuse!(
                "{} has softmax heads, and so no opinion to teach. Give --teacher an ERA run",
                path.display()
            );
        }
        Ok(Self::Live(Box::new(adapter)))
    }

    /// Leaves its outputs for `records` in the folder. The teacher's weights are gone when this returns.
    pub fn outputs(
        self,
        records: &[&Record],
        recipe: &Recipe,
        machine: &Machine,
        folder: &RunFolder,
    ) -> Result<Outputs> {
        let passages = recipe.data.passages;
        let outputs = match self {
            Self::Stored(outputs) => outputs,
            Self::Live(adapter) => match Outputs::read(&folder.path(TEACHER), passages) {
                Ok(kept)
                    if kept.header.adapter == adapter.fingerprint()
                        && records.iter().all(|one| kept.of(one).is_ok()) =>
                {
                    kept
                }
                _ => Outputs::compute(&adapter, records, recipe, machine, folder)?,
            },
        };
        let lines = records
            .iter()
            .map(|record| outputs.of(record).map(files::json_line))
            .collect::<Result<String>>()?;
        folder.save_teacher(&(files::json_line(&outputs.header) + &lines))?;
        Ok(outputs)
    }
}

impl Outputs {
    fn new(header: Header, outputs: Vec<Output>, passages: usize) -> Self {
        let by_record =
            outputs.into_iter().map(|output| ([output.id.clone(), output.input.clone()], output)).collect();
        Self { header, by_record, passages }
    }

    fn read(path: &Path, passages: usize) -> Result<Self> {
        let source = path.display().to_string();
        let mut lines = read_lines(&source)?.into_iter();
        let first = lines.next().filter(|line| line.get("format_version").is_some());
        let Some(first) = first else {
            refuse!("{source} is not a teacher's outputs. Give --teacher a run, or its student's {TEACHER}")
        };
        let header = parse_versioned(&source, files::json_line(&first.fields).as_bytes(), FORMAT_VERSION)?;
        let output = |line: records::Line| {
            serde_json::from_value(line.fields.into())
                .map_err(|error| Error::Input(format!("{error}. Copy the file again")).at(line.place))
        };
        Ok(Self::new(header, lines.map(output).collect::<Result<_>>()?, passages))
    }

    fn compute(
        adapter: &StoredAdapter,
        records: &[&Record],
        recipe: &Recipe,
        machine: &Machine,
        folder: &RunFolder,
    ) -> Result<Self> {
        let (backbone, passages) =
            (adapter.load_backbone(None, recipe.compute, machine)?, recipe.data.passages);
        let (weights, fingerprint) = (adapter.weights(&backbone)?, adapter.fingerprint_on(&backbone));
        let read = |engine: &dyn AdaptedEngine, batch: &[&Record]| {
            let request =
                |shown| Ok(Request { prompt: backbone.prompter.prompt(&[], shown)?, samples: 1, seed: 0 });
            let shown = backbone.prompt_texts(batch.iter().copied(), passages)?;
            let requests = shown.iter().map(request).collect::<Result<Vec<_>>>()?;
            let reads = engine.outputs(&backbone.prompter, &requests, ALTERNATIVES)?;
            Ok(batch
                .iter()
                .zip(reads)
                .map(|(record, read)| Output::new(key(record, passages), read))
                .collect())
        };
        let memo_key = |record: &&Record| files::fingerprint(&(&fingerprint, record.top(passages)));
        let outputs = folder.memo("teacher")?.fill(
            "Asking the teacher",
            records,
            backbone.batch(),
            memo_key,
            || backbone.with_adapter(&weights).map(|engine| move |batch: &[&Record]| read(&*engine, batch)),
        )?;
        let (base, tokenizer) = (adapter.card.base.clone(), tokenizer_hash(&backbone.base)?);
        Ok(Self::new(
            Header { format_version: FORMAT_VERSION, base, adapter: adapter.fingerprint(), tokenizer },
            outputs,
            passages,
        ))
    }

    fn of(&self, record: &Record) -> Result<&Output> {
        let cause = "the stored teacher did not read this record as it is now. Give the same questions, passages and \
                     data settings, or give --teacher the teacher's run";
        self.by_record
            .get(&key(record, self.passages))
            .ok_or_else(|| Error::Input(cause.into()).at(&record.line.place))
    }

    pub fn base(&self) -> &BaseModel {
        &self.header.base
    }

    /// Gives the teacher's answer to each record that has none, and counts them. Where it abstains, there is none.
    pub fn answer(&self, records: &mut [Record]) -> Result<usize> {
        let fill = |record: &mut Record| {
            record.set_answers(self.of(record)?.answer.iter().cloned().collect());
            Ok(1)
        };
        records.iter_mut().filter(|record| record.lacks_answers()).map(fill).sum()
    }

    /// Adds its opinion to every pair. Its answer is taken only where it is right and the passages are Gold: what
    /// it said from its own memory would teach the student to make things up.
    pub fn teach(&self, pairs: &mut [PreferencePair], student: &Labeller<'_>) -> Result<()> {
        let outputs = pairs.iter().map(|pair| self.of(&pair.record)).collect::<Result<Vec<_>>>()?;
        let said = pairs.iter().zip(&outputs).map(|(pair, output)| {
            (&pair.record, output.answer.as_deref().filter(|_| pair.quadrant.is_gold()))
        });
        let right = student.matcher.accepted(said)?;
        let shares_tokens = tokenizer_hash(&student.backbone.base)? == self.header.tokenizer;
        for ((pair, output), &right) in pairs.iter_mut().zip(outputs).zip(&right) {
            // Junk is to leave no evidence, whatever a teacher makes of it. With no opinion at all, it would
            // weigh less in the head's loss than a sound pair.
            let PreferencePair { record, preference, .. } = pair;
            preference.teacher_opinion =
                Some(if record.junk.is_some() { edl::reduced([1.0; 4]) } else { output.opinion });
            if let Some(answer) = output.answer.as_ref().filter(|_| right) {
                preference.chosen = answer.clone();
                preference.teacher_tokens = shares_tokens.then(|| output.tokens.clone());
            }
        }
        info!(
            "The teacher gives its opinions, and {} answers as {}",
            right.iter().filter(|&&right| right).count(),
            if shares_tokens { "token distributions" } else { "text, since its tokenizer is another" }
        );
        Ok(())
    }
}

impl Output {
    fn new([id, input]: [String; 2], read: AdapterOutput) -> Self {
        let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
        let said =
            read.completion.filter(|said| !said.text.is_empty() && !answers::is_abstention(&said.text));
        let likely = |step: &Vec<(u32, f32)>| {
            step.iter()
                .filter(|&&(_, chance)| chance >= LEAST_CHANCE)
                .map(|&(token, chance)| (token, rounded(chance.into())))
                .collect()
        };
        Self {
            id,
            input,
            opinion: edl::reduced(Opinion::from_logits(read.rag).alpha).map(rounded),
            tokens: said.iter().flat_map(|said| &said.alternatives).map(likely).collect(),
            answer: said.map(|said| said.text),
        }
    }
}
