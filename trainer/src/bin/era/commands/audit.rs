use std::path::{Path, PathBuf};

use clap::Args;
use pipeline::{
    audit::{Audit, Cause, FILES},
    options::RunOptions,
    retriever::Retriever,
};
use records::Answers;
use support::{Error, Result, files, refuse};

use super::ask::checked_queries;
use crate::{
    arguments::{ModelArguments, ReadingArguments, share},
    terminal,
};

#[derive(Args)]
pub struct Arguments {
    /// Questions with their passages and responses, as RAGAS and DeepEval export them, or - for standard input
    log: String,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    reading: ReadingArguments,
    /// The folder for audit.html and audit.csv
    #[arg(long, value_name = "DIR", default_value = "runs/audit")]
    out: PathBuf,
    /// Exit with status 1 if a greater share of the responses is not borne out, as in 0.2
    #[arg(long, value_name = "RATE", value_parser = share)]
    fail_above: Option<f64>,
}

pub fn execute(
    Arguments { log, model, reading, out, fail_above }: Arguments,
    global: RunOptions,
) -> Result<()> {
    if out.is_file() || FILES.iter().any(|name| files::is_same(&log, out.join(name))) {
        refuse!(
            "{} is a file, or has the log under a name that the audit takes. Give --out another folder",
            out.display()
        );
    }
    let (builder, recipe) =
        (model.builder(&global), RunOptions { reading: reading.into(), ..global }.recipe()?);
    let mut reader = recipe.reader()?;
    reader.map.is_log = true;
    let records = Retriever::complete(&recipe, reader.records(&log, Answers::Unchecked)?)?;
    if !records.iter().any(|record| record.query.has_passages()) {
        refuse!(
            "no record of {log} has a passage to check its response against. Name their field with --map passages=NAME"
        );
    }
    let model = builder.load()?;
    let (queries, mut audit) = (checked_queries(&model, &records)?, Audit::default());
    for (assessment, query) in model.assess_many(&queries).zip(&queries) {
        audit.add(query, assessment?);
    }
    audit.write(&Path::new(&log).file_name().unwrap_or_default().to_string_lossy(), &out)?;

    let (counts, rate) = (
        Cause::ALL.map(|cause| format!("{:>7}  {}\n", audit.count(cause), cause.words())).concat(),
        audit.failure_rate(),
    );
    let [page, table] = FILES.map(|name| out.join(name).display().to_string());
    terminal::print(&format!(
        "{counts}{:.1}% of {} responses are not borne out. They are in {page} and {table}\n",
        100.0 * rate,
        queries.len()
    ))?;
    match fail_above.filter(|&limit| rate > limit) {
        Some(limit) => Err(Error::Failure(format!(
            "{rate:.3} of the responses are not borne out, and --fail-above is {limit}"
        ))),
        None => Ok(()),
    }
}
