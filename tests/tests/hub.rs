//! A hub that refuses, stalls, cuts and corrupts.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::{Command, Output, Stdio},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Instant,
};

use serde_json::json;
use sha2::{Digest, Sha256};
use tests::{
    command::{Scratch, assert_failure, question, stdout},
    fixture,
    server::{Server, header, with_header},
};
use tiny_http::{Method, Response};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Has the tiny Llama, which is sharded, as `OWNER/model`. The owner's name says how it misbehaves.
fn hub() -> Server {
    let [was_busy, was_flaky, was_limited] = [false; 3].map(AtomicBool::new);
    Server::start(move |request| {
        let parts: Vec<&str> = request.url().split('/').skip(1).collect();
        let wait = |seconds| with_header(Response::empty(429).boxed(), "Retry-After", seconds);
        match parts[..] {
            ["api", "models", "absent", ..] => Response::empty(404).boxed(),
            ["api", "models", "broken", ..] => Response::empty(500).boxed(),
            ["api", "models", "swamped", ..] => wait("86400"),
            ["api", "models", "busy", ..] if !was_busy.swap(true, SeqCst) => wait("3"),
            ["api", "models", "limited", ..] if !was_limited.swap(true, SeqCst) => {
                with_header(Response::empty(429).boxed(), "RateLimit", r#""api";r=0;t=4"#)
            }
            ["api", "models", _, "model", "revision", "main" | "v1"] => {
                Response::from_string(json!({"sha": COMMIT}).to_string()).boxed()
            }
            ["questions.jsonl"] => Response::from_string(
                (0..40).map(|number| format!("{}\n", question(number))).collect::<String>(),
            )
            .boxed(),
            ["gated", ..] if header(request, "Authorization") != Some("Bearer secret") => {
                Response::empty(401).boxed()
            }
            [owner, "model", "resolve", COMMIT, name] if fixture("llama").join(name).is_file() => {
                let mut bytes = fs::read(fixture("llama").join(name)).unwrap();
                if *request.method() == Method::Head {
                    return with_header(
                        Response::empty(200).boxed(),
                        "X-Linked-Etag",
                        &format!("\"{:x}\"", Sha256::digest(bytes)),
                    );
                }
                if name.ends_with(".safetensors")
                    && (owner == "corrupt" || owner == "flaky" && !was_flaky.swap(true, SeqCst))
                {
                    *bytes.last_mut().unwrap() ^= 1;
                }
                let bounds =
                    header(request, "Range").and_then(|range| range["bytes=".len()..].split_once('-'));
                if let Some((Ok(first), Ok(last))) =
                    bounds.map(|(first, last)| (first.parse::<usize>(), last.parse::<usize>()))
                {
                    let piece = Response::from_data(&bytes[first..bytes.len().min(last + 1)])
                        .with_status_code(206)
                        .boxed();
                    return with_header(
                        piece,
                        "Content-Range",
                        &format!("bytes {first}-{last}/{}", bytes.len()),
                    );
                }
                let start = header(request, "Range")
                    .map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap());
                if (owner, name) == ("resuming", "tokenizer.json") && start != Some(899) {
                    return Response::empty(404).boxed();
                }
                Response::from_data(bytes.split_off(start.unwrap_or(0)))
                    .with_status_code(if start.is_some() { 206 } else { 200 })
                    .boxed()
            }
            _ => Response::empty(404).boxed(),
        }
    })
}

fn command(scratch: &Scratch, endpoint: &str, owner: &str) -> Command {
    let mut command =
        scratch.command(&format!("label tiny.toml --data questions.jsonl --model {owner}/model"));
    command
        .env("HF_HOME", scratch.path("hf"))
        .env("HF_ENDPOINT", endpoint)
        .env("HF_HUB_DOWNLOAD_TIMEOUT", "1");
    for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"] {
        command.env_remove(name);
    }
    command
}

fn label(scratch: &Scratch, endpoint: &str, owner: &str) -> Output {
    command(scratch, endpoint, owner).output().unwrap()
}

