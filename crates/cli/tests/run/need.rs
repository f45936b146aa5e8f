//! `vramscope need`.

use serde_json::Value;
use vramscope_fake_driver::{GIB, Machine};

use crate::job::*;

/// Returns the exit status, the answer and the progress.
fn need(body: &str) -> (Option<i32>, Value, String) {
    let machine = Machine::default();
    let mut command = machine.command(VRAMSCOPE);
    let output = command
        .args(["need", "--json", "--"])
        .arg(source(body).build(&machine))
        .current_dir(machine.path())
        .output()
        .unwrap();
    let progress = String::from_utf8(output.stderr).unwrap();
    println!("{progress}");
    assert!(progress.starts_with("vramscope: this runs the command again and again"));
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_default(), progress)
}

#[track_caller]
fn assert_within_two_percent(answer: &Value, need: u64) {
    assert!((need..=need + need / 50).contains(&bytes(&answer["need_bytes"])), "{answer}");
}

#[test]
fn a_program_that_takes_whatever_is_free() {
    let (code, answer, _) = need(
        "use_gpu(0); size_t share = free_bytes() / 10 * 9; allocate(share > 3 * GIB ? share : 3 * GIB); puts(\"noise\");",
    );
    assert_within_two_percent(&answer, CONTEXT + 3 * GIB);
    assert!(code == Some(0) && list(&answer["runs"]).len() <= 12 && bytes(&answer["peak_bytes"]) > 70 * GIB);
}

#[test]
fn a_kernel_that_did_not_run_is_no_success() {
    let (_, answer, _) = need(
        r#"use_gpu(0); launch(load_kernel("deep", 16 * KIB, 1, false), 0); CUdeviceptr at; cuMemAllocManaged(&at, MIB, 1);"#,
    );
    assert_eq!((bytes(&answer["need_bytes"]) >> 20, list(&answer["runs"]).len()), (4480, 3));
    assert_eq!(answer["used_managed_memory"], true);
}

#[test]
fn a_program_that_checks_for_itself() {
    let (_, answer, progress) = need("use_gpu(0); if (free_bytes() < 5 * GIB) return 7; allocate(GIB);");
    assert_within_two_percent(&answer, CONTEXT + 5 * GIB);
    assert!(answer["checks_for_itself"] == true && progress.contains("exited 7, though the GPU refused nothing"));
}

#[test]
fn other_failures_give_no_answer() {
    let works_once = r#"use_gpu(0); allocate(GIB); if (!fopen("result", "wx")) return puts("result exists"), 3;"#;
    for (body, words) in [(r#"use_gpu(0); puts("bad input"); return 3;"#, "bad input"), (works_once, "result exists")] {
        let (code, answer, progress) = need(body);
        assert!(code == Some(1) && answer["need_bytes"].is_null() && progress.contains(words));
    }
    let (code, _, progress) = need("");
    assert!(code == Some(2) && progress.contains("It used no GPU"));
}
