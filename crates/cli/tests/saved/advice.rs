//! The card that a framework's job fits, and its levers.

use serde_json::{Value, json};
use vramscope_model::size::GIB;
use vramscope_model::{Framework, Phase, Roles};
use vramscope_trace::{Ending, Habits, Job, Trace};

use crate::framework_jobs::{generation, in_pool, leaking, run_out, training, with_phases};
use crate::{Folder, samples};

fn report_of(trace: &Trace) -> Value {
    Folder::with(&[("job", trace)]).json("report job --format json")
}

fn report(job: Job) -> Value {
    report_of(&Trace { job, ..Trace::default() })
}

fn lever<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    report["advice"].as_array().unwrap().iter().find(|advice| advice["kind"] == kind)
}

#[track_caller]
fn assert_fit_says(report: &Value, phrase: &str) {
    let message = report["fit"]["message"].as_str().unwrap();
    assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
}

/// 5 GiB of weights with AdamW. The optimizer's step has `temporaries_gib` beside 20 GiB.
fn fine_tuning(activations_gib: u64, temporaries_gib: u64) -> Job {
    let resting = Roles { weights: 5 * GIB, optimizer_state: 10 * GIB, ..Roles::default() };
    let pass = Roles { activations: activations_gib * GIB, ..resting };
    let update = Roles { gradients: 5 * GIB, temporaries: temporaries_gib * GIB, ..resting };
    let habits = training().processes[0].habits.clone();
    with_phases(&[(Phase::Forward, pass), (Phase::Backward, pass), (Phase::Optimizer, update)], habits)
}

fn inference(habits: Habits) -> Job {
    with_phases(&[(Phase::Forward, Roles { weights: 8 * GIB, activations: 6 * GIB, ..Roles::default() })], habits)
}

#[test]
fn names_the_smallest_card_and_the_batch_for_the_next() {
    let report = report(training());
    assert_eq!(report["fit"]["card"], "a100-40gb");
    assert_eq!(report["fit"]["target_card"], "4090");
    assert_eq!(report["fit"]["levers"], json!(["batch_size"]));
    let batch = lever(&report, "batch_size").unwrap();
    assert_eq!(batch["batch_scale"], 0.5);
    assert_eq!(batch["saving"]["bytes"], 8 * GIB);
}

#[test]
fn says_when_a_smaller_batch_is_not_enough_without_a_fused_optimizer() {
    let report = report(fine_tuning(16, 5));
    assert_eq!(report["fit"]["levers"], json!(["fused_optimizer", "batch_size"]));
    assert_fit_says(&report, "a smaller batch is not enough: `AdamW(..., fused=True)` saves 5.0 GiB");
    assert_fit_says(&report, "1/4 of the batch then should fit");
}

#[test]
fn a_saving_is_what_it_takes_off_the_peak() {
    let peak_in_backward = report(fine_tuning(16, 5));
    assert_eq!(lever(&peak_in_backward, "fused_optimizer").unwrap()["saving"]["bytes"], 0);
    // Of the 16 GiB of activations, only 6 stand above the optimizer's step.
    let checkpointing = &lever(&peak_in_backward, "checkpointing").unwrap()["saving"];
    assert_eq!(checkpointing["bytes"], 6 * GIB);
    assert_eq!(checkpointing["is_upper_bound"], true);

    let peak_in_optimizer = report(fine_tuning(8, 5));
    assert_eq!(lever(&peak_in_optimizer, "fused_optimizer").unwrap()["saving"]["bytes"], 2 * GIB);
    assert_eq!(lever(&peak_in_optimizer, "batch_size"), None);
}

#[test]
fn a_lever_that_is_pulled_already_or_does_not_exist_is_not_named() {
    assert_eq!(lever(&report(fine_tuning(16, 0)), "fused_optimizer"), None);

    let mut job = fine_tuning(16, 5);
    job.processes[0].habits = Habits {
        backward_count: 4,
        optimizer: Some("RMSprop".into()),
        uses_autocast: true,
        recomputes: true,
        keeps_graphs: true,
    };
    job.processes[0].devices[0].pools[0].is_expandable = true;
    let report = report(job);
    assert_eq!(
        Vec::from_iter(report["advice"].as_array().unwrap().iter().map(|advice| &advice["kind"])),
        ["batch_size"]
    );
    assert_fit_says(&report, "a smaller batch is not enough: 25.0 GiB stays in the optimizer phase");
}

