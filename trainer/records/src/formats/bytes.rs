//! Opening a source: gzip undone, and text decoded.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
    path::Path,
    rc::Rc,
    sync::OnceLock,
};

use documents::Format;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use support::{Error, Result, files, refuse};

pub const BUILT_IN_PREFIX: &str = "built-in:";
pub const STANDARD_INPUT: &str = "-";
pub(super) const SAVE_AS_UTF8: &str = "the text is not UTF-8. Save the file as UTF-8";

/// Text shrinks about five times. Up to `FREE_BYTES`, any ratio passes.
const EXPANSION: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;

pub enum Content {
    Text(Box<dyn BufRead>),
    Parquet(File),
    Workbook(File),
}

pub fn is_url(source: &str) -> bool {
    source.starts_with("https://") || source.starts_with("http://")
}

pub(super) fn open(source: &str) -> Result<Content> {
    let path = Path::new(source);
    let bytes: Box<dyn Read> = match source.strip_prefix(BUILT_IN_PREFIX) {
        Some("train") => Box::new(&include_bytes!("../../../sample/train.jsonl")[..]),
        Some("test") => Box::new(&include_bytes!("../../../sample/test.jsonl")[..]),
        Some("everyday") => Box::new(&include_bytes!("../../../sample/everyday.jsonl")[..]),
        Some("pasted") => Box::new(&include_bytes!("../../../sample/pasted.jsonl")[..]),
        Some("junk") => Box::new(&include_bytes!("../../../sample/junk.jsonl")[..]),
        Some(_) => {
            refuse!(
                "there is no {source}. After {BUILT_IN_PREFIX} write train, test, everyday, pasted or junk"
            )
        }
        None if source == STANDARD_INPUT => Box::new(io::stdin()),
        None if path.is_dir() => refuse!("{source} is a folder. Name a file, or give documents to --corpus"),
        None if matches!(Format::of(source), Some(Format::Pdf | Format::Office)) => {
            refuse!("{source} is a document, and not a file of records. Give it to --corpus")
        }
        None => Box::new(File::open(path).map_err(|error| files::unreadable(path, &error))?),
    };
    unpack(source, bytes)
}

type Peeked<R> = io::Chain<Cursor<Vec<u8>>, R>;

/// The first bytes, and a reader that starts with them again.
pub(super) fn peek<R: Read>(mut reader: R, count: u64) -> io::Result<(Vec<u8>, Peeked<R>)> {
    let mut head = Vec::new();
    reader.by_ref().take(count).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(reader)))
}

pub fn unpack(source: &str, bytes: impl Read + 'static) -> Result<Content> {
    let failed = failure(source);
    let (magic, bytes) = peek(bytes, 2).map_err(&failed)?;
    let bytes: Box<dyn Read> =
        if magic == b"\x1f\x8b" { Box::new(gunzipped(bytes)) } else { Box::new(bytes) };
    let (magic, mut bytes) = peek(bytes, 4).map_err(&failed)?;
    // These two are read from their end.
    let mut seekable = || {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut bytes, &mut file).and_then(|_| file.rewind()).map(|()| file)
    };
    match &magic[..] {
        b"PAR1" => seekable().map(Content::Parquet).map_err(failed),
        b"PK\x03\x04" => seekable().map(Content::Workbook).map_err(failed),
        b"\xd0\xcf\x11\xe0" => {
            refuse!("{source} is an old or a password-protected workbook. Save it as a plain .xlsx or .csv")
        }
        _ => {
            let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
            Ok(Content::Text(Box::new(BufReader::with_capacity(1 << 16, text))))
        }
    }
}

/// Tells `seen` how many bytes have passed, which may refuse them.
struct Metered<R, F> {
    inner: R,
    bytes: u64,
    seen: F,
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Metered<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.bytes += count as u64;
        (self.seen)(self.bytes).map(|()| count)
    }
}

fn gunzipped(packed: impl Read) -> impl Read {
    let packed_bytes = Rc::new(Cell::new(0));
    let counter = Rc::clone(&packed_bytes);
    let count = move |bytes| {
        counter.set(bytes);
        Ok(())
    };
    let inner = MultiGzDecoder::new(Metered { inner: packed, bytes: 0, seen: count });
    Metered { inner, bytes: 0, seen: move |bytes| limit_expansion(packed_bytes.get(), bytes) }
}

/// The most that `packed` bytes may become.
pub(super) fn most_unpacked(packed: u64) -> u64 {
    FREE_BYTES.max(packed.saturating_mul(EXPANSION))
}

pub(super) fn limit_expansion(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked <= most_unpacked(packed) {
        return Ok(());
    }
    let cause = format!("it unpacks to over {EXPANSION} times its size. If that is right, give it unpacked");
    Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
}

pub(super) fn failure(place: &str) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::FileTooLarge => Error::Input(error.to_string()).at(place),
        _ if is_url(place) => {
            Error::Failure(format!("the download broke off ({error}). Run it again")).at(place)
        }
        _ => Error::Input(format!("{error}. Check that the file is whole")).at(place),
    }
}

/// `bytes`, which begin on `line`, as text. The error has the line that is not UTF-8.
pub(super) fn utf8<'a>(source: &str, line: usize, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|error| {
        let line = line + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        Error::Input(format!("{source}, line {line}: {SAVE_AS_UTF8}"))
    })
}

pub fn read_text(source: &str) -> Result<String> {
    let Content::Text(mut text) = open(source)? else { refuse!("{source} is not text. Check the path") };
    let mut bytes = Vec::new();
    text.read_to_end(&mut bytes).map_err(failure(source))?;
    utf8(source, 1, &bytes).map(str::to_owned)
}

/// Copies standard input to the cache, for a run that will read it again. Returns the copy's path.
pub fn keep_standard_input() -> Result<String> {
    static KEPT: OnceLock<String> = OnceLock::new();
    if KEPT.get().is_none() {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(failure(STANDARD_INPUT))?;
        let path = files::cache().join(format!("questions/standard-input-{}", files::hash([&bytes[..]])));
        files::write(&path, &bytes)?;
        KEPT.get_or_init(|| path.display().to_string());
    }
    Ok(KEPT.wait().clone())
}
