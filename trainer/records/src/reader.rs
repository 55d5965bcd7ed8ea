//! A file's records, with what could not be read set aside or refused.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use serde_json::json;
use support::{Error, Result, files, refuse};
use tracing::{info, warn};

use crate::{
    Answers, FieldMap, Line, Record, STANDARD_INPUT,
    formats::{self, BadRow, Row},
    line::plain,
    names::Role,
    nesting::unfold,
    placeholders::placeholder,
};

const GOOD_FOR_A_STRAY: usize = 500;

#[derive(Clone, Default)]
pub struct Reader {
    pub map: FieldMap,
    /// `None` for a stage's own file, to which `--skip-bad` does not apply.
    pub skip_bad: Option<bool>,
    /// A corpus will give passages to the questions that have none.
    pub has_corpus: bool,
}

/// How a file was understood.
#[derive(Default)]
pub struct Summary {
    pub format: String,
    pub records: usize,
    pub skipped: usize,
    /// How many records took each role from each field.
    pub origins: BTreeMap<(Role, String), usize>,
    /// The first record's other fields.
    pub unused: Vec<String>,
    without_passages: usize,
}

/// Where `--skip-bad` puts a source's bad records.
pub struct Skipped {
    path: Option<PathBuf>,
    file: Option<File>,
    first: Option<Error>,
    count: usize,
}

impl Skipped {
    pub fn new(source: &str, skip_bad: bool) -> Self {
        let name =
            Path::new(source).file_name().filter(|_| source != STANDARD_INPUT).unwrap_or("input".as_ref());
        let path = skip_bad.then(|| format!("skipped-{}.jsonl", name.display()).into());
        Self { path, file: None, first: None, count: 0 }
    }

    pub fn add(&mut self, BadRow { error, record }: BadRow) -> Result<()> {
        let (Some(path), Error::Input(cause)) = (&self.path, &error) else { return Err(error) };
        let file = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(File::create(path).map_err(files::unwritable(path))?),
        };
        let line = files::json_line(&json!({"error": cause, "record": record}));
        file.write_all(line.as_bytes()).map_err(files::unwritable(path))?;
        self.first.get_or_insert(error);
        self.count += 1;
        Ok(())
    }

    /// A published set may have a few records of this kind. Many show a habit, which the user must explain.
    fn add_stray(&mut self, bad: BadRow) -> Result<()> {
        if self.path.is_some() {
            return self.add(bad);
        }
        self.first.get_or_insert(bad.error);
        self.count += 1;
        Ok(())
    }

    /// How many were skipped. A source with no `good` record is refused.
    pub fn finish(self, source: &str, good: usize) -> Result<usize> {
        match (good, self.first, self.path) {
            (0, Some(first), _) => return Err(first),
            (0, ..) => {
                refuse!("{source} has no record. Check the path, and that a table has rows below its header")
            }
            (_, Some(first), None) if self.count * GOOD_FOR_A_STRAY > good => return Err(first),
            (_, Some(Error::Input(first)), None) => info!("Records left out: {}. {first}", self.count),
            (_, Some(_), Some(path)) => {
                warn!("skipped {} bad records of {source}. They are in {}", self.count, path.display());
            }
            _ => {}
        }
        Ok(self.count)
    }
}

impl Reader {
    pub fn records(&self, source: &str, answers: Answers) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each(source, answers, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }

    pub fn each(
        &self,
        source: &str,
        answers: Answers,
        mut take: impl FnMut(Record) -> Result<()>,
    ) -> Result<Summary> {
        let (mut summary, mut skipped) =
            (Summary::default(), Skipped::new(source, self.skip_bad == Some(true)));
        let mut take_row = |row: Row| {
            let lines = match row {
                Ok(line) => unfold(line, &self.map),
                Err(bad) => return skipped.add(self.with_offer(bad, &summary)),
            };
            lines.into_iter().try_for_each(|line| {
                match Record::parse(&line, summary.records + skipped.count + 1, answers, &self.map) {
                    Ok((record, origins)) => {
                        match placeholder(&record).filter(|_| answers != Answers::Unchecked) {
                            None => {
                                summary.add(&line, &record, origins);
                                take(record)
                            }
                            Some(error) => skipped.add_stray(BadRow { error, record: line.fields.into() }),
                        }
                    }
                    Err(error) => {
                        skipped.add(self.with_offer(BadRow { error, record: line.fields.into() }, &summary))
                    }
                }
            })
        };
        summary.format = self.map.read_rows(source, &mut take_row)?;
        summary.skipped = skipped.finish(source, summary.records)?;
        self.warn(source, &summary);
        Ok(summary)
    }