#[test]
fn an_eight_bit_optimizer_gets_the_size_of_its_role_and_no_promise() {
    let report = report(training());
    let eight_bit = lever(&report, "eight_bit_optimizer").unwrap();
    assert_eq!(eight_bit["role_bytes"], 8 * GIB);
    assert_eq!(eight_bit["saving"], json!(null));
}

#[test]
fn no_grad_is_for_a_graph_that_backward_never_uses() {
    let keeping = report(inference(Habits { keeps_graphs: true, ..Habits::default() }));
    assert_eq!(lever(&keeping, "no_grad").unwrap()["saving"]["bytes"], 6 * GIB);
    assert_eq!(lever(&report(inference(Habits::default())), "no_grad"), None);
    assert_eq!(lever(&report(training()), "no_grad"), None);
}

#[test]
fn bf16_weights_are_for_inference() {
    assert_eq!(lever(&report(inference(Habits::default())), "bf16_weights").unwrap()["saving"]["bytes"], 4 * GIB);
    assert_eq!(lever(&report(training()), "bf16_weights"), None);
}

#[test]
fn jax_gets_a_fraction_for_each_card() {
    let report = report(in_pool(Framework::Jax, 12 * GIB));
    assert_fit_says(&report, "Fits an RTX 4080 (16 GB) with XLA_PYTHON_CLIENT_MEM_FRACTION=0.81.");
    assert_eq!(lever(&report, "jax_fraction").unwrap()["code"], "XLA_PYTHON_CLIENT_MEM_FRACTION=0.16");
}

#[test]
fn after_running_out_in_a_pass_it_aims_for_this_gpu_and_promises_nothing() {
    let report = report(run_out(training()));
    assert_eq!(report["fit"]["card"], json!(null));
    assert_fit_says(&report, "For this GPU, try half the batch, which saves 8.0 GiB or more");
    assert_fit_says(&report, "so it may take more");
}

#[test]
fn a_language_model_can_shorten_its_context_in_place_of_its_batch() {
    assert_fit_says(&report(generation()), "At a batch of 1, shorten the context by as much.");
    assert_fit_says(&report(run_out(generation())), "At a batch of 1, shorten the context by as much.");
    for without_kv_cache in [training(), run_out(training())] {
        assert!(!report(without_kv_cache)["fit"]["message"].as_str().unwrap().contains("context"));
    }
}

/// The driver refused a call while 8 GiB lay idle in the pool, and the pool reported no failure of its own.
fn refused_beside_idle_cache(framework: Framework) -> Job {
    let mut job = run_out(in_pool(framework, 12 * GIB));
    job.processes[0].last_failure.as_mut().unwrap().counters.tensors -= 8 * GIB;
    job
}

fn recovered(mut job: Job) -> Job {
    job.ending = Some(Ending::Exited(0));
    job.processes[0].exit_code = Some(0);
    job.processes[0].last_failure.as_mut().unwrap().recovered = true;
    job
}

fn next_step_for_fragmentation(job: Job) -> String {
    let report = report(job);
    assert_eq!(report["findings"][0]["cause"], "fragmentation");
    report["findings"][0]["next_step"].as_str().unwrap().into()
}

#[test]
fn a_pool_that_tried_again_is_offered_only_a_setting_that_is_its_own_and_not_yet_set() {
    let mut pytorch = recovered(refused_beside_idle_cache(Framework::PyTorch));
    assert!(next_step_for_fragmentation(pytorch.clone()).ends_with("expandable_segments:True makes that rarer."));
    pytorch.processes[0].devices[0].pools[0].is_expandable = true;
    assert!(next_step_for_fragmentation(pytorch).ends_with("PyTorch empties its cache and tries again."));
    let cupy = recovered(refused_beside_idle_cache(Framework::CuPy));
    assert!(next_step_for_fragmentation(cupy).ends_with("CuPy empties its cache and tries again."));
}