#[test]
fn each_refusal_has_its_own_message() {
    let (scratch, hub) = (Scratch::default(), hub());
    for (owner, status, mentions) in [
        ("absent", 2, ["no model absent/model", "Check the model's name"]),
        ("gated", 2, ["gated", "HF_TOKEN"]),
        ("broken", 1, ["500", "run again"]),
        ("swamped", 1, ["429", "later"]),
        ("corrupt", 1, [".safetensors", "SHA-256"]),
    ] {
        assert_failure(&label(&scratch, &hub.url, owner), status, &mentions);
    }
}

#[test]
fn a_download_waits_retries_resumes_and_then_works_offline() {
    let (scratch, hub) = (Scratch::default(), hub());
    let from_folder = scratch.era("label tiny.toml --data questions.jsonl");
    assert_eq!(
        stdout(command(&scratch, &hub.url, "gated").env("HF_TOKEN", "secret").output().unwrap()),
        from_folder
    );
    assert_eq!(stdout(label(&scratch, &hub.url, "flaky")), from_folder);
    let started = Instant::now();
    assert_eq!(stdout(label(&scratch, &hub.url, "busy")), from_folder);
    assert!(started.elapsed().as_secs() >= 3);

    let offline = || command(&scratch, &hub.url, "resuming").env("HF_HUB_OFFLINE", "1").output().unwrap();
    assert_failure(&offline(), 2, &["resuming/model", "HF_HUB_OFFLINE"]);
    let partial = format!("hf/hub/models--resuming--model/blobs/{COMMIT}-tokenizer.json.incomplete");
    scratch.write(&partial, &fs::read(fixture("llama/tokenizer.json")).unwrap()[..900]);
    assert_eq!(stdout(label(&scratch, &hub.url, "resuming")), from_folder);
    assert_eq!(stdout(offline()), from_folder);
    let down = Server::start(|_| Response::empty(503).boxed());
    assert_eq!(stdout(label(&scratch, &down.url, "resuming")), from_folder);
}

#[test]
fn a_file_that_stalls_or_is_cut_is_named_and_never_cached() {
    for stalls in [true, false] {
        let (scratch, listener) = (Scratch::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        scratch.write("hf/hub/models--open--model/refs/main", COMMIT);
        thread::spawn(move || {
            let mut held = Vec::new();
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{\"model_").unwrap();
                held.extend(stalls.then_some(stream));
            }
        });
        assert_failure(&label(&scratch, &url, "open"), 1, &["config.json", "run again to resume"]);
        assert!(
            tests::command::files_under(&scratch.path("hf/hub/models--open--model/snapshots")).is_empty()
        );
        assert_eq!(
            stdout(label(&scratch, &hub().url, "open")),
            scratch.era("label tiny.toml --data questions.jsonl")
        );
    }
}

#[test]
fn another_base_than_the_adapters_is_refused_before_its_weights_are_fetched() {
    let (scratch, hub) = (Scratch::default(), hub());
    let ask = |adapter: &str, owner: &str| {
        let mut command = scratch.command(&format!("ask Why? --adapter {adapter} --model {owner}/model"));
        command.env("HF_HOME", scratch.path("hf")).env("HF_ENDPOINT", &hub.url).output().unwrap()
    };
    scratch.era("run tiny.toml --out llama");
    scratch.era(&format!("run|tiny.toml|--out|qwen3|--model|{}", fixture("qwen3").display()));
    // The first has other shapes, and the second other weights.
    for (adapter, owner) in [("qwen3", "plain"), ("llama", "corrupt")] {
        assert_failure(&ask(adapter, owner), 2, &["trained on"]);
    }
    let fetched = tests::command::files_under(&scratch.path("hf"));
    assert!(fetched.iter().all(|path| path.extension().is_none_or(|ending| ending != "safetensors")));
    stdout(ask("llama", "plain"));
}

