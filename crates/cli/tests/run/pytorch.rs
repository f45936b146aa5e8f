//! Tensors inside a caching allocator that reports as PyTorch's does.

use vramscope_fake_driver::{GIB, Gpu, MIB, Machine, Program};

use crate::job::*;

/// Builds `work` as a module that is loaded privately, as Python loads PyTorch.
fn attempt(machine: &Machine, flags: &[&str], functions: &str, work: &str) -> Outcome {
    let c10 = Program::new("libc10.so", include_str!("c/c10.c")).shared_library().build(machine);
    let allocator =
        Program::new("libc10_cuda.so", include_str!("c/c10_cuda.c")).shared_library().arg(&c10).build(machine);
    let declarations =
        "CUdeviceptr tensor_new(size_t); void tensor_free(CUdeviceptr, size_t); extern long profiler_events;";
    let module = format!("{declarations} {functions} void work(void) {{ use_gpu(0); {work} }}");
    let module = Program::new("module.so", &module).shared_library().arg(allocator).arg(c10).build(machine);
    let loader = source(r#"((void (*)(void))scene_symbol(argv[1], "work"))();"#).unlinked().build(machine);
    Job::new(machine, loader).arg(module).flags(flags).finish()
}

#[test]
fn tensors_are_split_from_the_cache_and_the_profiler_still_hears() {
    let functions = "void weights(void) { tensor_new(100 * MIB); } CUdeviceptr activations(size_t bytes) { return tensor_new(bytes); }";
    let work = "weights(); tensor_free(activations(400 * MIB), 400 * MIB); activations(50 * MIB); allocate(GIB); EXPECT(profiler_events, 4);";
    let out = attempt(&Machine::default(), &[], functions, work).succeeded();
    assert_eq!(out.device()["peak_tensor_bytes"], 500 * MIB);
    let holders = list(&out.device()["tensor_holders"]).iter();
    let holders: Vec<_> =
        holders.map(|holder| (holder["frame"]["function"].as_str().unwrap(), bytes(&holder["bytes"]) / MIB)).collect();
    assert_eq!(holders, [("activations", 400), ("weights", 100)]);
    out.assert_says("PyTorch: 150 MiB of live tensors, 350 MiB of idle cache");
}

#[test]
fn fragmentation_names_the_tensors_that_pin_the_cache() {
    let functions = "void pin(void) { tensor_new(MIB); }";
    let work = "CUdeviceptr rest[3];
        for (int i = 0; i < 3; i++) { tensor_free(tensor_new(GIB), GIB); pin(); rest[i] = tensor_new(GIB - MIB); }
        for (int i = 0; i < 3; i++) tensor_free(rest[i], GIB - MIB);
        ASSERT(tensor_new(1500 * MIB));";
    let out = attempt(&Machine::new([Gpu::with_usable(4 * GIB)]), &[], functions, work);
    out.assert_out_of_memory("fragmentation", "fatal");
    out.assert_says("idle cache pinned by live tensors: 3.0 GiB by pin (");
}

#[test]
fn a_cache_that_was_never_filled_is_a_finding() {
    let work = "for (size_t size = GIB; size <= 3 * GIB; size += GIB) tensor_free(tensor_new(size), size);";
    assert_eq!(attempt(&Machine::default(), &[], "", work).succeeded().finding_kinds(), ["idle_cache"]);
}

#[test]
fn the_cache_is_emptied_before_anything_spills() {
    let flags = ["--limit", "4G", "--spill"];
    let regrow = "tensor_free(tensor_new(2000 * MIB), 2000 * MIB); ASSERT(tensor_new(2400 * MIB));";
    let out = attempt(&Machine::default(), &flags, "", regrow).succeeded();
    assert!(out.device()["peak_spilled_bytes"] == 0 && out.finding_kinds().is_empty());
    let overflow =
        "tensor_new(2 * GIB); tensor_free(tensor_new(MIB), MIB); ASSERT(tensor_new(2 * GIB) && tensor_new(GIB));";
    let out = attempt(&Machine::default(), &flags, "", overflow).succeeded();
    assert!(bytes(&out.device()["peak_spilled_bytes"]) > GIB && out.finding_kinds().is_empty());
}

#[test]
fn the_timeline_keeps_the_most_tensors_of_each_interval() {
    let machine = Machine::default();
    let work = "tensor_free(tensor_new(GIB), GIB); usleep(100000); tensor_free(tensor_new(GIB / 2), GIB / 2);";
    attempt(&machine, &[], "", work).succeeded();
    let trace = vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap();
    assert_eq!(trace.timeline.gpus[0].points.iter().map(|point| point.counters.tensors).max(), Some(GIB));
}