#[test]
fn a_pool_whose_cache_starved_another_library_is_told_to_hold_less() {
    for (framework, lever) in [
        (Framework::PyTorch, "empty_cache()"),
        (Framework::CuPy, "free_all_blocks()"),
        (Framework::Jax, "XLA_PYTHON_CLIENT_MEM_FRACTION"),
    ] {
        let next_step = next_step_for_fragmentation(refused_beside_idle_cache(framework));
        assert!(next_step.contains(lever), "{next_step}");
    }
}

#[test]
fn after_running_out_in_the_optimizer_a_smaller_batch_is_not_offered() {
    let report = report(run_out(fine_tuning(2, 2)));
    assert_eq!(report["fit"]["levers"], json!(["fused_optimizer"]));
    assert_eq!(lever(&report, "batch_size"), None);
}

#[test]
fn after_running_out_in_the_first_pass_it_counts_what_training_will_add() {
    let first_pass = |activations_gib: u64| {
        let roles = Roles { weights: 4 * GIB, activations: activations_gib * GIB, ..Roles::default() };
        report(run_out(with_phases(&[(Phase::Forward, roles)], Habits { keeps_graphs: true, ..Habits::default() })))
    };
    assert_fit_says(
        &first_pass(10),
        "not enough for this GPU: gradients and optimizer state will bring them to 16.0 GiB",
    );
    assert_eq!(first_pass(10)["fit"]["levers"], json!([]));
    assert_fit_says(&first_pass(14), "that will need `fused=True` too");
    assert_eq!(first_pass(14)["fit"]["levers"], json!(["batch_size"]));
}

#[test]
fn a_setting_is_named_only_where_the_card_needs_it() {
    let roomy = report(in_pool(Framework::PyTorch, GIB));
    assert_eq!(roomy["fit"]["message"], "Fits an RTX 3060 (12 GB).");
    let tight = report(in_pool(Framework::PyTorch, 8 * GIB));
    assert_fit_says(&tight, "Fits an RTX 3060 (12 GB) with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.");
}

#[test]
fn a_leak_a_crash_and_a_native_program_get_none() {
    let crashed = Trace { job: Job { ending: Some(Ending::Exited(1)), ..training() }, ..Trace::default() };
    for trace in [leaking(training()), leaking(run_out(training())), crashed, samples::job(&[(100, &[])])] {
        let report = report_of(&trace);
        assert_eq!(report["fit"], json!(null));
        assert_eq!(report["advice"], json!([]));
    }
}

#[test]
fn the_text_names_each_lever_once_and_the_best_first() {
    let text_of = |job| Folder::with(&[("job", &Trace { job, ..Trace::default() })]).text("report job");
    let bullets = |text: &str| -> Vec<String> {
        let (_, advice) = text.split_once("\nFits an ").unwrap();
        advice.lines().filter(|line| line.starts_with("  - ")).map(String::from).collect()
    };
    let text = text_of(fine_tuning(16, 5));
    assert_eq!(text.matches("fused=True").count(), 1, "{text}");
    assert_eq!(text.matches("of the batch").count(), 1, "{text}");
    let listed = bullets(&text);
    assert_eq!(listed.len(), 3, "{text}");
    assert!(listed[0].contains("checkpoint"), "{text}");
    assert!(listed[1].contains("AdamW8bit"), "{text}");
    assert!(listed[2].contains("autocast"), "{text}");
    assert!(lever(&report(fine_tuning(16, 5)), "fused_optimizer").is_some());
}

#[test]
fn code_is_never_broken_across_lines() {
    for job in [training(), fine_tuning(16, 5), inference(Habits { keeps_graphs: true, ..Habits::default() })] {
        let text = Folder::with(&[("job", &Trace { job, ..Trace::default() })]).text("report job");
        assert!(text.contains("\nFits an "), "{text}");
        for line in text.lines() {
            assert_eq!(line.matches('`').count() % 2, 0, "{line}");
        }
    }
}
