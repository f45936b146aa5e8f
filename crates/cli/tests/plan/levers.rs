//! The ways out for a framework's job, which are those of its summary.

use serde_json::json;
use vramscope_analysis::summary::summarize;
use vramscope_model::{Framework, Phase, Roles};
use vramscope_trace::Habits;

use super::framework_jobs::{generation, in_pool, run_out, training, with_phases};
use super::*;

fn kinds(plan: &Value) -> Vec<&str> {
    plan["ways_out"].as_array().unwrap().iter().map(|way| way["kind"].as_str().unwrap()).collect()
}

fn larger_card(plan: &Value) -> &Value {
    &way(plan, "larger_card").unwrap()["card"]["id"]
}

#[test]
fn a_real_job_gets_the_route_and_the_card_of_its_summary() {
    let fit = summarize(&finetune()).fit.unwrap();
    let plan = plan_for_trace(&finetune(), &["--gpu", &fit.target_card.unwrap(), "--json"]).json();
    let route = way(&plan, "change_the_script").unwrap();
    assert_eq!((&route["levers"], &route["batch_scale"]), (&json!(fit.levers), &json!(0.25)));
    assert_eq!(plan["environment"], json!(fit.target_environment));
    assert_eq!(larger_card(&plan), &json!(fit.card));
    assert_eq!(kinds(&plan), ["change_the_script", "further_levers", "larger_card", "split_across_gpus", "spill"]);
    plan_for_trace(&finetune(), &["--gpu", "4090"])
        .says(&["Use `AdamW(..., fused=True)` and 1/4 of the batch.", "gradient_checkpointing_enable"]);
}

#[test]
fn a_route_is_always_from_the_recorded_batch() {
    plan_for_trace(&finetune(), &["--gpu", "4090", "--batch-scale", "1/2"])
        .says(&["and 1/4 of the batch that was recorded."]);
}

#[test]
fn copies_of_a_job_share_the_room() {
    let plan = plan_for_trace(&finetune(), &["--gpu", "a6000", "--processes", "2", "--json"]).json();
    assert_eq!(way(&plan, "change_the_script").unwrap()["batch_scale"], 0.25);
}

#[test]
fn a_smaller_batch_alone_is_offered_once() {
    let plan = plan_for(training(), &["--gpu", "4090", "--json"]).json();
    assert!(kinds(&plan).contains(&"smaller_batch") && !kinds(&plan).contains(&"change_the_script"), "{plan}");
}

#[test]
fn a_job_that_ran_out_is_told_what_to_try_and_promised_nothing() {
    plan_for(run_out(training()), &["--gpu", "4090"])
        .says(&["Try half the batch, with the setting above. The job stopped short of its peak"]);
}

#[test]
fn a_language_model_that_ran_out_can_shorten_its_context() {
    plan_for(run_out(generation()), &["--gpu", "4090"]).says(&["At a batch of 1, shorten the context by as much."]);
}

#[test]
fn no_batch_is_offered_where_adam_will_not_fit() {
    let roles = Roles { weights: 8 * GIB, activations: 20 * GIB, ..Roles::default() };
    let job = with_phases(&[(Phase::Forward, roles)], Habits { keeps_graphs: true, ..Habits::default() });
    assert!(way(&plan_for(run_out(job), &["--gpu", "4090", "--json"]).json(), "change_the_script").is_none());
}

#[test]
fn no_framework_is_told_to_call_cuda() {
    assert!(
        way(&plan_for(in_pool(Framework::Jax, 30 * GIB), &["--gpu", "4090", "--json"]).json(), "managed").is_none()
    );
}

#[test]
fn a_card_without_bf16_is_offered_only_to_what_can_do_without() {
    let on_4090 = |job| plan_for(job, &["--gpu", "4090", "--json"]).json();
    assert_eq!(larger_card(&plan_json(&["31G", "--gpu", "4090", "--os", "linux"])), "v100-32gb");
    assert_eq!(larger_card(&plan_json(&["31 x bf16[536870912]", "--gpu", "4090", "--os", "linux"])), "a100-40gb");

    let mut job = in_pool(Framework::PyTorch, 30 * GIB);
    assert_eq!(larger_card(&on_4090(job.clone())), "a100-40gb");
    plan_for(job.clone(), &["--gpu", "v100-32gb"]).says(&["This card has no bf16"]);

    job.gpus[0].name = Some("Tesla V100-SXM2-32GB".into());
    job.gpus[0].total_bytes = None;
    assert_eq!(larger_card(&on_4090(job)), "v100-32gb");
}
