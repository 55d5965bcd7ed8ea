//! BM25 over passages, by tantivy.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::Path,
};

use sha2::{Digest, Sha256};
use shared::{Passage, answers::is_unspaced};
use support::{Error, Result, files};
use tantivy::{
    IndexWriter, Searcher, TantivyDocument, TantivyError, Term,
    collector::TopDocs,
    query::BooleanQuery,
    schema::{Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value},
    tokenizer::{AsciiFoldingFilter, LowerCaser, RemoveLongFilter, SimpleTokenizer, Stemmer, TextAnalyzer},
};
use tracing::{info, warn};
use unicode_normalization::UnicodeNormalization;

use super::Corpus;
use crate::whole_text;

/// Part of a cached index's name. Raise it when the same files would give other passages.
const LAYOUT: u32 = 2;
const WRITER_BYTES: usize = 200 << 20;

/// In the schema's order.
const WORDS: Field = Field::from_field_id(0);
const PASSAGE: Field = Field::from_field_id(1);

const ANALYSER: &str = "folded";
/// In a cached index: what was left out of it, which is said again at each use.
const NOTES: &str = "notes.txt";

pub struct Index(Searcher);

fn schema() -> Schema {
    let stemmed =
        TextFieldIndexing::default().set_tokenizer(ANALYSER).set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    schema.add_text_field("words", TextOptions::default().set_indexing_options(stemmed));
    schema.add_text_field("passage", STORED);
    schema.build()
}

fn analysing(index: tantivy::Index) -> tantivy::Index {
    let words = TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(40))
        .filter(LowerCaser);
    index
        .tokenizers()
        .register(ANALYSER, words.filter(AsciiFoldingFilter).filter(Stemmer::default()).build());
    index
}

/// Without accents and ligatures. Where a script has no spaces, each character and each two in a row become words.
fn searchable(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let (mut spaced, mut before) = (String::new(), None);
    for c in text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc() {
        let unspaced = Some(c).filter(|&c| is_unspaced(c));
        match (unspaced, std::mem::replace(&mut before, unspaced)) {
            (None, _) => spaced.push(c),
            (_, None) => spaced.extend([' ', c, ' ']),
            (_, Some(before)) => spaced.extend([before, c, ' ', c, ' ']),
        }
    }
    spaced
}

fn failed(error: TantivyError) -> Error {
    let folder = files::cache().join("corpora");
    Error::Failure(format!(
        "the corpus's index failed: {error}. Check the free space, or delete {}",
        folder.display()
    ))
}

type Add<'a> = &'a dyn Fn(Passage) -> Result<()>;

fn fill<T>(index: &tantivy::Index, passages: impl FnOnce(Add<'_>) -> Result<T>) -> Result<T> {
    // One thread keeps the passages in order, so ties fall alike on every machine.
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES).map_err(failed)?;
    let result = passages(&|passage| {
        let document =
            tantivy::doc!(WORDS => searchable(&whole_text(&passage)), PASSAGE => files::json_line(&passage));
        writer.add_document(document).map(drop).map_err(failed)
    })?;
    writer.commit().and_then(|_| writer.wait_merging_threads()).map_err(failed)?;
    Ok(result)
}

fn contents_hash(corpus: &Corpus) -> String {
    let mut hash = Sha256::new();
    for path in &corpus.files {
        let length = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
        // One that cannot be read is named when it is indexed.
        hash.update(length.unwrap_or(u64::MAX).to_le_bytes());
        hash.update(corpus.source(path));
    }
    format!("{:x}", hash.finalize())
}

impl Index {
    /// It is cached under a hash of the files, so an edited document is never missed.
    pub fn of_corpus(corpus: &str, words: usize, skip_bad: bool) -> Result<Self> {
        let found = Corpus::find(corpus)?;
        let folder = files::cache().join("corpora").join(files::fingerprint(&(
            LAYOUT,
            contents_hash(&found),
            words,
            skip_bad,
        )));
        let build = |index: tantivy::Index| {
            info!("Indexing {corpus}");
            let index = analysing(index);
            let tally = fill(&index, |add| found.each_passage(words, skip_bad, add))?;
            info!("Indexed {} passages from {} files", tally.passages, found.files.len());
            Ok((index, tally.notes.join("\n")))
        };
        let (index, notes) = match Self::cached(&folder, &build) {
            Err(Error::Failure(_)) => {
                warn!("cannot keep the index in {}. Free some space, or set ERA_CACHE", folder.display());
                let (index, notes) = build(tantivy::Index::create_in_ram(schema()))?;
                (Self::over(&index)?, notes)
            }
            cached => cached?,
        };
        notes.lines().for_each(|note| warn!("{note}"));
        Ok(index)
    }

    fn cached(
        folder: &Path,
        build: &dyn Fn(tantivy::Index) -> Result<(tantivy::Index, String)>,
    ) -> Result<(Self, String)> {
        let _lock = files::wait_for_lock(&files::with_suffix(folder, ".lock"))?;
        if !folder.is_dir() {
            let draft = files::with_suffix(folder, ".draft");
            fs::remove_dir_all(&draft).ok();
            fs::create_dir_all(&draft).map_err(files::unwritable(&draft))?;
            let (_, notes) = build(tantivy::Index::create_in_dir(&draft, schema()).map_err(failed)?)?;
            files::write(&draft.join(NOTES), notes.as_bytes())?;
            fs::rename(&draft, folder).map_err(files::unwritable(folder))?;
        }
        let index = analysing(tantivy::Index::open_in_dir(folder).map_err(failed)?);
        Ok((Self::over(&index)?, fs::read_to_string(folder.join(NOTES)).unwrap_or_default()))
    }

    pub fn of_passages<'a>(passages: impl Iterator<Item = &'a Passage>) -> Result<Self> {
        let (index, mut seen) = (analysing(tantivy::Index::create_in_ram(schema())), HashSet::new());
        fill(&index, |add| passages.filter(|passage| seen.insert(&passage.text)).cloned().try_for_each(add))?;
        Self::over(&index)
    }

    fn over(index: &tantivy::Index) -> Result<Self> {
        let reader: tantivy::IndexReader =
            index.reader_builder().reload_policy(tantivy::ReloadPolicy::Manual).try_into().map_err(failed)?;
        Ok(Self(reader.searcher()))
    }

    /// The best first. The question is only words, and never the syntax of a search.
    pub fn search(&self, question: &str, count: usize) -> Result<Vec<Passage>> {
        self.best(question, count).map_err(failed)
    }

    fn best(&self, question: &str, count: usize) -> tantivy::Result<Vec<Passage>> {
        let (mut terms, count) = (Vec::new(), count.min(self.0.num_docs() as usize));
        let mut analyser = self.0.index().tokenizer_for_field(WORDS)?;
        analyser
            .token_stream(&searchable(question))
            .process(&mut |token| terms.push(Term::from_field_text(WORDS, &token.text)));
        if count == 0 {
            return Ok(Vec::new());
        }
        let best = self.0.search(
            &BooleanQuery::new_multiterms_query(terms),
            &TopDocs::with_limit(count).order_by_score(),
        )?;
        let passage = |(_, address)| {
            let document: TantivyDocument = self.0.doc(address)?;
            let json = document.get_first(PASSAGE).and_then(|value| value.as_str()).unwrap_or_default();
            Ok(serde_json::from_str(json)?)
        };
        best.into_iter().map(passage).collect()
    }
}
