//! Having a test here also makes `cargo test` build the binary that the `tests` crate drives.

#[test]
fn the_binary_reports_its_version() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_era")).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap().trim(), concat!("era ", env!("CARGO_PKG_VERSION")));
}
