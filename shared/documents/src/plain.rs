//! Plain text: its underlined headings, and its paragraphs without the line breaks that only made them fit.

use shared::{Passage, cutting::PAGE_BREAK};

use crate::draft::{Block, Draft};

/// A shorter line was ended on purpose, unless its sentence goes on.
const WRAPPED_BYTES: usize = 50;

fn is_rule(line: &str) -> bool {
    line.len() >= 3
        && line.starts_with(['=', '-', '~', '^', '*', '#', '_'])
        && line.bytes().all(|byte| byte == line.as_bytes()[0])
}

fn starts_an_item(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    let is_number = first
        .strip_suffix(['.', ')'])
        .is_some_and(|number| number.len() <= 2 && number.parse::<u8>().is_ok());
    is_number || ["-", "*", "•", "+"].contains(&first)
}

/// Two columns are enough with bars or tabs. Spaces may be a justified line's.
fn cells(line: &str) -> Option<Vec<&str>> {
    let trimmed = line.trim();
    match trimmed.strip_prefix('|').and_then(|rest| rest.strip_suffix('|')) {
        Some(inner) => Some(inner.split('|').collect()),
        None => trimmed.contains('\t').then(|| line.split('\t').collect()),
    }
}

pub fn read(source: &str) -> Passage {
    let mut draft = if source.contains(PAGE_BREAK) { Draft::paged() } else { Draft::default() };
    for (number, page) in (1..).zip(source.split(PAGE_BREAK)) {
        draft.turn_to(number);
        let lines: Vec<&str> = page.split("\r\n").flat_map(|part| part.split(['\n', '\r'])).collect();
        for block in lines.split(|line| line.trim().is_empty()) {
            read_block(block, &mut draft);
        }
    }
    draft.finish()
}

fn read_block(lines: &[&str], draft: &mut Draft) {
    let (mut before, mut is_table) = ("", false);
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !is_rule(line.trim())) {
        let (text, is_underlined) = (line.trim(), lines.get(at + 1).is_some_and(|next| is_rule(next.trim())));
        if let Some(cells) = cells(line) {
            (!is_table).then(|| draft.start_table());
            if !cells.iter().all(|cell| cell.contains('-') && cell.trim_matches(['-', ':', ' ']).is_empty()) {
                draft.start(Block::Row);
                for cell in cells {
                    draft.write(cell);
                    draft.end_cell();
                }
                draft.close();
            }
            (before, is_table) = ("", true);
            continue;
        }
        let marked = text
            .strip_prefix('#')
            .and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
            .filter(|_| lines.len() == 1);
        let is_heading = marked.is_some() || is_underlined && before.is_empty();
        let is_wrapped =
            before.len() >= WRAPPED_BYTES || !before.is_empty() && text.starts_with(char::is_lowercase);
        match is_wrapped && !starts_an_item(text) && !text.contains("   ") {
            true => draft.wrap(),
            false => draft.start(if is_heading { Block::Heading } else { Block::Line }),
        }
        draft.write(marked.unwrap_or(text));
        (before, is_table) = (if is_heading { "" } else { text }, false);
    }
    draft.end_run();
}
