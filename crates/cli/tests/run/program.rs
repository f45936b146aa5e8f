//! The program behaves as it does without vramscope.

use std::os::unix::process::ExitStatusExt;

use vramscope_fake_driver::{GIB, Machine, Program};

use crate::job::*;

#[test]
fn streams_and_exit_status_pass_through() {
    let machine = Machine::default();
    let mut job = Job::shell(&machine, r#"echo ready; read line; echo "out$line"; echo err >&2; exit 7"#).start();
    job.resume();
    let out = job.finish();
    assert_eq!(
        (out.status.code(), out.stdout.as_str(), &out.report["exit_code"]),
        (Some(7), "ready\nout\n", &7.into())
    );
    assert!(out.text.starts_with("err vramscope: "));
}

#[test]
fn death_by_a_signal_passes_through() {
    let machine = Machine::default();
    for number in [libc::SIGINT, libc::SIGSEGV, libc::SIGPIPE, libc::SIGKILL] {
        let out = attempt_on(&machine, &[], &format!("signal({number}, SIG_DFL); raise({number});"));
        assert_eq!((out.status.signal(), &out.report["signal"]), (Some(number), &number.into()));
        assert!(out.report["exit_code"].is_null());
    }
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell() {
    let machine = Machine::default();
    for (command, code) in [("no-such-program", 127), ("/etc/passwd", 126)] {
        let out = Job::new(&machine, command).finish();
        assert_eq!(out.status.code(), Some(code));
        out.assert_says(&format!("cannot run {command}"));
        assert!(!machine.path().join("job.trace").exists());
    }
}

#[test]
fn it_inherits_what_vramscope_did() {
    let machine = Machine::default();
    // The signals above 31 are left out, as glibc takes two for itself.
    let probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -c17-; ulimit -a; ls /proc/self/fd";
    for setup in ["true", "trap '' PIPE HUP CHLD", "exec <&- 2>&- 7</dev/null", "ulimit -S -f 100000"] {
        let plain =
            machine.command("bash").args(["-c", &format!("{setup} && exec bash -c \"$0\""), probe]).output().unwrap();
        let out = Job::new(&machine, "bash").arg("-c").arg(probe).after(setup).finish().succeeded();
        assert_eq!(out.stdout, String::from_utf8_lossy(&plain.stdout), "{setup}");
    }
}

#[test]
fn errno_and_closed_descriptors_make_no_difference() {
    let out = run(
        &[],
        "for (int fd = 3; fd < 1000; fd++) close(fd); errno = 77; dlsym(RTLD_DEFAULT, \"cuInit\"); EXPECT(errno, 77);",
    );
    assert_eq!(out.peak(), CONTEXT);
    let machine = Machine::default();
    let program = source("closefrom(0); use_gpu(0); allocate(GIB);").build(&machine);
    assert_eq!(Job::new(&machine, program).finish().succeeded().peak(), CONTEXT + GIB);
}

/// Prints each signal as it comes. A real-time signal, which queues, shows every delivery.
const SIGNAL_LOG: &str = r#"
    sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, NULL);
    if (argc > 1) setpgid(0, 0);
    print_figure("pid", getpid()); puts("ready"); fflush(stdout);
    for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX; fflush(stdout)) printf("got %d\n", number);"#;

#[track_caller]
fn assert_each_comes_once(job: Job, send: impl Fn(&Running, i32)) {
    let mut job = job.start();
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2, libc::SIGRTMIN()];
    for number in signals {
        send(&job, number);
        job.read_until(&format!("got {number}"));
    }
    // vramscope takes the lowest signal first, so this comes after any repeat of the others.
    signal(job.pid(), libc::SIGRTMAX());
    assert_eq!(job.finish().succeeded().stdout.matches("got").count(), signals.len());
}

#[test]
fn each_signal_is_delivered_once_however_it_is_sent() {
    let machine = Machine::default();
    let program = source(SIGNAL_LOG).build(&machine);
    let children = |job: &Running| std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.pid())).unwrap();
    let wait_for_witness = |job: &Running| eventually(|| children(job).split_whitespace().count() == 2);
    let to_group = |job: &Running, number| {
        wait_for_witness(job);
        signal(-job.pid(), number);
    };
    assert_each_comes_once(Job::new(&machine, &program), |job, number| signal(job.pid(), number));
    assert_each_comes_once(Job::new(&machine, &program), to_group);
    assert_each_comes_once(Job::new(&machine, &program).arg("in a group of its own"), to_group);
    assert_each_comes_once(Job::new(&machine, &program), |job, number| {
        wait_for_witness(job);
        children(job).split_whitespace().for_each(|pid| signal(pid.parse().unwrap(), number));
        signal(job.pid(), number);
    });
}

#[test]
fn a_program_built_with_address_sanitizer_starts() {
    let machine = Machine::default();
    let has_sanitizer =
        std::process::Command::new("cc").arg("-print-file-name=libasan.so").output().unwrap().stdout.starts_with(b"/");
    if has_sanitizer {
        let program = source("free(malloc(9));").unlinked().arg("-fsanitize=address").build(&machine);
        let plain = machine.command(&program).status().unwrap();
        assert_eq!(Job::new(&machine, program).finish().status, plain);
    }
}

#[test]
fn fail_above_gates_on_the_peak() {
    let machine = Machine::default();
    let status = |threshold, body| attempt_on(&machine, &["--fail-above", threshold], body).status.code();
    assert_eq!(status("1542MiB", "allocate(GIB);"), Some(0));
    assert_eq!(status("1541MiB", "allocate(GIB);"), Some(1));
    assert_eq!(status("1GiB", "allocate(GIB); return 5;"), Some(5));
    assert_eq!(status("16", ""), Some(2));
}

#[test]
fn a_thread_that_is_cancelled_inside_a_driver_call_ends_as_usual() {
    let machine = Machine::default();
    let waits = "void *waits(void *stream) { use_gpu(0); pthread_cancel(pthread_self()); cuMemFree_v2(0); pause(); }";
    let slow = "CUresult cuMemFree_v2(CUdeviceptr at) { return usleep(1000); }";
    let driver = Program::new("libslow.so", slow).shared_library().unlinked().build(&machine);
    let body = "pthread_t thread; void *result; pthread_create(&thread, NULL, waits, NULL);
        pthread_join(thread, &result); ASSERT(result == PTHREAD_CANCELED);";
    Job::new(&machine, with_functions(waits, body).unlinked().arg(driver).build(&machine)).finish().succeeded();
}
