//! Tensors inside a caching allocator that reports as PyTorch's does.

use vramscope_fake_driver::{GIB, Gpu, MIB, Machine, Program};

use crate::job::*;

const DECLARATIONS: &str = include_str!("c/pytorch/allocator.h");

/// The source of a module whose `work` runs `body` on the first GPU.
pub fn module_doing(body: &str) -> String {
    format!("void work(void) {{ use_gpu(0); {body} }}")
}

pub fn attempt(machine: &Machine, flags: &[&str], module: &str) -> Outcome {
    job(machine, module).flags(flags).finish()
}

/// Builds a module, and a job that loads it privately as Python loads PyTorch, and calls its function `work`.
pub fn job<'a>(machine: &'a Machine, module: &str) -> Job<'a> {
    let c10 = Program::new("libc10.so", include_str!("c/c10.c")).shared_library().build(machine);
    let allocator =
        Program::new("libc10_cuda.so", include_str!("c/c10_cuda.c")).shared_library().arg(&c10).build(machine);
    let module = format!("{DECLARATIONS}#line 1\n{module}");
    let module = Program::new("module.so", &module).shared_library().arg(allocator).arg(c10).build(machine);
    let loader = source(r#"((void (*)(void))scene_symbol(argv[1], "work"))();"#).unlinked().build(machine);
    Job::new(machine, loader).arg(module)
}

#[test]
fn tensors_are_split_from_the_cache_and_the_profiler_still_hears() {
    let out = attempt(&Machine::default(), &[], include_str!("c/pytorch/tensors.c")).succeeded();
    assert_eq!(out.device()["peak_tensor_bytes"], 500 * MIB);
    let holders = list(&out.device()["tensor_holders"]).iter();
    let holders: Vec<_> =
        holders.map(|holder| (holder["frame"]["function"].as_str().unwrap(), bytes(&holder["bytes"]) / MIB)).collect();
    assert_eq!(holders, [("activations", 400), ("weights", 100)]);
    assert_eq!(out.device()["tensor_cache"]["live_bytes"], 150 * MIB);
    assert_eq!(out.device()["tensor_cache"]["idle_bytes"], 350 * MIB);
    out.assert_says("idle cache 350 MiB");
    assert!(out.text.ends_with("vramscope report job.trace --format html"));
}

#[test]
fn fragmentation_names_the_tensors_that_pin_the_cache() {
    let out = attempt(&Machine::new([Gpu::with_usable(4 * GIB)]), &[], include_str!("c/pytorch/pinned_cache.c"));
    out.assert_out_of_memory("fragmentation", "fatal");
    out.assert_says("idle cache pinned by live tensors: 3.0 GiB by pin (");
}

#[test]
fn a_cache_that_was_never_filled_is_a_finding() {
    let work = "for (size_t size = GIB; size <= 3 * GIB; size += GIB) tensor_free(tensor_new(size), size);";
    assert_eq!(attempt(&Machine::default(), &[], &module_doing(work)).succeeded().finding_kinds(), ["idle_cache"]);
}

/// Inside a private pool PyTorch does not ask a second time, so it must never be refused what RAM could hold.
#[test]
fn an_allocator_that_does_not_retry_is_spilled_for() {
    let work =
        "tensor_new(GIB); tensor_free(tensor_new(GIB), GIB); in_private_pool = true; ASSERT(tensor_new(3 * GIB));";
    let out = attempt(&Machine::default(), &["--limit", "4G", "--spill"], &module_doing(work));
    let out = out.succeeded();
    // The idle GiB takes no RAM.
    assert!((GIB / 2..GIB).contains(&bytes(&out.device()["peak_spilled_bytes"])));
    assert_eq!(out.finding_kinds(), [""; 0]);
}

#[test]
fn pytorch_before_version_two_is_heard_too() {
    let machine = Machine::default();
    let old_names = |source: &str| source.replace("EPvlmm", "EPvlll").replace("Elmm", "Elll");
    let c10 = Program::new("libc10.so", &old_names(include_str!("c/c10.c"))).shared_library().build(&machine);
    let allocator = Program::new("libc10_cuda.so", &old_names(include_str!("c/c10_cuda.c"))).shared_library();
    let program = scene("pytorch/one_tensor");
    let program = program.arg(allocator.arg(&c10).build(&machine)).arg(c10).build(&machine);
    assert_eq!(Job::new(&machine, program).finish().succeeded().device()["peak_tensor_bytes"], GIB);
}

fn trace_of(machine: &Machine) -> vramscope_trace::Trace {
    vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap()
}

/// All of it is over within a sample or two, so only the hook's own marks can put these points in their places.
#[test]
fn the_peaks_and_the_failure_are_points_of_the_timeline() {
    let machine = Machine::new([Gpu::with_usable(8 * GIB)]);
    let work = "CUdeviceptr small = tensor_new(GIB); tensor_free(tensor_new(3 * GIB), 3 * GIB); usleep(3000);
        CHECK(cuMemFree_v2(allocate(2 * GIB))); usleep(3000);
        ASSERT(!tensor_new(20 * GIB)); tensor_free(small, GIB);";
    attempt(&machine, &[], &module_doing(work)).succeeded();
    let trace = trace_of(&machine);
    let process = &trace.job.processes[0];
    let (usage, failure) = (&process.devices[0], process.last_failure.as_ref().unwrap());
    let at = |at_ms| trace.timeline.gpus[0].points.iter().filter(move |point| point.at_ms == at_ms);
    assert!(at(usage.peak_ms).any(|point| point.counters == usage.at_peak));
    assert!(at(trace.job.gpus[0].peak_ms).any(|point| point.bytes == trace.job.gpus[0].peak_bytes));
    assert!(at(usage.tensor_peak_ms.unwrap()).any(|point| point.counters.tensors == 4 * GIB));
    assert!(at(failure.at_ms).any(|point| (point.bytes, point.counters) == (failure.job_bytes, failure.counters)));
}

#[test]
fn the_timeline_keeps_the_most_tensors_of_each_interval() {
    let machine = Machine::default();
    let work = "for (int i = 0; i < 10; i++) { tensor_free(tensor_new(GIB), GIB); usleep(100000); }
        tensor_free(tensor_new(GIB / 2), GIB / 2);";
    attempt(&machine, &[], &module_doing(work)).succeeded();
    let trace = vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap();
    assert_eq!(trace.timeline.gpus[0].points.iter().map(|point| point.counters.tensors).max(), Some(GIB));
}
