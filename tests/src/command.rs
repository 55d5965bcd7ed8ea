//! Running the real `era` binary in a scratch folder.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture;

pub struct Scratch(TempDir);

impl Default for Scratch {
    /// It starts with `questions.jsonl`, and with `tiny.toml`, a quick recipe for them and the tiny Llama.
    fn default() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        scratch.write_lines("questions.jsonl", &(0..40).map(question).collect::<Vec<_>>());
        let recipe = format!(
            "model = {:?}\ndata.train = 'questions.jsonl'\nprompt.max_answer_tokens = 6\nlora.dropout = 0.1\n\
             lora.storage = 'f32'\ntrain.epochs = 1\ntrain.learning_rate = 1e-2\ntrain.checkpoint_seconds = 0\n\
             eval.demonstration_sets = 2\n",
            fixture("llama")
        );
        fs::write(scratch.path("tiny.toml"), recipe).unwrap();
        scratch
    }
}

/// The passage of an even number holds the answer, and that of an odd one does not.
pub fn question(number: usize) -> Value {
    let text = if number.is_multiple_of(2) { "It opened in 1931." } else { "Nobody goes there." };
    let passage = json!({"title": format!("Bridge {number}"), "text": text});
    json!({"id": format!("q{number}"), "question": format!("When did bridge {number} open?"), "answers": ["1931"], "ctxs": [passage]})
}

pub fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Scratch {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_lines(&self, name: &str, lines: &[Value]) {
        fs::write(self.path(name), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn lines(&self, name: &str) -> Vec<Value> {
        parse_lines(&self.read(name))
    }

    /// `arguments` are split at `|` if they have one, and at spaces otherwise. The default device is the CPU.
    pub fn command(&self, arguments: &str) -> Command {
        // Test binaries are in `deps`, beside which Cargo puts `era`.
        let binary = env::current_exe().unwrap().parent().unwrap().with_file_name("era");
        let mut command = Command::new(binary);
        command.current_dir(self.0.path()).args(arguments.split(if arguments.contains('|') {
            '|'
        } else {
            ' '
        }));
        command.env("ERA_CACHE", self.path("cache"));
        if !arguments.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn era(&self, arguments: &str) -> String {
        stdout(self.command(arguments).output().unwrap())
    }

    /// The standard error of a command that must succeed.
    #[track_caller]
    pub fn notes(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let notes = String::from_utf8_lossy(&output.stderr).into_owned();
        stdout(output);
        notes
    }

    /// The command after a shell's `setup`, such as a limit.
    pub fn after(&self, setup: &str, arguments: &str) -> Output {
        let (era, mut shell) = (self.command(arguments), Command::new("sh"));
        shell.args(["-c", &format!("{setup} \"$@\""), "sh"]).arg(era.get_program()).args(era.get_args());
        shell.current_dir(self.0.path()).env("ERA_CACHE", self.path("cache")).output().unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, mentions: &[&str]) {
        assert_failure(&self.command(arguments).output().unwrap(), 2, mentions);
    }

    /// Every file of a folder, except its history and what is only there to resume from.
    pub fn contents(&self, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(name);
        let read = |path: PathBuf| (path.strip_prefix(&root).unwrap().to_owned(), fs::read(&path).unwrap());
        files_under(&root)
            .into_iter()
            .map(read)
            .filter(|(path, _)| !path.starts_with("work") && !path.ends_with("history.jsonl"))
            .collect()
    }
}

#[track_caller]
pub fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_failure(output: &Output, status: i32, mentions: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    let message = stderr.split_once("error: ").map_or("", |(_, message)| message);
    for mention in mentions {
        assert!(message.contains(mention), "{mention:?} is not in: {stderr}");
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn copy_files(from: &Path, to: &Path) {
    for path in files_under(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(&path, copy).unwrap();
    }
}
