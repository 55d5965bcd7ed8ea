use std::path::PathBuf;

use clap::Args;
use pipeline::{
    jobs,
    options::{ReadingOptions, RunOptions},
};
use support::Result;

use crate::{arguments::count, terminal};

#[derive(Args)]
pub struct Arguments {
    /// A folder of documents, one document, or a file of passages
    #[arg(long, value_name = "PATH")]
    corpus: String,
    /// The model that writes and checks them: a hub id or a folder, or a model's name at --url
    #[arg(long, value_name = "MODEL", default_value = "HuggingFaceTB/SmolLM2-360M-Instruct")]
    writer: String,
    /// An OpenAI-compatible endpoint, whose key is in ERA_WRITER_KEY. The passages are sent to it
    #[arg(long, requires = "writer")]
    url: Option<String>,
    /// The most passages to write about
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = count())]
    passages: usize,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Go on past documents that cannot be read
    #[arg(long)]
    skip_bad: bool,
    /// Change seed, corpus.passage_words or writer.parallel
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn execute(
    Arguments { corpus, writer, url, passages, out, skip_bad, set }: Arguments,
    global: RunOptions,
) -> Result<()> {
    let reading = ReadingOptions { corpus: Some(corpus), skip_bad, map: Vec::new() };
    let options = RunOptions { reading, out, set, ..global }.with_writer(writer, url);
    terminal::print(&jobs::questions_file(&options, passages)?.unwrap_or_default())
}
