//! Jobs that ran under paging. Their figures are made up, and sizes are in MiB.

use vramscope_analysis::summary::now::summarize_present;
use vramscope_analysis::summary::{PagingToll, Relief, summarize};
use vramscope_analysis::timeline::Timeline;
use vramscope_model::size::{GIB, MIB};
use vramscope_model::{Cause, Counters, Framework, Purpose, Refuser, Role};
use vramscope_report::summary::now::Focus;
use vramscope_report::summary::{self, Detail};
use vramscope_trace::{Grab, Options, Paging, PagingCost, Placement, Trace, UsageNow, View};

use super::jobs::{self, CUDA_MIB, LINEAR, add, json, native, python, usage};
use super::refusals::refuse;
use crate::samples::{self, MARKUP};
use crate::{assert_report, assert_snapshot, vramscope_in, vramscope_on};

const MS: u64 = 1_000_000;
const ROUNDING_MIB: u64 = 60;

/// Has the job fill this limit, but for its headroom, and keep so much in RAM.
fn page(trace: &mut Trace, limit_mib: u64, in_ram_mib: u64, fits_in_mib: u64) {
    trace.job.options = Options { spill: true, paging: true, limit_bytes: Some(limit_mib * MIB), slim: false };
    let peak_mib = limit_mib - 512;
    let on_gpu_mib = peak_mib - CUDA_MIB - ROUNDING_MIB;
    trace.job.gpus[0].peak_bytes = peak_mib * MIB;
    trace.holders.lists[0].holders[0].bytes = on_gpu_mib * MIB;
    let usage = usage(trace);
    usage.at_peak.requested = on_gpu_mib * MIB;
    usage.at_peak.allocation_blocks = (on_gpu_mib + ROUNDING_MIB) * MIB;
    usage.peak_spilled_bytes = in_ram_mib * MIB;
    let mut paging = Paging { fits_in_bytes: Some(fits_in_mib * MIB), ..Paging::default() };
    if in_ram_mib > 0 {
        (paging.moved_in_bytes, paging.moved_out_bytes) = (120 * GIB, 110 * GIB);
        (paging.stalled_ns, paging.slowed_ns) = (5200 * MS, 1300 * MS);
        (paging.stop_count, paging.missed_stop_count) = (900, 3);
    }
    usage.paging = Some(paging);
}

fn paging(trace: &mut Trace) -> &mut Paging {
    usage(trace).paging.as_mut().unwrap()
}

fn blame(trace: &mut Trace, moved_gib: u64, lost_ms: u64, stack: &[vramscope_trace::Frame]) {
    add(trace, View::Paging, Role::Other, 0, stack).paging =
        PagingCost { moved_bytes: moved_gib * GIB, lost_ns: lost_ms * MS };
}

fn solver() -> Trace {
    let stack = [("main", "solver.cu", 9)];
    let mut trace = samples::job(&[(9000, &stack)]);
    trace.job.command = vec!["./solver".into()];
    page(&mut trace, 6144, 4800, 10_030);
    samples::list(&mut trace, 0, Some(0), View::SpillPeak, &[(4000, &stack), (800, &[])]);
    blame(&mut trace, 230, 6500, &[python("solver.cu", 31)]);
    trace
}

fn finetune() -> Trace {
    let mut trace = jobs::finetune("train.py");
    page(&mut trace, 24_576, 7400, 31_100);
    blame(&mut trace, 80, 2500, &[python("train.py", 3)]);
    blame(&mut trace, 50, 1200, &[python(LINEAR, 120), python("train.py", 2)]);
    blame(&mut trace, 60, 1900, &[python(LINEAR, 125), python("train.py", 2)]);
    blame(&mut trace, 39, 880, &[python("train.py", 4)]);
    blame(&mut trace, 1, 20, &[python("train.py", 1)]);
    trace
}

/// A pool of 18 GiB under a limit of 6.
fn jax(live_mib: u64, extent_mib: u64, in_ram_mib: u64) -> Trace {
    let mut trace = jobs::pooled(Framework::Jax, live_mib, 18_432);
    jobs::set(&mut trace, "XLA_PYTHON_CLIENT_MEM_FRACTION", "3");
    add(&mut trace, View::TensorPeak, Role::Other, live_mib, &[python("train.py", 41)]);
    usage(&mut trace).pools[0].extent_bytes = extent_mib * MIB;
    page(&mut trace, 6144, in_ram_mib, live_mib + CUDA_MIB + 600);
    trace
}

fn brief(trace: &Trace) -> String {
    summary::text(&summarize(trace), Detail::Brief)
}

fn relief(trace: &Trace) -> Relief {
    let summary = summarize(trace);
    PagingToll::of(&summary, &summary.devices[0]).unwrap().relief
}

#[test]
fn the_summary_says_what_it_cost_and_what_would_stop_it() {
    assert_snapshot("paging-native-brief", &brief(&solver()));
    assert_report("paging-pytorch", finetune());
    assert_report("paging-jax", jax(8000, 8800, 3072));
}

