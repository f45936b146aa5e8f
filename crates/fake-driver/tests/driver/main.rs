//! The fake must behave like the driver that it stands in for.
#![cfg(target_os = "linux")]

mod memory;
mod processes;
mod streams;
mod traffic;

use std::process::Command;

use vramscope_fake_driver::Machine;

const PRELUDE: &str = include_str!("scenes/prelude.h");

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
