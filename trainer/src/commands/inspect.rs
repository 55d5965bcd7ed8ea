//! `era inspect`: how a file was understood. It streams, so the file may be of any size.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use crate::{
    cli::{InspectOptions, RunOptions},
    corpus::{Supplier, documents},
    data::{
        self, Answers, Record, Role, STANDARD_INPUT, Summary,
        formats::{self, Sought},
        identity, whole_text,
    },
    error::{Error, Result, refuse},
    files,
    histogram::Histogram,
    recipe::Recipe,
};

/// Searching passages is slow, so it is done for so many questions.
const SEARCHED: usize = 5000;

/// Questions' hashes, in parts, so that growing never copies them all.
struct Hashes(Vec<Vec<u64>>);

impl Default for Hashes {
    fn default() -> Self {
        Self(vec![Vec::new(); 256])
    }
}

impl Hashes {
    fn add(&mut self, hash: u64) {
        let part = &mut self.0[hash as usize % 256];
        if part.len() == part.capacity() {
            part.reserve_exact(16 + part.len() / 8);
        }
        part.push(hash);
    }

    /// Sorts them, and counts the different ones.
    fn distinct(&mut self) -> usize {
        let tidy = |part: &mut Vec<u64>| {
            part.sort_unstable();
            part.dedup();
            part.len()
        };
        self.0.iter_mut().map(tidy).sum()
    }

    fn shared_with(&self, other: &Self) -> usize {
        let shared = |(mine, theirs): (&Vec<u64>, &Vec<u64>)| {
            mine.iter().filter(|hash| theirs.binary_search(hash).is_ok()).count()
        };
        self.0.iter().zip(&other.0).map(shared).sum()
    }
}

#[derive(Default)]
struct Survey {
    first: Option<Record>,
    hashes: Hashes,
    question_words: Histogram,
    answer_words: Histogram,
    passage_words: Histogram,
    passage_counts: Histogram,
    unanswerable: usize,
    without_answers: usize,
    undecided: usize,
    searched: usize,
    gold: usize,
    first_not_gold: Option<Record>,
}

fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

impl Survey {
    fn add(&mut self, record: Record, recipe: &Recipe) {
        let passages = &record.query.passages;
        self.hashes.add(files::seed_from(&identity(&record)));
        self.question_words.extend([words(&record.query.question)]);
        self.answer_words.extend(record.answers.iter().map(|alias| words(alias)).min());
        self.passage_words.extend(passages.iter().map(|passage| words(&passage.text)));
        self.passage_counts.extend([passages.len()]);
        self.unanswerable += usize::from(record.unanswerable);
        self.without_answers += usize::from(record.lacks_answers());
        if self.searched < SEARCHED && !passages.is_empty() && !record.lacks_answers() {
            let texts: Vec<String> = passages.iter().take(recipe.data.passages).map(whole_text).collect();
            let is_undecided = recipe.matching.is_undecided(&record, &texts);
            self.undecided += usize::from(is_undecided);
            self.searched += 1;
            let is_gold = recipe.matching.held(&record, &texts).is_some();
            self.gold += usize::from(is_gold);
            if !is_gold && !is_undecided && !record.unanswerable {
                self.first_not_gold.get_or_insert_with(|| record.clone());
            }
        }
        self.first.get_or_insert(record);
    }

    fn describe(&mut self, source: &str, summary: &Summary, recipe: &Recipe) -> String {
        let mut rows = vec![("read as", summary.format.clone()), ("records", summary.records.to_string())];
        for role in Role::ALL {
            let origins = summary.origins.iter().filter(|((of, _), _)| *of == role).take(10);
            let origins: Vec<String> = origins
                .map(|((_, name), &count)| {
                    if count == summary.records {
                        format!("{name:?}")
                    } else {
                        format!("{name:?} in {count}")
                    }
                })
                .collect();
            rows.push((
                role.word(),
                if origins.is_empty() { "no field".into() } else { format!("from {}", origins.join(", ")) },
            ));
        }
        if !summary.unused.is_empty() {
            rows.push(("other fields", format!("{:?}", summary.unused)));
        }
        let counts = [
            ("skipped", summary.skipped),
            ("unanswerable", self.unanswerable),
            ("need a judge", self.undecided),
        ];
        rows.extend(
            counts.into_iter().filter(|&(_, count)| count > 0).map(|(name, count)| (name, count.to_string())),
        );
        if self.without_answers > 0 {
            let remedy =
                "To train or test on them, give each an answer, or set its field \"unanswerable\" to true";
            rows.push(("without an answer", format!("{}. {remedy}", self.without_answers)));
        }
        rows.extend([
            ("duplicate questions", (summary.records - self.hashes.distinct()).to_string()),
            ("words in a question", self.question_words.to_string()),
            ("words in an answer", self.answer_words.to_string()),
            ("words in a passage", self.passage_words.to_string()),
            ("passages a question", self.passage_counts.to_string()),
        ]);
        if self.searched > 0 {
            let (Self { gold, searched, .. }, top) = (&*self, recipe.data.passages);
            let which = if *searched == SEARCHED { "the first " } else { "" };
            rows.push((
                "gold",
                format!("{gold} of {which}{searched} have their answer in the top {top} passages"),
            ));
        }
        rows.extend(self.first_not_gold.iter().map(|Record { query, answers, .. }| {
            ("first that has not", format!("{:.100}", format!("{:?}, {answers:?}", query.question)))
        }));
        if let Some(Record { query, answers, .. }) = &self.first {
            rows.extend([
                ("first question", format!("{:?}", format!("{:.100}", query.question))),
                ("its answers", format!("{:.100}", format!("{answers:?}"))),
            ]);
            rows.extend(query.passages.first().map(|one| {
                ("its first passage", format!("{:?}", format!("{:.100}", whole_text(one).trim())))
            }));
        }
        table(source, &rows)
    }
}

