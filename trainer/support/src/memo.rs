//! Costly results, kept under a hash of everything that they depend on.
//!
//! This is how labelling and evaluation resume: a new process finds what the last one finished.
//! Changed data or settings change the hash, so nothing stale is ever reused.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Progress, Result, files};

pub struct Memo<T> {
    journal: Option<(PathBuf, File)>,
    results: HashMap<String, T>,
}

impl<T: Clone + Serialize + DeserializeOwned> Memo<T> {
    /// New results go to `path`. Those in `others`, which other processes may be writing, count too.
    pub fn open(path: &Path, others: &[PathBuf]) -> Result<Self> {
        files::create_parent(path)?;
        let failed = files::unwritable(path);
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(&failed)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(&failed)?;
        // A kill can tear the last line. It does not parse, so its result is computed again.
        if bytes.last().is_some_and(|&byte| byte != b'\n') {
            file.write_all(b"\n").map_err(&failed)?;
        }
        for other in others {
            bytes.extend(std::fs::read(other).unwrap_or_default().into_iter().chain([b'\n']));
        }
        let results =
            bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
        Ok(Self { journal: Some((path.to_owned(), file)), results })
    }

    /// For a command that writes no file, and so has nothing to resume from.
    pub fn unsaved() -> Self {
        Self { journal: None, results: HashMap::new() }
    }

    /// The result for each job. If any is missing, `prepare` gives what computes them, at most `batch` at a time.
    pub fn fill<Job: Clone, Compute: FnMut(&[Job]) -> Result<Vec<T>>>(
        &mut self,
        task: &str,
        jobs: &[Job],
        batch: usize,
        key: impl Fn(&Job) -> String,
        prepare: impl FnOnce() -> Result<Compute>,
    ) -> Result<Vec<T>> {
        let keys: Vec<String> = jobs.iter().map(key).collect();
        let mut seen = HashSet::new();
        let missing: Vec<usize> = (0..jobs.len())
            .filter(|&job| seen.insert(&keys[job]) && !self.results.contains_key(&keys[job]))
            .collect();
        if !missing.is_empty() {
            let mut compute = prepare()?;
            let mut progress = Progress::new(task, "questions", seen.len() - missing.len(), seen.len());
            for chunk in missing.chunks(batch) {
                let results = compute(&chunk.iter().map(|&job| jobs[job].clone()).collect::<Vec<_>>())?;
                let entries: Vec<(String, T)> =
                    chunk.iter().map(|&job| keys[job].clone()).zip(results).collect();
                if let Some((path, file)) = &mut self.journal {
                    let lines = files::json_lines(&entries);
                    file.write_all(lines.as_bytes()).map_err(files::unwritable(path))?;
                }
                self.results.extend(entries);
                progress.advance(chunk.len(), "");
            }
        }
        Ok(keys.iter().map(|key| self.results[key].clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_is_computed_again_and_the_rest_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("memo.jsonl");
        std::fs::write(&path, "[\"1\",10]\n[\"2\",2").unwrap();
        let mut computed = Vec::new();
        for _ in 0..2 {
            let tenfold = |jobs: &[u32]| {
                computed.extend_from_slice(jobs);
                Ok(jobs.iter().map(|job| job * 10).collect())
            };
            let results =
                Memo::<u32>::open(&path, &[])
                    .unwrap()
                    .fill("test", &[1, 2, 3, 2], 1, u32::to_string, || Ok(tenfold));
            assert_eq!(results.unwrap(), [10, 20, 30, 20]);
        }
        assert_eq!(computed, [2, 3]);
    }
}
