//! Results go to standard output, and the libraries' `tracing` events to standard error.

use std::{
    collections::HashMap,
    fmt,
    io::{self, Write},
};

use support::{Error, Result};
use tracing::{
    Event, Level, Subscriber,
    field::Field,
    span::{Attributes, Id},
};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

use crate::progress_bar::ProgressBar;

pub fn print(text: &str) -> Result<()> {
    write(&mut io::stdout(), text)
}

pub fn write(out: &mut impl Write, text: &str) -> Result<()> {
    out.write_all(without_controls(text).as_bytes()).map_err(unprintable)
}

pub fn unprintable(error: io::Error) -> Error {
    match error.kind() {
        // The reader has gone, as `head` does.
        io::ErrorKind::BrokenPipe => Error::Stopped,
        _ => Error::Failure(format!("cannot write to standard output: {error}")),
    }
}

/// A run outlives the reader of its standard error.
fn note(line: &str) {
    write(&mut io::stderr(), &format!("{line}\n")).ok();
}

/// So that text cannot steer the terminal. They are escaped as JSON does it, so JSON keeps its meaning.
fn without_controls(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut safe, c| {
        match c.is_control() && !matches!(c, '\n' | '\t') {
            true => safe += &format!("\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
        safe
    })
}

pub fn show_events() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Terminal)).ok();
}

struct Terminal;

#[derive(Default)]
struct Fields(HashMap<&'static str, String>);

impl tracing::field::Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl Fields {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn count(&self, name: &str) -> usize {
        self.text(name).parse().unwrap_or(0)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Terminal {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|span| span.name() == "progress") {
            let mut fields = Fields::default();
            attributes.record(&mut fields);
            let task = without_controls(fields.text("task"));
            span.extensions_mut().insert(ProgressBar::new(
                task,
                fields.text("unit"),
                fields.count("done"),
                fields.count("total"),
            ));
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let advance = || {
            let span = context.event_span(event)?;
            span.extensions_mut().get_mut::<ProgressBar>()?.advance(fields.count("done"), fields.text("note"))
        };
        let message = fields.text("message");
        let line = match *event.metadata().level() {
            Level::ERROR => Some(format!("error: {message}")),
            Level::WARN => Some(format!("warning: {message}")),
            Level::INFO => Some(message.to_owned()),
            _ => advance(),
        };
        line.inspect(|line| note(line));
    }
}