#[test]
fn stacks_through_one_line_are_folded_and_the_largest_loss_leads() {
    let report = json(&finetune());
    let paging = &report["processes"][0]["devices"][0]["paging"];
    assert_eq!((&paging["stalled_ms"], &paging["slowed_ms"]), (&5200.into(), &1300.into()));
    let first = &paging["lines"][0];
    assert_eq!((&first["frame"]["line"], &first["stack"][0]["line"]), (&2.into(), &125.into()));
    assert_eq!((&first["lost_ms"], &first["moved_bytes"]), (&3100.into(), &(110 * GIB).into()));
    assert_eq!(paging["lines"].as_array().unwrap().len(), 4);
}

#[test]
fn what_stayed_put_is_told_with_its_reason() {
    let mut trace = solver();
    *paging(&mut trace) = Paging {
        peak_shared_bytes: GIB,
        peak_registered_bytes: 256 * MIB,
        unpaged_count: 1200,
        missed_stop_count: 300,
        ..*paging(&mut trace)
    };
    trace.job.processes[0].spill.refused_exports = 1;
    assert_snapshot("paging-stayed-put", &brief(&trace));

    trace.holders.lists.retain(|list| list.view != View::Paging);
    trace.job.processes[0].spill.refused_exports = 0;
    *paging(&mut trace) = Paging { driver_is_too_old: true, ..Paging::default() };
    assert_snapshot("paging-old-driver", &brief(&trace));
}

#[test]
fn graphs_that_could_not_be_seen_into_are_told_and_jax_gets_its_flag() {
    for (mut trace, is_jax) in [(solver(), false), (jax(9000, 9400, 4000), true)] {
        assert!(!brief(&trace).contains("graph"));
        paging(&mut trace).unseen_graph_count = 1200;
        let text = Vec::from_iter(brief(&trace).split_whitespace()).join(" ");
        assert!(text.contains("It may have lost far more in 1,200 launches of CUDA graphs"), "{text}");
        assert_eq!(text.contains("add `--xla_gpu_enable_command_buffer=` to XLA_FLAGS"), is_jax);
    }
}

#[test]
fn a_job_that_fit_says_nothing_new() {
    for mut trace in [crate::job_holding(2000), jobs::finetune("train.py")] {
        trace.job.options.spill = true;
        let without_paging = brief(&trace);
        assert!(json(&trace)["processes"][0]["devices"][0]["paging"].is_null());
        trace.job.options.paging = true;
        assert_eq!(json(&trace)["processes"][0]["devices"][0]["paging"]["moved_in_bytes"], 0);
        let fits_in_bytes = Some(trace.job.gpus[0].peak_bytes + 512 * MIB);
        usage(&mut trace).paging =
            Some(Paging { fits_in_bytes, peak_shared_bytes: GIB, driver_is_too_old: true, ..Paging::default() });
        assert_eq!(brief(&trace), without_paging);
    }
}

#[test]
fn a_pool_with_no_memory_behind_its_idle_part_is_not_blamed_for_it() {
    let mut trace = jax(4000, 4400, 0);
    usage(&mut trace).grab = Some(Grab { free_bytes: 5 * GIB, taken_bytes: 18 * GIB, piece_count: 1 });
    let summary = summarize(&trace);
    assert!(summary.findings.is_empty() && summary.advice.is_empty());
    let request = summary.request.unwrap();
    assert!(request.options.is_empty() && request.gpu_bytes > (4400 + CUDA_MIB) * MIB, "{request:?}");

    // With the gaps between its arrays, this pool would not fit without paging.
    let request = summarize(&jax(4000, 9000, 0)).request.unwrap();
    assert_eq!((request.gpu_bytes, request.options), (6 * GIB, vec!["--spill"]));
}

#[test]
fn the_size_at_which_it_stops_says_how_sure_it_is() {
    let mut trace = solver();
    assert!(matches!(relief(&trace), Relief::At(bytes) if (10_030 * MIB..10_140 * MIB).contains(&bytes)));

    trace.job.processes.push(vramscope_trace::Process { pid: 4712, ..trace.job.processes[0].clone() });
    assert!(matches!(relief(&trace), Relief::AtMost(bytes) if (20_060 * MIB..20_170 * MIB).contains(&bytes)));
    assert!(brief(&trace).contains("Added up, 2 processes lost about 13.0 s"));

    trace.job.ending = None;
    assert!(matches!(relief(&trace), Relief::SoFar(_)));
    paging(&mut trace).fits_in_bytes = None;
    assert_eq!(relief(&trace), Relief::Unknown);
}

#[test]
fn running_out_is_not_put_down_to_idle_cache_or_cured_by_spill() {
    let mut trace = finetune();
    let failure = refuse(&mut trace, 1024);
    (failure.refuser, failure.call) = (Refuser::Limit, "cuMemAlloc".into());
    let finding = summarize(&trace).findings.remove(0);
    assert_eq!(finding.cause, Some(Cause::Limit));
    assert!(finding.next_step.starts_with("--spill could not put this request in RAM."), "{}", finding.next_step);

    let mut trace = jax(17_000, 18_000, 12_000);
    refuse(&mut trace, 8192);
    assert_report("paging-pool-limit", trace);
}

