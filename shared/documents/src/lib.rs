//! From a document's bytes to one text, in the form that `shared::cutting` cuts. It touches no file, so the page runs it too.

mod draft;
mod html;
mod markdown;
mod outcome;
mod pdf;
mod plain;

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use shared::Passage;

pub use self::outcome::{Document, Error, FORMATS};
use self::{draft::Draft, outcome::MOST_UNPACKED_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Markdown,
    Html,
    Pdf,
    /// DOCX, and the like of other programs.
    Office,
}

/// A file's name without its ending, and that ending in lower case. `.gz` counts for neither.
pub fn stem_and_ending(name: &str) -> (&str, String) {
    let name = name
        .rsplit_once('.')
        .filter(|(_, last)| last.eq_ignore_ascii_case("gz"))
        .map_or(name, |(rest, _)| rest);
    name.rsplit_once('.').map_or((name, String::new()), |(stem, ending)| (stem, ending.to_lowercase()))
}

impl Format {
    pub fn of(name: &str) -> Option<Self> {
        match stem_and_ending(name).1.as_str() {
            "" | "txt" | "text" | "rst" => Some(Self::Text),
            "md" | "markdown" | "mdx" => Some(Self::Markdown),
            "html" | "htm" | "xhtml" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            "docx" | "doc" | "odt" | "rtf" | "epub" | "pptx" => Some(Self::Office),
            _ => None,
        }
    }
}

fn unpacked(reader: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    reader
        .take(MOST_UNPACKED_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::Damaged(error.to_string()))?;
    if bytes.len() as u64 > MOST_UNPACKED_BYTES { Err(Error::TooLarge) } else { Ok(bytes) }
}

fn text(bytes: &[u8]) -> Result<String, Error> {
    let bytes = unpacked(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))?;
    if bytes.contains(&0) {
        return Err(Error::Unsupported);
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        Error::NotUtf8(valid.split(|&byte| byte == b'\n').count())
    })
}

/// A name that says nothing of the format is taken for text, unless the bytes say otherwise.
pub fn read(name: &str, bytes: &[u8]) -> Result<Document, Error> {
    let gunzipped =
        bytes.starts_with(b"\x1f\x8b").then(|| unpacked(MultiGzDecoder::new(bytes))).transpose()?;
    let bytes = gunzipped.as_deref().unwrap_or(bytes);
    let named = Format::of(name).unwrap_or(Format::Text);
    let whole = match (anydoc::Format::from_bytes(bytes), named) {
        (Some(anydoc::Format::Pdf), _) | (None, Format::Pdf) => return pdf::read(bytes),
        (Some(format), _) => office(bytes, format)?,
        (None, Format::Office) => office(bytes, anydoc::Format::Docx)?,
        (None, Format::Markdown) => markdown::read(&text(bytes)?, Draft::default()).finish(),
        (None, Format::Html) => read_html(&text(bytes)?),
        (None, Format::Text) => plain::read(&text(bytes)?),
    };
    Ok(Document { whole, note: None })
}

/// Without what a reader would skip.
pub fn read_html(source: &str) -> Passage {
    let mut page = html::Page::new(Draft::default());
    page.read(source);
    page.draft.finish()
}

fn office(bytes: &[u8], format: anydoc::Format) -> Result<Passage, Error> {
    match anydoc::to_markdown_bytes(bytes, format) {
        Ok(source) => Ok(markdown::read(&source, Draft::default()).finish()),
        Err(anydoc::ConvertError::Encrypted) => Err(Error::Encrypted),
        Err(anydoc::ConvertError::Unsupported(_)) => Err(Error::Unsupported),
        Err(other) => Err(Error::Damaged(other.to_string())),
    }
}
