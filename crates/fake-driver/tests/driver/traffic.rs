//! What a preloaded library sees, and the routes to the driver.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use vramscope_fake_driver::{GIB, Gpu, IoctlLayout, MIB, Machine, Moment, Program, figure};

use crate::{check, passes, scene};

pub fn watcher(machine: &Machine) -> PathBuf {
    Program::new("watcher.so", include_str!("scenes/watcher.c")).shared_library().unlinked().build(machine)
}

#[test]
fn figures_follow_a_recorded_run_in_every_layout() {
    let machine = Machine::new([Gpu::h200()]);
    machine.set("pinned_resident", 0);
    let (stages, watcher) = (machine.compile("stages", include_str!("scenes/stages.c")), watcher(&machine));
    for layout in [IoctlLayout::Current, IoctlLayout::VidHeap, IoctlLayout::Old, IoctlLayout::None] {
        let stdout = passes(machine.use_ioctl_layout(layout).command(&stages).env("LD_PRELOAD", &watcher));
        let visible = if layout == IoctlLayout::None { 0 } else { 1454 * MIB };
        assert_eq!(figure(&stdout, "watched"), visible, "{layout:?}");
    }
}

#[test]
fn a_refusal_by_the_hook_acts_like_a_full_card() {
    let body = r#"
        use_gpu(0);
        CUdeviceptr address;
        EXPECT(cuMemAlloc_v2(&address, GIB), CUDA_ERROR_OUT_OF_MEMORY);
        ABOVE(0);
        EXPECT(launch(load_kernel("deep", 16 * KIB, 0, false), 0), CUDA_ERROR_OUT_OF_MEMORY);
        CHECK(cuCtxSynchronize());
        ABOVE(-414);
        CHECK(launch(load_kernel("flat", 0, 0, false), 0));
        ABOVE(0);
        EXPECT(cuMemAllocAsync(&address, 100 * GIB, 0), CUDA_ERROR_OUT_OF_MEMORY);
        allocate(506 * MIB);"#;
    for (gpu, cap) in [(Gpu::default(), "1024"), (Gpu::with_usable(GIB), "99999")] {
        let machine = Machine::new([gpu]);
        let stdout = passes(scene(&machine, body).env("LD_PRELOAD", watcher(&machine)).env("CAP_MIB", cap));
        assert_eq!((figure(&stdout, "refusals"), figure(&stdout, "watched")), (4, GIB));
    }
}

#[test]
fn visible_devices_go_by_index_or_uuid() {
    let machine = Machine::new([Gpu::default(), Gpu { sms: 66, ..Gpu::default() }]);
    let mut command = scene(
        &machine,
        "use_gpu(0);
        int count;
        CHECK(cuDeviceGetCount(&count));
        EXPECT(count, 1);
        CUuuid uuid;
        CHECK(cuDeviceGetUuid_v2(&uuid, 0));
        EXPECT(uuid.bytes[0] << 8 | uuid.bytes[3], 0xfa01);
        EXPECT(nvml_bytes(0), 0);
        EXPECT(nvml_bytes(1), (104 + 208) * MIB);",
    );
    command.env("LD_PRELOAD", watcher(&machine));
    for visible in ["1", "1,7,0", &machine.gpus()[1].uuid] {
        assert_eq!(figure(passes(command.env("CUDA_VISIBLE_DEVICES", visible)), "uuid_byte_3"), 1);
    }
    passes(scene(&machine, "EXPECT(cuInit(0), CUDA_ERROR_NO_DEVICE);").env("CUDA_VISIBLE_DEVICES", ""));
}

#[test]
fn lookup_returns_the_drivers_own_symbols_by_version_and_flag() {
    let source = r#"int main(void) {
        EXPECT(proc_address("cuMemAllocManaged", 6000, 0), DLSYM(cuMemAllocManaged));
        EXPECT(proc_address("cuCtxCreate", 3020, 0), DLSYM(cuCtxCreate_v2));
        EXPECT(proc_address("cuCtxCreate", 12000, 0), DLSYM(cuCtxCreate_v3));
        EXPECT(proc_address("cuCtxCreate", 13000, 0), DLSYM(cuCtxCreate_v4));
        EXPECT(proc_address("cuDevicePrimaryCtxReset", 7000, 0), DLSYM(cuDevicePrimaryCtxReset));
        EXPECT(proc_address("cuLaunchKernel", 7000, 0), DLSYM(cuLaunchKernel));
        EXPECT(proc_address("cuLaunchKernel", 7000, 2), DLSYM(cuLaunchKernel_ptsz));
        EXPECT(proc_address("cuMemAlloc", 3020, 2), DLSYM(cuMemAlloc_v2));
        void *function;
        int status;
        CHECK(DLSYM(cuGetProcAddress_v2)("", &function, 0, 0, &status));
        ASSERT(!function && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
        use_gpu(0);
        print_nvml(0);
    }"#;
    let machine = Machine::default();
    let program = Program::new("lookup", source).unlinked().build(&machine);
    assert_eq!(figure(passes(machine.command(program).env("LD_PRELOAD", watcher(&machine))), "nvml"), 518 * MIB);
}

#[test]
fn a_process_can_die_on_either_side_of_an_ioctl() {
    const SIGKILL: i32 = 9;
    const GID_INFO: u32 = 4; // after the client, the device and the subdevice
    let machine = Machine::default();
    let mut command = scene(&machine, "cuInit(0);");
    command.env("LD_PRELOAD", watcher(&machine));
    for (moment, seen) in [(Moment::Before, ""), (Moment::After, "uuid_byte_3=0\n")] {
        machine.signal_at_ioctl(SIGKILL, moment, GID_INFO);
        let output = command.output().unwrap();
        assert_eq!((output.status.signal(), output.stdout.as_slice()), (Some(SIGKILL), seen.as_bytes()));
    }
}

#[test]
fn a_process_can_pause_inside_a_call() {
    check(
        "pid_t child = fork();
        if (!child) {
            use_gpu(0);
            CHECK(fakeSignalAtIoctl(SIGSTOP, FAKE_AFTER_IOCTL, 1));
            allocate(GIB);
            ABOVE(1024);
            return 0;
        }
        int status;
        waitpid(child, &status, WUNTRACED);
        ASSERT(WIFSTOPPED(status));
        use_gpu(0);
        kill(child, SIGCONT);
        expect_child_success(child);",
    );
}

#[test]
fn pool_hits_and_launches_make_no_system_call() {
    check(
        r#"use_gpu(0);
        CUkernel kernel = load_kernel("step", 0, 1024, false);
        for (int round = 0; round < 1000; round++) {
            CUdeviceptr address;
            CHECK(cuMemAllocAsync(&address, MIB, 0));
            CHECK(launch(kernel, 0));
            CHECK(cuMemFreeAsync(address, 0));
            if (round == 0) forbid_system_calls();
        }
        _exit(0);"#,
    );
}

#[test]
fn start_up_fails_without_address_space() {
    check(
        "setrlimit(RLIMIT_AS, &(struct rlimit){12 * GIB, 12 * GIB});
        EXPECT(cuInit(0), CUDA_ERROR_OUT_OF_MEMORY);",
    );
}

#[test]
fn a_non_pie_program_has_its_heap_below_the_driver() {
    let machine = Machine::default();
    let source = "int main(void) { ASSERT(sbrk(0) < (void *)0x200000000); use_gpu(0); print_vm_peak(); }";
    let program = Program::new("low", source).non_pie().build(&machine);
    assert!(figure(passes(&mut machine.command(program)), "vm_peak") > 12 * GIB);
}
