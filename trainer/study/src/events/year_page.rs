//! The Events section of a year's page, as MediaWiki renders it.

use std::collections::HashMap;

use dom_query::{Document, Selection};

#[derive(Debug, PartialEq)]
pub struct Event {
    pub year: u16,
    /// With its date.
    pub text: String,
    pub links: Vec<String>,
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Those that cite something.
pub fn events(html: &str, year: u16) -> Vec<Event> {
    let page = Document::from(html);
    let links = |note: &Selection<'_>| -> Vec<String> {
        let all = note
            .select("a.external[href^='http']")
            .iter()
            .filter_map(|link| link.attr("href"))
            .map(String::from);
        all.collect()
    };
    let notes: HashMap<String, Vec<String>> = page
        .select("li[id^='cite_note']")
        .iter()
        .filter_map(|note| Some((note.attr("id")?.into(), links(&note))))
        .collect();

    let (mut cited, mut within) = (Vec::new(), false);
    for element in page.select("h2, li").iter() {
        if element.is("h2") {
            within = element.text().trim().starts_with("Events");
        } else if within && !element.select("li").exists() {
            let marks = element.select("sup a[href*='#cite_note']").iter();
            let links = marks.filter_map(|mark| notes.get(mark.attr("href")?.rsplit('#').next()?).cloned());
            cited.push((links.flatten().collect::<Vec<_>>(), element));
        }
    }
    page.select("sup.reference, style").remove();
    let event = |(links, item): (Vec<String>, Selection<'_>)| {
        // A day with several events has them in a list of its own.
        let day = Some(item.parent().parent())
            .filter(|outer| outer.is("li"))
            .map(|outer| outer.select_single("a").text());
        let text = words(&day.map_or(item.text().to_string(), |day| format!("{day} – {}", item.text())));
        (!links.is_empty()).then_some(Event { year, text, links })
    };
    cited.into_iter().filter_map(event).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_have_their_day_and_links_and_other_sections_are_left_out() {
        let cite = |note: u32| format!("<sup class=reference><a href='#cite_note-{note}'>[{note}]</a></sup>");
        let note = |note: u32| {
            format!(
                "<li id='cite_note-{note}'><a href='#back'>^</a> <a class='external text' href='https://news.example/{note}'>It</a>"
            )
        };
        let page = format!(
            "<ul><li>Contents{0}</ul><div class='mw-heading mw-heading2'><h2 id=Events>Events</h2></div><h3>May</h3><ul>\
             <li><a>May 1</a> – A <a>bridge</a> opens.{0}{1}<li><a>May 2</a><ul><li>A dam is built.{1}<li>Nothing is cited.</ul></ul>\
             <h2><span id=Deaths>Deaths</span></h2><ul><li>Someone{0}</ul><ol class=references>{2}{3}</ol>",
            cite(1),
            cite(2),
            note(1),
            note(2)
        );
        let event = |text: &str, notes: &[u32]| Event {
            year: 2031,
            text: text.into(),
            links: notes.iter().map(|note| format!("https://news.example/{note}")).collect(),
        };
        assert_eq!(
            events(&page, 2031),
            [event("May 1 – A bridge opens.", &[1, 2]), event("May 2 – A dam is built.", &[2])]
        );
    }
}
