//! The traces that were recorded on a real GPU.

use std::path::Path;

use serde_json::Value;
use vramscope_analysis::summary::summarize;
use vramscope_report::summary::{self, Detail};

use crate::{assert_snapshot, vramscope_in};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded");
const FORMAT_1: [&str; 5] = ["address-limit", "limit", "solver", "spill", "train"];
const FORMAT_2: [&str; 6] = ["branch", "failed", "finetune", "leak", "main", "paged"];

fn names() -> impl Iterator<Item = &'static str> {
    FORMAT_1.into_iter().chain(FORMAT_2)
}

fn vramscope(arguments: &[&str]) -> String {
    vramscope_in(Path::new(FOLDER), arguments)
}

#[test]
fn the_brief_summary_that_follows_a_run() {
    for name in names() {
        let bytes = std::fs::read(format!("{FOLDER}/{name}.trace")).unwrap();
        let trace = vramscope_trace::read(&bytes[..]).unwrap();
        assert_snapshot(&format!("recorded-{name}-brief"), &summary::text(&summarize(&trace), Detail::Brief));
    }
}

#[test]
fn the_full_summary() {
    for name in names() {
        assert_snapshot(&format!("recorded-{name}-full"), &vramscope(&["report", &format!("{name}.trace")]));
    }
}

/// A field may be added to these snapshots. One that changes or goes means that old traces no longer open whole.
#[test]
fn every_figure_of_the_json_report() {
    for name in names() {
        let json = vramscope(&["report", &format!("{name}.trace"), "--format", "json"]);
        let mut lines = Vec::new();
        list_fields("", &serde_json::from_str(&json).unwrap(), &mut lines);
        assert_snapshot(&format!("recorded-{name}-json"), &lines.join("\n"));
    }
}

/// Adds a line for each field. Lists of holders run to megabytes, so each is reduced to its totals.
fn list_fields(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Array(holders) if path.ends_with("holders") => {
            let bytes: u64 = holders.iter().map(|holder| holder["bytes"].as_u64().unwrap()).sum();
            let frames: usize = holders.iter().map(|holder| holder["stack"].as_array().unwrap().len()).sum();
            lines.push(format!("{path}: count {}, bytes {bytes}, frames {frames}", holders.len()));
        }
        Value::Array(frames) if path.ends_with("stack") => lines.push(format!("{path}: frames {}", frames.len())),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                list_fields(&format!("{path}[{index}]"), item, lines);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                list_fields(&format!("{path}.{name}"), field, lines);
            }
        }
        plain => lines.push(format!("{path} = {plain}")),
    }
}

#[test]
fn a_diff_of_two_programs() {
    assert_snapshot("recorded-diff", &vramscope(&["diff", "solver.trace", "train.trace"]));
}

#[test]
fn a_plan_for_another_card() {
    let arguments = ["plan", "--trace", "train.trace", "--gpu", "t4", "--os", "linux", "--ram", "32G"];
    assert_snapshot("recorded-plan", &vramscope(&arguments));
}

#[test]
fn a_plan_for_a_card_that_is_too_small() {
    let arguments = ["plan", "--trace", "finetune.trace", "--gpu", "4090", "--os", "linux", "--ram", "64G"];
    assert_snapshot("recorded-plan-too-small", &vramscope(&arguments));
}