fn running_finetune() -> Trace {
    let mut trace = finetune();
    (trace.job.ending, trace.job.is_present, trace.job.processes[0].ended_ms) = (None, true, None);
    let counters: Counters = usage(&mut trace).at_peak;
    usage(&mut trace).now = Some(Box::new(UsageNow { counters, spilled_bytes: 7400 * MIB, ..UsageNow::default() }));
    trace.holders.lists.iter_mut().find(|list| list.view == View::TensorPeak).unwrap().view = View::TensorsNow;
    trace
}

fn now(trace: &Trace) -> String {
    summary::now::text(&summarize_present(trace), Focus::WholeJob, &|_| None)
}

#[test]
fn a_running_job_tells_it_too() {
    assert_snapshot("paging-now", &now(&running_finetune()));
}

/// The pool counts more than all the allocations on the GPU, so taking it from them would leave nothing.
#[test]
fn what_a_running_job_holds_outside_its_pool_is_not_lost_in_the_idle_cache() {
    let mut trace = running_finetune();
    let on_gpu_mib = usage(&mut trace).at_peak.requested / MIB;
    let pool_stack = [native("alloc_block", "/env/torch/lib/libc10_cuda.so")];
    for (mib, stack) in [(on_gpu_mib - 700, &pool_stack), (700, &[python("extension.cu", 12)])] {
        let holder = add(&mut trace, View::DeviceNow, Role::Other, mib, stack);
        (holder.purpose, holder.role, holder.framework) = (Purpose::Allocation, None, None);
    }
    let present = summarize_present(&trace);
    assert_eq!(present.now.devices[0].processes[0].holding.as_ref().unwrap().outside_pools_bytes, 700 * MIB);
    let text = now(&trace);
    assert!(text.contains("700 MiB   step (extension.cu:12)") && !text.contains("alloc_block"), "{text}");
}

#[test]
fn the_page_tells_it_too() {
    let page_of = |trace: &Trace| vramscope_report::html::page(&summarize(trace), &Timeline::of(trace));
    let mut trace = finetune();
    blame(&mut trace, 9, 900, &[python(&MARKUP.replace('/', ""), 1)]);
    let page = page_of(&trace);
    for words in ["an estimated 1.3 s", "120.0 GiB moved to the GPU", "step (train.py:2)</td>", "a GPU with 30.4 GiB"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains("<img src=x"));
    assert!(!page_of(&jobs::finetune("train.py")).contains("<h2>Paging"));
}

#[test]
fn so_do_a_diff_and_a_report_on_many_ranks() {
    assert_snapshot("paging-diff", &vramscope_on("diff", &[jobs::finetune("train.py"), finetune()]));
    let rank = |number: u32| {
        let mut trace = solver();
        trace.job.placement = Placement { job_id: Some("77".into()), rank: Some(number), rank_count: Some(2) };
        trace.job.gpus[0].uuid = samples::gpu(number).uuid;
        paging(&mut trace).stalled_ns -= u64::from(number) * 1000 * MS;
        trace
    };
    assert_snapshot("paging-ranks", &vramscope_on("report", &[rank(0), rank(1)]));
}

#[test]
fn a_plan_is_that_of_the_same_job_without_paging() {
    let plan = |trace: &Trace| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("job.trace"), vramscope_trace::encode(trace)).unwrap();
        let text = vramscope_in(folder.path(), &["plan", "--trace", "job.trace", "--gpu", "h100", "--json"]);
        let plan: serde_json::Value = serde_json::from_str(&text).unwrap();
        (plan["need_bytes"].clone(), plan["environment"].clone())
    };
    assert_eq!(plan(&finetune()), plan(&jobs::finetune("train.py")));
    let mut in_core = jobs::pooled(Framework::Jax, 8000, 18_432);
    usage(&mut in_core).pools[0].extent_bytes = 8800 * MIB;
    assert_eq!(plan(&jax(8000, 8800, 3072)), plan(&in_core));
    assert_eq!(plan(&solver()).0, 10_030 * MIB);
}

#[test]
fn figures_of_any_size_overflow_nothing() {
    let mut trace = solver();
    let most = u64::MAX;
    *paging(&mut trace) = Paging {
        moved_in_bytes: most,
        stalled_ns: most,
        slowed_ns: most,
        stop_count: most,
        missed_stop_count: most,
        unpaged_count: most,
        fits_in_bytes: Some(1 << 50),
        ..Paging::default()
    };
    for _ in 0..2 {
        add(&mut trace, View::Paging, Role::Other, 0, &[python("a.py", 1)]).paging =
            PagingCost { moved_bytes: most, lost_ns: most };
    }
    trace.job.processes.push(trace.job.processes[0].clone());
    assert!(vramscope_on("report", &[trace]).contains("16.0 EiB"));
}
