use std::path::PathBuf;

use clap::{ArgGroup, Args};
use pipeline::{labelled::LEGEND, options::RunOptions, retriever::Retriever};
use records::{Answers, Record};
use serde::Serialize;
use shared::{
    Opinion, PassageAlone, Quadrant, SoFar, answers::ABSTENTION, dempster::CONTRADICTION_WARNING, verdict,
};
use support::{Result, files, refuse};
use tracing::info;
use trainer::{Assessment, Model, ModelBuilder, Passage, Query};

use crate::{
    arguments::{ReadingArguments, share},
    terminal,
};

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["asked", "question", "data"])))]
pub struct Arguments {
    /// An adapter's folder or a run folder [default: shipped]
    #[arg(long, value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    model: Option<String>,
    /// The question
    #[arg(value_name = "QUESTION")]
    asked: Option<String>,
    /// The same, as an option
    #[arg(long)]
    question: Option<String>,
    /// A passage. Repeat it for more
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["data", "corpus"], allow_hyphen_values = true)]
    context: Vec<String>,
    /// Questions with their passages, in a file or - for standard input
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

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    assessment: &'a Assessment,
    #[serde(skip_serializing_if = "Option::is_none")]
    ctxs: Option<&'a [Passage]>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let builder = builder(&arguments, &global);
    let Arguments { asked, question, context, data, reading, json, .. } = arguments;
    // The user has not seen passages that were retrieved.
    let shows_passages = reading.corpus.is_some();
    let records = read(RunOptions { reading: reading.into(), ..global }, data, question.or(asked), context)?;
    let model = builder.load()?;
    for record in &records {
        model.check(&record.query.question).map_err(|error| error.at(&record.line.place))?;
    }
    if !model.measures_conflict() && !json {
        info!(
            "This {} has no head for memory, so it measures no conflict",
            model.method().replace("DTA", "DTA adapter")
        );
    }
    let queries: Vec<Query> = records.into_iter().map(|record| record.query).collect();
    for (assessment, query) in model.assess_many(&queries).zip(&queries) {
        let (assessment, ctxs) = (&assessment?, shows_passages.then_some(&query.passages[..]));
        terminal::print(&match json {
            true => files::json_line(&Printed { assessment, ctxs }),
            false => describe(query, assessment, model.measures_conflict()) + &list(ctxs.unwrap_or_default()),
        })?;
    }
    if !json {
        info!("({LEGEND})");
    }
    Ok(())
}

fn builder(arguments: &Arguments, global: &RunOptions) -> ModelBuilder {
    let mut builder = Model::builder()
        .compute(global.compute.unwrap_or_default())
        .compare_passages(arguments.compare_passages)
        .compare_backbone(arguments.compare_backbone)
        .by_sentence(arguments.by_sentence);
    builder = global.devices.iter().copied().fold(builder, ModelBuilder::device);
    builder = arguments.adapter.iter().fold(builder, ModelBuilder::adapter);
    builder = arguments.model.iter().fold(builder, ModelBuilder::base);
    arguments.max_error.into_iter().fold(builder, ModelBuilder::max_error)
}

/// With their passages, which a corpus may have to give.
fn read(
    options: RunOptions,
    data: Option<String>,
    question: Option<String>,
    context: Vec<String>,
) -> Result<Vec<Record>> {
    let recipe = options.recipe()?;
    let mut records =
        data.map_or(Ok(Vec::new()), |data| recipe.reader()?.records(&data, Answers::Unchecked))?;
    if let Some(question) = question {
        if question.trim().is_empty() {
            refuse!("the question is empty. Give --question some text");
        }
        let mut record = Record::closed_book(&question, &[]);
        record.line.place = "--question".into();
        record.set_id("1".into());
        record.set_passages(context.into_iter().map(Passage::untitled).collect());
        records.push(record);
    }
    Retriever::complete(&recipe, records)
}

fn describe(query: &Query, assessment: &Assessment, has_param_head: bool) -> String {
    let row = |name: &str, opinion: &Opinion| {
        let beliefs = opinion.belief.map(|belief| format!("{belief:>6.2}")).concat();
        format!("  {name:<17}{beliefs}{:>13.2}", opinion.uncertainty)
    };
    let quadrants = Quadrant::ALL.map(|quadrant| format!("{:>6}", quadrant.to_string())).concat();
    let (contradiction, quoted) = (assessment.contradiction, |text: &String| format!("“{text}”"));
    let confidence = assessment.confidence.map(|chance| format!(" Confidence {chance:.2}."));
    let mut lines = vec![
        format!("Question: {}", query.question),
        format!("Answer: {}", assessment.answer.as_deref().unwrap_or(ABSTENTION)),
        format!("  {}", verdict::sentence(assessment, query.has_passages()))
            + &confidence.unwrap_or_default(),
    ];
    lines.extend(
        assessment
            .evidence
            .iter()
            .map(|evidence| format!("  {}", quoted(&evidence.text.replace(['\r', '\n'], " ")))),
    );
    lines.push(format!("  {:<17}{quadrants}  uncertainty", "belief"));
    lines.push(row("with the passages", &assessment.rag));
    let of_memory = [
        row("from memory", &assessment.param),
        format!("  conflict κ {:.2}, weight {:.2}", assessment.kappa, assessment.weight),
        format!(
            "  the passages say {}, and memory {}, trusted at {:.2}",
            assessment.context_answer.as_ref().map_or("nothing".into(), quoted),
            assessment.memory_answer.as_ref().map_or("nothing".into(), quoted),
            assessment.memory_trust
        ),
        format!(
            "  contradiction {contradiction:.2}{}",
            if contradiction >= CONTRADICTION_WARNING { ": memory disagrees with the passages" } else { "" }
        ),
    ];
    lines.extend(of_memory.into_iter().filter(|_| has_param_head));
    lines.extend(
        (assessment.cut && assessment.answer.is_some())
            .then(|| "  The answer was cut at its length limit.".into()),
    );
    lines.extend(
        assessment
            .backbone_answer
            .iter()
            .map(|text| format!("  the untrained backbone says {}", quoted(text))),
    );
    lines.extend(assessment.left_out.iter().map(|part| format!("  {part}")));
    lines.extend((1..).zip(assessment.passages.iter().flatten()).map(describe_passage));
    lines.extend(assessment.sentences.iter().flatten().map(
        |SoFar { passage, end, answer, supported, .. }| {
            let answer = answer.as_ref().map_or("nothing".into(), quoted);
            format!(
                "  up to character {end} of passage {passage} it finds {answer}, supported at {supported:.2}"
            )
        },
    ));
    lines.join("\n") + "\n"
}

fn list(passages: &[Passage]) -> String {
    let line = |(number, Passage { title, text }): (usize, &Passage)| {
        format!("  passage {number}, from “{title}”: {text}\n")
    };
    (1..).zip(passages).map(line).collect()
}

fn describe_passage((number, passage): (usize, &PassageAlone)) -> String {
    let Some(answer) = &passage.answer else { return format!("  passage {number} alone says nothing") };
    let opposed = (1..).zip(&passage.conflicts).filter(|&(_, &conflict)| conflict > 0.0);
    let conflicts: String =
        opposed.map(|(other, conflict)| format!("; conflict {conflict:.2} with passage {other}")).collect();
    format!("  passage {number} alone says “{answer}”, supported at {:.2}{conflicts}", passage.supported)
}
