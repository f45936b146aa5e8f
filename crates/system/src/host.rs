//! The machine's memory, and the limits that Linux puts on this process.

use procfs::{Current, Meminfo};
use vramscope_analysis::live::readings::HostMemory;

pub fn memory() -> Option<HostMemory> {
    let info = Meminfo::current().ok()?;
    Some(HostMemory { total_bytes: info.mem_total, available_bytes: info.mem_available? })
}
