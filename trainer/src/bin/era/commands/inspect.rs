use std::io::{BufWriter, Write};

use clap::Args;
use pipeline::{options::RunOptions, recipe::Recipe, retriever::Retriever};
use records::{
    Answers, Histogram, STANDARD_INPUT,
    corpus::{Corpus, is_corpus},
    matching::AnswerMatcher,
    survey::Survey,
};
use shared::cutting::word_count;
use support::{Result, files, refuse};
use tracing::{info, warn};

use crate::{
    arguments::{ReadingArguments, matcher},
    terminal,
};

#[derive(Args)]
pub struct Arguments {
    /// Questions, or - for standard input, or a corpus
    file: String,
    /// Also this file, and the questions that the two share
    #[arg(long, value_name = "FILE")]
    test: Option<String>,
    #[command(flatten)]
    reading: ReadingArguments,
    /// The matcher that training will use [default: mixed]
    #[arg(long, ignore_case = true, value_parser = matcher())]
    matcher: Option<AnswerMatcher>,
    /// Print the records as they were read, one a line
    #[arg(long)]
    json: bool,
}

fn table(title: &str, rows: &[(&str, String)]) -> String {
    rows.iter().fold(format!("{title}\n"), |text, (name, value)| text + &format!("  {name:<21}{value}\n"))
}

/// It streams, so the file may be of any size.
pub fn execute(Arguments { file, test, reading, matcher, json }: Arguments) -> Result<()> {
    if test.as_deref() == Some(STANDARD_INPUT) && file == STANDARD_INPUT {
        refuse!("standard input can be read only once. Give one of the two as a file");
    }
    let recipe = RunOptions { reading: reading.into(), matcher, ..RunOptions::default() }.recipe()?;
    if recipe.data.map.is_empty() && is_corpus(&file) {
        return inspect_corpus(&file, &recipe, json);
    }
    let (reader, supplier) = (recipe.reader()?, Retriever::new(&recipe)?);
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut surveys = Vec::new();
    for source in [Some(&file), test.as_ref()].into_iter().flatten() {
        let mut survey = Survey::default();
        let mut print = |text: &str| terminal::write(&mut out, text);
        let summary = reader.each(source, Answers::IfNamed, |record| {
            for record in supplier.retrieve(vec![record])? {
                if json && surveys.is_empty() {
                    print(&files::json_line(&record.as_read()))?;
                }
                survey.add(record, recipe.matching, recipe.data.passages);
            }
            Ok(())
        })?;
        let description = table(source, &survey.facts(&summary, recipe.data.passages));
        if !json {
            print(&description)?;
        }
        out.flush().map_err(terminal::unprintable)?;
        surveys.push(survey);
    }
    if let ([training, tested], Some(test)) = (&surveys[..], test) {
        let shared = format!("{} questions of {test} are in {file} too", tested.shared_with(training));
        if json { info!("{shared}") } else { terminal::print(&(shared + "\n"))? }
    }
    Ok(())
}

fn inspect_corpus(source: &str, recipe: &Recipe, json: bool) -> Result<()> {
    let (corpus, mut lengths) = (Corpus::find(source)?, Histogram::default());
    let tally = corpus.each_passage(recipe.corpus.passage_words, recipe.data.skip_bad, |passage| {
        lengths.extend([word_count(&passage.text)]);
        if json { terminal::print(&files::json_line(&passage)) } else { Ok(()) }
    })?;
    tally.notes.iter().for_each(|note| warn!("{note}"));
    let rows = [
        ("read as", "passages for --corpus. If it has questions, give --map question=NAME".into()),
        ("files", corpus.files.len().to_string()),
        ("passages", tally.passages.to_string()),
        ("words in a passage", lengths.to_string()),
    ];
    if json { Ok(()) } else { terminal::print(&table(source, &rows)) }
}
