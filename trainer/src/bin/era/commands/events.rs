use std::{ops::RangeInclusive, path::PathBuf};

use clap::Args;
use pipeline::{llm::Llm, options::RunOptions};
use study::events::{self, EventsOptions};
use support::Result;

use crate::{arguments::count, terminal};

#[derive(Args)]
pub struct Arguments {
    /// The generator: a hub id or a folder, or a model's name at --url
    #[arg(long, value_name = "MODEL")]
    writer: String,
    /// An OpenAI-compatible endpoint, whose key is in ERA_WRITER_KEY
    #[arg(long)]
    url: Option<String>,
    /// One year, or the first and the last
    #[arg(long, default_value = "2010-2025", value_parser = years)]
    years: RangeInclusive<u16>,
    /// The most events to take from a year
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count())]
    per_year: usize,
    /// Your e-mail address, which Wikimedia asks of robots. It is sent with each request; without it nothing is fetched
    #[arg(long, value_name = "ADDRESS")]
    contact: Option<String>,
    /// Pages saved from a browser: 2024.html and so on, and articles
    #[arg(long, value_name = "DIR")]
    saved: Option<PathBuf>,
    /// The wiki's API
    #[arg(long, value_name = "URL", default_value = "https://en.wikipedia.org/w/api.php")]
    api: String,
    #[arg(long, value_name = "DIR", default_value = "runs/events")]
    out: PathBuf,
    /// Change seed, corpus.passage_words or writer.parallel
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn years(text: &str) -> std::result::Result<RangeInclusive<u16>, &'static str> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let years = first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    years.filter(|years| !years.is_empty()).ok_or("give a year, or the first and the last, as in 2020-2025")
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { writer, url, years, per_year, contact, saved, api, out, set } = arguments;
    let options = RunOptions { set, ..global }.with_writer(writer, url);
    let (recipe, file) = (options.recipe()?, out.join(events::QUESTIONS));
    let writer = Llm::new("writer", &recipe.writer, recipe.compute, Some(&options.machine(false)?))?;
    let count = events::run(&EventsOptions { years, per_year, contact, saved, api, out }, &recipe, &writer)?;
    terminal::print(&format!("Wrote {count} questions to {}\n", file.display()))
}
