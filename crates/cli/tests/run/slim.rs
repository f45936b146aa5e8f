//! `--slim`, and each way in which something else could take a booked address. The fake driver fails a copy if one does.

use std::path::PathBuf;

use vramscope_fake_driver::{GIB, MIB, Machine};

use crate::job::*;

const USE_EVERYTHING: &str = "
    use_gpu(0); CUdeviceptr big = allocate(40 * GIB), pooled = allocate_async(100 * MIB, 0); void *pinned;
    CHECK(cuMemAllocHost_v2(&pinned, 64 * MIB)); memset(pinned, 1, 64 * MIB); CHECK(cuMemFreeHost(pinned));
    write_pattern(big + 39 * GIB, 8 * MIB, 1); write_pattern(pooled, 8 * MIB, 2); print_vm_peak();";

fn slim_job(machine: &Machine, program: PathBuf) -> Job<'_> {
    Job::new(machine, program).flags(&["--slim"])
}

#[test]
fn forty_gib_run_under_a_one_gib_limit_in_every_layout() {
    let machine = Machine::default();
    let program = source(USE_EVERYTHING).build(&machine);
    let stack_as_large_as_allowed = "ulimit -s $(ulimit -H -s)";
    for (setup, prefix) in [
        ("true", "env"),
        (stack_as_large_as_allowed, "env"),
        ("true", "setarch -L"),
        ("true", "setarch -R"),
        (stack_as_large_as_allowed, "setarch -LR"),
    ] {
        // Containers often forbid changing the layout.
        if machine.command("sh").args(["-c", &format!("{prefix} true")]).output().unwrap().status.success() {
            let job = Job::shell(&machine, &format!("exec {prefix} {}", program.display())).flags(&["--slim"]);
            let out = job.after(setup).address_limit(1).finish().succeeded();
            assert!(out.figure("vm_peak") < 400 * MIB && out.host("peak_slimmed_bytes") > 200 * GIB);
            assert!(list(&out.report["notes"]).is_empty());
            out.assert_says("--slim saved");
        }
    }
}

#[test]
fn real_mappings_still_count_against_the_limit() {
    let machine = Machine::default();
    let program = source(
        "use_gpu(0); void *pinned; ASSERT(map_at(0, GIB, MAP_NORESERVE) == MAP_FAILED); CHECK(cuMemAllocHost_v2(&pinned, GIB));",
    );
    slim_job(&machine, program.build(&machine))
        .address_limit(1)
        .finish()
        .assert_out_of_memory("address_space_limit", "fatal");
}

#[test]
fn a_growing_heap_stops_below_the_drivers_addresses() {
    let machine = Machine::default();
    let program = source(
        "use_gpu(0); char *start = sbrk(0); while (sbrk(64 * MIB) != (void *)-1) continue;
        ASSERT(sbrk(0) <= (void *)0x200000000 && (char *)sbrk(0) > start); write_pattern(allocate(64 * MIB), 64 * MIB, 1);",
    );
    slim_job(&machine, program.non_pie().build(&machine)).finish().succeeded();
}

#[test]
fn a_range_that_other_code_holds_is_not_booked() {
    let machine = Machine::default();
    let program = source(
        "char *low = map_at(0x200000000 + GIB, MIB, MAP_FIXED_NOREPLACE), *zone = map_at((24ul << 40) + GIB, MIB, MAP_FIXED_NOREPLACE);
        *low = *zone = 7; use_gpu(0); CUdeviceptr at = allocate(40 * GIB);
        ASSERT((CUdeviceptr)zone - at >= 40 * GIB && *low == 7 && *zone == 7); write_pattern(at, 8 * MIB, 1);",
    );
    slim_job(&machine, program.build(&machine)).address_limit(1).finish().succeeded();
}

#[test]
fn other_code_finds_booked_addresses_taken() {
    run(
        &["--slim"],
        "CUdeviceptr at = allocate(GIB);
        for (size_t offset = 0; offset < 64 * MIB; offset += 16 * MIB - 1) ASSERT((CUdeviceptr)map_at(at + offset, MIB, 0) - at >= GIB);
        ASSERT(map_at(at + MIB, MIB, MAP_FIXED_NOREPLACE) == MAP_FAILED && errno == EEXIST);
        ASSERT(map_at(0x200000000 + 3 * GIB, MIB, 0) != (void *)(0x200000000 + 3 * GIB));
        expect_child_success(IN_CHILD(ASSERT(map_at(at + MIB, MIB, 0) != (void *)(at + MIB))));
        write_pattern(at, 64 * MIB, 1);",
    );
}

#[test]
fn a_booking_answers_mapping_calls_as_a_real_reservation_does() {
    let body = "CUdeviceptr at; CHECK(cuMemAddressReserve(&at, GIB, 0, 0, 0)); char *range = (char *)at;
        CHECK(madvise(range, GIB, MADV_DONTFORK));
        CHECK(mprotect(range + 2 * MIB, MIB, PROT_READ | PROT_WRITE)); range[2 * MIB] = 1;
        ASSERT(mremap(range + 2 * MIB, MIB, 2 * MIB, 0) == MAP_FAILED);
        char *moved = mremap(range + 2 * MIB, MIB, 2 * MIB, MREMAP_MAYMOVE); ASSERT(moved != range + 2 * MIB && *moved == 1);
        ASSERT(mremap(moved, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, range + 8 * MIB) == range + 8 * MIB && range[8 * MIB] == 1);
        ASSERT(map_at(at + 12 * MIB, MIB, MAP_FIXED) == range + 12 * MIB);
        CHECK(munmap(range + 16 * MIB, 4 * MIB));
        ASSERT(map_at(at + 16 * MIB, 4 * MIB, MAP_FIXED_NOREPLACE) == range + 16 * MIB);
        ASSERT(map_at(at + 21 * MIB, MIB, MAP_FIXED_NOREPLACE) == MAP_FAILED);
        ASSERT(syscall(SYS_mremap, range + 16 * MIB, 4 * MIB, 8 * MIB, 0) == -1);
        ASSERT(syscall(SYS_mmap, at + 64 * MIB, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != (long)(at + 64 * MIB));";
    run(&[], body);
    run(&["--slim"], body);
}

#[test]
fn threads_and_forks_churn_without_using_up_addresses() {
    let machine = Machine::default();
    let churn = "void *churn(void *n) { use_gpu(0); for (int i = 0; i < 60; i++) {
        CUdeviceptr at = allocate((1 + (i + (long)n) % 4) * GIB); ASSERT(at < (24ul << 40) + 200 * GIB);
        void *other = map_at(at + MIB, MIB, 0); write_pattern(at, 2 * MIB, i); munmap(other, MIB);
        if (i % 20 == 0) expect_child_success(IN_CHILD(_exit(map_at(at + MIB, MIB, 0) == (void *)(at + MIB))));
        CHECK(cuMemFree_v2(at)); } return NULL; }";
    let out = slim_job(&machine, with_functions(churn, "in_threads(8, churn);").build(&machine)).finish().succeeded();
    assert!(list(&out.report["notes"]).is_empty());
}
