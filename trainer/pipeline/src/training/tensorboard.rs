//! The training log as TensorBoard's events.

use std::{fs::File, io::Write, path::PathBuf};

use prost::Message;
use serde_json::{Map, Value};
use support::{Result, files};

/// The fields of TensorFlow's messages that a scalar needs. With no wall time, a resumed run's file is an unbroken one's.
#[derive(Message)]
struct Event {
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

pub struct Events {
    file: File,
    path: PathBuf,
}

impl Events {
    /// It starts again with the steps in `log`.
    pub fn create(path: PathBuf, log: &str) -> Result<Self> {
        files::create_parent(&path)?;
        let mut events = Self { file: File::create(&path).map_err(files::unwritable(&path))?, path };
        events.write(&Event { file_version: Some("brain.Event:2".into()), ..Event::default() })?;
        log.lines().try_for_each(|line| events.add(line)).map(|()| events)
    }

    /// One line of the log.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let mut fields: Map<String, Value> = serde_json::from_str(line).unwrap_or_default();
        let step = fields.remove("step").and_then(|step| step.as_i64()).unwrap_or_default();
        let scalar =
            |(tag, value): (String, Value)| Some(Scalar { tag, value: Some(value.as_f64()? as f32) });
        self.write(&Event {
            step,
            file_version: None,
            summary: Some(Summary { values: fields.into_iter().filter_map(scalar).collect() }),
        })
    }

    /// As a TFRecord: its length and its bytes, each with a masked checksum.
    fn write(&mut self, event: &Event) -> Result<()> {
        let bytes = event.encode_to_vec();
        let checked = |part: &[u8]| {
            [part, &crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()].concat()
        };
        let record = [checked(&(bytes.len() as u64).to_le_bytes()), checked(&bytes)].concat();
        self.file.write_all(&record).map_err(files::unwritable(&self.path))
    }
}
