//! BM25 over passages, by tantivy.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use shared::Passage;
use support::{Error, Result, files};
use tantivy::{
    IndexWriter, Searcher, TantivyDocument, TantivyError, Term,
    collector::TopDocs,
    query::BooleanQuery,
    schema::{Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value},
};
use tracing::info;

use super::documents;
use crate::whole_text;

/// Part of a cached index's name. Raise it when the same files would give other passages.
const LAYOUT: u32 = 1;
const WRITER_BYTES: usize = 200 << 20;

/// In the schema's order.
const WORDS: Field = Field::from_field_id(0);
const TITLE: Field = Field::from_field_id(1);
const TEXT: Field = Field::from_field_id(2);

pub struct Index(Searcher);

fn schema() -> Schema {
    let stemmed =
        TextFieldIndexing::default().set_tokenizer("en_stem").set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    schema.add_text_field("words", TextOptions::default().set_indexing_options(stemmed));
    schema.add_text_field("title", STORED);
    schema.add_text_field("text", STORED);
    schema.build()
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
            tantivy::doc!(WORDS => whole_text(&passage), TITLE => passage.title, TEXT => passage.text);
        writer.add_document(document).map(drop).map_err(failed)
    })?;
    writer.commit().and_then(|_| writer.wait_merging_threads()).map_err(failed)?;
    Ok(result)
}

fn contents_hash(paths: &[PathBuf]) -> Result<String> {
    let mut hash = Sha256::new();
    for path in paths {
        let length = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
        hash.update(length.map_err(|error| files::unreadable(path, &error))?.to_le_bytes());
        hash.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    }
    Ok(format!("{:x}", hash.finalize()))
}

impl Index {
    /// It is cached under a hash of the files, so an edited document is never missed.
    pub fn of_corpus(corpus: &str, words: usize, skip_bad: bool) -> Result<Self> {
        let paths = documents::files_of(Path::new(corpus))?;
        let name = files::fingerprint(&(LAYOUT, contents_hash(&paths)?, words, skip_bad));
        let folder = files::cache().join("corpora").join(name);
        let _lock = files::wait_for_lock(&files::with_suffix(&folder, ".lock"))?;
        if !folder.is_dir() {
            info!("Indexing {corpus}");
            let draft = files::with_suffix(&folder, ".draft");
            fs::remove_dir_all(&draft).ok();
            fs::create_dir_all(&draft).map_err(files::unwritable(&draft))?;
            let count = fill(&tantivy::Index::create_in_dir(&draft, schema()).map_err(failed)?, |add| {
                documents::each_passage(corpus, &paths, words, skip_bad, add)
            })?;
            fs::rename(&draft, &folder).map_err(files::unwritable(&folder))?;
            info!("Indexed {count} passages from {} files", paths.len());
        }
        Self::over(&tantivy::Index::open_in_dir(folder).map_err(failed)?)
    }

    pub fn of_passages<'a>(passages: impl Iterator<Item = &'a Passage>) -> Result<Self> {
        let (index, mut seen) = (tantivy::Index::create_in_ram(schema()), HashSet::new());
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
            .token_stream(question)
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
            let text = |field| {
                document.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned()
            };
            Ok(Passage { title: text(TITLE), text: text(TEXT) })
        };
        best.into_iter().map(passage).collect()
    }
}
