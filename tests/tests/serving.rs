//! `era serve`, and `era ask` on a pipe.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tests::{
    PASSAGE, QUESTION,
    command::{Scratch, parse_lines, question},
    serving::{Serving, reply},
};

const ASSESS: &str = "POST /v1/assess";

fn trained() -> Scratch {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    scratch
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 120);
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn its_assessments_are_those_of_ask_alone_listed_or_at_once() {
    let (scratch, mut records) = (Scratch::default(), (0..6).map(question).collect::<Vec<_>>());
    records[0]["response"] = "1931".into();
    scratch.write_lines("some.jsonl", &records);
    let (asked, serving) =
        (parse_lines(&scratch.era("ask --data some.jsonl --json")), Serving::start(&scratch, ""));
    assert_eq!(serving.post("/v1/assess", &json!(records)), json!(asked));
    thread::scope(|scope| {
        for (record, wanted) in records.iter().zip(&asked) {
            scope.spawn(|| assert_eq!(serving.post("/v1/assess", record), *wanted));
        }
    });
    assert!(
        serving.metric("era_batch_questions_sum") == 12.0
            && serving.metric("era_batch_questions_count") < 7.0
    );

    records[2]["max_error"] = 0.3.into();
    scratch.write_lines("one.jsonl", &records[2..3]);
    assert_eq!(
        serving.post("/v1/assess", &records[2]),
        parse_lines(&scratch.era("ask --data one.jsonl --json --max-error 0.3"))[0]
    );
}

#[test]
fn it_chats_as_openais_clients_expect_from_documents_or_its_corpus() {
    let scratch = Scratch::default();
    scratch.write("docs/bridges.md", PASSAGE);
    let serving = Serving::start(&scratch, "--corpus docs");
    let mut request = json!({"model": "any", "temperature": 1, "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": QUESTION}]}]});
    let whole = serving.post("/v1/chat/completions", &request);
    assert_eq!(
        whole["choices"][0],
        json!({"index": 0, "message": {"role": "assistant", "content": "1931"}, "finish_reason": "stop"})
    );
    assert_eq!(whole["assessment"]["evidence"]["source"], "bridges.md");

    (request["stream"], request["documents"]) =
        (true.into(), json!([{"title": "Lake", "text": "It freezes in winter."}]));
    let (_, events) = serving.send("POST /v1/chat/completions", &[], &request.to_string());
    let chunks = parse_lines(
        &events.strip_suffix("data: [DONE]\n\n").unwrap().replace("data: ", "").replace("\n\n", "\n"),
    );
    assert!(
        chunks[0]["choices"][0]["delta"]["content"] == "I don't know"
            && chunks[1]["assessment"]["answer"].is_null()
    );

    let get =
        |path: &str| serde_json::from_str::<Value>(&serving.send(&format!("GET {path}"), &[], "").1).unwrap();
    assert_eq!(get("/v1/models")["data"][0]["id"], "shipped");
    let api = get("/openapi.json");
    for key in whole["assessment"].as_object().unwrap().keys() {
        assert!(api["components"].to_string().contains(&format!("\"{key}\":")), "{key} is not described");
    }
}

