//! Markdown, which is also what the readers of PDF and DOCX give.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{
    draft::{Block, Draft},
    html::Page,
};

/// Its title is its front matter's, or else the heading that it opens with.
pub fn read(source: &str, draft: Draft) -> Draft {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_STRIKETHROUGH;
    let (mut page, mut markup, mut within) = (Page::new(draft), String::new(), None);
    for event in Parser::new_ext(source, options) {
        let draft = &mut page.draft;
        match event {
            Event::Start(tag @ (Tag::MetadataBlock(_) | Tag::CodeBlock(_))) => within = Some(tag),
            Event::End(TagEnd::MetadataBlock(_) | TagEnd::CodeBlock | TagEnd::List(_)) => {
                within = None;
                draft.end_run();
            }
            Event::Text(text) | Event::Code(text) => match within {
                Some(Tag::MetadataBlock(_)) => {
                    if let Some(title) = text.lines().find_map(|line| line.strip_prefix("title:")) {
                        draft.title = title.trim().trim_matches(['"', '\'']).into();
                    }
                }
                Some(_) => text.lines().for_each(|line| {
                    draft.start(Block::Line);
                    draft.write(line);
                }),
                None => draft.write(&text),
            },
            Event::Html(line) => markup.push_str(&line),
            Event::End(TagEnd::HtmlBlock) => page.read(&std::mem::take(&mut markup)),
            Event::InlineHtml(tag) if tag.starts_with("<br") => draft.write(" "),
            Event::InlineHtml(tag) if &*tag == "<sup>" => draft.write(" ^"),
            Event::SoftBreak | Event::HardBreak => draft.wrap(),
            Event::Start(Tag::Heading { .. }) => draft.start(Block::Heading),
            Event::Start(Tag::Paragraph) => draft.start(Block::Paragraph),
            Event::Start(Tag::Item) => {
                draft.start(Block::Line);
                draft.write("- ");
            }
            Event::Start(Tag::Table(_)) => draft.start_table(),
            Event::Start(Tag::TableHead | Tag::TableRow) => draft.start(Block::Row),
            Event::End(TagEnd::TableCell) => draft.end_cell(),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::Table) => {
                draft.close()
            }
            _ => {}
        }
    }
    page.draft
}
