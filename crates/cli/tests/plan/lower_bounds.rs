//! A job that stopped early may need more than its trace shows, and every figure says so.

use vramscope_trace::Ending;

use super::*;

fn ran_out() -> Trace {
    vramscope_trace::read(&include_bytes!("../recorded/limit.trace")[..]).unwrap()
}

#[test]
fn what_a_failed_job_takes_and_lacks_is_a_lower_bound() {
    let answer = plan_for_trace(&ran_out(), &["--gpu", "v100-16gb", "--address-limit", "4G"]);
    answer.says(&[
        "Device memory: at least 429 MiB short",
        "and at least 25.8 GiB short of address space",
        "That takes at least 805 MiB of RAM",
        "from at least 15.9 GiB of RAM",
        "That takes at least 559 MiB of RAM, or at least 15.9 GiB",
        "reservations, in at least 1.6 GiB",
    ]);
    assert!(!answer.out.contains("about") && !answer.out.contains("ulimit -v"), "{}", answer.out);
    plan_for_trace(&ran_out(), &["--gpu", "v100-16gb", "--ram", "512M"]).says(&["they need at least 805 MiB of RAM"]);
}

#[test]
fn so_is_the_slowdown_of_a_job_that_was_stopped() {
    const SIGTERM: i32 = 15;
    let mut trace = finetune();
    trace.job.ending = Some(Ending::Signalled(SIGTERM));
    plan_for_trace(&trace, &["--gpu", "4090", "--ram", "64G"]).says(&[
        "Live tensors (at least)",
        "Host RAM: fits, with at most",
        "each training step takes at least 0.62 to 1.5 s longer, which makes it at least 5.7 to 13 times",
    ]);
}
