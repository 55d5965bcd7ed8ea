//! Names this version of the kernels, for the cache of compiled ones.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::PathBuf,
};

/// The kernels, and the constants that they take.
const FOLDER: &str = "src/gpu";
const CONSTANTS: [&str; 2] = ["src/nf4.rs", "src/dropout.rs"];

fn main() -> io::Result<()> {
    let mut files = fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    let mut hash = DefaultHasher::new();
    for file in files.into_iter().chain(CONSTANTS.map(PathBuf::from)) {
        fs::read(file)?.hash(&mut hash);
    }
    println!("cargo::rustc-env=SOURCE_HASH={:x}", hash.finish());
    Ok(())
}
