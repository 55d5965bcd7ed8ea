//! A document that was read, or why it was not.

use shared::Passage;

pub const FORMATS: &str = "PDF, DOCX, HTML, Markdown or plain text";
pub(crate) const MOST_UNPACKED_BYTES: u64 = 256 << 20;

/// Each message names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it has only pictures of text, as a scan does. Add the text first, with OCRmyPDF or the like")]
    Scanned,
    #[error("its format is not one that ERA reads. Save it as {FORMATS}")]
    Unsupported,
    #[error("it has a password. Save a copy without one")]
    Encrypted,
    #[error("line {0}: the text is not UTF-8. Save the file as UTF-8")]
    NotUtf8(usize),
    #[error("it is damaged ({0}). Save or download it again")]
    Damaged(String),
    #[error("it unpacks to over {} MiB. Split it", MOST_UNPACKED_BYTES >> 20)]
    TooLarge,
}

#[derive(Clone, Debug)]
pub struct Document {
    /// The title is empty if it has none.
    pub whole: Passage,
    /// What of it could not be read, with the remedy.
    pub note: Option<String>,
}
