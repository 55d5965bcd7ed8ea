//! What tells checkpoints apart, without reading gigabytes on every start. Adapters store it, so it must
//! never change.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use hub::Repository;
use support::files;

const PIECES: u64 = 64;
const PIECE_BYTES: u64 = 16_384;

pub fn fingerprint(config: &[u8], tokenizer: &[u8], probes: &[Vec<u8>]) -> String {
    files::hash([config, tokenizer].into_iter().chain(probes.iter().map(Vec::as_slice)))
}

/// A shard's length, and pieces spread through it.
fn pieces<E>(length: u64, mut piece: impl FnMut(u64) -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
    (0..PIECES).try_fold(length.to_le_bytes().to_vec(), |mut bytes, number| {
        bytes.extend(piece(length / PIECES * number)?);
        Ok(bytes)
    })
}

pub fn probe(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    pieces(file.metadata()?.len(), |start| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        (&mut file).take(PIECE_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    })
}

pub fn probe_at_the_hub(repository: &Repository, name: &str) -> Option<Vec<u8>> {
    let (_, length) = repository.piece(name, 0, 1)?;
    pieces(length, |start| repository.piece(name, start, PIECE_BYTES).map(|(bytes, _)| bytes).ok_or(())).ok()
}
