//! `report --now`, on jobs that are still running.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use vramscope_fake_driver::{GIB, Gpu, MIB, Machine, figure};
use vramscope_trace::Trace;

use crate::children::{NOBODY, is_root};
use crate::job::*;
use crate::pytorch;

fn command(machine: &Machine, target: impl ToString) -> Command {
    let mut command = Command::new(VRAMSCOPE);
    command.args(["report", "--now", &target.to_string()]).current_dir(machine.path());
    command
}

fn single_spaced(text: &[u8]) -> String {
    String::from_utf8_lossy(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn answer(command: &mut Command) -> Vec<u8> {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    stdout
}

#[track_caller]
fn json(machine: &Machine, target: impl ToString) -> Value {
    serde_json::from_slice(&answer(command(machine, target).arg("--json"))).unwrap()
}

#[track_caller]
fn text(machine: &Machine, target: impl ToString) -> String {
    single_spaced(&answer(&mut command(machine, target)))
}

/// Asks until the answer passes the test, and returns that answer.
#[track_caller]
fn json_once(machine: &Machine, pid: i32, test: impl Fn(&Value) -> bool) -> Value {
    let latest = std::cell::RefCell::new(Value::Null);
    eventually(|| {
        latest.replace(json(machine, pid));
        test(&latest.borrow())
    });
    latest.into_inner()
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let message = single_spaced(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains(words), "{message}");
    assert_eq!(output.stdout, b"");
}

fn usage(report: &Value) -> &Value {
    list(&report["processes"]).iter().find_map(|process| process["devices"].get(0)).unwrap()
}

/// What the holders with this function in their stacks hold.
fn held_by(holders: &Value, function: &str) -> u64 {
    let is_in_it = |holder: &&Value| list(&holder["stack"]).iter().any(|frame| frame["function"] == function);
    list(holders).iter().filter(is_in_it).map(|holder| bytes(&holder["bytes"])).sum()
}

fn start<'a>(machine: &'a Machine, name: &str, flags: &[&str]) -> Running<'a> {
    Job::new(machine, scene(name).build(machine)).flags(flags).start()
}

fn saved_trace(machine: &Machine) -> Trace {
    let read = || vramscope_trace::read(&fs::read(machine.path().join("job.trace")).unwrap_or_default()[..]);
    eventually(|| read().is_ok());
    read().unwrap()
}

#[test]
fn the_holders_are_those_of_this_moment_and_the_final_trace_keeps_the_peak_s() {
    let machine = Machine::new([Gpu { foreign_bytes: 7 * GIB, ..Gpu::with_usable(40 * GIB) }]);
    let mut job = start(&machine, "now/stages", &[]);
    let held = figure(&job.said, "nvml");

    let report = json(&machine, job.pid());
    let holders = &usage(&report)["holders"];
    assert_eq!(held_by(holders, "load_index"), 300 * MIB);
    assert_eq!(held_by(holders, "warm_up"), 0);
    assert_eq!(list(holders).iter().map(|holder| bytes(&holder["bytes"])).sum::<u64>(), held);
    assert_eq!(usage(&report)["peak_bytes"], CONTEXT + 4 * GIB);
    assert_eq!(report["complete"], true);
    let device = &report["now"]["devices"][0];
    assert_eq!(device["held_bytes"], held);
    assert_eq!(device["others_bytes"], 7 * GIB);
    assert_eq!(device["free_bytes"], 33 * GIB - held);
    assert_eq!(device["full"], Value::Null);

    job.resume();
    job.read_until("ready");
    machine.set_gpu(0, "foreign", 9 * GIB);
    let text = text(&machine, job.pid());
    assert!(text.contains("holds 918 MiB now of 40.0 GiB"), "{text}");
    assert!(text.contains("others hold 9.0 GiB"), "{text}");
    assert!(!text.contains("full"), "{text}");
    let grown = json(&machine, job.pid())["now"]["grown"].take();
    assert!(list(&grown).iter().all(|line| line["part"] == "allocations"), "{grown}");

    let out = job.finish().succeeded();
    assert_eq!(held_by(&out.device()["holders"], "warm_up"), 4 * GIB);
    assert_eq!(held_by(&out.device()["holders"], "load_index"), 0);
    assert!(!saved_trace(&machine).job.is_present);
    assert_refused(&mut command(&machine, "job.trace"), "the job has finished");
}

