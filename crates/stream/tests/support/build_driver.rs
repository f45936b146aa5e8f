use std::path::{Path, PathBuf};
use std::process::Command;

/// Compiles the stand-in driver into `folder`, under the name that cudarc tries first.
pub fn build_driver(folder: &Path) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../stream/tests/support/lazy_driver.c");
    let library = folder.join("libcuda.so");
    let flags = ["-shared", "-fPIC", "-pthread", "-Wall", "-Werror", "-Wl,-soname,libcuda.so", "-o"];
    assert!(Command::new("cc").args(flags).arg(&library).arg(source).status().unwrap().success());
    library
}
