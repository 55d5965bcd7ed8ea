use std::{sync::mpsc, thread};

use clap::{ArgGroup, Args};
use pipeline::{labelled::LEGEND, options::RunOptions, recipe::Recipe, retriever::Retriever};
use records::{Answers, Record, STANDARD_INPUT};
use support::{Error, Result, files, refuse};
use tracing::info;
use trainer::{Model, ModelBuilder, Passage, Query};

use crate::{
    arguments::{ModelArguments, ReadingArguments, share},
    reply::Reply,
    terminal,
};

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["asked", "question", "data"])))]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The question
    #[arg(value_name = "QUESTION")]
    asked: Option<String>,
    /// The same, as an option
    #[arg(long)]
    question: Option<String>,
    /// A passage. Repeat it for more
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["data", "corpus"], allow_hyphen_values = true)]
    context: Vec<String>,
    /// Another model's short factual answer, to check against the passages
    #[arg(long, value_name = "TEXT", conflicts_with = "data", allow_hyphen_values = true)]
    response: Option<String>,
    /// Questions with their passages, in a file, or - for standard input, where each JSON line is answered as it arrives
    #[arg(long, value_name = "FILE")]
    data: Option<String>,
    #[command(flatten)]
    reading: ReadingArguments,
    /// Abstain where needed for at most this share of the answers to be wrong, as in 0.2
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error: Option<f64>,
    /// Also read each passage alone, and give the conflict between each two
    #[arg(long)]
    compare_passages: bool,
    /// Also give the untrained backbone's answer to the same question and passages
    #[arg(long)]
    compare_backbone: bool,
    /// Also give what the model would say had the passages ended after each sentence
    #[arg(long)]
    by_sentence: bool,
    /// Print one Assessment a line, as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let builder = builder(&arguments, &global);
    let Arguments { asked, question, context, response, data, reading, json, .. } = arguments;
    let recipe = RunOptions { reading: reading.into(), ..global }.recipe()?;
    let records = match data.as_deref() {
        Some(STANDARD_INPUT) => None,
        Some(file) => Some(recipe.reader()?.records(file, Answers::Unchecked)?),
        None => Some(vec![typed(question.or(asked).unwrap_or_default(), context, response)?]),
    };
    let retriever = Retriever::new(&recipe)?;
    let model = builder.load()?;
    if !model.measures_conflict() && !json {
        info!(
            "This {} has no head for memory, so it measures no conflict",
            model.method().replace("DTA", "DTA adapter")
        );
    }
    let answer = |records| answer(&model, &retriever.retrieve(records)?, json);
    match records {
        Some(records) => answer(records)?,
        None => as_they_arrive(&recipe, model.batch_size(), answer)?,
    }
    if !json {
        info!("({LEGEND})");
    }
    Ok(())
}

fn builder(arguments: &Arguments, global: &RunOptions) -> ModelBuilder {
    let builder = (arguments.model.builder(global))
        .compare_passages(arguments.compare_passages)
        .compare_backbone(arguments.compare_backbone)
        .by_sentence(arguments.by_sentence);
    arguments.max_error.into_iter().fold(builder, ModelBuilder::max_error)
}

fn typed(question: String, context: Vec<String>, response: Option<String>) -> Result<Record> {
    if question.trim().is_empty() {
        refuse!("the question is empty. Give --question some text");
    }
    let mut record = Record::closed_book(&question, &[]);
    (record.line.place, record.query.response) = ("--question".into(), response);
    record.set_id("1".into());
    record.set_passages(context.into_iter().map(Passage::untitled).collect());
    Ok(record)
}

/// A question that the model cannot take is named before any is answered.
pub fn checked_queries(model: &Model, records: &[Record]) -> Result<Vec<Query>> {
    let checked = |Record { query, line, .. }: &Record| {
        model.check(&query.question).map(|()| query.clone()).map_err(|error| error.at(&line.place))
    };
    records.iter().map(checked).collect()
}

fn answer(model: &Model, records: &[Record], json: bool) -> Result<()> {
    let queries = checked_queries(model, records)?;
    for (assessment, record) in model.assess_many(&queries).zip(records) {
        let reply = Reply::new(assessment?, record);
        terminal::print(&if json {
            files::json_line(&reply)
        } else {
            reply.in_words(&record.query, model.measures_conflict())
        })?;
    }
    Ok(())
}

/// Gives `answer` whatever standard input has brought since its last call, up to a batch.
fn as_they_arrive(recipe: &Recipe, batch: usize, answer: impl Fn(Vec<Record>) -> Result<()>) -> Result<()> {
    let (reader, (sender, arrived)) = (recipe.reader()?, mpsc::sync_channel(batch));
    let send = move |record| sender.send(record).map_err(|_| Error::Stopped);
    let reading = thread::spawn(move || reader.each(STANDARD_INPUT, Answers::Unchecked, send).map(drop));
    while let Ok(first) = arrived.recv() {
        answer([first].into_iter().chain(arrived.try_iter()).take(batch).collect())?;
    }
    reading.join().expect("the reader returns its errors")
}
