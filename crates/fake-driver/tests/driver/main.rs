//! The fake must behave like the driver that it stands in for.
#![cfg(target_os = "linux")]

mod memory;
mod processes;
mod streams;
mod traffic;

use std::process::Command;

use vramscope_fake_driver::Machine;

/// `ABOVE` checks how many MiB the process holds on top of a bare context.
const PRELUDE: &str = "
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#define ABOVE(mib) EXPECT(nvml_bytes(0), (518 + (mib)) * MIB)
static const CUmemAllocationProp on_device = {CU_MEM_ALLOCATION_TYPE_PINNED, 1, {CU_MEM_LOCATION_TYPE_DEVICE}};
static const CUmemAllocationProp on_host = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_HOST_NUMA}};
static const CUmemAccessDesc read_write = {{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
";

/// A command that runs `body` as the `main` of a C program.
#[track_caller]
fn scene(machine: &Machine, body: &str) -> Command {
    machine.command(machine.compile("scene", &format!("{PRELUDE}int main(int argc, char **argv) {{\n{body}\n}}")))
}

#[track_caller]
fn passes(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
fn check(body: &str) {
    passes(&mut scene(&Machine::default(), body));
}
