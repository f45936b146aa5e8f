//! Traces recorded on an H200 with driver 580. Every later release must read them whole, and the same.

use std::process::Command;

use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

fn vramscope(words: &[&str]) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded");
    let output = Command::new(env!("CARGO_BIN_EXE_vramscope")).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn report(trace: &str) -> Value {
    let report: Value = serde_json::from_str(&vramscope(&["report", trace, "--format", "json"])).unwrap();
    assert_eq!(report["complete"], true);
    report
}

#[test]
fn two_hundred_mib_is_718_on_the_card() {
    let device = &report("solver.trace")["processes"][0]["devices"][0];
    let parts = json!({
        "allocations": 200 * MIB, "kernel_stacks": 414 * MIB, "context": 104 * MIB,
        "rounding": 0, "pool_cache": 0, "device_heap": 0, "code": 0, "unattributed": 0,
    });
    assert_eq!((&device["peak_bytes"], &device["at_peak"]), (&json!(718 * MIB), &parts));
}

#[test]
fn the_readme_shows_the_real_summary() {
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../README.md")).unwrap();
    let text = vramscope(&["report", "solver.trace"]);
    let (ledger, _) = text.split_once("not RAM").unwrap();
    assert!(readme.contains(ledger), "{ledger}");
}

/// The README has the text of each line too, which a trace does not keep.
#[test]
fn the_readme_shows_the_real_roles_and_what_paging_cost() {
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../README.md")).unwrap();
    let text = vramscope(&["report", "paged.trace"]);
    let (_, toll) = text.split_once("Paging: ").unwrap();
    assert!(readme.contains(toll.split_once("        LOST").unwrap().0), "{toll}");
    for line in text.lines().skip(2).take(5) {
        let (figures, _) = line.split_at(line.len().min("  optimizer state  9.2 GiB".len()));
        assert!(readme.contains(figures), "{line}");
    }
}

#[test]
fn a_fine_tuning_job_has_the_roles_that_its_parameters_give() {
    const WEIGHT_BYTES: u64 = 4 * 1_235_814_400;
    let report = report("finetune.trace");
    let roles = &report["processes"][0]["devices"][0]["role_peaks"];
    let mib = |role: &str| roles[role].as_u64().unwrap() / MIB;
    assert_eq!(mib("weights"), WEIGHT_BYTES / MIB);
    assert_eq!(mib("gradients"), WEIGHT_BYTES / MIB);
    assert_eq!(mib("optimizer_state"), 2 * WEIGHT_BYTES / MIB);
}

#[test]
fn a_training_job_is_healthy_and_its_tensors_add_up() {
    let report = report("train.trace");
    let device = &report["processes"][0]["devices"][0];
    let holders = device["tensor_holders"].as_array().unwrap();
    assert_eq!(device["peak_tensor_bytes"], holders.iter().filter_map(|holder| holder["bytes"].as_u64()).sum::<u64>());
    assert_eq!((&holders[0]["frame"]["function"], &report["findings"]), (&json!("train"), &json!([])));
    assert_eq!((&device["libraries"][1]["library"], &device["nvml_difference_bytes"]), (&json!("cuBLAS"), &json!(0)));
}

#[test]
fn failures_keep_their_causes() {
    assert_eq!(report("address-limit.trace")["findings"][0]["cause"], "address_space_limit");
    assert_eq!(report("limit.trace")["findings"][0]["cause"], "limit");
}

#[test]
fn a_limit_that_would_fail_again_is_not_given_as_a_command() {
    for format in ["text", "html", "perfetto"] {
        let text = vramscope(&["report", "address-limit.trace", "--format", format]);
        assert!(text.contains("vramscope plan") && !text.contains("14680064"), "{format}");
    }
}

#[test]
fn rows_that_say_nothing_are_left_out() {
    assert!(!vramscope(&["report", "spill.trace"]).contains("empty reservations"));
    assert!(!vramscope(&["diff", "train.trace", "finetune.trace"]).contains("pinned"));
}

#[test]
fn a_job_that_spilled_asks_for_the_same_card_and_the_ram() {
    let report = report("spill.trace");
    let device = &report["processes"][0]["devices"][0];
    let (on_gpu, in_ram) = (device["at_peak"]["allocations"].as_u64(), device["peak_spilled_bytes"].as_u64());
    assert_eq!((on_gpu.unwrap() + in_ram.unwrap()) / (1083 * MIB), 25);
    let request = &report["request"];
    assert_eq!(request["gpu_bytes"], 16_384 * MIB);
    assert!(request["ram_bytes"].as_u64() > in_ram);
    assert_eq!(request["options"], json!(["--spill"]));
}

#[test]
fn a_plan_for_the_same_card_gives_the_measured_peak() {
    let plan = vramscope(&["plan", "--trace", "train.trace", "--gpu", "h200", "--json"]);
    assert_eq!(
        serde_json::from_str::<Value>(&plan).unwrap()["need_bytes"],
        report("train.trace")["devices"][0]["peak_bytes"]
    );
}