#[test]
fn a_job_is_found_by_its_trace_and_by_any_of_its_processes() {
    let machine = Machine::default();
    let program = scene("now/stages").build(&machine);
    let job = Job::shell(
        &machine,
        &format!("echo shell=$$; env -i $(env | grep '^LD_LIB\\|^FAKE') {}; true", program.display()),
    )
    .start();
    saved_trace(&machine);
    let pids = [job.pid() as u64, figure(&job.said, "shell"), figure(&job.said, "pid")];
    for target in pids.map(|pid| pid.to_string()).into_iter().chain(["job.trace".into()]) {
        assert_eq!(held_by(&usage(&json(&machine, &target))["holders"], "load_index"), 300 * MIB, "{target}");
    }
    job.finish().succeeded();
}

#[test]
fn a_job_that_keeps_no_trace_answers_many_askers_at_once() {
    let machine = Machine::default();
    let mut run = machine.command(VRAMSCOPE);
    run.args(["run", "-o", "/dev/null", "--"]).arg(scene("now/stages").build(&machine));
    let mut run = run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut stdout = BufReader::new(run.stdout.take().unwrap());
    read_until_ready(&mut stdout);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(held_by(&usage(&json(&machine, run.id()))["holders"], "load_index"), 300 * MIB));
        }
    });
    assert!(run.wait().unwrap().success());
}

fn read_until_ready(output: &mut impl BufRead) {
    assert!(output.lines().any(|line| line.unwrap() == "ready"));
}

/// The estimate must be the room that is left, at the rate that the report itself gives.
#[track_caller]
fn assert_full_when(report: &Value, ceiling: &str, ceiling_bytes: u64, in_use: u64) {
    let full = &report["now"]["devices"][0]["full"];
    assert_eq!(full["ceiling"], ceiling);
    assert_eq!(full["ceiling_bytes"], ceiling_bytes);
    assert_eq!(full["is_estimate"], true);
    let rate = bytes(&full["bytes_per_second"]);
    assert!(bytes(&full["in_seconds"]).abs_diff((ceiling_bytes - in_use) / rate) <= 1, "{full}");
}

fn has_forecast(report: &Value) -> bool {
    report["now"]["devices"][0]["full"].is_object() && report["now"]["grown"][0]["bytes_per_second"].is_u64()
}

#[test]
fn a_leak_is_named_and_fills_what_others_leave_until_it_stops() {
    let machine = Machine::new([Gpu { foreign_bytes: 30 * GIB, ..Gpu::with_usable(80 * GIB) }]);
    let mut job = start(&machine, "now/leak_until_told", &[]);
    let report = json_once(&machine, job.pid(), has_forecast);
    assert_eq!(report["now"]["grown"][0]["frame"]["line"], line_in("now/leak_until_told", "leak"));
    assert_full_when(&report, "card", 50 * GIB, bytes(&report["now"]["devices"][0]["held_bytes"]));
    eventually(|| text(&machine, job.pid()).contains("GPU 0 will be full in about"));

    job.resume();
    job.read_until("ready");
    json_once(&machine, job.pid(), |report| report["now"]["devices"][0]["full"].is_null());
    job.finish().succeeded();
}

#[test]
fn a_limit_is_full_before_the_card() {
    let machine = Machine::default();
    let job = start(&machine, "now/leak_until_told", &["--limit", "20G"]);
    let report = json_once(&machine, job.pid(), has_forecast);
    assert_full_when(&report, "limit", 20 * GIB, bytes(&report["now"]["devices"][0]["held_bytes"]));
    job.finish().succeeded();
}

