//! The calling thread's stack: native frames up to the interpreter, if there is one, and Python's from there on.

mod modules;
mod native;
mod python;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use vramscope_shm::{PackedFrame, Record, Sites};

pub use python::{find_interpreter, unknown_python};

use crate::arch::Registers;

/// Deeper stacks keep their innermost frames.
const MAX_NATIVE_FRAMES: usize = 64;
const MAX_PYTHON_FRAMES: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Full,
    /// For tensors, which are too many to unwind for when a Python line says it all.
    PythonIfAny,
}

/// Holds the last stack that was captured. Capturing only reads addresses; names are for stacks not seen before.
#[derive(Default)]
pub struct Stacks {
    unwinder: native::Unwinder,
    native: Vec<u64>,
    python: Vec<python::Frame>,
    texts: FxHashMap<u64, Record>,
    functions: FxHashMap<(Record, Record), Record>,
}

/// Folds a word into a hash.
#[inline]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

impl Stacks {
    /// Returns a hash of the stack.
    #[inline]
    pub fn capture(&mut self, from: Registers, depth: Depth) -> u64 {
        let hash = python::walk(&mut self.python);
        self.native.clear();
        if depth == Depth::PythonIfAny && !self.python.is_empty() {
            return hash;
        }
        let boundary = python::interpreter_address().filter(|_| !self.python.is_empty());
        let unloads = self.unwinder.walk(from, boundary, &mut self.native);
        self.native.iter().fold(mix(hash, unloads), |hash, &address| mix(hash, address))
    }

    /// The file name of the module that called the CUDA runtime or the driver.
    pub fn caller(&self) -> Option<&[u8]> {
        let mut names = self
            .native
            .iter()
            .filter_map(|&address| self.unwinder.modules.at(address))
            .map(|module| module.file_name());
        names.find(|name| !name.starts_with(b"libcudart"))
    }

    pub fn store_text(&mut self, text: &[u8], sites: &Sites) -> Option<Record> {
        let hash = FxBuildHasher.hash_one(text);
        if let Some(&record) = self.texts.get(&hash) {
            return Some(record);
        }
        self.texts.try_reserve(1).ok()?;
        sites.store_text(text).inspect(|&record| _ = self.texts.insert(hash, record))
    }

    /// Stores the names that the captured stack needs. `None` if there is no room.
    pub fn pack(&mut self, sites: &Sites) -> Option<Vec<PackedFrame>> {
        let mut packed = Vec::new();
        for &address in &self.native {
            packed.extend(self.unwinder.modules.pack(address, sites).ok()?);
        }
        for index in 0..self.python.len() {
            let Some((name, file, line)) = self.python[index].describe() else { continue };
            let key = (self.store_text(name.as_bytes(), sites)?, self.store_text(file.as_bytes(), sites)?);
            self.functions.try_reserve(1).ok()?;
            let function = self.functions.get(&key).copied().or_else(|| sites.store_function(key.0, key.1))?;
            self.functions.insert(key, function);
            packed.push(PackedFrame::python(function, line));
        }
        Some(packed)
    }
}
