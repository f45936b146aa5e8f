//! The forecast of what `--spill` would cost in time.

use vramscope_model::Framework;
use vramscope_trace::Ending;

use super::framework_jobs::in_pool;
use super::*;

fn spill(trace: &Trace, arguments: &[&str]) -> Value {
    way(&plan_for_trace(trace, &[arguments, &["--json"]].concat()).json(), "spill").unwrap().clone()
}

fn ends(range: &Value) -> [f64; 2] {
    ["low", "high"].map(|end| range[end].as_f64().unwrap())
}

#[test]
fn the_range_for_a_real_trace_holds_what_was_measured() {
    let way = spill(&finetune(), &["--gpu", "24G"]);
    let slowdown = &way["slowdown"];
    assert_eq!((&slowdown["is_estimate"], &way["no_slowdown_reason"]), (&true.into(), &Value::Null));
    assert!((0.11..0.14).contains(&slowdown["recorded_step_seconds"].as_f64().unwrap()), "{slowdown}");
    let [low, high] = ends(&slowdown["times_recorded_step"]);
    assert!((low..high).contains(&(0.636 / 0.124)), "{slowdown}");
    assert!(ends(&slowdown["added_seconds_per_step"])[0] > way["least_seconds_per_pass"].as_f64().unwrap());
}

#[test]
fn the_words_mark_it_as_an_estimate_and_name_the_link() {
    plan_for_trace(&finetune(), &["--gpu", "4090"]).says(&[
        "Estimate: with the setting above, each training step takes",
        "measured on PCIe 5. This card's link takes 2 times as long as PCIe 5",
    ]);
    plan_for_trace(&finetune(), &["--gpu", "24G"]).says(&["This card's link is not known"]);
}

#[test]
fn a_step_that_was_not_recorded_as_planned_gets_no_multiple() {
    let mut spilled = finetune();
    spilled.job.processes[0].devices[0].peak_spilled_bytes = GIB;
    for way in [spill(&spilled, &["--gpu", "4090"]), spill(&finetune(), &["--gpu", "4090", "--batch-scale", "2"])] {
        assert!(way["slowdown"]["times_recorded_step"].is_null(), "{way}");
        assert!(ends(&way["slowdown"]["added_seconds_per_step"])[0] > 0.5, "{way}");
    }
}

#[test]
fn without_a_basis_there_is_a_reason_and_no_number() {
    let jax = Trace { job: in_pool(Framework::Jax, 30 * GIB), ..Trace::default() };
    let mut failed = finetune();
    failed.job.ending = Some(Ending::Exited(1));
    for (way, reason) in [
        (spill(&jax, &["--gpu", "4090"]), "no_training_steps"),
        (spill(&failed, &["--gpu", "4090"]), "need_unknown"),
        (spill(&finetune(), &["--gpu", "gh200", "--batch-scale", "12"]), "link_not_measured"),
        (way(&plan_json(&["30G", "--gpu", "4090", "--os", "linux"]), "spill").unwrap().clone(), "no_trace"),
    ] {
        assert_eq!((&way["slowdown"], &way["no_slowdown_reason"]), (&Value::Null, &reason.into()));
        assert!(!way["message"].as_str().unwrap().contains("Estimate"), "{way}");
    }
}

#[test]
fn the_forecast_from_one_run_holds_for_another_that_was_paged() {
    const STEP_COUNT: f64 = 16.0;
    let paged = vramscope_trace::read(&include_bytes!("../recorded/paged.trace")[..]).unwrap();
    let usage = &paged.job.processes[0].devices[0];
    let paging = usage.paging.unwrap();
    let lost_seconds = (paging.stalled_ns + paging.slowed_ns) as f64 / 1e9;

    let way = spill(&finetune(), &["--gpu", "23.5G"]);
    let [low, high] = ends(&way["slowdown"]["added_seconds_per_step"]);
    assert!((low..high).contains(&(lost_seconds / STEP_COUNT)), "{lost_seconds} against {way}");

    // That card has as much memory as the limit, and a slower link.
    let planned = spill(&finetune(), &["--gpu", "4090"])["ram_bytes"].as_u64().unwrap();
    assert!((usage.peak_spilled_bytes..usage.peak_spilled_bytes * 11 / 10).contains(&planned), "{planned}");
}

#[test]
fn the_ram_for_a_real_trace_is_what_it_spilled() {
    let trace = vramscope_trace::read(&include_bytes!("../recorded/spill.trace")[..]).unwrap();
    let planned = spill(&trace, &["--gpu", "16G"])["ram_bytes"].as_u64().unwrap();
    let spilled = trace.job.processes[0].devices[0].peak_spilled_bytes;
    assert!(planned.abs_diff(spilled) < spilled / 40, "{planned} against {spilled}");
}
