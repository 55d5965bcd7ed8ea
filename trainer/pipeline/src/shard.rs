//! `--shard I/N`: one process's part of a stage.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub fn of<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        let start = |index: usize| index * all.len() / self.count;
        &all[start(self.index)..start(self.index + 1)]
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse::<usize>().ok().zip(count.trim().parse().ok()));
        match numbers {
            // N is another name for 0, so an array may count from 0 or from 1.
            Some((index, count @ 1..=10_000)) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err("write it as I/N, with I from 0 to N − 1 and N up to 10000, as in 0/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