#[test]
fn arrays_are_seen_inside_a_pool_and_grow_towards_its_cap() {
    let machine = Machine::new([Gpu::with_usable(80 * GIB)]);
    let job = pytorch::job(&machine, include_str!("c/now/tensors.c"));
    let mut job = job.env("PYTORCH_CUDA_ALLOC_CONF", "per_process_memory_fraction:0.5").start();
    let report = json(&machine, job.pid());
    assert_eq!(list(&usage(&report)["tensor_holders"]).len(), 1);
    assert_eq!(held_by(&usage(&report)["tensor_holders"], "weights"), 100 * MIB);
    let text = text(&machine, job.pid());
    assert!(text.contains("idle cache 20.0 GiB"), "{text}");
    assert!(text.contains("outside pools 300 MiB allocate ("), "{text}");

    job.resume();
    job.read_until("ready");
    let report = json_once(&machine, job.pid(), has_forecast);
    assert_eq!(report["now"]["grown"][0]["frame"]["function"], "keep_result");
    assert_full_when(
        &report,
        "pool_limit",
        40 * GIB,
        bytes(&report["now"]["devices"][0]["processes"][0]["tensor_bytes"]),
    );
    job.finish().succeeded();
}

#[test]
fn a_pool_s_blocks_are_not_listed_again_whichever_library_took_them() {
    let machine = Machine::default();
    let job = pytorch::job(&machine, include_str!("c/now/borrowed_block.c")).start();
    let text = text(&machine, job.pid());
    assert!(text.contains("other 100 MiB work (module.so.c:"), "{text}");
    assert!(text.contains("idle cache 412 MiB"), "{text}");
    assert!(!text.contains("outside pools"), "{text}");
    job.finish().succeeded();
}

#[test]
fn a_recorder_that_is_stopped_or_killed_is_not_waited_for() {
    let machine = Machine::default();
    let job = start(&machine, "now/stages", &[]);
    let program = figure(&job.said, "pid");
    saved_trace(&machine);

    signal(job.pid(), libc::SIGSTOP);
    eventually(|| fs::read_to_string(format!("/proc/{}/stat", job.pid())).unwrap().contains(") T "));
    assert_refused(&mut command(&machine, program), "is stopped");
    signal(job.pid(), libc::SIGCONT);
    assert_eq!(held_by(&usage(&json(&machine, program))["holders"], "load_index"), 300 * MIB);

    signal(job.pid(), libc::SIGKILL);
    eventually(|| fs::read_dir(format!("/proc/{}/task", job.pid())).unwrap().count() == 1);
    eventually(|| fs::read_to_string(format!("/proc/{}/stat", job.pid())).unwrap().contains(") Z "));
    assert_refused(&mut command(&machine, program), "has ended, was killed");
    assert_refused(&mut command(&machine, "job.trace"), "no longer records it");
    job.finish();
}

#[test]
fn what_is_no_running_job_here_is_told_apart() {
    let machine = Machine::default();
    assert_refused(&mut command(&machine, 5_000_000), "there is no process 5000000");
    assert_refused(&mut command(&machine, std::process::id()), "was not started under `vramscope run`");
    assert_refused(&mut command(&machine, "nothing.trace"), "cannot read nothing.trace");
    assert_refused(Command::new(VRAMSCOPE).args(["report", "4711"]), "use `vramscope report --now 4711`");
    assert_refused(command(&machine, 1).args(["--format", "html"]), "--now gives text or json");

    let job = start(&machine, "now/stages", &[]);
    type Change = fn(&mut vramscope_trace::Origin, &mut String);
    let cases: [(Change, &str); 4] = [
        (|origin, host| (origin.boot_id, *host) = ("other".into(), "node7".into()), "on another machine, node7"),
        (|origin, _| origin.boot_id = "other".into(), "before this machine last started"),
        (|origin, _| origin.run_id = "an earlier one with this pid".into(), "no longer records it"),
        (|origin, _| (origin.pid_namespace, origin.run_id) = Default::default(), "in another container"),
    ];
    for (change, words) in cases {
        let mut trace = saved_trace(&machine);
        change(trace.job.origin.as_mut().unwrap(), &mut trace.job.machine.host_name);
        fs::write(machine.path().join("other.trace"), vramscope_trace::encode(&trace)).unwrap();
        assert_refused(&mut command(&machine, "other.trace"), words);
    }
    job.finish().succeeded();
}