fn table(title: &str, rows: &[(&str, String)]) -> String {
    rows.iter().fold(format!("{title}\n"), |text, (name, value)| text + &format!("  {name:<21}{value}\n"))
}

pub fn run(InspectOptions { file, test, reading, matcher, json }: InspectOptions) -> Result<()> {
    if test.as_deref() == Some(STANDARD_INPUT) && file == STANDARD_INPUT {
        refuse!("standard input can be read only once. Give one of the two as a file");
    }
    let recipe = RunOptions { reading, matcher, ..RunOptions::default() }.recipe()?;
    if recipe.data.map.is_empty() && is_corpus(&file) {
        return inspect_corpus(&file, &recipe, json);
    }
    let (reader, supplier) = (recipe.reader()?, Supplier::new(&recipe)?);
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut surveys = Vec::new();
    for source in [Some(&file), test.as_ref()].into_iter().flatten() {
        let mut survey = Survey::default();
        let mut print =
            |text: &str| out.write_all(files::without_controls(text).as_bytes()).map_err(files::unprintable);
        let summary = reader.each(source, Answers::IfNamed, |record| {
            for record in supplier.retrieve(vec![record])? {
                if json && surveys.is_empty() {
                    print(&files::json_line(&record.as_read()))?;
                }
                survey.add(record, &recipe);
            }
            Ok(())
        })?;
        let description = survey.describe(source, &summary, &recipe);
        if !json {
            print(&description)?;
        }
        out.flush().map_err(files::unprintable)?;
        surveys.push(survey);
    }
    if let ([training, tested], Some(test)) = (&surveys[..], test) {
        let shared =
            format!("{} questions of {test} are in {file} too", tested.hashes.shared_with(&training.hashes));
        if json { note!("{shared}") } else { files::print(&(shared + "\n"))? }
    }
    Ok(())
}

/// A folder, a document, or a file whose first record has a passage's text and no question or answer.
fn is_corpus(source: &str) -> bool {
    let (path, map) = (Path::new(source), data::Map::default());
    let (mut has_passages, mut has_names) = (false, false);
    if path.is_file() {
        let sought = Sought {
            weight: &|cell| map.weight(cell) + usize::from(data::names_passage_part(cell)),
            sheet: None,
            is_text: &|_| false,
        };
        // The error only ends the reading, and a real one comes again.
        formats::read_rows(source, sought, &mut |row| {
            if let Ok(line) = row {
                has_names = line
                    .fields
                    .keys()
                    .any(|key| [Role::Question, Role::Answers].iter().any(|role| role.rank(key).is_some()));
                has_passages = ["text", "contents", "content", "page_content", "body"]
                    .iter()
                    .any(|name| line.get(name).is_some());
            }
            Err(Error::OutputClosed)
        })
        .ok();
    }
    // Excel saves tables as .txt.
    let may_be_table = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("txt"));
    path.is_dir()
        || documents::is_document(path) && !(may_be_table && has_names)
        || has_passages && !has_names
}

fn inspect_corpus(source: &str, recipe: &Recipe, json: bool) -> Result<()> {
    let (paths, mut lengths) = (documents::files_of(Path::new(source))?, Histogram::default());
    let count = documents::each_passage(
        source,
        &paths,
        recipe.corpus.passage_words,
        recipe.data.skip_bad,
        |passage| {
            lengths.extend([words(&passage.text)]);
            if json { files::print(&files::json_line(&passage)) } else { Ok(()) }
        },
    )?;
    let rows = [
        ("read as", "passages for --corpus. If it has questions, give --map question=NAME".into()),
        ("files", paths.len().to_string()),
        ("passages", count.to_string()),
        ("words in a passage", lengths.to_string()),
    ];
    if json { Ok(()) } else { files::print(&table(source, &rows)) }
}