#[test]
fn the_variables_of_huggingface_hub_and_its_rate_limit_are_honoured() {
    let (scratch, hub) = (Scratch::default(), hub());
    scratch.write("key", "secret\n");
    for (name, value, cache) in [
        ("XDG_CACHE_HOME", "~/xdg", "xdg/huggingface/hub"),
        ("HF_HOME", "~/home", "home/hub"),
        ("HUGGINGFACE_HUB_CACHE", "~/models", "models"),
    ] {
        let mut command = command(&scratch, &hub.url, "gated");
        command.env_remove("HF_HOME").env("HOME", scratch.path("")).env("HF_TOKEN_PATH", "~/key");
        stdout(command.env(name, value).output().unwrap());
        assert!(
            scratch
                .path(cache)
                .join("models--gated--model/snapshots")
                .join(COMMIT)
                .join("config.json")
                .is_file(),
            "{name}"
        );
    }
    let notes = String::from_utf8(label(&scratch, &hub.url, "limited").stderr).unwrap();
    assert!(notes.contains("a wait of 4 s"), "{notes}");
}

#[test]
fn after_a_fetch_two_processes_with_no_network_give_the_study_of_one() {
    let (scratch, hub) = (Scratch::default(), hub());
    let (url, data) = (hub.url.clone(), "--set data.train_questions=30 --set data.test_questions=8");
    let era = |command: &str| {
        let mut era = scratch.command(&format!(
            "{command} tiny.toml --model plain/model@v1 --train {url}/questions.jsonl {data} --set study.seeds=2 --set train.epochs=4 \
             --set study.tuning=train.learning_rate=0,1e-2 --set study.sweeps=model=other/model --set study.rows=era,dta,sft,icl"
        ));
        era.env("HF_HOME", scratch.path("hf"))
            .env("HF_ENDPOINT", &url)
            .env_remove("HF_HUB_CACHE")
            .env_remove("HF_HUB_OFFLINE");
        era
    };
    let estimate = String::from_utf8(era("study --estimate").output().unwrap().stderr).unwrap();
    assert!(estimate.contains("11 of 11 rows are left"), "{estimate}");
    let fetched = tests::command::files_under(&scratch.path("hf"));
    assert!(
        fetched.iter().all(|path| path.ends_with("config.json") || path.ends_with("v1"))
            && !scratch.path("cache").exists()
    );

    stdout(era("fetch").output().unwrap());
    drop(hub);
    let offline = |command: &str| {
        era(command).env("HF_HUB_OFFLINE", "1").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    stdout(offline("study --out one").wait_with_output().unwrap());
    let rows = [(); 2].map(|()| offline("study --out two")).map(|process| {
        let output = process.wait_with_output().unwrap();
        let rows = String::from_utf8_lossy(&output.stderr).matches("Row: ").count();
        stdout(output);
        rows
    });
    // The swept model has the same weights, so its two rows are ERA's.
    assert!(rows[0] + rows[1] == 9 && !rows.contains(&0), "{rows:?}");
    assert!(scratch.contents("one") == scratch.contents("two"));
    assert!(scratch.read("one/recipe.toml").contains(&format!("model = \"plain/model@{COMMIT}\"")));
}

#[test]
fn a_run_keeps_its_revision_when_main_moves_on() {
    let (scratch, hub) = (Scratch::default(), hub());
    let era = |command: &str| {
        let mut era = scratch.command(command);
        era.env("HF_HOME", scratch.path("hf"))
            .env("HF_ENDPOINT", &hub.url)
            .env_remove("HF_HUB_CACHE")
            .output()
            .unwrap()
    };
    stdout(era("label tiny.toml --model plain/model --out run"));
    scratch.write("hf/hub/models--plain--model/refs/main", "f".repeat(40));
    for command in [
        "pairs --model plain/model@v1 --out run",
        "train --model plain/model --out run",
        "eval --out run",
        "ask Why? --adapter run",
    ] {
        stdout(era(command));
    }
    assert_eq!(scratch.json("run/adapter/era.json")["base"]["revision"], COMMIT);
    assert_eq!(scratch.lines("run/history.jsonl").len(), 4);
    assert_failure(&era("run tiny.toml --model plain/model@v2"), 2, &["no model plain/model@v2"]);
    assert_failure(&era("run tiny.toml --model plain/model@../v1"), 2, &["owner/name@revision"]);
}
