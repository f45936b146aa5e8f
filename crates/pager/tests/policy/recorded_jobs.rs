//! Real jobs' logs, against the least traffic that any policy could have.

use crate::log::{FINETUNE, GENERATE, GIB, LORA, Log, RESNET, Recorded};
use crate::optimum::least_bytes_in;
use crate::replay::{Behaviour, CHUNK_BYTES, Machine};

fn replay(job: &Recorded, log: &Log) -> Machine {
    let machine = Machine::new(CHUNK_BYTES, job.pool_bytes).replay(log, |_| Behaviour::REREADS);
    assert_eq!(machine.steps.len(), 1 + job.steps);
    machine
}

/// What a kernel used in RAM counts too, or a policy that never moved anything would pass.
fn assert_last_step_is_near_the_optimum(job: &Recorded, allowed_ratio: f64) {
    let log = job.log();
    let machine = replay(job, &log);
    let step = machine.last_step();
    let least = *least_bytes_in(&log, CHUNK_BYTES, job.pool_bytes).last().unwrap();

    let ratio = (step.bytes_in + step.bytes_used_in_ram) as f64 / least as f64;
    assert!(ratio <= allowed_ratio, "{ratio:.3} times the optimum: {step:?}");
    assert!(ratio >= 0.99, "{ratio:.3} times the optimum, so the optimum is wrong");

    // The pool's idle cache takes no RAM. One frame more is needed while two chunks change places.
    let excess_frames = machine.pager.frames_needed() - machine.gpu_frames;
    assert!(machine.peak_ram_frames <= excess_frames + 2, "{} for {excess_frames}", machine.peak_ram_frames);
}

#[test]
fn training_resnet() {
    assert_last_step_is_near_the_optimum(&RESNET, 1.07);
}

#[test]
fn generating() {
    assert_last_step_is_near_the_optimum(&GENERATE, 1.1);
}

#[test]
fn fine_tuning() {
    assert_last_step_is_near_the_optimum(&FINETUNE, 1.05);
}

#[test]
fn steps_that_never_have_the_same_shapes() {
    assert_last_step_is_near_the_optimum(&LORA, 1.05);
}

/// Each new token reads each weight once, so the weights that do not fit are best read where they lie.
#[test]
fn generating_leaves_weights_in_ram_if_its_kernels_read_them_once() {
    let log = GENERATE.log();
    let step = Machine::new(CHUNK_BYTES, GENERATE.pool_bytes).replay(&log, Behaviour::guess_from_name).last_step();
    assert!(step.bytes_in < 3 * GIB, "{step:?}");
}

#[test]
fn nothing_is_copied_with_the_frames_that_it_says_are_needed() {
    let log = RESNET.log();
    let needed = replay(&RESNET, &log).pager.frames_needed();
    let ram_taken = |frames: u64| {
        Machine::new(CHUNK_BYTES, frames * CHUNK_BYTES).replay(&log, |_| Behaviour::REREADS).peak_ram_frames
    };
    assert_eq!(ram_taken(needed), 0);
    assert_eq!(ram_taken(needed - 1), 1);
}