    /// Skipping is a remedy only once some record has been good.
    fn with_offer(&self, mut bad: BadRow, summary: &Summary) -> BadRow {
        if let (Error::Input(cause), Some(false), 1..) = (&mut bad.error, self.skip_bad, summary.records) {
            cause.push_str(". --skip-bad leaves such records out");
        }
        bad
    }

    fn warn(&self, source: &str, summary: &Summary) {
        let Summary { records, without_passages, unused, origins, .. } = summary;
        if *without_passages > 0 && !self.has_corpus {
            let others = if unused.is_empty() {
                String::new()
            } else {
                format!(", or name one of {unused:?} with --map passages=NAME")
            };
            warn!(
                "{without_passages} of {records} questions in {source} have no passage. Give --corpus PATH{others}"
            );
        }
        for role in Role::ALL.into_iter().filter(|_| !source.starts_with(formats::BUILT_IN_PREFIX)) {
            let used = origins
                .keys()
                .find(|(of, _)| *of == role && role != Role::Id && self.map.mapped(role).next().is_none());
            // ERA's own name is beyond doubt, except in a user's file that also has a ground truth.
            let is_doubtful = |name: &&String| {
                used.is_some_and(|(_, used)| used != role.key())
                    || self.skip_bad.is_some() && plain(name).starts_with("groundtruth")
            };
            let rival = unused.iter().filter(|name| role.rank(name).is_some()).find(is_doubtful);
            if let (Some((_, used)), Some(rival), false) =
                (used, rival, self.map.is_log && role == Role::Answers)
            {
                let word = role.word();
                warn!(
                    "{source} has its {word} read from {used:?}, and not from {rival:?}. To choose, give --map {word}=NAME"
                );
            }
            let used_own = origins.contains_key(&(role, role.key().to_owned()));
            if let Some(name) =
                self.map.mapped(role).find(|name| used_own && !name.eq_ignore_ascii_case(role.key()))
            {
                warn!("{source} has no field {name:?}, so its {:?} is read", role.key());
            }
        }
    }
}

impl Summary {
    fn add(&mut self, line: &Line, record: &Record, origins: [Vec<String>; 4]) {
        if self.records == 0 {
            let with_root =
                |name: &'_ String| [name.clone(), name.split('.').next().unwrap_or_default().to_owned()];
            let used: HashSet<String> = origins.iter().flatten().flat_map(with_root).collect();
            self.unused = line.fields.keys().filter(|key| !used.contains(*key)).cloned().collect();
        }
        self.records += 1;
        let is_meant = origins[Role::Passages as usize] == [Role::Passages.key()];
        self.without_passages += usize::from(record.query.passages.is_empty() && !is_meant);
        for (role, names) in Role::ALL.into_iter().zip(origins) {
            names.into_iter().for_each(|name| *self.origins.entry((role, name)).or_default() += 1);
        }
    }
}

/// A file in ERA's own shape, such as an earlier stage's.
pub fn read_records(source: &str) -> Result<Vec<Record>> {
    Reader::default().records(source, Answers::Unchecked)
}

/// The rows of a file that need not hold questions. It has at least one.
pub fn read_lines(source: &str) -> Result<Vec<Line>> {
    let (mut lines, map) = (Vec::new(), FieldMap::default());
    map.read_rows(source, &mut |row| row.map(|line| lines.push(line)).map_err(|bad| bad.error))?;
    Skipped::new(source, false).finish(source, lines.len()).map(|_| lines)
}
