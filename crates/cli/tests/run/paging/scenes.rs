//! Builds and runs the programs that test paging. They have the helpers of `c/paging/prelude.h`.

use std::path::PathBuf;

use serde_json::Value;
use vramscope_fake_driver::{MIB, Machine, Program};

use crate::job::*;

pub const CHUNK: u64 = 20 * MIB;
/// Of each of the prelude's buffers.
pub const SIZE: u64 = 100 * MIB;
pub const PYTORCH: &str = "libc10_cuda.so";

/// Begins to capture `stream`, for `graph`.
pub const BEGIN_CAPTURE: &str = "CUstream stream = new_stream(); CUgraph graph;
                                 CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));";

pub fn paged<'a>(machine: &'a Machine, program: PathBuf, limit: &str) -> Job<'a> {
    Job::new(machine, program).flags(&["--limit", limit, "--spill"])
}

pub struct Scene {
    program: Program,
    /// The file name that the stand-in for a framework's library gets.
    pool_library: &'static str,
    limit: String,
}

impl Scene {
    /// `body` is the rest of `main`, once the GPU has been started.
    pub fn doing(body: &str) -> Self {
        Self::of(&format!("int main(void) {{ start(); {body} }}"))
    }

    /// The program in `c/paging/NAME.c`.
    pub fn named(name: &str) -> Self {
        Self::of(&scene_text(&format!("paging/{name}")))
    }

    pub fn of(code: &str) -> Self {
        let program = with_helpers(&format!("{}\n#line 1\n{code}", include_str!("../c/paging/prelude.h")));
        Self { program, pool_library: PYTORCH, limit: "1GiB".into() }
    }

    pub fn define(self, definition: &str) -> Self {
        Self { program: self.program.arg(format!("-D{definition}")), ..self }
    }

    pub fn with_library(self, pool_library: &'static str) -> Self {
        Self { pool_library, ..self }
    }

    pub fn under(self, limit_bytes: u64) -> Self {
        Self { limit: limit_bytes.to_string(), ..self }
    }

    pub fn build(&self, machine: &Machine) -> PathBuf {
        let library = Program::new(self.pool_library, include_str!("../c/paging/pool.c")).shared_library();
        self.program.clone().arg(library.build(machine)).build(machine)
    }

    pub fn attempt_on(&self, machine: &Machine) -> Outcome {
        paged(machine, self.build(machine), &self.limit).finish()
    }

    #[track_caller]
    pub fn run_on(&self, machine: &Machine) -> Outcome {
        self.attempt_on(machine).succeeded()
    }

    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.run_on(&Machine::default())
    }
}

pub fn paging(out: &Outcome) -> &Value {
    let devices = out.gpu_users().into_iter().flat_map(|process| list(&process["devices"]));
    let with_most = devices.max_by_key(|device| device["peak_spilled_bytes"].as_u64());
    &with_most.expect("a process has used a GPU")["paging"]
}

#[track_caller]
pub fn moved_in(out: &Outcome) -> u64 {
    bytes(&paging(out)["moved_in_bytes"])
}
