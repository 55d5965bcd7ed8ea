//! The passages of a corpus: a folder of text, Markdown and HTML, or a file with a passage in each record.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use shared::Passage;
use support::{Error, Result, refuse};
use tracing::warn;
use walkdir::WalkDir;

use super::cut;
use crate::{
    formats::{self, BadRow, ReadingHints},
    passages::{names_passage_part, passages_of},
    read_text,
    reader::Skipped,
};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn reader_of(path: &Path) -> Option<fn(&str) -> Passage> {
    match extension(path).as_str() {
        "txt" | "text" | "rst" => Some(|text| Passage::untitled(text.to_owned())),
        "md" | "markdown" | "mdx" => Some(markdown),
        "html" | "htm" | "xhtml" => Some(html),
        _ => None,
    }
}

pub fn is_document(path: &Path) -> bool {
    reader_of(path).is_some()
}

/// In a fixed order. Hidden files and folders are left out.
pub fn files_of(corpus: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(corpus).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let (mut files, mut others) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let entry = entry
            .map_err(|error| Error::Input(format!("cannot read the corpus: {error}. Check the path")))?;
        match entry.file_type().is_file() {
            true if entry.depth() == 0 || is_document(entry.path()) => files.push(entry.into_path()),
            true => drop(others.insert(extension(entry.path()))),
            false => {}
        }
    }
    let remedy = "Only .txt, .md and .html files are read from a folder";
    if files.is_empty() {
        refuse!("{} has no document. {remedy}; give a file of passages by its own name", corpus.display());
    }
    if !others.is_empty() {
        warn!("the files of {} that end in {others:?} are left out. {remedy}", corpus.display());
    }
    Ok(files)
}

pub fn each_passage(
    corpus: &str,
    files: &[PathBuf],
    words: usize,
    skip_bad: bool,
    mut take: impl FnMut(Passage) -> Result<()>,
) -> Result<usize> {
    let (mut skipped, mut count) = (Skipped::new(corpus, skip_bad), 0);
    let mut take_cut = |Passage { title, text }: Passage, words: usize| {
        let passages = cut(&text, words);
        count += passages.len();
        passages.into_iter().try_for_each(|text| take(Passage { title: title.clone(), text }))
    };
    for path in files {
        let source = path.display().to_string();
        if let Some(read) = reader_of(path) {
            match read_text(&source).map(|text| read(&text)) {
                Ok(Passage { title, text }) if title.is_empty() => {
                    let name = path.file_stem().unwrap_or_default().to_string_lossy();
                    take_cut(Passage { title: name.replace(['_', '-'], " "), text }, words)?;
                }
                Ok(document) => take_cut(document, words)?,
                Err(error) => skipped.add(BadRow { error, record: source.into() })?,
            }
            continue;
        }
        let sought = ReadingHints {
            weight: &|cell| names_passage_part(cell).into(),
            sheet: None,
            is_text: &|_| false,
        };
        formats::read_rows(&source, sought, &mut |row| match row
            .map(|line| passages_of(&line.fields).ok_or(line))
        {
            Ok(Ok(passages)) => passages.into_iter().try_for_each(|passage| {
                // Someone has cut these already, so only a much longer one is cut again.
                let is_short = passage.text.split_whitespace().count() <= 2 * words;
                take_cut(passage, if is_short { 2 * words } else { words })
            }),
            Ok(Err(line)) => skipped.add(BadRow {
                error: line.bad_field("text", "the passage's text"),
                record: line.fields.into(),
            }),
            Err(bad) => skipped.add(bad),
        })?;
    }
    skipped.finish(corpus, count).map(|_| count)
}

/// Its title is its front matter's, or else its first heading.
fn markdown(source: &str) -> Passage {
    let (mut document, mut is_hidden, mut markup) = (Passage::default(), false, String::new());
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
    {
        let text = &mut document.text;
        match event {
            Event::Start(Tag::MetadataBlock(_)) => is_hidden = true,
            Event::End(TagEnd::MetadataBlock(_)) => is_hidden = false,
            Event::Text(words) | Event::Code(words) if !is_hidden => text.push_str(&words),
            Event::Text(front_matter) => {
                if let Some(title) = front_matter.lines().find_map(|line| line.strip_prefix("title:")) {
                    document.title = title.trim().trim_matches(['"', '\'']).into();
                }
            }
            Event::Html(line) => markup.push_str(&line),
            Event::End(TagEnd::HtmlBlock) => {
                *text += &format!("{}\n\n", html(&std::mem::take(&mut markup)).text)
            }
            Event::InlineHtml(tag) if tag.starts_with("<br") => text.push(' '),
            Event::End(TagEnd::Heading(_)) if document.title.is_empty() && !text.contains('\n') => {
                document.title = std::mem::take(text)
            }
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableCell) => text.push(' '),
            Event::Start(Tag::List(_) | Tag::CodeBlock(_) | Tag::BlockQuote(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::CodeBlock
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => text.push_str("\n\n"),
            _ => {}
        }
    }
    document
}

/// Without what a reader would skip.
pub fn html(source: &str) -> Passage {
    let page = dom_query::Document::from(source);
    let title =
        [page.select_single("title"), page.select_single("h1")].map(|one| one.text().trim().to_owned());
    page.select("head, script, style, noscript, template, nav, footer, svg, [hidden]").remove();
    page.select("aside:not(main *, article *, .admonition, .footnote)").remove();
    // A footnote's number or a power must not join the number before it.
    for raised in page.select("sup").iter().filter(|one| one.text().starts_with(char::is_numeric)) {
        raised.prepend_html(" ^");
    }
    page.select("dt, dd, summary, figcaption, caption").append_html(" ");
    Passage {
        title: title.into_iter().find(|title| !title.is_empty()).unwrap_or_default(),
        text: page.formatted_text().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_gives_its_title_and_its_prose() {
        let page = "<title>The &amp; bridge</title><nav>Home</nav><script>x = 1</script><p>It <b>open</b>ed</p><dl><dt>in<dd>1931.";
        let notes = "---\nlayout: post\n---\n# The & bridge\n\n<!--\nNot 1930\n-->\n\n- It<br>**open**ed\n- in [1931](http://example.org).";
        for Passage { title, text } in [html(page), markdown(notes)] {
            assert_eq!(
                (title.as_str(), cut(&text, 9)),
                ("The & bridge", vec!["It opened in 1931.".to_owned()])
            );
        }
    }

    #[test]
    fn neighbours_stay_apart_and_notes_stay_in() {
        let page = html(
            "<aside>Share</aside><main><p>In 1931<sup><a>2</a></sup>, 3<sup>rd</sup><aside>Mind</aside>",
        );
        assert_eq!(cut(&page.text, 9), ["In 1931 ^2, 3rd Mind"]);
        let notes =
            markdown("---\ntitle: 'Refunds'\n---\n# Overview\n- Run\n  ```\n  era\n  ```\n- Say\n  > so");
        assert_eq!(notes.title, "Refunds");
        assert_eq!(cut(&notes.text, 9), ["Overview Run era Say so"]);
    }
}
