//! Pretend machines, and processes for their GPUs to list.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use vramscope_fake_driver::{Gpu, Machine};

use crate::VRAMSCOPE;

/// Above every PID that Linux gives out.
pub const NO_SUCH_PID: u32 = 5_000_000;
pub const NVML_NOT_SUPPORTED: u32 = 3;
pub const NVML_GPU_IS_LOST: u32 = 15;

pub fn vramscope(machine: &Machine, command: &str) -> Command {
    let mut vramscope = machine.command(VRAMSCOPE);
    vramscope.arg(command);
    vramscope
}

pub fn holding(processes: &[(u32, u64)]) -> Gpu {
    Gpu { processes: processes.to_vec(), ..Gpu::h200() }
}

/// Its libraries are there but cannot be loaded, so that a real driver is never found behind them.
pub fn without_driver() -> Machine {
    let machine = Machine::new([]);
    for library in std::fs::read_dir(machine.library_folder()).unwrap() {
        let path = library.unwrap().path();
        std::fs::remove_file(&path).unwrap();
        std::fs::write(path, "").unwrap();
    }
    machine
}

/// A child that is ended with the test.
pub struct Running(pub Child);

impl Running {
    /// Starts `cat`, or a command that ends by running it, and waits until it has nothing left to do.
    pub fn idle(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(child)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// A figure from its status file, in bytes.
    pub fn status(&self, key: &str) -> u64 {
        let status = std::fs::read(format!("/proc/{}/status", self.pid())).unwrap();
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().find(|line| line.starts_with(key)).unwrap();
        1024 * line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
