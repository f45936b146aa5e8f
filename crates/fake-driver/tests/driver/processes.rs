//! Several processes on one card.

use vramscope_fake_driver::{GIB, Gpu, Machine, figure};

use crate::traffic::watcher;
use crate::{check, passes, scene};

#[test]
fn a_process_holds_its_share_until_it_is_a_zombie() {
    let body = "pid_t child = fork();
        use_gpu(0);
        if (!child) allocate(2 * GIB), raise(SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        CUdeviceptr address;
        CUresult while_alive = cuMemAlloc_v2(&address, GIB);
        kill(child, SIGKILL);
        EXPECT(while_alive, CUDA_ERROR_OUT_OF_MEMORY);
        waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
        allocate(3 * GIB);
        EXPECT(cuMemAlloc_v2(&address, GIB), CUDA_ERROR_OUT_OF_MEMORY);";
    passes(&mut scene(&Machine::new([Gpu { foreign_bytes: GIB, ..Gpu::with_usable(5 * GIB) }]), body));
}

#[test]
fn exec_gives_everything_back_even_if_a_forked_child_lives_on() {
    check(
        r#"if (argc > 1) {
            EXPECT(nvml_bytes(0), 0);
            return 0;
        }
        use_gpu(0);
        int life[2];
        EXPECT(pipe(life), 0);
        if (!fork()) {
            close(life[1]);
            _exit(read(life[0], life, 1));
        }
        execl(argv[0], argv[0], "again", NULL);
        return 1;"#,
    );
}

#[test]
fn a_forked_child_cannot_use_the_driver() {
    check(
        "use_gpu(0);
        pid_t child = fork();
        if (!child) {
            EXPECT(cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
            EXPECT(cuCtxSynchronize(), CUDA_ERROR_NOT_INITIALIZED);
            return 0;
        }
        expect_child_success(child);
        ABOVE(0);",
    );
}

#[test]
fn an_import_shares_the_data_and_costs_nothing_while_its_owner_holds_it() {
    let body = "int channel[2];
        EXPECT(pipe(channel), 0);
        pid_t child = fork();
        use_gpu(0);
        CUipcMemHandle handle;
        CUdeviceptr address;
        if (!child) {
            close(channel[1]);
            EXPECT(read(channel[0], &handle, sizeof handle), sizeof handle);
            CHECK(cuIpcOpenMemHandle_v2(&address, handle, 1));
            ABOVE(0);
            check_pattern(address, 4 * MIB, 1);
            write_pattern(address, 4 * MIB, 2);
            CHECK(cuIpcCloseMemHandle(address));
            return 0;
        }
        write_pattern(address = allocate(4 * MIB), 4 * MIB, 1);
        CHECK(cuIpcGetMemHandle(&handle, address));
        EXPECT(write(channel[1], &handle, sizeof handle), sizeof handle);
        expect_child_success(child);
        check_pattern(address, 4 * MIB, 2);

        CUmemGenericAllocationHandle block, imported;
        int fd;
        CHECK(cuMemCreate(&block, 2 * MIB, &on_device, 0));
        CHECK(cuMemExportToShareableHandle(&fd, block, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        CHECK(cuMemImportFromShareableHandle(&imported, (void *)(long)fd, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
        ABOVE(6);
        CHECK(cuMemRelease(block));
        ABOVE(6);
        CHECK(cuMemRelease(imported));
        ABOVE(4);";
    let machine = Machine::default();
    assert_eq!(figure(passes(scene(&machine, body).env("LD_PRELOAD", watcher(&machine))), "duplicates"), 1);
}

#[test]
fn nvml_can_disagree_with_the_ioctls() {
    let machine = Machine::default();
    let mut command = scene(&machine, "use_gpu(0); print_nvml(0);");
    machine.hide_bytes_per_process(GIB);
    let stdout = passes(command.env("LD_PRELOAD", watcher(&machine)));
    assert_eq!(figure(&stdout, "nvml") - figure(&stdout, "watched"), GIB);
    machine.report_other_pids();
    assert_eq!(figure(passes(&mut command), "nvml"), 0);
}