#[test]
fn a_job_in_a_container_is_found_from_outside_by_its_trace() {
    const CONTAINER: &str = "unshare --pid --fork --mount-proc --net";
    if !is_allowed(CONTAINER) {
        return;
    }
    let machine = Machine::default();
    let job =
        Job::new(&machine, scene("now/stages").build(&machine)).after(&format!("set -- {CONTAINER} \"$@\"")).start();
    saved_trace(&machine);
    assert_eq!(held_by(&usage(&json(&machine, "job.trace"))["holders"], "load_index"), 300 * MIB);
    job.finish().succeeded();
}

/// The entry under `/proc` for the recorder's mailbox, and the mailbox's name.
fn mailbox_of(pid: i32) -> (std::path::PathBuf, String) {
    for entry in fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten() {
        let target = fs::read_link(entry.path()).unwrap_or_default().to_string_lossy().into_owned();
        if let Some(name) = target.strip_prefix("/memfd:").filter(|name| name.starts_with("vramscope-now")) {
            return (entry.path(), name.trim_end_matches(" (deleted)").into());
        }
    }
    panic!("no mailbox");
}

fn as_nobody(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.uid(NOBODY).gid(NOBODY).current_dir(folder);
    command
}

#[test]
fn another_user_gets_no_stacks() {
    if !is_root() {
        return report_skip("only root can become another user");
    }
    let machine = Machine::default();
    fs::set_permissions(machine.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let copy = machine.path().join("vramscope");
    assert!(status_of(Command::new("cp").arg(VRAMSCOPE).arg(&copy)).success());
    let job = Job::new(&machine, scene("now/stages").build(&machine)).after("umask 022").start();
    saved_trace(&machine);
    // An answer now lies in the mailbox.
    json(&machine, job.pid());

    for target in [job.pid().to_string(), figure(&job.said, "pid").to_string(), "job.trace".into()] {
        assert_refused(as_nobody(&copy, machine.path()).args(["report", "--now", &target]), "belongs to another user");
    }
    let read = as_nobody("cat", machine.path()).arg(mailbox_of(job.pid()).0).env("LC_ALL", "C").output().unwrap();
    assert!(single_spaced(&read.stderr).contains("Permission denied"));
    job.finish().succeeded();
}

#[test]
fn another_user_s_process_cannot_pass_for_the_recorder() {
    if !is_root() {
        return report_skip("only root can become another user");
    }
    let machine = Machine::default();
    let job = start(&machine, "now/stages", &[]);
    let mut impostor = Command::new(scene("now/impostor").unlinked().build(&machine));
    let mut impostor =
        impostor.arg(mailbox_of(job.pid()).1).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    read_until_ready(&mut BufReader::new(impostor.stdout.take().unwrap()));

    let mut trace = saved_trace(&machine);
    trace.job.origin.as_mut().unwrap().pid = impostor.id();
    fs::write(machine.path().join("other.trace"), vramscope_trace::encode(&trace)).unwrap();
    assert_refused(&mut command(&machine, impostor.id()), "belongs to another user");
    assert_refused(&mut command(&machine, "other.trace"), "other.trace: ");
    assert!(impostor.wait().unwrap().success(), "its file was written to");
    job.finish().succeeded();
}
