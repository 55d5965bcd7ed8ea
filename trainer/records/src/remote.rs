//! Questions at URLs: streamed until the recipe has enough, and cached with their top passages.

use std::io::BufRead;

use serde_json::Value;
use support::{Progress, Result, files, refuse};
use tracing::{info, warn};

use crate::{
    Answers, FieldMap, Line, Record,
    formats::{Content, Objects, unpack},
    nesting::unfold,
    placeholders::placeholder,
};

/// A file with `wanted` questions, taken from each URL in turn. So each gives an equal share, and the
/// others make up for one that runs out. 0 takes all.
pub fn fetch(urls: &[&String], wanted: usize, passages: usize, map: &FieldMap) -> Result<String> {
    let path = files::cache()
        .join(format!("questions/{}.jsonl", files::fingerprint(&(urls, wanted, passages, map))));
    let _lock =
        (!path.is_file()).then(|| files::wait_for_lock(&files::with_suffix(&path, ".lock"))).transpose()?;
    if !path.is_file() {
        let mut streams = urls.iter().map(|url| Stream::open(url)).collect::<Result<Vec<_>>>()?;
        let mut progress = (wanted > 0).then(|| Progress::new("Downloading", "questions", 0, wanted));
        let (mut records, mut turn) = (Vec::new(), 0);
        while !streams.is_empty() && (wanted == 0 || records.len() < wanted) {
            turn %= streams.len();
            let Some(record) = streams[turn].next_record(passages, map)? else {
                streams.remove(turn);
                continue;
            };
            records.push(record);
            progress.iter_mut().for_each(|progress| progress.advance(1, ""));
            turn += 1;
        }
        if records.len() < wanted {
            warn!("the recipe asks for {wanted} questions, and its URLs have {}", records.len());
        }
        files::write_lines(&path, records)?;
    }
    Ok(path.display().to_string())
}

struct Stream<'a> {
    url: &'a str,
    objects: Objects<Box<dyn BufRead>>,
    unfolded: std::vec::IntoIter<Line>,
    read: usize,
}

impl<'a> Stream<'a> {
    fn open(url: &'a str) -> Result<Self> {
        info!("Reading {url}");
        let Content::Text(text) = unpack(url, hub::stream(url)?)? else {
            refuse!(
                "{url} is not JSON, which is all that is read from a URL. Download it, and give the file"
            );
        };
        Ok(Self { url, objects: Objects::new(url, text), unfolded: Vec::new().into_iter(), read: 0 })
    }

    fn next_record(&mut self, passages: usize, map: &FieldMap) -> Result<Option<Value>> {
        loop {
            let Some(line) = self.unfolded.next() else {
                match self.objects.next_row(&|key| map.is_text(key))? {
                    Some(row) => self.unfolded = unfold(row.map_err(|bad| bad.error)?, map).into_iter(),
                    None if self.read > 0 => return Ok(None),
                    None => refuse!("{} has no record. Check the address", self.url),
                }
                continue;
            };
            self.read += 1;
            let wanted = if line.get("answers").is_some() { Answers::Unchecked } else { Answers::Required };
            let (mut record, _) = Record::parse(&line, self.read, wanted, map)?;
            if record.lacks_answers() || placeholder(&record).is_some() {
                warn!("{} has no answer, and is left out", line.place);
                continue;
            }
            let name = self.url.split(['?', '#']).next().and_then(|url| url.rsplit('/').next());
            record.query = record.top(passages);
            record.query.id = format!("{}#{}", name.unwrap_or_default(), record.query.id);
            return Ok(Some(record.as_read()));
        }
    }
}
