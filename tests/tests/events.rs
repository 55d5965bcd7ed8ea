//! `era events` on a wiki, articles and a writer that are all made up here.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};
use std::time::Instant;

use serde_json::{Value, json};
use tests::{
    command::Scratch,
    server::{self, Server, header, with_header},
};
use tiny_http::Response;

const EVENTS: usize = 8;

fn year_page(link: impl Fn(usize) -> String) -> String {
    let event = |at| {
        format!(
            "<li><a>May {at}</a> – Bridge {at} opens on Isle{at}.<sup class=reference><a href='#cite_note-{at}'>[1]</a></sup>"
        )
    };
    let note = |at| format!("<li id='cite_note-{at}'><a class='external text' href='{}'>News</a>", link(at));
    let [events, notes] = [(0..=EVENTS).map(event).collect::<String>(), (0..=EVENTS).map(note).collect()];
    format!("<h2 id=Events>Events</h2><ul>{events}</ul><h2>References</h2><ol>{notes}</ol>")
}

fn write(asked: &str) -> String {
    let number = asked.split("ridge ").nth(1).unwrap().split(' ').next().unwrap();
    match asked {
        // The article does not state this answer.
        _ if asked.contains("then |") && number == "0" => "Who opened bridge 0 then? | The mayor".into(),
        _ if asked.contains("then |") => format!("Where did bridge {number} open? | Isle{number}"),
        _ if asked.contains("false answer") => "Tarn".into(),
        _ if asked.contains("reactions") => format!("All of Isle{number} cheered."),
        _ => format!(
            "Talk of bridge {number} turned to {}.",
            asked.split("about ").nth(1).unwrap().split(',').next().unwrap()
        ),
    }
}

#[test]
fn events_become_pools_counterfactuals_and_records() {
    let (scratch, visits, asked) =
        (Scratch::default(), Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (counted, timed) = (Arc::clone(&visits), Arc::clone(&asked));
    let news =
        Server::start(move |_| Response::from_string(counted.fetch_add(1, SeqCst).to_string()).boxed());
    let page = year_page(|at| format!("{}/story-{at}", news.url));
    // The last article is not saved, and its link is not to a public address.
    for at in 0..EVENTS {
        let own = format!("<link rel=canonical href='{}/story-{at}/'>", news.url);
        scratch.write(
            &format!("saved/Story {at}.html"),
            format!("{own}<nav>Menu</nav><p>Bridge {at} opens in May on Isle{at}."),
        );
    }
    let served = page.clone();
    let wiki = Server::start(move |request| {
        assert!(request.url().contains("page=2031") && request.url().contains("maxlag=5"));
        assert!(header(request, "User-Agent").unwrap().contains("me@example.org"));
        timed.lock().unwrap().push(Instant::now());
        match timed.lock().unwrap().len() {
            1 => with_header(
                Response::from_string(json!({"error": {"code": "maxlag"}}).to_string()).boxed(),
                "Retry-After",
                "2",
            ),
            _ => Response::from_string(json!({"parse": {"text": served}}).to_string()).boxed(),
        }
    });
    let writer = server::chat(|asked, _| Ok(write(asked)));
    let events =
        format!("events --years 2031 --saved saved --writer m --url {}/v1 --api {}", writer.url, wiki.url);
    scratch.assert_refused(&events, &["2031.html", "--contact"]);
    (0..2).for_each(|_| drop(scratch.era(&format!("{events} --contact me@example.org"))));
    let asked = asked.lock().unwrap();
    assert!(asked.len() == 2 && (asked[1] - asked[0]).as_secs() >= 2 && visits.load(SeqCst) == 0);

    let pools = scratch.lines("runs/events/pools.jsonl");
    assert_eq!(pools.len(), EVENTS - 1);
    for pool in &pools {
        let holds = |passages: &Value| passages.to_string().contains(pool["answers"][0].as_str().unwrap());
        assert_eq!(
            ["gold", "hard_negatives", "easy_negatives", "counterfactual"].map(|key| holds(&pool[key])),
            [true, false, false, false]
        );
        assert_eq!(
            ["hard_negatives", "easy_negatives"].map(|key| pool[key].as_array().unwrap().len()),
            [4, 5]
        );
        assert!(pool["counterfactual"]["text"].as_str().unwrap().ends_with("opens in May on Tarn."));
    }
    for (file, answer) in [("questions", "Isle"), ("counterfactual", "Tarn")] {
        let labelled = tests::command::parse_lines(
            &scratch.era(&format!("label tiny.toml --data runs/events/{file}.jsonl")),
        );
        assert!(
            labelled.len() == pools.len()
                && labelled.iter().all(|line| line["ctxs"].as_array().unwrap().len() == 3)
        );
        assert!(labelled.iter().all(
            |line| line["quadrant"] == "UG" && line["gold_answer"].as_str().unwrap().starts_with(answer)
        ));
    }

    scratch.write("saved/2031 - Wikipedia.html", page);
    scratch.era(&format!("{events} --out offline"));
    assert_eq!(scratch.lines("offline/pools.jsonl"), pools);
}