#[test]
fn each_bad_request_gets_its_status_and_the_server_goes_on() {
    let scratch = trained();
    let serving = Serving::start(&scratch, "--adapter run --api-key sesame --queue 2 --max-body-mb 1");
    let (key, good) = ("Authorization: Bearer sesame", question(0).to_string());
    let own_origin = format!("Origin: http://{}", serving.address);
    let cases: [(&str, &[&str], &str, u16, &str); 12] = [
        (ASSESS, &[], &good, 401, "key"),
        (ASSESS, &["Authorization: Bearer sesam"], &good, 401, "key"),
        (ASSESS, &[key, "Origin: https://elsewhere.example"], &good, 403, "Origin"),
        (ASSESS, &[key], "{\"question\": ", 400, "JSON"),
        (ASSESS, &[key], &format!("[{good}, 7]"), 400, "record 2"),
        (ASSESS, &[key], r#"{"question": "Why?", "max_error": 0}"#, 400, "no threshold"),
        (ASSESS, &[key], &json!({"question": "Why? ".repeat(999)}).to_string(), 400, "Shorten"),
        (ASSESS, &[key], &format!("[{good}, {good}, {good}]"), 413, "--queue"),
        (ASSESS, &[key], &" ".repeat((1 << 20) + 1), 413, "--max-body-mb"),
        ("GET /v1/assess", &[key], "", 405, "method"),
        ("GET /health", &[], "", 200, "ok"),
        (ASSESS, &[key, &own_origin], &good, 200, "kappa"),
    ];
    for (request, headers, body, status, mention) in cases {
        let found = serving.send(request, headers, body);
        assert!(
            found.0 == status && found.1.contains(mention),
            "{request} {headers:?} {body:.60}: {found:?}"
        );
    }

    let open = Serving::start(&scratch, "--adapter run --allow-host era.example");
    assert_eq!(
        ["Host: rebound.example:8000", "Host: ERA.example", "Host: [::1]:1"]
            .map(|host| open.send(ASSESS, &[host], &good).0),
        [403, 200, 200]
    );
    scratch.assert_refused("serve --host 0.0.0.0", &["--api-key", "--no-api-key"]);
    scratch.assert_refused(
        &format!("serve --port {}", open.address.rsplit(':').next().unwrap()),
        &["cannot listen", "--port"],
    );
    scratch.assert_refused("serve --page run", &["not the built page"]);
}

#[test]
#[cfg(unix)]
fn a_full_queue_refuses_a_client_that_left_is_dropped_and_sigterm_drains() {
    let mut serving = Serving::start(&Scratch::default(), "--queue 16");
    let slow = |number: usize| json!({"question": "Is this secret?", "context": format!("{number}. {}", [PASSAGE; 20].join(" "))});
    let list = json!((0..16).map(slow).collect::<Vec<_>>()).to_string();
    let first = serving.open(ASSESS, &[], &list);
    wait_until(|| serving.metric("era_batch_questions_sum") == 16.0);
    let leaving = serving.open(ASSESS, &[], &list);
    wait_until(|| serving.metric("era_queued_questions") == 32.0);
    assert_eq!(serving.send(ASSESS, &[], &slow(0).to_string()).0, 429);
    drop(leaving);
    wait_until(|| serving.metric(r#"era_requests_total{path="/v1/assess",status="499"}"#) == 1.0);
    assert_eq!(serving.metric("era_queued_questions"), 16.0);

    assert!(
        Command::new("sh").args(["-c", &format!("kill {}", serving.child.id())]).status().unwrap().success()
    );
    assert_eq!(reply(first).0, 200);
    assert!(serving.child.wait().unwrap().success() && !serving.notes().contains("secret"));
}

#[test]
fn ask_answers_each_line_before_the_next_is_sent() {
    let scratch = trained();
    let mut child = scratch
        .command("ask --adapter run --data - --json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for number in 0..3 {
        writeln!(input, "{}", question(number)).unwrap();
        assert_eq!(parse_lines(&output.next().unwrap().unwrap())[0]["id"], format!("q{number}"));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs Python with openai, LangChain and transformers: `cargo xtask soak` runs it"]
fn soak_the_guides_examples_give_the_answer() {
    let (scratch, guide) =
        (Scratch::default(), std::fs::read_to_string(tests::repository().join("docs/serving.md")).unwrap());
    scratch.era("export --format merged --out merged");
    let (serving, python) =
        (Serving::start(&scratch, ""), std::env::var("ERA_PYTHON").unwrap_or("python3".into()));
    let examples: Vec<_> =
        guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    assert_eq!(examples.len(), 4);
    for (language, code) in examples {
        let mut program = Command::new(if language == "sh" { "sh" } else { &python });
        let output = program
            .args(["-c", &code.replace("127.0.0.1:8000", &serving.address)])
            .current_dir(scratch.path(""))
            .output();
        assert!(tests::command::stdout(output.unwrap()).contains("Edda Quillon"), "{code}");
    }
}
