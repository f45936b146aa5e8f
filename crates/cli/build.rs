//! Builds the hook, which the binary carries inside itself.
//!
//! Cargo cannot yet depend on a `cdylib` on stable, so this runs a second Cargo with a target folder of its own.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let variable = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    let workspace = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("../..");
    for source in ["crates/hook", "crates/shm", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    // `OUT_DIR` is PROFILE/build/PACKAGE/out. Beside the profiles, one build serves them all.
    let out = PathBuf::from(variable("OUT_DIR"));
    let target_folder = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package", "vramscope-hook", "--profile", "hook", "--target"])
        .arg(variable("TARGET"))
        .arg("--target-dir")
        .arg(&target_folder)
        .current_dir(&workspace)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be started");
    assert!(status.success(), "the hook did not build");
    let built = target_folder.join(variable("TARGET")).join("hook/libvramscope_hook.so");
    std::fs::copy(built, out.join("hook.so")).expect("the hook can be copied");
}
