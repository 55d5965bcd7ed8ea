//! Documents as people save them. `tests/oracle/documents.py` wrote the manual.

use std::{fs, io::Write, time::Instant};

use documents::{Error, read};
use flate2::write::GzEncoder;
use shared::cutting::{PAGE_BREAK, cut};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/../../tests/fixtures/documents/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn text(name: &str, source: impl AsRef<[u8]>) -> String {
    read(name, source.as_ref()).unwrap().whole.text
}

#[test]
fn one_manual_reads_alike_in_every_format_and_under_any_name() {
    let wanted = read("manual.md", &fixture("manual.md")).unwrap().whole;
    assert!(wanted.title == "Orvane K2 kettle" && wanted.text.contains("\n| Base |  | 24 euros |\n"));
    for name in ["manual.html", "manual.docx", "manual.pdf"] {
        let mut gzipped = GzEncoder::new(Vec::new(), Default::default());
        gzipped.write_all(&fixture(name)).unwrap();
        for found in [
            read(name, &fixture(name)),
            read(&format!("{}.GZ", name.to_uppercase()), &gzipped.finish().unwrap()),
        ] {
            let found = found.unwrap().whole;
            assert_eq!(
                (&found.title, found.text.replace(PAGE_BREAK, "")),
                (&wanted.title, wanted.text.clone()),
                "{name}"
            );
        }
    }
    assert_eq!(text("download", fixture("manual.pdf")), text("manual.pdf", fixture("manual.pdf")));
}

#[test]
fn a_pdfs_passages_know_their_pages_and_headings() {
    let passages = cut(&read("manual.pdf", &fixture("manual.pdf")).unwrap().whole, 100);
    let place = |words: &str| {
        passages.iter().find(|passage| passage.text.contains(words)).unwrap().origin.citation().unwrap()
    };
    assert_eq!(
        ["1.7 litres", "vinegar", "K2-130"].map(place),
        ["page 1, under “First use”", "page 2, under “Cleaning”", "page 3, under “Spare parts”"]
    );
}

#[test]
fn what_cannot_be_read_says_why() {
    assert_eq!(read("scan.pdf", &fixture("scan.pdf")).unwrap_err(), Error::Scanned);
    assert_eq!(read("program", b"\x7fELF\x02\0\0").unwrap_err(), Error::Unsupported);
    assert_eq!(read("old.txt", b"Fine\ncaf\xe9").unwrap_err(), Error::NotUtf8(2));
    for name in ["manual.pdf", "manual.docx"] {
        assert!(matches!(read(name, &fixture(name)[..300]), Err(Error::Damaged(_))), "{name}");
    }
}

#[test]
fn plain_text_loses_only_the_line_breaks_that_made_it_fit() {
    let source = "Refunds\n=======\n\nGoods may be returned to any of our shops within thirty\nDays of purchase, if the box is un\u{ad}opened and ﬁt\nfor sale.\n\nTotal: 4\nDue: May\n\nPart\tCode\tPrice\nBase\t\t24\n";
    let wanted = "# Refunds\n\nGoods may be returned to any of our shops within thirty Days of purchase, if the box is unopened and fit for sale.\n\n\
                  Total: 4\nDue: May\n\n| Part | Code | Price |\n| Base |  | 24 |";
    let utf16: Vec<u8> = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in
        [source.into(), source.replace('\n', "\r\n").into(), source.replace('\n', "\r").into(), utf16]
    {
        assert_eq!(text("README", saved), wanted);
    }
    assert_eq!(text("a.md", "東京は日本の\n首都です。"), "東京は日本の首都です。");
}

#[test]
fn markup_gives_its_title_and_its_prose() {
    let page = "<title>The &amp; bridge</title><nav>Home</nav><script>x = '<p>'</script><p>It <b>open</b>ed in 1931<sup><a>2</a></sup>, 3<sup>rd</sup>\
                <aside>Share</aside><main><aside>Mind</aside><ul><li><p>One<li>Two</ul>";
    let page = read("a.html", page.as_bytes()).unwrap().whole;
    assert_eq!(
        (&*page.title, &*page.text),
        ("The & bridge", "It opened in 1931 ^2, 3rd\n\nMind\n\n- One\n- Two")
    );
    let notes = "---\ntitle: 'Refunds'\n---\n# Overview\n<!--\nNot 1930\n-->\n\n- It<br>**open**ed\n- in [1931](http://example.org).";
    let notes = read("a.md", notes.as_bytes()).unwrap().whole;
    assert_eq!((&*notes.title, &*notes.text), ("Refunds", "# Overview\n\n- It opened\n- in 1931."));
}

#[test]
fn a_cell_stays_under_its_header_whatever_spans_it() {
    let table = "<table><tr><th>Part<th>Size<th>Price<tr><td rowspan=2>Lid<td><p>S</p><p>or M</p><td>4<tr><td>L<td>5<tr><td colspan=2>All<td>9</table>";
    assert_eq!(
        text("a.html", table),
        "| Part | Size | Price |\n| Lid | S or M | 4 |\n|  | L | 5 |\n| All |  | 9 |"
    );
}

#[test]
fn deep_nesting_takes_no_longer_than_its_length() {
    let start = Instant::now();
    assert_eq!(text("a.html", "<div>".repeat(200_000) + "Deep"), "Deep");
    assert!(start.elapsed().as_secs() < 20, "a tree of that depth takes minutes to build");
}
